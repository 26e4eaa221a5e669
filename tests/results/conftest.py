from comparing import compare, judge

__all__ = ["compare", "judge"]

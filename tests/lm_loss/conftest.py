from dumps import sweep

__all__ = ["sweep"]

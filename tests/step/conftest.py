import sys
from pathlib import Path

from dumps import sweep

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools" / "python"))

__all__ = ["sweep"]

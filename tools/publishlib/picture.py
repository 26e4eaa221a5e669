"""The README's picture of an HTML report. It carries a hash of the rows that it shows, since its
pixels depend on the browser and the fonts."""

import hashlib
import shutil
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

from peerlib.steptune import BAD_ENVIRONMENT, Failure, call

from publishlib.results import PUBLISHED

PATH = Path("docs/report.png")
RUN = PUBLISHED / "attention-levers"
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = [
    *"--headless --no-sandbox --disable-gpu --hide-scrollbars --window-size=1180,972".split(),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
PATIENCE_SECONDS = 120
PNG_END_BYTES = 12


def stamp(root: Path) -> bytes:
    """A text chunk of PNG."""
    rows = (root / RUN / "results.csv").read_text(encoding="utf-8")
    data = b"Source\0" + hashlib.sha256(rows.encode()).hexdigest().encode()
    chunk = b"tEXt" + data
    return struct.pack(">I", len(data)) + chunk + struct.pack(">I", zlib.crc32(chunk))


def is_outdated(root: Path) -> bool:
    return not (root / PATH).exists() or stamp(root) not in (root / PATH).read_bytes()


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def take(root: Path, program: Path, chromium: str) -> bytes:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page, shot = Path(folder, "report.html"), Path(folder, "report.png")
        call(program, "report", root / RUN, "-o", page)
        words = [chromium, *FLAGS, f"--user-data-dir={folder}", f"--screenshot={shot}", str(page)]
        try:
            subprocess.run(words, capture_output=True, timeout=PATIENCE_SECONDS, check=True)
            pixels = shot.read_bytes()
        except (OSError, subprocess.SubprocessError) as error:
            raise Failure(BAD_ENVIRONMENT, f"{chromium} took no picture: {error}") from error
    return pixels[:-PNG_END_BYTES] + stamp(root) + pixels[-PNG_END_BYTES:]

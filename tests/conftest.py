"""What every end-to-end test shares: the built programs, readers of their results, the devices."""

import csv
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from dumps import sweep

__all__ = ["sweep"]

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("STEPTUNE_BUILD", ROOT / "build")).resolve()


@functools.cache
def has_gpu():
    """Whether the driver shows a card. A card that then fails to work fails the tests."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists()


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs an NVIDIA GPU, and is skipped without one")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def build():
    """The build folder: $STEPTUNE_BUILD, or build/."""
    return BUILD


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """The prefix of an installed copy of the build."""
    if not shutil.which("meson"):
        pytest.skip("needs meson")
    folder = tmp_path_factory.mktemp("installed").resolve()
    command = ["meson", "install", "-C", build, "--no-rebuild", "--destdir", folder]
    log = build / "meson-logs/install-log.txt"  # `ninja uninstall` needs that of the real one
    earlier = log.read_bytes() if log.exists() else b""
    try:
        subprocess.run(command, check=True, capture_output=True)
    finally:
        log.write_bytes(earlier)
    return next(folder.glob("**/bin/steptune")).parent.parent


@pytest.fixture
def steptune(build, tmp_path):
    """Runs a built program in the test's own folder and asserts its exit code.

    `check=None` accepts any code, and `env` adds to the environment.
    """

    def run(*args, check=0, env=None, binary="steptune", cwd=None):
        done = subprocess.run(
            [build / binary, *map(str, args)],
            cwd=cwd or tmp_path,
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=600,
            check=False,
        )
        if check is not None:
            assert done.returncode == check, f"{done.args}\n{done.stdout}\n{done.stderr}"
        return done

    return run


@pytest.fixture
def read_csv(tmp_path):
    """Reads a CSV file as a list of dicts. A relative path starts from the test's folder."""

    def read(path):
        with open(tmp_path / path, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file, strict=True))

    return read


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    """Runs the test on the CPU, and on the first GPU where there is one."""
    return request.param


@pytest.fixture
def nvrtc(steptune):
    if not re.search(r"NVRTC +ok", steptune("doctor", "--device", "cpu", check=None).stdout):
        pytest.skip("needs NVRTC")

"""Puts libsteptune in the package: $STEPTUNE_LIBRARY, that of the installation which this folder is
part of, or else one built from this checkout."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

CHECKOUT = Path(__file__).resolve().parent.parent.parent
SONAME = "libsteptune.so.0"
INSTALLED = Path(__file__).resolve().parent / "steptune" / SONAME


def build_library(folder: Path) -> Path:
    try:
        subprocess.run(["meson", "setup", folder, CHECKOUT], check=True)
        subprocess.run(["meson", "compile", "-C", folder, "steptune:shared_library"], check=True)
    except (OSError, subprocess.CalledProcessError) as reason:
        raise SystemExit(
            f"cannot build libsteptune: {reason}\nRun tools/quickstart, which installs what the "
            "build needs, or set STEPTUNE_LIBRARY to a libsteptune.so to use in its place."
        ) from None
    return folder / "kernels" / SONAME


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:  # the package then finds the checkout's own build
            return
        with tempfile.TemporaryDirectory() as folder:
            library = os.environ.get("STEPTUNE_LIBRARY") or (
                INSTALLED if INSTALLED.exists() else build_library(Path(folder))
            )
            shutil.copyfile(library, Path(self.build_lib, "steptune", SONAME))


class NativeDistribution(Distribution):
    """Its wheel is tagged for this platform."""

    def has_ext_modules(self) -> bool:
        return True


with tempfile.TemporaryDirectory() as scratch:
    setup(
        cmdclass={"build_py": BuildWithLibrary},
        distclass=NativeDistribution,
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )

"""libsteptune's calls, through ctypes. steptune.h has their contract. Needs no PyTorch."""

import ctypes
import functools
import os
import weakref
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

ALIGNMENT = 256
SONAME = "libsteptune.so.0"
PACKAGE = Path(__file__).resolve().parent


class Error(RuntimeError):
    """The library cannot be loaded, or one of its calls failed."""


class BadInput(Error, ValueError):
    """A key, a value, a tensor or a file is wrong."""


class Unsupported(Error):
    """No variant does this on this device."""


class Phase(IntEnum):
    SETUP = 0
    FORWARD = 1
    BACKWARD = 2


class Kind(IntEnum):
    INPUT = 0
    OUTPUT = 1
    SAVED = 2
    STATE = 3


class _Buffer(ctypes.Structure):
    """The start of a `struct steptune_buffer`."""

    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int),
        ("element", c_int),
        ("rows", c_int64),
        ("cols", c_int64),
        ("bytes", c_size_t),
        ("phases", c_uint),
    )


_HANDLE = POINTER(c_void_p)
_ELEMENT_BITS = (16, 32, 64, 8, 8, 4, 32)
_MATCHES = ("default", "nearest", "exact")
_ERRORS = {1: BadInput, 2: Unsupported}

# Each function's result, and then its arguments.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "open": (c_int, c_char_p, _HANDLE),
    "close": (None, c_void_p),
    "picks_load": (c_int, c_char_p, _HANDLE),
    "picks_free": (None, c_void_p),
    "plan_create_with_picks": (c_int, c_void_p, c_void_p, c_char_p, c_uint64, _HANDLE),
    "plan_destroy": (None, c_void_p),
    "plan_buffer_count": (c_int, c_void_p),
    "plan_buffer": (POINTER(_Buffer), c_void_p, c_int),
    "plan_workspace_bytes": (c_size_t, c_void_p),
    "plan_is_emulated": (c_bool, c_void_p),
    "plan_match": (c_int, c_void_p),
    "plan_warning": (c_char_p, c_void_p),
    "plan_variant": (c_char_p, c_void_p),
    "plan_tuning": (c_char_p, c_void_p),
    "launch": (c_int, c_void_p, c_int, _HANDLE, c_void_p, c_size_t, c_void_p),
}


def locate() -> str:
    """$STEPTUNE_LIBRARY, the package's own copy, the checkout's build, or else the system's."""
    if named := os.environ.get("STEPTUNE_LIBRARY"):
        return os.path.abspath(named)
    folders = [PACKAGE]
    if (checkout := PACKAGE.parent.parent.parent).joinpath("kernels", "steptune.h").is_file():
        folders.append(Path(os.environ.get("STEPTUNE_BUILD") or checkout / "build") / "kernels")
    files = (file for folder in folders for file in sorted(folder.glob(f"{SONAME}*")))
    return next((str(file.resolve()) for file in files if file.is_file()), SONAME)


@functools.cache
def _library() -> ctypes.CDLL:
    path = locate()
    try:
        library = ctypes.CDLL(path)
    except OSError as reason:
        raise Error(
            f"cannot load libsteptune ({reason}). Build it with tools/quickstart, then run `pip "
            "install ./tools/python` or set STEPTUNE_LIBRARY to build/kernels/libsteptune.so"
        ) from None
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(library, f"steptune_{name}", None)
        if function is None:
            raise Error(f"{path} has no steptune_{name}: it is not libsteptune, or is too old")
        function.restype, function.argtypes = result, arguments
    return library


def _decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def _check(status: int) -> None:
    if status != 0:
        raise _ERRORS.get(status, Error)(_decode(_library().steptune_error()))


def _create(owner: object, create: Any, destroy: Any, *arguments: object) -> c_void_p:
    """A handle that lasts as long as `owner`. At exit it is left alone, as CUDA may have gone."""
    handle = c_void_p()
    _check(create(*arguments, ctypes.byref(handle)))
    weakref.finalize(owner, destroy, handle).atexit = False
    return handle


class Device:
    """`name` is "cpu" or "cuda:N"."""

    def __init__(self, name: str) -> None:
        library = _library()
        self.handle = _create(self, library.steptune_open, library.steptune_close, name.encode())


class Picks:
    """A file that `steptune pick` wrote."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        library = _library()
        self.handle = _create(
            self, library.steptune_picks_load, library.steptune_picks_free, os.fsencode(path)
        )


@dataclass(frozen=True)
class Buffer:
    name: str
    kind: Kind
    size: int  # in bytes
    element_bytes: int  # of those, what the elements alone take, without scales or padding
    phases: frozenset[Phase]  # that need it


def _describe(buffer: _Buffer) -> Buffer:
    phases = frozenset(phase for phase in Phase if buffer.phases & 1 << phase)
    element_bytes = buffer.rows * buffer.cols * _ELEMENT_BITS[buffer.element] // 8
    return Buffer(_decode(buffer.name), Kind(buffer.kind), buffer.bytes, element_bytes, phases)


class Plan:
    """`text` is an op and its keys. Keep the plan until its launches have finished."""

    def __init__(
        self, device: Device, text: str, picks: Picks | None = None, seed: int = 0
    ) -> None:
        library = _library()
        self.handle = handle = _create(
            self,
            library.steptune_plan_create_with_picks,
            library.steptune_plan_destroy,
            *(device.handle, picks and picks.handle, text.encode(), seed),
        )
        self.text = text
        self.buffers = [
            _describe(library.steptune_plan_buffer(handle, index).contents)
            for index in range(library.steptune_plan_buffer_count(handle))
        ]
        self.workspace_bytes: int = library.steptune_plan_workspace_bytes(handle)
        self.emulated: bool = library.steptune_plan_is_emulated(handle)
        self.match: str = _MATCHES[library.steptune_plan_match(handle)]
        self.warning = _decode(library.steptune_plan_warning(handle))
        self.variant = _decode(library.steptune_plan_variant(handle))
        self.tuning = _decode(library.steptune_plan_tuning(handle))
        self._addresses = c_void_p * len(self.buffers)
        self._launch = library.steptune_launch

    def launch(self, phase: Phase, addresses: list[int], workspace: int, stream: int = 0) -> None:
        """`addresses` has one for each buffer, or 0 where the phase does not need it."""
        buffers = self._addresses(*addresses)
        _check(self._launch(self.handle, phase, buffers, workspace, self.workspace_bytes, stream))

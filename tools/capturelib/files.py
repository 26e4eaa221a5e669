"""Reads the user's text, and writes files whole or not at all."""

from pathlib import Path

from peerlib.steptune import BAD_ENVIRONMENT, BAD_INPUT, Failure

DEFAULT_TEXT = Path(__file__).with_name("default.txt")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Failure(BAD_INPUT, f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Failure(BAD_INPUT, f"{path} is not text in UTF-8; save it as that") from error


def publish(path: Path, contents: bytes) -> None:
    draft = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Failure(BAD_ENVIRONMENT, f"cannot write {path}: {error.strerror}") from error

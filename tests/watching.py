"""Watching a program while it runs."""

import contextlib
import fcntl
import json
import os
import pty
import struct
import subprocess
import termios
import time


def wait_until(condition, seconds=60, pause=0.25):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def lines_of(path):
    """The whole lines so far of a .jsonl file, which need not exist yet."""
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def on_a_terminal(command, columns, stream, **options):
    """What a command that succeeds shows, with its "stdout" or "stderr" on a terminal."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen(command, **{stream: terminal}, **options) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    return shown.decode()

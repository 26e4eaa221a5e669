#!/usr/bin/env python3
"""Measures results/h100/ again, and rewrites the figures in the README and the docs from it. A
measurement replaces the earlier one only when all of it has succeeded on an H100. Its whole output,
good or not, stays in results/raw/."""

import argparse
import os
import re
import signal
import sys
from pathlib import Path

from peerlib.steptune import BAD_ENVIRONMENT, BAD_INPUT, BAD_RESULT, Failure
from publishlib import pages, picture
from publishlib.catalogue import MEASUREMENTS, Measurement
from publishlib.measuring import Bench
from publishlib.results import Results

ROOT = Path(__file__).resolve().parent.parent
INTERRUPTED = 128 + signal.SIGINT


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help="by default, all that --list has")
    parser.add_argument("--device", metavar="cuda:N", default="cuda:0")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--list", action="store_true", help="show the commands, and run none")
    modes.add_argument("--docs", action="store_true", help="rewrite the figures; needs no GPU")
    modes.add_argument("--check", action="store_true", help="exit with 1 if a figure is outdated")
    arguments = parser.parse_intermixed_args()
    if not re.fullmatch(r"cuda:[0-9]+", arguments.device):
        parser.error(f"--device takes one GPU, such as cuda:0, not {arguments.device}")
    if arguments.names and (arguments.docs or arguments.check):
        parser.error("--docs and --check cover every figure, and take no NAME")
    return arguments


def choose(names: list[str]) -> list[Measurement]:
    known = {measurement.name: measurement for measurement in MEASUREMENTS}
    if unknown := [name for name in names if name not in known]:
        raise Failure(BAD_INPUT, f"no measurement {unknown[0]}; there are {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names or known)]


def complain(message: object) -> None:
    print(f"publish: {message}", file=sys.stderr)


def check_docs() -> int:
    outdated = list(pages.outdated(ROOT))
    if picture.is_outdated(ROOT):
        outdated.append(ROOT / picture.PATH)
    for path in outdated:
        complain(f"{path.relative_to(ROOT)} is outdated; tools/publish.py --docs rewrites it")
    return BAD_RESULT if outdated else 0


def write_docs(program: Path) -> None:
    for path, text in pages.outdated(ROOT).items():
        pages.replace_file(path, text.encode())
        print(f"rewrote {path.relative_to(ROOT)}")
    if not picture.is_outdated(ROOT):
        return
    if chromium := picture.find_chromium():
        pages.replace_file(ROOT / picture.PATH, picture.take(ROOT, program, chromium))
        print(f"rewrote {picture.PATH}")
    else:
        complain(f"{picture.PATH} is outdated; run --docs where Chromium is installed")


def list_commands(bench: Bench, measurements: list[Measurement]) -> None:
    for measurement in measurements:
        print(f"# {measurement.name}{Results(ROOT).history(measurement.name)}")
        print(*map(bench.spell, bench.commands(measurement)), sep="\n")


def measure_all(bench: Bench, measurements: list[Measurement]) -> int:
    """One that fails does not stop the others."""
    bench.check_ready(measurements)
    failed = []
    try:
        for measurement in measurements:
            try:
                bench.measure(measurement)
            except Failure as failure:
                complain(f"{measurement.name}: {failure}; its earlier results stay")
                failed.append(measurement.name)
    finally:
        if bench.published:
            print(f"published {' '.join(bench.published)}")
            write_docs(bench.program)
    if failed:
        raise Failure(BAD_RESULT, f"not published: {' '.join(failed)}; see results/raw/")
    return 0


def run(arguments: argparse.Namespace) -> int:
    program = Path(os.environ.get("STEPTUNE_BUILD", ROOT / "build")).resolve() / "steptune"
    bench, measurements = Bench(ROOT, program, arguments.device), choose(arguments.names)
    if arguments.check:
        return check_docs()
    if arguments.docs:
        write_docs(program)
    elif arguments.list:
        list_commands(bench, measurements)
    else:
        return measure_all(bench, measurements)
    return 0


def main() -> int:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(ending, signal.default_int_handler)
    try:
        return run(read_arguments())
    except Failure as failure:
        complain(failure)
        return failure.code
    except OSError as error:
        complain(error)
        return BAD_ENVIRONMENT
    except KeyboardInterrupt:
        complain("interrupted; what was not finished keeps its earlier results")
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())

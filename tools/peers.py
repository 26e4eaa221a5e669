#!/usr/bin/env python3
"""Times other libraries on the cases of a sweep, as steptune times its own variants, and writes
DIR/results.csv. Given steptune's own run of the sweep, it also shows how many times as fast as each
peer each of those rows is. Needs PyTorch and a GPU."""

import argparse
import importlib.util
import re
import signal
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from peerlib import ops
from peerlib.ratios import find_matches, tabulate, write_ratios
from peerlib.steptune import (
    BAD_ENVIRONMENT,
    BAD_INPUT,
    BAD_RESULT,
    BAD_STATUSES,
    Case,
    Failure,
    Row,
    Sweep,
    find_program,
    read_results,
    read_sweep,
    run_sweep,
    write_results,
)
from peerlib.supervisor import Announce, supervise

ROOT = Path(__file__).resolve().parent.parent

# On top of the sweep's timeout: importing PyTorch, or compiling one peer.
COMPILE_ALLOWANCE_SECONDS = 120


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sweep",
        metavar="SWEEP",
        nargs="+",
        help="a config file, an op, or the folder of a run of steptune; then key=value overrides",
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument(
        "--run", metavar="OURS", type=Path, help="first run steptune on the sweep, into OURS"
    )
    parser.add_argument(
        "--variant", metavar="NAME,...", help="time only these peers, such as cudnn or compile"
    )
    parser.add_argument("--device", metavar="cuda:N", default="cuda:0")
    parser.add_argument("--force", action="store_true", help="replace the results in DIR and OURS")
    arguments = parser.parse_intermixed_args()
    if not re.fullmatch(r"cuda:[0-9]+", arguments.device):
        parser.error(f"peers run only on a GPU, such as cuda:0, not on {arguments.device}")
    if arguments.run and arguments.run.resolve() == arguments.output.resolve():
        parser.error("--run and -o need a folder each")
    return arguments


def check_output(path: Path, force: bool) -> None:
    folder = path.parent
    if folder.exists() and not folder.is_dir():
        raise Failure(BAD_INPUT, f"-o names a folder, and {folder} is a file")
    if (folder / "run.json").exists():
        raise Failure(BAD_INPUT, f"{folder} holds a run of steptune; give the peers their own")
    if path.exists() and not force:
        raise Failure(BAD_INPUT, f"{path} exists; --force replaces it")


def cases_with_peers(sweep: Sweep) -> list[Case]:
    without = sorted({case.op for case in sweep.cases}.difference(ops.VARIANTS))
    lack = f"there are peers for {', '.join(ops.VARIANTS)}, but none for {', '.join(without)}"
    cases = [case for case in sweep.cases if case.op in ops.VARIANTS]
    if not cases:
        raise Failure(BAD_INPUT, lack)
    if without:
        print(f"warning: {lack}", file=sys.stderr)
    return cases


def choose_variants(cases: list[Case], option: str | None) -> set[str]:
    known = {variant for case in cases for variant in ops.VARIANTS[case.op]}
    chosen = known if option is None else set(option.split(","))
    if unknown := chosen - known:
        raise Failure(
            BAD_INPUT,
            f'--variant: no peer "{min(unknown)}"; this sweep has {", ".join(sorted(known))}',
        )
    return chosen


def hold_contest(
    sweep: Sweep,
    ordinal: int,
    variants: set[str],
    cases: list[Case],
    casualties: dict[str, Row],
    announce: Announce,
) -> Iterator[list[Row]]:
    """Runs in the worker, which alone imports PyTorch."""
    from peerlib.contest import Contest
    from peerlib.stopwatch import Stopwatch

    contest = Contest(sweep, Stopwatch(sweep, ordinal), casualties, announce)
    return (contest.run(case, variants) for case in cases)


def describe(row: Row) -> str:
    if row["status"] != "ok":
        return f"{row['name']}: {row['status']}: {row['message']}"
    rate = f"{row['tflops']:.0f} TFLOP/s" if row["tflops"] else f"{row['gbps']:.0f} GB/s"
    line = f"{row['name']}: {row['time_us']:.1f} us, {rate}"
    if "peak_bytes" in row:
        peak, extra = (float(row[column]) / 2**30 for column in ("peak_bytes", "workspace_bytes"))
        line += f", {peak:.2f} GiB at the peak, of which {extra:.2f} GiB is workspace"
    return line


def measure(
    program: Path, sweep: Sweep, cases: list[Case], variants: set[str], device: str, path: Path
) -> bool:
    """Says whether the results are good."""
    work = partial(hold_contest, sweep, int(device.removeprefix("cuda:")), variants)
    rows: list[Row] = []
    for finished in supervise(work, cases, sweep.timeout + COMPILE_ALLOWANCE_SECONDS):
        if not finished:
            continue
        rows += finished
        write_results(program, rows, path)
        print(*map(describe, finished), sep="\n", file=sys.stderr)

    statuses = [row["status"] for row in rows]
    print(f"{statuses.count('ok')} of {len(rows)} rows ok; they are in {path}", file=sys.stderr)
    return "ok" in statuses and BAD_STATUSES.isdisjoint(statuses)


def show_ratios(program: Path, ours: Path, path: Path) -> None:
    matches = find_matches(read_results(program, ours), read_results(program, path))
    write_ratios(matches, path.with_name("ratios.csv"))
    print(*map(tabulate, matches), sep="\n\n")
    if not matches:
        print(
            f"warning: no time in {ours} has the case, device, regime, timer and cache of a peer's",
            file=sys.stderr,
        )


def run(arguments: argparse.Namespace) -> int:
    program = find_program(ROOT)
    path = arguments.output / "results.csv"
    check_output(path, arguments.force)
    source, *overrides = arguments.sweep
    ours = arguments.run
    if (Path(source) / "run.json").is_file():
        ours, source = ours or Path(source), str(Path(source) / "run.json")
    words = ["--device", arguments.device, "--", source, *overrides]
    sweep = read_sweep(program, words)
    cases = cases_with_peers(sweep)
    variants = choose_variants(cases, arguments.variant)
    cases = [case for case in cases if variants & ops.VARIANTS[case.op]]
    if not importlib.util.find_spec("torch"):
        raise Failure(BAD_ENVIRONMENT, f"the peers need PyTorch, which {sys.executable} lacks")

    good = True
    if arguments.run:
        force = ["--force"] if arguments.force else []
        good = run_sweep(program, [f"--output={ours}", *force, *words])
    path.with_name("ratios.csv").unlink(missing_ok=True)
    good &= measure(program, sweep, cases, variants, arguments.device, path)
    if ours and path.exists():
        show_ratios(program, ours, path)
    return 0 if good else BAD_RESULT


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return run(read_arguments())
    except Failure as failure:
        print(f"peers: {failure}", file=sys.stderr)
        return failure.code


if __name__ == "__main__":
    sys.exit(main())

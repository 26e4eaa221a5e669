#!/usr/bin/env python3
"""Trains a small transformer in plain PyTorch and through steptune, and charts the losses.

Every run starts from the same weights and sees the same batches. They run side by side, each in a
process of its own, so one that fails costs only its curve. The compiled ones put each block under
torch.compile(fullgraph=True). Writes losses.csv and losses.svg.
"""

import argparse
import csv
import importlib.util
import math
import multiprocessing
import os
import sys
import time
from multiprocessing.connection import Connection, wait
from pathlib import Path
from statistics import fmean

import chart

PACKAGE = Path(__file__).resolve().parents[2] / "tools" / "python"
PRECISIONS = ("bf16", "fp8", "nvfp4")
RUNS = ["pytorch", *(f"{name}-{mode}" for name in PRECISIONS for mode in ("eager", "compiled"))]
Curves = dict[str, list[float]]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", dest="folder", type=Path, default=Path("results/pytorch"))
    parser.add_argument("--device", help="cpu or cuda:N; by default a GPU, if there is one")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS, metavar="RUN",
                        help=f"some of {', '.join(RUNS)}")  # fmt: skip
    sizes = {"layers": 4, "hidden": 256, "seq": 256, "batch": 16, "steps": 300, "timeout": 600}
    for name, size in sizes.items():
        parser.add_argument(f"--{name}", type=positive, default=size, help=f"default {size}")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.hidden % 64:
        parser.error("--hidden must be a multiple of 64, the size of a head")
    return options


def work(run: str, options: argparse.Namespace, parent: Connection) -> None:
    share = str(max(1, len(os.sched_getaffinity(0)) // len(options.runs)))
    for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
        os.environ.setdefault(threads, share)
    import model  # only now, so that the parent never waits for PyTorch

    precision, _, mode = run.partition("-")
    parent.send(model.train(options, precision if mode else None, mode == "compiled"))


def receive(child: Connection) -> tuple[list[float], str]:
    """The losses if they are good, and what to say of them."""
    try:
        losses: list[float] = child.recv()
    except EOFError:
        return [], "failed"
    for step, loss in enumerate(losses, 1):
        if not math.isfinite(loss):
            return [], f"failed: the loss is {loss} at step {step}"
    last = losses[-math.ceil(len(losses) / 10) :]
    return losses, f"loss {losses[0]:.4f} at first, {fmean(last):.4f} over the last tenth"


def train_all(options: argparse.Namespace) -> Curves:
    context, start = multiprocessing.get_context("spawn"), time.monotonic()
    pending, processes, curves = {}, [], {}
    for run in dict.fromkeys(options.runs):
        child, parent = context.Pipe(duplex=False)
        processes.append(context.Process(target=work, args=(run, options, parent), name=run))
        processes[-1].start()
        parent.close()
        pending[child] = run

    while pending and (ready := wait(list(pending), start + options.timeout - time.monotonic())):
        for child in [child for child in pending if child in ready]:
            run = pending.pop(child)
            curves[run], remark = receive(child)
            print(f"{run:15} {time.monotonic() - start:4.0f} s  {remark}", flush=True)
    for process in processes:
        if process.name in pending.values():
            print(f"{process.name:15} failed: not done in {options.timeout} s")
        else:
            process.join(10)
        process.kill()
    return {run: curves[run] for run in options.runs if curves.get(run)}


def write_results(curves: Curves, folder: Path) -> None:
    with open(folder / "losses.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["step", *curves])
        for step, losses in enumerate(zip(*curves.values(), strict=True), 1):
            writer.writerow([step, *(f"{loss:.5f}" for loss in losses)])
    (folder / "losses.svg").write_text(chart.draw(curves), encoding="utf-8")


def main() -> int:
    options = read_options()
    for package, source in (("torch", "torch"), ("steptune", str(PACKAGE))):
        if not importlib.util.find_spec(package):
            print(f"{package} is missing: pip install {source}", file=sys.stderr)
            return 3
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
    except OSError as reason:
        print(f"cannot make {options.folder}: {reason.strerror}", file=sys.stderr)
        return 3
    curves = train_all(options)
    if curves:
        write_results(curves, options.folder)
        print(f"the losses are in {options.folder}")
    return 0 if curves.keys() == set(options.runs) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Checks and times the peers of a case, and makes their rows."""

import gc
import importlib
import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch

from peerlib.peer import CompileError, Op, Peer, Step, Tensors, Unsupported
from peerlib.rounds import Runner, Turn, median_interval, run_rounds
from peerlib.steptune import Case, Problem, Row, Sweep, rates, start_row
from peerlib.stopwatch import LostTrace, Recording, Stopwatch
from peerlib.supervisor import Announce


class Wrong(Exception):
    """An output is too far from the exact result."""


@dataclass
class Entrant:
    row: Row
    problem: Problem
    step: Step  # owns memory that the graph reads
    recording: Recording


class Workload:
    """A shape's inputs and exact results, which its passes share."""

    def __init__(self, op: Op, case: Case, seed: int, device: torch.device) -> None:
        torch.manual_seed(seed)
        self.op = op
        self.identity = (case.op, case.shape)
        self.inputs = op.draw(case, device)
        self.known: Tensors = {}

    def exact(self, case: Case, name: str) -> torch.Tensor:
        if self.op.exact and name not in self.known:
            self.known = self.op.exact(case, self.inputs)
        return self.known[name]


def op_of(case: Case) -> Op:
    op: Op = importlib.import_module(f"peerlib.ops.{case.op}").OP
    return op


@contextmanager
def failure_into(row: Row) -> Iterator[None]:
    """Any other failure may have left the GPU unusable, and so ends the process."""
    statuses = {
        Unsupported: "unsupported",
        Wrong: "wrong",
        CompileError: "compile_error",
        torch.cuda.OutOfMemoryError: "out_of_memory",
    }
    try:
        yield
    except tuple(statuses) as error:
        if isinstance(error, CompileError):
            traceback.print_exc()
        row.update(status=statuses[type(error)], message=str(error).strip().partition("\n")[0])


def verify(entrant: Entrant, case: Case, workload: Workload) -> None:
    """Judges what a replay of the timed graph writes."""
    outputs = {name: output.detach() for name, output in entrant.recording.outputs.items()}
    for output in outputs.values():
        output.fill_(math.nan)
    entrant.recording.graph.replay()

    if not workload.op.exact:
        for name, output in outputs.items():
            if not output.isfinite().all():
                raise Wrong(f"{name} is not finite")
        return

    errors, cosines = [], []
    limit = workload.op.limit(case, str(entrant.row["precision"]))
    for name, output in outputs.items():
        got, wanted = output.float(), workload.exact(case, name)
        distance, got_size, size = (float(each.norm()) for each in (got - wanted, got, wanted))
        least_size = workload.op.least_element * math.sqrt(wanted.numel()) or math.ulp(0)
        floored = distance / max(size, least_size)
        if not floored <= limit:
            raise Wrong(
                f"{name} is {floored:.3g} from the exact result, above the limit of {limit}"
            )
        errors.append(distance / size if size else float(distance > 0))
        if size and got_size:
            cosines.append((size**2 + got_size**2 - distance**2) / (2 * size * got_size))
    entrant.row.update(verified="full", error=max(errors), cosine=min(cosines, default=""))


def bytes_of(tensors: Tensors) -> int:
    return sum(tensor.nbytes for tensor in tensors.values())


def byte_counts(recording: Recording, inputs: Tensors, state_bytes: int) -> Row:
    """`state_bytes` is what the peer keeps from one launch to the next."""
    return {
        "workspace_bytes": recording.extra_bytes - bytes_of(recording.outputs),
        "peak_bytes": bytes_of(inputs) + state_bytes + recording.extra_bytes,
    }


class Contest:
    def __init__(
        self, sweep: Sweep, stopwatch: Stopwatch, casualties: dict[str, Row], announce: Announce
    ) -> None:
        self.sweep = sweep
        self.casualties = casualties
        self.announce = announce
        self.stopwatch = stopwatch
        self.workload: Workload | None = None

    def workload_of(self, case: Case) -> Workload:
        if case.data != "normal":
            raise Unsupported("peers are timed only on normal data")
        if not self.workload or self.workload.identity != (case.op, case.shape):
            self.workload = None  # frees its memory first
            self.workload = Workload(op_of(case), case, self.sweep.seed, self.stopwatch.device)
        return self.workload

    def enter(self, peer: Peer, case: Case, row: Row) -> Entrant:
        row["tuning"] = peer.versions()
        self.announce(row)
        workload = self.workload_of(case)
        before = torch.cuda.memory_allocated()
        step = peer.make_step(case, workload.inputs)
        state_bytes = max(torch.cuda.memory_allocated() - before, 0)
        entrant = Entrant(row, case.precisions[peer.precision], step, self.stopwatch.capture(step))
        if workload.op.counts_memory:
            row.update(byte_counts(entrant.recording, workload.inputs, state_bytes))
        if self.sweep.verify:
            verify(entrant, case, workload)
        return entrant

    def take_turn(self, entrant: Entrant, rested_at: float) -> Turn:
        self.announce(entrant.row)
        expected = entrant.problem.expected_seconds
        return self.stopwatch.take_turn(entrant.recording, expected, rested_at)

    def time(self, entrants: list[Entrant]) -> None:
        for entrant in entrants:
            self.announce(entrant.row)
            self.stopwatch.prepare(entrant.recording)
        runners = [Runner(partial(self.take_turn, entrant)) for entrant in entrants]
        run_rounds(runners, self.sweep.protocol, self.sweep.seed)

        for entrant, runner in zip(entrants, runners, strict=True):
            median, low, high = median_interval(runner.samples_us)
            entrant.row.update(time_us=median, time_low_us=low, time_high_us=high, math="native")
            entrant.row.update(rates(entrant.problem, median), samples=len(runner.samples_us))

    def run_heat(self, case: Case, peers: list[Peer]) -> list[Row]:
        gc.collect()  # an earlier heat's model may be a cycle
        rows, entrants = [], []
        for peer in peers:
            row = start_row(self.sweep, case, peer.precision, peer.variant, peer.recipe)
            rows.append(self.casualties.get(str(row["name"]), row))
            if rows[-1] is row:
                with failure_into(row):
                    entrants.append(self.enter(peer, case, row))
        try:
            self.time(entrants)
        except LostTrace as loss:
            self.stopwatch.fall_back(loss)
            self.time(entrants)
        if tokens := op_of(case).tokens:
            for row in (entrant.row for entrant in entrants):
                row["tokens_per_s"] = tokens(case) / (1e-6 * float(row["time_us"]))
        return [row | {"timer": self.stopwatch.timer} for row in rows]

    def run(self, case: Case, variants: set[str]) -> list[Row]:
        op = op_of(case)
        peers = [peer for peer in op.peers if peer.variant in variants and peer.is_wanted(case)]
        heats = [[peer] for peer in peers] if op.counts_memory else [peers]
        return [row for heat in heats for row in self.run_heat(case, heat)]

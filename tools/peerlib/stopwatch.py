"""Captures a step in a CUDA graph and times its turns, as harness/measure/gpu/ does."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from peerlib.peer import Step, Tensors
from peerlib.rounds import Turn, launches_per_turn, rest_seconds
from peerlib.steptune import BAD_ENVIRONMENT, Failure, Sweep
from peerlib.timeline import Itinerary, Span, mean_launch_us

FLUSHED_CACHES = 2
TRACE_ATTEMPTS = 3
GPU_ACTIVITY = torch.profiler.ProfilerActivity.CUDA

# Under constant load: how long a lap is, and how much work waits in the stream.
LAP_SECONDS, AHEAD_SECONDS = 0.01, 0.04
MOST_LAUNCHES_PER_LAP, MOST_LAPS_AHEAD = 64, 64

# A burst starts behind a spinning thread, for about as long as the host needs to enqueue it.
HOLD_CYCLES_PER_LAP = 300_000
MARK_CYCLES = 1000

# The profiler drops what lies outside its session, and maps the GPU's clock only roughly.
TRACE_MARGIN_SECONDS = 0.002


class LostTrace(Exception):
    """CUPTI does not work here, or keeps losing records."""


@dataclass
class Recording:
    graph: torch.cuda.CUDAGraph
    outputs: Tensors  # which each replay overwrites
    extra_bytes: int  # the most that a replay holds at once, its outputs included
    launch_seconds: float = 0


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


def timing_event() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


class Track:
    """The laps of one turn. A lap is a flush, if the cache is to be cold, and marked launches."""

    def __init__(self, recording: Recording, zeros: torch.Tensor | None) -> None:
        self.recording = recording
        self.zeros = zeros
        self.launches_per_lap = 1
        self.uncounted_laps = 0
        self.laps: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []

    def enqueue_lap(self, hold_cycles: int = MARK_CYCLES) -> None:
        if self.zeros is not None:
            self.zeros.sum()
        torch.cuda._sleep(hold_cycles)
        start = timing_event()
        for _ in range(self.launches_per_lap):
            self.recording.graph.replay()
        self.laps.append((start, timing_event()))
        torch.cuda._sleep(MARK_CYCLES)

    def enqueue_burst(self, launches: int) -> None:
        self.enqueue_lap(HOLD_CYCLES_PER_LAP * launches)
        for _ in range(launches - 1):
            self.enqueue_lap()

    def keep_busy(self, seconds: float) -> None:
        lap_seconds = self.launches_per_lap * self.recording.launch_seconds
        ahead = 1 + min(math.ceil(AHEAD_SECONDS / lap_seconds), MOST_LAPS_AHEAD)
        end = time.monotonic() + seconds
        while True:
            if len(self.laps) >= ahead:
                self.laps[-ahead][1].synchronize()
            self.enqueue_lap()
            if time.monotonic() >= end:
                return

    def enqueue_sustained(self, ramp_seconds: float, turn_seconds: float) -> None:
        if self.zeros is None:
            fitting = math.ceil(LAP_SECONDS / self.recording.launch_seconds)
            self.launches_per_lap = min(fitting, MOST_LAUNCHES_PER_LAP)
        self.keep_busy(ramp_seconds)
        self.uncounted_laps = len(self.laps)
        self.keep_busy(turn_seconds)

    def itinerary(self) -> Itinerary:
        counted_laps = len(self.laps) - self.uncounted_laps
        return Itinerary(self.uncounted_laps, counted_laps, self.launches_per_lap)

    def finish(self) -> Turn:
        """Waits for the laps, and gives their time by the events."""
        torch.cuda.synchronize()
        ended_at = time.monotonic()
        counted = self.laps[self.uncounted_laps :]
        total_us = 1e3 * sum(start.elapsed_time(end) for start, end in counted)
        busy_seconds = 1e-3 * self.laps[0][0].elapsed_time(self.laps[-1][1])
        return Turn(total_us / len(counted) / self.launches_per_lap, busy_seconds, ended_at)


class Stopwatch:
    def __init__(self, sweep: Sweep, ordinal: int) -> None:
        # Some versions of CUPTI crash on graphs once they have been torn down.
        os.environ["TEARDOWN_CUPTI"] = "0"
        if not torch.cuda.is_available():
            raise Failure(BAD_ENVIRONMENT, f"PyTorch {torch.__version__} finds no GPU")
        self.protocol = sweep.protocol
        self.device = torch.device("cuda", ordinal)
        torch.cuda.set_device(self.device)

        # Autograd goes back to forward's stream, so all work shares one that can be captured.
        self.stream = torch.cuda.Stream()
        torch.cuda.set_stream(self.stream)
        self.zeros = None
        if sweep.protocol.cold:
            self.zeros = torch.zeros(FLUSHED_CACHES * sweep.l2_bytes // 4, device=self.device)

        self.insists_on_cupti = sweep.timer == "cupti"
        self.timer = "events" if sweep.timer == "events" else "cupti"
        try:
            self.try_out()
        except LostTrace as loss:
            self.fall_back(loss)

    def fall_back(self, loss: LostTrace) -> None:
        if self.insists_on_cupti:
            raise Failure(BAD_ENVIRONMENT, f"timer=cupti: {loss}; timer=events needs no CUPTI")
        self.timer = "events"
        print(
            f"warning: {loss}; these times are by events, and compare only with timer=events",
            file=sys.stderr,
        )

    def try_out(self) -> None:
        """Also starts CUPTI before any graph that counts is captured."""
        counter = torch.zeros(1, device=self.device)
        if self.timer == "cupti" and GPU_ACTIVITY not in torch.profiler.supported_activities():
            raise LostTrace("this PyTorch was built without CUPTI")
        with self.tracing():
            counter.zero_()
        self.prepare(self.capture(lambda: {"counter": counter + 1}))

    def capture(self, step: Step) -> Recording:
        # A plain run first, in which a library loads and plans what it needs.
        step()
        graph = torch.cuda.CUDAGraph()
        resident = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        with torch.cuda.graph(graph, stream=self.stream):
            outputs = step()
        return Recording(graph, outputs, torch.cuda.max_memory_allocated() - resident)

    def prepare(self, recording: Recording) -> None:
        recording.graph.replay()
        first = self.measure(recording, lambda track: track.enqueue_burst(1), 0)
        recording.launch_seconds = 1e-6 * first.time_us

    def take_turn(self, recording: Recording, expected_seconds: float, rested_at: float) -> Turn:
        protocol = self.protocol

        def enqueue(track: Track) -> None:
            if protocol.ramp_seconds > 0:
                track.enqueue_sustained(protocol.ramp_seconds, protocol.turn_seconds)
            else:
                measured = recording.launch_seconds
                track.enqueue_burst(launches_per_turn(protocol, expected_seconds, measured))

        return self.measure(recording, enqueue, rested_at)

    def measure(
        self, recording: Recording, enqueue: Callable[[Track], None], rested_at: float
    ) -> Turn:
        for _ in range(TRACE_ATTEMPTS):
            track = Track(recording, self.zeros)
            torch.cuda.synchronize()
            with self.tracing() as spans:
                sleep_until(rested_at)
                enqueue(track)
                turn = track.finish()
            if self.timer == "events":
                return turn
            time_us = mean_launch_us(spans, track.itinerary())
            if time_us is not None:
                return turn._replace(time_us=time_us)
            rested_at = turn.ended_at + rest_seconds(self.protocol, turn.busy_seconds)
        raise LostTrace("CUPTI records nothing here, or keeps losing records")

    @contextmanager
    def tracing(self) -> Iterator[list[Span]]:
        """Gives a list that holds the GPU's spans afterwards, if the timer is CUPTI."""
        spans: list[Span] = []
        if self.timer == "events":
            yield spans
            return
        # What torch.profiler.profile wraps, without its imports and its tree of events.
        with torch.autograd.profiler.profile(
            use_device="cuda", use_cpu=False, use_kineto=True
        ) as session:
            time.sleep(TRACE_MARGIN_SECONDS)
            yield spans
            time.sleep(TRACE_MARGIN_SECONDS)
        spans.extend(
            Span(event.start_ns(), event.end_ns(), event.name())
            for event in session.kineto_results.events()
            if event.device_type() == torch.autograd.DeviceType.CUDA
        )

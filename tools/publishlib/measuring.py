"""Runs a measurement in results/raw/, and puts it in results/h100/ if all of it is good."""

import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from peerlib.steptune import BAD_ENVIRONMENT, BAD_INPUT, BAD_RESULT, Failure, read_sweep

from publishlib.catalogue import STEPTUNE, Command, Measurement
from publishlib.results import CARD, PUBLISHED, check_folder

RAW = Path("results/raw")
UNPUBLISHED = shutil.ignore_patterns("*.jsonl", "spaces", ".*")
ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def config_of(command: Command) -> str | None:
    return next((word for word in command.words.split() if word.endswith(".yaml")), None)


def is_script(command: Command) -> bool:
    return command.words.split()[0] != STEPTUNE


class Bench:
    def __init__(self, root: Path, program: Path, device: str) -> None:
        self.root = root
        self.program = program
        self.device = device
        self.published: list[str] = []

    def commands(self, measurement: Measurement) -> list[list[str]]:
        """Paths are absolute, so that run.json records only their last part."""
        folder = self.root / RAW / measurement.name
        lines = []
        for command in measurement.commands:
            words = [word.format(folder=folder) for word in command.words.split()]
            start = [sys.executable, words[0]] if is_script(command) else [str(self.program)]
            output = str(folder / command.folder)
            lines.append([*start, *words[1:], "--device", self.device, "-o", output])
        return lines

    def spell(self, words: list[str]) -> str:
        return shlex.join(word.removeprefix(f"{self.root}/") for word in words)

    def check_ready(self, measurements: list[Measurement]) -> None:
        """Finds what would otherwise show only after minutes on the GPU."""
        commands = [command for each in measurements for command in each.commands]
        for config in filter(None, map(config_of, commands)):
            if not (self.root / config).is_file():
                raise Failure(BAD_INPUT, f"{config} is missing")
        if any(map(is_script, commands)) and not importlib.util.find_spec("torch"):
            raise Failure(BAD_ENVIRONMENT, f"this needs PyTorch, which {sys.executable} lacks")
        card = read_sweep(self.program, [*"gemm m=8 n=8 k=8 --device".split(), self.device]).device
        if card != CARD:
            raise Failure(BAD_ENVIRONMENT, f"{PUBLISHED} is for an {CARD}, not for {card}")

    def compile_ahead(self, measurement: Measurement) -> None:
        """On all cores, where a run would leave the GPU idle before each case. A kernel's faults
        are left for the run to report."""
        for config in set(filter(None, map(config_of, measurement.commands))):
            words = [str(self.program), "compile", str(self.root / config), "--arch", "sm_90a"]
            subprocess.run(words, capture_output=True, check=False)

    def run(self, words: list[str]) -> None:
        print(f"$ {self.spell(words)}", flush=True)
        package = [str(self.root / "tools/python"), os.environ.get("PYTHONPATH")]
        environment = os.environ | {
            "STEPTUNE_BUILD": str(self.program.parent),
            "PYTHONPATH": os.pathsep.join(filter(None, package)),
        }
        with subprocess.Popen(words, cwd=self.root, env=environment) as child:
            try:
                code = child.wait()
            finally:
                child.terminate()
                child.wait()
        if code != 0:
            raise Failure(BAD_RESULT, f"{self.spell(words)} ended with {code}")

    def install(self, name: str) -> None:
        new, old = (self.root / RAW / f"{name}.{age}" for age in ("new", "old"))
        target = self.root / PUBLISHED / name
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        shutil.copytree(self.root / RAW / name, new, ignore=UNPUBLISHED)
        target.mkdir(parents=True, exist_ok=True)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
        try:
            target.rename(old)
            new.rename(target)
            self.published.append(name)
        finally:
            if not target.exists():
                old.rename(target)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        shutil.rmtree(old)

    def measure(self, measurement: Measurement) -> None:
        """Stops at the first command whose results could not be published."""
        folder, start = self.root / RAW / measurement.name, time.monotonic()
        if folder.exists():
            shutil.rmtree(folder)
        self.compile_ahead(measurement)
        for command, words in zip(measurement.commands, self.commands(measurement), strict=True):
            self.run(words)
            check_folder(folder / command.folder)
        self.install(measurement.name)
        print(f"{measurement.name} took {time.monotonic() - start:.0f} s", flush=True)

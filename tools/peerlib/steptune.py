"""What the steptune program is asked for: a sweep's cases, its own rows, and a results.csv."""

import csv
import io
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

FORMAT_VERSION = 1
BAD_RESULT, BAD_INPUT, BAD_ENVIRONMENT = 1, 2, 3
BAD_STATUSES = {"wrong", "compile_error", "crashed", "timeout"}

Row = dict[str, str | float]
Record = TypeVar("Record", "Problem", "Protocol")


class Failure(Exception):
    """Ends the program with one of steptune's exit codes."""

    def __init__(self, code: int, message: str = "") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Protocol:
    """The constants of harness/measure/protocol.h."""

    settle_seconds: float
    ramp_seconds: float
    turn_seconds: float
    longest_turn: float
    most_launches: int
    rest_ratio: float
    least_rest_seconds: float
    most_rest_seconds: float
    least_turns: int
    most_turns: int
    tight: float
    most_seconds: float
    cold: bool


@dataclass(frozen=True)
class Problem:
    """A case at one precision, with the default recipe."""

    name: str
    recipe: str
    flops: float
    bytes: float
    roofline_seconds: float | None
    expected_seconds: float
    check_limit: float


@dataclass(frozen=True)
class Case:
    op: str
    pass_: str
    shape: str
    keys: dict[str, Any]
    details: dict[str, dict[str, Any]]  # what a key such as `model` stands for
    data: str
    candidates: list[str]
    precisions: dict[str, Problem]


@dataclass(frozen=True)
class Sweep:
    device: str
    l2_bytes: int
    regime: str
    timer: str
    verify: bool
    seed: int
    timeout: float
    protocol: Protocol
    cases: list[Case]


def find_program(root: Path) -> Path:
    """In $STEPTUNE_BUILD, or in the build of the checkout at `root`, or else the installed one."""
    built = Path(os.environ.get("STEPTUNE_BUILD", root / "build")).resolve() / "steptune"
    if built.exists() or "STEPTUNE_BUILD" in os.environ:
        return built
    return Path(shutil.which("steptune") or built)


def call(program: Path, *words: str | Path) -> str:
    try:
        done = subprocess.run([program, *words], capture_output=True, text=True, check=False)
    except OSError as error:
        raise Failure(
            BAD_ENVIRONMENT,
            f"cannot run {program}: {error.strerror}; build it, or set STEPTUNE_BUILD",
        ) from error
    if done.returncode != 0:
        code = BAD_INPUT if done.returncode == BAD_INPUT else BAD_ENVIRONMENT
        raise Failure(code, done.stderr.strip().removeprefix("steptune: "))
    return done.stdout


def read_record(kind: type[Record], members: dict[str, Any]) -> Record:
    return kind(**{field.name: members[field.name] for field in fields(kind)})


def read_sweep(program: Path, words: list[str]) -> Sweep:
    """`words` are those of `steptune run`."""
    outline = json.loads(call(program, "run", "--dry-run", "--json", *words))
    if outline["format_version"] != FORMAT_VERSION:
        raise Failure(BAD_ENVIRONMENT, f"{program} is of another version than this script")
    measure = outline["measure"]
    if measure["regime"] == "auto":
        raise Failure(
            BAD_INPUT, "this sweep's ops differ in their regimes; choose one with regime="
        )
    return Sweep(
        device=outline["device"]["name"],
        l2_bytes=outline["device"]["l2_bytes"],
        regime=measure["regime"],
        timer=measure["timer"],
        verify=measure["verify"],
        seed=measure["seed"],
        timeout=measure["timeout"],
        protocol=read_record(Protocol, outline["protocol"]),
        cases=[
            Case(
                op=case["op"],
                pass_=case["pass"],
                shape=case["shape"],
                keys=case["keys"],
                details=case["details"],
                data=case["data"],
                candidates=case["candidates"],
                precisions={
                    precision: read_record(Problem, problem)
                    for precision, problem in case["precisions"].items()
                },
            )
            for case in outline["cases"]
        ],
    )


def spell(keys: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in keys.items())


def start_row(
    sweep: Sweep, case: Case, precision: str, variant: str, recipe: dict[str, str]
) -> Row:
    """All that is known of a peer's row before it runs. `recipe` has what is not the default."""
    problem = case.precisions[precision]
    defaults = dict(word.split("=", 1) for word in problem.recipe.split())
    return {
        "name": f"{problem.name} {spell(recipe | dict(variant=variant))}",
        "op": case.op,
        "pass": case.pass_,
        "shape": case.shape,
        "data": case.data,
        "precision": precision,
        "recipe": spell(defaults | recipe),
        "variant": variant,
        "device": sweep.device,
        "math": "",
        "regime": sweep.regime,
        "timer": "",
        "cache": "cold" if sweep.protocol.cold else "warm",
        "status": "ok",
        "time_us": "",
        "verified": "no",
    }


def rates(problem: Problem, time_us: float) -> Row:
    seconds = time_us * 1e-6
    return {
        "tflops": problem.flops / seconds * 1e-12 if problem.flops else "",
        "gbps": problem.bytes / seconds * 1e-9,
        "peak_fraction": problem.roofline_seconds / seconds if problem.roofline_seconds else "",
    }


def run_sweep(program: Path, words: list[str]) -> bool:
    """Runs `steptune run` in the open, and says whether its results were good."""
    code = subprocess.run([program, "run", *words], check=False).returncode
    if code not in (0, BAD_RESULT):
        raise Failure(code if code == BAD_INPUT else BAD_ENVIRONMENT, "steptune's own run failed")
    return code == 0


def read_results(program: Path, path: Path) -> list[dict[str, str]]:
    text = call(program, "report", "--format", "csv", "--", path)
    return list(csv.DictReader(io.StringIO(text)))


def write_results(program: Path, rows: list[Row], path: Path) -> None:
    """`report` adds the columns that follow from the others, and replaces the file in one step."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", suffix=".csv") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        for row in rows:
            # With an exponent, no figure can be taken for one with grouped thousands.
            writer.writerow(
                {
                    key: f"{cell:.9e}" if isinstance(cell, float) else cell
                    for key, cell in row.items()
                }
            )
        file.flush()
        call(program, "report", file.name, "--format", "csv", f"--output={path}")

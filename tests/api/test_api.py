"""libsteptune through steptune.h. The scenarios are in main.c."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HEADER = Path(__file__).resolve().parents[2] / "kernels" / "steptune.h"
SCENARIOS = [
    "bf16",
    "delayed_scaling",
    "stochastic_rounding",
    "threads",
    "bad_plans",
    "bad_launches",
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_linear_on_the_callers_buffers(steptune, scenario, device):
    steptune(scenario, device, binary="tests/api/api_test")


def test_a_step_and_a_loss_are_launched_again_and_again(steptune, device):
    steptune("training", device, binary="tests/api/api_test")


@pytest.mark.gpu
def test_a_launch_neither_waits_nor_allocates(steptune):
    steptune("only_enqueues", "cuda:0", binary="tests/api/api_test")


def test_a_plan_runs_what_was_picked(steptune, read_csv, device):
    layer = ["linear", "tokens=128", "in_features=256", "out_features=512", "precision=bf16"]
    choice = "tuning.parts=unfused" if device == "cpu" else "variant=unfused"
    steptune("run", *layer, choice, "--device", device, "-o", "out")
    steptune("pick", "out", "-o", "picks.json")
    (row,) = read_csv("out/results.csv")
    done = steptune("picked", device, binary="tests/api/api_test")
    assert done.stdout.splitlines()[:2] == [row["variant"], row["tuning"]]
    assert ("parts=unfused" if device == "cpu" else "algorithm=") in row["tuning"]


@pytest.fixture
def library(build):
    path = build / "kernels" / "libsteptune.so"
    if not path.exists():
        pytest.skip("this copy of the build folder has no libsteptune.so")
    return path


@pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")
def test_the_library_exports_its_header_and_nothing_else(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = {line.split()[-1] for line in listing.splitlines()}
    assert exported == set(re.findall(r"\b(steptune_\w+)\(", HEADER.read_text()))


def test_the_library_has_the_programs_version(library, steptune):
    version = ctypes.CDLL(str(library)).steptune_version
    version.restype = ctypes.c_char_p
    assert version().decode() in steptune("--version").stdout.split()

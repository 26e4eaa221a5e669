"""A new op needs no line in any test. The example from the contributor's page stands for one."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest
from dumps import load

OTHER_ARCHITECTURES = ["sm_80", "sm_89", "sm_100a", "sm_120a"]


@pytest.fixture
def extended(steptune):
    return functools.partial(steptune, binary="examples/ops/steptune-soft-cap")


def test_the_example_is_an_op_like_any_other(extended, steptune, device):
    assert "soft_cap" not in steptune("list").stdout
    assert re.search(r"dx +backward output", extended("list", "soft_cap").stdout)
    assert "soft_cap" in extended("schema").stdout
    sweep = ["run", "soft_cap", "model=llama-3.1-8b", "rows=4", "--dry-run", "--gpu", "h100"]
    assert extended(*sweep).stdout == "soft_cap rows=4 cols=128256 precision=bf16 variant=octets\n"
    assert ": 8 ok" in extended("selftest", "soft_cap", "--quick", "--device", device).stdout


def test_the_example_gives_its_formula(extended, device, tmp_path):
    extended(
        "run",
        "soft_cap",
        "rows=9",
        "cols=301",
        "cap=0.75",
        "--device",
        device,
        "--dump",
        "-o",
        "run",
    )
    (tensors,) = map(load, tmp_path.glob("run/dump/*"))
    squeezed = np.tanh(tensors["x"].astype(np.float64) / 0.75)
    np.testing.assert_allclose(tensors["y"], 0.75 * squeezed, rtol=0.004)
    np.testing.assert_allclose(tensors["dx"], tensors["dy"] * (1 - squeezed**2), rtol=0.004)


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize(
    ("sweep", "architectures"),
    [("every-kernel.yaml", ["sm_90a"]), ("every-card.yaml", OTHER_ARCHITECTURES)],
)
def test_an_op_that_a_sweep_lacks_has_its_example_compiled(extended, sweep, architectures):
    swept = re.findall(r"\bop: (\w+)", Path(__file__).with_name(sweep).read_text())
    listed = json.loads(extended("list", "--json").stdout)["ops"]
    lacking = {op["name"]: op["example"].split() for op in listed if op["name"] not in swept}
    assert "soft_cap" in lacking
    for name, keys in lacking.items():
        for architecture in architectures:
            extended("compile", name, *keys, "--arch", architecture)

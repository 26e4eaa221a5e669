"""compare on recorded H100 runs of configs/gate.yaml: five of one build, and two of one in which
each block of the hopper GEMM idled for 5% of its time."""

import itertools
import json
from pathlib import Path

RUNS = Path(__file__).with_name("recorded")
SAME, SLOW = sorted(RUNS.glob("same-*")), sorted(RUNS.glob("slow-*"))


def test_identical_runs_raise_no_alarm(steptune):
    assert len(SAME) == 5
    for base, new in itertools.permutations(SAME, 2):
        rows = json.loads(steptune("compare", base, new, "--format", "json").stdout)["rows"]
        assert [row["verdict"] for row in rows] == ["same"] * 52


def test_a_slower_kernel_is_caught_in_every_pair(steptune):
    assert len(SLOW) == 2
    for base, new in itertools.product(SAME, SLOW):
        done = steptune("compare", base, new, "--format", "json", check=1)
        verdicts = {row["name"]: row["verdict"] for row in json.loads(done.stdout)["rows"]}
        slowed = [name for name in verdicts if name.startswith("gemm") and name.endswith("hopper")]
        assert [verdicts[name] for name in slowed] == ["slower"] * 6
        for name, verdict in verdicts.items():
            assert verdict == "same" or name in slowed or name.endswith("variant=fused")
        steptune("compare", new, base)

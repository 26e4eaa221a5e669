"""tools/publish.py in a copy of the tree, where a stand-in takes the place of all that measures."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from publishlib.catalogue import MEASUREMENTS

ROOT = Path(__file__).resolve().parents[2]
STAND_IN = f"#!{sys.executable} -S\n{Path(__file__).with_name('stand_in.py').read_text()}"
COPIED = "tools/publishlib tools/peerlib configs docs results/h100".split()


class Tree:
    def __init__(self, root, outline):
        self.root, self.outline = root, outline
        for folder in COPIED:
            shutil.copytree(ROOT / folder, root / folder)
        for file in ("README.md", "tools/publish.py"):
            shutil.copy(ROOT / file, root / file)
        for program in ("elsewhere/steptune", "tools/peers.py", "examples/pytorch/train.py"):
            (root / program).parent.mkdir(parents=True, exist_ok=True)
            (root / program).write_text(STAND_IN)
            (root / program).chmod(0o755)
        (root / "tools/torch.py").touch()

    def publish(self, *words, fault="", check=0):
        """Gives what it complained of. No Chromium is on its path."""
        done = subprocess.run(
            [sys.executable, "-S", self.root / "tools/publish.py", *words],
            env={
                "PATH": os.devnull,
                "STEPTUNE_BUILD": str(self.root / "elsewhere"),
                "SAMPLES": str(ROOT / "results/h100"),
                "LOG": str(self.root / "log"),
                "OUTLINE": json.dumps(self.outline),
                "FAULT": fault,
            },
            # A background job starts with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            capture_output=True,
            text=True,
            timeout=50,
            check=False,
        )
        assert done.returncode == check, done.stderr
        return done.stderr

    def calls(self):
        log = self.root / "log"
        return log.read_text().replace(f"{self.root}/", "").splitlines() if log.exists() else []

    def changes(self):
        """The files that differ from the repository's."""

        def contents(root):
            paths = [root / "README.md", *root.glob("docs/*"), *root.glob("results/h100/**/*.*")]
            return {(str(path.relative_to(root)), path.read_bytes()) for path in paths}

        return {name for name, _ in contents(self.root) ^ contents(ROOT)}


@pytest.fixture
def tree(steptune, tmp_path):
    outline = steptune(*"run gemm m=8 n=8 k=8 --dry-run --json --gpu h100".split()).stdout
    return Tree(tmp_path / "a tree", json.loads(outline))


def test_a_sweep_and_its_peers_are_measured_and_reach_the_docs(tree):
    tree.publish("attention", "--device", "cuda:1")
    raw = "results/raw/attention"
    assert tree.calls()[1:] == [
        "steptune compile configs/attention.yaml --arch sm_90a",
        f"steptune run configs/attention.yaml --device cuda:1 -o {raw}",
        f"peers.py {raw} --variant cudnn --device cuda:1 -o {raw}/peers",
    ]
    peers = {name for name in tree.changes() if name.startswith("results/h100/attention/peers/")}
    pages = {"README.md", "docs/results-h100.md"}
    assert tree.changes() - peers == pages | {"results/h100/attention/results.csv"}
    assert (tree.root / raw / "rows.jsonl").exists()

    def backward_ratio(root):
        lines = (root / "README.md").read_text().splitlines()
        return float(next(x for x in lines if "attention, bf16 backward" in x).split("|")[4])

    assert backward_ratio(tree.root) == pytest.approx(backward_ratio(ROOT) / 2, abs=1e-3)
    tree.publish("--check")


def test_everything_that_has_results_can_be_measured_again(tree):
    names = [each.name for each in MEASUREMENTS if (ROOT / "results/h100" / each.name).exists()]
    assert sorted(names) == sorted(path.name for path in (ROOT / "results/h100").iterdir())
    assert "Chromium" in tree.publish(*names)
    assert all((ROOT / name).exists() == (tree.root / name).exists() for name in tree.changes())
    assert tree.publish("--check", check=1).count("is outdated") == 1  # the picture


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("lm_loss:exit", "ended with 1"),
        ("lm_loss:short", "not complete"),
        ("lm_loss:shared", "another process"),
        ("lm_loss:message=timed beside 1 other process on this GPU", "another process"),
        ("lm_loss:status=wrong", "is wrong"),
        ("lm_loss:verified=no", "not verified"),
        ("lm_loss:device=NVIDIA H200", "from NVIDIA H200"),
        ("lm_loss/peers:exit", "ended with 1"),
        ("lm_loss/peers:timer=events", "not by CUPTI"),
    ],
)
def test_a_bad_measurement_changes_nothing(tree, fault, reason):
    assert reason in tree.publish("lm_loss", fault=fault, check=1)
    assert not tree.changes()
    assert tree.calls()[-1].startswith("peers.py") == ("peers" in fault)


def test_a_failure_does_not_stop_the_others(tree):
    complaint = tree.publish("gate", "rope", fault="gate/new:exit", check=1)
    assert "not published: gate;" in complaint
    assert tree.changes() == {"docs/results-h100.md", "results/h100/rope/results.csv"}


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM"])
def test_an_interruption_keeps_what_was_finished(tree, ending):
    tree.publish("rope", "lm_loss", "norm", fault=f"lm_loss/peers:{ending}", check=130)
    assert tree.changes() == {"docs/results-h100.md", "results/h100/rope/results.csv"}
    tree.publish("--check")


def test_a_killed_measurement_changes_nothing_and_can_be_repeated(tree):
    tree.publish("rope", fault="rope:SIGKILL", check=-9)
    assert not tree.changes()
    tree.publish("rope")
    assert "results/h100/rope/results.csv" in tree.changes()


def test_what_is_bound_to_fail_takes_no_gpu_time(tree):
    assert "no measurement gem;" in tree.publish("rope", "gem", check=2)
    (tree.root / "configs/norm.yaml").unlink()
    assert "configs/norm.yaml is missing" in tree.publish("rope", "norm", check=2)
    (tree.root / "tools/torch.py").unlink()
    assert "needs PyTorch" in tree.publish("rope", "attention", check=3)
    tree.publish("--list")
    assert not tree.calls()

    tree.outline["device"]["name"] = "NVIDIA H100 PCIe"
    assert "not for NVIDIA H100 PCIe" in tree.publish("rope", check=3)
    assert len(tree.calls()) == 1
    assert not tree.changes()


def test_an_edited_figure_is_found_and_mended(tree):
    page = tree.root / "README.md"
    text = page.read_text()
    page.write_text(text.replace("| cuBLASLt |", "| nobody |", 1))
    assert "README.md is outdated" in tree.publish("--check", check=1)
    tree.publish("--docs")
    assert not tree.changes()

    unclosed = text.replace("<!-- end of figure -->", "", 1)
    page.write_text(unclosed)
    assert "lacks one of its two markers" in tree.publish("--docs", check=2)
    assert page.read_text() == unclosed

"""What tools/peers.py refuses, and how its rows meet steptune's."""

import importlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from peerlib import ops
from peerlib.ratios import find_matches, tabulate, write_ratios
from peerlib.steptune import (
    Failure,
    find_program,
    rates,
    read_results,
    read_sweep,
    start_row,
    write_results,
)
from peers import choose_variants

SCRIPT = Path(__file__).resolve().parents[2] / "tools" / "peers.py"
GEMM = ["gemm", "m=64", "n=32", "k=16"]


@pytest.fixture
def peers(build, tmp_path):
    def run(*words, check=0, build=build):
        done = subprocess.run(
            [sys.executable, SCRIPT, *words],
            cwd=tmp_path,
            env={**os.environ, "STEPTUNE_BUILD": str(build)},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == check, done.stderr
        return done.stderr

    return run


def test_the_dry_run_describes_each_case_once(steptune):
    words = "gemm m=64 n=32 k=16,48 precision=fp8 scaling=row,block variant=hopper".split()
    done = steptune("run", *words, "regime=sustained", "--dry-run", "--json", "--gpu", "h100")
    outline = json.loads(done.stdout)
    assert outline["device"] == {"name": "NVIDIA H100 80GB HBM3", "l2_bytes": 50 << 20}
    assert (outline["protocol"]["turn_seconds"], outline["protocol"]["cold"]) == (1, False)
    assert [case["keys"]["k"] for case in outline["cases"]] == [16, 48]
    case = outline["cases"][0]
    assert case["candidates"] == steptune("run", *words, "--dry-run").stdout.splitlines()[:2]
    assert case["precisions"]["bf16"]["flops"] == 2 * 64 * 32 * 16
    assert case["precisions"]["fp8"]["name"] == "gemm m=64 n=32 k=16 precision=fp8"
    assert "--dry-run" in steptune("run", *GEMM, "--json", check=2).stderr


def test_report_shows_a_peer_beside_the_default_recipe(steptune, build, tmp_path, read_csv):
    words = [*GEMM, "precision=fp8", "scaling=tensor,row", "--device", "cpu"]
    steptune("run", *words, "-o", "ours")
    sweep = read_sweep(build / "steptune", words)
    (case,) = sweep.cases
    row = start_row(sweep, case, "fp8", "rival", {}) | rates(case.precisions["fp8"], 1e-3)
    row.update(time_us=1e-3, timer="clock", math="native", verified="full")
    write_results(build / "steptune", [row], tmp_path / "theirs" / "results.csv")

    (theirs,), ours = read_csv("theirs/results.csv"), read_csv("ours/results.csv")[0]
    assert list(theirs) == list(ours)
    assert theirs["name"] == ours["name"].replace("reference", "rival")
    assert (len(theirs["id"]), theirs["m"], theirs["tflops"]) == (12, "64", "65.536")

    _, precisions, variants, recipes, _ = steptune("report", "ours", "theirs").stdout.split("\n\n")
    assert precisions.split()[-2:] == ["rival", "default"]
    assert [line.split()[-1] for line in variants.splitlines() if "rival" in line] == ["1.000"]
    assert "reference" in variants
    # The peer is no baseline for what a recipe changes.
    assert recipes.count("*") == 2


def test_each_of_our_rows_is_held_against_the_peers_of_its_case(
    steptune, build, tmp_path, read_csv
):
    words = ["gemm", "m=64", "n=32", "k=16,48", "precision=bf16,fp8", "fast_accum=forward"]
    steptune("run", *words, "--device", "cpu", "-o", "ours")
    program = build / "steptune"
    sweep = read_sweep(program, [str(tmp_path / "ours" / "run.json"), "--device", "cpu"])
    timed = {"time_us": 500.0, "timer": "clock", "math": "native"}
    first, second = sweep.cases
    rows = [
        start_row(sweep, first, "fp8", "rival", {"fast_accum": "forward"}) | timed,
        start_row(sweep, first, "bf16", "broken", {}) | {"status": "crashed", "timer": "clock"},
        start_row(sweep, second, "bf16", "rival", {}) | timed | {"timer": "events"},
    ]
    write_results(program, rows, tmp_path / "theirs" / "results.csv")
    ours, theirs = (read_results(program, tmp_path / folder) for folder in ("ours", "theirs"))
    assert rows[0]["name"] == ours[1]["name"].replace("reference", "rival")
    assert rows[0]["recipe"] == ours[1]["recipe"]

    (match,) = find_matches(ours, theirs)
    write_ratios([match], tmp_path / "ratios.csv")
    title, header, _, *lines = tabulate(match).splitlines()
    assert (title, header.split()[-2:]) == ("gemm m=64 n=32 k=16 (regime=burst)", ["rival", "fp8"])
    for row, ratio, line in zip(ours[:2], read_csv("ratios.csv"), lines, strict=True):
        speedup = pytest.approx(500 / float(row["time_us"]), abs=1e-3)
        assert (ratio["name"], float(ratio["speedup"])) == (row["name"], speedup)
        assert float(line.split()[-1].removesuffix("x")) == speedup
        assert "(emulated)" in line


def test_bad_input_is_refused_before_pytorch_is_needed(peers, tmp_path):
    assert 'did you mean "gemm"' in peers("gem", "-o", "out", check=2)
    assert "only on a GPU" in peers(*GEMM, "-o", "out", "--device", "cpu", check=2)
    assert "STEPTUNE_BUILD" in peers(*GEMM, "-o", "out", build=tmp_path, check=3)
    assert "a folder each" in peers(*GEMM, "-o", "out", "--run", "./out", check=2)
    assert not (tmp_path / "out").exists()


def test_peers_are_chosen_among_those_of_the_sweep(build):
    words = "attention seq=8 heads=1 head_dim=8 --device cpu".split()
    cases = read_sweep(build / "steptune", words).cases
    assert choose_variants(cases, None) == {"cudnn", "flash2"}
    assert choose_variants(cases, "cudnn") == {"cudnn"}
    with pytest.raises(Failure, match='no peer "compile"; this sweep has cudnn, flash2'):
        choose_variants(cases, "cudnn,compile")


def test_every_peer_is_listed():
    modules = {path.stem for path in Path(ops.__file__).parent.glob("[a-z]*.py")}
    assert modules == set(ops.VARIANTS)
    pytest.importorskip("torch", reason="needs PyTorch")
    for op, variants in ops.VARIANTS.items():
        peers = importlib.import_module(f"peerlib.ops.{op}").OP.peers
        assert {peer.variant for peer in peers} == variants


def test_earlier_results_are_kept(peers, steptune, tmp_path):
    steptune("run", *GEMM, "precision=bf16", "--device", "cpu", "-o", "out")
    before = (tmp_path / "out" / "results.csv").read_bytes()
    assert "holds a run of steptune" in peers(*GEMM, "-o", "out", "--force", check=2)
    assert "is a file" in peers(*GEMM, "-o", "out/results.csv", check=2)
    (tmp_path / "out" / "run.json").unlink()
    assert "--force" in peers(*GEMM, "-o", "out", check=2)
    assert (tmp_path / "out" / "results.csv").read_bytes() == before


@pytest.mark.gpu
def test_attentions_peers_are_right_timed_or_unsupported(peers, read_csv):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    keys = "batch=2 seq=1k heads=8 kv_heads=2 head_dim=128 window=0,64 pass=fwd,bwd,train"
    peers("attention", *keys.split(), "variant=reference", "-o", "out")
    rows = read_csv("out/results.csv")
    assert [row["variant"] for row in rows] == ["cudnn", "flash2"] * 6
    assert [row["status"] for row in rows] == ["ok"] * 6 + ["unsupported"] * 6
    for row in rows[:6]:
        assert row["verified"] == "full"
        assert 1e-3 < float(row["error"]) < 1e-2
        assert 0.01 < float(row["peak_fraction"]) < 1
    for fwd, bwd, train in (rows[0:6:2], rows[1:6:2]):
        assert float(fwd["time_us"]) < float(bwd["time_us"]) < float(train["time_us"])


@pytest.mark.gpu
def test_a_layers_peers_are_timed_beside_our_rows(peers, read_csv):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    keys = "tokens=1k hidden=512 ffn=1k activation=swiglu precision=bf16 variant=unfused"
    peers("ln_mlp", *keys.split(), "--run", "ours", "-o", "out")
    assert [row["verified"] for row in read_csv("out/results.csv")] == ["full"] * 3
    ratios = read_csv("out/ratios.csv")
    assert [row["peer"] for row in ratios] == ["eager bf16", "compile bf16", "compile fp8"]
    assert all(0.1 < float(row["speedup"]) < 10 for row in ratios)


def test_the_program_is_the_named_one_or_the_checkouts_or_the_installed(tmp_path, monkeypatch):
    installed, built = tmp_path / "bin" / "steptune", tmp_path / "build" / "steptune"
    monkeypatch.setenv("PATH", str(installed.parent))
    monkeypatch.delenv("STEPTUNE_BUILD", raising=False)
    for program in (installed, built):
        program.parent.mkdir()
        program.touch(0o755)
        assert find_program(tmp_path) == program
    monkeypatch.setenv("STEPTUNE_BUILD", str(tmp_path / "absent"))
    assert find_program(tmp_path) == tmp_path / "absent" / "steptune"

"""Whatever a candidate does, it costs its own row and nothing else."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from watching import wait_until

SHAPE = ["gemm", "m=48", "n=64", "k=32"]

EXPECTED = {
    "right": ("ok", ""),
    "crashes": ("crashed", {"cpu": "Segmentation fault", "cuda:0": "CUDA_ERROR_ILLEGAL_ADDRESS"}),
    "crashes_later": ("crashed", "while timing"),
    "hangs": ("timeout", "no progress"),
    "skips_tile": ("wrong", "256 elements of c were left unwritten"),
    "miscomputes_tile": ("wrong", "from the reference"),
    "writes_after": ("wrong", "past the end of c"),
    "writes_before": ("wrong", "before the start of c"),
    "alters_input": ("wrong", "changed its input a"),
    "broken": ("compile_error", "planted not to compile"),
    "library": ("ok", ""),
}


@pytest.fixture
def planted(steptune, read_csv):
    """Runs a sweep of planted variants, and returns its rows by variant."""

    def run(*words, device="cpu", check=0):
        steptune(
            "run", *words, "--device", device, "-o", "out", binary="steptune-planted", check=check
        )
        rows = read_csv("out/results.csv")
        assert len(rows) == len({row["variant"] for row in rows})
        return {row["variant"]: row for row in rows}

    return run


def test_each_fault_gets_its_status_and_the_sweep_goes_on(planted, device):
    rows = planted(*SHAPE, "variant=" + ",".join(EXPECTED), "timeout=2", device=device, check=1)
    assert {name: row["status"] for name, row in rows.items()} == {
        name: status for name, (status, _) in EXPECTED.items()
    }
    for name, (status, words) in EXPECTED.items():
        row = rows[name]
        assert (words[device] if isinstance(words, dict) else words) in row["message"], name
        assert (row["time_us"] != "") == (status == "ok"), name
        assert int(row["peak_bytes"]) > 0, name
    assert rows["right"]["verified"] == rows["library"]["verified"] == "full"


def test_an_op_without_a_reference_is_held_against_its_baseline(planted):
    variants = "variant=right,miscomputes_tile,skips_tile"
    rows = planted("relative", "m=48", "n=64", "k=30", variants, check=1)
    right = rows["right"]
    assert (right["status"], right["verified"], right["message"]) == ("ok", "parts", "")
    assert (right["error"], right["cosine"]) == ("0", "1")
    assert rows["miscomputes_tile"]["status"] == rows["skips_tile"]["status"] == "wrong"
    assert "from the baseline's, above the limit" in rows["miscomputes_tile"]["message"]
    assert rows["skips_tile"]["message"] == "c was left unwritten or is not finite"


def test_a_broken_baseline_costs_only_the_figures_of_its_own_case(steptune, read_csv):
    sweep = ["relative", "m=48", "n=64", "k=31,32,33,34,35", "variant=right"]
    steptune("run", *sweep, "--device", "cpu", "-o", "out", binary="steptune-planted", check=1)
    large, broken, unfinished, crashed, sound = read_csv("out/results.csv")
    for row, reason in [
        (large, "does not fit: needs"),
        (broken, "failed: this call was planted not to compile"),
        (unfinished, "failed: c was left unwritten"),
    ]:
        assert (row["status"], row["error"], row["cosine"]) == ("ok", "", "")
        assert row["message"].startswith(f"no error or cosine, as the baseline {reason}")
    assert crashed["status"] == "crashed"
    assert "while running the baseline" in crashed["message"]
    assert (sound["status"], sound["error"], sound["message"]) == ("ok", "0", "")


def test_a_wild_write_spoils_no_other_candidate(planted, device):
    """`tramples` overwrites the state that lies before its own, and `fussy` crashes on that."""
    rows = planted(*SHAPE, "accumulate=true", "variant=fussy,tramples", device=device, check=1)
    assert rows["tramples"]["status"] == "wrong"
    assert rows["fussy"]["status"] == "ok"


def test_fussy_does_notice_a_wild_write(planted):
    rows = planted(*SHAPE, "accumulate=true", "variant=fussy,tramples", "verify=false", check=1)
    assert rows["fussy"]["status"] == "crashed"


def test_without_verification_a_wrong_candidate_is_timed_and_marked(planted):
    row = planted(*SHAPE, "variant=miscomputes_tile", "verify=false")["miscomputes_tile"]
    assert (row["status"], row["verified"], row["check"]) == ("ok", "no", "")
    assert float(row["time_us"]) > 0


def test_wrong_candidates_are_dumped_too(planted, tmp_path):
    rows = planted(*SHAPE, "variant=right,skips_tile", "--dump", check=1)
    dumped = {path.name for path in (tmp_path / "out/dump").iterdir()}
    assert dumped == {row["id"] + ".safetensors" for row in rows.values()}


def test_a_size_that_cannot_fit_is_refused_with_both_figures(planted, device):
    row = planted("gemm", "m=4m", "n=4m", "k=8", "variant=right", device=device, check=1)["right"]
    assert row["status"] == "out_of_memory"
    assert "32 TiB" in row["message"].replace(".0", "") and "is free" in row["message"]


def test_too_much_work_for_the_cpu_is_skipped(planted):
    row = planted("gemm", "m=12k", "n=12k", "k=12k", "variant=right", check=1)["right"]
    assert row["status"] == "skipped"
    assert "would take the CPU" in row["message"]


def state_of(process):
    """The parent and state letter of a process, or None once it is gone."""
    with contextlib.suppress(OSError):
        state, parent = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[:2]
        if state != "Z":
            return int(parent), state
    return None


def child_of(parent):
    for path in Path("/proc").glob("[0-9]*"):
        if (state := state_of(path.name)) and state[0] == parent:
            return int(path.name)
    return None


@pytest.fixture
def start(build, tmp_path):
    """Starts a sweep, and returns it with its worker once the first row is on disk."""
    started = []

    def run(*words, device="cpu"):
        command = [build / "steptune-planted", "run", *SHAPE, *words, "--device", device]
        parent = subprocess.Popen([*command, "-o", tmp_path / "out"], stdout=subprocess.DEVNULL)
        started.append(parent)
        rows = tmp_path / "out/rows.jsonl"
        wait_until(lambda: rows.exists() and rows.stat().st_size > 0, 20, pause=0.02)
        time.sleep(0.3)
        return parent, child_of(parent.pid)

    yield run
    for parent in started:
        parent.kill()
        parent.wait()


def test_the_worker_holds_no_results_and_dies_with_its_parent(start, device, tmp_path):
    parent, worker = start("variant=skips_tile,hangs", device=device)
    files = [os.readlink(path) for path in Path(f"/proc/{worker}/fd").iterdir()]
    assert not [file for file in files if file.startswith(str(tmp_path / "out"))]
    parent.kill()
    wait_until(lambda: state_of(worker) is None, 20, pause=0.02)


def test_a_killed_worker_costs_one_row(start, read_csv):
    parent, worker = start("variant=skips_tile,hangs,library")
    os.kill(worker, signal.SIGKILL)
    assert parent.wait(20) == 1
    rows = {row["variant"]: row for row in read_csv("out/results.csv")}
    assert "signal 9" in rows["hangs"]["message"]
    assert rows["library"]["status"] == "ok"


def test_a_suspended_run_does_not_time_out(start, read_csv):
    parent, worker = start("variant=right,skips_tile", "microseconds=200000", "timeout=1")
    for number in (signal.SIGSTOP, signal.SIGCONT):
        os.kill(parent.pid, number)
        os.kill(worker, number)
        time.sleep(1.5 if number == signal.SIGSTOP else 0)
    assert parent.wait(20) == 1
    assert sorted(row["status"] for row in read_csv("out/results.csv")) == ["ok", "wrong"]


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"])
def test_a_misspelt_device_is_bad_usage(steptune, name):
    assert "cuda:N" in steptune("run", *SHAPE, "--device", name, check=2).stderr


def test_an_absent_device_names_the_remedy(steptune):
    assert "--device cpu" in steptune("run", *SHAPE, "--device", "cuda:999", check=3).stderr

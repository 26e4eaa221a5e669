"""Many workers in one run, on the pretend cards of cards.c."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time

import pytest
from watching import lines_of

SWEEP = ["run", "gemm", "m=1,2,3,4,5,6", "n=16", "k=32", "accumulate=true", "variant=right,fussy"]
CARDS = ["GPU-00000000", "GPU-00000001", "GPU-00000002"]


@pytest.fixture
def planted(steptune):
    def run(*words, cards="sound,sound,sound", binary="steptune-planted", **options):
        return steptune(*words, binary=binary, env={"PRETEND_CARDS": cards}, **options)

    return run


def cards_by_case(rows):
    cases = {}
    for row in rows:
        cases.setdefault(row["shape"], set()).add(row["card"])
    return list(cases.values())


@pytest.fixture
def stalled(build, tmp_path):
    """Starts a run in which cuda:0 stalls at its second job, and waits for the rest of the rows."""

    @contextlib.contextmanager
    def start(*words, rows, binary="steptune-planted"):
        with subprocess.Popen(
            [build / binary, *words, "-o", "out"],
            cwd=tmp_path,
            env={**os.environ, "PRETEND_CARDS": "sound,sound", "PRETEND_GATE": "gate"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                deadline = time.monotonic() + 60
                while not rows(lines_of(tmp_path / "out/rows.jsonl")):
                    assert time.monotonic() < deadline
                    time.sleep(0.02)
                yield process
            finally:
                process.kill()

    return start


def test_all_cards_fill_one_folder_in_the_order_of_the_sweep(planted, read_csv, tmp_path):
    done = planted(*SWEEP, "--device", "all", "--dump", "-o", "out")
    assert "12 candidates on 3 x sound" in done.stderr
    assert "warning" not in done.stderr
    assert re.findall(r"^\[(\d+)/12\]", done.stderr, re.M) == [str(n) for n in range(1, 13)]

    rows = read_csv("out/results.csv")
    dry = planted(*SWEEP, "--device", "all", "--dry-run")
    assert "on 3 x sound" in dry.stderr
    assert [row["name"] for row in rows] == dry.stdout.splitlines()
    assert [len(cards) for cards in cards_by_case(rows)] == [1] * 6
    assert {row["card"] for row in rows} <= set(CARDS)
    assert len(os.listdir(tmp_path / "out/dump")) == 12
    device = json.loads((tmp_path / "out/run.json").read_text())["device"]
    assert [(card["ordinal"], card["card"]) for card in device["cards"]] == list(enumerate(CARDS))


def test_a_list_of_real_devices(steptune, read_csv, device):
    sweep = ["gemm", "m=128,256,384", "n=128", "k=128", "precision=bf16"]
    done = steptune("run", *sweep, "--device", f"{device},{device}", "-o", "out")
    assert ("disturb each other" in done.stderr) == (device != "cpu")
    (card,) = {row["card"] for row in read_csv("out/results.csv")}
    assert re.fullmatch("" if device == "cpu" else "GPU-[0-9a-f]{8}", card)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stalled_card_holds_up_one_case_and_a_stop_loses_no_row(
    stalled, planted, read_csv, tmp_path, stop
):
    with stalled(*SWEEP, "--device", "all", rows=lambda rows: len(rows) >= 10) as process:
        process.send_signal(stop)
        assert process.wait() == -stop
        assert ("rows are safe" in process.stderr.read()) == (stop == signal.SIGTERM)
    kept = lines_of(tmp_path / "out/rows.jsonl")
    assert sum(row["card"] == CARDS[0] for row in kept) == 2

    planted(*SWEEP, "--device", "cuda:2,cuda:1", "--resume", "-o", "out")
    assert lines_of(tmp_path / "out/rows.jsonl")[: len(kept)] == kept
    rows = read_csv("out/results.csv")
    assert len(rows) == len({row["name"] for row in rows}) == 12


def test_a_case_is_finished_on_the_card_that_began_it(planted, read_csv):
    halves = [*SWEEP[:-1], "variant=right"]
    planted(*halves, "--device", "cuda:1", "--force", "-o", "out")
    done = planted(*SWEEP, "--device", "all", "--resume", "-o", "out")
    assert "warning" not in done.stderr
    assert {row["card"] for row in read_csv("out/results.csv")} == {CARDS[1]}

    planted(*halves, "--device", "cuda:1", "--force", "-o", "out")
    done = planted(*SWEEP, "--device", "cuda:0,cuda:2", "--resume", "-o", "out")
    assert "6 cases begun on another card" in done.stderr


def test_a_fault_costs_its_row_on_any_worker(planted, read_csv):
    planted(*SWEEP[:-1], "variant=crashes,right", "--device", "all", "-o", "out", check=1)
    rows = read_csv("out/results.csv")
    assert [row["status"] for row in rows] == ["crashed", "ok"] * 6
    assert [len(cards) for cards in cards_by_case(rows)] == [1] * 6


def test_a_card_that_is_lost_ends_the_run_with_its_rows_safe(planted, read_csv):
    sweep = [*SWEEP[:-1], "variant=crashes,right", "--device", "cuda:1,cuda:0", "-o", "out"]
    done = planted(*sweep, cards="sound,flaky", check=3)
    assert "cuda:1: replacing the worker" in done.stderr
    assert f"{len(read_csv('out/results.csv'))} of 12 rows are safe" in done.stderr
    planted(*sweep, "--resume", check=1)
    assert [row["status"] for row in read_csv("out/results.csv")] == ["crashed", "ok"] * 6


@pytest.mark.parametrize(
    ("cards", "devices", "code", "complaint"),
    [
        ("big,small,big", "all", 3, "--device cuda:0,cuda:2 for big\n  --device cuda:1 for small"),
        ("big", "cuda:0,cpu", 3, "--device cpu for cpu"),
        ("big,broken,big", "all", 3, "cuda:1: the pretend card does not open"),
        ("", "all", 3, "--device all: "),
        ("big", "cuda:0,cuda:5", 3, "cuda:5: "),
        ("big", "cuda:0,", 2, 'unknown device ""'),
        ("big", "cuda:0,1", 2, "a list such as cuda:0,cuda:2"),
        ("big", ",".join(["cpu"] * 257), 2, "more than 256 devices"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_devices_that_will_not_do(planted, tmp_path, cards, devices, code, complaint):
    done = planted(*SWEEP, "--device", devices, "-o", "out", cards=cards, check=code)
    assert complaint in done.stderr
    assert not (tmp_path / "out").exists()


def test_unequal_power_limits_are_warned_of(planted):
    done = planted(*SWEEP, "--device", "cuda:0,cuda:3", "-o", "out", cards="a,a,a,a")
    assert "cuda:3 is limited to 500 W and cuda:0 to 700 W" in done.stderr


def best_by_case(rows):
    best = {}
    for row in sorted(rows, key=lambda row: -float(row["time_us"])):
        best[row["shape"]] = float(row["time_us"])
    return list(best.values())


def test_tune_shares_its_cases_out_and_resumes(stalled, planted, read_csv, tmp_path):
    sweep = ["tune", "gemm", "m=1,2,3,4", "n=16", "k=16", "variant=bowl", "--trials", "all"]
    sweep += ["--device", "all"]
    tunable = "steptune-tunable"
    with stalled(
        *sweep, rows=lambda rows: len(cards_by_case(rows)) >= 3, binary=tunable
    ) as process:
        process.terminate()
        assert "and the trials so far are safe" in process.stderr.read()
    kept = lines_of(tmp_path / "out/trials.jsonl")

    planted(*sweep, "--resume", "-o", "out", binary=tunable)
    assert lines_of(tmp_path / "out/trials.jsonl")[: len(kept)] == kept
    rows = read_csv("out/results.csv")
    assert best_by_case(rows) == [100] * 4
    assert [len(cards) for cards in cards_by_case(rows)] == [1] * 4
    assert len(os.listdir(tmp_path / "out/spaces")) == 4


def test_no_case_builds_on_a_search_that_has_not_ended(planted, read_csv, tmp_path):
    """Both cases have the same `light` part, and the second is stopped amid its trials of that."""
    sweep = ["tune", "chain", "m=8", "n=16", "k=16", "--trials", "all", "--device", "cuda:0"]
    tunable, trials = "steptune-tunable", tmp_path / "out/trials.jsonl"
    planted(*sweep, "bias=false,true", "-o", "alone", binary=tunable)
    planted(*sweep, "bias=true", "-o", "out", binary=tunable)
    batches = lines_of(trials)
    begun = next(i for i, batch in enumerate(batches) if "alpha=10" in batch["study"])
    trials.write_text("".join(json.dumps(batch) + "\n" for batch in batches[: begun + 1]))
    (tmp_path / "out/rows.jsonl").write_text("")

    planted(*sweep, "bias=false,true", "--resume", "-o", "out", binary=tunable)
    payers = {batch["case"] for batch in lines_of(trials) if "alpha=10" in batch["study"]}
    assert len(payers) == 2
    alone, resumed = read_csv("alone/results.csv"), read_csv("out/results.csv")
    assert sorted(best_by_case(resumed)) == sorted(best_by_case(alone))

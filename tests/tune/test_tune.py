"""`tune` on tunings whose times are known: see tunable.c. The best is x=6 y=16, at 100 us."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from watching import lines_of

SHAPE = ["m=8", "n=16", "k=16"]
POINTS = 60  # 8 values of x by 8 of y, less those with x * y > 256


@pytest.fixture
def tune(steptune):
    def run(*words, op="gemm", **options):
        words = ["tune", op, *SHAPE, *words, "--device", "cpu", "-o", "out"]
        return steptune(*words, binary="steptune-tunable", **options)

    return run


@pytest.fixture
def batches(tmp_path):
    return lambda: lines_of(tmp_path / "out/trials.jsonl")


def first_trials(batches):
    """Every trial but the challenges and the anchors, which are of points that were confirmed."""
    confirmed, trials = set(), []
    for batch in batches:
        for trial in batch["trials"]:
            point = (batch["study"], trial["tuning"])
            if batch["challenge"]:
                confirmed.add(point)
            elif point not in confirmed:
                trials.append({**trial, "study": batch["study"]})
    return trials


def fastest(rows):
    return min(rows, key=lambda row: float(row["time_us"]))


def test_finds_the_optimum_and_reports_it_beside_the_default(tune, steptune, read_csv, batches):
    done = tune("variant=bowl", "--trials", "40")
    default, *finalists = read_csv("out/results.csv")
    assert default["name"].endswith("variant=bowl")
    assert default["tuning"] == "x=2 y=3"
    assert fastest(finalists)["name"].endswith("variant=bowl x=6 y=16")
    assert {row["verified"] for row in [default, *finalists]} == {"full"}
    assert {row["sustained_us"] for row in finalists} == {""}

    trials = first_trials(batches())
    assert trials[0]["tuning"] == "x=2 y=3"
    assert len(trials) == len({trial["tuning"] for trial in trials}) == 40
    assert re.search(r"winner +bowl +100\.00\* +1\.670x +x=6 y=16", done.stdout)
    assert "1.670x the speed of the default; the runner-up takes 2.0% longer" in done.stdout

    report = steptune("report", "out")
    assert re.search(r"bowl x=6 y=16 +100\.0", report.stdout)
    assert "warning" not in report.stderr


def test_the_whole_space_is_thinned_pruned_and_exported(tune, steptune, read_csv, tmp_path):
    assert f"{POINTS} tunings to search" in tune("variant=bowl", "--dry-run").stderr
    tune("variant=bowl", "--trials", "all")
    (path,) = (tmp_path / "out/spaces").iterdir()
    points = {(int(row["x"]), int(row["y"])): float(row["time"]) for row in read_csv(path)}
    grid = [(x, y) for x in range(1, 9) for y in (1, 2, 3, 4, 8, 16, 32, 64)]
    assert set(points) == {(x, y) for x, y in grid if x * y <= 256}
    assert points[6, 16] == 100 and points[5, 8] == 108
    assert json.loads(steptune("replay", path, "--trials", 5, "--json").stdout)["optimum"] == 100


def test_a_variant_without_tunings_gets_its_row(steptune, read_csv):
    done = steptune("tune", "gemm", *SHAPE, "precision=bf16", "--device", "cpu", "-o", "out")
    assert "precision=bf16: no tunings to search" in done.stderr
    assert "* emulated on units of another type" in done.stdout
    assert [row["status"] for row in read_csv("out/results.csv")] == ["ok"]


def test_keys_that_the_sweep_gives_stay(tune, read_csv, batches):
    done = tune("variant=bowl", "x=3,4")
    tunings = [trial["tuning"] for trial in first_trials(batches())]
    assert len(tunings) == 16
    assert {tuning.split()[0] for tuning in tunings} == {"x=3", "x=4"}
    assert fastest(read_csv("out/results.csv"))["tuning"] == "x=4 y=16"
    assert re.search(r"108\.00\* +1\.324x +x=4 y=16", done.stdout)  # over 143 us, not x=3's 153
    assert re.search(r"\* +default with x=4", done.stdout)


def test_the_seed_decides_the_order_of_trials(tune, batches):
    def order(seed):
        tune("variant=bowl", "--trials", "24", "--seed", seed, "--force")
        return [trial["tuning"] for trial in first_trials(batches())]

    assert order(1) == order(1) != order(2)


@pytest.mark.parametrize("variant", ["cheats", "lucky", "drifts"])
def test_a_misleading_trial_does_not_win(tune, read_csv, variant):
    done = tune(f"variant={variant}", "--trials", "all")
    rows = read_csv("out/results.csv")
    assert fastest(rows)["tuning"] == "x=6 y=16"
    near = {"x=5 y=16"} | ({"x=7 y=16"} if variant != "cheats" else set())
    assert {row["tuning"] for row in rows} == {"x=2 y=3", "x=6 y=16", *near}
    assert ("warning: 14 tunings wrong" in done.stderr) == (variant == "cheats")


def test_clear_losers_get_fewer_samples(tune, batches):
    tune("variant=bowl", "--trials", "all")
    samples = {trial["tuning"]: trial["samples"] for trial in first_trials(batches())}
    assert samples["x=1 y=1"] < samples["x=6 y=16"]


def test_a_tie_is_reported_as_one(tune):
    done = tune("variant=level", "--trials", "all")
    assert "a tie between 2" in done.stdout
    assert set(re.findall(r"(?:winner|tied) .* (x=\d)", done.stdout)) == {"x=5", "x=6"}


def test_each_variant_is_tuned_even_if_another_wins(tune, read_csv):
    done = tune("variant=bowl,steady", "--trials", "all")
    assert re.search(r"winner +steady +50\.00", done.stdout)
    assert re.search(r"runner-up +bowl +100\.00", done.stdout)
    assert [row["variant"] for row in read_csv("out/results.csv")[:2]] == ["bowl", "steady"]


def test_sustained_overrules_burst(tune, read_csv):
    done = tune("variant=thirsty", "--trials", "all", env={"TUNABLE_SUSTAINS": 1})
    sustained = {row["tuning"]: row["sustained_us"] for row in read_csv("out/results.csv")}
    assert sustained == {"x=2 y=3": "", "x=6 y=16": "110", "x=5 y=16": "102", "x=7 y=16": "112.2"}
    assert re.search(r"winner .* x=5 y=16", done.stdout)
    assert "sustained overruled burst, where the winner takes 2.0% longer" in done.stdout


@pytest.mark.parametrize("words", [["regime=sustained"], ["--budget", "2s"]])
def test_no_second_timing_in_a_sustained_run_or_a_short_budget(tune, read_csv, words):
    tune("variant=thirsty", "y=16", *words, env={"TUNABLE_SUSTAINS": 1})
    assert {row["sustained_us"] for row in read_csv("out/results.csv")} == {""}


def test_a_fault_or_a_hang_costs_one_trial(tune, read_csv, batches):
    done = tune("variant=faulty", "y=8", "timeout=2")
    statuses = {trial["tuning"]: trial["status"] for trial in first_trials(batches())}
    assert (statuses.pop("x=3 y=8"), statuses.pop("x=4 y=8")) == ("crashed", "timeout")
    assert list(statuses.values()) == ["ok"] * 6
    assert "warning: 1 tuning crashed" in done.stderr
    assert fastest(read_csv("out/results.csv"))["tuning"] == "x=6 y=8"


def test_a_composite_tunes_each_distinct_part_once(tune, read_csv, batches):
    tune("bias=false,true", "--trials", "all", op="chain")
    trials = first_trials(batches())
    assert len(trials) == len({(trial["study"], trial["tuning"]) for trial in trials})
    assert len(trials) == 2 * POINTS + (POINTS + 1)  # the light part is the same in both cases
    times = {trial["time_us"] for trial in trials if trial["tuning"].endswith("x=6 y=16")}
    assert times == {100, 10}

    rows = read_csv("out/results.csv")
    for bias in ("false", "true"):
        best = fastest([row for row in rows if row["bias"] == bias])
        pairs = "detour=avoided first.variant=bowl first.x=6 first.y=16 light.variant=steady"
        assert best["name"].endswith(pairs)
        assert float(best["time_us"]) == 205


def test_parts_share_the_trials_as_they_do_the_time(tune, batches):
    tune("--trials", "48", op="chain")
    light = [trial for trial in first_trials(batches()) if "alpha=10" in trial["study"]]
    assert len(first_trials(batches())) == 48
    assert 1 <= len(light) <= 12


def test_a_budget_ends_the_search(tune, read_csv, batches):
    tune("variant=bowl", "--budget", "0.3s", env={"TUNABLE_TURN_MS": 10})
    assert 0 < len(first_trials(batches())) < POINTS
    assert float(fastest(read_csv("out/results.csv"))["time_us"]) < 160


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_resuming_repeats_no_trial_and_keeps_the_budget(build, tmp_path, tune, batches, number):
    words = ["variant=bowl", "--trials", "48"]
    with subprocess.Popen(
        [build / "steptune-tunable", "tune", "gemm", *SHAPE, *words, "--device=cpu", "-o", "out"],
        cwd=tmp_path,
        env={**os.environ, "TUNABLE_TURN_MS": "15"},
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not batches() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == -number
    earlier = batches()
    with open(tmp_path / "out/trials.jsonl", "a") as file:
        file.write('{"format_version":1,"ca')

    assert "seed=0, not 1" in tune(*words, "seed=1", "--resume", check=2).stderr
    assert "x=6 y=16" in tune(*words, "--resume").stdout
    assert batches()[: len(earlier)] == earlier
    tunings = [trial["tuning"] for trial in first_trials(batches())]
    assert len(tunings) == len(set(tunings)) == 48
    spent = [batch["spent_seconds"] for batch in batches()]
    assert spent == sorted(spent)


def test_a_finished_folder_is_resumed_replaced_or_refused(tune, steptune, tmp_path, batches):
    first = tune("variant=bowl", "--trials", "20")
    earlier, rows = batches(), (tmp_path / "out/results.csv").read_bytes()
    assert tune("variant=bowl", "--resume").stdout == first.stdout
    assert (batches(), (tmp_path / "out/results.csv").read_bytes()) == (earlier, rows)

    assert "already holds a run" in tune("variant=bowl", check=2).stderr
    run = ["run", "gemm", *SHAPE, "variant=bowl", "--device", "cpu", "-o", "out"]
    refusal = steptune(*run, "--resume", binary="steptune-tunable", check=2)
    assert 'started by "steptune tune"' in refusal.stderr
    steptune(*run, "--force", binary="steptune-tunable")
    assert not batches() and not (tmp_path / "out/spaces").exists()


@pytest.mark.parametrize(
    "old, new, reason",
    [
        ('"format_version":1', '"format_version":2', "newer"),
        ('"status":"ok"', '"status":"fine"', '"status"'),
        ('"trials":[', '"trials":', "damaged"),
    ],
)
def test_damaged_trials_are_refused_by_line(tune, tmp_path, old, new, reason):
    tune("variant=bowl", "--trials", "2")
    path = tmp_path / "out/trials.jsonl"
    path.write_text(path.read_text().replace(old, new, 1))
    message = tune("variant=bowl", "--resume", check=2).stderr
    assert "trials.jsonl:1" in message and reason in message


@pytest.mark.parametrize(
    "option, value",
    [("--trials", value) for value in ("0", "-1", "2.5", "many")]
    + [("--budget", value) for value in ("0s", "-5s", "1,5s", "60x", "s", "nan", "inf")]
    + [("--seed", value) for value in ("-1", "x")],
)
def test_a_bad_option_is_refused_before_anything_is_made(tune, tmp_path, option, value):
    assert f"{option} takes" in tune(f"{option}={value}", check=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text, seconds", [("90", 90), ("1.5m", 90), ("2 MIN", 120), ("1h", 3600)])
def test_a_budget_has_units(tune, tmp_path, text, seconds):
    tune("variant=steady", "--budget", text)
    manifest = json.loads((tmp_path / "out/run.json").read_text())
    assert manifest["search"] == {"trials": None, "budget_seconds": seconds, "seed": 0}


def test_a_real_layer_is_tuned(steptune, read_csv, device):
    layer = ["tokens=256", "in_features=256", "out_features=384", "precision=bf16"]
    steptune("tune", "linear", *layer, "--trials", 12, "--device", device, "-o", "out")
    rows = read_csv("out/results.csv")
    assert {(row["status"], row["verified"]) for row in rows} == {("ok", "full")}

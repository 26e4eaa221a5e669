"""A training step whose times are known: `lesson` in tunable.c. Each of its three layers has a
detour of 30 us, two heavy parts and a light one. Its head is one heavy part."""

import json

import pytest

SHAPE = ["m=8", "n=16", "k=16"]
UNTUNED = 100 + 2 * 4**2 + 6 * 2.415037499278844**2  # a heavy part at x=2 y=3
TUNED = 3 * (100 + 5 + 100) + 50


@pytest.fixture
def tunable(steptune, read_csv):
    """Returns what the command printed, and its rows."""

    def run(*words, folder="out", check=0, **env):
        words = [*words, "--device", "cpu", "-o", folder]
        done = steptune(
            *words, binary="steptune-tunable", check=check, env={"TUNABLE_TAME": 1, **env}
        )
        return done, read_csv(f"{folder}/results.csv")

    return run


@pytest.fixture
def pick(steptune):
    return lambda *folders: steptune("pick", *folders, "-o", "p.json", binary="steptune-tunable")


def test_only_a_step_is_sustained_by_default(tunable, tmp_path, pick):
    def regimes(*words, folder):
        rows = tunable("run", *words, folder=folder)[1]
        manifest = json.loads((tmp_path / folder / "run.json").read_text())
        return manifest["measure"]["regime"], [row["regime"] for row in rows]

    (tmp_path / "c.yaml").write_text(
        "defaults: {m: 8, n: 16, k: 16}\nsweeps: [{op: chain}, {op: lesson}]\n"
    )
    mixed = ("auto", ["burst", "sustained"])
    assert regimes("lesson", *SHAPE, folder="step") == ("sustained", ["sustained"])
    assert regimes("chain", *SHAPE, folder="plain") == ("burst", ["burst"])
    assert regimes("c.yaml", "regime=burst", folder="asked") == ("burst", ["burst", "burst"])
    assert regimes("c.yaml", folder="mixed") == mixed
    assert regimes("c.yaml", "--resume", folder="mixed") == mixed
    assert regimes("mixed/run.json", folder="again") == mixed
    assert regimes("lesson", *SHAPE, "regime=sustained", "--resume", folder="step")[1]
    refusal = tunable("run", "c.yaml", "--resume", folder="asked", check=2)[0].stderr
    assert "regime=burst, not auto" in refusal

    pick("mixed")
    assert regimes("--picks", "p.json", folder="picked") == mixed


def test_each_timed_part_is_tuned_once_and_outside_the_step(tunable, tmp_path, pick):
    done, (default, tuned) = tunable("tune", "lesson", *SHAPE, "--trials", "all")
    assert float(default["time_us"]) == pytest.approx(3 * (30 + 2.1 * UNTUNED) + UNTUNED)
    assert float(tuned["time_us"]) == TUNED
    assert "layer0.block.detour=avoided" in tuned["name"]
    assert "layer1" not in tuned["tuning"]
    assert "its parts' best" in done.stdout

    lines = (tmp_path / "out/trials.jsonl").read_text().splitlines()
    studies = {json.loads(line)["study"] for line in lines}
    assert sorted(study.split()[0] for study in studies) == ["chain", "gemm", "piece", "piece"]
    assert not any("alpha=4" in study for study in studies)

    pick("out")
    again = tunable("run", "--picks", "p.json", folder="again")[1]
    assert [(row["tuning"], row["time_us"]) for row in again] == [
        (tuned["tuning"], tuned["time_us"])
    ]


def test_most_trials_go_to_the_part_that_takes_most_time(tunable, tmp_path):
    tunable("tune", "lesson", *SHAPE, "--trials", "64")
    tried = {}
    for line in (tmp_path / "out/trials.jsonl").read_text().splitlines():
        batch = json.loads(line)
        tried.setdefault(batch["study"], set()).update(each["tuning"] for each in batch["trials"])
    (heavy,) = (len(each) for study, each in tried.items() if study.endswith("variant=bowl"))
    assert heavy >= 48


def test_picks_of_the_parts_own_problems_serve_the_step(tunable, pick):
    tunable("tune", "chain", *SHAPE, "--trials", "all", folder="layer")
    pick("layer")
    done, (row,) = tunable("run", "lesson", *SHAPE, "--picks", "p.json", folder="first")
    assert float(row["time_us"]) == pytest.approx(3 * 205 + UNTUNED)
    assert "by parts" in done.stdout

    tunable("run", "gemm", "m=16", "n=16", "k=16", "variant=steady", folder="head")
    pick("layer", "head")
    (row,) = tunable("run", "lesson", *SHAPE, "--picks", "p.json", folder="second")[1]
    assert float(row["time_us"]) == TUNED

    far = ["m=64", "n=16", "k=16"]
    done, _ = tunable("run", "lesson", *far, "--picks", "p.json", folder="third")
    assert "there is no pick for lesson" in done.stderr


def test_a_librarys_algorithms_race_once_for_all_layers(tunable):
    done, (row,) = tunable("run", "lesson", *SHAPE, TUNABLE_LIBRARY=1)
    assert done.stderr.count("listing algorithms") == 1
    assert "layer0.block.light.x=6 " in row["tuning"]
    assert float(row["time_us"]) == pytest.approx(3 * (30 + 2 * UNTUNED + 10) + UNTUNED)

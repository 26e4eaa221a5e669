"""What a release promised still holds, and what it stored still opens whole. See record.py."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from interface import breaks, describe, members
from watching import lines_of

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
CPU = ["--device", "cpu"]
ON_AN_H100 = ["--dry-run", "--gpu", "h100"]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    """A copy of the release's folder, in which the test's commands run."""
    return shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def kept_whole(stored, present):
    """Whether each row is still there, with every cell that it had."""
    return len(stored) == len(present) > 0 and all(
        old.items() <= new.items() for old, new in zip(stored, present, strict=True)
    )


def test_this_version_is_recorded(steptune):
    assert steptune("--version").stdout.split()[1] in [path.name for path in RELEASES]


def test_the_interface_has_only_grown(steptune, release, nvrtc):
    promised = json.loads((release / "interface.json").read_text())
    present = describe(lambda *words: steptune(*words).stdout, release)
    assert list(breaks(promised, present)) == []


@pytest.mark.parametrize(
    "present, found",
    [
        ({"default": 2, "values": [1, 2, 3], "least": 0, "most": 9, "alias": "n"}, []),
        ({"default": 1, "values": [1, 2], "least": 1, "most": 8}, ["k default was 2, and is 1"]),
        ({"default": 2, "values": [2], "least": 1, "most": 8}, ["k values has lost 1"]),
        ({"default": 2, "values": [1, 2], "least": 2, "most": 8}, ["k least was 1, and is 2"]),
        ({"default": 2, "values": [1, 2], "least": 1, "most": 7}, ["k most was 8, and is 7"]),
        ({"default": 2, "least": 1, "most": 8}, ["k values is gone"]),
    ],
)
def test_what_counts_as_a_break(present, found):
    promised = {"default": 2, "values": [1, 2], "least": 1, "most": 8}
    assert list(breaks({"k": promised}, {"k": present})) == found


@pytest.mark.parametrize("config", ["sweep.yaml", "sweep"])
def test_a_config_names_the_same_candidates(steptune, release, nvrtc, config):
    names = steptune("run", config, *ON_AN_H100).stdout.splitlines()
    assert set((release / "candidates.txt").read_text().splitlines()) <= set(names)


@pytest.mark.parametrize("run", ["sweep", "search", "h100", "h100/peers"])
def test_results_are_read_with_every_cell(steptune, read_csv, release, run):
    shown = steptune("report", f"{run}/results.csv", "--format", "csv").stdout
    assert kept_whole(read_csv(f"{run}/results.csv"), list(csv.DictReader(shown.splitlines())))


@pytest.mark.parametrize(
    "run, binary, words",
    [
        ("sweep", "steptune", ["run", "sweep.yaml"]),
        ("search", "steptune-tunable", ["tune", "search.yaml", "variant=bowl"]),
    ],
)
def test_a_journal_gives_its_tables_again(steptune, read_csv, release, run, binary, words):
    tables = {name: read_csv(f"{run}/{name}") for name in ("results.csv", "comparison.csv")}
    for name in tables:
        (release / run / name).unlink()
    steptune(*words, *CPU, "--resume", "-o", run, binary=binary)
    for name, stored in tables.items():
        assert kept_whole(stored, read_csv(f"{run}/{name}")), name


def test_a_new_run_has_the_old_members_and_compares_with_the_old(steptune, release):
    steptune("run", "dump", *CPU, "-o", "new")

    def contents(run):
        manifest = json.loads((release / run / "run.json").read_text())
        return members({"run.json": manifest, "rows": lines_of(release / run / "rows.jsonl")})

    assert contents("dump") <= contents("new")
    options = ["--threshold", "1000", "--fail-on", "none", "--format", "json"]
    (row,) = json.loads(steptune("compare", "dump", "new", *options, check=None).stdout)["rows"]
    assert (row["base"]["status"], row["new"]["status"]) == ("ok", "ok")


def test_a_dump_is_still_data(steptune, read_csv, release):
    (path,) = (release / "dump/dump").iterdir()
    steptune("run", "dump.yaml", f"data={path}", "seed=1", *CPU, "-o", "new")
    assert read_csv("new/results.csv")[0]["error"] == read_csv("dump/results.csv")[0]["error"]


def test_a_space_replays(steptune, read_csv, release):
    (path,) = (release / "search/spaces").iterdir()
    found = json.loads(steptune("replay", path, "--json").stdout)
    assert found["best"] == min(float(row["time"]) for row in read_csv(path))


def test_every_pick_still_plans(steptune, release, nvrtc):
    picks = json.loads((release / "picks.json").read_text())["picks"]
    done = steptune("run", "--picks", "picks.json", *ON_AN_H100)
    variants = [name.split(" variant=")[1].split()[0] for name in done.stdout.splitlines()]
    assert variants == [pick["variant"] for pick in picks]
    assert "warning" not in done.stderr and "unsupported" not in done.stderr

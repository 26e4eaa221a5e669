"""--shard and merge: the shards of a sweep add up to the run of all of it."""

import json
import os
import shutil
import subprocess
import tempfile

import pytest

SWEEP = ["gemm", "m=8,512,16,256,32", "n=16", "k=32", "precision=bf16,fp8", "--device", "cpu"]
SHARDS = ["s0", "s1", "s2"]


@pytest.fixture(scope="module")
def measured(build, tmp_path_factory):
    home = tmp_path_factory.mktemp("measured")
    runs = {f"s{index}": ["--shard", f"{index}/3"] for index in range(3)} | {"whole": []}
    for name, words in runs.items():
        command = [build / "steptune", "run", *SWEEP, *words, "--dump", "-o", name]
        subprocess.run(command, cwd=home, capture_output=True, check=True)
    return home


@pytest.fixture
def shards(measured, tmp_path):
    """Puts the three shards and the whole run into the test's folder."""
    shutil.copytree(measured, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def edit(tmp_path):
    def change(shard, section, **members):
        path = tmp_path / shard / "run.json"
        manifest = json.loads(path.read_text())
        manifest[section].update(members)
        path.write_text(json.dumps(manifest))

    return change


def untimed(rows):
    timed = ("time_", "samples", "tflops", "gbps", "message")
    return [{key: row[key] for key in row if not key.startswith(timed)} for row in rows]


def cut_short(journal):
    journal.write_bytes(journal.read_bytes()[:-20])


def test_the_merged_folder_is_the_whole_run(shards, steptune, read_csv, tmp_path):
    done = steptune("merge", "s2", "s0/results.csv", "s1/", "-o", "out")
    assert "warning" not in done.stderr
    assert untimed(read_csv("out/results.csv")) == untimed(read_csv("whole/results.csv"))
    for folder in (".", "dump"):
        listings = [sorted(os.listdir(tmp_path / run / folder)) for run in ("out", "whole")]
        assert listings[0] == listings[1]
    lines = [(tmp_path / run / "rows.jsonl").read_text() for run in [*SHARDS, "out"]]
    assert "".join(lines[:3]) == lines[3]

    manifest, whole = (
        json.loads((tmp_path / n / "run.json").read_text()) for n in ("out", "whole")
    )
    assert [shard["shard"] for shard in manifest.pop("merged")] == [0, 1, 2]
    for member in ("command", "started", "wall_seconds"):
        del manifest[member], whole[member]
    assert manifest == whole

    assert "warning" not in steptune("report", "out").stderr
    assert "warning" not in steptune("pick", "out", "-o", "picks.json").stderr
    steptune("merge", *SHARDS, "-o", "again")
    assert "missing" not in steptune("compare", "out", "again", check=None).stderr
    assert "10 measured earlier" in steptune("run", *SWEEP, "--resume", "-o", "out").stderr
    assert len(json.loads((tmp_path / "out/run.json").read_text())["merged"]) == 3


def test_dumps_reach_another_file_system(shards, steptune, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        steptune("merge", *SHARDS, "-o", far)
        shutil.copytree(far, tmp_path / "out")
    for dump in (tmp_path / "whole/dump").iterdir():
        assert (tmp_path / "out/dump" / dump.name).read_bytes() == dump.read_bytes()


def test_a_dry_run_lists_what_the_shard_measures(shards, steptune, read_csv):
    done = steptune("run", *SWEEP, "--shard", "01/3", "--dry-run")
    assert done.stdout.splitlines() == [row["name"] for row in read_csv("s1/results.csv")]


def test_a_costly_case_gets_a_shard_to_itself(steptune):
    sweep = ["gemm", "m=128,256,65536,384,512", "n=32768", "k=32768", "--gpu", "h100", "--dry-run"]
    done = steptune("run", *sweep, "--shard", "0/2")
    assert "shard 0/2 has 1 of 5 cases" in done.stderr
    assert all("m=65536" in name for name in done.stdout.splitlines())
    # A search costs more than any case does.
    assert "shard 0/2 has 2 of 5 cases" in steptune("tune", *sweep, "--shard", "0/2").stderr


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_shard_without_a_case_is_no_failure(steptune, read_csv, command):
    sweep = [command, "gemm", "m=8", "n=16", "k=32", "precision=bf16", "--device", "cpu"]
    assert steptune(*sweep, "--shard", "1/2", "--dry-run").stdout == ""
    assert json.loads(steptune(*sweep, "--shard=1/2", "--dry-run", "--json").stdout)["cases"] == []
    for index in (0, 1, 1):
        steptune(*sweep, "--shard", f"{index}/2", "--resume", "-o", f"s{index}")
    steptune("merge", "s1", "s0", "-o", "out")
    assert [row["status"] for row in read_csv("out/results.csv")] == ["ok"]


@pytest.mark.parametrize("text", ["3/3", "1", "1/0", "a/b", "-1/2", "1/2/3", "/2", "0/" + "9" * 30])
def test_a_bad_shard_is_refused(steptune, text):
    done = steptune("run", *SWEEP, f"--shard={text}", "--dry-run", check=2)
    assert ("the last is 2/3" if text == "3/3" else "--shard takes I/N") in done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--shard", "1/3", "-o", "s0"], "it was started with --shard 0/3"),
        (["--shard", "0/2", "-o", "s0"], "it was started with --shard 0/3"),
        (["-o", "s0"], "it was started with --shard 0/3"),
        (["--shard", "0/3", "-o", "whole"], "it is no shard"),
        (["data=normal,uniform", "--shard", "0/3", "-o", "s0"], "a shard of another sweep"),
    ],
)
def test_resuming_as_another_shard_is_refused(shards, steptune, tmp_path, words, complaint):
    assert complaint in steptune("run", *SWEEP, *words, "--resume", check=2).stderr
    assert (tmp_path / words[-1] / "results.csv").exists()


def test_every_fault_of_a_merge_is_named(shards, steptune, tmp_path):
    shutil.copytree(tmp_path / "s0", tmp_path / "copy")
    cut_short(tmp_path / "s2/rows.jsonl")
    done = steptune("merge", "s0", "s2", "copy", "--partial", "-o", "out", check=2)
    assert "shard 0/3 is repeated: copy and s0" in done.stderr
    assert "shard 1/3 is missing" in done.stderr
    assert "shard 2/3 is unfinished: s2 lacks 1 of its" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_partial_merge_can_be_resumed(shards, steptune, read_csv, tmp_path):
    cut_short(tmp_path / "s2/rows.jsonl")
    assert "or pass --partial" in steptune("merge", "s0", "s2", "-o", "out", check=2).stderr
    done = steptune("merge", "s0", "s2", "--partial", "-o", "out")
    assert "warning: shard 1/3 is missing" in done.stderr
    assert "unfinished" in steptune("report", "out").stderr
    steptune("run", *SWEEP, "--resume", "-o", "out")
    assert untimed(read_csv("out/results.csv")) == untimed(read_csv("whole/results.csv"))


@pytest.mark.parametrize(
    ("section", "members", "code", "complaint"),
    [
        (
            "device",
            {"name": "other"},
            3,
            "s1 does not go with s0: its rows are from another device",
        ),
        ("measure", {"seed": 7}, 2, "measured with seed=7"),
        ("shard", {"sweep_hash": "0"}, 2, "s1 does not go with s0: it is a shard of another sweep"),
        ("shard", {"split_hash": "0"}, 2, "splits the sweep otherwise"),
        ("shard", {"count": 4}, 2, "one of 4 shards, not of 3"),
        ("shard", {"index": 3}, 2, "damaged"),
        ("shard", {"places": {"a": 10}}, 2, "damaged"),
        ("shard", {"places": {}}, 2, "a row that is not this shard's"),
        ("versions", {"driver": "1.2"}, 0, "warning: from s0 to s1, driver was none and is 1.2"),
    ],
)
def test_a_shard_that_differs(shards, steptune, edit, tmp_path, section, members, code, complaint):
    edit("s1", section, **members)
    assert complaint in steptune("merge", *SHARDS, "-o", "out", check=code).stderr
    assert (tmp_path / "out").exists() == (code == 0)


def test_a_data_file_must_be_the_same_wherever_it_was_used(shards, steptune, edit):
    edit("s1", "data_files", real="1")
    edit("s2", "data_files", real="2")
    assert "real has changed" in steptune("merge", *SHARDS, "-o", "out", check=2).stderr


def test_a_merge_overwrites_nothing_unasked(shards, steptune, tmp_path):
    assert "-o DIR" in steptune("merge", *SHARDS, check=2).stderr
    assert (
        "overwrite a shard" in steptune("merge", *SHARDS, "--force", "-o", "./s1/", check=2).stderr
    )
    assert "already holds a run" in steptune("merge", *SHARDS, "-o", "whole", check=2).stderr
    assert "not run with --shard" in steptune("merge", "whole", "-o", "out", check=2).stderr
    assert "s9 does not exist" in steptune("merge", "s9", "-o", "out", check=2).stderr
    steptune("merge", *SHARDS, "--force", "-o", "whole")
    assert len((tmp_path / "whole/rows.jsonl").read_text().splitlines()) == 10


def test_a_bad_row_is_merged_and_fails_the_merge(steptune, read_csv):
    sweep = ["gemm", "m=8", "n=16", "k=32", "variant=right,broken", "--device", "cpu"]
    steptune("run", *sweep, "--shard", "0/1", "-o", "s0", binary="steptune-planted", check=1)
    assert "1 candidate failed" in steptune("merge", "s0", "-o", "out", check=1).stderr
    assert [row["status"] for row in read_csv("out/results.csv")] == ["ok", "compile_error"]


def test_tuned_shards_keep_their_trials(steptune, read_csv, tmp_path):
    def tune(*words):
        sweep = ["gemm", "m=1,2,3", "n=16", "k=16", "variant=bowl", "--trials", "16"]
        return steptune("tune", *sweep, "--device", "cpu", *words, binary="steptune-tunable")

    tune("-o", "whole")
    for index in range(2):
        tune("--shard", f"{index}/2", "-o", f"s{index}")
    steptune("merge", "s1", "s0", "-o", "out")
    assert read_csv("out/results.csv") == read_csv("whole/results.csv")
    trials = [(tmp_path / run / "trials.jsonl").read_text() for run in ("s0", "s1", "out")]
    assert trials[0] + trials[1] == trials[2] != ""
    spaces = [sorted(os.listdir(tmp_path / run / "spaces")) for run in ("out", "whole")]
    assert spaces[0] == spaces[1]
    assert "3 tuned earlier" in tune("--resume", "-o", "out").stderr
    assert read_csv("out/results.csv") == read_csv("whole/results.csv")

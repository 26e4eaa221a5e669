"""The example jobs, whose own shell code runs here on made-up measurements."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sheets import as_text, row

yaml = pytest.importorskip("yaml")

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/ci"

# "run" copies its config, which here is a results.csv, and notes the call. All else is steptune's.
STAND_INS = {
    "steptune": """
        [ "$1" = run ] || exec "$PROGRAM" "$@"
        echo "$0" >>runs.log
        mkdir -p "$6" && cp "$2" "$6/results.csv" && exit "${RUN_STATUS:-0}"
    """,
    "gh": 'cp "$5" "posted-$3"',
    "curl": 'eval "url=\\${$#}"; cp "${9#body@}" "posted-$(basename "${url%/notes}")"',
}


def github_scripts():
    steps = yaml.safe_load((EXAMPLES / "github.yml").read_text())["jobs"]["gate"]["steps"]
    return [step["run"] for step in steps if "run" in step]


def gitlab_scripts():
    job = yaml.safe_load((EXAMPLES / "gitlab.yml").read_text())["steptune"]
    return ["\n".join(job[part]) for part in ("script", "after_script")]


@pytest.fixture(params=[github_scripts, gitlab_scripts])
def job(request, build, tmp_path):
    """Commits `base` and then `new`, and runs the job. Returns its exit code and its comment."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    for folder in ("bin", "ci"):
        (tmp_path / folder).mkdir()
    shutil.copy(EXAMPLES / "gate.sh", tmp_path / "ci")
    for name, text in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    environment = {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "PROGRAM": str(build / "steptune"),
        "GITHUB_STEP_SUMMARY": "summary.md",
        "NUMBER": "7",
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD^",
        "STEPTUNE_NOTE_TOKEN": "none",
    }

    def shell(script, **more):
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, cwd=tmp_path, env=environment | more, check=False).returncode

    def run(base, new, **more):
        commit = "git add . && git -c user.name=a -c user.email=a commit -qm a --allow-empty"
        for rows in (base, new):
            if rows:
                (tmp_path / "ci/gate.yaml").write_text(as_text(rows))
            assert shell(f"git init -q && {commit}") == 0
        gate, comment = request.param()
        status = shell(gate, **more)
        assert shell(comment) == 0
        return status, (tmp_path / "posted-7").read_text()

    return run


def timed(time_us, **changes):
    return [row(4096, "bf16", "hopper", time_us, **changes)]


def run_count(folder):
    return len((folder / "runs.log").read_text().splitlines())


@pytest.mark.parametrize(
    ("new", "run_status", "status", "verdict"),
    [
        (timed(80), "0", 0, "faster"),
        (timed(120), "0", 1, "slower"),
        (timed(100, status="wrong"), "1", 1, "broken"),
    ],
)
def test_the_comparison_decides_and_is_posted(job, tmp_path, new, run_status, status, verdict):
    found, comment = job(timed(100), new, RUN_STATUS=run_status)
    assert found == status and verdict in comment and run_count(tmp_path) == 2
    assert len(ElementTree.parse(tmp_path / "gate/junit.xml").findall(".//failure")) == status


def test_noise_is_measured_again_and_then_has_no_verdict(job, tmp_path, capfd):
    status, comment = job(timed(100), timed(104, time_low_us=80, time_high_us=130))
    assert status == 3 and "unclear" in comment and run_count(tmp_path) == 4
    assert "too noisy" in capfd.readouterr().out


@pytest.mark.parametrize("status", [2, 3])
def test_a_run_that_cannot_start_never_passes(job, status):
    found, comment = job(timed(100), timed(100), RUN_STATUS=str(status))
    assert found == status and "could not measure" in comment


def test_a_new_config_is_reported_alone(job):
    status, comment = job(None, timed(100))
    assert status == 0 and "| 100.0" in comment


def test_each_side_can_be_measured_by_its_own_build(job, tmp_path):
    assert job(timed(100), timed(120), GATE_BUILD="mkdir build && cp bin/steptune build")[0] == 1
    base, new = (tmp_path / "runs.log").read_text().splitlines()
    assert base.endswith("/build/steptune") and new == "build/steptune"


def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint")
    subprocess.run(["actionlint", EXAMPLES / "github.yml"], check=True)

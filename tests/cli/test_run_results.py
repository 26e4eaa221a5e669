"""What a run leaves in its folder, what it shows, and its exit code."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from watching import on_a_terminal

ROOT = Path(__file__).resolve().parents[2]
GEMM = ["gemm", "m=16", "n=16", "k=32", "--device", "cpu"]
COLUMNS = (
    "id,name,op,pass,shape,data,precision,recipe,variant,tuning,device,math,regime,timer,cache,"
    "status,message,time_us,time_low_us,time_high_us,samples,tflops,gbps,peak_fraction,"
    "speedup_vs_bf16,error,cosine,check,verified,saved_bytes,workspace_bytes,peak_bytes,sm_mhz,"
    "energy_j,figures,sustained_us,sustained_low_us,sustained_high_us,card,tokens_per_s,mfu,loss,"
    "measured_bytes,time_by_op"
)


def test_columns_and_their_values(steptune, read_csv, tmp_path, device):
    sweep = ["gemm", "m=256", "n=128", "k=512", "precision=bf16,fp8", "--device", device]
    done = steptune("run", *sweep, "-o", "out")
    text = (tmp_path / "out/results.csv").read_bytes().decode()
    assert text.startswith(COLUMNS + ",m,n,k,layout,format_version\r\n")
    rows = read_csv("out/results.csv")
    records = [json.loads(line) for line in (tmp_path / "out/rows.jsonl").read_text().splitlines()]
    assert [row["name"] for row in rows] == steptune("run", *sweep, "--dry-run").stdout.splitlines()

    fastest_bf16 = min(float(row["time_us"]) for row in rows if row["precision"] == "bf16")
    for row in rows:
        (record,) = (each for each in records if each["id"] == row["id"])
        time_us = float(row["time_us"])
        assert time_us == pytest.approx(record["time_us"], rel=1e-6)
        assert float(row["time_low_us"]) <= time_us <= float(row["time_high_us"])
        assert int(row["samples"]) == len(record["samples_us"])
        assert float(row["tflops"]) == pytest.approx(2 * 256 * 128 * 512 / time_us / 1e6, rel=1e-5)
        assert (row["shape"], row["k"]) == ("m=256 n=128 k=512 layout=nt", "512")
        assert (row["status"], row["verified"], row["regime"]) == ("ok", "full", "burst")
        assert ("scaling=tensor" in row["recipe"]) == (row["precision"] == "fp8")
        if device == "cpu":
            assert row["math"] == "emulated"
            assert row["speedup_vs_bf16"] == row["peak_fraction"] == row["sm_mhz"] == ""
        else:
            widened = (row["variant"], row["precision"]) == ("portable", "fp8")  # on a Hopper
            assert row["math"] == ("emulated" if widened else "native")
            assert float(row["speedup_vs_bf16"]) == pytest.approx(fastest_bf16 / time_us, rel=1e-5)

    (case,) = read_csv("out/comparison.csv")
    best = min(
        (row for row in rows if row["precision"] == "fp8"), key=lambda r: float(r["time_us"])
    )
    assert (case["fp8_us"], case["fp8_speedup"]) == (best["time_us"], best["speedup_vs_bf16"])
    for name in ("error", "peak_bytes", "math", "variant", "recipe"):
        assert (case[f"fp8_{name}"], case[f"nvfp4_{name}"]) == (best[name], "")

    for source in ("out", "out/results.csv"):
        assert steptune("report", source).stdout == done.stdout
    steptune("report", "out", "--format", "csv", "-o", "again.csv")
    assert (tmp_path / "again.csv").read_bytes().decode() == text
    assert "the results are in out" in done.stderr


def test_shape_columns_are_shared_between_ops(steptune, read_csv):
    steptune("run", ROOT / "configs/quickstart-cpu.yaml", "--device", "cpu", "-o", "out")
    rows = read_csv("out/results.csv")
    assert {row["precision"] for row in rows} == {"bf16", "fp8", "nvfp4"}
    assert (rows[0]["m"], rows[0]["tokens"], rows[0]["bias"]) == ("256", "", "")
    assert (rows[-1]["m"], rows[-1]["tokens"], rows[-1]["bias"]) == ("", "256", "true")


def test_an_op_without_arithmetic_has_only_bandwidth(steptune, read_csv):
    steptune("run", "quantize", "rows=32", "cols=32", "precision=fp8", "--device=cpu", "-oout")
    (row,) = read_csv("out/results.csv")
    assert row["tflops"] == ""
    assert float(row["gbps"]) > 0


def test_run_json_describes_the_run_but_not_the_machine(steptune, tmp_path):
    config = tmp_path / "small.yaml"
    config.write_text("sweeps: [{op: gemm, m: 16, n: 16, k: 32, precision: bf16}]")
    steptune("run", config, "m=16,32", "--device", "cpu", "-o", tmp_path / "out")
    text = (tmp_path / "out/run.json").read_text()
    assert '"/' not in text
    assert f'"{socket.gethostname()}"' not in text

    run = json.loads(text)
    assert (run["format_version"], run["candidates"], run["rows"]) == (1, 2, 2)
    assert run["command"][:4] == ["steptune", "run", "small.yaml", "m=16,32"]
    assert run["device"]["name"] == "cpu"
    assert run["versions"]["commit"] in steptune("--version").stdout
    assert run["measure"] == run["config"]["measure"]
    assert (run["measure"]["verify"], run["measure"]["seed"]) == (True, 0)
    assert run["wall_seconds"] > 0
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", run["started"])

    (tmp_path / "again.json").write_text(json.dumps(run["config"]))
    steptune("run", "again.json", "--device", "cpu", "-o", "out", "--resume")
    assert len((tmp_path / "out/rows.jsonl").read_text().splitlines()) == 2


def test_each_run_gets_a_dated_folder_of_its_own(steptune, tmp_path):
    said = [steptune("run", *GEMM, "precision=bf16").stderr for _ in range(3)]
    folders = sorted((tmp_path / "results").iterdir())
    assert len(folders) == 3
    for folder in folders:
        assert re.match(r"\d{4}-\d\d-\d\d-\d{6}-gemm", folder.name)
        assert any(text.endswith(f"results/{folder.name}\n") for text in said)


def test_only_force_replaces_a_run_and_only_its_own_files(steptune, read_csv, tmp_path):
    out = tmp_path / "out"
    steptune("run", *GEMM, "-o", out, "--dump")
    ids = {row["id"] for row in read_csv("out/results.csv")}
    assert {path.stem for path in (out / "dump").iterdir()} == ids
    for name in ("notes.txt", "dump/mine.safetensors"):
        (out / name).write_text("mine")
    before = {path: path.read_bytes() for path in out.rglob("*.*")}

    assert "--force" in steptune("run", *GEMM, "-o", out, check=2).stderr
    steptune("run", *GEMM, "scaling=rwo", "-o", out, "--force", check=2)
    steptune("run", *GEMM, f"data={out}/dump/mine.safetensors", "-o", out, "--force", check=2)
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before

    steptune("run", *GEMM, "precision=fp8", "-o", out, "--force")
    assert len(read_csv("out/results.csv")) == 1
    assert [path.name for path in (out / "dump").iterdir()] == ["mine.safetensors"]
    assert (out / "notes.txt").read_text() == "mine"


def test_the_output_must_be_a_folder(steptune, tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in ("file", "file/below"):
        assert "not a folder" in steptune("run", *GEMM, "-o", path, "--force", check=2).stderr
    assert (tmp_path / "file").read_text() == "mine"


def test_a_bad_row_is_exit_1_also_when_resumed(steptune):
    run = ["run", *GEMM, "variant=right,writes_after", "-o", "out"]
    for more in ([], ["--resume"]):
        done = steptune(*run, *more, binary="steptune-planted", check=1)
        assert re.search(r"^wrong: .+\n +gemm .* variant=writes_after$", done.stderr, re.M)
        assert "right" in done.stdout


def test_rows_that_cannot_run_only_warn_unless_nothing_ran(steptune):
    done = steptune("run", *GEMM, "precision=bf16", "variant=reference,hopper")
    assert re.search(r"^unsupported: .+\n +gemm .* variant=hopper$", done.stderr, re.M)
    assert "nothing was measured" in steptune("run", *GEMM, "variant=hopper", check=1).stderr


def test_progress_is_plain_lines_in_a_pipe(steptune):
    done = steptune("run", *GEMM)
    pattern = r"^\[(\d)/3\] gemm .*: ok, [\d.]+ us \(emulated\)$"
    assert re.findall(pattern, done.stderr, re.M) == ["1", "2", "3"]
    assert "\033" not in done.stderr + done.stdout


def test_progress_on_a_terminal_is_one_line_with_an_estimate(build, tmp_path):
    options = {"cwd": tmp_path, "env": {**os.environ, "TERM": "xterm"}}
    command = [build / "steptune", "run", *GEMM]
    shown = on_a_terminal(command, 50, "stderr", stdout=subprocess.DEVNULL, **options)
    _, *frames, ending = shown.split("\r\033[K")
    counts = [re.fullmatch(r"\[[= ]+\] (\d)/3, about \d+ s left .*", each)[1] for each in frames]
    assert counts == ["0", "1", "2"]
    assert max(map(len, frames)) == 49
    assert "3 of 3 rows ok" in ending


def test_closed_streams_do_not_end_up_in_the_results(build, tmp_path, steptune):
    command = ["sh", "-c", '"$@" >&- 2>&- <&-', "sh", build / "steptune", "run", *GEMM, "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "3 measured earlier" in steptune("run", *GEMM, "-o", "out", "--resume").stderr


def test_a_long_run_ends_with_the_means_and_leaves_the_list_to_report(steptune):
    sweep = [
        "gemm",
        "m={from: 1, to: 13, step: 1}",
        "n=8",
        "k=8",
        "variant=right",
        "microseconds=1,2",
    ]
    done = steptune("run", *sweep, "--device", "cpu", "-o", "out", binary="steptune-planted")
    heading = "TFLOP/s  time / fastest"
    assert "geometric mean" in done.stdout and heading not in done.stdout
    assert "steptune report" in done.stderr
    assert heading in steptune("report", "out").stdout


def test_dump_says_that_it_passes_over_earlier_rows(steptune):
    assert "warning" not in steptune("run", *GEMM, "-o", "out", "--resume", "--dump").stderr
    assert "writes nothing" in steptune("run", *GEMM, "-o", "out", "--resume", "--dump").stderr

"""What a real training step's rows and dry runs say."""

import json
import re

import pytest

TINY = "step model=tiny batch=2 seq=24 lora_rank=8 precision=bf16".split()


def test_a_row_has_its_rates_and_its_time_by_op(steptune, read_csv, tmp_path, device):
    done = steptune("run", *TINY, "--device", device, "-o", "out")
    (row,) = read_csv("out/results.csv")
    seconds = float(row["time_us"]) / 1e6
    assert (row["regime"], row["verified"]) == ("sustained", "parts")
    assert float(row["tokens_per_s"]) == pytest.approx(48 / seconds, rel=1e-5)
    assert f"{float(row['loss']):.4f}" in done.stdout
    if device == "cpu":
        assert (row["mfu"], row["measured_bytes"]) == ("", "")
    else:
        peaks = json.loads((tmp_path / "out/run.json").read_text())["device"]["peak_tflops"]
        assert float(row["mfu"]) == pytest.approx(float(row["tflops"]) / peaks["bf16"], rel=1e-5)
        if "timed beside" in row["message"]:
            assert row["measured_bytes"] == ""
        else:
            assert int(row["measured_bytes"]) >= int(row["peak_bytes"])

    by_op = {op: float(time) for op, time in re.findall(r"(\w+)=(\S+)", row["time_by_op"])}
    assert {"linear", "ln_mlp", "attention", "lm_loss"} <= set(by_op)
    assert not {"gemm", "fill"} & set(by_op)
    assert list(by_op.values()) == sorted(by_op.values(), reverse=True)
    assert sum(by_op.values()) == pytest.approx(float(row["time_us"]), abs=1)

    (case,) = read_csv("out/comparison.csv")
    for column in ("tokens_per_s", "mfu", "loss", "time_by_op"):
        assert case[f"bf16_{column}"] == row[column]
    kernels = json.loads((tmp_path / "out/rows.jsonl").read_text())["kernels"]
    parts = {kernel["part"] for kernel in kernels}
    assert row["timer"] == "events" or "layer*.mlp.fc1.dgrad" in parts
    assert not any(re.match(r"layer\d", part) for part in parts)


@pytest.mark.gpu
def test_events_tell_the_time_by_op_too(steptune, read_csv):
    steptune("run", *TINY, "timer=events", "regime=burst", "verify=false", "-o", "out")
    assert "ln_mlp=" in read_csv("out/results.csv")[0]["time_by_op"]


def test_a_dry_run_gives_each_steps_memory(steptune):
    words = "step model=llama-3.1-8b batch=1,16 seq=2048 lora_rank=16 precision=bf16,nvfp4"
    done = steptune("run", *words.split(), "--dry-run", "--gpu", "h100")
    lines = re.findall(r"^ +([\d.]+) GiB +(does not fit)? +(step .*)$", done.stderr, re.MULTILINE)
    assert [name for _, _, name in lines] == done.stdout.splitlines()
    assert [bool(misfits) for _, misfits, _ in lines] == [False, False, True, True]
    bf16, nvfp4, *large = (float(gibibytes) for gibibytes, _, _ in lines)
    assert nvfp4 < bf16 and 8.03e9 * 2 / 2**30 < bf16 < 80 < min(large)
    assert re.search(r"needs [\d.]+ GiB, and 78.6 GiB is usable", done.stderr)


def test_the_parts_of_a_checkpointed_step_are_tuned_alone(steptune, read_csv, tmp_path):
    words = "model=tiny layers=1 batch=1 seq=16 lora_rank=8 precision=fp8 checkpointing=true"
    steptune("tune", "step", *words.split(), "--trials", "all", "--device", "cpu", "-o", "out")
    assert {row["status"] for row in read_csv("out/results.csv")} == {"ok"}
    lines = (tmp_path / "out/trials.jsonl").read_text().splitlines()
    batches = [json.loads(line) for line in lines]
    assert {"linear", "ln_mlp"} <= {batch["study"].split()[0] for batch in batches}
    assert {trial["status"] for batch in batches for trial in batch["trials"]} == {"ok"}

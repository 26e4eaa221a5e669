"""How the rows of a training step are shown and stored."""

import pytest
from sheets import as_journal, as_text, parse, step, steps


@pytest.fixture
def report(steptune, tmp_path):
    def run(rows, *options):
        (tmp_path / "in.csv").write_text(as_text(rows), encoding="utf-8")
        return steptune("report", "in.csv", *options).stdout

    return run


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_table_has_a_line_for_each_row_and_its_time_by_op(report):
    assert words(report(steps()))[3:15] == [
        "case precision recipe s/step speed tokens/s MFU GiB loss error",
        "4 bf16 0.500 1.00x 16384 56.0% 48.0 12.2500 1.7e-3",
        "fp8 0.320 1.56x 25600 87.5% 48.0 12.2500 3.7e-2",
        "nvfp4 0.800* 0.62x 10240 35.0% 48.0 12.2500 1.3e-1",
        "8 bf16 does not fit 96.0",
        "bf16 checkpointing=true 1.250 1.00x 13107 44.8% 20.0 12.2500 1.7e-3",
        "",
        "case precision recipe ln_mlp linear attention lm_loss",
        "4 bf16 66.0% 20.0% 10.0% 4.0%",
        "fp8 66.0% 20.0% 10.0% 4.0%",
        "nvfp4 66.0% 20.0% 10.0% 4.0% *",
        "8 bf16 checkpointing=true 66.0% 20.0% 10.0% 4.0%",
    ]
    markdown = report(steps(), "--format", "markdown")
    assert "| 8 | bf16 |  | does not fit  |  |  |  | 96.0 |  |  |" in markdown
    assert "needs 98.1 GiB" in markdown


def test_small_ops_are_added_up_and_a_tuning_is_only_named(report):
    shares = " ".join(f"op{i}={i * 10000}" for i in range(1, 10))
    tuned = step(4, "bf16", 0.45, time_by_op=shares)
    tuned["name"] += " layer0.qkv.forward.stages=3"
    assert words(report([step(4, "bf16", 0.5, time_by_op=""), tuned]))[-2:] == [
        "precision variant op9 op8 op7 op6 op5 op4 op3 others",
        "bf16 tuned 20.0% 17.8% 15.6% 13.3% 11.1% 8.9% 6.7% 6.7%",
    ]


def test_a_journal_gives_the_same_columns(steptune, report, tmp_path):
    rows = steps()[:3]
    (tmp_path / "rows.jsonl").write_text(as_journal(rows))
    from_journal = parse(steptune("report", "rows.jsonl", "--format", "csv").stdout)
    for column in ("tokens_per_s", "mfu", "loss", "time_by_op"):
        cells = [each[column] for each in parse(report(rows, "--format", "csv"))]
        assert [each[column] for each in from_journal] == cells and all(cells)

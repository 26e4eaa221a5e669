"""A word in the wrong place is answered with the right one."""

import pytest

GEMM = ["gemm", "m=16", "n=16", "k=32"]
CPU = ["--device", "cpu"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (GEMM, 'did you mean "steptune run gemm"?'),
        (["sweep.yaml"], 'did you mean "steptune run sweep.yaml"?'),
        (["run", *GEMM, "--budget", "1s"], '"steptune tune" has it'),
        (["list", "models"], '"steptune list" alone also shows the models'),
        (["run", "llama-3.1-8b"], "give it to an op as model=llama-3.1-8b (for example: step "),
        (["tune", "mine"], "give it to an op as model=mine "),
        (["compile", "mine/config.json"], "give it to an op as model=mine/config.json "),
        (["run", "picks.json"], '"steptune run --picks picks.json" measures them'),
        (["report", "results"], "name a run within it, such as results/today\n"),
        (["pick", "results/today/run.json"], "name its folder"),
    ],
)
def test_the_message_says_what_to_write(steptune, tmp_path, words, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.json").write_text('{"model_type": "gpt2"}')
    steptune("run", *GEMM, *CPU, "precision=bf16", "-o", "results/today")
    steptune("pick", "results/today", "-o", "picks.json")
    assert message in steptune(*words, check=2).stderr


def test_the_folder_of_a_run_stands_for_its_sweep_unless_it_is_named_as_an_op(steptune):
    for folder in ("earlier", "gemm"):
        steptune("run", *GEMM, *CPU, "-o", folder)
    again = steptune("run", "earlier", "m=8", *CPU, "--dry-run").stdout
    assert again == steptune("run", "gemm", "m=8", *GEMM[2:], *CPU, "--dry-run").stdout != ""
    assert "gemm needs a value for m" in steptune("run", "gemm", check=2).stderr


def test_an_output_that_is_not_what_its_name_suggests_warns(steptune):
    assert "the rows go to a.csv/results.csv" in steptune("run", *GEMM, *CPU, "-o", "a.csv").stderr
    assert "a.xlsx gets the table" in steptune("report", "a.csv", "-o", "a.xlsx").stderr
    for output in (["a.txt"], ["a.md"], ["v1.0/table"], ["a.log", "--format", "table"]):
        assert steptune("report", "a.csv", "-o", *output).stderr == ""


def test_who_got_the_cpu_unasked_is_told_how_to_plan_for_a_gpu(steptune):
    if " on cpu" not in steptune("run", *GEMM, "--dry-run", check=None).stderr:
        pytest.skip("needs a machine without an NVIDIA card")
    advice = "--dry-run --gpu h100 plans for a card"
    assert advice in steptune("run", *GEMM, "--dry-run").stderr
    assert advice in steptune("run", *GEMM, "variant=hopper", check=1).stderr
    assert advice in steptune("tune", *GEMM, "variant=hopper", check=1).stderr
    assert advice not in steptune("run", *GEMM).stderr
    assert advice not in steptune("run", *GEMM, *CPU, "--dry-run").stderr

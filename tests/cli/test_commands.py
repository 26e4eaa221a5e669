"""Usage and help, and the commands that write no results."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = ["run", "tune", "report", "compile", "replay", "list", "doctor", "selftest", "help"]
COMMANDS += ["schema", "completion"]
GEMM = ["gemm", "m=16", "n=16", "k=32"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_examples(steptune, command):
    text = steptune(command, "--help").stdout
    assert text == steptune("help", command).stdout == steptune(command, "--bad", "-h").stdout
    assert text.startswith(f"usage: steptune {command}")
    assert f"examples:\n  steptune {command}" in text
    assert max(map(len, text.splitlines())) <= 100
    assert f"\n  {command} " in steptune("--help").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option(steptune, command):
    manual = (ROOT / "docs/commands.md").read_text()
    for option in re.findall(r"--[a-z-]+", steptune(command, "--help").stdout):
        assert option in manual


def test_the_examples_of_run_are_valid(steptune):
    examples = steptune("run", "--help").stdout.split("examples:\n")[1].splitlines()
    for example in examples:
        words = shlex.split(example)[1:]
        more = [] if "--gpu" in words else ["--dry-run", "--gpu", "h100"]
        assert steptune(*words, *more, cwd=ROOT).stdout


def test_version(steptune):
    assert re.fullmatch(r"steptune \d+\.\d+\.\d+ \(commit \S+\)\n", steptune("--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage:"),
        (["rnu"], 'did you mean "run"'),
        (["help", "reprot"], 'did you mean "report"'),
        (["--verison"], 'did you mean "--version"'),
        (["run"], "run needs SWEEP"),
        (["run", *GEMM, "--dryrun"], 'did you mean "--dry-run"'),
        (["run", *GEMM, "-output", "x"], 'did you mean "--output"'),
        (["run", *GEMM, "--precision", "fp8"], "written key=value"),
        (["run", *GEMM, "device=cpu"], "write --device auto|cpu|cuda:N"),
        (["run", *GEMM, "-o", "-"], "-o names a folder"),
        (["run", *GEMM, "-o"], "-o needs a value"),
        (["run", *GEMM, "-o", "--force"], "-o needs a value"),
        (["run", *GEMM, "--output="], "--output needs a value"),
        (["run", *GEMM, "-o", "a", "-o", "b"], "given twice"),
        (["run", *GEMM, "--force=no"], "--force takes no value"),
        (["run", *GEMM, "--resume"], "-o DIR"),
        (["run", *GEMM, "--resume", "--force", "-o", "a"], "choose one"),
        (["run", *GEMM, "--gpu", "h100"], "--dry-run"),
        (["run", *GEMM, "--dry-run", "--gpu", "h1000"], "h100"),
        (["run", *GEMM, "--device", "tpu"], "tpu"),
        (["run", "gemm", "m=16", "-o", "a"], "n, k"),
        (["run", *GEMM, "precison=fp8"], 'did you mean "precision"'),
        (["run", *GEMM, "data=absent.safetensors", "-o", "a"], "absent.safetensors"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["report"], "report needs RESULTS"),
        (["report", "absent"], "absent"),
        (["report", "."], "holds no run"),
        (["compile", *GEMM, "--arch", "cpu"], "--arch"),
        (["list", "gem"], 'did you mean "gemm"'),
        (["list", "gemm", "linear"], 'unexpected "linear"'),
        (["selftest", "gem"], 'did you mean "gemm"'),
    ],
)
def test_bad_usage_is_exit_2_and_leaves_nothing(steptune, tmp_path, words, message):
    done = steptune(*words, check=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert not list(tmp_path.iterdir())


def test_a_device_that_is_not_there_is_exit_3(steptune, tmp_path):
    assert "--device cpu" in steptune("run", *GEMM, "--device", "cuda:99", check=3).stderr
    assert not list(tmp_path.iterdir())
    assert "NEEDED" in steptune("doctor", "--device", "cuda:99", check=3).stdout


def test_output_that_cannot_be_written_is_exit_3(build):
    with open("/dev/full", "w") as full:
        done = subprocess.run([build / "steptune", "list"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 3
    assert b"No space left" in done.stderr


def test_a_dry_run_prints_only_names_and_writes_nothing(steptune, tmp_path):
    sweep = ["gemm", "m=4096", "n=4096", "k=4096", "precision=bf16"]
    done = steptune("run", "--gpu=h100", *sweep[:2], "--dry-run", *sweep[2:], "-o", "out")
    assert done.stdout.splitlines() == [
        f"{' '.join(sweep)} variant={variant}" for variant in ("hopper", "cublaslt", "portable")
    ]
    assert re.match(r"3 candidates on .*H100.*, peak memory \d.* MiB, about \d+ s\n", done.stderr)
    assert not list(tmp_path.iterdir())


def test_a_dry_run_warns_of_what_cannot_fit(steptune):
    done = steptune("run", "gemm", "m=1m", "n=1m", "k=128", "--dry-run", "--gpu", "h100")
    assert re.search(r"warning: 9 will be out_of_memory, such as gemm .*cannot fit", done.stderr)


def test_a_dry_run_gives_the_reason_for_what_is_unsupported(steptune):
    done = steptune("run", *GEMM, "precision=bf16", "variant=hopper", "--dry-run", "--gpu", "a100")
    assert re.search(r"warning: 1 will be unsupported: gemm .*does not run on", done.stderr)


def test_a_dry_run_counts_no_time_for_what_the_cpu_will_skip(steptune):
    sweep = ["run", "gemm", "m=8,12k", "n=12k", "k=12k", "precision=bf16", "--device", "cpu"]
    small = steptune(*sweep[:2], "m=8", *sweep[3:], "--dry-run").stderr
    totals, warning = steptune(*sweep, "--dry-run").stderr.splitlines()
    assert totals.split("about")[1] == small.splitlines()[0].split("about")[1]
    assert warning.startswith("warning: 1 will be skipped: gemm m=12288 ")


def test_list_describes_what_run_accepts(steptune):
    catalog = json.loads(steptune("list", "--json").stdout)
    assert "regime" in [key["name"] for key in catalog["measure_keys"]]
    for op in catalog["ops"]:
        assert op["name"] in steptune("list").stdout
        text = steptune("list", op["name"]).stdout
        assert op["operands"]
        for entry in op["shape_keys"] + op["variants"] + op["operands"]:
            assert f" {entry['name']}" in text
        defaults = [
            f"{key['name']}={key['default']}"
            for key in op["shape_keys"] + op["recipe_keys"]
            if not key["required"]
            and key["default"] != ""
            and f" {key['name']}=" not in f" {op['example']}"
        ]
        sweep = ["run", op["name"], *op["example"].split(), "--dry-run", "--device", "cpu"]
        assert steptune(*sweep, *defaults).stdout == steptune(*sweep).stdout


def test_list_gives_types_ranges_and_where_keys_act(steptune):
    (op,) = json.loads(steptune("list", "linear", "--json").stdout)["ops"]
    keys = {key["name"]: key for key in op["shape_keys"] + op["recipe_keys"]}
    assert (keys["tokens"]["required"], keys["tokens"]["least"]) == (True, 1)
    assert keys["bias"]["default"] is True
    assert "block" in keys["scaling"]["values"]
    assert keys["amax_history"]["precisions"] == ["fp8"]
    assert keys["hadamard"]["precisions"] == ["nvfp4"]
    assert "role" not in steptune("list", "gemm", "--json").stdout


def test_list_shows_what_turning_on_a_key_adds(steptune):
    ops = {op["name"]: op for op in json.loads(steptune("list", "--json").stdout)["ops"]}
    tensors = {each["name"]: each for each in ops["ln_mlp"]["operands"]}
    assert tensors["x"]["with"] == ""
    assert tensors["dsum"]["with"] == "residual=true"
    assert tensors["lora_b2"]["with"] == "lora_rank=1"
    assert tensors["lora_b2"]["example_shape"] == [4096, 1]
    norm = steptune("list", "norm").stdout
    assert re.search(r"hadamard +true +true, false +nvfp4", norm)
    assert re.search(r"y_t +forward output +\[4096, 32768\] +transposed=true precision=fp8", norm)


def test_doctor_passes_where_a_run_would_work(steptune, device, tmp_path):
    (tmp_path / "file").touch()
    done = steptune("doctor", "--device", device, env={"STEPTUNE_CACHE": tmp_path / "file/cache"})
    assert re.search(r"kernel cache +absent .*STEPTUNE_CACHE", done.stdout)
    assert re.search(r"trial +ok", done.stdout)


def test_compile_lists_each_kernel_once(steptune, nvrtc):
    sweep = ["gemm", "m=4096,8192", "n=4096", "k=4096", "precision=bf16", "variant=hopper"]
    done = steptune("compile", *sweep, "tile_n=128", "cluster=1", "stages=3,4", "--arch", "sm_90a")
    heading, *kernels = (line.split() for line in done.stdout.splitlines())
    assert heading == ["kernel", "registers", "shared", "stack", "spills", "products", "macros"]
    assert [kernel[5] for kernel in kernels] == ["wgmma.bf16"] * 2
    assert ["stages=3" in kernel for kernel in kernels] == [True, False]
    assert 0 < int(kernels[0][1]) < 256
    assert 0 < int(kernels[0][2]) < int(kernels[1][2])


def test_compile_only_mentions_what_is_unsupported(steptune):
    sweep = [*GEMM, "precision=bf16", "--arch", "sm_80"]
    assert "unsupported: gemm" in steptune("compile", *sweep, "variant=hopper,cublaslt").stderr
    assert "nothing was compiled" in steptune("compile", *sweep, "variant=hopper", check=1).stderr


@pytest.mark.parametrize(
    ("variant", "fault"),
    [
        ("spills", r"spills [1-9]\d* bytes"),
        ("serialises", r"\(C75\d\d\)"),
        ("hoards", "needs 233472 bytes of shared memory, and sm_90a has 232448"),
    ],
)
def test_compile_fails_a_flawed_kernel_even_from_the_cache(
    steptune, nvrtc, tmp_path, variant, fault
):
    sweep, cache = [*GEMM, f"variant=right,{variant}"], {"STEPTUNE_CACHE": tmp_path / "cache"}
    for _ in range(2):
        done = steptune("compile", *sweep, binary="steptune-planted", env=cache, check=1)
        assert re.search(rf"^planted.cu: planted_flaw \({variant}=1\): {fault}", done.stderr, re.M)
        assert "1 of 2 kernels failed" in done.stderr
        assert list((tmp_path / "cache").iterdir())


def test_compile_fails_a_default_tuning_that_does_not_fit(steptune, nvrtc):
    sweep = ["compile", *GEMM, "variant=right,bloats"]
    done = steptune(*sweep, binary="steptune-planted", check=1)
    assert re.search(r"^too large: gemm .* variant=bloats: ", done.stderr, re.M)
    assert "unsupported: " in steptune(*sweep, "microseconds=1", binary="steptune-planted").stderr


def test_compile_fails_with_the_compilers_message(steptune, nvrtc):
    done = steptune("compile", *GEMM, "variant=broken", binary="steptune-planted", check=1)
    assert "error" in done.stderr
    assert "1 of 1 kernel failed" in done.stderr


def test_selftest_passes(steptune):
    done = steptune("selftest", "quantize", "--quick", "--device", "cpu")
    assert re.fullmatch(r"selftest passed on cpu: \d+ ok\n", done.stdout)
    assert "gemm" not in done.stderr


def test_selftest_fails_a_wrong_variant(steptune):
    done = steptune("selftest", "linear", "--device", "cpu", binary="steptune-planted", check=1)
    assert re.match(r"FAILED: linear .* variant=paced: wrong: ", done.stdout)
    assert "selftest failed on cpu" in done.stdout


def test_selftest_names_each_failure_and_goes_on(steptune, device):
    done = steptune("selftest", "gemm", "--device", device, binary="steptune-planted", check=1)
    assert sorted(
        re.findall(r"^(FAILED.*): gemm .* variant=(\w+): (\w+): ", done.stdout, re.M)
    ) == [
        ("FAILED", "broken", "compile_error"),
        ("FAILED", "crashes", "crashed"),
        ("FAILED", "miscomputes_tile", "wrong"),
        ("FAILED, no variant ran it", "tramples", "unsupported"),
    ]
    assert done.stdout.endswith(": 2 ok, 1 unsupported, 1 wrong, 1 compile_error, 1 crashed\n")
    assert "4 checks failed" in done.stderr


def test_a_mistyped_architecture_is_answered_with_the_nearest(steptune):
    done = steptune("compile", "gemm", "m=8", "n=8", "k=8", "--arch", "sm_90b", check=2)
    assert 'did you mean "sm_90a"' in done.stderr

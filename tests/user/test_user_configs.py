"""The `kernels` block, as far as it goes without a GPU."""

import json
import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/kernel/my_gemm.yaml"
SHAPE = ["m=100", "n=72", "k=64"]

CONFIG = """\
kernels:
  - name: mine
    op: gemm
    precision: bf16
    source: my_gemm.cu
    entry: my_gemm
    arguments: [a, b, c, m, n, k]
    tuning: {BM: [64, 128], BN: [64, 128, 256]}   # macros in the source
    require: ["BM * BN <= 16384", "k % 32 == 0"]
    grid: ["ceil_div(m, BM)", "ceil_div(n, BN)"]
    block: 256
    shared_bytes: "(BM + BN) * 64"
    zero: [c]                                      # cleared inside the timed region
"""
SOURCE = (
    "__global__ void my_gemm(const short *a, const short *b, short *c, int m, long n, int k) {}\n"
)


@pytest.fixture
def write(tmp_path):
    """Writes files under the config's folder, which is not the working directory."""

    def write_file(name, text, encoding="utf-8"):
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))

    write_file("mine.yaml", CONFIG)
    write_file("my_gemm.cu", SOURCE)
    return write_file


@pytest.fixture
def preview(steptune, write):
    def run(*words, check=0):
        return steptune(
            "run", "project/mine.yaml", *SHAPE, *words, "--dry-run", "--gpu", "h100", check=check
        )

    return run


@pytest.fixture
def compile_mine(steptune, write, nvrtc):
    def run(*words, config="project/mine.yaml", check=0):
        return steptune(
            "compile", config, *SHAPE, "variant=mine", "precision=bf16", *words, check=check
        )

    return run


def test_it_is_listed_beside_ours_in_its_own_precision(preview):
    names = preview().stdout.splitlines()
    assert "gemm m=100 n=72 k=64 precision=fp8 variant=hopper" in names
    assert [name for name in names if "mine" in name] == [
        "gemm m=100 n=72 k=64 precision=bf16 variant=mine"
    ]
    assert "does not list the precision fp8" in preview("precision=fp8", "variant=MINE").stderr


def test_its_tunings_are_swept(preview):
    done = preview("precision=bf16", "variant=mine", "bm=64,128", "tuning.BN=256")
    assert [name.split("mine ")[1] for name in done.stdout.splitlines()] == [
        "BM=64 BN=256",
        "BM=128 BN=256",
    ]
    assert "BM=128 BN=256 (mine requires BM * BN <= 16384)" in done.stderr
    assert "BM must be one of 64, 128" in preview("BM=32", check=2).stderr


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("name: mine", "name: Hopper", 2, "gemm has a variant named Hopper already"),
        ("name: mine", "name: my kernel", 2, "letters, digits"),
        ("op: gemm", "op: gem", 3, 'did you mean "gemm"'),
        ("bf16", "fp4", 4, 'did you mean "nvfp4"'),
        ("my_gemm.cu", "gone.cu", 5, "gone.cu from the config's folder: No such file"),
        ("my_gemm.cu", ".", 5, "Is a directory"),
        ("    entry: my_gemm\n", "", 2, 'a kernel needs "entry"'),
        ("arguments", "argument", 7, 'did you mean "arguments"'),
        ("[a, b,", "[a_pack, b,", 7, 'did you mean "a_packed"'),
        ("[a, b,", "[a + 1, b,", 7, "a is no number"),
        ("[a, b,", "[a.pich, b,", 7, 'did you mean "pitch"'),
        ("[a, b,", "[workspace, b,", 7, 'give the kernel a "workspace"'),
        ("BM: [64, 128]", "K: [64, 128]", 8, '"K" already has a meaning for gemm'),
        ("BM: [64, 128]", "BM: [64, big]", 8, '"big" is neither a whole number'),
        ("BM: [64, 128]", "BM: []", 8, "BM needs a value"),
        ("k % 32", "k % 0", 9, "division by zero"),
        ("k % 32 == 0", "layout == tt", 9, 'unknown layout "tt"'),
        ("(n, BN)", "(n, BNN)", 10, 'did you mean "BN"'),
        ('"ceil_div(m, BM)"', "ceil_div(m, BM)", 10, "quote an expression that has a comma"),
        ("block: 256", "block: [1, 1, 1, 1]", 11, "block takes at most 3 values"),
        ("zero: [c]", "zero: [cc]", 13, 'did you mean "c"'),
        ("zero: [c]", "include: [gone]", 13, "include: cannot read gone"),
        ("zero: [c]", "version: 2", 13, "reads kernels of version 1, not 2"),
        ("zero: [c]", "backward: {entry: f, grid: 1, block: 1}", 13, "gemm has no backward"),
        ("zero: [c]", "forward: {entry: f, grid: 1, block: 1}", 6, "belongs in a launch"),
        ("zero: [c]", "tensor_maps: {map: {operand: a}}", 13, 'map needs "box"'),
        ("kernels:\n", CONFIG, 14, "two kernels of gemm are named mine"),
    ],
)
def test_a_mistake_is_refused_with_its_line(preview, write, right, wrong, line, words):
    write("mine.yaml", CONFIG.replace(right, wrong))
    message = preview(check=2).stderr
    assert f"project/mine.yaml:{line}: " in message
    assert words in message


def test_on_the_cpu_it_is_left_out_or_unsupported(steptune, write, read_csv):
    sweep = ["run", "project/mine.yaml", *SHAPE, "precision=bf16", "--device", "cpu"]
    assert "mine" not in steptune(*sweep, "--dry-run").stdout
    steptune(*sweep, "variant=mine,reference", "BM=128", "-o", "out")
    mine, reference = read_csv("out/results.csv")
    assert (mine["status"], reference["status"]) == ("unsupported", "ok")
    assert mine["message"] == "variant mine does not run on cpu"


def test_resuming_notices_a_changed_file_or_definition(steptune, write):
    write("my_gemm.cu", '\n\n#include "tile.h"\n' + SOURCE)
    write("tile.h", "// one")
    sweep = [*SHAPE, "precision=bf16", "--device", "cpu", "-o", "out"]
    steptune("run", "project/mine.yaml", *sweep)
    steptune("run", "out/run.json", *sweep, "--resume")
    steptune("run", "project/mine.yaml", *sweep, "--resume")
    write("mine.yaml", CONFIG.replace("block: 256", "block: 128"))
    done = steptune("run", "project/mine.yaml", *sweep, "--resume", check=2)
    assert "the definition of kernel mine has changed" in done.stderr
    write("tile.h", "// two")
    done = steptune("run", "project/mine.yaml", *sweep, "--resume", check=2)
    assert "the source of kernel mine has changed" in done.stderr


def test_the_worked_example_compiles_without_spills(compile_mine):
    done = compile_mine(config=EXAMPLE)
    assert re.search(
        r"my_gemm +\d+ +110592 +0 +0 +wmma.bf16 +BM=128 BN=128 BK=64 STAGES=3", done.stdout
    )


def test_headers_are_found_as_a_compiler_finds_them_and_travel(
    steptune, compile_mine, write, tmp_path
):
    write("mine.yaml", CONFIG + "    include: library\n")
    write(
        "my_gemm.cu",
        '#include "util.h"\n#include <deep/tile.h>\nstatic_assert(sizeof(Near) + FAR == 3);\n'
        + SOURCE,
    )
    write("util.h", "#pragma once\r\nstruct Near {};  // é\r\n", "utf-16")
    write("library/deep/tile.h", '#include "util.h"\n#include "../../util.h"\n')
    write("library/deep/util.h", "#define FAR 2")
    (tmp_path / "util.h").write_text("#error the working directory is no include folder")
    assert re.search(r"my_gemm +[1-9]\d* +8192 +0 +0 +- +BM=64 BN=64", compile_mine().stdout)

    steptune("run", "project/mine.yaml", *SHAPE, "precision=bf16", "--device", "cpu", "-o", "out")
    (kernel,) = json.loads((tmp_path / "out/run.json").read_text())["config"]["kernels"]
    assert list(kernel["files"]) == [
        "my_gemm.cu",
        "util.h",
        "library/deep/tile.h",
        "library/deep/util.h",
    ]
    write("library/deep/util.h", "#define FAR 3")
    assert "static assertion failed" in compile_mine(check=1).stderr
    compile_mine(config="out/run.json")


def test_the_usual_headers_compile(compile_mine, write):
    headers = """cstdint stdint.h cstddef cfloat climits cmath math.h cstdio cassert algorithm
    limits type_traits utility cuda.h cuda_runtime.h cuda_bf16.h cuda_fp16.h cuda_fp8.h mma.h
    cooperative_groups.h"""
    body = """
    __device__ float use(std::uint32_t x, uintptr_t y, std::size_t z, CUtensorMap *,
                         __nv_fp8_e4m3 code) {
        static_assert(std::is_same_v<std::int64_t, int64_t> && INT_MAX == INT32_MAX);
        static_assert(INFINITY > DBL_MAX && FLT_EPSILON > FLT_MIN);
        assert(x);
        return std::max(-INFINITY, FLT_MAX) + std::numeric_limits<float>::min() +
               std::exp(float(code)) + M_PI;
    }
    """
    write("my_gemm.cu", "".join(f"#include <{name}>\n" for name in headers.split()) + body + SOURCE)
    compile_mine()


def test_a_compile_error_shows_its_file_and_line_past_any_warnings(compile_mine, write):
    warnings = "".join(f"__device__ void f{i}() {{ int unused; }}\n" for i in range(50))
    write("my_gemm.cu", warnings + '#include "tile.h"\n' + SOURCE)
    write("tile.h", "\n\nconstexpr int size = BQ;\n")
    assert 'tile.h(3): error: identifier "BQ" is undefined' in compile_mine(check=1).stderr


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{__shared__ short s[1 << 20]; s[m] = *a; *c = s[n];}", "uses too much shared data"),
        ('{asm("no.such.thing;");}', "Not a name of any known instruction"),
        ("{ if (m) {}", 'it ends before a "}"'),
    ],
)
def test_errors_without_a_line_are_explained_too(compile_mine, write, body, words):
    write("my_gemm.cu", SOURCE.replace("{}", body))
    assert words in compile_mine(check=1).stderr


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("entry: my_gemm", "entry: my_gem", 'identifier "my_gem" is undefined'),
        ("m, n, k]", "m, n]", 'my_gemm has 6 parameters, but "arguments" lists 5'),
        ("c, m,", "m, c,", "parameter 3 of my_gemm: it is a pointer of 8 bytes, but its argument"),
    ],
)
def test_compile_checks_the_entry_and_its_arguments(compile_mine, write, right, wrong, words):
    write("mine.yaml", CONFIG.replace(right, wrong))
    assert words in compile_mine(check=1).stderr

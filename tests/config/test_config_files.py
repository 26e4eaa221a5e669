"""Configs as the program reads them, seen through `run --dry-run`."""

import itertools
import json
import random
import re
import resource
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def names(steptune):
    def dry_run(*words, gpu="h100"):
        return steptune("run", *words, "--dry-run", "--gpu", gpu).stdout.splitlines()

    return dry_run


def random_axis(rng):
    """A size as a config holds it, and the values that it stands for."""
    start, count = rng.choice([16, 48, 1024]), rng.randint(1, 3)
    kind = rng.choice(["one", "list", "step", "times"])
    if kind == "step":
        last = start + 16 * (count - 1)
        axis = {"from": start, "to": last + rng.randrange(16), "step": 16}
        return axis, list(range(start, last + 1, 16))
    if kind == "times":
        values = [start * 3**i for i in range(count)]
        return {"from": start, "to": values[-1], "times": 3}, values
    values = [rng.choice([32, 64, 2048]) for _ in range(count)]
    return (values[0], values[:1]) if kind == "one" else (values, values)


def random_sweep(rng):
    """A gemm sweep, and the names of its candidates."""
    (m, ms), (n, ns) = random_axis(rng), random_axis(rng)
    cases = [random_axis(rng) for _ in range(rng.randint(1, 2))]
    precisions = rng.sample(["bf16", "fp8", "nvfp4"], rng.randint(1, 3))
    scalings = rng.sample(["tensor", "row", "block"], rng.randint(1, 3))
    stages = rng.sample([2, 3, 4], rng.randint(1, 2))
    sweep = {
        "op": "gemm",
        "m": m,
        "n": n,
        "cases": [{"k": k} for k, _ in cases],
        "precision": precisions,
        "scaling": scalings,
        "tuning": {"stages": stages},
    }
    ks = [k for _, values in cases for k in values]
    variants = ["cublaslt"]
    variants += [f"{name} stages={count}" for name in ("hopper", "portable") for count in stages]
    expected = set()
    for *shape, precision, scaling, variant in itertools.product(
        ms, ns, ks, precisions, scalings, variants
    ):
        recipe = f" scaling={scaling}" if precision == "fp8" and scaling != "tensor" else ""
        case = "gemm m={} n={} k={}".format(*shape)
        expected.add(f"{case} precision={precision}{recipe} variant={variant}")
    return sweep, expected


def untidy_yaml(value, rng, indent=""):
    """Block YAML, with keys in any order and each word and number spelt at random."""
    if isinstance(value, dict):
        return "".join(
            f"\n{indent}{rng.choice([key, key.upper()])}: {untidy_yaml(item, rng, indent + '  ')}"
            for key, item in rng.sample(list(value.items()), len(value))
        )
    if isinstance(value, list):
        return "".join(f"\n{indent}- {untidy_yaml(item, rng, indent + '  ')}" for item in value)
    if isinstance(value, int):
        return rng.choice([f"{value:_}", f"'{value}'", f"{value}.0", f"{value / 1024}k"])
    return rng.choice([value, value.upper(), f'"{value}"  # note'])


@pytest.mark.parametrize("seed", range(20))
def test_yaml_and_json_mean_what_the_axes_say(names, tmp_path, seed):
    rng = random.Random(seed)
    sweeps, expected = zip(*(random_sweep(rng) for _ in range(2)), strict=True)
    config = {"sweeps": list(sweeps)}
    (tmp_path / "c.json").write_text(json.dumps(config, indent=rng.choice([None, 2, "\t"])))
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
    text = untidy_yaml(config, rng).replace("\n", rng.choice(["\n", "\r\n"]))
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))

    listed = names("c.json")
    assert names("c.yaml") == listed
    assert sorted(listed) == sorted(set.union(*expected))
    cases = [case for case, _ in itertools.groupby(name.split(" precision")[0] for name in listed)]
    assert len(cases) == len(set(cases))


def test_a_name_selects_its_own_candidate(names):
    for name in names("linear", "tokens=64", "in_features=128", "out_features=256", "pass=fwd"):
        assert names(*name.split()) == [name]


def test_a_bad_config_is_exit_code_2_with_its_line(steptune, tmp_path):
    (tmp_path / "c.yaml").write_text("op: gemm\nm: 64\nn: 64\nk: 64\nprecison: fp8\n")
    done = steptune("run", "c.yaml", "-o", "out", check=2)
    assert 'c.yaml:5: unknown key "precison"; did you mean "precision"?' in done.stderr
    assert done.stdout == ""
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("[" * 2**23, "64 levels"),
        ("a: " + "[" * 2**23, "64 levels"),
        ("[" + "1," * 2**21 + "]", "1000000 nodes"),
        ("{op: gemm, m: &r {from: 1, to: 1e6, step: 1}, n: *r, k: *r}", "1000000 in a run"),
    ],
    ids=["deep json", "deep yaml", "many nodes", "large product"],
)
def test_a_limit_is_met_in_little_time_and_memory(build, tmp_path, text, limit):
    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    (tmp_path / "c.yaml").write_text(text)
    command = [build / "steptune", "run", tmp_path / "c.yaml", "--dry-run", "--gpu", "h100"]
    done = subprocess.run(command, preexec_fn=confine, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert f"limit of {limit}" in done.stderr


def test_the_manuals_examples_are_valid(names, tmp_path):
    manual = (ROOT / "docs/config.md").read_text()
    examples = re.findall(r"```(yaml|json)\n(.*?)```", manual, re.DOTALL)
    assert examples
    for language, text in examples:
        (tmp_path / f"c.{language}").write_text(text)
        assert names(f"c.{language}")


def warnings_of(steptune, *words):
    done = steptune("run", *words, "--dry-run", "--gpu", "h100")
    return [line for line in done.stderr.splitlines() if line.startswith("warning")]


def test_an_override_that_leaves_out_sweeps_says_so_once(steptune, tmp_path):
    (tmp_path / "mixed.yaml").write_text(
        "- {op: gemm, m: 64, n: 64, k: 64}\n"
        "- {op: quantize, rows: 64, cases: [{cols: 64}, {cols: 128}]}\n"
    )
    assert warnings_of(steptune, "mixed.yaml", "precision=bf16") == [
        "warning: precision=bf16 leaves out every sweep of quantize, which has no such precision"
    ]
    assert "sweep of gemm" in warnings_of(steptune, "mixed.yaml", "variant=tiled")[0]
    assert warnings_of(steptune, "mixed.yaml", "precision=bf16,fp8") == []
    compiled = steptune("compile", "mixed.yaml", "precision=bf16", "variant=cublaslt")
    assert "leaves out every sweep of quantize" in compiled.stderr


@pytest.mark.parametrize(
    ("others", "override", "key"),
    [
        (["precision=bf16"], "scaling=row", "scaling"),
        (["scaling=block"], "fast_accum=true", "fast_accum"),
        (["variant=cublaslt"], "stages=3", "stages"),
        (["variant=cublaslt"], "tuning.stages=3", "stages"),
        (["variant=cublaslt"], "tuning={stages: 3}", "stages"),
    ],
)
def test_an_override_that_applies_to_nothing_says_so(steptune, others, override, key):
    sweep = ["gemm", "m=256", "n=256", "k=256", "regime=burst", "pass=fwd", override]
    assert warnings_of(steptune, *sweep) == []
    assert warnings_of(steptune, *sweep, *others) == [
        f"warning: {override} is ignored: {key} applies to none of the candidates"
    ]


def test_a_run_json_is_a_config(steptune, read_csv):
    steptune("run", "gemm", "m=8,9", "n=8", "k=8", "scaling=row", "--device", "cpu", "-o", "old")
    steptune("run", "old/run.json", "--device", "cpu", "-o", "new")
    old, new = ([row["name"] for row in read_csv(f"{run}/results.csv")] for run in ("old", "new"))
    assert len(old) == 6 and new == old

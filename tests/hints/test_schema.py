"""The schema of a config, held against a validator and against steptune's own reader."""

import json
import re
import subprocess
from pathlib import Path

import pytest

jsonschema = pytest.importorskip("jsonschema")
yaml = pytest.importorskip("yaml")

ROOT = Path(__file__).resolve().parents[2]
GEMM = "op: gemm, m: 64, n: 64, k: 64"
ATTENTION = "op: attention, seq: 64, heads: 2, head_dim: 64"
LAUNCH = "entry: f, grid: 1, block: 32"
KERNEL = "name: mine, op: gemm, source: a.cu"
MINE = f"kernels: [{{{KERNEL}, {LAUNCH}, tuning: {{BM: [1, 2], stages: [99]}}}}]"


def validator_of(program):
    return jsonschema.Draft7Validator(json.loads(subprocess.check_output([program, "schema"])))


@pytest.fixture(scope="module")
def validator(build):
    return validator_of(build / "steptune")


@pytest.fixture
def read(steptune, tmp_path):
    """What steptune itself makes of a config."""
    (tmp_path / "a.cu").write_text("__global__ void f() {}")
    header = json.dumps({"a": {"dtype": "BF16", "shape": [64, 64], "data_offsets": [0, 8192]}})
    start = len(header).to_bytes(8, "little") + header.encode()
    (tmp_path / "a.safetensors").write_bytes(start + bytes(8192))

    def run(text):
        (tmp_path / "a.yaml").write_text(text)
        return steptune("run", "a.yaml", "--dry-run", "--gpu", "h100", check=None)

    return run


def test_it_is_a_schema_whose_references_all_lead_somewhere(validator):
    validator.check_schema(validator.schema)
    used = re.findall(r'"#/definitions/([^"]+)"', json.dumps(validator.schema))
    assert set(used) == set(validator.schema["definitions"])


def published_configs():
    for folder in ("configs", "examples", "tests"):
        for path in sorted((ROOT / folder).rglob("*.yaml")):
            # Seeds are odd on purpose, and axolotl's configs have a format of their own.
            if not {"seeds", "axolotl"} & set(path.relative_to(ROOT).parts):
                yield path, yaml.safe_load(path.read_text())
    for path in sorted(ROOT.glob("results/h100/*/run.json")):
        yield path, json.loads(path.read_text())["config"]
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for text in re.findall(r"```(?:yaml|json)\n(.*?)```", path.read_text(), re.DOTALL):
            if re.search(r'^({")?(op|sweeps|kernels)"?:', text, re.MULTILINE):
                yield path, yaml.safe_load(text)


def test_every_published_config_is_valid(validator):
    configs = list(published_configs())
    assert {path.suffix for path, _ in configs} == {".yaml", ".json", ".md"}
    assert [str(path) for path, config in configs if not validator.is_valid(config)] == []


def test_every_key_takes_its_listed_values_and_nothing_beyond_its_range(validator, steptune):
    for op in json.loads(steptune("list", "--json").stdout)["ops"]:
        tunings = [key for variant in op["variants"] for key in variant["tuning_keys"]]
        keys, sweep = op["shape_keys"] + op["recipe_keys"], {"op": op["name"]}
        for scope, key in [("", key) for key in keys] + [("tuning.", key) for key in tunings]:
            values = [*key.get("values", []), key.get("least"), key.get("most"), key["default"]]
            sweep[scope + key["name"]] = [each for each in values if each is not None] or "auto"
        validator.validate(sweep)
        beyond = {key["name"]: 2 * key["most"] + 1 for key in keys if "most" in key}
        errors = validator.iter_errors({"op": op["name"], **beyond})
        assert {error.path[0] for error in errors} == set(beyond)


@pytest.mark.parametrize(
    "text",
    [
        "{op: gemm, m: [1k, [8_192], {from: 1, to: 2k, times: 64}], n: '64', k: 6.4e1}",
        f"{{{GEMM}, name: 7, version: 1, measure: {{verify: 'no', timeout: 0.5}}, defaults: }}",
        f"{{{GEMM}, stages: auto, tuning.tile_n: 128, tuning: {{tile_m: [auto, 128]}}}}",
        f"{{{GEMM}, fast_accum: [true, forward], x-note: a, $schema: b}}",
        f"{{{GEMM}, data: [zeros, a.safetensors, {{file: a.safetensors, name: b}}]}}",
        f"{{{ATTENTION}, dkdv_scratch_bf16: true, packed: [32+32, 64]}}",
        f"[{{{GEMM}}}, [{{{GEMM}}}]]",
        f"{{cases: [{{{GEMM}}}, {{{ATTENTION}}}]}}",
        f"{{defaults: {{{GEMM}, variant: [cublaslt, fused], causal: true}}, sweeps: [{{m: 8}}]}}",
        "{op: [softmax, quantize], rows: 64, cols: 64}",
        f"{{x-a: &a {{{GEMM}}}, sweeps: {{<<: *a, m: 8}}}}",
        f"{{{MINE}, {GEMM}, variant: mine, BM: [1, 2], tuning: {{stages: 99}}}}",
        f"{{{GEMM}, kernels: {{{KERNEL}, forward: [{{{LAUNCH}}}], workspace: m * 4, require: }}}}",
    ],
)
def test_both_accept(validator, read, text):
    done = read(text)
    assert done.returncode == 0, done.stderr
    validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "words",
        "{op: gem}",
        "{op: gemm, m: 0, n: 64, k: 64}",
        "{op: gemm, m: 1.5, n: 64, k: 64}",
        "{op: gemm, m: many, n: 64, k: 64}",
        "{op: gemm, m: [], n: 64, k: 64}",
        "{op: gemm, m: {from: 1, to: 9}, n: 64, k: 64}",
        "{op: gemm, m: {from: 1, to: 9, step: 1, times: 2}, n: 64, k: 64}",
        f"{{{GEMM}, precison: fp8}}",
        f"{{{GEMM}, precision: [fp8, fp4]}}",
        f"{{{GEMM}, causal: true}}",
        f"{{{GEMM}, pass: bwd}}",
        f"{{{GEMM}, variant: mine}}",
        f"{{{GEMM}, data: a.npy}}",
        f"{{{GEMM}, regime: burst}}",
        f"{{{GEMM}, version: 2}}",
        f"{{{GEMM}, tuning: {{stage: 3}}}}",
        f"{{{GEMM}, tuning: {{stages: 99}}}}",
        f"{{{GEMM}, measure: {{regime: [burst, sustained]}}}}",
        f"{{{GEMM}, measure: {{regim: burst}}}}",
        f"{{{GEMM}, defaults: {{precison: fp8}}}}",
        f"{{{GEMM}, cases: [{{causal: true}}]}}",
        f"{{{GEMM}, cases: [{{cases: [{{m: 8}}]}}]}}",
        f"{{{ATTENTION}, causal: perhaps}}",
        f"{{sweeps: [{{{GEMM}, measure: {{}}}}]}}",
        f"{{sweeps: [{{{GEMM}}}], precision: fp8}}",
        f"{{sweeps: [{{{GEMM}}}], op: gemm}}",
        f"{{{MINE}, {GEMM}, precison: fp8}}",
        f"{{{GEMM}, kernels: [{{{KERNEL}}}]}}",
        f"{{{GEMM}, kernels: [{{{KERNEL}, {LAUNCH}, shared: 1}}]}}",
        f"{{{GEMM}, kernels: [{{{KERNEL}, {LAUNCH}, tuning: {{BM: [wide]}}}}]}}",
        f"{{{GEMM}, kernels: [{{{KERNEL}, forward: {{entry: f}}}}]}}",
    ],
)
def test_both_refuse(validator, read, text):
    assert read(text).returncode == 2
    assert not validator.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("{sweeps: [], zzz: 1}", ["else", "else", "else"]),
        ("{op: gemm, m: {from: 1, zzz: 1}, n: 1, k: 1}", ["definitions", "range"]),
        (f"{{kernels: {{{KERNEL}, zzz: 1}}}}", ["definitions", "kernels", "anyOf", 0]),
        (f"{{kernels: {{{KERNEL}, forward: {{zzz: 1}}}}}}", ["definitions", "launch"]),
    ],
)
def test_it_has_the_readers_keys_where_no_table_lists_them(validator, read, text, path):
    valid = re.search(r"\(valid: (.*?)\)", read(text).stderr)[1].split(", ")
    mapping = validator.schema
    for step in path:
        mapping = mapping[step]
    assert set(mapping["properties"]) - {"op"} == set(valid) - {"op"}


def test_a_new_op_with_scoped_keys_is_described(build):
    validator = validator_of(build / "tests/hints/steptune-scoped")
    assert validator.is_valid({"op": "newcomer", "depth": 9, "mixer.precision": ["fp8"]})
    for wrong in [{"depth": 10}, {"mixer.precision": "fp4"}, {"precision": "fp8"}, {"secret": 1}]:
        assert not validator.is_valid({"op": "newcomer", **wrong})
    help = validator.schema["definitions"]["key.mixer.precision"]["description"]
    assert help == "of the mixer alone (default: bf16)"

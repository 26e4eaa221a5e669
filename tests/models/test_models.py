"""Built-in models, config.json files, and the shapes that they give the ops."""

import json
from pathlib import Path

import pytest

SEEDS = Path(__file__).resolve().parents[1] / "fuzz/seeds/models"
STEP = ["batch=1", "seq=8", "layers=1", "precision=bf16"]
SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 32, "vocab_size": 8}
SIZES = "+layers:2+hidden:64"


@pytest.fixture
def save(tmp_path):
    def write(members, encoding="utf-8"):
        (tmp_path / "config.json").write_text(json.dumps(members, indent=1), encoding=encoding)
        return "model=config.json"

    return write


def test_parameter_counts_are_the_published_ones(steptune):
    models = json.loads(steptune("list", "--json").stdout)["models"]
    counts = {model["name"]: model["parameters"] for model in models}
    assert counts["qwen3.5-4b"] == 4_205_751_296
    assert counts["qwen3.5-9b"] == 8_953_803_264
    assert counts["llama-3.1-8b"] == 8_030_261_248
    assert counts["llama-3.1-70b"] == 70_553_706_496
    assert counts["llama-3.1-405b"] == 405_853_388_800
    assert counts["gpt2"] == 124_439_808


def test_a_file_that_equals_a_built_in_model_has_its_name(dry_run):
    files = ",".join(str(SEEDS / f"{name}.json") for name in ["llama", "hybrid", "gpt2"])
    names, _ = dry_run("step", f"model={files},TINY", *STEP)
    assert [name["model"] for name in names] == ["tiny", "tiny-hybrid", "tiny-gpt2"]


@pytest.mark.parametrize(
    ("members", "name"),
    [
        ({"model_type": "llama"}, f"llama{SIZES}+vocab:8+head_dim:2"),
        ({"model_type": "mistral"}, f"mistral{SIZES}+vocab:8+head_dim:2"),
        (
            {"model_type": "mistral", "sliding_window": None, "num_key_value_heads": None},
            f"llama{SIZES}+ffn:14336+vocab:8+head_dim:2",
        ),
        ({"model_type": "qwen2", "sliding_window": 7}, f"qwen2{SIZES}+vocab:8+head_dim:2"),
        (
            {"model_type": "qwen3", "use_sliding_window": True, "max_window_layers": 0},
            f"qwen3{SIZES}+vocab:8+window:4096",
        ),
        (
            {"model_type": "qwen3", "rope_theta": 5, "rope_parameters": {"rope_theta": 1e20}},
            f"qwen3{SIZES}+vocab:8+theta:1e20",
        ),
        (
            {"model_type": "qwen3", "rope_scaling": {"type": "linear", "factor": 2}},
            f"qwen3{SIZES}+vocab:8+rope_factor:2",
        ),
        (
            {"model_type": "qwen3", "rope_scaling": {"rope_type": "yarn", "factor": 2}},
            f"qwen3{SIZES}+vocab:8",
        ),
        (
            {"model_type": "qwen3_5_text", "full_attention_interval": 2},
            f"qwen3.5{SIZES}+vocab:8+heads:32+attention_interval:2",
        ),
        (
            {"model_type": "gpt2", "n_inner": 9, "tie_word_embeddings": False},
            f"gpt2{SIZES}+ffn:9+vocab:8+heads:32+kv_heads:32+head_dim:2+tied:false",
        ),
    ],
)
def test_absent_members_take_the_defaults_of_transformers(dry_run, save, members, name):
    nested = {"model_type": "llava", "text_config": SMALL | members}
    assert dry_run("step", save(nested, "utf-16"), *STEP)[0][0]["model"] == name
    assert len(dry_run("step", f"{save(SMALL | members)},{name}", *STEP)[0]) == 1


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"model_type": "qwen3_moe", "num_experts": 128}, "mixture of experts (num_experts)"),
        ({"num_local_experts": 8}, "mixture of experts"),
        ({"model_type": "mamba2"}, "Mamba"),
        ({"model_type": "deepseek_v3", "kv_lora_rank": 512}, "latent attention"),
        ({"model_type": "gemma2", "attn_logit_softcapping": 50.0}, "soft-capping"),
        ({"model_type": "gemma3_text"}, "sandwich norms"),
        ({"model_type": "gpt2", "add_cross_attention": True}, "cross-attention"),
        ({"model_type": "bert"}, 'model_type "bert"'),
        ({"model_type": None}, "no model_type"),
        ({"intermediate_size": [8, 16]}, "layers that differ"),
        ({"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 1}, "differ"),
        (
            {"model_type": "qwen3_5", "layer_types": ["full_attention", "linear_attention"]},
            "differ",
        ),
        ({"model_type": "qwen3_5", "layer_types": ["full_attention"]}, "has 1 entries"),
        ({"model_type": "qwen3_5", "linear_conv_kernel_dim": 3}, "linear_conv_kernel_dim"),
        ({"hidden_act": "mish"}, 'hidden_act "mish"'),
        ({"num_key_value_heads": 5}, "not a multiple"),
        ({"num_attention_heads": 0}, "num_attention_heads must be from 1"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(refusal, save, members, reason):
    message = refusal("step", save(SMALL | {"model_type": "llama"} | members), *STEP)
    assert reason in message and "config.json" in message


def test_real_files(dry_run, refusal, shared):
    def words(name):
        return ["step", f"model={shared / 'models' / name}", *STEP]

    for name, expected in {
        "gpt2": "gpt2",
        "llama-3.1-8b": "llama-3.1-8b",
        "qwen3-0.6b": "qwen3+layers:28+hidden:1024+ffn:3072+heads:16+kv_heads:8+tied:true"
        "+theta:1000000",
        "qwen3.5-27b": "qwen3.5+layers:64+hidden:5120+ffn:17408+heads:24+theta:10000000"
        "+value_heads:48",
    }.items():
        assert dry_run(*words(name))[0][0]["model"] == expected
    assert "experts" in refusal(*words("mixtral-8x7b"))
    assert "Mamba" in refusal(*words("nemotron-h-56b"))


def test_a_run_needs_its_file_only_once(steptune, dry_run, read_csv, tmp_path):
    members = SMALL | {"model_type": "llama", "intermediate_size": 8, "num_attention_heads": 1}
    file = tmp_path / "sweeps/mine/config.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(members))
    (tmp_path / "sweeps/a.yaml").write_text("{op: step, model: mine, batch: 1, seq: 4}")
    run = ["run", "sweeps/a.yaml", "precision=bf16", "--device", "cpu", "-o", "out"]
    steptune(*run)
    (row,) = read_csv("out/results.csv")
    assert row["status"] == "ok"

    file.write_text(json.dumps(members | {"intermediate_size": 16}))
    assert steptune(*run, "--resume", check=None).returncode != 0
    file.unlink()
    assert dry_run("out/run.json")[0][0]["model"] == row["model"]


def test_a_name_on_the_hub_is_found_in_the_cache(dry_run, refusal, tmp_path):
    repository = tmp_path / "home/hub/models--me--mine"
    for path, text in [
        ("refs/main", "abc"),
        ("snapshots/abc/config.json", "{'model_type': 'gpt2'}"),
    ]:
        (repository / path).parent.mkdir(parents=True)
        (repository / path).write_text(text)
    env = {"HF_HOME": tmp_path / "home", "HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": ""}
    names, _ = dry_run("step", "model=me/mine,a/Meta-Llama-3.1-8B-Instruct", *STEP, env=env)
    assert [name["model"] for name in names] == ["gpt2", "llama-3.1-8b"]
    assert "Hugging Face cache" in refusal("step", "model=me/other", *STEP, env=env)
    assert 'did you mean "qwen3.5-9b"' in refusal("step", "model=qwen35-9b", *STEP, env=env)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("Qwen/Qwen3-0.6B", "Qwen/Qwen3-0.6B"),
        *((other, "OWNER/NAME") for other in "qwen3 ./a /a a/ a/b/c a/config.json".split()),
    ],
)
def test_a_model_that_is_not_found_comes_with_the_way_to_get_it(refusal, tmp_path, model, name):
    (tmp_path / "train.yml").write_text(f"base_model: {model}")
    env = {"HF_HUB_CACHE": tmp_path}
    for words in (["step", f"model={model}", *STEP], ["train.yml"]):
        assert f'"hf download {name} config.json"' in refusal(*words, env=env)


@pytest.mark.parametrize(
    ("sweep", "keys"),
    [
        ("attention seq=8", "heads=16 kv_heads=4 head_dim=256"),
        ("attention seq=8 heads=8", "kv_heads=4 head_dim=256"),
        ("delta_net seq=8", "key_heads=16 value_heads=32"),
        ("lm_loss tokens=8", "hidden=4096 vocab=248320"),
        ("norm tokens=8", "hidden=4096 normalization=rmsnorm eps=1e-6 zero_centered_gamma=true"),
        (
            "ln_mlp tokens=8 normalization=layernorm",
            "hidden=4096 ffn=12288 activation=swiglu bias=false eps=1e-6 zero_centered_gamma=true",
        ),
        (
            "rope seq=8",
            "heads=16 head_dim=256 rotary_dim=64 theta=1e7 qk_norm=true zero_centered_gamma=true",
        ),
    ],
)
def test_a_model_fills_in_the_keys_that_are_not_given(dry_run, sweep, keys):
    words = [*sweep.split(), "precision=bf16"]
    assert dry_run(*words, "model=qwen3.5-9b")[0] == dry_run(*words, *keys.split())[0]


def test_a_model_gives_linear_each_of_its_projections(dry_run):
    names, _ = dry_run("linear", "model=llama-3.1-8b", "tokens=8", "precision=bf16")
    widths = [(int(name["in_features"]), int(name["out_features"])) for name in names]
    assert widths == [(4096, 6144), (4096, 4096), (4096, 28672), (14336, 4096)]


def test_an_op_without_a_shape_in_the_model_is_refused(dry_run, refusal, tmp_path):
    assert "no GatedDeltaNet" in refusal("delta_net", "model=tiny", "seq=8")
    assert "no RoPE" in refusal("rope", "model=gpt2", "seq=8")
    assert "fixes no size of softmax" in refusal("softmax", "model=gpt2", "rows=1", "cols=1")
    (tmp_path / "a.yaml").write_text(
        "defaults: {model: [tiny, gpt2], precision: bf16}\n"
        "sweeps: [{op: softmax, rows: 1, cols: 1}, {op: norm, tokens: 1}]"
    )
    assert [name.get("hidden") for name in dry_run("a.yaml")[0]] == [None, "128", "768"]

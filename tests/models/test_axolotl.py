"""An axolotl config gives the same candidates as the step's own keys."""

import pytest

START = "base_model: tiny-hybrid\nsequence_len: 16\n"
LORA = "adapter: lora\nlora_r: 8\n"
ALL = f"{LORA}lora_target_linear: true\n"
FP4 = "precision=nvfp4 attention.precision=bf16"
FP4_BACKWARD = "precision=nvfp4 attention.stochastic_rounding=true"


def nvfp4(keys=""):
    return f"nvfp4_training: {{enabled: true, {keys}}}\n"


@pytest.fixture
def save(tmp_path):
    def write(text, start=START):
        (tmp_path / "train.yml").write_text(start + text)
        return "train.yml"

    return write


@pytest.mark.parametrize(
    ("text", "common", "recipe"),
    [
        ("wandb_name:\nlearning_rate: 2e-5\nbf16: auto\nlora_dropout: 0.0", "", ""),
        (
            "sample_packing: yes\ngradient_checkpointing: true",
            "packed=random:4 checkpointing=true",
            "",
        ),
        (f"{LORA}lora_alpha: 32", "lora_rank=8 lora_alpha=32 lora_targets=q_proj+v_proj", ""),
        (
            f"{LORA}lora_target_modules: [linear_attn.out_proj, up_proj]",
            "lora_rank=8 lora_targets=out_proj+up_proj",
            "",
        ),
        (
            LORA
            + r"lora_target_modules: 'model.language_model.layers.[\d]+.(?:mlp|x).(up|q)_proj'",
            "lora_rank=8 lora_targets=up_proj",
            "",
        ),
        (
            f"{ALL}fp8: true\nfp8_config: {{recipe: rowwise}}",
            "lora_rank=8",
            "precision=fp8 scaling=row fast_accum=forward base_mode=hp attention.precision=bf16",
        ),
        ("nvfp4_training: {attention: {enabled: true}}", "", ""),
        (
            nvfp4("hadamard: false, skip_last_n_blocks: 1"),
            "",
            f"{FP4} hadamard=false bf16_last_layers=1",
        ),
        (nvfp4("exclude_modules: [mlp, visual]"), "", f"{FP4} exclude=gate_proj+up_proj+down_proj"),
        (nvfp4("quantize_lm_head: true"), "", f"{FP4} exclude=none"),
        (ALL + nvfp4("quantize_base: true"), "lora_rank=8", f"{FP4} base_mode=storage"),
        (ALL + nvfp4("quantize_base: true, base_mode: hp"), "lora_rank=8", f"{FP4} base_mode=hp"),
        (nvfp4("attention: {enabled: true}"), "", "precision=nvfp4 backward_precision=bf16"),
        (
            nvfp4("attention: {enabled: true, backward: {enabled: true}}"),
            "",
            f"{FP4_BACKWARD} save_packs=false dkdv_scratch=fp32",
        ),
        (
            nvfp4(
                "stochastic_rounding: no, "
                "attention: {enabled: on, backward: {enabled: on, save_packs: on}}"
            ),
            "",
            "precision=nvfp4 stochastic_rounding=false dkdv_scratch=fp32",
        ),
    ],
)
def test_it_is_the_step_beside_its_baseline(dry_run, save, text, common, recipe):
    names, said = dry_run(save(text))
    step = ["step", "model=tiny-hybrid", "batch=1", "seq=16", *common.split()]
    expected = dry_run(*step, "precision=bf16")[0]
    assert names == expected + (dry_run(*step, *recipe.split())[0] if recipe else [])
    assert "not of axolotl's" in said and "warning" not in said


def test_old_names_warn_and_lose(dry_run, save):
    old = "qwen3_5_native_attention"
    keys = f"{old}: true, {old}_backward: true, {old}_dkdv_scratch_bf16: true"
    nested = "attention: {backward: {dkdv_scratch_bf16: false}}"
    names, said = dry_run(save(nvfp4(keys)))
    assert names[1]["attention.dkdv_scratch"] == "bf16"
    assert f"train.yml:3: {old} is the old name of attention.enabled\n" in said
    names, said = dry_run(save(nvfp4(f"{keys}, {nested}")))
    assert names[1]["attention.dkdv_scratch"] == "fp32"
    assert said.count("given too and wins") == 1


def test_what_is_not_modelled_is_listed(dry_run, save):
    text = (
        "adapter: qlora\nlora_r: 8\nload_in_4bit: true\nload_in_8bit: false\nlora_dropout: 0.05\n"
        "optimizer: muon\ngradient_accumulation_steps: 4\nfsdp_config: {a: 1}\nnum_epochs: 3\n"
    )
    (line,) = (line for line in dry_run(save(text))[1].splitlines() if "warning" in line)
    assert set(line.split(": ")[-1].split(", ")) == {
        *("adapter=qlora", "load_in_4bit", "lora_dropout=0.05", "optimizer=muon"),
        *("gradient_accumulation_steps=4", "fsdp_config"),
    }
    names, said = dry_run(save(nvfp4("hadamart: no, exclude_modules: [q_proj, in_proj_a]")))
    assert "did you mean hadamard" in said and "one GEMM" in said
    assert names[1]["exclude"] == "q_proj+k_proj+v_proj"


def test_overrides(dry_run, save):
    file = save(LORA + nvfp4(), "base_model: someone/theirs\n")
    names, _ = dry_run(file, "model=tiny,tiny-gpt2", "seq=8", "attention.precision=fp8")
    assert [(n["lora_targets"], n["seq"], n.get("attention.precision")) for n in names] == [
        (targets, "8", attention)
        for targets in ["q_proj+v_proj", "c_attn"]
        for attention in [None, "fp8"]
    ]
    names, _ = dry_run(file, "model=tiny", "seq=8", "precision=fp8,nvfp4")
    assert [(n["precision"], n.get("base_mode")) for n in names] == [("fp8", "hp"), ("nvfp4", None)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (nvfp4("attention: {backward: {enabled: true}}"), "needs attention.enabled"),
        (nvfp4("attention: {enabled: true, backward: {save_packs: true}}"), "needs attention.back"),
        (nvfp4("base_mode: fast"), 'unknown base_mode "fast"'),
        ("nvfp4_training: true", "takes a mapping"),
        (f"fp8: true\n{nvfp4()}", "both on"),
        ("micro_batch_size: [1, 2]", "micro_batch_size takes a single value"),
        ("adapter: lora", "needs lora_r"),
        (f"lora_target_modules: [query]\n{LORA}", "none of lora_target_modules"),
        (f"lora_target_modules: 'a{{9}}|b'\n{LORA}", "cannot read this expression"),
    ],
)
def test_refusals_have_the_line(refusal, save, text, reason):
    message = refusal(save(text))
    assert "train.yml:3: " in message and reason in message


def test_base_model_is_found_beside_the_config_or_from_here(dry_run, refusal, tmp_path):
    (tmp_path / "a/mine").mkdir(parents=True)
    (tmp_path / "a/mine/config.json").write_text('{"model_type": "gpt2"}')
    for path in ["mine", "./a/mine"]:
        (tmp_path / "a/train.yml").write_text(f"base_model: {path}")
        assert dry_run("a/train.yml", "layers=1")[0][0]["model"] == "gpt2"
    (tmp_path / "a/train.yml").write_text("base_model: /models/Llama-3.1-8B")
    assert "pass model=" in refusal("a/train.yml")


def test_real_files(dry_run, refusal, shared, tmp_path):
    folder, env = shared / "axolotl", {"HF_HUB_CACHE": tmp_path}
    names, said = dry_run(folder / "qwen35-9b-lora-fastest.yaml", "layers=4", env=env)
    assert [(n["model"], n["batch"], n["seq"], n["precision"]) for n in names] == [
        ("qwen3.5-9b", "4", "2048", precision) for precision in ["bf16", "nvfp4"]
    ]
    assert names[1]["attention.rtn_grad_packs"] == "true" and "not modelled" not in said
    names, said = dry_run(folder / "llama3-8b-fsdp2-alst.yaml", "layers=1", env=env)
    assert names[0]["seq"] == "500000" and "context_parallel_size=8" in said
    assert "pass model=" in refusal(folder / "lora-1b-kernels.yml", env=env)
    assert dry_run(folder / "3b-fp8-fsdp2.yaml", "model=tiny")[0][1]["precision"] == "fp8"
    assert "base_model" in refusal(folder / "modal.yaml")

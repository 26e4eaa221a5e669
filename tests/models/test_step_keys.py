"""Steps that compute the same have one name, and those that cannot be built are refused."""

import json

import pytest

SIZE = ["batch=1", "seq=8"]


def step(words):
    return ["step", *SIZE, *(words if "model=" in words else f"model=tiny {words}").split()]


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("precision=bf16 layers=0,2 lora_alpha=1,2 exclude=none,all base_mode=hp,storage", 1),
        ("precision=bf16 save_packs=true,false bf16_first_layers=0,1 scaling=row,mx", 1),
        ("precision=bf16 lora_rank=4 lora_alpha=0,4 lora_targets=q_proj+v_proj,V_PROJ+q_proj", 1),
        ("precision=bf16 lora_rank=4 model=tiny-gpt2 lora_targets=all,c_fc+c_proj+c_attn", 1),
        (
            "precision=bf16 lora_rank=4 model=tiny-gpt2 lora_targets=c_proj,mlp.c_proj+attn.c_proj",
            1,
        ),
        ("precision=bf16 lora_rank=4 lora_targets=[[q_proj],[v_proj]]", 2),
        ("precision=bf16 attention.precision=fp8 save_packs=true,false", 2),
        ("precision=fp8 attention.precision=auto,fp8 backward_precision=auto,fp8", 1),
        ("precision=fp8 backward_precision=bf16 save_packs=true,false smooth_k=true,false", 2),
        ("precision=fp8 grad_matmuls=bf16 save_packs=true,false", 1),
        ("precision=fp8 exclude=all+lm_head scaling=row,mx", 1),
        ("precision=fp8 bf16_first_layers=1,2 bf16_last_layers=1,9 exclude=none", 1),
        (
            "precision=fp8 model=tiny-hybrid layers=1 attention.precision=bf16,fp8 "
            "exp=cubic,hardware",
            1,
        ),
        ("precision=nvfp4 hadamard=true,false rtn_grad_packs=true,false", 2),
        ("precision=nvfp4 hadamard=true,false lora_rank=4", 1),
        ("precision=nvfp4 attention.stochastic_rounding=true rtn_grad_packs=true,false", 2),
    ],
)
def test_equal_steps_collapse(dry_run, words, count):
    assert len(dry_run(*step(words))[0]) == count


def test_a_name_has_scopes_and_omits_what_follows(dry_run):
    words = (
        "precision=nvfp4 stochastic_rounding=false dkdv_scratch_bf16=true attention.precision=fp8"
    )
    (name,), _ = dry_run(*step(f"{words} lora_rank=4 lora_targets=v_proj+self_attn.q_proj"))
    assert name == {
        **{"model": "tiny", "batch": "1", "seq": "8", "lora_rank": "4"},
        **{"lora_targets": "q_proj+v_proj", "precision": "nvfp4", "stochastic_rounding": "false"},
        **{"attention.precision": "fp8", "attention.dkdv_scratch": "bf16", "variant": "reference"},
    }


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("tp=3", "does not divide the model's heads"),
        ("model=tiny-hybrid tp=4", "key_heads"),
        ("packed=3+4", "adds up to 7"),
        ("model=tiny-gpt2+positions:7", "beyond the 7 positions"),
        ("model=tiny+hidden:16m+ffn:16m", "2^48"),
        ("model=tiny+width:1", "unknown property"),
        ("lora_rank=4 lora_targets=q_proj,v_proj", "written q_proj+v_proj"),
        ("lora_rank=4 lora_targets=lm_head", 'unknown projection "lm_head"'),
        ("lora_rank=4 lora_targets=q_proj+in_proj_z", "in_proj_z, which this model lacks"),
        ("lora_rank=4 lora_targets=q_proj model=tiny-gpt2", "it has c_attn"),
        ("lora_rank=4 lora_targets=q_proj model=tiny-hybrid layers=1", "nothing is trained"),
        ("exclude=k_proj", "q_proj+k_proj+v_proj or none, since they run as one GEMM"),
        ("exclude=up_proj", "gate_proj+up_proj"),
        ("exclude=in_proj_a model=tiny-hybrid", "one GEMM"),
        ("save_packs=true attention.save_packs=true", "another name"),
        ("attention={precision:fp8}", "as attention.precision"),
    ],
)
def test_refusals(refusal, words, reason):
    assert reason in refusal(*step(words))


def test_step_has_each_recipe_key_of_attention(steptune):
    listed = json.loads(steptune("list", "--json").stdout)["ops"]
    keys = {op["name"]: {key["name"]: key for key in op["recipe_keys"]} for op in listed}
    for name, key in keys["attention"].items():
        assert keys["step"][f"attention.{name}"]["default"] == key["default"]
        assert key["precisions"] and keys["step"][f"attention.{name}"]["precisions"]


def test_a_row_has_the_alpha_that_was_used(steptune, read_csv, tmp_path):
    words = step("layers=1 precision=bf16 lora_rank=2,4 lora_alpha=0,4")
    steptune("run", *words, "--device", "cpu", "-o", "run")
    rows = read_csv(tmp_path / "run/results.csv")
    assert [(r["lora_rank"], r["lora_alpha"], "lora_alpha" in r["name"]) for r in rows] == [
        ("2", "2", False),
        ("2", "4", True),
        ("4", "4", False),
    ]

"""Keys of the real ops that depend on each other."""

import pytest


def names(steptune, *words):
    return steptune("run", *words, "--dry-run", "--gpu", "h100").stdout.splitlines()


def test_a_frozen_layer_accumulates_nothing(steptune):
    layer = ["tokens=8", "in_features=8", "out_features=8", "precision=bf16", "variant=fused"]
    assert names(steptune, "linear", *layer, "frozen=true", "accumulate=false,true") == [
        "linear tokens=8 in_features=8 out_features=8 frozen=true precision=bf16 variant=fused"
    ]


LINEAR = "linear tokens=8 in_features=12 out_features=10"
LN_MLP = "ln_mlp tokens=8 hidden=12 ffn=10"


@pytest.mark.parametrize("layer", [LINEAR, LN_MLP])
@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ("lora_alpha=1,2 lora_groups=1,2", 1),
        ("lora_rank=4 lora_alpha=0,4", 1),
        ("lora_rank=4 lora_products=batched,separate", 1),
        ("lora_rank=4 lora_groups=2 lora_products=batched,separate", 2),
        ("lora_rank=4 frozen=true accumulate=false,true", 2),
        ("lora_rank=4 pass=fwd accumulate=false,true", 1),
        ("lora_rank=4 pass=fwd,bwd,train accumulate=false,true", 5),
    ],
)
def test_adapter_keys_count_only_where_they_act(steptune, layer, keys, count):
    assert len(names(steptune, *f"{layer} {keys} precision=bf16 variant=fused".split())) == count


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (f"{LINEAR} tp=4", "out_features=10 is not a multiple of tp=4"),
        (f"{LINEAR} tp=5 tp_mode=row", "in_features=12 is not a multiple of tp=5"),
        (f"{LINEAR} tp=2 lora_rank=1 lora_groups=6", "lora_groups=6 is more than the 5 features"),
        (f"{LINEAR} lora_rank=-1", "lora_rank"),
        (f"{LN_MLP} tp=3", "ffn=10 is not a multiple of tp=3"),
        (f"{LN_MLP} activation=swilgu", 'did you mean "swiglu"'),
        ("ln_mlp tokens=1 hidden=1 ffn=2000000000 activation=glu", "4000000000 rows"),
    ],
)
def test_a_layer_refuses_bad_keys(steptune, sweep, message):
    assert message in steptune("run", *sweep.split(), "--dry-run", check=2).stderr


def test_the_single_pass_cannot_be_deterministic(steptune):
    shape = ["seq=64", "heads=1", "head_dim=64", "precision=bf16"]
    done = steptune(
        "run",
        "attention",
        *shape,
        "deterministic=true",
        "backward=single",
        "--dry-run",
        "--gpu",
        "h100",
        check=None,
    )
    assert "the single pass adds dq in no fixed order" in done.stderr


@pytest.mark.parametrize(
    ("keys", "warned"),
    [
        ("seq_kv=40000", {"fp8", "nvfp4"}),
        ("seq_kv=20000", {"nvfp4"}),
        ("seq_kv=40000 window=4096", set()),
        ("seq_kv=40000 grad_matmuls=bf16", set()),
        ("seq_kv=40000 pass=fwd", set()),
    ],
)
def test_underflow_is_warned_of_by_the_keys_that_a_query_sees(steptune, read_csv, keys, warned):
    words = f"seq=1 heads=1 head_dim=16 verify=false {keys}".split()
    steptune("run", "attention", *words, "--device", "cpu", "-o", "out")
    rows = read_csv("out/results.csv")
    assert {row["precision"] for row in rows if "underflow" in row["message"]} == warned

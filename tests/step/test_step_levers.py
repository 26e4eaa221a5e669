"""Each of step's keys changes what it says, and nothing else."""

import numpy as np
import pytest
from dumps import distance
from step_dumps import StepDump

MODEL = "tiny+hidden:64+ffn:128+vocab:96+heads:2+kv_heads:1"
HYBRID = MODEL.replace("tiny", "tiny-hybrid") + "+key_heads:1+value_heads:1"
STEP = {"op": "step", "model": MODEL, "batch": 1, "seq": 32, "learning_rate": 0}
FROZEN_FP8 = {"lora_rank": 8, "precision": "fp8"}
BF16_ATTENTION = {"attention.precision": "bf16"}


@pytest.fixture
def steps(sweep):
    """Runs a step for each set of keys. The dumps also have their rows' peak_bytes."""

    def run(*changes, device="cpu"):
        results = sweep(device, *(STEP | {"precision": "bf16"} | keys for keys in changes))
        dumps = [StepDump(result) for result in results]
        for dump, result, _ in zip(dumps, results, changes, strict=True):
            dump.peak_bytes = int(result["peak_bytes"])
        return dumps

    return run


def gap(dump, other):
    """Between all their gradients."""
    ours, theirs = (
        np.concatenate([each.gradients[name].ravel() for name in dump.gradients])
        for each in (dump, other)
    )
    return distance(ours, theirs)


def unpacked_matrices(dump):
    """A dump lacks the frozen weights that are kept only packed."""
    return {name for name in dump.weights if name.rpartition(".")[2] in ("w", "w1", "w2")}


def matrices_of(*layers):
    own = {f"layer{i}.{name}" for i in layers for name in ("qkv.w", "out.w", "mlp.w1", "mlp.w2")}
    return own | {"input.embedding.w", "head.loss.w"}


def test_checkpointing_gives_the_same_gradients_in_less_memory(steps, device):
    # The peak is in a GatedDeltaNet's backward, so one must have other layers before it.
    hybrid = {"model": HYBRID + "+layers:3", "lora_rank": 8, "packed": "20+12"}
    cases = [{}, FROZEN_FP8, hybrid, {"precision": "nvfp4"}]
    keys = [case | {"checkpointing": value} for case in cases for value in (False, True)]
    dumps = steps(*keys, device=device)
    for plain, checkpointed in zip(dumps[::2], dumps[1::2], strict=True):
        assert checkpointed.loss == plain.loss
        assert gap(checkpointed, plain) == 0
        assert checkpointed.peak_bytes < plain.peak_bytes


def test_base_mode_says_how_frozen_weights_are_kept_and_multiplied(steps):
    packed = {"lora_rank": 8, "precision": "nvfp4"} | BF16_ATTENTION
    modes = [packed | {"base_mode": mode} for mode in ("compute", "storage", "hp")]
    bf16, compute, storage, hp = steps({"lora_rank": 8}, *modes)
    assert unpacked_matrices(compute) == unpacked_matrices(storage) == matrices_of()
    assert unpacked_matrices(hp) == matrices_of(0, 1)
    assert storage.peak_bytes < compute.peak_bytes < bf16.peak_bytes
    assert compute.peak_bytes < hp.peak_bytes
    assert gap(hp, compute) == 0
    assert 0.05 < gap(storage, bf16) < 0.85 * gap(compute, bf16)


def test_excluded_modules_stay_bf16(steps):
    sets = ("none", "o_proj+down_proj", "gate_proj+up_proj+lm_head", "all+lm_head")
    bf16, none, closing, first, everything = steps(
        {"lora_rank": 8}, *(FROZEN_FP8 | BF16_ATTENTION | {"exclude": each} for each in sets)
    )
    assert unpacked_matrices(none) == {"input.embedding.w"}
    assert unpacked_matrices(closing) - unpacked_matrices(none) == {
        f"layer{i}.{name}" for i in (0, 1) for name in ("out.w", "mlp.w2")
    }
    assert unpacked_matrices(first) == matrices_of() | {"layer0.mlp.w1", "layer1.mlp.w1"}
    assert gap(none, bf16) > max(gap(closing, bf16), gap(first, bf16))
    assert gap(everything, bf16) == 0


def test_the_first_and_last_layers_stay_bf16(steps):
    ends = [{}, {"bf16_first_layers": 1}, {"bf16_last_layers": 1}, {"bf16_first_layers": 2}]
    bf16, neither, first, last, both = steps(
        {"lora_rank": 8}, *(FROZEN_FP8 | each for each in ends)
    )
    assert unpacked_matrices(first) == matrices_of(0)
    assert unpacked_matrices(last) == matrices_of(1)
    assert gap(neither, bf16) > max(gap(first, bf16), gap(last, bf16))
    assert gap(both, bf16) == 0


def test_only_the_targets_have_adapters(steps):
    (dump,) = steps({"lora_rank": 8, "lora_targets": "q_proj+v_proj+down_proj", "layers": 1})
    assert {name: gradient.shape for name, gradient in dump.gradients.items()} == {
        "layer0.qkv.lora_a": (2 * 8, 64),
        "layer0.qkv.lora_b": ((2 + 1) * 64, 8),
        "layer0.mlp.lora_a2": (8, 128),
        "layer0.mlp.lora_b2": (64, 8),
    }


def test_a_ranks_share_is_a_narrower_model(steps):
    model = "tiny+layers:1+hidden:64+ffn:{}+vocab:{}+heads:{}+kv_heads:{}".format
    of_two, half, of_four, quarter = steps(
        {"model": model(128, 96, 4, 2), "tp": 2},
        {"model": model(64, 48, 2, 1)},
        {"model": model(128, 96, 4, 2), "tp": 4},
        {"model": model(32, 24, 1, 1)},
    )
    for share, whole in ((of_two, half), (of_four, quarter)):
        assert (share.loss, share.peak_bytes) == (whole.loss, whole.peak_bytes)
        assert gap(share, whole) == 0


def test_attentions_backward_has_a_precision_of_its_own(steps):
    pairs = [("bf16", "bf16"), ("bf16", "nvfp4"), ("nvfp4", "bf16"), ("nvfp4", "nvfp4")]
    names = ("attention.precision", "attention.backward_precision")
    plain, low_backward, low_forward, low = steps(
        *({"layers": 1, **dict(zip(names, pair, strict=True))} for pair in pairs)
    )
    assert plain.loss == low_backward.loss != low_forward.loss == low.loss
    for one, other in ((plain, low_backward), (low_forward, low)):
        changed = {
            name for name, each in one.gradients.items() if (each != other.gradients[name]).any()
        }
        assert changed == {"input.embedding.w", "layer0.norm.gamma", "layer0.qkv.w"}
    errors = [
        distance(each.gradients["layer0.qkv.w"], plain.gradients["layer0.qkv.w"])
        for each in (low_forward, low)
    ]
    assert errors[0] < 0.7 * errors[1]

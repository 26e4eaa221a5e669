"""Cuts a recording into the inputs of steptune's ops."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import safetensors.torch
import torch

from capturelib.anatomy import (
    Keys,
    Tensors,
    activation_of,
    block_of,
    norm_keys,
    norm_weights,
    stack_weights,
)
from capturelib.recording import Recording

# A capture is a dump that has only the inputs.
FORMAT = {"steptune_dump": "1"}


@dataclass(frozen=True)
class Capture:
    name: str
    keys: Keys  # the op, and the shape that the tensors have
    tensors: Tensors

    def to_bytes(self) -> bytes:
        stored = {
            name: tensor.detach()
            .to("cpu", torch.bfloat16 if tensor.is_floating_point() else torch.int32, copy=True)
            .contiguous()
            for name, tensor in self.tensors.items()
        }
        problem = " ".join(f"{key}={value}" for key, value in self.keys.items())
        return bytes(safetensors.torch.save(stored, FORMAT | {"problem": problem[len("op=") :]}))


def stream_keys(recording: Recording) -> Keys:
    return {"tokens": recording.labels.numel(), "hidden": recording.model.config.hidden_size}


def norm(recording: Recording, layer: int) -> Iterator[Capture]:
    module = block_of(recording.model, layer).norm
    passage = recording.passages[module]
    yield Capture(
        f"layer{layer}.norm",
        {"op": "norm", **stream_keys(recording), **norm_keys(recording.model.config)},
        {"x": passage.x, "dy": passage.y.grad, **norm_weights(module)},
    )


def linear(recording: Recording, layer: int) -> Iterator[Capture]:
    for label, stack in block_of(recording.model, layer).stacks.items():
        weights, passages = stack_weights(stack), [recording.passages[each] for each in stack]
        out_features, in_features = weights["w"].shape
        keys: Keys = {"op": "linear", "tokens": recording.labels.numel()}
        keys |= {"in_features": in_features, "out_features": out_features, "bias": "b" in weights}
        dy = torch.cat([passage.y.grad for passage in passages], -1)
        yield Capture(f"layer{layer}.{label}", keys, {"x": passages[0].x, "dy": dy, **weights})


def attention(recording: Recording, layer: int) -> Iterator[Capture]:
    """The op's scale is fixed, so any other goes into q."""
    if not (seen := recording.attended.get(block_of(recording.model, layer).attention)):
        return
    batch, seq, heads, head_dim = seen.q.shape
    keys: Keys = {"op": "attention", "batch": batch, "seq": seq, "heads": heads}
    keys |= {"kv_heads": seen.k.shape[2], "head_dim": head_dim}
    if 0 < seen.window < seq:
        keys["window"] = seen.window
    q = seen.q * (seen.scale * head_dim**0.5)
    tensors = {"q": q, "k": seen.k, "v": seen.v, "do": seen.o.grad}
    yield Capture(f"layer{layer}.attention", keys, tensors)


def mlp_weights(recording: Recording, layer: int) -> Tensors:
    block = block_of(recording.model, layer)
    fc1, fc2 = stack_weights(block.stacks["fc1"], "1"), stack_weights(block.stacks["fc2"], "2")
    return norm_weights(block.mlp_norm) | fc1 | fc2


def mlp_keys(recording: Recording, weights: Tensors) -> Keys:
    config = recording.model.config
    own = {"ffn": weights["w2"].shape[-1], "activation": activation_of(config)}
    return stream_keys(recording) | own | {"bias": "b1" in weights} | norm_keys(config)


def ln_mlp(recording: Recording, layer: int) -> Iterator[Capture]:
    block, weights = block_of(recording.model, layer), mlp_weights(recording, layer)
    x, y = recording.passages[block.mlp_norm].x, recording.passages[block.stacks["fc2"][0]].y
    keys = {"op": "ln_mlp", **mlp_keys(recording, weights)}
    yield Capture(f"layer{layer}.mlp", keys, {"x": x, "dy": y.grad, **weights})


def fold_norm(weights: Tensors, gamma_offset: float) -> Tensors:
    """The same FFN, for a norm that neither scales nor shifts."""
    folded = {name: tensor.float() for name, tensor in weights.items()}
    if "beta" in folded:
        folded["b1"] = folded["b1"] + folded["w1"] @ folded.pop("beta")
    folded["w1"] = folded["w1"] * (gamma_offset + folded.pop("gamma"))
    return folded


def ffn_fusion(recording: Recording, layers: range) -> Capture:
    """Without each row's first token, whose huge values would hide the others' errors."""
    x = recording.passages[block_of(recording.model, layers[0]).mlp_norm].x[:, 1:].flatten(0, 1)
    first = mlp_weights(recording, layers[0])
    keys = {"op": "ffn_fusion", **mlp_keys(recording, first)}
    keys |= {"tokens": len(x), "layers": len(layers)}
    gamma_offset = float(keys.pop("zero_centered_gamma", False))
    run = [fold_norm(mlp_weights(recording, layer), gamma_offset) for layer in layers]
    tensors = {name: torch.stack([weights[name] for weights in run]) for name in run[0]}
    tensors |= {"x": x, "gamma": torch.ones_like(first["gamma"])}
    if "beta" in first:
        tensors["beta"] = torch.zeros_like(first["beta"])
    return Capture(f"layers{layers[0]}-{layers[-1]}.ffn", keys, tensors)


def lm_loss(recording: Recording) -> Capture:
    w = recording.model.get_output_embeddings().weight
    return Capture(
        "head.loss",
        {"op": "lm_loss", **stream_keys(recording), "vocab": len(w)},
        {"x": recording.head_x, "w": w, "labels": recording.labels.flatten()},
    )


OF_A_LAYER: dict[str, Callable[[Recording, int], Iterator[Capture]]] = {
    "norm": norm,
    "attention": attention,
    "linear": linear,
    "ln_mlp": ln_mlp,
}


def cut(
    recording: Recording, ops: list[str], layers: list[int], runs: list[range]
) -> Iterator[Capture]:
    for layer in layers:
        for op in filter(OF_A_LAYER.__contains__, ops):
            yield from OF_A_LAYER[op](recording, layer)
    if "lm_loss" in ops:
        yield lm_loss(recording)
    yield from (ffn_fusion(recording, run) for run in runs)

"""Where each family of decoders keeps its parts, and what steptune calls them."""

from dataclasses import dataclass
from typing import Any

import torch
from peerlib.steptune import BAD_INPUT, Failure
from transformers.pytorch_utils import Conv1D

Keys = dict[str, str | float]
Tensors = dict[str, torch.Tensor]

MODEL_TYPES = ("gpt2", "llama", "mistral", "qwen2", "qwen3", "qwen3_5_text")

# By transformers' name: ours without a gate, and with one.
ACTIVATIONS = {
    "gelu": ("gelu", "geglu"),
    "gelu_fast": ("gelu", "geglu"),
    "gelu_new": ("gelu", "geglu"),
    "gelu_pytorch_tanh": ("gelu", "geglu"),
    "quick_gelu": ("qgelu", "qgeglu"),
    "relu": ("relu", "reglu"),
    "relu2": ("srelu", "sreglu"),
    "silu": ("silu", "swiglu"),
    "swish": ("silu", "swiglu"),
}


@dataclass(frozen=True)
class Block:
    """A decoder layer. A stack is the modules that share an input, and so run as one GEMM."""

    norm: torch.nn.Module
    attention: torch.nn.Module | None  # none in a GatedDeltaNet layer
    mlp_norm: torch.nn.Module
    stacks: dict[str, list[torch.nn.Module]]


def check_config(config: Any) -> None:
    if config.model_type not in MODEL_TYPES:
        known = ", ".join(MODEL_TYPES)
        raise Failure(BAD_INPUT, f"the model_type is {config.model_type}, and not one of {known}")
    if getattr(config, "quantization_config", None):
        raise Failure(BAD_INPUT, "the model's weights are quantized; name the original")
    activation_of(config)


def activation_of(config: Any) -> str:
    gated = config.model_type != "gpt2"
    name = config.hidden_act if gated else config.activation_function
    if name not in ACTIVATIONS:
        raise Failure(BAD_INPUT, f"steptune has no activation like the model's {name}")
    return ACTIVATIONS[name][gated]


def attends(config: Any, layer: int) -> bool:
    kinds = getattr(config, "layer_types", None)
    return not kinds or kinds[layer] != "linear_attention"


def block_of(model: Any, index: int) -> Block:
    if model.config.model_type == "gpt2":
        layer = model.base_model.h[index]
        stacks = {"qkv": [layer.attn.c_attn], "out": [layer.attn.c_proj]}
        stacks |= {"fc1": [layer.mlp.c_fc], "fc2": [layer.mlp.c_proj]}
        return Block(layer.ln_1, layer.attn, layer.ln_2, stacks)

    layer = model.base_model.layers[index]
    if attends(model.config, index):
        attention = mixer = layer.self_attn
        stacks = {"qkv": [mixer.q_proj, mixer.k_proj, mixer.v_proj], "out": [mixer.o_proj]}
    else:
        attention, mixer = None, layer.linear_attn
        inputs = [mixer.in_proj_qkv, mixer.in_proj_z, mixer.in_proj_b, mixer.in_proj_a]
        stacks = {"in": inputs, "out": [mixer.out_proj]}
    stacks |= {"fc1": [layer.mlp.gate_proj, layer.mlp.up_proj], "fc2": [layer.mlp.down_proj]}
    return Block(layer.input_layernorm, attention, layer.post_attention_layernorm, stacks)


def stack_weights(stack: list[torch.nn.Module], number: str = "") -> Tensors:
    """`w[out,in]`, and `b` if there is one. `number` ends their names, as in w1."""
    rows = [each.weight.t() if isinstance(each, Conv1D) else each.weight for each in stack]
    weights = {f"w{number}": torch.cat(rows)}
    if stack[0].bias is not None:
        weights[f"b{number}"] = torch.cat([each.bias for each in stack])
    return weights


def norm_weights(norm: torch.nn.Module) -> Tensors:
    beta = {"beta": norm.bias} if isinstance(norm, torch.nn.LayerNorm) else {}
    return {"gamma": norm.weight} | beta


def norm_keys(config: Any) -> Keys:
    if config.model_type == "gpt2":
        return {"normalization": "layernorm", "eps": config.layer_norm_epsilon}
    centered = {"zero_centered_gamma": True} if config.model_type == "qwen3_5_text" else {}
    return {"normalization": "rmsnorm", "eps": config.rms_norm_eps, **centered}

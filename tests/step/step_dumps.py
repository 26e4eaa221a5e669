"""A step's dump: its samples, and its weights and gradients under transformers' names."""

import itertools
import re

import numpy as np
from dumps import load

OPERANDS = ("tokens", "labels", "cu_seqlens", "loss", "parameters", "gradients")
RANK, ALPHA = 4, 12
LORA = {"lora_rank": RANK, "lora_alpha": ALPHA}


def gradient_name(name):
    station, _, operand = name.rpartition(".")
    return f"{station}.d{operand}"


class StepDump:
    """`weights` and `gradients` are both by the weights' names, such as layer0.qkv.w."""

    def __init__(self, result):
        assert result["status"] == "ok", result["message"]
        tensors = load(result.dump)
        self.loss = tensors["loss"].item()
        published = {
            name: each[0] if len(each) == 1 else each
            for name, each in tensors.items()
            if name not in OPERANDS
        }
        trained = [name for name in published if gradient_name(name) in published]
        self.gradients = {name: published.pop(gradient_name(name)) for name in trained}
        self.weights = published

        tokens, seq = tensors["tokens"].ravel(), int(result["seq"])
        starts = tensors.get("cu_seqlens", np.arange(0, len(tokens) + 1, seq)).ravel()
        self.samples = [tokens[start:end] for start, end in itertools.pairwise(starts)]


def members_of(config):
    """By station: the modules that its matrix stacks, and their rows; None is all that is left."""
    if config["model_type"] == "gpt2":
        names = {"qkv": "attn.c_attn", "out": "attn.c_proj", "1": "mlp.c_fc", "2": "mlp.c_proj"}
        return {station: {name: None} for station, name in names.items()}
    k = config["num_key_value_heads"] * config["head_dim"]
    heads = config.get("linear_num_value_heads", 0)
    z = heads * config.get("linear_value_head_dim", 0)
    delta = {"qkv": None, "z": z, "b": heads, "a": heads}
    return {
        "qkv": {"self_attn.q_proj": None, "self_attn.k_proj": k, "self_attn.v_proj": k},
        "in": {f"linear_attn.in_proj_{name}": rows for name, rows in delta.items()},
        "out": {"self_attn.o_proj": None},
        "delta_out": {"linear_attn.out_proj": None},
        "1": {"mlp.gate_proj": None, "mlp.up_proj": config["intermediate_size"]},
        "2": {"mlp.down_proj": None},
    }


def cut(stacked, members):
    ends = np.cumsum([0, *reversed([rows for rows in members.values() if rows])])
    return zip(members, np.split(stacked, len(stacked) - ends[:0:-1]), strict=True)


def head_by_head(config, rows):
    """Our q_proj has all queries and then all gates; transformers' has them for each head."""
    halves = rows.reshape(2, config["num_attention_heads"], config["head_dim"], -1)
    return halves.swapaxes(0, 1).reshape(rows.shape)


def projection_tensors(config, station, operand, tensor):
    members = members_of(config)[station]
    suffix = {"w": "weight", "b": "bias"}.get(operand, f"lora_{operand[-1].upper()}.default.weight")
    if operand == "lora_a":
        members = dict.fromkeys(members, RANK) | {next(iter(members)): None}
    for module, rows in cut(tensor, members):
        if config["model_type"] == "qwen3_5_text" and "q_proj" in module and operand != "lora_a":
            rows = head_by_head(config, rows)
        is_transposed = config["model_type"] == "gpt2" and operand == "w"
        yield f"{module}.{suffix}", rows.T if is_transposed else rows


LAYER_VECTORS = {
    "norm.gamma": "input_layernorm.weight",
    "mlp.gamma": "post_attention_layernorm.weight",
    "rope_q.gamma": "self_attn.q_norm.weight",
    "rope_k.gamma": "self_attn.k_norm.weight",
    "delta_net.conv": "linear_attn.conv1d.weight",
    "delta_net.a_log": "linear_attn.A_log",
    "delta_net.dt_bias": "linear_attn.dt_bias",
    "delta_net.gamma": "linear_attn.norm.weight",
}
OUTSIDE_LAYERS = {
    "input.embedding.w": "model.embed_tokens.weight",
    "head.norm.gamma": "model.norm.weight",
    "head.loss.w": "lm_head.weight",
}
GPT2_LAYER_VECTORS = {
    "norm.gamma": "ln_1.weight",
    "norm.beta": "ln_1.bias",
    "mlp.gamma": "ln_2.weight",
    "mlp.beta": "ln_2.bias",
}
GPT2_OUTSIDE_LAYERS = {
    "input.embedding.w": "transformer.wte.weight",
    "input.embedding.p": "transformer.wpe.weight",
    "head.norm.gamma": "transformer.ln_f.weight",
    "head.norm.beta": "transformer.ln_f.bias",
}


def layer_tensors(config, layer, name, tensor):
    vectors = GPT2_LAYER_VECTORS if config["model_type"] == "gpt2" else LAYER_VECTORS
    if name in vectors:
        return [(vectors[name], tensor)]
    station, operand = name.split(".")
    if station == "mlp":
        station, operand = operand[-1], operand[:-1]
    if station == "out" and config.get("layer_types", ["", ""])[layer] == "linear_attention":
        station = "delta_out"
    return projection_tensors(config, station, operand, tensor)


def as_in_transformers(config, tensors):
    """For weights or gradients. Every projection must have an adapter, or none."""
    is_gpt2, renamed = config["model_type"] == "gpt2", {}
    for name, tensor in tensors.items():
        if match := re.fullmatch(r"layer(\d+)\.(.+)", name):
            prefix = f"transformer.h.{match[1]}." if is_gpt2 else f"model.layers.{match[1]}."
            pieces = layer_tensors(config, int(match[1]), match[2], tensor)
            renamed |= {prefix + suffix: piece for suffix, piece in pieces}
        else:
            unpadded = tensor[: config["vocab_size"]] if name.endswith(".w") else tensor
            renamed[(GPT2_OUTSIDE_LAYERS if is_gpt2 else OUTSIDE_LAYERS)[name]] = unpadded
    return renamed

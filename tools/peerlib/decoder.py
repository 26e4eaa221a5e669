"""A step's model as transformers and peft build it, with random weights."""

from typing import Any

import peft
import torch
import transformers

from peerlib.peer import Unsupported
from peerlib.steptune import Case

VOCAB_MULTIPLE = 8  # as steptune pads it, for the fast GEMMs

PLAIN_ACTIVATIONS = {"gelu": "gelu_pytorch_tanh", "qgelu": "quick_gelu", "relu": "relu"}
PLAIN_ACTIVATIONS |= {"srelu": "relu2", "silu": "silu"}
GATED_ACTIVATIONS = {"geglu": "gelu_pytorch_tanh", "qgeglu": "quick_gelu", "reglu": "relu"}
GATED_ACTIVATIONS |= {"sreglu": "relu2", "swiglu": "silu", "glu": "sigmoid"}


def require(model: dict[str, Any], activations: dict[str, str], **fixed: Any) -> str:
    """`fixed` has what the family's config cannot change. Returns the activation's name."""
    strange = [name for name, value in fixed.items() if model[name] != value]
    if model["activation"] not in activations:
        strange.append("activation")
    if strange:
        raise Unsupported(f"transformers has no model like this one with its {strange[0]}")
    return activations[model["activation"]]


def gpt2_config(model: dict[str, Any], **common: Any) -> Any:
    fixed = {"normalization": "layernorm", "rotary_dim": 0, "kv_heads": model["heads"]}
    fixed |= {"head_dim": model["hidden"] / model["heads"]}
    fixed |= dict.fromkeys(("mlp_bias", "qkv_bias", "output_bias"), True)
    return transformers.GPT2Config(
        activation_function=require(model, PLAIN_ACTIVATIONS, **fixed),
        n_inner=model["ffn"],
        n_positions=model["positions"],
        layer_norm_epsilon=model["eps"],
        embd_pdrop=0.0,
        resid_pdrop=0.0,
        attn_pdrop=0.0,
        bos_token_id=None,
        eos_token_id=None,
        **common,
    )


def llama_config(model: dict[str, Any], **common: Any) -> Any:
    """RoPE's scaling is left out: it changes only the values in a table."""
    fixed = {"normalization": "rmsnorm", "rotary_dim": model["head_dim"], "positions": 0}
    if model["qk_norm"]:
        family, own = transformers.Qwen3Config, {"attention_bias": model["qkv_bias"]}
        fixed |= {"output_bias": model["qkv_bias"], "mlp_bias": False}
    elif model["qkv_bias"] != model["output_bias"]:
        family, own = transformers.Qwen2Config, {}
        fixed |= {"output_bias": False, "mlp_bias": False}
    else:
        family = transformers.LlamaConfig
        own = {"attention_bias": model["qkv_bias"], "mlp_bias": model["mlp_bias"]}
    return family(
        hidden_act=require(model, GATED_ACTIVATIONS, **fixed),
        intermediate_size=model["ffn"],
        num_key_value_heads=model["kv_heads"],
        head_dim=model["head_dim"],
        rms_norm_eps=model["eps"],
        rope_parameters={"rope_type": "default", "rope_theta": float(model["theta"])},
        **own,
        **common,
    )


def config_of(case: Case) -> Any:
    keys, model = case.keys, case.details["model"]
    if model["attention_interval"] > 1 or model["gated_attention"]:
        raise Unsupported("transformers alone has no fast GatedDeltaNet, and would be no fair peer")
    if keys["packed"] or 0 < model["window"] < keys["seq"]:
        raise Unsupported("packed samples or a window would keep SDPA from its fused backends")
    if keys["tp"] > 1:
        raise Unsupported("tp: transformers builds no single rank's share")
    return (gpt2_config if model["joint_qkv"] else llama_config)(
        model,
        num_hidden_layers=keys["layers"] or model["layers"],
        hidden_size=model["hidden"],
        num_attention_heads=model["heads"],
        vocab_size=model["vocab"] + -model["vocab"] % VOCAB_MULTIPLE,
        tie_word_embeddings=model["tied"],
        use_cache=False,
    )


def build(case: Case, device: torch.device) -> Any:
    """All in bf16, the adapters too, which peft would otherwise compute in f32."""
    keys, config = case.keys, config_of(case)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(
            config, dtype=torch.bfloat16, attn_implementation="sdpa"
        )
    if keys["lora_rank"]:
        targets = keys["lora_targets"]
        adapters = peft.LoraConfig(
            r=keys["lora_rank"],
            lora_alpha=keys["lora_alpha"],
            target_modules="all-linear" if targets == "all" else targets.split("+"),
            fan_in_fan_out=config.model_type == "gpt2",
        )
        peft.get_peft_model(model, adapters, autocast_adapter_dtype=False)  # in place
    return model.train()


def layers_and_last_norm(model: Any) -> tuple[Any, Any]:
    body = model.base_model
    return (body.h, body.ln_f) if model.config.model_type == "gpt2" else (body.layers, body.norm)


def embed(model: Any, tokens: torch.Tensor) -> tuple[torch.Tensor, dict[str, Any]]:
    """The first layer's input, and what every layer takes by name."""
    body, positions = model.base_model, torch.arange(tokens.shape[1], device=tokens.device)[None]
    if model.config.model_type == "gpt2":
        return body.wte(tokens) + body.wpe(positions), {}
    hidden = body.embed_tokens(tokens)
    return hidden, {"position_embeddings": body.rotary_emb(hidden, positions)}

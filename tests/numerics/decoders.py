"""The config.json of a two-layer model of each family."""

import json

LLAMA_LIKE = {
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "vocab_size": 101,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 256,
    "tie_word_embeddings": False,
}

CONFIGS = {
    # Some wavelengths are kept, some stretched, and some blended.
    "llama": LLAMA_LIKE
    | {
        "model_type": "llama",
        "rope_theta": 100.0,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 48,
        },
    },
    "mistral": LLAMA_LIKE | {"model_type": "mistral", "rope_theta": 1e3, "sliding_window": 9},
    "qwen2": LLAMA_LIKE | {"model_type": "qwen2", "rope_theta": 1e4},
    "qwen3": LLAMA_LIKE | {"model_type": "qwen3", "rope_theta": 1e6, "tie_word_embeddings": True},
    "qwen3.5": LLAMA_LIKE
    | {
        "model_type": "qwen3_5_text",
        "layer_types": ["linear_attention", "full_attention"],
        "linear_conv_kernel_dim": 4,
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 1e3,
            "partial_rotary_factor": 0.25,
            "mrope_section": [3, 3, 2],
            "mrope_interleaved": True,
        },
    },
    "gpt2": {
        "model_type": "gpt2",
        "n_layer": 2,
        "n_embd": 128,
        "n_inner": 96,
        "n_head": 2,
        "n_positions": 128,
        "vocab_size": 101,
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "bos_token_id": 0,
        "eos_token_id": 0,
    },
}


def write_config(parent, family, **changes):
    """Returns the model's folder."""
    folder = parent / family
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIGS[family] | changes))
    return folder

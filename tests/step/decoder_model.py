"""A decoder's loss in float64, from its config.json and a step's weights, a sample at a time."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def silu(x):
    return x * sigmoid(x)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x)))


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def unit(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6)


def frequencies_of(config):
    rope = config.get("rope_parameters", config)
    channels = int(config["head_dim"] * rope.get("partial_rotary_factor", 1))
    frequencies = rope["rope_theta"] ** (-np.arange(0, channels, 2) / channels)
    if scaling := config.get("rope_scaling"):
        turns = frequencies * scaling["original_max_position_embeddings"] / (2 * np.pi)
        kept = np.interp(turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
        return frequencies * (kept + (1 - kept) / scaling["factor"])
    return frequencies


class Decoder:
    """`targets` names the modules that have adapters, where not all do."""

    def __init__(self, config, weights, lora_scale=1, targets=None):
        self.config, self.weights = config, weights
        self.lora_scale, self.targets = lora_scale, targets
        self.is_gpt2 = config["model_type"] == "gpt2"
        self.is_qwen3_5 = config["model_type"] == "qwen3_5_text"
        self.eps = config["layer_norm_epsilon" if self.is_gpt2 else "rms_norm_eps"]

    def normalize(self, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + self.eps)

    def norm(self, station, x):
        gamma = self.weights[f"{station}.gamma"]
        if self.is_gpt2:
            centered = x - x.mean(-1, keepdims=True)
            return self.normalize(centered) * gamma + self.weights[f"{station}.beta"]
        return self.normalize(x) * (1 + gamma if self.is_qwen3_5 else gamma)

    def project(self, station, x, number="", **widths):
        """The results of the modules that a matrix stacks, given their widths by name."""
        w, bias, a, b = (
            self.weights.get(f"{station}.{name}{number}") for name in ("w", "b", "lora_a", "lora_b")
        )
        y = x @ w.T + (0 if bias is None else bias)
        results = np.split(y, np.cumsum(list(widths.values()))[:-1], -1)
        for result, (module, width) in zip(results, widths.items(), strict=True):
            if a is not None and (not self.targets or module in self.targets):
                rank = b.shape[1]
                result += self.lora_scale * x @ a[:rank].T @ b[:width].T
                a, b = a[rank:], b[width:]
        assert a is None or len(a) == len(b) == 0
        return results

    def rotate(self, station, x):
        if self.config["model_type"].startswith("qwen3"):
            x = self.norm(station, x)
        angles = np.outer(np.arange(len(x)), frequencies_of(self.config))[:, None]
        half = angles.shape[-1]
        turned = (x[..., :half] + 1j * x[..., half : 2 * half]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag, x[..., 2 * half :]], -1)

    def attend(self, q, k, v):
        """All are [tokens, heads, head_dim]."""
        k, v = (np.repeat(each, q.shape[1] // each.shape[1], 1) for each in (k, v))
        age = np.subtract.outer(np.arange(len(q)), np.arange(len(q)))
        visible = (age >= 0) & (age < self.config.get("sliding_window", len(q)))
        scores = q.transpose(1, 0, 2) @ k.transpose(1, 2, 0) / np.sqrt(q.shape[-1])
        shares = np.exp(log_softmax(np.where(visible, scores, -np.inf)))
        return (shares @ v.transpose(1, 0, 2)).transpose(1, 0, 2).reshape(len(q), -1)

    def gpt2_attention(self, layer, x):
        (qkv,) = self.project(f"{layer}.qkv", x, c_attn=3 * x.shape[1])
        return self.attend(*qkv.reshape(len(x), 3, self.config["n_head"], -1).swapaxes(0, 1))

    def attention(self, layer, x):
        size = self.config["head_dim"]
        wide, narrow = (size * self.config[f"num_{of}_heads"] for of in ("attention", "key_value"))
        widths = {"q_proj": wide * (1 + self.is_qwen3_5), "k_proj": narrow, "v_proj": narrow}
        q_and_gate, k, v = self.project(f"{layer}.qkv", x, **widths)
        q, k, v = (each.reshape(len(x), -1, size) for each in (q_and_gate[:, :wide], k, v))
        o = self.attend(self.rotate(f"{layer}.rope_q", q), self.rotate(f"{layer}.rope_k", k), v)
        return o * sigmoid(q_and_gate[:, wide:]) if self.is_qwen3_5 else o

    def delta_net(self, layer, x):
        size = self.config["linear_key_head_dim"]
        key_heads, heads = (self.config[f"linear_num_{of}_heads"] for of in ("key", "value"))
        widths = {"qkv": (2 * key_heads + heads) * size, "z": heads * size, "b": heads, "a": heads}
        modules = {f"in_proj_{name}": width for name, width in widths.items()}
        qkv, z, b, a = self.project(f"{layer}.in", x, **modules)
        taps, a_log, dt_bias, gamma = (
            self.weights[f"{layer}.delta_net.{name}"]
            for name in ("conv", "a_log", "dt_bias", "gamma")
        )
        padded = np.pad(qkv, ((3, 0), (0, 0)))
        mixed = silu(sum(padded[tap : tap + len(x)] * taps[:, tap] for tap in range(4)))
        q, k, v = np.split(mixed.reshape(len(x), -1, size), [key_heads, 2 * key_heads], 1)
        q, k = (np.repeat(unit(each), heads // key_heads, 1) for each in (q, k))
        decays, strengths = np.exp(-np.exp(a_log) * np.logaddexp(0, a + dt_bias)), sigmoid(b)

        # The state is the sum over the earlier tokens of k u^T, each u decayed since.
        u, o = np.zeros_like(v), np.zeros_like(v)
        for t in range(len(x)):
            u *= decays[t][:, None]
            recalled = np.einsum("sh,shd->hd", (k * k[t]).sum(-1), u)
            u[t] = strengths[t][:, None] * (v[t] - recalled)
            o[t] = np.einsum("sh,shd->hd", (k * q[t]).sum(-1), u) / np.sqrt(size)
        return (self.normalize(o) * gamma).reshape(z.shape) * silu(z)

    def mixer(self, index, x):
        layer = f"layer{index}"
        if self.is_qwen3_5 and self.config["layer_types"][index] == "linear_attention":
            return self.project(f"{layer}.out", self.delta_net(layer, x), out_proj=x.shape[1])[0]
        o = (self.gpt2_attention if self.is_gpt2 else self.attention)(layer, x)
        return self.project(f"{layer}.out", o, o_proj=x.shape[1])[0]

    def mlp(self, station, x):
        if self.is_gpt2:
            h = gelu(*self.project(station, x, "1", c_fc=self.config["n_inner"]))
        else:
            ffn = self.config["intermediate_size"]
            gate, up = self.project(station, x, "1", gate_proj=ffn, up_proj=ffn)
            h = silu(gate) * up
        return self.project(station, h, "2", down_proj=x.shape[1])[0]

    def losses(self, tokens):
        embeddings = self.weights["input.embedding.w"]
        x = embeddings[tokens]
        if self.is_gpt2:
            x = x + self.weights["input.embedding.p"][: len(tokens)]
        for index in range(self.config["n_layer" if self.is_gpt2 else "num_hidden_layers"]):
            x = x + self.mixer(index, self.norm(f"layer{index}.norm", x))
            x = x + self.mlp(f"layer{index}.mlp", self.norm(f"layer{index}.mlp", x))
        tied = self.config.get("tie_word_embeddings", True)
        head = (embeddings if tied else self.weights["head.loss.w"])[: self.config["vocab_size"]]
        chances = log_softmax(self.norm("head.norm", x) @ head.T)
        return -chances[np.arange(len(tokens) - 1), tokens[1:]]

    def loss(self, samples):
        return np.concatenate([self.losses(sample) for sample in samples]).mean()

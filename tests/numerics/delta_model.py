"""A GatedDeltaNet layer in f64, a token at a time, as its paper writes it."""

import numpy as np


def sigmoid(u):
    return np.exp(-np.logaddexp(0, -u))


def delta_sample(x, weights, key_heads, value_heads, eps=1e-6):
    """One sample: x[tokens, q k v z b a] to y[tokens, value_heads * head_dim]."""
    size, tokens = len(weights["gamma"]), len(x)
    widths = [(2 * key_heads + value_heads) * size, value_heads * size, value_heads]
    mixed, z, b, a = np.split(x, np.cumsum(widths), axis=1)
    padded = np.pad(mixed, ((3, 0), (0, 0)))
    mixed = sum(weights["conv"][:, tap] * padded[tap : tap + tokens] for tap in range(4))
    heads = (mixed * sigmoid(mixed)).reshape(tokens, -1, size)
    q, k, v = np.split(heads, [key_heads, 2 * key_heads], axis=1)
    q, k = (t / np.sqrt((t * t).sum(-1, keepdims=True) + 1e-6) for t in (q, k))
    q, k = (np.repeat(t, value_heads // key_heads, axis=1) for t in (q / np.sqrt(size), k))
    alpha = np.exp(-np.exp(weights["a_log"]) * np.logaddexp(0, a + weights["dt_bias"]))

    state, o = np.zeros((value_heads, size, size)), np.empty_like(v)
    for t in range(tokens):
        state = alpha[t, :, None, None] * state
        update = sigmoid(b[t])[:, None] * (v[t] - np.einsum("hkv,hk->hv", state, k[t]))
        state = state + k[t][:, :, None] * update[:, None, :]
        o[t] = np.einsum("hkv,hk->hv", state, q[t])
    normed = weights["gamma"] * o / np.sqrt((o * o).mean(-1, keepdims=True) + eps)
    return normed.reshape(tokens, -1) * z * sigmoid(z)

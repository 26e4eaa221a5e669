# Attention forward and backward in each precision. tools/peers.py times cuDNN on the same cases.
version: 1
name: attention
sweeps:
  - op: attention
    variant: hopper
    pass: [fwd, bwd]
    cases:
      - {batch: 4, seq: 2048, heads: 32, kv_heads: 8, head_dim: 128}    # Llama 3.1 8B
      - {batch: 1, seq: 8192, heads: 32, kv_heads: 8, head_dim: 128}
      - {batch: 4, seq: 2048, heads: 16, kv_heads: 4, head_dim: 256}    # Qwen3.5
      - {batch: 8, seq: 2048, heads: 32, head_dim: 64}
      - {batch: 1, seq: 16384, heads: 16, head_dim: 128, causal: false}
      - {batch: 1, seq: 16384, heads: 8, head_dim: 256, causal: false}

# Attention at other models' heads and lengths, causal. tools/peers.py times cuDNN on the same cases.
version: 1
name: attention-models
sweeps:
  - op: attention
    variant: hopper
    precision: [bf16, fp8]
    pass: [fwd, bwd]
    cases:
      - {batch: 16, seq: 1024, heads: 12, head_dim: 64}                 # GPT-2
      - {batch: 2, seq: 4096, heads: 32, kv_heads: 8, head_dim: 64}     # Llama 3.2 1B
      - {batch: 2, seq: 4096, heads: 32, head_dim: 96}                  # Phi-3 mini
      - {batch: 2, seq: 4096, heads: 28, kv_heads: 4, head_dim: 128}    # Qwen2.5 7B
      - {batch: 1, seq: 4096, heads: 64, kv_heads: 8, head_dim: 128}    # Llama 3.1 70B
      - {batch: 1, seq: 16384, heads: 24, kv_heads: 8, head_dim: 128}   # Llama 3.2 3B
      - {batch: 1, seq: 8192, heads: 16, kv_heads: 8, head_dim: 256}    # Gemma 2 9B

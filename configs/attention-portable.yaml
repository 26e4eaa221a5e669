# Attention on mma.sync, in the shapes of Llama 3.1 8B and of Qwen3.5. tools/peers.py times
# FlashAttention-2, which uses the same instructions, on them.
#
#   steptune run configs/attention-portable.yaml
name: attention-portable
sweeps:
  - op: attention
    variant: portable
    precision: bf16
    pass: [fwd, bwd]
    batch: 4
    seq: 2048
    cases:
      - {heads: 32, kv_heads: 8, head_dim: 128}
      - {heads: 16, kv_heads: 4, head_dim: 256}

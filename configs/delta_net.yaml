# A GatedDeltaNet layer of Qwen3.5 on 8192 tokens: as one sample, and as a LoRA step has them.
#
#   steptune run configs/delta_net.yaml
name: delta_net
sweeps:
  - op: delta_net
    key_heads: 16
    value_heads: 32
    pass: [fwd, train]
    cases:
      - {batch: 1, seq: 8192}
      - {batch: 4, seq: 2048, frozen: true}

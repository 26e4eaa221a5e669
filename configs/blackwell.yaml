# The Qwen3.5 tables of step-qwen.yaml and step-levers.yaml, for a card with FP4 tensor cores.
# On sm_120 no row is emulated. On a B200, attention is in FP8 and NVFP4, which marks those rows.
#
#   steptune run configs/blackwell.yaml                       # RTX PRO 6000, B200
#   steptune run configs/blackwell.yaml checkpointing=true    # RTX 5090, with 32 GB
name: blackwell
sweeps:
  - op: step
    model: [qwen3.5-4b, qwen3.5-9b]
    batch: [4, 6]
    seq: 2048
    lora_rank: 16
    precision: [bf16, fp8, nvfp4]
    scaling: delayed
    fast_accum: forward
  - op: step
    model: qwen3.5-9b
    batch: 4
    seq: 2048
    lora_rank: 16
    precision: nvfp4
    cases:
      - {attention.precision: bf16}
      - {attention.save_packs: false, attention.dkdv_scratch: fp32}
      - {attention.save_packs: true, attention.dkdv_scratch: fp32}
      - {attention.save_packs: true, attention.dkdv_scratch: bf16}

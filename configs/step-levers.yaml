# An NVFP4 LoRA step of Qwen3.5-9B, as attention's levers are switched on one after another.
#
#   steptune run configs/step-levers.yaml
name: step-levers
sweeps:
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

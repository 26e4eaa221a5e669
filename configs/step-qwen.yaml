# What each precision does to a LoRA step of Qwen3.5, in seconds, tokens a second and memory.
#
#   steptune run configs/step-qwen.yaml
name: step-qwen
sweeps:
  - op: step
    model: [qwen3.5-4b, qwen3.5-9b]
    batch: [4, 6]
    seq: 2048
    lora_rank: 16
    precision: [bf16, fp8, nvfp4]
    scaling: delayed
    fast_accum: forward

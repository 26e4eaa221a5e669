# A LoRA step of Llama-3.1-8B. tools/peers.py times transformers, peft and torch.compile on it.
#
#   steptune run configs/step-llama.yaml
name: step-llama
sweeps:
  - op: step
    model: llama-3.1-8b
    batch: 4
    seq: 2048
    lora_rank: 16
    precision: [bf16, fp8]
    scaling: [tensor, delayed]
    fast_accum: forward

# Each op in each precision, for `steptune compile --arch` on the cards beside Hopper. The ops have
# the step's sizes, and so share most of its kernels, which keeps CI short.
version: 1
name: every-card
sweeps:
  - {op: step, model: qwen3.5-9b, batch: 4, seq: 2048, lora_rank: 16}
  - {op: attention, model: qwen3.5-9b, batch: 4, seq: 2048}
  - {op: delta_net, model: qwen3.5-9b, batch: 4, seq: 2048}
  - {op: rope, model: qwen3.5-9b, batch: 4, seq: 2048}
  - {op: lm_loss, model: qwen3.5-9b, tokens: 8192}
  - {op: ln_mlp, model: qwen3.5-9b, tokens: 8192, lora_rank: 16, variant: fused}
  - {op: ffn_fusion, model: qwen3.5-9b, tokens: 8192, layers: 2, fusion: parallel, variant: fused}
  - {op: norm, model: qwen3.5-9b, tokens: 8192}
  - {op: linear, tokens: 8192, in_features: 4096, out_features: 4096}
  - {op: gemm, m: 8192, n: 4096, k: 4096}
  - {op: quantize, rows: 8192, cols: 4096}
  - {op: softmax, rows: 64, cols: 50257}

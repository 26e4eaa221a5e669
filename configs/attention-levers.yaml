# What each of attention's levers gains or costs, one at a time, over forward and backward.
version: 1
name: attention-levers
defaults: {op: attention, variant: hopper, batch: 4, seq: 2048}
x-models: &models
  - {heads: 16, kv_heads: 4, head_dim: 256}    # Qwen3.5
  - {heads: 32, kv_heads: 8, head_dim: 128}    # Llama 3.1 8B
sweeps:
  - {cases: *models, save_packs: [true, false]}
  - {cases: *models, precision: bf16, dkdv_scratch: [fp32, bf16]}
  - {cases: *models, precision: [fp8, nvfp4], grad_matmuls: bf16}
  - {cases: *models, precision: nvfp4, stochastic_rounding: true, rtn_grad_packs: [false, true]}
  - {cases: *models, precision: nvfp4, smooth_k: true}
  - {cases: *models, tuning: {backward: single}}
  - {cases: *models, precision: bf16, exp: [quadratic, cubic]}

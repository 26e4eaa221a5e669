# A sweep to gate merges on: every kind of kernel, from microseconds to milliseconds, in half a minute.
#
#   steptune run configs/gate.yaml -o results/base
#   steptune run configs/gate.yaml -o results/new
#   steptune compare results/base results/new
name: gate
defaults:
  precision: [bf16, fp8, nvfp4]
sweeps:
  - op: gemm
    precision: [bf16, fp8]
    variant: [hopper, cublaslt]
    cases:
      - {m: 2048, n: 2048, k: 4096}
      - {m: 4096, n: 4096, k: 4096}
      - {m: 8192, n: 6144, k: 4096}
  - {op: linear, tokens: [16, 4096], in_features: 4096, out_features: 4096, frozen: true, variant: fused}
  - {op: attention, variant: hopper, seq: 2048, heads: 16, kv_heads: 4, head_dim: [64, 128], pass: [fwd, bwd]}
  - {op: ln_mlp, tokens: 2048, hidden: 2048, ffn: 4096, activation: swiglu}
  - {op: norm, tokens: [512, 8192], hidden: 4096, precision: bf16, pass: [fwd, bwd]}
  - {op: quantize, rows: [512, 8192], cols: 4096, precision: [fp8, nvfp4]}
  - {op: softmax, rows: 4096, cols: [1024, 8192], precision: bf16}
  - {op: rope, seq: 4096, heads: 32, head_dim: 128, precision: bf16, pass: [fwd, bwd]}

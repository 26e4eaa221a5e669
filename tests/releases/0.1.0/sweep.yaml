version: 1
name: stored
measure: {regime: burst, timer: cupti, cache: cold, verify: true, seed: 3, timeout: 100}
defaults: {precision: [bf16, fp8], scaling: delayed}
kernels:
  - name: plain
    op: gemm
    precision: bf16
    source: plain.cu
    entry: plain
    arguments: [a, b, c, n, k]
    tuning: {THREADS: [128, 64]}
    require: ["layout == nt"]
    grid: ["ceil_div(n, THREADS)", m]
    block: THREADS
sweeps:
  - {op: gemm, m: 64, n: 256, k: {from: 512, to: 1k, times: 2}, scaling: block}
  - {op: gemm, m: 72, n: 256, k: 512, precision: bf16, variant: plain, tuning: {THREADS: 64}}
  - {op: gemm, m: 80, n: 256, k: 512, precision: bf16, variant: cublaslt}
  - {op: quantize, rows: 256, cols: 256, precision: nvfp4, hadamard: true, data: outliers}
  - op: attention
    variant: hopper
    cases:
      - {seq: 256, heads: 4, kv_heads: 2, head_dim: 64, packed: 100+156, precision: bf16}
      - {seq: 256, heads: 2, head_dim: 128, pass: fwd, precision: nvfp4}
  - {op: linear, tokens: 256, in_features: 256, out_features: 512, precision: fp8, variant: unfused}
  - {op: ln_mlp, tokens: 256, hidden: 256, ffn: 512, activation: swiglu, variant: fused}
  - {op: step, model: tiny, batch: 1, seq: 128, lora_rank: 16, precision: bf16}

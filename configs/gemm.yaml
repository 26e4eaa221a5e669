# The GEMMs of a transformer's linear layers: our Hopper kernel beside cuBLASLt's best algorithm.
version: 1
name: gemm
defaults: {variant: [hopper, cublaslt]}
sweeps:
  # In bf16 the operands lie differently in a layer's forward, dgrad and wgrad.
  - op: gemm
    precision: bf16
    layout: [nt, nn, tn]
    cases: &shapes
      - {m: 4096, n: 4096, k: 4096}
      - {m: 8192, n: 8192, k: 8192}
      - {m: 8192, n: 24576, k: 4096}   # gate and up projections
      - {m: 8192, n: 4096, k: 12288}   # down projection
      - {m: 8192, n: 6144, k: 4096}    # q, k and v

  # Quantized operands always lie along k, so one layout says it all.
  - op: gemm
    precision: [fp8, nvfp4]
    scaling: [tensor, row, block]
    fast_accum: [false, true]
    cases: *shapes

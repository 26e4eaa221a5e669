# GEMMs of models whose shapes had no part in fitting the default tunings: the test of whether those
# rules carry over. Each model gives a forward (nt), a dgrad (nn) and a wgrad (tn), and the four
# projections take turns. Fit no rule to these; if one is, replace them.
version: 1
name: gemm-unseen
sweeps:
  - op: gemm
    variant: [hopper, cublaslt]
    precision: [bf16, fp8]
    scaling: [tensor, block]
    fast_accum: [false, true]
    cases:
      # Gemma-3-12B, 4096 tokens
      - {m: 4096, n: 8192, k: 3840, layout: nt}      # q, k and v
      - {m: 4096, n: 4096, k: 3840, layout: nn}      # attention's output
      - {m: 30720, n: 3840, k: 4096, layout: tn}     # gate and up
      # Qwen2.5-3B, 8192 tokens
      - {m: 8192, n: 2048, k: 2048, layout: nt}      # attention's output
      - {m: 8192, n: 2048, k: 22016, layout: nn}     # gate and up
      - {m: 2048, n: 11008, k: 8192, layout: tn}     # down
      # Gemma-2-27B, 2048 tokens
      - {m: 2048, n: 73728, k: 4608, layout: nt}     # gate and up
      - {m: 2048, n: 36864, k: 4608, layout: nn}     # down
      - {m: 8192, n: 4608, k: 2048, layout: tn}      # q, k and v
      # Gemma-2-2B, 16384 tokens
      - {m: 16384, n: 2304, k: 9216, layout: nt}     # down
      - {m: 16384, n: 2304, k: 4096, layout: nn}     # q, k and v
      - {m: 2304, n: 2048, k: 16384, layout: tn}     # attention's output
      # SmolLM2-360M, 8192 tokens
      - {m: 8192, n: 1600, k: 960, layout: nt}       # q, k and v
      - {m: 8192, n: 960, k: 960, layout: nn}        # attention's output
      - {m: 5120, n: 960, k: 8192, layout: tn}       # gate and up
      # Yi-34B, 4096 tokens
      - {m: 4096, n: 7168, k: 7168, layout: nt}      # attention's output
      - {m: 4096, n: 7168, k: 40960, layout: nn}     # gate and up
      - {m: 7168, n: 20480, k: 4096, layout: tn}     # down

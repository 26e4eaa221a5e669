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
      # Gemma-2-9B, 4096 tokens
      - {m: 4096, n: 8192, k: 3584, layout: nt}      # q, k and v
      - {m: 4096, n: 4096, k: 3584, layout: nn}      # attention's output
      - {m: 28672, n: 3584, k: 4096, layout: tn}     # gate and up
      # Phi-3-mini, 8192 tokens
      - {m: 8192, n: 3072, k: 3072, layout: nt}      # attention's output
      - {m: 8192, n: 3072, k: 16384, layout: nn}     # gate and up
      - {m: 3072, n: 8192, k: 8192, layout: tn}      # down
      # Qwen3-14B, 2048 tokens
      - {m: 2048, n: 34816, k: 5120, layout: nt}     # gate and up
      - {m: 2048, n: 17408, k: 5120, layout: nn}     # down
      - {m: 7168, n: 5120, k: 2048, layout: tn}      # q, k and v
      # Qwen2.5-1.5B, 16384 tokens
      - {m: 16384, n: 1536, k: 8960, layout: nt}     # down
      - {m: 16384, n: 1536, k: 2048, layout: nn}     # q, k and v
      - {m: 1536, n: 1536, k: 16384, layout: tn}     # attention's output
      # Qwen3-0.6B, 8192 tokens
      - {m: 8192, n: 4096, k: 1024, layout: nt}      # q, k and v
      - {m: 8192, n: 2048, k: 1024, layout: nn}      # attention's output
      - {m: 6144, n: 1024, k: 8192, layout: tn}      # gate and up
      # Mistral-Small-24B, 4096 tokens
      - {m: 4096, n: 5120, k: 4096, layout: nt}      # attention's output
      - {m: 4096, n: 5120, k: 65536, layout: nn}     # gate and up
      - {m: 5120, n: 32768, k: 4096, layout: tn}     # down

# Our mma.sync kernel beside cuBLASLt's best algorithm, on any GPU since Ampere.
version: 1
name: gemm-portable
defaults: {precision: bf16, variant: [portable, cublaslt]}
sweeps:
  # The GEMMs of a transformer's linear layers, in forward, dgrad and wgrad.
  - op: gemm
    layout: [nt, nn, tn]
    cases:
      - {m: 4096, n: 4096, k: 4096}
      - {m: 8192, n: 8192, k: 8192}
      - {m: 8192, n: 24576, k: 4096}   # gate and up projections
      - {m: 8192, n: 4096, k: 12288}   # down projection
      - {m: 8192, n: 6144, k: 4096}    # q, k and v

  # A LoRA adapter's products at 8192 tokens, of rank 16 and 64.
  - {op: gemm, layout: nt, m: 8192, n: [16, 64], k: 4096}   # x A^T
  - {op: gemm, layout: tn, m: [16, 64], n: 4096, k: 8192}   # dt^T x

# Products with one thin side, whose time is that of reading the other operand: our narrow kernel
# beside cuBLASLt's best algorithm.
version: 1
name: gemm-narrow
defaults: {variant: [hopper, cublaslt]}
sweeps:
  # A linear layer with few tokens.
  - op: gemm
    m: [1, 16, 64]
    cases:
      - {n: 24576, k: 4096}   # gate and up projections
      - {n: 4096, k: 12288}   # down projection
      - {n: 4096, k: 4096}    # attention's output

  # A LoRA adapter's products at 8192 tokens, of rank 16 and 64.
  - {op: gemm, precision: bf16, layout: [nt, nn], m: 8192, n: [16, 64], k: 4096}   # x A^T, dy B
  - {op: gemm, precision: bf16, layout: tn, m: 4096, n: [16, 64], k: 8192}         # dy^T t
  - {op: gemm, precision: bf16, layout: tn, m: [16, 64], n: 4096, k: 8192}         # dt^T x

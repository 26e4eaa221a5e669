# GEMMs from the training of models other than gemm.yaml's: our Hopper kernel beside cuBLASLt's best
# algorithm. A layer's forward is nt, its dgrad nn, and its wgrad tn, whose k is the tokens.
version: 1
name: gemm-models
defaults: {variant: [hopper, cublaslt]}
sweeps:
  - op: gemm
    precision: bf16
    layout: nt
    cases:
      - {m: 8192, n: 18432, k: 2560}    # Qwen3.5-4B, gate and up
      - {m: 4096, n: 4608, k: 3584}     # Qwen2.5-7B, q, k and v
      - {m: 4096, n: 8192, k: 3584}     # an eighth of Llama-3.1-70B, down
      - {m: 2048, n: 32768, k: 4096}    # Mistral-7B, head
      - {m: 16384, n: 3072, k: 768}     # GPT-2, up
  - op: gemm
    precision: bf16
    layout: nn
    cases:
      - {m: 4096, n: 9216, k: 2560}     # Qwen3.5-4B, down
      - {m: 2048, n: 3584, k: 37888}    # Qwen2.5-7B, gate and up
      - {m: 2048, n: 8192, k: 10240}    # Llama-3.1-70B, q, k and v
      - {m: 16384, n: 2048, k: 2048}    # Llama-3.2-1B, attention's output
      - {m: 8192, n: 768, k: 50304}     # GPT-2, head
  - op: gemm
    precision: bf16
    layout: tn
    cases:
      - {m: 2560, n: 9216, k: 8192}     # Qwen3.5-4B, down
      - {m: 3584, n: 3584, k: 16384}    # Qwen2.5-7B, attention's output
      - {m: 1280, n: 8192, k: 8192}     # an eighth of Llama-3.1-70B, q, k and v
      - {m: 16384, n: 2048, k: 4096}    # Llama-3.2-1B, gate and up
      - {m: 2304, n: 768, k: 16384}     # GPT-2, q, k and v

  # Quantized operands always lie along k, so these, two from each list above, need no layout.
  - op: gemm
    precision: fp8
    scaling: [tensor, block]
    fast_accum: [false, true]
    cases:
      - {m: 8192, n: 18432, k: 2560}
      - {m: 4096, n: 4608, k: 3584}
      - {m: 2048, n: 8192, k: 10240}
      - {m: 16384, n: 2048, k: 2048}
      - {m: 2560, n: 9216, k: 8192}
      - {m: 2304, n: 768, k: 16384}

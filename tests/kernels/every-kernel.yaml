# Reaches every kind of kernel that a default tuning can ask for, for `steptune compile`.
# The sizes give each tile width, with and without a cluster, and aligned and ragged rows.
version: 1
name: every-kernel
defaults: {scaling: [tensor, delayed, row, block, mx], fast_accum: [false, true]}
sweeps:
  - op: quantize
    rows: 2048
    cols: [256, 255]
    transposed: [false, true]
    role: [activation, weight, gradient]
    stochastic_rounding: [false, true]
    hadamard: [false, true]
    weight_2d: [false, true]
  - {op: quantize, rows: 16, cols: [4096, 16383], scaling: tensor}

  - op: gemm
    variant: hopper
    k: 4096
    layout: [nt, nn, tn]
    cases:
      - {m: 4096, n: 4096}
      - {m: 2048, n: 1536}
      - {m: 2048, n: 1024}
      - {m: 256, n: 256}
      - {m: 384, n: 11264}
      - {m: 384, n: 256}
      - {m: 4096, n: 4095}
  - op: gemm  # tiles that end inside a panel or are only partly held, and splits of k
    variant: hopper
    m: 4096
    n: 4096
    k: 4096
    cases:
      - {precision: bf16, layout: nn, tile_n: 240}
      - {precision: bf16, layout: tn, tile_n: 320}
      - {precision: bf16, tile_m: 256, tile_n: 176}
      - {precision: fp8, scaling: row, fast_accum: true, tile_m: 256, tile_n: 192}
      - {precision: fp8, scaling: row, fast_accum: false, tile_n: 176}
      - {precision: bf16, layout: tn, tile_n: 192, split_k: 3}
      - {precision: fp8, scaling: block, tile_n: 256, split_k: 2}
  - {op: gemm, variant: cublaslt, m: 256, n: 256, k: 256}  # the kernels around the library
  - op: gemm  # the narrow kernel
    variant: hopper
    k: 4096
    cases:
      - {m: 16, n: 4096}
      - {m: 4096, n: 64}
      - {m: 32, n: 4096, precision: bf16, layout: tn}
      - {m: 4096, n: 128, precision: bf16, layout: nn}
  - op: gemm  # each layout, format, way out and shape of a warp
    variant: portable
    k: 4096
    fast_accum: false
    scaling: block
    cases:
      - {m: 4096, n: 4096}
      - {m: 4096, n: 4095, precision: bf16, layout: nn}
      - {m: 16, n: 4096, precision: bf16, layout: tn}

  - op: linear
    variant: fused
    bias: [false, true]
    accumulate: [false, true]
    cases:
      - {tokens: 4096, in_features: 4096, out_features: 4096}
      - {tokens: 2048, in_features: 1536, out_features: 1536}
      - {tokens: 4096, in_features: 4095, out_features: 4095}
  - {op: linear, tokens: 256, in_features: 256, out_features: 256, lora_rank: 4, precision: bf16}

  - {op: softmax, rows: 64, cols: [1, 1024, 4096, 32768, 50257, 524288]}
  - {op: softmax, rows: 64, cols: [4096, 50257], exp: [quadratic, cubic, table, integer]}
  - {op: softmax, rows: 64, cols: [4096, 50257], divide: [exact, newton, restoring]}

  - op: norm
    tokens: 8192
    precision: bf16
    cases:
      - {hidden: 4096}
      - {hidden: 2560, normalization: rmsnorm, residual: true, zero_centered_gamma: true}
      - {hidden: 50257}
  - op: norm
    hidden: 4096
    normalization: rmsnorm
    pass: fwd
    cases:
      - {tokens: 8192, precision: fp8, scaling: block}
      - {tokens: 8192, precision: fp8, scaling: tensor, transposed: true}
      - {tokens: 8192, precision: nvfp4, transposed: true}
      - {tokens: 16, precision: nvfp4}

  - op: ln_mlp  # configs/ln_mlp.yaml has swiglu at every scaling
    tokens: 8192
    hidden: 4096
    variant: fused
    fast_accum: false
    cases:
      - {activation: gelu, ffn: 12288, precision: bf16}
      - {activation: gelu, ffn: 12288, precision: fp8, scaling: block}
      - {activation: swiglu, ffn: 12288, precision: fp8, scaling: delayed, lora_rank: 16}
      - {activation: geglu, ffn: 1091, precision: bf16}

  - op: rope
    seq: 64
    cases:
      - {heads: 8, head_dim: 128}
      - {heads: 8, head_dim: 256, qk_norm: true}
      - {heads: 4, head_dim: 64, qk_norm: true, precision: nvfp4}
      - {heads: 3, head_dim: 80, rotary_dim: 20, qk_norm: true, precision: fp8}
      - {heads: 3, head_dim: 528, offset: 3, qk_norm: true, precision: nvfp4}

  - op: attention
    variant: hopper
    cases: &attention
      - {seq: 256, heads: 2, head_dim: 64}
      - {seq: 256, heads: 2, head_dim: 128}
      - {seq: 256, heads: 2, head_dim: 256}
    grad_matmuls: [low, bf16]
    stochastic_rounding: [false, true]
    rtn_grad_packs: [false, true]
  - {op: attention, seq: 4096, heads: 2, head_dim: [64, 128], precision: [bf16, fp8], pass: fwd, variant: hopper}
  - {op: attention, cases: *attention, dkdv_scratch: fp32, variant: hopper}
  - {op: attention, cases: *attention, precision: bf16, exp: [quadratic, cubic], variant: hopper}
  - {op: attention, cases: *attention, precision: [bf16, fp8], variant: hopper, backward: single}
  - op: attention
    variant: hopper
    cases:
      - {seq: 256, heads: 2, head_dim: [64, 128], precision: nvfp4, backward: single}
  - op: attention  # every-card.yaml has heads of 256
    variant: portable
    seq: 256
    heads: 2
    cases:
      - {head_dim: 128}
      - {head_dim: 64, precision: bf16, exp: cubic}
      - {head_dim: 64, precision: fp8, grad_matmuls: bf16}
      - {head_dim: 64, precision: nvfp4, stochastic_rounding: true}

  # Both widths of a head, with rows that are aligned and rows that are not.
  - op: delta_net
    seq: 2048
    cases:
      - {batch: 4, key_heads: 16, value_heads: 32, frozen: true}
      - {key_heads: 1, value_heads: 3, head_dim: 20}

  # A row in a cluster, ragged rows in a few lanes, and a row that is read twice.
  - {op: lm_loss, tokens: 8192, hidden: 4096, vocab: [248320, 101, 600000], precision: bf16}

  # The small ops of a step, and the decoding of stored weights.
  - {op: step, model: tiny-hybrid, batch: 1, seq: 64, precision: bf16}
  - {op: step, model: tiny, batch: 1, seq: 64, lora_rank: 8, base_mode: storage, attention.precision: bf16}

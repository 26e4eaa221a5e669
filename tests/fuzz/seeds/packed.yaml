#! precision=fp8,nvfp4 variant=mine amax_history=4
kernels:
  - name: mine
    op: gemm
    precision: [fp8, nvfp4]
    source: my_gemm.cu
    entry: packed
    tuning: {WIDE: [true, false]}
    tensor_maps: {map: {operand: b_packed, box: [64, 128]}}
    arguments: [map, a_packed.scales, a_packed.tensor_scale, a_packed.scale_row_stride, c]
    grid: 8
    block: 128
sweeps:
  - {op: gemm, m: 128, n: 128, k: 256, scaling: [block, mx]}
  - {op: quantize, rows: 16, cols: 32}

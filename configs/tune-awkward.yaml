# Products that the default tunings were not made for, to show what `tune` gains:
#
#     steptune tune configs/tune-awkward.yaml --budget 12s
version: 1
name: tune-awkward
defaults: {precision: bf16, variant: [hopper, cublaslt]}
sweeps:
  - op: gemm
    cases:
      - {m: 96, n: 4096, k: 12288}     # few tokens, between the two kernels
      - {m: 320, n: 4096, k: 4096}     # few tokens that fill no whole tile
      - {m: 8192, n: 160, k: 4096}     # narrow n
      - {m: 2048, n: 4360, k: 2048}    # ragged n, just past a whole wave
      - {m: 16384, n: 4096, k: 128}    # short k
      - {m: 512, n: 512, k: 32768}     # few tiles with a long k

version: 1
op: gemm
m: 8
n: 8
k: 32
precision: bf16

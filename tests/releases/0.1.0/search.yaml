version: 1
op: gemm
m: 8
n: 16
k: 16
precision: bf16

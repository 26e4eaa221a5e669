#! n=2,3 timeout=2 data=[normal,zeros]
name: sample
version: 1
measure: {regime: burst, timeout: 1.5}
x-shape: &shape {m: 1, n: [2, 3]}
defaults: {precision: [bf16, fp8], pass: fwd}
sweeps:
  - op: gemm  # one
    <<: *shape
    k: {from: 16, to: 64, times: 2}
    tuning: {stages: [3, auto], algorithm: 'a b'}
  - op: norm
    data: [uniform, x.safetensors, {file: x.safetensors, name: x}]
    cases:
      - {tokens: 4, hidden: 8k, eps: 0.5}
      - {tokens: 5, hidden: "64", variant: reference}

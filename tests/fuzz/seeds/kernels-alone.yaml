#! tokens=64 in_features=64 out_features=128 variant=mine scaling=row
```yaml
kernels:
  name: mine
  op: linear
  include: [., .]
  source: my_gemm.cu
  setup: {entry: prepare, grid: 1, block: 32}
  forward: {entry: ahead, arguments: [x, y, tokens], grid: tokens / 8, block: [32, 4]}
  backward: {entry: back, arguments: [dy, dx], grid: 4, block: 64, zero: [dx]}
```

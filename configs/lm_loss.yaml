# The heads of Llama 3.1 8B and of Qwen3.5 9B, on a batch of 4 x 2048 tokens.
version: 1
name: lm_loss
measure: {regime: sustained}
defaults: {tokens: 8192, hidden: 4096, vocab: [128256, 248320]}
sweeps:
  - {op: lm_loss, precision: bf16, frozen: [true, false]}
  - {op: lm_loss, precision: [fp8, nvfp4], variant: chunked}

# The head and loss of Qwen3.5-9B, with and without all the logits in memory.
#
#   steptune run configs/lm_loss.yaml
name: lm_loss
measure: {regime: sustained}
defaults: {tokens: 8192, hidden: 4096, vocab: 248320}
sweeps:
  - {op: lm_loss, precision: bf16}

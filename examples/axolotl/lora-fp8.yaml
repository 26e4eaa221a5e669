# An axolotl training config, which steptune runs as the step that it describes. See docs/axolotl.md.
#
#   steptune run examples/axolotl/lora-fp8.yaml
base_model: meta-llama/Llama-3.1-8B

adapter: lora
lora_r: 16
lora_alpha: 32
lora_target_linear: true

sequence_len: 2048
micro_batch_size: 2
sample_packing: true

bf16: true
fp8: true
optimizer: adamw_torch
learning_rate: 0.0002

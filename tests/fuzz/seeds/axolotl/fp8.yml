#! model=tiny,tiny-gpt2 seq=8
base_model: someone/their-model
fp8: true
fp8_config: {recipe: rowwise}
gradient_checkpointing: offload
tensor_parallel_size: 2
optimizer: adamw_8bit
liger_rope: true

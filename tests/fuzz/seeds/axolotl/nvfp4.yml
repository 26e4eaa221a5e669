base_model: tiny-hybrid
sequence_len: 16
micro_batch_size: 2
sample_packing: true
adapter: lora
lora_r: 8
lora_alpha: 16
lora_target_modules: [q_proj, linear_attn.in_proj_z, down_proj]
nvfp4_training:
  enabled: true
  base_mode: storage
  exclude_modules: [lm_head, mlp]
  skip_first_n_blocks: 1
  qwen3_5_native_attention: true
  attention:
    backward: {enabled: true, save_packs: true, dkdv_scratch_bf16: true}

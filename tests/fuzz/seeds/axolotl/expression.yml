base_model: tiny
sequence_len: 8
adapter: qlora
lora_r: 4
lora_target_modules: 'model\.layers.[\d]+.(?:mlp|self_attn).(up|q)_proj'

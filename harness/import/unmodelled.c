/* Keys that change what a step costs in axolotl, and not here. */
#include "import/import.h"

struct lever {
    const char *path;     /* at the top, a `*` at its end stands for any rest */
    const char *modelled; /* the values that are, between blanks; or OFF */
};

#define OFF NULL

/* They change the work. */
static const struct lever training_levers[] = {
    {"fsdp", OFF},
    {"fsdp_config", OFF},
    {"fsdp_version", OFF},
    {"fp8_enable_fsdp_float8_all_gather", OFF},
    {"deepspeed", OFF},
    {"deepcompile", OFF},
    {"context_parallel_size", "1"},
    {"sequence_parallel_degree", "1"},
    {"dp_shard_size", "1"},
    {"dp_replicate_size", "1"},
    {"gradient_accumulation_steps", "1"},
    {"batch_size", OFF},
    {"auto_find_batch_size", OFF},
    {"batch_flattening", OFF},
    {"optimizer", "adamw_torch adamw_torch_fused adamw_hf adamw_apex_fused"},
    {"load_in_4bit", OFF},
    {"load_in_8bit", OFF},
    {"gptq", OFF},
    {"qat", OFF},
    {"model_quantization_config", OFF},
    {"bf16", "true auto"},
    {"fp16", OFF},
    {"float16", OFF},
    {"float32", OFF},
    {"fp32_norms", OFF},
    {"fp8_config.recipe", "tensorwise rowwise"},
    {"lora_dropout", OFF},
    {"lora_modules_to_save", OFF},
    {"lora_target_parameters", OFF},
    {"lora_rank_pattern", OFF},
    {"peft_use_dora", OFF},
    {"peft_layers_to_transform", OFF},
    {"peft_layer_replication", OFF},
    {"peft_trainable_token_indices", OFF},
    {"unfrozen_parameters", OFF},
    {"lisa_n_layers", OFF},
    {"gradient_checkpointing", "true false"},
    {"selective_checkpointing", OFF},
    {"activation_offloading", OFF},
    {"layer_offloading", OFF},
    {"tiled_mlp", OFF},
    {"rl", OFF},
    {"reward_model", OFF},
    {"process_reward_model", OFF},
    {"kd_trainer", OFF},
    {"processor_type", OFF},
    {"overrides_of_model_config", OFF},
    {"model_config", OFF},
    {0},
};

static const struct lever nvfp4_training_levers[] = {
    {"quantize_embeddings", OFF},
    {"quantize_vision_tower", OFF},
    {"fp8_lm_head", OFF},
    {"fp8_lm_head_cross_entropy", OFF},
    {"fused_fp4_cross_entropy", OFF},
    {"fused_fp4_cross_entropy_fp4_matmul", OFF},
    {0},
};

/* They choose the code that does it. */
static const struct lever kernel_levers[] = {
    {"plugins", OFF},
    {"torch_compile", OFF},
    {"attn_implementation", OFF},
    {"flash_attention", OFF},
    {"flash_attn_*", OFF},
    {"flex_attention", OFF},
    {"sdp_attention", OFF},
    {"sage_attention", OFF},
    {"xformers_attention", OFF},
    {"eager_attention", OFF},
    {"liger_*", OFF},
    {"unsloth_*", OFF},
    {"lora_mlp_kernel", OFF},
    {"lora_qkv_kernel", OFF},
    {"lora_o_kernel", OFF},
    {"cut_cross_entropy", OFF},
    {"chunked_cross_entropy", OFF},
    {0},
};

static const struct lever nvfp4_kernel_levers[] = {
    {"backend", "native"},
    {"fuse_rmsnorm", OFF},
    {"fuse_qk_norm_rope", OFF},
    {"bf16_lm_head_cross_entropy", OFF},
    {"linear_attn", OFF},
    {"mlp", OFF},
    {"fla_causal_conv_compile_boundary", OFF},
    {"attention.fuse_vproj", OFF},
    {"attention.fp4_projections", OFF},
    {"attention.backward.compile_custom_op", OFF},
    {0},
};

struct listing {
    char text[LONGEST_WARNING - 256];
};

static bool means_the_same(const char *a, const char *b)
{
    bool first, second;
    return same_word(a, b) || (parse_flag(a, &first) && parse_flag(b, &second) && first == second);
}

static bool is_modelled(const struct lever *lever, const struct node *entry)
{
    if (!entry || !entry->text || lever->modelled == OFF)
        return !is_on(entry);
    for (const char *values = lever->modelled; *values;) {
        char value[64];
        values = copy_word(values, value, sizeof value);
        if (means_the_same(entry->text, value))
            return true;
    }
    return false;
}

static void list(struct listing *listing, const char *scope, const char *name,
                 const struct node *entry)
{
    const bool shows_value = entry->text && !same_word(entry->text, "true");
    text_append(listing->text, sizeof listing->text, "%s%s%.60s%s%.60s", *listing->text ? ", " : "",
                scope, name, shows_value ? "=" : "", shows_value ? entry->text : "");
}

static void list_prefixed(struct listing *listing, const struct node *root,
                          const struct lever *lever)
{
    for (const struct node *entry = root->first; entry; entry = entry->next)
        if (strncmp(entry->key, lever->path, strlen(lever->path) - 1) == 0 && is_on(entry))
            list(listing, "", entry->key, entry);
}

static void list_levers(struct listing *listing, const struct import *import,
                        const struct lever *levers, const struct lever *nvfp4_levers)
{
    for (const struct lever *lever = levers; lever->path; ++lever) {
        const struct node *entry = entry_at(import->root, lever->path);
        if (ends_with_word(lever->path, "*"))
            list_prefixed(listing, import->root, lever);
        else if (!is_modelled(lever, entry))
            list(listing, "", lever->path, entry);
    }
    if (!is_on(nvfp4_entry(import, "enabled")))
        return;
    for (const struct lever *lever = nvfp4_levers; lever->path; ++lever)
        if (!is_modelled(lever, nvfp4_entry(import, lever->path)))
            list(listing, "nvfp4_training.", lever->path, nvfp4_entry(import, lever->path));
}

void warn_of_unmodelled(struct import *import)
{
    /* Under nvfp4_training, QLoRA's base is stored in NVFP4, which is modelled. */
    static const struct lever adapters = {"adapter", "lora none"};
    const struct node *adapter = entry_at(import->root, adapters.path);
    const struct node *ranks = entry_at(import->root, "tensor_parallel_size");
    struct warnings *warnings = &import->config->warnings;
    struct listing training = {""}, kernels = {""};
    if (!is_modelled(&adapters, adapter) && !is_on(nvfp4_entry(import, "enabled")))
        list(&training, "", adapters.path, adapter);
    list_levers(&training, import, training_levers, nvfp4_training_levers);
    list_levers(&kernels, import, kernel_levers, nvfp4_kernel_levers);

    if (*kernels.text)
        warnings_add(warnings,
                     "note: these choose among axolotl's kernels, and do nothing here: %s",
                     kernels.text);
    if (*training.text)
        warnings_add(warnings, "warning: these would change the cost, and are not modelled: %s",
                     training.text);
    if (count_of(import, ranks, 1, 1) > 1)
        caution(import, ranks,
                "tensor_parallel_size gives one rank's share; communication is not timed");
}

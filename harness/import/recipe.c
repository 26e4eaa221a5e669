/* Precision and checkpointing: fp8, and the nvfp4_training block. */
#include <inttypes.h>
#include <stdio.h>

#include "import/import.h"
#include "ops/linear/projection.h"

static const char BLOCK[] = "nvfp4_training";

static const struct nvfp4_key {
    const char *path;
    const char *old_name; /* flat, in the same block */
    const char *needs;    /* if it is on */
} nvfp4_keys[] = {
    {.path = "enabled"},
    {.path = "backend"},
    {.path = "base_mode"},
    {.path = "quantize_base"},
    {.path = "stochastic_rounding"},
    {.path = "hadamard"},
    {.path = "exclude_modules"},
    {.path = "skip_first_n_blocks"},
    {.path = "skip_last_n_blocks"},
    {.path = "fuse_rmsnorm"},
    {.path = "fuse_qk_norm_rope"},
    {.path = "quantize_lm_head"},
    {.path = "quantize_embeddings"},
    {.path = "quantize_vision_tower"},
    {.path = "bf16_lm_head_cross_entropy"},
    {.path = "fp8_lm_head"},
    {.path = "fp8_lm_head_granularity"},
    {.path = "fp8_lm_head_cross_entropy"},
    {.path = "fused_fp4_cross_entropy"},
    {.path = "fused_fp4_cross_entropy_fp4_matmul"},
    {.path = "save_nvfp4"},
    {"linear_attn", .old_name = "qwen3_5_native_linear_attn"},
    {"mlp", .old_name = "qwen3_5_native_mlp"},
    {"fla_causal_conv_compile_boundary", .old_name = "qwen3_5_fla_causal_conv_compile_boundary"},
    {"attention.enabled", .old_name = "qwen3_5_native_attention"},
    {"attention.fuse_vproj", .old_name = "qwen3_5_fuse_vproj"},
    {.path = "attention.fp4_projections"},
    {"attention.backward.enabled", "qwen3_5_native_attention_backward", "attention.enabled"},
    {"attention.backward.rtn_grad_packs", "qwen3_5_native_attention_backward_rtn_grad_packs",
     "attention.backward.enabled"},
    {"attention.backward.save_packs", "qwen3_5_native_attention_save_backward_packs",
     "attention.backward.enabled"},
    {"attention.backward.dkdv_scratch_bf16", "qwen3_5_native_attention_dkdv_scratch_bf16",
     "attention.backward.enabled"},
    {"attention.backward.compile_custom_op",
     .old_name = "qwen3_5_native_attention_compile_custom_op"},
    {0},
};

static const struct nvfp4_key *find_key(const char *name)
{
    for (const struct nvfp4_key *key = nvfp4_keys; key->path; ++key)
        if (same_word(key->path, name) || (key->old_name && same_word(key->old_name, name)))
            return key;
    return NULL;
}

const struct node *nvfp4_entry(const struct import *import, const char *path)
{
    const struct node *block = entry_at(import->root, BLOCK), *entry = entry_at(block, path);
    const char *old_name = find_key(path)->old_name;
    return entry || !old_name ? entry : entry_at(block, old_name);
}

static bool nvfp4_flag(struct import *import, const char *path, bool preset)
{
    return flag_of(import, nvfp4_entry(import, path), preset);
}

static void warn_of_unknown(struct import *import, const struct node *entry, const char *path)
{
    struct suggestion suggestion = {.typed = path};
    for (const struct nvfp4_key *key = nvfp4_keys; key->path; ++key)
        suggest(&suggestion, key->path);
    caution(import, entry, "%s.%s is unknown, and so not modelled%s%s%s", BLOCK, path,
            *suggestion.nearest ? "; did you mean " : "", suggestion.nearest,
            *suggestion.nearest ? "?" : "");
}

static void review_map(struct import *import, const struct node *map, const char *scope)
{
    if (map->kind != NODE_MAP && map->kind != NODE_EMPTY)
        refuse(import, map, "%s takes a mapping, such as {enabled: true}", map->key);
    for (const struct node *entry = map->first; import->ok && entry; entry = entry->next) {
        char path[128];
        snprintf(path, sizeof path, "%s%s%.80s", scope, *scope ? "." : "", entry->key);
        const struct nvfp4_key *key = find_key(path);
        if (strchr(entry->key, '.'))
            refuse(import, entry, "%s is not read as one key; nest its parts", path);
        else if (same_word(path, "attention") || same_word(path, "attention.backward"))
            review_map(import, entry, path);
        else if (!key)
            warn_of_unknown(import, entry, path);
        else if (!same_word(key->path, path))
            caution(import, entry, "%s is the old name of %s%s", key->old_name, key->path,
                    entry_at(map, key->path) ? ", which is given too and wins" : "");
    }
}

void review_nvfp4_block(struct import *import)
{
    const struct node *block = entry_at(import->root, BLOCK);
    if (is_on(block))
        review_map(import, block, "");
}

enum precision precision_of_file(struct import *import)
{
    const struct node *fp8 = entry_at(import->root, "fp8");
    const bool in_fp8 = flag_of(import, fp8, false),
               in_nvfp4 = nvfp4_flag(import, "enabled", false);
    if (in_fp8 && in_nvfp4)
        refuse(import, fp8, "fp8 and %s are both on; a step has one precision", BLOCK);
    return in_nvfp4 ? PRECISION_NVFP4 : in_fp8 ? PRECISION_FP8 : PRECISION_BF16;
}

/* The ways that also offload are listed as not modelled. */
static bool checkpoints(struct import *import)
{
    static const char *const ways[] = {"false", "true", "offload", "offload_disk", "unsloth", NULL};
    const struct node *root = import->root;
    return word_of(import, entry_at(root, "gradient_checkpointing"), ways, 0) > 0 ||
           is_on(entry_at(root, "fsdp_config.activation_checkpointing")) ||
           is_on(entry_at(root, "fsdp_config.fsdp_activation_checkpointing"));
}

/* As torchao has it: weights stay in bf16, and only forward skips promotion. */
static void put_fp8(struct import *import)
{
    static const char *const recipes[] = {"tensorwise", "rowwise", "rowwise_with_gw_hp", NULL};
    const int recipe = word_of(import, entry_at(import->root, "fp8_config.recipe"), recipes, 0);
    put(import, NULL, "scaling", "%s", recipe == 0 ? "tensor" : "row");
    put(import, NULL, "fast_accum", "forward");
    put(import, NULL, "base_mode", "hp");
    put(import, NULL, "exclude", "lm_head");
}

static void put_base_mode(struct import *import)
{
    const struct node *adapter = entry_at(import->root, "adapter");
    const struct node *mode = nvfp4_entry(import, "base_mode");
    const bool stores = nvfp4_flag(import, "quantize_base", false) ||
                        (adapter && adapter->text && same_word(adapter->text, "qlora"));
    put(import, NULL, "base_mode", "%s",
        base_mode_names[word_of(import, is_on(mode) ? mode : NULL, base_mode_names,
                                stores ? BASE_STORAGE : BASE_COMPUTE)]);
}

static void put_skipped(struct import *import, const char *key, const char *path)
{
    const struct node *entry = nvfp4_entry(import, path);
    put(import, entry, key, "%" PRId64, count_of(import, entry, 0, 0));
}

static void put_nvfp4(struct import *import)
{
    for (const struct nvfp4_key *key = nvfp4_keys; key->path; ++key)
        if (key->needs && nvfp4_flag(import, key->path, false) &&
            !nvfp4_flag(import, key->needs, false))
            refuse(import, nvfp4_entry(import, key->path), "%s.%s needs %s", BLOCK, key->path,
                   key->needs);
    char excluded[MODULE_SET_CAPACITY];
    put_flag(import, "stochastic_rounding", nvfp4_flag(import, "stochastic_rounding", true));
    put_flag(import, "hadamard", nvfp4_flag(import, "hadamard", true));
    put_flag(import, "weight_2d", true);
    put_base_mode(import);
    if (!node_find(import->config->overrides, "exclude"))
        put(import, NULL, "exclude", "%s",
            modules_spell(find_excluded(import), import->model, excluded));
    put_skipped(import, "bf16_first_layers", "skip_first_n_blocks");
    put_skipped(import, "bf16_last_layers", "skip_last_n_blocks");
}

static void put_attention(struct import *import, bool reads_block)
{
    const bool forward = reads_block && nvfp4_flag(import, "attention.enabled", false);
    const bool backward = forward && nvfp4_flag(import, "attention.backward.enabled", false);
    const bool bf16_scratch =
        backward && nvfp4_flag(import, "attention.backward.dkdv_scratch_bf16", false);
    put(import, NULL, "attention.precision", "%s", forward ? "nvfp4" : "bf16");
    put(import, NULL, "attention.backward_precision", "%s", forward && !backward ? "bf16" : "auto");
    put(import, NULL, "attention.dkdv_scratch", "%s",
        bf16_scratch ? "bf16"
        : backward   ? "fp32"
                     : "none");
    put_flag(import, "attention.save_packs",
             backward && nvfp4_flag(import, "attention.backward.save_packs", false));
    put_flag(import, "attention.rtn_grad_packs",
             backward && nvfp4_flag(import, "attention.backward.rtn_grad_packs", false));
    put_flag(import, "attention.stochastic_rounding",
             nvfp4_flag(import, "stochastic_rounding", true));
    put(import, NULL, "attention.grad_matmuls", "low");
    put(import, NULL, "attention.exp", "hardware");
    put_flag(import, "attention.smooth_k", false);
    put_flag(import, "attention.deterministic", false);
}

void put_recipe(struct import *import, enum precision precision)
{
    put_flag(import, "checkpointing", checkpoints(import));
    if (precision == PRECISION_FP8)
        put_fp8(import);
    if (precision == PRECISION_NVFP4)
        put_nvfp4(import);
    put_attention(import, precision == PRECISION_NVFP4);
}

#include "model/builtin.h"

/* Each starts with the model's sizes. */
#define SIZES(layer_count, hidden_size, ffn_size, vocab_size, query_heads, key_heads, head_size)   \
    .layers = (layer_count), .hidden = (hidden_size), .ffn = (ffn_size), .vocab = (vocab_size),    \
    .heads = (query_heads), .kv_heads = (key_heads), .head_dim = (head_size)

#define LLAMA_KIND .normalization = RMSNORM, .activation = SWIGLU, .attention_interval = 1

#define EARLY_LLAMA LLAMA_KIND, .eps = 1e-6, .rotary_dim = 128, .theta = 1e4

#define LLAMA_3_1 LLAMA_KIND, .eps = 1e-5, .theta = 5e5, .stretch = {8, 1, 4, 8192}

#define QWEN3_5_KIND                                                                               \
    .normalization = RMSNORM, .eps = 1e-6, .zero_centered_gamma = true, .activation = SWIGLU,      \
    .qk_norm = true, .gated_attention = true, .delta_head_dim = 128

#define LARGE_QWEN3_5                                                                              \
    QWEN3_5_KIND, .rotary_dim = 64, .attention_interval = 4, .key_heads = 16, .value_heads = 32

#define GPT2_KIND                                                                                  \
    .tied = true, .normalization = LAYERNORM, .eps = 1e-5, .activation = GELU, .mlp_bias = true,   \
    .joint_qkv = true, .qkv_bias = true, .output_bias = true, .attention_interval = 1

#define SMALL_GPT2 SIZES(12, 768, 3072, 50257, 12, 12, 64), GPT2_KIND, .positions = 1024

const char *const builtin_model_names[] = {
    "qwen3.5-4b", "qwen3.5-9b", "llama-3.1-8b", "llama-3.1-70b", "llama-3.1-405b",
    "gpt2",       "tiny",       "tiny-hybrid",  "tiny-gpt2",     NULL};

/* In the order of the names. */
static const struct model builtin_models[] = {
    {SIZES(32, 2560, 9216, 248320, 16, 4, 256), LARGE_QWEN3_5, .theta = 1e7, .tied = true},
    {SIZES(32, 4096, 12288, 248320, 16, 4, 256), LARGE_QWEN3_5, .theta = 1e7},
    {SIZES(32, 4096, 14336, 128256, 32, 8, 128), LLAMA_3_1, .rotary_dim = 128},
    {SIZES(80, 8192, 28672, 128256, 64, 8, 128), LLAMA_3_1, .rotary_dim = 128},
    {SIZES(126, 16384, 53248, 128256, 128, 8, 128), LLAMA_3_1, .rotary_dim = 128},
    {SMALL_GPT2},
    {SIZES(2, 128, 256, 384, 4, 2, 64), LLAMA_3_1, .rotary_dim = 64},
    {SIZES(2, 128, 256, 384, 4, 2, 64), QWEN3_5_KIND, .tied = true, .rotary_dim = 16, .theta = 1e7,
     .attention_interval = 2, .key_heads = 2, .value_heads = 4},
    {SIZES(2, 128, 512, 301, 2, 2, 64), GPT2_KIND, .positions = 512},
};

bool builtin_model(const char *name, struct model *model)
{
    struct error error;
    const int index = word_find(builtin_model_names, name, "model", &error);
    if (index < 0)
        return false;
    *model = builtin_models[index];
    return model_settle(model, &error);
}

bool builtin_on_hub(const char *name, struct model *model)
{
    const char *slash = strchr(name, '/');
    if (!slash || strchr("/.~", *name) || strchr(slash + 1, '/'))
        return false;
    const char *start = slash + 1 + (starts_with_word(slash + 1, "meta-") ? strlen("meta-") : 0);
    char own[MODEL_NAME_CAPACITY] = "";
    text_append(own, sizeof own, "%s", start);
    if (ends_with_word(own, "-instruct") || ends_with_word(own, "-base"))
        *strrchr(own, '-') = '\0';
    return !starts_with_word(own, "tiny") && builtin_model(own, model);
}

const char *const family_names[] = {"llama", "mistral", "qwen2", "qwen3", "qwen3.5", "gpt2", NULL};

const struct model *family_defaults(enum family family)
{
    static const struct model defaults[] = {
        [LLAMA] = {SIZES(32, 4096, 11008, 32000, 32, 32, 128), EARLY_LLAMA},
        [MISTRAL] = {SIZES(32, 4096, 14336, 32000, 32, 8, 128), EARLY_LLAMA, .window = 4096},
        [QWEN2] = {SIZES(32, 4096, 22016, 151936, 32, 32, 128), EARLY_LLAMA, .qkv_bias = true},
        [QWEN3] = {SIZES(32, 4096, 22016, 151936, 32, 32, 128), EARLY_LLAMA, .qk_norm = true},
        [QWEN3_5] = {SIZES(32, 4096, 12288, 248320, 16, 4, 256), LARGE_QWEN3_5, .theta = 1e4},
        [GPT2] = {SMALL_GPT2},
    };
    return &defaults[family];
}

enum family family_of(const struct model *model)
{
    if (model->joint_qkv)
        return GPT2;
    if (model->gated_attention)
        return QWEN3_5;
    if (model->qk_norm)
        return QWEN3;
    if (model->qkv_bias && !model->output_bias)
        return QWEN2;
    return model->window ? MISTRAL : LLAMA;
}

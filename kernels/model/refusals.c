/* What a step would get wrong, by the members and the types that give it away. */
#include "model/config.h"
#include "model/members.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct feature {
    const char *name;
    const char *const *members;
    const char *const *types; /* the starts of those that have it without saying so; may be NULL */
} features[] = {
    {"a mixture of experts",
     WORDS("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts",
           "moe_intermediate_size"),
     WORDS("mixtral", "dbrx", "qwen2_moe", "qwen3_moe", "qwen3_5_moe", "qwen3_next")},
    {"Mamba layers",
     WORDS("hybrid_override_pattern", "mamba_d_state", "mamba_num_heads", "ssm_state_size",
           "state_size", "ssm_cfg"),
     WORDS("mamba", "falcon_mamba", "jamba", "zamba", "bamba")},
    {"latent attention", WORDS("kv_lora_rank", "q_lora_rank"), WORDS("deepseek_v", "minicpm3")},
    {"soft-capping", WORDS("attn_logit_softcapping", "final_logit_softcapping"), NULL},
    {"sandwich norms", WORDS("sandwich_norm"), WORDS("gemma2", "gemma3", "gemma4", "glm4")},
    {"layers that differ",
     WORDS("block_configs", "per_layer_config", "no_rope_layers", "cross_attention_layers"), NULL},
    {"cross-attention", WORDS("add_cross_attention", "is_encoder_decoder"), NULL},
    {"attention beside the MLP", WORDS("use_parallel_residual", "parallel_attn"), NULL},
    {"ALiBi", WORDS("alibi", "use_alibi"), NULL},
    {"attention that is not causal", WORDS("use_bidirectional_attention"), NULL},
};

static bool is_flag(const char *text, bool wanted)
{
    bool flag;
    return parse_flag(text, &flag) && flag == wanted;
}

static bool is_set(const json_t *value)
{
    const char *text = json_string_value(value);
    return text ? !is_flag(text, false) : json_array_size(value) + json_object_size(value) > 0;
}

static const char *sign_of(const struct feature *feature, const json_t *members)
{
    for (const char *const *member = feature->members; *member; ++member)
        if (is_set(member_value(members, *member)))
            return *member;
    for (const char *const *type = feature->types; type && *type; ++type)
        if (starts_with_word(member_text(members, "model_type"), *type))
            return "model_type";
    return NULL;
}

bool check_features(const json_t *members, struct error *error)
{
    char found[512] = "";
    for (size_t i = 0; i < sizeof features / sizeof *features; ++i) {
        const char *sign = sign_of(&features[i], members);
        if (sign)
            text_append(found, sizeof found, "%s%s (%s)", *found ? " and " : "", features[i].name,
                        sign);
    }
    if (!*found && is_flag(member_text(members, "is_causal"), false))
        text_append(found, sizeof found, "attention that is not causal (is_causal)");
    const char *type = member_text(members, "model_type");
    return !*found ||
           fail(error, BAD_INPUT, "this %.80s%smodel has %s, which steptune cannot model", type,
                *type ? " " : "", found);
}

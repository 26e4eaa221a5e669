#include "model/config.h"

#include <inttypes.h>

#include "model/builtin.h"
#include "model/members.h"

/* A relative's defaults are not its family's, so its file must give its sizes. */
static const struct type {
    const char *name;
    enum family family;
    bool is_relative;
} types[] = {
    {"llama", .family = LLAMA},
    {"mistral", .family = MISTRAL},
    {"ministral", .family = MISTRAL},
    {"ministral3", MISTRAL, .is_relative = true},
    {"qwen2", .family = QWEN2},
    {"qwen2_vl", QWEN2, .is_relative = true},
    {"qwen2_5_vl", QWEN2, .is_relative = true},
    {"qwen3", .family = QWEN3},
    {"qwen3_vl", QWEN3, .is_relative = true},
    {"qwen3_5", .family = QWEN3_5},
    {"gpt2", .family = GPT2},
};

static bool is_ministral3(const struct type *type)
{
    return type->family == MISTRAL && type->is_relative;
}

/* After the first failure, reading does nothing. */
struct reader {
    const json_t *members;
    const struct type *type;
    struct model *model;
    struct error *error;
    bool ok;
};

/* Leaves `values` as they are if the member is absent or null. Returns whether it was read. */
static bool read_as(struct reader *reader, const json_t *object, const char *member, struct key key,
                    void *values)
{
    const json_t *value = member_value(object, member);
    if (!reader->ok || !value)
        return false;
    key.name = member;
    if (json_is_string(value))
        reader->ok = key_set(&key, values, json_string_value(value), reader->error);
    else
        reader->ok =
            fail(reader->error, BAD_INPUT,
                 "%s is not a single value; layers that differ cannot be modelled", member);
    return reader->ok;
}

static bool read_from(struct reader *reader, const json_t *object, const char *member,
                      const char *property)
{
    return read_as(reader, object, member, *key_find(model_keys, property), reader->model);
}

static bool read_property(struct reader *reader, const char *member, const char *property)
{
    return read_from(reader, reader->members, member, property);
}

static int64_t read_count(struct reader *reader, const char *member, int64_t preset)
{
    const struct key key = {.type = KEY_TYPE_INTEGER, .size = sizeof preset, .most = 1 << 30};
    read_as(reader, reader->members, member, key, &preset);
    return preset;
}

static bool read_flag(struct reader *reader, const json_t *object, const char *member)
{
    bool flag = false;
    read_as(reader, object, member, (struct key){.type = KEY_TYPE_FLAG, .size = sizeof flag},
            &flag);
    return flag;
}

static void read_size(struct reader *reader, const char *member, const char *property)
{
    if (!read_property(reader, member, property) && reader->ok && reader->type->is_relative)
        reader->ok = fail(reader->error, BAD_INPUT, "%s is missing", member);
}

static void read_sizes(struct reader *reader)
{
    struct model *model = reader->model;
    const enum family family = reader->type->family;
    if (family == GPT2) {
        read_property(reader, "n_layer", "layers");
        read_property(reader, "n_embd", "hidden");
        read_property(reader, "n_head", "heads");
    }
    read_size(reader, "num_hidden_layers", "layers");
    read_size(reader, "hidden_size", "hidden");
    read_size(reader, "num_attention_heads", "heads");
    read_size(reader, "vocab_size", "vocab");
    if (family != QWEN3 && family != QWEN3_5 && !is_ministral3(reader->type))
        model->head_dim = model->hidden / model->heads;
    if (family == LLAMA || family == GPT2 || member_find(reader->members, "num_key_value_heads"))
        model->kv_heads = model->heads;

    const bool derives = family == GPT2 || !read_property(reader, "head_dim", "head_dim");
    if (reader->ok && derives && (family == LLAMA || family == GPT2 || model->head_dim == 0) &&
        model->hidden % model->heads != 0)
        reader->ok =
            fail(reader->error, BAD_INPUT,
                 "its hidden size, %" PRId64 ", is not a multiple of its %" PRId64 " heads",
                 model->hidden, model->heads);
}

static void read_activation(struct reader *reader, const char *member, bool gated)
{
    static const struct {
        const char *name;
        enum activation plain, gated;
    } activations[] = {
        {"silu", SILU, SWIGLU},        {"swish", SILU, SWIGLU},
        {"gelu", GELU, GEGLU},         {"gelu_new", GELU, GEGLU},
        {"gelu_fast", GELU, GEGLU},    {"gelu_pytorch_tanh", GELU, GEGLU},
        {"gelu_python", GELU, GEGLU},  {"gelu_accurate", GELU, GEGLU},
        {"quick_gelu", QGELU, QGEGLU}, {"relu", RELU, REGLU},
        {"relu2", SRELU, SREGLU},
    };
    struct suggestion suggestion = {.typed = member_text(reader->members, member)};
    if (!reader->ok || !member_value(reader->members, member))
        return;
    for (size_t i = 0; i < sizeof activations / sizeof *activations; ++i) {
        if (same_word(activations[i].name, suggestion.typed)) {
            reader->model->activation = gated ? activations[i].gated : activations[i].plain;
            return;
        }
        suggest(&suggestion, activations[i].name);
    }
    reader->ok = fail_unknown(reader->error, member, &suggestion);
}

static void read_gpt2(struct reader *reader)
{
    reader->model->ffn = 4 * reader->model->hidden;
    read_property(reader, "n_inner", "ffn");
    read_property(reader, "n_positions", "positions");
    read_property(reader, "max_position_embeddings", "positions");
    read_property(reader, "layer_norm_epsilon", "eps");
    read_activation(reader, "activation_function", false);
}

static void read_stretch(struct reader *reader, const json_t *rope)
{
    const char *type = member_text(rope, member_value(rope, "rope_type") ? "rope_type" : "type");
    if (same_word(type, "linear") || same_word(type, "llama3"))
        read_from(reader, rope, "factor", "rope_factor");
    if (!same_word(type, "llama3"))
        return;
    read_from(reader, rope, "low_freq_factor", "rope_low");
    read_from(reader, rope, "high_freq_factor", "rope_high");
    read_property(reader, "max_position_embeddings", "rope_length");
    read_from(reader, rope, "original_max_position_embeddings", "rope_length");
    read_property(reader, "original_max_position_embeddings", "rope_length");
}

/* Of these families only Qwen3.5 rotates part of a head, whatever the file says. */
static void read_rope(struct reader *reader)
{
    const json_t *rope = member_value(reader->members, "rope_scaling");
    if (json_object_size(rope) == 0)
        rope = member_value(reader->members, "rope_parameters");
    const char *layer_type = reader->model->window ? "sliding_attention" : "full_attention";
    if (member_value(rope, layer_type))
        rope = member_value(rope, layer_type);
    read_property(reader, "rope_theta", "theta");
    read_from(reader, rope, "rope_theta", "theta");
    read_stretch(reader, rope);

    double share = 1;
    if (reader->type->family == QWEN3_5) {
        const struct key key = {.type = KEY_TYPE_REAL, .size = sizeof share, .most = 1};
        share = 0.25;
        read_as(reader, reader->members, "partial_rotary_factor", key, &share);
        read_as(reader, rope, "partial_rotary_factor", key, &share);
    }
    reader->model->rotary_dim = (int64_t)((double)reader->model->head_dim * share);
}

enum layer_kind { FULL, SLIDING, LINEAR };

/* What the layers are where `layer_types` does not say. */
struct pattern {
    int64_t interval, first_sliding;
};

static struct pattern read_pattern(struct reader *reader)
{
    struct model *model = reader->model;
    const enum family family = reader->type->family;
    if (family == QWEN3_5)
        read_property(reader, "full_attention_interval", "attention_interval");
    const bool may_slide =
        family == MISTRAL || ((family == QWEN2 || family == QWEN3) &&
                              read_flag(reader, reader->members, "use_sliding_window"));
    const bool has_default =
        !member_find(reader->members, "sliding_window") && !is_ministral3(reader->type);
    model->window = may_slide ? read_count(reader, "sliding_window", has_default ? 4096 : 0) : 0;
    return (struct pattern){model->attention_interval,
                            family == MISTRAL ? 0 : read_count(reader, "max_window_layers", 28)};
}

static enum layer_kind kind_of_layer(struct reader *reader, struct pattern pattern, int64_t layer)
{
    static const char *const names[] = {"full_attention", "sliding_attention", "linear_attention",
                                        NULL};
    const json_t *listed = member_value(reader->members, "layer_types");
    enum layer_kind kind = (layer + 1) % pattern.interval != 0 ? LINEAR
                           : layer >= pattern.first_sliding    ? SLIDING
                                                               : FULL;
    if (listed && reader->ok) {
        const char *name = json_string_value(json_array_get(listed, (size_t)layer));
        const int index = word_find(names, name ? name : "", "word in layer_types", reader->error);
        reader->ok = index >= 0;
        kind = reader->ok ? (enum layer_kind)index : FULL;
    }
    return kind == SLIDING && reader->model->window == 0 ? FULL : kind;
}

static void refuse_layers(struct reader *reader, const char *how)
{
    if (reader->ok)
        reader->ok = fail(reader->error, BAD_INPUT,
                          "it has layers that differ, which steptune cannot model: %s", how);
}

static void read_layers(struct reader *reader)
{
    struct model *model = reader->model;
    const struct pattern pattern = read_pattern(reader);
    const json_t *listed = member_value(reader->members, "layer_types");
    if (reader->ok && listed && json_array_size(listed) != (size_t)model->layers)
        reader->ok = fail(reader->error, BAD_INPUT,
                          "layer_types has %zu entries, but there are %" PRId64 " layers",
                          json_array_size(listed), model->layers);

    int64_t first = 0;
    while (first < model->layers && kind_of_layer(reader, pattern, first) == LINEAR)
        ++first;
    const bool attends = first < model->layers;
    const enum layer_kind attention = attends ? kind_of_layer(reader, pattern, first) : FULL;
    model->attention_interval = attends ? first + 1 : larger(pattern.interval, first + 1);
    if (first > 0 && reader->type->family != QWEN3_5)
        refuse_layers(reader, "layer_types has linear_attention, and it is no Qwen3.5");
    for (int64_t layer = first; layer < model->layers; ++layer) {
        const enum layer_kind kind = kind_of_layer(reader, pattern, layer);
        if ((kind == LINEAR) == layer_attends(model, layer))
            refuse_layers(reader, "in layer_types, attention does not come at even intervals");
        else if (kind != LINEAR && kind != attention)
            refuse_layers(reader, "only some have a sliding window");
    }
    if (attention != SLIDING)
        model->window = 0;
}

static void read_delta_net(struct reader *reader)
{
    const int64_t key_dim = read_count(reader, "linear_key_head_dim", 128);
    const int64_t taps = read_count(reader, "linear_conv_kernel_dim", DELTA_NET_TAPS);
    read_property(reader, "linear_num_key_heads", "key_heads");
    read_property(reader, "linear_num_value_heads", "value_heads");
    read_property(reader, "linear_value_head_dim", "delta_head_dim");
    if (reader->ok && key_dim != reader->model->delta_head_dim)
        reader->ok = fail(reader->error, BAD_INPUT,
                          "steptune cannot model a linear_key_head_dim other than "
                          "linear_value_head_dim");
    if (reader->ok && taps != DELTA_NET_TAPS)
        reader->ok =
            fail(reader->error, BAD_INPUT,
                 "steptune cannot model a linear_conv_kernel_dim other than %d", DELTA_NET_TAPS);
}

static void read_llama_style(struct reader *reader)
{
    const enum family family = reader->type->family;
    read_size(reader, "intermediate_size", "ffn");
    read_property(reader, "num_key_value_heads", "kv_heads");
    read_property(reader, "rms_norm_eps", "eps");
    read_activation(reader, "hidden_act", true);
    if (family == LLAMA)
        read_property(reader, "mlp_bias", "mlp_bias");
    if (family == LLAMA || family == QWEN3 || family == QWEN3_5) {
        read_property(reader, "attention_bias", "qkv_bias");
        read_property(reader, "attention_bias", "output_bias");
    }
    if (family == QWEN3_5)
        read_property(reader, "attn_output_gate", "gated_attention");
    read_layers(reader);
    read_rope(reader);
    if (reader->model->attention_interval > 1)
        read_delta_net(reader);
}

/* The text part of a multimodal model has that model's type, with or without "_text". */
static const struct type *find_type(const char *name, struct error *error)
{
    if (!*name) {
        fail(error, BAD_INPUT, "it has no model_type, so it is not a model's config.json");
        return NULL;
    }
    struct suggestion known = {.typed = ""};
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; ++type) {
        if (same_word(name, type->name) ||
            (starts_with_word(name, type->name) && same_word(name + strlen(type->name), "_text")))
            return type;
        suggest(&known, type->name);
    }
    fail(error, BAD_INPUT, "steptune cannot model the model_type \"%.80s\" (it can: %s)", name,
         known.valid);
    return NULL;
}

static bool read_members(const json_t *root, struct model *model, struct error *error)
{
    const json_t *nested = member_value(root, "text_config"), *members = nested ? nested : root;
    if (nested && !json_is_object(nested))
        return fail(error, BAD_INPUT, "text_config is not an object");
    if (!check_features(members, error) || !check_features(root, error))
        return false;
    const json_t *typed = member_value(members, "model_type") ? members : root;
    struct reader reader = {members, find_type(member_text(typed, "model_type"), error), model,
                            error, .ok = true};
    if (!reader.type)
        return false;

    *model = *family_defaults(reader.type->family);
    read_sizes(&reader);
    (reader.type->family == GPT2 ? read_gpt2 : read_llama_style)(&reader);
    read_property(&reader, "tie_word_embeddings", "tied");
    model->tied |= read_flag(&reader, root, "tie_word_embeddings");
    return reader.ok && model_settle(model, error);
}

bool model_read_config(const char *path, struct model *model, struct error *error)
{
    json_t *root = members_read(path, error);
    const bool ok = root && (read_members(root, model, error) || fail_within(error, "%s", path));
    json_decref(root);
    return ok;
}

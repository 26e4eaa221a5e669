#include "model/model.h"

#include <inttypes.h>

#include "ops/activation/activation.h"

/* Keep the widest projection within 31 bits. */
enum {
    MOST_WIDTH = 1 << 24,
    MOST_HEADS = 1 << 16,
    MOST_HEAD_DIM = 1 << 12,
    MOST_POSITIONS = 1 << 30,
};

/* clang-format off */
#define STRETCH_KEY(key, field, kind, text, ...) \
    {.name = (key), .type = (kind), .offset = offsetof(struct model, stretch.field), \
     .size = sizeof(((struct model *)0)->stretch.field), .help = (text), __VA_ARGS__}
/* clang-format on */

const struct key model_keys[] = {
    KEY_RANGE(struct model, layers, "blocks", 1, MOST_LAYERS),
    KEY_RANGE(struct model, hidden, "width of the residual stream", 1, MOST_WIDTH),
    KEY_RANGE(struct model, ffn, "width of the MLP", 1, MOST_WIDTH),
    KEY_RANGE(struct model, vocab, "tokens in the vocabulary", 1, MOST_WIDTH),
    KEY_RANGE(struct model, heads, "query heads", 1, MOST_HEADS),
    KEY_RANGE(struct model, kv_heads, "key and value heads", 1, MOST_HEADS),
    KEY_RANGE(struct model, head_dim, "values in a head", 1, MOST_HEAD_DIM),
    KEY_FLAG(struct model, tied, "the head's weight is the embeddings"),
    KEY_RANGE(struct model, positions, "learned position embeddings", 0, MOST_POSITIONS),
    KEY_WORD(struct model, normalization, "of the blocks", normalization_names),
    KEY_REAL(struct model, eps, "of every norm", 1e-20, 1),
    KEY_FLAG(struct model, zero_centered_gamma, "norms multiply by 1 + gamma"),
    KEY_WORD(struct model, activation, "of the MLP", activation_names),
    KEY_FLAG(struct model, mlp_bias, "the MLP has biases"),
    KEY_RANGE(struct model, window, "of sliding attention; 0 is none", 0, MOST_POSITIONS),
    KEY_RANGE(struct model, rotary_dim, "channels of a head that rotate", 0, MOST_HEAD_DIM),
    KEY_REAL(struct model, theta, "the base of RoPE's wavelengths", 1, 1e30),
    STRETCH_KEY("rope_factor", factor, KEY_TYPE_REAL, "scales wavelengths; 0 is not", .most = 1e6),
    STRETCH_KEY("rope_low", low_frequency_factor, KEY_TYPE_REAL, "of llama3 scaling", .most = 1e6),
    STRETCH_KEY("rope_high", high_frequency_factor, KEY_TYPE_REAL, "likewise", .most = 1e6),
    STRETCH_KEY("rope_length", original_length, KEY_TYPE_INTEGER, "likewise; 0 scales linearly",
                .most = MOST_POSITIONS),
    KEY_FLAG(struct model, qk_norm, "RMSNorm over each head of q and k"),
    KEY_FLAG(struct model, gated_attention, "attention's result has a sigmoid gate"),
    KEY_FLAG(struct model, joint_qkv, "q, k and v are one module, and the names are GPT-2's"),
    KEY_FLAG(struct model, qkv_bias, "q, k and v have biases"),
    KEY_FLAG(struct model, output_bias, "attention's output projection has one"),
    KEY_RANGE(struct model, attention_interval,
              "of so many layers, the last has attention and the others GatedDeltaNet", 1,
              MOST_LAYERS + 1),
    KEY_RANGE(struct model, key_heads, "of GatedDeltaNet", 1, MOST_HEADS),
    KEY_RANGE(struct model, value_heads, "likewise", 1, MOST_HEADS),
    KEY_RANGE(struct model, delta_head_dim, "likewise", 1, MOST_HEAD_DIM),
    {0},
};

static void drop_idle_fields(struct model *model)
{
    struct rope_stretch *stretch = &model->stretch;
    if (model->rotary_dim == 0)
        model->theta = 0;
    if (model->rotary_dim == 0 || stretch->factor == 0 || stretch->factor == 1)
        *stretch = (struct rope_stretch){0};
    if (stretch->original_length == 0)
        *stretch = (struct rope_stretch){.factor = stretch->factor};
    if (model->attention_interval == 1)
        model->key_heads = model->value_heads = model->delta_head_dim = 0;
}

static bool check_multiple(const char *name, int64_t count, const char *divisor_name,
                           int64_t divisor, struct error *error)
{
    return count % divisor == 0 ||
           fail(error, BAD_INPUT, "its %" PRId64 " %s are not a multiple of its %" PRId64 " %s",
                count, name, divisor, divisor_name);
}

static bool check_rotation(const struct model *model, struct error *error)
{
    const struct rope_stretch *stretch = &model->stretch;
    if (model->rotary_dim == 0)
        return !model->qk_norm || fail(error, BAD_INPUT, "qk_norm without RoPE is not modelled");
    if (model->rotary_dim % 2 != 0 || model->rotary_dim > model->head_dim)
        return fail(error, BAD_INPUT,
                    "rotary_dim is %" PRId64 ", and must be even and at most head_dim, %" PRId64,
                    model->rotary_dim, model->head_dim);
    if (model->theta == 0)
        return fail(error, BAD_INPUT, "RoPE needs a theta");
    if (stretch->factor > 0 && stretch->factor < 1)
        return fail(error, BAD_INPUT, "RoPE's scaling factor must be at least 1");
    return stretch->original_length == 0 ||
           (0 < stretch->low_frequency_factor &&
            stretch->low_frequency_factor < stretch->high_frequency_factor) ||
           fail(error, BAD_INPUT,
                "RoPE's low frequency factor must be above 0, and below the high one");
}

static bool check_delta_net(const struct model *model, struct error *error)
{
    if (model->attention_interval == 1)
        return true;
    if (!model->key_heads || !model->value_heads || !model->delta_head_dim)
        return fail(error, BAD_INPUT,
                    "GatedDeltaNet layers need key_heads, value_heads and delta_head_dim");
    return check_multiple("value heads", model->value_heads, "key heads", model->key_heads, error);
}

bool model_settle(struct model *model, struct error *error)
{
    struct model given = *model;
    drop_idle_fields(&given);
    memset(model, 0, sizeof *model);
    for (const struct key *key = model_keys; key->name; ++key) {
        if (!key_check(key, &given, error))
            return false;
        key_copy(key, model, &given);
    }
    if (model->joint_qkv && is_gated(model->activation))
        return fail(error, BAD_INPUT, "a GPT-2-style model has no gated MLP");
    return check_multiple("heads", model->heads, "key and value heads", model->kv_heads, error) &&
           check_rotation(model, error) && check_delta_net(model, error);
}

static double projection_parameters(int64_t in, int64_t out, bool bias)
{
    return (double)(in + bias) * (double)out;
}

static double attention_parameters(const struct model *model)
{
    const int64_t q = model->heads * model->head_dim, k = model->kv_heads * model->head_dim;
    const int64_t qkv = (1 + model->gated_attention) * q + 2 * k;
    return projection_parameters(model->hidden, qkv, model->qkv_bias) +
           projection_parameters(q, model->hidden, model->output_bias) +
           (double)(model->qk_norm ? 2 * model->head_dim : 0);
}

static double delta_net_parameters(const struct model *model)
{
    const int64_t heads = model->value_heads;
    const int64_t k = model->key_heads * model->delta_head_dim, v = heads * model->delta_head_dim;
    return projection_parameters(model->hidden, 2 * (k + v + heads), false) +
           projection_parameters(v, model->hidden, false) +
           (double)(DELTA_NET_TAPS * (2 * k + v) + 2 * heads + model->delta_head_dim);
}

double model_parameters(const struct model *model)
{
    const int64_t hidden = model->hidden, attending = model->layers / model->attention_interval;
    const double norm = (double)((model->normalization == LAYERNORM ? 2 : 1) * hidden);
    const double mlp = (1 + is_gated(model->activation)) *
                           projection_parameters(hidden, model->ffn, model->mlp_bias) +
                       projection_parameters(model->ffn, hidden, model->mlp_bias);
    const int64_t embeddings = (model->tied ? 1 : 2) * model->vocab + model->positions;
    return (double)embeddings * (double)hidden + norm + (double)model->layers * (2 * norm + mlp) +
           (double)attending * attention_parameters(model) +
           (double)(model->layers - attending) * delta_net_parameters(model);
}

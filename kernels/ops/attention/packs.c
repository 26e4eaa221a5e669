/* Attention's inputs in the forms in which its kernels multiply them: as they came, or quantized
 * along head_dim for the scores and along tokens for the sums. */
#include <stdio.h>

#include "ops/attention/phases.h"
#include "ops/quantize/quantize.h"

enum { NEVER_SAVED = -1 };

static const struct input_description {
    enum attention_operand operand;
    bool of_keys;
    int saved[COPY_COUNT]; /* the operands that keep its packs under save_packs */
} inputs[] = {
    [INPUT_Q] = {ATTENTION_Q, false, {ATTENTION_Q_PACKED, ATTENTION_Q_T_PACKED}},
    [INPUT_K] = {ATTENTION_K, true, {ATTENTION_K_PACKED, ATTENTION_K_T_PACKED}},
    [INPUT_V] = {ATTENTION_V, true, {ATTENTION_V_PACKED, NEVER_SAVED}},
    [INPUT_DO] = {ATTENTION_DO, false, {NEVER_SAVED, NEVER_SAVED}},
};

/* Whether the phase's kernels read this quantized copy. */
static bool is_used(const struct problem *problem, enum phase phase, enum input input,
                    enum copy copy)
{
    if (phase == FORWARD)
        return (input == INPUT_V) == (copy == TRANSPOSED);
    return copy == STRAIGHT || (input != INPUT_V && attention_quantizes_gradients(problem));
}

/* What is quantized: the input with its tokens in padded places, and k less its mean. */
static buffer_id add_source(struct plan *plan, const struct part *part, enum input input,
                            buffer_id *means)
{
    const buffer_id x = part->buffers[inputs[input].operand];
    const struct samples samples = attention_samples(&part->problem, inputs[input].of_keys);
    if (input == INPUT_K && attention_recipe_of(&part->problem)->smooth_k) {
        *means = add_means(plan, part);
        return add_aligned(plan, part, x, true, *means);
    }
    return padded_tokens(samples) == samples.tokens
               ? x
               : add_aligned(plan, part, x, inputs[input].of_keys, 0);
}

/* Fills `packs`, using the buffers that it already names. */
static bool add_quantizer(struct plan *plan, const struct part *part, enum phase phase,
                          enum input input, buffer_id packs[COPY_COUNT], buffer_id *means,
                          struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct operand *operand = &part->operands[inputs[input].operand];
    const buffer_id source = add_source(plan, part, input, means);
    const struct quantize_shape shape = {
        .rows = plan->buffers[source].tensor.rows,
        .cols = operand->tensor.cols,
        .straight = packs[STRAIGHT] || is_used(problem, phase, input, STRAIGHT),
        .transposed = packs[TRANSPOSED] || is_used(problem, phase, input, TRANSPOSED),
        .interleaved = in_fp8(problem) && multiplied_as(&plan->device, E4M3) == E4M3,
    };
    const bool dithers = input == INPUT_DO && attention_dithers(problem, DO_FOR_DP);
    const struct quantize_recipe recipe = {
        .common = {.scaling = SCALING_TENSOR, .stochastic_rounding = dithers},
        .role = operand->role,
        .dither_transposed = attention_dithers(problem, DO_FOR_DV),
    };

    char label[32];
    snprintf(label, sizeof label, "%squantize_%s", phase == operand->phase ? "" : "re",
             operand->name);
    const struct part_request request = {
        .label = label,
        .problem = quantize_problem(problem->precision, shape, recipe),
        .buffers = {[QUANTIZE_X] = source,
                    [QUANTIZE_Q] = packs[STRAIGHT],
                    [QUANTIZE_Q_T] = packs[TRANSPOSED],
                    [QUANTIZE_STEP] = dithers ? part->buffers[ATTENTION_STEP] : 0},
        .shares_identity = true,
    };
    const struct part *quantizer = plan_add_part(plan, &request, error);
    for (enum copy copy = STRAIGHT; quantizer && copy < COPY_COUNT; ++copy)
        packs[copy] = quantizer->buffers[QUANTIZE_Q + copy];
    return quantizer;
}

static struct factor factor_of(struct plan *plan, const struct part *part, buffer_id pack,
                               enum copy copy)
{
    const enum element element = plan->buffers[pack].tensor.format.element;
    const buffer_id buffer =
        multiplied_as(&plan->device, element) == element ? pack : add_decoded(plan, part, pack);
    plan->emulated |= element == E2M1 && is_posing(&plan->device);
    return (struct factor){buffer, plan->buffers[buffer].tensor, .transposed = copy == TRANSPOSED};
}

/* Both copies have the same one. NVFP4's comes first in its `struct tensor_scale`. */
static struct argument scale_of(const struct plan *plan, buffer_id pack)
{
    const struct tensor tensor = plan->buffers[pack].tensor;
    const struct layout layout = tensor_layout(tensor);
    return (struct argument)POINTER_ARGUMENT(
        pack, tensor.format.element == E2M1 ? layout.tensor_scale : layout.scales);
}

bool add_forms(struct plan *plan, const struct part *part, enum phase phase, enum input input,
               struct forms *forms, buffer_id *means, struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct attention_shape *shape = attention_shape_of(problem);
    const enum attention_operand operand = inputs[input].operand;
    const struct factor plain = {part->buffers[operand], part->operands[operand].tensor, false};
    *forms = (struct forms){
        .for_scores = plain,
        .for_sums = plain,
        .scale = POINTER_ARGUMENT(0, 0),
        .heads = inputs[input].of_keys ? shape->kv_heads : shape->heads,
    };
    if (problem->precision == PRECISION_BF16)
        return true;

    buffer_id packs[COPY_COUNT];
    for (enum copy copy = STRAIGHT; copy < COPY_COUNT; ++copy)
        packs[copy] =
            inputs[input].saved[copy] == NEVER_SAVED ? 0 : part->buffers[inputs[input].saved[copy]];
    if ((phase == FORWARD || !packs[STRAIGHT]) &&
        !add_quantizer(plan, part, phase, input, packs, means, error))
        return false;

    if (is_used(problem, phase, input, STRAIGHT))
        forms->for_scores = factor_of(plan, part, packs[STRAIGHT], STRAIGHT);
    if (is_used(problem, phase, input, TRANSPOSED))
        forms->for_sums = factor_of(plan, part, packs[TRANSPOSED], TRANSPOSED);
    forms->scale = scale_of(plan, packs[STRAIGHT] ? packs[STRAIGHT] : packs[TRANSPOSED]);
    return true;
}

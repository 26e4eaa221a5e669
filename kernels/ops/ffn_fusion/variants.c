/* The layers as ln_mlp parts: one for each, or one for all. Setup copies the parts' weights out of
 * the stacks. The variants differ only in which ln_mlp they ask for. */
#include <inttypes.h>
#include <stdio.h>

#include "ops/ffn_fusion/ffn_fusion.h"
#include "ops/gemm/portable_launch.h"
#include "ops/linear/bias_gradient.h"
#include "ops/regroup/regroup.h"

_Static_assert((int)BIAS_GRADIENT_DY == (int)REGROUP_SOURCE &&
                   (int)BIAS_GRADIENT_DB == (int)REGROUP_RESULT,
               "either part fills a weight from a stack");

/* One ln_mlp part, which stands for a run of layers. */
struct member {
    int64_t first, layers;
    struct problem problem;
    struct operand operands[MAX_OPERANDS];
};

static struct member member_at(const struct problem *problem, int64_t first)
{
    struct member member = {first, .layers = 1};
    if (is_parallel(problem))
        member.layers = ffn_fusion_shape_of(problem)->layers;
    member.problem = ffn_fusion_member(problem, member.layers);
    ln_mlp_op.describe_operands(&member.problem, member.operands);
    return member;
}

enum { LABEL_CAPACITY = 32 };

/* "layer3", or for what fills one of its weights "layer3_w1". */
static const char *label_of(const struct member *member, const char *weight,
                            char label[LABEL_CAPACITY])
{
    if (member->layers > 1)
        snprintf(label, LABEL_CAPACITY, "wide");
    else
        snprintf(label, LABEL_CAPACITY, "layer%" PRId64, member->first);
    if (weight)
        text_append(label, LABEL_CAPACITY, "_%s", weight);
    return label;
}

/* Layers follow each other along the ffn axis, within each half of a gated matrix. */
static struct regroup_map map_of(const struct ffn_fusion_shape *shape, const struct member *member,
                                 enum ffn_fusion_operand stack)
{
    const int64_t ffn = shape->ffn / shape->tp, hidden = shape->norm.hidden;
    const int64_t halves = is_gated(shape->activation) ? 2 : 1, wide = member->layers * ffn;
    switch (stack) {
    case FFN_FUSION_W1:
        return (struct regroup_map){.from = {.step.row = halves * ffn, .half_step.row = ffn},
                                    .to = {.step.row = ffn, .half_step.row = wide},
                                    .halves = halves,
                                    .block_rows = ffn,
                                    .block_cols = hidden};
    case FFN_FUSION_B1:
        return (struct regroup_map){.from = {.step.row = 1, .half_step.col = ffn},
                                    .to = {.step.col = ffn, .half_step.col = wide},
                                    .halves = halves,
                                    .block_rows = 1,
                                    .block_cols = ffn};
    case FFN_FUSION_W2:
        return (struct regroup_map){
            .from.step.row = hidden, .to.step.col = ffn, .block_rows = hidden, .block_cols = ffn};
    default:
        return (struct regroup_map){.from.step.row = 1, .block_rows = 1, .block_cols = hidden};
    }
}

/* The part that makes the member's weight from a stack: a copy, but for b2 a sum. */
static struct problem filler_of(const struct part *part, const struct member *member,
                                enum ffn_fusion_operand stack)
{
    const struct tensor from = part->operands[stack].tensor;
    const struct tensor to = member->operands[member_operand(stack)].tensor;
    if (stack == FFN_FUSION_B2 && member->layers > 1)
        return bias_gradient_problem((struct bias_gradient_shape){from.rows, from.cols});

    struct regroup_map map = map_of(ffn_fusion_shape_of(&part->problem), member, stack);
    map.from.rows = from.rows;
    map.from.cols = from.cols;
    map.to.rows = to.rows;
    map.to.cols = to.cols;
    map.origin.row = member->first * map.from.step.row;
    map.blocks = member->layers;
    return regroup_problem((struct regroup_shape){.map = map});
}

/* A weight that setup packs is not kept in bf16. */
static bool add_filler(struct plan *plan, const struct part *part, const struct member *member,
                       enum ffn_fusion_operand stack, struct error *error)
{
    const struct operand *weight = &member->operands[member_operand(stack)];
    char label[LABEL_CAPACITY];
    struct part_request request = {
        .label = label_of(member, weight->name, label),
        .problem = filler_of(part, member, stack),
        .buffers = {[REGROUP_SOURCE] = part->buffers[stack]},
    };
    if (weight->role != WEIGHT || part->problem.precision == PRECISION_BF16)
        request.buffers[REGROUP_RESULT] = plan_state(plan, label, weight->tensor);
    return plan_add_part(plan, &request, error);
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    for (int64_t first = 0; first < ffn_fusion_shape_of(&part->problem)->layers;) {
        const struct member member = member_at(&part->problem, first);
        for (int stack = FFN_FUSION_W1; stack <= FFN_FUSION_B2; ++stack)
            if (part->buffers[stack] && !add_filler(plan, part, &member, stack, error))
                return false;
        first += member.layers;
    }
    return true;
}

/* Without a `y`, its result is scratch. */
static const struct part *add_member(struct plan *plan, const struct part *part,
                                     const struct member *member, buffer_id x, buffer_id y,
                                     struct error *error)
{
    char label[LABEL_CAPACITY];
    struct part_request request = {
        .problem = member->problem,
        .variant = variant_find(&ln_mlp_op, part->choice.variant->name, error),
        .buffers = {[LN_MLP_X] = x,
                    [LN_MLP_GAMMA] = part->buffers[FFN_FUSION_GAMMA],
                    [LN_MLP_BETA] = part->buffers[FFN_FUSION_BETA],
                    [LN_MLP_Y] = y},
    };
    for (int stack = FFN_FUSION_W1; stack <= FFN_FUSION_B2; ++stack) {
        if (!part->buffers[stack])
            continue;
        const int slot = member_operand(stack);
        const struct part *filler =
            plan_find_part(plan, label_of(member, member->operands[slot].name, label));
        request.buffers[slot] = filler->buffers[REGROUP_RESULT];
    }
    request.label = label_of(member, NULL, label);
    return request.variant ? plan_add_part(plan, &request, error) : NULL;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const int64_t layers = ffn_fusion_shape_of(&part->problem)->layers;
    buffer_id x = part->buffers[FFN_FUSION_X];
    for (int64_t first = 0; first < layers;) {
        const struct member member = member_at(&part->problem, first);
        first += member.layers;
        const buffer_id y = first == layers ? part->buffers[FFN_FUSION_Y] : 0;
        const struct part *added = add_member(plan, part, &member, x, y, error);
        if (!added)
            return false;
        x = added->buffers[LN_MLP_Y];
    }
    return true;
}

const struct variant ffn_fusion_fused = {
    .name = "fused",
    .summary = "ln_mlp's fused",
    .runs_on = portable_runs_on,
    .emit = {emit_setup, emit_forward},
};

const struct variant ffn_fusion_unfused = {
    .name = "unfused",
    .summary = "ln_mlp's unfused",
    .runs_on = on_any_gpu,
    .emit = {emit_setup, emit_forward},
};

const struct variant ffn_fusion_on_cpu = {
    .name = "reference",
    .summary = "its parts' references, on the CPU",
    .runs_on = on_cpu,
    .emit = {emit_setup, emit_forward},
};

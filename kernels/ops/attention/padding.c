/* Heads of awkward sizes. TMA pads a head with zeros as it reads, but only if heads start on 16
 * bytes, and no block of scales may span two. Other heads are copied into wider ones first. */
#include "ops/attention/phases.h"

struct copy_list {
    enum attention_operand operands[5];
    int count;
};

static struct copy_list inputs_of(const struct problem *problem, enum phase phase)
{
    if (phase == FORWARD)
        return (struct copy_list){{ATTENTION_Q, ATTENTION_K, ATTENTION_V}, 3};
    return (struct copy_list){{ATTENTION_O, ATTENTION_DO, ATTENTION_Q, ATTENTION_K, ATTENTION_V},
                              attention_saves_packs(problem) ? 2 : 5};
}

static struct copy_list outputs_of(enum phase phase)
{
    return phase == FORWARD ? (struct copy_list){{ATTENTION_O}, 1}
                            : (struct copy_list){{ATTENTION_DQ, ATTENTION_DK, ATTENTION_DV}, 3};
}

static void add_wide_buffers(struct plan *plan, struct part *wide, struct copy_list list)
{
    for (int i = 0; i < list.count; ++i) {
        const struct operand *operand = &wide->operands[list.operands[i]];
        wide->buffers[list.operands[i]] = plan_scratch(plan, operand->name, operand->tensor);
    }
}

bool emit_on_whole_heads(struct plan *plan, const struct part *part, enum phase phase,
                         emitter *emit, struct error *error)
{
    const struct problem *problem = &part->problem;
    const int64_t head_dim = attention_shape_of(problem)->head_dim;
    if (head_dim % (problem->precision == PRECISION_BF16 ? 8 : HEAD_DIM_MULTIPLE) == 0)
        return emit(plan, part, error);

    struct part wide = *part;
    struct attention_shape *shape = (struct attention_shape *)&wide.problem.shape;
    shape->head_dim = round_up(head_dim, HEAD_DIM_MULTIPLE);
    shape->head_padding = shape->head_dim - head_dim;
    struct operand wide_operands[MAX_OPERANDS];
    problem_operands(&wide.problem, wide_operands);
    wide.operands = wide_operands;

    const struct copy_list inputs = inputs_of(problem, phase), outputs = outputs_of(phase);
    add_wide_buffers(plan, &wide, inputs);
    add_wide_buffers(plan, &wide, outputs);
    for (int i = 0; i < inputs.count; ++i)
        add_resizing(plan, part, &wide, inputs.operands[i]);
    if (!emit(plan, &wide, error))
        return false;
    for (int i = 0; i < outputs.count; ++i)
        add_resizing(plan, &wide, part, outputs.operands[i]);
    return true;
}

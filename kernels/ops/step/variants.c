/* The blueprint as a plan: each block's stations in turn, then their backwards in reverse, then the
 * optimizer. */
#include <stdlib.h>

#include "ops/embedding/embedding.h"
#include "ops/fill/fill.h"
#include "ops/optimizer/optimizer.h"
#include "ops/step/weights.h"

/* What a block has in the plan. */
struct site {
    buffer_id wires[WIRE_COUNT];
    struct weights weights;
};

struct builder {
    struct plan *plan;
    const struct part *step;
    struct site *sites;
    buffer_id common_wires[FIRST_WIRE_OF_BLOCK];
    int64_t flat_used;
    struct error *error;
};

static const char *label_of(const struct block *block, int station, enum visit visit,
                            char label[LABEL_CAPACITY])
{
    label[0] = '\0';
    text_append(label, LABEL_CAPACITY, "%s.%s%s", block->name, block->stations[station].label,
                visit == VISIT_AHEAD ? "_ahead" : "");
    return label;
}

/* The first operand on a wire makes its buffer. */
static buffer_id connect(struct builder *builder, struct site *site, enum wire wire,
                         const char *label, const struct operand *operand)
{
    buffer_id *buffer = (wire < FIRST_WIRE_OF_BLOCK ? builder->common_wires : site->wires) + wire;
    char name[sizeof builder->plan->buffers->name] = "";
    text_append(name, sizeof name, "%s.%s", label, operand->name);
    if (!*buffer)
        *buffer = (operand->kind == STATE ? plan_state : plan_scratch)(builder->plan, name,
                                                                       operand->tensor);
    return *buffer;
}

static bool add_station(struct builder *builder, struct site *site, const struct block *block,
                        int index, enum visit visit)
{
    const struct station *station = &block->stations[index];
    char label[LABEL_CAPACITY];
    struct part_request request = {label_of(block, index, visit, label),
                                   .problem = station->problem};
    struct operand operands[MAX_OPERANDS];
    problem_operands(&station->problem, operands);
    for (int slot = 0; slot < MAX_OPERANDS; ++slot)
        request.buffers[slot] =
            operands[slot].name && station->wires[slot] != UNWIRED
                ? connect(builder, site, station->wires[slot], label, &operands[slot])
                : site->weights.of[index][slot];
    return (visit == VISIT_AHEAD || weights_draw(builder->plan, builder->step, block, index,
                                                 &site->weights, builder->error)) &&
           plan_add_part(builder->plan, &request, builder->error);
}

static bool add_forwards(struct builder *builder, struct site *site, const struct block *block,
                         enum visit visit)
{
    for (int index = 0; index < block->count; ++index)
        if (!block->stations[index].is_late && !add_station(builder, site, block, index, visit))
            return false;
    return true;
}

static bool add_backwards(struct builder *builder, struct site *site, const struct block *block)
{
    for (int index = block->count - 1; index >= 0; --index) {
        const struct station *station = &block->stations[index];
        char label[LABEL_CAPACITY];
        if (station->is_late && !add_station(builder, site, block, index, VISIT_ONCE))
            return false;
        if (station->problem.pass != PASS_FWD &&
            !plan_add_backward(builder->plan, label_of(block, index, VISIT_ONCE, label),
                               builder->error))
            return false;
    }
    return true;
}

static bool is_checkpointed(const struct problem *step, int64_t index)
{
    return step_recipe_of(step)->checkpointing && index > 0 && index < block_count(step) - 1;
}

static bool go_forward(struct builder *builder, int64_t index)
{
    const struct problem *step = &builder->step->problem;
    struct site *site = &builder->sites[index];
    struct block block = block_at(step, index, VISIT_ONCE);
    weights_make(builder->plan, builder->step, &block, &site->weights, &builder->flat_used);
    if (index == 0) {
        site->wires[NEXT_STREAM] = builder->common_wires[ZEROS];
        builder->common_wires[EMBEDDINGS] = site->weights.of[0][EMBEDDING_W];
        builder->common_wires[D_EMBEDDINGS] = site->weights.of[0][EMBEDDING_DW];
    } else {
        site->wires[BRANCH] = site[-1].wires[NEXT_BRANCH];
        site->wires[STREAM] = site[-1].wires[NEXT_STREAM];
        site->wires[D_INPUT] = site[-1].wires[D_OUTPUT];
    }
    if (!is_checkpointed(step, index))
        return add_forwards(builder, site, &block, VISIT_ONCE);
    block = block_at(step, index, VISIT_AHEAD);
    return add_forwards(builder, site, &block, VISIT_AHEAD);
}

/* Of a checkpointed layer's first visit, only the sum of its two inputs is used again. */
static bool go_back(struct builder *builder, int64_t index)
{
    const struct problem *step = &builder->step->problem;
    struct site *site = &builder->sites[index];
    const bool again = is_checkpointed(step, index);
    const struct block block = block_at(step, index, again ? VISIT_AGAIN : VISIT_ONCE);
    if (again) {
        const buffer_id fresh[WIRE_COUNT] = {
            [BRANCH] = site->wires[SUM],
            [STREAM] = builder->common_wires[ZEROS],
            [D_INPUT] = site->wires[D_INPUT],
            [D_OUTPUT] = site[1].wires[D_INPUT],
        };
        memcpy(site->wires, fresh, sizeof fresh);
    }
    return (!again || add_forwards(builder, site, &block, VISIT_AGAIN)) &&
           add_backwards(builder, site, &block);
}

/* The gaps between the trained tensors stay zero. */
static bool add_zeros(struct builder *builder)
{
    const struct step_shape *shape = step_shape_of(&builder->step->problem);
    const buffer_id *buffers = builder->step->buffers;
    struct plan *plan = builder->plan;
    builder->common_wires[ZEROS] = plan_state(
        plan, "zeros", plain_tensor(BF16, shape->batch * shape->seq, shape->model.hidden));
    return add_fill(plan, "clear.zeros", builder->common_wires[ZEROS], 0, 0, builder->error) &&
           add_fill(plan, "clear.parameters", buffers[STEP_PARAMETERS], 0, 0, builder->error) &&
           add_fill(plan, "clear.gradients", buffers[STEP_GRADIENTS], 0, 0, builder->error);
}

static bool emit_step(struct plan *plan, const struct part *step, struct error *error)
{
    const int64_t blocks = block_count(&step->problem);
    const buffer_id *buffers = step->buffers;
    struct builder builder = {
        .plan = plan,
        .step = step,
        .sites = calloc((size_t)blocks, sizeof *builder.sites),
        .common_wires = {[TOKENS] = buffers[STEP_TOKENS],
                         [LABELS] = buffers[STEP_LABELS],
                         [CU_SEQLENS] = buffers[STEP_CU_SEQLENS],
                         [LOSS] = buffers[STEP_LOSS]},
        .error = error,
    };
    if (!builder.sites)
        return out_of_host_memory(error);
    bool ok = add_zeros(&builder);
    for (int64_t index = 0; ok && index < blocks; ++index)
        ok = go_forward(&builder, index);
    for (int64_t index = blocks - 1; ok && index >= 0; --index)
        ok = go_back(&builder, index);
    free(builder.sites);
    return ok && add_optimizer(plan, buffers[STEP_PARAMETERS], buffers[STEP_GRADIENTS],
                               step_shape_of(&step->problem)->learning_rate, error);
}

const struct variant step_graph = {
    .name = "graph",
    .summary = "the other ops' preferred variants, one after another",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_step},
};

const struct variant step_on_cpu = {
    .name = "reference",
    .summary = "its parts' references, on the CPU",
    .runs_on = on_cpu,
    .emit = {[FORWARD] = emit_step},
};

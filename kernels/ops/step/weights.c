#include "ops/step/weights.h"

#include "core/placement.h"
#include "ops/fill/fill.h"
#include "ops/optimizer/optimizer.h"

enum { NO_GRADIENT = -1, BF16_BYTES = 2 };

static bool is_weight(const struct station *station, const struct operand *operands, int slot)
{
    const struct operand *operand = &operands[slot];
    return operand->name && operand->kind == INPUT && station->wires[slot] == UNWIRED &&
           (operand->role == WEIGHT || operand->role == BIAS);
}

static int gradient_slot(const struct operand *operands, int weight)
{
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const char *name = operands[slot].name;
        if (name && name[0] == 'd' && strcmp(name + 1, operands[weight].name) == 0)
            return slot;
    }
    return NO_GRADIENT;
}

static int64_t flat_elements(struct tensor tensor)
{
    return round_up(tensor.rows * tensor.cols, BUFFER_ALIGNMENT / BF16_BYTES);
}

struct tensor flat_tensor(const struct problem *step)
{
    int64_t elements = 0;
    for (int64_t index = 0; index < block_count(step); ++index) {
        const struct block block = block_at(step, index, VISIT_ONCE);
        for (const struct station *station = block.stations; station < block.stations + block.count;
             ++station) {
            struct operand operands[MAX_OPERANDS];
            problem_operands(&station->problem, operands);
            for (int slot = 0; slot < MAX_OPERANDS; ++slot)
                if (is_weight(station, operands, slot) &&
                    gradient_slot(operands, slot) != NO_GRADIENT)
                    elements += flat_elements(operands[slot].tensor);
        }
    }
    return plain_tensor(BF16, ceil_div(elements, FLAT_COLS), FLAT_COLS);
}

/* "layer3.qkv.w" */
static const char *name_of(const struct block *block, int station, const struct operand *operand,
                           char name[LABEL_CAPACITY])
{
    name[0] = '\0';
    text_append(name, LABEL_CAPACITY, "%s.%s.%s", block->name, block->stations[station].label,
                operand->name);
    return name;
}

static buffer_id published(struct plan *plan, buffer_id buffer)
{
    plan_publish(plan, buffer);
    return buffer;
}

static void make_for_station(struct plan *plan, const struct part *step, const struct block *block,
                             int station, buffer_id *buffers, int64_t *flat_used)
{
    struct operand operands[MAX_OPERANDS];
    problem_operands(&block->stations[station].problem, operands);
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const struct operand *operand = &operands[slot];
        char name[LABEL_CAPACITY];
        if (operand->name && operand->kind == STATE && is_packed(operand->tensor.format))
            buffers[slot] =
                plan_state(plan, name_of(block, station, operand, name), operand->tensor);
        if (!is_weight(&block->stations[station], operands, slot))
            continue;

        name_of(block, station, operand, name);
        const int gradient = gradient_slot(operands, slot);
        if (gradient == NO_GRADIENT) {
            buffers[slot] = operand->phase == SETUP
                                ? plan_scratch(plan, name, operand->tensor)
                                : published(plan, plan_state(plan, name, operand->tensor));
            continue;
        }
        const int64_t offset = BF16_BYTES * *flat_used;
        buffers[slot] = published(
            plan, plan_window(plan, name, step->buffers[STEP_PARAMETERS], offset, operand->tensor));
        name_of(block, station, &operands[gradient], name);
        buffers[gradient] = published(
            plan, plan_window(plan, name, step->buffers[STEP_GRADIENTS], offset, operand->tensor));
        *flat_used += flat_elements(operand->tensor);
    }
}

void weights_make(struct plan *plan, const struct part *step, const struct block *block,
                  struct weights *weights, int64_t *flat_used)
{
    for (int station = 0; station < block->count; ++station)
        make_for_station(plan, step, block, station, weights->of[station], flat_used);
}

struct normal {
    double mean, deviation;
};

/* A tied head's input still holds the token's own embedding. Gains of either sign keep that token
 * from taking all the probability. */
static struct normal gains_of(const struct model *model, const struct block *block,
                              const struct station *station)
{
    const struct key *key = key_find(station->problem.op->shape_keys, "zero_centered_gamma");
    const double offset = key && !key_is_zero(key, &station->problem.shape) ? 1 : 0;
    if (model->tied && strcmp(block->name, "head") == 0)
        return (struct normal){-offset, 1};
    return (struct normal){1 - offset, 0.02};
}

/* Embeddings have unit size, or the head's where they are its weight, and all branches together add
 * about as much to the stream. Adapters start small but not at zero, so that both of their matrices
 * have a gradient. */
static struct normal distribution_of(const struct step_shape *shape, const struct block *block,
                                     const struct station *station, int slot,
                                     const struct operand *operand)
{
    if (strcmp(operand->name, "gamma") == 0)
        return gains_of(&shape->model, block, station);
    if (strcmp(operand->name, "dt_bias") == 0) /* states that last from 5 to 200 tokens or so */
        return (struct normal){-3.5, 1};
    if (operand->role == BIAS)
        return (struct normal){0, 0.02};

    const double stream = shape->model.tied ? 1 / sqrt((double)shape->model.hidden) : 1;
    double deviation = operand->fan_in > 0 ? 1 / sqrt((double)operand->fan_in) : stream;
    const int in_projection = slot - station->closing_projection;
    if (station->closing_projection &&
        (in_projection == PROJECTION_W || in_projection == PROJECTION_LORA_B))
        deviation *= stream / sqrt(2 * (double)shape->layers);
    if (strncmp(operand->name, "lora_b", strlen("lora_b")) == 0)
        deviation /= 10;
    return (struct normal){0, deviation};
}

bool weights_draw(struct plan *plan, const struct part *step, const struct block *block,
                  int station, const struct weights *weights, struct error *error)
{
    const struct station *owner = &block->stations[station];
    struct operand operands[MAX_OPERANDS];
    problem_operands(&owner->problem, operands);
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        if (!is_weight(owner, operands, slot))
            continue;
        char name[LABEL_CAPACITY], label[LABEL_CAPACITY] = "";
        text_append(label, sizeof label, "draw.%s", name_of(block, station, &operands[slot], name));
        const struct normal normal =
            distribution_of(step_shape_of(&step->problem), block, owner, slot, &operands[slot]);
        if (!add_fill(plan, label, weights->of[station][slot], normal.mean, normal.deviation,
                      error))
            return false;
    }
    return true;
}

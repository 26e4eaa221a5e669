/* The indices are worked out on the host, and kept in the annex. */
#include <stdlib.h>

#include "ops/embedding/embedding.h"
#include "ops/embedding/reference_passes.h"

/* Arrays that lie one after another, on the host and in the annex alike. */
struct indices {
    int32_t *positions, *links, *heads, *starts;
};

static struct indices indices_in(void *memory, const struct embedding_shape *shape)
{
    struct indices indices = {.positions = memory};
    indices.links = indices.positions + shape->tokens;
    indices.heads = indices.links + shape->tokens;
    indices.starts = indices.heads + larger(shape->vocab, shape->positions);
    return indices;
}

int64_t embedding_reference_bytes(const struct problem *problem, int slab_side)
{
    (void)slab_side;
    const struct embedding_shape *shape = embedding_shape_of(problem);
    return (int64_t)sizeof(int32_t) *
           (2 * shape->tokens + larger(shape->vocab, shape->positions) + shape->samples + 1);
}

static bool find_positions(struct reference *reference, struct indices host)
{
    const struct embedding_shape *shape = embedding_shape_of(&reference->part->problem);
    if (shape->samples > 0 && !get_state(reference, EMBEDDING_CU_SEQLENS, host.starts))
        return false;
    for (int64_t place = 0, sample = 0; shape->positions > 0 && place < shape->tokens; ++place) {
        while (sample + 1 < shape->samples && host.starts[sample + 1] <= place)
            ++sample;
        host.positions[place] =
            (int32_t)(shape->samples > 0 ? place - host.starts[sample] : place % shape->seq);
    }
    return true;
}

static bool upload(struct reference *reference, struct indices host, struct indices *annex)
{
    const struct problem *problem = &reference->part->problem;
    *annex = indices_in(workspace_annex(reference->workspace), embedding_shape_of(problem));
    return machine_upload(reference->workspace->machine, annex->positions, host.positions,
                          embedding_reference_bytes(problem, 0), reference->error);
}

static bool put_y(struct reference *reference, struct indices host)
{
    const struct view *views = reference->views;
    struct indices annex;
    return upload(reference, host, &annex) &&
           put_lookup(reference, EMBEDDING_Y,
                      (struct lookup_formula){views[EMBEDDING_W], views[EMBEDDING_P],
                                              (const int32_t *)views[EMBEDDING_TOKENS].data,
                                              annex.positions});
}

/* `rows` has the table's row for each place, and may be the links themselves. */
static bool put_gradient(struct reference *reference, int operand, const int32_t *rows,
                         struct indices host)
{
    const struct operand *gradient = &reference->part->operands[operand];
    for (int64_t row = 0; row < gradient->tensor.rows; ++row)
        host.heads[row] = END_OF_CHAIN;
    for (int32_t place = 0; place < reference->views[EMBEDDING_DY].tensor.rows; ++place) {
        const int32_t row = rows[place];
        if (row >= 0 && row < gradient->tensor.rows) {
            host.links[place] = host.heads[row];
            host.heads[row] = place;
        }
    }

    const struct view start = gradient->accumulates ? reference->views[operand] : (struct view){0};
    struct indices annex;
    return upload(reference, host, &annex) &&
           put_chained(reference, operand,
                       (struct chained_formula){reference->views[EMBEDDING_DY], start, annex.heads,
                                                annex.links});
}

static bool put_gradients(struct reference *reference, struct indices host)
{
    return get_state(reference, EMBEDDING_TOKENS, host.links) &&
           put_gradient(reference, EMBEDDING_DW, host.links, host) &&
           (!has_operand(reference, EMBEDDING_DP) ||
            put_gradient(reference, EMBEDDING_DP, host.positions, host));
}

bool embedding_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return true;
    const struct problem *problem = &reference->part->problem;
    void *memory = calloc((size_t)embedding_reference_bytes(problem, 0), 1);
    if (!memory)
        return out_of_host_memory(reference->error);
    const struct indices host = indices_in(memory, embedding_shape_of(problem));
    const bool done = find_positions(reference, host) &&
                      (phase == FORWARD ? put_y(reference, host) : put_gradients(reference, host));
    free(memory);
    return done;
}

/* delta_net's reference, on a few rows of the batch at a time. */
#include "ops/delta_net/delta_net.h"
#include "ops/delta_net/reference_gradients.h"
#include "reference/temporaries.h"

enum { TOKENS_AT_A_TIME = 2048 };

/* Results leave in bands that start on multiples of STRIP. */
static int64_t rows_at_a_time(const struct delta_net_shape *shape)
{
    int64_t rows = larger(TOKENS_AT_A_TIME / shape->seq, 1);
    while (rows * shape->seq % STRIP != 0)
        ++rows;
    return smaller(rows, shape->batch);
}

/* From an annex that only counts, the result is of no use. */
static void *take_array(struct annex *annex, int64_t count, size_t size)
{
    void *array = (void *)((uintptr_t)annex->memory + (uintptr_t)annex->used);
    annex->used += round_up(count * (int64_t)size, 256);
    return array;
}

struct room {
    struct delta_sheet sheet;
    struct source o, by_token; /* y, or dx */
    struct source dconv, ddecay, dgamma;
};

static struct room take_room(struct annex *annex, const struct problem *problem, enum phase phase)
{
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    const struct delta_geometry geometry = delta_geometry_of(problem);
    const int64_t tokens = rows_at_a_time(shape) * shape->seq, convolved = first_col_of_z(geometry);
    const int64_t channels = shape->value_heads * shape->head_dim;
    struct room room = {.sheet = {.geometry = geometry, .seq = (int)shape->seq}};
    struct delta_sheet *sheet = &room.sheet;
    sheet->positions = take_array(annex, tokens, sizeof *sheet->positions);
    sheet->gates = take_array(annex, tokens * shape->value_heads, sizeof *sheet->gates);
    sheet->heads = take_array(annex, tokens * convolved, sizeof *sheet->heads);
    sheet->channels = take_array(annex, tokens * channels, sizeof *sheet->channels);
    room.o = take_temporary(annex, tokens, shape->value_heads * padded_head_dim(geometry));
    room.by_token =
        take_temporary(annex, tokens, phase == BACKWARD ? row_width(geometry) : channels);
    if (phase == BACKWARD) {
        sheet->dconvolved = take_array(annex, tokens * convolved, sizeof *sheet->dconvolved);
        room.dconv = take_temporary(annex, convolved, TAPS);
        room.ddecay = take_temporary(annex, 2, shape->value_heads);
        room.dgamma = take_temporary(annex, 1, shape->head_dim);
    }
    return room;
}

int64_t delta_net_reference_bytes(const struct problem *problem, int slab_side)
{
    (void)slab_side;
    struct annex annex = {0};
    take_room(&annex, problem, problem->pass == PASS_FWD ? FORWARD : BACKWARD);
    return annex.used;
}

#define RUN(pass, down, across)                                                                    \
    run_delta_##pass(reference->workspace->machine, (struct delta_##pass##_pass){sheet}, down,     \
                     across, reference->error)

static enum delta_net_operand outputs_of(enum phase phase)
{
    return phase == FORWARD ? DELTA_O : DELTA_O_AGAIN;
}

static bool put_outputs(struct reference *reference, const struct room *room, enum phase phase)
{
    struct delta_sheet sheet = room->sheet;
    const struct delta_geometry geometry = sheet.geometry;
    sheet.result = row_window(room->o, 0, sheet.tokens);
    return RUN(gates, sheet.tokens, geometry.value_heads) &&
           RUN(heads, sheet.tokens, convolved_heads(geometry)) &&
           RUN(columns, sheet.tokens / sheet.seq, geometry.value_heads * geometry.head_dim) &&
           RUN(outputs, sheet.tokens, source_cols(&room->o)) &&
           put_rows(reference, outputs_of(phase), sheet.first_token, sheet.result);
}

static bool find_dx(struct reference *reference, struct delta_sheet sheet)
{
    const struct delta_geometry geometry = sheet.geometry;
    const int rows = sheet.tokens / sheet.seq, channels = geometry.value_heads * geometry.head_dim;
    return RUN(dresult, sheet.tokens, geometry.value_heads) && RUN(dcolumns, rows, channels) &&
           RUN(drows, rows, channels) && RUN(dgates, sheet.tokens, geometry.value_heads) &&
           RUN(dheads, sheet.tokens, convolved_heads(geometry)) &&
           RUN(dx, sheet.tokens, first_col_of_z(geometry));
}

static bool add_to_parameters(struct reference *reference, const struct room *room)
{
    struct delta_sheet sheet = room->sheet;
    sheet.result = room->dconv;
    if (!RUN(dconv, first_col_of_z(sheet.geometry), TAPS))
        return false;
    sheet.result = room->ddecay;
    if (!RUN(ddecay, 2, sheet.geometry.value_heads))
        return false;
    sheet.result = room->dgamma;
    return RUN(dgamma, 1, sheet.geometry.head_dim);
}

static bool put_band(struct reference *reference, const struct room *room, enum phase phase)
{
    const struct delta_sheet sheet = room->sheet;
    const struct source band = row_window(room->by_token, 0, sheet.tokens);
    if (!put_outputs(reference, room, phase))
        return false;
    if (phase == FORWARD)
        return RUN(result, sheet.tokens, sheet.geometry.value_heads) &&
               put_rows(reference, DELTA_Y, sheet.first_token, band);
    return find_dx(reference, sheet) && put_rows(reference, DELTA_DX, sheet.first_token, band) &&
           (!has_operand(reference, DELTA_DCONV) || add_to_parameters(reference, room));
}

static bool put_parameters(struct reference *reference, const struct room *room)
{
    return put_rows(reference, DELTA_DCONV, 0, room->dconv) &&
           put_rows(reference, DELTA_DA_LOG, 0, row_window(room->ddecay, 0, 1)) &&
           put_rows(reference, DELTA_DDT_BIAS, 0, row_window(room->ddecay, 1, 1)) &&
           put_rows(reference, DELTA_DGAMMA, 0, room->dgamma);
}

bool delta_net_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return true;
    const struct problem *problem = &reference->part->problem;
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    const struct view *views = reference->views;
    struct annex annex = annex_of(reference);
    struct room room = take_room(&annex, problem, phase);
    struct delta_sheet *sheet = &room.sheet;
    sheet->rounds = !reference->exact;
    sheet->x = views[DELTA_X];
    sheet->cu_seqlens = (const int32_t *)views[DELTA_CU_SEQLENS].data;
    sheet->conv = views[DELTA_CONV];
    sheet->a_log = views[DELTA_A_LOG];
    sheet->dt_bias = views[DELTA_DT_BIAS];
    sheet->gamma = views[DELTA_GAMMA];
    sheet->dy = views[DELTA_DY];
    sheet->o = views[outputs_of(phase)];
    sheet->result = room.by_token;

    for (int64_t row = 0, rows = rows_at_a_time(shape); row < shape->batch; row += rows) {
        sheet->first_token = (int)(row * shape->seq);
        sheet->tokens = (int)(smaller(rows, shape->batch - row) * shape->seq);
        if (!put_band(reference, &room, phase))
            return false;
    }
    return phase == FORWARD || !has_operand(reference, DELTA_DCONV) ||
           put_parameters(reference, &room);
}

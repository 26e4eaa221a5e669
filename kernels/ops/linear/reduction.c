#include "ops/linear/reduction.h"

#include "ops/minor/minor.h"
#include "reference/temporaries.h"

enum { MOST_STAGES = 4, LEAST_STEPS = 4 };

#define ADAPTER_KEYS(i)                                                                            \
    KEY_RANGE(struct reduction_shape, first_cols[i], "of an adapter in dy", 0, INT32_MAX,          \
              .preset = "0"),                                                                      \
        KEY_RANGE(struct reduction_shape, widths[i], "of that adapter", 0, INT32_MAX,              \
                  .preset = "0")

static const struct key shape_keys[] = {
    KEY_SIZE(struct reduction_shape, tokens, "rows of dy"),
    KEY_SIZE(struct reduction_shape, out, "columns of dy"),
    KEY_RANGE(struct reduction_shape, rank, "columns of B", 1, REDUCTION_RANK),
    ADAPTER_KEYS(0),
    ADAPTER_KEYS(1),
    ADAPTER_KEYS(2),
    ADAPTER_KEYS(3),
    KEY_REAL(struct reduction_shape, alpha, "multiplies dt", 0, FLT_MAX, .preset = "1"),
    KEY_FLAG(struct reduction_shape, accumulate, "add into an f32 dB", .preset = "false"),
    {0},
};

static const struct reduction_shape *shape_of(const struct problem *problem)
{
    return (const struct reduction_shape *)&problem->shape;
}

/* Of all the adapters together. */
struct totals {
    int64_t adapters, width, strips, padded_rank;
};

static struct totals totals_of(const struct reduction_shape *shape)
{
    struct totals totals = {.padded_rank = round_up(shape->rank, 8)};
    for (; totals.adapters < REDUCTION_ADAPTERS && shape->widths[totals.adapters] > 0;
         ++totals.adapters) {
        totals.width += shape->widths[totals.adapters];
        totals.strips += ceil_div(shape->widths[totals.adapters], REDUCTION_COLS);
    }
    return totals;
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct reduction_shape *shape = shape_of(problem);
    const struct totals totals = totals_of(shape);
    const struct tensor dy = plain_tensor(BF16, shape->tokens, shape->out);
    const struct tensor t = plain_tensor(BF16, shape->tokens, totals.adapters * totals.padded_rank);
    const struct tensor b = plain_tensor(BF16, totals.width, shape->rank);
    operands[REDUCTION_DY] = (struct operand){.name = "dy", INPUT, FORWARD, dy, GRADIENT};
    operands[REDUCTION_T] = (struct operand){.name = "t", INPUT, FORWARD, t};
    operands[REDUCTION_B] =
        (struct operand){.name = "b", INPUT, FORWARD, b, WEIGHT, .fan_in = b.cols};
    operands[REDUCTION_DT] = (struct operand){.name = "dt", OUTPUT, FORWARD, t};
    operands[REDUCTION_DB] = (struct operand){
        .name = "db",
        .kind = shape->accumulate ? STATE : OUTPUT,
        .phase = FORWARD,
        .tensor = plain_tensor(shape->accumulate ? F32 : BF16, b.rows, b.cols),
        .accumulates = shape->accumulate,
    };
}

static struct cost cost(const struct problem *problem)
{
    const struct reduction_shape *shape = shape_of(problem);
    const double elements = (double)shape->tokens * (double)totals_of(shape).width;
    return (struct cost){.flops = 4 * elements * (double)shape->rank, .bytes = 2 * elements};
}

static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 0.0045; /* rounding to bf16 */
}

struct results {
    struct source dt, db;
};

static struct results take_results(struct annex *annex, const struct reduction_shape *shape)
{
    const struct totals totals = totals_of(shape);
    struct results results = {
        .dt = take_temporary(annex, shape->tokens, totals.adapters * totals.padded_rank)};
    results.db = take_temporary(annex, totals.width, shape->rank);
    return results;
}

static int64_t reference_bytes(const struct problem *problem, int slab_side)
{
    (void)slab_side;
    struct annex annex = {0};
    take_results(&annex, shape_of(problem));
    return annex.used;
}

static bool reduction_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return true;
    const struct reduction_shape *shape = shape_of(&reference->part->problem);
    const struct totals totals = totals_of(shape);
    struct annex annex = annex_of(reference);
    const struct results results = take_results(&annex, shape);
    const struct source start =
        shape->accumulate ? operand_source(reference, REDUCTION_DB) : (struct source){0};

    bool done = set_zero(reference, results.dt);
    for (int64_t i = 0, row = 0; done && i < totals.adapters; row += shape->widths[i++]) {
        const int64_t width = shape->widths[i], col = i * totals.padded_rank;
        const struct source dy =
            col_window(operand_source(reference, REDUCTION_DY), shape->first_cols[i], width);
        const struct source b = row_window(operand_source(reference, REDUCTION_B), row, width);
        const struct source t =
            col_window(operand_source(reference, REDUCTION_T), col, shape->rank);
        const struct product dt = {.a = dy, .b = transposed(b), .alpha = (float)shape->alpha};
        const struct product db = {
            .a = transposed(dy), .b = transposed(t), .addend = row_window(start, row, width)};
        done = set_product(reference, col_window(results.dt, col, shape->rank), dt) &&
               set_product(reference, row_window(results.db, row, width), db);
    }
    return done && put_rows(reference, REDUCTION_DT, 0, results.dt) &&
           put_rows(reference, REDUCTION_DB, 0, results.db);
}

/* A block for each SM at most, since every band adds a copy of dB to what is summed afterwards. */
static struct reduction_work work_for(const struct reduction_shape *shape,
                                      const struct device *device)
{
    const struct totals totals = totals_of(shape);
    const int64_t bands = smaller(device->multiprocessors / larger(totals.strips, 1),
                                  shape->tokens / REDUCTION_ROWS / LEAST_STEPS);
    struct reduction_work work = {
        .adapters = (int)totals.adapters,
        .strips = (int)totals.strips,
        .bands = (int)larger(bands, 1),
        .padded_rank = (int)totals.padded_rank,
        .alpha = (float)shape->alpha,
    };
    for (int i = 0; i < REDUCTION_ADAPTERS; ++i) {
        work.first_cols[i] = (int)shape->first_cols[i];
        work.widths[i] = (int)shape->widths[i];
    }
    return work;
}

#define VIEW(operand) VIEW_ARGUMENT(part->buffers[REDUCTION_##operand])

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct reduction_shape *shape = shape_of(&part->problem);
    const struct reduction_work work = work_for(shape, &plan->device);
    const int64_t width = totals_of(shape).width;
    const int64_t stages = smaller(
        (plan->device.shared_bytes - REDUCTION_SHARES_BYTES) / REDUCTION_STAGE_BYTES, MOST_STAGES);
    const buffer_id dt_shares = plan_scratch(
        plan, "dt_shares", plain_tensor(F32, work.strips * shape->tokens, REDUCTION_RANK));
    const buffer_id db_shares =
        plan_scratch(plan, "db_shares", plain_tensor(F32, work.bands * width, REDUCTION_RANK));

    const struct launch tiles = {
        .kernel = {.source = "ops/linear/reduction.cu",
                   .entry = "reduction_tiles",
                   .macros = {{"ST_STAGES", stages}}},
        .blocks = (int64_t)work.strips * work.bands,
        .threads = REDUCTION_THREADS,
        .shared_bytes = stages * REDUCTION_STAGE_BYTES + REDUCTION_SHARES_BYTES,
        .arguments = {STRUCT_ARGUMENT(work), VIEW(DY), VIEW(T), VIEW(B), VIEW_ARGUMENT(dt_shares),
                      VIEW_ARGUMENT(db_shares)},
    };
    const int64_t quads = (width + shape->tokens * work.adapters) * (REDUCTION_RANK / 4);
    struct launch sums = {
        .kernel = tiles.kernel,
        .blocks = ceil_div(quads, REDUCTION_THREADS),
        .threads = REDUCTION_THREADS,
        .arguments = {STRUCT_ARGUMENT(work), VIEW_ARGUMENT(dt_shares), VIEW_ARGUMENT(db_shares),
                      VIEW(DT), VIEW(DB)},
    };
    sums.kernel.entry = "reduction_sums";
    plan_launch(plan, &tiles);
    plan_launch(plan, &sums);
    return true;
}

static const struct variant on_gpu = {
    .name = "strips",
    .summary = "both products of each tile, then the sums of the blocks' shares",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward},
};

static const struct op reduction_op = {
    .name = "adapter_reduction",
    .summary = "a gradient times the adapters' B, and the gradient of that B",
    .shape_keys = shape_keys,
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = reduction_reference,
    .reference_bytes = reference_bytes,
    .check_limit = check_limit,
    FORWARD_OP_FIELDS(on_gpu),
};

bool reduction_suits(const struct projection *projection)
{
    const int64_t count = adapter_count(&projection->keys);
    bool suits = count <= REDUCTION_ADAPTERS && projection->keys.lora_rank <= REDUCTION_RANK &&
                 projection->out % 8 == 0;
    for (int64_t i = 0; suits && i < count; ++i) {
        const struct adapter adapter = projection_adapter(projection, i);
        suits = adapter.first_col % 8 == 0 && adapter.width % 8 == 0;
    }
    return suits;
}

struct problem reduction_problem(const struct projection *projection)
{
    struct reduction_shape shape = {
        .tokens = projection->tokens,
        .out = projection->out,
        .rank = projection->keys.lora_rank,
        .alpha = projection_lora_scale(projection),
        .accumulate = projection->keys.accumulate,
    };
    for (int64_t i = 0; i < adapter_count(&projection->keys); ++i) {
        const struct adapter adapter = projection_adapter(projection, i);
        shape.first_cols[i] = adapter.first_col;
        shape.widths[i] = adapter.width;
    }
    return MINOR_PROBLEM(reduction_op, PASS_FWD, shape);
}

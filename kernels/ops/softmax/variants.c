/* The host side of both GPU variants. */
#include "ops/softmax/rows.h"

static const struct key one_read_keys[] = {
    ROW_THREADS_KEY,
    ROW_CLUSTER_KEY,
    KEY_WORD(struct row_tuning, keep,
             "bf16 logits, whose exponential is taken twice, or f32 weights", keep_names),
    {0},
};

static const struct key three_pass_keys[] = {ROW_THREADS_KEY, {0}};

static struct logit_rows rows_of(const struct problem *problem)
{
    const struct softmax_shape *shape = softmax_shape_of(problem);
    return (struct logit_rows){shape->rows, shape->cols, shape->cols, *softmax_recipe_of(problem)};
}

static bool add_launch(struct plan *plan, const struct part *part, const char *source,
                       struct launch launch)
{
    const struct softmax_shape *shape = softmax_shape_of(&part->problem);
    const struct argument arguments[] = {POINTER_ARGUMENT(part->buffers[SOFTMAX_X], 0),
                                         POINTER_ARGUMENT(part->buffers[SOFTMAX_Y], 0),
                                         INT_ARGUMENT(shape->rows), INT_ARGUMENT(shape->cols)};
    launch.kernel.source = source;
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    plan_launch(plan, &launch);
    return true;
}

/* Arithmetic in software leaves no time for a second exponential, so weights are kept if they fit.
 */
static void complete_one_read(const struct problem *problem, const struct device *device,
                              void *values)
{
    const int64_t cols = softmax_shape_of(problem)->cols;
    struct row_tuning *tuning = values;
    if (!tuning->keep) {
        struct row_tuning weights = {tuning->threads, tuning->cluster, KEEP_WEIGHTS};
        spread_held_row(cols, device, &weights);
        const struct softmax_recipe *recipe = softmax_recipe_of(problem);
        const bool in_software = recipe->exp != BY_HARDWARE || recipe->divide == DIVIDE_RESTORING;
        tuning->keep = in_software && row_fits(cols, &weights) ? KEEP_WEIGHTS : KEEP_LOGITS;
    }
    spread_held_row(cols, device, tuning);
}

/* Long division and a table's look-ups take more registers than the other arithmetic. */
static bool check_room_to_work(const struct logit_rows *rows, const struct row_tuning *tuning,
                               struct error *error)
{
    enum { MOST_VECTORS = 12 };
    return (rows->recipe.divide != DIVIDE_RESTORING && rows->recipe.exp != BY_TABLE) ||
           held_vectors(rows->length, tuning) <= MOST_VECTORS ||
           fail(
               error, UNSUPPORTED,
               "the row leaves too few registers for this arithmetic; three_pass takes any length");
}

static bool emit_one_read(struct plan *plan, const struct part *part, struct error *error)
{
    const struct logit_rows rows = rows_of(&part->problem);
    const struct row_tuning *tuning = (const struct row_tuning *)&part->choice.tuning;
    return check_row_is_held(rows.length, &plan->device, tuning, "three_pass", error) &&
           check_room_to_work(&rows, tuning, error) &&
           add_launch(plan, part, "ops/softmax/one_read.cu",
                      held_rows_launch("softmax_one_read", &rows, tuning));
}

static void complete_three_pass(const struct problem *problem, const struct device *device,
                                void *tuning)
{
    (void)device;
    spread_reread_row(softmax_shape_of(problem)->cols, tuning);
}

static bool emit_three_pass(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct logit_rows rows = rows_of(&part->problem);
    const struct row_tuning *tuning = (const struct row_tuning *)&part->choice.tuning;
    return add_launch(plan, part, "ops/softmax/three_pass.cu",
                      reread_rows_launch("softmax_three_pass", &rows, tuning));
}

const struct variant softmax_one_read = {
    .name = "one_read",
    .summary = "the row stays in the registers of a block or a cluster",
    .tuning_keys = one_read_keys,
    .runs_on = on_any_gpu,
    .complete_tuning = complete_one_read,
    .emit = {[FORWARD] = emit_one_read},
};

const struct variant softmax_three_pass = {
    .name = "three_pass",
    .summary = "reads the row for its maximum, for its sum, and to scale it",
    .tuning_keys = three_pass_keys,
    .runs_on = on_any_gpu,
    .complete_tuning = complete_three_pass,
    .emit = {[FORWARD] = emit_three_pass},
};

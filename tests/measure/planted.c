/* steptune-planted: the whole program, with ops whose variants go wrong in known ways or take a
 * known time. Each is a call on the CPU and a kernel on a GPU. */
#include <signal.h>
#include <time.h>

#include "cli/command.h"
#include "ops/gemm/gemm.h"
#include "ops/linear/linear.h"
#include "planted.cu" /* NOLINT(bugprone-suspicious-include) */

extern const char planted_cu[];

enum {
    HANG_MICROSECONDS = 30 * 1000 * 1000, /* so that a GPU is freed even if nothing kills it */
    FORWARD_MICROSECONDS = 12000,
    BACKWARD_MICROSECONDS = 4000,
    UNLOADABLE_MICROSECONDS = 13,
};

struct planted {
    struct variant variant;
    enum fault fault;
    int64_t microseconds;
    bool broken;
    const char *flaw; /* the macro that gives planted.cu a kernel which `compile` must refuse */
};

struct tuning {
    int64_t microseconds;
};

static const struct key tuning_keys[] = {
    KEY_RANGE(struct tuning, microseconds, "added to each launch", 1, HANG_MICROSECONDS),
    {0},
};

/* Accumulating gives a gemm state, which other candidates must leave alone. */
static const struct key shape_keys[] = {
    KEY_SIZE(struct gemm_shape, m, "rows of c"),
    KEY_SIZE(struct gemm_shape, n, "columns of c"),
    KEY_SIZE(struct gemm_shape, k, "the contracted dimension"),
    KEY_FLAG(struct gemm_shape, accumulate, "add into an f32 c", .preset = "false"),
    {0},
};

static const struct planted *planted_of(const struct part *part)
{
    return (const struct planted *)part->choice.variant;
}

static int64_t delay_of(const struct part *part, enum phase phase)
{
    if (part->problem.op->composite)
        return phase == FORWARD ? FORWARD_MICROSECONDS : BACKWARD_MICROSECONDS;
    return planted_of(part)->microseconds +
           ((const struct tuning *)&part->choice.tuning)->microseconds;
}

static bool is_broken(const struct part *part)
{
    return planted_of(part)->broken || delay_of(part, FORWARD) == UNLOADABLE_MICROSECONDS;
}

static bool open_gemm(const struct part *part, struct machine *machine, void **handle,
                      struct error *error)
{
    (void)machine, (void)handle;
    return !is_broken(part) || fail(error, COMPILE_ERROR, "this call was planted not to compile");
}

static bool run_gemm(const struct part *part, enum phase phase, struct machine *machine,
                     void *handle, const struct view views[MAX_OPERANDS], void *stream,
                     struct error *error)
{
    (void)phase, (void)machine, (void)handle, (void)stream, (void)error;
    static int launches;
    const struct view a = views[0], b = views[1], c = views[2];
    for (int64_t i = 0; i < c.tensor.rows * c.tensor.cols; ++i)
        compute_element(a, b, c, i, planted_of(part)->fault);
    if (misbehave(a, c, planted_of(part)->fault, &launches))
        raise(SIGSEGV);
    return true;
}

static bool run_delay(const struct part *part, enum phase phase, struct machine *machine,
                      void *handle, const struct view views[MAX_OPERANDS], void *stream,
                      struct error *error)
{
    (void)machine, (void)handle, (void)views, (void)stream, (void)error;
    const int64_t delay = delay_of(part, phase);
    nanosleep(&(struct timespec){delay / 1000000, delay % 1000000 * 1000}, NULL);
    return true;
}

static struct launch launch_of(const struct part *part, const char *entry, int threads)
{
    return (struct launch){
        .kernel = {.source = "planted.cu",
                   .text = planted_cu,
                   .entry = entry,
                   .macros = {{"ST_BROKEN", is_broken(part)}}},
        .blocks = 1,
        .threads = threads,
    };
}

static void add_delay(struct plan *plan, const struct part *part, enum phase phase)
{
    static const struct library library = {.name = "delay", .run = run_delay};
    struct launch launch = launch_of(part, "planted_delay", 1);
    launch.arguments[0] = (struct argument)LONG_ARGUMENT(delay_of(part, phase));
    if (is_gpu(&plan->device))
        plan_launch(plan, &launch);
    else
        plan_call(plan, &(struct call){.library = &library});
}

static bool emit_gemm(struct plan *plan, const struct part *part, struct error *error)
{
    static const struct library library = {.name = "gemm", .open = open_gemm, .run = run_gemm};
    if (planted_of(part)->fault >= TRAMPLES && !gemm_shape_of(&part->problem)->accumulate)
        return fail(error, UNSUPPORTED, "this fault needs accumulate=true");

    const struct call call = {
        &library, {part->buffers[GEMM_A], part->buffers[GEMM_B], part->buffers[GEMM_C]}};
    struct launch launch = launch_of(part, "planted_gemm", 256);
    for (int i = 0; i < 3; ++i)
        launch.arguments[i] = (struct argument)VIEW_ARGUMENT(call.buffers[i]);
    launch.arguments[3] = (struct argument)INT_ARGUMENT(planted_of(part)->fault);
    launch.arguments[4] = (struct argument)POINTER_ARGUMENT(0, 0);
    if (is_gpu(&plan->device))
        plan_launch(plan, &launch);
    else
        plan_call(plan, &call);

    if (delay_of(part, FORWARD) > 0)
        add_delay(plan, part, FORWARD);
    return true;
}

/* With all the dynamic shared memory that there is, any static amount is too much. */
static bool emit_flawed(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    struct launch launch = launch_of(part, "planted_flaw", 128);
    launch.kernel.macros[0] = (struct macro){planted_of(part)->flaw, 1};
    launch.shared_bytes = plan->device.shared_bytes;
    launch.arguments[0] = (struct argument)POINTER_ARGUMENT(part->buffers[GEMM_C], 0);
    plan_launch(plan, &launch);
    return true;
}

static bool emit_bloated(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    struct launch launch = launch_of(part, "planted_flaw", 128);
    launch.shared_bytes = 1 << 18;
    plan_launch(plan, &launch);
    return true;
}

/* The best is neither the first nor the last, and the one that would be does not load. */
static bool list_algorithms(const struct problem *problem, struct machine *machine,
                            union settings tunings[MAX_LISTED_TUNINGS], int *count,
                            struct error *error)
{
    (void)problem, (void)machine, (void)error;
    static const int64_t delays[] = {9000, UNLOADABLE_MICROSECONDS, 1000, 12000};
    *count = COUNT_OF(delays);
    for (int i = 0; i < *count; ++i)
        ((struct tuning *)&tunings[i])->microseconds = delays[i];
    return true;
}

static bool emit_paced_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    add_delay(plan, part, FORWARD);
    return true;
}

static bool emit_paced_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    add_delay(plan, part, BACKWARD);
    return true;
}

static bool anywhere(const struct device *device)
{
    (void)device;
    return true;
}

/* clang-format off */
#define PLANTED(word, ...) \
    &((const struct planted){ \
        .variant.name = (word), .variant.summary = "planted", .variant.runs_on = anywhere, \
        __VA_ARGS__}).variant
#define PLANTED_GEMM(word, ...) PLANTED(word, .variant.emit[FORWARD] = emit_gemm, __VA_ARGS__)
#define PLANTED_FLAW(word, macro) PLANTED(word, .variant.emit[FORWARD] = emit_flawed, .flaw = (macro))
/* clang-format on */

static struct op planted_gemm, planted_linear, relative_gemm;

const struct op *const ops[] = {&planted_gemm, &planted_linear, &relative_gemm, NULL};

static void describe_relative(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    gemm_op.describe_operands(problem, operands);
    operands[GEMM_C].is_compared = true;
}

/* k says what becomes of it. */
static struct problem planted_baseline(const struct problem *problem)
{
    static const char *const by_k[] = {"right", "right", "broken", "skips_tile", "crashes"};
    static const struct variant *only[2];
    static struct op op;
    const int64_t k = gemm_shape_of(problem)->k;
    struct error none;
    only[0] = variant_find(&relative_gemm, by_k[k % COUNT_OF(by_k)], &none);
    op = relative_gemm;
    op.variants = only;

    struct problem baseline = *problem;
    baseline.op = &op;
    struct gemm_shape *shape = (struct gemm_shape *)&baseline.shape;
    if (k % COUNT_OF(by_k) == 1)
        shape->m = shape->n = 1 << 22;
    return baseline;
}

int main(int argc, char **argv)
{
    planted_gemm = gemm_op;
    planted_gemm.shape_keys = shape_keys;
    planted_gemm.precisions[PRECISION_FP8] = planted_gemm.precisions[PRECISION_NVFP4] = false;
    planted_gemm.quick_selftests = (const char *const[]){
        "m=48 n=64 k=32 variant=right,crashes,miscomputes_tile,broken",
        "m=48 n=64 k=16 variant=tramples",
        "m=16 n=16 k=16 variant=right",
        NULL,
    };
    planted_gemm.large_selftests = NULL;
    planted_gemm.variants = (const struct variant *const[]){
        PLANTED_GEMM("right", .variant.tuning_keys = tuning_keys),
        PLANTED_GEMM("fussy", .fault = FUSSY),
        PLANTED_GEMM("tramples", .fault = TRAMPLES),
        PLANTED_GEMM("crashes", .fault = CRASHES),
        PLANTED_GEMM("crashes_later", .fault = CRASHES_LATER),
        PLANTED_GEMM("hangs", .microseconds = HANG_MICROSECONDS),
        PLANTED_GEMM("skips_tile", .fault = SKIPS_TILE),
        PLANTED_GEMM("miscomputes_tile", .fault = MISCOMPUTES_TILE),
        PLANTED_GEMM("writes_after", .fault = WRITES_AFTER),
        PLANTED_GEMM("writes_before", .fault = WRITES_BEFORE),
        PLANTED_GEMM("alters_input", .fault = ALTERS_INPUT),
        PLANTED_GEMM("broken", .broken = true),
        PLANTED_FLAW("spills", "ST_SPILLS"),
        PLANTED_FLAW("serialises", "ST_SERIALISES"),
        PLANTED_FLAW("hoards", "ST_HOARDS"),
        PLANTED("bloats", .variant.tuning_keys = tuning_keys,
                .variant.emit[FORWARD] = emit_bloated),
        PLANTED_GEMM("library", .variant.tuning_keys = tuning_keys,
                     .variant.list_tunings = list_algorithms),
        NULL,
    };

    /* It is held against a baseline, and not against a reference. */
    relative_gemm = planted_gemm;
    relative_gemm.name = "relative";
    relative_gemm.describe_operands = describe_relative;
    relative_gemm.reference = NULL;
    relative_gemm.baseline = planted_baseline;
    relative_gemm.quick_selftests = (const char *const[]){NULL};

    /* It computes nothing, and so is for verify=false. */
    planted_linear = linear_op;
    planted_linear.variants = (const struct variant *const[]){
        PLANTED("paced", .variant.emit = {NULL, emit_paced_forward, emit_paced_backward}),
        NULL,
    };
    return program_main(argc, argv);
}

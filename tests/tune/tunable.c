/* steptune-tunable: the whole program on a clock of its own, with variants whose tunings have known
 * times and faults. The linker puts that clock in place of the CPU's stopwatch.
 *
 * $TUNABLE_TURN_MS makes each turn take so long in truth, and $TUNABLE_SUSTAINS gives the CPU a
 * sustained regime. $TUNABLE_TAME leaves gemm only `bowl` and `steady`, and under $TUNABLE_LIBRARY
 * a chain's light part is a library's. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "measure/stopwatch.h"
#include "ops/gemm/gemm.h"
#include "reference/variant.h"

struct tuning {
    int64_t x, y;
};

static const struct key tuning_keys[] = {
    KEY_RANGE(struct tuning, x, "at its best at 6", 1, 8),
    KEY_RANGE(struct tuning, y, "at its best at 16", 1, 64),
    {0},
};

enum quirk { NO_QUIRK, CHEATS, LUCKY, LEVEL, FAULTY, THIRSTY, DRIFTS, STEADY };

struct tunable {
    struct variant variant;
    enum quirk quirk;
};

static struct {
    double microseconds;
    const struct protocol *protocol;
    int heats;
    bool is_between_heats;
} timer;

static enum quirk quirk_of(const struct part *part)
{
    return ((const struct tunable *)part->choice.variant)->quirk;
}

static struct tuning tuning_of(const struct part *part)
{
    return *(const struct tuning *)&part->choice.tuning;
}

static bool is_cheating(const struct part *part)
{
    return quirk_of(part) == CHEATS && tuning_of(part).x >= 7;
}

static double microseconds_of(const struct part *part)
{
    const struct tuning at = tuning_of(part);
    const double across = (double)at.x - 6, along = log2((double)at.y) - 4;
    const double bowl = 100 + 2 * across * across + 6 * along * along;
    switch (quirk_of(part)) {
    case CHEATS:
        return is_cheating(part) ? 10 : bowl;
    case LUCKY:
        return at.x == 1 && timer.protocol && timer.protocol->margins ? 10 : bowl;
    case LEVEL:
        return at.x == 5 ? bowl - 2 : bowl;
    case THIRSTY:
        return timer.protocol && timer.protocol->ramp_seconds > 0 && at.x >= 6 ? 1.1 * bowl : bowl;
    case DRIFTS:
        return bowl * pow(0.9, timer.heats);
    case STEADY:
        return 50;
    default:
        return bowl;
    }
}

static bool tick(const struct part *part, enum phase phase, struct machine *machine, void *handle,
                 const struct view views[MAX_OPERANDS], void *stream, struct error *error)
{
    (void)phase, (void)machine, (void)handle, (void)views, (void)stream, (void)error;
    if (part->problem.op->composite) {
        timer.microseconds += 30;
        return true;
    }
    const struct tuning at = tuning_of(part);
    if (quirk_of(part) == FAULTY && at.y == 8 && at.x == 3)
        raise(SIGSEGV);
    if (quirk_of(part) == FAULTY && at.y == 8 && at.x == 4)
        sleep(30);
    timer.microseconds += microseconds_of(part) / gemm_shape_of(&part->problem)->alpha;
    return true;
}

static const struct library ticking = {.name = "tick", .run = tick};

static void complete_tuning(const struct problem *problem, const struct device *device,
                            void *values)
{
    (void)problem, (void)device;
    struct tuning *tuning = values;
    tuning->x = tuning->x ? tuning->x : 2;
    tuning->y = tuning->y ? tuning->y : 3;
}

static bool emit_product(struct plan *plan, const struct part *part, struct error *error)
{
    if (tuning_of(part).x * tuning_of(part).y > 256)
        return fail(error, UNSUPPORTED, "x * y is above 256");
    plan_call(plan, &(struct call){.library = &ticking});
    return is_cheating(part) || emit_reference(plan, part, error);
}

/* clang-format off */
#define TUNABLE(word, its_quirk) \
    {{.name = (word), .summary = "tunable", .runs_on = on_cpu, .emit[FORWARD] = emit_product, \
      .tuning_keys = (its_quirk) == STEADY ? NULL : tuning_keys, .complete_tuning = complete_tuning}, \
     (its_quirk)}
static const struct tunable tunables[] = {
    TUNABLE("bowl", NO_QUIRK), TUNABLE("steady", STEADY), TUNABLE("cheats", CHEATS),
    TUNABLE("lucky", LUCKY), TUNABLE("level", LEVEL), TUNABLE("faulty", FAULTY),
    TUNABLE("thirsty", THIRSTY), TUNABLE("drifts", DRIFTS),
};
static struct tunable library = TUNABLE("library", NO_QUIRK);
/* clang-format on */

static bool list_algorithms(const struct problem *problem, struct machine *machine,
                            union settings tunings[MAX_LISTED_TUNINGS], int *count,
                            struct error *error)
{
    (void)machine, (void)error;
    fprintf(stderr, "listing algorithms for %s\n", problem->op->name);
    for (*count = 0; *count < 8; ++*count)
        *(struct tuning *)&tunings[*count] = (struct tuning){*count + 1, 16};
    return true;
}

static struct op tunable_gemm, piece, chain, lesson;

const struct op *const ops[] = {&tunable_gemm, &chain, &lesson, NULL};

enum detour { DETOUR_AUTO, DETOUR_TAKEN, DETOUR_AVOIDED };

struct chain_tuning {
    enum detour detour;
};

static const char *const detour_names[] = {"auto", "taken", "avoided", NULL};

static const struct key chain_keys[] = {
    KEY_WORD(struct chain_tuning, detour, "a step that does nothing", detour_names),
    {0},
};

/* Two equal parts that must be `bowl`, and between them one that is open and ten times as quick.
 * That one is the same with and without a bias. */
static bool emit_chain(struct plan *plan, const struct part *part, struct error *error)
{
    struct part_request heavy = {.label = "first", part->problem, &tunables[0].variant};
    heavy.problem.op = &piece;
    heavy.buffers[GEMM_A] = part->buffers[GEMM_A];
    heavy.buffers[GEMM_B] = part->buffers[GEMM_B];
    struct part_request light = heavy;
    light.label = "light";
    light.variant = library.variant.list_tunings ? &library.variant : NULL;
    ((struct gemm_shape *)&light.problem.shape)->alpha = 10;
    ((struct gemm_shape *)&light.problem.shape)->bias = false;

    heavy.buffers[GEMM_BIAS] = part->buffers[GEMM_BIAS];
    if (!plan_add_part(plan, &heavy, error) || !plan_add_part(plan, &light, error))
        return false;
    if (((const struct chain_tuning *)&part->choice.tuning)->detour != DETOUR_AVOIDED)
        plan_call(plan, &(struct call){.library = &ticking});
    heavy.label = "second";
    heavy.buffers[GEMM_C] = part->buffers[GEMM_C];
    return plan_add_part(plan, &heavy, error) != NULL;
}

static void complete_chain(const struct problem *problem, const struct device *device, void *values)
{
    (void)problem, (void)device;
    struct chain_tuning *tuning = values;
    tuning->detour = tuning->detour ? tuning->detour : DETOUR_TAKEN;
}

static const struct variant chained = {
    .name = "chained",
    .summary = "tunable",
    .tuning_keys = chain_keys,
    .runs_on = on_cpu,
    .complete_tuning = complete_chain,
    .emit[FORWARD] = emit_chain,
};

static bool add_to_lesson(struct plan *plan, const struct part *whole, const char *label,
                          const struct op *op, double alpha, struct error *error)
{
    struct part_request request = {.label = label, whole->problem};
    request.problem.op = op;
    ((struct gemm_shape *)&request.problem.shape)->alpha = alpha;
    request.buffers[GEMM_A] = whole->buffers[GEMM_A];
    request.buffers[GEMM_B] = whole->buffers[GEMM_B];
    request.buffers[GEMM_C] = strcmp(label, "head") == 0 ? whole->buffers[GEMM_C] : 0;
    return plan_add_part(plan, &request, error) != NULL;
}

static bool prepare_lesson(struct plan *plan, const struct part *part, struct error *error)
{
    return add_to_lesson(plan, part, "draw", &tunable_gemm, 4, error);
}

/* A training step: three equal layers, and a head that takes a seventh of their time. */
static bool emit_lesson(struct plan *plan, const struct part *part, struct error *error)
{
    static const char *const layers[] = {"layer0.block", "layer1.block", "layer2.block"};
    for (size_t i = 0; i < COUNT_OF(layers); ++i)
        if (!add_to_lesson(plan, part, layers[i], &chain, 1, error))
            return false;
    return add_to_lesson(plan, part, "head", &tunable_gemm, 1, error);
}

static const struct variant layered = {
    .name = "layered",
    .summary = "tunable",
    .runs_on = on_cpu,
    .emit = {[SETUP] = prepare_lesson, [FORWARD] = emit_lesson},
};

static int64_t tokens_of(const struct problem *problem)
{
    return gemm_shape_of(problem)->m;
}

static bool take_turn(struct stopwatch *stopwatch, const struct course *course,
                      const struct protocol *protocol, struct turn *turn, struct error *error)
{
    (void)stopwatch;
    const char *milliseconds = getenv("TUNABLE_TURN_MS");
    usleep(milliseconds ? 1000 * strtol(milliseconds, NULL, 10) : 0);
    timer.heats += timer.is_between_heats;
    timer.is_between_heats = false;
    timer.protocol = protocol;
    if (!run_lead_in(course, NULL, error))
        return false;
    timer.microseconds = 0;
    const bool ran = run_course(course, course->first, course->end, NULL, error);
    *turn = (struct turn){.time_us = timer.microseconds, .sm_mhz = NAN, .energy_j = NAN};
    return ran;
}

static void forget(struct course *course)
{
    (void)course;
    timer.is_between_heats = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
struct stopwatch *__wrap_cpu_stopwatch(void);
const struct protocol *__wrap_endurance_protocol(const struct device *device);

struct stopwatch *__wrap_cpu_stopwatch(void)
{
    static struct stopwatch stopwatch = {
        .timer = "clock", .cache = "warm", .forget = forget, .take_turn = take_turn};
    return &stopwatch;
}

const struct protocol *__wrap_endurance_protocol(const struct device *device)
{
    (void)device;
    static const struct protocol protocol = {.ramp_seconds = 1, .least_turns = 3};
    return getenv("TUNABLE_SUSTAINS") ? &protocol : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int main(int argc, char **argv)
{
    static const struct variant *variants[COUNT_OF(tunables) + 1];
    for (size_t i = 0; i < COUNT_OF(tunables); ++i)
        variants[i] = i < 2 || !getenv("TUNABLE_TAME") ? &tunables[i].variant : NULL;

    static struct key shape_keys[32]; /* with `bias` offered to users */
    for (int i = 0; gemm_op.shape_keys[i].name; ++i) {
        shape_keys[i] = gemm_op.shape_keys[i];
        shape_keys[i].internal &= strcmp(shape_keys[i].name, "bias") != 0;
    }

    tunable_gemm = gemm_op;
    tunable_gemm.shape_keys = shape_keys;
    tunable_gemm.precisions[PRECISION_FP8] = tunable_gemm.precisions[PRECISION_NVFP4] = false;
    piece = chain = tunable_gemm;
    tunable_gemm.variants = variants;
    piece.name = "piece";
    piece.variants = (const struct variant *const[]){variants[0], variants[1], NULL};
    chain.name = "chain";
    chain.composite = true;
    chain.variants = (const struct variant *const[]){&chained, NULL};
    lesson = chain;
    lesson.name = "lesson";
    lesson.tokens = tokens_of;
    lesson.variants = (const struct variant *const[]){&layered, NULL};
    if (getenv("TUNABLE_LIBRARY")) {
        static const struct variant *const only[] = {&library.variant, &tunables[0].variant, NULL};
        library.variant.list_tunings = list_algorithms;
        piece.variants = only;
    }
    return program_main(argc, argv);
}

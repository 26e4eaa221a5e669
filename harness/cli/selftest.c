#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/workload.h"
#include "core/system.h"
#include "measure/supervisor.h"
#include "reference/instruction.h"
#include "results/row.h"

struct selftest {
    struct supervisor *supervisor;
    struct device device;
    struct sweep **sweeps;
    size_t sweep_count;
    struct progress progress;

    /* The case being checked, and what became of each of its candidates. */
    struct candidate *candidates;
    struct error *results;

    size_t counts[OUT_OF_MEMORY + 1]; /* by status */
    size_t failures;
};

typedef struct sweep *selftest_reader(const struct op *op, const char *text,
                                      const struct device *device, struct error *error);

static struct sweep *read_internal_selftest(const struct op *op, const char *keys,
                                            const struct device *device, struct error *error)
{
    char name[NAME_CAPACITY] = "";
    text_append(name, sizeof name, "%s %s", op->name, keys);
    struct candidate candidate = {.data = "normal"}, *candidates = NULL;
    if (!problem_parse(name, &candidate.problem, NULL, error)) {
        fail_within(error, "the selftest \"%s\"", name);
        return NULL;
    }
    size_t count = 0;
    for (const struct variant *const *variant = op->variants; *variant; ++variant) {
        if (!(*variant)->runs_on(device))
            continue;
        candidate.choice = (struct choice){.variant = *variant};
        keys_preset((*variant)->tuning_keys, &candidate.choice.tuning);
        candidates = must_have(grow_array(candidates, count, sizeof *candidates));
        candidates[count++] = candidate;
    }
    struct sweep *sweep = sweep_create(op->name, &(struct measure_settings){0}, NULL, 0, error);
    if (sweep && !sweep_replace(sweep, candidates, count, error)) {
        sweep_free(sweep);
        sweep = NULL;
    }
    free(candidates);
    return sweep;
}

static bool add_sweeps(struct selftest *test, const struct op *op, const char *const *list,
                       selftest_reader *read, struct error *error)
{
    for (; list && *list; ++list) {
        struct sweep *sweep = read(op, *list, &test->device, error);
        if (!sweep)
            return false;
        test->sweeps =
            must_have(grow_array(test->sweeps, test->sweep_count, sizeof(struct sweep *)));
        test->sweeps[test->sweep_count++] = sweep;
    }
    return true;
}

/* One case has too few kernels to keep all the cores busy, so all are compiled first. Returns the
 * number of candidates. */
static size_t compile_all(const struct selftest *test)
{
    struct kernel_set kernels = {0};
    size_t total = 0;
    for (size_t i = 0; i < test->sweep_count; ++i) {
        for (size_t j = 0; j < sweep_size(test->sweeps[i]); ++j, ++total) {
            const struct candidate candidate = sweep_candidate(test->sweeps[i], j);
            struct error ignored;
            struct plan *plan = plan_candidate(&candidate, &test->device, &ignored);
            if (plan) {
                kernel_set_add(&kernels, plan);
                plan_destroy(plan);
            }
        }
    }
    fprintf(stderr, "%zu candidate%s on %s\n", total, plural(total), test->device.name);
    if (kernels.count > 0)
        fprintf(stderr, "compiling %zu kernel%s\n", kernels.count, plural(kernels.count));
    kernel_set_compile_ahead(&kernels, test->device.arch);
    kernel_set_free(&kernels);
    return total;
}

/* With no times to weigh them by, candidates count alike. */
static const double expected_seconds = 0.02;

static void write_finding(const struct selftest *test, const char *kind,
                          const struct candidate *candidate, const struct error *result)
{
    char name[NAME_CAPACITY];
    candidate_name(candidate, name);
    progress_clear(&test->progress);
    printf("%s: %s: %s: %s\n", kind, name, status_name(result->status), result->message);
    fflush(stdout);
}

static bool note(void *context, const struct candidate *candidate, const struct outcome *outcome,
                 struct error *error)
{
    (void)error;
    struct selftest *test = context;
    const enum status status = outcome->result.status;
    test->results[candidate - test->candidates] = outcome->result;
    ++test->counts[status];
    if (status_is_bad(status)) {
        write_finding(test, "FAILED", candidate, &outcome->result);
        ++test->failures;
    }
    progress_advance(&test->progress, candidate, outcome, expected_seconds);
    return true;
}

/* Some variant must get each recipe right, unless the card is too small for it. A recipe is judged
 * at its first candidate, and one that has already failed is not reported again. */
static void check_coverage(struct selftest *test, size_t index, size_t count)
{
    size_t telling = index;
    for (size_t i = 0; i < count; ++i) {
        const enum status status = test->results[i].status;
        if (!same_recipe(&test->candidates[i].problem, &test->candidates[index].problem))
            continue;
        if (i < index || status == OK || status_is_bad(status))
            return;
        if (status == OUT_OF_MEMORY)
            telling = i;
    }
    const bool excused = test->results[telling].status == OUT_OF_MEMORY;
    write_finding(test, excused ? "warning, not checked" : "FAILED, no variant ran it",
                  &test->candidates[telling], &test->results[telling]);
    test->failures += !excused;
}

static bool check_case(struct selftest *test, const struct sweep *sweep, size_t first, size_t count,
                       struct error *error)
{
    test->candidates = must_have(calloc(count, sizeof *test->candidates));
    test->results = must_have(calloc(count, sizeof *test->results));
    for (size_t i = 0; i < count; ++i)
        test->candidates[i] = sweep_candidate(sweep, first + i);
    progress_announce(&test->progress, &test->candidates[0]);

    const struct assignment assignment = {
        .candidates = test->candidates,
        .count = count,
        .untimed = true,
        .report = note,
        .context = test,
    };
    const bool ok = supervisor_measure(test->supervisor, &assignment, error);
    for (size_t i = 0; ok && i < count; ++i)
        check_coverage(test, i, count);
    free(test->candidates);
    free(test->results);
    return ok;
}

static bool check_all(struct selftest *test, struct error *error)
{
    const size_t total = compile_all(test);
    test->progress = progress_start(0, total, (double)total * expected_seconds);
    bool ok = true;
    for (size_t i = 0; i < test->sweep_count; ++i) {
        const struct sweep *sweep = test->sweeps[i];
        for (size_t first = 0, end = 0; ok && first < sweep_size(sweep); first = end) {
            end = case_end(sweep, first);
            ok = check_case(test, sweep, first, end - first, error);
        }
    }
    progress_clear(&test->progress);
    return ok;
}

/* Every NVFP4 kernel of a card that has the instruction rests on it, so its verdict comes first. */
static void check_instruction(struct selftest *test, int ordinal)
{
    if (!multiplies_natively(&test->device, E2M1))
        return;
    struct error why;
    struct machine *gpu = machine_open(ordinal, &why);
    const char *what =
        is_posing(&test->device) ? "the NVFP4 instruction's model" : "the NVFP4 instruction";
    if (gpu && check_block_scaled_instruction(gpu, &why)) {
        printf("%s agrees with the PTX ISA\n", what);
    } else {
        /* A card in exclusive mode belongs to the worker. */
        printf("%s: %s: %s\n", gpu ? "FAILED" : "warning, not checked", what, why.message);
        test->failures += gpu != NULL;
    }
    fflush(stdout);
    machine_close(gpu);
}

static bool summarise(const struct selftest *test, struct error *error)
{
    const bool passed = test->failures == 0 && test->counts[OK] > 0;
    printf("selftest %s on %s: %zu ok", passed ? "passed" : "failed", test->device.name,
           test->counts[OK]);
    for (enum status status = OK + 1; status <= OUT_OF_MEMORY; ++status)
        if (test->counts[status] > 0)
            printf(", %zu %s", test->counts[status], status_name(status));
    putchar('\n');
    if (test->failures > 0)
        return fail(error, WRONG, "%zu check%s failed", test->failures, plural(test->failures));
    return passed || fail(error, SKIPPED, "nothing was checked");
}

static bool selftest(const struct arguments *arguments, struct error *error)
{
    const struct op *only = arguments->word_count ? op_find(arguments->words[0], error) : NULL;
    if ((arguments->word_count && !only) || !check_pose(arguments, error))
        return false;

    struct measure_settings settings = {.pose = arguments->pose};
    keys_preset(measure_keys, &settings);
    struct selftest test = {
        .supervisor = supervisor_start(chosen_device(arguments), &settings, error),
    };
    if (!test.supervisor)
        return false;
    test.device = supervisor_environment(test.supervisor)->device;
    check_instruction(&test, supervisor_environment(test.supervisor)->ordinal);

    const bool large = is_gpu(&test.device) && !arguments->quick;
    bool ok = true;
    for (const struct op *const *op = ops; ok && *op; ++op)
        if (!only || *op == only)
            ok =
                add_sweeps(&test, *op, (*op)->quick_selftests, read_selftest, error) &&
                add_sweeps(&test, *op, (*op)->internal_selftests, read_internal_selftest, error) &&
                add_sweeps(&test, *op, large ? (*op)->large_selftests : NULL, read_selftest, error);
    ok = ok && check_all(&test, error) && summarise(&test, error);

    supervisor_stop(test.supervisor);
    for (size_t i = 0; i < test.sweep_count; ++i)
        sweep_free(test.sweeps[i]);
    free(test.sweeps);
    return ok;
}

const struct command selftest_command = {
    .name = "selftest",
    .words = "[OP]",
    .summary = "check every variant against its reference on awkward shapes",
    .details =
        "Checks every variant against its reference on awkward shapes, and times nothing. Exits\n"
        "with 1 if one is wrong, crashes or hangs, or if no variant can run some case.\n",
    .most_words = 1,
    .options =
        (const struct option[]){
            OPTION("--quick", quick, NULL, .help = "only the small shapes, as always on the CPU"),
            DEVICE_OPTION,
            POSE_OPTION,
            {0},
        },
    .examples = {"--quick", "{op} --device cuda:0", "--quick --as sm_80"},
    .run = selftest,
};

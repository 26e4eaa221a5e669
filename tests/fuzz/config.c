/* A config, as YAML or JSON, is refused by name, or gives candidates that its resolved form
 * repeats. A first line "#! key=value ..." holds overrides, which may follow an op. */
#include <stdlib.h>
#include <string.h>

#include "config/grid.h"
#include "config/sweep.h"
#include "target.h"

/* A real sweep may set ten million values, which takes seconds. */
enum { MOST_VALUES = 5000, MOST_WORDS = 8 };
static int values_left;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(dimension_set) __real_dimension_set, __wrap_dimension_set;

bool __wrap_dimension_set(const struct dimension *dimension, const struct value *value,
                          struct data_list *data, struct candidate *candidate, struct error *error)
{
    return --values_left < 0 ? fail(error, BAD_INPUT, "too large a sweep to fuzz")
                             : __real_dimension_set(dimension, value, data, candidate, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct sweep *expand(const char *const *words, int count, struct error *error)
{
    values_left = MOST_VALUES;
    struct sweep *sweep = sweep_read(words, count, error);
    if (!sweep || sweep_expand(sweep, &h100, error))
        return sweep;
    sweep_free(sweep);
    return NULL;
}

static void expect_same_candidates(const struct sweep *sweep, const struct sweep *again)
{
    expect(sweep_size(sweep) == sweep_size(again), "%zu candidates became %zu", sweep_size(sweep),
           sweep_size(again));
    for (size_t i = 0; i < sweep_size(sweep); i += 1 + i / 8) {
        const struct candidate first = sweep_candidate(sweep, i),
                               second = sweep_candidate(again, i);
        char before[NAME_CAPACITY], after[NAME_CAPACITY];
        candidate_name(&first, before);
        candidate_name(&second, after);
        expect(strcmp(before, after) == 0, "%s became %s", before, after);
    }
}

static void expect_resolved_to_repeat(const struct sweep *sweep)
{
    static const char *const path = "resolved.json";
    json_t *resolved = sweep_resolved(sweep);
    char *text = json_dumps(resolved, JSON_ENSURE_ASCII);
    expect(text, "there is no resolved config");
    save_file(path, text, strlen(text));
    struct error error = {0};
    struct sweep *again = expand(&path, 1, &error);
    expect(again || values_left < 0, "the resolved config is refused: %s", error.message);
    if (again)
        expect_same_candidates(sweep, again);
    sweep_free(again);
    free(text);
    json_decref(resolved);
}

static void expect_name_to_read_back(const struct candidate *candidate)
{
    char name[NAME_CAPACITY];
    problem_name(&candidate->problem, &candidate->choice, name);
    const struct variant *variant = candidate->choice.variant;
    struct error error = {0};
    struct problem problem;
    struct choice choice;
    expect(problem_parse_with(name, user_kernel_definition(variant) ? variant : NULL, &problem,
                              &choice, &error),
           "the name %s is refused: %s", name, error.message);
    expect(same_problem(&problem, &candidate->problem) && choice.variant == variant,
           "the name %s means something else", name);
}

static void try_candidate(struct candidate candidate)
{
    struct error error = {0};
    expect_name_to_read_back(&candidate);
    expect_plan_or_reason(plan_create(&candidate.problem, &candidate.choice, &h100, NULL, &error),
                          &error);
}

/* The files that the seeds name. */
static void furnish_folder(void)
{
    static bool is_furnished;
    static const char source[] = "#include \"my_gemm.cuh\"\n";
    static const char header[] = "\n#include <cuda.h>\n#include <my_gemm.cuh>\n";
    if (is_furnished)
        return;
    save_file("x.safetensors", "", 0);
    save_file("my_gemm.cu", source, strlen(source));
    save_file("my_gemm.cuh", header, strlen(header));
    is_furnished = true;
}

static int add_overrides(char *text, const char *words[MOST_WORDS])
{
    int count = 1;
    char *line = starts_with_word(text, "#! ") ? text + strlen("#! ") : NULL;
    for (line = strsep(&line, "\n"); line && count < MOST_WORDS; ++count)
        words[count] = strsep(&line, " ");
    return count;
}

static bool is_about_whole_sweep(const struct error *error)
{
    return starts_with_word(error->message, "no variant of this sweep") ||
           starts_with_word(error->message, "no op of this config");
}

bool try_config(struct input input)
{
    furnish_folder();
    const char *words[MOST_WORDS] = {input.size % 4 == 0 ? "config.json" : "config.yaml"};
    save_file(words[0], input.bytes, input.size);
    char *text = strndup(input.bytes, input.size);
    const int count = add_overrides(text, words);

    struct error error = {0};
    const bool names_op = count > 1 && op_find(words[1], &(struct error){0});
    struct sweep *sweep = expand(words + names_op, count - names_op, &error);
    const bool taken = sweep != NULL;
    if (taken) {
        expect_resolved_to_repeat(sweep);
        try_candidate(sweep_candidate(sweep, 0));
        try_candidate(sweep_candidate(sweep, sweep_size(sweep) - 1));
    } else {
        expect_refusal(&error, count > 1 || is_about_whole_sweep(&error) ? "" : words[0]);
    }
    sweep_free(sweep);
    free(text);
    return taken;
}

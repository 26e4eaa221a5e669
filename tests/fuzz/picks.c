/* A picks file is refused by name, or each pick is stale for a reason or serves its own problem. */
#include <stdlib.h>
#include <string.h>

#include "picks/planning.h"
#include "target.h"

static const char path[] = "picks.json";

enum { MOST_PLANNED = 3 };

static void try_match(const struct picks *picks, const struct problem *problem)
{
    struct error error = {0};
    const struct match match = picks_match(picks, problem);
    if (match.pick)
        expect_plan_or_reason(plan_match(&match, problem, &h100, 0, &error), &error);
}

static void try_every_pass(const struct picks *picks, const struct recorded_pick *pick)
{
    for (enum pass pass = 0; pass < PASS_COUNT; ++pass) {
        struct problem problem = pick->problem;
        problem.pass = pass;
        problem_normalize(&problem);
        if (problem.op->passes[pass] && problem_validate(&problem, &(struct error){0}))
            try_match(picks, &problem);
    }
}

static void expect_to_be_found(const struct picks *picks, const struct recorded_pick *pick)
{
    const struct recorded_pick *found = picks_find(picks, &pick->problem, pick->data);
    expect(found && strcmp(found->data, pick->data) == 0, "a pick of %s is not found", pick->op);
    expect(picks_match(picks, &pick->problem).closeness == MATCH_EXACT,
           "a pick of %s does not match its own problem", pick->op);
}

bool try_picks(struct input input)
{
    save_file(path, input.bytes, input.size);
    struct error error = {0};
    struct picks *picks = picks_read(path, &error);
    if (!picks)
        return expect_refusal(&error, path);

    bool is_fresh = true;
    for (size_t i = 0; i < picks->count; ++i) {
        const struct recorded_pick *pick = &picks->each[i];
        expect(pick->staleness ? *pick->staleness != '\0' : pick->problem.op && pick->variant,
               "pick %zu is neither whole nor stale for a reason", i + 1);
        is_fresh &= !pick->staleness;
        if (pick->problem.op)
            expect_to_be_found(picks, pick);
        if (pick->problem.op && i < MOST_PLANNED)
            try_every_pass(picks, pick);
    }
    picks_free(picks);
    return is_fresh;
}

void expect_picks(const json_t *file, size_t count)
{
    char *text = json_dumps(file, JSON_ENSURE_ASCII);
    expect(text, "the picks cannot be written");
    save_file(path, text, strlen(text));
    struct error error = {0};
    struct picks *picks = picks_read(path, &error);
    expect(picks, "the picks that were written are refused: %s", error.message);
    expect(picks->count == count, "%zu picks became %zu", count, picks->count);
    picks_free(picks);
    free(text);
}

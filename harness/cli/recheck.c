#include "cli/recheck.h"

#include <stdlib.h>
#include <string.h>

#include "cli/subject.h"
#include "core/tuning.h"
#include "measure/fields.h"
#include "picks/planning.h"
#include "report/grid.h"
#include "report/picks.h"
#include "results/files.h"

static const char *recorded_setting(const struct picks *picks, const char *name)
{
    const char *text = text_at(json_object_get(picks->file, "measure"), name);
    return text ? text : "unknown";
}

/* CUPTI is left to `auto`, which takes it where it works, and the CPU's settings bind no GPU. */
static struct measure_settings recorded_settings(const struct picks *picks)
{
    struct measure_settings settings = {0};
    keys_preset(measure_keys, &settings);
    static const char *const names[] = {"regime", "timer", "cache"};
    for (size_t i = 0; i < (strcmp(picks->device, "cpu") == 0 ? 1 : COUNT_OF(names)); ++i)
        key_set(key_find(measure_keys, names[i]), &settings, recorded_setting(picks, names[i]),
                &(struct error){0});
    if (settings.timer == TIMER_CUPTI)
        settings.timer = TIMER_AUTO;
    return settings;
}

bool names_sweep(const struct arguments *arguments)
{
    return arguments->word_count > 0 &&
           (!strchr(arguments->words[0], '=') || path_exists(arguments->words[0]));
}

struct sweep *recheck_read_sweep(const struct picks *picks, const struct arguments *arguments,
                                 struct error *error)
{
    if (names_sweep(arguments))
        return read_named_sweep(arguments, error);
    const struct measure_settings settings = recorded_settings(picks);
    return sweep_create("picks", &settings, arguments->words, arguments->word_count, error);
}

struct finding {
    struct match match;
    struct plan *plan;      /* NULL where there is no pick, or it is stale */
    struct error staleness; /* why it is */
};

static struct finding find_pick(const struct picks *picks, const struct candidate *candidate,
                                const struct device *device)
{
    const struct problem *problem = &candidate->problem;
    struct finding finding = {.match.closeness = MATCH_EXACT};
    finding.match.pick = picks_find(picks, problem, candidate->data);
    if (!finding.match.pick)
        finding.match = picks_match(picks, problem);
    if (finding.match.pick)
        finding.plan = plan_match(&finding.match, problem, device, 0, &finding.staleness);
    else
        finding.plan = plan_by_parts(picks, problem, device, 0, &finding.staleness);
    return finding;
}

static bool is_stale(const struct finding *finding)
{
    return !finding->plan && (finding->match.pick || finding->staleness.status != OK);
}

static void warn(struct pool *pool, const char *what, const struct problem *problem,
                 const char *reason)
{
    char name[NAME_CAPACITY];
    problem_name(problem, NULL, name);
    write_plain(pool_format(pool, "warning: %s %s; the default is measured%s%s\n", what, name,
                            reason ? ": " : "", reason ? reason : ""),
                stderr);
}

/* Where nothing plans, the row of the op's first variant gives the reason. */
static void take_default(struct candidate *candidate, const struct device *device)
{
    const struct problem *problem = &candidate->problem;
    const struct variant *const *variant = problem->op->variants;
    while (variant[1] && !(*variant)->runs_on(device))
        ++variant;
    struct plan *plan = plan_create(problem, NULL, device, NULL, &(struct error){0});
    candidate->choice =
        (struct choice){.variant = plan ? plan->parts[0]->choice.variant : *variant};
    plan_destroy(plan);
}

static bool take_pick(const struct picks *picks, struct candidate *candidate,
                      const struct device *device, struct pool *pool, struct error *error)
{
    const struct finding finding = find_pick(picks, candidate, device);
    if (!finding.plan) {
        warn(pool, is_stale(&finding) ? "cannot use the pick for" : "there is no pick for",
             &candidate->problem, is_stale(&finding) ? finding.staleness.message : NULL);
        take_default(candidate, device);
        return true;
    }
    char tuning[TUNING_CAPACITY];
    const bool written = tuning_format(finding.plan, tuning, error);
    candidate->choice = (struct choice){.variant = finding.plan->parts[0]->choice.variant};
    candidate->parts = pool_copy(pool, tuning);
    plan_destroy(finding.plan);
    return written;
}

struct listing {
    struct candidate *candidates;
    size_t count;
};

static struct listing cases_of_picks(const struct picks *picks, struct pool *pool)
{
    struct listing listing = {pool_allocate(pool, picks->count, sizeof(struct candidate)), 0};
    for (const struct recorded_pick *pick = picks->each; pick < picks->each + picks->count;
         ++pick) {
        if (pick->problem.op)
            listing.candidates[listing.count++] =
                (struct candidate){.problem = pick->problem, .data = pick->data};
        else
            write_plain(pool_format(pool, "warning: a pick for %s is left out: %s\n", pick->op,
                                    pick->staleness),
                        stderr);
    }
    return listing;
}

/* A case's candidates are next to each other, so a repeat is among the latest. */
static bool is_listed(const struct listing *listing, const struct candidate *candidate)
{
    for (size_t i = listing->count; i-- > 0 && same_case(&listing->candidates[i], candidate);)
        if (same_problem(&listing->candidates[i].problem, &candidate->problem))
            return true;
    return false;
}

static struct listing cases_of_sweep(const struct sweep *sweep, struct pool *pool)
{
    struct listing listing = {pool_allocate(pool, sweep_size(sweep), sizeof(struct candidate)), 0};
    for (size_t i = 0; i < sweep_size(sweep); ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        if (!is_listed(&listing, &candidate))
            listing.candidates[listing.count++] = candidate;
    }
    return listing;
}

bool recheck_list(const struct picks *picks, struct sweep *sweep, const struct device *device,
                  struct error *error)
{
    struct pool pool = {0};
    if (strcmp(picks->device, device->name) != 0)
        write_plain(pool_format(&pool,
                                "warning: the picks were timed on %s; libsteptune does not use "
                                "them on %s\n",
                                picks->device, device->name),
                    stderr);
    const struct listing listing =
        sweep_size(sweep) > 0 ? cases_of_sweep(sweep, &pool) : cases_of_picks(picks, &pool);
    bool ok = listing.count > 0 || fail(error, BAD_INPUT, "the file holds no pick that can be run");
    for (size_t i = 0; ok && i < listing.count; ++i)
        ok = take_pick(picks, &listing.candidates[i], device, &pool, error);
    ok = ok && sweep_replace(sweep, listing.candidates, listing.count, error);
    pool_free(&pool);
    return ok;
}

static struct recheck describe(const struct picks *picks, const struct candidate *candidate,
                               const struct row *row, const struct device *device)
{
    static const char *const words[] = {
        [MATCH_DEFAULT] = "no pick", [MATCH_NEAREST] = "nearest", [MATCH_EXACT] = "exact"};
    const struct finding finding = find_pick(picks, candidate, device);
    const struct recorded_pick *pick = finding.match.pick;
    const bool stale = is_stale(&finding);
    const char *word = !pick && finding.plan ? "by parts" : words[finding.match.closeness];
    plan_destroy(finding.plan);

    struct recheck recheck = {*row, stale ? "stale" : word, row_empty()};
    if (stale || !pick || finding.match.closeness != MATCH_EXACT ||
        strcmp(pick->data, row->data) != 0)
        return recheck;
    const char *math = text_at(pick->entry, "math");
    recheck.recorded.math = math ? math : "";
    recheck.recorded.time_us = json_number_value(json_object_get(pick->entry, "time_us"));
    recheck.recorded.status = recheck.recorded.time_us > 0 ? "ok" : "";
    return recheck;
}

static void note_change(char *text, size_t capacity, const char *name, const char *then,
                        const char *now)
{
    if (then && now && *now && strcmp(then, "auto") != 0 && strcmp(then, now) != 0)
        text_append(text, capacity, "%s%s was %s and is %s", *text ? ", " : "", name, then, now);
}

static void warn_of_changes(const struct picks *picks, const struct folder *folder)
{
    char changes[1024] = "";
    const struct row *row = fastest_row(all_rows(&folder->results), NULL);
    if (row) {
        note_change(changes, sizeof changes, "regime", recorded_setting(picks, "regime"),
                    row->regime);
        note_change(changes, sizeof changes, "timer", recorded_setting(picks, "timer"), row->timer);
        note_change(changes, sizeof changes, "cache", recorded_setting(picks, "cache"), row->cache);
    }
    const char *name;
    json_t *now;
    json_object_foreach(json_object_get(folder->manifest, "versions"), name, now)
    {
        note_change(changes, sizeof changes, name,
                    text_at(json_object_get(picks->file, "versions"), name),
                    json_string_value(now));
    }
    if (!*changes)
        return;
    fputs("\nwarning: since the picks were timed, ", stderr);
    write_plain(changes, stderr);
    fputc('\n', stderr);
}

void recheck_show(const struct picks *picks, const struct folder *folder,
                  const struct device *device, FILE *stream)
{
    const size_t count = sweep_size(folder->sweep);
    struct recheck *rechecks = must_have(calloc(count, sizeof *rechecks));
    for (size_t i = 0; i < count; ++i) {
        const struct candidate candidate = sweep_candidate(folder->sweep, i);
        rechecks[i] = describe(picks, &candidate, folder->row_of[i], device);
    }
    write_rechecks(rechecks, count, stream);
    fflush(stream);
    warn_of_changes(picks, folder);
    free(rechecks);
}

#include <inttypes.h>
#include <stdlib.h>

#include "cli/dispatch.h"
#include "cli/interrupt.h"
#include "cli/outline.h"
#include "cli/running.h"
#include "cli/workload.h"
#include "core/system.h"
#include "measure/fields.h"
#include "report/grid.h"
#include "report/report.h"
#include "tune/finals.h"

static const double DEFAULT_BUDGET_SECONDS = 60;

struct tuning {
    struct run run;
    struct budget budget;
    uint64_t seed;
    struct ledger ledger;
    size_t recipe_count, recipes_done;
};

/* One worker's search of one case and recipe. */
struct attempt {
    struct tuning *tuning;
    struct tuner tuner;
    struct trial failures[BAD_INPUT]; /* the first of each status */
    int failure_counts[BAD_INPUT];
};

/* "90", "90s", "1.5m", "2 min" or "1h". */
static bool read_duration(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    const size_t length = strspn(text, "0123456789._");
    const char *unit = text + length + strspn(text + length, " ");
    char number[32];
    snprintf(number, sizeof number, "%.*s", (int)length, text);
    for (size_t i = 0; i < COUNT_OF(units) && length < sizeof number; ++i) {
        if (same_word(unit, units[i].name) && parse_real(number, seconds)) {
            *seconds *= units[i].seconds;
            return *seconds > 0;
        }
    }
    return false;
}

static bool read_options(const struct arguments *arguments, struct tuning *tuning,
                         struct error *error)
{
    struct budget *budget = &tuning->budget;
    *budget = (struct budget){
        .seconds = arguments->trials ? INFINITY : DEFAULT_BUDGET_SECONDS,
        .trials = INT64_MAX,
        .is_exhaustive = arguments->trials && same_word(arguments->trials, "all"),
    };
    if (arguments->trials && !budget->is_exhaustive &&
        !(parse_integer(arguments->trials, &budget->trials) && budget->trials > 0))
        return fail(error, BAD_INPUT, "--trials takes a whole number from 1 up, or all, not \"%s\"",
                    arguments->trials);
    if (arguments->budget && !read_duration(arguments->budget, &budget->seconds))
        return fail(error, BAD_INPUT,
                    "--budget takes a time above zero, such as 60s, 5m or 1h, not \"%s\"",
                    arguments->budget);
    int64_t seed = 0;
    if (!read_whole_number("--seed", arguments->seed, 0, &seed, error))
        return false;
    tuning->seed = (uint64_t)seed;
    return true;
}

static json_t *describe_search(const struct tuning *tuning)
{
    const struct budget *budget = &tuning->budget;
    json_t *trials = budget->trials < INT64_MAX ? json_integer(budget->trials)
                     : budget->is_exhaustive    ? json_string("all")
                                                : json_null();
    return must_have(json_pack("{so so sI}", "trials", trials, "budget_seconds",
                               real_to_json(isinf(budget->seconds) ? NAN : budget->seconds), "seed",
                               (json_int_t)tuning->seed));
}

/* The sweep's candidates for one case and recipe. */
struct recipe {
    struct candidate *candidates;
    size_t *indexes, count;
    struct supervisor *supervisor; /* of the worker that has the case, or NULL */
};

typedef bool recipe_visitor(struct tuning *tuning, const struct recipe *recipe,
                            struct error *error);

static bool visit_case(struct tuning *tuning, const struct errand *errand, recipe_visitor *visit,
                       struct error *error)
{
    const size_t first = errand->first, end = errand->end;
    struct pool pool = {0};
    bool *is_taken = pool_allocate(&pool, end - first, sizeof(bool));
    struct recipe recipe = {
        .candidates = pool_allocate(&pool, end - first, sizeof(struct candidate)),
        .indexes = pool_allocate(&pool, end - first, sizeof(size_t)),
        .supervisor = errand->supervisor,
    };
    bool ok = true;
    for (size_t start = first; ok && start < end; ++start) {
        recipe.count = 0;
        for (size_t i = start; i < end && (i > start || !is_taken[i - first]); ++i) {
            const struct candidate candidate = sweep_candidate(tuning->run.sweep, i);
            if (i > start && !same_problem(&candidate.problem, &recipe.candidates[0].problem))
                continue;
            is_taken[i - first] = true;
            recipe.candidates[recipe.count] = candidate;
            recipe.indexes[recipe.count++] = i;
        }
        ok = recipe.count == 0 || visit(tuning, &recipe, error);
    }
    pool_free(&pool);
    return ok;
}

static bool visit_recipes(struct tuning *tuning, recipe_visitor *visit, struct error *error)
{
    for (size_t first = 0, end = 0; first < sweep_size(tuning->run.sweep); first = end) {
        end = case_end(tuning->run.sweep, first);
        if (!visit_case(tuning, &(struct errand){.first = first, .end = end}, visit, error))
            return false;
    }
    return true;
}

static struct contest draw_up(const struct tuning *tuning, const struct recipe *recipe)
{
    return contest_create(recipe->candidates, recipe->count, &tuning->run.device, tuning->seed,
                          tuning->budget.is_exhaustive);
}

static bool preview_recipe(struct tuning *tuning, const struct recipe *recipe, struct error *error)
{
    (void)error;
    struct contest contest = draw_up(tuning, recipe);
    const size_t size = contest_size(&contest);
    write_plain(contest.name, stderr);
    fprintf(stderr, ": %zu tuning%s to search\n", size, plural(size));
    for (size_t i = 0; i < contest.stake_count; ++i) {
        const struct study *study = &contest.stakes[i]->study;
        const char *variant = study->within.choice.variant->name;
        const char *path = contest.stakes[i]->path;
        if (has_choice(study))
            fprintf(stderr, "  %6zu  %s%s%s\n", study->tunings.count, variant, path ? ": " : "",
                    path ? path : "");
    }
    contest_free(&contest);
    return true;
}

static void observe(void *context, const struct tuner *tuner, const struct batch *batch)
{
    struct attempt *attempt = context;
    const struct tuning *tuning = attempt->tuning;
    for (const struct trial *trial = batch->trials; trial < batch->trials + batch->count; ++trial)
        if (attempt->failure_counts[trial->result.status]++ == 0)
            attempt->failures[trial->result.status] = *trial;

    char line[NAME_CAPACITY], spent[DURATION_CAPACITY];
    interrupt_hold();
    snprintf(line, sizeof line, "[%zu/%zu] %" PRId64 " trials in %s  %.800s",
             tuning->recipes_done + 1, tuning->recipe_count, tuner->trials,
             format_duration(tuner_spent_seconds(tuner), spent), tuner->contest->name);
    progress_show(&tuning->run.progress, line);
    interrupt_release();
}

static void report_search(const struct attempt *attempt, const struct finals *finals)
{
    const struct tuning *tuning = attempt->tuning;
    const struct tuner *tuner = &attempt->tuner;
    progress_clear(&tuning->run.progress);
    fprintf(stderr, "[%zu/%zu] ", tuning->recipes_done + 1, tuning->recipe_count);
    write_plain(tuner->contest->name, stderr);
    const size_t size = contest_size(tuner->contest);
    if (size == 0)
        fputs(": no tunings to search", stderr);
    else
        fprintf(stderr, ": %" PRId64 " trial%s among %zu tunings", tuner->trials,
                plural((size_t)tuner->trials), size);
    fprintf(stderr, ", %.1f s%s\n", tuner_spent_seconds(tuner),
            finals->lacked_time ? "; a larger --budget would time the closest sustained" : "");
    for (enum status status = OK + 1; status < BAD_INPUT; ++status) {
        const int count = attempt->failure_counts[status];
        if (count == 0)
            continue;
        fprintf(stderr, "%s%d tuning%s %s%s ", status_is_bad(status) ? "warning: " : "  ", count,
                plural(count), status_name(status), count > 1 ? ", such as:" : ":");
        write_plain(attempt->failures[status].result.message, stderr);
        fputc('\n', stderr);
    }
}

/* The sweep's own rows come last, so that a recipe which has them all is done. */
static bool record(struct run *run, const struct recipe *recipe, const struct finals *finals,
                   struct error *error)
{
    const struct environment *where = supervisor_environment(recipe->supervisor);
    for (size_t i = recipe->count; i < finals->count; ++i)
        if (!folder_add_searched(run->folder, &finals->each[i].candidate, where,
                                 &finals->each[i].outcome, error))
            return false;
    for (size_t i = 0; i < recipe->count; ++i)
        if (!run->folder->row_of[recipe->indexes[i]] &&
            !folder_add(run->folder, recipe->indexes[i], where, &finals->each[i].outcome, error))
            return false;
    return true;
}

static bool export_spaces(const struct contest *contest, const char *folder, struct error *error)
{
    for (size_t i = 0; i < contest->stake_count; ++i) {
        const struct stake *stake = contest->stakes[i];
        if (stake->is_ours && stake->study.proposed > 0 &&
            !study_export(&stake->study, folder, error))
            return false;
    }
    return true;
}

static bool is_done(const struct folder *folder, const struct recipe *recipe)
{
    for (size_t i = 0; i < recipe->count; ++i)
        if (!folder->row_of[recipe->indexes[i]])
            return false;
    return true;
}

static bool count_recipe(struct tuning *tuning, const struct recipe *recipe, struct error *error)
{
    (void)error;
    ++tuning->recipe_count;
    char name[NAME_CAPACITY];
    name_contest(&recipe->candidates[0], name);
    if (is_done(tuning->run.folder, recipe))
        ++tuning->recipes_done;
    else
        ledger_open_account(&tuning->ledger, name);
    return true;
}

static bool tune_recipe(struct tuning *tuning, const struct recipe *recipe, struct error *error)
{
    struct run *run = &tuning->run;
    if (is_done(run->folder, recipe))
        return true;
    const struct measure_settings settings =
        settings_for(sweep_settings(run->sweep), recipe->candidates[0].problem.op);
    struct attempt attempt = {
        .tuning = tuning,
        .tuner =
            {
                .supervisor = recipe->supervisor,
                .settings = &settings,
                .ledger = &tuning->ledger,
                .budget = tuning->budget,
                .dump_folder = run->dump_folder,
                .observe = observe,
                .context = &attempt,
            },
    };
    struct tuner *tuner = &attempt.tuner;
    const double since = monotonic_seconds();
    struct contest contest = draw_up(tuning, recipe);
    tuner_enter(tuner, &contest, since);

    struct finals finals = {0};
    bool ok = tuner_search(tuner, finals_seconds(tuner), error) &&
              export_spaces(&contest, run->folder->path, error) &&
              finals_hold(&finals, tuner, error);
    interrupt_hold();
    ok = ok && record(run, recipe, &finals, error);
    if (ok) {
        ledger_close_account(&tuning->ledger, contest.name);
        report_search(&attempt, &finals);
        ++tuning->recipes_done;
    }
    interrupt_release();
    finals_free(&finals);
    contest_free(&contest);
    return ok;
}

static bool tune_case(const struct errand *errand, void *tuning, struct error *error)
{
    return visit_case(tuning, errand, tune_recipe, error);
}

static void announce(struct tuning *tuning)
{
    struct run *run = &tuning->run;
    const size_t count = tuning->recipe_count, done = tuning->recipes_done;
    const double most_seconds =
        tuning->budget.seconds * ceil((double)(count - done) / (double)count_busy_workers(run));
    char duration[DURATION_CAPACITY], devices[FLEET_NAME_CAPACITY];
    fprintf(stderr, "%zu %s on %s", count, count == 1 ? "case and recipe" : "cases and recipes",
            name_devices(&run->device, run->fleet.count, devices));
    if (done > 0)
        fprintf(stderr, ", %zu tuned earlier", done);
    if (done < count && isfinite(most_seconds))
        fprintf(stderr, ", at most about %s", format_duration(most_seconds, duration));
    fputc('\n', stderr);
    warn_of_conditions(run);
    run->progress = progress_start(done, count, most_seconds);
}

static bool tune_all(struct run *run, void *context, struct error *error)
{
    struct tuning *tuning = context;
    bool ok = ledger_open(&tuning->ledger, run->folder->path, error) &&
              visit_recipes(tuning, count_recipe, error);
    interrupt_hold();
    if (ok)
        announce(tuning);
    interrupt_release();
    ok = ok && dispatch_cases(run, tune_case, tuning, error);
    ledger_close(&tuning->ledger);
    return ok;
}

static bool conclude(const struct run *run, struct error *error)
{
    json_t *searched = must_have(json_object());
    for (size_t i = 0; i < run->folder->searched_count; ++i)
        json_object_set(searched, run->folder->searched[i]->id, json_true());
    fputc('\n', stderr);
    write_winners(&run->folder->results, searched, stdout);
    fflush(stdout);
    fputc('\n', stderr);
    json_decref(searched);
    return judge_run(run, error);
}

static bool tune(const struct arguments *arguments, struct error *error)
{
    /* The split ignores --budget, which may change when a shard is resumed. */
    struct tuning tuning = {.run = {.command = &tune_command,
                                    .arguments = arguments,
                                    .search_seconds = DEFAULT_BUDGET_SECONDS}};
    struct run *run = &tuning.run;
    bool ok = read_options(arguments, &tuning, error) && run_prepare(run, error);
    if (ok && arguments->json) {
        write_outline(run->sweep, &run->device, stdout);
    } else if (ok && arguments->dry_run) {
        run_preview(run);
        fputs("that is for the defaults alone; the search comes on top:\n", stderr);
        ok = visit_recipes(&tuning, preview_recipe, error);
    } else if (ok) {
        ok = run_open_folder(run, describe_search(&tuning), error) &&
             run_attend(run, tune_all, &tuning, error) && conclude(run, error);
    }
    run_close(run);
    return ok;
}

const struct command tune_command = {
    .name = "tune",
    .words = "SWEEP",
    .summary = "search for the fastest tuning of each variant of a sweep",
    .details =
        "Searches each variant's tunings for every case and recipe, then verifies and times the\n"
        "best beside the defaults. Tuning keys that the sweep gives stay as they are. It writes\n"
        "a run's folder, with the trials in trials.jsonl and spaces/.\n\n" SWEEP_DETAILS,
    .fewest_words = 1,
    .most_words = ANY_NUMBER,
    .options =
        (const struct option[]){
            OPTION("--budget", budget, "TIME",
                   .help = "for each case and recipe, all included (default: 60s)"),
            OPTION("--trials", trials, "N|all", .help = "for each case and recipe, at most"),
            OPTION("--seed", seed, "N", .help = "of the search (default: 0)"),
            FOLDER_OPTIONS,
            OPTION("--dry-run", dry_run, NULL,
                   .help = "only list the candidates, and count their tunings"),
            DRY_RUN_OPTIONS,
            {0},
        },
    .examples = {"{op} {keys} --budget 10m", "{op} {keys} precision=bf16 --trials all",
                 "configs/tune-awkward.yaml --budget 10s -o results/tuned",
                 "configs/tune-awkward.yaml --budget 10s -o results/tuned --resume",
                 "configs/tune-awkward.yaml --dry-run --gpu h100"},
    .run = tune,
};

#include "cli/running.h"

#include <inttypes.h>
#include <libgen.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/interrupt.h"
#include "cli/preview.h"
#include "cli/recheck.h"
#include "cli/split.h"
#include "cli/subject.h"
#include "cli/workload.h"
#include "measure/fields.h"
#include "report/report.h"
#include "results/manifest.h"

static bool check_options(const struct arguments *arguments, struct error *error)
{
    if (arguments->resume && arguments->force)
        return fail(error, BAD_INPUT, "--resume keeps a run and --force replaces it; choose one");
    if (arguments->resume && !arguments->output)
        return fail(error, BAD_INPUT, "--resume needs the folder to go on with: -o DIR");
    if (arguments->output && strcmp(arguments->output, "-") == 0)
        return fail(error, BAD_INPUT,
                    "-o names a folder; \"report DIR --format csv\" then prints the rows");
    if (arguments->gpu && !arguments->dry_run)
        return fail(error, BAD_INPUT, "--gpu describes a card for --dry-run; --device picks one");
    if (arguments->json && !arguments->dry_run)
        return fail(error, BAD_INPUT, "--json goes with --dry-run; a run writes rows.jsonl");
    return check_pose(arguments, error);
}

static bool find_device(struct run *run, struct error *error)
{
    const struct arguments *arguments = run->arguments;
    if (arguments->gpu)
        return device_describe(arguments->gpu, &run->device, error)
                   ? pose_described(arguments, &run->device, error)
                   : fail_within(error, "--gpu");
    struct measure_settings settings = *sweep_settings(run->sweep);
    settings.pose = arguments->pose;
    if (!fleet_start(&run->fleet, chosen_device(arguments), &settings, error))
        return false;
    run->device = fleet_environment(&run->fleet, 0)->device;
    return true;
}

static bool check_all_data(const struct sweep *sweep, struct error *error)
{
    for (size_t i = 0; i < sweep_size(sweep); ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        if (!check_data(&candidate, error))
            return false;
    }
    return true;
}

static bool read_sweep(struct run *run, struct error *error)
{
    const struct arguments *arguments = run->arguments;
    if (!arguments->picks)
        run->sweep = read_named_sweep(arguments, error);
    else if ((run->picks = picks_read(arguments->picks, error)))
        run->sweep = recheck_read_sweep(run->picks, arguments, error);
    return run->sweep != NULL;
}

static bool list_candidates(struct run *run, struct error *error)
{
    if (!run->picks)
        return expand_and_warn(run->sweep, &run->device, error);
    return (!names_sweep(run->arguments) || expand_and_warn(run->sweep, &run->device, error)) &&
           recheck_list(run->picks, run->sweep, &run->device, error);
}

static void keep_shard(struct run *run)
{
    struct shard *shard = &run->shard;
    const size_t all = count_cases(run->sweep);
    split_sweep(run->sweep, &run->device, run->search_seconds, shard);
    fprintf(stderr, "shard %" PRId64 "/%" PRId64 " has %zu of %zu case%s\n", shard->index,
            shard->count, count_cases(run->sweep), all, plural(all));
}

bool run_prepare(struct run *run, struct error *error)
{
    const char *shard = run->arguments->shard;
    const bool ok = check_options(run->arguments, error) &&
                    (!shard || read_shard_option(shard, &run->shard, error)) &&
                    read_sweep(run, error) && find_device(run, error) &&
                    list_candidates(run, error) && check_all_data(run->sweep, error);
    if (ok && shard)
        keep_shard(run);
    return ok;
}

static json_t *without_folders(const char *path)
{
    char *copy = must_have(strdup(path));
    json_t *word = text_to_json(*path == '/' ? basename(copy) : path);
    free(copy);
    return word;
}

json_t *recorded_command(const struct command *command, const struct arguments *arguments)
{
    json_t *words = json_pack("[ss]", "steptune", command->name);
    for (int i = 0; i < arguments->word_count; ++i)
        json_array_append_new(words, i == 0 || command == &merge_command
                                         ? without_folders(arguments->words[i])
                                         : text_to_json(arguments->words[i]));
    for (const struct option *option = command->options; option->name; ++option) {
        const char *value = option_value(arguments, option);
        if (value)
            json_array_append_new(words, json_string(option->name));
        if (value && option->value)
            json_array_append_new(words, without_folders(value));
    }
    return must_have(words);
}

bool run_open_folder(struct run *run, json_t *search, struct error *error)
{
    const struct arguments *arguments = run->arguments;
    if (arguments->output && ends_with_word(arguments->output, ".csv"))
        fprintf(stderr, "warning: -o names a folder, so the rows go to %s/results.csv\n",
                arguments->output);
    json_t *command = recorded_command(run->command, arguments);
    json_t *manifest = manifest_create(run->sweep, &run->fleet, command, error);
    const enum earlier_run earlier = arguments->resume  ? EARLIER_RESUME
                                     : arguments->force ? EARLIER_REPLACE
                                                        : EARLIER_REFUSE;
    if (manifest && search)
        json_object_set(manifest, SEARCH_MEMBER, search);
    if (manifest && is_shard(&run->shard))
        json_object_set_new(manifest, SHARD_MEMBER, shard_to_json(&run->shard));
    if (manifest)
        run->folder = folder_open(arguments->output, earlier, run->sweep, manifest, error);
    json_decref(manifest);
    json_decref(command);
    json_decref(search);
    return run->folder != NULL;
}

static void warn_of_card(const struct fleet *fleet, size_t worker)
{
    const struct environment *card = fleet_environment(fleet, worker);
    const struct environment *first = fleet_environment(fleet, 0);
    for (size_t i = 0; i < worker; ++i) {
        if (*card->card && fleet_environment(fleet, i)->ordinal == card->ordinal) {
            fprintf(stderr, "warning: the workers that share cuda:%d disturb each other's times\n",
                    card->ordinal);
            return;
        }
    }
    if (card->other_processes > 0)
        fprintf(stderr, "warning: %d other process%s on cuda:%d may disturb the times\n",
                card->other_processes, card->other_processes == 1 ? "" : "es", card->ordinal);
    if (islessgreater(card->power_limit_w, first->power_limit_w))
        fprintf(stderr,
                "warning: cuda:%d is limited to %.0f W and cuda:%d to %.0f W, so a case's times "
                "depend on its card\n",
                card->ordinal, card->power_limit_w, first->ordinal, first->power_limit_w);
}

void warn_of_conditions(const struct run *run)
{
    char changes[512];
    manifest_changed_versions(run->folder->manifest, changes, sizeof changes);
    if (*changes)
        fprintf(stderr, "warning: since the earlier rows were measured, %s\n", changes);
    if (run->arguments->dump && run->folder->results.count > 0)
        fputs("warning: --dump writes nothing for the rows that were measured earlier\n", stderr);
    for (size_t i = 0; i < run->fleet.count; ++i)
        warn_of_card(&run->fleet, i);
}

static void explain_resuming(const struct run *run)
{
    const struct folder *folder = run->folder;
    const char *quote = strpbrk(folder->path, " \t()&;*?$") ? "'" : "";
    fprintf(
        stderr,
        "%zu of %zu rows%s are safe in %s; to go on, run the same sweep with: --resume -o %s%s%s\n",
        folder->results.count, folder->size + folder->searched_count,
        is_search(folder->manifest) ? " and the trials so far" : "", folder->path, quote,
        folder->path, quote);
}

static void finish_interrupted(void *context)
{
    struct run *run = context;
    struct error error;
    progress_clear(&run->progress);
    fputs("interrupted\n", stderr);
    if (!folder_publish(run->folder, &error))
        fprintf(stderr, "steptune: %s\n", error.message);
    explain_resuming(run);
}

bool run_attend(struct run *run, bool (*work)(struct run *run, void *context, struct error *error),
                void *context, struct error *error)
{
    run->dump_folder = run->arguments->dump ? folder_make_dump(run->folder, error) : NULL;
    bool ok = run->dump_folder || !run->arguments->dump;

    /* A reader of the progress that goes away must not take the run with it. */
    signal(SIGPIPE, SIG_IGN);
    interrupt_watch(finish_interrupted, run);
    ok = ok && work(run, context, error);

    interrupt_hold();
    progress_clear(&run->progress);
    struct error later;
    ok = folder_publish(run->folder, ok ? error : &later) && ok;
    if (!ok)
        explain_resuming(run);
    interrupt_unwatch();
    signal(SIGPIPE, SIG_DFL);
    return ok;
}

bool judge_folder(const struct folder *folder, struct error *error)
{
    const struct results *results = &folder->results;
    write_remarks(results, stderr);

    size_t good = 0, bad = 0;
    for (size_t i = 0; i < results->count; ++i) {
        good += row_is_ok(results->rows[i]);
        bad += row_is_bad(results->rows[i]);
    }
    fprintf(stderr, "%zu of %zu row%s ok; the results are in %s\n", good, results->count,
            plural(results->count), folder->path);
    if (bad > 0)
        return fail(error, WRONG, "%zu candidate%s failed", bad, plural(bad));
    return good > 0 || json_object_get(folder->manifest, SHARD_MEMBER) ||
           fail(error, SKIPPED, "nothing was measured");
}

/* For a user who got the CPU without asking for it. */
static void point_to_gpu(const struct run *run)
{
    if (!is_gpu(&run->device) && !run->arguments->device && !run->arguments->gpu)
        fputs("note: no NVIDIA card was found, and the CPU takes only small sizes; "
              "--dry-run --gpu h100 plans for a card\n",
              stderr);
}

void run_preview(const struct run *run)
{
    preview_sweep(run->sweep, &run->device, run->fleet.count);
    point_to_gpu(run);
}

bool judge_run(const struct run *run, struct error *error)
{
    const bool ok = judge_folder(run->folder, error);
    if (!ok && error->status == SKIPPED)
        point_to_gpu(run);
    return ok;
}

void run_close(struct run *run)
{
    fleet_stop(&run->fleet);
    folder_close(run->folder);
    pool_free(&run->pool);
    json_decref(run->shard.places);
    sweep_free(run->sweep);
    picks_free(run->picks);
}

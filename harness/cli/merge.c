#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inputs.h"
#include "cli/running.h"
#include "report/grid.h"
#include "results/files.h"
#include "results/manifest.h"
#include "results/pieces.h"

/* Every fault is named on standard error before the merge is refused. */
struct merging {
    const struct arguments *arguments;
    struct piece *pieces; /* those that belong together, in the end by index */
    size_t count;
    size_t strangers, repeats, gaps;
    bool has_other_device;
    struct pool pool;
};

__attribute__((format(printf, 2, 3))) static void say(struct merging *merging, const char *format,
                                                      ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_plain(pool_format_list(&merging->pool, format, arguments), stderr);
    va_end(arguments);
    fputc('\n', stderr);
}

static const char *gap_prefix(const struct merging *merging)
{
    return merging->arguments->partial ? "warning: " : "";
}

static bool check_output(const struct arguments *arguments, struct pool *pool, struct error *error)
{
    if (!output_file(arguments))
        return fail(error, BAD_INPUT, "merge needs a folder for the whole run: -o DIR");
    for (int i = 0; i < arguments->word_count; ++i)
        if (same_file(folder_of_input(pool, arguments->words[i]), arguments->output))
            return fail(error, BAD_INPUT, "-o %s would overwrite a shard that is being read",
                        arguments->output);
    return true;
}

/* The first shard that was named decides what belongs. `known` gathers the data files of all. */
static bool belongs(const struct merging *merging, const struct piece *piece, json_t *known,
                    struct error *error)
{
    if (!manifest_check_comparable(known, piece->manifest, error) ||
        !check_same_split(&merging->pieces->shard, &piece->shard, error))
        return false;
    manifest_add_data_files(known, piece->manifest);
    return true;
}

static bool read_pieces(struct merging *merging, struct error *error)
{
    const struct arguments *arguments = merging->arguments;
    merging->pieces = pool_allocate(&merging->pool, arguments->word_count, sizeof(struct piece));
    json_t *known = NULL;
    bool ok = true;
    for (int i = 0; ok && i < arguments->word_count; ++i) {
        struct piece *piece = &merging->pieces[merging->count++];
        *piece = (struct piece){0};
        ok = piece_read(piece, folder_of_input(&merging->pool, arguments->words[i]), error);
        if (ok && !known)
            known = must_have(json_deep_copy(piece->manifest));
        struct error why;
        if (!ok || belongs(merging, piece, known, &why))
            continue;
        say(merging, "%s does not go with %s: %s", piece->path, merging->pieces->path, why.message);
        ++merging->strangers;
        merging->has_other_device |= why.status == BAD_ENVIRONMENT;
        piece_free(&merging->pieces[--merging->count]);
    }
    json_decref(known);
    return ok;
}

static int by_index(const void *first, const void *second)
{
    const struct piece *a = first, *b = second;
    if (a->shard.index != b->shard.index)
        return a->shard.index < b->shard.index ? -1 : 1;
    return strcmp(a->path, b->path);
}

static void name_missing(struct merging *merging, int64_t first, int64_t end)
{
    enum { MOST_SINGLY = 8 };
    const int64_t count = merging->pieces->shard.count;
    merging->gaps += first < end;
    if (end - first > MOST_SINGLY)
        say(merging, "%sshards %" PRId64 "/%" PRId64 " to %" PRId64 "/%" PRId64 " are missing",
            gap_prefix(merging), first, count, end - 1, count);
    else
        for (int64_t index = first; index < end; ++index)
            say(merging, "%sshard %" PRId64 "/%" PRId64 " is missing", gap_prefix(merging), index,
                count);
}

static void take_attendance(struct merging *merging)
{
    qsort(merging->pieces, merging->count, sizeof(struct piece), by_index);
    int64_t next = 0;
    for (size_t i = 0; i < merging->count; ++i) {
        const struct piece *piece = &merging->pieces[i];
        const struct shard *shard = &piece->shard;
        const char *name =
            pool_format(&merging->pool, "shard %" PRId64 "/%" PRId64, shard->index, shard->count);
        name_missing(merging, next, shard->index);
        if (shard->index < next) {
            say(merging, "%s is repeated: %s and %s", name, piece[-1].path, piece->path);
            ++merging->repeats;
        }
        if (piece->absent_rows > 0) {
            say(merging, "%s%s is unfinished: %s lacks %zu of its %zu rows", gap_prefix(merging),
                name, piece->path, piece->absent_rows, json_object_size(shard->places));
            ++merging->gaps;
        }
        next = shard->index + 1;
    }
    name_missing(merging, next, merging->pieces->shard.count);
}

static bool check_pieces(struct merging *merging, struct error *error)
{
    take_attendance(merging);
    if (merging->strangers > 0)
        return fail(error, merging->has_other_device ? BAD_ENVIRONMENT : BAD_INPUT,
                    "nothing was merged: the shards are not all of one run");
    if (merging->repeats > 0)
        return fail(error, BAD_INPUT, "nothing was merged: name each shard once");
    return merging->gaps == 0 || merging->arguments->partial ||
           fail(error, BAD_INPUT,
                "nothing was merged: finish the shards with --resume, or pass --partial");
}

static void warn_of_versions(struct merging *merging)
{
    const struct piece *first = merging->pieces;
    for (const struct piece *piece = first + 1; piece < first + merging->count; ++piece) {
        char changes[512];
        describe_changed_versions(first->manifest, piece->manifest, changes, sizeof changes);
        if (*changes)
            say(merging, "warning: from %s to %s, %s", first->path, piece->path, changes);
    }
}

static bool write_whole(struct merging *merging, struct error *error)
{
    const struct arguments *arguments = merging->arguments;
    json_t *command = recorded_command(&merge_command, arguments);
    struct folder *folder =
        pieces_join(merging->pieces, merging->count, arguments->output,
                    arguments->force ? EARLIER_REPLACE : EARLIER_REFUSE, command, error);
    json_decref(command);
    if (!folder)
        return false;
    warn_of_versions(merging);
    fprintf(stderr, "merged %zu shard%s\n", merging->count, plural(merging->count));
    const bool ok = judge_folder(folder, error);
    folder_close(folder);
    return ok;
}

static bool merge(const struct arguments *arguments, struct error *error)
{
    struct merging merging = {.arguments = arguments};
    const bool ok = check_output(arguments, &merging.pool, error) && read_pieces(&merging, error) &&
                    check_pieces(&merging, error) && write_whole(&merging, error);
    for (size_t i = 0; i < merging.count; ++i)
        piece_free(&merging.pieces[i]);
    pool_free(&merging.pool);
    return ok;
}

const struct command merge_command = {
    .name = "merge",
    .words = "RESULTS...",
    .summary = "join the shards of a sweep into one run",
    .details =
        "Joins the folders that run or tune wrote with --shard into the folder that one run of\n"
        "the whole sweep would have written. It names the shards that are missing, repeated,\n"
        "unfinished, or of another sweep or device. The shards are left as they are.\n",
    .fewest_words = 1,
    .most_words = ANY_NUMBER,
    .options =
        (const struct option[]){
            OPTION("--output", output, "DIR", .help = "the folder of the whole run", .letter = 'o'),
            OPTION("--partial", partial, NULL,
                   .help = "merge what there is; --resume can then measure the rest"),
            OPTION("--force", force, NULL, .help = "replace the run that the folder holds"),
            {0},
        },
    .examples = {"results/shard-0 results/shard-1 -o results/today",
                 "results/shard-0 --partial -o results/so-far"},
    .run = merge,
};

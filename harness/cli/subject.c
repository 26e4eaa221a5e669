#include "cli/subject.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/shipped.h"
#include "model/model.h"
#include "picks/picks.h"
#include "results/files.h"

const char *locate_subject(struct pool *pool, const char *word)
{
    if (op_find(word, &(struct error){0}))
        return word;
    const char *manifest = join_path(pool, word, MANIFEST_FILE);
    if (*word && path_exists(manifest))
        return manifest;
    const char *shipped = shipped_path(pool, word);
    return shipped && path_exists(shipped) ? shipped : word;
}

/* A pipe cannot be read twice. */
static bool can_read_again(const char *path)
{
    struct stat found;
    return stat(path, &found) != 0 || S_ISREG(found.st_mode) || S_ISDIR(found.st_mode);
}

static const struct op *training_step(void)
{
    const struct op *const *op = ops;
    while (op[1] && !is_training_step(*op))
        ++op;
    return *op;
}

/* Rewrites the complaint about a word that is sound, but belongs elsewhere on the command line. */
static void point_to_place(const char *word, struct error *error)
{
    struct error ignored;
    if (op_find(word, &ignored) || !can_read_again(word))
        return;
    struct model model;
    if (model_find(word, "", &model, &ignored))
        fail(error, BAD_INPUT, "%s is a model; give it to an op as model=%s (for example: %s %s)",
             word, word, training_step()->name, training_step()->example);
    struct picks *picks = picks_read(word, &ignored);
    if (picks)
        fail(error, BAD_INPUT, "%s holds picks; \"steptune run --picks %s\" measures them", word,
             word);
    picks_free(picks);
}

struct sweep *read_named_sweep(const struct arguments *arguments, struct error *error)
{
    struct pool pool = {0};
    const char *typed = arguments->words[0];
    const char **words = pool_allocate(&pool, arguments->word_count, sizeof *words);
    memcpy(words, arguments->words, arguments->word_count * sizeof *words);
    words[0] = locate_subject(&pool, typed);
    if (words[0] != typed && !path_exists(typed))
        fprintf(stderr, "note: there is no %s here, so this is %s\n", typed, words[0]);

    struct sweep *sweep = sweep_read(words, arguments->word_count, error);
    if (!sweep && words[0] == typed)
        point_to_place(typed, error);
    pool_free(&pool);
    return sweep;
}

#include "hints/completions.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "config/config.h"
#include "hints/glossary.h"

void offer(struct completions *completions, const char *start, const char *word, const char *help)
{
    const char *whole = pool_format(&completions->pool, "%s%s", start, word);
    if (strncmp(whole, completions->typed, strlen(completions->typed)) == 0 &&
        !json_object_get(completions->words, whole))
        json_object_set_new(completions->words, whole, json_string(help));
}

void offer_value(struct completions *completions, const char *start, const char *value)
{
    if (!starts_with_word(completions->typed, start))
        return;
    const char *item = completions->typed + strlen(start);
    for (const char *comma; (comma = strchr(item, ',')); item = comma + 1)
        if (starts_with_word(item, value) && item + strlen(value) == comma)
            return;
    const int length = (int)(item - completions->typed);
    offer(completions, pool_format(&completions->pool, "%.*s", length, completions->typed), value,
          "");
}

struct sweep_line {
    struct completions *completions;
    const char *const *words;
    int count;
};

static bool is_given(const struct sweep_line *line, const char *start)
{
    for (int i = 0; i < line->count; ++i)
        if (starts_with_word(line->words[i], start))
            return true;
    return false;
}

static void offer_term(const struct sweep_line *line, const char *scope, const struct term *term)
{
    struct completions *completions = line->completions;
    const char *start = pool_format(&completions->pool, "%s%s=", scope, term->key.name);
    if (!starts_with_word(completions->typed, start)) {
        if (!is_given(line, start))
            offer(completions, "", start, term->key.help);
        return;
    }
    for (const char *const *value = term_values(&completions->pool, term); *value; ++value)
        offer_value(completions, start, *value);
    if (term->target == TARGET_DATA || term->key.codec == &model_codec)
        completions->paths = FILES;
}

/* A scope that may be left out is offered only once it is typed. */
static void offer_in_scope(const struct sweep_line *line, const char *scope,
                           const struct term *term)
{
    offer_term(line, starts_with_word(line->completions->typed, scope) ? scope : "", term);
}

static void offer_op(const struct sweep_line *line, const struct op *op,
                     const struct user_kernels *kernels)
{
    const struct term *term = op_terms(&line->completions->pool, op, kernels);
    for (; term; term = term->next)
        offer_in_scope(line, term->target == TARGET_TUNING ? "tuning." : "", term);
}

/* Shells hand over ~ as it was typed. A pipe is left unread, since that could wait for ever. */
static bool read_config(struct pool *pool, const char *word, struct config *config)
{
    const char *home = getenv("HOME");
    if (home && starts_with_word(word, "~/"))
        word = pool_format(pool, "%s%s", home, word + 1);
    struct stat file;
    struct error ignored;
    return stat(word, &file) == 0 && S_ISREG(file.st_mode) &&
           config_read(config, &word, 1, &ignored);
}

static bool has_op(const struct config *config, const struct op *op)
{
    for (size_t i = 0; i < config->grid_count; ++i)
        if (config->grids[i].op == op)
            return true;
    return false;
}

/* A config that cannot be read may be of any op. */
static void offer_config(const struct sweep_line *line)
{
    struct pool *pool = &line->completions->pool;
    struct config config = {0};
    const bool is_known =
        line->count > 0 && read_config(pool, line->words[0], &config) && !is_given(line, "op=");
    for (const struct op *const *op = ops; *op; ++op)
        if (!is_known || has_op(&config, *op))
            offer_op(line, *op, &config.kernels);
    offer_term(line, "", op_term(pool));
    config_free(&config);
}

void offer_overrides(struct completions *completions, const char *const *words, int count)
{
    const struct sweep_line line = {completions, words, count};
    struct error ignored;
    const struct op *op = count > 0 ? op_find(words[0], &ignored) : NULL;
    if (op)
        offer_op(&line, op, NULL);
    else
        offer_config(&line);
    for (const struct term *term = measure_terms(&completions->pool); term; term = term->next)
        offer_in_scope(&line, "measure.", term);
}

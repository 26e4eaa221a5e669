#include "config/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "config/vocabulary.h"

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    char line[LONGEST_WARNING + sizeof "\n"];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, LONGEST_WARNING + 1, format, arguments);
    va_end(arguments);
    text_append(line, sizeof line, "\n");
    if (!strstr(warnings->text, line) &&
        strlen(warnings->text) + strlen(line) < sizeof warnings->text)
        text_append(warnings->text, sizeof warnings->text, "%s", line);
}

static void warn(struct warnings *warnings, const struct node *override, const char *what)
{
    warnings_add(warnings, "warning: %.200s %.256s", override->place.source, what);
}

void warn_of_left_out(struct warnings *warnings, const struct op *op,
                      const struct dimension *dimension)
{
    char what[256];
    snprintf(what, sizeof what, "leaves out every sweep of %s, which has no such %s", op->name,
             dimension->name);
    if (dimension->axis)
        warn(warnings, dimension->axis, what);
}

static bool applies(const struct key *table, const char *name, const struct problem *problem)
{
    const struct key *key = public_key(table, name);
    return key && key_applies(key, problem);
}

static bool applies_to_any(const struct roster *roster, const char *name)
{
    for (size_t i = 0; i < roster_size(roster); ++i) {
        const struct candidate candidate = roster_at(roster, i);
        const struct problem *problem = &candidate.problem;
        if (applies(problem->op->shape_keys, name, problem) ||
            applies(problem->op->recipe_keys, name, problem) ||
            applies(candidate.choice.variant->tuning_keys, name, problem))
            return true;
    }
    return false;
}

void warn_of_idle_overrides(struct warnings *warnings, const struct node *overrides,
                            const struct roster *roster)
{
    for (const struct node *entry = overrides->first; entry; entry = entry->next) {
        const char *scoped = within_scope("tuning", entry->key);
        const char *name = scoped ? scoped : entry->key;
        if (same_word(name, "tuning")) {
            warn_of_idle_overrides(warnings, entry, roster);
        } else if (!is_common_key(name) && !measure_override(name) &&
                   !applies_to_any(roster, name)) {
            char what[256];
            snprintf(what, sizeof what, "is ignored: %s applies to none of the candidates", name);
            warn(warnings, entry, what);
        }
    }
}

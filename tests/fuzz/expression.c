/* An expression is refused with its text, or has a value that brackets, negation and the learning
 * of an unknown name leave as they should. */
#include "user/expression.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "target.h"

/* The context is the value of the names that start with a capital, as tunings do. */
static bool resolve(const void *context, const char *name, struct meaning *meaning,
                    struct error *error)
{
    static const char *const layouts[] = {"nt", "nn", NULL};
    static const struct key key = {"layout", .type = KEY_TYPE_WORD, .size = sizeof(int),
                                   .words = layouts};
    static const int layout = 1;
    if (strcmp(name, key.name) == 0)
        *meaning = (struct meaning){.word_key = &key, .values = &layout};
    else if (*name >= 'A' && *name <= 'Z')
        meaning->number = *(const struct number *)context;
    else if (strlen(name) == 1 || strchr(name, '.'))
        meaning->number = (struct number){*name, true};
    else
        return fail(error, BAD_INPUT, "unknown name %s", name);
    return true;
}

static void expect_value(const char *before, const char *text, const char *after,
                         struct number tuning, int64_t wanted)
{
    char *whole;
    expect(asprintf(&whole, "%s%s%s", before, text, after) >= 0, "out of memory");
    struct number number;
    struct error error = {0};
    if (expression_evaluate(whole, resolve, &tuning, &number, &error))
        expect(number.known && number.value == wanted, "%s is %" PRId64 "%s, not %" PRId64, whole,
               number.value, number.known ? "" : " and unknown", wanted);
    else
        expect(*before && strstr(error.message, "nested deeper"), "%s", error.message);
    free(whole);
}

static bool try_text(const char *text)
{
    const struct number unknown = {0}, known = {128, true};
    struct number early, number;
    struct error error = {0};
    const bool is_well_formed = expression_evaluate(text, resolve, &unknown, &early, &error);
    if (is_well_formed && early.known)
        expect_value("", text, "", known, early.value);
    if (!expression_evaluate(text, resolve, &known, &number, &error))
        return expect_refusal(&error, "\": ");

    expect(is_well_formed, "%s has a value, but fails its check", text);
    expect_value("(", text, ")", known, number.value);
    expect_value("!(", text, ")", known, !number.value);
    expect_value("0 ? 1 / 0 : max(0, ", text, ")", known, larger(number.value, 0));
    expect_value("1 || (", text, ") / 0", known, 1);
    return true;
}

bool try_expression(struct input input)
{
    char *text = strndup(input.bytes, input.size);
    const bool taken = try_text(text);
    free(text);
    return taken;
}

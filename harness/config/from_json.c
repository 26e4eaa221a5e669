/* jansson knows neither comments nor the line of a value. So the text is first rewritten as strict
 * JSON with the same lines; jansson judges that and decodes its strings; and a walk over its tokens
 * builds the tree. */
#include <jansson.h>
#include <stdlib.h>

#include "config/document.h"
#include "core/loose_json.h"

static bool rewrite(struct rewriter *rewriter, const char *source, struct error *error)
{
    while (*rewriter->in) {
        const bool ok = rewrite_next(rewriter, error);
        const struct place place = {source, rewriter->line};
        if (!ok)
            return locate(error, place);
        if (!check_tree_limits(place, rewriter->depth, rewriter->nodes, error))
            return false;
    }
    return true;
}

static bool check_syntax(struct builder *builder, const char *strict, struct error *error)
{
    json_error_t problem;
    json_t *value = json_loads(strict, JSON_ALLOW_NUL, &problem);
    if (value) {
        json_decref(value);
        return true;
    }
    builder_move(builder, problem.line > 0 ? (size_t)problem.line : 1);
    return fail_at(error, builder->place, "not valid JSON: %s", problem.text);
}

/* Moves `text` to the string's closing quote. */
static bool build_string(struct builder *builder, const char **text, struct error *error)
{
    const char *start = *text, *end = start + 1;
    while (*end != '"')
        end += *end == '\\' ? 2 : 1;
    *text = end;
    json_t *string =
        json_loadb(start, (size_t)(end + 1 - start), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!string)
        return fail_for_memory(error);
    const bool ok =
        build_text(builder, json_string_value(string), json_string_length(string), error);
    json_decref(string);
    return ok;
}

static bool build_tokens(struct builder *builder, const char *strict, struct error *error)
{
    bool ok = true;
    for (const char *at = strict; ok && *at; ++at) {
        if (*at == '\n')
            ++builder->place.line;
        else if (*at == '[' || *at == '{')
            ok = build_open(builder, *at == '[' ? NODE_LIST : NODE_MAP, error);
        else if (*at == ']' || *at == '}')
            ok = build_close(builder, error);
        else if (*at == '"')
            ok = build_string(builder, &at, error);
    }
    return ok;
}

bool build_from_json(struct builder *builder, const char *text, struct error *error)
{
    char *strict = calloc(strict_json_bytes(text), 1);
    if (!strict)
        return fail_for_memory(error);
    struct rewriter rewriter = {.in = text, .out = strict, .line = builder->place.line};
    const bool ok = rewrite(&rewriter, builder->place.source, error) &&
                    (rewriter.nodes == 0 || (check_syntax(builder, strict, error) &&
                                             build_tokens(builder, strict, error)));
    free(strict);
    return ok;
}

#include "model/members.h"

#include <stdlib.h>

#include "core/encoding.h"
#include "core/loose_json.h"
#include "core/system.h"
#include "core/text.h"

enum { MOST_BYTES = 16 << 20 };

static json_t *parse(const char *path, const char *text, struct error *error)
{
    char *strict = calloc(strict_json_bytes(text), 1);
    struct rewriter rewriter = {.in = text, .out = strict, .line = 1};
    bool ok = strict || out_of_host_memory(error);
    while (ok && *rewriter.in)
        ok = rewrite_next(&rewriter, error) || fail_within(error, "%s:%d", path, rewriter.line);

    json_error_t problem;
    json_t *root = ok ? json_loads(strict, 0, &problem) : NULL;
    if (ok && !root)
        fail(error, BAD_INPUT, "%s:%d: not the JSON of a config.json: %s", path, problem.line,
             problem.text);
    free(strict);
    return root;
}

json_t *members_read(const char *path, struct error *error)
{
    size_t size;
    char *bytes = read_file(path, MOST_BYTES, &size, error);
    char *text = bytes ? decode_text(path, bytes, size, error) : NULL;
    json_t *root = text ? parse(path, text, error) : NULL;
    free(bytes);
    free(text);
    if (!root)
        error->status = BAD_INPUT;
    return root;
}

const json_t *member_find(const json_t *object, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value)
    {
        if (same_word(skip_blanks(key), name))
            return value;
    }
    return NULL;
}

const json_t *member_value(const json_t *object, const char *name)
{
    const json_t *value = member_find(object, name);
    return json_is_string(value) && json_string_length(value) == 0 ? NULL : value;
}

const char *member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(member_find(object, name));
    return text ? text : "";
}

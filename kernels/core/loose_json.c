#include "core/loose_json.h"

#include <string.h>

static bool starts_comment(const char *text)
{
    return text[0] == '#' || (text[0] == '/' && (text[1] == '/' || text[1] == '*'));
}

static bool skip_comment(struct rewriter *rewriter, struct error *error)
{
    const char *in = rewriter->in;
    const bool is_block = in[0] == '/' && in[1] == '*';
    const char *end = is_block ? strstr(in + 2, "*/") : in + strcspn(in, "\n");
    if (!end)
        return fail(error, BAD_INPUT, "not valid JSON: this comment is never closed");
    for (; in < end; ++in) {
        if (*in == '\n') {
            *rewriter->out++ = '\n';
            ++rewriter->line;
        }
    }
    rewriter->in = end + (is_block ? 2 : 0);
    return true;
}

/* Takes either kind of quote. A string that its line does not close is left for jansson to refuse.
 */
static void copy_string(struct rewriter *rewriter)
{
    const char *in = rewriter->in, quote = *in++;
    char *out = rewriter->out;
    *out++ = '"';
    while (*in && *in != quote && *in != '\n') {
        if (in[0] == '\\' && in[1] && in[1] != '\n')
            *out++ = *in++;
        else if (*in == '"')
            *out++ = '\\';
        *out++ = *in++;
    }
    if (*in == quote) {
        *out++ = '"';
        ++in;
    }
    rewriter->in = in;
    rewriter->out = out;
}

/* Numbers and other bare words become strings, so that the key table reads them as in YAML. */
static void quote_word(struct rewriter *rewriter)
{
    size_t length = 1;
    while (!strchr(" \t\n,:[]{}\"'", rewriter->in[length]) &&
           !starts_comment(rewriter->in + length))
        ++length;
    const bool is_null = length == 4 && strncmp(rewriter->in, "null", 4) == 0;
    *rewriter->out++ = '"';
    if (!is_null)
        rewriter->out = mempcpy(rewriter->out, rewriter->in, length);
    *rewriter->out++ = '"';
    rewriter->in += length;
}

static void copy_token(struct rewriter *rewriter)
{
    const char letter = *rewriter->in;
    const bool opens = letter == '[' || letter == '{', closes = letter == ']' || letter == '}';
    const bool separates = letter == ',' || letter == ':';
    if (closes && rewriter->comma)
        *rewriter->comma = ' ';
    rewriter->comma = letter == ',' && rewriter->after_value ? rewriter->out : NULL;
    rewriter->after_value = !opens && !separates;
    rewriter->depth += opens - closes;
    rewriter->nodes += !closes && !separates;

    if (opens || closes || separates)
        *rewriter->out++ = *rewriter->in++;
    else if (letter == '"' || letter == '\'')
        copy_string(rewriter);
    else
        quote_word(rewriter);
}

size_t strict_json_bytes(const char *text)
{
    return 3 * strlen(text) + 1;
}

bool rewrite_next(struct rewriter *rewriter, struct error *error)
{
    if (starts_comment(rewriter->in))
        return skip_comment(rewriter, error);
    if (strchr(" \t\n", *rewriter->in)) {
        rewriter->line += *rewriter->in == '\n';
        *rewriter->out++ = *rewriter->in++;
    } else {
        copy_token(rewriter);
    }
    return true;
}

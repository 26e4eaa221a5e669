#include "report/escape.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "core/encoding.h"
#include "results/decimal.h"

enum { REPLACEMENT = 0xFFFD };

struct character {
    uint32_t code;
    const char *bytes;
    int length;
};

/* Reads one character and moves past it, or past one byte that starts none. */
static struct character next_character(const char **text)
{
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const char *start = (*text)++;
    const unsigned char lead = *start;
    if (lead < 0x80)
        return (struct character){lead, start, 1};

    const int length = lead >= 0xF8   ? 0
                       : lead >= 0xF0 ? 4
                       : lead >= 0xE0 ? 3
                       : lead >= 0xC0 ? 2
                                      : 0;
    uint32_t code = lead & (0x7F >> length);
    int taken = 1;
    while (taken < length && (start[taken] & 0xC0) == 0x80)
        code = code << 6 | (start[taken++] & 0x3F);
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (taken != length || code < least_code[length] || code > 0x10FFFF || is_surrogate)
        return (struct character){REPLACEMENT, "\xEF\xBF\xBD", 3};
    *text = start + length;
    return (struct character){code, start, length};
}

static void put(struct character character, FILE *stream)
{
    for (int i = 0; i < character.length; ++i)
        putc_unlocked(character.bytes[i], stream);
}

/* The line and paragraph separators count, for they end a line in JavaScript. */
static bool is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7F && code <= 0x9F) || code == 0x2028 || code == 0x2029;
}

static bool is_alphanumeric(char byte)
{
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* The character with which the text would open a list, a rule or one of GitLab's quick actions if
 * it stood at the start of a line, or NULL. */
static const char *block_marker(const char *text)
{
    const char *mark = text + strspn(text, "0123456789");
    if (mark > text)
        return (*mark == '.' || *mark == ')') && !is_alphanumeric(mark[1]) ? mark : NULL;
    if (*text == '-' || *text == '+')
        return is_alphanumeric(text[1]) ? NULL : text;
    return *text == '/' || *text == '=' ? text : NULL;
}

static bool is_markup(const char *text, const char *at)
{
    switch (*at) {
    case '_':
        return at == text || !is_alphanumeric(at[-1]) || !is_alphanumeric(at[1]);
    case ':':
        return at[1] != ' ' && at[1] != '\0'; /* https://, :emoji: */
    case '.':
        return at - text >= 3 && strspn(at - 3, "wW") == 3; /* www.example.org */
    default:
        return strchr("\\`*[]{}<>|~&$#", *at) != NULL;
    }
}

void write_markdown_text(const char *text, FILE *stream)
{
    for (const char *rest = text; *rest; text = rest) {
        const uint32_t code = next_character(&rest).code;
        if (code != ' ' && !is_control(code))
            break;
    }
    const char *marker = block_marker(text);
    for (const char *rest = text; *rest;) {
        const char *at = rest;
        const struct character character = next_character(&rest);
        if (is_control(character.code)) {
            putc_unlocked(' ', stream);
            continue;
        }
        if (!is_alphanumeric(*at) && (at == marker || is_markup(text, at)))
            putc_unlocked('\\', stream);
        put(character, stream);
        /* A backslash does not keep @name or #12 from notifying someone. A word joiner does. */
        if ((*at == '@' || *at == '#') && is_alphanumeric(*rest))
            fputs("&#8288;", stream);
    }
}

static const char *xml_entity(uint32_t code)
{
    switch (code) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    case '\t':
        return "&#9;";
    case '\n':
        return "&#10;";
    case '\r':
        return "&#13;";
    default:
        return is_control(code) || code == 0xFFFE || code == 0xFFFF ? " " : NULL;
    }
}

/* Writes at once as much as neither XML nor JSON would escape, which is mostly all of it. */
static const char *past_harmless_text(const char *text, FILE *stream)
{
    const size_t length = strcspn(text, "<>&'");
    const size_t harmless = count_plain_bytes(text, length);
    fwrite_unlocked(text, 1, harmless, stream);
    return text + harmless;
}

void write_xml_text(const char *text, FILE *stream)
{
    text = past_harmless_text(text, stream);
    while (*text) {
        const struct character character = next_character(&text);
        const char *entity = xml_entity(character.code);
        if (entity)
            fputs(entity, stream);
        else
            put(character, stream);
    }
}

void write_json_string(const char *text, FILE *stream)
{
    putc_unlocked('"', stream);
    text = past_harmless_text(text, stream);
    while (*text) {
        const struct character character = next_character(&text);
        const uint32_t code = character.code;
        if (code == '"' || code == '\\' || code == '\n')
            fprintf(stream, "\\%c", code == '\n' ? 'n' : (char)code);
        else if (is_control(code) || code == '<' || code == '>' || code == '&')
            fprintf(stream, "\\u%04x", code);
        else
            put(character, stream);
    }
    putc_unlocked('"', stream);
}

void write_json_number(double value, int digits, FILE *stream)
{
    /* Rounding up could leave the range of a double, which many readers refuse. */
    if (isfinite(value))
        write_decimal(value, fabs(value) > 1e308 ? DBL_DECIMAL_DIG : digits, stream);
    else
        fputs("null", stream);
}

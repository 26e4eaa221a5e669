#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_append(char *text, size_t capacity, const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, capacity - length, format, arguments);
    va_end(arguments);
}

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool starts_with_word(const char *text, const char *start)
{
    for (; *start; ++text, ++start)
        if (lower(*text) != lower(*start))
            return false;
    return true;
}

static const char blanks[] = " \t\r\n";

const char *skip_blanks(const char *text)
{
    return text + strspn(text, blanks);
}

const char *copy_word(const char *text, char *word, size_t capacity)
{
    size_t length = 0;
    bool quoted = false;
    for (; *text && (quoted || !strchr(blanks, *text)); ++text) {
        if (*text == '"') {
            quoted = !quoted;
            continue;
        }
        text += quoted && text[0] == '\\' && text[1];
        if (length + 1 < capacity)
            word[length++] = *text;
    }
    word[length] = '\0';
    return quoted ? NULL : skip_blanks(text);
}

bool same_word(const char *a, const char *b)
{
    return starts_with_word(a, b) && a[strlen(b)] == '\0';
}

bool ends_with_word(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && same_word(text + strlen(text) - strlen(end), end);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* How many letters must be added, removed, changed or swapped with their neighbour. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 48 };
    const size_t rows = strnlen(a, LONGEST), cols = strnlen(b, LONGEST);
    size_t edits[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= rows; ++i) {
        for (size_t j = 0; j <= cols; ++j) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t best = edits[i - 1][j - 1] + (lower(a[i - 1]) != lower(b[j - 1]));
            best = smaller(best, smaller(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) &&
                lower(a[i - 2]) == lower(b[j - 1]))
                best = smaller(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[rows][cols];
}

static bool is_listed(const char *list, const char *word)
{
    const size_t length = strlen(word);
    for (const char *at = strstr(list, word); at && *at; at = strstr(at + 1, word))
        if ((at == list || at[-1] == ' ') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

static bool is_an_end_of(const char *whole, const char *part)
{
    return strlen(part) >= 3 && (starts_with_word(whole, part) || ends_with_word(whole, part));
}

/* A word that was cut short (fp4 for nvfp4) is likelier than one with a slip (fp4 for fp8), and
 * that than one that was added to (batch_size for batch). SIZE_MAX is too far to suggest. */
static size_t remoteness(const char *typed, const char *word)
{
    enum { RANK = 1000 };
    const size_t edits = edit_distance(typed, word), length = strlen(typed);
    if (is_an_end_of(word, typed))
        return edits;
    if (3 * edits <= length || 3 * edits <= strlen(word) || (edits == 1 && length > 1))
        return RANK + edits;
    return is_an_end_of(typed, word) ? 2 * (size_t)RANK + edits : SIZE_MAX;
}

void suggest(struct suggestion *suggestion, const char *word)
{
    char *valid = suggestion->valid;
    if (!is_listed(valid, word))
        text_append(valid, sizeof suggestion->valid, "%s%s", *valid ? ", " : "", word);

    const size_t distance = remoteness(suggestion->typed, word);
    if (distance < (*suggestion->nearest ? suggestion->distance : SIZE_MAX)) {
        snprintf(suggestion->nearest, sizeof suggestion->nearest, "%s", word);
        suggestion->distance = distance;
    }
}

bool fail_unknown(struct error *error, const char *what, const struct suggestion *suggestion)
{
    fail(error, BAD_INPUT, "unknown %s \"%.80s\"", what, suggestion->typed);
    if (*suggestion->nearest)
        text_append(error->message, sizeof error->message, "; did you mean \"%s\"?",
                    suggestion->nearest);
    text_append(error->message, sizeof error->message, " (valid: %s)",
                *suggestion->valid ? suggestion->valid : "none");
    return false;
}

int word_find(const char *const *words, const char *text, const char *what, struct error *error)
{
    for (int i = 0; words[i]; ++i)
        if (same_word(words[i], text))
            return i;
    struct suggestion suggestion = {.typed = text};
    for (int i = 0; words[i]; ++i)
        suggest(&suggestion, words[i]);
    fail_unknown(error, what, &suggestion);
    return -1;
}

/* FNV-1a, then a mix that lets every input bit reach every output bit. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    hash ^= UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; ++i)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 33) * UINT64_C(0xff51afd7ed558ccd);
    return hash ^ hash >> 33;
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}

#include "cuda/products.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/portable.h"
#include "core/text.h"

#define NOTE "Products of "

struct span {
    const char *start, *end;
};

struct function {
    struct span name, body;
    bool is_entry;
};

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static const char *find_in(struct span span, const char *text)
{
    return memmem(span.start, length_of(span), text, strlen(text));
}

/* Of the block that `open` starts; or NULL. */
static const char *block_end(const char *open)
{
    int depth = 0;
    for (const char *at = open; (at = strpbrk(at, "{}")); ++at)
        if ((depth += *at == '{' ? 1 : -1) == 0)
            return at;
    return NULL;
}

/* A body opens on a line of its own. The name follows .entry, or .func and any bracketed result. */
static bool next_function(const char **rest, struct function *function)
{
    const char *open = strstr(*rest, "\n{\n"), *close = open ? block_end(open) : NULL;
    if (!close)
        return false;
    const char *name = open;
    while (name > *rest && !starts_with_word(name, ".entry ") && !starts_with_word(name, ".func "))
        --name;
    function->is_entry = starts_with_word(name, ".entry ");
    name = skip_blanks(name + strcspn(name, " "));
    if (*name == '(')
        name = skip_blanks(name + strcspn(name, ")") + 1);
    function->name = (struct span){name, name + strcspn(name, "(\n")};
    function->body = (struct span){open, close};
    *rest = close;
    return true;
}

/* To its family, its factors' formats, and whether it applies their scales. */
static void abbreviate(struct span opcode, char name[PRODUCTS_CAPACITY])
{
    static const char *const marks[] = {".bf16", ".f16", ".tf32", ".e5m2",       ".e4m3",
                                        ".e2m1", ".s8",  ".u8",   ".block_scale"};
    snprintf(name, PRODUCTS_CAPACITY, "%.*s", (int)strcspn(opcode.start, "."), opcode.start);
    for (size_t i = 0; i < COUNT_OF(marks); ++i)
        if (find_in(opcode, marks[i]))
            text_append(name, PRODUCTS_CAPACITY, "%s", marks[i]);
}

static void add_product(char products[PRODUCTS_CAPACITY], struct span opcode)
{
    char name[PRODUCTS_CAPACITY], listed[PRODUCTS_CAPACITY + 2], wanted[PRODUCTS_CAPACITY + 2];
    abbreviate(opcode, name);
    snprintf(listed, sizeof listed, ",%s,", products);
    snprintf(wanted, sizeof wanted, ",%s,", name);
    if (!strstr(listed, wanted))
        text_append(products, PRODUCTS_CAPACITY, "%s%s", *products ? "," : "", name);
}

static void add_products(char products[PRODUCTS_CAPACITY], struct span body)
{
    static const char *const families[] = {"mma.sync.", "mma.sp", "wgmma.mma_async.", "wmma.mma.",
                                           "tcgen05.mma."};
    static const char separators[] = " \t\n;{}";
    for (const char *word = body.start; word < body.end;) {
        word += strspn(word, separators);
        const struct span opcode = {word, word + strcspn(word, separators)};
        for (size_t i = 0; i < COUNT_OF(families); ++i)
            if (*word == *families[i] && starts_with_word(word, families[i]))
                add_product(products, opcode);
        word = opcode.end;
    }
}

static bool calls(const struct function *caller, const struct function *callee)
{
    return !callee->is_entry && memmem(caller->body.start, length_of(caller->body),
                                       callee->name.start, length_of(callee->name));
}

static bool note_entry(char **log, const char *ptx, const struct function *entry,
                       struct error *error)
{
    char products[PRODUCTS_CAPACITY] = "", *longer;
    add_products(products, entry->body);
    for (struct function other; next_function(&ptx, &other);)
        if (calls(entry, &other))
            add_products(products, other.body);
    if (!*products)
        return true;
    if (asprintf(&longer, "%s" NOTE "%.*s: %s\n", *log, (int)length_of(entry->name),
                 entry->name.start, products) < 0)
        return out_of_host_memory(error);
    free(*log);
    *log = longer;
    return true;
}

bool products_note(char **log, const char *ptx, struct error *error)
{
    const char *rest = ptx;
    for (struct function function; next_function(&rest, &function);)
        if (function.is_entry && !note_entry(log, ptx, &function, error))
            return false;
    return true;
}

void products_read(const char *log, const char *symbol, char products[PRODUCTS_CAPACITY])
{
    const size_t length = strlen(symbol);
    *products = '\0';
    while ((log = strstr(log, NOTE))) {
        log += strlen(NOTE);
        if (strncmp(log, symbol, length) == 0 && log[length] == ':') {
            const char *list = log + length + strlen(": ");
            snprintf(products, PRODUCTS_CAPACITY, "%.*s", (int)strcspn(list, "\n"), list);
        }
    }
}

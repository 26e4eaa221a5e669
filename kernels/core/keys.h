/* Key tables: each names the fields of one struct, with their types, defaults, ranges and help.
 * The config reader, the command line, `list` and the result columns all work from them.
 * A table is an array that ends with an entry whose name is NULL. */
#pragma once

#include "core/error.h"
#include "core/portable.h"
#include "core/text.h"

struct problem;

enum key_type {
    KEY_TYPE_INTEGER, /* int64_t */
    KEY_TYPE_REAL,    /* double */
    KEY_TYPE_FLAG,    /* bool */
    KEY_TYPE_WORD,    /* an enum, whose values count through `words` */
    KEY_TYPE_TEXT,    /* char[size] */
};

/* Another name for a shape or recipe key: a flag that stands for two of its values. */
struct key_alias {
    const char *name, *if_true, *if_false;
};

struct key {
    const char *name, *help;
    /* The default, as a user would write it. Without one, a shape or recipe key is required, and
     * a tuning key stays zero, which leaves its value to the variant. */
    const char *preset;
    enum key_type type;
    size_t offset, size;
    double least, most;       /* numbers, inclusive */
    const int64_t *choices;   /* integers, in place of a range; ends with 0 */
    const char *const *words; /* ends with NULL */
    /* NULL for a key that always matters. Elsewhere it is dropped: reset, and never shown. */
    bool (*applies)(const struct problem *problem);
    /* Set by composite ops on their parts; not offered to users, and not a result column. */
    bool internal;
    /* For a shape's integer whose values take different kernels, so that no pick serves two. */
    bool is_no_size;
    struct key_alias alias; /* optional; names and results never use it */
};

/* Room for any struct that a table describes. */
union settings {
    unsigned char bytes[640];
    int64_t alignment;
};

/* Each macro takes the struct, the field and the help, and any further designators. */
#define KEY_FIELD(owner, field, kind)                                                              \
    .name = #field, .type = (kind), .offset = offsetof(owner, field),                              \
    .size = sizeof(((owner *)0)->field)
/* clang-format off */
#define KEY_RANGE(owner, field, text, low, ...) \
    {KEY_FIELD(owner, field, KEY_TYPE_INTEGER), .help = (text), .least = (low), .most = __VA_ARGS__}
#define KEY_REAL(owner, field, text, low, ...) \
    {KEY_FIELD(owner, field, KEY_TYPE_REAL), .help = (text), .least = (low), .most = __VA_ARGS__}
#define KEY_CHOICE(owner, field, text, ...) \
    {KEY_FIELD(owner, field, KEY_TYPE_INTEGER), .help = (text), \
     .choices = (const int64_t[]){__VA_ARGS__, 0}}
#define KEY_WORD(owner, field, text, ...) \
    {KEY_FIELD(owner, field, KEY_TYPE_WORD), .help = (text), .words = __VA_ARGS__}
#define KEY_FLAG(owner, field, ...) {KEY_FIELD(owner, field, KEY_TYPE_FLAG), .help = __VA_ARGS__}
#define KEY_TEXT(owner, field, ...) {KEY_FIELD(owner, field, KEY_TYPE_TEXT), .help = __VA_ARGS__}
/* clang-format on */

/* A dimension of a tensor. */
#define KEY_SIZE(owner, field, text) KEY_RANGE(owner, field, text, 1, INT32_MAX - 1023)

/* Finds a key by its name or alias, in any letter case. `table` may be NULL. */
const struct key *key_find(const struct key *table, const char *name);

/* Converts `text` and stores it in `values`, or fails with BAD_INPUT and the nearest valid word. */
bool key_set(const struct key *key, void *values, const char *text, struct error *error);

/* The same for a key that was given as `name`, which may be its alias. */
bool key_set_as(const struct key *key, const char *name, void *values, const char *text,
                struct error *error);

bool is_alias_of(const struct key *key, const char *name);

/* Fails with BAD_INPUT, for a key that is given under both of its names. */
bool fail_for_both_names(const struct key *key, struct error *error);

/* Writes the value as `key_set` reads it, the same in every locale. */
void key_format(const struct key *key, const void *values, char *text, size_t capacity);

/* Gives every key that has a preset that value. */
void keys_preset(const struct key *table, void *values);

/* As `key_set`, for a tuning key: "auto" leaves it to the variant. */
bool key_set_tuning(const struct key *key, void *values, const char *text, struct error *error);

/* Gives the key its preset, or zero if it has none. */
void key_reset(const struct key *key, void *values);

/* Whether the two agree in that key, or in all of a table, which may be NULL. */
bool same_key(const struct key *key, const void *a, const void *b);
bool same_keys(const struct key *table, const void *a, const void *b);

bool key_is_default(const struct key *key, const void *values);
bool key_is_zero(const struct key *key, const void *values);

/* Offers every key of `table` that is not internal. `table` may be NULL. */
void keys_suggest(const struct key *table, struct suggestion *suggestion);

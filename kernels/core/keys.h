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
    KEY_TYPE_TEXT,    /* char[size], or whatever a codec makes of it */
};

/* Another name for a shape or recipe key: a flag that stands for two of its values. */
struct key_alias {
    const char *name, *if_true, *if_false;
};

/* For a text that is stored as what it means, so that equal meanings have one spelling. `read`
 * is given zeros, and leaves equal bytes for equal meanings. */
struct key_codec {
    bool (*read)(const char *text, void *field, struct error *error);
    void (*write)(const void *field, char *text, size_t capacity);
    const struct key *details; /* optional: describes the field, for programs */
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
    const char *const *words; /* ends with NULL; of a text, values worth offering */
    const struct key_codec *codec;
    /* NULL for a key that always matters. Elsewhere it is dropped: reset, and never shown. */
    bool (*applies)(const struct problem *problem);
    /* In place of that, for a key that `keys_borrow` made from another. */
    const struct key *original;
    bool (*original_applies)(const struct key *original, const struct problem *problem);
    /* For a text that joins its members with +. Its `words` are sets, and no members. */
    bool is_set;
    /* Optional: whether the value is the one that follows from other keys, which names omit. */
    bool (*is_implied)(const struct problem *problem);
    bool needs_no_scope; /* "scope.name" may be written "name", and its alias likewise */
    /* Set by composite ops on their parts; not offered to users, and not a result column. */
    bool internal;
    /* For an internal key under which another part has to set up one of this part's operands. */
    bool borrows;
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

enum { MAX_KEYS = 32, KEY_NAME_CAPACITY = 48 };

/* A table that is put together at run time. It starts as zeros. */
struct key_table {
    struct key keys[MAX_KEYS];
    char names[MAX_KEYS][2][KEY_NAME_CAPACITY];
};

void keys_append(struct key_table *table, const struct key *keys);

/* Appends the public keys of a part, whose struct lies at `offset` in the table's. With a `scope`,
 * they are named "scope.name", and also "name" unless the table has that already. */
void keys_borrow(struct key_table *table, const struct key *keys, const char *scope, size_t offset,
                 bool (*applies)(const struct key *original, const struct problem *problem));

bool key_applies(const struct key *key, const struct problem *problem);
bool key_always_applies(const struct key *key);

/* Whether that is one of its names, in any letter case. */
bool key_is_named(const struct key *key, const char *name);

/* Finds a key by its name or alias, in any letter case. `table` may be NULL. */
const struct key *key_find(const struct key *table, const char *name);

/* Converts `text` and stores it in `values`, or fails with BAD_INPUT and the nearest valid word. */
bool key_set(const struct key *key, void *values, const char *text, struct error *error);

/* The same for a key that was given as `name`, which may be its alias. */
bool key_set_as(const struct key *key, const char *name, void *values, const char *text,
                struct error *error);

bool is_alias_of(const struct key *key, const char *name);

/* Fails with BAD_INPUT, for a key that is given under two of its names. */
bool fail_for_both_names(const struct key *key, const char *first, const char *second,
                         struct error *error);

/* Writes the value as `key_set` reads it, the same in every locale. */
void key_format(const struct key *key, const void *values, char *text, size_t capacity);

/* Fails with BAD_INPUT if a number that was not read from text is outside its key's range. Zero
 * passes. */
bool key_check(const struct key *key, const void *values, struct error *error);

/* Copies the key's value and nothing else, not even what follows the end of a text. */
void key_copy(const struct key *key, void *to, const void *from);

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

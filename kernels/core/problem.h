/* A problem is what to compute and how to round it; a choice is the code that does it. */
#pragma once

#include "core/keys.h"

enum precision { PRECISION_BF16, PRECISION_FP8, PRECISION_NVFP4, PRECISION_COUNT };
enum pass { PASS_FWD, PASS_BWD, PASS_TRAIN, PASS_COUNT };

/* Both end with NULL. */
extern const char *const precision_names[], *const pass_names[];

struct problem {
    const struct op *op;
    enum pass pass;
    enum precision precision;
    union settings shape, recipe; /* described by the op's key tables */
};

struct choice {
    const struct variant *variant;
    union settings tuning; /* described by the variant's key table; zero fields are left to it */
};

/* An op's problem with every preset in place: `train` where there is a backward, else `fwd`. */
struct problem problem_preset(const struct op *op, enum precision precision);

/* Resets the keys that do not apply and clears the bytes that a table leaves undescribed, so that
 * equal problems are equal byte for byte. */
void problem_normalize(struct problem *problem);

/* A normalized problem from an op's own structs, of these sizes. A NULL recipe is the presets. */
struct problem problem_of(const struct op *op, enum precision precision, enum pass pass,
                          const void *shape, size_t shape_size, const void *recipe,
                          size_t recipe_size);
#define PROBLEM_OF(op, precision, pass, shape, recipe)                                             \
    problem_of(&(op), precision, pass, &(shape), sizeof(shape), &(recipe), sizeof(recipe))

/* `problem_normalize` for a tuning. */
void choice_normalize(const struct problem *problem, struct choice *choice);

/* Whether the tuning leaves every key to the variant. */
bool is_untuned(const struct choice *choice);

bool same_problem(const struct problem *a, const struct problem *b);

/* The same op, precision and recipe keys, whatever the shape and the pass. */
bool same_recipe(const struct problem *a, const struct problem *b);

/* Fails with BAD_INPUT if the keys of a normalized problem contradict each other. */
bool problem_validate(const struct problem *problem, struct error *error);

/* These take any letter case, and fail with BAD_INPUT unless the problem's op has the value. */
bool problem_set_precision(struct problem *problem, const char *text, struct error *error);
bool problem_set_pass(struct problem *problem, const char *text, struct error *error);

/* Fails with BAD_INPUT, naming the required keys of `op` for which `is_given` is false. */
bool problem_check_required(const struct op *op,
                            bool (*is_given)(const struct key *key, const void *context),
                            const void *context, struct error *error);

enum { NAME_CAPACITY = 1024 };

/* "gemm m=64 n=64 k=64 precision=fp8 scaling=row variant=hopper stages=3": the op, then every key
 * that is not at its default. `choice` may be NULL. */
void problem_name(const struct problem *problem, const struct choice *choice,
                  char name[NAME_CAPACITY]);

/* A name's parts, for callers that put more between them: the op, shape and pass start `name`; the
 * precision, recipe and choice are added to it; and so is one pair, quoted if it has to be. */
void name_start(const struct problem *problem, char name[NAME_CAPACITY]);
void name_finish(const struct problem *problem, const struct choice *choice,
                 char name[NAME_CAPACITY]);
void name_add(char name[NAME_CAPACITY], const char *key, const char *value);

/* Reads such a name, with its keys in any order; the result is normalized and valid. Left out, the
 * precision is the op's first and the variant NULL. Fails with BAD_INPUT. */
bool problem_parse(const char *text, struct problem *problem, struct choice *choice,
                   struct error *error);

/* As `problem_parse`, where the variant may also be `guest`: a user's kernel, or NULL. */
bool problem_parse_with(const char *text, const struct variant *guest, struct problem *problem,
                        struct choice *choice, struct error *error);

/* The same for text that a user wrote, where an internal key is an unknown one. */
bool problem_parse_public(const char *text, const struct variant *guest, struct problem *problem,
                          struct choice *choice, struct error *error);

/* "key=value key=value" for all the keys of `table` that apply to `problem` and are not internal;
 * a tuning key that is zero is left out. */
void problem_format_keys(const struct problem *problem, const struct key *table, const void *values,
                         char text[NAME_CAPACITY]);

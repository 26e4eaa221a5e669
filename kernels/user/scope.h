/* Private to user: what the names in a definition stand for. */
#pragma once

#include "user/definition.h"

/* With a kernel alone, names are checked and have no values. */
struct scope {
    const struct user_kernel *kernel;
    const struct problem *problem;
    const struct device *device;
    const struct operand *operands;
    const union settings *tuning; /* a field that is zero has no value yet */
};

/* As `expression_evaluate`. */
bool scope_evaluate(const struct scope *scope, const char *text, struct number *result,
                    struct error *error);

struct number tuning_value(const struct user_kernel *kernel, int index,
                           const union settings *tuning);

/* Whether the op has an operand of this name in any problem. */
bool is_operand(const struct op *op, const char *name);

/* Refuses, with BAD_INPUT, a name for something new that is not C's or that has a meaning. */
bool check_new_name(const struct user_kernel *kernel, const char *name, struct error *error);

#define WORKSPACE_NAME "workspace"

/* What the text of an argument refers to. */
struct referent {
    enum {
        A_NUMBER,
        A_REAL,
        A_WORKSPACE,
        A_TENSOR_MAP,
        AN_OPERAND,
        ITS_SCALES,
        ITS_TENSOR_SCALE
    } kind;
    struct number number;
    double real;
    const struct user_tensor_map *tensor_map;
    int operand; /* its index, or -1 if the problem lacks it */
};

bool scope_refer(const struct scope *scope, const char *text, struct referent *referent,
                 struct error *error);

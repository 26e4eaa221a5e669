#include "user/scope.h"

#include <stdio.h>
#include <string.h>

static const struct key problem_keys[] = {
    KEY_WORD(struct problem, precision, "", precision_names),
    KEY_WORD(struct problem, pass, "", pass_names),
    {0},
};

static const char *const device_names[] = {"multiprocessors", "capability", "max_shared_bytes",
                                           NULL};

static int64_t device_figure(const struct device *device, int index)
{
    const int64_t figures[] = {device->multiprocessors, device->capability, device->shared_bytes};
    return figures[index];
}

static const char *const property_names[] = {"rows",
                                             "cols",
                                             "pitch",
                                             "bytes",
                                             "block_rows",
                                             "block_cols",
                                             "scale_row_stride",
                                             "scale_col_stride",
                                             NULL};

static int64_t property_of(struct tensor tensor, int index)
{
    const struct layout layout = tensor_layout(tensor);
    const int64_t properties[] = {tensor.rows,
                                  tensor.cols,
                                  layout.pitch,
                                  layout.bytes,
                                  block_rows(tensor),
                                  block_cols(tensor),
                                  layout.scale_row_stride,
                                  layout.scale_col_stride};
    return properties[index];
}

static int index_of(const char *const *words, const char *word)
{
    for (int index = 0; words && words[index]; ++index)
        if (same_word(words[index], word))
            return index;
    return -1;
}

bool is_operand(const struct op *op, const char *name)
{
    return index_of(op->operand_names, name) >= 0;
}

/* The index of the operand, or -1 if the scope's problem lacks it. */
static int scope_operand(const struct scope *scope, const char *name)
{
    for (int index = 0; scope->operands && index < MAX_OPERANDS; ++index)
        if (scope->operands[index].name && same_word(scope->operands[index].name, name))
            return index;
    return -1;
}

struct number tuning_value(const struct user_kernel *kernel, int index,
                           const union settings *tuning)
{
    const struct key *key = &kernel->tuning_keys[index];
    if (!tuning || key_is_zero(key, tuning))
        return (struct number){0};
    const void *field = tuning->bytes + key->offset;
    return (struct number){key->words ? kernel->tunings[index].values[*(const int *)field - 1]
                                      : *(const int64_t *)field,
                           .known = true};
}

/* `values` are those that hold the key, or NULL without a problem. */
static const struct key *find_key(const struct scope *scope, const char *name, const char **values)
{
    const struct op *op = scope->kernel->op;
    const struct key *const tables[] = {op->shape_keys, op->recipe_keys, problem_keys};
    static const size_t offsets[] = {offsetof(struct problem, shape),
                                     offsetof(struct problem, recipe), 0};
    for (size_t table = 0; table < COUNT_OF(offsets); ++table) {
        const struct key *key = key_find(tables[table], name);
        *values = scope->problem ? (const char *)scope->problem + offsets[table] : NULL;
        if (key && !key->internal && !is_alias_of(key, name))
            return key;
    }
    return NULL;
}

static const struct user_tensor_map *find_tensor_map(const struct user_kernel *kernel,
                                                     const char *name)
{
    for (int index = 0; index < kernel->tensor_map_count; ++index)
        if (same_word(kernel->tensor_maps[index].name, name))
            return &kernel->tensor_maps[index];
    return NULL;
}

static bool is_address(const struct user_kernel *kernel, const char *name)
{
    return is_operand(kernel->op, name) || same_word(name, WORKSPACE_NAME) ||
           find_tensor_map(kernel, name);
}

bool check_new_name(const struct user_kernel *kernel, const char *name, struct error *error)
{
    static const char *const reserved[] = {"op",   "variant", "data",    "tuning", "cases",
                                           "true", "false",   "nullptr", NULL};
    const char *values;
    if (!is_identifier(name))
        return fail(error, BAD_INPUT, "\"%.80s\" is not a C name of under %d characters", name,
                    IDENTIFIER_CAPACITY);
    if (find_key(&(struct scope){.kernel = kernel}, name, &values) ||
        key_find(kernel->tuning_keys, name) || is_address(kernel, name) ||
        index_of(device_names, name) >= 0 || index_of(reserved, name) >= 0)
        return fail(error, BAD_INPUT,
                    "\"%s\" already has a meaning for %s, in any letter case; choose another name",
                    name, kernel->op->name);
    return true;
}

static void suggest_all(struct suggestion *suggestion, const char *const *words)
{
    for (; words && *words; ++words)
        suggest(suggestion, *words);
}

static bool refuse_name(const struct user_kernel *kernel, const char *name, bool for_argument,
                        struct error *error)
{
    if (is_address(kernel, name))
        return fail(error, BAD_INPUT, "%s is no number, and can only be passed whole", name);
    struct suggestion suggestion = {.typed = name};
    keys_suggest(kernel->tuning_keys, &suggestion);
    keys_suggest(kernel->op->shape_keys, &suggestion);
    if (for_argument) {
        suggest_all(&suggestion, kernel->op->operand_names);
        for (int index = 0; index < kernel->tensor_map_count; ++index)
            suggest(&suggestion, kernel->tensor_maps[index].name);
        suggest(&suggestion, WORKSPACE_NAME);
    }
    keys_suggest(kernel->op->recipe_keys, &suggestion);
    keys_suggest(problem_keys, &suggestion);
    suggest_all(&suggestion, device_names);
    return fail_unknown(error, "name", &suggestion);
}

/* For "a.rows": copies "a" and returns "rows". NULL without a dot. */
static const char *split_at_dot(const char *text, char head[IDENTIFIER_CAPACITY])
{
    const size_t length = strcspn(text, ".");
    snprintf(head, IDENTIFIER_CAPACITY, "%.*s", (int)length, text);
    return text[length] ? text + length + 1 : NULL;
}

static bool resolve_property(const struct scope *scope, const char *operand, const char *property,
                             struct number *number, struct error *error)
{
    static const char *const none[] = {NULL};
    const char *const *names = scope->kernel->op->operand_names;
    if (word_find(names ? names : none, operand, "operand", error) < 0)
        return false;
    const int which = word_find(property_names, property, "property", error);
    if (which < 0) {
        text_append(error->message, sizeof error->message,
                    "; as arguments, there are also the pointers scales and tensor_scale");
        return false;
    }
    const int index = scope_operand(scope, operand);
    *number = (struct number){index < 0 ? 0 : property_of(scope->operands[index].tensor, which),
                              .known = scope->operands != NULL};
    return true;
}

static bool resolve_key(const struct key *key, const char *values, struct meaning *meaning,
                        struct error *error)
{
    if (key->type == KEY_TYPE_REAL)
        return fail(error, BAD_INPUT, "%s is not a whole number, and can only be passed as it is",
                    key->name);
    if (key->type == KEY_TYPE_WORD || key->type == KEY_TYPE_TEXT)
        *meaning = (struct meaning){.word_key = key, .values = values};
    else if (values && key->type == KEY_TYPE_FLAG)
        meaning->number = (struct number){!key_is_zero(key, values), .known = true};
    else if (values)
        meaning->number = (struct number){*(const int64_t *)(values + key->offset), .known = true};
    return true;
}

static bool resolve(const void *context, const char *name, struct meaning *meaning,
                    struct error *error)
{
    const struct scope *scope = context;
    const struct user_kernel *kernel = scope->kernel;
    const struct key *key = key_find(kernel->tuning_keys, name);
    if (key) {
        meaning->number = tuning_value(kernel, (int)(key - kernel->tuning_keys), scope->tuning);
        return true;
    }
    const char *values;
    if ((key = find_key(scope, name, &values)))
        return resolve_key(key, values, meaning, error);

    char operand[IDENTIFIER_CAPACITY];
    const char *property = split_at_dot(name, operand);
    if (property)
        return resolve_property(scope, operand, property, &meaning->number, error);
    const int figure = index_of(device_names, name);
    if (figure >= 0 && scope->device)
        meaning->number = (struct number){device_figure(scope->device, figure), .known = true};
    return figure >= 0 || refuse_name(kernel, name, false, error);
}

bool scope_evaluate(const struct scope *scope, const char *text, struct number *result,
                    struct error *error)
{
    return expression_evaluate(text, resolve, scope, result, error);
}

static bool refer_to_operand(const struct scope *scope, const char *text, struct referent *referent)
{
    static const char *const sections[] = {"scales", "tensor_scale", NULL};
    char operand[IDENTIFIER_CAPACITY];
    const char *property = split_at_dot(text, operand);
    const int section = property ? index_of(sections, property) : -1;
    if (!is_operand(scope->kernel->op, operand) || (property && section < 0))
        return false;
    referent->kind = property ? ITS_SCALES + section : AN_OPERAND;
    referent->operand = scope_operand(scope, operand);
    return true;
}

static bool refer_to_real(const struct scope *scope, const char *text, struct referent *referent)
{
    const char *values;
    const struct key *key = find_key(scope, text, &values);
    int64_t integer;
    if (key ? key->type != KEY_TYPE_REAL
            : parse_integer(text, &integer) || !parse_real(text, &referent->real))
        return false;
    if (key && values)
        referent->real = *(const double *)(values + key->offset);
    referent->kind = A_REAL;
    return true;
}

bool scope_refer(const struct scope *scope, const char *text, struct referent *referent,
                 struct error *error)
{
    const struct user_kernel *kernel = scope->kernel;
    *referent = (struct referent){.tensor_map = find_tensor_map(kernel, text), .operand = -1};
    if (referent->tensor_map) {
        referent->kind = A_TENSOR_MAP;
        referent->operand = scope_operand(scope, referent->tensor_map->operand);
        return true;
    }
    if (same_word(text, "nullptr")) {
        referent->kind = AN_OPERAND;
        return true;
    }
    if (same_word(text, WORKSPACE_NAME)) {
        referent->kind = A_WORKSPACE;
        return kernel->workspace ||
               fail(error, BAD_INPUT, "give the kernel a \"workspace\", with its size in bytes");
    }
    if (refer_to_operand(scope, text, referent) || refer_to_real(scope, text, referent))
        return true;
    if (is_identifier(text) && check_new_name(kernel, text, error))
        return refuse_name(kernel, text, true, error);
    return scope_evaluate(scope, text, &referent->number, error);
}

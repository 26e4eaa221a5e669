#include "tune/tunings.h"

#include <stdlib.h>

#include "core/system.h"
#include "cuda/compiler.h"
#include "measure/entrant.h"
#include "results/pool.h"

enum { MOST_UNTHINNED = 16, MOST_VISITS = 50000 };

/* A key that is open to the search, and its values as the bytes of its field. */
struct axis {
    const struct key *key;
    int64_t *values;
    size_t count;
};

struct walk {
    const struct problem *problem;
    const struct device *device;
    const struct choice *given;
    struct tunings *tunings;
    bool is_guided; /* by the variant's `is_worth_trying` */
    struct axis *axes;
    size_t axis_count;
    json_t *places; /* from a complete tuning to its index in the list, or to null */
    json_t *plans;  /* the set of fingerprints so far */
};

#define HASH(hash, field) hash_bytes(hash, &(field), sizeof(field))

static uint64_t hash_argument(uint64_t hash, const struct argument *argument)
{
    const struct tensor_map *map = &argument->map;
    const int64_t common[] = {argument->kind, argument->integer, argument->buffer,
                              argument->offset};
    if (argument->kind != ARGUMENT_TENSOR_MAP)
        return HASH(HASH(hash, common), argument->fields);
    const int64_t box[] = {map->rows, map->cols, map->box_rows, map->box_cols, map->swizzled};
    return HASH(HASH(hash, common), box);
}

static uint64_t hash_launch(uint64_t hash, const struct launch *launch)
{
    const uint64_t code[] = {kernel_identity(&launch->kernel), hash_text(launch->kernel.entry)};
    const size_t sizes = offsetof(struct launch, arguments) - offsetof(struct launch, blocks);
    hash =
        hash_bytes(HASH(hash, code), (const char *)launch + offsetof(struct launch, blocks), sizes);
    for (int i = 0; i < MAX_ARGUMENTS && launch->arguments[i].kind != ARGUMENT_END; ++i)
        hash = hash_argument(hash, &launch->arguments[i]);
    return hash;
}

/* A call is told nothing, but can read all of its part. */
static uint64_t hash_call(uint64_t hash, const struct call *call, const struct part *part)
{
    char name[NAME_CAPACITY];
    problem_name(&part->problem, &part->choice, name);
    return HASH(hash_bytes(hash, name, strlen(name)), call->buffers);
}

static uint64_t fingerprint(const struct plan *plan)
{
    uint64_t hash = 0;
    for (int i = first_timed_step(plan); i < plan->step_count; ++i) {
        const struct step *step = &plan->steps[i];
        hash = step->is_call ? hash_call(hash, &step->call, plan->parts[step->part])
                             : hash_launch(hash, &step->launch);
    }
    return hash;
}

static bool plans_something_new(struct walk *walk, const struct choice *choice)
{
    struct error ignored;
    struct plan *plan = plan_create(walk->problem, choice, walk->device, NULL, &ignored);
    if (!plan)
        return false;
    const uint64_t print = fingerprint(plan);
    plan_destroy(plan);
    const size_t known = json_object_size(walk->plans);
    json_object_setn_nocheck(walk->plans, (const char *)&print, sizeof print, json_true());
    return json_object_size(walk->plans) > known;
}

/* The choice as a plan has it, or as it is if there can be none. */
static struct choice as_planned(const struct walk *walk, struct choice choice)
{
    struct error ignored;
    struct plan *plan = plan_create(walk->problem, &choice, walk->device, NULL, &ignored);
    if (plan)
        choice = plan->parts[0]->choice;
    plan_destroy(plan);
    return choice;
}

static struct choice completed(const struct walk *walk, struct choice choice)
{
    if (choice.variant->admit)
        choice = as_planned(walk, choice);
    if (choice.variant->complete_tuning && !choice.variant->list_tunings)
        choice.variant->complete_tuning(walk->problem, walk->device, &choice.tuning);
    choice_normalize(walk->problem, &choice);
    return choice;
}

static const json_t *place_of(const struct walk *walk, const struct choice *complete)
{
    return json_object_getn(walk->places, (const char *)&complete->tuning, sizeof complete->tuning);
}

static void visit(struct walk *walk, const struct choice *choice)
{
    const struct choice complete = completed(walk, *choice);
    if (place_of(walk, &complete))
        return;
    struct tunings *tunings = walk->tunings;
    const bool is_new = plans_something_new(walk, &complete);
    json_object_setn_new_nocheck(walk->places, (const char *)&complete.tuning,
                                 sizeof complete.tuning,
                                 is_new ? json_integer((json_int_t)tunings->count) : json_null());
    if (!is_new)
        return;
    tunings->each = must_have(grow_array(tunings->each, tunings->count, sizeof *tunings->each));
    tunings->each[tunings->count++] =
        (struct listed_tuning){.choice = complete, .is_default = choice == walk->given};
}

static void add_value(struct axis *axis, int64_t value)
{
    for (size_t i = 0; i < axis->count; ++i)
        if (axis->values[i] == value)
            return;
    axis->values = must_have(grow_array(axis->values, axis->count, sizeof value));
    axis->values[axis->count++] = value;
}

static void add_range(struct axis *axis, int64_t least, int64_t most)
{
    const bool is_thinned = most - least >= MOST_UNTHINNED;
    for (int64_t value = least; !is_thinned && value <= most; ++value)
        add_value(axis, value);
    for (int64_t power = 1; is_thinned && power <= most; power *= 2)
        if (power >= least)
            add_value(axis, power);
}

/* The default's value comes first, so that it stands for those that change nothing. */
static struct axis axis_of(const struct walk *walk, const struct key *key,
                           const struct choice *standard)
{
    struct axis axis = {.key = key};
    int64_t value = 0;
    memcpy(&value, standard->tuning.bytes + key->offset, key->size);
    add_value(&axis, value);
    if (walk->is_guided)
        add_value(&axis, 0);

    if (key->type == KEY_TYPE_FLAG)
        add_value(&axis, true);
    for (int word = 1; key->type == KEY_TYPE_WORD && key->words[word]; ++word)
        add_value(&axis, word);
    for (const int64_t *choice = key->choices; choice && *choice; ++choice)
        add_value(&axis, *choice);
    if (key->type == KEY_TYPE_INTEGER && !key->choices)
        add_range(&axis, (int64_t)key->least, (int64_t)fmin(key->most, INT32_MAX));
    return axis;
}

static bool is_open(const struct walk *walk, const struct key *key)
{
    return key->type != KEY_TYPE_TEXT && key->type != KEY_TYPE_REAL && !key->internal &&
           key_applies(key, walk->problem) && key_is_default(key, &walk->given->tuning);
}

static void find_axes(struct walk *walk)
{
    const struct choice standard = completed(walk, *walk->given);
    for (const struct key *key = standard.variant->tuning_keys; key && key->name; ++key) {
        if (!is_open(walk, key))
            continue;
        walk->axes = must_have(grow_array(walk->axes, walk->axis_count, sizeof *walk->axes));
        walk->axes[walk->axis_count++] = axis_of(walk, key, &standard);
    }
}

static void set_value(struct choice *choice, const struct axis *axis, size_t index)
{
    memcpy(choice->tuning.bytes + axis->key->offset, &axis->values[index], axis->key->size);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the table is long */
static void visit_all(struct walk *walk, size_t depth, struct choice choice)
{
    if (depth == walk->axis_count) {
        visit(walk, &choice);
        return;
    }
    const struct axis *axis = &walk->axes[depth];
    for (size_t i = 0; i < axis->count; ++i) {
        set_value(&choice, axis, i);
        if (!walk->is_guided || choice.variant->is_worth_trying(walk->problem, walk->device,
                                                                &choice.tuning, axis->key->offset))
            visit_all(walk, depth + 1, choice);
    }
}

static void visit_sample(struct walk *walk)
{
    uint64_t draws = 0;
    for (int i = 0; i < MOST_VISITS; ++i) {
        struct choice choice = *walk->given;
        for (struct axis *axis = walk->axes; axis < walk->axes + walk->axis_count; ++axis, ++draws)
            set_value(&choice, axis, (HASH(0, draws) >> 32) % axis->count);
        visit(walk, &choice);
    }
}

static void mark_near(const struct walk *walk, const struct axis *axis)
{
    struct choice choice = *walk->given;
    for (size_t i = 0; i < axis->count; ++i) {
        set_value(&choice, axis, i);
        const struct choice complete = completed(walk, choice);
        const json_t *place = place_of(walk, &complete);
        if (json_is_integer(place))
            walk->tunings->each[json_integer_value(place)].is_near = true;
    }
}

static void take_walk(struct walk *walk)
{
    find_axes(walk);
    double product = 1;
    for (size_t i = 0; i < walk->axis_count; ++i)
        product *= (double)walk->axes[i].count;
    if (walk->is_guided || product <= MOST_VISITS)
        visit_all(walk, 0, *walk->given);
    else
        visit_sample(walk);

    for (size_t i = 0; i < walk->axis_count; ++i) {
        mark_near(walk, &walk->axes[i]);
        free(walk->axes[i].values);
    }
    walk->axis_count = 0;
}

void list_tunings(struct tunings *tunings, const struct problem *problem,
                  const struct choice *given, const struct device *device)
{
    const struct variant *variant = given->variant;
    if (!variant->runs_on(device))
        return;
    struct walk walk = {
        .problem = problem,
        .device = device,
        .given = given,
        .tunings = tunings,
        .is_guided = variant->is_worth_trying != NULL,
        .places = must_have(json_object()),
        .plans = must_have(json_object()),
    };
    const size_t before = tunings->count;
    visit(&walk, given);
    if (!variant->list_tunings)
        take_walk(&walk);

    /* The user may have asked for what the variant sees no promise in. */
    if (walk.is_guided && !is_untuned(given) && tunings->count == before + 1) {
        walk.is_guided = false;
        take_walk(&walk);
    }
    free(walk.axes);
    json_decref(walk.places);
    json_decref(walk.plans);
}

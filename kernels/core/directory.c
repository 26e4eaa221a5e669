/* A plan's parts, found by path. A model repeats a few problems thousands of times, so the operands
 * of each are described and held once. */
#include <stdlib.h>

#include "core/emission.h"
#include "core/system.h"
#include "core/text.h"

struct interface {
    struct interface *next;
    struct problem problem;
    struct operand operands[MAX_OPERANDS];
};

struct listing {
    struct part part;        /* first, so that freeing it frees all */
    struct listing *earlier; /* in the same bucket */
};

void name_under(char *text, size_t capacity, const char *path, const char *name)
{
    text[0] = '\0';
    text_append(text, capacity, "%s%s%s", path, path[0] ? "." : "", name);
}

static bool same_bytes(const struct problem *a, const struct problem *b)
{
    return a->op == b->op && a->pass == b->pass && a->precision == b->precision &&
           memcmp(a->shape.bytes, b->shape.bytes, sizeof a->shape.bytes) == 0 &&
           memcmp(a->recipe.bytes, b->recipe.bytes, sizeof a->recipe.bytes) == 0;
}

/* NULL for lack of memory. */
static const struct operand *operands_of(struct plan *plan, const struct problem *problem)
{
    for (const struct interface *known = plan->interfaces; known; known = known->next)
        if (same_bytes(&known->problem, problem))
            return known->operands;

    struct interface *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    added->next = plan->interfaces;
    added->problem = *problem;
    problem_operands(problem, added->operands);
    plan->interfaces = added;
    return added->operands;
}

static struct listing **bucket_of(const struct plan *plan, const char *path)
{
    return &plan->emission->listed[hash_text(path) % PATH_BUCKETS];
}

struct part *directory_add(struct plan *plan, const struct part *outline, struct error *error)
{
    if (plan->part_count == MOST_PARTS) {
        fail(error, OUT_OF_MEMORY, "the plan needs more than %d parts; use smaller sizes",
             MOST_PARTS);
        return NULL;
    }
    struct part **parts = grow_array(plan->parts, plan->part_count, sizeof(struct part *));
    if (parts)
        plan->parts = parts;
    const struct operand *operands = operands_of(plan, &outline->problem);
    struct listing *listing = parts && operands ? malloc(sizeof *listing) : NULL;
    if (!listing) {
        out_of_host_memory(error);
        return NULL;
    }
    struct listing **bucket = bucket_of(plan, outline->path);
    *listing = (struct listing){*outline, *bucket};
    *bucket = listing;

    struct part *part = &listing->part;
    part->index = plan->part_count;
    part->seed = plan->options.seed;
    part->operands = operands;
    parts[plan->part_count++] = part;
    return part;
}

void directory_drop_last(struct plan *plan)
{
    struct listing *last = (struct listing *)plan->parts[--plan->part_count];
    *bucket_of(plan, last->part.path) = last->earlier;
    free(last);
}

const struct part *directory_find(const struct plan *plan, const char *path)
{
    for (const struct listing *listing = *bucket_of(plan, path); listing;
         listing = listing->earlier)
        if (strcmp(listing->part.path, path) == 0)
            return &listing->part;
    return NULL;
}

void directory_free(struct plan *plan)
{
    for (int index = 0; index < plan->part_count; ++index)
        free(plan->parts[index]);
    free(plan->parts);
    while (plan->interfaces) {
        struct interface *first = plan->interfaces;
        plan->interfaces = first->next;
        free(first);
    }
}

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

int compare_parts(const struct part *a, const struct part *b)
{
    if (a->operands != b->operands)
        return compare_addresses(a->operands, b->operands);
    if (a->choice.variant != b->choice.variant)
        return compare_addresses(a->choice.variant, b->choice.variant);
    return memcmp(a->choice.tuning.bytes, b->choice.tuning.bytes, sizeof a->choice.tuning.bytes);
}

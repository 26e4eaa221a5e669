#include "config/axis.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/text.h"

enum range_key { FROM, TO, STEP, TIMES, RANGE_KEY_COUNT };
static const char *const range_keys[] = {"from", "to", "step", "times", NULL};

struct range {
    double from, to, stride;
    bool multiplies;
    int count;
};

static bool is_range(const struct node *node)
{
    for (const char *const *key = range_keys; *key; ++key)
        if (node_find(node, *key))
            return true;
    return false;
}

bool check_is_text(const char *key, const struct value *value, struct error *error)
{
    return value->text ||
           fail(error, BAD_INPUT, "%s takes a value, a list or a range {from, to, step}", key);
}

static bool is_whole(double number)
{
    return number == rint(number) && fabs(number) < 1e15;
}

/* Rounded to 14 digits, so that 0.1 + 2 * 0.1 is the 0.3 that was meant. */
static double range_at(const struct range *range, int index)
{
    const double number = range->multiplies ? range->from * pow(range->stride, index)
                                            : range->from + range->stride * index;
    if (is_whole(number))
        return number;
    char digits[32];
    snprintf(digits, sizeof digits, "%.13e", number);
    return strtod(digits, NULL);
}

static bool count_range(struct range *range, struct place place, struct error *error)
{
    const double strides = range->multiplies ? log(range->to / range->from) / log(range->stride)
                                             : (range->to - range->from) / range->stride;
    if (!(strides < MAX_CANDIDATES))
        return fail_at(error, place, "this range has more values than the limit of %d candidates",
                       MAX_CANDIDATES);
    const int nearest = (int)rint(strides);
    range->count = nearest + (nearest == 0 || range_at(range, nearest) <= range->to);
    return true;
}

static bool read_range(const struct node *map, struct range *range, struct error *error)
{
    double numbers[RANGE_KEY_COUNT] = {0};
    bool given[RANGE_KEY_COUNT] = {false};
    for (const struct node *entry = map->first; entry; entry = entry->next) {
        const int key = word_find(range_keys, entry->key, "key of a range", error);
        if (key < 0)
            return locate(error, key_place(entry));
        if (!entry->text || !parse_real(entry->text, &numbers[key]))
            return fail_at(error, entry->place, "a range's \"%s\" must be a number, not \"%.80s\"",
                           range_keys[key], entry->text ? entry->text : "");
        given[key] = true;
    }
    if (!given[FROM] || !given[TO] || given[STEP] == given[TIMES])
        return fail_at(error, map->place, "a range is {from, to, step} or {from, to, times}");
    *range = (struct range){.from = numbers[FROM],
                            .to = numbers[TO],
                            .stride = numbers[given[STEP] ? STEP : TIMES],
                            .multiplies = given[TIMES]};
    if (range->from > range->to)
        return fail_at(error, map->place, "a range's \"from\" must not be above its \"to\"");
    if (!range->multiplies && range->stride <= 0)
        return fail_at(error, map->place, "a range's \"step\" must be above 0");
    if (range->multiplies && (range->stride <= 1 || range->from <= 0))
        return fail_at(error, map->place,
                       "a range's \"times\" must be above 1, and its \"from\" above 0");
    return count_range(range, map->place, error);
}

/* One pass over an axis, which counts its values and, given a visitor, visits them. */
struct walk {
    const char *key;
    visitor *visit;
    void *context;
    double size;
};

static bool walk_range(struct walk *walk, const struct node *map, struct error *error)
{
    struct range range = {0};
    if (!read_range(map, &range, error))
        return false;
    walk->size += range.count;
    for (int i = 0; walk->visit && i < range.count; ++i) {
        char text[32];
        const double number = range_at(&range, i);
        if (is_whole(number))
            snprintf(text, sizeof text, "%" PRId64, (int64_t)number);
        else
            format_real(number, text, sizeof text);
        if (!walk->visit(&(struct value){text, map}, walk->context, error))
            return false;
    }
    return true;
}

static bool walk_node(struct walk *walk, const struct node *node, struct error *error)
{
    if (node->kind == NODE_EMPTY)
        return fail_at(error, node->place, "%s lacks a value", walk->key);
    if (is_range(node))
        return walk_range(walk, node, error);
    if (node->kind != NODE_LIST) {
        ++walk->size;
        return !walk->visit || walk->visit(&(struct value){node->text, node}, walk->context, error);
    }
    if (!node->first)
        return fail_at(error, node->place, "%s is an empty list", walk->key);
    for (const struct node *item = node->first; item; item = item->next)
        if (!walk_node(walk, item, error))
            return false;
    return true;
}

bool axis_visit(const struct node *axis, visitor *visit, void *context, struct error *error)
{
    return walk_node(&(struct walk){.key = axis->key, .visit = visit, .context = context}, axis,
                     error);
}

bool axis_size(const struct node *axis, double *size, struct error *error)
{
    struct walk walk = {.key = axis->key};
    const bool ok = walk_node(&walk, axis, error);
    *size = walk.size;
    return ok;
}

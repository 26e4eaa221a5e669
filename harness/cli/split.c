#include "cli/split.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/workload.h"
#include "measure/protocol.h"
#include "results/pool.h"

enum { MAX_SHARDS = 1000 * 1000 };

/* A case that seems to take longer will hardly fit in memory, and the sums must not overflow. */
static const double MOST_CASE_SECONDS = 1e6;

/* Unlike a key's value it may have leading zeros, as the numbers of jobs often do. */
static const char *read_digits(const char *text, int64_t *value)
{
    const size_t length = strspn(text, "0123456789");
    *value = length > 0 ? strtoll(text, NULL, 10) : -1;
    return text + length;
}

bool read_shard_option(const char *text, struct shard *shard, struct error *error)
{
    const char *slash = read_digits(text, &shard->index);
    if (shard->index < 0 || *slash != '/' || *read_digits(slash + 1, &shard->count) ||
        shard->count < 1 || shard->count > MAX_SHARDS)
        return fail(error, BAD_INPUT,
                    "--shard takes I/N, such as 0/4, with N from 1 to %d, not \"%s\"", MAX_SHARDS,
                    text);
    return shard->index < shard->count ||
           fail(error, BAD_INPUT,
                "--shard %s: shards count from 0, so the last is %" PRId64 "/%" PRId64, text,
                shard->count - 1, shard->count);
}

/* A case or a shard. */
struct load {
    int64_t cost;
    size_t number;
};

static bool is_lighter(struct load a, struct load b)
{
    return a.cost != b.cost ? a.cost < b.cost : a.number < b.number;
}

static int heaviest_first(const void *first, const void *second)
{
    const struct load *a = first, *b = second;
    if (a->cost != b->cost)
        return a->cost > b->cost ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* Restores a heap, with the lightest on top, after that has grown. */
static void sink_top(struct load *heap, size_t count)
{
    const struct load top = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_lighter(heap[child + 1], heap[child]);
        if (!is_lighter(heap[child], top))
            break;
        heap[at] = heap[child];
    }
    heap[at] = top;
}

void deal_costs(const int64_t *costs, size_t count, size_t shard_count, size_t *shard_of)
{
    struct pool pool = {0};
    struct load *cases = pool_allocate(&pool, count, sizeof *cases);
    struct load *shards = pool_allocate(&pool, shard_count, sizeof *shards);
    for (size_t i = 0; i < count; ++i)
        cases[i] = (struct load){costs[i], i};
    for (size_t i = 0; i < shard_count; ++i)
        shards[i].number = i;
    qsort(cases, count, sizeof *cases, heaviest_first);
    for (size_t i = 0; i < count; ++i) {
        shard_of[cases[i].number] = shards[0].number;
        shards[0].cost += cases[i].cost;
        sink_top(shards, shard_count);
    }
    pool_free(&pool);
}

/* In whole microseconds, and never zero. A recipe's candidates are nearly always neighbours. */
static int64_t cost_of_case(const struct sweep *sweep, size_t first, size_t end,
                            const struct device *standard, double search_seconds)
{
    double seconds = 0;
    struct problem previous = {0};
    for (size_t i = first; i < end; ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        seconds += unplanned_seconds(&candidate.problem, candidate.choice.variant, standard,
                                     sweep_settings(sweep));
        if (i == first || !same_problem(&candidate.problem, &previous))
            seconds += search_seconds;
        previous = candidate.problem;
    }
    return 1 + llround(fmin(seconds, MOST_CASE_SECONDS) * 1e6);
}

static const size_t *deal_cases(const struct sweep *sweep, const struct device *device,
                                double search_seconds, size_t shard_count, struct pool *pool)
{
    struct device standard;
    device_describe(is_gpu(device) ? "h100" : "cpu", &standard, &(struct error){0});
    int64_t *costs = pool_allocate(pool, sweep_size(sweep), sizeof *costs);
    size_t count = 0;
    for (size_t first = 0, end; first < sweep_size(sweep); first = end) {
        end = case_end(sweep, first);
        costs[count++] = cost_of_case(sweep, first, end, &standard, search_seconds);
    }
    size_t *shard_of = pool_allocate(pool, count, sizeof *shard_of);
    deal_costs(costs, count, shard_count, shard_of);
    return shard_of;
}

void split_sweep(struct sweep *sweep, const struct device *device, double search_seconds,
                 struct shard *shard)
{
    struct pool pool = {0};
    const size_t *owner = deal_cases(sweep, device, search_seconds, (size_t)shard->count, &pool);
    bool *is_kept = pool_allocate(&pool, sweep_size(sweep), sizeof *is_kept);
    uint64_t names = 0, owners = 0;
    shard->places = must_have(json_object());
    for (size_t first = 0, end; first < sweep_size(sweep); first = end, ++owner) {
        end = case_end(sweep, first);
        owners = hash_bytes(owners, &(uint64_t){*owner}, sizeof(uint64_t));
        for (size_t i = first; i < end; ++i) {
            const struct candidate candidate = sweep_candidate(sweep, i);
            char name[NAME_CAPACITY], id[ID_CAPACITY];
            candidate_name(&candidate, name);
            candidate_id(name, id);
            names = hash_bytes(names, id, sizeof id);
            is_kept[i] = *owner == (size_t)shard->index;
            if (is_kept[i])
                json_object_set_new(shard->places, id, json_integer((json_int_t)i));
        }
    }
    shard->sweep_candidates = (int64_t)sweep_size(sweep);
    snprintf(shard->sweep_hash, sizeof shard->sweep_hash, "%016" PRIx64, names);
    snprintf(shard->split_hash, sizeof shard->split_hash, "%016" PRIx64, owners);
    sweep_keep(sweep, is_kept);
    pool_free(&pool);
}

#include "ops/minor/minor.h"

double exact_limit(const struct problem *problem)
{
    (void)problem;
    return 0;
}

/* Rounding to bf16 moves an element by up to 0.0039. The rest is for the order of a sum. */
double rounding_limit(const struct problem *problem)
{
    (void)problem;
    return 0.0041;
}

struct cost memory_cost(const struct problem *problem, double forward, double backward)
{
    return (struct cost){.bytes = (problem->pass != PASS_BWD ? forward : 0) +
                                  (problem->pass != PASS_FWD ? backward : 0)};
}

bool emit_reference_without(struct plan *plan, const struct part *part, unsigned unread,
                            struct error *error)
{
    struct part reader = *part;
    for (int operand = 0; unread; ++operand, unread >>= 1)
        if (unread & 1)
            reader.buffers[operand] = 0;
    return emit_reference(plan, &reader, error);
}

void launch_threads(struct plan *plan, int64_t threads, struct launch launch)
{
    launch.threads = OCTET_THREADS;
    launch.blocks = ceil_div(threads, OCTET_THREADS);
    plan_launch(plan, &launch);
}

void launch_octets(struct plan *plan, int64_t elements, struct launch launch)
{
    launch_threads(plan, ceil_div(elements, OCTET), launch);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include "measure/gpu/timeline.h"

#include <cmocka.h>

struct trace {
    struct span spans[2 * MAX_KERNEL_TIMES];
    size_t count;
    uint64_t now;
};

static void add(struct trace *trace, const char *name, int64_t gap, uint64_t nanoseconds)
{
    trace->now += (uint64_t)gap;
    trace->spans[trace->count++] = (struct span){trace->now, trace->now + nanoseconds, name};
    trace->now += nanoseconds;
}

/* A launch takes 1 + 1 + `gemm` + 2 - 1 microseconds: its last two kernels overlap. */
static void add_lap(struct trace *trace, int launches, uint64_t gemm)
{
    add(trace, "steptune_flush_cache", 1000, 40000);
    add(trace, GATE_KERNEL, 1000, 9000);
    for (int i = 0; i < launches; ++i) {
        add(trace, "memset", 50000, 1000);
        add(trace, "gemm", 1000, gemm * 1000);
        add(trace, "gemm", -1000, 2000);
    }
    add(trace, PROBE_KERNEL, 1000, 10000);
}

static void counts_only_the_launches(void **state)
{
    (void)state;
    struct trace trace = {0};
    add(&trace, "untimed_forward", 1000, 700000);
    add_lap(&trace, 2, 999);
    add_lap(&trace, 2, 10);
    add_lap(&trace, 2, 30);
    /* CUPTI delivers records in no particular order. */
    const struct span first = trace.spans[0];
    trace.spans[0] = trace.spans[20];
    trace.spans[20] = first;

    const struct itinerary itinerary = {
        1, 2, 2, (const char *[]){"dgrad", "dgrad", "wgrad"}, 3, .ops = (const int[]){0, 2, 0}};
    struct turn turn;
    assert_true(timeline_read(trace.spans, trace.count, &itinerary, &turn));
    assert_float_equal(turn.time_us, 23, 1e-6);
    assert_int_equal(turn.kernel_count, 3);
    assert_string_equal(turn.kernels[0].name, "memset");
    assert_string_equal(turn.kernels[1].part, "dgrad");
    assert_float_equal(turn.kernels[1].time_us, 20, 1e-6);
    assert_string_equal(turn.kernels[2].part, "wgrad");
    assert_float_equal(turn.kernels[2].time_us, 2, 1e-6);
    /* With the gap before it, and without what overlaps the one before. */
    assert_float_equal(turn.op_us[2], 1 + 20, 1e-6);
    assert_float_equal(turn.op_us[0], 1 + 1, 1e-6);
}

static void does_not_guess_at_parts(void **state)
{
    (void)state;
    struct trace trace = {0};
    add_lap(&trace, 1, 10);
    const struct itinerary itinerary = {
        0, 1, 1, (const char *[]){"dgrad", "wgrad"}, 2, .ops = (const int[]){0, 0}};
    struct turn turn;
    assert_true(timeline_read(trace.spans, trace.count, &itinerary, &turn));
    assert_int_equal(turn.kernel_count, 2);
    assert_string_equal(turn.kernels[1].part, "");
    assert_float_equal(turn.kernels[1].time_us, 12, 1e-6);
    assert_float_equal(turn.op_us[0], 0, 0);
}

static void refuses_a_trace_with_any_span_lost(void **state)
{
    (void)state;
    const struct itinerary itinerary = {.counted_laps = 2, .launches_per_lap = 1};
    for (size_t lost = 0; lost < 12; ++lost) {
        struct trace trace = {0};
        add_lap(&trace, 1, 10);
        add_lap(&trace, 1, 10);
        struct trace blanked = trace;
        blanked.spans[lost].start = blanked.spans[lost].end = 0;
        trace.spans[lost] = trace.spans[--trace.count];

        struct turn turn;
        const bool is_flush = lost % 6 == 0;
        assert_int_equal(timeline_read(trace.spans, trace.count, &itinerary, &turn), is_flush);
        assert_false(timeline_read(blanked.spans, blanked.count, &itinerary, &turn));
    }
}

static void adds_up_the_kernels_that_do_not_fit(void **state)
{
    (void)state;
    enum { KERNELS = MAX_KERNEL_TIMES + 36 };
    char names[KERNELS][16];
    struct trace trace = {0};
    add(&trace, GATE_KERNEL, 1000, 1000);
    for (int i = 0; i < KERNELS; ++i) {
        snprintf(names[i], sizeof names[i], "kernel%d", i);
        add(&trace, names[i], 0, 1000);
    }
    add(&trace, PROBE_KERNEL, 0, 1000);

    const struct itinerary itinerary = {.counted_laps = 1, .launches_per_lap = 1};
    struct turn turn;
    assert_true(timeline_read(trace.spans, trace.count, &itinerary, &turn));
    assert_int_equal(turn.kernel_count, MAX_KERNEL_TIMES);
    const struct kernel_time *last = &turn.kernels[MAX_KERNEL_TIMES - 1];
    assert_string_equal(last->name, "other kernels");
    assert_float_equal(last->time_us, KERNELS - (MAX_KERNEL_TIMES - 1), 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_only_the_launches),
        cmocka_unit_test(does_not_guess_at_parts),
        cmocka_unit_test(refuses_a_trace_with_any_span_lost),
        cmocka_unit_test(adds_up_the_kernels_that_do_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

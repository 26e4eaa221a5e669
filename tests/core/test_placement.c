/* Properties of lifetimes and placement, over seeded random graphs of parts. */
#include "unit.h"

#include <stdio.h>

#include "core/placement.h"
#include "core/program.h"
#include "planned.h"
#include "toy.h"

enum { GRAPHS = 300, MAX_PARTS = 12, MAX_BUFFERS = 128, EVERY_KIND = (1 << BUFFER_KIND_COUNT) - 1 };

static const struct mix_shape whole_shape = {.a = 40, .b = 7, .out = 3};
static unsigned short generator[3];
static struct error error;

static int64_t below(int64_t limit)
{
    return nrand48(generator) % limit;
}

/* Each part reads the one before it and any earlier value; the last writes the output. */
static bool add_graph(struct plan *plan, const struct part *whole, struct error *failure)
{
    buffer_id values[MAX_PARTS + 2] = {whole->buffers[MIX_A], whole->buffers[MIX_B]};
    const int64_t end = 3 + below(MAX_PARTS);
    for (int count = 2; count < end; ++count) {
        const buffer_id a = values[count - 1], b = values[below(count)];
        const bool last = count == end - 1;
        const struct mix_shape shape = {
            .a = plan->buffers[a].tensor.cols,
            .b = plan->buffers[b].tensor.cols,
            .out = last ? whole_shape.out : 1 + below(300),
            .scratch = 1 + below(300),
            .stateful = below(2),
        };
        char label[16];
        snprintf(label, sizeof label, "part%d", count);
        const struct part_request request = {
            .label = label,
            .problem = mix_problem(shape, PASS_FWD),
            .buffers = {a, b, last ? whole->buffers[MIX_OUT] : 0},
        };
        const struct part *part = plan_add_part(plan, &request, failure);
        if (!part)
            return false;
        values[count] = part->buffers[MIX_OUT];
    }
    return true;
}

static struct plan *random_plan(int seed)
{
    memcpy(generator, (unsigned short[]){1, seed, 2}, sizeof generator);
    const struct problem problem = mix_problem(whole_shape, PASS_FWD);
    struct plan *plan = plan_with(&problem, "cpu", NULL, add_graph, NULL, &error);
    require(plan && plan->buffer_count <= MAX_BUFFERS);
    return plan;
}

static bool is_alive(const struct buffer *buffer, int step)
{
    return buffer->kind != SCRATCH || (buffer->first_step <= step && step <= buffer->last_step);
}

static void operands_last_through_their_parts_steps(void **state)
{
    (void)state;
    for (int seed = 0; seed < GRAPHS; ++seed) {
        struct plan *plan = random_plan(seed);
        for (int step = plan->phase_start[FORWARD]; step < plan->step_count; ++step)
            for (int slot = MIX_A; slot <= MIX_OUT; ++slot)
                assert_true(is_alive(
                    &plan->buffers[plan->parts[plan->steps[step].part]->buffers[slot]], step));
        plan_destroy(plan);
    }
}

static void assert_apart(const struct plan *plan, int step, const int64_t *offsets, int64_t guard)
{
    for (buffer_id a = 1; a < plan->buffer_count; ++a)
        for (buffer_id b = 1; b < plan->buffer_count; ++b)
            if (a != b && is_alive(&plan->buffers[a], step) && is_alive(&plan->buffers[b], step) &&
                offsets[a] <= offsets[b])
                assert_true(offsets[a] + plan->buffers[a].bytes + 2 * guard <= offsets[b]);
}

static void living_buffers_and_their_guards_never_overlap(void **state)
{
    (void)state;
    for (int seed = 0; seed < GRAPHS; ++seed) {
        struct plan *plan = random_plan(seed);
        const int64_t guard = seed % 3 * 300;
        int64_t offsets[MAX_BUFFERS];
        const int64_t size = plan_place(plan, EVERY_KIND, guard, offsets);
        for (buffer_id id = 1; id < plan->buffer_count; ++id) {
            assert_int_equal(offsets[id] % BUFFER_ALIGNMENT, 0);
            assert_in_range(offsets[id], guard, size - guard - plan->buffers[id].bytes);
        }
        for (int step = 0; step < plan->step_count; ++step)
            assert_apart(plan, step, offsets, guard);
        plan_destroy(plan);
    }
}

static int64_t most_scratch_alive(const struct plan *plan)
{
    int64_t most = 0;
    for (int step = 0; step < plan->step_count; ++step) {
        int64_t alive = 0;
        for (buffer_id id = 1; id < plan->buffer_count; ++id)
            if (plan->buffers[id].kind == SCRATCH && !is_window(&plan->buffers[id]) &&
                is_alive(&plan->buffers[id], step))
                alive += round_up(plan->buffers[id].bytes, BUFFER_ALIGNMENT);
        most = larger(most, alive);
    }
    return most;
}

static void the_workspace_is_near_the_least_possible(void **state)
{
    (void)state;
    for (int seed = 0; seed < GRAPHS; ++seed) {
        struct plan *plan = random_plan(seed);
        const int64_t least = most_scratch_alive(plan);
        assert_in_range(plan_footprint(plan).workspace, least, least * 3 / 2);
        plan_destroy(plan);
    }
}

#define LLAMA "step model=llama-3.1-8b batch=4 seq=2048 lora_rank=16 layers=8 "

static void a_step_wastes_under_a_hundredth_of_its_workspace(void **state)
{
    (void)state;
    const char *const names[] = {LLAMA "precision=bf16", LLAMA "precision=nvfp4 checkpointing=true",
                                 "step model=qwen3.5-4b batch=4 seq=2048 layers=8 precision=fp8"};
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        struct plan *plan = plan_on("h100", names[i]);
        const int64_t least = most_scratch_alive(plan);
        assert_in_range(plan_footprint(plan).workspace, least, least + least / 100);
        plan_destroy(plan);
    }
}

static void a_step_holds_nothing_that_backward_does_not_read(void **state)
{
    (void)state;
    static const struct {
        const char *buffer, *last_reader;
    } wanted[] = {
        {"layer3.qkv.w", "layer3.qkv"},          {"layer3.qkv.y", "layer3.rope_k"},
        {"layer3.rope_q.y", "layer3.attention"}, {"layer3.split.piece3", "layer3.attention"},
        {"layer3.out.y", "layer3.mlp.norm"},
    };
    struct plan *plan = plan_on("h100", LLAMA "precision=nvfp4 save_packs=true");
    const int turn = plan->buffers[buffer_named(plan, "loss")].first_step;
    for (size_t i = 0; i < COUNT_OF(wanted); ++i) {
        const struct buffer *buffer = &plan->buffers[buffer_named(plan, wanted[i].buffer)];
        assert_int_equal(buffer->kind, SCRATCH);
        assert_true(buffer->last_step < turn);
        assert_true(step_is_within(plan, buffer->last_step, wanted[i].last_reader));
    }
    plan_destroy(plan);
}

static uint64_t result_at(const struct plan *plan, const int64_t *offsets, int64_t size)
{
    struct machine *machine = machine_open(CPU_ORDINAL, &error);
    require(machine);
    struct program *program = program_load(plan, machine, &error);
    char *block = machine_allocate(machine, size, &error);
    require(program && block && machine_fill(machine, block, 1, size, &error));
    void *addresses[MAX_BUFFERS] = {0};
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        addresses[id] = block + offsets[id];
    require(program_run(program, 0, plan->step_count, addresses, NULL, &error));

    uint64_t result = 0;
    require(machine_download(machine, &result, addresses[buffer_named(plan, "out")], 8, &error));
    machine_release(machine, block);
    program_unload(program);
    machine_close(machine);
    return result;
}

static void sharing_memory_changes_no_result(void **state)
{
    (void)state;
    for (int seed = 0; seed < GRAPHS; ++seed) {
        struct plan *plan = random_plan(seed);
        int64_t shared[MAX_BUFFERS] = {0}, apart[MAX_BUFFERS] = {0}, apart_size = 0;
        const int64_t shared_size = plan_place(plan, EVERY_KIND, 0, shared);
        for (buffer_id id = 1; id < plan->buffer_count; ++id) {
            apart[id] = apart_size;
            apart_size += plan->buffers[id].bytes;
        }
        assert_int_equal(result_at(plan, shared, shared_size), result_at(plan, apart, apart_size));
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_last_through_their_parts_steps),
        cmocka_unit_test(living_buffers_and_their_guards_never_overlap),
        cmocka_unit_test(the_workspace_is_near_the_least_possible),
        cmocka_unit_test(a_step_wastes_under_a_hundredth_of_its_workspace),
        cmocka_unit_test(a_step_holds_nothing_that_backward_does_not_read),
        cmocka_unit_test(sharing_memory_changes_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

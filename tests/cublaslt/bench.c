#include "bench.h"

#include "../core/unit.h"
#include "core/placement.h"
#include "core/program.h"
#include "ops/gemm/coefficients.h"
#include "ops/gemm/cublaslt_tiles.h"
#include "reference/formats.h"
#include "stand_in.h"

enum { GUARD_BYTES = 1024 };

struct machine *bench_gpu;

static struct error error;

static void expect(bool has_succeeded)
{
    if (!has_succeeded)
        give_up("%s", error.message);
}

static int64_t room_for(const struct run *run, buffer_id id)
{
    return round_up(run->plan->buffers[id].bytes, BUFFER_ALIGNMENT) + GUARD_BYTES;
}

/* The stand-in leaves the workspace alone. */
static int64_t first_filled(const struct run *run, buffer_id id)
{
    const struct buffer *buffer = &run->plan->buffers[id];
    return strcmp(buffer->name, "workspace") == 0 ? buffer->bytes : 0;
}

struct run run_open(struct plan *plan)
{
    require(plan && plan->buffer_count <= MOST_BUFFERS);
    struct run run = {.plan = plan};
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const int64_t room = room_for(&run, id), first = first_filled(&run, id);
        require(run.addresses[id] = aligned_alloc(BUFFER_ALIGNMENT, room));
        memset((uint8_t *)run.addresses[id] + first, 0xFF, room - first);
    }
    return run;
}

void run_close(struct run *run)
{
    for (buffer_id id = 1; id < run->plan->buffer_count; ++id) {
        for (int64_t i = run->plan->buffers[id].bytes; i < room_for(run, id); ++i)
            require(((uint8_t *)run->addresses[id])[i] == 0xFF);
        free(run->addresses[id]);
    }
    plan_destroy(run->plan);
}

struct view run_view(const struct run *run, buffer_id id)
{
    return id ? tensor_view(run->plan->buffers[id].tensor, run->addresses[id]) : (struct view){0};
}

struct view run_operand(const struct run *run, int slot)
{
    return run_view(run, run->plan->parts[0]->buffers[slot]);
}

/* The kernel's own code, a thread at a time. */
static void retile_on_host(const struct launch *launch, const struct view *views)
{
    const int64_t a_blocks = launch->arguments[4].integer;
    for (int64_t block = 0; block < launch->blocks; ++block) {
        const int side = block >= a_blocks;
        for (int thread = 0; thread < launch->threads; ++thread) {
            struct scale_line line;
            const int64_t place =
                make_scale_line(&views[side], block - side * a_blocks, thread, &line);
            if (place >= 0)
                ((struct scale_line *)views[2 + side].data)[place] = line;
        }
    }
    write_coefficients(&views[0], &views[1], views[0].tensor.format.element,
                       (float *)views[5].data);
}

static float scale_of(const struct view *packed, int64_t row, int64_t col)
{
    const struct layout layout = packed->layout;
    const uint8_t *scale = packed->data + layout.scales +
                           row / block_rows(packed->tensor) * layout.scale_row_stride +
                           col / block_cols(packed->tensor) * layout.scale_col_stride;
    const enum blocking blocking = packed->tensor.format.blocking;
    return blocking == PER_1X16   ? code_value(E4M3, *scale)
           : blocking == PER_1X32 ? e8m0_value(*scale)
                                  : *(const float *)scale;
}

static void decode_on_host(const struct view *packed, const struct view *plain, bool is_scaled)
{
    const enum element element = packed->tensor.format.element;
    for (int64_t row = 0; row < plain->tensor.rows; ++row)
        for (int64_t col = 0; col < plain->tensor.cols; ++col)
            set_element(plain->data, false, row * plain->tensor.cols + col,
                        code_at(packed->data + row * packed->layout.pitch, element, col) *
                            (is_scaled ? scale_of(packed, row, col) : 1));
}

static int64_t macro_of(const struct kernel *kernel, const char *name)
{
    const struct macro *macro = kernel->macros;
    while (strcmp(macro->name, name) != 0)
        require((++macro)->name);
    return macro->value;
}

static void scale_sums_on_host(const struct view *views)
{
    const struct view *bias = &views[3], *addend = &views[4], *c = &views[5];
    const bool is_f32 = c->tensor.format.element == F32;
    const int64_t cols = c->tensor.cols;
    for (int64_t i = 0; i < c->tensor.rows * cols; ++i)
        set_element(c->data, is_f32, i,
                    element_at(views[0].data, true, i) * scale_of(&views[1], i / cols, 0) *
                            scale_of(&views[2], i % cols, 0) +
                        (bias->data ? element_at(bias->data, false, i % cols) : 0) +
                        (addend->data ? element_at(addend->data, false, i) : 0) +
                        (is_f32 ? element_at(c->data, true, i) : 0));
}

static void launch_on_host(const struct run *run, const struct launch *launch)
{
    struct view views[MAX_ARGUMENTS];
    for (int i = 0; i < MAX_ARGUMENTS; ++i)
        views[i] = run_view(run, launch->arguments[i].buffer);
    if (strcmp(launch->kernel.entry, "retile_scales") == 0) {
        retile_on_host(launch, views);
    } else if (strcmp(launch->kernel.entry, "scale_sums") == 0) {
        scale_sums_on_host(views);
    } else if (strcmp(launch->kernel.entry, "dequantize") == 0) {
        decode_on_host(&views[0], &views[1], macro_of(&launch->kernel, "ST_BLOCKING") != UNSCALED);
    } else {
        assert_string_equal(launch->kernel.entry, "gemm_decode");
        decode_on_host(&views[0], &views[2], true);
        decode_on_host(&views[1], &views[3], true);
        write_coefficients(&views[0], &views[1], views[0].tensor.format.element,
                           (float *)views[5].data);
    }
}

static void run_on(struct machine *machine, const struct run *run, int first, int count,
                   void *const *addresses)
{
    struct plan excerpt = *run->plan;
    excerpt.device = machine->device;
    excerpt.steps += first;
    excerpt.step_count = count;
    struct program *program = program_load(&excerpt, machine, &error);
    expect(program && program_run(program, 0, count, addresses, machine->stream, &error) &&
           machine_wait(machine, &error));
    program_unload(program);
}

/* Its buffers go there and back, with their guards. */
static void launch_on_gpu(const struct run *run, int index)
{
    const struct argument *arguments = run->plan->steps[index].launch.arguments;
    void *copies[MOST_BUFFERS] = {0};
    for (int i = 0; i < MAX_ARGUMENTS; ++i) {
        const buffer_id id = arguments[i].buffer;
        if (!id || copies[id])
            continue;
        copies[id] = machine_allocate(bench_gpu, room_for(run, id), &error);
        expect(copies[id] && machine_upload(bench_gpu, copies[id], run->addresses[id],
                                            room_for(run, id), &error));
    }
    run_on(bench_gpu, run, index, 1, copies);
    for (buffer_id id = 1; id < MOST_BUFFERS; ++id) {
        expect(!copies[id] || machine_download(bench_gpu, run->addresses[id], copies[id],
                                               room_for(run, id), &error));
        machine_release(bench_gpu, copies[id]);
    }
}

static void call_on_host(const struct run *run, const struct step *step)
{
    const struct library *library = step->call.library;
    struct machine card = {.device = run->plan->device};
    struct view views[MAX_OPERANDS];
    for (int slot = 0; slot < MAX_OPERANDS; ++slot)
        views[slot] = run_view(run, step->call.buffers[slot]);
    stand_in_card = (struct stand_in_card){real_capability(&card.device), views};

    void *handle;
    expect(library->open(run->plan->parts[0], &card, &handle, &error) &&
           library->run(run->plan->parts[0], FORWARD, &card, handle, views, NULL, &error));
    library->close(handle);
    stand_in_card.memory = NULL;
}

void run_steps(const struct run *run)
{
    const struct plan *plan = run->plan;
    if (!is_gpu(&plan->device)) {
        struct machine *cpu = machine_open(CPU_ORDINAL, &error);
        require(cpu);
        run_on(cpu, run, 0, plan->step_count, run->addresses);
        machine_close(cpu);
        return;
    }
    for (int index = 0; index < plan->step_count; ++index) {
        const struct step *step = &plan->steps[index];
        if (step->part != 0)
            continue;
        if (step->is_call)
            call_on_host(run, step);
        else if (bench_gpu)
            launch_on_gpu(run, index);
        else
            launch_on_host(run, &step->launch);
    }
}

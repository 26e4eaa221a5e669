#include "reference/launch.h"

#include "core/loader.h"
#include "reference/sources.h"

struct kernel pass_kernel(const char *source, const char *entry)
{
    return (struct kernel){.source = source, .entry = entry, .exact_math = true};
}

/* The kernels of passes.cu all share one compilation. */
static struct kernel reference_kernel(const char *entry)
{
    return pass_kernel(PRIMITIVES_SOURCE, entry);
}

bool launch_pass(struct machine *machine, const char *source, const char *entry, void *pass,
                 int down, int across, struct error *error)
{
    if (down == 0 || across == 0)
        return true;
    const struct kernel kernel = pass_kernel(source, entry);
    const int width = pass_tile_width(across);
    const int64_t blocks = ceil_div(down, PASS_THREADS / width) * ceil_div(across, width);
    return machine_launch(machine, &kernel, blocks, PASS_THREADS, (void *[]){pass, &down, &across},
                          error);
}

#define DEFINE_PASS(name) PASS_RUNNER(name, PRIMITIVES_SOURCE)
PASSES(DEFINE_PASS)

/* CBLAS's interface is a standard, so building needs no header of it. */
enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IS = 111, CBLAS_TRANSPOSED = 112 };

static struct {
    void (*cblas_sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                        const float *a, int a_pitch, const float *b, int b_pitch, float beta,
                        float *c, int c_pitch);
} blas;

static struct shared_library blas_library = {
    .title = "OpenBLAS",
    .remedy = "multiplying on the CPU needs it: install libopenblas0",
    .files = {"libopenblas.so.0", "libopenblas.so"},
    .symbols = (const struct symbol[]){TABLE_SYMBOL(blas, cblas_sgemm){0}},
};

bool blas_open(struct error *error)
{
    return shared_library_open(&blas_library, error);
}

bool run_matmul(struct machine *machine, struct matmul matmul, struct error *error)
{
    if (is_gpu(&machine->device)) {
        const struct kernel kernel = reference_kernel("reference_matmul");
        const int64_t blocks =
            ceil_div(matmul.rows, MATMUL_TILE) * ceil_div(matmul.cols, MATMUL_TILE);
        return machine_launch(machine, &kernel, blocks, MATMUL_THREADS, (void *[]){&matmul}, error);
    }
    if (!blas_open(error))
        return false;
    blas.cblas_sgemm(CBLAS_ROW_MAJOR, CBLAS_AS_IS, CBLAS_TRANSPOSED, matmul.rows, matmul.cols,
                     matmul.depth * STRIP, matmul.scale, (const float *)matmul.a.strips,
                     matmul.a.across * STRIP, (const float *)matmul.b.strips,
                     matmul.b.across * STRIP, matmul.adds ? 1.0f : 0.0f, (float *)matmul.c.strips,
                     matmul.c.across * STRIP);
    return true;
}

bool run_matmuls(struct machine *machine, const struct matmul *list, int count, int most_cols,
                 struct error *error)
{
    if (is_gpu(&machine->device)) {
        const struct kernel kernel = reference_kernel("reference_matmuls");
        int tiles_across = (int)ceil_div(most_cols, MATMUL_TILE);
        return machine_launch(machine, &kernel, (int64_t)count * tiles_across, MATMUL_THREADS,
                              (void *[]){(void *)&list, &tiles_across}, error);
    }
    for (int i = 0; i < count; ++i)
        if (list[i].rows > 0 && !run_matmul(machine, list[i], error))
            return false;
    return true;
}

/* A reference's results depend neither on the size of its slabs nor on the machine. */
#include <stdlib.h>
#include <string.h>

#include "../core/gpu.h"
#include "rig.h"

enum { SMALL_SIDE = 128, LARGE_SIDE = 1024 };

#define QUANTIZE "quantize rows=300 cols=259 transposed=true "
#define GEMM "gemm m=257 n=129 k=300 "

static const char *const problems[] = {
    "norm tokens=300 hidden=141 residual=true precision=bf16",
    "norm tokens=300 hidden=141 pass=fwd transposed=true precision=fp8 scaling=row",
    "norm tokens=300 hidden=141 pass=fwd transposed=true precision=nvfp4 normalization=rmsnorm",
    QUANTIZE "precision=fp8 scaling=tensor role=gradient",
    QUANTIZE "precision=fp8 scaling=delayed margin=2 amax_history=3",
    QUANTIZE "precision=fp8 scaling=row",
    QUANTIZE "precision=fp8 scaling=block",
    QUANTIZE "precision=fp8 scaling=block role=weight",
    QUANTIZE "precision=fp8 scaling=mx",
    QUANTIZE "precision=nvfp4",
    QUANTIZE "precision=nvfp4 stochastic_rounding=true hadamard=true weight_2d=true",
    "quantize rows=1 cols=129 transposed=true precision=nvfp4 hadamard=true",
    GEMM "precision=bf16 layout=tn",
    GEMM "precision=fp8 scaling=row layout=nn",
    GEMM "precision=fp8 scaling=block",
    GEMM "precision=nvfp4 layout=tn",
    "gemm m=1 n=1 k=1 precision=bf16",
    "linear tokens=130 in_features=257 out_features=140 precision=bf16",
    "linear tokens=130 in_features=257 out_features=140 precision=bf16 accumulate=true",
    "lm_loss tokens=130 hidden=140 vocab=150 precision=bf16 frozen=false",
};

static void compute_all(struct rig *rig)
{
    rig_compute(rig, SETUP);
    rig_compute(rig, FORWARD);
    if (rig->candidate.problem.pass != PASS_FWD)
        rig_compute(rig, BACKWARD);
}

/* Sums are taken in another order, so a rounded one may land on its neighbour. */
static void assert_close(struct tensor tensor, void *first, void *second)
{
    const struct view a = tensor_view(tensor, first), b = tensor_view(tensor, second);
    const float relative = tensor.format.element == BF16 ? 0x1p-7f : 0x1p-16f;
    for (int row = 0; row < tensor.rows; ++row) {
        for (int col = 0; col < tensor.cols; ++col) {
            const float wanted = read_element(&a, row, col), got = read_element(&b, row, col);
            assert_true(fabsf(got - wanted) <= relative * fabsf(wanted) + 1e-3f);
        }
    }
}

static void assert_same_operands(const struct rig *first, const struct rig *second)
{
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const struct operand *operand = &first->plan->parts[0]->operands[i];
        if (!first->views[i].data)
            continue;
        void *a = rig_download(first, i), *b = rig_download(second, i);
        if ((operand->kind == OUTPUT || operand->accumulates) && !is_packed(operand->tensor.format))
            assert_close(operand->tensor, a, b);
        else
            assert_int_equal(memcmp(a, b, (size_t)first->views[i].layout.bytes), 0);
        free(a);
        free(b);
    }
}

/* What was stored passes the checker, with floors and without, on the same machine. */
static void assert_accepted(const struct rig *rig, const struct rig *fresh)
{
    struct view before[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; ++i)
        before[i] = (rig->plan->parts[0]->operands[i].kind == STATE ? fresh : rig)->views[i];
    for (int floors = 0; floors < 2; ++floors) {
        const struct comparison comparison = {rig->plan->parts[0], FORWARD, before, rig->views,
                                              .floors = floors};
        struct finding findings[MAX_OPERANDS];
        struct error error;
        assert_done(checker_compare(&rig->checker, &comparison, findings, &error), error);
        int64_t elements = 0;
        for (int i = 0; i < MAX_OPERANDS; ++i) {
            assert_string_equal(findings[i].mismatch, "");
            assert_true(findings[i].worst <= 0x1p-8 && findings[i].error <= 0x1p-8);
            elements += findings[i].elements;
        }
        assert_true(elements > 0);
    }
}

static void assert_small_slabs_agree(struct machine *cpu, struct machine *machine)
{
    for (size_t i = 0; i < COUNT_OF(problems); ++i) {
        print_message("%s\n", problems[i]);
        struct rig large, small, fresh;
        rig_open(&large, cpu, problems[i], "outliers", LARGE_SIDE);
        rig_open(&small, machine, problems[i], "outliers", SMALL_SIDE);
        rig_open(&fresh, machine, problems[i], "outliers", SMALL_SIDE);
        compute_all(&large);
        compute_all(&small);
        rig_compute(&fresh, SETUP);
        assert_same_operands(&large, &small);
        assert_accepted(&small, &fresh);
        rig_close(&large);
        rig_close(&small);
        rig_close(&fresh);
    }
}

static void small_slabs_agree_with_large(void **state)
{
    assert_small_slabs_agree(*state, *state);
}

static void a_gpu_agrees_with_the_cpu(void **state)
{
    struct machine *gpu = open_gpu_or_skip();
    assert_small_slabs_agree(*state, gpu);
    machine_close(gpu);
}

/* What reference_matmul does, with a block's threads taking turns between its barriers. */
static void run_block(const struct matmul *matmul, int first_row, int first_col)
{
    static struct panel a, b;
    static struct thread_sums sums[MATMUL_THREADS];
    memset(sums, 0, sizeof sums);
    for (int step = 0; step < matmul->depth; ++step) {
        for (int thread = 0; thread < MATMUL_THREADS; ++thread) {
            stage_panel(&a, matmul->a, first_row, matmul->rows, step, thread);
            stage_panel(&b, matmul->b, first_col, matmul->cols, step, thread);
        }
        for (int thread = 0; thread < MATMUL_THREADS; ++thread)
            for (int k = 0; k < STRIP; ++k)
                multiply_panels(&sums[thread], &a, &b, k, thread);
    }
    for (int thread = 0; thread < MATMUL_THREADS; ++thread)
        for (int i = 0; i < 8; ++i)
            write_sums(matmul, &sums[thread], i, first_row, first_col, thread);
}

/* Small integers, whose sums are exact in any order. A spare row shows stray writes. */
static struct slab integer_slab(int rows, int cols, uint64_t seed)
{
    const int across = (int)ceil_div(cols, STRIP), strips = (rows + 1) * across;
    const struct slab slab = {calloc((size_t)strips, sizeof(struct strip)), across};
    assert_non_null(slab.strips);
    for (int i = 0; i < strips * STRIP; ++i)
        slab.strips[i / STRIP].values[i % STRIP] = (float)(mix64(seed << 32 | (uint64_t)i) % 9) - 4;
    return slab;
}

static void the_gpu_product_indexes_as_blas_does(void **state)
{
    const int sizes[][3] = {
        {1, 1, 16}, {128, 128, 32}, {129, 257, 48}, {67, 130, 16}, {260, 3, 64}};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); ++i) {
        const int m = sizes[i / 2][0], n = sizes[i / 2][1], k = sizes[i / 2][2];
        const struct matmul ours = {integer_slab(m, k, 1),
                                    integer_slab(n, k, 2),
                                    integer_slab(m, n, 3),
                                    m,
                                    n,
                                    (int)ceil_div(k, STRIP),
                                    0.5f,
                                    i % 2};
        const struct slab wanted = integer_slab(m, n, 3);
        const struct matmul blas = {ours.a, ours.b,     wanted,     m,
                                    n,      ours.depth, ours.scale, ours.adds};
        struct error error;
        assert_done(run_matmul(*state, blas, &error), error);
        for (int row = 0; row < m; row += MATMUL_TILE)
            for (int col = 0; col < n; col += MATMUL_TILE)
                run_block(&ours, row, col);

        for (int row = 0; row <= m; ++row)
            for (int col = 0; col < n; ++col)
                assert_true(strip_at(ours.c, row, col / STRIP)->values[col % STRIP] ==
                            strip_at(wanted, row, col / STRIP)->values[col % STRIP]);
        free(ours.a.strips);
        free(ours.b.strips);
        free(ours.c.strips);
        free(wanted.strips);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_slabs_agree_with_large),
        cmocka_unit_test(a_gpu_agrees_with_the_cpu),
        cmocka_unit_test(the_gpu_product_indexes_as_blas_does),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_machine);
}

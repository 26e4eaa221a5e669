#include "ops/gemm/cublaslt_algorithm.h"

#include <string.h>

#include "core/portable.h"
#include "core/text.h"

enum { ID, TILE, STAGES, SPLIT_K, REDUCTION, SWIZZLE, OPTION, INNER_SHAPE, CLUSTER, SETTING_COUNT };

/* Each is read and written as the low bytes of an int32_t. */
static const struct {
    cublasLtMatmulAlgoConfigAttributes_t attribute;
    size_t bytes;
} settings[SETTING_COUNT] = {
    [ID] = {CUBLASLT_ALGO_CONFIG_ID, 4},
    [TILE] = {CUBLASLT_ALGO_CONFIG_TILE_ID, 4},
    [STAGES] = {CUBLASLT_ALGO_CONFIG_STAGES_ID, 4},
    [SPLIT_K] = {CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 4},
    [REDUCTION] = {CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, 4},
    [SWIZZLE] = {CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, 4},
    [OPTION] = {CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, 4},
    [INNER_SHAPE] = {CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, 2},
    [CLUSTER] = {CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, 2},
};

void algorithm_name(const cublasLtMatmulAlgo_t *algorithm, char *name, size_t capacity)
{
    name[0] = '\0';
    for (int i = 0; i < SETTING_COUNT; ++i) {
        int32_t value = 0;
        cublaslt.cublasLtMatmulAlgoConfigGetAttribute(algorithm, settings[i].attribute, &value,
                                                      settings[i].bytes, &(size_t){0});
        text_append(name, capacity, "%s%d", i == 0 ? "" : "/", value);
    }
}

static bool read_name(const char *name, int32_t values[SETTING_COUNT])
{
    for (int i = 0; i < SETTING_COUNT; ++i) {
        const int length = (int)strcspn(name, "/");
        char digits[32] = "";
        text_append(digits, sizeof digits, "%.*s", length, name);
        int64_t value;
        if (!parse_integer(digits, &value) || name[length] != (i + 1 < SETTING_COUNT ? '/' : '\0'))
            return false;
        values[i] = settings[i].bytes == 2 ? (uint16_t)value : (int32_t)value;
        if (values[i] != value)
            return false;
        name += length + 1;
    }
    return true;
}

struct matrix {
    cudaDataType_t type;
    int64_t pitch; /* in bytes */
};

static struct matrix read_layout(cublasLtMatrixLayout_t layout)
{
    uint32_t type = 0;
    int64_t stride = 0;
    cublaslt.cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_TYPE, &type,
                                              sizeof type, &(size_t){0});
    cublaslt.cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_LD, &stride,
                                              sizeof stride, &(size_t){0});
    const int bits = type == CUDA_R_32F       ? 32
                     : type == CUDA_R_16BF    ? 16
                     : type == CUDA_R_4F_E2M1 ? 4
                                              : 8;
    return (struct matrix){(cudaDataType_t)type, stride * bits / 8};
}

enum { MATRIX_COUNT = 4 };

/* The library's own check never sees the pointers. */
static bool check_alignment(const cublasLtMatmulAlgo_t *algorithm,
                            const struct matrix matrices[MATRIX_COUNT], size_t of_pointers,
                            struct error *error)
{
    static const cublasLtMatmulAlgoCapAttributes_t needs[MATRIX_COUNT] = {
        CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES};
    for (int i = 0; i < MATRIX_COUNT; ++i) {
        uint32_t bytes = 0;
        cublaslt.cublasLtMatmulAlgoCapGetAttribute(algorithm, needs[i], &bytes, sizeof bytes,
                                                   &(size_t){0});
        if (bytes > 0 && (of_pointers % bytes != 0 || matrices[i].pitch % bytes != 0))
            return fail(error, UNSUPPORTED, "it needs rows that start on multiples of %u bytes",
                        bytes);
    }
    return true;
}

static bool build(const int32_t values[SETTING_COUNT], const struct product *product,
                  cublasLtMatmulAlgo_t *algorithm, struct error *error)
{
    if (values[REDUCTION] & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)
        return fail(error, UNSUPPORTED, "its partial sums would not stay in f32");
    const struct matrix matrices[MATRIX_COUNT] = {read_layout(product->a), read_layout(product->b),
                                                  read_layout(product->c), read_layout(product->d)};
    if (!CUBLASLT_CALL(error, cublasLtMatmulAlgoInit, product->handle, CUBLAS_COMPUTE_32F,
                       CUDA_R_32F, matrices[0].type, matrices[1].type, matrices[2].type,
                       matrices[3].type, values[ID], algorithm))
        return false;
    for (int i = ID + 1; i < SETTING_COUNT; ++i)
        if (!CUBLASLT_CALL(error, cublasLtMatmulAlgoConfigSetAttribute, algorithm,
                           settings[i].attribute, &values[i], settings[i].bytes))
            return false;

    cublasLtMatmulHeuristicResult_t result = {0};
    if (!CUBLASLT_CALL(error, cublasLtMatmulAlgoCheck, product->handle, product->operation,
                       product->a, product->b, product->c, product->d, algorithm, &result))
        return false;
    if (result.workspaceSize > product->workspace_bytes)
        return fail(error, UNSUPPORTED, "it needs a workspace of %zu bytes, and has %zu",
                    result.workspaceSize, product->workspace_bytes);
    return check_alignment(algorithm, matrices, product->alignment, error);
}

bool algorithm_build(const char *name, const struct product *product,
                     cublasLtMatmulAlgo_t *algorithm, struct error *error)
{
    int32_t values[SETTING_COUNT];
    if (!read_name(name, values))
        return fail(error, UNSUPPORTED, "algorithm=%s is not %d whole numbers with slashes between",
                    name, SETTING_COUNT);
    if (build(values, product, algorithm, error))
        return true;
    error->status = UNSUPPORTED;
    return fail_within(error, "cuBLASLt cannot use algorithm=%s here", name);
}

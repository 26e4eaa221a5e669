#include "stand_in.h"

#include <math.h>

#include "../core/unit.h"
#include "cuda/cublaslt.h"
#include "reference/formats.h"
#include "stand_in_factors.h"

struct stand_in_card stand_in_card;
int stand_in_calls;
cublasLtMatmulAlgo_t stand_in_algorithm;

#define READERS(X)                                                                                 \
    X(cublasLtMatmulDescGetAttribute)                                                              \
    X(cublasLtMatrixLayoutGetAttribute) X(cublasLtMatmulAlgoConfigGetAttribute)

static struct {
    READERS(FUNCTION_POINTER)
} readers;

#define SYMBOL(name) TABLE_SYMBOL(readers, name)

static struct shared_library library = {
    .title = "cuBLASLt",
    .files = {TOOLKIT_SONAME("libcublasLt")},
    .in_toolkit = true,
    .symbols = (const struct symbol[]){READERS(SYMBOL){0}},
};

#define READ(reader, from, attribute, into)                                                        \
    require(readers.reader(from, attribute, &(into), sizeof(into), &(size_t){0}) == 0)
#define READ_LAYOUT(name, into)                                                                    \
    READ(cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_##name, into)
#define READ_OPERATION(name, into)                                                                 \
    READ(cublasLtMatmulDescGetAttribute, operation, CUBLASLT_MATMUL_DESC_##name, into)

float element_at(const void *data, bool is_f32, int64_t index)
{
    return is_f32 ? ((const float *)data)[index] : bf16_value(((const uint16_t *)data)[index]);
}

void set_element(void *data, bool is_f32, int64_t index, float value)
{
    if (is_f32)
        ((float *)data)[index] = value;
    else
        ((uint16_t *)data)[index] = bf16_code(value);
}

float code_at(const void *data, enum element element, int64_t index)
{
    const uint8_t *bytes = data;
    if (element == BF16)
        return element_at(data, false, index);
    return code_value(element,
                      element == E2M1 ? bytes[index / 2] >> index % 2 * 4 & 0xF : bytes[index]);
}

/* After any transposition. */
struct matrix {
    const void *data;
    int32_t type;
    int64_t rows, cols, row_stride, col_stride;
};

static struct matrix read_matrix(const void *data, cublasLtMatrixLayout_t layout, int32_t transpose)
{
    int32_t type;
    int64_t rows, cols, leading;
    READ_LAYOUT(TYPE, type);
    READ_LAYOUT(ROWS, rows);
    READ_LAYOUT(COLS, cols);
    READ_LAYOUT(LD, leading);
    if (transpose == CUBLAS_OP_T)
        return (struct matrix){data, type, cols, rows, leading, 1};
    return (struct matrix){data, type, rows, cols, 1, leading};
}

static float at(const struct matrix *matrix, int64_t row, int64_t col)
{
    return element_at(matrix->data, matrix->type == CUDA_R_32F,
                      row * matrix->row_stride + col * matrix->col_stride);
}

static void check_pointer_mode(cublasLtMatmulDesc_t operation, const void *coefficient)
{
    int32_t mode;
    READ_OPERATION(POINTER_MODE, mode);
    bool is_on_card = false;
    for (int i = 0; stand_in_card.memory && i < MAX_OPERANDS; ++i)
        is_on_card |= (uintptr_t)coefficient - (uintptr_t)stand_in_card.memory[i].data <
                      (uintptr_t)stand_in_card.memory[i].layout.bytes;
    require(mode == (is_on_card ? CUBLASLT_POINTER_MODE_DEVICE : CUBLASLT_POINTER_MODE_HOST));
}

/* Checks op(A) and op(B), and gives both with k contiguous. */
static void read_factors(cublasLtMatmulDesc_t operation, const struct matrix *a,
                         const struct matrix *b, float *values[2])
{
    struct given_factor left = {a->data, .type = a->type, .outer = a->rows,
                                a->cols, a->row_stride,   a->col_stride};
    struct given_factor right = {b->data, .type = b->type, .outer = b->cols,
                                 b->rows, b->col_stride,   b->row_stride};
    READ_OPERATION(A_SCALE_MODE, left.scale_mode);
    READ_OPERATION(A_SCALE_POINTER, left.scales);
    READ_OPERATION(B_SCALE_MODE, right.scale_mode);
    READ_OPERATION(B_SCALE_POINTER, right.scales);
    check_factors(&left, &right, stand_in_card.capability);
    values[0] = read_factor(&left);
    values[1] = read_factor(&right);
}

struct epilogue {
    uint32_t kind;
    void *bias, *aux;
    int64_t aux_leading;
};

static double gelu(double z)
{
    return 0.5 * z * (1 + tanh(0.79788456 * z * (1 + 0.044715 * z * z)));
}

static double finish(const struct epilogue *epilogue, float value, int64_t row, int64_t col)
{
    const int64_t place = row + col * epilogue->aux_leading;
    if (epilogue->kind & CUBLASLT_EPILOGUE_BIAS)
        value += element_at(epilogue->bias, false, row);
    switch (epilogue->kind & ~CUBLASLT_EPILOGUE_BIAS) {
    case CUBLASLT_EPILOGUE_RELU:
        return fmaxf(value, 0);
    case CUBLASLT_EPILOGUE_GELU_AUX:
        set_element(epilogue->aux, false, place, value);
        return gelu(value);
    case CUBLASLT_EPILOGUE_GELU:
        return gelu(value);
    case CUBLASLT_EPILOGUE_DGELU: {
        const double z = element_at(epilogue->aux, false, place), step = 1e-5;
        return value * (gelu(z + step) - gelu(z - step)) / (2 * step);
    }
    default:
        return value;
    }
}

static cublasStatus_t multiply(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                               const void *alpha, const void *a_data,
                               cublasLtMatrixLayout_t a_layout, const void *b_data,
                               cublasLtMatrixLayout_t b_layout, const void *beta,
                               const void *c_data, cublasLtMatrixLayout_t c_layout, void *d_data,
                               cublasLtMatrixLayout_t d_layout,
                               const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                               size_t workspace_bytes, cudaStream_t stream)
{
    (void)handle, (void)workspace, (void)workspace_bytes, (void)stream;
    stand_in_algorithm = *algorithm;
    int32_t transpose_a, transpose_b;
    struct epilogue epilogue;
    READ_OPERATION(TRANSA, transpose_a);
    READ_OPERATION(TRANSB, transpose_b);
    READ_OPERATION(EPILOGUE, epilogue.kind);
    READ_OPERATION(BIAS_POINTER, epilogue.bias);
    READ_OPERATION(EPILOGUE_AUX_POINTER, epilogue.aux);
    READ_OPERATION(EPILOGUE_AUX_LD, epilogue.aux_leading);
    const struct matrix a = read_matrix(a_data, a_layout, transpose_a);
    const struct matrix b = read_matrix(b_data, b_layout, transpose_b);
    const struct matrix c = read_matrix(c_data, c_layout, CUBLAS_OP_N);
    const struct matrix d = read_matrix(d_data, d_layout, CUBLAS_OP_N);
    require(a.rows == d.rows && a.cols == b.rows && b.cols == d.cols && c.type == d.type);
    check_pointer_mode(operation, alpha);
    check_pointer_mode(operation, beta);
    float *values[2];
    read_factors(operation, &a, &b, values);

    for (int64_t col = 0; col < d.cols; ++col) {
        for (int64_t row = 0; row < d.rows; ++row) {
            float product = 0, sum_of_b = 0;
            for (int64_t inner = 0; inner < a.cols; ++inner) {
                product += values[0][row * a.cols + inner] * values[1][col * a.cols + inner];
                sum_of_b += values[1][col * a.cols + inner];
            }
            float value = *(const float *)alpha * product;
            if (*(const float *)beta != 0)
                value += *(const float *)beta * at(&c, row, col);
            set_element(d_data, d.type == CUDA_R_32F, row + col * d.col_stride,
                        (float)finish(&epilogue, value, row, col));
            if (epilogue.kind == CUBLASLT_EPILOGUE_BGRADB)
                set_element(epilogue.bias, false, col, sum_of_b);
        }
    }
    free(values[0]);
    free(values[1]);
    ++stand_in_calls;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t offer_one(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                cublasLtMatmulPreference_t preference, int most,
                                cublasLtMatmulHeuristicResult_t offers[], int *count)
{
    (void)handle, (void)operation, (void)a, (void)b, (void)c, (void)d, (void)preference, (void)most;
    offers[0] = (cublasLtMatmulHeuristicResult_t){0};
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t start_algorithm(cublasLtHandle_t handle, cublasComputeType_t compute,
                                      cudaDataType_t scale, cudaDataType_t a, cudaDataType_t b,
                                      cudaDataType_t c, cudaDataType_t d, int id,
                                      cublasLtMatmulAlgo_t *algorithm)
{
    (void)handle;
    require(compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F);
    require(a == CUDA_R_16BF && b == CUDA_R_16BF && c == d);
    *algorithm = (cublasLtMatmulAlgo_t){0};
    return id == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

static cublasStatus_t check_algorithm(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                      cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                      cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                      const cublasLtMatmulAlgo_t *algorithm,
                                      cublasLtMatmulHeuristicResult_t *result)
{
    (void)handle, (void)operation, (void)a, (void)b, (void)c, (void)d;
    int32_t tile, splits;
    READ(cublasLtMatmulAlgoConfigGetAttribute, algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID, tile);
    READ(cublasLtMatmulAlgoConfigGetAttribute, algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, splits);
    result->workspaceSize = splits > 1 ? (size_t)splits << 20 : 0;
    return tile < 100 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

static cublasStatus_t ask_for_16_bytes(const cublasLtMatmulAlgo_t *algorithm,
                                       cublasLtMatmulAlgoCapAttributes_t attribute, void *value,
                                       size_t bytes, size_t *written)
{
    (void)algorithm, (void)attribute;
    *(uint32_t *)value = 16;
    *written = bytes;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy_nothing(cublasLtHandle_t handle)
{
    (void)handle;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t create_nothing(cublasLtHandle_t *handle)
{
    *handle = NULL;
    return CUBLAS_STATUS_SUCCESS;
}

void need_the_library(void)
{
    struct error error;
    if (!cublaslt_open(&error) || !shared_library_open(&library, &error)) {
        print_message("%s\n", error.message);
        skip();
    }
    cublaslt.cublasLtCreate = create_nothing;
    cublaslt.cublasLtDestroy = destroy_nothing;
    cublaslt.cublasLtMatmulAlgoGetHeuristic = offer_one;
    cublaslt.cublasLtMatmulAlgoInit = start_algorithm;
    cublaslt.cublasLtMatmulAlgoCheck = check_algorithm;
    cublaslt.cublasLtMatmulAlgoCapGetAttribute = ask_for_16_bytes;
    cublaslt.cublasLtMatmul = multiply;
}

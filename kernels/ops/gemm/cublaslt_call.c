/* A gemm in cuBLASLt's terms. The library is column-major, so it is asked for c^T = b a^T: its A is
 * our b, and its B is our a. */
#include "ops/gemm/cublaslt_call.h"

#include <stdlib.h>
#include <string.h>

#include "core/placement.h"
#include "ops/gemm/coefficients.h"
#include "ops/gemm/cublaslt_algorithm.h"

struct descriptors {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t sides[SIDE_COUNT], addend, c;
};

struct prepared {
    struct matmul matmul;
    cublasLtHandle_t handle;
    cublasLtMatmulAlgo_t algorithm;
    struct factor factors[SIDE_COUNT];
};

#define SET(descriptors, attribute, type, value)                                                   \
    CUBLASLT_CALL(error, cublasLtMatmulDescSetAttribute, &(descriptors)->operation, attribute,     \
                  &(type){value}, sizeof(type))

/* `stride` is in elements. */
static bool describe_matrix(cublasLtMatrixLayoutOpaque_t *matrix, struct tensor tensor,
                            int64_t stride, struct error *error)
{
    static const cudaDataType_t types[] = {
        [BF16] = CUDA_R_16BF,    [F32] = CUDA_R_32F,      [E4M3] = CUDA_R_8F_E4M3,
        [E5M2] = CUDA_R_8F_E5M2, [E2M1] = CUDA_R_4F_E2M1,
    };
    return CUBLASLT_CALL(error, cublasLtMatrixLayoutInit_internal, matrix, sizeof *matrix,
                         types[tensor.format.element], tensor.cols, tensor.rows, stride);
}

static bool has_device_alpha(const struct matmul *matmul)
{
    return matmul->feed == FEED_DECODED ? gemm_decodes(&matmul->problem)
                                        : in_nvfp4(&matmul->problem);
}

/* With alpha on the device and rows that are not 16-byte aligned, cuBLASLt's bias epilogue rounds c
 * twice. There the bias goes in as the matrix that beta adds, with the same row throughout. */
static bool bias_is_addend(const struct matmul *matmul)
{
    const struct gemm_shape *shape = gemm_shape_of(&matmul->problem);
    return shape->bias && !shape->accumulate && !shape->addend && has_device_alpha(matmul) &&
           shape->n % 8 != 0;
}

/* The buffer that beta multiplies. */
static int addend_slot(const struct matmul *matmul)
{
    if (gemm_shape_of(&matmul->problem)->addend)
        return CALL_ADDEND;
    return bias_is_addend(matmul) ? CALL_BIAS : CALL_C;
}

static int32_t scale_mode(enum matmul_feed feed, enum blocking blocking)
{
    static const int32_t of_stored[] = {
        [PER_TENSOR] = CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F,
        [PER_ROW] = CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
        [PER_1X128] = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
        [PER_128X128] = CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F,
    };
    if (feed == FEED_AS_STORED)
        return of_stored[blocking];
    return blocking == PER_1X16 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3
                                : CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
}

static bool describe_side(struct descriptors *descriptors, const struct prepared *prepared,
                          enum side side, const struct view *views, struct error *error)
{
    static const struct {
        cublasLtMatmulDescAttributes_t transpose, scale_mode, scales;
    } attributes[] = {
        [SIDE_A] = {CUBLASLT_MATMUL_DESC_TRANSB, CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
                    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER},
        [SIDE_B] = {CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER},
    };
    const struct factor *factor = &prepared->factors[side];
    const struct format format = factor->tensor.format;
    const bool transposed = factor->k_major == (side == SIDE_B);
    if (!describe_matrix(&descriptors->sides[side], factor->tensor, factor->tensor.cols, error) ||
        !SET(descriptors, attributes[side].transpose, int32_t,
             transposed ? CUBLAS_OP_T : CUBLAS_OP_N))
        return false;
    if (!is_packed(format) || prepared->matmul.leaves_sums)
        return true;

    const enum matmul_feed feed = prepared->matmul.feed;
    const struct view *codes = &views[CALL_A + side];
    void *scales = feed == FEED_RETILED ? views[CALL_A_SCALES + side].data
                                        : codes->data + codes->layout.scales;
    return SET(descriptors, attributes[side].scale_mode, int32_t,
               scale_mode(feed, format.blocking)) &&
           SET(descriptors, attributes[side].scales, void *, scales);
}

/* The library's epilogues combine as bits. A bias and the sums that are a bias's gradient share one
 * pointer. */
static bool describe_epilogue(struct descriptors *descriptors, const struct matmul *matmul,
                              const struct view *views, struct error *error)
{
    static const uint32_t bits[] = {
        [MATMUL_RELU] = CUBLASLT_EPILOGUE_RELU,
        [MATMUL_GELU] = CUBLASLT_EPILOGUE_GELU,
        [MATMUL_GELU_KEEPING_Z] = CUBLASLT_EPILOGUE_GELU_AUX,
        [MATMUL_GELU_DERIVATIVE] = CUBLASLT_EPILOGUE_DGELU,
    };
    const struct gemm_shape *shape = gemm_shape_of(&matmul->problem);
    const bool has_bias = shape->bias && !bias_is_addend(matmul);
    const bool has_z =
        matmul->epilogue == MATMUL_GELU_KEEPING_Z || matmul->epilogue == MATMUL_GELU_DERIVATIVE;
    const uint32_t epilogue = bits[matmul->epilogue] | (has_bias ? CUBLASLT_EPILOGUE_BIAS : 0) |
                              (shape->row_sums ? CUBLASLT_EPILOGUE_BGRADB : 0);

    if (epilogue && !SET(descriptors, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t, epilogue))
        return false;
    if ((has_bias || shape->row_sums) &&
        !SET(descriptors, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void *,
             views[has_bias ? CALL_BIAS : CALL_ROW_SUMS].data))
        return false;
    return !has_z || (SET(descriptors, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, void *,
                          views[CALL_Z].data) &&
                      SET(descriptors, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t, shape->n));
}

/* Describes one section. */
static bool describe(struct descriptors *descriptors, const struct prepared *prepared,
                     const struct view *views, struct error *error)
{
    const struct matmul *matmul = &prepared->matmul;
    const struct gemm_shape *shape = gemm_shape_of(&matmul->problem);
    const struct tensor c = plain_tensor(shape->accumulate || matmul->leaves_sums ? F32 : BF16,
                                         shape->m, shape->n / shape->sections);
    if (!CUBLASLT_CALL(error, cublasLtMatmulDescInit_internal, &descriptors->operation,
                       sizeof descriptors->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
        !describe_side(descriptors, prepared, SIDE_A, views, error) ||
        !describe_side(descriptors, prepared, SIDE_B, views, error) ||
        !describe_matrix(&descriptors->addend, c, bias_is_addend(matmul) ? 0 : shape->n, error) ||
        !describe_matrix(&descriptors->c, c, shape->n, error))
        return false;
    if (gemm_accumulates_fast(&matmul->problem) && matmul->feed == FEED_AS_STORED &&
        !SET(descriptors, CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t, 1))
        return false;
    if (has_device_alpha(matmul) &&
        !SET(descriptors, CUBLASLT_MATMUL_DESC_POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE))
        return false;
    return describe_epilogue(descriptors, matmul, views, error);
}

static void name_algorithm(const cublasLtMatmulAlgo_t *algorithm, struct cublaslt_tuning *tuning)
{
    *tuning = (struct cublaslt_tuning){0};
    algorithm_name(algorithm, tuning->algorithm, sizeof tuning->algorithm);
}

static bool start_handle(struct prepared *prepared, const struct matmul *matmul,
                         struct error *error)
{
    prepared->matmul = *matmul;
    struct gemm_shape *shape = (struct gemm_shape *)&prepared->matmul.problem.shape;
    if (matmul->leaves_sums)
        shape->bias = shape->addend = shape->accumulate = false;
    for (enum side side = SIDE_A; side < SIDE_COUNT; ++side)
        prepared->factors[side] = matmul_describe_factor(matmul, side);
    prepared->factors[SIDE_B].tensor.rows /= shape->sections;
    return cublaslt_open(error) && CUBLASLT_CALL(error, cublasLtCreate, &prepared->handle);
}

#define PREFER(preference, attribute, type, value)                                                 \
    CUBLASLT_CALL(error, cublasLtMatmulPreferenceSetAttribute, preference,                         \
                  CUBLASLT_MATMUL_PREF_##attribute, &(type){value}, sizeof(type))

/* Sections start a multiple of 8 elements into their buffers. */
static uint32_t pointer_alignment(const struct gemm_shape *shape)
{
    return shape->sections > 1 ? 16 : BUFFER_ALIGNMENT;
}

/* Partial sums of a split k must stay in f32, as everywhere else. */
static bool describe_preference(cublasLtMatmulPreferenceOpaque_t *preference,
                                const struct gemm_shape *shape, struct error *error)
{
    const uint32_t alignment = pointer_alignment(shape);
    return CUBLASLT_CALL(error, cublasLtMatmulPreferenceInit_internal, preference,
                         sizeof *preference) &&
           PREFER(preference, MAX_WORKSPACE_BYTES, uint64_t, CUBLASLT_WORKSPACE_BYTES) &&
           PREFER(preference, REDUCTION_SCHEME_MASK, uint32_t,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) &&
           PREFER(preference, MIN_ALIGNMENT_A_BYTES, uint32_t, alignment) &&
           PREFER(preference, MIN_ALIGNMENT_C_BYTES, uint32_t, alignment) &&
           PREFER(preference, MIN_ALIGNMENT_D_BYTES, uint32_t, alignment);
}

/* Before a launch the library looks at the pointers' alignment, and never through them. */
static bool describe_unbound(struct descriptors *descriptors, const struct prepared *prepared,
                             struct error *error)
{
    static _Alignas(BUFFER_ALIGNMENT) uint8_t somewhere[BUFFER_ALIGNMENT];
    struct view views[CALL_WORKSPACE];
    for (size_t slot = 0; slot < COUNT_OF(views); ++slot)
        views[slot] = (struct view){.data = somewhere};
    return describe(descriptors, prepared, views, error);
}

static bool ask_heuristic(const struct prepared *prepared,
                          cublasLtMatmulHeuristicResult_t offers[MAX_LISTED_TUNINGS], int *count,
                          struct error *error)
{
    struct descriptors descriptors;
    cublasLtMatmulPreferenceOpaque_t preference;
    if (!describe_unbound(&descriptors, prepared, error) ||
        !describe_preference(&preference, gemm_shape_of(&prepared->matmul.problem), error))
        return false;

    const cublasStatus_t result = cublaslt.cublasLtMatmulAlgoGetHeuristic(
        prepared->handle, &descriptors.operation, &descriptors.sides[SIDE_B],
        &descriptors.sides[SIDE_A], &descriptors.addend, &descriptors.c, &preference,
        MAX_LISTED_TUNINGS, offers, count);
    if (result == CUBLAS_STATUS_NOT_SUPPORTED || (result == CUBLAS_STATUS_SUCCESS && *count == 0))
        return fail(error, UNSUPPORTED, "cuBLASLt offers no algorithm for this size and recipe");
    return cublaslt_check(result, "cublasLtMatmulAlgoGetHeuristic", error);
}

bool matmul_list_algorithms(const struct matmul *matmul, union settings tunings[MAX_LISTED_TUNINGS],
                            int *count, struct error *error)
{
    struct prepared prepared;
    if (!start_handle(&prepared, matmul, error))
        return false;
    cublasLtMatmulHeuristicResult_t offers[MAX_LISTED_TUNINGS];
    const bool offered = ask_heuristic(&prepared, offers, count, error);
    for (int i = 0; offered && i < *count; ++i) {
        tunings[i] = (union settings){0};
        name_algorithm(&offers[i].algo, (struct cublaslt_tuning *)&tunings[i]);
    }
    cublaslt.cublasLtDestroy(prepared.handle);
    return offered;
}

static bool build_algorithm(struct prepared *prepared, const char *name, struct error *error)
{
    struct descriptors descriptors;
    const struct product product = {
        .handle = prepared->handle,
        .operation = &descriptors.operation,
        .a = &descriptors.sides[SIDE_B],
        .b = &descriptors.sides[SIDE_A],
        .c = &descriptors.addend,
        .d = &descriptors.c,
        .alignment = pointer_alignment(gemm_shape_of(&prepared->matmul.problem)),
        .workspace_bytes = CUBLASLT_WORKSPACE_BYTES,
    };
    return describe_unbound(&descriptors, prepared, error) &&
           algorithm_build(name, &product, &prepared->algorithm, error);
}

/* The heuristic's offer of that name, or its first for an empty one. */
static bool take_offer(struct prepared *prepared, const char *wanted, struct error *error)
{
    cublasLtMatmulHeuristicResult_t offers[MAX_LISTED_TUNINGS];
    int count = 0;
    if (!ask_heuristic(prepared, offers, &count, error))
        return false;
    for (int i = 0; i < count; ++i) {
        struct cublaslt_tuning offer;
        name_algorithm(&offers[i].algo, &offer);
        if (!wanted[0] || strcmp(offer.algorithm, wanted) == 0) {
            prepared->algorithm = offers[i].algo;
            return true;
        }
    }
    return fail(error, UNSUPPORTED, "cuBLASLt does not offer algorithm=%s here", wanted);
}

/* What the heuristic offers is known to work, even where our stricter checks would refuse it. */
static bool find_algorithm(struct prepared *prepared, const union settings *tuning,
                           struct error *error)
{
    const char *name = ((const struct cublaslt_tuning *)tuning)->algorithm;
    if (!*name)
        return take_offer(prepared, name, error);
    return build_algorithm(prepared, name, error) || take_offer(prepared, name, &(struct error){0});
}

bool matmul_version(char text[LIBRARY_VERSION_CAPACITY], struct error *error)
{
    text[0] = '\0';
    if (!cublaslt_open(error))
        return false;
    format_version(cublaslt.cublasLtGetVersion(), text, LIBRARY_VERSION_CAPACITY);
    return true;
}

void matmul_close(void *handle)
{
    struct prepared *prepared = handle;
    if (prepared->handle)
        cublaslt.cublasLtDestroy(prepared->handle);
    free(prepared);
}

bool matmul_open(const struct matmul *matmul, const union settings *tuning, void **handle,
                 struct error *error)
{
    struct prepared *prepared = calloc(1, sizeof *prepared);
    if (!prepared)
        return out_of_host_memory(error);
    if (!start_handle(prepared, matmul, error) || !find_algorithm(prepared, tuning, error)) {
        matmul_close(prepared);
        return false;
    }
    *handle = prepared;
    return true;
}

bool matmul_run(const struct part *part, enum phase phase, struct machine *machine, void *handle,
                const struct view views[MAX_OPERANDS], void *stream, struct error *error)
{
    (void)part, (void)phase, (void)machine;
    const struct prepared *prepared = handle;
    const struct matmul *matmul = &prepared->matmul;
    const struct gemm_shape *shape = gemm_shape_of(&matmul->problem);
    const float on_host[] = {[ALPHA] = (float)shape->alpha, [ZERO] = 0, [ONE] = 1};
    const float *coefficients =
        has_device_alpha(matmul) ? (const float *)views[CALL_COEFFICIENTS].data : on_host;
    const int addend = addend_slot(matmul);
    const float *beta = &coefficients[addend != CALL_C || shape->accumulate ? ONE : ZERO];

    struct descriptors descriptors;
    if (!describe(&descriptors, prepared, views, error))
        return false;
    for (int64_t column = 0; column < shape->n; column += shape->n / shape->sections) {
        const int64_t into_b = column * views[CALL_B].layout.pitch;
        const int64_t into_c = column * element_bits(views[CALL_C].tensor.format.element) / 8;
        if (!CUBLASLT_CALL(
                error, cublasLtMatmul, prepared->handle, &descriptors.operation,
                &coefficients[ALPHA], views[CALL_B].data + into_b, &descriptors.sides[SIDE_B],
                views[CALL_A].data, &descriptors.sides[SIDE_A], beta, views[addend].data + into_c,
                &descriptors.addend, views[CALL_C].data + into_c, &descriptors.c,
                &prepared->algorithm, views[CALL_WORKSPACE].data, CUBLASLT_WORKSPACE_BYTES, stream))
            return false;
    }
    return true;
}

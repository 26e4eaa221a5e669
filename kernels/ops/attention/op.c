#include <stdlib.h>

#include "ops/attention/keys.h"
#include "reference/variant.h"

static void dictate_cu_seqlens(const struct problem *problem, void *contents)
{
    packing_write_starts(attention_packing(problem, false), contents);
}

static struct operand per_head(const struct attention_shape *shape, bool of_keys, const char *name,
                               enum buffer_kind kind, enum phase phase)
{
    const int64_t seq = of_keys ? shape->seq_kv : shape->seq;
    const int64_t heads = of_keys ? shape->kv_heads : shape->heads;
    return (struct operand){
        .name = name,
        .kind = kind,
        .phase = phase,
        .tensor = plain_tensor(BF16, shape->batch * seq, heads * shape->head_dim),
        .role = phase == BACKWARD ? GRADIENT : ACTIVATION,
        .dimensions = {shape->batch, seq, heads, shape->head_dim},
    };
}

static struct operand per_query(const struct attention_shape *shape, const char *name,
                                enum buffer_kind kind)
{
    return (struct operand){
        .name = name,
        .kind = kind,
        .phase = FORWARD,
        .tensor = plain_tensor(F32, shape->batch * shape->heads, shape->seq),
        .strictness = LSE_STRICTNESS,
        .dimensions = {shape->batch, shape->heads, shape->seq},
    };
}

static void describe_packs(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct format format = attention_format(problem, ACTIVATION);
    const int64_t queries = padded_tokens(attention_samples(problem, false));
    const int64_t keys = padded_tokens(attention_samples(problem, true));
    const struct attention_shape *shape = attention_shape_of(problem);
    const int64_t head_dim = round_up(shape->head_dim, HEAD_DIM_MULTIPLE);
    const int64_t q_cols = shape->heads * head_dim, k_cols = shape->kv_heads * head_dim;
    const struct operand packs[] = {
        {.name = "q_packed", SAVED, FORWARD, {format, queries, q_cols}},
        {.name = "k_packed", SAVED, FORWARD, {format, keys, k_cols}},
        {.name = "v_packed", SAVED, FORWARD, {format, keys, k_cols}},
        {.name = "q_t_packed", SAVED, FORWARD, {format, q_cols, queries}},
        {.name = "k_t_packed", SAVED, FORWARD, {format, k_cols, keys}},
    };
    memcpy(&operands[ATTENTION_Q_PACKED], packs, sizeof packs);
}

static const char *const operand_names[] = {
    "q",        "k",        "v",        "cu_seqlens", "o",          "lse",
    "do",       "dq",       "dk",       "dv",         "lse_smooth", "step",
    "q_packed", "k_packed", "v_packed", "q_t_packed", "k_t_packed", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct attention_shape *shape = attention_shape_of(problem);
    operands[ATTENTION_Q] = per_head(shape, false, "q", INPUT, FORWARD);
    operands[ATTENTION_K] = per_head(shape, true, "k", INPUT, FORWARD);
    operands[ATTENTION_V] = per_head(shape, true, "v", INPUT, FORWARD);
    operands[ATTENTION_O] = per_head(shape, false, "o", OUTPUT, FORWARD);
    operands[ATTENTION_LSE] = per_query(shape, "lse", OUTPUT);
    operands[ATTENTION_DO] = per_head(shape, false, "do", INPUT, BACKWARD);
    operands[ATTENTION_DQ] = per_head(shape, false, "dq", OUTPUT, BACKWARD);
    operands[ATTENTION_DK] = per_head(shape, true, "dk", OUTPUT, BACKWARD);
    operands[ATTENTION_DV] = per_head(shape, true, "dv", OUTPUT, BACKWARD);

    operands[ATTENTION_CU_SEQLENS] =
        packing_operand(attention_packing(problem, false), dictate_cu_seqlens);
    if (attention_recipe_of(problem)->smooth_k)
        operands[ATTENTION_LSE_SMOOTH] = per_query(shape, "lse_smooth", SAVED);
    if (attention_dithers(problem, DO_FOR_DP))
        operands[ATTENTION_STEP] =
            (struct operand){.name = "step", STATE, SETUP, plain_tensor(U64, 1, 2), .vector = true};
    if (attention_saves_packs(problem))
        describe_packs(problem, operands);
}

/* Pairs in which the key is at most `reach` places after the query's own. */
static double pairs_within(int64_t queries, int64_t keys, int64_t reach)
{
    /* Query i sees clamp(first + i, 0, keys) of them. */
    const int64_t first = keys - queries + reach + 1;
    const int64_t low = larger(first, 0), high = smaller(first + queries - 1, keys);
    const int64_t beyond = larger(0, first + queries - larger(first, keys + 1));
    return (double)larger(0, high - low + 1) * (double)(low + high) / 2 +
           (double)beyond * (double)keys;
}

static double pairs_of_sample(const struct attention_shape *shape, int64_t queries, int64_t keys)
{
    const int64_t reach = shape->window ? shape->window - 1 : queries + keys;
    return pairs_within(queries, keys, shape->causal ? 0 : reach) -
           pairs_within(queries, keys, -reach - 1);
}

static double visible_pairs(const struct problem *problem)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    if (!shape->packed[0])
        return (double)shape->batch * pairs_of_sample(shape, shape->seq, shape->seq_kv);

    const int count = attention_samples(problem, false).count;
    int32_t *starts = calloc((size_t)count + 1, sizeof *starts);
    if (!starts)
        return 0;
    dictate_cu_seqlens(problem, starts);
    double pairs = 0;
    for (int i = 0; i < count; ++i)
        pairs += pairs_of_sample(shape, starts[i + 1] - starts[i], starts[i + 1] - starts[i]);
    free(starts);
    return pairs;
}

static struct cost cost(const struct problem *problem)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    const double forward = 4 * (double)(shape->head_dim * shape->heads) * visible_pairs(problem);
    const double row_bytes = 2 * (double)(shape->batch * shape->head_dim);
    const double q = row_bytes * (double)(shape->seq * shape->heads);
    const double k = row_bytes * (double)(shape->seq_kv * shape->kv_heads);
    const double forwards = problem->pass != PASS_BWD, backwards = problem->pass != PASS_FWD;
    return (struct cost){
        .flops = forward * (forwards + 2.5 * backwards),
        .bytes = (2 * q + 2 * k) * (forwards + 2 * backwards),
    };
}

static bool approximates(const struct problem *problem)
{
    return attention_recipe_of(problem)->exp != EXP_HARDWARE;
}

static double check_limit(const struct problem *problem)
{
    static const double limits[] = {
        [PRECISION_BF16] = 0.01, [PRECISION_FP8] = 0.02, [PRECISION_NVFP4] = 0.015};
    return limits[problem->precision];
}

/* p and ds have scales fixed ahead, and shrink as a query's attention spreads over more keys. */
static const char *caveat(const struct problem *problem)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    if (!attention_has_backward(problem) || !attention_quantizes_gradients(problem))
        return NULL;
    const double keys = visible_pairs(problem) / (double)(shape->batch * shape->seq);
    if (in_nvfp4(problem) && keys > 16384)
        return "where a query sees more than 16384 keys, NVFP4's block scales for ds start to "
               "underflow; grad_matmuls=bf16 avoids that";
    if (in_fp8(problem) && keys > 32768)
        return "where a query sees more than 32768 keys, p starts to underflow in FP8; "
               "grad_matmuls=bf16 avoids that";
    return NULL;
}

static const struct variant attention_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {emit_reference, emit_reference, emit_reference},
};

#define EVERY_ROUNDING                                                                             \
    " grad_matmuls=low,bf16 stochastic_rounding=false,true rtn_grad_packs=false,true"

const struct op attention_op = {
    .name = "attention",
    .summary = "scaled dot-product attention, bf16 in and out, with all quantization timed",
    .example = "batch=4 seq=2048 heads=32 kv_heads=8 head_dim=128",
    .shape_keys = attention_shape_keys,
    .recipe_keys = attention_recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&attention_hopper, &attention_portable,
                                                &attention_on_cpu, NULL},
    .complete = attention_complete,
    .validate = attention_validate,
    .caveat = caveat,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = "heads kv_heads head_dim window"},
    .cost = cost,
    .reference = attention_reference,
    .approximates = approximates,
    .reference_bytes = attention_reference_bytes,
    .reference_effort = 5,
    .check_limit = check_limit,
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
    /* Tiles are 128 or 192 queries by 32 to 128 keys. */
    .quick_selftests =
        (const char *const[]){
            "seq=1,127,129 heads=6 kv_heads=2 head_dim=64,128,256",
            "seq=70,200 seq_kv=130 heads=2 head_dim=128 causal=true,false window=0,50",
            "batch=2 seq=200 packed=1+0+130+69 heads=2 kv_heads=1 head_dim=80 smooth_k=false,true",
            "seq=150 packed=even:32,150+0+0+0 heads=2 head_dim=64",
            "seq=150 heads=4 kv_heads=2 head_dim=64 save_packs=false dkdv_scratch=fp32,bf16",
            "seq=150 heads=2 head_dim=20,64" EVERY_ROUNDING,
            "seq=150 heads=1 head_dim=64 exp=quadratic,cubic deterministic=true data=outliers",
            "seq=140 heads=2 kv_heads=1 head_dim=64,128 backward=single stochastic_rounding=true",
            "seq=1,200 seq_kv=130 heads=4 kv_heads=2 head_dim=64,128,256 precision=bf16 "
            "window=0,50 "
            "backward=single",
            "batch=2 seq=200 packed=1+0+130+69 heads=2 kv_heads=1 head_dim=80 backward=single",
            "seq=150 heads=2 head_dim=128 data=zeros,large",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "seq=63,65,79,81,95,97,191,193 heads=6 kv_heads=2 head_dim=64,128,256",
            "batch=3 seq=2500 heads=6 kv_heads=2 head_dim=64,96,128,256 causal=true,false",
            "batch=2 seq=3000 packed=random:400 heads=6 kv_heads=2 head_dim=100,256 window=0,300",
            "batch=9 seq=2000 packed=random:9 heads=3 head_dim=128 backward=split,single",
            "seq=700 seq_kv=2300 heads=4 kv_heads=2 head_dim=256 "
            "backward=split,single" EVERY_ROUNDING,
            "seq=8200 heads=3 kv_heads=1 head_dim=64,128 precision=bf16 backward=split,single",
            "seq=300,4200 seq_kv=9000 heads=2 head_dim=128 data=uniform,large",
            "batch=513 seq=128 heads=128 kv_heads=1 head_dim=256 precision=bf16",
            NULL,
        },
    /* NOLINTEND(bugprone-suspicious-missing-comma) */
};

#include <inttypes.h>

#include "ops/activation/activation.h"
#include "reference/variant.h"

const char *const activation_names[] = {"gelu",  "geglu",  "qgelu", "qgeglu", "relu", "reglu",
                                        "srelu", "sreglu", "silu",  "swiglu", "glu",  NULL};

static const char *const delivery_names[] = {"plain", "measured", "packed", "both", NULL};

static bool with_product(const struct problem *problem)
{
    return gemm_shape_of(problem)->k > 0;
}

static bool with_forward_product(const struct problem *problem)
{
    return with_product(problem) && !activation_shape_of(problem)->derivative;
}

static const struct key shape_keys[] = {
    KEY_SIZE(struct gemm_shape, m, "rows of c"),
    KEY_SIZE(struct gemm_shape, n, "columns of c"),
    KEY_RANGE(struct gemm_shape, k, "length of c's sums, or 0 where c is an input", 0,
              INT32_MAX - 1023),
    GEMM_SHAPE_KEYS,
    KEY_WORD(struct activation_shape, activation, "the function", activation_names,
             .preset = "gelu"),
    KEY_FLAG(struct activation_shape, derivative, "make dz of c and z", .preset = "false"),
    KEY_FLAG(struct activation_shape, keeps_product, "store c too", .preset = "false",
             .applies = with_forward_product),
    KEY_WORD(struct activation_shape, outlet.delivery, "what is written of the result",
             delivery_names, .preset = "plain", .applies = below_bf16),
    KEY_FLAG(struct activation_shape, outlet.straight, "the result as it lies", .preset = "true",
             .applies = below_bf16),
    KEY_FLAG(struct activation_shape, outlet.transposed, "its transposed copy", .preset = "false",
             .applies = below_bf16),
    KEY_FLAG(struct activation_shape, outlet.sums, "the sum of its rows", .preset = "false",
             .applies = below_bf16),
    {0},
};

static const struct key recipe_keys[] = {
    SCALING_KEY,
    FAST_ACCUM_KEY,
    DELAYED_SCALING_KEYS(with_delayed_scaling),
    NVFP4_KEYS("true", in_nvfp4),
    GEMM_ROLE_KEYS,
    {0},
};

int64_t activation_width(const struct activation_shape *shape)
{
    const bool halves = is_gated(shape->activation) && !shape->derivative;
    return halves ? shape->product.n / 2 : shape->product.n;
}

static struct tensor z_of(const struct activation_shape *shape)
{
    const int64_t halves = is_gated(shape->activation) ? 2 : 1;
    return plain_tensor(BF16, shape->product.m, halves * activation_width(shape));
}

struct outlet activation_outlet(const struct problem *problem)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    if (shape->derivative)
        return outlet_of(problem, ACTIVATION_OUTLET, shape->outlet, z_of(shape), GRADIENT);
    const struct tensor h = plain_tensor(BF16, shape->product.m, activation_width(shape));
    return outlet_of(problem, ACTIVATION_OUTLET, shape->outlet, h, ACTIVATION);
}

bool activation_check_fusion(const struct problem *problem, bool is_narrow, struct error *error)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    if (shape->product.k == 0)
        return fail(error, UNSUPPORTED, "there is no product to fuse with");
    if (is_narrow)
        return fail(error, UNSUPPORTED, "the product is too narrow to fill its tiles");
    if (activation_width(shape) % 8 != 0)
        return fail(error, UNSUPPORTED, "ffn=%" PRId64 " is not a multiple of 8",
                    activation_width(shape));
    return true;
}

/* Rounding to bf16 moves an element by at most 0.0039. */
static const double ROUNDING_LIMIT = 0.0045;

/* A c that is not stored passes its error on to the result, whose floor is then two or three times
 * its size. This keeps the limit times that floor to half of FP8's own error. */
static const double UNSEEN_PRODUCT_LIMIT = 0.012;

static double check_limit(const struct problem *problem)
{
    if (!with_product(problem))
        return ROUNDING_LIMIT;
    /* An adapter costs no rounding of its own here. */
    struct problem bare = *problem;
    ((struct gemm_shape *)&bare.shape)->adapter_k = 0;
    const double limit = gemm_op.check_limit(&bare);
    return activation_shape_of(problem)->keeps_product ? limit : fmin(limit, UNSEEN_PRODUCT_LIMIT);
}

static void describe_result(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct activation_shape *shape = activation_shape_of(problem);
    const struct outlet outlet = activation_outlet(problem);
    if (shape->derivative)
        outlet_describe(&outlet, "dz", (const char *const[]){"dz_packed", "dz_t"}, operands);
    else
        outlet_describe(&outlet, "h", (const char *const[]){"h_packed", "h_t"}, operands);

    /* What follows from a stored c has none of the product's error. */
    for (int i = QUANTIZE_X; shape->keeps_product && i <= QUANTIZE_Q_T; ++i)
        operands[ACTIVATION_OUTLET + i].strictness = (int)(check_limit(problem) / ROUNDING_LIMIT);
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct activation_shape *shape = activation_shape_of(problem);
    if (with_product(problem))
        gemm_op.describe_operands(problem, operands);
    operands[GEMM_C] = (struct operand){0};
    if (!with_product(problem) || shape->keeps_product)
        operands[GEMM_C] = (struct operand){
            .name = shape->derivative ? "dh" : "z",
            .kind = shape->keeps_product ? OUTPUT : INPUT,
            .phase = FORWARD,
            .tensor = plain_tensor(BF16, shape->product.m, shape->product.n),
        };
    if (shape->derivative)
        operands[ACTIVATION_Z] = (struct operand){.name = "z", INPUT, FORWARD, z_of(shape)};
    describe_result(problem, operands);
}

static struct cost cost(const struct problem *problem)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    const struct outlet outlet = activation_outlet(problem);
    const double m = (double)shape->product.m;
    struct cost total = gemm_op.cost(problem);
    if (with_product(problem) && !shape->keeps_product)
        total.bytes -= 2 * m * (double)shape->product.n;
    if (shape->derivative)
        total.bytes += 2 * m * (double)z_of(shape).cols;
    total.bytes += outlet_bytes(&outlet);
    return total;
}

static bool emit_setup_on_cpu(struct plan *plan, const struct part *part, struct error *error)
{
    const bool has_state = part->buffers[ACTIVATION_OUTLET + QUANTIZE_STEP];
    return (!with_product(&part->problem) || gemm_pack_operands(plan, part, error)) &&
           (!has_state || emit_reference(plan, part, error));
}

const struct variant activation_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[SETUP] = emit_setup_on_cpu, [FORWARD] = emit_reference},
};

static const struct op activation_op = {
    .name = "activation",
    .summary = "an activation or its derivative, of a matrix or of a product",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&activation_elementwise, &activation_hopper,
                                                &activation_cublaslt, &activation_portable,
                                                &activation_on_cpu, NULL},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = activation_reference,
    .reference_bytes = activation_reference_bytes,
    .check_limit = check_limit,
};

struct problem activation_problem(enum precision precision, struct activation_shape shape,
                                  struct gemm_recipe recipe)
{
    const struct problem product = gemm_problem(precision, shape.product, recipe);
    shape.product = *gemm_shape_of(&product);
    return PROBLEM_OF(activation_op, precision, PASS_FWD, shape, recipe);
}

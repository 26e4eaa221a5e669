#include "ops/minor/minor.h"
#include "ops/softmax/softmax.h"

static const struct key shape_keys[] = {
    KEY_SIZE(struct softmax_shape, rows, "rows of x"),
    KEY_SIZE(struct softmax_shape, cols, "columns of x, along which y sums to 1"),
    {0},
};

static const char *const exp_names[] = {"hardware", "quadratic", "cubic", "table", "integer", NULL};
static const char *const divide_names[] = {"reciprocal", "exact", "newton", "restoring", NULL};

static const struct key recipe_keys[] = {
    KEY_WORD(struct softmax_recipe, exp, "how the exponential is computed", exp_names,
             .preset = "hardware"),
    KEY_WORD(struct softmax_recipe, divide, "how it is divided by the row's sum", divide_names,
             .preset = "reciprocal"),
    {0},
};

static const char *const operand_names[] = {"x", "y", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct softmax_shape *shape = softmax_shape_of(problem);
    const struct tensor tensor = plain_tensor(BF16, shape->rows, shape->cols);
    operands[SOFTMAX_X] = (struct operand){.name = "x", INPUT, FORWARD, tensor};
    operands[SOFTMAX_Y] = (struct operand){.name = "y", OUTPUT, FORWARD, tensor};
}

static struct cost cost(const struct problem *problem)
{
    const struct softmax_shape *shape = softmax_shape_of(problem);
    return (struct cost){.bytes = 4 * (double)shape->rows * (double)shape->cols};
}

/* The hardware's exponential and either IEEE division are exact to f32's last digits. */
static bool approximates(const struct problem *problem)
{
    const struct softmax_recipe *recipe = softmax_recipe_of(problem);
    return recipe->exp != BY_HARDWARE || recipe->divide == DIVIDE_NEWTON ||
           recipe->divide == DIVIDE_RESTORING;
}

const struct op softmax_op = {
    .name = "softmax",
    .summary = "softmax along rows, with a choice of exponential and of division",
    .example = "rows=16384 cols=4096",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&softmax_one_read, &softmax_three_pass,
                                                &forward_reference, NULL},
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .cost = cost,
    .reference = softmax_reference,
    .approximates = approximates,
    .check_limit = rounding_limit,
    .quick_selftests =
        (const char *const[]){
            "rows=1,33 cols=1,7,8,9,1000,4099 data=outliers",
            "rows=9 cols=301 exp=quadratic,cubic,table,integer data=outliers",
            "rows=9 cols=301 divide=exact,newton,restoring data=outliers",
            "rows=3 cols=50257 data=normal,zeros,large",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "rows=1001 cols=1024,8200,32768,50257,131072 data=normal,outliers",
            "rows=65 cols=50257 exp=table divide=restoring",
            "rows=3 cols=524288,3000001",
            "rows=65600 cols=32769",
            NULL,
        },
};

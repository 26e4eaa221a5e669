#include <stdlib.h>

#include "ops/step/weights.h"

/* AdamW reads a gradient twice, once for its norm, and rewrites a weight and three f32 values. */
enum { OPTIMIZER_BYTES = 2 * 2 + 2 + 3 * 8 };

static int64_t tokens(const struct problem *problem)
{
    return step_shape_of(problem)->batch * step_shape_of(problem)->seq;
}

static int32_t token_at(const struct problem *problem, int64_t place)
{
    const uint64_t bits = mix64((uint64_t)(place + 1) * 0x9E3779B97F4A7C15u);
    return (int32_t)(bits % (uint64_t)step_classes(step_shape_of(problem)));
}

static void dictate_tokens(const struct problem *problem, void *contents)
{
    for (int64_t place = 0; place < tokens(problem); ++place)
        ((int32_t *)contents)[place] = token_at(problem, place);
}

static void dictate_cu_seqlens(const struct problem *problem, void *contents)
{
    packing_write_starts(step_packing(step_shape_of(problem)), contents);
}

static bool ignore_ends_of_samples(struct packing packing, int32_t *labels)
{
    const int64_t samples = packing_samples(packing).count;
    int32_t *starts = calloc((size_t)samples + 1, sizeof *starts);
    if (!starts)
        return false;
    packing_write_starts(packing, starts);
    for (int64_t i = 1; i < samples; ++i)
        if (starts[i] > 0)
            labels[starts[i] - 1] = IGNORED_LABEL;
    free(starts);
    return true;
}

/* Should host memory run out, a label that is no class makes the loss NaN, so that the step cannot
 * pass with labels from beyond its samples. */
static void dictate_labels(const struct problem *problem, void *contents)
{
    const struct step_shape *shape = step_shape_of(problem);
    int32_t *labels = contents;
    for (int64_t place = 0; place < tokens(problem); ++place)
        labels[place] = (place + 1) % shape->seq ? token_at(problem, place + 1) : IGNORED_LABEL;
    if (shape->packed[0] && !ignore_ends_of_samples(step_packing(shape), labels))
        labels[0] = INT32_MAX;
}

static struct operand dictated(const char *name, int64_t count,
                               void (*dictate)(const struct problem *, void *))
{
    return (struct operand){.name = name,
                            INPUT,
                            FORWARD,
                            plain_tensor(I32, 1, count),
                            .vector = true,
                            .dictate = dictate};
}

static const char *const operand_names[] = {"tokens",     "labels",    "cu_seqlens", "loss",
                                            "parameters", "gradients", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct tensor flat = flat_tensor(problem);
    operands[STEP_TOKENS] = dictated("tokens", tokens(problem), dictate_tokens);
    operands[STEP_LABELS] = dictated("labels", tokens(problem), dictate_labels);
    operands[STEP_CU_SEQLENS] =
        packing_operand(step_packing(step_shape_of(problem)), dictate_cu_seqlens);
    operands[STEP_LOSS] = (struct operand){
        .name = "loss", OUTPUT, FORWARD, plain_tensor(F32, 1, 1), .vector = true, .is_loss = true};
    operands[STEP_PARAMETERS] = (struct operand){.name = "parameters", STATE, SETUP, flat, WEIGHT};
    operands[STEP_GRADIENTS] =
        (struct operand){.name = "gradients", STATE, SETUP, flat, GRADIENT, .is_compared = true};
}

/* Checkpointing changes no gradient, and lets this fit wherever a packed step does. */
static struct problem baseline(const struct problem *problem)
{
    struct problem plain = problem_preset(&step_op, PRECISION_BF16);
    plain.shape = problem->shape;
    ((struct step_recipe *)&plain.recipe)->checkpointing = true;
    problem_normalize(&plain);
    return plain;
}

/* That of the plain step: what a recipe does twice is not useful work. */
static struct cost cost(const struct problem *problem)
{
    const struct problem plain = baseline(problem);
    const struct tensor flat = flat_tensor(problem);
    struct cost total = {.bytes = OPTIMIZER_BYTES * (double)flat.rows * (double)flat.cols};
    for (int64_t index = 0; index < block_count(problem); ++index) {
        const struct block block = block_at(&plain, index, VISIT_ONCE);
        for (int i = 0; i < block.count; ++i) {
            const struct problem *part = &block.stations[i].problem;
            const struct cost share = part->op->cost(part);
            total.flops += share.flops;
            total.bytes += share.bytes;
        }
    }
    return total;
}

/* For the coarsest format that the step uses. */
static double check_limit(const struct problem *problem)
{
    static const double limits[] = {
        [PRECISION_BF16] = 0.05, [PRECISION_FP8] = 0.5, [PRECISION_NVFP4] = 1};
    const struct step_recipe *recipe = step_recipe_of(problem);
    return fmax(limits[problem->precision], fmax(limits[recipe->attention_precision],
                                                 limits[recipe->attention_backward_precision]));
}

const struct op step_op = {
    .name = "step",
    .summary = "a decoder's whole training step: forward, loss, backward, clipping and AdamW",
    .example = "model=llama-3.1-8b batch=4 seq=2048 lora_rank=16",
    .shape_keys = step_shape_keys,
    .recipe_keys = step_recipe_keys.keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&step_graph, &step_on_cpu, NULL},
    .complete = step_complete,
    .validate = step_validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .cost = cost,
    .check_limit = check_limit,
    .composite = true,
    .baseline = baseline,
    .tokens = tokens,
    .quick_selftests =
        (const char *const[]){
            "model=tiny batch=2 seq=40 lora_rank=0,8",
            "model=tiny-hybrid batch=1 seq=90 packed=70+20 lora_rank=8 precision=bf16",
            "model=tiny-gpt2 batch=1 seq=33 precision=bf16",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "model=tiny-hybrid batch=3 seq=333 lora_rank=0,4 checkpointing=false,true "
            "scaling=delayed",
            "model=tiny batch=2 seq=200 lora_rank=8 lora_targets=q_proj+v_proj+down_proj "
            "base_mode=storage,hp exclude=down_proj attention.backward_precision=bf16",
            "model=gpt2 layers=2 batch=2 seq=500 packed=random:100 lora_rank=0,16",
            NULL,
        },
};

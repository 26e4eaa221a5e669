/* The launches of attention's small kernels. */
#include "ops/attention/chores.h"
#include "ops/attention/phases.h"
#include "ops/quantize/decode.h"

#define LAUNCH(name, count, ...)                                                                   \
    plan_launch(plan,                                                                              \
                &(struct launch){                                                                  \
                    .kernel = {.source = "ops/attention/chores.cu",                                \
                               .entry = "attention_" name,                                         \
                               .macros = {{"ST_HEAD_DIM", padded_head_dim(&part->problem)}}},      \
                    .blocks = (count),                                                             \
                    .threads = CHORE_THREADS,                                                      \
                    .arguments = {__VA_ARGS__},                                                    \
                })
#define VIEW(operand) VIEW_ARGUMENT(part->buffers[ATTENTION_##operand])
#define CU_SEQLENS POINTER_ARGUMENT(part->buffers[ATTENTION_CU_SEQLENS], 0)

struct workload query_workload(const struct problem *problem)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    const int reach = shape->window ? (int)shape->window - 1 : UNLIMITED_REACH;
    return (struct workload){
        .own = attention_samples(problem, false),
        .other = attention_samples(problem, true),
        .behind = reach,
        .ahead = shape->causal ? 0 : reach,
        .heads = (int)shape->heads,
        .heads_per_task = 1,
        .group = (int)(shape->heads / shape->kv_heads),
        .head_dim = (int)shape->head_dim,
        .head_padding = (int)shape->head_padding,
        .softmax_scale = 1 / sqrtf((float)(shape->head_dim - shape->head_padding)),
    };
}

int64_t most_scheduled(struct samples samples, int rows)
{
    if (samples.length > 0)
        return samples.count * ceil_div(samples.length, rows);
    return samples.tokens / rows + samples.count;
}

buffer_id add_schedule(struct plan *plan, const struct part *part, const struct tasks *tasks)
{
    const struct samples samples = tasks->work.own;
    const buffer_id schedule = plan_scratch(
        plan, "schedule", plain_tensor(I32, 1 + most_scheduled(samples, tasks->rows), 2));
    LAUNCH("schedule", samples.count, STRUCT_ARGUMENT(samples), CU_SEQLENS,
           INT_ARGUMENT(tasks->rows), INT_ARGUMENT(tasks->by_keys), POINTER_ARGUMENT(schedule, 0));
    return schedule;
}

buffer_id add_means(struct plan *plan, const struct part *part)
{
    const struct samples samples = attention_samples(&part->problem, true);
    const int64_t cols = part->operands[ATTENTION_K].tensor.cols;
    const buffer_id means = plan_scratch(plan, "k_means", plain_tensor(F32, samples.count, cols));
    LAUNCH("mean", samples.count * cols / MEAN_COLS, STRUCT_ARGUMENT(samples), CU_SEQLENS, VIEW(K),
           VIEW_ARGUMENT(means));
    return means;
}

buffer_id add_aligned(struct plan *plan, const struct part *part, buffer_id x, bool of_keys,
                      buffer_id means)
{
    const struct samples samples = attention_samples(&part->problem, of_keys);
    const struct tensor tensor =
        plain_tensor(BF16, padded_tokens(samples), plan->buffers[x].tensor.cols);
    const buffer_id aligned = plan_scratch(plan, "aligned", tensor);
    LAUNCH("align", tensor.rows / SAMPLE_ALIGNMENT, STRUCT_ARGUMENT(samples), CU_SEQLENS,
           VIEW_ARGUMENT(x), VIEW_ARGUMENT(means), VIEW_ARGUMENT(aligned));
    return aligned;
}

buffer_id add_decoded(struct plan *plan, const struct part *part, buffer_id packed)
{
    const struct tensor tensor = decoded_tensor(plan->buffers[packed].tensor);
    const buffer_id decoded = plan_scratch(plan, "decoded", tensor);
    if (in_nvfp4(&part->problem))
        LAUNCH("decode", decode_blocks(tensor), VIEW_ARGUMENT(packed),
               POINTER_ARGUMENT(decoded, 0));
    else
        LAUNCH("decode_fp8", decode_blocks(tensor), VIEW_ARGUMENT(packed),
               POINTER_ARGUMENT(decoded, 0));
    plan->emulated = true;
    return decoded;
}

static int64_t query_blocks(const struct workload *work, int heads_per_block)
{
    return padded_tokens(work->own) / SAMPLE_ALIGNMENT * ceil_div(work->heads, heads_per_block);
}

void add_unsmoothing(struct plan *plan, const struct part *part, buffer_id means)
{
    const struct workload work = query_workload(&part->problem);
    LAUNCH("unsmooth", query_blocks(&work, HEADS_PER_DOT_BLOCK), STRUCT_ARGUMENT(work), CU_SEQLENS,
           VIEW(Q), VIEW_ARGUMENT(means), VIEW(LSE_SMOOTH), VIEW(LSE));
}

buffer_id add_statistics(struct plan *plan, const struct part *part, buffer_id dq_sums)
{
    const struct problem *problem = &part->problem;
    const struct workload work = query_workload(problem);
    const buffer_id smooth = part->buffers[ATTENTION_LSE_SMOOTH];
    const bool shifts = in_fp8(problem) && attention_quantizes_gradients(problem);
    const buffer_id statistics = plan_scratch(
        plan, "statistics", plain_tensor(F32, 2 * (int64_t)work.heads, padded_tokens(work.own)));
    LAUNCH("statistics", query_blocks(&work, HEADS_PER_DOT_BLOCK), STRUCT_ARGUMENT(work),
           CU_SEQLENS, VIEW(O), VIEW(DO),
           VIEW_ARGUMENT(smooth ? smooth : part->buffers[ATTENTION_LSE]),
           INT_ARGUMENT(shifts ? FP8_PROBABILITY_SHIFT : 0), VIEW_ARGUMENT(statistics),
           VIEW_ARGUMENT(dq_sums));
    return statistics;
}

void add_dq_finish(struct plan *plan, const struct part *part, buffer_id dq_sums)
{
    const struct workload work = query_workload(&part->problem);
    LAUNCH("finish_dq", query_blocks(&work, HEADS_PER_DQ_BLOCK), STRUCT_ARGUMENT(work), CU_SEQLENS,
           VIEW_ARGUMENT(dq_sums), VIEW(DQ));
}

void add_group_sum(struct plan *plan, const struct part *part, buffer_id shares, buffer_id gradient)
{
    const struct workload work = query_workload(&part->problem);
    LAUNCH("sum_group", ceil_div(plan->buffers[gradient].bytes / 16, CHORE_THREADS),
           STRUCT_ARGUMENT(work), VIEW_ARGUMENT(shares), VIEW_ARGUMENT(gradient));
}

void add_resizing(struct plan *plan, const struct part *part, const struct part *to,
                  enum attention_operand operand)
{
    const struct tensor tensor = to->operands[operand].tensor;
    LAUNCH("resize_heads", ceil_div(tensor.rows * tensor.cols, CHORE_THREADS),
           POINTER_ARGUMENT(part->buffers[operand], 0),
           INT_ARGUMENT(attention_shape_of(&part->problem)->head_dim),
           VIEW_ARGUMENT(to->buffers[operand]),
           INT_ARGUMENT(attention_shape_of(&to->problem)->head_dim));
}

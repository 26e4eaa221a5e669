#include "ops/attention/phases.h"

#include <inttypes.h>

int padded_head_dim(const struct problem *problem)
{
    const int64_t head_dim = attention_shape_of(problem)->head_dim;
    return head_dim <= 64 ? 64 : head_dim <= 128 ? 128 : 256;
}

bool check_head_dim(const struct problem *problem, struct error *error)
{
    const int64_t head_dim = attention_shape_of(problem)->head_dim;
    return head_dim <= padded_head_dim(problem) ||
           fail(error, UNSUPPORTED, "head_dim=%" PRId64 " is above 256", head_dim);
}

/* As many heads as keep their streamed tokens in L2, but enough to give each SM two tasks, since a
 * section starts with its longest. */
static int default_section(const struct device *device, const struct tasks *tasks,
                           int64_t token_bytes)
{
    const struct workload *work = &tasks->work;
    const int per_key_head = work->group / work->heads_per_task;
    const int64_t tokens =
        smaller(work->other.tokens, larger(SCHEDULE_STRETCH, work->other.length));
    const int64_t bytes = tokens * token_bytes * (tasks->by_keys ? work->group : 1);
    const int64_t of_key_head = most_scheduled(work->own, tasks->rows) * per_key_head;
    const int64_t key_heads = work->heads / per_key_head;
    const int64_t wanted = larger(device->l2_bytes / 3 / bytes,
                                  ceil_div(device->multiprocessors * 15 / 8, of_key_head));
    return (int)ceil_div(key_heads, larger(1, key_heads / wanted));
}

struct tasks tasks_for(const struct problem *problem, const struct device *device, int rows,
                       bool by_keys, int64_t section, bool adds_dq)
{
    const struct workload queries = query_workload(problem);
    struct tasks tasks = {queries, rows, by_keys};
    struct workload *work = &tasks.work;
    if (by_keys) {
        work->own = queries.other;
        work->other = queries.own;
        work->behind = queries.ahead;
        work->ahead = queries.behind;
        if (attention_recipe_of(problem)->dkdv_scratch == DKDV_NONE)
            work->heads_per_task = work->group;
        work->heads /= work->heads_per_task;
    }
    if (!section)
        section =
            default_section(device, &tasks, (int64_t)padded_head_dim(problem) * (adds_dq ? 8 : 4));
    work->section = (int)smaller(section * (work->group / work->heads_per_task), work->heads);
    return tasks;
}

/* sm_100 multiplies FP8 only with instructions that no kernel here has. */
enum element multiplied_as(const struct device *device, enum element format)
{
    return multiplies_natively(device, format) && device->capability / 10 != 10 ? format : BF16;
}

enum element format_of_sums(const struct problem *problem, bool forward)
{
    const bool quantized = forward || attention_quantizes_gradients(problem);
    return quantized ? attention_format(problem, ACTIVATION).element : BF16;
}

void add_recipe_macros(struct kernel *kernel, const struct problem *problem,
                       struct kernel_role role)
{
    const enum random_stream ds = role.by_keys ? DS_FOR_DK : DS_FOR_DQ;
    const struct macro macros[] = {
        {"ST_BY_KEYS", role.by_keys},
        {"ST_HEAD_DIM", padded_head_dim(problem)},
        {"ST_TILE", role.tile},
        {"ST_SCORES", attention_format(problem, ACTIVATION).element},
        {"ST_SUMS", format_of_sums(problem, role.forward)},
        {"ST_EXP", attention_recipe_of(problem)->exp},
        {"ST_DITHERS_P", role.makes_dv && attention_dithers(problem, P_FOR_DV)},
        {"ST_DITHERS_DS", role.makes_ds && attention_dithers(problem, ds)},
        {"ST_OUTPUT", role.output},
    };
    kernel_add_macros(kernel, macros, COUNT_OF(macros));
}

bool open_forward(struct plan *plan, const struct part *part, struct materials *materials,
                  struct error *error)
{
    for (enum input input = INPUT_Q; input < INPUT_DO; ++input)
        if (!add_forms(plan, part, FORWARD, input, &materials->forms[input], &materials->means,
                       error))
            return false;
    materials->lse = part->buffers[materials->means ? ATTENTION_LSE_SMOOTH : ATTENTION_LSE];
    return true;
}

void close_forward(struct plan *plan, const struct part *part, const struct materials *materials)
{
    if (materials->means)
        add_unsmoothing(plan, part, materials->means);
}

static buffer_id shares_of(struct plan *plan, const struct part *part,
                           enum attention_operand operand)
{
    const enum dkdv_scratch scratch = attention_recipe_of(&part->problem)->dkdv_scratch;
    if (scratch == DKDV_NONE)
        return part->buffers[operand];
    return plan_scratch(plan, operand == ATTENTION_DK ? "dk_shares" : "dv_shares",
                        plain_tensor(scratch == DKDV_FP32 ? F32 : BF16,
                                     part->operands[operand].tensor.rows,
                                     part->operands[ATTENTION_Q].tensor.cols));
}

bool open_backward(struct plan *plan, const struct part *part, struct materials *materials,
                   struct error *error)
{
    materials->dk = shares_of(plan, part, ATTENTION_DK);
    materials->dv = shares_of(plan, part, ATTENTION_DV);
    for (enum input input = INPUT_Q; input < INPUT_COUNT; ++input)
        if (!add_forms(plan, part, BACKWARD, input, &materials->forms[input], &materials->means,
                       error))
            return false;
    materials->statistics = add_statistics(plan, part, materials->dq_sums);
    return true;
}

void close_gradient(struct plan *plan, const struct part *part, const struct materials *materials,
                    enum attention_operand gradient)
{
    const buffer_id made = gradient == ATTENTION_DK ? materials->dk : materials->dv;
    if (made != part->buffers[gradient])
        add_group_sum(plan, part, made, part->buffers[gradient]);
}

#include <inttypes.h>

#include "ops/fill/fill.h"
#include "ops/optimizer/parts.h"

/* Verification copies a part's state, which for this many rows is 896 MiB. */
enum { MOST_ROWS = 65536, ROW_BYTES = 2 * FLAT_COLS };

/* Gives `request` the window of `whole` that its operand stands for. */
static void open_window(struct plan *plan, struct part_request *request, int slot, buffer_id whole,
                        int64_t first_row)
{
    struct operand operands[MAX_OPERANDS];
    problem_operands(&request->problem, operands);
    char name[sizeof plan->buffers->name] = "";
    text_append(name, sizeof name, "%s.%s", request->label, operands[slot].name);
    request->buffers[slot] =
        plan_window(plan, name, whole, first_row * ROW_BYTES, operands[slot].tensor);
}

bool add_optimizer(struct plan *plan, buffer_id parameters, buffer_id gradients,
                   double learning_rate, struct error *error)
{
    const int64_t rows = plan->buffers[parameters].tensor.rows;
    const struct part_request measure = {"optimizer.norm", gradient_norm_problem(rows),
                                         .buffers = {[NORM_GRADIENTS] = gradients}};
    const struct part *norm = plan_add_part(plan, &measure, error);
    if (!norm || !add_fill(plan, "optimizer.clear", norm->buffers[NORM_STEPS], 0, 0, error))
        return false;

    for (int64_t first = 0; first < rows; first += MOST_ROWS) {
        char label[48] = "";
        text_append(label, sizeof label, "optimizer.adamw%" PRId64, first / MOST_ROWS);
        struct part_request update = {
            label,
            adamw_problem(smaller(MOST_ROWS, rows - first), learning_rate),
            .buffers = {[ADAMW_NORM] = norm->buffers[NORM_RESULT],
                        [ADAMW_STEPS] = norm->buffers[NORM_STEPS]},
        };
        open_window(plan, &update, ADAMW_PARAMETERS, parameters, first);
        open_window(plan, &update, ADAMW_GRADIENTS, gradients, first);
        if (!plan_add_part(plan, &update, error))
            return false;
    }
    return true;
}

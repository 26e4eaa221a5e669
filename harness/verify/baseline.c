#include "verify/baseline.h"

#include <stdlib.h>

#include "core/placement.h"
#include "verify/inputs.h"

static bool is_compared(const struct part *whole, int operand)
{
    return whole->buffers[operand] && whole->operands[operand].is_compared;
}

/* A baseline comes back to the machine a band of rows at a time, through the annex. */
static struct tensor band_of(struct tensor tensor, int64_t first, struct slab_size size)
{
    tensor.rows = smaller(tensor.rows - first, size.side);
    return tensor;
}

void slab_size_admit_results(struct slab_size *size, const struct part *whole)
{
    slab_size_admit(size, whole->operands);
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        if (!is_compared(whole, i))
            continue;
        const int64_t bytes = tensor_layout(band_of(whole->operands[i].tensor, 0, *size)).bytes;
        size->annex_bytes = larger(size->annex_bytes, round_up(bytes, BUFFER_ALIGNMENT));
    }
}

static bool check_finite(const struct subject *subject, const struct workspace *workspace,
                         buffer_id id, struct error *error)
{
    const struct buffer *buffer = &subject->plan->buffers[id];
    const struct view view = tensor_view(buffer->tensor, subject->addresses[id]);
    float amax;
    return source_amax(workspace, (struct source){.matrix = matrix_of(view)}, &amax, error) &&
           (is_finite(amax) ||
            fail(error, WRONG, "%s was left unwritten or is not finite", buffer->name));
}

/* A published window says more closely where the fault lies. */
static bool blame_a_window(const struct subject *subject, const struct workspace *workspace,
                           buffer_id whole, struct error *error)
{
    for (buffer_id id = 1; error->status == WRONG && id < subject->plan->buffer_count; ++id) {
        const struct buffer *buffer = &subject->plan->buffers[id];
        if (buffer->whole == whole && buffer->is_published &&
            !check_finite(subject, workspace, id, error))
            break;
    }
    return false;
}

static bool check_results_finite(const struct subject *subject, const struct workspace *workspace,
                                 struct error *error)
{
    const struct part *whole = subject->plan->parts[0];
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const buffer_id id = whole->buffers[i];
        if (id && (whole->operands[i].is_loss || is_compared(whole, i)) &&
            !check_finite(subject, workspace, id, error))
            return blame_a_window(subject, workspace, id, error);
    }
    return true;
}

static bool download_compared(const struct subject *subject, struct baseline *baseline,
                              struct error *error)
{
    const struct part *whole = subject->plan->parts[0];
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        if (!is_compared(whole, i))
            continue;
        const struct view view = operand_view(subject, whole, i);
        void *copy = machine_allocate(baseline->host, view.layout.bytes, error);
        baseline->views[i] = tensor_view(view.tensor, copy);
        if (!copy || !machine_download(subject->machine, copy, view.data, view.layout.bytes, error))
            return false;
    }
    return true;
}

static bool check_baseline(const struct subject *subject, struct error *error)
{
    struct slab_size size = {.side = SLAB_SIDE_MULTIPLE};
    slab_size_admit(&size, subject->plan->parts[0]->operands);
    const struct workspace workspace = {
        subject->machine, size, machine_allocate(subject->machine, workspace_bytes(size), error)};
    const bool finite = workspace.memory && check_results_finite(subject, &workspace, error);
    machine_release(subject->machine, workspace.memory);
    return finite;
}

struct baseline *baseline_keep(const struct subject *subject, struct error *error)
{
    struct baseline *baseline = calloc(1, sizeof *baseline);
    if (!baseline) {
        out_of_host_memory(error);
        return NULL;
    }
    baseline->host = machine_open(CPU_ORDINAL, error);
    if (baseline->host && check_baseline(subject, error) &&
        download_compared(subject, baseline, error))
        return baseline;
    baseline_free(baseline);
    return NULL;
}

void baseline_free(struct baseline *baseline)
{
    if (baseline && baseline->host) {
        for (int i = 0; i < MAX_OPERANDS; ++i)
            machine_release(baseline->host, baseline->views[i].data);
        machine_close(baseline->host);
    }
    free(baseline);
}

static bool recall_operand(struct reference *reference, int operand)
{
    const struct workspace *workspace = reference->workspace;
    const struct view *kept = &reference->views[operand];
    for (int64_t first = 0; first < kept->tensor.rows; first += workspace->size.side) {
        const struct view band =
            tensor_view(band_of(kept->tensor, first, workspace->size), workspace_annex(workspace));
        if (!machine_upload(workspace->machine, band.data, kept->data + first * kept->layout.pitch,
                            band.layout.bytes, reference->error) ||
            !put_rows(reference, operand, first, (struct source){.matrix = matrix_of(band)}))
            return false;
    }
    return true;
}

/* Stands in for a reference. Its views are the baseline's, in host memory. */
static bool recall(struct reference *reference, enum phase phase)
{
    (void)phase;
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (has_operand(reference, i) && !recall_operand(reference, i))
            return false;
    return true;
}

static bool compare_with_baseline(struct court *court, struct error *error)
{
    const struct subject *subject = court->subject;
    const struct part *whole = subject->plan->parts[0];
    struct view results[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; ++i)
        results[i] = operand_view(subject, whole, i);
    const struct comparison comparison = {whole, FORWARD, subject->baseline->views, results,
                                          .stand_in = recall};
    struct finding findings[MAX_OPERANDS];
    if (!checker_compare(&court->checker, &comparison, findings, error))
        return false;

    const double limit = whole->problem.op->check_limit(&whole->problem);
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (findings[i].elements > 0 && !(findings[i].error <= limit))
            return fail(error, WRONG, "%s is %.3g from the baseline's, above the limit of %.3g",
                        whole->operands[i].name, findings[i].error, limit);
    court_note_errors(court, findings);
    return true;
}

static bool read_loss(struct court *court, struct error *error)
{
    const struct subject *subject = court->subject;
    const struct part *whole = subject->plan->parts[0];
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        if (!whole->buffers[i] || !whole->operands[i].is_loss)
            continue;
        float loss;
        if (!machine_download(subject->machine, &loss, subject->addresses[whole->buffers[i]],
                              sizeof loss, error))
            return false;
        court->verdict.loss = loss;
    }
    return true;
}

bool judge_results(struct court *court, struct error *error)
{
    const struct subject *subject = court->subject;
    if (!read_loss(court, error))
        return false;
    return subject->plan->parts[0]->problem.op->reference ||
           (check_results_finite(subject, &court->checker.workspace, error) &&
            (!subject->baseline || compare_with_baseline(court, error)));
}

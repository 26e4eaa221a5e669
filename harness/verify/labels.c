#include "verify/labels.h"

#include <inttypes.h>

#include "core/scales.h"

static int batch_at(const struct operand *operand, int64_t first)
{
    return (int)smaller(MAX_VALUES_READ, operand->tensor.cols - first);
}

bool labels_draw(struct machine *machine, const struct operand *operand, uint64_t key,
                 int32_t *memory, struct error *error)
{
    for (int64_t first = 0; first < operand->tensor.cols; first += MAX_VALUES_READ) {
        const int count = batch_at(operand, first);
        int32_t labels[MAX_VALUES_READ];
        for (int i = 0; i < count; ++i) {
            const uint64_t bits = mix64(key + (uint64_t)(first + i) * 0x9E3779B97F4A7C15u);
            const int32_t class = (int32_t)(bits / IGNORED_PERIOD % (uint64_t)operand->classes);
            labels[i] = bits % IGNORED_PERIOD == 0 ? IGNORED_LABEL : class;
        }
        if (!machine_upload(machine, memory + first, labels, count * (int64_t)sizeof *labels,
                            error))
            return false;
    }
    return true;
}

bool labels_read(struct machine *machine, const struct operand *operand,
                 const struct tensor_file *file, const struct stored_tensor *stored,
                 int32_t *memory, struct error *error)
{
    for (int64_t first = 0; first < operand->tensor.cols; first += MAX_VALUES_READ) {
        const int count = batch_at(operand, first);
        int64_t values[MAX_VALUES_READ];
        int32_t labels[MAX_VALUES_READ];
        if (!tensor_file_read_integers(file, stored, first, count, values, error))
            return false;
        for (int i = 0; i < count; ++i) {
            if (values[i] != IGNORED_LABEL && (values[i] < 0 || values[i] >= operand->classes))
                return fail(error, BAD_INPUT,
                            "%s: tensor \"%s\": element %" PRId64 " is %" PRId64
                            ", and must be from 0 to %" PRId64 ", or %d to be ignored",
                            file->path, operand->name, first + i, values[i], operand->classes - 1,
                            IGNORED_LABEL);
            labels[i] = (int32_t)values[i];
        }
        if (machine && !machine_upload(machine, memory + first, labels,
                                       count * (int64_t)sizeof *labels, error))
            return false;
    }
    return true;
}

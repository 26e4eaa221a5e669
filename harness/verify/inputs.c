#include "verify/inputs.h"

#include <stdlib.h>

#include "reference/launch.h"
#include "verify/labels.h"

static const char *const distribution_names[] = {
    [NORMAL] = "normal", [UNIFORM] = "uniform", [OUTLIERS] = "outliers",
    [LARGE] = "large",   [ZEROS] = "zeros",     NULL};

struct view operand_view(const struct subject *subject, const struct part *part, int operand)
{
    const buffer_id id = part->buffers[operand];
    return id ? tensor_view(part->operands[operand].tensor, subject->addresses[id])
              : (struct view){0};
}

static float scale_of(const struct operand *operand)
{
    const bool has_fan_in = operand->role == WEIGHT && operand->fan_in > 0;
    const float scale = has_fan_in ? 1 / sqrtf((float)operand->fan_in) : 1;
    return operand->draw_scale > 0 ? scale * (float)operand->draw_scale : scale;
}

static bool draw_operand(const struct subject *subject, const struct operand *operand,
                         enum distribution distribution, void *memory, struct error *error)
{
    const uint64_t key = mix64(mix64(subject->seed) + hash_text(operand->name));
    if (operand->classes)
        return labels_draw(subject->machine, operand, key, memory, error);
    const struct draw_pass draw = {
        .view = tensor_view(operand->tensor, memory),
        .distribution = distribution,
        .key = key,
        .scale = scale_of(operand),
    };
    return run_draw(subject->machine, draw, (int)operand->tensor.rows,
                    (int)ceil_div(operand->tensor.cols, STRIP), error);
}

static bool upload_operand(struct machine *machine, const struct tensor_file *file,
                           const char *name, const struct operand *operand, uint8_t *memory,
                           struct error *error)
{
    struct stored_tensor stored;
    if (!tensor_file_find(file, name, operand, &stored, error))
        return false;
    if (operand->classes)
        return labels_read(machine, operand, file, &stored, (int32_t *)memory, error);
    const bool bf16 = operand->tensor.format.element == BF16;
    const int64_t elements = operand->tensor.rows * operand->tensor.cols, size = bf16 ? 2 : 4;
    for (int64_t first = 0; first < elements; first += MAX_VALUES_READ) {
        const int count = (int)smaller(MAX_VALUES_READ, elements - first);
        float values[MAX_VALUES_READ];
        uint16_t codes[MAX_VALUES_READ];
        if (!tensor_file_read(file, &stored, first, count, values, error))
            return false;
        for (int i = 0; bf16 && i < count; ++i)
            codes[i] = bf16_code(values[i]);
        if (!machine_upload(machine, memory + first * size, bf16 ? (void *)codes : values,
                            count * size, error))
            return false;
    }
    return true;
}

static bool dictate_operand(const struct subject *subject, const struct operand *operand,
                            void *memory, struct error *error)
{
    void *contents = operand_dictate(operand, &subject->plan->parts[0]->problem, error);
    const bool filled = contents && machine_upload(subject->machine, memory, contents,
                                                   tensor_layout(operand->tensor).bytes, error);
    free(contents);
    return filled;
}

bool fill_operand(const struct subject *subject, const struct operand *operand, void *memory,
                  struct error *error)
{
    const struct candidate *candidate = subject->candidate;
    if (operand->dictate)
        return dictate_operand(subject, operand, memory, error);
    if (is_packed(operand->tensor.format))
        return fail(error, UNSUPPORTED, "there is no test data for the packed input %s",
                    operand->name);
    if (!candidate->data_file) {
        const int distribution = word_find(distribution_names, candidate->data, "data", error);
        return distribution >= 0 && draw_operand(subject, operand, distribution, memory, error);
    }

    struct tensor_file file;
    char name[STORED_NAME_CAPACITY];
    if (!tensor_file_open(&file, candidate->data_file, error))
        return false;
    const bool filled = json_object_get(file.header, starting_name(operand, name))
                            ? upload_operand(subject->machine, &file, name, operand, memory, error)
                            : draw_operand(subject, operand, NORMAL, memory, error);
    tensor_file_close(&file);
    return filled;
}

bool fill_inputs(const struct subject *subject, struct error *error)
{
    const struct part *whole = subject->plan->parts[0];
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        void *memory = operand_view(subject, whole, i).data;
        if (memory && is_given(&whole->operands[i]) &&
            !fill_operand(subject, &whole->operands[i], memory, error))
            return false;
    }
    return true;
}

static bool is_drawn(const struct operand *operand)
{
    return operand->name && is_given(operand) && !operand->dictate;
}

static bool none_matches(const struct tensor_file *file, const char *op, const char *wanted,
                         struct error *error)
{
    char held[512] = "";
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry)
    {
        if (!same_word(name, "__metadata__"))
            text_append(held, sizeof held, "%s%s", *held ? ", " : "", name);
    }
    return fail(error, BAD_INPUT, "%s holds none of the inputs of %s (%s); its tensors are: %s",
                file->path, op, wanted, *held ? held : "none");
}

static bool check_tensors(const struct tensor_file *file, const struct problem *problem,
                          struct error *error)
{
    struct operand operands[MAX_OPERANDS];
    problem_operands(problem, operands);
    char wanted[256] = "", name[STORED_NAME_CAPACITY];
    bool any = false;
    for (const struct operand *operand = operands; operand < operands + MAX_OPERANDS; ++operand) {
        if (!is_drawn(operand))
            continue;
        text_append(wanted, sizeof wanted, "%s%s", *wanted ? ", " : "",
                    starting_name(operand, name));
        if (!json_object_get(file->header, name))
            continue;
        struct stored_tensor stored;
        if (!tensor_file_find(file, name, operand, &stored, error) ||
            (operand->classes && !labels_read(NULL, operand, file, &stored, NULL, error)))
            return false;
        any = true;
    }
    return any || none_matches(file, problem->op->name, wanted, error);
}

static bool draws_inputs(const struct problem *problem)
{
    struct operand operands[MAX_OPERANDS];
    problem_operands(problem, operands);
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (is_drawn(&operands[i]))
            return true;
    return false;
}

bool check_data(const struct candidate *candidate, struct error *error)
{
    const bool is_normal = !candidate->data || strcmp(candidate->data, "normal") == 0;
    if ((candidate->data_file || !is_normal) && !draws_inputs(&candidate->problem))
        return fail(
            error, BAD_INPUT,
            "%s takes no data file or distribution: its keys and the seed give all its inputs",
            candidate->problem.op->name);
    if (!candidate->data_file)
        return true;
    struct tensor_file file;
    if (!tensor_file_open(&file, candidate->data_file, error))
        return false;
    const bool suits = check_tensors(&file, &candidate->problem, error);
    tensor_file_close(&file);
    return suits;
}

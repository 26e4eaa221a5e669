/* A .safetensors file is refused by name, or each tensor that is found in it lies within it and can
 * be read to its end. */
#include "verify/safetensors.h"

#include <stdlib.h>
#include <string.h>

#include "target.h"

static const char path[] = "data.safetensors";

/* An operand of the shape that the header claims, as far as an op could have one. */
static struct operand operand_like(const json_t *shape)
{
    enum { LARGEST_SIDE = 1 << 14 };
    struct operand operand = {.tensor = {.rows = 1, .cols = 1},
                              .vector = json_array_size(shape) == 1};
    for (size_t i = 0; i < json_array_size(shape) && i < MAX_RANK; ++i) {
        const int64_t side = json_integer_value(json_array_get(shape, i));
        operand.tensor.rows *= operand.tensor.cols;
        operand.tensor.cols = larger(1, smaller(side, LARGEST_SIDE));
        operand.dimensions[i] = operand.tensor.cols;
    }
    return operand;
}

static bool try_tensor(const struct tensor_file *file, const char *name, const json_t *entry,
                       size_t file_bytes)
{
    const struct operand operand = operand_like(json_object_get(entry, "shape"));
    struct stored_tensor stored;
    struct error error = {0};
    if (!tensor_file_find(file, name, &operand, &stored, &error))
        return expect_refusal(&error, path);

    const int64_t elements = operand.tensor.rows * operand.tensor.cols;
    expect(stored.offset >= file->data_start && stored.offset + 2 * elements <= (int64_t)file_bytes,
           "%s lies outside the data", name);
    static float values[MAX_VALUES_READ];
    for (int64_t first = 0; first < elements; first += MAX_VALUES_READ) {
        const int count = (int)smaller(elements - first, MAX_VALUES_READ);
        expect(tensor_file_read(file, &stored, first, count, values, &error), "%s", error.message);
    }
    return true;
}

/* Nearly every change to a header changes its length. So an input that starts with a brace is given
 * the length up to its first line break. */
static size_t save_with_length(struct input input)
{
    const char *end = memchr(input.bytes, '\n', input.size);
    const uint64_t length = end ? (size_t)(end - input.bytes) + 1 : input.size;
    const size_t added = input.size > 0 && *input.bytes == '{' ? sizeof length : 0;
    char *bytes = malloc(sizeof length + input.size);
    expect(bytes, "out of memory");
    memcpy(bytes, &length, sizeof length);
    memcpy(bytes + added, input.bytes, input.size);
    save_file(path, bytes, added + input.size);
    free(bytes);
    return added + input.size;
}

bool try_safetensors(struct input input)
{
    const size_t file_bytes = save_with_length(input);
    struct tensor_file file;
    struct error error = {0};
    if (!tensor_file_open(&file, path, &error))
        return expect_refusal(&error, path);
    bool taken = true;
    const char *name;
    json_t *entry;
    json_object_foreach(file.header, name, entry)
    {
        taken &= try_tensor(&file, name, entry, file_bytes) || strcmp(name, "__metadata__") == 0;
    }
    tensor_file_close(&file);
    return taken;
}

#include "verify/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reference/formats.h"

/* The format's own limit. */
enum { MAX_HEADER_BYTES = 100000000 };

/* Files are little-endian, as is every machine that CUDA runs on. */
union stored_values {
    uint16_t halves[MAX_VALUES_READ];
    float floats[MAX_VALUES_READ];
    double doubles[MAX_VALUES_READ];
    int32_t words[MAX_VALUES_READ];
    int64_t longs[MAX_VALUES_READ];
};

struct stored_type {
    const char *name;
    int bytes;
    float (*value)(const union stored_values *values, int index); /* NULL for integers */
};

static float from_bf16(const union stored_values *values, int index)
{
    return bf16_value(values->halves[index]);
}

static float from_f16(const union stored_values *values, int index)
{
    const uint32_t code = values->halves[index], moved = (code & 0x7FFF) << 13;
    const bool finite = (code & 0x7C00) != 0x7C00;
    const float magnitude = finite ? float_from(moved) * 0x1p112f : float_from(moved | 0x7F800000);
    return code & 0x8000 ? -magnitude : magnitude;
}

static float from_f32(const union stored_values *values, int index)
{
    return values->floats[index];
}

static float from_f64(const union stored_values *values, int index)
{
    return (float)values->doubles[index];
}

static const struct stored_type stored_types[] = {
    {"BF16", 2, from_bf16}, {"F16", 2, from_f16}, {"F32", 4, from_f32},
    {"F64", 8, from_f64},   {"I32", 4, NULL},     {"I64", 8, NULL},
};

static bool read_at(const struct tensor_file *file, void *data, int64_t bytes, int64_t offset,
                    struct error *error)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t count =
            pread(file->descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (count == 0)
            return fail(error, BAD_INPUT, "%s: the file is cut short", file->path);
        if (count < 0 && errno != EINTR)
            return fail(error, BAD_INPUT, "cannot read %s: %s", file->path, strerror(errno));
        done += larger(count, 0);
    }
    return true;
}

static bool not_safetensors(const struct tensor_file *file, const char *reason, struct error *error)
{
    return fail(error, BAD_INPUT, "%s is not a .safetensors file: %s", file->path, reason);
}

static bool parse_header(struct tensor_file *file, size_t bytes, struct error *error)
{
    char *text = malloc(bytes);
    if (!text)
        return not_safetensors(file, "its header does not fit in memory", error);
    json_error_t syntax;
    const bool read = read_at(file, text, (int64_t)bytes, sizeof(uint64_t), error);
    if (read)
        file->header = json_loadb(text, bytes, JSON_REJECT_DUPLICATES, &syntax);
    free(text);
    if (!read)
        return false;
    return json_is_object(file->header) ||
           not_safetensors(file, file->header ? "its header is not an object" : syntax.text, error);
}

static bool read_header(struct tensor_file *file, struct error *error)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return not_safetensors(file, "it is not a regular file", error);
    uint64_t bytes;
    if (!read_at(file, &bytes, sizeof bytes, 0, error))
        return false;
    if (bytes == 0 || bytes > MAX_HEADER_BYTES)
        return not_safetensors(file, "it does not start with the length of a header", error);
    file->data_start = (int64_t)(sizeof bytes + bytes);
    file->data_bytes = status.st_size - file->data_start;
    return parse_header(file, bytes, error);
}

/* Other programs' files have no version. */
static bool check_version(const struct tensor_file *file, struct error *error)
{
    const json_t *entry = json_object_get(json_object_get(file->header, "__metadata__"), DUMP_KEY);
    if (!entry)
        return true;
    const char *text = json_is_string(entry) ? json_string_value(entry) : "";
    char *end;
    const long version = strtol(text, &end, 10);
    if (*end || version < 1)
        return fail(error, BAD_INPUT, "%s: its " DUMP_KEY " is no version, such as \"%d\"",
                    file->path, DUMP_VERSION);
    return version <= DUMP_VERSION ||
           fail(error, BAD_INPUT,
                "%s: dump version %ld is newer than version %d, which this steptune reads; "
                "use a newer steptune",
                file->path, version, DUMP_VERSION);
}

bool tensor_file_open(struct tensor_file *file, const char *path, struct error *error)
{
    /* Opening a named pipe would otherwise wait for a writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *file = (struct tensor_file){.path = path, .descriptor = descriptor};
    if (descriptor < 0)
        return fail(error, BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    if (read_header(file, error) && check_version(file, error))
        return true;
    tensor_file_close(file);
    return false;
}

void tensor_file_close(struct tensor_file *file)
{
    json_decref(file->header);
    close(file->descriptor);
}

static bool find_type(const char *name, bool integers, const struct stored_type **type,
                      struct error *error)
{
    for (*type = stored_types; name && *type < stored_types + COUNT_OF(stored_types); ++*type)
        if (strcmp(name, (*type)->name) == 0 && integers == !(*type)->value)
            return true;
    return fail(error, BAD_INPUT, "its dtype is %s, and must be %s", name ? name : "missing",
                integers ? "I32 or I64" : "BF16, F16, F32 or F64");
}

json_t *stored_shape(const struct operand *operand)
{
    int64_t dimensions[MAX_RANK];
    const int rank = operand_dimensions(operand, dimensions);
    json_t *shape = json_array();
    for (int i = 0; i < rank; ++i)
        json_array_append_new(shape, json_integer(dimensions[i]));
    return shape;
}

static bool first_dimensions_make(const json_t *shape, size_t count, int64_t product)
{
    for (size_t i = 0; i < count; ++i) {
        const int64_t size = json_integer_value(json_array_get(shape, i));
        if (size <= 0 || product % size != 0)
            return false;
        product /= size;
    }
    return product == 1;
}

/* Labels are one for each row of some matrix, so they may be divided as its rows may. */
static bool is_laid_out_alike(const json_t *shape, const struct operand *operand)
{
    const size_t rank = json_array_size(shape);
    const struct tensor tensor = operand->tensor;
    if (rank == 0 || operand->classes)
        return rank > 0 && first_dimensions_make(shape, rank, tensor.cols);
    return json_integer_value(json_array_get(shape, rank - 1)) == tensor.cols &&
           first_dimensions_make(shape, rank - 1, tensor.rows);
}

static bool check_shape(const json_t *shape, const struct operand *operand, struct error *error)
{
    json_t *wanted = stored_shape(operand);
    const bool fits = json_equal(shape, wanted) || is_laid_out_alike(shape, operand);
    if (!fits) {
        char *found = json_dumps(shape, JSON_ENCODE_ANY), *needed = json_dumps(wanted, 0);
        fail(error, BAD_INPUT, "its shape is %.200s, and this case needs %s",
             found ? found : "missing", needed ? needed : "another");
        free(found);
        free(needed);
    }
    if (!fits && json_array_size(wanted) > 2)
        text_append(error->message, sizeof error->message, " or [%" PRId64 ", %" PRId64 "]",
                    operand->tensor.rows, operand->tensor.cols);
    json_decref(wanted);
    return fits;
}

static bool locate(const struct tensor_file *file, const json_t *offsets, int64_t elements,
                   struct stored_tensor *stored, struct error *error)
{
    const json_t *first = json_array_get(offsets, 0), *last = json_array_get(offsets, 1);
    const int64_t begin = json_integer_value(first), end = json_integer_value(last);
    const int size = stored->type->bytes;
    if (json_array_size(offsets) != 2 || !json_is_integer(first) || begin < 0 || end < begin ||
        (end - begin) % size != 0 || (end - begin) / size != elements)
        return fail(error, BAD_INPUT, "its data_offsets do not match its shape");
    if (end > file->data_bytes)
        return fail(error, BAD_INPUT, "the file is cut short before the end of its data");
    stored->offset = file->data_start + begin;
    return true;
}

bool tensor_file_find(const struct tensor_file *file, const char *name,
                      const struct operand *operand, struct stored_tensor *stored,
                      struct error *error)
{
    const json_t *entry = json_object_get(file->header, name);
    const int64_t elements = operand->tensor.rows * operand->tensor.cols;
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    return (find_type(type, operand->tensor.format.element == I32, &stored->type, error) &&
            check_shape(json_object_get(entry, "shape"), operand, error) &&
            locate(file, json_object_get(entry, "data_offsets"), elements, stored, error)) ||
           fail_within(error, "%s: tensor \"%s\"", file->path, name);
}

bool tensor_file_read(const struct tensor_file *file, const struct stored_tensor *stored,
                      int64_t first, int count, float *values, struct error *error)
{
    union stored_values raw;
    const int64_t size = stored->type->bytes;
    if (!read_at(file, &raw, count * size, stored->offset + first * size, error))
        return false;
    for (int i = 0; i < count; ++i)
        values[i] = stored->type->value(&raw, i);
    return true;
}

bool tensor_file_read_integers(const struct tensor_file *file, const struct stored_tensor *stored,
                               int64_t first, int count, int64_t *values, struct error *error)
{
    union stored_values raw = {.longs = {0}};
    const int64_t size = stored->type->bytes;
    if (!read_at(file, &raw, count * size, stored->offset + first * size, error))
        return false;
    for (int i = 0; i < count; ++i)
        values[i] = size == sizeof *raw.longs ? raw.longs[i] : raw.words[i];
    return true;
}

const char *starting_name(const struct operand *operand, char name[STORED_NAME_CAPACITY])
{
    snprintf(name, STORED_NAME_CAPACITY, "%s%s", operand->name,
             operand->accumulates ? "_before" : "");
    return name;
}

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/system.h"
#include "reference/slabs.h"
#include "verify/inputs.h"
#include "verify/safetensors.h"

/* One tensor of the file. */
struct entry {
    buffer_id buffer;
    const struct operand *starting; /* NULL, or an accumulator as it began, which is made again */
    int64_t offset;
};

struct dump {
    const struct subject *subject;
    const struct part *whole;
    const char *path;
    FILE *file;
    struct entry *entries;
    int count;
    int64_t data_start, data_bytes;
    struct workspace workspace;
    void *host; /* as large as a slab */
    struct error *error;
};

static bool cannot_write(const struct dump *dump)
{
    return fail(dump->error, BAD_ENVIRONMENT, "cannot write %s: %s", dump->path, strerror(errno));
}

static bool write_at(const struct dump *dump, const void *data, int64_t bytes, int64_t offset)
{
    return (fseeko(dump->file, offset, SEEK_SET) == 0 &&
            fwrite(data, 1, (size_t)bytes, dump->file) == (size_t)bytes) ||
           cannot_write(dump);
}

/* Packed tensors are decoded. */
static enum element stored_element(struct tensor tensor)
{
    return is_packed(tensor.format) ? F32 : tensor.format.element;
}

static bool add_entry(struct dump *dump, json_t *header, const struct operand *operand,
                      buffer_id buffer, bool starting)
{
    static const char *const types[] = {
        [BF16] = "BF16", [F32] = "F32", [U64] = "U64", [I32] = "I32"};
    struct entry *entries = grow_array(dump->entries, dump->count, sizeof *entries);
    if (!entries)
        return false;
    const enum element element = stored_element(operand->tensor);
    const json_int_t elements = operand->tensor.rows * operand->tensor.cols;
    const json_int_t begin = dump->data_bytes, end = begin + elements * element_bits(element) / 8;
    entries[dump->count++] = (struct entry){buffer, starting ? operand : NULL, begin};
    dump->entries = entries;
    dump->data_bytes = end;

    char name[STORED_NAME_CAPACITY];
    return json_object_set_new(header, starting ? starting_name(operand, name) : operand->name,
                               json_pack("{ss so s[II]}", "dtype", types[element], "shape",
                                         stored_shape(operand), "data_offsets", begin, end)) == 0;
}

static bool add_operands(struct dump *dump, json_t *header, int bits)
{
    const bool shows_state = !dump->whole->problem.op->reference;
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const struct operand *operand = &dump->whole->operands[i];
        const buffer_id id = dump->whole->buffers[i];
        if (!id || element_bits(stored_element(operand->tensor)) != bits)
            continue;
        if (operand->accumulates && !add_entry(dump, header, operand, id, true))
            return false;
        if ((is_given(operand) || operand->kind == OUTPUT || shows_state) &&
            !add_entry(dump, header, operand, id, false))
            return false;
    }
    return true;
}

static bool add_published(struct dump *dump, json_t *header, int bits)
{
    const struct plan *plan = dump->subject->plan;
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (buffer->is_published && element_bits(stored_element(buffer->tensor)) == bits &&
            !json_object_get(header, buffer->name) &&
            !add_entry(dump, header, &(struct operand){buffer->name, .tensor = buffer->tensor}, id,
                       false))
            return false;
    }
    return true;
}

/* The widest elements go first, so that each tensor starts on a multiple of its element's size. */
static bool add_entries(struct dump *dump, json_t *header)
{
    for (int bits = 64; bits >= 16; bits /= 2)
        if (!add_operands(dump, header, bits) || !add_published(dump, header, bits))
            return false;
    return true;
}

static bool write_header(struct dump *dump)
{
    char name[NAME_CAPACITY];
    problem_name(&dump->whole->problem, &dump->subject->candidate->choice, name);
    json_t *header = json_pack("{s{so ss}}", "__metadata__", DUMP_KEY,
                               json_sprintf("%d", DUMP_VERSION), "problem", name);
    char *text = header && add_entries(dump, header) ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    if (!text)
        return cannot_write(dump);

    const int64_t length = round_up((int64_t)strlen(text), 8);
    dump->data_start = (int64_t)sizeof length + length;
    const bool written = write_at(dump, &length, sizeof length, 0) &&
                         (fprintf(dump->file, "%-*s", (int)length, text) > 0 || cannot_write(dump));
    free(text);
    return written;
}

static bool write_plain(const struct dump *dump, struct view view, int64_t offset)
{
    const int64_t chunk = dump->workspace.size.elements * (int64_t)sizeof(float);
    for (int64_t done = 0; done < view.layout.bytes; done += chunk) {
        const int64_t bytes = smaller(chunk, view.layout.bytes - done);
        if (!machine_download(dump->subject->machine, dump->host, view.data + done, bytes,
                              dump->error) ||
            !write_at(dump, dump->host, bytes, offset + done))
            return false;
    }
    return true;
}

static bool write_decoded(const struct dump *dump, struct view view, int64_t offset)
{
    const struct workspace *workspace = &dump->workspace;
    const int rows = (int)view.tensor.rows, cols = (int)view.tensor.cols;
    const int64_t size = sizeof(float);
    struct reader reader = {.source.matrix = matrix_of(view)};
    for (struct region region = first_region(workspace, rows, cols); region.rows > 0;
         region = next_region(workspace, rows, cols, region)) {
        const struct slab slab = workspace_slab(workspace, SLOT_RESULT, region);
        const struct slab copy = {dump->host, slab.across};
        if (!reader_load(workspace, &reader, region, slab, dump->error) ||
            !machine_download(workspace->machine, copy.strips, slab.strips,
                              size * STRIP * slab.across * region.rows, dump->error))
            return false;
        for (int y = 0; y < region.rows; ++y) {
            const int64_t first = (region.row + y) * view.tensor.cols + region.col;
            if (!write_at(dump, strip_at(copy, y, 0), region.cols * size, offset + first * size))
                return false;
        }
    }
    return true;
}

static bool write_entry(const struct dump *dump, const struct entry *entry)
{
    const struct subject *subject = dump->subject;
    const int64_t offset = dump->data_start + entry->offset;
    struct view view = tensor_view(subject->plan->buffers[entry->buffer].tensor,
                                   subject->addresses[entry->buffer]);
    if (is_packed(view.tensor.format))
        return write_decoded(dump, view, offset);
    if (!entry->starting)
        return write_plain(dump, view, offset);

    view.data = machine_allocate(subject->machine, view.layout.bytes, dump->error);
    if (!view.data)
        return false;
    const bool written = fill_operand(subject, entry->starting, view.data, dump->error) &&
                         write_plain(dump, view, offset);
    machine_release(subject->machine, view.data);
    return written;
}

static bool write_file(struct dump *dump)
{
    char partial[PATH_MAX + sizeof ".partial"];
    snprintf(partial, sizeof partial, "%s.partial", dump->path);
    dump->file = fopen(partial, "wbe");
    if (!dump->file)
        return cannot_write(dump);

    bool written = write_header(dump);
    for (int i = 0; written && i < dump->count; ++i)
        written = write_entry(dump, &dump->entries[i]);
    if (fclose(dump->file) != 0 && written)
        written = cannot_write(dump);
    if (written && rename(partial, dump->path) != 0)
        written = cannot_write(dump);
    if (!written)
        unlink(partial);
    return written;
}

bool dump_tensors(const struct subject *subject, const char *path, struct error *error)
{
    /* The disk sets the pace, so small slabs will do. */
    struct slab_size size = {.side = 8 * SLAB_SIDE_MULTIPLE};
    slab_size_admit(&size, subject->plan->parts[0]->operands);
    struct dump dump = {
        .subject = subject,
        .whole = subject->plan->parts[0],
        .path = path,
        .workspace = {subject->machine, size,
                      machine_allocate(subject->machine, workspace_bytes(size), error)},
        .error = error,
    };
    if (!dump.workspace.memory)
        return false;
    dump.host = malloc((size_t)size.elements * sizeof(float));
    const bool written = dump.host ? write_file(&dump) : cannot_write(&dump);
    free(dump.entries);
    free(dump.host);
    machine_release(subject->machine, dump.workspace.memory);
    return written;
}

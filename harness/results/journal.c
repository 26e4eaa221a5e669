#include "results/journal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/system.h"
#include "results/record.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef bool line_taker(const char *line, void *context, struct error *error);

static bool take_line(const char *line, size_t length, line_taker *take, void *context,
                      struct error *error)
{
    if (strlen(line) != length)
        return fail_as_damaged(error);
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    return !line[strspn(line, " \t\r\n")] || take(line, context, error);
}

static bool visit_lines(const char *path, line_taker *take, void *context, size_t *whole_bytes,
                        struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    char buffer[1 << 16];
    setvbuf(file, buffer, _IOFBF, sizeof buffer);

    bool ok = true;
    char *line = NULL;
    size_t capacity = 0;
    *whole_bytes = 0;
    for (size_t number = 1; ok; ++number) {
        const ssize_t length = getline(&line, &capacity, file);
        if (length < 0 && !feof(file))
            ok = fail(error, BAD_ENVIRONMENT, "cannot read %s: %s", path, strerror(errno));
        if (length <= 0 || line[length - 1] != '\n')
            break;
        ok = take_line(line, length, take, context, error) ||
             fail_within(error, "%s:%zu", path, number);
        *whole_bytes += length;
    }
    free(line);
    fclose(file);
    return ok;
}

struct visitor {
    bool (*take)(json_t *record, void *context, struct error *error);
    void *context;
};

static bool take_record(const char *line, void *context, struct error *error)
{
    const struct visitor *visitor = context;
    json_t *record = json_loads(line, 0, NULL);
    if (!record)
        return fail_as_damaged(error);
    const double version = json_number_value(json_object_get(record, FORMAT_VERSION_NAME));
    const bool ok =
        check_format_version(version, error) && visitor->take(record, visitor->context, error);
    json_decref(record);
    return ok;
}

bool journal_visit(const char *path,
                   bool (*take)(json_t *record, void *context, struct error *error), void *context,
                   size_t *whole_bytes, struct error *error)
{
    return visit_lines(path, take_record, &(struct visitor){take, context}, whole_bytes, error);
}

static bool take_row(const char *line, void *results, struct error *error)
{
    return record_read(line, results, error);
}

bool journal_read(const char *path, struct results *results, size_t *whole_bytes,
                  struct error *error)
{
    return visit_lines(path, take_row, results, whole_bytes, error);
}

static bool take_kernels(const char *line, void *results, struct error *error)
{
    return record_read_kernels(line, results, error);
}

bool journal_read_kernels(const char *path, struct results *results, struct error *error)
{
    size_t whole_bytes;
    return visit_lines(path, take_kernels, results, &whole_bytes, error);
}

bool journal_append(int descriptor, const json_t *record)
{
    char *line = must_have(json_dumps(record, JSON_COMPACT));
    const size_t length = strlen(line);
    line[length] = '\n';
    const off_t end = lseek(descriptor, 0, SEEK_END);
    const bool ok = write_all(descriptor, line, length + 1) && fdatasync(descriptor) == 0;
    const int reason = errno;
    if (!ok && ftruncate(descriptor, end) == 0)
        errno = reason;
    free(line);
    return ok;
}

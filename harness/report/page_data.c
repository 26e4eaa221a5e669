/* The page's data. Whatever refers to a row gives its number. */
#include <float.h>
#include <string.h>

#include "core/device.h"
#include "measure/fields.h"
#include "report/block.h"
#include "report/escape.h"
#include "report/page.h"
#include "results/version.h"

/* Before that item of a list or an object. */
static void write_comma(size_t item, FILE *stream)
{
    if (item > 0)
        putc_unlocked(',', stream);
}

static void write_name(size_t item, const char *name, FILE *stream)
{
    write_comma(item, stream);
    write_json_string(name, stream);
    putc_unlocked(':', stream);
}

static void write_optional_text(const char *text, FILE *stream)
{
    if (text)
        write_json_string(text, stream);
    else
        fputs("null", stream);
}

/* -1 for NULL. */
static double number_of(const struct page *page, const struct row *row)
{
    return row ? (double)((const struct page_row *)row - page->entries) : -1;
}

static void write_whole(double number, FILE *stream)
{
    write_json_number(number, DBL_DIG, stream);
}

static void write_row_numbers(const struct page *page, struct group rows, FILE *stream)
{
    putc_unlocked('[', stream);
    for (size_t i = 0; i < rows.count; ++i) {
        write_comma(i, stream);
        write_whole(number_of(page, rows.rows[i]), stream);
    }
    putc_unlocked(']', stream);
}

/* The rows' texts are numbered as they are spelt out. One that is still remembered when it comes
 * again is written as its number. */
enum { REMEMBERED_TEXTS = 1 << 14 };
struct lexicon {
    struct spelt_text {
        const char *text;
        double number;
    } remembered[REMEMBERED_TEXTS];
    double count;
};

static void write_text(struct lexicon *lexicon, const char *text, FILE *stream)
{
    struct spelt_text *slot =
        &lexicon->remembered[quick_hash(0, text, strlen(text)) % REMEMBERED_TEXTS];
    if (slot->text && (slot->text == text || strcmp(slot->text, text) == 0)) {
        write_whole(slot->number, stream);
        return;
    }
    *slot = (struct spelt_text){text, lexicon->count++};
    write_json_string(text, stream);
}

/* [part, kernel, microseconds] */
static void write_launch(struct lexicon *lexicon, const struct row_kernel *kernel, FILE *stream)
{
    putc_unlocked('[', stream);
    write_text(lexicon, kernel->part, stream);
    putc_unlocked(',', stream);
    write_text(lexicon, kernel->name, stream);
    putc_unlocked(',', stream);
    write_json_number(kernel->time_us, REAL_DIGITS, stream);
    putc_unlocked(']', stream);
}

/* [its columns..., the variant's label, the recipe's label, its launches...] */
static void write_row(struct lexicon *lexicon, const struct page_row *entry, FILE *stream)
{
    const struct row *row = &entry->row;
    putc_unlocked('[', stream);
    for (const struct column *column = columns; column < columns + ROW_COLUMNS; ++column) {
        if (column->type == COLUMN_TEXT)
            write_text(lexicon, row_text(row, column->field), stream);
        else if (column->type == COLUMN_COUNT)
            write_whole(row_figure(row, column->field), stream);
        else
            write_json_number(row_figure(row, column->field), REAL_DIGITS, stream);
        putc_unlocked(',', stream);
    }
    write_text(lexicon, entry->variant_label, stream);
    putc_unlocked(',', stream);
    write_text(lexicon, entry->recipe_label, stream);
    for (size_t i = 0; i < row->kernel_count; ++i) {
        putc_unlocked(',', stream);
        write_launch(lexicon, &row->kernels[i], stream);
    }
    fputs("]\n", stream);
}

static void write_rows(const struct page *page, FILE *stream)
{
    fputs(",\"columns\":{", stream);
    for (size_t i = 0; i < ROW_COLUMNS; ++i) {
        write_name(i, columns[i].name, stream);
        write_json_string(columns[i].type == COLUMN_TEXT ? "text" : "number", stream);
    }
    fputs("},\"rows\":[", stream);
    struct lexicon *lexicon = pool_allocate(page->pool, 1, sizeof *lexicon);
    for (size_t i = 0; i < page->rows.count; ++i) {
        write_comma(i, stream);
        write_row(lexicon, &page->entries[i], stream);
    }
    fputc(']', stream);
}

/* As the run's manifest has them, or else the data sheet of a card of that name. */
static struct device peaks_of(const struct stored_run *run, const char *name)
{
    struct device device = {0};
    struct error unknown;
    const json_t *recorded = json_object_get(run->manifest, "device");
    const char *recorded_name = text_at(recorded, "name");
    if (!recorded_name || strcmp(recorded_name, name) != 0)
        return device_describe(name, &device, &unknown) ? device : (struct device){0};

    const json_t *tflops = json_object_get(recorded, "peak_tflops");
    for (int i = 0; i < PRECISION_COUNT; ++i)
        device.peak_flops[i] =
            1e12 * json_number_value(json_object_get(tflops, precision_names[i]));
    device.peak_bytes_per_second = 1e9 * json_number_value(json_object_get(recorded, "peak_gbps"));
    return device;
}

static void write_peaks(const struct page *page, struct row *row, FILE *stream)
{
    const struct device device = peaks_of(page->runs[page_row_of(row)->run], row->device);
    fputs(",\"peaks\":{\"gbps\":", stream);
    write_json_number(device.peak_bytes_per_second / 1e9, REAL_DIGITS, stream);
    fputs(",\"tflops\":[", stream);
    for (size_t i = 0; i < PRECISION_COUNT; ++i) {
        write_comma(i, stream);
        write_json_number(device.peak_flops[i] / 1e12, REAL_DIGITS, stream);
    }
    fputs("]}", stream);
}

/* [its rows, the row to show for each precision, the fastest of all] */
static void write_case(const struct page *page, struct group rows, FILE *stream)
{
    fputc('[', stream);
    write_row_numbers(page, rows, stream);
    fputs(",[", stream);
    for (size_t i = 0; i < PRECISION_COUNT; ++i) {
        write_comma(i, stream);
        write_whole(number_of(page, row_to_show(rows, precision_names[i])), stream);
    }
    fputs("],", stream);
    write_whole(number_of(page, fastest_row(rows, NULL)), stream);
    fputc(']', stream);
}

static void label_rows(const struct block *block)
{
    for (size_t i = 0; i < block->rows.count; ++i) {
        struct page_row *entry = page_row_of(block->rows.rows[i]);
        const char *changes = recipe_changes(block, &entry->row);
        entry->variant_label = variant_label(block, &entry->row);
        entry->recipe_label = strcmp(changes, "default") == 0 ? "" : changes;
    }
}

static void write_block(const struct page *page, const struct block *block, FILE *stream)
{
    fprintf(stream, "{\"counts_arithmetic\":%s,\"is_training_step\":%s,\"shared\":",
            block->counts_arithmetic ? "true" : "false",
            block->is_training_step ? "true" : "false");
    write_json_string(shared_label(block), stream);
    write_peaks(page, block->rows.rows[0], stream);
    fputs(",\"keys\":[", stream);
    for (size_t i = 0, written = 0; i < block->shape.count; ++i) {
        const struct pair *pair = &block->shape.keys[i].first;
        if (!block->shape.keys[i].varies)
            continue;
        write_comma(written++, stream);
        write_json_string(pool_format(block->pool, "%.*s", pair->key_length, pair->key), stream);
    }
    fputs("],\"cases\":[", stream);
    for (size_t i = 0; i < block->cases.count; ++i) {
        write_comma(i, stream);
        write_case(page, block->cases.each[i], stream);
    }
    fputs("]}\n", stream);
}

/* Labels the rows too, so it comes before them. */
static void write_blocks(const struct page *page, FILE *stream)
{
    const struct groups blocks =
        GROUP_BY(page->pool, page->latest, CONDITION_FIELDS, ROW(op), ROW(pass), ROW(data));
    fputs(",\"blocks\":[", stream);
    for (size_t i = 0; i < blocks.count; ++i) {
        const struct block block = block_create(page->pool, blocks.each[i]);
        label_rows(&block);
        write_comma(i, stream);
        write_block(page, &block, stream);
    }
    fputc(']', stream);
}

static void write_run(const struct stored_run *run, FILE *stream)
{
    fprintf(stream, "{\"count\":%zu,\"incomplete\":%s,\"label\":", run->end_row - run->first_row,
            run_is_incomplete(run) ? "true" : "false");
    write_json_string(run->label, stream);
    fputs(",\"name\":", stream);
    write_optional_text(text_at(run->manifest, "name"), stream);
    fputs(",\"started\":", stream);
    write_optional_text(run_started(run), stream);
    fputs(",\"versions\":{", stream);
    size_t written = 0;
    const char *component;
    json_t *version;
    json_object_foreach(json_object_get(run->manifest, "versions"), component, version)
    {
        write_name(written++, component, stream);
        write_optional_text(json_string_value(version), stream);
    }
    fputs("}}\n", stream);
}

static void write_runs(const struct page *page, FILE *stream)
{
    fputs(",\"runs\":[", stream);
    for (size_t i = 0; i < page->run_count; ++i) {
        write_comma(i, stream);
        write_run(page->runs[i], stream);
    }
    fputs("],\"histories\":[", stream);
    for (size_t i = 0; i < page->histories.count; ++i) {
        write_comma(i, stream);
        write_row_numbers(page, page->histories.each[i], stream);
    }
    fputc(']', stream);
}

static void write_vocabulary(FILE *stream)
{
    fputs(",\"precisions\":[", stream);
    for (size_t i = 0; i < PRECISION_COUNT; ++i) {
        write_comma(i, stream);
        write_json_string(precision_names[i], stream);
    }
    fputs("],\"bad_statuses\":[", stream);
    size_t written = 0;
    for (enum status status = OK; status < BAD_INPUT; ++status) {
        if (!status_is_bad(status))
            continue;
        write_comma(written++, stream);
        write_json_string(status_name(status), stream);
    }
    fputc(']', stream);
}

void write_page_data(const struct page *page, FILE *stream)
{
    fputs("{\"version\":", stream);
    write_json_string(program_version, stream);
    write_vocabulary(stream);
    write_runs(page, stream);
    write_blocks(page, stream);
    write_rows(page, stream);
    fputc('}', stream);
}

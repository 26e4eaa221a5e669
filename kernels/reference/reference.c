#include "reference/reference.h"

bool has_operand(const struct reference *reference, int operand)
{
    return reference->views[operand].data != NULL;
}

bool is_judging(const struct reference *reference)
{
    return reference->sink && reference->sink->codes_between;
}

struct source operand_source(const struct reference *reference, int operand)
{
    return (struct source){.matrix = matrix_of(reference->views[operand])};
}

struct source transposed(struct source source)
{
    source.transposed = !source.transposed;
    return source;
}

static struct source row_of_ones(int cols)
{
    return (struct source){.matrix.view.tensor = plain_tensor(F32, 1, cols), .ones = true};
}

struct source row_window(struct source source, int64_t first, int64_t count)
{
    struct view *view = &source.matrix.view;
    const int64_t element_bytes = element_bits(view->tensor.format.element) / 8;
    if (view->data)
        view->data += first * (source.transposed ? element_bytes : view->layout.pitch);
    *(source.transposed ? &view->tensor.cols : &view->tensor.rows) = count;
    return source;
}

struct source col_window(struct source source, int64_t first, int64_t count)
{
    return transposed(row_window(transposed(source), first, count));
}

struct product sum_of_rows(struct source matrix)
{
    return (struct product){.a = row_of_ones(source_rows(&matrix)), .b = transposed(matrix)};
}

static struct source repeated(struct source row, int rows)
{
    row.matrix.view.tensor.rows = rows;
    row.matrix.view.layout.pitch = 0;
    return row;
}

static struct reader open_reader(const struct reference *reference, enum slot slot,
                                 struct source source, struct quantizer quantizer)
{
    return reader_open(reference->workspace, slot, source,
                       reference->exact ? (struct quantizer){0} : quantizer);
}

/* One region of a result in the making. */
struct tile {
    struct region region;
    struct slab values, floors;
    bool started;
};

static struct tile empty_tile(const struct reference *reference, struct region region)
{
    const struct slab values = workspace_slab(reference->workspace, SLOT_RESULT, region);
    return (struct tile){region, values, {reference->floors, values.across}, false};
}

static bool load_sizes(struct reference *reference, struct source source, struct region region,
                       struct slab sizes, bool adds)
{
    return run_size(reference->workspace->machine, (struct size_pass){source, region, sizes, adds},
                    region.rows, sizes.across, reference->error);
}

static bool add_product(struct reference *reference, struct reader *a, struct reader *b,
                        float alpha, struct tile *tile)
{
    const struct workspace *workspace = reference->workspace;
    struct error *error = reference->error;
    const int k = source_cols(&a->source);
    for (struct region span = first_region(workspace, 1, k); span.rows > 0;
         span = next_region(workspace, 1, k, span)) {
        const struct region left = {tile->region.row, span.col, tile->region.rows, span.cols};
        const struct region right = {tile->region.col, span.col, tile->region.cols, span.cols};
        struct matmul matmul = {
            .a = workspace_slab(workspace, SLOT_LEFT, left),
            .b = workspace_slab(workspace, SLOT_RIGHT, right),
            .c = tile->values,
            .rows = left.rows,
            .cols = right.rows,
            .depth = (int)ceil_div(span.cols, STRIP),
            .scale = alpha,
            .adds = tile->started,
        };
        tile->started = true;
        if (!reader_load(workspace, a, left, matmul.a, error) ||
            !reader_load(workspace, b, right, matmul.b, error) ||
            !run_matmul(workspace->machine, matmul, error))
            return false;

        matmul.c = tile->floors;
        matmul.scale = fabsf(alpha) / sqrtf((float)k);
        if (tile->floors.strips && !(load_sizes(reference, a->source, left, matmul.a, false) &&
                                     load_sizes(reference, b->source, right, matmul.b, false) &&
                                     run_matmul(workspace->machine, matmul, error)))
            return false;
    }
    return true;
}

static bool add_source(struct reference *reference, struct source source, struct tile *tile)
{
    if (!source.matrix.view.data)
        return true;
    const struct load_pass load = {{.source = source}, tile->region, tile->values, tile->started};
    tile->started = true;
    return run_load(reference->workspace->machine, load, tile->region.rows, tile->values.across,
                    reference->error) &&
           (!tile->floors.strips ||
            load_sizes(reference, source, tile->region, tile->floors, load.adds));
}

bool put_product_rows(struct reference *reference, int operand, struct product product,
                      int64_t first, int64_t count)
{
    const struct workspace *workspace = reference->workspace;
    const int m = source_rows(&product.a), n = source_rows(&product.b);
    const float alpha = product.alpha == 0 ? 1 : product.alpha;
    struct reader a = open_reader(reference, SLOT_LEFT, product.a, product.a_quantizer);
    struct reader b = open_reader(reference, SLOT_RIGHT, product.b, product.b_quantizer);
    struct reader adapter_a = {.source = product.adapter_a};
    struct reader adapter_b = {.source = product.adapter_b};
    for (struct region region = first_region(workspace, (int)count, n); region.rows > 0;
         region = next_region(workspace, (int)count, n, region)) {
        struct tile tile = empty_tile(reference, region);
        tile.region.row += (int)first;
        if (!add_product(reference, &a, &b, alpha, &tile) ||
            (product.adapter_a.matrix.view.data &&
             !add_product(reference, &adapter_a, &adapter_b, 1, &tile)) ||
            !add_source(reference, repeated(product.bias, m), &tile) ||
            !add_source(reference, product.addend, &tile) ||
            !reference->sink->values(reference, operand, tile.region, tile.values, tile.floors))
            return false;
    }
    return true;
}

bool put_product(struct reference *reference, int operand, struct product product)
{
    return put_product_rows(reference, operand, product, 0, source_rows(&product.a));
}

bool put_sum_rows(struct reference *reference, int operand, int64_t first, struct source source,
                  struct source addend)
{
    const int rows = source_rows(&source), cols = source_cols(&source);
    for (struct region region = first_region(reference->workspace, rows, cols); region.rows > 0;
         region = next_region(reference->workspace, rows, cols, region)) {
        struct tile tile = empty_tile(reference, region);
        if (!add_source(reference, source, &tile) || !add_source(reference, addend, &tile))
            return false;
        tile.region.row += (int)first;
        if (!reference->sink->values(reference, operand, tile.region, tile.values, tile.floors))
            return false;
    }
    return true;
}

bool put_rows(struct reference *reference, int operand, int64_t first, struct source source)
{
    return put_sum_rows(reference, operand, first, source, (struct source){0});
}

static bool put_region(struct reference *reference, int operand, struct reader *reader,
                       struct region region)
{
    const struct workspace *workspace = reference->workspace;
    if (is_packed(reader->quantizer.format))
        return reader_prepare(workspace, reader, region, reference->error) &&
               reference->sink->codes(reference, operand, region, reader);
    const struct slab values = workspace_slab(workspace, SLOT_RESULT, region);
    return reader_load(workspace, reader, region, values, reference->error) &&
           reference->sink->values(reference, operand, region, values, (struct slab){0});
}

bool put_quantized(struct reference *reference, int operand, struct source source,
                   struct quantizer quantizer)
{
    const int rows = source_rows(&source), cols = source_cols(&source);
    struct reader reader = open_reader(reference, SLOT_LEFT, source, quantizer);
    for (struct region region = first_region(reference->workspace, rows, cols); region.rows > 0;
         region = next_region(reference->workspace, rows, cols, region))
        if (!put_region(reference, operand, &reader, region))
            return false;
    return true;
}

bool put_zeros(struct reference *reference, int operand, int rows, int cols)
{
    const struct workspace *workspace = reference->workspace;
    for (struct region region = first_region(workspace, rows, cols); region.rows > 0;
         region = next_region(workspace, rows, cols, region)) {
        const struct slab zeros = workspace_slab(workspace, SLOT_RESULT, region);
        const int64_t bytes = (int64_t)sizeof(struct strip) * region.rows * zeros.across;
        if (!machine_fill(workspace->machine, zeros.strips, 0, bytes, reference->error) ||
            !reference->sink->values(reference, operand, region, zeros, zeros))
            return false;
    }
    return true;
}

bool put_state(struct reference *reference, int operand, const void *bytes)
{
    return reference->sink->state(reference, operand, bytes);
}

bool get_state(struct reference *reference, int operand, void *bytes)
{
    const struct view *view = &reference->views[operand];
    return machine_download(reference->workspace->machine, bytes, view->data, view->layout.bytes,
                            reference->error);
}

bool get_amax(struct reference *reference, struct source source, float *amax)
{
    return source_amax(reference->workspace, source, amax, reference->error);
}

bool get_row_amaxes(struct reference *reference, struct source source, float *amaxes)
{
    const struct workspace *workspace = reference->workspace;
    const int rows = source_rows(&source);
    struct reader reader =
        reader_open(workspace, SLOT_LEFT, source, (struct quantizer){.format = {E4M3, PER_ROW}});
    for (struct region band = first_region(workspace, rows, 1); band.rows > 0;
         band = next_region(workspace, rows, 1, band))
        if (!reader_prepare(workspace, &reader, band, reference->error) ||
            !machine_download(workspace->machine, amaxes + band.row, reader.blocks.values,
                              band.rows * (int64_t)sizeof *amaxes, reference->error))
            return false;
    return true;
}

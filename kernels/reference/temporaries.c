#include "reference/temporaries.h"

struct annex annex_of(const struct reference *reference)
{
    return (struct annex){workspace_annex(reference->workspace), 0, reference->floors != NULL};
}

/* It is counted with the padding that its regions have in a slab, which the slabs' size rests on.
 */
struct source take_temporary(struct annex *annex, int64_t rows, int64_t cols)
{
    const int64_t bytes = round_up(rows, PACKED_ROW_MULTIPLE) *
                          round_up(cols, PACKED_ROW_MULTIPLE) * (int64_t)sizeof(float);
    uint8_t *memory = annex->memory ? annex->memory + annex->used : NULL;
    annex->used += 2 * bytes;
    return (struct source){
        .matrix = {tensor_view(plain_tensor(F32, rows, cols), memory), 1, 1},
        .floors = annex->floors ? bytes : 0,
    };
}

/* The context of the sink that fills a temporary. */
struct destination {
    struct source temporary;
    int first_row; /* of the result, which is the temporary's row 0 */
};

static bool keep_values(struct reference *reference, int operand, struct region region,
                        struct slab values, struct slab floors)
{
    (void)operand;
    const struct destination *destination = reference->context;
    struct machine *machine = reference->workspace->machine;
    region.row -= destination->first_row;
    struct store_pass store = {values, region, destination->temporary.matrix.view};
    if (!run_store(machine, store, region.rows, values.across, reference->error))
        return false;
    store.values = floors;
    store.view.data += destination->temporary.floors;
    return !destination->temporary.floors ||
           run_store(machine, store, region.rows, values.across, reference->error);
}

static struct reference redirected(const struct reference *reference,
                                   struct destination *destination)
{
    static const struct sink keeping_sink = {.values = keep_values};
    struct reference keeper = *reference;
    keeper.sink = &keeping_sink;
    keeper.context = destination;
    return keeper;
}

bool set_zero(struct reference *reference, struct source into)
{
    struct destination destination = {into, 0};
    struct reference keeper = redirected(reference, &destination);
    return put_zeros(&keeper, 0, source_rows(&into), source_cols(&into));
}

bool set_sum(struct reference *reference, struct source into, struct source source,
             struct source addend)
{
    struct destination destination = {into, 0};
    struct reference keeper = redirected(reference, &destination);
    return put_sum_rows(&keeper, 0, 0, source, addend);
}

bool set_product_rows(struct reference *reference, struct source into, struct product product,
                      int64_t first)
{
    struct destination destination = {into, (int)first};
    struct reference keeper = redirected(reference, &destination);
    return put_product_rows(&keeper, 0, product, first, source_rows(&into));
}

bool set_product(struct reference *reference, struct source into, struct product product)
{
    return set_product_rows(reference, into, product, 0);
}

bool round_to_bf16(struct reference *reference, struct source temporary)
{
    return run_round(reference->workspace->machine, (struct round_pass){temporary},
                     source_rows(&temporary), (int)ceil_div(source_cols(&temporary), STRIP),
                     reference->error);
}

/* lm_loss as parts. Each chunk of tokens goes through a projection of its own, on windows of x and
 * dx, with the cross-entropy between forward and backward. Only the weight's packs are shared. */
#include <inttypes.h>

#include "ops/linear/projector.h"
#include "ops/lm_loss/lm_loss.h"
#include "ops/lm_loss/parts.h"

struct tuning {
    struct layer_tuning layer;
    int64_t chunk; /* zero for all the tokens */
};

/* Multiples of 128, so that every window starts on a buffer's alignment. */
#define CHUNKS 128, 256, 512, 768, 1024, 1280, 1536, 1792, 2048, 3072, 4096, 6144, 8192

static const struct key tuning_keys[] = {
    KEY_CHOICE(struct tuning, chunk, "tokens whose logits are held at once", CHUNKS),
    {0},
};

/* The tokens whose logits fit 0.5 GiB; or up to 1 GiB for as many as keep the products from being
 * bound by reading w. */
static int64_t most_tokens(const struct lm_loss_shape *shape)
{
    const int64_t half_gibibyte = (1 << 29) / (2 * shape->vocab);
    return larger(larger(half_gibibyte, smaller(2 * half_gibibyte, 2048)), 256);
}

/* The logits have tiles to spare, but a chunk of dx has few, and each is long. */
static int64_t waves_of_dx(const struct lm_loss_shape *shape, const struct device *device,
                           int64_t tokens)
{
    const int64_t tiles = ceil_div(tokens, 128) * ceil_div(shape->hidden, 256);
    return ceil_div(tiles, larger(device->multiprocessors, 1));
}

static void complete_parts(const struct problem *problem, const struct device *device, void *tuning)
{
    (void)problem;
    (void)device;
    ((struct tuning *)tuning)->layer.parts = PARTS_FUSED;
}

/* The largest chunk that fits, unless one of at least half that size takes fewer waves in all. */
static int64_t best_chunk(const struct lm_loss_shape *shape, const struct device *device)
{
    static const int64_t chunks[] = {CHUNKS};
    int largest = COUNT_OF(chunks) - 1;
    while (chunks[largest] > most_tokens(shape))
        --largest;
    int64_t best = 0, fewest = INT64_MAX;
    for (int i = largest; i >= 0 && 2 * chunks[i] >= chunks[largest]; --i) {
        const int64_t waves = shape->tokens / chunks[i] * waves_of_dx(shape, device, chunks[i]) +
                              waves_of_dx(shape, device, shape->tokens % chunks[i]);
        if (waves < fewest) {
            best = chunks[i];
            fewest = waves;
        }
    }
    return best;
}

static void complete_chunk(const struct problem *problem, const struct device *device, void *values)
{
    struct tuning *tuning = values;
    complete_parts(problem, device, tuning);
    if (!tuning->chunk)
        tuning->chunk = best_chunk(lm_loss_shape_of(problem), device);
}

/* Chunks beyond the first that holds all the tokens give the same plan. */
static bool is_worth_trying(const struct problem *problem, const struct device *device,
                            const void *tuning, size_t field)
{
    (void)device;
    (void)field;
    const int64_t chunk = ((const struct tuning *)tuning)->chunk;
    return chunk == 128 || (chunk > 0 && chunk < 2 * lm_loss_shape_of(problem)->tokens);
}

/* What the chunks share. */
struct head {
    const struct layer *layer;
    struct lm_loss_shape shape;
    bool packs, keeps_packed; /* as a projection does */
    struct feed w;
    buffer_id count, losses;
    buffer_id dw; /* the operand, or its sums in f32 where there are several chunks */
};

static struct head open_head(const struct layer *layer)
{
    const struct problem *problem = &layer->part->problem;
    const struct projection projection = lm_loss_projection(problem);
    struct head head = {
        .layer = layer,
        .shape = *lm_loss_shape_of(problem),
        .packs = projection_packs(problem, &projection),
        .keeps_packed = projection_keeps_packed(problem, &projection),
        .w = projector_open(layer, NULL, projection, 0).w,
    };
    head.w.wants_packed[STRAIGHT] = head.w.wants_packed[TRANSPOSED] = head.packs;
    return head;
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    const struct layer layer = {plan, part, SETUP, error};
    struct projector projector =
        projector_open(&layer, NULL, lm_loss_projection(&part->problem), 0);
    return projector_add_setup(&projector);
}

/* Gives w the form that the products take, once for all chunks. */
static bool prepare_weight(struct head *head)
{
    if (!head->keeps_packed)
        return layer_pack(head->layer, &head->w);
    return head->packs || layer_unpack(head->layer, "dequantize_w", &head->w);
}

/* Returns its result, or none on failure. */
static buffer_id add_chore(const struct head *head, const char *label, struct chore_shape shape,
                           buffer_id source, buffer_id result)
{
    const struct part_request request = {
        .label = label,
        .problem = loss_chore_problem(shape),
        .buffers = {[CHORE_SOURCE] = source, [CHORE_RESULT] = result, [CHORE_COUNT] = head->count},
    };
    const struct part *part = layer_add_part(head->layer, NULL, request);
    return part ? part->buffers[CHORE_RESULT] : 0;
}

struct chunk {
    char scope[24];
    int64_t first, tokens;
};

/* The chunk's rows of a matrix, or its elements of a vector. */
static buffer_id window_of(const struct head *head, const struct chunk *chunk, const char *name,
                           buffer_id whole)
{
    if (chunk->tokens == head->shape.tokens)
        return whole;
    struct plan *plan = head->layer->plan;
    struct tensor tensor = plan->buffers[whole].tensor;
    const int64_t token_bytes =
        tensor.rows * tensor.cols / head->shape.tokens * element_bits(tensor.format.element) / 8;
    *(tensor.rows == 1 ? &tensor.cols : &tensor.rows) = chunk->tokens;
    char scoped[sizeof plan->buffers->name] = "";
    text_append(scoped, sizeof scoped, "%s.%s", chunk->scope, name);
    return plan_window(plan, scoped, whole, chunk->first * token_bytes, tensor);
}

static struct feed chunk_feed(const struct head *head, const struct chunk *chunk, const char *label,
                              enum role role, buffer_id plain)
{
    return (struct feed){
        .scope = chunk->scope,
        .label = label,
        .role = role,
        .intermediate = role == GRADIENT,
        .wants_packed =
            {[STRAIGHT] = head->packs, [TRANSPOSED] = head->packs && !head->shape.frozen},
        .plain = plain,
    };
}

/* In bf16, a product's layout does the transposing. */
static buffer_id factor(const struct feed *feed, enum copy copy)
{
    return feed->wants_packed[copy] ? feed->packed[copy] : feed->plain;
}

static buffer_id multiply(const struct head *head, const struct chunk *chunk,
                          enum gemm_layout layout, const struct feed *a, const struct feed *b,
                          buffer_id c)
{
    static const char *const labels[] = {
        [LAYOUT_NT] = "forward", [LAYOUT_NN] = "dgrad", [LAYOUT_TN] = "wgrad"};
    const struct multiplication product = {
        .scope = chunk->scope,
        .label = labels[layout],
        .layout = layout,
        .a = factor(a, layout == LAYOUT_TN ? TRANSPOSED : STRAIGHT),
        .b = factor(b, layout == LAYOUT_NT ? STRAIGHT : TRANSPOSED),
        .c = c,
    };
    return layer_multiply(head->layer, product);
}

static bool add_cross_entropy(const struct head *head, const struct chunk *chunk, buffer_id logits)
{
    const struct cross_entropy_shape shape = {chunk->tokens, head->shape.vocab,
                                              head->shape.vocab - head->shape.padding};
    struct part_request request = {
        .label = "cross_entropy",
        .problem = cross_entropy_problem(shape),
        .buffers = {[CROSS_ENTROPY_LOGITS] = logits, [CROSS_ENTROPY_COUNT] = head->count},
    };
    request.buffers[CROSS_ENTROPY_LABELS] =
        window_of(head, chunk, "labels", head->layer->part->buffers[LM_LOSS_LABELS]);
    request.buffers[CROSS_ENTROPY_LOSSES] = window_of(head, chunk, "losses", head->losses);
    return layer_add_part(head->layer, chunk->scope, request);
}

static bool add_chunk(const struct head *head, const struct chunk *chunk)
{
    const buffer_id *buffers = head->layer->part->buffers;
    struct feed x = chunk_feed(head, chunk, "quantize_x", ACTIVATION,
                               window_of(head, chunk, "x", buffers[LM_LOSS_X]));
    if (!layer_pack(head->layer, &x))
        return false;
    const buffer_id logits = multiply(head, chunk, LAYOUT_NT, &x, &head->w, 0);
    if (!logits || !add_cross_entropy(head, chunk, logits))
        return false;

    struct feed gradient = chunk_feed(head, chunk, "quantize_dlogits", GRADIENT, logits);
    const buffer_id dx = window_of(head, chunk, "dx", buffers[LM_LOSS_DX]);
    return layer_pack(head->layer, &gradient) &&
           multiply(head, chunk, LAYOUT_NN, &gradient, &head->w, dx) &&
           (head->shape.frozen || multiply(head, chunk, LAYOUT_TN, &gradient, &x, head->dw));
}

static bool add_chunks(const struct head *head, int64_t size)
{
    for (int64_t first = 0; first < head->shape.tokens; first += size) {
        struct chunk chunk = {.first = first, .tokens = smaller(size, head->shape.tokens - first)};
        text_append(chunk.scope, sizeof chunk.scope, "chunk%" PRId64, first / size);
        if (!add_chunk(head, &chunk))
            return false;
    }
    return true;
}

static bool add_chunks_and_dw(struct head *head, int64_t size)
{
    const buffer_id dw = head->dw = head->layer->part->buffers[LM_LOSS_DW];
    if (head->shape.frozen || size >= head->shape.tokens)
        return add_chunks(head, size);
    const int64_t rows = head->shape.vocab, cols = head->shape.hidden;
    head->dw = add_chore(head, "clear_dw", (struct chore_shape){CLEAR_SUMS, rows, cols}, 0, 0);
    return head->dw && add_chunks(head, size) &&
           add_chore(head, "round_dw", (struct chore_shape){ROUND_SUMS, rows, cols}, head->dw, dw);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct layer layer = {plan, part, FORWARD, error};
    const int64_t chunk = ((const struct tuning *)&part->choice.tuning)->chunk;
    struct head head = open_head(&layer);
    const int64_t tokens = head.shape.tokens;
    head.losses = plan_scratch(plan, "losses", plain_tensor(F32, 1, tokens));
    head.count = add_chore(&head, "count", (struct chore_shape){COUNT_LABELS, 1, tokens},
                           part->buffers[LM_LOSS_LABELS], 0);
    return head.count && prepare_weight(&head) &&
           add_chunks_and_dw(&head, chunk ? chunk : tokens) &&
           add_chore(&head, "mean", (struct chore_shape){AVERAGE, 1, tokens}, head.losses,
                     part->buffers[LM_LOSS_LOSS]);
}

const struct variant lm_loss_chunked = {
    .name = "chunked",
    .summary = "the logits of a few tokens at a time, each turned into its gradient in place",
    .tuning_keys = tuning_keys,
    .runs_on = on_any_gpu,
    .complete_tuning = complete_chunk,
    .is_worth_trying = is_worth_trying,
    .emit = {emit_setup, emit_forward},
};

const struct variant lm_loss_materialized = {
    .name = "materialized",
    .summary = "the same parts, on all the logits at once",
    .runs_on = on_any_gpu,
    .complete_tuning = complete_parts,
    .emit = {emit_setup, emit_forward},
};

const struct variant lm_loss_on_cpu = {
    .name = "reference",
    .summary = "its parts' references, on the CPU",
    .tuning_keys = tuning_keys,
    .runs_on = on_cpu,
    .complete_tuning = complete_chunk,
    .is_worth_trying = is_worth_trying,
    .emit = {emit_setup, emit_forward},
};

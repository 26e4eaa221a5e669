/* How a composite of projections adds its parts: the choices that its variant makes, the matrices
 * that pass between the parts, and the products of those. */
#pragma once

#include "ops/gemm/portable_launch.h"
#include "ops/quantize/outlet.h"

enum layer_parts { PARTS_AUTO, PARTS_FUSED, PARTS_UNFUSED };
enum lora_products { PRODUCTS_AUTO, PRODUCTS_BATCHED, PRODUCTS_SEPARATE };
enum lora_gradients { GRADIENTS_AUTO, GRADIENTS_JOINT, GRADIENTS_SEPARATE };

struct layer_tuning {
    enum layer_parts parts; /* a key on the CPU alone; on a GPU, the variant */
    enum lora_products lora_products;
    enum lora_gradients lora_gradients;
};

extern const struct key layer_tuning_keys[], layer_cpu_tuning_keys[];
void layer_complete_tuning(const struct problem *problem, const struct device *device,
                           void *tuning);
void layer_complete_unfused_tuning(const struct problem *problem, const struct device *device,
                                   void *tuning);

/* The three variants of every such composite, but for their summaries and emitters. */
#define FUSED_VARIANT_FIELDS                                                                       \
    .name = "fused", .tuning_keys = layer_tuning_keys, .runs_on = portable_runs_on,                \
    .complete_tuning = layer_complete_tuning
#define UNFUSED_VARIANT_FIELDS                                                                     \
    .name = "unfused", .tuning_keys = layer_tuning_keys, .runs_on = on_any_gpu,                    \
    .complete_tuning = layer_complete_unfused_tuning
#define CPU_VARIANT_FIELDS                                                                         \
    .name = "reference", .summary = "its parts' references, on the CPU",                           \
    .tuning_keys = layer_cpu_tuning_keys, .runs_on = on_cpu,                                       \
    .complete_tuning = layer_complete_tuning

/* One emitter's call. The functions below fail into `error`. */
struct layer {
    struct plan *plan;
    const struct part *part;
    enum phase phase;
    struct error *error;
};

static inline const struct layer_tuning *layer_tuning_of(const struct layer *layer)
{
    return (const struct layer_tuning *)&layer->part->choice.tuning;
}

static inline bool layer_fuses(const struct layer *layer)
{
    return layer_tuning_of(layer)->parts == PARTS_FUSED;
}

/* Whose GEMM does a product together with other work. `fused` has the fastest of ours, unless none
 * comes near the card's tensor cores. */
enum engine { ENGINE_CUBLASLT, ENGINE_HOPPER, ENGINE_PORTABLE };
enum engine layer_engine(const struct layer *layer);

/* Whether the part that could not be added was merely declined, so that another may be tried. */
static inline bool layer_was_declined(const struct layer *layer)
{
    return layer->error->status == UNSUPPORTED;
}

/* Adds a part as "scope.label"; `scope` may be NULL. What backward does a second time gets a label
 * that ends in "_again". Parts of different ops or shapes that stand in for each other need
 * different labels, because a library's algorithm is remembered by path. */
const struct part *layer_add_part(const struct layer *layer, const char *scope,
                                  struct part_request request);

/* A matrix on its way to the products that read it. They say which forms they want, and name the
 * buffers of those that are saved. Its producer makes them, and fills in the other buffers. */
struct feed {
    const char *scope, *label; /* of its quantizer */
    enum role role;
    bool intermediate; /* as in a quantizer */
    bool wants_plain, wants_packed[COPY_COUNT];
    buffer_id plain, packed[COPY_COUNT];
    buffer_id sums; /* if any: whoever packs the matrix also sums its rows into this */
};

static inline bool feed_wants_packs(const struct feed *feed)
{
    return feed->wants_packed[STRAIGHT] || feed->wants_packed[TRANSPOSED];
}

/* Makes any packs that are wanted from `feed->plain`, with a quantizer. */
bool layer_pack(const struct layer *layer, struct feed *feed);

/* The same in setup, for a frozen weight. How that rounds makes no time an emulated one. */
bool layer_pack_once(const struct layer *layer, struct feed *w);

/* Makes `w->plain` anew from its straight pack, as scratch, with a part under `label`. */
bool layer_unpack(const struct layer *layer, const char *label, struct feed *w);

/* Names the feed's buffers in the request for a part whose outlet starts at `first_operand`. */
void feed_connect(const struct feed *feed, int first_operand, struct part_request *request);

/* Takes what `producer` delivers, and adds a quantizer for what it leaves undone. */
bool layer_receive(const struct layer *layer, const struct part *producer,
                   const struct outlet *outlet, struct feed *feed);

/* A gemm, told by its buffers: they give its sizes and terms, and whether it is in bf16 or in the
 * layer's precision. The layout says which product of a layer it is, and so gives the roles. */
struct multiplication {
    const char *scope, *label;
    enum gemm_layout layout;
    buffer_id a, b;
    buffer_id c; /* zero for scratch */
    buffer_id bias, addend, adapter_a, adapter_b, row_sums;
    int64_t sections;
    double alpha;
};

struct gemm_recipe gemm_recipe_for(const struct layer *layer, const struct multiplication *product);

/* `unfused` asks for cuBLASLt, and `fused` for the first variant that supports the product. */
struct part_request gemm_request_for(const struct layer *layer,
                                     const struct multiplication *product);

/* Returns c, or none on failure. */
buffer_id layer_multiply(const struct layer *layer, struct multiplication product);

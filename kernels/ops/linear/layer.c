#include "ops/linear/layer.h"

#include "ops/linear/reduction.h"
#include "ops/quantize/dequantize.h"

static const char *const parts_names[] = {"auto", "fused", "unfused", NULL};
static const char *const products_names[] = {"auto", "batched", "separate", NULL};
static const char *const gradients_names[] = {"auto", "joint", "separate", NULL};

static bool with_low_rank_gradients(const struct problem *problem)
{
    return with_adapters(problem) && with_backward(problem) &&
           layer_keys_of(problem)->lora_rank <= REDUCTION_RANK;
}

#define LORA_KEYS                                                                                  \
    KEY_WORD(struct layer_tuning, lora_products,                                                   \
             "the groups' A products as one GEMM, or one each", products_names,                    \
             .applies = with_adapter_groups),                                                      \
        KEY_WORD(struct layer_tuning, lora_gradients,                                              \
                 "the adapters' two products of dy from one read of it, or as GEMMs",              \
                 gradients_names, .applies = with_low_rank_gradients)

const struct key layer_tuning_keys[] = {LORA_KEYS, {0}};

const struct key layer_cpu_tuning_keys[] = {
    KEY_WORD(struct layer_tuning, parts, "the variant whose parts it has", parts_names),
    LORA_KEYS,
    {0},
};

void layer_complete_tuning(const struct problem *problem, const struct device *device, void *tuning)
{
    (void)device;
    struct layer_tuning *chosen = tuning;
    if (chosen->parts == PARTS_AUTO)
        chosen->parts = PARTS_FUSED;
    if (chosen->lora_products == PRODUCTS_AUTO && with_adapter_groups(problem))
        chosen->lora_products = PRODUCTS_BATCHED;
    if (chosen->lora_gradients == GRADIENTS_AUTO && with_low_rank_gradients(problem))
        chosen->lora_gradients =
            chosen->parts == PARTS_FUSED ? GRADIENTS_JOINT : GRADIENTS_SEPARATE;
}

void layer_complete_unfused_tuning(const struct problem *problem, const struct device *device,
                                   void *tuning)
{
    ((struct layer_tuning *)tuning)->parts = PARTS_UNFUSED;
    layer_complete_tuning(problem, device, tuning);
}

enum engine layer_engine(const struct layer *layer)
{
    const struct device *device = &layer->plan->device;
    if (layer_fuses(layer) && portable_leads_on(device))
        return ENGINE_PORTABLE;
    return layer_fuses(layer) && on_hopper(device) ? ENGINE_HOPPER : ENGINE_CUBLASLT;
}

const struct part *layer_add_part(const struct layer *layer, const char *scope,
                                  struct part_request request)
{
    char label[sizeof layer->part->path] = "";
    text_append(label, sizeof label, "%s%s%s", scope ? scope : "", scope ? "." : "", request.label);
    if (layer->phase == BACKWARD && plan_find_part(layer->plan, label))
        text_append(label, sizeof label, "_again");
    request.label = label;
    return plan_add_part(layer->plan, &request, layer->error);
}

void feed_connect(const struct feed *feed, int first_operand, struct part_request *request)
{
    buffer_id *buffers = request->buffers + first_operand;
    buffers[QUANTIZE_X] = feed->plain;
    buffers[QUANTIZE_Q] = feed->packed[STRAIGHT];
    buffers[QUANTIZE_Q_T] = feed->packed[TRANSPOSED];
    buffers[QUANTIZE_SUMS] = feed->sums;
}

static void take_buffers(struct feed *feed, const buffer_id *buffers)
{
    if (buffers[QUANTIZE_X])
        feed->plain = buffers[QUANTIZE_X];
    for (enum copy copy = STRAIGHT; copy < COPY_COUNT; ++copy)
        if (buffers[QUANTIZE_Q + copy])
            feed->packed[copy] = buffers[QUANTIZE_Q + copy];
}

static bool add_quantizer(const struct layer *layer, struct feed *feed, buffer_id amaxes)
{
    if (!feed_wants_packs(feed))
        return true;

    /* What setup packs is packed once, and has no history. */
    struct problem problem = layer->part->problem;
    if (layer->phase == SETUP && with_delayed_scaling(&problem))
        ((struct recipe *)&problem.recipe)->scaling = SCALING_TENSOR;

    const struct tensor plain = layer->plan->buffers[feed->plain].tensor;
    const struct quantize_shape shape = {
        .rows = plain.rows,
        .cols = plain.cols,
        .straight = feed->wants_packed[STRAIGHT],
        .transposed = feed->wants_packed[TRANSPOSED],
        .measured = amaxes != 0,
        .sums = feed->sums != 0,
        .intermediate = feed->intermediate || recipe_of(&problem)->lazy_history,
    };
    struct part_request request = {
        .label = feed->label,
        .problem = quantizer_for(&problem, feed->role, shape),
        .buffers = {[QUANTIZE_AMAXES] = amaxes},
    };
    feed_connect(feed, 0, &request);
    const struct part *quantizer = layer_add_part(layer, feed->scope, request);
    if (quantizer)
        take_buffers(feed, quantizer->buffers);
    return quantizer;
}

bool layer_pack(const struct layer *layer, struct feed *feed)
{
    return add_quantizer(layer, feed, 0);
}

bool layer_pack_once(const struct layer *layer, struct feed *w)
{
    const bool emulated = layer->plan->emulated;
    const bool packed = layer_pack(layer, w);
    layer->plan->emulated = emulated;
    return packed;
}

bool layer_unpack(const struct layer *layer, const char *label, struct feed *w)
{
    const struct tensor q = layer->plan->buffers[w->packed[STRAIGHT]].tensor;
    const struct part_request request = {
        .label = label,
        .problem =
            dequantizer_for(&layer->part->problem, (struct dequantize_shape){q.rows, q.cols}),
        .buffers = {[DEQUANTIZE_Q] = w->packed[STRAIGHT]},
    };
    const struct part *part = layer_add_part(layer, w->scope, request);
    w->plain = part ? part->buffers[DEQUANTIZE_X] : 0;
    return part;
}

bool layer_receive(const struct layer *layer, const struct part *producer,
                   const struct outlet *outlet, struct feed *feed)
{
    const buffer_id *buffers = producer->buffers + outlet->first_operand;
    take_buffers(feed, buffers);
    return outlet_packs(outlet) || add_quantizer(layer, feed, buffers[QUANTIZE_AMAXES]);
}

struct gemm_recipe gemm_recipe_for(const struct layer *layer, const struct multiplication *product)
{
    return (struct gemm_recipe){
        .common = *recipe_of(&layer->part->problem),
        .a_role = product->layout == LAYOUT_NT ? ACTIVATION : GRADIENT,
        .b_role = product->layout == LAYOUT_TN ? ACTIVATION : WEIGHT,
    };
}

static struct gemm_shape shape_of(const struct plan *plan, const struct multiplication *product)
{
    const struct tensor a = plan->buffers[product->a].tensor, b = plan->buffers[product->b].tensor;
    const bool packed = is_packed(a.format);
    const bool a_k_major = packed || product->layout != LAYOUT_TN;
    const bool b_k_major = packed || product->layout == LAYOUT_NT;
    return (struct gemm_shape){
        .m = a_k_major ? a.rows : a.cols,
        .n = b_k_major ? b.rows : b.cols,
        .k = a_k_major ? a.cols : a.rows,
        .layout = product->layout,
        .bias = product->bias != 0,
        .accumulate = product->c && plan->buffers[product->c].tensor.format.element == F32,
        .packed = packed,
        .addend = product->addend != 0,
        .row_sums = product->row_sums != 0,
        .adapter_k = product->adapter_a ? plan->buffers[product->adapter_a].tensor.cols : 0,
        .sections = product->sections,
        .alpha = product->alpha,
    };
}

struct part_request gemm_request_for(const struct layer *layer,
                                     const struct multiplication *product)
{
    const struct gemm_shape shape = shape_of(layer->plan, product);
    const enum precision precision = shape.packed ? layer->part->problem.precision : PRECISION_BF16;
    struct part_request request = {
        .label = product->label,
        .problem = gemm_problem(precision, shape, gemm_recipe_for(layer, product)),
        .variant = is_gpu(&layer->plan->device) && !layer_fuses(layer) ? &gemm_cublaslt : NULL,
        .buffers =
            {
                [GEMM_BIAS] = product->bias,
                [GEMM_C] = product->c,
                [GEMM_ADAPTER_A] = product->adapter_a,
                [GEMM_ADAPTER_B] = product->adapter_b,
                [GEMM_ADDEND] = product->addend,
                [GEMM_ROW_SUMS] = product->row_sums,
            },
    };
    const int first = shape.packed ? GEMM_A_PACKED : GEMM_A;
    request.buffers[first + SIDE_A] = product->a;
    request.buffers[first + SIDE_B] = product->b;
    return request;
}

static buffer_id add_gemm(const struct layer *layer, const struct multiplication *product)
{
    const struct part *part =
        layer_add_part(layer, product->scope, gemm_request_for(layer, product));
    return part ? part->buffers[GEMM_C] : 0;
}

/* In FP8 there are widths at which Hopper's gemm takes the product, but not its adapter. */
static bool leaves_adapter(const struct layer *layer, const struct multiplication *product)
{
    const struct problem problem = gemm_request_for(layer, product).problem;
    return layer_engine(layer) == ENGINE_HOPPER && in_fp8(&problem) && !gemm_decodes(&problem) &&
           !gemm_check_pitches(&problem, &(struct error){0});
}

static buffer_id add_gemm_after_adapter(const struct layer *layer, struct multiplication product)
{
    const struct multiplication adapter = {
        .scope = product.scope,
        .label = product.layout == LAYOUT_NT ? "expand_x" : "expand_dy",
        .layout = product.layout,
        .a = product.adapter_a,
        .b = product.adapter_b,
        .addend = product.addend,
    };
    product.adapter_a = product.adapter_b = 0;
    product.addend = add_gemm(layer, &adapter);
    return product.addend ? add_gemm(layer, &product) : 0;
}

buffer_id layer_multiply(const struct layer *layer, struct multiplication product)
{
    return leaves_adapter(layer, &product) ? add_gemm_after_adapter(layer, product)
                                           : add_gemm(layer, &product);
}

/* The contract between an op, its variants and everything that runs them. */
#pragma once

#include "core/device.h"
#include "core/problem.h"
#include "core/tensor.h"

struct machine;
struct part;
struct plan;
struct reference;

/* Setup runs once and is never timed. */
enum phase { SETUP, FORWARD, BACKWARD, PHASE_COUNT };

enum buffer_kind {
    INPUT,
    OUTPUT,
    SAVED,   /* written by forward for backward */
    STATE,   /* the caller's memory, kept from step to step; setup starts it */
    SCRATCH, /* means nothing between launches */
    BUFFER_KIND_COUNT,
};

/* What a tensor stands for. It decides the FP8 format, and how test data is drawn. */
enum role { ACTIVATION, WEIGHT, GRADIENT, BIAS };

enum { MAX_RANK = 4 };

/* One tensor of an op's interface. Each op numbers its own with an enum; a NULL name marks one that
 * this problem lacks. They depend on the problem alone, never on variant or tuning. */
struct operand {
    const char *name;
    enum buffer_kind kind;
    enum phase phase; /* the first that reads or writes it */
    struct tensor tensor;
    enum role role;
    int64_t fan_in;   /* of a WEIGHT, which is drawn at the scale of 1 / sqrt(fan_in) */
    bool vector;      /* one row, which files hold with a single dimension */
    bool accumulates; /* a STATE that the caller starts and the op adds its result to */
    bool reread;      /* an OUTPUT that backward reads in place of inputs, so it counts as saved */
    bool is_loss;     /* one f32, which rows record */
    bool is_compared; /* with that of the op's baseline */
    /* For I32 labels: each is at least zero and below this, or is IGNORED_LABEL. */
    int64_t classes;
    /* Optional: a further factor on values that are drawn. */
    double draw_scale;
    /* Optional, for a result far more exact than the others: its distance counts so many times. */
    int strictness;
    /* Optional: the dimensions that files give it, up to the first zero. */
    int64_t dimensions[MAX_RANK];
    /* For an input that the keys dictate: writes its contents into host memory. */
    void (*dictate)(const struct problem *problem, void *contents);
};

enum { MAX_OPERANDS = 48 };

/* Those that the problem has: pass `fwd` lacks the operands of backward. */
void problem_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS]);

/* The dimensions that files give the operand, and how many there are. */
int operand_dimensions(const struct operand *operand, int64_t dimensions[MAX_RANK]);

/* What the keys dictate for the operand, in host memory that the caller frees. */
void *operand_dictate(const struct operand *operand, const struct problem *problem,
                      struct error *error);

/* The useful work of the problem's pass, and the fewest bytes that it must move. */
struct cost {
    double flops, bytes;
};

/* Adds one phase of `part` to `plan`, or fails with UNSUPPORTED and the reason. */
typedef bool emitter(struct plan *plan, const struct part *part, struct error *error);

enum { MAX_LISTED_TUNINGS = 16 };

struct variant {
    const char *name, *summary;
    const struct key *tuning_keys; /* may be NULL */

    bool (*runs_on)(const struct device *device);
    /* Optional: whether on this device it is preferred to those that its op lists before it. */
    bool (*leads_on)(const struct device *device);

    /* Optional: gives a value to each field of `tuning` that is zero. */
    void (*complete_tuning)(const struct problem *problem, const struct device *device,
                            void *tuning);

    /* Optional, for a variant that is made at run time and must know itself: completes the tuning
     * of a choice that names it, or refuses the part with UNSUPPORTED. */
    bool (*admit)(const struct part *part, const struct device *device, struct choice *choice,
                  struct error *error);

    /* Optional, for `tune`, which sets one key after another in the table's order: whether the
     * value of the key at offset `field`, be it zero, is worth trials after those before it. */
    bool (*is_worth_trying)(const struct problem *problem, const struct device *device,
                            const void *tuning, size_t field);

    /* Optional, for a library: the algorithms that it offers for `problem` on this machine, of
     * which the fastest should be used. */
    bool (*list_tunings)(const struct problem *problem, struct machine *machine,
                         union settings tunings[MAX_LISTED_TUNINGS], int *count,
                         struct error *error);

    emitter *emit[PHASE_COUNT]; /* NULL where a phase has nothing to do */
};

/* What the key `model` fills in: `properties`, or else `in` and `out`. */
struct from_model {
    /* Names from `model_keys` (model/model.h), with blanks between. Where the op's key has another
     * name, that comes first, with a `=`. */
    const char *properties;
    const char *in, *out; /* the op's keys for the widths of each of a layer's projections */
    enum { ANY_MODEL, MODEL_WITH_ROPE, MODEL_WITH_DELTA_NET } needs;
};

enum { FIGURES_CAPACITY = 20480 };

/* An op in `ops` needs every field that is not marked optional. One that is only ever a part does
 * without `example`, `operand_names` and the selftests. */
struct op {
    const char *name, *summary;
    const char *example; /* keys for a run on a GPU: "m=4096 n=4096 k=4096" */
    const struct key *shape_keys;
    const struct key *recipe_keys; /* optional */
    struct from_model from_model;  /* optional */
    bool precisions[PRECISION_COUNT], passes[PASS_COUNT];
    const struct variant *const *variants; /* ends with NULL; the preferred one first */

    /* Optional: gives the keys whose default follows from others their value. */
    void (*complete)(struct problem *problem);
    /* Optional: refuses keys that contradict each other, with BAD_INPUT. */
    bool (*validate)(const struct problem *problem, struct error *error);
    /* Optional: what the row of a right result should still warn of, or NULL. */
    const char *(*caveat)(const struct problem *problem);

    void (*describe_operands)(const struct problem *problem, struct operand operands[MAX_OPERANDS]);
    /* For users' kernels: all that the problems of its public keys have. Ends with NULL. */
    const char *const *operand_names;
    struct cost (*cost)(const struct problem *problem);

    /* Computes one phase with the array primitives of reference/. It is asked for SETUP too, even
     * if that has nothing to do. */
    bool (*reference)(struct reference *reference, enum phase phase);
    /* Optional: whether the recipe differs from the exact result even without quantizers. */
    bool (*approximates)(const struct problem *problem);
    /* Optional: what else a row should say of the case, worked out from the exact result once
     * forward is found right. `figures` starts empty and takes "name=1,2,3 name=1,2/3": lists of
     * numbers, with a slash between the rows of a matrix. */
    bool (*find_figures)(struct reference *reference, char figures[FIGURES_CAPACITY]);
    /* Optional: the memory that the reference needs beside slabs with this side, and how many times
     * as long it takes as a product of the problem's flops. */
    int64_t (*reference_bytes)(const struct problem *problem, int slab_side);
    double reference_effort;

    /* The largest `check` that is right. A composite is checked part by part; its own reference
     * never quantizes, so below bf16 its limit bounds the distance of each whole output. */
    double (*check_limit)(const struct problem *problem);
    bool composite; /* optional */

    /* Optional, for a composite without a reference, whose distinct parts alone are judged: the
     * problem whose result stands in for the exact one. `check_limit` then bounds `error`, which is
     * that of the operands marked `is_compared`. It depends on the shape and the pass alone. */
    struct problem (*baseline)(const struct problem *problem);
    /* Optional, for an op that is a whole training step: the tokens that it trains on. Its rows
     * then have their rates, and its regime is sustained unless another is asked for. */
    int64_t (*tokens)(const struct problem *problem);

    /* Awkward sweeps for `selftest`, as overrides ("m=1,129 n=8 k=100"); each list ends with NULL.
     * The quick ones are small enough for the CPU and for a sanitizer, and the large optional. */
    const char *const *quick_selftests, *const *large_selftests;
    /* Optional: quick ones for the internal keys, which no sweep can set. Each is the keys of one
     * problem, and is given to every variant. */
    const char *const *internal_selftests;
};

static inline enum pass default_pass(const struct op *op)
{
    return op->passes[PASS_TRAIN] ? PASS_TRAIN : PASS_FWD;
}

static inline bool is_training_step(const struct op *op)
{
    return op->tokens != NULL;
}

/* Every op that users can name, from the list in ops/meson.build. Ends with NULL. */
extern const struct op *const ops[];

/* These take any letter case, and fail with BAD_INPUT and the nearest valid word. */
const struct op *op_find(const char *name, struct error *error);
const struct variant *variant_find(const struct op *op, const char *name, struct error *error);

/* Counts through the op's variants that run on the device, the preferred one first. Returns NULL
 * after the last. */
const struct variant *preferred_variant(const struct op *op, const struct device *device, int rank);

/* Ready-made answers to `runs_on`. */
bool on_cpu(const struct device *device);
bool on_any_gpu(const struct device *device);
bool on_hopper(const struct device *device);

/* A result row, the columns that describe it, and a list of rows. */
#pragma once

#include "core/error.h"
#include "results/pool.h"

/* Of run.json, rows.jsonl and both CSV files. It rises only when an older steptune would misread
 * them, and not for a new column or member. */
enum { FORMAT_VERSION = 1 };
#define FORMAT_VERSION_NAME "format_version"

/* Fails with BAD_INPUT unless this steptune reads that version. */
bool check_format_version(double version, struct error *error);

struct row_kernel {
    const char *name;
    const char *part; /* the path of the part that launched it, or empty */
    double time_us;
};

/* What does not apply is an empty string, or NaN. */
struct row {
    const char *id, *name;
    const char *op, *pass, *shape, *data, *precision, *recipe, *variant, *tuning;
    const char *device, *math, *regime, *timer, *cache;
    const char *status, *message;
    double time_us, time_low_us, time_high_us, samples;
    double tflops, gbps, peak_fraction, speedup_vs_bf16;
    double error, cosine, check;
    const char *verified;
    double saved_bytes, workspace_bytes, peak_bytes;
    double sm_mhz, energy_j;
    const char *figures;
    double sustained_us, sustained_low_us, sustained_high_us;
    const char *card;
    double tokens_per_s, mfu, loss, measured_bytes;
    const char *time_by_op;

    /* These are no columns. The kernels are read from rows.jsonl, for results that want them. */
    size_t run; /* the index of the one that it was loaded from */
    const struct row_kernel *kernels;
    size_t kernel_count;
};

#define ROW(field) offsetof(struct row, field)

static inline const char *row_text(const struct row *row, size_t field)
{
    return *(const char *const *)((const char *)row + field);
}

static inline double row_figure(const struct row *row, size_t field)
{
    return *(const double *)((const char *)row + field);
}

enum column_type { COLUMN_TEXT, COLUMN_REAL, COLUMN_COUNT };

struct column {
    const char *name;
    size_t field;
    enum column_type type;
    bool required; /* a file without it cannot be reported */
    bool keyword;  /* it holds one of steptune's own words, all of which are in lower case */
};

/* In the order of results.csv. */
enum { ROW_COLUMNS = 44 };
extern const struct column columns[ROW_COLUMNS];

/* How many significant digits a COLUMN_REAL keeps. */
enum { REAL_DIGITS = 7 };

/* A row of which nothing is known. */
struct row row_empty(void);
void row_set_text(struct row *row, size_t field, const char *text);
void row_set_figure(struct row *row, size_t field, double value);

/* Fails with BAD_INPUT unless the row's words are known and an `ok` row has a time. */
bool row_check(const struct row *row, struct error *error);

bool row_is_ok(const struct row *row);
bool row_is_bad(const struct row *row); /* as opposed to ok, or not measured for a good reason */
bool row_is_emulated(const struct row *row);
bool row_is_unverified(const struct row *row);
bool row_is_training_step(const struct row *row);
bool status_is_bad(enum status status);

/* Starts as all zeros. The rows and their strings live in the pool. */
struct results {
    struct row **rows;
    size_t count;
    struct stored_run *runs; /* those that `load_results` added, in that order */
    size_t run_count;
    bool wants_kernels; /* set before loading */
    struct pool pool;
};

/* What the last row has in a text field. Most of a row's texts are those of the one before, and
 * sharing them keeps a large run in the processor's cache. */
const char *last_text(const struct results *results, size_t field);

/* Copies the row, but not its strings. */
struct row *results_add(struct results *results, const struct row *row);
void results_free(struct results *results);

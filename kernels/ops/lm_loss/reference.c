/* The references of lm_loss and of its parts. lm_loss's holds one tile of the logits at a time, and
 * makes it anew for each use: for its tokens' summaries, for dx, and for dw. */
#include <stdlib.h>

#include "ops/lm_loss/lm_loss.h"
#include "ops/lm_loss/parts.h"
#include "ops/lm_loss/reference_passes.h"
#include "reference/temporaries.h"

static struct machine *machine_of(const struct reference *reference)
{
    return reference->workspace->machine;
}

static bool count_labels(struct reference *reference, int operand, int32_t *count)
{
    const int64_t tokens = reference->views[operand].tensor.cols;
    *count = 0;
    int32_t *labels = malloc((size_t)tokens * sizeof *labels);
    if (!labels)
        return fail(reference->error, OUT_OF_MEMORY, "no host memory to count labels in");
    const bool read = get_state(reference, operand, labels);
    for (int64_t token = 0; read && token < tokens; ++token)
        *count += labels[token] != IGNORED_LABEL;
    free(labels);
    return read;
}

static bool put_mean(struct reference *reference, int operand, struct source losses, int32_t count)
{
    const struct region one = {.rows = 1, .cols = 1};
    const struct mean_pass pass = {losses, (int)larger(count, 1),
                                   workspace_slab(reference->workspace, SLOT_RESULT, one),
                                   .floor = {reference->floors, 1}};
    return run_mean(machine_of(reference), pass, 1, 1, reference->error) &&
           reference->sink->values(reference, operand, one, pass.mean, pass.floor);
}

/* What is kept of each token. */
struct ledger {
    struct source summaries; /* as so many floats */
    struct source losses;
};

static struct ledger take_ledger(struct annex *annex, int64_t tokens)
{
    const int64_t floats = READINGS * sizeof(struct summary) / sizeof(float);
    const struct source summaries = take_temporary(annex, tokens, floats);
    return (struct ledger){summaries, take_temporary(annex, 1, tokens)};
}

/* For logits that are taken as they are. */
static bool open_scores(struct reference *reference, const struct ledger *ledger, int labels,
                        int64_t classes, int32_t count, struct scores *scores)
{
    *scores = (struct scores){
        .classes = (int)classes,
        .labels = (const int32_t *)reference->views[labels].data,
        .summaries = (struct summary(*)[READINGS])ledger->summaries.matrix.view.data,
        .share = 1 / (float)larger(count, 1),
    };
    return set_zero(reference, ledger->summaries);
}

static bool summarize(const struct reference *reference, struct scores scores)
{
    return run_summary(machine_of(reference), (struct summary_pass){scores},
                       source_rows(&scores.logits), scores.leeway > 0 ? READINGS : 1,
                       reference->error);
}

static bool set_losses(const struct reference *reference, struct source into, struct scores scores)
{
    return run_losses(machine_of(reference), (struct losses_pass){scores, into}, 1,
                      (int)ceil_div(source_cols(&into), STRIP), reference->error);
}

static struct source window(struct source source, struct region region)
{
    return col_window(row_window(source, region.row, region.rows), region.col, region.cols);
}

static struct scores scores_at(struct scores scores, struct source logits, struct region region)
{
    scores.logits = logits;
    scores.first_token = region.row;
    scores.first_class = region.col;
    return scores;
}

int64_t cross_entropy_reference_bytes(const struct problem *problem, int slab_side)
{
    (void)slab_side;
    struct annex annex = {0};
    take_ledger(&annex, cross_entropy_shape_of(problem)->rows);
    return annex.used;
}

bool cross_entropy_reference(struct reference *reference, enum phase phase)
{
    if (phase != FORWARD)
        return true;
    const struct workspace *workspace = reference->workspace;
    const struct cross_entropy_shape *shape = cross_entropy_shape_of(&reference->part->problem);
    const int rows = (int)shape->rows, cols = (int)shape->cols;
    const struct source logits = operand_source(reference, CROSS_ENTROPY_LOGITS);
    struct annex annex = annex_of(reference);
    const struct ledger ledger = take_ledger(&annex, rows);
    int32_t count;
    struct scores scores;
    if (!get_state(reference, CROSS_ENTROPY_COUNT, &count) ||
        !open_scores(reference, &ledger, CROSS_ENTROPY_LABELS, shape->classes, count, &scores) ||
        !summarize(reference, scores_at(scores, logits, (struct region){0})))
        return false;

    for (struct region region = first_region(workspace, rows, cols); region.rows > 0;
         region = next_region(workspace, rows, cols, region)) {
        const struct gradient_pass pass = {scores_at(scores, window(logits, region), region),
                                           workspace_slab(workspace, SLOT_RESULT, region)};
        if (!run_gradient(workspace->machine, pass, region.rows, pass.gradient.across,
                          reference->error) ||
            !reference->sink->values(reference, CROSS_ENTROPY_LOGITS, region, pass.gradient,
                                     (struct slab){0}))
            return false;
    }
    return set_losses(reference, ledger.losses, scores) &&
           put_rows(reference, CROSS_ENTROPY_LOSSES, 0, ledger.losses);
}

bool loss_chore_reference(struct reference *reference, enum phase phase)
{
    if (phase != FORWARD)
        return true;
    const struct chore_shape *shape = chore_shape_of(&reference->part->problem);
    const struct source source = operand_source(reference, CHORE_SOURCE);
    int32_t count;
    switch (shape->chore) {
    case COUNT_LABELS:
        return count_labels(reference, CHORE_SOURCE, &count) &&
               put_state(reference, CHORE_RESULT, &count);
    case AVERAGE:
        return get_state(reference, CHORE_COUNT, &count) &&
               put_mean(reference, CHORE_RESULT, source, count);
    case CLEAR_SUMS:
        return put_zeros(reference, CHORE_RESULT, (int)shape->rows, (int)shape->cols);
    default:
        return put_rows(reference, CHORE_RESULT, 0, source);
    }
}

/* The whole op's. A tile has `side` tokens and classes, or what is left of them. */
struct head {
    struct lm_loss_shape shape;
    int64_t side;
    struct ledger ledger;
    struct source tile;
    struct source sums; /* a tile's rows of dx, or its columns' of dw */
    struct scores scores;
};

static struct head take_head(struct annex *annex, const struct problem *problem, int slab_side)
{
    struct head head = {*lm_loss_shape_of(problem), .side = slab_side / 2};
    const int64_t rows = smaller(head.shape.tokens, head.side);
    const int64_t cols = smaller(head.shape.vocab, head.side);
    head.ledger = take_ledger(annex, head.shape.tokens);
    head.tile = take_temporary(annex, rows, cols);
    head.sums =
        take_temporary(annex, larger(rows, head.shape.frozen ? 0 : cols), head.shape.hidden);
    return head;
}

int64_t lm_loss_reference_bytes(const struct problem *problem, int slab_side)
{
    struct annex annex = {0};
    take_head(&annex, problem, slab_side);
    return annex.used;
}

static struct region tile_at(const struct head *head, int64_t token, int64_t class)
{
    return (struct region){(int)token, (int)class,
                           (int)smaller(head->side, head->shape.tokens - token),
                           (int)smaller(head->side, head->shape.vocab - class)};
}

static struct source x_of(const struct reference *reference, struct region tile)
{
    return row_window(operand_source(reference, LM_LOSS_X), tile.row, tile.rows);
}

static struct source w_of(const struct reference *reference, struct region tile)
{
    return row_window(operand_source(reference, LM_LOSS_W), tile.col, tile.cols);
}

static bool score(struct reference *reference, const struct head *head, struct region tile,
                  struct scores *scores)
{
    const struct source logits = window(head->tile, (struct region){0, 0, tile.rows, tile.cols});
    *scores = scores_at(head->scores, logits, tile);
    return set_product(reference, logits,
                       (struct product){.a = x_of(reference, tile), .b = w_of(reference, tile)});
}

static bool summarize_tokens(struct reference *reference, const struct head *head)
{
    struct scores scores;
    for (int64_t token = 0; token < head->shape.tokens; token += head->side)
        for (int64_t class = 0; class < head->shape.vocab; class += head->side)
            if (!score(reference, head, tile_at(head, token, class), &scores) ||
                !summarize(reference, scores))
                return false;
    return true;
}

/* Adds the tile's share of dx, or of dw, to the sums. */
static bool add_share(struct reference *reference, const struct head *head, struct region tile,
                      bool of_dw, struct source sums)
{
    struct factor_pass pass = {.terms = of_dw ? tile.rows : tile.cols};
    if (!score(reference, head, tile, &pass.scores))
        return false;
    const struct product share = {
        .a = of_dw ? transposed(pass.scores.logits) : pass.scores.logits,
        .b = transposed(of_dw ? x_of(reference, tile) : w_of(reference, tile)),
        .addend = sums,
    };
    return run_factor(machine_of(reference), pass, tile.rows, (int)ceil_div(tile.cols, STRIP),
                      reference->error) &&
           set_product(reference, sums, share);
}

/* dx = gradient w, or dw = gradient^T x. */
static bool put_gradient(struct reference *reference, const struct head *head, int operand)
{
    const bool of_dw = operand == LM_LOSS_DW;
    const int64_t rows = of_dw ? head->shape.vocab : head->shape.tokens;
    const int64_t terms = of_dw ? head->shape.tokens : head->shape.vocab;
    for (int64_t row = 0; row < rows; row += head->side) {
        const struct source sums = row_window(head->sums, 0, smaller(head->side, rows - row));
        if (!set_zero(reference, sums))
            return false;
        for (int64_t term = 0; term < terms; term += head->side) {
            const struct region tile = of_dw ? tile_at(head, term, row) : tile_at(head, row, term);
            if (!add_share(reference, head, tile, of_dw, sums))
                return false;
        }
        if (!put_rows(reference, operand, row, sums))
            return false;
    }
    return true;
}

/* In bf16, a tensor core truncates its sum after every few terms. Below, it is the error of a
 * product in that format. */
static float leeway_of(const struct problem *problem)
{
    if (below_bf16(problem))
        return in_fp8(problem) ? 0.04f : 0.15f;
    return 0x1p-24f * (16 + (float)lm_loss_shape_of(problem)->hidden / 8);
}

bool lm_loss_reference(struct reference *reference, enum phase phase)
{
    if (phase != FORWARD)
        return true;
    const struct problem *problem = &reference->part->problem;
    struct annex annex = annex_of(reference);
    struct head head = take_head(&annex, problem, reference->workspace->size.side);
    int32_t count;
    if (!count_labels(reference, LM_LOSS_LABELS, &count) ||
        !open_scores(reference, &head.ledger, LM_LOSS_LABELS, head.shape.vocab - head.shape.padding,
                     count, &head.scores))
        return false;
    head.scores.rounded = !reference->exact;
    head.scores.leeway = reference->floors ? leeway_of(problem) : 0;
    head.scores.limit = (float)lm_loss_op.check_limit(problem);

    return summarize_tokens(reference, &head) &&
           set_losses(reference, head.ledger.losses, head.scores) &&
           put_mean(reference, LM_LOSS_LOSS, head.ledger.losses, count) &&
           put_gradient(reference, &head, LM_LOSS_DX) &&
           (head.shape.frozen || put_gradient(reference, &head, LM_LOSS_DW));
}

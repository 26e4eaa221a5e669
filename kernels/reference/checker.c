#include "reference/checker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "reference/interval_passes.h"

static const int64_t tally_bytes = sizeof(struct tally[MAX_OPERANDS][TALLIES]);

int64_t checker_bytes(struct slab_size size)
{
    return workspace_bytes(size) + size.elements * (int64_t)sizeof(float) + tally_bytes +
           (int64_t)sizeof(shared_word);
}

bool checker_open(struct checker *checker, struct machine *machine, struct slab_size size,
                  struct error *error)
{
    uint8_t *memory = machine_allocate(machine, checker_bytes(size), error);
    if (!memory)
        return false;
    checker->workspace = (struct workspace){machine, size, memory};
    checker->floors = (struct strip *)(memory + workspace_bytes(size));
    checker->tallies = (struct tally *)(checker->floors + size.elements / STRIP);
    checker->sum = (shared_word *)((uint8_t *)checker->tallies + tally_bytes);
    return true;
}

void checker_close(struct checker *checker)
{
    machine_release(checker->workspace.machine, checker->workspace.memory);
}

/* The context of the sink that compares. */
struct inquiry {
    const struct checker *checker;
    const struct view *after;
    struct finding *findings;
};

static struct tally *tallies_of(const struct checker *checker, int operand)
{
    return checker->tallies + (ptrdiff_t)operand * TALLIES;
}

/* Fills in the rest of `compare`. */
static bool compare_region(struct reference *reference, int operand, struct compare_pass compare)
{
    const struct inquiry *inquiry = reference->context;
    const struct region region = compare.region;
    compare.result.matrix = matrix_of(inquiry->after[operand]);
    compare.tallies = tallies_of(inquiry->checker, operand);
    inquiry->findings[operand].elements += (int64_t)region.rows * region.cols;
    return run_compare(reference->workspace->machine, compare, (int)ceil_div(region.rows, STRIP),
                       compare.wanted.across, reference->error);
}

static bool compare_values(struct reference *reference, int operand, struct region region,
                           struct slab values, struct slab floors)
{
    return compare_region(reference, operand,
                          (struct compare_pass){.wanted = values, floors, region});
}

static bool compare_codes(struct reference *reference, int operand, struct region region,
                          struct reader *reader)
{
    const struct inquiry *inquiry = reference->context;
    const struct match_pass match = {
        .pack = {*reader, region, matrix_of(inquiry->after[operand])},
        .tallies = tallies_of(inquiry->checker, operand),
    };
    const struct slab values = workspace_slab(reference->workspace, SLOT_RESULT, region);
    return run_match(reference->workspace->machine, match, region.rows, packed_strips(region),
                     reference->error) &&
           reader_load(reference->workspace, reader, region, values, reference->error) &&
           compare_values(reference, operand, region, values, (struct slab){0});
}

static bool compare_codes_between(struct reference *reference, int operand, struct region region,
                                  const struct reader readers[BOUND_COUNT])
{
    const struct inquiry *inquiry = reference->context;
    const struct slab wanted = workspace_slab(reference->workspace, SLOT_RESULT, region);
    const struct approach_pass approach = {
        .lower = readers[LOWER],
        .upper = readers[UPPER],
        .region = region,
        .packed = matrix_of(inquiry->after[operand]),
        .wanted = wanted,
        .floors = {reference->floors, wanted.across},
        .nearest = workspace_slab(reference->workspace, SLOT_LEFT, region),
        .tallies = tallies_of(inquiry->checker, operand),
    };
    const struct compare_pass compare = {wanted, approach.floors, region, .got = approach.nearest};
    return run_approach(reference->workspace->machine, approach, region.rows, packed_strips(region),
                        reference->error) &&
           compare_region(reference, operand, compare);
}

/* State is compared in words of 32 bits, which order as the magnitudes that they may stand for. */
static bool compare_state_between(struct reference *reference, int operand, const void *lower,
                                  const void *upper)
{
    const struct inquiry *inquiry = reference->context;
    const struct view *view = &inquiry->after[operand];
    const uint32_t *least = lower, *most = upper;
    uint32_t *got = malloc((size_t)view->layout.bytes);
    if (!got)
        return fail(reference->error, OUT_OF_MEMORY, "no host memory to compare state in");

    const bool read = machine_download(reference->workspace->machine, got, view->data,
                                       view->layout.bytes, reference->error);
    const int64_t words = view->layout.bytes / (int64_t)sizeof *got;
    int64_t right = 0;
    while (read && right < words && least[right] <= got[right] && got[right] <= most[right])
        ++right;
    struct finding *finding = &inquiry->findings[operand];
    if (right < words)
        snprintf(finding->mismatch, sizeof finding->mismatch,
                 "entry %" PRId64 " is not what the state should have become",
                 right * 32 / element_bits(view->tensor.format.element));
    free(got);
    return read;
}

static bool compare_state(struct reference *reference, int operand, const void *bytes)
{
    return compare_state_between(reference, operand, bytes, bytes);
}

static const struct sink comparing_sink = {compare_values, compare_codes, compare_state,
                                           compare_codes_between, compare_state_between};

static struct tally total_of(const struct tally tallies[TALLIES])
{
    struct tally total = {0};
    for (int i = 0; i < TALLIES; ++i) {
        total.difference += tallies[i].difference;
        total.wanted += tallies[i].wanted;
        total.got += tallies[i].got;
        total.floor += tallies[i].floor;
        total.agreement += tallies[i].agreement;
        total.nans += tallies[i].nans;
        total.overflows += tallies[i].overflows;
        SHARED_MAX(&total.worst_block, tallies[i].worst_block);
        SHARED_MAX(&total.mismatch, tallies[i].mismatch);
    }
    return total;
}

/* Undoes `mismatch_word`. */
static void describe_mismatch(shared_word word, struct tensor tensor, char *text, size_t capacity)
{
    const int64_t index = (int64_t)(~word >> 18);
    const int64_t padded_cols = round_up(tensor.cols, PACKED_ROW_MULTIPLE);
    const int64_t row = index / padded_cols, col = index % padded_cols;
    switch (~word >> 16 & 3) {
    case FLAW_TENSOR_SCALE:
        snprintf(text, capacity, "the tensor's scale is not the recipe's");
        break;
    case FLAW_SCALE:
        snprintf(text, capacity,
                 "the scale at row %" PRId64 ", column %" PRId64 " is not the recipe's", row, col);
        break;
    default:
        snprintf(text, capacity,
                 "the %s at row %" PRId64 ", column %" PRId64 " is 0x%02llx in place of 0x%02llx",
                 col < tensor.cols ? "code" : "padding", row, col, ~word >> 8 & 0xFF, ~word & 0xFF);
    }
}

static void conclude(const struct tally *total, struct tensor tensor, struct finding *finding)
{
    const int64_t index = (uint32_t)~total->worst_block, across = ceil_div(tensor.cols, STRIP);
    const int row = (int)(index / across * STRIP), col = (int)(index % across * STRIP);
    finding->block = (struct region){row, col, (int)smaller(STRIP, tensor.rows - row),
                                     (int)smaller(STRIP, tensor.cols - col)};
    finding->worst = float_from((uint32_t)(total->worst_block >> 32));
    finding->whole = floored_distance(total, (double)finding->elements);
    finding->nans = (int64_t)total->nans;
    finding->overflows = total->overflows > 0;
    if (total->mismatch != 0)
        describe_mismatch(total->mismatch, tensor, finding->mismatch, sizeof finding->mismatch);

    /* Anything but zero is wholly unlike a zero. */
    const double norms = sqrt(total->wanted) * sqrt(total->got);
    const bool equal = total->difference == 0;
    const double size = total->wanted > 0 ? total->wanted : total->got;
    finding->error = equal ? 0 : sqrt(total->difference / size);
    finding->cosine = equal ? 1 : norms > 0 ? fmin(total->agreement / norms, 1) : 0;
    if (isnan(finding->error))
        finding->cosine = NAN;
}

bool checker_compare(const struct checker *checker, const struct comparison *comparison,
                     struct finding findings[MAX_OPERANDS], struct error *error)
{
    struct machine *machine = checker->workspace.machine;
    struct inquiry inquiry = {checker, comparison->after, findings};
    struct reference reference = {
        .part = comparison->part,
        .views = comparison->before,
        .exact = comparison->exact,
        .floors = comparison->floors ? checker->floors : NULL,
        .workspace = &checker->workspace,
        .sink = &comparing_sink,
        .context = &inquiry,
        .error = error,
    };
    for (int i = 0; i < MAX_OPERANDS; ++i)
        findings[i] = (struct finding){0};

    bool (*const compute)(struct reference *, enum phase) =
        comparison->stand_in ? comparison->stand_in : comparison->part->problem.op->reference;
    struct tally tallies[MAX_OPERANDS][TALLIES];
    if (!machine_fill(machine, checker->tallies, 0, tally_bytes, error) ||
        !compute(&reference, comparison->phase) ||
        !machine_download(machine, tallies, checker->tallies, tally_bytes, error))
        return false;
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const struct tally total = total_of(tallies[i]);
        if (findings[i].elements > 0)
            conclude(&total, comparison->after[i].tensor, &findings[i]);
        findings[i].worst *= (double)larger(comparison->part->operands[i].strictness, 1);
    }
    return true;
}

bool checker_checksum(const struct checker *checker, const struct view *view, uint64_t *sum,
                      struct error *error)
{
    struct machine *machine = checker->workspace.machine;
    const int side = is_gpu(&machine->device) ? 256 : 1;
    const struct checksum_pass checksum = {view->data, view->layout.bytes, side, checker->sum};
    return machine_fill(machine, checker->sum, 0, sizeof *sum, error) &&
           run_checksum(machine, checksum, side, side, error) &&
           machine_download(machine, sum, checker->sum, sizeof *sum, error);
}

#include <stdlib.h>

#include "bench.h"
#include "ops/embedding/embedding.h"

enum batch { RANDOM, ONE_TOKEN, STRAYS };

static enum batch batch;

/* Of 700 tokens, with a sample of one and an empty one. */
static const int32_t starts[] = {0, 1, 260, 260, 297, 700};
enum { SAMPLES = COUNT_OF(starts) - 1 };

static int32_t token_at(const struct embedding_shape *shape, int64_t place)
{
    const int32_t vocab = (int32_t)shape->vocab;
    const int32_t strays[] = {-1, vocab, vocab + 1000, INT32_MIN, INT32_MAX};
    if (batch == STRAYS && place % 3 == 1)
        return strays[place % COUNT_OF(strays)];
    return batch == ONE_TOKEN ? vocab - 1 : (int32_t)(mix64((uint64_t)place) % (uint64_t)vocab);
}

static int64_t position_at(const struct embedding_shape *shape, int64_t place)
{
    for (int64_t sample = shape->samples - 1; sample >= 0; --sample)
        if (starts[sample] <= place)
            return place - starts[sample];
    return place % shape->seq;
}

static void dictate_tokens(const struct problem *problem, void *contents)
{
    const struct embedding_shape *shape = embedding_shape_of(problem);
    for (int64_t place = 0; place < shape->tokens; ++place)
        ((int32_t *)contents)[place] = token_at(shape, place);
}

static void dictate_starts(const struct problem *problem, void *contents)
{
    (void)problem;
    memcpy(contents, starts, sizeof starts);
}

static const struct op *embedding_op;

static void describe_with_indices(const struct problem *problem,
                                  struct operand operands[MAX_OPERANDS])
{
    embedding_op->describe_operands(problem, operands);
    operands[EMBEDDING_TOKENS].dictate = dictate_tokens;
    operands[EMBEDDING_CU_SEQLENS].dictate = dictate_starts;
}

static void open_embedding(struct rig *rig, struct embedding_shape shape)
{
    static struct op op;
    struct problem problem = embedding_problem(PASS_TRAIN, shape);
    embedding_op = problem.op;
    op = *embedding_op;
    op.describe_operands = describe_with_indices;
    problem.op = &op;
    rig_open_native(rig, tested_machine, &problem, "normal");
}

/* Adds the table's share to `y`, and checks its gradient, which started as `sums`. */
static void assert_table(const struct rig *rig, int operand, int gradient_operand,
                         struct values sums, double *y)
{
    const struct embedding_shape *shape = embedding_shape_of(&rig->candidate.problem);
    const struct values table = values_of(rig, operand), dy = values_of(rig, EMBEDDING_DY);
    const struct values gradient = values_of(rig, gradient_operand);
    for (int64_t place = 0; place < shape->tokens; ++place) {
        const int64_t row =
            operand == EMBEDDING_W ? token_at(shape, place) : position_at(shape, place);
        const bool exists = row >= 0 && row < table.rows;
        for (int64_t col = 0; col < shape->hidden; ++col) {
            y[place * shape->hidden + col] += exists ? value_at(table, row, col) : NAN;
            if (exists)
                sums.all[row * shape->hidden + col] += value_at(dy, place, col);
        }
    }
    for (int64_t i = 0; i < table.rows * table.cols; ++i)
        assert_near(gradient.all[i], sums.all[i], 0.004 * fabsf(sums.all[i]) + 1e-4);
    free(table.all);
    free(dy.all);
    free(gradient.all);
    free(sums.all);
}

static struct values zeros(int64_t rows, int64_t cols)
{
    return (struct values){calloc((size_t)(rows * cols), sizeof(float)), rows, cols};
}

static void assert_embedding(struct embedding_shape shape, enum batch tokens, bool is_finite)
{
    struct rig rig;
    struct error error;
    struct verdict verdict;
    batch = tokens;
    open_embedding(&rig, shape);
    const struct values start =
        shape.accumulate ? values_of(&rig, EMBEDDING_DW) : zeros(shape.vocab, shape.hidden);
    if (is_finite) {
        assert_verified(&rig);
    } else {
        assert_false(rig_verify(&rig, &verdict, &error));
        assert_non_null(strstr(error.message, "y cannot be checked"));
    }

    double *wanted = calloc((size_t)(shape.tokens * shape.hidden), sizeof *wanted);
    assert_table(&rig, EMBEDDING_W, EMBEDDING_DW, start, wanted);
    if (shape.positions > 0)
        assert_table(&rig, EMBEDDING_P, EMBEDDING_DP, zeros(shape.positions, shape.hidden), wanted);
    const struct values y = values_of(&rig, EMBEDDING_Y);
    for (int64_t i = 0; i < y.rows * y.cols; ++i)
        assert_rounded(y.all[i], wanted[i]);
    free(y.all);
    free(wanted);
    rig_close(&rig);
}

static void rows_are_gathered_and_their_gradients_summed(void **state)
{
    (void)state;
    const struct embedding_shape shapes[] = {
        {1, 1, .vocab = 1},
        {700, 64, .vocab = 1000},
        {333, 13, .vocab = 33},
        {45, 3, .vocab = 2500},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); ++i) {
        struct embedding_shape shape = shapes[i / 2];
        shape.accumulate = i % 2;
        assert_embedding(shape, RANDOM, true);
    }
}

static void one_token_may_fill_the_batch(void **state)
{
    (void)state;
    assert_embedding((struct embedding_shape){4099, 24, .vocab = 77}, ONE_TOKEN, true);
}

static void positions_restart_in_each_sample(void **state)
{
    (void)state;
    assert_embedding((struct embedding_shape){700, 40, 90, 100, .positions = 128}, RANDOM, true);
    assert_embedding((struct embedding_shape){700, 21, 90, 700, SAMPLES, .positions = 403}, RANDOM,
                     true);
}

static void what_has_no_row_gives_nan(void **state)
{
    (void)state;
    assert_embedding((struct embedding_shape){100, 16, .vocab = 50}, STRAYS, false);
    assert_embedding((struct embedding_shape){100, 11, .vocab = 64}, STRAYS, false);
    assert_embedding((struct embedding_shape){100, 16, 9, 50, .positions = 49}, RANDOM, false);
}

int test_embedding(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_gathered_and_their_gradients_summed),
        cmocka_unit_test(one_token_may_fill_the_batch),
        cmocka_unit_test(positions_restart_in_each_sample),
        cmocka_unit_test(what_has_no_row_gives_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The verifier on a toy op without a reference: a chain of like parts, forward and back. */
#include <stdio.h>
#include <string.h>

#include "core/placement.h"
#include "rig.h"

enum { LINKS = 5, ROWS = 512, COLS = 8, ELEMENTS = ROWS * COLS, BYTES = 4 * ELEMENTS };

/* y = 2 x, and dx = x + dy. Its variant reads x from `copy`, and its reference does not. */
enum link_operand { X, Y, COPY, DY, DX };
enum chain_operand { CHAIN_X, CHAIN_LOSS, CHAIN_GRADIENTS };

typedef void mischief(const struct view views[MAX_OPERANDS]);

static struct {
    double link_flops;
    const char *culprit; /* the path of the link that does the deed, or NULL for all */
    mischief *deed;      /* NULL, or what follows the work of a backward */
    bool is_idle;        /* the culprit does no work in backward */
    int judged[LINKS][PHASE_COUNT];
} scene;

static struct tensor matrix(int64_t rows)
{
    return plain_tensor(F32, rows, COLS);
}

static void describe_link(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    (void)problem;
    operands[X] = (struct operand){.name = "x", INPUT, FORWARD, matrix(ROWS)};
    operands[Y] = (struct operand){.name = "y", OUTPUT, FORWARD, matrix(ROWS)};
    operands[COPY] = (struct operand){.name = "copy", SAVED, FORWARD, matrix(ROWS)};
    operands[DY] = (struct operand){.name = "dy", INPUT, BACKWARD, matrix(ROWS)};
    operands[DX] = (struct operand){.name = "dx", OUTPUT, BACKWARD, matrix(ROWS)};
}

static bool link_reference(struct reference *reference, enum phase phase)
{
    ++scene.judged[reference->part->index - 1][phase];
    const struct source x = operand_source(reference, X);
    if (phase == FORWARD)
        return put_sum_rows(reference, Y, 0, x, x) && put_rows(reference, COPY, 0, x);
    return put_sum_rows(reference, DX, 0, x, operand_source(reference, DY));
}

static float *floats(struct view view)
{
    return (float *)view.data;
}

static bool run_link(const struct part *part, enum phase phase, struct machine *machine,
                     void *handle, const struct view views[MAX_OPERANDS], void *stream,
                     struct error *error)
{
    (void)machine, (void)handle, (void)stream, (void)error;
    const bool is_culprit = !scene.culprit || strcmp(part->path, scene.culprit) == 0;
    for (int i = 0; phase == FORWARD && i < ELEMENTS; ++i) {
        floats(views[COPY])[i] = floats(views[X])[i];
        floats(views[Y])[i] = 2 * floats(views[X])[i];
    }
    for (int i = 0; phase == BACKWARD && !(is_culprit && scene.is_idle) && i < ELEMENTS; ++i)
        floats(views[DX])[i] = floats(views[COPY])[i] + floats(views[DY])[i];
    if (phase == BACKWARD && is_culprit && scene.deed)
        scene.deed(views);
    return true;
}

static const struct library link_library = {.name = "link", .run = run_link};

static bool emit_link_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const buffer_id *buffers = part->buffers;
    plan_call(plan, &(struct call){&link_library, {buffers[X], buffers[Y], buffers[COPY]}});
    return true;
}

static bool emit_link_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const buffer_id *buffers = part->buffers;
    plan_call(plan,
              &(struct call){&link_library, {[COPY] = buffers[COPY], buffers[DY], buffers[DX]}});
    return true;
}

static struct cost link_cost(const struct problem *problem)
{
    (void)problem;
    return (struct cost){.flops = scene.link_flops};
}

static double limit(const struct problem *problem)
{
    return problem->op->composite ? 0.05 : 1e-6;
}

static const struct variant link_by_hand = {"by_hand", .runs_on = on_cpu,
                                            .emit = {NULL, emit_link_forward, emit_link_backward}};

static const struct op link_op = {
    .name = "link",
    .variants = (const struct variant *const[]){&link_by_hand, NULL},
    .describe_operands = describe_link,
    .cost = link_cost,
    .reference = link_reference,
    .check_limit = limit,
};

static void describe_chain(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    (void)problem;
    operands[CHAIN_X] = (struct operand){.name = "x", INPUT, FORWARD, matrix(ROWS)};
    operands[CHAIN_LOSS] =
        (struct operand){.name = "loss", OUTPUT, FORWARD, plain_tensor(F32, 1, 1), .is_loss = true};
    operands[CHAIN_GRADIENTS] = (struct operand){
        .name = "gradients", STATE, SETUP, matrix((int64_t)LINKS * ROWS), .is_compared = true};
}

/* Setup clears its buffer. Forward takes the first element of the second buffer as the loss. */
static bool run_chain(const struct part *part, enum phase phase, struct machine *machine,
                      void *handle, const struct view views[MAX_OPERANDS], void *stream,
                      struct error *error)
{
    (void)part, (void)handle, (void)stream;
    return phase == SETUP ? machine_fill(machine, views[0].data, 0, views[0].layout.bytes, error)
                          : machine_copy(machine, views[0].data, views[1].data, 4, error);
}

static const struct library chain_library = {.name = "chain", .run = run_chain};

static bool emit_chain_setup(struct plan *plan, const struct part *chain, struct error *error)
{
    (void)error;
    plan_call(plan, &(struct call){&chain_library, {chain->buffers[CHAIN_GRADIENTS]}});
    return true;
}

static bool emit_chain(struct plan *plan, const struct part *chain, struct error *error)
{
    char labels[LINKS][8];
    buffer_id gradients[LINKS + 1], x = chain->buffers[CHAIN_X];
    for (int i = 0; i < LINKS; ++i) {
        snprintf(labels[i], sizeof labels[i], "link%d", i);
        gradients[i] = plan_window(plan, labels[i], chain->buffers[CHAIN_GRADIENTS],
                                   (int64_t)i * BYTES, matrix(ROWS));
        plan_publish(plan, gradients[i]);
    }
    gradients[LINKS] = x;
    for (int i = 0; i < LINKS; ++i) {
        const struct part_request request = {labels[i],
                                             {&link_op, .pass = PASS_TRAIN},
                                             .buffers = {x, [DY] = gradients[i + 1], gradients[i]}};
        const struct part *link = plan_add_part(plan, &request, error);
        if (!link)
            return false;
        x = link->buffers[Y];
    }
    plan_call(plan, &(struct call){&chain_library, {chain->buffers[CHAIN_LOSS], x}});
    for (int i = LINKS - 1; i >= 0; --i)
        if (!plan_add_backward(plan, labels[i], error))
            return false;
    return true;
}

static const struct variant chain_of_links = {"links", .runs_on = on_cpu,
                                              .emit = {emit_chain_setup, emit_chain}};

static const struct op chain_op = {
    .name = "chain",
    .passes = {[PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&chain_of_links, NULL},
    .describe_operands = describe_chain,
    .cost = link_cost,
    .check_limit = limit,
    .composite = true,
};

static const double CHEAP = 1, DEAR = 1e12;
static struct verdict verdict;
static struct error error;

static void open_chain(struct rig *rig, struct machine *machine, double link_flops)
{
    memset(&scene, 0, sizeof scene);
    scene.link_flops = link_flops;
    rig_open_problem(rig, machine, &(struct problem){&chain_op, .pass = PASS_TRAIN}, "normal", 128);
}

static void assert_wrong(struct rig *rig, const char *words)
{
    assert_false(rig_verify(rig, &verdict, &error));
    assert_int_equal(error.status, WRONG);
    if (!strstr(error.message, words))
        assert_string_equal(error.message, words);
    assert_true(verdict.verified == VERIFIED_NO && isnan(verdict.error));
}

static void every_cheap_part_is_judged_and_one_of_the_dear(void **state)
{
    for (int dear = 0; dear < 2; ++dear) {
        struct rig rig;
        open_chain(&rig, *state, dear ? DEAR : CHEAP);
        assert_done(rig_verify(&rig, &verdict, &error), error);
        for (int i = 0; i < LINKS; ++i) {
            assert_int_equal(scene.judged[i][FORWARD], !dear || i == LINKS / 2);
            assert_int_equal(scene.judged[i][BACKWARD], !dear || i == LINKS / 2);
        }
        assert_int_equal(verdict.verified, VERIFIED_PARTS);
        assert_true(verdict.check == 0 && isnan(verdict.error) && isnan(verdict.cosine));
        assert_true(verdict.loss == floats(rig.views[CHAIN_X])[0] * (1 << LINKS));
        rig_close(&rig);
    }
}

static void what_parts_save_is_scratch_and_what_references_miss_is_counted(void **state)
{
    struct rig rig;
    open_chain(&rig, *state, CHEAP);
    const struct footprint footprint = plan_footprint(rig.plan);
    assert_int_equal(footprint.saved, LINKS * BYTES);
    assert_int_equal(footprint.workspace, (LINKS + 2) * BYTES);

    /* The first link's x is the chain's, which needs no copy. */
    const int64_t for_all = verification_bytes(rig.plan);
    scene.link_flops = DEAR;
    assert_int_equal(for_all - verification_bytes(rig.plan), (LINKS - 2) * BYTES);
    rig_close(&rig);
}

static void spoil_an_element(const struct view views[MAX_OPERANDS])
{
    floats(views[DX])[100] += 1;
}

static void overflow(const struct view views[MAX_OPERANDS])
{
    floats(views[DX])[100] = INFINITY;
}

static void overrun_the_copy(const struct view views[MAX_OPERANDS])
{
    views[COPY].data[BYTES + 7] = 0;
}

static void write_into_the_next_window(const struct view views[MAX_OPERANDS])
{
    floats(views[DX])[ELEMENTS] += 1;
}

static void planted_faults_are_named(void **state)
{
    const struct {
        double link_flops;
        const char *culprit;
        mischief *deed; /* NULL for doing nothing */
        const char *words;
    } cases[] = {
        {CHEAP, "link3", spoil_an_element, "part link3: dx is"},
        {DEAR, NULL, spoil_an_element, "part link2: dx is"},
        {CHEAP, "link1", NULL, "part link1: 4096 elements of dx were left unwritten"},
        {CHEAP, "link1", write_into_the_next_window, "part link1: changed its input dy"},
        /* These links are not judged. */
        {DEAR, "link0", NULL, "link0 was left unwritten or is not finite"},
        {DEAR, "link0", overflow, "link0 was left unwritten or is not finite"},
        {DEAR, "link4", overrun_the_copy, "past the end of link4.copy, first at offset 7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        struct rig rig;
        open_chain(&rig, *state, cases[i].link_flops);
        scene.culprit = cases[i].culprit;
        scene.deed = cases[i].deed;
        scene.is_idle = !cases[i].deed;
        assert_wrong(&rig, cases[i].words);
        rig_close(&rig);
    }
}

static void buffers_that_overlap_while_they_live_are_found(void **state)
{
    struct rig rig;
    open_chain(&rig, *state, DEAR);
    struct part *const *links = rig.plan->parts + 1;
    rig.addresses[links[4]->buffers[COPY]] = rig.addresses[links[2]->buffers[COPY]];
    assert_wrong(&rig, "part link2: dx is");
    rig_close(&rig);
}

/* Changes a right run's last gradients by this factor, and keeps the result. */
static struct baseline *baseline_with(struct rig *rig, float factor)
{
    rig->subject.baseline = NULL;
    assert_done(rig_verify(rig, &verdict, &error), error);
    for (int i = 0; i < ELEMENTS; ++i)
        floats(rig->views[CHAIN_GRADIENTS])[(LINKS - 1) * ELEMENTS + i] *= factor;
    struct baseline *baseline = baseline_keep(&rig->subject, &error);
    rig->subject.baseline = baseline;
    return baseline;
}

static void the_baseline_gives_the_error_and_bounds_it(void **state)
{
    struct rig rig;
    open_chain(&rig, *state, DEAR);
    struct baseline *baseline = baseline_with(&rig, 1.125f);
    assert_done(baseline && rig_verify(&rig, &verdict, &error), error);
    /* The gradients are x times 32, 31, 29, 25 and 17. */
    const double others = 32 * 32 + 31 * 31 + 29 * 29 + 25 * 25, got = 17, wanted = 17 * 1.125;
    assert_near(verdict.error, (wanted - got) / sqrt(others + wanted * wanted), 1e-5);
    assert_near(verdict.cosine,
                (others + got * wanted) / sqrt((others + got * got) * (others + wanted * wanted)),
                1e-5);
    baseline_free(baseline);

    baseline = baseline_with(&rig, 2);
    assert_wrong(&rig, "gradients is 0.25 from the baseline's, above the limit of 0.05");
    baseline_free(baseline);

    assert_null(baseline_with(&rig, NAN));
    assert_string_equal(error.message, "link4 was left unwritten or is not finite");
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cheap_part_is_judged_and_one_of_the_dear),
        cmocka_unit_test(what_parts_save_is_scratch_and_what_references_miss_is_counted),
        cmocka_unit_test(planted_faults_are_named),
        cmocka_unit_test(buffers_that_overlap_while_they_live_are_found),
        cmocka_unit_test(the_baseline_gives_the_error_and_bounds_it),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_machine);
}

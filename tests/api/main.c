/* Uses steptune.h as a training program would: api_test SCENARIO DEVICE. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layer.h"
#include "training.h"

static struct steptune_device *device;

/* Too small an error would mean that the precision was not used. */
static void require_errors(struct layer *layer, double least, double most)
{
    static const char *const products[] = {"y", "dx", "dw"};
    for (int index = 0; index < 3; ++index) {
        const double error = layer_error(layer, products[index]);
        REQUIRE(error > least && error < most);
    }
    REQUIRE(layer_error(layer, "db") < 0.003);
}

static uint64_t steps_counted(struct layer *layer, const char *counter)
{
    uint64_t step;
    backend_copy(&step, *layer_address(layer, counter), sizeof step);
    return step;
}

static bool holds(struct layer *layer, const char *name, const void *bytes)
{
    void *now = layer_read(layer, name);
    const bool same = memcmp(now, bytes, layer_describe(layer, name)->bytes) == 0;
    free(now);
    return same;
}

static bool agree(struct layer *a, struct layer *b, const char *name)
{
    void *bytes = layer_read(a, name);
    const bool same = holds(b, name, bytes);
    free(bytes);
    return same;
}

static void bf16(void)
{
    struct steptune_plan *plan = plan_layer(device, "", 0);
    struct layer *layer = layer_create(plan);
    REQUIRE(steptune_plan_is_emulated(plan) == !backend_is_gpu());
    REQUIRE(steptune_plan_buffer_count(plan) == 8 && !steptune_plan_buffer(plan, 8));

    const struct steptune_buffer *x = layer_describe(layer, "x"), *dw = layer_describe(layer, "dw");
    REQUIRE(x->kind == STEPTUNE_INPUT && x->element == STEPTUNE_BF16);
    REQUIRE(x->rows == TOKENS && x->cols == IN && x->bytes == sizeof layer->x / 2);
    REQUIRE(x->phases == (1u << STEPTUNE_FORWARD | 1u << STEPTUNE_BACKWARD));
    REQUIRE(dw->kind == STEPTUNE_OUTPUT && dw->phases == 1u << STEPTUNE_BACKWARD);

    layer_step(layer);
    require_errors(layer, 0.001, 0.003);
    layer_destroy(layer);
    steptune_plan_destroy(plan);
}

static void require_history(struct layer *layer, const float wanted[4])
{
    float history[4];
    backend_copy(history, *layer_address(layer, "quantize_x.amax_history"), sizeof history);
    for (int index = 0; index < 4; ++index)
        REQUIRE(history[index] == wanted[index]);
}

static void delayed_scaling(void)
{
    struct steptune_plan *plan =
        plan_layer(device, "precision=fp8 scaling=delayed amax_history=4", 0);
    struct layer *layer = layer_create(plan);
    REQUIRE(layer_describe(layer, "dy")->phases & 1u << STEPTUNE_SETUP);
    REQUIRE(layer_describe(layer, "quantize_x.amax_history")->kind == STEPTUNE_STATE);
    REQUIRE(layer_describe(layer, "x_t_packed")->kind == STEPTUNE_SAVED);
    float amax = 0;
    for (int index = 0; index < TOKENS * IN; ++index)
        amax = fmaxf(amax, fabsf(layer->x[index]));
    REQUIRE(steps_counted(layer, "quantize_x.step") == 0);
    require_history(layer, (const float[]){amax, amax, amax, amax});

    layer_step(layer);
    require_errors(layer, 0.02, 0.08);

    /* The step that first meets a larger input still has the old scale, and saturates. */
    for (int index = 0; index < TOKENS * IN; ++index)
        layer->x[index] *= 8;
    layer_write(layer, "x", layer->x);
    layer_step(layer);
    require_history(layer, (const float[]){amax, amax, 8 * amax, amax});
    REQUIRE(layer_error(layer, "y") > 0.5);

    layer_step(layer);
    require_history(layer, (const float[]){amax, amax, 8 * amax, 8 * amax});
    require_errors(layer, 0.02, 0.08);
    REQUIRE(steps_counted(layer, "quantize_x.step") == 3);
    REQUIRE(steps_counted(layer, "quantize_w.step") == 3);
    REQUIRE(steps_counted(layer, "quantize_dy.step") == 3);
    layer_destroy(layer);
    steptune_plan_destroy(plan);
}

static void stochastic_rounding(void)
{
    const char *const keys = "precision=nvfp4 stochastic_rounding=true";
    const char *const counter = "quantize_dy.step";
    struct steptune_plan *plan = plan_layer(device, keys, 7);
    struct layer *layer = layer_create(plan);
    void *start = layer_read(layer, counter);

    layer_step(layer);
    REQUIRE(steps_counted(layer, counter) == 1);
    require_errors(layer, 0.08, 0.25);
    void *y = layer_read(layer, "y"), *dx = layer_read(layer, "dx"), *dw = layer_read(layer, "dw");

    layer_step(layer);
    REQUIRE(steps_counted(layer, counter) == 2);
    require_errors(layer, 0.08, 0.25);
    REQUIRE(holds(layer, "y", y) && !holds(layer, "dx", dx) && !holds(layer, "dw", dw));

    backend_copy(*layer_address(layer, counter), start, layer_describe(layer, counter)->bytes);
    layer_step(layer);
    REQUIRE(holds(layer, "dx", dx) && holds(layer, "dw", dw));

    struct steptune_plan *reseeded = plan_layer(device, keys, 8);
    struct layer *other = layer_create(reseeded);
    layer_step(other);
    REQUIRE(holds(other, "y", y) && !holds(other, "dx", dx));

    free(start), free(y), free(dx), free(dw);
    layer_destroy(other);
    layer_destroy(layer);
    steptune_plan_destroy(reseeded);
    steptune_plan_destroy(plan);
}

/* A new thread has no current context, and must be left with none. */
static void *train(void *layer)
{
    for (int step = 0; step < 3; ++step) {
        SUCCEED(layer_launch(layer, STEPTUNE_FORWARD));
        SUCCEED(layer_launch(layer, STEPTUNE_BACKWARD));
    }
    REQUIRE(!backend_has_context());
    return NULL;
}

static void share_among_threads(const struct steptune_plan *plan)
{
    enum { THREADS = 4 };
    struct layer *alone = layer_create(plan), *layers[THREADS];
    for (int step = 0; step < 3; ++step)
        layer_step(alone);
    for (int index = 0; index < THREADS; ++index)
        layers[index] = layer_create(plan);
    pthread_t workers[THREADS];
    for (int index = 0; index < THREADS; ++index)
        REQUIRE(pthread_create(&workers[index], NULL, train, layers[index]) == 0);
    for (int index = 0; index < THREADS; ++index)
        REQUIRE(pthread_join(workers[index], NULL) == 0);
    for (int index = 0; index < THREADS; ++index) {
        REQUIRE(agree(alone, layers[index], "y") && agree(alone, layers[index], "dw"));
        layer_destroy(layers[index]);
    }
    layer_destroy(alone);
}

/* The layer of cuBLASLt's calls, whose handles the threads share. */
static struct steptune_plan *plan_with_library(void)
{
    return plan_layer(device, backend_is_gpu() ? "variant=unfused" : "", 0);
}

static void threads(void)
{
    backend_use_context(false);
    struct steptune_plan *plans[] = {plan_layer(device, "precision=nvfp4", 7), plan_with_library()};
    REQUIRE(!backend_has_context());
    backend_use_context(true);
    steptune_close(device); /* the plans keep what they need */
    device = NULL;
    for (int index = 0; index < 2; ++index) {
        share_among_threads(plans[index]);
        steptune_plan_destroy(plans[index]);
    }
}

/* A launch that waited could not return while its stream is held. One that allocated could not be
 * captured, as `layer_step` does. The first lets cuBLASLt load its own kernels. */
static void only_enqueues(void)
{
    struct steptune_plan *plans[] = {plan_layer(device, "precision=fp8", 0), plan_with_library()};
    for (int index = 0; index < 2; ++index) {
        struct layer *layer = layer_create(plans[index]);
        layer_step(layer);
        void *y = layer_read(layer, "y");
        backend_hold(layer->stream);
        SUCCEED(layer_launch(layer, STEPTUNE_FORWARD));
        SUCCEED(layer_launch(layer, STEPTUNE_BACKWARD));
        REQUIRE(backend_release());
        REQUIRE(holds(layer, "y", y));
        require_errors(layer, 0.001, 0.08);
        free(y);
        layer_destroy(layer);
        steptune_plan_destroy(plans[index]);
    }
}

static void require_refusal(enum steptune_status status, enum steptune_status wanted,
                            const char *words)
{
    if (status != wanted || !strstr(steptune_error(), words))
        give_up("wanted %d and \"%s\", got %d and \"%s\"", wanted, words, status, steptune_error());
}

/* picks.json in the working folder has a pick for the bf16 layer on this device. */
static void picked(void)
{
    struct steptune_picks *picks;
    require_refusal(steptune_picks_load("absent.json", &picks), STEPTUNE_BAD_INPUT, "absent.json");
    REQUIRE(!picks);
    SUCCEED(steptune_picks_load("picks.json", &picks));

    static const struct {
        const char *text;
        enum steptune_match match;
    } cases[] = {
        {"linear tokens=128 in_features=256 out_features=512", STEPTUNE_MATCH_EXACT},
        {"linear tokens=192 in_features=256 out_features=512", STEPTUNE_MATCH_NEAREST},
        {"linear tokens=512 in_features=256 out_features=512", STEPTUNE_MATCH_DEFAULT},
    };
    struct steptune_plan *plans[3];
    for (int index = 0; index < 3; ++index) {
        SUCCEED(
            steptune_plan_create_with_picks(device, picks, cases[index].text, 0, &plans[index]));
        if (steptune_plan_warning(plans[index]))
            give_up("%s", steptune_plan_warning(plans[index]));
        REQUIRE(steptune_plan_match(plans[index]) == cases[index].match);
    }
    steptune_picks_free(picks);
    printf("%s\n%s\n", steptune_plan_variant(plans[0]), steptune_plan_tuning(plans[0]));

    struct layer *layer = layer_create(plans[0]);
    layer_step(layer);
    require_errors(layer, 0.001, 0.003);
    layer_destroy(layer);
    for (int index = 0; index < 3; ++index)
        steptune_plan_destroy(plans[index]);
}

static void bad_plans(void)
{
    struct steptune_device *none;
    require_refusal(steptune_open("gpu", &none), STEPTUNE_BAD_INPUT, "cuda:N");
    require_refusal(steptune_open("cuda:999", &none), STEPTUNE_BAD_ENVIRONMENT, "");
    REQUIRE(!none);

    static const struct {
        const char *text, *words;
        enum steptune_status status;
    } cases[] = {
        {"linaer tokens=8", "linear", STEPTUNE_BAD_INPUT},
        {"gemm m=8 n=8", "k", STEPTUNE_BAD_INPUT},
        {"gemm m=0 n=8 k=8", "m", STEPTUNE_BAD_INPUT},
        {"gemm m=8 n=8 k=100 variant=hopper", "", STEPTUNE_UNSUPPORTED},
        {"gemm m=2000000000 n=2000000000 k=8", "fits in no memory", STEPTUNE_OUT_OF_MEMORY},
        {"gemm m=8 n=8 k=8 accumulate=true", "unknown key", STEPTUNE_BAD_INPUT},
        {NULL, "null", STEPTUNE_BAD_INPUT},
    };
    for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
        struct steptune_plan *plan;
        require_refusal(steptune_plan_create(device, cases[index].text, 0, &plan),
                        cases[index].status, cases[index].words);
        REQUIRE(!plan);
    }
}

static void bad_launches(void)
{
    struct steptune_plan *plan = plan_layer(device, "precision=nvfp4", 7);
    struct layer *layer = layer_create(plan);
    void **x = layer_address(layer, "x");
    char *const own_x = *x;
    *x = NULL;
    require_refusal(layer_launch(layer, STEPTUNE_FORWARD), STEPTUNE_BAD_INPUT, "x is null");
    *x = own_x + 2;
    require_refusal(layer_launch(layer, STEPTUNE_FORWARD), STEPTUNE_BAD_INPUT, "x is at");
    *x = own_x;

    const size_t bytes = steptune_plan_workspace_bytes(plan);
    require_refusal(steptune_launch(plan, STEPTUNE_FORWARD, layer->buffers, NULL, bytes, NULL),
                    STEPTUNE_BAD_INPUT, "the workspace is null");
    require_refusal(
        steptune_launch(plan, STEPTUNE_FORWARD, layer->buffers, layer->workspace, bytes - 1, NULL),
        STEPTUNE_BAD_INPUT, "the plan needs");
    require_refusal(layer_launch(layer, STEPTUNE_BACKWARD + 1), STEPTUNE_BAD_INPUT, "phase");

    /* Backward reads the packed copy, so x may be gone by then. */
    SUCCEED(layer_launch(layer, STEPTUNE_FORWARD));
    *x = NULL;
    SUCCEED(layer_launch(layer, STEPTUNE_BACKWARD));
    *x = own_x;
    require_errors(layer, 0.08, 0.25);

    struct steptune_plan *inference = plan_layer(device, "precision=nvfp4 pass=fwd", 0);
    REQUIRE(steptune_plan_find_buffer(inference, "dy") == -1);
    require_refusal(steptune_launch(inference, STEPTUNE_BACKWARD, layer->buffers, NULL, 0, NULL),
                    STEPTUNE_BAD_INPUT, "no backward");
    layer_destroy(layer);
    steptune_plan_destroy(inference);
    steptune_plan_destroy(plan);
}

static void training(void)
{
    float losses[STEPS], again[STEPS];
    const char *step = "step model=tiny batch=1 seq=24 lora_rank=8 precision=fp8";
    take_steps(device, step, losses);
    take_steps(device, step, again);
    for (int index = 0; index < STEPS; ++index)
        REQUIRE(again[index] == losses[index] && (index == 0 || losses[index] < losses[index - 1]));

    /* Its x and w are zeros, so every class is as likely. */
    take_steps(device, "lm_loss tokens=40 hidden=64 vocab=200", losses);
    for (int index = 0; index < STEPS; ++index)
        REQUIRE(fabs(losses[index] - log(200)) < 1e-4);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"bf16", bf16},
        {"delayed_scaling", delayed_scaling},
        {"stochastic_rounding", stochastic_rounding},
        {"threads", threads},
        {"only_enqueues", only_enqueues},
        {"picked", picked},
        {"training", training},
        {"bad_plans", bad_plans},
        {"bad_launches", bad_launches},
    };
    for (size_t index = 0; argc == 3 && index < sizeof scenarios / sizeof *scenarios; ++index) {
        if (strcmp(argv[1], scenarios[index].name) != 0)
            continue;
        SUCCEED(steptune_open(argv[2], &device));
        backend_start(argv[2]);
        scenarios[index].run();
        steptune_close(device);
        return EXIT_SUCCESS;
    }
    give_up("usage: api_test SCENARIO cpu|cuda:0");
}

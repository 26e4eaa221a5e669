/* The program with an op that it has never heard of, whose keys are scoped. */
#include "cli/command.h"
#include "core/op.h"

struct shape {
    int64_t depth;
};

struct recipe {
    enum precision mixer_precision;
    int64_t secret;
};

static const struct op newcomer = {
    .name = "newcomer",
    .summary = "is only described",
    .shape_keys = (const struct key[]){KEY_RANGE(struct shape, depth, "layers", 1, 9), {0}},
    .recipe_keys =
        (const struct key[]){
            {.name = "mixer.precision",
             .help = "of the mixer alone",
             .preset = "bf16",
             .type = KEY_TYPE_WORD,
             .size = sizeof(enum precision),
             .words = precision_names},
            KEY_RANGE(struct recipe, secret, "for parts", 0, 1, .preset = "0", .internal = true),
            {0},
        },
    .precisions[PRECISION_BF16] = true,
    .passes[PASS_FWD] = true,
    .variants = (const struct variant *const[]){&(const struct variant){.name = "only"}, NULL},
};

const struct op *const ops[] = {&newcomer, NULL};

int main(int argc, char **argv)
{
    return program_main(argc, argv);
}

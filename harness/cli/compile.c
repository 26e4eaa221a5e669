#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "cli/subject.h"
#include "cli/workload.h"
#include "cuda/compiler.h"
#include "cuda/signature.h"
#include "report/grid.h"

struct compilation {
    struct device device;
    struct kernel_set kernels;
    struct pool pool;
    struct grid grid;
    const char **faults; /* by kernel; NULL where there is none */
    size_t oversized;    /* candidates whose default tuning does not fit the card */
};

/* Whether a candidate that was refused has its default tuning, and lacks only shared memory. */
static bool is_oversized(const struct candidate *candidate, const struct device *device)
{
    for (const struct key *key = candidate->choice.variant->tuning_keys; key && key->name; ++key)
        if (!key_is_default(key, &candidate->choice.tuning))
            return false;
    struct device roomy = *device;
    roomy.shared_bytes *= 16;
    struct error ignored;
    struct plan *plan = plan_candidate(candidate, &roomy, &ignored);
    if (!plan)
        return false;
    plan_destroy(plan);
    return true;
}

/* A sweep of which nothing can be planned must not pass for one whose kernels are all fine. */
static bool plan_all(struct compilation *compilation, const struct sweep *sweep,
                     struct error *error)
{
    size_t planned = 0;
    for (size_t i = 0; i < sweep_size(sweep); ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        struct error why;
        struct plan *plan = plan_candidate(&candidate, &compilation->device, &why);
        if (plan) {
            kernel_set_add(&compilation->kernels, plan);
            plan_destroy(plan);
            ++planned;
            continue;
        }
        char name[NAME_CAPACITY];
        candidate_name(&candidate, name);
        const bool oversized = is_oversized(&candidate, &compilation->device);
        compilation->oversized += oversized;
        fprintf(stderr, "%s: %s: %s\n", oversized ? "too large" : status_name(why.status), name,
                why.message);
    }
    return planned > 0 || fail(error, UNSUPPORTED, "nothing was compiled: no candidate runs on %s",
                               compilation->device.arch);
}

/* The macros that are not zero, in lower case and without the prefix that they all have; or, of a
 * user's kernel, all as they are. */
static const char *macros_gist(struct pool *pool, const struct kernel *kernel)
{
    const struct macro *macros = kernel->macros;
    int count = 0;
    size_t prefix = macros[0].name && !kernel->headers ? strcspn(macros[0].name, "_") + 1 : 0;
    for (; count < MAX_MACROS && macros[count].name; ++count)
        if (strncmp(macros[count].name, macros[0].name, prefix) != 0 ||
            strlen(macros[count].name) <= prefix)
            prefix = 0;

    char gist[NAME_CAPACITY] = "";
    for (int i = 0; i < count; ++i)
        if (macros[i].value != 0 || kernel->headers)
            text_append(gist, sizeof gist, "%s%s=%" PRId64, *gist ? " " : "",
                        macros[i].name + prefix, macros[i].value);
    for (char *at = gist; *at && !kernel->headers; ++at)
        *at = (char)tolower((unsigned char)*at);
    return pool_copy(pool, gist);
}

static const char *find_fault(struct compilation *compilation,
                              const struct kernel_resources *resources, int64_t shared_bytes)
{
    const struct device *device = &compilation->device;
    if (resources->spill_bytes > 0)
        return pool_format(&compilation->pool, "spills %" PRId64 " bytes", resources->spill_bytes);
    if (shared_bytes > device->shared_bytes)
        return pool_format(&compilation->pool,
                           "needs %" PRId64 " bytes of shared memory, and %s has %" PRId64,
                           shared_bytes, device->arch, device->shared_bytes);
    return *resources->advisory ? pool_copy(&compilation->pool, resources->advisory) : NULL;
}

static bool inspect(struct compilation *compilation, size_t index, struct error *error)
{
    const struct launch *launch = &compilation->kernels.launches[index];
    const struct kernel *kernel = &launch->kernel;
    struct grid *grid = &compilation->grid;
    struct binary binary;
    const bool compiled = compile_kernel(kernel, compilation->device.arch, &binary, error);
    if (!compiled && error->status != COMPILE_ERROR)
        return false;

    grid_text(grid, kernel->entry);
    if (compiled) {
        const struct kernel_resources resources = binary_resources(&binary, kernel->entry);
        const int64_t shared_bytes = resources.static_shared_bytes + launch->shared_bytes;
        struct signature signature;
        const bool fits =
            !signature_read(binary.log, &signature) || signature_check(&signature, launch, error);
        binary_free(&binary);
        grid_format(grid, "%d", resources.registers);
        grid_format(grid, "%" PRId64, shared_bytes);
        grid_format(grid, "%" PRId64, resources.stack_bytes);
        grid_format(grid, "%" PRId64, resources.spill_bytes);
        grid_format(grid, "%s", *resources.products ? resources.products : "-");
        compilation->faults[index] = fits ? find_fault(compilation, &resources, shared_bytes)
                                          : pool_copy(&compilation->pool, error->message);
    } else {
        for (int i = 0; i < 5; ++i)
            grid_text(grid, "-");
        compilation->faults[index] = pool_copy(&compilation->pool, error->message);
    }
    grid_text(grid, macros_gist(&compilation->pool, kernel));
    return true;
}

/* One mistake in a source fails all its specialisations alike, so a message is not repeated. */
static size_t write_faults(struct compilation *compilation)
{
    size_t count = 0;
    const char *previous = "";
    for (size_t i = 0; i < compilation->kernels.count; ++i) {
        const struct kernel *kernel = &compilation->kernels.launches[i].kernel;
        const char *fault = compilation->faults[i];
        if (!fault)
            continue;
        fprintf(stderr, "%s: %s (%s): %s\n", kernel->source, kernel->entry,
                macros_gist(&compilation->pool, kernel),
                strcmp(fault, previous) == 0 ? "the same" : fault);
        previous = fault;
        ++count;
    }
    return count;
}

static bool compile_all(struct compilation *compilation, struct error *error)
{
    const size_t count = compilation->kernels.count;
    const char *arch = compilation->device.arch;
    fprintf(stderr, "compiling %zu kernel%s for %s\n", count, plural(count), arch);
    kernel_set_compile_ahead(&compilation->kernels, arch);

    struct grid *grid = &compilation->grid;
    *grid = (struct grid){.pool = &compilation->pool};
    grid_left(grid, "kernel");
    grid_right(grid, "registers");
    grid_right(grid, "shared");
    grid_right(grid, "stack");
    grid_right(grid, "spills");
    grid_left(grid, "products");
    grid_left(grid, "macros");
    compilation->faults = pool_allocate(&compilation->pool, count, sizeof(char *));
    bool ok = true;
    for (size_t i = 0; ok && i < count; ++i)
        ok = inspect(compilation, i, error);
    grid_write(grid, stdout);
    fflush(stdout);

    const size_t faults = write_faults(compilation);
    if (ok && faults > 0)
        return fail(error, COMPILE_ERROR, "%zu of %zu kernel%s failed", faults, count,
                    plural(count));
    if (ok && compilation->oversized > 0)
        return fail(error, COMPILE_ERROR, "%zu candidate%s cannot fit %s at the default tuning",
                    compilation->oversized, plural(compilation->oversized), arch);
    return ok;
}

static bool compile(const struct arguments *arguments, struct error *error)
{
    struct compilation compilation = {0};
    if (!device_describe(arguments->arch ? arguments->arch : "sm_90a", &compilation.device, error))
        return fail_within(error, "--arch");
    if (!is_gpu(&compilation.device))
        return fail(error, BAD_INPUT, "--arch: nothing is compiled for the CPU");
    if (!pose_described(arguments, &compilation.device, error))
        return false;

    struct sweep *sweep = read_named_sweep(arguments, error);
    if (!sweep)
        return false;
    const bool ok = expand_and_warn(sweep, &compilation.device, error) &&
                    plan_all(&compilation, sweep, error) && compile_all(&compilation, error);
    kernel_set_free(&compilation.kernels);
    pool_free(&compilation.pool);
    sweep_free(sweep);
    return ok;
}

/* The text lasts until the next call. */
static const char *architecture_at(size_t index)
{
    static struct device device;
    struct error ignored;
    const char *card = card_word_at(index);
    return card && device_describe(card, &device, &ignored) ? device.arch : NULL;
}

const struct command compile_command = {
    .name = "compile",
    .words = "SWEEP",
    .summary = "show the registers, shared memory and spills of a sweep's kernels",
    .details =
        "Compiles every kernel of a sweep, which needs no GPU, and shows its registers, its bytes\n"
        "of shared memory, stack and spills, and its tensor-core instructions. Exits with 1 if "
        "one\n"
        "does not compile, spills, has serialised wgmma (a C75xx message) or needs more shared\n"
        "memory than the card has, if a default tuning does not fit the card, and if every\n"
        "candidate is unsupported.\n\n" SWEEP_DETAILS,
    .fewest_words = 1,
    .most_words = ANY_NUMBER,
    .options =
        (const struct option[]){
            OPTION("--arch", arch, "ARCH", .help = "an architecture or a card (default: sm_90a)",
                   .value_at = architecture_at),
            POSE_OPTION,
            {0},
        },
    .examples = {"{op} {keys} --arch sm_90a", "configs/quickstart.yaml --arch sm_120a"},
    .run = compile,
};

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/catalog.h"
#include "cli/command.h"
#include "cli/workload.h"
#include "core/system.h"
#include "cuda/compiler.h"
#include "measure/cards.h"
#include "measure/supervisor.h"
#include "reference/launch.h"
#include "report/grid.h"
#include "results/version.h"

struct checkup {
    struct pool pool;
    struct grid grid;
    bool on_gpu; /* whether a run would take a GPU */
    size_t obstacles;
};

static void add_line(struct checkup *checkup, const char *what, const char *state, const char *text)
{
    grid_text(&checkup->grid, what);
    grid_text(&checkup->grid, state);
    grid_format(&checkup->grid, "%s", text);
}

static void add_present(struct checkup *checkup, const char *what, const char *description)
{
    add_line(checkup, what, "ok", description);
}

static void add_lacking(struct checkup *checkup, const char *what, bool needed, const char *remedy)
{
    add_line(checkup, what, needed ? "NEEDED" : "absent", remedy);
    checkup->obstacles += needed;
}

static void add_version(struct checkup *checkup, const char *what, const char *version, bool needed,
                        const char *remedy)
{
    if (*version)
        add_present(checkup, what, version);
    else
        add_lacking(checkup, what, needed, remedy);
}

static void check_gpu(struct checkup *checkup, const struct environment *environment)
{
    const struct device *device = &environment->device;
    char memory[BYTES_CAPACITY];
    add_present(checkup, "GPU",
                pool_format(&checkup->pool, "cuda:%d, %s, %s, %d SMs, %s", environment->ordinal,
                            device->name, device->arch, device->multiprocessors,
                            format_bytes(device->memory_bytes, memory)));
    if (environment->other_processes > 0)
        add_line(checkup, "", "busy", "another process is using it, which disturbs the times");
    for (enum precision precision = 0; precision < PRECISION_COUNT; ++precision)
        add_line(checkup, precision_names[precision],
                 multiplies_natively(device, BF16) ? "ok" : "absent",
                 precision_support(device, precision));
    add_present(checkup, "driver", pool_format(&checkup->pool, "for CUDA %s", environment->cuda));
    add_version(checkup, "NVML", environment->driver, false,
                "energy and other processes go unseen; it comes with the driver (libnvidia-ml)");
    add_version(checkup, "cuBLASLt", environment->cublaslt, true,
                "install the CUDA toolkit's libcublas, or set CUDA_HOME");
    add_version(checkup, "CUPTI", environment->cupti, false,
                "timing falls back to events; install the CUDA toolkit's cuda-cupti");
}

static void check_compiler(struct checkup *checkup)
{
    int major, minor;
    struct error why;
    if (compiler_version(&major, &minor, &why))
        add_present(checkup, "NVRTC", pool_format(&checkup->pool, "%d.%d", major, minor));
    else
        add_lacking(checkup, "NVRTC", checkup->on_gpu, why.message);
}

static void check_blas(struct checkup *checkup)
{
    struct error why;
    if (blas_open(&why))
        add_present(checkup, "BLAS", "OpenBLAS, for runs on the CPU");
    else
        add_lacking(checkup, "BLAS", !checkup->on_gpu, why.message);
}

static void check_cache(struct checkup *checkup)
{
    char folder[PATH_MAX];
    struct error why;
    if (!compiler_cache_folder(folder, sizeof folder)) {
        fail(&why, BAD_ENVIRONMENT, "HOME is not set");
    } else if (make_folders(folder, &why)) {
        if (access(folder, W_OK) == 0) {
            add_present(checkup, "kernel cache", folder);
            return;
        }
        fail(&why, BAD_ENVIRONMENT, "cannot write to %s: %s", folder, strerror(errno));
    }
    add_lacking(checkup, "kernel cache", false,
                pool_format(&checkup->pool,
                            "%s, so every run compiles again; set STEPTUNE_CACHE to a folder",
                            why.message));
}

static bool keep_outcome(void *context, const struct candidate *candidate,
                         const struct outcome *outcome, struct error *error)
{
    (void)candidate, (void)error;
    *(struct outcome *)context = *outcome;
    return true;
}

/* Measures the first candidate of a selftest that the device supports. */
static bool try_candidate(struct supervisor *supervisor, struct outcome *outcome,
                          struct error *error)
{
    const struct device *device = &supervisor_environment(supervisor)->device;
    struct sweep *sweep = read_selftest(ops[0], ops[0]->quick_selftests[0], device, error);
    if (!sweep)
        return false;
    bool ok = true;
    fail(&outcome->result, UNSUPPORTED, "no variant runs on this device");
    for (size_t i = 0; ok && i < sweep_size(sweep) && outcome->result.status == UNSUPPORTED; ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        const struct assignment assignment = {
            .candidates = &candidate, .count = 1, .report = keep_outcome, .context = outcome};
        ok = supervisor_measure(supervisor, &assignment, error);
    }
    sweep_free(sweep);
    if (ok && outcome->result.status != OK)
        *error = outcome->result;
    return ok && outcome->result.status == OK;
}

static void check_trial(struct checkup *checkup, struct supervisor *supervisor)
{
    struct outcome outcome;
    struct error why;
    if (try_candidate(supervisor, &outcome, &why))
        add_present(checkup, "trial",
                    pool_format(&checkup->pool, "a small candidate was verified and timed by %s",
                                outcome.timer));
    else
        add_lacking(checkup, "trial", true, why.message);
}

static void check_all(struct checkup *checkup, const char *device)
{
    struct measure_settings settings = {0};
    keys_preset(measure_keys, &settings);
    struct error why;
    struct supervisor *supervisor = supervisor_start(device, &settings, &why);

    add_present(checkup, "steptune",
                pool_format(&checkup->pool, "%s (commit %s)", program_version, program_commit));
    if (!supervisor)
        add_lacking(checkup, checkup->on_gpu ? "GPU" : "worker", true, why.message);
    else if (checkup->on_gpu)
        check_gpu(checkup, supervisor_environment(supervisor));
    else if (has_nvidia_card())
        add_line(checkup, "GPU", "unused", "leave out --device cpu to check it");
    else
        add_lacking(checkup, "GPU", false,
                    "runs take the CPU, which needs no driver, cuBLASLt, CUPTI or NVML");
    check_compiler(checkup);
    check_blas(checkup);
    check_cache(checkup);
    if (checkup->obstacles == 0)
        check_trial(checkup, supervisor);
    supervisor_stop(supervisor);
}

static bool doctor(const struct arguments *arguments, struct error *error)
{
    int ordinal;
    if (!device_ordinal(chosen_device(arguments), &ordinal, error))
        return false;

    struct checkup checkup = {.on_gpu = ordinal != CPU_ORDINAL};
    checkup.grid.pool = &checkup.pool;
    for (int i = 0; i < 3; ++i)
        grid_left(&checkup.grid, "");
    check_all(&checkup, chosen_device(arguments));
    grid_write(&checkup.grid, stdout);
    pool_free(&checkup.pool);

    const char *where = checkup.on_gpu ? "GPU" : "CPU";
    if (checkup.obstacles > 0)
        return fail(error, BAD_ENVIRONMENT, "a run on the %s lacks what is marked NEEDED", where);
    printf("\nA run would work, on the %s.\n", where);
    return true;
}

const struct command doctor_command = {
    .name = "doctor",
    .words = "",
    .summary = "show what this machine has and lacks",
    .details =
        "Shows what this machine has and lacks, with remedies, and measures one small candidate.\n"
        "Exits with 0 if a run would work, be it on the CPU, and with 3 if not.\n",
    .options = (const struct option[]){DEVICE_OPTION, {0}},
    .examples = {"", "--device cuda:1"},
    .run = doctor,
};

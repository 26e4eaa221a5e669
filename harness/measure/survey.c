#include "measure/survey.h"

#include <stdio.h>
#include <string.h>

#include "cuda/compiler.h"

#if ST_HAVE_CUDA
#include "cuda/cublaslt.h"
#include "cuda/driver.h"
#include "measure/gpu/tracer.h"

static void identify_card(struct environment *environment)
{
    driver.cuDeviceGetCount(&environment->gpus);
    if (read_card_uuid(environment->ordinal, environment->card, sizeof environment->card))
        environment->card[strlen("GPU-1a2b3c4d")] = '\0';
}

static void add_gpu_versions(struct environment *environment)
{
    int version;
    if (driver.cuDriverGetVersion(&version) == CUDA_SUCCESS)
        snprintf(environment->cuda, sizeof environment->cuda, "%d.%d", version / 1000,
                 version % 1000 / 10);
    struct error ignored;
    if (cublaslt_open(&ignored))
        format_version(cublaslt.cublasLtGetVersion(), environment->cublaslt,
                       sizeof environment->cublaslt);
    format_version(tracer_version(), environment->cupti, sizeof environment->cupti);
}
#endif

struct environment survey(const struct machine *machine, const struct board *board)
{
    struct environment environment = {
        .device = machine->device,
        .ordinal = machine->ordinal,
        .power_limit_w = board_power_limit_w(board),
        .other_processes = board_other_processes(board),
    };
    board_driver_version(board, environment.driver, sizeof environment.driver);

    int major, minor;
    struct error ignored;
    if (compiler_version(&major, &minor, &ignored))
        snprintf(environment.nvrtc, sizeof environment.nvrtc, "%d.%d", major, minor);
#if ST_HAVE_CUDA
    if (is_gpu(&machine->device)) {
        identify_card(&environment);
        add_gpu_versions(&environment);
    }
#endif
    return environment;
}

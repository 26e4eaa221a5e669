#include "measure/board.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/loader.h"
#include "core/system.h"
#include "core/text.h"

#if ST_HAVE_CUDA
#include "cuda/driver.h"
#endif

/* The toolkit's packages may lack nvml.h, so the few calls are declared here. Zero is success. */
typedef struct nvml_card *nvml_card;

static struct {
    int (*nvmlInit_v2)(void);
    int (*nvmlShutdown)(void);
    int (*nvmlSystemGetDriverVersion)(char *text, unsigned capacity);
    int (*nvmlDeviceGetHandleByUUID)(const char *uuid, nvml_card *card);
    int (*nvmlDeviceGetHandleByPciBusId_v2)(const char *address, nvml_card *card);
    int (*nvmlDeviceGetEnforcedPowerLimit)(nvml_card card, unsigned *milliwatts);
    int (*nvmlDeviceGetTotalEnergyConsumption)(nvml_card card, unsigned long long *millijoules);
    int (*nvmlDeviceGetComputeRunningProcesses_v3)(nvml_card card, unsigned *count, void *records);
} nvml;

static struct shared_library library = {
    .title = "NVML",
    .files = {"libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"},
    .symbols =
        (const struct symbol[]){
            TABLE_SYMBOL(nvml, nvmlInit_v2)                              //
            TABLE_SYMBOL(nvml, nvmlShutdown)                             //
            TABLE_SYMBOL(nvml, nvmlSystemGetDriverVersion)               //
            TABLE_SYMBOL(nvml, nvmlDeviceGetHandleByUUID)                //
            TABLE_SYMBOL(nvml, nvmlDeviceGetHandleByPciBusId_v2)         //
            TABLE_SYMBOL(nvml, nvmlDeviceGetEnforcedPowerLimit)          //
            TABLE_SYMBOL(nvml, nvmlDeviceGetTotalEnergyConsumption)      //
            TABLE_SYMBOL(nvml, nvmlDeviceGetComputeRunningProcesses_v3)  //
            {0},
        },
};

enum { POLL_MICROSECONDS = 2000 };

/* The moment at which the energy counter was seen to change. */
struct tick {
    double seconds, joules;
};

struct board {
    nvml_card card;

    pthread_t meter;
    atomic_bool metering;
    int tick_count;
    struct tick first_tick, last_tick;
};

#if ST_HAVE_CUDA
bool read_card_uuid(int ordinal, char *text, size_t capacity)
{
    CUdevice device;
    CUuuid uuid;
    if (driver.cuDeviceGet(&device, ordinal) != CUDA_SUCCESS ||
        driver.cuDeviceGetUuid(&uuid, device) != CUDA_SUCCESS)
        return false;
    snprintf(text, capacity, "GPU");
    for (int i = 0; i < 16; ++i) {
        const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        text_append(text, capacity, "%s%02x", starts_group ? "-" : "",
                    (unsigned char)uuid.bytes[i]);
    }
    return true;
}
#endif

/* CUDA and NVML number the cards differently. */
static bool find_card(const struct machine *machine, nvml_card *card)
{
#if ST_HAVE_CUDA
    char name[64];
    if (read_card_uuid(machine->ordinal, name, sizeof name) &&
        nvml.nvmlDeviceGetHandleByUUID(name, card) == 0)
        return true;
    CUdevice device;
    return driver.cuDeviceGet(&device, machine->ordinal) == CUDA_SUCCESS &&
           driver.cuDeviceGetPCIBusId(name, sizeof name, device) == CUDA_SUCCESS &&
           nvml.nvmlDeviceGetHandleByPciBusId_v2(name, card) == 0;
#else
    (void)machine, (void)card;
    return false;
#endif
}

struct board *board_open(const struct machine *machine)
{
    struct error ignored;
    if (!is_gpu(&machine->device) || !shared_library_open(&library, &ignored) ||
        nvml.nvmlInit_v2() != 0)
        return NULL;
    struct board *board = calloc(1, sizeof *board);
    if (board && find_card(machine, &board->card))
        return board;
    free(board);
    nvml.nvmlShutdown();
    return NULL;
}

void board_close(struct board *board)
{
    if (board)
        nvml.nvmlShutdown();
    free(board);
}

void board_driver_version(const struct board *board, char *text, size_t capacity)
{
    if (!board || nvml.nvmlSystemGetDriverVersion(text, (unsigned)capacity) != 0)
        text[0] = '\0';
}

double board_power_limit_w(const struct board *board)
{
    unsigned milliwatts;
    if (!board || nvml.nvmlDeviceGetEnforcedPowerLimit(board->card, &milliwatts) != 0)
        return NAN;
    return milliwatts * 1e-3;
}

int board_other_processes(const struct board *board)
{
    /* A record is 24 bytes, or 32 in some drivers; only their number matters. */
    uint64_t records[256][4];
    unsigned count = COUNT_OF(records);
    if (!board || nvml.nvmlDeviceGetComputeRunningProcesses_v3(board->card, &count, records) != 0)
        return 0;
    return count > 0 ? (int)count - 1 : 0;
}

/* The counter moves only every 20 to 100 ms, so that two readings a second apart could be 10% off.
 * Between two of its changes it is exact. */
static void *watch_energy(void *context)
{
    struct board *board = context;
    unsigned long long before = 0, millijoules;
    while (board->metering &&
           nvml.nvmlDeviceGetTotalEnergyConsumption(board->card, &millijoules) == 0) {
        if (before != 0 && millijoules != before) {
            board->last_tick = (struct tick){monotonic_seconds(), (double)millijoules * 1e-3};
            if (board->tick_count++ == 0)
                board->first_tick = board->last_tick;
        }
        before = millijoules;
        usleep(POLL_MICROSECONDS);
    }
    return NULL;
}

void board_start_metering(struct board *board)
{
    if (!board)
        return;
    board->tick_count = 0;
    board->metering = true;
    if (pthread_create(&board->meter, NULL, watch_energy, board) != 0)
        board->metering = false;
}

double board_stop_metering_w(struct board *board)
{
    if (!board || !board->metering)
        return NAN;
    board->metering = false;
    pthread_join(board->meter, NULL);
    if (board->tick_count < 2)
        return NAN;
    return (board->last_tick.joules - board->first_tick.joules) /
           (board->last_tick.seconds - board->first_tick.seconds);
}

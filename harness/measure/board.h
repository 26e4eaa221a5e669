/* What NVML knows of a card. It is only ever read: no clock and no limit is changed.
 * Every function takes NULL for a card that NVML cannot reach, and then answers "unknown". */
#pragma once

#include "core/machine.h"

/* As nvidia-smi writes it, but from the driver, and so only in a build with CUDA. */
bool read_card_uuid(int ordinal, char *text, size_t capacity);

/* NULL on the CPU, and where NVML is missing or does not know the card. */
struct board *board_open(const struct machine *machine);
void board_close(struct board *board);

void board_driver_version(const struct board *board, char *text, size_t capacity);
double board_power_limit_w(const struct board *board);

/* Compute processes besides this one. They are counted, since a container has other process ids. */
int board_other_processes(const struct board *board);

/* The mean power between the two calls, or NaN. */
void board_start_metering(struct board *board);
double board_stop_metering_w(struct board *board);

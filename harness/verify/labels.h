/* Test data for an operand of labels: one with `classes`. */
#pragma once

#include "core/machine.h"
#include "verify/safetensors.h"

/* Every class is as likely, and one token in IGNORED_PERIOD is ignored. */
enum { IGNORED_PERIOD = 16 };

bool labels_draw(struct machine *machine, const struct operand *operand, uint64_t key,
                 int32_t *memory, struct error *error);

/* Fails with BAD_INPUT at the first label that is neither a class nor ignored. Without a machine it
 * only checks. */
bool labels_read(struct machine *machine, const struct operand *operand,
                 const struct tensor_file *file, const struct stored_tensor *stored,
                 int32_t *memory, struct error *error);

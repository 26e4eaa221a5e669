/* The `packed` key, of attention and of the ops beside it: sample lengths within a row, as
 * "512+1024+512", "random:MEAN" or "even:COUNT". */
#pragma once

#include "core/op.h"
#include "ops/attention/samples.h"

/* Keeps tokens and their padded places within 32 bits. */
enum { MOST_TOKENS = 1 << 26, PACKED_CAPACITY = 176 };

#define PACKED_KEY(owner)                                                                          \
    KEY_TEXT(owner, packed,                                                                        \
             "sample lengths within a row, as 512+1024+512, random:MEAN or even:COUNT",            \
             .preset = "")

struct packing {
    int64_t batch, seq;
    const char *packed; /* empty where each row is one sample */
};

/* Fails with BAD_INPUT, also for more tokens or samples than kernels count. The functions below
 * take only a valid one. */
bool packing_validate(struct packing packing, struct error *error);

struct samples packing_samples(struct packing packing);

/* cu_seqlens: where each sample starts among all the tokens, and then where the last ends. Unless
 * the rows are packed, the operand is absent. `dictate` is to call `packing_write_starts`. */
struct operand packing_operand(struct packing packing,
                               void (*dictate)(const struct problem *problem, void *contents));
void packing_write_starts(struct packing packing, int32_t *starts);

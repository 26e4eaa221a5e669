/* The .safetensors format: the length of a JSON header in 8 bytes, the header, then the tensors. */
#pragma once

#include <jansson.h>

#include "core/op.h"

/* Dumps and captures have their version, as text, under this key of __metadata__. */
#define DUMP_KEY "steptune_dump"
enum { DUMP_VERSION = 1 };

struct tensor_file {
    const char *path;
    int descriptor;
    json_t *header; /* an object: the tensors by name, and perhaps __metadata__ */
    int64_t data_start, data_bytes;
};

/* Everything here fails with BAD_INPUT, the path and the reason. */
bool tensor_file_open(struct tensor_file *file, const char *path, struct error *error);
void tensor_file_close(struct tensor_file *file);

struct stored_tensor {
    const struct stored_type *type; /* private */
    int64_t offset;
};

/* A new reference to the operand's dimensions, as a header lists them. */
json_t *stored_shape(const struct operand *operand);

/* Finds the tensor `name`, which the header must list, and checks that it can stand for `operand`:
 * it has its dimensions, or else its columns and leading dimensions whose product is its rows.
 * Labels may have any dimensions whose product is their number. */
bool tensor_file_find(const struct tensor_file *file, const char *name,
                      const struct operand *operand, struct stored_tensor *stored,
                      struct error *error);

enum { MAX_VALUES_READ = 8192 };

/* Reads elements `first` up to `first + count`: the second of an I32 operand, the first of any
 * other. */
bool tensor_file_read(const struct tensor_file *file, const struct stored_tensor *stored,
                      int64_t first, int count, float *values, struct error *error);
bool tensor_file_read_integers(const struct tensor_file *file, const struct stored_tensor *stored,
                               int64_t first, int count, int64_t *values, struct error *error);

/* The name under which files hold an operand's starting value: NAME, or NAME_before for an
 * accumulator. */
enum { STORED_NAME_CAPACITY = 96 };
const char *starting_name(const struct operand *operand, char name[STORED_NAME_CAPACITY]);

/* What the parts of the import share. It reads the file's entries and writes those of a sweep.
 * After the first failure the functions here do nothing, so that callers check `ok` only once. */
#pragma once

#include "config/config.h"
#include "model/modules.h"

struct import {
    struct config *config;
    const struct node *root;
    const struct model *model;
    struct builder builder; /* of the map that is being written */
    struct error *error;
    bool ok;
};

/* The entry at "a.b.c" below `map`, or NULL if it is absent or has no value. */
const struct node *entry_at(const struct node *map, const char *path);

/* Whether the entry has anything but false, zero or an empty list or map. It may be NULL. */
bool is_on(const struct node *entry);

/* Each gives `preset` if the entry is NULL, and refuses it if it is of another type. */
bool flag_of(struct import *import, const struct node *entry, bool preset);
int64_t count_of(struct import *import, const struct node *entry, int64_t least, int64_t preset);
int word_of(struct import *import, const struct node *entry, const char *const *words, int preset);

void start_map(struct import *import);
const struct node *finish_map(struct import *import);

/* Complaints about the value will point at `source`, or at the file if that is NULL. */
void put(struct import *import, const struct node *source, const char *key, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void put_flag(struct import *import, const char *key, bool value);

/* Both give the entry's place. */
void refuse(struct import *import, const struct node *entry, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void caution(struct import *import, const struct node *entry, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* recipe.c */

/* What the file trains in. */
enum precision precision_of_file(struct import *import);

/* Every recipe key, as axolotl would train with the file if it asked for this precision. */
void put_recipe(struct import *import, enum precision precision);

/* The entry at this path in nvfp4_training, or the one with its older name. */
const struct node *nvfp4_entry(const struct import *import, const char *path);

/* Warns of the block's old and unknown keys. */
void review_nvfp4_block(struct import *import);

/* modules.c */

module_set find_lora_targets(struct import *import);
module_set find_excluded(struct import *import);

/* unmodelled.c */

void warn_of_unmodelled(struct import *import);

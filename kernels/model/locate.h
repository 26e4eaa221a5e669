/* Where a model's config.json is on this machine. Nothing is fetched. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "core/error.h"

/* `text` is the file, its folder, or the name on the hub of a model in the Hugging Face cache.
 * A relative path starts from `folder`, which is empty or ends with a slash. */
bool locate_config(const char *text, const char *folder, char path[PATH_MAX]);

/* Adds to the message how a model on the hub gets into that cache. Only a `text` of the form
 * OWNER/NAME is taken for its name. */
void advise_download(const char *text, struct error *error);

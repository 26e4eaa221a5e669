/* The configs, examples and manual that come with the program. */
#pragma once

#include "results/pool.h"

/* The folder that holds them, laid out as a checkout is: share/steptune of an installation, or the
 * checkout of a build. NULL for a program that was copied elsewhere alone. */
const char *shipped_folder(struct pool *pool);

/* Where a path such as "configs/quickstart.yaml" would be in that folder. NULL if the working
 * directory has a "configs" of its own, so that a user's missing file is never stood in for. */
const char *shipped_path(struct pool *pool, const char *path);

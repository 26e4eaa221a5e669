/* Run-time compilation by NVRTC, through a cache on disk. Needs no GPU. */
#pragma once

#include "core/step.h"
#include "cuda/products.h"

/* NVRTC's. Fails with BAD_ENVIRONMENT. */
bool compiler_version(int *major, int *minor, struct error *error);

/* $STEPTUNE_CACHE, else steptune/ in $XDG_CACHE_HOME or ~/.cache. False where none is set. */
bool compiler_cache_folder(char *folder, size_t capacity);

/* Equal for kernels that share one compilation. */
uint64_t kernel_identity(const struct kernel *kernel);

struct binary {
    void *cubin;
    size_t bytes;
    char *log; /* NVRTC's, ptxas's, the products and a foreign kernel's signature; cached too */
};

/* `arch` is a device's, with any pose. Fails with COMPILE_ERROR and NVRTC's message, or with
 * BAD_ENVIRONMENT where there is no NVRTC. */
bool compile_kernel(const struct kernel *kernel, const char *arch, struct binary *binary,
                    struct error *error);
void binary_free(struct binary *binary);

/* Fills the cache on all cores, compiling each distinct specialisation once. A failure shows when
 * `compile_kernel` is asked for that kernel. */
void compile_ahead(const struct kernel *const *kernels, size_t count, const char *arch);

/* What the log says of one entry point. */
struct kernel_resources {
    int registers;
    int64_t static_shared_bytes, stack_bytes, spill_bytes;
    char advisory[256]; /* the first C75xx message, which means serialised wgmma; or empty */
    char products[PRODUCTS_CAPACITY];
};

struct kernel_resources binary_resources(const struct binary *binary, const char *entry);

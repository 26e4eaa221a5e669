/* What a build without the CUDA toolkit has in place of the GPU. */
#include "core/machine_driver.h"
#include "cuda/compiler.h"
#include "cuda/sources.h"

const struct embedded_file device_sources[] = {{0}};

static bool built_without_cuda(struct error *error)
{
    return fail(error, BAD_ENVIRONMENT,
                "this steptune was built for the CPU only; install the CUDA toolkit (12.9 or "
                "later) and build it again");
}

struct machine *gpu_attach(int ordinal, struct error *error)
{
    (void)ordinal;
    built_without_cuda(error);
    return NULL;
}

bool compiler_version(int *major, int *minor, struct error *error)
{
    *major = *minor = 0;
    return built_without_cuda(error);
}

bool compile_kernel(const struct kernel *kernel, const char *arch, struct binary *binary,
                    struct error *error)
{
    (void)kernel, (void)arch;
    *binary = (struct binary){0};
    return built_without_cuda(error);
}

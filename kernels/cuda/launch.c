#include "cuda/launch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cuda/compiler.h"
#include "cuda/driver.h"
#include "cuda/signature.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8 };

struct module {
    uint64_t identity;
    CUmodule handle;
    struct signature signature; /* of a foreign kernel */
    struct function *functions;
    struct module *next;
};

struct function {
    CUfunction handle;
    const struct signature *signature;
    struct function *next;
};

static bool load_module(struct module *module, const struct kernel *kernel, const char *arch,
                        struct error *error)
{
    struct binary binary;
    if (!compile_kernel(kernel, arch, &binary, error))
        return false;
    signature_read(binary.log, &module->signature);
    const bool accepted = DRIVER_CALL(error, cuModuleLoadData, &module->handle, binary.cubin);
    binary_free(&binary);
    return accepted || fail_within(error, "%s", kernel->source);
}

static struct module *find_module(struct modules *modules, const struct kernel *kernel,
                                  const char *arch, struct error *error)
{
    const uint64_t identity = kernel_identity(kernel);
    for (struct module *module = modules->loaded; module; module = module->next)
        if (module->identity == identity)
            return module;

    struct module *module = calloc(1, sizeof *module);
    if (!module) {
        out_of_host_memory(error);
        return NULL;
    }
    if (!load_module(module, kernel, arch, error)) {
        free(module);
        return NULL;
    }
    module->identity = identity;
    module->next = modules->loaded;
    modules->loaded = module;
    return module;
}

static struct function *find_function(struct module *module, const struct kernel *kernel,
                                      struct error *error)
{
    CUfunction handle;
    const CUresult result = driver.cuModuleGetFunction(
        &handle, module->handle, kernel->headers ? module->signature.symbol : kernel->entry);
    if (result == CUDA_ERROR_NOT_FOUND) {
        fail(error, COMPILE_ERROR, "%s has no extern \"C\" kernel named %s", kernel->source,
             kernel->entry);
        return NULL;
    }
    if (!driver_check(result, "cuModuleGetFunction", error))
        return NULL;
    for (struct function *function = module->functions; function; function = function->next)
        if (function->handle == handle)
            return function;

    struct function *function = malloc(sizeof *function);
    if (!function) {
        out_of_host_memory(error);
        return NULL;
    }
    *function = (struct function){handle, &module->signature, module->functions};
    module->functions = function;
    return function;
}

/* Zero counts as one. */
static unsigned length_of(int64_t extent)
{
    return (unsigned)larger(extent, 1);
}

static unsigned cluster_blocks(const struct launch *launch)
{
    return length_of(launch->cluster) * length_of(launch->y.cluster) * length_of(launch->z.cluster);
}

/* Refuses what the driver would, but with the reason, and without the loss of a worker. Under a
 * pose it is the other card's driver that would. */
static bool check_limits(const struct function *function, const struct launch *launch,
                         const struct device *device, struct error *error)
{
    int most_threads, static_bytes;
    if (!DRIVER_CALL(error, cuFuncGetAttribute, &most_threads,
                     CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function->handle) ||
        !DRIVER_CALL(error, cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                     function->handle))
        return false;
    const unsigned threads =
        length_of(launch->threads) * length_of(launch->y.threads) * length_of(launch->z.threads);
    if (threads > (unsigned)most_threads)
        return fail(error, UNSUPPORTED,
                    "%s has blocks of %u threads, and its registers or launch bounds allow %d",
                    launch->kernel.entry, threads, most_threads);
    if (static_bytes + launch->shared_bytes > device->shared_bytes)
        return fail(error, UNSUPPORTED,
                    "%s needs %" PRId64
                    " bytes of shared memory, %d of them static, and %s has %" PRId64,
                    launch->kernel.entry, static_bytes + launch->shared_bytes, static_bytes,
                    device->name, device->shared_bytes);
    return true;
}

/* Limits are only ever raised, since other plans may launch the same function. */
static bool raise_limits(CUfunction function, const struct launch *launch, struct error *error)
{
    const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    if (launch->shared_bytes > 0 &&
        !DRIVER_CALL(error, cuFuncGetAttribute, &allowed, shared, function))
        return false;
    if (launch->shared_bytes > allowed &&
        !DRIVER_CALL(error, cuFuncSetAttribute, function, shared, (int)launch->shared_bytes))
        return fail_within(error, "%d bytes of shared memory for %s", (int)launch->shared_bytes,
                           launch->kernel.entry);
    return cluster_blocks(launch) <= PORTABLE_CLUSTER_BLOCKS ||
           DRIVER_CALL(error, cuFuncSetAttribute, function,
                       CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

void *modules_load(struct modules *modules, const struct launch *launch,
                   const struct device *device, struct error *error)
{
    const struct kernel *kernel = &launch->kernel;
    pthread_mutex_lock(&modules->lock);
    struct module *module = find_module(modules, kernel, device->arch, error);
    struct function *function = module ? find_function(module, kernel, error) : NULL;
    const bool ready = function &&
                       (!kernel->headers || signature_check(function->signature, launch, error)) &&
                       (!(kernel->headers || is_posing(device)) ||
                        check_limits(function, launch, device, error)) &&
                       raise_limits(function->handle, launch, error);
    pthread_mutex_unlock(&modules->lock);
    return ready ? function : NULL;
}

void modules_unload(struct modules *modules)
{
    while (modules->loaded) {
        struct module *module = modules->loaded;
        modules->loaded = module->next;
        driver.cuModuleUnload(module->handle);
        while (module->functions) {
            struct function *function = module->functions;
            module->functions = function->next;
            free(function);
        }
        free(module);
    }
}

bool launch_kernel(void *function, const struct launch *launch, void **arguments, void *stream,
                   struct error *error)
{
    if (launch->blocks == 0)
        return true;
    CUlaunchAttribute cluster = {
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {length_of(launch->cluster), length_of(launch->y.cluster),
                             length_of(launch->z.cluster)},
    };
    const CUlaunchConfig config = {
        .gridDimX = launch->blocks,
        .gridDimY = length_of(launch->y.blocks),
        .gridDimZ = length_of(launch->z.blocks),
        .blockDimX = launch->threads,
        .blockDimY = length_of(launch->y.threads),
        .blockDimZ = length_of(launch->z.threads),
        .sharedMemBytes = launch->shared_bytes,
        .hStream = stream,
        .attrs = &cluster,
        .numAttrs = cluster_blocks(launch) > 1,
    };
    CUfunction handle = ((const struct function *)function)->handle;
    return DRIVER_CALL(error, cuLaunchKernelEx, &config, handle, arguments, NULL) ||
           fail_within(error, "%s", launch->kernel.entry);
}

/* Codes travel as bytes, E2M1's two to a byte. */
static bool encode_tensor_map(const struct tensor_map *map, void *address, CUtensorMap *encoded,
                              struct error *error)
{
    static const CUtensorMapDataType types[] = {
        [BF16] = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, [F32] = CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        [U64] = CU_TENSOR_MAP_DATA_TYPE_UINT64,    [E4M3] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
        [E5M2] = CU_TENSOR_MAP_DATA_TYPE_UINT8,    [E2M1] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
    };
    const int packing = map->element == E2M1 ? 2 : 1;
    const cuuint64_t sizes[] = {ceil_div(map->cols, packing), map->rows, map->layers};
    const cuuint64_t strides[] = {map->pitch, map->layer_pitch};
    const cuuint32_t box[] = {map->box_cols / packing, map->box_rows, 1}, steps[] = {1, 1, 1};
    const int box_bytes = map->box_cols * element_bits(map->element) / 8;
    const CUtensorMapSwizzle swizzle = !map->swizzled     ? CU_TENSOR_MAP_SWIZZLE_NONE
                                       : box_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
                                       : box_bytes == 64  ? CU_TENSOR_MAP_SWIZZLE_64B
                                                          : CU_TENSOR_MAP_SWIZZLE_32B;
    return DRIVER_CALL(error, cuTensorMapEncodeTiled, encoded, types[map->element],
                       map->layers ? 3 : 2, address, sizes, strides, box, steps,
                       CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

union value {
    CUtensorMap map; /* the largest, so that {0} clears all */
    struct view view;
    void *pointer;
    int64_t wide;
    int narrow;
};

_Static_assert(sizeof(union value) == sizeof(CUtensorMap), "the first member covers the others");

static bool bind_argument(const struct argument *argument, const struct plan *plan,
                          void *const *addresses, union value *value, struct error *error)
{
    *value = (union value){0};
    if (argument->kind == ARGUMENT_INT)
        value->narrow = (int)argument->integer;
    if (argument->kind == ARGUMENT_LONG)
        value->wide = argument->integer;
    if (argument->kind == ARGUMENT_STRUCT)
        memcpy(value, argument->fields, sizeof argument->fields);
    if (!argument->buffer)
        return true;

    const struct buffer *buffer = &plan->buffers[argument->buffer];
    char *address = addresses[argument->buffer];
    if (argument->kind == ARGUMENT_POINTER)
        value->pointer = address + argument->offset;
    if (argument->kind == ARGUMENT_VIEW)
        value->view = tensor_view(buffer->tensor, address);
    if (argument->kind == ARGUMENT_TENSOR_MAP &&
        !encode_tensor_map(&argument->map, address + argument->offset, &value->map, error))
        return fail_within(error, "the tensor map of %s", buffer->name);
    return true;
}

bool launch_bound_kernel(void *function, const struct launch *launch, const struct plan *plan,
                         void *const *addresses, void *stream, struct error *error)
{
    const struct signature *signature = ((const struct function *)function)->signature;
    union value values[MAX_ARGUMENTS];
    void *arguments[MAX_ARGUMENTS] = {0};
    for (int index = 0; index < MAX_ARGUMENTS && launch->arguments[index].kind != ARGUMENT_END;
         ++index) {
        if (!bind_argument(&launch->arguments[index], plan, addresses, &values[index], error))
            return fail_within(error, "%s", launch->kernel.entry);
        if (launch->kernel.headers)
            signature_convert(signature, launch, index, &values[index]);
        arguments[index] = &values[index];
    }
    return launch_kernel(function, launch, arguments, stream, error);
}

/* The CUDA driver, loaded when first needed. Only for files that are built with the toolkit. */
#pragma once

#include <cuda.h>

#include "core/loader.h"

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
    X(cuDeviceTotalMem) X(cuDeviceGetPCIBusId) X(cuDeviceGetUuid) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
    X(cuCtxSetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxSynchronize) \
    X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemsetD8Async) \
    X(cuMemcpyDtoDAsync) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuMemHostAlloc) X(cuMemHostGetDevicePointer) X(cuMemFreeHost) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuLaunchKernelEx) X(cuTensorMapEncodeTiled) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) \
    X(cuEventSynchronize) X(cuEventElapsedTime) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) \
    X(cuGraphUpload) X(cuGraphLaunch) X(cuGraphExecDestroy) X(cuGraphDestroy) X(cuGraphGetNodes)
/* clang-format on */

/* Usable once `driver_open`, or `machine_open` on a GPU, has succeeded. */
extern struct driver_functions {
    DRIVER_FUNCTIONS(FUNCTION_POINTER)
} driver;

/* Loads and initialises the driver, or fails with BAD_ENVIRONMENT. */
bool driver_open(struct error *error);

/* Turns the result of `call` into a failure that names both. A fault or a launch that the driver
 * rejects is CRASHED, a lack of memory OUT_OF_MEMORY, and a broken installation BAD_ENVIRONMENT. */
bool driver_check(CUresult result, const char *call, struct error *error);

/* if (!DRIVER_CALL(error, cuStreamSynchronize, stream)) return false; */
#define DRIVER_CALL(error, function, ...)                                                          \
    driver_check(driver.function(__VA_ARGS__), #function, (error))

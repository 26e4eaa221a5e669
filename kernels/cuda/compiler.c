#include "cuda/compiler.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cache.h"
#include "cuda/signature.h"
#include "cuda/unit.h"

/* clang-format off */
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) \
    X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) \
    X(nvrtcAddNameExpression) X(nvrtcGetLoweredName) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) \
    X(nvrtcGetPTXSize) X(nvrtcGetPTX)
/* clang-format on */

static struct {
    NVRTC_FUNCTIONS(FUNCTION_POINTER)
} nvrtc;

#define SYMBOL(name) TABLE_SYMBOL(nvrtc, name)

static struct shared_library library = {
    .title = "NVRTC",
    .remedy = "install the CUDA toolkit, or set CUDA_HOME to its folder",
    .files = {TOOLKIT_SONAME("libnvrtc")},
    .in_toolkit = true,
    .symbols = (const struct symbol[]){NVRTC_FUNCTIONS(SYMBOL){0}},
};

static bool nvrtc_check(nvrtcResult result, const char *call, struct error *error)
{
    return result == NVRTC_SUCCESS ||
           fail(error, result == NVRTC_ERROR_OUT_OF_MEMORY ? OUT_OF_MEMORY : BAD_ENVIRONMENT,
                "%s: %s", call, nvrtc.nvrtcGetErrorString(result));
}

#define NVRTC_CALL(error, function, ...) nvrtc_check(nvrtc.function(__VA_ARGS__), #function, error)

bool compiler_version(int *major, int *minor, struct error *error)
{
    return shared_library_open(&library, error) && NVRTC_CALL(error, nvrtcVersion, major, minor);
}

static bool fetch_log(nvrtcProgram program, struct binary *binary, struct error *error)
{
    size_t bytes;
    if (!NVRTC_CALL(error, nvrtcGetProgramLogSize, program, &bytes))
        return false;
    binary->log = calloc(bytes + 1, 1);
    return binary->log ? NVRTC_CALL(error, nvrtcGetProgramLog, program, binary->log)
                       : out_of_host_memory(error);
}

static bool fetch_cubin(nvrtcProgram program, struct binary *binary, struct error *error)
{
    if (!NVRTC_CALL(error, nvrtcGetCUBINSize, program, &binary->bytes))
        return false;
    if (binary->bytes == 0)
        return fail(error, COMPILE_ERROR, "NVRTC made no machine code for this architecture");
    binary->cubin = malloc(binary->bytes);
    return binary->cubin ? NVRTC_CALL(error, nvrtcGetCUBIN, program, binary->cubin)
                         : out_of_host_memory(error);
}

static bool fetch_products(nvrtcProgram program, struct binary *binary, struct error *error)
{
    size_t bytes;
    if (!NVRTC_CALL(error, nvrtcGetPTXSize, program, &bytes))
        return false;
    char *ptx = calloc(bytes + 1, 1);
    if (!ptx)
        return out_of_host_memory(error);
    const bool noted =
        NVRTC_CALL(error, nvrtcGetPTX, program, ptx) && products_note(&binary->log, ptx, error);
    free(ptx);
    return noted;
}

static bool fetch_signature(nvrtcProgram program, struct binary *binary, struct error *error)
{
    const char *symbol, *parameters;
    return NVRTC_CALL(error, nvrtcGetLoweredName, program, PROBED_ENTRY, &symbol) &&
           NVRTC_CALL(error, nvrtcGetLoweredName, program, PROBED_PARAMETERS, &parameters) &&
           signature_note(&binary->log, symbol, parameters, error);
}

/* The earliest place in `text` that has one of `marks`, which end with NULL; else its end. */
static const char *find_any(const char *text, const char *const *marks)
{
    const char *earliest = text + strlen(text);
    for (; *marks; ++marks) {
        const char *found = strstr(text, *marks);
        earliest = found && found < earliest ? found : earliest;
    }
    return earliest;
}

static const char *const error_marks[] = {" error:", " error #", " error  ", " fatal  ", NULL};

/* ptxas's report takes the place of its late errors, such as too much static shared memory. */
static bool lost_its_error(nvrtcResult result, const char *log)
{
    return result == NVRTC_ERROR_COMPILATION && !*find_any(log, error_marks);
}

/* A message holds little, so it skips the warnings before the first error, and stops before the
 * errors that follow from it in the probe. */
static void quote_errors(const char *log, struct error *error)
{
    static const char *const echoes[] = {"\ncuda/probe.cuh(", "\nentry(", "\n__nv_name_map(", NULL};
    const char *start = find_any(log, error_marks);
    for (start = *start ? start : log; start > log && start[-1] != '\n';)
        --start;
    if (starts_with_word(start, "cuda/probe.cuh("))
        text_append(error->message, sizeof error->message,
                    ": it ends before a \"}\" or \";\" that it needs");
    else
        text_append(error->message, sizeof error->message, ":\n%.*s",
                    (int)(find_any(start, echoes) - start), start);
}

static bool compile_program(nvrtcProgram program, const struct unit *unit, struct binary *binary,
                            struct error *error)
{
    if (unit->probed && (!NVRTC_CALL(error, nvrtcAddNameExpression, program, PROBED_ENTRY) ||
                         !NVRTC_CALL(error, nvrtcAddNameExpression, program, PROBED_PARAMETERS)))
        return false;
    const nvrtcResult result =
        nvrtc.nvrtcCompileProgram(program, unit->option_count, unit->options);
    if (!fetch_log(program, binary, error))
        return false;
    if (lost_its_error(result, binary->log)) {
        binary_free(binary);
        nvrtc.nvrtcCompileProgram(program, unit->option_count - 1, unit->options);
        if (!fetch_log(program, binary, error))
            return false;
    }
    if (result == NVRTC_SUCCESS)
        return fetch_cubin(program, binary, error) && fetch_products(program, binary, error) &&
               (!unit->probed || fetch_signature(program, binary, error));
    nvrtc_check(result, "nvrtcCompileProgram", error);
    if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION)
        fail(error, COMPILE_ERROR, "%s does not compile", unit->name);
    quote_errors(binary->log, error);
    return false;
}

static bool compile_unit(const struct unit *unit, struct binary *binary, struct error *error)
{
    /* NVRTC looks for its built-in functions only on the system's path. */
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", unit->version[0],
             unit->version[1]);
    shared_library_preload(&library, builtins);

    nvrtcProgram program;
    if (!NVRTC_CALL(error, nvrtcCreateProgram, &program, unit->text, unit->name, unit->header_count,
                    unit->header_texts, unit->header_names))
        return false;
    const bool compiled = compile_program(program, unit, binary, error);
    nvrtc.nvrtcDestroyProgram(&program);
    if (!compiled)
        binary_free(binary);
    return compiled;
}

static bool compile_through_cache(const struct unit *unit, struct binary *binary,
                                  struct error *error)
{
    const uint64_t key = unit_key(unit);
    if (cache_read(key, binary))
        return true;
    if (!compile_unit(unit, binary, error))
        return false;
    cache_write(key, binary);
    return true;
}

bool compile_kernel(const struct kernel *kernel, const char *arch, struct binary *binary,
                    struct error *error)
{
    *binary = (struct binary){0};
    struct unit unit = {0};
    const bool compiled = unit_gather(&unit, kernel, arch, &library, error) &&
                          compile_through_cache(&unit, binary, error);
    free(unit.probed);
    return compiled;
}

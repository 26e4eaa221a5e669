#include "cuda/compiler.h"

#include <inttypes.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/device.h"
#include "core/loader.h"
#include "cuda/cache.h"
#include "cuda/signature.h"
#include "cuda/sources.h"
#include "cuda/stand_ins.h"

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

enum {
    MAX_HEADERS = MAX_FOREIGN_HEADERS + 128,
    MAX_OPTIONS = MAX_MACROS + 13,
    OPTION_CAPACITY = 160,
};

/* Everything that NVRTC is given, and so everything that the cache's key covers. */
struct unit {
    const char *name, *text;
    const struct kernel *kernel;
    const char *header_names[MAX_HEADERS], *header_texts[MAX_HEADERS];
    const char *options[MAX_OPTIONS];
    int header_count, option_count;
    int version[2];
    char arch_options[2][OPTION_CAPACITY], macro_options[MAX_MACROS][OPTION_CAPACITY];
    char folder_options[2][PATH_MAX + 16];
    char *probed; /* a foreign kernel's text */
};

static const struct embedded_file *find_file(const struct embedded_file *files, const char *name,
                                             size_t length)
{
    for (const struct embedded_file *file = files; file->name; ++file)
        if (strlen(file->name) == length && memcmp(file->name, name, length) == 0)
            return file;
    return NULL;
}

static const struct embedded_file *find_header(const struct kernel *kernel, const char *name,
                                               size_t length)
{
    const struct embedded_file *file = NULL;
    if (kernel->headers)
        file = find_file(kernel->headers, name, length);
    if (kernel->headers && !file)
        file = find_file(standard_stand_ins, name, length);
    return file ? file : find_file(device_sources, name, length);
}

static void add_header(struct unit *unit, const struct embedded_file *file)
{
    for (int index = 0; index < unit->header_count; ++index)
        if (unit->header_names[index] == file->name)
            return;
    if (unit->header_count < MAX_HEADERS) {
        unit->header_names[unit->header_count] = file->name;
        unit->header_texts[unit->header_count++] = file->text;
    }
}

/* The toolkit's aside, NVRTC sees no header but those found here, so one that is missed is an
 * error, never stale code. */
static void add_headers_of(struct unit *unit, const char *text)
{
    while ((text = strstr(text, "include"))) {
        text += strlen("include");
        text += strspn(text, " \t");
        if (*text != '"' && *text != '<')
            continue;
        const struct embedded_file *file =
            find_header(unit->kernel, text + 1, strcspn(text + 1, "\">\n"));
        if (file)
            add_header(unit, file);
    }
}

static void add_architecture(struct unit *unit, const char *arch)
{
    static const char joint[] = POSE_JOINT "sm_";
    const char *pose = strstr(arch, joint);
    snprintf(unit->arch_options[0], OPTION_CAPACITY, "-arch=%.*s",
             (int)(pose ? (size_t)(pose - arch) : strlen(arch)), arch);
    unit->options[unit->option_count++] = unit->arch_options[0];
    if (!pose)
        return;
    snprintf(unit->arch_options[1], OPTION_CAPACITY, "-DPOSED_CAPABILITY=%ld",
             strtol(pose + strlen(joint), NULL, 10));
    unit->options[unit->option_count++] = unit->arch_options[1];
}

static void add_options(struct unit *unit, const struct kernel *kernel, const char *arch)
{
    /* A hit in NVRTC's own cache would come without ptxas's report. */
    static const char *const always[] = {"-std=c++17", "-default-device", "-lineinfo", "-no-cache"};
    for (size_t index = 0; index < COUNT_OF(always); ++index)
        unit->options[unit->option_count++] = always[index];
    /* The toolkit's headers include their neighbours. */
    if (!kernel->headers)
        unit->options[unit->option_count++] = "-no-source-include";
    add_architecture(unit, arch);
    if (kernel->exact_math)
        unit->options[unit->option_count++] = "-fmad=false";
    for (int index = 0; index < MAX_MACROS && kernel->macros[index].name; ++index) {
        snprintf(unit->macro_options[index], OPTION_CAPACITY, "-D%s=%" PRId64,
                 kernel->macros[index].name, kernel->macros[index].value);
        unit->options[unit->option_count++] = unit->macro_options[index];
    }
    unit->options[unit->option_count++] = "-Xptxas=-v"; /* last, for `lost_its_error` */
}

/* Without the toolkit's headers, a kernel that includes none still compiles. */
static void add_toolkit(struct unit *unit)
{
    static const char *const below[] = {"", "/cccl"};
    char folder[PATH_MAX];
    if (!toolkit_include_folder(&library, folder, sizeof folder))
        return;
    for (size_t index = 0; index < COUNT_OF(below); ++index) {
        snprintf(unit->folder_options[index], sizeof unit->folder_options[index], "-I%s%s", folder,
                 below[index]);
        unit->options[unit->option_count++] = unit->folder_options[index];
    }
}

static bool gather_foreign(struct unit *unit, const struct kernel *kernel, struct error *error)
{
    unit->probed = signature_probe(kernel);
    if (!unit->probed)
        return out_of_host_memory(error);
    unit->text = unit->probed;
    add_toolkit(unit);
    /* All of them, since the toolkit's headers include some. */
    for (const struct embedded_file *file = standard_stand_ins; file->name; ++file)
        add_header(unit, find_header(kernel, file->name, strlen(file->name)));
    return true;
}

static bool gather(struct unit *unit, const struct kernel *kernel, const char *arch,
                   struct error *error)
{
    const struct embedded_file *file =
        find_file(device_sources, kernel->source, strlen(kernel->source));
    unit->kernel = kernel;
    unit->name = kernel->source;
    unit->text = kernel->text ? kernel->text : file ? file->text : NULL;
    if (!unit->text) {
        fail(error, COMPILE_ERROR, "%s is not among the library's device sources", kernel->source);
        return false;
    }
    if (!compiler_version(&unit->version[0], &unit->version[1], error) ||
        (kernel->headers && !gather_foreign(unit, kernel, error)))
        return false;
    add_headers_of(unit, unit->text);
    for (int index = 0; index < unit->header_count; ++index)
        add_headers_of(unit, unit->header_texts[index]);
    add_options(unit, kernel, arch);
    return true;
}

static uint64_t key_of(const struct unit *unit)
{
    uint64_t key = hash_bytes(0, unit->version, sizeof unit->version);
    key = hash_string(hash_string(key, unit->name), unit->text);
    for (int index = 0; index < unit->header_count; ++index)
        key = hash_string(hash_string(key, unit->header_names[index]), unit->header_texts[index]);
    for (int index = 0; index < unit->option_count; ++index)
        key = hash_string(key, unit->options[index]);
    return key;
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
    const uint64_t key = key_of(unit);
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
    const bool compiled =
        gather(&unit, kernel, arch, error) && compile_through_cache(&unit, binary, error);
    free(unit.probed);
    return compiled;
}

#include "cuda/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cache.h"
#include "cuda/compiler.h"
#include "cuda/signature.h"
#include "cuda/sources.h"
#include "cuda/stand_ins.h"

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
static void add_toolkit(struct unit *unit, struct shared_library *nvrtc)
{
    static const char *const below[] = {"", "/cccl"};
    char folder[PATH_MAX];
    if (!toolkit_include_folder(nvrtc, folder, sizeof folder))
        return;
    for (size_t index = 0; index < COUNT_OF(below); ++index) {
        snprintf(unit->folder_options[index], sizeof unit->folder_options[index], "-I%s%s", folder,
                 below[index]);
        unit->options[unit->option_count++] = unit->folder_options[index];
    }
}

static bool gather_foreign(struct unit *unit, const struct kernel *kernel,
                           struct shared_library *nvrtc, struct error *error)
{
    unit->probed = signature_probe(kernel);
    if (!unit->probed)
        return out_of_host_memory(error);
    unit->text = unit->probed;
    add_toolkit(unit, nvrtc);
    /* All of them, since the toolkit's headers include some. */
    for (const struct embedded_file *file = standard_stand_ins; file->name; ++file)
        add_header(unit, find_header(kernel, file->name, strlen(file->name)));
    return true;
}

bool unit_gather(struct unit *unit, const struct kernel *kernel, const char *arch,
                 struct shared_library *nvrtc, struct error *error)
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
        (kernel->headers && !gather_foreign(unit, kernel, nvrtc, error)))
        return false;
    add_headers_of(unit, unit->text);
    for (int index = 0; index < unit->header_count; ++index)
        add_headers_of(unit, unit->header_texts[index]);
    add_options(unit, kernel, arch);
    return true;
}

uint64_t unit_key(const struct unit *unit)
{
    uint64_t key = hash_bytes(0, unit->version, sizeof unit->version);
    key = hash_string(hash_string(key, unit->name), unit->text);
    for (int index = 0; index < unit->header_count; ++index)
        key = hash_string(hash_string(key, unit->header_names[index]), unit->header_texts[index]);
    for (int index = 0; index < unit->option_count; ++index)
        key = hash_string(key, unit->options[index]);
    return key;
}

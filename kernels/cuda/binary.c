/* The parts of compiler.h that do not call NVRTC. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "core/text.h"
#include "cuda/cache.h"
#include "cuda/compiler.h"
#include "cuda/signature.h"

uint64_t kernel_identity(const struct kernel *kernel)
{
    uint64_t hash = hash_string(0, kernel->source);
    hash = hash_string(hash, kernel->text ? kernel->text : "");
    for (const struct embedded_file *header = kernel->headers; header && header->name; ++header)
        hash = hash_string(hash_string(hash, header->name), header->text);
    hash = hash_string(hash, kernel->headers ? kernel->entry : "");
    for (int index = 0; index < MAX_MACROS && kernel->macros[index].name; ++index) {
        const struct macro *macro = &kernel->macros[index];
        hash = hash_bytes(hash_string(hash, macro->name), &macro->value, sizeof macro->value);
    }
    return hash_bytes(hash, &kernel->exact_math, sizeof kernel->exact_math);
}

void binary_free(struct binary *binary)
{
    free(binary->cubin);
    free(binary->log);
    *binary = (struct binary){0};
}

struct job {
    uint64_t identity;
    const struct kernel *kernel;
};

struct queue {
    struct job *jobs; /* in order of identity */
    size_t count;
    atomic_size_t next;
    const char *arch;
};

static int compare_jobs(const void *a, const void *b)
{
    const struct job *first = a, *second = b;
    return (first->identity > second->identity) - (first->identity < second->identity);
}

static void *work_through(void *context)
{
    struct queue *queue = context;
    for (size_t index; (index = queue->next++) < queue->count;) {
        const struct job *job = &queue->jobs[index];
        struct binary binary;
        struct error ignored;
        if ((index == 0 || job->identity != job[-1].identity) &&
            compile_kernel(job->kernel, queue->arch, &binary, &ignored))
            binary_free(&binary);
    }
    return NULL;
}

void compile_ahead(const struct kernel *const *kernels, size_t count, const char *arch)
{
    if (count == 0 || !cache_is_writable())
        return;
    struct queue queue = {.jobs = calloc(count, sizeof(struct job)), .count = count, .arch = arch};
    if (!queue.jobs)
        return;
    for (size_t index = 0; index < count; ++index)
        queue.jobs[index] = (struct job){kernel_identity(kernels[index]), kernels[index]};
    qsort(queue.jobs, count, sizeof *queue.jobs, compare_jobs);

    pthread_t helpers[63];
    const int64_t wanted =
        smaller(smaller(processor_count(), (int64_t)count) - 1, COUNT_OF(helpers));
    int started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, work_through, &queue) == 0)
        ++started;
    work_through(&queue);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    free(queue.jobs);
}

/* The number in front of `unit`, or zero. */
static int64_t figure_before(const char *line, const char *unit)
{
    const char *digits = strstr(line, unit);
    if (!digits)
        return 0;
    while (digits > line && digits[-1] >= '0' && digits[-1] <= '9')
        --digits;
    return strtoll(digits, NULL, 10);
}

/* ptxas reports on one entry point after another, each with the functions that it calls:
 *
 *     Compiling entry function 'gemm' for 'sm_90a'
 *     Function properties for gemm
 *         0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
 *     Used 168 registers, used 1 barriers, 1024 bytes smem
 *
 * Advisories come before all that, and most name their function. */
struct kernel_resources binary_resources(const struct binary *binary, const char *entry)
{
    struct kernel_resources resources = {0};
    struct signature signature;
    char quoted[SYMBOL_CAPACITY + 2], line[2 * SYMBOL_CAPACITY];
    const char *symbol = signature_read(binary->log, &signature) ? signature.symbol : entry;
    snprintf(quoted, sizeof quoted, "'%s'", symbol);
    products_read(binary->log, symbol, resources.products);
    bool inside = false;
    for (const char *rest = binary->log; *rest; rest += strspn(rest, "\n")) {
        const int length = (int)strcspn(rest, "\n");
        snprintf(line, sizeof line, "%.*s", length, rest);
        rest += length;

        const bool names_entry = strstr(line, quoted) != NULL;
        const char *advisory = strstr(line, "(C75");
        if (advisory && !resources.advisory[0] && (names_entry || !strstr(line, "function '")))
            text_append(resources.advisory, sizeof resources.advisory, "%s", advisory);
        if (strstr(line, "Compiling entry function"))
            inside = names_entry;
        if (!inside || advisory)
            continue;
        resources.registers += (int)figure_before(line, " registers");
        resources.static_shared_bytes += figure_before(line, " bytes smem");
        resources.stack_bytes += figure_before(line, " bytes stack frame");
        resources.spill_bytes += figure_before(line, " bytes spill stores");
    }
    return resources;
}

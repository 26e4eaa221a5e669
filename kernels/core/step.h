/* The steps of a plan: kernel launches and library calls, as data that holds no addresses. */
#pragma once

#include <string.h>

#include "core/op.h"

/* Names a buffer of a plan. Zero is none, which a kernel receives as a null pointer. */
typedef int buffer_id;

/* A matrix as TMA sees it, and the box that one copy moves. Reads outside it give zeros. */
struct tensor_map {
    enum element element;
    int64_t rows, cols, pitch;
    int box_rows, box_cols;
    bool swizzled; /* in the pattern as wide as the box: 32, 64 or 128 bytes */
    /* Optional: a third dimension, of so many such matrices, so many bytes apart. */
    int64_t layers, layer_pitch;
};

enum argument_kind {
    ARGUMENT_END,
    ARGUMENT_INT,        /* int */
    ARGUMENT_LONG,       /* int64_t or uint64_t */
    ARGUMENT_STRUCT,     /* `fields`, of which the kernel takes as many as it declares */
    ARGUMENT_POINTER,    /* the buffer's address plus `offset` */
    ARGUMENT_VIEW,       /* struct view of the whole buffer; all zeros for none */
    ARGUMENT_TENSOR_MAP, /* CUtensorMap of the matrix at `offset`; all zeros for none */
    /* For a foreign kernel: `integer` or `real`, converted to the type that it declares. */
    ARGUMENT_INTEGER,
    ARGUMENT_REAL,
};

struct argument {
    enum argument_kind kind;
    int64_t integer;
    buffer_id buffer;
    int64_t offset;
    union {
        struct tensor_map map;
        uint32_t fields[16];
        double real;
    };
};

/* clang-format off */
#define INT_ARGUMENT(value) {.kind = ARGUMENT_INT, .integer = (value)}
#define LONG_ARGUMENT(value) {.kind = ARGUMENT_LONG, .integer = (int64_t)(value)}
#define POINTER_ARGUMENT(id, bytes) {.kind = ARGUMENT_POINTER, .buffer = (id), .offset = (bytes)}
#define VIEW_ARGUMENT(id) {.kind = ARGUMENT_VIEW, .buffer = (id)}
/* clang-format on */

/* For a float, or a struct without addresses that both C and NVRTC compile. */
static inline struct argument struct_argument(const void *value, size_t bytes)
{
    struct argument argument = {.kind = ARGUMENT_STRUCT};
    memcpy(argument.fields, value, bytes);
    return argument;
}

#define STRUCT_ARGUMENT(value)                                                                     \
    struct_argument(&(value), sizeof(char[sizeof(value) <= 64 ? (int)sizeof(value) : -1]))

enum { MAX_MACROS = 40, MAX_ARGUMENTS = 32 };

struct macro {
    const char *name;
    int64_t value;
};

struct embedded_file {
    const char *name, *text;
};

enum { MAX_FOREIGN_HEADERS = 256 };

/* One specialisation of a source file. Kernels of ours that differ only in `entry` share one
 * compilation. Sizes belong in arguments, so that a new batch compiles nothing. */
struct kernel {
    const char *source; /* relative to kernels/: "ops/gemm/hopper.cu" */
    const char *text;   /* optional: the source itself, which `source` then only names */
    const char *entry;  /* declared extern "C" */
    struct macro macros[MAX_MACROS]; /* up to the first without a name */
    bool exact_math;                 /* no multiply and add is fused unless written as fmaf */
    /* Not NULL for a foreign kernel, one written elsewhere: its own headers, up to a NULL name. It
     * sees the toolkit's too, its entry is any C++ name, and its parameters are checked. */
    const struct embedded_file *headers;
};

/* A further dimension of a launch. Zero counts as one. */
struct extent {
    int64_t blocks;
    int threads, cluster;
};

struct launch {
    struct kernel kernel;
    int64_t blocks;
    int threads;
    int cluster; /* blocks in a cluster; 0 or 1 for none */
    struct extent y, z;
    int64_t shared_bytes;
    struct argument arguments[MAX_ARGUMENTS]; /* up to the first ARGUMENT_END */
};

/* For code that completes another's launch. There must be room. */
static inline void kernel_add_macros(struct kernel *kernel, const struct macro *macros, int count)
{
    struct macro *end = kernel->macros;
    while (end->name)
        ++end;
    memcpy(end, macros, count * sizeof *macros);
}

static inline void launch_add_arguments(struct launch *launch, const struct argument *arguments,
                                        int count)
{
    struct argument *end = launch->arguments;
    while (end->kind != ARGUMENT_END)
        ++end;
    memcpy(end, arguments, count * sizeof *arguments);
}

struct call;

enum { LIBRARY_VERSION_CAPACITY = 32 };

/* Host code that does a step's work: cuBLASLt on a GPU, a reference on the CPU. */
struct library {
    const char *name;
    /* Optional, with `close`: prepares `*handle` when the plan is loaded. Parts with the same
     * problem and choice share one. */
    bool (*open)(const struct part *part, struct machine *machine, void **handle,
                 struct error *error);
    /* `views` are those of the call's buffers. On a GPU this only enqueues work on `stream`. */
    bool (*run)(const struct part *part, enum phase phase, struct machine *machine, void *handle,
                const struct view views[MAX_OPERANDS], void *stream, struct error *error);
    void (*close)(void *handle);
    /* Optional, where a tuning names one of its algorithms: the version, as run.json has it. */
    bool (*version)(char text[LIBRARY_VERSION_CAPACITY], struct error *error);
};

struct call {
    const struct library *library;
    buffer_id buffers[MAX_OPERANDS];
};

struct step {
    enum phase phase;      /* when it runs */
    int part;              /* the index of the part whose emitter added it */
    enum phase part_phase; /* and which emitter: a backward is made of its parts' forwards */
    bool is_call;
    union {
        struct launch launch;
        struct call call;
    };
};

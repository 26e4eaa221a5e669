#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(struct error *error, enum status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return false;
}

bool fail_within(struct error *error, const char *format, ...)
{
    const struct error cause = *error;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return fail(error, cause.status, "%s: %s", context, cause.message);
}

bool out_of_host_memory(struct error *error)
{
    return fail(error, OUT_OF_MEMORY, "no host memory is left");
}

const char *status_name(enum status status)
{
    static const char *const names[] = {
        [OK] = "ok",
        [UNSUPPORTED] = "unsupported",
        [SKIPPED] = "skipped",
        [WRONG] = "wrong",
        [COMPILE_ERROR] = "compile_error",
        [CRASHED] = "crashed",
        [TIMEOUT] = "timeout",
        [OUT_OF_MEMORY] = "out_of_memory",
        [BAD_INPUT] = "bad_input",
        [BAD_ENVIRONMENT] = "bad_environment",
    };
    return names[status];
}

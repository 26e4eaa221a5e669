#include "report/report.h"

#include <string.h>

#include "core/text.h"
#include "report/dashboards.h"
#include "results/export.h"

static const struct report_format formats[] = {
    {"table", write_table, .extension = "txt"},
    {"csv", write_results_csv, .extension = "csv"},
    {"markdown", write_markdown, .extension = "md"},
    {"html", write_html, .extension = "htm", .shows_kernels = true, .shows_history = true},
    {"gbench", write_gbench, .extension = "json", .is_for_dashboards = true},
    {"github", write_github, .extension = "json", .is_for_dashboards = true},
    {"bencher", write_bencher, .extension = "json", .is_for_dashboards = true},
    {0},
};

const struct report_format *report_format_find(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct report_format *format = formats; format->name; ++format) {
        if (same_word(format->name, name))
            return format;
        suggest(&suggestion, format->name);
    }
    fail_unknown(error, "format", &suggestion);
    return NULL;
}

const struct report_format *report_format_for(const char *path, struct error *error)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    const struct report_format *found = &formats[0];
    char names[128] = "";
    int count = 0;
    for (const struct report_format *format = formats; dot && format->name; ++format) {
        if (!same_word(dot + 1, format->name) && !same_word(dot + 1, format->extension))
            continue;
        text_append(names, sizeof names, "%s%s", count++ ? "|" : "", format->name);
        found = format;
    }
    if (count <= 1)
        return found;
    fail(error, BAD_INPUT, "several formats are %s files; choose one with --format %s", dot, names);
    return NULL;
}

const struct report_format *report_formats(void)
{
    return formats;
}

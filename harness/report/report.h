/* Showing results: a table of formats, and the rows that deserve a word beside any of them. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "results/row.h"

struct report_format {
    const char *name;
    void (*write)(const struct results *results, FILE *stream);
    const char *extension;
    bool is_for_dashboards; /* so it holds only times, one for each candidate */
    bool shows_kernels;
    bool shows_history; /* so it expects several runs of a candidate */
};

/* All of them, up to one that has no name. */
const struct report_format *report_formats(void);

/* Fails with BAD_INPUT and the nearest valid word. */
const struct report_format *report_format_find(const char *name, struct error *error);

/* The format that the file's name asks for, or else the table. `path` may be NULL. Fails with
 * BAD_INPUT if several formats have that extension. */
const struct report_format *report_format_for(const char *path, struct error *error);

/* For people: the precisions, then any variants and recipes, side by side for each op. */
void write_table(const struct results *results, FILE *stream);

/* The same as Markdown, followed by the remarks. */
void write_markdown(const struct results *results, FILE *stream);

/* One page that needs nothing else: the fastest candidates, charts, history and every row. The
 * results are those of `load_results`. */
void write_html(const struct results *results, FILE *stream);

/* The table less any long list of each variant in each case. Returns whether it left nothing out.
 */
bool write_summary(const struct results *results, FILE *stream);

/* For each case and recipe of a search: the winner, its rivals, and the gain over the default. The
 * keys of `searched` are the ids of the rows that are no defaults. */
void write_winners(const struct results *results, const json_t *searched, FILE *stream);

/* Each row that has a warning or no time, with the reason. The bad ones come last. */
void write_remarks(const struct results *results, FILE *stream);
void write_markdown_remarks(const struct results *results, FILE *stream);

#include "measure/breakdown.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t without_number(const char *word, size_t length)
{
    while (length > 0 && word[length - 1] >= '0' && word[length - 1] <= '9')
        --length;
    return length;
}

/* A number at the end of a word counts copies if it starts from 0, as that of fc1 does not. `stems`
 * is the set of the words that have been seen to do so. */
static void fold_path(const char *path, json_t *stems, struct heading *heading)
{
    for (const char *word = path; *word;) {
        const size_t length = strcspn(word, "."), stem = without_number(word, length);
        if (length == stem + 1 && word[stem] == '0')
            json_object_setn_nocheck(stems, word, stem, json_true());
        const bool is_copy = stem < length && json_object_getn(stems, word, stem);
        text_append(heading->part, sizeof heading->part, "%s%.*s%s", word == path ? "" : ".",
                    (int)(is_copy ? stem : length), word, is_copy ? "*" : "");
        word += length + (word[length] == '.');
    }
}

static int number_op(struct breakdown *breakdown, const char *name)
{
    for (int op = 0; op < breakdown->op_count; ++op)
        if (strcmp(breakdown->ops[op], name) == 0)
            return op;
    if (breakdown->op_count == MAX_OPS)
        return 0;
    breakdown->ops[breakdown->op_count] = name;
    return breakdown->op_count++;
}

struct breakdown *breakdown_create(const struct plan *plan)
{
    struct breakdown *breakdown =
        calloc(1, sizeof *breakdown + (size_t)plan->part_count * sizeof(struct heading));
    json_t *stems = json_object();
    for (int i = 0; breakdown && i < plan->part_count; ++i) {
        const struct part *part = plan->parts[i];
        fold_path(part->path, stems, &breakdown->headings[i]);
        breakdown->headings[i].op =
            number_op(breakdown, outermost_part(plan, part)->problem.op->name);
    }
    json_decref(stems);
    return breakdown;
}

void breakdown_format(const struct breakdown *breakdown, const double weights[MAX_OPS],
                      double time_us, char text[TIME_BY_OP_CAPACITY])
{
    double left[MAX_OPS], total = 0;
    for (int op = 0; op < MAX_OPS; ++op)
        total += left[op] = weights[op];

    for (text[0] = '\0';;) {
        int longest = 0;
        for (int op = 0; op < breakdown->op_count; ++op)
            longest = left[op] > left[longest] ? op : longest;
        if (!(left[longest] > 0))
            return;
        char value[32];
        format_real(round(10 * time_us * left[longest] / total) / 10, value, sizeof value);
        name_add(text, breakdown->ops[longest], value);
        left[longest] = 0;
    }
}

struct kernel_time *kernel_entry(struct kernel_time kernels[MAX_KERNEL_TIMES], int *count,
                                 const char *name, const char *part)
{
    struct kernel_time entry = {0};
    snprintf(entry.name, sizeof entry.name, "%s", name);
    snprintf(entry.part, sizeof entry.part, "%s", part);
    for (int i = 0; i < *count; ++i)
        if (strcmp(kernels[i].part, entry.part) == 0 && strcmp(kernels[i].name, entry.name) == 0)
            return &kernels[i];

    if (*count == MAX_KERNEL_TIMES - 1)
        entry = (struct kernel_time){.name = "other kernels"};
    if (*count < MAX_KERNEL_TIMES)
        kernels[(*count)++] = entry;
    return &kernels[*count - 1];
}

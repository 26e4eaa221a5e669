/* What a search came to in each case and recipe. */
#include <math.h>
#include <string.h>

#include "core/portable.h"
#include "report/block.h"
#include "report/report.h"
#include "results/standings.h"

struct podium {
    struct pool *pool;
    struct group rows, defaults;
    struct standings standings;
    struct grid grid;
};

static bool is_among(struct group rows, const struct row *row)
{
    for (size_t i = 0; i < rows.count; ++i)
        if (rows.rows[i] == row)
            return true;
    return false;
}

/* What the name says of the tuning; for a composite that is far less than the column does. */
static const char *named_tuning(const struct row *row)
{
    const char *variant = strstr(row->name, " variant=");
    const char *pairs = variant ? strchr(variant + 1, ' ') : NULL;
    return pairs ? pairs + 1 : "";
}

/* Whether the row has the default's variant, and the tuning keys that the sweep gave it. */
static bool stems_from(const struct row *row, const struct row *standard)
{
    const char *given = named_tuning(standard);
    for (struct pair pair; next_pair(&given, &pair);)
        if (!has_pair(named_tuning(row), &pair))
            return false;
    return strcmp(row->variant, standard->variant) == 0;
}

/* The first default with a time that the row stems from, or that any does if it is NULL. */
static const struct row *default_of(const struct podium *podium, const struct row *row)
{
    for (size_t i = 0; i < podium->defaults.count; ++i) {
        const struct row *standard = podium->defaults.rows[i];
        if (row_is_ok(standard) && (!row || stems_from(row, standard)))
            return standard;
    }
    return NULL;
}

static const char *tuning_label(const struct podium *podium, const struct row *row)
{
    const char *pairs = named_tuning(row);
    if (!is_among(podium->defaults, row))
        return row_is_training_step(row) ? "its parts' best" : pairs;
    return *pairs ? pool_format(podium->pool, "default with %s", pairs) : "default";
}

static void add_line(struct podium *podium, const char *place, const struct row *row)
{
    struct grid *grid = &podium->grid;
    grid_text(grid, place);
    grid_text(grid, row->variant);
    grid_format(grid, "%.2f%s", row->time_us, time_marks(row));
    grid_text(grid,
              isnan(row->sustained_us) ? "" : pool_format(podium->pool, "%.2f", row->sustained_us));
    const struct row *own_default = default_of(podium, row);
    if (own_default && own_default != row)
        grid_format(grid, "%.3fx", own_default->time_us / row->time_us);
    else
        grid_text(grid, "");
    grid_text(grid, tuning_label(podium, row));
}

/* Besides those with a place, each variant's default and its best. */
static const char *place_of(const struct podium *podium, const struct row *row)
{
    if (is_among(podium->standings.ties, row))
        return "tied";
    if (row == podium->standings.runner_up)
        return "runner-up";
    if (!row_is_ok(row))
        return NULL;
    for (size_t i = 0; i < podium->rows.count; ++i) {
        const struct row *other = podium->rows.rows[i];
        if (strcmp(other->variant, row->variant) == 0 && other->time_us < row->time_us)
            return is_among(podium->defaults, row) ? "" : NULL;
    }
    return "";
}

static void write_places(struct podium *podium, FILE *stream)
{
    struct grid *grid = &podium->grid;
    *grid = (struct grid){.pool = podium->pool, .indent = 2};
    grid_left(grid, "place");
    grid_left(grid, "variant");
    grid_right(grid, "time us ");
    grid_right(grid, "sustained us");
    grid_right(grid, "over its default");
    grid_left(grid, "tuning");
    add_line(podium, "winner", podium->standings.winner);

    static const char *const places[] = {"tied", "runner-up", ""};
    for (size_t i = 0; i < COUNT_OF(places); ++i) {
        for (size_t j = 0; j < podium->rows.count; ++j) {
            const struct row *row = podium->rows.rows[j];
            const char *place = row == podium->standings.winner ? NULL : place_of(podium, row);
            if (place && strcmp(place, places[i]) == 0)
                add_line(podium, place, row);
        }
    }
    grid_write(grid, stream);
}

static void write_gain(const struct podium *podium, FILE *stream)
{
    const struct row *winner = podium->standings.winner, *standard = default_of(podium, NULL);
    if (!standard)
        fputs("no default has a time", stream);
    else if (standard == winner)
        fputs("the default is the best", stream);
    else if (is_among(podium->standings.ties, standard))
        fputs("the winner ties with the default", stream);
    else if (podium->standings.by_sustained && !isnan(standard->sustained_us))
        fprintf(stream, "%.3fx the speed of the default when sustained",
                standard->sustained_us / winner->sustained_us);
    else
        fprintf(stream, "%.3fx the speed of the default", standard->time_us / winner->time_us);
}

static void write_verdict(const struct podium *podium, FILE *stream)
{
    const struct standings *standings = &podium->standings;
    fputs("  ", stream);
    write_gain(podium, stream);
    if (is_tie(standings))
        fprintf(stream, "; a tie between %zu", standings->ties.count + 1);
    else if (standings->runner_up)
        fprintf(stream, "; the runner-up takes %.1f%% longer%s", 100 * standings->margin,
                standings->by_sustained ? " when sustained" : "");

    const struct row *winner = standings->winner, *in_bursts = fastest_row(podium->rows, NULL);
    if (in_bursts->sustained_us > winner->sustained_us && !is_among(standings->ties, in_bursts))
        fprintf(stream, "; sustained overruled burst, where the winner takes %.1f%% longer",
                100 * (winner->time_us / in_bursts->time_us - 1));
    fputc('\n', stream);
}

static void write_podium(struct podium *podium, FILE *stream)
{
    const char *name = podium->rows.rows[0]->name, *variant = strstr(name, " variant=");
    const size_t length = variant ? (size_t)(variant - name) : strlen(name);
    write_plain(pool_format(podium->pool, "%.*s\n", (int)length, name), stream);
    podium->standings = rank_rows(podium->pool, podium->rows);
    if (!podium->standings.winner) {
        fputs("  nothing has a time\n", stream);
        return;
    }
    write_places(podium, stream);
    write_verdict(podium, stream);
}

void write_winners(const struct results *results, const json_t *searched, FILE *stream)
{
    struct pool pool = {0};
    const struct groups recipes = GROUP_BY(&pool, all_rows(results), RECIPE_FIELDS);
    for (size_t i = 0; i < recipes.count; ++i) {
        struct podium podium = {.pool = &pool, .rows = recipes.each[i]};
        podium.defaults.rows = pool_allocate(&pool, podium.rows.count, sizeof(struct row *));
        for (size_t j = 0; j < podium.rows.count; ++j) {
            struct row *row = podium.rows.rows[j];
            if (!json_object_get(searched, row->id))
                podium.defaults.rows[podium.defaults.count++] = row;
        }
        fputs(i > 0 ? "\n" : "", stream);
        write_podium(&podium, stream);
    }
    write_footnotes(all_rows(results), stream);
    pool_free(&pool);
}

/* The HTML report is html/page.html, with the style, the script and the data in their places. */
#include <string.h>

#include "report/page.h"
#include "report/report.h"

extern const char page_html[], page_css[], page_js[];

/* Returns what follows the place. */
static const char *write_up_to(const char *place, const char *text, FILE *stream)
{
    const char *found = strstr(text, place);
    fwrite(text, 1, (size_t)(found - text), stream);
    return found + strlen(place);
}

void write_html(const struct results *results, FILE *stream)
{
    struct pool pool = {0};
    const struct page page = page_create(&pool, results);
    const char *rest = write_up_to("{{style}}", page_html, stream);
    fputs(page_css, stream);
    rest = write_up_to("{{script}}", rest, stream);
    fputs(page_js, stream);
    rest = write_up_to("{{data}}", rest, stream);
    write_page_data(&page, stream);
    fputs(rest, stream);
    pool_free(&pool);
}

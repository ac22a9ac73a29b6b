/* Adds up the categories that a model never saw, and words the warning. */
#include "data/schema/unseen_categories.h"

#include <stdlib.h>

#include "data/text/text.h"
enum { MAX_NAMED = 5 };

sg_status sg_unseen_merge(sg_unseen *unseen, const sg_schema *schema, sg_bytes listed, uint64_t n_rows,
                          sg_error *err)
{
    unseen->n_rows += n_rows;
    if (listed.size && !unseen->counts &&
        !(unseen->counts = calloc(schema->n_features, sizeof *unseen->counts)))
        return sg_fail_memory(err);
    sg_cursor in = sg_cursor_of(listed);
    while (in.left) {
        size_t feature = sg_cursor_below(&in, schema->n_features);
        unseen->counts[feature] += sg_cursor_below(&in, n_rows + 1);
    }
    return sg_cursor_finish(&in, "list of unseen categories", err);
}

/* A tenth more than training itself had too rarely to keep, and more than chance explains in so few rows. */
static bool is_unusual(const sg_feature *feature, double share, uint64_t n_rows)
{
    double usual = feature->rare_share;
    return feature->n_categories && share > usual + (1 - usual) * (0.1 + 1 / sqrt((double)n_rows));
}

void sg_unseen_describe(const sg_unseen *unseen, const sg_schema *schema, const char *what, sg_buf *out)
{
    size_t n_unusual = 0;
    for (size_t i = 0; unseen->counts && i < schema->n_features; i++) {
        const sg_feature *feature = &schema->features[i];
        double share = (double)unseen->counts[i] / (double)unseen->n_rows;
        if (!is_unusual(feature, share, unseen->n_rows) || n_unusual++ >= MAX_NAMED)
            continue;
        if (n_unusual == 1)
            sg_buf_printf(out,
                          "%s has categories that the model does not know, which count as missing: ", what);
        sg_buf_printf(out, "%s%.0f%% of column '%s'", n_unusual > 1 ? "; " : "", 100 * share,
                      SG_SHOW_NAME(feature->name));
        sg_buf_printf(out, " (it knows, for example, '%s')", SG_SHOW_NAME(feature->categories[0]));
    }
    if (n_unusual > MAX_NAMED)
        sg_buf_printf(out, "; and %zu more columns", n_unusual - MAX_NAMED);
}

void sg_unseen_release(sg_unseen *unseen)
{
    free(unseen->counts);
    *unseen = (sg_unseen){0};
}

/* Profiles under a guide: a schema that says beforehand what a shard cannot tell from its own rows. It is
 * that of a model that is continued, or one made from a first profile. */
#include "data/profile/builder.h"
#include "data/rows/rows.h"

enum { MAX_NAMED = 8 };

static unsigned what_values_show(const sg_profile *profile)
{
    unsigned shows = profile->label.shows;
    for (size_t i = 0; profile->columns && i < profile->n_columns; i++)
        shows |= profile->columns[i].shows;
    return shows;
}

/* Unknown unless all dates that show an order show the same. */
static sg_date_order order_shown(unsigned shows)
{
    unsigned orders = shows & (SG_SHOWS_COMMA - 1) & ~1U;
    return __builtin_popcount(orders) == 1 ? (sg_date_order)__builtin_ctz(orders) : SG_ORDER_UNKNOWN;
}

sg_status sg_profile_note_reading(const sg_profile *profile, sg_schema *schema, sg_error *err)
{
    unsigned shows = what_values_show(profile);
    sg_data_options options = profile->options;
    if (!options.date_format && !schema->reading.date_format && order_shown(shows))
        options.date_format = (char *)sg_date_order_name(order_shown(shows));
    if (!options.decimal && !schema->reading.decimal && shows & SG_SHOWS_COMMA)
        options.decimal = "comma";
    return sg_schema_add_reading(schema, &options, err);
}

/* Typed text such as 02134 is a code, and so then are the column's other values. */
static bool holds_codes(const sg_column_profile *stats, bool is_label)
{
    sg_cell_counts counts = sg_count_cells(stats, is_label);
    return stats->shows & SG_SHOWS_PADDING && !sg_holds_categories(stats, &counts);
}

static bool needs_guide(const sg_column_profile *stats, bool is_label, unsigned shows)
{
    sg_cell_counts counts = sg_count_cells(stats, is_label);
    bool is_settled_elsewhere = (counts.n_cells[SG_CELL_UNCLEAR_DATE] && order_shown(shows)) ||
                                (counts.n_cells[SG_CELL_MALFORMED_NUMBER] && shows & SG_SHOWS_COMMA);
    bool is_typed_two_ways = !is_label && stats->categorical && stats->has_amounts;
    return holds_codes(stats, is_label) || is_typed_two_ways ||
           (is_settled_elsewhere && !sg_holds_categories(stats, &counts));
}

sg_status sg_profile_make_guide(sg_profile *profile, sg_schema **out, sg_error *err)
{
    *out = NULL;
    SG_TRY(sg_profile_sort_words(profile, err));
    unsigned shows = what_values_show(profile);
    bool needed = profile->columns && needs_guide(&profile->label, true, shows);
    for (size_t i = 0; profile->columns && i < profile->n_columns; i++)
        needed |= needs_guide(&profile->columns[i], false, shows);
    if (!needed)
        return SG_OK;
    SG_TRY(SG_KEEP_IF_OK(sg_profile_start_schema(profile, out, err), out, sg_schema_free));
    sg_schema *guide = *out;
    for (size_t i = 0; i < guide->n_features; i++) {
        const sg_column_profile *stats = &profile->columns[sg_profile_column_of(profile, guide, i)];
        if (stats->categorical || holds_codes(stats, false))
            guide->features[i].kind = SG_FEATURE_CATEGORY;
    }
    if (holds_codes(&profile->label, true))
        guide->class_type = "text";
    return SG_OK;
}

sg_status sg_profile_extend(sg_profile *profile, uint64_t min_category_rows, sg_schema *schema, sg_error *err)
{
    SG_TRY(sg_profile_sort_words(profile, err));
    for (size_t i = 0; profile->columns && i < schema->n_features; i++)
        if (sg_feature_splits_by_set(&schema->features[i]) && sg_profile_has_feature(profile, schema, i))
            SG_TRY(sg_add_categories(profile, &profile->columns[sg_profile_column_of(profile, schema, i)],
                                     min_category_rows, schema, &schema->features[i], err));
    SG_TRY(sg_profile_note_reading(profile, schema, err));
    return sg_schema_index(schema, err);
}

void sg_profile_describe_new_columns(const sg_profile *profile, sg_buf *out)
{
    size_t n_new = 0;
    for (const sg_word *name = profile->ignored.words;
         name && name < profile->ignored.words + profile->ignored.count; name++)
        if (name->kind && n_new++ < MAX_NAMED)
            sg_buf_printf(out, "%s'%s'", n_new > 1 ? ", " : "the model to continue has no feature ",
                          SG_SHOW(sg_word_text(&profile->ignored, name)));
    if (n_new > MAX_NAMED)
        sg_buf_printf(out, " and %zu more", n_new - MAX_NAMED);
    if (n_new)
        sg_buf_printf(out,
                      ", so the new trees cannot use %s; to do so, train a new model, or else give --ignore",
                      n_new > 1 ? "them" : "it");
}

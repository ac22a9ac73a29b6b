/* From a profile to a schema. Nothing here may depend on the order of a dictionary's words. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/io/totals_row.h"
#include "data/profile/builder.h"
#include "data/text/csv.h"

enum { MOST_UNCLEAR_CLASSES = 100 };

typedef struct {
    sg_profile *profile;
    const sg_column_profile *stats;
    sg_phrase name;   /* "column 'age'" */
    sg_phrase option; /* How an option names it: "'age'"; empty if none can. */
    sg_cell_counts counts;
} subject;

static subject examine(sg_profile *profile, const sg_column_profile *stats, const char *name, bool is_label)
{
    subject s = {profile, stats, .counts = sg_count_cells(stats, is_label)};
    if (profile->names.count || is_label)
        snprintf(s.option.text, sizeof s.option.text, "'%s'", SG_SHOW_NAME(name));
    else
        snprintf(s.option.text, sizeof s.option.text, "%" PRIu64, stats->position);
    snprintf(s.name.text, sizeof s.name.text, "%s %.100s", is_label ? "label" : "column", s.option.text);
    return s;
}

static bool has_text(const sg_cell_counts *c)
{
    return c->n_cells[SG_CELL_TEXT] || c->n_cells[SG_CELL_MALFORMED_NUMBER] ||
           c->n_cells[SG_CELL_UNCLEAR_DATE];
}

static bool is_mixed(const sg_cell_counts *c)
{
    return has_text(c) || (c->n_cells[SG_CELL_DATE] && c->n_cells[SG_CELL_NUMBER]);
}

static const sg_word_example *first_of(const subject *s, sg_cell_kind kind)
{
    return s->counts.first[kind].found ? &s->counts.first[kind] : NULL;
}

static sg_string text_of(const subject *s, uint64_t hash)
{
    const char *text = sg_profile_text(s->profile, hash);
    return sg_string_of(text ? text : "...");
}

static sg_status fail_at(const subject *s, const sg_word_example *word, const char *problem, bool is_label,
                         sg_error *err)
{
    const char *option = s->option.text;
    sg_phrase place = word || sg_small_set_count(&s->stats->small)
                          ? sg_profile_place(s->profile, word ? word->place : s->stats->small.place)
                          : (sg_phrase){"the data"};
    sg_shown value = word ? sg_show(text_of(s, word->hash)) : (sg_shown){"a number"};
    if (is_label)
        return sg_fail(
            err, SG_ETYPE,
            "%s, %s: '%s' %s; mend or remove the row, or give --categorical %s if labels are classes",
            place.text, s->name.text, value.text, problem, option);
    return sg_fail(err, SG_ETYPE,
                   "%s, %s: '%s' %s; mend it, give it to --na if it means missing, or give --categorical %s "
                   "or --ignore %s",
                   place.text, s->name.text, value.text, problem, option, option);
}

/* Refuses a column that is not all numbers or all dates. */
static sg_status check_amounts(const subject *s, bool is_label, sg_error *err)
{
    const sg_cell_counts *c = &s->counts;
    const sg_word_example *unclear = first_of(s, SG_CELL_UNCLEAR_DATE),
                          *dressed = first_of(s, SG_CELL_MALFORMED_NUMBER), *odd = first_of(s, SG_CELL_TEXT);
    bool dates = c->n_cells[SG_CELL_DATE] + c->n_cells[SG_CELL_UNCLEAR_DATE] > c->n_cells[SG_CELL_NUMBER];
    if (unclear && dates)
        return sg_fail(err, SG_EPARSE, "%s, %s: '%s' " SG_UNCLEAR_DATE,
                       sg_profile_place(s->profile, unclear->place).text, s->name.text,
                       SG_SHOW(text_of(s, unclear->hash)));
    if (dressed && (!odd || dressed->place < odd->place))
        odd = dressed;
    if (odd && odd == dressed && !dates) {
        sg_phrase problem;
        snprintf(problem.text, sizeof problem.text, "is not a plain number%s",
                 sg_cell_decimal_hint(text_of(s, odd->hash)));
        return fail_at(s, odd, problem.text, is_label, err);
    }
    if (is_mixed(c)) {
        odd = has_text(c) ? (odd ? odd : unclear) : first_of(s, dates ? SG_CELL_NUMBER : SG_CELL_DATE);
        return fail_at(s, odd,
                       dates ? "is not a date, unlike other values there"
                             : "is not a number, unlike other values there",
                       is_label, err);
    }
    return SG_OK;
}

/* NULL unless the word that marks a row of totals stands once in the first column. */
static const sg_word_example *find_totals(const sg_column_profile *stats)
{
    if (stats->categorical || stats->position || !stats->firsts || !stats->firsts[SG_WORD_TOTAL].found)
        return NULL;
    const sg_word_count *word = sg_word_counts_find(&stats->words, stats->firsts[SG_WORD_TOTAL].hash);
    return word && word->count == 1 ? &stats->firsts[SG_WORD_TOTAL] : NULL;
}

static sg_status check_for_totals(const subject *s, sg_error *err)
{
    const sg_word_example *totals = find_totals(s->stats);
    return totals ? sg_fail(err, SG_EINVAL, "%s: " SG_TOTALS_ROW,
                            sg_profile_place(s->profile, totals->place).text,
                            SG_SHOW(text_of(s, totals->hash)), s->option.text)
                  : SG_OK;
}

static sg_status list_levels(const subject *s, sg_string levels, sg_schema *schema, sg_feature *feature,
                             sg_error *err)
{
    sg_csv csv = sg_csv_of(levels, ',');
    sg_csv_record record = {0};
    SG_SCOPED(sg_buf) unquoted = {0}, spelled = {0};
    sg_status rc = sg_csv_next_record(&csv, &record, err);
    if (rc == SG_OK && (record.count < 2 || record.count > SG_MAX_CATEGORIES))
        rc = sg_fail(err, SG_EUSAGE, "it takes 2 to %d categories", SG_MAX_CATEGORIES);
    for (size_t i = 0; rc == SG_OK && i < record.count; i++) {
        if (!i && !SG_POOL_NEW(&schema->pool, feature->categories, record.count))
            break;
        sg_string level = sg_cell_category(&(sg_notation){.decimal = '.'},
                                           sg_trim(sg_csv_unescape(&record.fields[i], &unquoted)), &spelled);
        feature->categories[feature->n_categories++] = sg_pool_text(&schema->pool, level.data);
    }
    schema->pool.failed |= unquoted.failed || spelled.failed;
    free(record.fields);
    return sg_error_wrap(err, rc, "--ordered %s", s->option.text);
}

static sg_status infer_feature(sg_profile *profile, const sg_column_profile *stats,
                               uint64_t min_category_rows, sg_schema *schema, sg_feature *feature,
                               bool *varies, sg_error *err)
{
    subject s = examine(profile, stats, feature->name, false);
    if (sg_holds_categories(stats, &s.counts)) {
        sg_string levels = sg_ordered_levels(profile, stats);
        feature->kind = levels.data ? SG_FEATURE_ORDERED : SG_FEATURE_CATEGORY;
        SG_TRY(check_for_totals(&s, err));
        SG_TRY(levels.data ? list_levels(&s, levels, schema, feature, err)
                           : sg_add_categories(profile, stats, min_category_rows, schema, feature, err));
        *varies |= feature->n_categories &&
                   (stats->words.count != 1 || stats->words.items[0].count < profile->n_rows);
        return SG_OK;
    }
    SG_TRY(check_amounts(&s, false, err));
    sg_extent extent = s.counts.extent;
    feature->kind = stats->n_dates ? SG_FEATURE_DATE : SG_FEATURE_NUMBER;
    *varies |= extent.count && (extent.min < extent.max || extent.count < profile->n_rows ||
                                sg_amount_below(stats->precision.min, stats->precision.max));
    return SG_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const sg_feature *)a)->name, ((const sg_feature *)b)->name);
}

static sg_status name_features(const sg_profile *profile, sg_schema *schema, sg_error *err)
{
    schema->named = profile->names.count;
    for (size_t i = 0; i < profile->names.count; i++)
        if (!(schema->features[i].name = sg_pool_text(&schema->pool, sg_names_at(&profile->names, i))))
            return sg_fail_memory(err);
    if (profile->keyed)
        qsort(schema->features, schema->n_features, sizeof *schema->features, compare_names);
    return SG_OK;
}

static bool sparse_data_varies(const sg_profile *profile)
{
    bool varies = sg_may_merge(profile->entry_flags);
    for (const sg_extent *extent = profile->extents; extent < profile->extents + profile->n_columns; extent++)
        varies |= extent->count && (extent->min < extent->max || extent->count < profile->n_rows);
    return varies;
}

/* "Good" or "good." beside "good" is far likelier a slip than a class. */
static sg_status check_spellings(const subject *s, sg_error *err)
{
    const sg_word_counts *words = &s->stats->words;
    SG_SCOPED(sg_dictionary) folded = {0};
    SG_SCOPED(sg_buf) scratch = {0};
    for (size_t i = 0; i < words->count; i++) {
        sg_string text = sg_text_normalize(text_of(s, words->items[i].hash), true, &scratch);
        text.size -= text.size && text.data[text.size - 1] == '.';
        sg_word *seen = sg_dictionary_add(&folded, text);
        SG_TRY(sg_memory_status(seen && !scratch.failed, err));
        if (seen->count++ && seen->size > 1) {
            const sg_word_count *a = &words->items[i], *b = &words->items[seen->place];
            uint64_t rarer = a->count < b->count ? a->hash : b->hash;
            return fail_at(s, &(sg_word_example){rarer, sg_profile_place_of_text(s->profile, rarer)},
                           "differs from another class only in case or a final point", true, err);
        }
        seen->place = i;
    }
    return SG_OK;
}

static bool all_whole(const subject *s)
{
    for (size_t i = 0; i < s->stats->words.count; i++) {
        sg_string text = text_of(s, s->stats->words.items[i].hash);
        if (strspn(text.data, "-0123456789") != text.size)
            return false;
    }
    return true;
}

/* Whether a label of numbers means classes. */
static sg_status infer_numeric_label(const subject *s, sg_label_use use, bool *classes, sg_error *err)
{
    const sg_column_profile *stats = s->stats;
    const sg_word_example *placeholder = first_of(s, SG_CELL_PLACEHOLDER);
    size_t n_values = stats->overflowed ? SIZE_MAX : stats->words.count;
    SG_TRY(check_amounts(s, true, err));
    if (placeholder)
        return fail_at(s, placeholder, "stands for a missing label", true, err);
    *classes = use == SG_LABEL_CLASS || (use != SG_LABEL_NUMBER && n_values == 2);
    if (use == SG_LABEL_AUTO && n_values > 2 && n_values <= MOST_UNCLEAR_CLASSES && all_whole(s))
        return sg_fail(err, SG_EINVAL,
                       "the %s has %zu distinct whole numbers, which could be classes or amounts; "
                       "give --head multiclass or --head regression",
                       s->name.text, n_values);
    return SG_OK;
}

static sg_status infer_label(sg_profile *profile, sg_label_use use, sg_schema *schema, sg_error *err)
{
    const sg_column_profile *stats = &profile->label;
    subject s = examine(profile, stats, sg_names_at(&profile->labels, 0), true);
    bool classes = sg_holds_categories(stats, &s.counts) || (!stats->extent.count && use == SG_LABEL_CLASS);
    const sg_word_example *words = NULL;
    for (sg_cell_kind kind = SG_CELL_PLACEHOLDER; kind < SG_CELL_KIND_COUNT; kind++)
        if (kind != SG_CELL_NUMBER && kind != SG_CELL_DATE && first_of(&s, kind))
            words = first_of(&s, kind);
    if (!classes)
        SG_TRY(infer_numeric_label(&s, use, &classes, err));
    else if (use == SG_LABEL_NUMBER && words)
        return sg_fail(err, SG_ETYPE, "%s: the %s holds text, but this head needs numbers",
                       sg_profile_place(profile, words->place).text, s.name.text);
    if (use != SG_LABEL_DESCRIBE && !stats->overflowed && stats->words.count == 1)
        return sg_fail(err, SG_EINVAL, "there is nothing to learn: the %s has a single %s, '%s'", s.name.text,
                       use == SG_LABEL_NUMBER ? "value" : "class",
                       SG_SHOW(text_of(&s, stats->words.items[0].hash)));
    if (!classes || use == SG_LABEL_NUMBER)
        return SG_OK;
    if (stats->overflowed || stats->words.count > SG_MAX_LABEL_CLASSES)
        return sg_fail(err, SG_ELIMIT, "the %s has more than the limit of %d classes", s.name.text,
                       SG_MAX_LABEL_CLASSES);
    SG_TRY(check_for_totals(&s, err));
    if (!stats->categorical)
        SG_TRY(check_spellings(&s, err));
    return sg_list_words(profile, stats->words.items, stats->words.count, true, schema, &schema->classes,
                         &schema->n_classes, err);
}

static sg_status name_sides(const sg_profile *profile, sg_schema *schema, sg_error *err)
{
    const char **names[] = {&schema->weight, &schema->query, &schema->offset_column};
    for (size_t i = 0; i < SG_N_NAMED_SIDES; i++)
        *names[i] = profile->side_names[i] ? sg_pool_text(&schema->pool, profile->side_names[i]) : NULL;
    if (!SG_POOL_NEW(&schema->pool, schema->labels, profile->labels.count + 1))
        return sg_fail_memory(err);
    for (schema->n_labels = 0; schema->n_labels < profile->labels.count; schema->n_labels++)
        schema->labels[schema->n_labels] =
            sg_pool_text(&schema->pool, sg_names_at(&profile->labels, schema->n_labels));
    schema->label = schema->labels[0];
    return schema->pool.failed ? sg_fail_memory(err) : SG_OK;
}

sg_status sg_profile_start_schema(const sg_profile *profile, sg_schema **out, sg_error *err)
{
    *out = NULL;
    bool has_base = profile->sparse && profile->index_base != SG_BASE_NONE;
    bool has_zero = has_base && profile->n_columns && profile->extents[0].count;
    unsigned base = has_base && (profile->index_base == SG_BASE_UNKNOWN ? !has_zero : profile->index_base);
    if (base && has_zero)
        return sg_fail(err, SG_ERANGE, "the data has the index 0, so --index-base cannot be 1");
    if (profile->n_columns <= base)
        return sg_fail(err, SG_EINVAL, "there is nothing to learn from: no usable column besides the label");
    if (profile->n_columns - base > SG_MAX_FEATURES)
        return sg_fail(err, SG_ELIMIT, "the data has more than the limit of %d features", SG_MAX_FEATURES);
    SG_TRY(sg_schema_new(profile->n_columns - base, out, err));
    (*out)->has_index_base = has_base;
    (*out)->index_base = base;
    (*out)->absent_value = profile->absent_missing ? NAN : 0;
    SG_TRY(name_sides(profile, *out, err));
    SG_TRY(name_features(profile, *out, err));
    return sg_profile_note_reading(profile, *out, err);
}

static void request_examples(const sg_profile *profile, const sg_column_profile *stats,
                             const sg_cell_counts *counts, sg_buf *request)
{
    for (int kind = 0; kind < SG_CELL_KIND_COUNT; kind++)
        if (counts->first[kind].found)
            sg_request_text(profile, stats, counts->first[kind].hash, request);
}

static sg_status request_categories(sg_profile *profile, const sg_column_profile *stats,
                                    uint64_t min_category_rows, sg_buf *request, sg_error *err)
{
    sg_word_count *chosen;
    size_t count;
    SG_TRY(sg_choose_categories(profile, stats, min_category_rows, &chosen, &count, err));
    for (size_t i = 0; i < count; i++)
        sg_request_text(profile, stats, chosen[i].hash, request);
    free(chosen);
    return SG_OK;
}

/* Beside the categories and the classes, it asks for the examples that a refusal of the data will quote. */
sg_status sg_profile_request_texts(sg_profile *profile, const sg_schema *base, uint64_t min_category_rows,
                                   sg_buf *request, sg_error *err)
{
    SG_TRY(sg_profile_sort_words(profile, err));
    for (size_t i = 0; base && profile->columns && i < base->n_features; i++)
        if (sg_feature_splits_by_set(&base->features[i]) && sg_profile_has_feature(profile, base, i))
            SG_TRY(request_categories(profile, &profile->columns[sg_profile_column_of(profile, base, i)],
                                      min_category_rows, request, err));
    if (base)
        return sg_buf_status(request, err);
    for (const sg_column_profile *stats = profile->columns;
         stats && stats < profile->columns + profile->n_columns; stats++) {
        sg_cell_counts counts = sg_count_cells(stats, false);
        if (find_totals(stats))
            sg_request_text(profile, stats, find_totals(stats)->hash, request);
        if (!sg_holds_categories(stats, &counts) && is_mixed(&counts))
            request_examples(profile, stats, &counts, request);
        else if (sg_holds_categories(stats, &counts) && !sg_ordered_levels(profile, stats).data)
            SG_TRY(request_categories(profile, stats, min_category_rows, request, err));
    }
    const sg_column_profile *label = &profile->label;
    sg_cell_counts counts = sg_count_cells(label, true);
    if (!sg_holds_categories(label, &counts) && (is_mixed(&counts) || counts.n_cells[SG_CELL_PLACEHOLDER]))
        request_examples(profile, label, &counts, request);
    else if (!label->overflowed && label->words.count <= SG_MAX_LABEL_CLASSES)
        for (size_t i = 0; i < label->words.count; i++)
            sg_request_text(profile, label, label->words.items[i].hash, request);
    return sg_buf_status(request, err);
}

static sg_status infer(sg_profile *profile, sg_label_use use, uint64_t min_category_rows, sg_schema *schema,
                       sg_error *err)
{
    bool varies = use == SG_LABEL_DESCRIBE || (profile->sparse && sparse_data_varies(profile));
    if (schema->n_labels == 1)
        SG_TRY(infer_label(profile, use, schema, err));
    for (size_t i = 0; !profile->sparse && i < schema->n_features; i++)
        SG_TRY(infer_feature(profile, &profile->columns[sg_profile_column_of(profile, schema, i)],
                             min_category_rows, schema, &schema->features[i], &varies, err));
    if (!varies)
        return sg_fail(err, SG_EINVAL,
                       "there is nothing to learn from: no usable column, since each is constant, "
                       "empty, or holds only rare categories");
    return sg_schema_index(schema, err);
}

sg_status sg_profile_infer_schema(sg_profile *profile, sg_label_use label_use, uint64_t min_category_rows,
                                  sg_schema **out, sg_error *err)
{
    *out = NULL;
    if (!profile->n_rows)
        return sg_fail(err, SG_EINVAL, "there is nothing to learn from: the data has no rows");
    if (!profile->labels.count && label_use != SG_LABEL_DESCRIBE)
        return sg_fail(err, SG_EUSAGE, "the data has no labels; name their column with --label");
    SG_TRY(sg_profile_sort_words(profile, err));
    SG_TRY(SG_KEEP_IF_OK(sg_profile_start_schema(profile, out, err), out, sg_schema_free));
    return SG_KEEP_IF_OK(infer(profile, label_use, min_category_rows, *out, err), out, sg_schema_free);
}

/* From a profile to a schema. Nothing here may depend on the order of a dictionary's words. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/number.h"
#include "common/data/rows.h"
#include "common/data/tally.h"

enum { MOST_UNCLEAR_CLASSES = 100 };

/* A column's cells by kind. */
typedef struct {
    uint64_t n_cells[SG_CELL_KIND_COUNT], n_words[SG_CELL_KIND_COUNT];
    const sg_word *first[SG_CELL_KIND_COUNT];
    uint64_t n_amounts, n_spelled;
} census;

typedef struct {
    const sg_profile *profile;
    const sg_tally *tally;
    sg_phrase name;   /* "column 'age'" */
    sg_phrase option; /* How an option names it: "'age'"; empty if none can. */
    census counts;
} subject;

static subject examine(const sg_profile *profile, const sg_tally *tally, const char *name, bool is_label)
{
    subject s = {profile, tally};
    census *c = &s.counts;
    for (const sg_word *word = tally->words.words; word && word < tally->words.words + tally->words.count;
         word++) {
        c->n_cells[word->kind] += word->count;
        c->n_words[word->kind]++;
        if (!c->first[word->kind] || word->place < c->first[word->kind]->place)
            c->first[word->kind] = word;
    }
    c->n_cells[SG_CELL_NUMBER] = tally->extent.count - tally->n_dates;
    c->n_cells[SG_CELL_DATE] = tally->n_dates;
    c->n_amounts = tally->extent.count + c->n_cells[SG_CELL_UNCLEAR_DATE] + c->n_cells[SG_CELL_DRESSED];
    c->n_spelled = c->n_words[SG_CELL_NUMBER] + c->n_words[SG_CELL_DATE];
    if (profile->names.count || is_label)
        snprintf(s.option.text, sizeof s.option.text, "'%s'", SG_SHOW_NAME(name));
    else
        snprintf(s.option.text, sizeof s.option.text, "%" PRIu64, tally->position);
    snprintf(s.name.text, sizeof s.name.text, "%s %.100s", is_label ? "label" : "column", s.option.text);
    return s;
}

static bool has_text(const census *c)
{
    return c->n_cells[SG_CELL_TEXT] || c->n_cells[SG_CELL_DRESSED] || c->n_cells[SG_CELL_UNCLEAR_DATE];
}

/* Words must outnumber amounts both in cells and in kinds, as among the aircraft A320, MD-80 and 737. */
static bool is_categorical(const subject *s)
{
    const census *c = &s->counts;
    bool all_spelled =
        !s->tally->extent.count || (!s->tally->overflowed && c->n_spelled <= SG_MAX_SPELLED_NUMBERS);
    uint64_t n_amount_words = c->n_spelled + sg_small_set_count(&s->tally->small) +
                              c->n_words[SG_CELL_DRESSED] + c->n_words[SG_CELL_UNCLEAR_DATE];
    return s->tally->categorical || (all_spelled && c->n_cells[SG_CELL_TEXT] > c->n_amounts &&
                                     c->n_words[SG_CELL_TEXT] >= n_amount_words);
}

static sg_status fail_at(const subject *s, const sg_word *word, const char *problem, bool is_label,
                         sg_error *err)
{
    const char *option = s->option.text;
    sg_phrase place = word || sg_small_set_count(&s->tally->small)
                          ? sg_profile_place(s->profile, word ? word->place : s->tally->small.place)
                          : (sg_phrase){"the data"};
    sg_shown value = word ? sg_show(sg_word_text(&s->tally->words, word)) : (sg_shown){"a number"};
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
    const census *c = &s->counts;
    const sg_word *unclear = c->first[SG_CELL_UNCLEAR_DATE], *dressed = c->first[SG_CELL_DRESSED],
                  *odd = c->first[SG_CELL_TEXT];
    bool dates = c->n_cells[SG_CELL_DATE] + c->n_cells[SG_CELL_UNCLEAR_DATE] > c->n_cells[SG_CELL_NUMBER];
    if (unclear && dates)
        return sg_fail(err, SG_EPARSE, "%s, %s: '%s' " SG_UNCLEAR_DATE,
                       sg_profile_place(s->profile, unclear->place).text, s->name.text,
                       SG_SHOW(sg_word_text(&s->tally->words, unclear)));
    if (dressed && (!odd || dressed->place < odd->place))
        odd = dressed;
    if (odd && odd == dressed && !dates) {
        sg_phrase problem;
        snprintf(problem.text, sizeof problem.text, "is not a plain number%s",
                 sg_cell_decimal_hint(sg_word_text(&s->tally->words, odd)));
        return fail_at(s, odd, problem.text, is_label, err);
    }
    if (has_text(c) || (c->n_cells[SG_CELL_DATE] && c->n_cells[SG_CELL_NUMBER])) {
        odd = has_text(c) ? (odd ? odd : unclear) : c->first[dates ? SG_CELL_NUMBER : SG_CELL_DATE];
        return fail_at(s, odd,
                       dates ? "is not a date, unlike other values there"
                             : "is not a number, unlike other values there",
                       is_label, err);
    }
    return SG_OK;
}

/* Spreadsheets often end with a row of sums, which says so in its first column. */
static sg_status check_for_totals(const subject *s, sg_error *err)
{
    const sg_dictionary *words = &s->tally->words;
    for (size_t i = 0; !s->tally->categorical && !s->tally->position && i < words->count; i++) {
        sg_string text = sg_word_text(words, &words->words[i]);
        if (words->words[i].count == 1 && sg_text_among(text, "total|total:|totals|grand total"))
            return sg_fail(
                err, SG_EINVAL,
                "%s: '%s' marks a row of totals; remove it or, if it is data, give --categorical %s",
                sg_profile_place(s->profile, words->words[i].place).text, SG_SHOW(text), s->option.text);
    }
    return SG_OK;
}

/* Past 2^24, float32 merges neighbouring integers. An offset helps where the values lie far from zero. */
static double offset_for(sg_extent extent)
{
    if (!extent.count || isinf(extent.min) || isinf(extent.max))
        return 0;
    if (extent.max >= 0x1p24 && extent.min >= extent.max / 2)
        return extent.min;
    return extent.min <= -0x1p24 && extent.max <= extent.min / 2 ? extent.max : 0;
}

typedef struct {
    const char *text;
    double rank; /* Sorts first; then the bytes do. */
} entry;

static int compare_entries(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    return x->rank != y->rank ? SG_COMPARE(x->rank, y->rank) : strcmp(x->text, y->text);
}

/* Copies up to `limit` words that have min_count rows into the schema: commonest first, or by value. */
static sg_status list_words(const sg_dictionary *words, uint64_t min_count, size_t limit, bool by_value,
                            sg_schema *schema, const char ***texts, size_t *count, sg_error *err)
{
    entry *entries = calloc(words->count + 1, sizeof *entries);
    if (!entries)
        return sg_fail_memory(err);
    size_t n_entries = 0, size = 0;
    for (const sg_word *word = words->words; word && word < words->words + words->count; word++) {
        sg_string text = sg_word_text(words, word);
        double rank = -(double)word->count;
        if (by_value && (!sg_parse_double(text.data, text.data + text.size, &rank) || isnan(rank)))
            rank = INFINITY;
        if (word->count >= min_count)
            entries[n_entries++] = (entry){text.data, rank};
    }
    qsort(entries, n_entries, sizeof *entries, compare_entries);
    n_entries = SG_MIN(n_entries, limit);
    for (size_t i = 0; i < n_entries; i++)
        size += strlen(entries[i].text) + 1;
    char *copies = sg_pool_alloc(&schema->pool, size, 1);
    if (copies && SG_POOL_NEW(&schema->pool, *texts, n_entries))
        for (*count = 0; *count < n_entries; copies = stpcpy(copies, entries[(*count)++].text) + 1)
            (*texts)[*count] = copies;
    free(entries);
    return schema->pool.failed ? sg_fail_memory(err) : SG_OK;
}

/* The small set has no counts, so its numbers share their rows evenly. */
static sg_status list_categories(const subject *s, uint64_t min_count, sg_schema *schema, sg_feature *feature,
                                 sg_error *err)
{
    const sg_dictionary *words = &s->tally->words;
    size_t n_small = sg_small_set_count(&s->tally->small);
    uint64_t n_rows = s->tally->extent.count;
    sg_dictionary all = {0};
    bool ok = true;
    for (size_t i = 0; n_small && ok && i < words->count; i++) {
        const sg_word *word = &words->words[i];
        n_rows -=
            word->kind == SG_CELL_NUMBER || word->kind == SG_CELL_DATE ? SG_MIN(word->count, n_rows) : 0;
        ok = sg_tally_word(&all, sg_word_text(words, word), word->kind, word->count, 0);
    }
    for (int i = 0; n_small && ok && i < SG_SMALL_LIMIT; i++) {
        char spelled[SG_CELL_NUMBER_SIZE];
        if (s->tally->small.bits[i / 64] >> i % 64 & 1)
            ok = sg_tally_word(&all, sg_cell_spell(i, spelled), SG_CELL_NUMBER, n_rows / n_small, 0);
    }
    sg_status rc = ok ? list_words(n_small ? &all : words, min_count, SG_MAX_CATEGORIES, false, schema,
                                   &feature->categories, &feature->n_categories, err)
                      : sg_fail_memory(err);
    sg_dictionary_release(&all);
    return rc;
}

static sg_status decide_feature(const sg_profile *profile, const sg_tally *tally, uint64_t min_category_rows,
                                sg_schema *schema, sg_feature *feature, bool *varies, sg_error *err)
{
    subject s = examine(profile, tally, feature->name, false);
    if (is_categorical(&s)) {
        feature->kind = SG_FEATURE_CATEGORY;
        SG_TRY(check_for_totals(&s, err));
        SG_TRY(list_categories(&s, min_category_rows, schema, feature, err));
        *varies |= feature->n_categories &&
                   (tally->words.count != 1 || tally->words.words[0].count < profile->n_rows);
        return SG_OK;
    }
    SG_TRY(check_amounts(&s, false, err));
    sg_extent extent = tally->extent;
    feature->kind = tally->n_dates ? SG_FEATURE_DATE : SG_FEATURE_NUMBER;
    feature->offset = tally->n_dates && !tally->fine_dates ? 0 : offset_for(extent);
    *varies |=
        extent.count && (extent.min < extent.max || extent.count < profile->n_rows || feature->offset != 0);
    return SG_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const sg_feature *)a)->name, ((const sg_feature *)b)->name);
}

size_t sg_profile_column_of(const sg_profile *profile, const sg_schema *schema, size_t feature)
{
    if (profile->keyed && profile->names.count)
        return (size_t)SG_MAX(sg_names_find(&profile->names, sg_string_of(schema->features[feature].name)),
                              0);
    return feature + schema->index_base;
}

static sg_status decide_dense(const sg_profile *profile, uint64_t min_category_rows, sg_schema *schema,
                              bool *varies, sg_error *err)
{
    schema->named = profile->names.count;
    for (size_t i = 0; i < profile->names.count; i++)
        if (!(schema->features[i].name = sg_pool_text(&schema->pool, sg_names_at(&profile->names, i))))
            return sg_fail_memory(err);
    if (profile->keyed)
        qsort(schema->features, schema->n_features, sizeof *schema->features, compare_names);
    for (size_t i = 0; i < schema->n_features; i++)
        SG_TRY(decide_feature(profile, &profile->columns[sg_profile_column_of(profile, schema, i)],
                              min_category_rows, schema, &schema->features[i], varies, err));
    return SG_OK;
}

static void decide_sparse(const sg_profile *profile, sg_schema *schema, bool *varies)
{
    for (size_t i = 0; i < schema->n_features; i++) {
        sg_extent extent = profile->extents[i + schema->index_base];
        bool full = extent.count == profile->n_rows;
        schema->features[i].offset = full || profile->absent_missing ? offset_for(extent) : 0;
        *varies |= extent.count && (extent.min < extent.max || !full || schema->features[i].offset != 0);
    }
}

/* "Good" or "good." beside "good" is far likelier a slip than a class. */
static sg_status check_spellings(const subject *s, sg_error *err)
{
    const sg_dictionary *words = &s->tally->words;
    sg_dictionary folded = {0};
    sg_buf scratch = {0};
    sg_status rc = SG_OK;
    for (size_t i = 0; i < words->count && rc == SG_OK; i++) {
        sg_string text = sg_text_normalize(sg_word_text(words, &words->words[i]), true, &scratch);
        text.size -= text.size && text.data[text.size - 1] == '.';
        sg_word *seen = sg_dictionary_add(&folded, text);
        if (!seen || scratch.failed) {
            rc = sg_fail_memory(err);
        } else if (seen->count++ && seen->size > 1) {
            const sg_word *a = &words->words[i], *b = &words->words[seen->place];
            rc = fail_at(s, a->count < b->count ? a : b,
                         "differs from another class only in case or a final point", true, err);
        } else {
            seen->place = i;
        }
    }
    sg_dictionary_release(&folded);
    sg_buf_release(&scratch);
    return rc;
}

static bool all_whole(const sg_dictionary *words)
{
    for (const sg_word *word = words->words; word && word < words->words + words->count; word++) {
        sg_string text = sg_word_text(words, word);
        if (strspn(text.data, "-0123456789") != text.size)
            return false;
    }
    return true;
}

/* Whether a label of numbers means classes. */
static sg_status decide_numeric_label(const subject *s, sg_label_use use, bool *classes, sg_error *err)
{
    const sg_tally *tally = s->tally;
    const sg_word *placeholder = s->counts.first[SG_CELL_PLACEHOLDER];
    size_t n_values = tally->overflowed ? SIZE_MAX : tally->words.count;
    SG_TRY(check_amounts(s, true, err));
    if (placeholder)
        return fail_at(s, placeholder, "stands for a missing label", true, err);
    *classes = use == SG_LABEL_CLASS || (use != SG_LABEL_NUMBER && n_values == 2);
    if (use == SG_LABEL_AUTO && n_values > 2 && n_values <= MOST_UNCLEAR_CLASSES && all_whole(&tally->words))
        return sg_fail(err, SG_EINVAL,
                       "the %s has %zu distinct whole numbers, which could be classes or amounts; "
                       "give --head multiclass or --head regression",
                       s->name.text, n_values);
    return SG_OK;
}

static sg_status decide_label(const sg_profile *profile, sg_label_use use, sg_schema *schema, sg_error *err)
{
    const sg_tally *tally = &profile->label;
    subject s = examine(profile, tally, sg_names_at(&profile->labels, 0), true);
    bool classes = is_categorical(&s) || (!tally->extent.count && use == SG_LABEL_CLASS);
    if (!classes)
        SG_TRY(decide_numeric_label(&s, use, &classes, err));
    else if (use == SG_LABEL_NUMBER && (has_text(&s.counts) || s.counts.first[SG_CELL_PLACEHOLDER]))
        return sg_fail(err, SG_ETYPE, "%s: the %s holds text, but this head needs numbers",
                       sg_profile_place(profile, tally->words.words[0].place).text, s.name.text);
    if (use != SG_LABEL_DESCRIBE && !tally->overflowed && tally->words.count == 1)
        return sg_fail(err, SG_EINVAL, "there is nothing to learn: the %s has a single %s, '%s'", s.name.text,
                       use == SG_LABEL_NUMBER ? "value" : "class",
                       SG_SHOW(sg_word_text(&tally->words, tally->words.words)));
    if (!classes || use == SG_LABEL_NUMBER)
        return SG_OK;
    if (tally->overflowed || tally->words.count > SG_MAX_LABEL_CLASSES)
        return sg_fail(err, SG_ELIMIT, "the %s has more than the limit of %d classes", s.name.text,
                       SG_MAX_LABEL_CLASSES);
    SG_TRY(check_for_totals(&s, err));
    if (!tally->categorical)
        SG_TRY(check_spellings(&s, err));
    return list_words(&tally->words, 0, SG_MAX_LABEL_CLASSES, true, schema, &schema->classes,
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

sg_status sg_profile_check_queries(const sg_profile *profile, sg_error *err)
{
    const sg_word *first = NULL;
    for (size_t i = 0; i < profile->queries.count; i++)
        if (profile->queries.words[i].count > 1 && (!first || profile->queries.words[i].place < first->place))
            first = &profile->queries.words[i];
    return first ? sg_fail(err, SG_EINVAL,
                           "%s: this query comes back later, or in another file; sort by the query column, "
                           "and keep each query in one file",
                           sg_profile_place(profile, first->place).text)
                 : SG_OK;
}

/* Such values all become the same infinity, so whatever told them apart is lost. */
static sg_status check_range(const sg_profile *profile, const sg_schema *schema, size_t index, sg_error *err)
{
    const sg_feature *feature = &schema->features[index];
    size_t column = sg_profile_column_of(profile, schema, index);
    sg_extent extent = profile->sparse ? profile->extents[column] : profile->columns[column].extent;
    bool has_zeros = profile->sparse && !profile->absent_missing && extent.count < profile->n_rows;
    if (feature->kind != SG_FEATURE_NUMBER || !extent.count || has_zeros || extent.min != extent.max ||
        !isinf(extent.min))
        return SG_OK;
    return sg_fail(
        err, SG_ERANGE,
        "column '%s': every value is infinite or beyond the range of float32, 3.4e38, so none can be "
        "told from another; scale the column down, take its logarithm, or %s",
        SG_SHOW_NAME(feature->name), profile->sparse ? "remove it" : "give it to --ignore");
}

static sg_status decide(const sg_profile *profile, sg_label_use use, uint64_t min_category_rows,
                        sg_schema *schema, sg_error *err)
{
    SG_TRY(name_sides(profile, schema, err));
    if (use != SG_LABEL_DESCRIBE)
        SG_TRY(sg_profile_check_queries(profile, err));
    schema->absent_value = profile->absent_missing ? NAN : 0;
    bool varies = use == SG_LABEL_DESCRIBE;
    if (schema->n_labels == 1)
        SG_TRY(decide_label(profile, use, schema, err));
    if (profile->sparse)
        decide_sparse(profile, schema, &varies);
    else
        SG_TRY(decide_dense(profile, min_category_rows, schema, &varies, err));
    for (size_t i = 0; use != SG_LABEL_DESCRIBE && i < schema->n_features; i++)
        SG_TRY(check_range(profile, schema, i, err));
    if (!varies)
        return sg_fail(err, SG_EINVAL,
                       "there is nothing to learn from: no usable column, since each is constant, "
                       "empty, or holds only rare categories");
    return sg_schema_index(schema, err);
}

sg_status sg_profile_decide(const sg_profile *profile, sg_label_use label_use, uint64_t min_category_rows,
                            sg_schema **out, sg_error *err)
{
    *out = NULL;
    if (!profile->n_rows)
        return sg_fail(err, SG_EINVAL, "there is nothing to learn from: the data has no rows");
    if (!profile->labels.count && label_use != SG_LABEL_DESCRIBE)
        return sg_fail(err, SG_EUSAGE, "the data has no labels; name their column with --label");
    bool has_base = profile->sparse && profile->index_base != SG_BASE_NONE;
    bool has_zero = has_base && profile->n_columns && profile->extents[0].count;
    unsigned base = has_base && (profile->index_base == SG_BASE_UNKNOWN ? !has_zero : profile->index_base);
    if (base && has_zero)
        return sg_fail(err, SG_ERANGE, "the data has the index 0, so --index-base cannot be 1");
    if (profile->n_columns <= base)
        return sg_fail(err, SG_EINVAL, "there is nothing to learn from: no usable column besides the label");
    if (profile->n_columns - base > SG_MAX_FEATURES)
        return sg_fail(err, SG_ELIMIT, "the data has more than the limit of %d features", SG_MAX_FEATURES);
    sg_schema *schema;
    SG_TRY(sg_schema_new(profile->n_columns - base, &schema, err));
    schema->has_index_base = has_base;
    schema->index_base = base;
    sg_status rc = decide(profile, label_use, min_category_rows, schema, err);
    if (rc == SG_OK)
        *out = schema;
    else
        sg_schema_free(schema);
    return rc;
}

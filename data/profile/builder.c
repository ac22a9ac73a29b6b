/* Sums up loaded rows as a profile. */
#include "data/profile/builder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "data/formats/format.h"
#include "data/io/totals_row.h"
#include "data/rows/rows.h"

typedef struct {
    float *min, *max;
    uint32_t *count;
} lanes;

/* Neighbouring features that lie side by side in each row. Four rows at a time spare most of the stores. */
static void measure_run(const float *values, size_t stride, size_t n_rows, size_t width, lanes to)
{
    size_t row = 0;
    for (; row + 4 <= n_rows; row += 4) {
        const float *at = values + row * stride;
#pragma omp simd
        for (size_t i = 0; i < width; i++) {
            float a = at[i], b = at[i + stride], c = at[i + 2 * stride], d = at[i + 3 * stride];
            float min = to.min[i], max = to.max[i];
            min = a < min ? a : min, max = a > max ? a : max;
            min = b < min ? b : min, max = b > max ? b : max;
            min = c < min ? c : min, max = c > max ? c : max;
            min = d < min ? d : min, max = d > max ? d : max;
            to.min[i] = min;
            to.max[i] = max;
            to.count[i] += (uint32_t)(!isnan(a) + !isnan(b) + !isnan(c) + !isnan(d));
        }
    }
    for (; row < n_rows; row++) {
        for (size_t i = 0; i < width; i++) {
            float value = values[row * stride + i];
            to.min[i] = value < to.min[i] ? value : to.min[i];
            to.max[i] = value > to.max[i] ? value : to.max[i];
            to.count[i] += !isnan(value);
        }
    }
}

static void measure_chunk(sg_profile *profile, const sg_chunk *chunk, lanes sums)
{
    const sg_column_view *views = chunk->columns;
    size_t n_features = profile->n_columns;
    for (size_t i = 0; i < n_features; i++)
        sums.min[i] = INFINITY, sums.max[i] = -INFINITY, sums.count[i] = 0;
    for (size_t first = 0, end; first < n_features; first = end) {
        for (end = first + 1; end < n_features && views[end].values == views[end - 1].values + 1 &&
                              views[end].stride == views[first].stride;)
            end++;
        if (end > first + 1 || !profile->columns[first].categorical)
            measure_run(views[first].values, views[first].stride, chunk->n_rows, end - first,
                        (lanes){sums.min + first, sums.max + first, sums.count + first});
    }
    for (size_t i = 0; i < n_features; i++) {
        sg_extent *extent = &profile->columns[i].extent;
        *extent = sg_extent_join(*extent, (sg_extent){sums.count[i], sums.min[i] + 0.0F, sums.max[i] + 0.0F});
    }
}

static int kind_of(const sg_word *word, sg_string text)
{
    if (word->kind != SG_CELL_TEXT)
        return word->kind;
    if (sg_cell_is_truth(text))
        return sg_text_among(text, "true") ? SG_WORD_TRUE : SG_WORD_FALSE;
    return sg_text_means_total(text) ? SG_WORD_TOTAL : SG_CELL_TEXT;
}

static bool profile_words(sg_column_profile *stats, const sg_rows *rows, ptrdiff_t column, uint64_t shard)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    const sg_column *state = &rows->columns[column];
    sg_buf scratch = {0};
    bool ok = true;
    stats->categorical = rule->categorical;
    stats->overflowed = !rule->categorical && (state->overflowed || rule->stored == SG_VIEWED);
    stats->has_amounts = !rule->categorical && (stats->overflowed || state->n_spelled);
    stats->small = state->small;
    stats->small.place |= shard << SG_PLACE_LINE_BITS;
    stats->n_dates = state->n_dates;
    stats->shows = state->shows;
    stats->position = (uint64_t)SG_MAX(column, 0);
    stats->seed = sg_column_seed(rows, column, &scratch);
    sg_precision_join(&stats->precision, &state->precision);
    for (int i = 0, any = sg_small_set_count(&state->small) > 0; any && i < SG_SMALL_LIMIT; i++)
        if (sg_small_set_has(&state->small, i))
            sg_precision_add(&stats->precision, (sg_amount){i});
    for (const sg_word *word = state->words.words;
         ok && word && word < state->words.words + state->words.count; word++) {
        if (word->kind == SG_CELL_MISSING)
            continue;
        sg_string text = sg_column_spelling(rows, column, word, &scratch);
        uint64_t hash = sg_hash(stats->seed, sg_bytes_of_string(text));
        int kind = kind_of(word, text);
        ok = sg_word_counts_add(&stats->words, (sg_word_count){hash, word->count, (unsigned)kind}) &&
             sg_column_profile_note_first(
                 stats, kind, (sg_word_example){hash, shard << SG_PLACE_LINE_BITS | word->place, true});
    }
    ok &= !scratch.failed;
    sg_buf_release(&scratch);
    return ok;
}

static sg_status profile_dense(sg_profile *profile, const sg_rows *rows, sg_error *err)
{
    const sg_binding *binding = rows->binding;
    const sg_names *names = &rows->source->names;
    if (!(profile->columns = calloc(binding->n_features + 1, sizeof *profile->columns)))
        return sg_fail_memory(err);
    profile->n_columns = binding->n_features;
    for (size_t i = 0; i < binding->n_rules; i++) {
        const sg_column_rule *rule = &binding->rules[i];
        sg_string name = sg_string_of(names->count ? sg_names_at(names, i) : "");
        if (rule->role == SG_ROLE_NONE && !sg_count_word(&profile->ignored, name, !rule->taken, 1, 0))
            return sg_fail_memory(err);
        if (rule->role != SG_ROLE_FEATURE)
            continue;
        if (names->count)
            SG_TRY(sg_names_add(&profile->names, name, err));
        if (!profile_words(&profile->columns[rule->feature], rows, (ptrdiff_t)i, profile->first_shard))
            return sg_fail_memory(err);
    }
    sg_pool pool = {0};
    lanes sums;
    SG_POOL_NEW(&pool, sums.min, profile->n_columns);
    SG_POOL_NEW(&pool, sums.max, profile->n_columns);
    SG_POOL_NEW(&pool, sums.count, profile->n_columns);
    sg_status rc = pool.failed ? sg_fail_memory(err) : SG_OK;
    for (size_t i = 0; i < rows->n_pieces && rc == SG_OK; i++)
        measure_chunk(profile, sg_rows_chunk(rows, i), sums);
    sg_pool_release(&pool);
    return rc;
}

static sg_status profile_sparse(sg_profile *profile, const sg_rows *rows, sg_error *err)
{
    const sg_source *source = rows->source;
    size_t n_indices = source->format->load ? source->layout.n_columns : 0;
    for (size_t c = 0; !source->format->load && c < rows->n_pieces; c++) {
        const sg_chunk *chunk = sg_rows_chunk(rows, c);
        for (size_t i = 0; i < chunk->row_starts[chunk->n_rows]; i++)
            n_indices = SG_MAX(n_indices, (size_t)chunk->entry_features[i] + 1);
    }
    sg_extent *extents = profile->extents = calloc(n_indices + 1, sizeof *extents);
    if (!extents)
        return sg_fail_memory(err);
    profile->n_columns = n_indices;
    for (size_t i = 0; i < n_indices; i++)
        extents[i] = (sg_extent){0, INFINITY, -INFINITY};
    for (size_t c = 0; c < rows->n_pieces; c++) {
        const sg_chunk *chunk = sg_rows_chunk(rows, c);
        for (size_t i = 0, n_entries = chunk->row_starts[chunk->n_rows]; i < n_entries; i++) {
            sg_extent *extent = &extents[chunk->entry_features[i]];
            float value = chunk->entry_values[i] + 0.0F;
            extent->count += !isnan(value);
            extent->min = value < extent->min ? value : extent->min;
            extent->max = value > extent->max ? value : extent->max;
        }
    }
    profile->entry_flags = rows->entry_flags;
    if (rows->far_entries && !(profile->far_entries = calloc(n_indices + 1, sizeof *profile->far_entries)))
        return sg_fail_memory(err);
    for (size_t i = 0; rows->far_entries && i < SG_MIN(rows->n_far_entries, n_indices); i++)
        profile->far_entries[i] = rows->far_entries[i];
    const char *base = source->options.index_base;
    if (!source->format->load)
        profile->index_base = base ? base[0] == '1' : SG_BASE_UNKNOWN;
    return SG_OK;
}

static void measure_labels(sg_column_profile *stats, const sg_rows *rows)
{
    uint64_t count = 0;
    double min = INFINITY, max = -INFINITY;
    const sg_column *column = &rows->columns[rows->binding->label];
    for (size_t i = 0; !column->overflowed && i < column->words.count; i++) {
        double value = column->words.words[i].value;
        count += isnan(value) ? 0 : column->words.words[i].count;
        min = value < min ? value : min;
        max = value > max ? value : max;
    }
    for (size_t c = 0; column->overflowed && c < rows->n_pieces; c++) {
        const sg_chunk *chunk = sg_rows_chunk(rows, c);
        for (const double *label = chunk->labels; label < chunk->labels + chunk->n_rows; label++) {
            count += !isnan(*label);
            min = *label < min ? *label : min;
            max = *label > max ? *label : max;
        }
    }
    stats->extent = (sg_extent){count, (float)min + 0.0F, (float)max + 0.0F};
    if (count) {
        sg_precision_add(&stats->precision, (sg_amount){min});
        sg_precision_add(&stats->precision, (sg_amount){max});
    }
}

/* Its name, else its position. An array has the name that is given for it. */
static const char *side_name(const sg_source *source, ptrdiff_t column, const char *given, sg_phrase *scratch)
{
    snprintf(scratch->text, sizeof scratch->text, "%td", column);
    return column < 0            ? given
           : source->names.count ? sg_names_at(&source->names, (size_t)column)
                                 : scratch->text;
}

static bool name_side(char **out, const sg_source *source, ptrdiff_t column, const char *given)
{
    sg_phrase scratch;
    return column == SG_NO_COLUMN || (*out = strdup(side_name(source, column, given ? given : "", &scratch)));
}

static sg_status profile_labels(sg_profile *profile, const sg_rows *rows, sg_error *err)
{
    const sg_binding *binding = rows->binding;
    for (size_t i = 0; i < binding->n_labels; i++) {
        ptrdiff_t column = binding->label;
        for (ptrdiff_t c = 0; i && c < (ptrdiff_t)binding->n_rules; c++)
            column = binding->rules[c].role == SG_ROLE_LABEL && binding->rules[c].feature == i ? c : column;
        char role[32];
        sg_phrase scratch;
        snprintf(role, sizeof role, binding->n_labels > 1 ? "label%zu" : "label", i);
        SG_TRY(sg_names_add(&profile->labels, sg_string_of(side_name(rows->source, column, role, &scratch)),
                            err));
    }
    if (binding->n_labels != 1)
        return SG_OK;
    measure_labels(&profile->label, rows);
    return profile_words(&profile->label, rows, binding->label, profile->first_shard) ? SG_OK
                                                                                      : sg_fail_memory(err);
}

static bool name_files(sg_profile *profile, const sg_rows *rows)
{
    bool ok = true;
    for (uint64_t i = 0; ok && i < SG_MAX(rows->n_bundled, 1); i++)
        ok = sg_count_word(&profile->files,
                           sg_string_of(sg_source_place(i ? rows->bundled[i] : rows->source).text), 0, 1,
                           profile->first_shard << SG_PLACE_LINE_BITS | i << SG_BUNDLE_LINE_BITS);
    return ok;
}

static sg_status profile_rows(sg_profile *profile, const sg_rows *rows, uint32_t shard_index, sg_error *err)
{
    const sg_source *source = rows->source;
    const sg_binding *binding = rows->binding;
    profile->n_rows = rows->n_rows;
    profile->first_shard = shard_index;
    profile->sparse = source->format->sparse;
    profile->keyed = source->format->keyed;
    profile->absent_missing = sg_data_option_is(source->options.absent, "missing");
    profile->index_base = SG_BASE_NONE;
    if (!name_files(profile, rows) ||
        !name_side(&profile->side_names[0], source, binding->weight, source->options.weight) ||
        !name_side(&profile->side_names[1], source, binding->query, source->options.query) ||
        !name_side(&profile->side_names[2], source, binding->offset, source->options.offset))
        return sg_fail_memory(err);
    SG_TRY(sg_data_options_copy(&profile->options, &source->options, err));
    SG_TRY(profile_labels(profile, rows, err));
    return profile->sparse ? profile_sparse(profile, rows, err) : profile_dense(profile, rows, err);
}

sg_status sg_profile_add(sg_profile *profile, const sg_rows *rows, uint32_t shard_index, sg_error *err)
{
    if (rows->binding->schema)
        return sg_fail(err, SG_EINVAL, "only rows that have no schema yet can be profiled");
    if (!rows->n_rows)
        return SG_OK;
    sg_profile *own;
    SG_TRY(sg_profile_new(&own, err));
    return sg_profile_absorb(profile, own, profile_rows(own, rows, shard_index, err), err);
}

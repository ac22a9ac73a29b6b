/* The entries of sparse rows. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "data/rows/rows.h"

static inline void push(sg_buf *buf, const void *word)
{
    if (buf->size + 4 < buf->capacity) {
        memcpy(buf->data + buf->size, word, 4);
        buf->size += 4;
    } else {
        sg_buf_put(buf, word, 4);
    }
}

static inline void append(sg_rows *rows, uint32_t feature, double value)
{
    float stored = (float)value;
    push(&rows->entry_features, &feature);
    push(&rows->entry_values, &stored);
}

static void note_precision(sg_rows *rows, size_t index, sg_amount value)
{
    double size = fabs(value.high);
    bool far = size >= 0x1p24 || (size < FLT_MIN && size > 0);
    if (far || (!sg_may_merge(rows->entry_flags) && size != (int32_t)fmin(size, 0x1p24)))
        rows->entry_flags |= sg_precision_flags(value) & SG_MAY_MERGE;
    if (!far)
        return;
    if (index >= rows->n_far_entries) {
        if (!SG_GROW(rows->far_entries, rows->far_capacity, index + 1)) {
            sg_rows_fail_memory(rows);
            return;
        }
        memset(rows->far_entries + rows->n_far_entries, 0,
               (index + 1 - rows->n_far_entries) * sizeof *rows->far_entries);
        rows->n_far_entries = index + 1;
    }
    sg_precision_add(&rows->far_entries[index], value);
}

void sg_rows_put_exact_entry(sg_rows *rows, size_t row, uint64_t index, sg_amount value)
{
    const sg_binding *binding = rows->binding;
    if (index < binding->index_base) {
        sg_rows_fail(
            rows, row, SG_NO_COLUMN, SG_ERANGE,
            "index 0, though the model counts features from 1; give --index-base 0 if this file counts "
            "from 0, and train with it if the training data did too");
        return;
    }
    index -= binding->index_base;
    if (binding->schema && index >= binding->n_features)
        return; /* Training never saw it. */
    if (index > SG_MAX_FEATURES) {
        sg_rows_fail(rows, row, SG_NO_COLUMN, SG_ELIMIT, "index %" PRIu64 " is past the limit of %d features",
                     index, SG_MAX_FEATURES);
        return;
    }
    double stored = value.high;
    if (binding->rule_of_feature && binding->rule_of_feature[index])
        stored = sg_column_number(rows, row, binding->rule_of_feature[index] - 1, value);
    else if (rows->notation.n_na_numbers && sg_cell_is_na_number(&rows->notation, value))
        stored = NAN;
    else if (!binding->schema)
        note_precision(rows, index, value);
    else if (rows->distinct)
        sg_rows_sample(rows, row, index, value);
    else if (binding->has_cuts)
        stored = sg_feature_store(&binding->schema->features[index], value);
    if (!rows->distinct)
        append(rows, (uint32_t)index, stored);
}

static int compare_features(const void *a, const void *b)
{
    return SG_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The features in rising order: as they are, or in the scratch buffer. */
static const uint32_t *sorted(sg_rows *rows, const uint32_t *features, size_t count)
{
    bool rising = true;
    for (size_t i = 1; i < count; i++)
        rising &= features[i - 1] < features[i];
    if (rising)
        return features;
    rows->scratch.size = 0;
    sg_buf_put(&rows->scratch, features, count * sizeof *features);
    if (rows->scratch.failed)
        return features;
    qsort(rows->scratch.data, count, sizeof *features, compare_features);
    return (const uint32_t *)rows->scratch.data;
}

void sg_rows_check_entries(sg_rows *rows, size_t row, const uint32_t *features, size_t count)
{
    const uint32_t *in_order = sorted(rows, features, count);
    for (size_t i = 1; in_order != features && i < count; i++)
        if (in_order[i - 1] == in_order[i])
            sg_rows_fail(rows, row, SG_NO_COLUMN, SG_EINVAL, "index %" PRIu32 " is there twice",
                         in_order[i] + rows->binding->index_base);
}

/* Where a feature has an offset or categories, a zero is not stored as zero, so it must be an entry. */
static void add_special_zeros(sg_rows *rows, size_t row, size_t first, size_t count)
{
    const sg_binding *binding = rows->binding;
    for (size_t i = first; i < first + count; i++) {
        uint32_t rule = binding->rule_of_feature[((const uint32_t *)rows->entry_features.data)[i]];
        if (rule)
            rows->columns[rule - 1].in_row = true;
    }
    for (ptrdiff_t i = 0; i < (ptrdiff_t)binding->n_rules; i++) {
        if (!rows->columns[i].in_row)
            append(rows, binding->rules[i].feature, sg_column_number(rows, row, i, (sg_amount){0}));
        rows->columns[i].in_row = false;
    }
}

void sg_rows_end_entries(sg_rows *rows, size_t row)
{
    if (rows->entry_features.failed || rows->entry_values.failed)
        sg_rows_fail_memory(rows);
    if (rows->status != SG_OK)
        return;
    uint64_t *starts = rows->open->row_starts + rows->open->chunk.n_rows + row;
    size_t count = rows->entry_features.size / sizeof(uint32_t) - starts[0];
    if (count)
        sg_rows_check_entries(rows, row, (const uint32_t *)rows->entry_features.data + starts[0], count);
    if (rows->binding->rule_of_feature && rows->binding->schema->absent_value == 0)
        add_special_zeros(rows, row, starts[0], count);
    starts[1] = rows->entry_features.size / sizeof(uint32_t);
}

/* The scalar and tensor sums: rows are added to the slots of their keys, and written in order of key. */
#include "common/stats/keyed.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/system.h"

enum { PREFETCH_AHEAD = 24, INDEX_BYTES_PER_SLOT = 24 };

void sg_keyed_config_write(const sg_keyed_config *config, sg_buf *out)
{
    sg_row_layout_write(&config->layout, out);
    sg_buf_uint(out, config->fraction_bits);
}

sg_status sg_keyed_config_read(sg_bytes bytes, sg_keyed_config *config, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    config->layout = sg_row_layout_read(&in);
    config->fraction_bits = sg_cursor_uint(&in);
    return sg_cursor_finish(&in, "accumulator settings", err);
}

static void set_layout(sg_keyed_traits *traits, const sg_row_layout *layout)
{
    traits->layout = *layout;
    for (int i = 0; i < SG_VALUE_COLUMNS; i++)
        traits->widths[i] = sg_shape_count(&layout->shapes[i]);
}

static sg_status create(sg_kind kind, sg_bytes bytes, uint64_t seed, void **out, sg_error *err)
{
    sg_keyed_config config;
    SG_TRY(sg_keyed_config_read(bytes, &config, err));
    SG_TRY(sg_row_layout_check(&config.layout, kind, err));
    if (config.fraction_bits > SG_MAX_FRACTION_BITS)
        return sg_fail(err, SG_ERANGE, "fixed point has 1 to %d fraction bits", SG_MAX_FRACTION_BITS);
    sg_keyed *self = *out = calloc(1, sizeof *self);
    SG_TRY(sg_memory_status(self, err));
    self->n_refs = 1;
    self->traits.ranges[SG_PARTITION] = self->traits.ranges[SG_DIMENSION] =
        (sg_id_range){INT32_MAX, INT32_MIN};
    set_layout(&self->traits, &config.layout);
    self->traits_before = self->traits;
    self->scale = config.fraction_bits ? ldexp(1, (int)config.fraction_bits) : 0;
    size_t n_cells = kind == SG_KIND_SCALAR ? 2 : self->traits.widths[0] + self->traits.widths[1];
    size_t cell_bytes = n_cells * (self->scale ? sizeof(__int128) : sizeof(double));
    self->table = (sg_slots){.slot_bytes = sizeof(sg_slot_key) + SG_ROUND_UP(cell_bytes, 16), .seed = seed};
    return SG_OK;
}

static sg_status create_scalar(sg_bytes config, uint64_t seed, void **out, sg_error *err)
{
    return create(SG_KIND_SCALAR, config, seed, out, err);
}

static sg_status create_tensor(sg_bytes config, uint64_t seed, void **out, sg_error *err)
{
    return create(SG_KIND_TENSOR, config, seed, out, err);
}

void sg_keyed_unref(void *sum)
{
    sg_keyed *self = sum;
    if (--self->n_refs)
        return;
    if (self->filling)
        sg_keyed_stop_filling(self);
    sg_slots_release(&self->table);
    free(self->found);
    free(self);
}

static __int128 fixed_at(const uint8_t *values, size_t index)
{
    __int128 value;
    memcpy(&value, values + index * sizeof value, sizeof value);
    return value;
}

static sg_status check_layout(sg_keyed *self, const sg_encoded_rows *rows, sg_error *err)
{
    char got[SG_SHAPE_TEXT_SIZE], wanted[SG_SHAPE_TEXT_SIZE];
    const sg_shape *shapes = self->traits.layout.shapes;
    bool is_scalar = !shapes[SG_GRADIENTS].rank;
    if (is_scalar && (!rows->count || !self->table.count) &&
        sg_row_layout_check(&rows->layout, SG_KIND_SCALAR, NULL) == SG_OK) {
        if (rows->count)
            set_layout(&self->traits, &rows->layout);
        return SG_OK;
    }
    for (int i = 0; i < SG_VALUE_COLUMNS; i++) {
        if (sg_shape_equal(&rows->layout.shapes[i], &shapes[i]))
            continue;
        if (i == SG_HESSIANS && !self->traits.widths[i])
            return sg_fail(err, SG_ESHAPE, "these rows have hessians, and %s",
                           is_scalar ? "its others have none" : "it was created without a hessian shape");
        if (i == SG_HESSIANS && sg_shape_equal(&rows->layout.shapes[i], &SG_NO_HESSIAN))
            return sg_fail(err, SG_ESHAPE, "these rows have no hessians, and %s",
                           is_scalar ? "its others have" : "it was created with a hessian shape");
        return sg_fail(err, SG_ESHAPE, "a %s has the shape %s, not %s", i ? "hessian" : "gradient",
                       sg_shape_text(&shapes[i], wanted), sg_shape_text(&rows->layout.shapes[i], got));
    }
    return SG_OK;
}

static sg_status check_values(sg_keyed *self, const sg_encoded_rows *rows, sg_error *err)
{
    bool is_fixed = rows->value_type == SG_VALUES_FIXED128;
    if (!self->scale)
        return is_fixed ? sg_fail(err, SG_ETYPE, "its sums are not fixed-point") : SG_OK;
    double magnitude = 0;
    for (int column = 0; column < SG_VALUE_COLUMNS; column++)
        for (size_t i = 0; i < rows->count * self->traits.widths[column]; i++)
            magnitude += fabs(is_fixed ? (double)fixed_at(rows->values[column], i)
                                       : sg_value_get(rows->values[column], rows->value_type, i));
    self->traits.magnitude += is_fixed ? magnitude : magnitude * self->scale;
    if (!(self->traits.magnitude < 0x1p126))
        return sg_fail(err, SG_ERANGE,
                       "fixed-point terms must be finite, and their sizes add up to under %.3g",
                       0x1p126 / self->scale);
    return SG_OK;
}

static sg_status get_keys(const sg_encoded_rows *rows, size_t first, size_t count, sg_slot_key *keys,
                          sg_keyed_traits *traits, sg_error *err)
{
    int64_t ids[SG_ID_COLUMNS][SG_SLOT_BLOCK], feature_bits = 0;
    for (int i = 0; i < SG_ID_COLUMNS; i++)
        sg_ids_get(&rows->ids[i], first, count, ids[i]);
    for (int column = 0; column < SG_FEATURE; column++) {
        sg_id_range range = traits->ranges[column];
        for (size_t i = 0; i < (rows->ids[column].width ? count : 1); i++)
            range = (sg_id_range){SG_MIN(range.min, ids[column][i]), SG_MAX(range.max, ids[column][i])};
        if (range.min < INT32_MIN || range.max > INT32_MAX)
            return sg_fail(err, SG_ERANGE, "partition ids and dimensions must fit in 32 bits");
        traits->ranges[column] = range;
    }
    for (size_t i = 0; i < count; i++) {
        keys[i] =
            (sg_slot_key){(int32_t)ids[SG_PARTITION][i], (int32_t)ids[SG_DIMENSION][i], ids[SG_FEATURE][i]};
        feature_bits |= ids[SG_FEATURE][i];
    }
    traits->has_unsigned |= rows->has_unsigned_ids;
    *(rows->has_unsigned_ids ? &traits->has_huge : &traits->has_negative) |= feature_bits < 0;
    if (traits->has_huge && traits->has_negative)
        return sg_fail(err, SG_ERANGE,
                       "it cannot have both negative feature ids and those of 2^63 or more; send them all as "
                       "int64, or all as uint64");
    return SG_OK;
}

static sg_status prepare(void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    sg_keyed *self = sum;
    sg_encoded_rows rows;
    SG_TRY(sg_encoded_rows_open(partial, &rows, err));
    SG_TRY(check_layout(self, &rows, err));
    SG_TRY(check_values(self, &rows, err));
    if (!SG_GROW(self->found, self->found_capacity, self->n_found + rows.count))
        return sg_fail_memory(err);
    size_t max_slots = SG_MIN(budget.max_slots, SG_MAX_SLOTS);
    size_t affordable =
        self->table.count + budget.spare_bytes / (self->table.slot_bytes + INDEX_BYTES_PER_SLOT);
    for (size_t first = 0; first < rows.count; first += SG_SLOT_BLOCK) {
        sg_slot_key keys[SG_SLOT_BLOCK];
        size_t n = SG_MIN(SG_SLOT_BLOCK, rows.count - first);
        SG_TRY(get_keys(&rows, first, n, keys, &self->traits, err));
        sg_status rc = sg_slots_find(&self->table, keys, n, SG_MIN(max_slots, affordable),
                                     self->found + self->n_found, err);
        if (rc == SG_ELIMIT && affordable < max_slots)
            return sg_budget_check(budget, SIZE_MAX, err);
        if (rc == SG_ELIMIT)
            return sg_fail(err, rc, "it would have over %zu slots; flush it, or raise --stats-max-slots",
                           max_slots);
        SG_TRY(rc);
        self->n_found += n;
    }
    return SG_OK;
}

static void end_request(sg_keyed *self)
{
    enum { MAX_KEPT = 256 };
    self->n_found = self->n_merged = 0;
    self->count_before = self->table.count;
    self->traits_before = self->traits;
    if (self->found_capacity > SG_MAX(self->table.count, MAX_KEPT)) {
        free(self->found);
        self->found = NULL;
        self->found_capacity = 0;
    }
}

static void abandon(void *sum)
{
    sg_keyed *self = sum;
    sg_slots_truncate(&self->table, self->count_before);
    self->traits = self->traits_before;
    end_request(self);
}

/* Rounds to nearest. A double beyond 2^62 is whole already. */
static __int128 to_fixed(double scaled)
{
    return fabs(scaled) < 0x1p62 ? llrint(scaled) : (__int128)scaled;
}

static inline void add_row(const sg_keyed *self, const sg_encoded_rows *rows, size_t row, void *cells)
{
    size_t cell = 0;
    for (int column = 0; column < SG_VALUE_COLUMNS; column++) {
        const uint8_t *values = rows->values[column];
        for (size_t i = row * self->traits.widths[column]; i < (row + 1) * self->traits.widths[column];
             i++, cell++) {
            if (!self->scale)
                ((double *)cells)[cell] += sg_value_get(values, rows->value_type, i);
            else if (rows->value_type == SG_VALUES_FIXED128)
                ((__int128 *)cells)[cell] += fixed_at(values, i);
            else
                ((__int128 *)cells)[cell] +=
                    to_fixed(sg_value_get(values, rows->value_type, i) * self->scale);
        }
    }
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    sg_keyed *self = sum;
    sg_encoded_rows rows;
    SG_TRY(sg_encoded_rows_open(partial, &rows, err));
    if (rows.count)
        sg_keyed_save_slots(self, self->found + self->n_merged, rows.count);
    bool is_plain_pair =
        !self->scale && self->traits.widths[SG_GRADIENTS] == 1 && self->traits.widths[SG_HESSIANS] == 1;
    for (size_t row = 0, next = self->n_merged; row < rows.count; row++, next++) {
        if (row + PREFETCH_AHEAD < rows.count)
            __builtin_prefetch(sg_slot_cells(&self->table, self->found[next + PREFETCH_AHEAD]));
        double *cells = sg_slot_cells(&self->table, self->found[next]);
        if (is_plain_pair) {
            cells[0] += sg_value_get(rows.values[SG_GRADIENTS], rows.value_type, row);
            cells[1] += sg_value_get(rows.values[SG_HESSIANS], rows.value_type, row);
        } else {
            add_row(self, &rows, row, cells);
        }
    }
    self->n_merged += rows.count;
    if (self->n_merged == self->n_found)
        end_request(self);
    return SG_OK;
}

static sg_status overwrite(void *sum, sg_bytes partial, sg_error *err)
{
    sg_keyed *self = sum;
    double magnitude = self->traits.magnitude; /* Less that of the old values, it joins that of the new. */
    self->traits.magnitude = 0;
    SG_TRY(prepare(sum, partial, SG_UNLIMITED_BUDGET, err));
    for (size_t row = 0; row < self->n_found; row++) {
        void *cells = sg_slot_cells(&self->table, self->found[row]);
        for (size_t i = 0; self->scale && i < self->traits.widths[0] + self->traits.widths[1]; i++)
            magnitude -= fabs((double)fixed_at(cells, i));
        memset(cells, 0, self->table.slot_bytes - sizeof(sg_slot_key));
    }
    self->traits.magnitude += fmax(magnitude, 0);
    return merge(sum, partial, err);
}

static inline void write_cells(const sg_keyed *self, const void *cells, const sg_encoded_rows *rows,
                               size_t row)
{
    size_t cell = 0;
    for (int column = 0; column < SG_VALUE_COLUMNS; column++) {
        uint8_t *values = rows->values[column];
        for (size_t i = row * self->traits.widths[column]; i < (row + 1) * self->traits.widths[column];
             i++, cell++) {
            if (rows->value_type == SG_VALUES_FIXED128) {
                memcpy(values + i * sizeof(__int128), (const __int128 *)cells + cell, sizeof(__int128));
                continue;
            }
            double value = self->scale ? (double)((const __int128 *)cells)[cell] / self->scale
                                       : ((const double *)cells)[cell];
            memcpy(values + i * sizeof value, &value, sizeof value);
        }
    }
}

/* `order` NULL is the order of arrival. */
static void write_slots(const sg_keyed *self, const sg_slots *table, const uint64_t *order,
                        const sg_encoded_rows *rows)
{
    for (size_t first = 0; first < rows->count; first += SG_SLOT_BLOCK) {
        int64_t ids[SG_ID_COLUMNS][SG_SLOT_BLOCK];
        size_t n = SG_MIN(SG_SLOT_BLOCK, rows->count - first);
        for (size_t i = 0, row = first; i < n; i++, row++) {
            if (order && row + PREFETCH_AHEAD < rows->count)
                __builtin_prefetch(sg_slot_at(table, order[row + PREFETCH_AHEAD]));
            const sg_slot_key *key = sg_slot_at(table, order ? order[row] : row);
            ids[SG_PARTITION][i] = key->partition;
            ids[SG_DIMENSION][i] = key->dimension;
            ids[SG_FEATURE][i] = key->feature;
            write_cells(self, key + 1, rows, row);
        }
        for (int i = 0; i < SG_ID_COLUMNS; i++)
            sg_ids_set(&rows->ids[i], first, n, ids[i]);
    }
}

static void write_table(const sg_keyed *self, const sg_slots *table, sg_sum_form form, sg_buf *partial)
{
    SG_SCOPED(sg_pool) pool = {0};
    sg_encoded_rows rows = {table->count, self->traits.layout,
                            form == SG_FOR_STORAGE && self->scale ? SG_VALUES_FIXED128 : SG_VALUES_FLOAT64,
                            self->traits.has_unsigned && !self->traits.has_negative};
    sg_id_range ranges[SG_ID_COLUMNS];
    sg_slots_find_ranges(table, rows.has_unsigned_ids, ranges);
    const uint64_t *order = form == SG_FOR_CLIENTS ? sg_slots_sort(table, ranges, &pool) : NULL;
    partial->failed |= pool.failed;
    if (sg_encoded_rows_begin(&rows, ranges, partial))
        write_slots(self, table, order, &rows);
}

static void write_rows(const void *sum, sg_sum_form form, sg_buf *partial)
{
    write_table(sum, &((const sg_keyed *)sum)->table, form, partial);
}

static size_t written_row_bytes(const sg_slots *table)
{
    return table->slot_bytes - sizeof(sg_slot_key) / 2;
}

static size_t write_slice(const void *sum, size_t first, size_t n_bytes, sg_buf *partial)
{
    const sg_slots *table = &((const sg_keyed *)sum)->table;
    sg_slots slice = {table->slot_bytes,
                      .count = SG_MIN(table->count - first, n_bytes / written_row_bytes(table) + 1),
                      .slots = (uint8_t *)sg_slot_at(table, first)};
    write_table(sum, &slice, SG_FOR_STORAGE, partial);
    return first + slice.count;
}

static sg_sum_size measure(const void *sum)
{
    const sg_slots *table = &((const sg_keyed *)sum)->table;
    return (sg_sum_size){table->count,
                         sizeof(sg_keyed) + table->count * (table->slot_bytes + INDEX_BYTES_PER_SLOT),
                         table->count * written_row_bytes(table)};
}

static void describe(const void *sum, sg_buf *out)
{
    const sg_keyed *self = sum;
    char gradient[SG_SHAPE_TEXT_SIZE], hessian[SG_SHAPE_TEXT_SIZE];
    if (self->traits.layout.shapes[SG_GRADIENTS].rank)
        sg_buf_printf(out, "gradients %s, hessians %s, ",
                      sg_shape_text(&self->traits.layout.shapes[SG_GRADIENTS], gradient),
                      self->traits.widths[SG_HESSIANS]
                          ? sg_shape_text(&self->traits.layout.shapes[SG_HESSIANS], hessian)
                          : "none");
    if (self->scale != 0)
        sg_buf_printf(out, "%d fraction bits", ilogb(self->scale));
    else
        sg_buf_printf(out, "float64 sums");
}

#define KEYED_SUM(noun, create)                                                                              \
    {                                                                                                        \
        noun, create, sg_keyed_unref, prepare, abandon, merge, write_rows, measure, describe,                \
            .snapshot = sg_keyed_snapshot, .fill_snapshot = sg_keyed_fill_snapshot,                          \
            .write_slice = write_slice, .overwrite = overwrite                                               \
    }
const sg_sum_type sg_scalar_sum = KEYED_SUM("scalar accumulator", create_scalar);
const sg_sum_type sg_tensor_sum = KEYED_SUM("tensor accumulator", create_tensor);

sg_status sg_make_summary(sg_kind kind, const sg_stats *rows, sg_stats *out, sg_error *err)
{
    *out = (sg_stats){0};
    if (kind != SG_KIND_SCALAR && kind != SG_KIND_TENSOR)
        return sg_fail(err, SG_ETYPE, "a summary is of the scalar or the tensor kind");
    SG_SCOPED(sg_buf) bytes = {0}, config = {0};
    sg_encoded_rows encoded;
    void *sum;
    SG_TRY(sg_stats_write(rows, &bytes, err));
    SG_TRY(sg_encoded_rows_open(sg_buf_bytes(&bytes), &encoded, err));
    sg_keyed_config_write(&(sg_keyed_config){encoded.layout}, &config);
    SG_TRY(sg_buf_status(&config, err));
    SG_TRY(create(kind, sg_buf_bytes(&config), sg_random_id(), &sum, err));
    sg_status rc = sg_sum_add(sg_sum_types[kind], sum, sg_buf_bytes(&bytes), SG_UNLIMITED_BUDGET, err);
    bytes.size = 0;
    write_rows(sum, SG_FOR_CLIENTS, &bytes);
    sg_keyed_unref(sum);
    SG_TRY(rc == SG_OK ? sg_buf_status(&bytes, err) : rc);
    return sg_stats_read(sg_buf_bytes(&bytes), out, err);
}

/* Encodes a filter of keys, and picks its rows from a sorted summary. */
#include "common/stats/key_filter.h"

#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/sort.h"

#define SIGN_BIT ((uint64_t)1 << 63)

static sg_status write_set(const sg_tensor *ids, int column, sg_buf *out, sg_error *err)
{
    sg_buf_uint(out, ids != NULL);
    if (!ids)
        return SG_OK;
    SG_TRY(sg_ids_check(ids, column, err));
    size_t count = sg_shape_count(&ids->shape), n_distinct = 0;
    if (count > SG_MAX_FILTER_IDS)
        return sg_fail(err, SG_ELIMIT, "a read names at most %d keys or partitions", SG_MAX_FILTER_IDS);
    SG_SCOPED(sg_pool) pool = {0};
    uint64_t *sorted, *scratch;
    if (!SG_POOL_NEW(&pool, sorted, count) || !SG_POOL_NEW(&pool, scratch, count))
        return sg_fail_memory(err);
    const int64_t *wide = sg_ids_widen(ids, 0, count, (int64_t *)scratch);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (uint64_t)wide[i] ^ SIGN_BIT;
    sg_sort_bits(&sorted, &scratch, count, 0, 64);
    for (size_t i = 0; i < count; i++)
        if (!i || sorted[i] != sorted[i - 1])
            scratch[n_distinct++] = sorted[i] ^ SIGN_BIT;
    sg_buf_sized(out, (sg_bytes){(const uint8_t *)scratch, n_distinct * sizeof *scratch});
    return SG_OK;
}

sg_status sg_key_filter_write(const sg_tensor *partition_ids, const sg_tensor *feature_ids, sg_buf *out,
                              sg_error *err)
{
    SG_TRY(write_set(partition_ids, SG_PARTITION, out, err));
    SG_TRY(write_set(feature_ids, SG_FEATURE, out, err));
    return sg_buf_status(out, err);
}

static sg_id_set read_set(sg_cursor *in)
{
    if (!sg_cursor_below(in, 2))
        return (sg_id_set){0};
    sg_bytes ids = sg_cursor_sized(in);
    sg_id_set set = {true, ids.data, ids.size / sizeof(int64_t)};
    bool is_valid = ids.size % sizeof(int64_t) == 0 && set.count <= SG_MAX_FILTER_IDS;
    for (size_t i = 1; is_valid && i < set.count; i++)
        is_valid = sg_id_set_at(&set, i - 1) < sg_id_set_at(&set, i);
    if (!is_valid)
        sg_cursor_fail(in);
    return set;
}

sg_status sg_key_filter_read(sg_bytes bytes, sg_key_filter *out, sg_error *err)
{
    *out = (sg_key_filter){0};
    if (!bytes.size)
        return SG_OK;
    sg_cursor in = sg_cursor_of(bytes);
    out->partitions = read_set(&in);
    out->features = read_set(&in);
    return sg_cursor_finish(&in, "list of keys", err);
}

bool sg_key_filter_is_set(const sg_key_filter *filter)
{
    return filter->partitions.is_listed || filter->features.is_listed;
}

/* The position of the first id that is not below this one. */
static size_t find_id(const sg_id_set *set, int64_t id)
{
    size_t first = 0;
    for (size_t end = set->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (sg_id_set_at(set, middle) < id)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static bool has_id(const sg_id_set *set, int64_t id)
{
    size_t at = find_id(set, id);
    return !set->is_listed || (at < set->count && sg_id_set_at(set, at) == id);
}

bool sg_key_filter_passes(const sg_key_filter *filter, int64_t partition, int64_t feature)
{
    return has_id(&filter->partitions, partition) && has_id(&filter->features, feature);
}

/* Finds the least id of the set from *id on. In unsigned order the negative ones come last. */
static bool round_up(const sg_id_set *set, bool is_unsigned, int64_t *id)
{
    if (!set->is_listed)
        return true;
    size_t at = find_id(set, *id), end = is_unsigned && *id < 0 ? find_id(set, 0) : set->count;
    if (at == end && is_unsigned && *id >= 0) {
        at = 0;
        end = find_id(set, 0);
    }
    if (at < end)
        *id = sg_id_set_at(set, at);
    return at < end;
}

static void get_key(const sg_encoded_rows *rows, size_t row, int64_t key[SG_ID_COLUMNS])
{
    for (int i = 0; i < SG_ID_COLUMNS; i++)
        sg_ids_get(&rows->ids[i], row, 1, &key[i]);
}

/* By the key's first `n_columns` ids. */
static int compare_row(const sg_encoded_rows *rows, size_t row, const int64_t *key, int n_columns)
{
    int order = 0;
    for (int i = 0; i < n_columns && !order; i++) {
        int64_t id;
        sg_ids_get(&rows->ids[i], row, 1, &id);
        order = i == SG_FEATURE && rows->has_unsigned_ids ? SG_COMPARE((uint64_t)id, (uint64_t)key[i])
                                                          : SG_COMPARE(id, key[i]);
    }
    return order;
}

/* The first row after `row` whose order against the key is `least` or more. Steps double, then halve. */
static size_t skip(const sg_encoded_rows *rows, size_t row, const int64_t *key, int n_columns, int least)
{
    size_t step = 1;
    for (; row + step < rows->count && compare_row(rows, row + step, key, n_columns) < least; step *= 2)
        row += step;
    while (step /= 2)
        if (row + step < rows->count && compare_row(rows, row + step, key, n_columns) < least)
            row += step;
    return row + 1;
}

/* The first row from `row` on that passes, or the count. */
static size_t find_row(const sg_key_filter *filter, const sg_encoded_rows *rows, size_t row)
{
    while (row < rows->count) {
        int64_t key[SG_ID_COLUMNS];
        get_key(rows, row, key);
        int64_t partition = key[SG_PARTITION], feature = key[SG_FEATURE];
        if (!round_up(&filter->partitions, false, &key[SG_PARTITION]))
            return rows->count;
        if (key[SG_PARTITION] != partition)
            row = skip(rows, row, key, SG_PARTITION + 1, 0);
        else if (!round_up(&filter->features, rows->has_unsigned_ids, &key[SG_FEATURE]))
            row = skip(rows, row, key, SG_DIMENSION + 1, 1);
        else if (key[SG_FEATURE] != feature)
            row = skip(rows, row, key, SG_ID_COLUMNS, 0);
        else
            break;
    }
    return row;
}

void sg_key_filter_apply(const sg_key_filter *filter, sg_bytes bytes, sg_buf *out)
{
    sg_encoded_rows rows;
    SG_SCOPED(sg_buf) picked = {0};
    if (sg_encoded_rows_open(bytes, &rows, NULL) != SG_OK) {
        out->failed = true;
        return;
    }
    for (size_t row = 0; (row = find_row(filter, &rows, row)) < rows.count; row++)
        sg_buf_put(&picked, &row, sizeof row);
    out->failed |= picked.failed;
    sg_encoded_rows_pick(&rows, (const size_t *)picked.data, picked.size / sizeof(size_t), out);
}

#include "common/stats/row_table.h"

#include <assert.h>

#include "common/base/hash.h"
#include "common/base/sort.h"

enum { MAX_PREFETCH_BYTES = 256 };

void sg_row_table_release(sg_row_table *table)
{
    sg_pool_release(&table->row_memory);
    sg_index_release(&table->index);
    table->count = table->n_chunks = 0;
}

/* The index counts for the most that it may take, so that its growth never passes a limit. */
size_t sg_row_table_memory(const sg_row_table *table)
{
    return sg_embedding_bytes_for(&table->config, table->count);
}

/* Rows are numbered from 1 here, so that chunk c starts with the row 2^c. */
static inline sg_float_row *row_at(const sg_row_table *table, size_t row_bytes, uint32_t number)
{
    unsigned chunk = sg_bit_width(number >> 1);
    return (sg_float_row *)(table->chunks[chunk] + (number - ((size_t)1 << chunk)) * row_bytes);
}

bool sg_row_table_reserve(sg_row_table *table, size_t n_more)
{
    size_t n_dense = table->config.layout.n_dense_rows;
    size_t count = n_dense ? SG_MIN(table->count + n_more, n_dense) : table->count + n_more;
    if (count > SG_MAX_TABLE_ROWS)
        return false;
    for (; table->n_chunks < sg_bit_width(count); table->n_chunks++)
        if (!(table->chunks[table->n_chunks] = sg_pool_alloc(&table->row_memory, (size_t)1 << table->n_chunks,
                                                             sg_embedding_row_bytes(&table->config))))
            return false;
    return sg_index_reserve(&table->index, table->count, count - table->count);
}

typedef struct {
    uint64_t hashes[SG_ROW_BLOCK];
    sg_index_place places[SG_ROW_BLOCK];
} search;

/* Finds where each key probably is, and starts to fetch that many bytes of its row. */
static void start_search(const sg_row_table *table, const uint64_t *keys, size_t n_keys, size_t n_bytes,
                         search *out)
{
    assert(n_keys <= SG_ROW_BLOCK);
    size_t row_bytes = sg_embedding_row_bytes(&table->config);
    n_bytes = SG_MIN(n_bytes, MAX_PREFETCH_BYTES);
    for (size_t i = 0; i < n_keys; i++) {
        out->hashes[i] = sg_draw(table->seed, keys[i]);
        out->places[i] = sg_index_home(&table->index, out->hashes[i]);
        __builtin_prefetch(&out->places[i].entries[out->places[i].at]);
    }
    for (size_t i = 0; i < n_keys; i++) {
        uint32_t number = sg_index_probe(&out->places[i], out->hashes[i]);
        if (!number)
            continue;
        const char *row = (const char *)row_at(table, row_bytes, number);
        sg_prefetch(row, n_bytes);
        __builtin_prefetch(row + n_bytes - 1, 0, 2);
    }
}

/* The key's row; or NULL, and then its place is the empty one where it belongs. */
static inline sg_float_row *end_search(const sg_row_table *table, size_t row_bytes, uint64_t key,
                                       search *found, size_t i)
{
    sg_index_place *place = &found->places[i];
    for (uint32_t number; (number = sg_index_probe(place, found->hashes[i])); place->at++) {
        sg_float_row *row = row_at(table, row_bytes, number);
        if (row->key == key)
            return row;
    }
    return NULL;
}

void sg_row_table_find_or_add(sg_row_table *table, const uint64_t *keys, size_t n_keys, sg_float_row **rows)
{
    const sg_embedding_config *config = &table->config;
    size_t row_bytes = sg_embedding_row_bytes(config);
    search found;
    start_search(table, keys, n_keys, row_bytes, &found);
    for (size_t i = 0; i < n_keys; i++) {
        if ((rows[i] = end_search(table, row_bytes, keys[i], &found, i)))
            continue;
        sg_index_put(found.places[i], found.hashes[i], (uint32_t)++table->count);
        rows[i] = row_at(table, row_bytes, (uint32_t)table->count);
        rows[i]->key = keys[i];
        sg_initial_values(config, keys[i], sg_row_floats(rows[i]));
        sg_initial_state(config, sg_row_floats(rows[i]) + config->layout.width);
    }
}

static size_t read_keys(const sg_float_rows *rows, size_t first, uint64_t keys[SG_ROW_BLOCK])
{
    size_t count = SG_MIN(rows->count - first, SG_ROW_BLOCK);
    for (size_t i = 0; i < count; i++)
        keys[i] = rows->bytes ? sg_float_rows_at(rows, first + i)->key : first + i;
    return count;
}

void sg_row_table_gather(const sg_row_table *table, const sg_float_rows *keys, sg_unaligned_float *values)
{
    size_t width = table->config.layout.width, row_bytes = sg_embedding_row_bytes(&table->config);
    for (size_t first = 0; first < keys->count; first += SG_ROW_BLOCK) {
        uint64_t block[SG_ROW_BLOCK];
        size_t count = read_keys(keys, first, block);
        search found;
        if (table->count)
            start_search(table, block, count, sg_row_bytes(width), &found);
        for (size_t i = 0; i < count; i++, values += width) {
            const sg_float_row *row = table->count ? end_search(table, row_bytes, block[i], &found, i) : NULL;
            if (row)
                memcpy(values, sg_row_floats(row), width * sizeof(float));
            else
                sg_initial_values(&table->config, block[i], values);
        }
    }
}

void sg_row_table_save(const sg_row_table *table, size_t first, size_t count, sg_buf *out)
{
    const sg_embedding_config *config = &table->config;
    sg_saved_rows saved = {table->n_flushes,
                           sg_bytes_of_text(config->rule->name),
                           {config->layout, 1 + config->rule->n_states, count}};
    if (!sg_saved_rows_begin(&saved, out))
        return;
    size_t row_bytes = sg_embedding_row_bytes(config);
    for (size_t done = 0, n; done < count; done += n) {
        size_t number = first + done + 1;
        n = SG_MIN(count - done, ((size_t)1 << sg_bit_width(number)) - number); /* To the chunk's end. */
        memcpy(sg_float_rows_at(&saved.rows, done), row_at(table, row_bytes, (uint32_t)number),
               n * row_bytes);
    }
}

bool sg_row_table_load(sg_row_table *table, const sg_saved_rows *saved)
{
    const sg_float_rows *from = &saved->rows;
    if (!sg_row_table_reserve(table, from->count))
        return false;
    for (size_t first = 0; first < from->count; first += SG_ROW_BLOCK) {
        uint64_t keys[SG_ROW_BLOCK];
        sg_float_row *rows[SG_ROW_BLOCK];
        size_t count = read_keys(from, first, keys);
        sg_row_table_find_or_add(table, keys, count, rows);
        for (size_t i = 0; i < count; i++)
            memcpy(rows[i], sg_float_rows_at(from, first + i), sg_float_rows_stride(from));
    }
    table->n_flushes = saved->n_flushes;
    return true;
}

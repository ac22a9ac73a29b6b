#include "tests/data/pipeline.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "data/shards/parallel_scan.h"

static void put_value(const char *before, double value, sg_buf *out)
{
    sg_buf_printf(out, "%s%.10g", before, isnan(value) ? NAN : value + 0.0);
}

static void put_chunk(const sg_schema *schema, const sg_chunk *chunk, sg_buf *out)
{
    assert(chunk->n_rows && chunk->n_rows <= SG_CHUNK_MAX_ROWS);
    for (size_t row = 0; row < chunk->n_rows; row++) {
        if (chunk->queries && (!row || chunk->queries[row] != chunk->queries[row - 1]))
            sg_buf_printf(out, "|");
        for (size_t i = 0; chunk->columns && i < schema->n_features; i++)
            put_value(i ? " " : "", chunk->columns[i].values[row * chunk->columns[i].stride], out);
        for (size_t i = chunk->columns ? 0 : chunk->row_starts[row];
             !chunk->columns && i < chunk->row_starts[row + 1]; i++) {
            assert(chunk->entry_features[i] < schema->n_features);
            sg_buf_printf(out, i > chunk->row_starts[row] ? " %u" : "%u", chunk->entry_features[i]);
            put_value(":", chunk->entry_values[i], out);
        }
        for (size_t i = 0; chunk->labels && i < schema->n_labels; i++)
            put_value(i ? " " : " -> ", chunk->labels[i * chunk->n_rows + row], out);
        if (chunk->weights)
            put_value(" w", chunk->weights[row], out);
        if (chunk->offsets)
            put_value(" o", chunk->offsets[row], out);
        sg_buf_printf(out, ";");
    }
}

static void put_rows(const sg_schema *schema, sg_rows *rows, sg_buf *out)
{
    for (size_t i = 0; i < sg_rows_n_chunks(rows); i++) {
        put_chunk(schema, sg_rows_chunk(rows, i), out);
        sg_rows_drop_chunk(rows, i);
    }
}

static sg_status ship(const sg_shard *shard, sg_shard **out, sg_error *err)
{
    size_t step = sg_shard_size(shard) / 2 + 7;
    sg_buf encoded = {0}, bytes = {0};
    sg_shard_encode(shard, &encoded);
    sg_status rc = sg_shard_decode(sg_buf_bytes(&encoded), out, err);
    assert(rc == SG_OK && sg_shard_size(*out) == sg_shard_size(shard));
    for (size_t i = 0; sg_shard_part(shard, i); i++)
        assert(sg_shard_fingerprint(sg_shard_part(*out, i)) == sg_shard_fingerprint(sg_shard_part(shard, i)));
    for (size_t offset = 0; rc == SG_OK && bytes.size == offset; offset += step)
        rc = sg_shard_read(shard, offset, step, &bytes, err);
    if (rc == SG_OK)
        rc = sg_shard_attach(*out, &bytes, err);
    sg_buf_release(&encoded);
    sg_buf_release(&bytes);
    return rc;
}

static sg_status send_profile(const sg_rows *rows, size_t index, sg_profile *merged, sg_error *err)
{
    sg_profile *own;
    sg_buf written = {0};
    SG_TRY(sg_profile_new(&own, err));
    sg_status rc = sg_profile_add(own, rows, (uint32_t)index, err);
    if (rc == SG_OK) {
        sg_profile_write(own, &written);
        rc = sg_profile_merge(merged, sg_buf_bytes(&written), err);
    }
    sg_profile_free(own);
    sg_buf_release(&written);
    return rc;
}

static sg_status send_texts(sg_rows **rows, size_t n_shards, sg_profile *profile, sg_error *err)
{
    sg_buf written = {0}, texts = {0};
    sg_text_request request = {0};
    sg_status rc = sg_profile_request_texts(profile, NULL, 1, &written, err);
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&written));
    if (rc == SG_OK)
        rc = sg_text_request_read(&request, &in, err);
    for (size_t i = 0; rc == SG_OK && i < n_shards; i++)
        rc = sg_rows_write_texts(rows[i], (uint32_t)i, &request, &texts, err);
    if (rc == SG_OK)
        rc = sg_profile_merge_texts(profile, sg_buf_bytes(&texts), err);
    sg_text_request_release(&request);
    sg_buf_release(&written);
    sg_buf_release(&texts);
    return rc;
}

static sg_status decide(sg_rows **rows, size_t n_shards, sg_label_use use, sg_schema **out, sg_error *err)
{
    sg_profile *profile;
    sg_schema *schema = NULL;
    sg_status rc = sg_profile_new(&profile, err);
    for (size_t i = n_shards; rc == SG_OK && i--;)
        rc = send_profile(rows[i], i, profile, err);
    if (rc == SG_OK)
        rc = send_texts(rows, n_shards, profile, err);
    if (rc == SG_OK)
        rc = sg_profile_infer_schema(profile, use, 1, &schema, err);
    if (rc == SG_OK) {
        json_t *json = sg_schema_to_json(schema), *report = sg_profile_report(profile, schema);
        sg_buf text = {0};
        sg_profile_report_text(report, &text);
        rc = sg_schema_from_json(json, out, err);
        assert(rc == SG_OK && report);
        sg_buf_release(&text);
        json_decref(json);
        json_decref(report);
    }
    sg_schema_free(schema);
    sg_profile_free(profile);
    return rc;
}

static sg_status read_shards(const sg_shard_list *shards, sg_shard **copies, sg_rows **rows, sg_label_use use,
                             reading *out, sg_error *err)
{
    for (size_t i = 0; i < shards->count; i++) {
        SG_TRY(ship(shards->items[i], &copies[i], err));
        SG_TRY(sg_rows_load(copies[i], NULL, NULL, &rows[i], err));
    }
    SG_TRY(decide(rows, shards->count, use, &out->schema, err));
    for (size_t i = 0; i < shards->count; i++) {
        SG_TRY(sg_rows_conform(rows[i], out->schema, err));
        put_rows(out->schema, rows[i], &out->conformed);
        sg_rows_free(rows[i]);
        SG_TRY(sg_rows_load(shards->items[i], out->schema, NULL, &rows[i], err));
        put_rows(out->schema, rows[i], &out->loaded);
    }
    return SG_OK;
}

sg_status read_table(const sg_table *table, sg_label_use use, reading *out, sg_error *err)
{
    sg_shard_list shards = {0};
    sg_status rc = sg_table_split(table, NULL, 1, &shards, err);
    sg_shard **copies = calloc(shards.count + 1, sizeof *copies);
    sg_rows **rows = calloc(shards.count + 1, sizeof *rows);
    assert(copies && rows);
    *out = (reading){.n_shards = shards.count};
    if (rc == SG_OK)
        rc = read_shards(&shards, copies, rows, use, out, err);
    for (size_t i = 0; i < shards.count; i++) {
        sg_rows_free(rows[i]);
        sg_shard_free(copies[i]);
    }
    free(copies);
    free(rows);
    sg_shard_list_release(&shards);
    return rc;
}

void reading_release(reading *read)
{
    sg_schema_free(read->schema);
    sg_buf_release(&read->conformed);
    sg_buf_release(&read->loaded);
    *read = (reading){0};
}

typedef struct {
    const sg_schema *schema;
    sg_buf *out;
} transcript;

static sg_status visit(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    put_chunk(((transcript *)context)->schema, batch->chunk, out);
    return sg_buf_status(out, err);
}

static sg_status emit(void *context, sg_bytes text, sg_error *err)
{
    sg_buf *out = ((transcript *)context)->out;
    sg_buf_printf(out, "%.*s", (int)text.size, text.data);
    return sg_buf_status(out, err);
}

sg_status scan_table(const sg_table *table, const sg_schema *schema, bool labels, int n_threads, sg_buf *out,
                     sg_error *err)
{
    transcript written = {schema, out};
    out->size = 0;
    sg_buf_printf(out, "%s", "");
    return sg_table_scan(table, &(sg_scan){schema, labels, {0}, n_threads, &written, visit, emit}, err);
}

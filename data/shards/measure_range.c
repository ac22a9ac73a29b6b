/* Measures ranges of files, for this process or for another. */
#include "data/shards/measure_range.h"

#include "common/base/hash.h"
#include "data/formats/format.h"
#include "data/shards/shard_internal.h"

sg_status sg_measure_records(sg_reader *reader, const sg_binding *by_query, sg_record_block *block,
                             uint64_t cut, sg_range *range, sg_error *err)
{
    for (bool last = false; !last;) {
        uint64_t left = cut - SG_MIN(cut, range->end);
        last = left <= SG_BLOCK_BYTES;
        reader->by_query = last ? by_query : NULL;
        SG_TRY(sg_reader_next(reader, SG_MIN(left, (uint64_t)SG_BLOCK_BYTES), block, err));
        range->crc = sg_crc32c(range->crc, sg_buf_bytes(&block->bytes));
        range->end += block->bytes.size;
        range->max_rows += block->n_lines;
        last |= !block->bytes.size;
    }
    return SG_OK;
}

void sg_measure_range(const sg_source *source, sg_planned_range *planned)
{
    sg_range *range = &planned->range;
    sg_error err;
    if (sg_source_has_fixed_ranges(source)) {
        range->checked = false;
        planned->is_measured = sg_input_checksum(source, range, &range->crc, &err) == SG_OK;
        return;
    }
    sg_reader reader;
    sg_record_block block = {0};
    /* Its first line is not known. Any but the file's first has a row of totals refused. */
    sg_range rest = {range->begin, UINT64_MAX, source->layout.first_line + 1,
                     .n_likely = planned->cut - SG_MIN(planned->cut, range->begin) + 1};
    *range = (sg_range){range->begin, range->begin};
    sg_status rc = sg_reader_open(&reader, source, &rest, &err);
    reader.refuses_totals = source->format == &sg_format_csv;
    planned->is_measured = rc == SG_OK &&
                           sg_measure_records(&reader, NULL, &block, planned->cut, range, &err) == SG_OK &&
                           sg_totals_check(&reader.totals, source, &err) == SG_OK;
    planned->n_read_ahead = reader.pending.size;
    sg_reader_close(&reader);
    sg_buf_release(&block.bytes);
}

/* A request is the cut, and a shard with the range and its file's identity. */
void sg_write_measure_request(sg_source *source, const sg_planned_range *planned, sg_buf *out)
{
    sg_buf_uint(out, planned->cut);
    sg_shard_encode(&(sg_shard){source, planned->range}, out);
}

static sg_status read_request(sg_bytes request, uint64_t *cut, sg_shard **shard, sg_error *err)
{
    sg_cursor in = sg_cursor_of(request);
    *cut = sg_cursor_uint(&in);
    SG_TRY(sg_shard_decode(sg_cursor_take(&in, in.left), shard, err));
    if ((*shard)->source->path && !(*shard)->parts.count && !(*shard)->range.packed_file)
        return SG_OK;
    sg_shard_free(*shard);
    return sg_fail(err, SG_ECORRUPT, "malformed range of a file");
}

sg_status sg_measure_request_path(sg_bytes request, sg_buf *out, sg_error *err)
{
    sg_shard *shard;
    SG_TRY(read_request(request, &(uint64_t){0}, &shard, err));
    sg_buf_put(out, shard->source->path, strlen(shard->source->path) + 1);
    sg_shard_free(shard);
    return sg_buf_status(out, err);
}

sg_status sg_answer_measure_request(sg_bytes request, sg_buf *answer, sg_error *err)
{
    uint64_t cut;
    sg_shard *shard;
    SG_TRY(read_request(request, &cut, &shard, err));
    sg_planned_range planned = {shard->range, cut};
    bool is_same = sg_source_is_unchanged(shard->source);
    if (is_same)
        sg_measure_range(shard->source, &planned);
    is_same = is_same && sg_source_is_unchanged(shard->source);
    sg_shard_free(shard);
    if (!is_same)
        return sg_fail(err, SG_ENOTFOUND, "it does not have that very file");
    uint64_t numbers[] = {planned.range.end, planned.range.max_rows, planned.range.crc, planned.n_read_ahead};
    for (size_t i = 0; planned.is_measured && i < SG_COUNT(numbers); i++)
        sg_buf_uint(answer, numbers[i]);
    return sg_buf_status(answer, err);
}

void sg_read_measure_answer(sg_bytes answer, sg_planned_range *planned)
{
    sg_cursor in = sg_cursor_of(answer);
    sg_planned_range read = *planned;
    read.range.end = sg_cursor_uint(&in);
    read.range.max_rows = sg_cursor_uint(&in);
    read.range.crc = (uint32_t)sg_cursor_below(&in, (uint64_t)1 << 32);
    read.n_read_ahead = sg_cursor_uint(&in);
    read.is_measured = true;
    if (!in.failed && !in.left && read.range.end >= read.range.begin)
        *planned = read;
}

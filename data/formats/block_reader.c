/* Detects a file's layout, and reads it in blocks of whole records. */
#include "data/formats/block_reader.h"

#include <inttypes.h>

#include "data/formats/format.h"
#include "data/rows/column_roles.h"
#include "data/rows/sidecar.h"

enum { HEAD_LINES = 32, STREAM_HEAD_BYTES = 4 << 20 };

static sg_string text_of(const sg_buf *buf)
{
    return (sg_string){buf->data ? (const char *)buf->data : "", buf->size};
}

/* Reads on until the buffer holds `size` bytes. */
static sg_status fill(sg_reader *reader, sg_buf *buf, size_t size, sg_error *err)
{
    if (reader->ended || buf->size >= size)
        return SG_OK;
    SG_TRY(sg_input_read(reader->input, size - buf->size, buf, err));
    reader->ended = buf->size < size;
    buf->data[buf->size] = '\0';
    return SG_OK;
}

static sg_status skip_to_records(sg_reader *reader, sg_error *err)
{
    sg_buf *pending = &reader->pending;
    size_t start = reader->source->layout.data_start;
    SG_TRY(fill(reader, pending, start, err));
    start = SG_MIN(start, pending->size);
    if (reader->source->format->count_announced)
        reader->n_announced =
            reader->source->format->count_announced((sg_string){text_of(pending).data, start});
    pending->size -= start;
    if (start)
        memmove(pending->data, pending->data + start, pending->size + 1);
    reader->line = reader->source->layout.first_line;
    return SG_OK;
}

sg_status sg_reader_open(sg_reader *reader, const sg_source *source, const sg_range *range, sg_error *err)
{
    bool unpacks = source->layout.packed && !range->packed_file;
    *reader = (sg_reader){source, .whole_file = !range->begin && (unpacks || !range->checked),
                          .line = range->first_line, .row = range->first_row};
    reader->refuses_totals = reader->whole_file && source->format == &sg_format_csv;
    SG_TRY(sg_input_open(source, range, unpacks, &reader->input, err));
    return reader->whole_file ? skip_to_records(reader, err) : SG_OK;
}

void sg_reader_close(sg_reader *reader)
{
    sg_input_close(reader->input);
    sg_buf_release(&reader->pending);
    *reader = (sg_reader){0};
}

static size_t frame(const sg_reader *reader, const sg_buf *bytes)
{
    return reader->ended ? bytes->size : reader->source->format->frame(reader->source, text_of(bytes));
}

/* How much of the bytes makes the next block; 0 if more are needed. */
static size_t block_size(const sg_reader *reader, const sg_buf *bytes)
{
    size_t whole = frame(reader, bytes);
    if (!reader->by_query || reader->ended || !whole)
        return whole;
    return sg_last_query_start(reader->by_query, (sg_string){text_of(bytes).data, whole}, reader->row);
}

/* A plain file's size shows this beforehand, but a compressed file's does not. */
static sg_status check_announced(const sg_reader *reader, bool at_end, sg_error *err)
{
    uint64_t n_read = reader->line - reader->source->layout.first_line;
    if (n_read == reader->n_announced || (n_read < reader->n_announced && !at_end))
        return SG_OK;
    return sg_fail(err, SG_ECORRUPT, "%s is not as long as its header says; %s", reader->source->name,
                   n_read > reader->n_announced ? SG_SEVERAL_ARRAYS : "is it cut short?");
}

/* What only the records so far, taken together, can show. */
static sg_status check_block(sg_reader *reader, const sg_record_block *block, sg_error *err)
{
    const sg_source *source = reader->source;
    bool at_end = reader->whole_file && reader->ended && !reader->pending.size;
    if (reader->whole_file && source->format->count_announced)
        SG_TRY(check_announced(reader, at_end, err));
    if (reader->refuses_totals)
        sg_totals_note(&reader->totals, source, sg_record_block_text(block), block->first_line);
    if (at_end)
        SG_TRY(sg_totals_check(&reader->totals, source, err));
    if (!sg_source_has_sidecars(source))
        return SG_OK;
    reader->row += source->format->count_rows(source, sg_record_block_text(block));
    return sg_sidecars_check(source, reader->row, at_end, err);
}

sg_status sg_reader_next(sg_reader *reader, size_t size, sg_record_block *block, sg_error *err)
{
    const sg_source *source = reader->source;
    sg_buf *bytes = &block->bytes;
    bytes->size = 0;
    sg_buf_put(bytes, reader->pending.data, reader->pending.size);
    SG_TRY(sg_buf_status(bytes, err));
    SG_TRY(fill(reader, bytes, size, err));
    size_t whole;
    while (!(whole = block_size(reader, bytes)) && !reader->ended) {
        if (bytes->size > SG_MAX_RECORD_BYTES)
            return sg_fail(err, SG_ELIMIT, "%s %" PRIu64 " is longer than the limit of %d MiB%s",
                           sg_source_place(source).text, reader->line, SG_MAX_RECORD_BYTES >> 20,
                           reader->by_query           ? ", or its query is"
                           : source->layout.delimiter ? "; is a quote left open?"
                                                      : "");
        SG_TRY(fill(reader, bytes, SG_MIN(bytes->size * 2 + 16, (size_t)SG_MAX_RECORD_BYTES + 1), err));
    }
    reader->pending.size = 0;
    sg_buf_put(&reader->pending, bytes->data + whole, bytes->size - whole);
    SG_TRY(sg_buf_status(&reader->pending, err));
    bytes->data[bytes->size = whole] = '\0';
    block->first_line = reader->line;
    block->first_row = reader->row;
    block->n_lines = source->format->count(source, text_of(bytes));
    reader->line += block->n_lines;
    return check_block(reader, block, err);
}

sg_status sg_probe_next(sg_probe *probe, sg_string *records, sg_error *err)
{
    sg_reader *reader = probe->reader;
    *records = (sg_string){"", 0};
    if (probe->n_blocks++ == 0) {
        SG_TRY(skip_to_records(reader, err));
        size_t whole;
        while (!(whole = frame(reader, &reader->pending)) && !reader->ended &&
               reader->pending.size <= SG_MAX_RECORD_BYTES)
            SG_TRY(fill(reader, &reader->pending, reader->pending.size * 2 + 16, err));
        *records = (sg_string){text_of(&reader->pending).data, whole};
        return SG_OK;
    }
    if (probe->source->stream)
        return SG_OK;
    if (probe->n_blocks == 2) /* Those that were given already. */
        SG_TRY(sg_reader_next(reader, 0, &probe->block, err));
    SG_TRY(sg_reader_next(reader, SG_BLOCK_BYTES, &probe->block, err));
    *records = text_of(&probe->block.bytes);
    return SG_OK;
}

static sg_status read_head(sg_reader *reader, sg_source *source, sg_error *err)
{
    sg_buf *head = &reader->pending;
    SG_TRY(sg_data_options_check(&source->options, err));
    SG_TRY(sg_input_open(source, SG_WHOLE_FILE, true, &reader->input, err));
    source->layout.packed = sg_input_is_packed(reader->input);
    SG_TRY(fill(reader, head, source->stream ? STREAM_HEAD_BYTES : SG_BLOCK_BYTES / 4, err));
    SG_TRY(sg_format_choose(source, text_of(head), &source->format, err));
    while (source->format->text && !reader->ended && head->size < SG_MAX_RECORD_BYTES &&
           sg_text_count_lines(text_of(head)) < HEAD_LINES + (size_t)source->options.skip_lines)
        SG_TRY(fill(reader, head, head->size * 2, err));
    return SG_OK;
}

sg_status sg_reader_probe(sg_reader *reader, sg_source *source, const sg_schema *schema, sg_source *like,
                          sg_error *err)
{
    *reader = (sg_reader){source, .whole_file = true};
    if (schema)
        SG_TRY(sg_source_apply_training_layout(source, schema, err));
    SG_TRY(read_head(reader, source, err));
    sg_probe probe = {source, schema, like, text_of(&reader->pending), reader->ended, reader};
    if (source->format->text && sg_string_starts(probe.head, sg_string_of(SG_BYTE_ORDER_MARK)))
        source->layout.data_start = strlen(SG_BYTE_ORDER_MARK);
    sg_status rc = source->format->open(&probe, err);
    sg_buf_release(&probe.block.bytes);
    SG_TRY(rc);
    if (source->format->count_rows)
        SG_TRY(sg_sidecars_read(source, err));
    reader->refuses_totals = source->format == &sg_format_csv;
    if (source->stream || (probe.n_blocks < 2 && !source->layout.transposed_rows))
        return probe.n_blocks ? SG_OK : skip_to_records(reader, err);
    sg_reader_close(reader);
    return sg_reader_open(reader, source, SG_WHOLE_FILE, err);
}

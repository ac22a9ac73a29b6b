/* A file as blocks of whole records, and the first look that works out its format and layout. */
#ifndef SG_FORMATS_BLOCK_READER_H
#define SG_FORMATS_BLOCK_READER_H

#include "data/io/input.h"
#include "data/io/totals_row.h"
#include "data/rows/column_roles.h"

/* Small enough to be parsed while it is still in cache. */
enum { SG_BLOCK_BYTES = 256 << 10 };

/* Starts as {0}; release `bytes`. A NUL follows them. */
typedef struct {
    sg_buf bytes;
    uint64_t first_line, first_row, n_lines;
} sg_record_block;

static inline sg_string sg_record_block_text(const sg_record_block *block)
{
    return sg_string_of_bytes(sg_buf_bytes(&block->bytes));
}

typedef struct {
    const sg_source *source;
    sg_input *input;
    sg_buf pending;
    bool ended, whole_file;
    const sg_binding *by_query; /* If set, by sg_bind_queries, no block ends inside a query. */
    uint64_t line, row;         /* Of the next block. Rows are counted only where sidecars need them. */
    uint64_t n_announced;       /* Records, if the format's header counts them. */
    bool refuses_totals;        /* Set once a whole CSV file is open, for its last row. */
    sg_totals_row totals;
} sg_reader;

/* Close the reader whatever these two return. */
SG_NODISCARD sg_status sg_reader_open(sg_reader *reader, const sg_source *source, const sg_range *range,
                                      sg_error *err);
/* Fills in the source's format and layout, and leaves the reader at its first record. `schema` may be NULL,
 * and so may `like`: an earlier file of the same table, whose header this one may repeat. */
SG_NODISCARD sg_status sg_reader_probe(sg_reader *reader, sg_source *source, const sg_schema *schema,
                                       sg_source *like, sg_error *err);
void sg_reader_close(sg_reader *reader);
/* The whole records in about `size` bytes, and at least one. The block is empty at the end. */
SG_NODISCARD sg_status sg_reader_next(sg_reader *reader, size_t size, sg_record_block *block, sg_error *err);

/* What a format is given to work out a layout. */
typedef struct sg_probe {
    sg_source *source;
    const sg_schema *schema;
    sg_source *like;
    sg_string head; /* The start of the file, valid until sg_probe_next. */
    bool whole;     /* The head is all of it. */
    sg_reader *reader;
    sg_record_block block;
    size_t n_blocks;
} sg_probe;

/* Once the layout says where the records start, gives them, block by block, then an empty text. Of a stream,
 * which cannot be read twice, it gives only those in the head. */
SG_NODISCARD sg_status sg_probe_next(sg_probe *probe, sg_string *records, sg_error *err);

/* Sets those of the source's unset options that the schema remembers and that suit the file: its format,
 * encoding and layout. A stream is spooled if that takes a look at it. */
SG_NODISCARD sg_status sg_source_apply_training_layout(sg_source *source, const sg_schema *schema,
                                                       sg_error *err);

#endif

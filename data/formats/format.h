/* The formats. Each is a file in formats/ and a row of sg_formats. */
#ifndef SG_DATA_FORMATS_FORMAT_H
#define SG_DATA_FORMATS_FORMAT_H

#include "data/formats/block_reader.h"
#include "data/io/format_interface.h"
#include "data/rows/rows.h"
/* Takes the bytes of a table in memory, piece by piece. To ship them it appends those in [offset, end) to
 * `out`; with no `out` it takes the CRC of all. */
typedef struct sg_packer {
    sg_buf *out;
    uint64_t at, offset, end;
    uint32_t crc;
} sg_packer;
void sg_packer_put(sg_packer *packer, const void *data, size_t size);
/* Its type, then its elements, aligned. */
void sg_packer_put_array(sg_packer *packer, sg_vector array, size_t first, size_t count);
sg_vector sg_unpack_array(sg_cursor *in, uint64_t count);

extern const sg_format sg_format_csv, sg_format_libsvm, sg_format_tfrecord, sg_format_npy, sg_format_raw,
    sg_format_parquet, sg_format_dense, sg_format_csr, sg_format_arrow;

/* These two stay in their process: they have no `pack`, and no name finds them. */
extern const sg_format sg_format_columns, sg_format_examples;
/* Takes the source's n_rows serialized tf.Examples, and names its columns. */
SG_NODISCARD sg_status sg_examples_open(sg_source *source, const sg_string *examples, sg_error *err);
/* A `size` that counts a double for each cell. */
uint64_t sg_format_size_of_cells(const sg_source *source, size_t begin, size_t end);

/* NULL for an unknown name. */
const sg_format *sg_format_find(sg_string name);
/* By --format, else by the file's extension, else NULL. */
const sg_format *sg_format_named(const sg_source *source);
/* The text format, or the binary one, that the start of a file shows; else NULL. */
const sg_format *sg_format_recognize(sg_string head, bool text);
/* By those two. It refuses formats that are not read. */
SG_NODISCARD sg_status sg_format_choose(const sg_source *source, sg_string head, const sg_format **out,
                                        sg_error *err);
size_t sg_format_count_lines(const sg_source *source, sg_string records);

#define SG_SEVERAL_ARRAYS "if it holds several arrays, save each to a file of its own"

SG_NODISCARD sg_status sg_csv_open(sg_probe *probe, sg_error *err);
/* Checks the types, and that the row starts rise and stay within max_entries. */
SG_NODISCARD sg_status sg_csr_check(const sg_source *source, uint64_t max_entries, sg_error *err);

#endif

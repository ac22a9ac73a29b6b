/* The bytes of a file: as stored, then unpacked (gzip, zstd), then decoded into UTF-8. */
#ifndef SG_DATA_IO_INPUT_H
#define SG_DATA_IO_INPUT_H

#include "data/io/source.h"

/* Stored bytes [begin, end) of a file, or rows of a table in memory. */
typedef struct {
    uint64_t begin, end;
    uint64_t first_line, first_row;
    uint64_t max_rows; /* 0 if it is not known. */
    uint32_t crc;
    bool checked;       /* Reading to the end fails unless the bytes have that CRC. */
    const sg_buf *copy; /* The bytes, if they were shipped. */
    /* If not 0, the range counts bytes as they are once unpacked and decoded, and this is the fingerprint of
     * the whole file. */
    uint64_t packed_file;
    uint64_t n_likely; /* If not 0, about so many bytes will be read. An object is fetched that far ahead. */
} sg_range;

typedef struct {
    sg_range *items;
    size_t count, capacity;
} sg_range_list;

#define SG_WHOLE_FILE (&(const sg_range){.end = UINT64_MAX})

typedef struct sg_input sg_input;

/* With `unpack`, the range must be the whole file. */
SG_NODISCARD sg_status sg_input_open(const sg_source *source, const sg_range *range, bool unpack,
                                     sg_input **out, sg_error *err);
void sg_input_close(sg_input *input);
/* Appends `size` bytes; fewer only at the end. */
SG_NODISCARD sg_status sg_input_read(sg_input *input, size_t size, sg_buf *out, sg_error *err);
/* Of an input that does not unpack. */
SG_NODISCARD sg_status sg_input_read_exactly(sg_input *input, void *to, size_t size, sg_error *err);
bool sg_input_is_packed(const sg_input *input);
uint32_t sg_input_crc(const sg_input *input); /* Of the stored bytes that it has read. */
size_t sg_input_memory_bytes(const sg_input *input);
/* Reads the range as stored, and keeps only its CRC. */
SG_NODISCARD sg_status sg_input_checksum(const sg_source *source, const sg_range *range, uint32_t *crc,
                                         sg_error *err);
/* Appends a whole file, unpacked. SG_ELIMIT once it has appended more than max_bytes. */
SG_NODISCARD sg_status sg_input_read_file(const char *path, size_t max_bytes, sg_buf *out, sg_error *err);

#endif

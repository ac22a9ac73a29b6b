/* Frames TFRecord records, and verifies their checksums. */
#include "data/decode/records.h"

#include "common/base/hash.h"
#include "data/io/input.h"
#include "data/limits.h"

enum { LENGTH_SIZE = 8, CHECKSUM_SIZE = 4, HEADER_SIZE = LENGTH_SIZE + CHECKSUM_SIZE };
enum { MAX_DATA_SIZE = SG_MAX_RECORD_BYTES - HEADER_SIZE - CHECKSUM_SIZE };

/* Whether the right checksum follows the bytes. */
static bool is_intact(sg_bytes bytes)
{
    uint32_t crc = sg_crc32c(0, bytes), stored;
    memcpy(&stored, bytes.data + bytes.size, sizeof stored);
    return stored == (crc >> 15 | crc << 17) + 0xa282ead8U;
}

bool sg_starts_with_record(sg_bytes bytes)
{
    return bytes.size >= HEADER_SIZE && is_intact((sg_bytes){bytes.data, LENGTH_SIZE});
}

static uint64_t length_at(const uint8_t *header)
{
    uint64_t length;
    memcpy(&length, header, sizeof length);
    return length;
}

size_t sg_records_frame(sg_bytes bytes, size_t *count)
{
    size_t at = 0;
    for (*count = 0; bytes.size - at >= HEADER_SIZE; ++*count) {
        uint64_t length = length_at(bytes.data + at);
        if (length > MAX_DATA_SIZE || !is_intact((sg_bytes){bytes.data + at, LENGTH_SIZE})) {
            ++*count;
            return bytes.size;
        }
        if (HEADER_SIZE + length + CHECKSUM_SIZE > bytes.size - at)
            break;
        at += HEADER_SIZE + length + CHECKSUM_SIZE;
    }
    return at;
}

sg_status sg_record_take(sg_cursor *in, sg_bytes *data, sg_error *err)
{
    sg_bytes header = sg_cursor_take(in, HEADER_SIZE);
    if (!in->failed && !sg_starts_with_record(header))
        return sg_fail(err, SG_ECORRUPT, "its length fails its checksum");
    uint64_t length = in->failed ? 0 : length_at(header.data);
    if (length > MAX_DATA_SIZE)
        return sg_fail(err, SG_ELIMIT, "it is longer than the limit of %d MiB", SG_MAX_RECORD_BYTES >> 20);
    *data = (sg_bytes){sg_cursor_take(in, length + CHECKSUM_SIZE).data, length};
    if (in->failed)
        return sg_fail(err, SG_ECORRUPT, "the file ends inside it");
    return is_intact(*data) ? SG_OK : sg_fail(err, SG_ECORRUPT, "its data fails its checksum");
}

sg_status sg_read_tfrecord(const char *path, sg_tensor *out, sg_error *err)
{
    SG_SCOPED(sg_buf) file = {0};
    SG_SCOPED(sg_tensor) records = {0};
    size_t count;
    *out = (sg_tensor){0};
    SG_TRY(sg_input_read_file(path, SIZE_MAX, &file, err));
    sg_records_frame(sg_buf_bytes(&file), &count);
    SG_TRY(sg_tensor_new(SG_STRING, &(sg_shape){1, {(int64_t)count}}, &records, err));
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&file));
    for (size_t i = 0; in.left; i++) {
        sg_bytes data;
        SG_TRY(sg_error_wrap(err, sg_record_take(&in, &data, err), "%s, record %zu", path, i + 1));
        SG_TRY(sg_tensor_set_string(&records, i, sg_string_of_bytes(data), err));
    }
    *out = records;
    records = (sg_tensor){0};
    return SG_OK;
}

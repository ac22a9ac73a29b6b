/* The ending of saved bytes, and sketches in that form. */
#include "common/stats/saved.h"

#include <string.h>

#include "common/base/hash.h"
#include "common/stats/sketch.h"

enum { FORMAT = 1, TAG_SIZE = 2 };

sg_status sg_saved_finish(sg_buf *contents, sg_kind kind, sg_tensor *out, sg_error *err)
{
    sg_buf_put(contents, (uint8_t[TAG_SIZE]){(uint8_t)kind, FORMAT}, TAG_SIZE);
    uint32_t crc = sg_crc32c(0, sg_buf_bytes(contents));
    sg_buf_put(contents, &crc, sizeof crc);
    *out = (sg_tensor){0};
    SG_TRY(sg_buf_status(contents, err));
    return sg_tensor_copy(&(sg_tensor){SG_UINT8, {1, {(int64_t)contents->size}}, contents->data}, out, err);
}

sg_status sg_saved_open(sg_bytes *bytes, sg_kind kind, sg_error *err)
{
    const char *noun = kind == SG_KIND_METRIC ? "metric" : "sketch";
    uint32_t crc;
    if (bytes->size < TAG_SIZE + sizeof crc)
        return sg_fail(err, SG_ECORRUPT, "%zu bytes are too few for a %s", bytes->size, noun);
    bytes->size -= sizeof crc;
    memcpy(&crc, bytes->data + bytes->size, sizeof crc);
    if (crc != sg_crc32c(0, *bytes))
        return sg_fail(err, SG_ECORRUPT, "the bytes of the %s are damaged or cut short", noun);
    bytes->size -= TAG_SIZE;
    const uint8_t *tag = bytes->data + bytes->size;
    if (tag[0] != kind)
        return sg_fail(err, SG_ETYPE, "the bytes are not those of a %s", noun);
    return tag[1] == FORMAT
               ? SG_OK
               : sg_fail(err, SG_EVERSION, "a later release saved this %s: upgrade to read it", noun);
}

sg_status sg_sketch_to_bytes(const sg_sketch *sketch, sg_tensor *bytes, sg_error *err)
{
    SG_SCOPED(sg_buf) saved = {0};
    sg_buf_double(&saved, sketch->epsilon);
    sg_sketch_write(sketch, &saved);
    return sg_saved_finish(&saved, SG_KIND_QUANTILE, bytes, err);
}

sg_status sg_sketch_from_bytes(const void *bytes, size_t size, sg_sketch **out, sg_error *err)
{
    sg_bytes contents = {bytes, size};
    *out = NULL;
    SG_TRY(sg_saved_open(&contents, SG_KIND_QUANTILE, err));
    sg_cursor in = sg_cursor_of(contents);
    SG_TRY(sg_sketch_new(sg_cursor_double(&in), out, err));
    return SG_KEEP_IF_OK(sg_sketch_read(sg_cursor_take(&in, in.left), *out, err), out, sg_sketch_free);
}

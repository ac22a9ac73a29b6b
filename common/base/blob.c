/* Byte strings with a reference count. */
#include "common/base/blob.h"

#include <stdatomic.h>
#include <stdlib.h>

struct sg_blob {
    atomic_size_t n_references;
    sg_buf bytes;
    sg_blob *owner; /* Of a slice's bytes. */
};

sg_status sg_blob_adopt(sg_buf *buf, sg_blob **out, sg_error *err)
{
    bool empty = !buf->size && !buf->failed;
    *out = empty || buf->failed ? NULL : malloc(sizeof **out);
    if (!*out) {
        sg_buf_release(buf);
        return empty ? SG_OK : sg_fail_memory(err);
    }
    atomic_init(&(*out)->n_references, 1);
    (*out)->bytes = *buf;
    (*out)->owner = NULL;
    *buf = (sg_buf){0};
    return SG_OK;
}

sg_status sg_blob_copy(sg_bytes bytes, sg_blob **out, sg_error *err)
{
    sg_buf buf = {0};
    sg_buf_put(&buf, bytes.data, bytes.size);
    return sg_blob_adopt(&buf, out, err);
}

sg_status sg_blob_slice(sg_blob *owner, sg_bytes bytes, sg_blob **out, sg_error *err)
{
    if (!bytes.size || bytes.size == owner->bytes.size) {
        *out = bytes.size ? sg_blob_ref(owner) : NULL;
        return SG_OK;
    }
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    atomic_init(&(*out)->n_references, 1);
    (*out)->bytes = (sg_buf){(uint8_t *)bytes.data, bytes.size};
    (*out)->owner = sg_blob_ref(owner);
    return SG_OK;
}

sg_status sg_blob_keep(sg_blob *owner, sg_bytes bytes, sg_blob **out, sg_error *err)
{
    return owner && owner->bytes.size - bytes.size <= bytes.size / 64 ? sg_blob_slice(owner, bytes, out, err)
                                                                      : sg_blob_copy(bytes, out, err);
}

sg_bytes sg_blob_bytes(const sg_blob *blob)
{
    return blob ? sg_buf_bytes(&blob->bytes) : (sg_bytes){0};
}

sg_blob *sg_blob_ref(sg_blob *blob)
{
    if (blob)
        atomic_fetch_add_explicit(&blob->n_references, 1, memory_order_relaxed);
    return blob;
}

sg_buf sg_blob_recycle(sg_blob *blob)
{
    if (!blob || atomic_fetch_sub_explicit(&blob->n_references, 1, memory_order_acq_rel) > 1)
        return (sg_buf){0};
    sg_buf memory = {.data = blob->bytes.data, .capacity = blob->bytes.capacity};
    if (blob->owner)
        memory = sg_blob_recycle(blob->owner);
    free(blob);
    return memory;
}

void sg_blob_unref(sg_blob *blob)
{
    free(sg_blob_recycle(blob).data);
}

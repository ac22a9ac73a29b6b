/* Immutable bytes with a reference count, which threads may share. NULL is a valid blob, of no bytes. */
#ifndef SG_BASE_BLOB_H
#define SG_BASE_BLOB_H

#include "common/base/bytes.h"

typedef struct sg_blob sg_blob;

/* Takes the buffer's memory without a copy and leaves it {0}, even on failure. SG_ENOMEM if it had failed. */
SG_NODISCARD sg_status sg_blob_adopt(sg_buf *buf, sg_blob **out, sg_error *err);
SG_NODISCARD sg_status sg_blob_copy(sg_bytes bytes, sg_blob **out, sg_error *err);
/* Some of the owner's bytes, without a copy. All of the owner stays in memory for as long as they do. */
SG_NODISCARD sg_status sg_blob_slice(sg_blob *owner, sg_bytes bytes, sg_blob **out, sg_error *err);
/* A slice if the bytes are nearly all of the owner, and otherwise a copy. The owner may be NULL. */
SG_NODISCARD sg_status sg_blob_keep(sg_blob *owner, sg_bytes bytes, sg_blob **out, sg_error *err);
/* Aligned as malloc aligns, unless it is a slice. */
sg_bytes sg_blob_bytes(const sg_blob *blob);
sg_blob *sg_blob_ref(sg_blob *blob);
void sg_blob_unref(sg_blob *blob);
/* Drops a reference. If it was the last, returns the memory as an empty buffer, whose pages are already
 * mapped; else {0}. */
sg_buf sg_blob_recycle(sg_blob *blob);

#endif

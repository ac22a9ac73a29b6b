/* Writes an object, which appears whole at the end or not at all. It holds one part in memory. */
#ifndef SG_BASE_S3_UPLOAD_H
#define SG_BASE_S3_UPLOAD_H

#include <stdio.h>

#include "common/base/s3/object.h"

typedef struct sg_upload sg_upload;

/* Sends nothing yet. The upload owns *stream. */
SG_NODISCARD sg_status sg_upload_open(const char *url, sg_upload **out, FILE **stream, sg_error *err);
/* Publishes the object if `status` is SG_OK; otherwise discards it, and returns `status` or, if a write to
 * the stream failed, the reason for that. Frees the upload. */
SG_NODISCARD sg_status sg_upload_close(sg_upload *upload, sg_status status, sg_error *err);
/* Whether the object may be written. It begins an upload and gives that up, so the object stays as it is. */
SG_NODISCARD sg_status sg_upload_check(const char *url, sg_error *err);

#endif

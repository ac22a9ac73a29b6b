/* Writes and reads the messages of proto/job.proto. Their `bytes` fields are views, so nothing is copied. */
#ifndef SG_JOB_NANOPB_STREAMS_H
#define SG_JOB_NANOPB_STREAMS_H

#include "common/base/bytes.h"
#include "job.pb.h"

/* The value of a field that is written from *bytes, and of one that is read into it. */
pb_callback_t sg_field_from(const sg_bytes *bytes);
pb_callback_t sg_field_into(sg_bytes *bytes);
/* The message, after its size. The buffer and the cursor remember a failure. */
void sg_buf_message(sg_buf *out, const pb_msgdesc_t *fields, const void *message);
void sg_cursor_message(sg_cursor *in, const pb_msgdesc_t *fields, void *message);

#endif

/* One request to the store: its address, its signature, its retries, and what a failure means. */
#ifndef SG_BASE_S3_REQUEST_H
#define SG_BASE_S3_REQUEST_H

#include <stdatomic.h>

#include "common/base/s3/object.h"
#include "common/base/s3/settings.h"

enum { SG_S3_MAX_KEY_BYTES = 1024, SG_S3_MAX_XML_BYTES = 16 << 20 };

typedef struct {
    const char *method, *url;
    bool is_for_bucket; /* The key in the URL only goes into messages. */
    /* Escaped, sorted by name, and with "=" after every name: some versions of libcurl sign it as it is. */
    const char *query;
    const char *headers[3]; /* Lines, or NULL. */
    sg_bytes body;
    size_t max_reply_bytes;    /* 0 for a reply in XML. */
    const atomic_bool *cancel; /* May be NULL. */
} sg_s3_request;

/* Starts as {0}, and may serve one request after another. */
typedef struct {
    long code;
    sg_buf body;
    sg_object_version version; /* The size is the whole object's, also in the reply with a range of it. */
    uint64_t first_byte;       /* Of that range. */
    char writer[24];           /* SG_S3_WRITER_HEADER */
} sg_s3_reply;

/* Marks an object as the outcome of one upload. */
#define SG_S3_WRITER_HEADER "x-amz-meta-statgrove-upload"

/* Checks the URL, and loads the settings and libcurl. Release the settings whatever this returns. */
SG_NODISCARD sg_status sg_s3_prepare(const char *url, sg_s3_settings *settings, sg_error *err);
/* A condition that fails is SG_EBUSY, and a range past the object's end SG_ERANGE. */
SG_NODISCARD sg_status sg_s3_send(const sg_s3_settings *settings, const sg_s3_request *request,
                                  sg_s3_reply *reply, sg_error *err);
void sg_s3_reply_release(sg_s3_reply *reply);

/* "" for the bucket itself. The URL has been checked. */
const char *sg_s3_key(const char *url);
/* These append text, with a NUL after it. */
void sg_s3_put_address(sg_buf *out, const sg_s3_settings *settings, const char *region,
                       const sg_s3_request *request);
void sg_s3_put_escaped(sg_buf *out, const char *text, bool keeps_slashes);
void sg_s3_set_etag(sg_object_version *version, const char *quoted);

#endif

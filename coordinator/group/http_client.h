/* Blocking HTTP POSTs over a connection that is kept, with no proxy and no redirect. One thread at a time. */
#ifndef SG_GROUP_HTTP_CLIENT_H
#define SG_GROUP_HTTP_CLIENT_H

#include "common/base/bytes.h"

/* PEM files, each optional. With `ca` no other authority is trusted; without it, the system's are. */
typedef struct {
    char *ca, *cert, *key;
} sg_tls_files;

typedef struct sg_http_client sg_http_client;

/* `header` is a line that each request carries. */
SG_NODISCARD sg_status sg_http_client_new(const sg_tls_files *tls, const char *header, sg_http_client **out,
                                          sg_error *err);
void sg_http_client_free(sg_http_client *client); /* Accepts NULL. */

/* Any answer is SG_OK, with its HTTP status in *code; *answer is valid until the next call. */
SG_NODISCARD sg_status sg_http_client_post(sg_http_client *client, const char *url, const char *body,
                                           uint64_t timeout_ms, long *code, sg_bytes *answer, sg_error *err);

#endif

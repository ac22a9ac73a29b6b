/* Objects in a store that speaks the S3 protocol, each named by a URL: s3://BUCKET/KEY. Every call blocks,
 * and retries what may pass. A missing object is SG_ENOTFOUND, and a refusal SG_EAUTH. Any thread may call.
 */
#ifndef SG_BASE_S3_OBJECT_H
#define SG_BASE_S3_OBJECT_H

#include <string.h>

#include "common/base/bytes.h"

#define SG_OBJECT_SCHEME "s3://"

static inline bool sg_is_object_url(const char *path)
{
    return path && strncmp(path, SG_OBJECT_SCHEME, strlen(SG_OBJECT_SCHEME)) == 0;
}

/* Refuses a malformed bucket, and a key with the name "." or "..", which a proxy might resolve. */
SG_NODISCARD sg_status sg_object_url_check(const char *url, sg_error *err);

/* Tells an object from itself before a change. */
typedef struct {
    uint64_t size;
    char etag[80]; /* Without its quotes. Empty if the store gives none. */
} sg_object_version;

SG_NODISCARD sg_status sg_object_stat(const char *url, sg_object_version *out, sg_error *err);
SG_NODISCARD sg_status sg_object_remove(const char *url, sg_error *err); /* A missing one is no failure. */

/* For objects that fit in memory. This one appends the object to *out. */
SG_NODISCARD sg_status sg_object_get(const char *url, size_t max_bytes, sg_buf *out,
                                     sg_object_version *version, sg_error *err);
/* Writes only over the version `replaced` or, if that is NULL, only where there is no object. Otherwise it
 * gives SG_EBUSY, which may also mean that an earlier attempt of this very call went through. */
SG_NODISCARD sg_status sg_object_swap(const char *url, const sg_object_version *replaced, sg_bytes bytes,
                                      sg_error *err);

typedef struct {
    char *url;
    sg_object_version version;
} sg_object;

/* Starts as {0}. */
typedef struct {
    sg_object *items;
    size_t count, capacity;
} sg_object_list;

/* Appends the objects whose URLs start with `prefix`, in the store's order. It asks for no further page once
 * it has appended `enough`. */
SG_NODISCARD sg_status sg_object_list_prefix(const char *prefix, size_t enough, sg_object_list *list,
                                             sg_error *err);
SG_NODISCARD sg_status sg_object_list_add(sg_object_list *list, const char *url,
                                          const sg_object_version *version, sg_error *err);
void sg_object_list_sort(sg_object_list *list);
const sg_object *sg_object_list_find(const sg_object_list *sorted, const char *url); /* Or NULL. */
void sg_object_list_release(sg_object_list *list);

#endif

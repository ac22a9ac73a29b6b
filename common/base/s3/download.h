/* Reads ranges of an object in order, while threads fetch the next pieces. One connection to a store is slow,
 * and each request takes tens of milliseconds to start. One thread at a time may call. */
#ifndef SG_BASE_S3_DOWNLOAD_H
#define SG_BASE_S3_DOWNLOAD_H

#include <stdio.h>

#include "common/base/s3/object.h"

enum { SG_DOWNLOAD_MAX_BYTES = 16 << 20 }; /* Of pieces, in one download. */

typedef struct {
    uint64_t begin, end; /* The end may lie past the object's. */
} sg_object_range;

typedef struct sg_download sg_download;

/* Starts to fetch. All bytes come from `version` or, if that is NULL, from the version that is found first.
 * The first `n_likely` bytes are fetched at full speed; after those, the more is read, the more is fetched
 * ahead. */
SG_NODISCARD sg_status sg_download_open(const char *url, const sg_object_version *version,
                                        const sg_object_range *ranges, size_t n_ranges, uint64_t n_likely,
                                        sg_download **out, sg_error *err);
/* Gives fewer bytes only at the end. SG_ECORRUPT if the object has changed. */
SG_NODISCARD sg_status sg_download_read(sg_download *download, void *to, size_t size, size_t *n_read,
                                        sg_error *err);
void sg_download_close(sg_download *download); /* Accepts NULL. */

/* The whole object as a stream, for fclose. A read that fails later logs why, and sets errno to EIO. */
SG_NODISCARD sg_status sg_download_stream(const char *url, FILE **out, sg_error *err);

#endif

/* Where the object store is and who asks, from the variables and files that AWS's tools read. Nothing here
 * uses the network or runs a program, and no message quotes a credential. */
#ifndef SG_BASE_S3_SETTINGS_H
#define SG_BASE_S3_SETTINGS_H

#include "common/base/bytes.h"
#include "common/base/memory.h"

/* What is not set is NULL. */
typedef struct {
    const char *endpoint; /* Without a slash at its end. NULL stands for AWS. */
    const char *region, *ca_bundle;
    const char *key_id, *secret, *token; /* Without the first two, requests are not signed. */
    bool puts_bucket_in_host, sends_checksums;
    int max_attempts;
    sg_pool pool;
} sg_s3_settings;

/* Reads them afresh, so that renewed credentials count. Release them whatever this returns. */
SG_NODISCARD sg_status sg_s3_settings_load(sg_s3_settings *settings, sg_error *err);
void sg_s3_settings_release(sg_s3_settings *settings);
bool sg_s3_is_region(const char *text); /* Whether it is safe as a part of a host's name. */

#endif

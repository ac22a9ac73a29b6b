/* Reads and replaces keys through etcd's v3 HTTP API. Calls block; one thread at a time.
 *
 * A call goes to the member that answered last, and on a failure to each other one, for a second each. */
#ifndef SG_GROUP_ETCD_H
#define SG_GROUP_ETCD_H

#include "common/base/options.h"
#include "coordinator/group/http_client.h"

typedef struct {
    char *urls; /* With commas between. */
    sg_tls_files tls;
} sg_etcd_settings;

extern const sg_option sg_etcd_options[]; /* --etcd, --etcd-ca, --etcd-cert, --etcd-key */

typedef struct sg_etcd sg_etcd;

/* Checks the settings and loads libcurl. Calls nobody yet. */
SG_NODISCARD sg_status sg_etcd_new(const sg_etcd_settings *settings, sg_etcd **out, sg_error *err);
void sg_etcd_free(sg_etcd *etcd); /* Accepts NULL. */

/* A linearizable read. Replaces what *value holds. *revision is that of the key's last change, or 0 if it is
 * absent. */
SG_NODISCARD sg_status sg_etcd_get(sg_etcd *etcd, const char *key, sg_buf *value, int64_t *revision,
                                   sg_error *err);
/* Sets the key if its revision and value are the expected ones. Either way it then reads the key, and is
 * SG_OK. After a failure the change may have been made, or may yet be. */
SG_NODISCARD sg_status sg_etcd_swap(sg_etcd *etcd, const char *key, int64_t expected_revision,
                                    sg_bytes expected_value, sg_bytes new_value, sg_buf *value,
                                    int64_t *revision, sg_error *err);

#endif

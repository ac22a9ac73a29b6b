/* The hosts file: a host a line, with NAME=VALUE settings for its workers. See docs/reference/commands.md. */
#ifndef SG_SSH_HOSTS_FILE_H
#define SG_SSH_HOSTS_FILE_H

#include <jansson.h>

#include "common/base/bytes.h"
#include "common/base/json.h"

#define SG_THIS_HOST "localhost" /* Reached without ssh. */
enum { SG_MAX_HOSTS = 1000, SG_MAX_HOST_WORKERS = 256 };

/* An array of {"name", "arguments": [for its workers], and "workers" and "address" if its line has them}. A
 * NULL path gives this machine alone. The caller releases *out, whatever the result. */
SG_NODISCARD sg_status sg_hosts_read(const char *path, json_t **out, sg_error *err);
/* Sets "workers" for the hosts that lack it: one each if `total` is negative, else an even share of what the
 * others leave of it. */
SG_NODISCARD sg_status sg_hosts_share_workers(json_t *hosts, int64_t total, sg_error *err);
/* NULL if none has that name. */
json_t *sg_hosts_find(json_t *hosts, const char *name);

#endif

/* Keeps a second run out of a state folder on a network file system, where locks may be absent or hold on one
 * host only. The holder renews its lease by rewriting a file; a run that sees the file unchanged for a whole
 * lease takes it over. No clocks are compared. A holder that was only stalled finds that it has lost the
 * folder. */
#ifndef SG_SHARED_DISK_LEASE_FILE_H
#define SG_SHARED_DISK_LEASE_FILE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/base/error.h"

typedef struct sg_lease_file sg_lease_file;

/* SG_EBUSY if another run holds the folder. */
SG_NODISCARD sg_status sg_lease_file_new(const char *folder, double lease_s, const atomic_bool *stop,
                                         sg_lease_file **out, sg_error *err);
/* Whether any run, live or dead, has a lease file there. */
bool sg_lease_file_exists(const char *folder);
/* Both give SG_EBUSY once another run has taken the folder. The first reads the file; the second does no I/O,
 * and knows within a fraction of the lease. Any thread may call them. */
SG_NODISCARD sg_status sg_lease_file_verify(sg_lease_file *lease, sg_error *err);
SG_NODISCARD sg_status sg_lease_file_check(const sg_lease_file *lease, sg_error *err);
void sg_lease_file_free(sg_lease_file *lease); /* Gives the folder up. Accepts NULL. */

#endif

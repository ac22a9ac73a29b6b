/* The backup file: a first line, then each record as it is stored, the manifest first.
 *
 *   [ key size: 4 bytes ] [ value size: 4 bytes ] [ key ] [ value ] */
#ifndef SG_STORE_BACKUP_H
#define SG_STORE_BACKUP_H

#include <stdio.h>

#include "coordinator/store/record.h"

/* Writes the first line, and returns an audit that writes each record that it is given. */
sg_audit sg_backup_start(FILE *stream);
/* Gives each record to the audit, and finishes that. */
SG_NODISCARD sg_status sg_backup_read(FILE *stream, sg_audit *audit, sg_error *err);

#endif

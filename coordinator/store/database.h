/* One LMDB file of sealed records, with its manifest kept in step. One thread at a time. */
#ifndef SG_STORE_DATABASE_H
#define SG_STORE_DATABASE_H

#include <lmdb.h>

#include "common/base/file.h"
#include "coordinator/store/record.h"

#define SG_READERS_SUFFIX "-lock" /* LMDB's table of readers lies beside the file. */

typedef enum {
    SG_DATABASE_LIVE,
    SG_DATABASE_DRAFT,  /* Nobody else sees it yet: no readers, and no sync until sg_database_sync. */
    SG_DATABASE_READER, /* Beside a live one in another process. */
} sg_database_mode;

/* Set the first three. The file is opened on first use, and again after a failure. */
typedef struct {
    char path[PATH_MAX];
    sg_database_mode mode;
    sg_Manifest manifest; /* Of the last commit. The next one keeps its id, epoch and history. */
    MDB_env *env;
    size_t map_size;
    uint64_t file_bytes;
} sg_database;

void sg_database_close(sg_database *database);
SG_NODISCARD sg_status sg_database_commit(sg_database *database, const sg_changes *changes, sg_error *err);
SG_NODISCARD sg_status sg_database_sync(sg_database *database, sg_error *err);
/* For a reader. Until mdb_txn_abort, the writer reuses no page of the last commit. */
SG_NODISCARD sg_status sg_database_pin(sg_database *database, MDB_txn **txn, sg_error *err);
typedef enum { SG_KEY_EXACT, SG_KEY_PREFIX, SG_KEY_OR_LATER } sg_key_match;
SG_NODISCARD sg_status sg_database_read(sg_database *database, sg_bytes key, sg_key_match match,
                                        sg_record_visitor *visit, void *context, sg_error *err);

#endif

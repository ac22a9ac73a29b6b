/* Performs the core's reads, each on a thread of its own, so that one that stalls holds up nothing else. */
#ifndef SG_COORDINATOR_READER_THREADS_H
#define SG_COORDINATOR_READER_THREADS_H

#include "common/base/async.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/data_roots.h"
#include "coordinator/store/store.h"

/* A read of files, on the calling thread. */
SG_NODISCARD sg_status sg_read_files(const sg_read *read, const sg_blob *data_roots, sg_buf *out,
                                     sg_error *err);

/* Starts with its first two members, which are borrowed, and the rest zero. */
typedef struct {
    sg_blob *data_roots;
    sg_store *store;
    struct sg_pending_read *pending;
    int fd; /* While any is pending: readable when one has ended, until the next sg_reader_take. */
} sg_reader;

SG_NODISCARD sg_status sg_reader_start(sg_reader *reader, const sg_read *read, sg_error *err);
/* False if none has ended. Otherwise *failure says how it went, and the caller owns *bytes. */
bool sg_reader_take(sg_reader *reader, uint64_t *id, sg_blob **bytes, sg_error *failure);
/* Waits for reads of the store, which may then be closed, and abandons the others. */
void sg_reader_release(sg_reader *reader);

#endif

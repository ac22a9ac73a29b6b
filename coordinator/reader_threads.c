/* The threads that read files and stored records for the core. */
#include "coordinator/reader_threads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

/* All that a thread needs, since it may outlive the reader. */
typedef struct {
    sg_read read;
    sg_blob *data_roots;
    sg_store *store;
    sg_buf bytes;
    sg_error failure;
} reading;

typedef struct sg_pending_read {
    struct sg_pending_read *prev, *next;
    sg_async *call;
    bool uses_store;
} pending_read;

sg_status sg_read_files(const sg_read *read, const sg_blob *data_roots, sg_buf *out, sg_error *err)
{
    sg_bytes subject = sg_blob_bytes(read->subject);
    if (read->kind == SG_READ_PATHS) {
        for (size_t at = 0; at < subject.size; at += strlen((const char *)subject.data + at) + 1)
            SG_TRY(sg_data_roots_check(data_roots, (const char *)subject.data + at, err));
        return SG_OK;
    }
    sg_shard *shard;
    SG_TRY(sg_shard_decode(subject, &shard, err));
    sg_status rc = SG_OK;
    for (size_t i = 0; rc == SG_OK && sg_shard_part(shard, i); i++) /* Again, as links may change. */
        rc = sg_data_roots_check(data_roots, sg_shard_path(sg_shard_part(shard, i)), err);
    if (rc == SG_OK)
        rc = sg_shard_read(shard, read->offset, read->limit, out, err);
    sg_shard_free(shard);
    return rc;
}

static sg_status append_record(void *out, sg_bytes key, sg_bytes value, sg_error *err)
{
    sg_buf_sized(out, key);
    sg_buf_sized(out, value);
    return sg_buf_status(out, err);
}

static sg_status append_value(void *out, sg_bytes key, sg_bytes value, sg_error *err)
{
    (void)key;
    sg_buf_put(out, value.data, value.size);
    return sg_buf_status(out, err);
}

/* NULL for a read of files. */
static sg_record_visitor *visitor_for(const sg_read *read)
{
    return read->kind == SG_READ_RECORDS ? append_record : read->kind == SG_READ_VALUES ? append_value : NULL;
}

static void perform(void *context)
{
    reading *self = context;
    sg_record_visitor *visit = visitor_for(&self->read);
    self->failure.status = visit ? sg_store_scan(self->store, sg_blob_bytes(self->read.subject), visit,
                                                 &self->bytes, &self->failure)
                                 : sg_read_files(&self->read, self->data_roots, &self->bytes, &self->failure);
}

static void free_reading(void *context)
{
    reading *self = context;
    sg_blob_unref(self->read.subject);
    sg_buf_release(&self->bytes);
    sg_blob_unref(self->data_roots);
    free(self);
}

static sg_status start_thread(const sg_reader *reader, const sg_read *read, sg_async **out, sg_error *err)
{
    reading *self = calloc(1, sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    if ((self->data_roots = reader->data_roots))
        sg_blob_ref(self->data_roots);
    self->read = *read;
    self->store = reader->store;
    sg_blob_ref(read->subject);
    return sg_async_start(perform, free_reading, self, reader->fd, out, err);
}

static void forget(sg_reader *reader, pending_read *pending)
{
    DL_DELETE(reader->pending, pending);
    free(pending);
    if (!reader->pending)
        close(reader->fd);
}

sg_status sg_reader_start(sg_reader *reader, const sg_read *read, sg_error *err)
{
    pending_read *pending = calloc(1, sizeof *pending);
    if (!pending)
        return sg_fail_memory(err);
    if (!reader->pending && (reader->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
        free(pending);
        return sg_fail_errno(err, "cannot make an event descriptor");
    }
    pending->uses_store = visitor_for(read) != NULL;
    DL_APPEND(reader->pending, pending);
    return SG_ON_FAILURE(start_thread(reader, read, &pending->call, err), forget(reader, pending));
}

bool sg_reader_take(sg_reader *reader, uint64_t *id, sg_blob **bytes, sg_error *failure)
{
    if (reader->pending)
        eventfd_read(reader->fd, &(eventfd_t){0});
    for (pending_read *pending = reader->pending; pending; pending = pending->next) {
        reading *done = sg_async_result(pending->call);
        if (!done)
            continue;
        *id = done->read.id;
        *bytes = NULL;
        *failure = done->failure;
        if (failure->status == SG_OK)
            failure->status = sg_blob_adopt(&done->bytes, bytes, failure);
        sg_async_join(pending->call);
        forget(reader, pending);
        return true;
    }
    return false;
}

void sg_reader_release(sg_reader *reader)
{
    while (reader->pending) {
        (reader->pending->uses_store ? sg_async_join : sg_async_abandon)(reader->pending->call);
        forget(reader, reader->pending);
    }
}

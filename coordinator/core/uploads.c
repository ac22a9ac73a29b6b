/* Uploads in the store. Each piece is a record, upload/KEY SIZE SHARD PIECE, of 8 big-endian bytes each.
 *
 * An upload is named after its contents, so jobs on the same data share one, and a client that comes back
 * goes on where it was. It stays while a job on it is not over, and then for a while, for the next job. */
#include "coordinator/core/uploads.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/core/state.h"
#include "coordinator/store/table.h"
#include "upload.pb.h"

enum { REVIEW_MS = 1000, MAX_UPLOADS = SG_MAX_JOBS };
enum { ABANDONED_MS = 30 * 1000 }; /* A client that is silent for so long gives way to one that needs room. */

const sg_option sg_upload_options[] = {
    {"upload-mb", SG_OPTION_INT, offsetof(sg_coordinator_settings, upload_mb), "N", "4096",
     "The room in the store for data that clients send from their memory or a pipe; 0 refuses it.", 0,
     1 << 30},
    {"upload-keep", SG_OPTION_REAL, offsetof(sg_coordinator_settings, upload_keep_s), "SECONDS", "300",
     "Such data is deleted when no job has needed it for so long.", 1, 1e8},
    {0},
};

typedef struct sg_upload {
    UT_hash_handle hh;
    uint64_t key, size, n_bytes;
    uint64_t used_ms;
    uint64_t batch;          /* The gate's, that has its latest pieces. */
    bool is_claimed;         /* A job was submitted on it, and no client has asked about it since. */
    bool is_needed, has_job; /* By a job that is not over, and by any; as note_jobs last found. */
} upload;

static upload *find(const sg_coordinator *core, uint64_t key)
{
    upload *found;
    HASH_FIND(hh, core->uploads.by_key, &key, sizeof key, found);
    return found;
}

static sg_status add(sg_coordinator *core, uint64_t key, uint64_t size, upload **out, sg_error *err)
{
    upload *added = *out = malloc(sizeof *added);
    SG_TRY(sg_memory_status(added, err));
    *added = (upload){.key = key, .size = size, .used_ms = core->now_ms};
    HASH_ADD(hh, core->uploads.by_key, key, sizeof key, added);
    return SG_KEEP_IF_OK(sg_memory_status(added->hh.tbl, err), out, free);
}

static sg_buf prefix_of(const upload *each)
{
    sg_buf key = {0};
    sg_buf_printf(&key, SG_UPLOAD_KEY_PREFIX);
    sg_key_put_number(&key, each->key);
    sg_key_put_number(&key, each->size);
    return key;
}

static sg_buf key_of_piece(const upload *each, uint64_t shard, uint64_t piece)
{
    sg_buf key = prefix_of(each);
    sg_key_put_number(&key, shard);
    sg_key_put_number(&key, piece);
    return key;
}

static void delete_upload(sg_coordinator *core, upload *each)
{
    SG_SCOPED(sg_buf) prefix = prefix_of(each);
    core->journal.changes.failed |= prefix.failed;
    sg_changes_delete_prefix(&core->journal.changes, sg_buf_bytes(&prefix));
    sg_journal_commit_now(core);
    HASH_DELETE(hh, core->uploads.by_key, each);
    free(each);
}

static void note_jobs(sg_coordinator *core)
{
    for (upload *each = core->uploads.by_key; each; each = each->hh.next)
        each->is_needed = each->has_job = false;
    for (size_t i = 0; i < core->n_jobs; i++) {
        const sg_job *job = core->jobs[i];
        upload *its = job->spec ? find(core, job->spec->upload_key) : NULL;
        if (!its)
            continue;
        its->has_job = true;
        if (!sg_job_is_over(job->state)) {
            its->is_needed = true;
            its->used_ms = core->now_ms;
        }
    }
}

static bool may_give_way(const sg_coordinator *core, const upload *each)
{
    return !each->is_needed && (each->is_claimed || core->now_ms - each->used_ms >= ABANDONED_MS);
}

void sg_uploads_tick(sg_coordinator *core)
{
    sg_uploads *uploads = &core->uploads;
    if (uploads->by_key && core->now_ms >= uploads->review_at_ms) {
        uploads->review_at_ms = core->now_ms + REVIEW_MS;
        note_jobs(core);
        upload *each, *next;
        HASH_ITER (hh, uploads->by_key, each, next) {
            bool is_old = (double)(core->now_ms - each->used_ms) > 1000 * core->config.settings.upload_keep_s;
            if (may_give_way(core, each) && (is_old || (each->is_claimed && !each->has_job)))
                delete_upload(core, each);
        }
    }
    if (uploads->by_key)
        sg_wake_by(core, uploads->review_at_ms);
}

static uint64_t limit_bytes(const sg_coordinator *core)
{
    return core->config.epoch ? (uint64_t)core->config.settings.upload_mb << 20 : 0;
}

/* Deletes the oldest uploads that nobody needs, but none if that would not be enough. */
static sg_status make_room(sg_coordinator *core, uint64_t size, sg_error *err)
{
    uint64_t limit = limit_bytes(core), n_bytes = 0, n_kept_bytes = 0;
    if (!limit || size > limit)
        return sg_fail(err, SG_ELIMIT,
                       "the data takes %.1f MB, and the coordinator accepts %" PRIu64
                       " MB from its clients' memory or pipes; raise its `--upload-mb`, or train on files "
                       "that the cluster can read",
                       SG_MEGABYTES(size), limit >> 20);
    if (HASH_COUNT(core->uploads.by_key) >= MAX_UPLOADS)
        return sg_fail(err, SG_ELIMIT, "the coordinator has %d uploads already; remove jobs", MAX_UPLOADS);
    note_jobs(core);
    upload *each, *next;
    HASH_ITER (hh, core->uploads.by_key, each, next) {
        n_bytes += each->size;
        n_kept_bytes += may_give_way(core, each) ? 0 : each->size;
    }
    if (n_kept_bytes + size > limit)
        return sg_fail(err, SG_ELIMIT,
                       "the data takes %.1f MB, and other jobs use %.1f of the %" PRIu64
                       " MB that the coordinator accepts from its clients; wait for them, or raise its "
                       "`--upload-mb`",
                       SG_MEGABYTES(size), SG_MEGABYTES(n_kept_bytes), limit >> 20);
    HASH_ITER (hh, core->uploads.by_key, each, next) {
        if (n_bytes + size > limit && may_give_way(core, each)) {
            n_bytes -= each->size;
            delete_upload(core, each);
        }
    }
    return SG_OK;
}

/* All of them, or none. */
static sg_status take_pieces(sg_coordinator *core, upload *to, sg_bytes bulk, sg_error *err)
{
    SG_SCOPED(sg_changes) changes = {0};
    uint64_t n_bytes = to->n_bytes;
    sg_cursor in = sg_cursor_of(bulk);
    while (in.left && !in.failed) {
        uint64_t shard = sg_cursor_below(&in, SG_MAX_SHARDS), index = sg_cursor_uint(&in);
        sg_bytes piece = sg_cursor_sized(&in);
        if (!piece.size || piece.size > SG_SHARD_PIECE_BYTES || (n_bytes += piece.size) > to->size)
            sg_cursor_fail(&in);
        SG_SCOPED(sg_buf) key = key_of_piece(to, shard, index);
        changes.failed |= key.failed;
        sg_changes_put(&changes, sg_buf_bytes(&key), piece);
    }
    SG_TRY(sg_cursor_finish(&in, "upload", err));
    SG_TRY(sg_changes_check(&changes, err));
    sg_changes_move(&core->journal.changes, &changes);
    if (n_bytes > to->n_bytes)
        to->batch = sg_gate_open_batch(&core->journal.gate);
    to->n_bytes = n_bytes;
    return SG_OK;
}

/* Pieces at another offset are a repeat, or another client's of the same data. The reply says how to go on.
 */
static sg_status serve(sg_coordinator *core, const sg_message *message, sg_message *reply, sg_error *err)
{
    const sg_error *store_failure = &core->journal.failure;
    sg_Upload body;
    SG_TRY(sg_message_get_body(message, sg_Upload_fields, &body, err));
    if (store_failure->status != SG_OK)
        return sg_fail(err, store_failure->status, "%s", store_failure->message);
    upload *known = find(core, body.key);
    if (!body.key || (known && known->size != body.size))
        return sg_fail(err, SG_ECORRUPT, "malformed upload");
    if (!known) {
        SG_TRY(make_room(core, body.size, err));
        SG_TRY(add(core, body.key, body.size, &known, err));
    }
    known->used_ms = core->now_ms;
    known->is_claimed = false;
    if (body.offset == known->n_bytes)
        SG_TRY(take_pieces(core, known, sg_blob_bytes(message->bulk), err));
    body.offset = known->n_bytes;
    return sg_message_set_body(reply, sg_Upload_fields, &body, err);
}

void sg_uploads_receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    sg_message reply;
    sg_error err;
    sg_message_reply(&reply, message, message->type);
    reply.epoch = core->config.epoch;
    if (serve(core, message, &reply, &err) == SG_OK) {
        sg_journal_hold(core, peer, &reply);
    } else {
        sg_message_set_error(&reply, &err);
        sg_outbox_add(&core->effects->send, peer, &reply);
    }
}

sg_status sg_uploads_restore(sg_coordinator *core, sg_bytes key, sg_bytes value, sg_error *err)
{
    sg_cursor in = sg_cursor_of(key);
    sg_cursor_take(&in, strlen(SG_UPLOAD_KEY_PREFIX));
    uint64_t name = sg_key_get_number(&in), size = sg_key_get_number(&in);
    sg_cursor_take(&in, 2 * sizeof(uint64_t));
    SG_TRY(sg_cursor_finish(&in, "key of an upload", err));
    upload *known = find(core, name);
    if (!known)
        SG_TRY(add(core, name, size, &known, err));
    known->n_bytes += value.size;
    return SG_OK;
}

sg_status sg_uploads_claim(sg_coordinator *core, const sg_job_spec *spec, sg_error *err)
{
    const sg_job *same = spec->upload_key ? sg_job_find(core, spec->id) : NULL;
    if (!spec->upload_key || (same && same->state == SG_JOB_SUCCEEDED))
        return SG_OK;
    upload *its = find(core, spec->upload_key);
    if (!its || its->n_bytes < its->size || its->batch > core->journal.gate.durable_batch)
        return sg_fail(err, SG_ENOTFOUND, "the coordinator lacks the job's data");
    its->used_ms = core->now_ms;
    its->is_claimed = true;
    return SG_OK;
}

uint64_t sg_uploads_read(sg_coordinator *core, const sg_job_spec *spec, uint32_t shard, uint64_t offset)
{
    const upload *its = find(core, spec->upload_key);
    if (!its)
        return 0;
    sg_buf key = key_of_piece(its, shard, offset / SG_SHARD_PIECE_BYTES);
    return sg_reads_start(core, (sg_read){.kind = SG_READ_VALUES}, &key);
}

json_t *sg_uploads_status(const sg_coordinator *core)
{
    uint64_t n_bytes = 0;
    for (const upload *each = core->uploads.by_key; each; each = each->hh.next)
        n_bytes += each->n_bytes;
    return json_pack("{sI sI sI}", "count", (json_int_t)HASH_COUNT(core->uploads.by_key), "bytes",
                     (json_int_t)n_bytes, "limit_bytes", (json_int_t)limit_bytes(core));
}

void sg_uploads_release(sg_uploads *uploads)
{
    SG_TABLE_FREE(uploads->by_key, free);
}

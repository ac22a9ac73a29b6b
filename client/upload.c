/* The pieces of the shards, in order, make one stream, and the coordinator says where in it to go on. So a
 * restart there, or another client that sends the same data, needs no care here. */
#include "client/upload.h"

#include "upload.pb.h"

typedef struct {
    const sg_job_spec *spec;
    size_t shard;   /* The one that is being sent, */
    uint64_t start; /* where it starts in the stream, */
    sg_buf bytes;   /* and all of it, once it has been read. */
} stream;

static uint64_t size_in_stream(const sg_shard *shard)
{
    return sg_shard_path(shard) ? 0 : sg_shard_shipped_size(shard);
}

/* Appends the piece that starts at *offset, which is inside the stream, and moves *offset past it. */
static sg_status add_piece(stream *from, uint64_t *offset, sg_buf *out, sg_error *err)
{
    sg_shard *const *shards = from->spec->shards;
    if (*offset < from->start)
        from->shard = from->start = from->bytes.size = 0;
    for (uint64_t size; *offset >= from->start + (size = size_in_stream(shards[from->shard]));
         from->shard++) {
        from->start += size;
        from->bytes.size = 0;
    }
    if (!from->bytes.size)
        SG_TRY(sg_shard_read_checked(shards[from->shard], &from->bytes, err));
    uint64_t at = *offset - from->start;
    sg_bytes piece = {from->bytes.data + at, SG_MIN(from->bytes.size - at, SG_SHARD_PIECE_BYTES)};
    sg_buf_uint(out, from->shard);
    sg_buf_uint(out, at / SG_SHARD_PIECE_BYTES);
    sg_buf_sized(out, piece);
    *offset += piece.size;
    return SG_OK;
}

/* Takes over the pieces, and updates body->offset. */
static sg_status send_pieces(sg_job_client *client, sg_Upload *body, sg_buf *pieces, sg_error *err)
{
    sg_message request = {.type = sg_ClusterType_MSG_UPLOAD};
    SG_SCOPED(sg_message) reply = {0};
    sg_Upload answer;
    SG_TRY(sg_message_set_body(&request, sg_Upload_fields, body, err));
    SG_TRY(sg_blob_adopt(pieces, &request.bulk, err));
    SG_TRY(sg_job_client_call(client, &request, &reply, err));
    SG_TRY(sg_message_get_body(&reply, sg_Upload_fields, &answer, err));
    body->offset = answer.offset;
    return SG_OK;
}

static sg_status report(const sg_progress_listener *listener, const sg_Upload *body, sg_error *err)
{
    sg_job_status status = {0};
    snprintf(status.waiting_for, sizeof status.waiting_for,
             "its data to reach the coordinator (%.0f of %.0f MB)", (double)body->offset / (1 << 20),
             (double)body->size / (1 << 20));
    if (listener->report && body->offset)
        listener->report(listener->context, &status);
    return *listener->stop
               ? sg_fail(err, SG_ECANCELLED, "stopped while sending the data; no job was submitted")
               : SG_OK;
}

sg_status sg_upload_data(sg_job_client *client, const sg_job_spec *spec, sg_error *err)
{
    sg_Upload body = {.key = spec->upload_key};
    for (size_t i = 0; i < spec->n_shards; i++)
        body.size += size_in_stream(spec->shards[i]);
    stream from = {spec};
    SG_SCOPED(sg_buf) pieces = {0};
    sg_status rc;
    /* The first request has no pieces, so too much data is refused before any is sent. */
    while ((rc = send_pieces(client, &body, &pieces, err)) == SG_OK && body.offset < body.size) {
        SG_TRY_DONE(report(&client->listener, &body, err));
        for (uint64_t end = body.offset; end < body.size && end - body.offset < SG_SHARD_PIECE_BYTES;)
            SG_TRY_DONE(add_piece(&from, &end, &pieces, err));
    }
done:
    sg_buf_release(&from.bytes);
    return rc;
}

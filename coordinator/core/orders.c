/* What members are told: assignments, questions and pieces of shards; and all of those again, when lost. */
#include <stdlib.h>

#include "common/base/json.h"
#include "coordinator/core/state.h"

enum { PIECE_BYTES = 4 << 20 };

static void send_buffer(sg_coordinator *core, sg_member *member, sg_ClusterType type,
                        const pb_msgdesc_t *fields, const void *body, sg_buf *bulk)
{
    sg_blob *blob;
    if (sg_blob_adopt(bulk, &blob, NULL) != SG_OK)
        sg_core_out_of_memory(core);
    sg_member_send(core, member, type, fields, body, blob);
    sg_blob_unref(blob);
}

/* The shards' numbers; then for each its set, and its place in the inventory or its description. */
static void write_shards(const sg_run *run, const sg_member *member, sg_buf *out)
{
    sg_buf encoded = {0};
    sg_indices_write(&member->shards, out);
    for (size_t i = 0; i < member->shards.count; i++) {
        uint32_t index = member->shards.items[i];
        const sg_slot *slot = &run->slots[index];
        encoded.size = 0;
        if (slot->holder)
            sg_buf_uint(&encoded, slot->position);
        else if (!member->hello.in_process)
            sg_shard_encode(run->job->spec->shards[index], &encoded);
        sg_buf_uint(out, slot->set);
        sg_buf_sized(out, sg_buf_bytes(&encoded));
    }
    out->failed |= encoded.failed;
    sg_buf_release(&encoded);
}

static void send_assignment(sg_coordinator *core, sg_member *member)
{
    sg_Assign body = {.stamp = member->assignment,
                      .job_key = member->job_key,
                      .cache_bytes = member->cache_bytes,
                      .held = member->shards.count && core->run.job->spec->n_holders};
    sg_buf bulk = {0};
    write_shards(&core->run, member, &bulk);
    send_buffer(core, member, sg_ClusterType_MSG_ASSIGN, sg_Assign_fields, &body, &bulk);
    member->sent_sequence = core->last_sequence;
}

static void send_survey(sg_coordinator *core, sg_member *member)
{
    const sg_job *job = core->run.job;
    sg_Survey body = {.stamp = member->question, .job = job->id};
    sg_buf bulk = {0};
    sg_json_write_sized(job->spec->data_options, &bulk);
    /* An earlier release's holders cut their files without its schema, and its jobs must find those shards.
     */
    if (job->algorithm == job->type->version)
        sg_buf_put(&bulk, job->spec->initial_result.data, job->spec->initial_result.size);
    send_buffer(core, member, sg_ClusterType_MSG_SURVEY, sg_Survey_fields, &body, &bulk);
}

static void send_question(sg_coordinator *core, sg_member *member)
{
    const sg_run *run = &core->run;
    sg_Step step = {.stamp = member->question, .assignment = member->assignment};
    if (run->job->spec->n_holders && !member->is_surveyed)
        send_survey(core, member);
    else
        sg_member_send(core, member, sg_ClusterType_MSG_STEP, sg_Step_fields, &step, run->request);
    member->sent_sequence = core->last_sequence;
}

void sg_order_assignment(sg_coordinator *core, sg_member *member, uint64_t job_key, int64_t stamp)
{
    member->job_key = job_key;
    member->assignment = stamp;
    member->shipment.sequence = 0;
    send_assignment(core, member);
}

void sg_order_question(sg_coordinator *core, sg_member *member, int64_t stamp)
{
    member->question = stamp;
    member->pieces.size = 0;
    member->asked_ms = core->now_ms;
    send_question(core, member);
}

static void read_piece(sg_coordinator *core, sg_member *member, const sg_Report *report)
{
    sg_run *run = &core->run;
    uint32_t index = report->wanted_shard - 1;
    bool is_on_its_way = member->shipment.shard == index &&
                         member->shipment.offset == report->wanted_offset &&
                         (member->shipment.read || report->echo < member->shipment.sequence);
    if (!run->is_placed || !sg_indices_contain(&member->shards, index) || run->slots[index].holder ||
        is_on_its_way)
        return;
    if (!member->needs_copies) {
        sg_log(SG_LOG_INFO, "worker %s cannot read the data itself, and is sent its shards",
               member->hello.name);
        member->needs_copies = true;
        run->plan_at_ms = core->now_ms;
    }
    member->shipment.shard = index;
    member->shipment.offset = report->wanted_offset;
    const sg_shard *shard = run->job->spec->shards[index];
    sg_buf bytes = {0};
    if (sg_shard_path(shard)) {
        sg_shard_encode(shard, &bytes);
        sg_read read = {.kind = SG_READ_SHARD, .offset = report->wanted_offset, .limit = PIECE_BYTES};
        member->shipment.read = sg_reads_start(core, read, &bytes);
        member->shipment.read_started_ms = core->now_ms;
        return;
    }
    /* Its rows are in this process's memory. */
    sg_blob *piece = NULL;
    sg_error err;
    bool is_read = sg_shard_read(shard, report->wanted_offset, PIECE_BYTES, &bytes, &err) == SG_OK &&
                   sg_blob_adopt(&bytes, &piece, &err) == SG_OK;
    sg_order_shipment(core, member, piece, is_read ? NULL : &err);
    sg_blob_unref(piece);
    sg_buf_release(&bytes);
}

void sg_order_shipment(sg_coordinator *core, sg_member *member, sg_blob *piece, const sg_error *error)
{
    member->shipment.read = 0;
    if (!sg_indices_contain(&member->shards, member->shipment.shard))
        return;
    if (error) {
        sg_run_fail(core, error->status, "neither worker %s nor the coordinator can read the data: %s",
                    member->hello.name, error->message);
        return;
    }
    sg_Shipment body = {.job_key = member->job_key,
                        .shard = member->shipment.shard,
                        .offset = member->shipment.offset,
                        .last = sg_blob_bytes(piece).size < PIECE_BYTES};
    sg_member_send(core, member, sg_ClusterType_MSG_SHARD, sg_Shipment_fields, &body, piece);
    member->shipment.sequence = core->last_sequence;
    core->totals.shipped_bytes += sg_blob_bytes(piece).size;
}

/* A connection keeps messages in order. So an order is lost if the report echoes it, or a later message, and
 * does not show it; and an answer is lost if a report that speaks of it comes first. No timeout is involved,
 * so nothing is sent twice for being large or slow. */
void sg_order_again(sg_coordinator *core, sg_member *member, const sg_Report *report)
{
    if (report->echo < member->sent_sequence)
        return;
    bool is_current = !member->shards.count || (core->run.is_placed && member->job_key == core->run.key);
    bool lacks_assignment = member->assignment && is_current && report->assignment != member->assignment;
    bool lacks_answer = member->question && (report->stamp != member->question || report->answered);
    if (lacks_assignment)
        send_assignment(core, member);
    if (lacks_answer)
        send_question(core, member);
    if (lacks_assignment || lacks_answer)
        core->totals.n_resends++;
    else if (report->wanted_shard)
        read_piece(core, member, report);
}

/* The jobs in the store, and the commits that put them there. Numbers in keys are 8 big-endian bytes.
 *
 *   job/ID/h      the holders' inventories, in a job that has holders
 *   job/ID/m      where it stands: a JobState of proto/job.proto
 *   job/ID/r N    the trainer's Nth record
 *   job/ID/s      the spec
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "coordinator/core/state.h"
#include "job/nanopb_streams.h"

enum { FORMAT_VERSION = 2 };
enum { UNLOAD_DELAY_MS = 2000 }; /* Whoever has just seen a job end is about to ask for its result. */
enum { KEY_PARTS = 'h', KEY_META = 'm', KEY_RECORD = 'r', KEY_SPEC = 's', KEY_ANY = 0 };

static sg_buf job_key(const sg_job *job, char kind)
{
    sg_buf key = {0};
    sg_buf_printf(&key, SG_JOB_KEY_PREFIX);
    sg_key_put_number(&key, job->id);
    sg_buf_put(&key, (char[]){'/', kind}, kind == KEY_ANY ? 1 : 2);
    return key;
}

/* Releases the key. */
static void put(sg_changes *changes, sg_buf key, sg_bytes value)
{
    changes->failed |= key.failed;
    sg_changes_put(changes, sg_buf_bytes(&key), value);
    sg_buf_release(&key);
}

static void put_meta(sg_changes *changes, const sg_job *job)
{
    sg_bytes failure = sg_bytes_of_text(job->failure.message), paused_by = sg_bytes_of_text(job->paused_by),
             warning = sg_bytes_of_text(job->warning ? job->warning : "");
    sg_JobState stored = {.order = job->order,
                          .state = job->state,
                          .phase = job->phase,
                          .n_rounds = job->n_rounds,
                          .n_rounds_done = job->n_rounds_done,
                          .n_records = job->n_records,
                          .failure_status = job->failure.status,
                          .failure_text = sg_field_from(&failure),
                          .running_ms = job->running_ms,
                          .has_timed_out = job->has_timed_out,
                          .end_order = job->end_order,
                          .warning = sg_field_from(&warning),
                          .paused_by = sg_field_from(&paused_by)};
    SG_SCOPED(sg_buf) meta = {0};
    sg_buf_uint(&meta, FORMAT_VERSION);
    sg_buf_message(&meta, sg_JobState_fields, &stored);
    sg_submissions_write(job, &meta);
    changes->failed |= meta.failed;
    put(changes, job_key(job, KEY_META), sg_buf_bytes(&meta));
}

static sg_status read_meta(sg_job *job, sg_bytes value, sg_error *err)
{
    sg_cursor meta = sg_cursor_of(value);
    sg_bytes failure, name, warning, paused_by;
    sg_JobState stored = {.failure_text = sg_field_into(&failure),
                          .name = sg_field_into(&name),
                          .warning = sg_field_into(&warning),
                          .paused_by = sg_field_into(&paused_by)};
    uint64_t format = sg_cursor_uint(&meta);
    if (format == FORMAT_VERSION) {
        sg_cursor_message(&meta, sg_JobState_fields, &stored);
    } else if (format == 1) {
        uint64_t *numbers[] = {&stored.order,     &stored.token,         &stored.state,
                               &stored.phase,     &stored.n_rounds,      &stored.n_rounds_done,
                               &stored.n_records, &stored.failure_status};
        for (size_t i = 0; i < SG_COUNT(numbers); i++)
            *numbers[i] = sg_cursor_uint(&meta);
        failure = sg_cursor_sized(&meta);
        name = sg_cursor_sized(&meta);
    } else {
        return sg_fail(err, SG_EVERSION, "it was stored in a format that this version does not know");
    }
    sg_submission only = {.id = 1, .token = stored.token, .priority = 1};
    sg_copy_printable(only.name, sizeof only.name, name);
    SG_TRY(sg_submissions_read(job, &meta, only, err));
    if (stored.state >= SG_N_JOB_STATES || stored.phase > SG_PHASE_DONE ||
        stored.failure_status > SG_ECANCELLED)
        sg_cursor_fail(&meta);
    SG_TRY(sg_cursor_finish(&meta, "job record", err));
    job->order = stored.order;
    job->end_order = stored.end_order ? stored.end_order : stored.order;
    job->running_ms = stored.running_ms;
    job->has_timed_out = stored.has_timed_out;
    job->state = (sg_job_state)stored.state;
    job->phase = (sg_phase)stored.phase;
    job->n_rounds = stored.n_rounds;
    job->n_rounds_durable = job->n_rounds_done = stored.n_rounds_done;
    job->n_records_saved = stored.n_records;
    job->failure.status = (sg_status)stored.failure_status;
    sg_copy_printable(job->failure.message, sizeof job->failure.message, failure);
    sg_copy_printable(job->paused_by, sizeof job->paused_by, paused_by);
    if (warning.size && !(job->warning = strndup((const char *)warning.data, warning.size)))
        return sg_fail_memory(err);
    job->was_running = job->state == SG_JOB_RUNNING || job->state == SG_JOB_QUEUED;
    job->had_workers = job->state == SG_JOB_RUNNING;
    if (job->was_running)
        job->state = SG_JOB_QUEUED;
    return SG_OK;
}

/* A spec of a later version costs that job alone. */
static sg_status read_spec(sg_job *job, sg_bytes value, sg_error *err)
{
    sg_error why;
    job->spec_hash = sg_hash(0, value) | 1;
    sg_status rc = sg_job_spec_read(job->type, value, &job->owned_spec, &why);
    job->spec = job->owned_spec;
    if (rc != SG_OK && rc != SG_EVERSION)
        return sg_fail(err, rc, "%s", why.message);
    job->algorithm = job->spec ? job->spec->algorithm : job->type->version;
    if (rc != SG_OK && !sg_job_is_over(job->state)) {
        job->state = SG_JOB_FAILED;
        job->failure = why;
    }
    return SG_OK;
}

/* A job of an earlier release is recognised by comparing specs, so it keeps all of its own. So does one that
 * is not over, whose holders are sent its initial result before its records are back. */
static void unload(sg_job *job)
{
    if (!sg_job_is_over(job->state) && !job->n_records)
        return;
    sg_job_close(job);
    sg_buf_release(&job->records);
    job->record_bytes_saved = 0;
    job->is_unloaded = true;
    if (sg_job_is_over(job->state) && job->owned_spec && job->owned_spec->initial_result.size &&
        job->algorithm == job->type->version) {
        sg_buf_release(&job->owned_spec->initial_result);
        job->lacks_initial_result = true;
    }
}

static sg_status restore_job(sg_job *job, sg_cursor key, sg_bytes value, sg_error *err)
{
    char kind[2];
    sg_cursor_get(&key, kind, sizeof kind);
    if (kind[1] == KEY_RECORD && sg_key_get_number(&key) != job->n_records++)
        return sg_fail(err, SG_ECORRUPT, "a round is missing");
    SG_TRY(sg_cursor_finish(&key, "key", err));
    switch (kind[1]) {
    case KEY_PARTS:
        sg_buf_put(&job->parts, value.data, value.size);
        return sg_buf_status(&job->parts, err);
    case KEY_META:
        return read_meta(job, value, err);
    case KEY_RECORD:
        sg_buf_sized(&job->records, value);
        job->record_bytes_saved = job->records.size;
        return sg_buf_status(&job->records, err);
    case KEY_SPEC:
        return read_spec(job, value, err);
    default:
        return sg_fail(err, SG_EVERSION, "it has a record that this version does not know");
    }
}

static bool has_prefix(sg_bytes key, const char *prefix)
{
    return key.size >= strlen(prefix) && memcmp(key.data, prefix, strlen(prefix)) == 0;
}

sg_status sg_coordinator_restore(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    sg_coordinator *core = context;
    const sg_service *service = core->config.service;
    if (service && has_prefix(key, service->key_prefix))
        return service->restore(service->self, key, value, err);
    if (has_prefix(key, SG_HISTORY_KEY_PREFIX))
        return sg_fencing_restore(core, key, value, err);
    if (has_prefix(key, SG_UPLOAD_KEY_PREFIX))
        return sg_uploads_restore(core, key, value, err);
    if (!has_prefix(key, SG_JOB_KEY_PREFIX))
        return SG_OK;
    sg_cursor rest = sg_cursor_of(key);
    sg_cursor_take(&rest, strlen(SG_JOB_KEY_PREFIX));
    uint64_t id = sg_key_get_number(&rest);
    sg_job *job = core->n_jobs ? core->jobs[core->n_jobs - 1] : NULL;
    if (!job || job->id != id)
        SG_TRY(sg_job_add(core, id, &job, err));
    sg_status rc = restore_job(job, rest, value, err);
    if (core->config.unloads_jobs && job->spec_hash && !job->had_workers) /* The spec comes last. */
        unload(job);
    return sg_error_wrap(err, rc, "stored job %016" PRIx64, id);
}

static int by_order(const void *a, const void *b)
{
    return SG_COMPARE((*(sg_job *const *)a)->order, (*(sg_job *const *)b)->order);
}

sg_status sg_coordinator_restored(sg_coordinator *core, sg_error *err)
{
    for (size_t i = 0; i < core->n_jobs; i++) {
        const sg_job *job = core->jobs[i];
        if (!job->order || !job->spec_hash || job->n_records != job->n_records_saved)
            return sg_fail(err, SG_ECORRUPT, "stored job %016" PRIx64 " lacks records", job->id);
        core->last_order = SG_MAX(core->last_order, SG_MAX(job->order, job->end_order));
        core->scheduler.n_interrupted += job->had_workers;
        if (!core->config.closed && !sg_job_is_over(job->state))
            sg_job_mention_release(job);
    }
    if (core->n_jobs)
        qsort(core->jobs, core->n_jobs, sizeof *core->jobs, by_order);
    sg_fencing_restored(core);
    const sg_service *service = core->config.service;
    return service ? service->restored(service->self, err) : SG_OK;
}

static void commit_within(sg_coordinator *core, uint64_t delay_ms)
{
    core->is_due = true;
    if (core->config.epoch)
        core->journal.due_ms = SG_MIN(core->journal.due_ms, core->now_ms + delay_ms);
}

void sg_journal_commit_now(sg_coordinator *core)
{
    commit_within(core, 0);
}

void sg_journal_touch(sg_coordinator *core, sg_job *job, uint64_t within_ms)
{
    job->is_dirty = core->config.epoch != 0;
    commit_within(core, within_ms);
}

void sg_journal_put_spec(sg_coordinator *core, sg_job *job, sg_blob *encoded)
{
    job->spec_hash = sg_hash(0, sg_blob_bytes(encoded)) | 1;
    if (core->config.epoch)
        put(&core->journal.changes, job_key(job, KEY_SPEC), sg_blob_bytes(encoded));
    sg_journal_touch(core, job, core->checkpoint_ms);
}

void sg_journal_put_parts(sg_coordinator *core, sg_job *job)
{
    if (core->config.epoch)
        put(&core->journal.changes, job_key(job, KEY_PARTS), sg_buf_bytes(&job->parts));
    sg_journal_touch(core, job, 0);
}

void sg_journal_delete(sg_coordinator *core, const sg_job *job)
{
    if (!core->config.epoch)
        return;
    SG_SCOPED(sg_buf) prefix = job_key(job, KEY_ANY);
    core->journal.changes.failed |= prefix.failed;
    sg_changes_delete_prefix(&core->journal.changes, sg_buf_bytes(&prefix));
    commit_within(core, 0);
}

uint64_t sg_journal_load(sg_coordinator *core, sg_job *job)
{
    if (job->is_unloaded && !job->read) {
        sg_buf prefix = job_key(job, KEY_ANY);
        job->read = sg_reads_start(core, (sg_read){.kind = SG_READ_RECORDS}, &prefix);
    }
    return job->read;
}

static sg_status load_initial_result(sg_job *job, sg_bytes encoded_spec, sg_error *err)
{
    sg_job_spec *stored;
    SG_TRY(sg_job_spec_read(job->type, encoded_spec, &stored, err));
    job->owned_spec->initial_result = stored->initial_result;
    job->lacks_initial_result = false;
    stored->initial_result = (sg_buf){0};
    sg_job_spec_free(stored);
    return SG_OK;
}

void sg_journal_loaded(sg_coordinator *core, sg_job *job, sg_bytes records, const sg_error *error)
{
    job->read = 0;
    job->has_failed_to_load = error != NULL;
    if (error)
        return;
    size_t kind_at = strlen(SG_JOB_KEY_PREFIX) + sizeof job->id + 1;
    for (sg_cursor in = sg_cursor_of(records); in.left;) {
        sg_bytes key = sg_cursor_sized(&in), value = sg_cursor_sized(&in);
        if (key.data[kind_at] == KEY_RECORD)
            sg_buf_sized(&job->records, value);
        if (key.data[kind_at] == KEY_SPEC && job->lacks_initial_result &&
            load_initial_result(job, value, &core->fatal) != SG_OK)
            return;
    }
    if (job->records.failed)
        sg_core_out_of_memory(core);
    job->record_bytes_saved = job->records.size;
    job->is_unloaded = false;
    sg_journal_unload_soon(core);
}

void sg_journal_unload_soon(sg_coordinator *core)
{
    if (core->config.unloads_jobs)
        core->journal.unload_at_ms = SG_MIN(core->journal.unload_at_ms, core->now_ms + UNLOAD_DELAY_MS);
}

static void unload_idle_jobs(sg_coordinator *core)
{
    core->journal.unload_at_ms = SG_NEVER;
    core->effects->has_unloaded = true;
    for (size_t i = 0; i < core->n_jobs; i++) {
        sg_job *job = core->jobs[i];
        if (!job->run && (job->is_dirty || job->is_committing || job->n_works))
            sg_journal_unload_soon(core);
        else if (!job->run)
            unload(job);
    }
}

void sg_journal_hold(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    if (core->config.epoch)
        sg_gate_hold(&core->journal.gate, peer, message, 0);
    else
        sg_outbox_add(&core->effects->send, peer, message);
    commit_within(core, 0);
}

static void collect_job(sg_changes *changes, sg_job *job)
{
    sg_cursor records = sg_cursor_of(sg_buf_bytes(&job->records));
    sg_cursor_take(&records, job->record_bytes_saved);
    while (job->n_records_saved < job->n_records) {
        sg_buf key = job_key(job, KEY_RECORD);
        sg_key_put_number(&key, job->n_records_saved++);
        put(changes, key, sg_cursor_sized(&records));
    }
    assert(!records.left || job->records.failed);
    job->record_bytes_saved = job->records.size;
    put_meta(changes, job);
    job->is_dirty = false;
    job->is_committing = true;
    job->n_rounds_committing = job->n_rounds_done;
}

uint64_t sg_journal_take_ticket(sg_coordinator *core)
{
    if (!core->effects->commit_ticket) {
        core->effects->commit_ticket = ++core->journal.n_tickets;
        sg_fencing_record(core, core->effects->commit_ticket);
    }
    return core->effects->commit_ticket;
}

/* Commits the service's changes, and the jobs' if they are due. */
static void seal_batch(sg_coordinator *core)
{
    sg_journal *journal = &core->journal;
    const sg_service *service = core->config.service;
    if (core->now_ms >= journal->due_ms) {
        for (size_t i = 0; i < core->n_jobs; i++)
            if (core->jobs[i]->is_dirty)
                collect_job(&journal->changes, core->jobs[i]);
        journal->due_ms = SG_NEVER;
        journal->is_committing_jobs = journal->changes.count || journal->changes.failed;
        sg_changes_move(&core->effects->commit, &journal->changes);
    }
    bool has_changes = service && service->take_changes(service->self, &core->effects->commit);
    sg_gate_seal(&journal->gate, has_changes || journal->is_committing_jobs);
    if (sg_gate_is_committing(&journal->gate))
        journal->batch_ticket = sg_journal_take_ticket(core);
}

void sg_journal_tick(sg_coordinator *core)
{
    sg_journal *journal = &core->journal;
    const sg_service *service = core->config.service;
    if (service)
        sg_wake_by(core, service->tick(service->self, core->now_ms));
    if (!sg_gate_is_committing(&journal->gate))
        seal_batch(core);
    if (!sg_gate_is_committing(&journal->gate))
        sg_wake_by(core, journal->due_ms);
    sg_gate_send(&journal->gate, journal->failure.status ? &journal->failure : NULL, &core->effects->send);
    if (core->now_ms >= journal->unload_at_ms)
        unload_idle_jobs(core);
    sg_wake_by(core, journal->unload_at_ms);
}

static void fail_commit(sg_coordinator *core, const sg_error *error)
{
    sg_journal *journal = &core->journal;
    if (journal->failure.status == SG_OK)
        sg_core_fault(core, "cannot commit, and will keep trying: %s", error->message);
    journal->failure.status = error->status;
    sg_copy_printable(journal->failure.message, sizeof journal->failure.message,
                      sg_bytes_of_text(error->message));
    sg_gate_send(&journal->gate, &journal->failure, &core->effects->send);
}

void sg_journal_committed(sg_coordinator *core, uint64_t ticket, const sg_error *error)
{
    sg_journal *journal = &core->journal;
    if (error) {
        fail_commit(core, error);
        return;
    }
    if (journal->failure.status != SG_OK)
        sg_log(SG_LOG_INFO, "commits work again");
    journal->failure.status = SG_OK;
    journal->n_commits++;
    journal->last_commit_ms = core->now_ms;
    if (!sg_gate_is_committing(&journal->gate) || ticket < journal->batch_ticket)
        return;
    for (size_t i = 0; journal->is_committing_jobs && i < core->n_jobs; i++) {
        if (core->jobs[i]->is_committing)
            core->jobs[i]->n_rounds_durable = core->jobs[i]->n_rounds_committing;
        core->jobs[i]->is_committing = false;
    }
    journal->is_committing_jobs = false;
    sg_gate_committed(&journal->gate);
    sg_gate_send(&journal->gate, NULL, &core->effects->send);
}

void sg_journal_release(sg_journal *journal)
{
    sg_changes_release(&journal->changes);
    sg_gate_release(&journal->gate);
}

/* Turns events into calls on the core's parts. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

#define DEFAULT_LEASE_S 6
#define DEFAULT_CHECKPOINT_S 1
#define DEFAULT_HOLDER_WAIT_S 600
#define DEFAULT_MAX_SHARD_KILLS 4
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)
#define FIELD(name) offsetof(sg_coordinator_settings, name)

enum { MAX_PING_INTERVAL_MS = 500, EPOCH_SHIFT = 40 };

const sg_option sg_coordinator_options[] = {
    {"lease", SG_OPTION_REAL, FIELD(lease_s), "SECONDS", TEXT_OF(DEFAULT_LEASE_S),
     "A worker that is silent for so long is lost, and its shards move.", 0.1, 3600},
    {"checkpoint", SG_OPTION_REAL, FIELD(checkpoint_s), "SECONDS", TEXT_OF(DEFAULT_CHECKPOINT_S),
     "Finished rounds are committed within this time.", 0.001, 86400},
    {"holder-wait", SG_OPTION_REAL, FIELD(holder_wait_s), "SECONDS", TEXT_OF(DEFAULT_HOLDER_WAIT_S),
     "A job fails when it has waited so long for data that only workers hold.", 0.001, 1e8},
    {"max-shard-kills", SG_OPTION_INT, FIELD(max_shard_kills), "N", TEXT_OF(DEFAULT_MAX_SHARD_KILLS),
     "A job fails when so many workers have died on one shard with no round between.", 1, 1e9},
    {"reducers", SG_OPTION_INT, FIELD(n_reducers), "N", NULL,
     "The workers that merge the others' sums; by default, as many as make each step fastest.", 1,
     SG_MAX_REDUCERS},
    {"all-workers", SG_OPTION_FLAG, FIELD(keeps_all_workers), NULL, NULL,
     "A job uses its whole share of the workers, even if fewer would be as fast."},
    {0},
};

static uint64_t milliseconds(double seconds, double fallback_s)
{
    return (uint64_t)(1000 * (seconds > 0 ? seconds : fallback_s) + 0.5);
}

sg_status sg_coordinator_new(const sg_coordinator_config *config, uint64_t now_ms, sg_coordinator **out,
                             sg_error *err)
{
    sg_coordinator *core = *out = calloc(1, sizeof *core);
    if (!core)
        return sg_fail_memory(err);
    core->config = *config;
    core->lease_ms = milliseconds(config->settings.lease_s, DEFAULT_LEASE_S);
    core->ping_interval_ms = SG_MIN(core->lease_ms / 6 + 1, MAX_PING_INTERVAL_MS);
    core->checkpoint_ms = milliseconds(config->settings.checkpoint_s, DEFAULT_CHECKPOINT_S);
    core->holder_wait_ms = milliseconds(config->settings.holder_wait_s, DEFAULT_HOLDER_WAIT_S);
    if (config->settings.max_shard_kills <= 0)
        core->config.settings.max_shard_kills = DEFAULT_MAX_SHARD_KILLS;
    core->now_ms = core->started_ms = now_ms;
    /* Stamps are volatile, so the epoch keeps them from being used again after a crash. */
    core->last_sequence = config->epoch << EPOCH_SHIFT;
    core->last_stamp = (int64_t)core->last_sequence;
    core->history.position = (sg_position){config->history.cluster, config->history.restored_ms};
    core->journal.due_ms = core->journal.unload_at_ms = SG_NEVER;
    if (config->service)
        config->service->attach(
            config->service->self,
            &(sg_service_host){&core->journal.gate, core, sg_job_show_to_service, sg_work_add_for_service});
    return SG_OK;
}

void sg_coordinator_free(sg_coordinator *core)
{
    if (!core)
        return;
    while (core->work)
        sg_work_drop_first(core);
    for (size_t i = 0; i < core->n_workers; i++)
        sg_worker_state_free(core->workers[i]);
    for (size_t i = 0; i < core->n_jobs; i++)
        sg_job_free(core->jobs[i]);
    sg_runs_release(core);
    sg_journal_release(&core->journal);
    free(core->workers);
    free(core->jobs);
    free(core->history.terms);
    sg_requests_release(core);
    sg_measuring_release(&core->measuring);
    sg_uploads_release(&core->uploads);
    free(core);
}

void sg_coordinator_effects_release(sg_coordinator_effects *effects)
{
    sg_outbox_release(&effects->send);
    sg_changes_release(&effects->commit);
    while (effects->n_reads)
        sg_blob_unref(effects->reads[--effects->n_reads].subject);
    free(effects->reads);
}

void sg_core_out_of_memory(sg_coordinator *core)
{
    if (core->fatal.status == SG_OK)
        sg_error_set(&core->fatal, SG_ENOMEM, "the coordinator is out of memory");
}

void sg_core_fault(sg_coordinator *core, const char *format, ...)
{
    char text[sizeof core->faults[0].text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    sg_log(SG_LOG_WARNING, "%s", text);
    size_t at = core->n_faults++ % SG_N_RECENT_FAULTS;
    core->faults[at].at_ms = core->now_ms;
    sg_copy_printable(core->faults[at].text, sizeof core->faults[at].text, sg_bytes_of_text(text));
}

static void tick(sg_coordinator *core)
{
    core->effects->wake_at_ms = SG_NEVER;
    sg_workers_tick(core);
    sg_runs_tick(core);
    sg_reducers_tick(core);
    sg_requests_tick(core);
    sg_measuring_tick(core);
    sg_uploads_tick(core);
    sg_curves_tick(core);
    sg_journal_tick(core);
    core->is_due = false;
}

bool sg_coordinator_is_due(const sg_coordinator *core)
{
    return core->is_due;
}

const sg_service *sg_service_for(const sg_coordinator *core, const sg_message *message)
{
    const sg_service *service = core->config.service;
    return service && message->type >= service->first_type && message->type < service->end_type ? service
                                                                                                : NULL;
}

static void receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    if (!sg_fencing_admit(core, peer, message))
        return;
    const sg_service *service = sg_service_for(core, message);
    if (service)
        service->receive(service->self, peer, message, core->now_ms);
    else if (message->type >= sg_ClusterType_MSG_HELLO && message->type < sg_ClusterType_MSG_PING)
        sg_workers_receive(core, peer, message);
    else if (message->type == sg_ClusterType_MSG_UPLOAD)
        sg_uploads_receive(core, peer, message);
    else
        sg_requests_receive(core, peer, message);
}

static void disconnected(sg_coordinator *core, sg_peer peer)
{
    sg_workers_disconnected(core, peer);
    sg_requests_disconnected(core, peer);
    sg_measuring_disconnected(core, peer);
    if (core->config.service)
        core->config.service->disconnected(core->config.service->self, peer);
}

/* Nothing starts any more, and no reply that was waiting leaves. */
static void dispatch_superseded(sg_coordinator *core, const sg_coordinator_event *event)
{
    core->effects->wake_at_ms = SG_NEVER;
    core->is_due = false;
    if (event->kind == SG_COORDINATOR_MESSAGE)
        receive(core, event->peer, event->message);
    else if (event->kind == SG_COORDINATOR_DISCONNECTED)
        disconnected(core, event->peer);
}

static void dispatch(sg_coordinator *core, const sg_coordinator_event *event)
{
    switch (event->kind) {
    case SG_COORDINATOR_TICK:
        tick(core);
        break;
    case SG_COORDINATOR_MESSAGE:
        receive(core, event->peer, event->message);
        break;
    case SG_COORDINATOR_PROGRESS:
        sg_workers_heard(core, event->peer);
        break;
    case SG_COORDINATOR_DISCONNECTED:
        disconnected(core, event->peer);
        break;
    case SG_COORDINATOR_COMMITTED:
        sg_journal_committed(core, event->ticket, event->error);
        break;
    case SG_COORDINATOR_CHECKPOINT:
        core->journal.due_ms = 0;
        sg_journal_tick(core);
        break;
    case SG_COORDINATOR_COMPUTED: /* What waited for a trainer gets its turn before the next computation. */
        if (core->work)
            tick(core);
        break;
    case SG_COORDINATOR_READ:
        sg_reads_ended(core, event->ticket, event->bytes, event->error);
        break;
    }
}

sg_status sg_coordinator_step(sg_coordinator *core, const sg_coordinator_event *event, uint64_t now_ms,
                              sg_coordinator_effects *effects, sg_error *err)
{
    size_t n_earlier_messages = effects->send.count;
    core->effects = effects;
    core->now_ms = now_ms;
    if (event->kind == SG_COORDINATOR_COMPUTED)
        sg_work_ended(core);
    if (event->kind == SG_COORDINATOR_COMMITTED)
        sg_fencing_committed(core, event->ticket, event->error);
    (sg_is_superseded(core) ? dispatch_superseded : dispatch)(core, event);
    sg_work_start_next(core);
    for (size_t i = n_earlier_messages; i < effects->send.count; i++)
        effects->send.letters[i].message.position = core->history.position;
    core->effects = NULL;
    if (effects->send.failed || effects->commit.failed)
        sg_core_out_of_memory(core);
    return core->fatal.status == SG_OK ? SG_OK : sg_fail(err, core->fatal.status, "%s", core->fatal.message);
}

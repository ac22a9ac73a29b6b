/* The coordinator's core: workers, jobs, placement and checkpoints. It has no socket, file, clock or thread,
 * and the same events give the same effects. It does write to the log. One thread at a time. */
#ifndef SG_CORE_COORDINATOR_H
#define SG_CORE_COORDINATOR_H

#include "coordinator/core/service.h"
#include "job/spec.h"
#include "job/status.h"

typedef struct sg_coordinator sg_coordinator;

/* What an operator may set. Zero stands for the default. */
typedef struct {
    double lease_s;          /* A worker that is silent for so long is lost. */
    double checkpoint_s;     /* Finished rounds wait so long at most for their commit to start. */
    double holder_wait_s;    /* A job fails when it has waited so long for data that only workers hold. */
    int64_t max_shard_kills; /* A job fails when a shard has killed so many workers with no round between. */
    int64_t n_reducers;      /* For every step that can use so many, in place of the number that pays. */
    bool keeps_all_workers;  /* A job does not try whether fewer are as fast. */
    int64_t upload_mb;       /* These two have no default here: with 0 MB it takes no uploads. */
    double upload_keep_s;
} sg_coordinator_settings;
extern const sg_option sg_coordinator_options[];
extern const sg_option sg_upload_options[]; /* For a standing coordinator alone. */

typedef struct {
    const sg_job_type *job_type;
    sg_coordinator_settings settings;
    uint64_t epoch; /* The store's, or 0 if there is no store: nothing is then encoded or committed. */
    /* For fencing, which is off if `cluster` is 0. The first two are the store's, and `term` is random. */
    struct {
        uint64_t cluster, restored_ms, term, started_unix_ms;
    } history;
    /* No workers will come but those that a job expects, so one that does not fit in their memory fails. */
    bool closed;
    const sg_service *service; /* May be NULL. Borrowed. */
    bool checks_paths;         /* Of each job, when it is submitted over the wire and when it starts. */
    /* Jobs that do not run leave their records to the store. Requests over the wire read them back; the calls
     * at the end of this file then give no result and no metrics. */
    bool unloads_jobs;
    void (*extend_status)(void *context, json_t *status); /* May be NULL. Adds what only the shell knows. */
    void *context;
} sg_coordinator_config;

typedef enum {
    SG_COORDINATOR_TICK,     /* After each turn's other events, and at wake_at_ms. Starts jobs, commits. */
    SG_COORDINATOR_MESSAGE,  /* peer, message */
    SG_COORDINATOR_PROGRESS, /* peer: part of a large message came. */
    SG_COORDINATOR_DISCONNECTED, /* peer */
    SG_COORDINATOR_COMMITTED,    /* ticket; or error, if the commit has failed and will be retried. */
    SG_COORDINATOR_READ,         /* ticket, which is the id of one of effects.reads; and bytes or error. */
    SG_COORDINATOR_COMPUTED,     /* effects.computation has run. */
    SG_COORDINATOR_CHECKPOINT,   /* While no commit is under way: commit all that there is, and start nothing.
                                  */
} sg_coordinator_event_kind;

/* All is borrowed. */
typedef struct {
    sg_coordinator_event_kind kind;
    sg_peer peer;
    const sg_message *message;
    uint64_t ticket;
    sg_blob *bytes;
    const sg_error *error;
} sg_coordinator_event;

typedef enum {
    SG_READ_PATHS, /* Whether jobs may read these paths, each of which ends with a NUL. It gives no bytes. */
    SG_READ_SHARD, /* Up to `limit` bytes of this encoded shard, from `offset` on. */
    SG_READ_RECORDS, /* The stored records under this prefix: each key and each value, sized. */
    SG_READ_VALUES,  /* Their values alone. */
} sg_read_kind;

typedef struct {
    uint64_t id;
    sg_read_kind kind;
    sg_blob *subject;
    uint64_t offset;
    size_t limit;
} sg_read;

/* Starts as {0}. Steps add to it; the caller takes what it has dealt with out. */
typedef struct {
    sg_outbox send;
    /* If commit_ticket is not 0, commit these, after all earlier ones. */
    sg_changes commit;
    uint64_t commit_ticket;
    /* They may end in any order, or never. The caller takes over their subjects. */
    sg_read *reads;
    size_t n_reads, reads_capacity;
    /* If `run` is set: call it, then step COMPUTED. Another thread may step the core meanwhile. */
    sg_computation computation;
    bool has_unloaded;   /* Much memory may have come free. */
    bool hangs_up;       /* End every connection. */
    uint64_t wake_at_ms; /* Set by each tick. */
} sg_coordinator_effects;
void sg_coordinator_effects_release(sg_coordinator_effects *effects);

SG_NODISCARD sg_status sg_coordinator_new(const sg_coordinator_config *config, uint64_t now_ms,
                                          sg_coordinator **out, sg_error *err);
void sg_coordinator_free(sg_coordinator *core); /* Accepts NULL. */
/* Give it every stored record, in key order, then call ..._restored, before anything else. */
sg_record_visitor sg_coordinator_restore;
SG_NODISCARD sg_status sg_coordinator_restored(sg_coordinator *core, sg_error *err);
/* A bad message or a failing job is no failure of the step. After a failure, only free the core. */
SG_NODISCARD sg_status sg_coordinator_step(sg_coordinator *core, const sg_coordinator_event *event,
                                           uint64_t now_ms, sg_coordinator_effects *effects, sg_error *err);

/* The job API for this process, while no computation runs. Changes take effect, and start to be committed, at
 * the next tick. */

/* The spec is borrowed until the job is removed or the core freed. If the job is known, one that is running
 * or has succeeded stays as it is; any other takes this spec and goes on from its records. */
SG_NODISCARD sg_status sg_coordinator_submit(sg_coordinator *core, const sg_job_spec *spec, uint64_t *id,
                                             sg_error *err);
/* The id that submitting would give: the spec's, or that of the same job as an earlier release began it. */
uint64_t sg_coordinator_id_for(const sg_coordinator *core, const sg_job_spec *spec);
/* Jobs are listed oldest first. */
size_t sg_coordinator_n_jobs(const sg_coordinator *core);
uint64_t sg_coordinator_job_id(const sg_coordinator *core, size_t index);
/* NULL for an unknown job, or for one whose stored spec this build cannot read. */
const sg_job_spec *sg_coordinator_job_spec(const sg_coordinator *core, uint64_t id);
/* Metrics start at from_round, counted from 0, or at the last round if that is earlier. Release *out
 * afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_coordinator_job_status(sg_coordinator *core, uint64_t id, uint64_t from_round,
                                                 sg_job_status *out, sg_error *err);
/* The same without metrics and data report, so it is cheap and needs no release. */
SG_NODISCARD sg_status sg_coordinator_job_summary(const sg_coordinator *core, uint64_t id, sg_job_status *out,
                                                  sg_error *err);
/* The trainer of a job that has a result, valid until the next call to the core. */
SG_NODISCARD sg_status sg_coordinator_job_trainer(sg_coordinator *core, uint64_t id, const sg_trainer **out,
                                                  sg_error *err);
/* Appends the result of the rounds so far. */
SG_NODISCARD sg_status sg_coordinator_job_result(sg_coordinator *core, uint64_t id, sg_buf *out,
                                                 sg_error *err);
/* Does nothing to a job that is over. Its records stay. */
SG_NODISCARD sg_status sg_coordinator_cancel(sg_coordinator *core, uint64_t id, sg_error *err);
/* SG_EBUSY unless the job is over. */
SG_NODISCARD sg_status sg_coordinator_remove(sg_coordinator *core, uint64_t id, sg_error *err);
/* True if one of these calls has changed a job since the last tick, so that the next is due at once. */
bool sg_coordinator_is_due(const sg_coordinator *core);
/* For the status alone: straight after each step, the shell may say when it began and ended. */
void sg_coordinator_note_time(sg_coordinator *core, uint64_t started_us, uint64_t ended_us);
/* See docs/reference/status.md. NULL if memory is short. */
json_t *sg_coordinator_status(const sg_coordinator *core);
/* The answers of /job.json, /jobs.json and /entries.json; null if there is no such job or service. The first
 * is NULL while the job's curves are being fetched: ask again after some ticks. */
json_t *sg_coordinator_look_up_job(sg_coordinator *core, const char *id);
json_t *sg_coordinator_search_jobs(const sg_coordinator *core, const char *search);
json_t *sg_coordinator_search_service(const sg_coordinator *core, const char *search);

#endif

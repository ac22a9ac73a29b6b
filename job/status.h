/* Where a job stands, as the coordinator tells it. */
#ifndef SG_JOB_STATUS_H
#define SG_JOB_STATUS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "job/type.h"

typedef enum {
    SG_JOB_QUEUED,
    SG_JOB_RUNNING,
    SG_JOB_SUCCEEDED,
    SG_JOB_FAILED,
    SG_JOB_CANCELLED,
    SG_JOB_PAUSED,
    SG_N_JOB_STATES
} sg_job_state;

enum { SG_WHO_SIZE = 128 }; /* Of a text such as "ann@host". */

/* Starts as {0}, and owns a reference to each JSON value that is not NULL. Texts are UTF-8. */
typedef struct {
    uint64_t id;
    uint64_t submission; /* The asker's own, which only the client knows; or 0. */
    char name[256], submitter[SG_WHO_SIZE], cancelled_by[SG_WHO_SIZE];
    uint64_t priority;
    double running_s, time_limit_s; /* The second is 0 if there is no limit. */
    bool has_timed_out;
    json_t *submissions; /* See docs/reference/status.md. */
    sg_job_state state;
    sg_phase phase;
    char waiting_for[256]; /* Such as "a worker". Empty while the job makes progress. */
    uint64_t n_rounds_done, n_rounds;
    uint64_t n_rounds_durable; /* Committed to the store. */
    uint64_t n_rounds_resumed; /* Restored from the store when the job last started. */
    uint64_t n_trial_rounds;   /* As in sg_trainer_progress, like `validation`. */
    uint64_t n_workers;        /* That hold its shards. */
    /* An array with the metrics of each of the latest rounds, ending with the last one done: those
     * that the asker has not seen, and at least that last one. */
    json_t *metrics;
    json_t *best; /* With early stopping: {"round": N, "metrics": {...}} of the best round so far. */
    json_t *validation;
    json_t *data_report; /* Once the data is read. Large, so it may be left out unless asked for. */
    char warning[512];   /* About the result of a job that has succeeded, or empty. */
    sg_error failure;    /* The first cause, if the job failed. */
} sg_job_status;

static inline bool sg_job_is_over(sg_job_state state)
{
    return state >= SG_JOB_SUCCEEDED && state <= SG_JOB_CANCELLED;
}

static inline bool sg_job_is_validating(const sg_job_status *status)
{
    return status->phase == SG_PHASE_ROUNDS && status->n_trial_rounds &&
           status->n_trial_rounds == status->n_rounds_done;
}

/* The part of "ann@host" that names the user. */
sg_bytes sg_user_of(const char *who);

/* For a job that is over: SG_OK, the first cause of its failure, or SG_ECANCELLED. Logs its warning. */
SG_NODISCARD sg_status sg_job_outcome(const sg_job_status *status, sg_error *err);
/* To its last round at this pace, or to its time limit if that comes first. */
double sg_job_left_s(const sg_job_status *status, double round_s);
const char *sg_job_state_name(sg_job_state state);
void sg_job_status_release(sg_job_status *status);
json_t *sg_job_status_to_json(const sg_job_type *type,
                              const sg_job_status *status); /* NULL if memory is short. */
/* The metrics of the last round that the result keeps. Borrowed; NULL if there are none. */
json_t *sg_job_result_metrics(const sg_job_status *status);
/* As users get it: with those in place of the array of rounds. */
json_t *sg_job_status_for_users(const sg_job_type *type, const sg_job_status *status);
/* Checks everything that it reads. Release *out afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_job_status_from_json(const sg_job_type *type, json_t *json, sg_job_status *out,
                                               sg_error *err);

#endif

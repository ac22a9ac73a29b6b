/* The inside of the coordinator's core, shared by the files of this folder.
 *
 * Nothing here waits for an acknowledgement. The core knows what each worker should have: an assignment, and
 * perhaps a request (for a step or an inventory) to answer. Workers report what they do have, and the
 * difference is sent again. Whenever a worker with shards goes, the stamp moves and the round begins anew. */
#ifndef SG_CORE_STATE_H
#define SG_CORE_STATE_H

#include <assert.h>

#include "common/base/log.h"
#include "common/cluster/protocol.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/placement.h"
#include "coordinator/core/reducers.h"
#include "coordinator/core/timing.h"
#include "coordinator/core/uploads.h"
#include "job/fingerprint.h"
#include "job/inventory.h"

#define SG_JOB_KEY_PREFIX "job/"
#define SG_MEGABYTES(bytes) ((double)(bytes) / (1 << 20))

enum { SG_MAX_WORKERS = 4096, SG_MAX_JOBS = 10000, SG_N_RECENT_FAULTS = 32, SG_N_PAST_JOBS = 8 };
enum { SG_REJOIN_MS = 2000 }; /* After a restart, for the workers that have shards loaded. */

typedef struct sg_run sg_run;

typedef struct {
    int64_t stamp; /* Of the request that it has yet to answer, or 0. */
    size_t range;
    bool has_failed; /* It does not see the client's files. */
} sg_worker_measuring;

/* A client's request to measure ranges of files. */
typedef struct {
    sg_peer peer;
    sg_message reply;
    sg_blob *requests; /* NULL while there is none. */
    uint64_t deadline_ms;
    uint64_t read; /* That checks its paths, or 0. */
    struct sg_measured_range *ranges;
    size_t n_ranges, first_open;
} sg_measuring;

/* A worker, for as long as it keeps its lease. */
typedef struct sg_worker_state {
    uint64_t id, incarnation;
    sg_peer peer;
    sg_Hello hello;
    uint64_t joined_ms, heard_ms;
    uint64_t n_silent_pings; /* Sent since it was last heard. */

    sg_run *run;     /* The job that it serves, if only as a spare; or NULL. */
    bool is_leaving; /* For another job, at the round's end. */
    struct {
        uint64_t data_key;
        sg_indices shards;
    } kept[4]; /* What it had for earlier jobs, and may still have loaded. The latest first. */

    /* What it should have. Until its first assignment, job_key and shards are what it says it has loaded. */
    uint64_t job_key;
    sg_budget budget;
    sg_indices shards;
    int64_t assignment;
    int64_t awaited_stamp; /* The stamp of the step or inventory request that it has yet to answer, or 0. */
    uint64_t asked_ms;
    uint64_t sent_sequence; /* Of the last assignment or request sent. */

    sg_buf pieces; /* The start of its answer to the request. */

    struct {
        uint32_t shard;
        uint64_t offset, sequence;
        uint64_t read, read_started_ms; /* The first is 0 unless the piece is still being read. */
    } shipment;                         /* The last piece of a shard that it was sent. */

    uint64_t task_ms; /* Its task had run for so long at its last report. */
    bool is_overdue;
    struct {
        sg_indices shards;     /* Of its job. It is still computing on them, but others own them. */
        uint64_t memory_bytes; /* That it cannot give up before its task ends. */
        uint64_t patience_ms;  /* Its job's least, when this worker exceeded it. */
    } overdue;

    /* These last for one job. */
    sg_inventory inventory;
    bool has_inventory, needs_copies;
    bool is_settled;             /* Placement has taken it into account. */
    uint64_t engine_bytes;       /* What it takes beside its shards and its cache, as last estimated. */
    uint64_t least_window_bytes; /* And once rows lie in scratch files. 0 if they cannot. */
    double speed;                /* Work in a millisecond, or 0 until it is measured. */
    uint64_t window_ms;          /* Its answers took so long since the window opened. */

    struct {
        uint64_t n_steps, compute_us, response_ms, bytes_sent, bytes_received;
    } totals;
    sg_worker_timing timing;
    sg_worker_measuring measuring;
    sg_worker_links links;
    uint32_t rank; /* Among the run's owners. */
} sg_worker_state;

static inline sg_traffic sg_worker_traffic(const sg_worker_state *worker)
{
    return (sg_traffic){worker->totals.bytes_sent + worker->links.bytes_received,
                        worker->totals.bytes_received};
}

/* A worker that was lost, and has not come back under its name. */
typedef struct {
    sg_Hello hello;
    uint64_t at_ms, n_shards;
    char reason[64];
} sg_loss;

typedef struct {
    uint64_t id;
    uint64_t token; /* Of the request that made it, which may come again. */
    uint32_t priority;
    char name[SG_MAX_NAME_BYTES + 1], submitter[SG_WHO_SIZE];
    char cancelled_by[SG_WHO_SIZE]; /* Empty unless it is cancelled. */
} sg_submission;

/* An earlier release's client does not say who it is. */
static inline const char *sg_who_or_someone(const char *who)
{
    return *who ? who : "someone";
}

/* A shard of a running job. */
typedef struct {
    uint32_t set;
    uint64_t size, load_bytes;
    uint64_t holder;           /* The key of the inventory that has it, or 0 if it is one of the spec's. */
    uint32_t position;         /* In that inventory. */
    uint64_t memory_bytes;     /* The most that it takes, as far as is known. */
    uint64_t movable_bytes;    /* Of those, what may lie in scratch files. */
    uint64_t unforeseen_bytes; /* And what workers found that it takes beyond the estimate. */
    int64_t n_kills;           /* Workers that died computing on it since the last round ended. */
} sg_job_shard;

typedef struct {
    const sg_job_type *type;
    uint64_t id;
    uint64_t order, end_order;  /* Its place among the jobs by submission, and by their end. */
    sg_submission *submissions; /* At least one, oldest first. */
    size_t n_submissions;
    sg_job_state state;
    char paused_by[SG_WHO_SIZE];
    uint64_t running_ms; /* That it has had workers for, in all. */
    bool has_timed_out;
    char *warning;                 /* About its result, or NULL. */
    bool was_running, had_workers; /* When the last coordinator stopped: queued or running; running. */
    sg_error failure;
    sg_phase phase;
    uint64_t n_rounds, n_rounds_done, n_rounds_resumed, n_rounds_committing, n_rounds_durable;

    const sg_job_spec *spec; /* NULL if this build cannot read it. */
    sg_job_spec *owned_spec;
    uint64_t spec_hash;
    uint64_t algorithm;  /* The version of its type in the release that began it. */
    sg_buf parts;        /* Its holders' inventories, once all are known: key, then sized, in row order. */
    sg_buf records;      /* The trainer's, sized. */
    size_t n_records;    /* In `records`, unless the job is unloaded. */
    sg_trainer *trainer; /* Of running jobs, and of the last other one that was looked at. */
    json_t *curves;      /* As the status last showed them, or NULL. */
    struct {
        bool is_pending;
        const sg_error *failure; /* These two are set only while the service is shown the outcome. */
        sg_blob *result;
    } view;         /* The work that job_view.c has asked for. */
    size_t n_works; /* In the core's queue. It cannot be removed, unloaded or given another spec until they
                       end. */
    bool is_computing, must_close; /* One of them is running; the trainer is to be freed when that ends. */

    /* Only the store has its records and, if the second is set, the result that it continued. */
    bool is_unloaded, lacks_initial_result;
    uint64_t read;           /* That brings them back, or 0. */
    bool has_failed_to_load; /* The last such read failed. */

    sg_run *run; /* While it runs. */
    double pass; /* See scheduler.c. */
    bool has_pass, has_had_turn;
    size_t least_workers;        /* With fewer, it did not fit in memory. */
    sg_job_shard *known_shards;  /* From its last turn, if workers died or ran short of memory on them. */
    uint64_t least_patience_ms;  /* With any step. False alarms raise it. */
    uint64_t holder_deadline_ms; /* 0 unless it is waiting for a holder. */
    /* Of a queued job that has stepped aside; the text is empty for any other. */
    struct {
        char waiting_for[256];
        uint64_t n_joins; /* The core's, at that time. */
        uint64_t until_ms;
    } aside;

    /* What the store has, or is being given. */
    size_t n_records_saved, record_bytes_saved;
    bool is_dirty, is_committing;
} sg_job;

/* How long a running job's answers take, from which it follows when one is overdue. */
typedef struct {
    uint64_t longest_ms, longest_in_round_ms, longest_in_last_round_ms;
    uint64_t n_steps, n_rounds; /* Under this placement. */
    unsigned n_moves;           /* Off overdue workers, since the last round ended. */
} sg_pace;

/* A job's turn on some workers. */
struct sg_run {
    sg_coordinator *core;
    sg_job *job; /* NULL once the turn is over. The rest is then empty, and is freed by the next review. */
    sg_worker_state **workers;
    size_t n_workers, workers_capacity;
    struct {
        size_t least; /* 0 if its turn ends with this round. */
        size_t target, n_staying, n_coming;
        bool is_awaited;
    } share;
    struct {
        uint64_t started_ms, set_up_ms; /* The second is 0 until a round has ended. */
    } turn;
    struct {
        size_t n_owners; /* Before it gave some to another job. */
        uint64_t until_ms, waited_ms;
    } lent;
    size_t most_workers; /* That may have shards, or 0 for any number. */
    struct {
        unsigned n_windows, n_settled;
        size_t n_before, limit_before; /* The first is 0 unless fewer workers are being tried. */
        double round_ms_before;
        uint64_t retry_at_ms;
    } narrowing;

    uint64_t key;      /* Names the job and its shards. 0 until those are known. */
    uint64_t data_key; /* Is the same for jobs that can share loaded data, or 0. */
    uint64_t read;     /* Of its paths or its records, which comes before all else; or 0. */
    sg_job_shard *shards;
    size_t n_shards;
    bool is_recovering; /* It was running when the last coordinator stopped, and has not been placed since. */

    bool is_placed; /* Each shard has an owner, and a step is under way. */
    bool spills;    /* The shards did not fit in memory. */
    bool is_stuck;  /* That step is overdue, and no other worker can take it over. */
    sg_pace pace;
    sg_accumulator accumulator;
    bool is_opening; /* Its trainer is being made from its records. */
    sg_sink sink;
    sg_blob *request;         /* NULL until the trainer has written the first of this placement. */
    bool is_asked;            /* The workers have been sent it. */
    sg_worker_state **owners; /* The workers with shards, while it is placed. */
    size_t n_owners, owners_capacity;
    sg_step_reduction reduction;
    uint64_t reducers; /* The slots that this step uses. */
    uint64_t step_started_ms, remind_after_ms, slowest_us, step_bytes;
    double key_bytes[SG_MAX_STEP_KINDS]; /* That a worker last sent for each key; 0 until it is known. */
    uint64_t largest_load_bytes;         /* Of any shard. */

    uint64_t place_at_ms; /* When to try to place it, or to check that it still fits. */
    char waiting_for[256];
    uint64_t waiting_since_ms;
    bool has_logged_wait;
    bool has_own_need; /* What it waits for, such as a holder or memory, another job may not need. */

    /* A window is a run of whole rounds under one placement, over which workers are timed. */
    struct {
        bool is_open;
        uint64_t opened_ms, first_round, least_ms;
        uint64_t compute_us; /* Of each step's slowest worker. */
        unsigned n_uneven;   /* Consecutive windows in which moving shards would have paid. */
    } window;
    uint64_t counted_ms; /* The job's running time is counted up to here. */
    uint64_t placed_ms, largest_share;
    double load_ms_per_work; /* From the first placement to the first round. */
    sg_timing timing;
};

static inline bool sg_run_is_waiting(const sg_run *run)
{
    return !run->is_placed || run->is_stuck;
}

static inline bool sg_run_awaits_reducers(const sg_run *run)
{
    return run->is_placed && run->is_asked && run->accumulator.n_covered < sg_count_slots(run->reducers);
}

/* Whether its job's step waits for this worker itself, which is not just waiting for others. */
static inline bool sg_worker_is_awaited(const sg_worker_state *worker)
{
    return worker->awaited_stamp && !worker->links.idle_ms;
}

/* An entry in the queue of work_queue.c: a job's, or else a service's. */
typedef struct sg_work {
    struct sg_work *prev, *next;
    sg_computation for_service;
    sg_job *job;
    sg_status (*run)(struct sg_work *work, sg_error *err); /* Off the loop. Sets `failure`. */
    void (*end)(sg_coordinator *core, struct sg_work *work);
    sg_error failure;
    sg_blob *bytes;      /* The partial to merge, or the result that was written. */
    size_t partial_size; /* The former ends here. */

    int64_t stamp;           /* If not 0, it is part of this step of its job, and is dropped with it. */
    sg_worker_state *worker; /* Whose partial it is. Valid unless the work is stale. */
    uint64_t compute_us;     /* That the partial took. */
    bool has_pieces, is_last, is_merged, sole_owner;
    sg_step step;

    uint64_t ticket; /* Of the request that waits for it. */
    bool packed;
} sg_work;

/* A request that waits for a read or a computation, for its job's trainer, or else for its job to end. */
typedef struct {
    sg_peer peer;
    sg_message reply;
    sg_JobRequest request;
    uint64_t ticket, deadline_ms; /* The first names that read or computation. */
    bool is_deferred;             /* Until its job's work has ended. */
    bool has_tried_to_open;
    bool needs_commit; /* The reply must not leave before what it says is durable. */
    /* A submission whose paths are being checked. */
    sg_job_spec *spec;
    sg_blob *encoded_spec;
} sg_waiting_request;

typedef struct {
    uint64_t n_tickets, batch_ticket; /* The latter is that of the gate's last commit. */
    bool is_committing_jobs;          /* That commit is under way, and has changes to the jobs. */
    uint64_t due_ms;                  /* When the jobs' next commit should start. */
    sg_changes changes;               /* For it, beside the dirty jobs. */
    sg_reply_gate gate;
    uint64_t unload_at_ms; /* When next to look for jobs to unload. */
    sg_error failure;
    uint64_t n_commits, last_commit_ms;
} sg_journal;

typedef struct {
    sg_position position; /* Of the last commit that is known to be durable. */
    sg_position *terms;   /* The last position of each term that has committed, oldest first. */
    size_t n_terms, terms_capacity;
    uint64_t n_earlier_commits; /* Before this term. */
    sg_position superseded_by;
    uint64_t stop_ticket; /* Not 0 until that is durable. */
    sg_error refusal;
} sg_history;

typedef struct {
    uint64_t review_at_ms, reviewed_ms;
    double virtual_ms;
    size_t n_interrupted; /* Jobs that had workers when the last coordinator stopped. */
    /* As of the last review. */
    size_t n_live, n_waiting; /* Jobs that are running or queued; those that only lack their turn. */
    uint64_t total_priority;
    struct sg_contender *contenders;
    size_t contenders_capacity;
} sg_scheduler;

struct sg_coordinator {
    sg_coordinator_config config;
    uint64_t lease_ms, ping_interval_ms, checkpoint_ms, holder_wait_ms;

    uint64_t now_ms, started_ms;
    sg_coordinator_effects *effects; /* During a step. */
    sg_error fatal;                  /* The first failure of the core itself. */
    int64_t last_stamp;
    uint64_t last_sequence, last_ticket;

    sg_worker_state **workers; /* Oldest first. */
    size_t n_workers, workers_capacity;
    uint64_t ping_at_ms, last_join_ms, n_joins;

    sg_job **jobs; /* By order. */
    size_t n_jobs, jobs_capacity;
    uint64_t last_order; /* Of either kind. */
    bool is_due;
    sg_scheduler scheduler;
    sg_run **runs; /* Oldest first. */
    size_t n_runs, runs_capacity;
    sg_reducers reducers;
    sg_work *work;     /* A queue. */
    bool is_computing; /* The first of it is running. */
    sg_journal journal;
    sg_history history;
    sg_measuring measuring;
    sg_uploads uploads;
    struct {
        uint64_t kept[2 * SG_N_PAST_JOBS]; /* The jobs that last ended or were asked for, the latest first. */
        uint64_t wanted, unreadable;       /* The job that is being fetched; the last one, if that failed. */
        bool has_read, is_opening;         /* How far the first has come. */
    } curves;
    sg_waiting_request *waiting;
    size_t n_waiting, waiting_capacity;

    struct {
        uint64_t n_steps, n_placements, n_rebalances, n_resends, n_workers_lost, n_bad_messages;
        uint64_t n_partials, n_stale, n_repeated, shipped_bytes, step_ms, compute_us;
    } totals;
    struct {
        uint64_t at_ms;
        char text[1536];
    } faults[SG_N_RECENT_FAULTS];
    uint64_t n_faults;
    sg_loss losses[SG_N_RECENT_FAULTS]; /* Oldest first. */
    size_t n_losses;
    double time_s[SG_N_TIME_PARTS];            /* Of all jobs. */
    sg_round_mean last_round[SG_N_TIME_PARTS]; /* Of the job whose turn ended last. */
};

static inline int64_t sg_next_stamp(sg_coordinator *core)
{
    return ++core->last_stamp;
}

static inline void sg_wake_by(sg_coordinator *core, uint64_t at_ms)
{
    core->effects->wake_at_ms = SG_MIN(core->effects->wake_at_ms, at_ms);
}

static inline void sg_scheduler_review_soon(sg_coordinator *core)
{
    core->scheduler.review_at_ms = 0;
}

static inline bool sg_is_superseded(const sg_coordinator *core)
{
    return core->history.superseded_by.cluster;
}

/* coordinator.c */
const sg_service *sg_service_for(const sg_coordinator *core, const sg_message *message); /* Or NULL. */
void sg_core_out_of_memory(sg_coordinator *core);
/* Logs it, and keeps it for the status. */
void sg_core_fault(sg_coordinator *core, const char *format, ...) SG_PRINTF(2);

/* fencing.c: whether this store may serve. */
SG_NODISCARD sg_status sg_fencing_restore(sg_coordinator *core, sg_bytes key, sg_bytes value, sg_error *err);
void sg_fencing_restored(sg_coordinator *core);
/* Adds the position that it will reach to the batch with this ticket. */
void sg_fencing_record(sg_coordinator *core, uint64_t ticket);
void sg_fencing_committed(sg_coordinator *core, uint64_t ticket, const sg_error *error);
/* Whether the message is to be served. If not, it has been dealt with. */
bool sg_fencing_admit(sg_coordinator *core, sg_peer peer, const sg_message *message);
json_t *sg_fencing_status(const sg_coordinator *core);

/* workers.c */
void sg_workers_receive(sg_coordinator *core, sg_peer peer, const sg_message *message);
void sg_workers_heard(sg_coordinator *core, sg_peer peer);
void sg_workers_disconnected(sg_coordinator *core, sg_peer peer);
void sg_workers_tick(sg_coordinator *core);
void sg_send_to_worker(sg_coordinator *core, sg_worker_state *worker, sg_ClusterType type,
                       const pb_msgdesc_t *fields, const void *body, sg_blob *bulk);
void sg_worker_forget_job(sg_worker_state *worker);
/* Notes that its shards may stay loaded once they are taken from it. */
void sg_worker_keep_shards(sg_worker_state *worker);
const sg_indices *sg_worker_kept_shards(const sg_worker_state *worker, uint64_t data_key); /* Or NULL. */
uint64_t sg_worker_work(const sg_worker_state *worker); /* The size of its shards. */
void sg_worker_state_free(sg_worker_state *worker);

/* worker_messages.c: what workers are told. */
/* Makes worker->shards of this job its assignment. */
void sg_send_assignment(sg_coordinator *core, sg_worker_state *worker, uint64_t job_key, int64_t stamp);
/* Asks it its job's step, or for its inventory if the job needs that first. */
void sg_send_request(sg_coordinator *core, sg_worker_state *worker, int64_t stamp);
/* Sends the step to all its workers, through the reducers of these slots if there are any. */
void sg_send_step(sg_run *run, uint64_t relays);
void sg_resend_what_was_lost(sg_coordinator *core, sg_worker_state *worker, const sg_Report *report);
void sg_send_shard_piece(sg_coordinator *core, sg_worker_state *worker, sg_blob *piece,
                         const sg_error *error);

/* shell_reads.c. The first two return the read's number. */
uint64_t sg_reads_start(sg_coordinator *core, sg_read read, sg_buf *subject); /* Releases the subject. */
uint64_t sg_reads_check_paths(sg_coordinator *core, const sg_job_spec *spec); /* 0 if there is no need. */
void sg_reads_ended(sg_coordinator *core, uint64_t id, sg_blob *bytes, const sg_error *error);

/* work_queue.c */
void sg_work_add(sg_coordinator *core, sg_work work); /* Takes over its bytes. */
void sg_work_add_for_service(void *core, sg_computation computation);
/* For sg_work.run. */
sg_status sg_work_open_job(sg_work *work, sg_error *err);
sg_status sg_work_write_result(sg_work *work, sg_error *err);
void sg_work_drop_first(sg_coordinator *core);
bool sg_work_is_stale(const sg_work *work);
void sg_work_start_next(sg_coordinator *core);
void sg_work_ended(sg_coordinator *core);

/* runs.c: a turn's start and end. */
/* The job may fail at once, and then has no run. */
void sg_run_start(sg_coordinator *core, sg_job *job);
/* Takes the job off the workers, and returns it. */
sg_job *sg_run_vacate(sg_run *run);
void sg_runs_drop_ended(sg_coordinator *core);
void sg_runs_tick(sg_coordinator *core);
void sg_runs_release(sg_coordinator *core);

/* running_job.c: a running job's steps. */
void sg_run_count_time(sg_run *run);
/* Goes on with the job's start, after a read that ended with this error or with none. */
void sg_run_prepare(sg_run *run, const sg_error *error);
void sg_run_tick(sg_run *run);
/* Gives the run its shards, from the spec or from the job's parts. */
void sg_run_lay_out(sg_run *run);
/* Starts the round anew under the workers' shards. */
void sg_run_begin(sg_run *run);
/* Drops the step, until the shards have been placed again. */
void sg_run_suspend(sg_run *run);
void sg_run_welcome(sg_run *run, sg_worker_state *worker);
void sg_run_farewell(sg_run *run, const sg_worker_state *worker, bool has_died);
void sg_run_partial(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result, sg_blob *partial);
/* `failure` is NULL unless the state is SG_JOB_FAILED. */
void sg_run_end(sg_run *run, sg_job_state state, const sg_error *failure);
void sg_run_fail(sg_run *run, sg_status status, const char *format, ...) SG_PRINTF(3);
/* With an error that the worker reported, or that its answer caused. */
void sg_run_fail_for(sg_run *run, const sg_worker_state *worker, sg_status status, sg_bytes text);

/* reducers.c */
void sg_reducers_tick(sg_coordinator *core);
void sg_reducers_report(sg_coordinator *core, sg_worker_state *worker, const sg_Report *report);
void sg_reducers_withdraw(sg_coordinator *core, const sg_worker_state *worker);
/* The slots that the job can use; with NULL, those that any job or idle workers can. */
uint64_t sg_reducers_ready(const sg_coordinator *core, const sg_run *run);
/* Until when its step should wait for links that are being made. */
uint64_t sg_reducers_due_ms(const sg_run *run);

/* reducer_count.c */
/* The slots for the job's step. */
uint64_t sg_reducers_choose(sg_run *run);
/* The slots whose workers pass that step on to the others. */
uint64_t sg_reducers_choose_relays(sg_run *run);
/* Learns from that step, when its last partial has come. */
void sg_reducers_measure(sg_run *run);
/* The bytes that cost as much time as a message. */
double sg_reducers_message_bytes(const sg_coordinator *core, size_t n_workers);

/* scheduler.c: whose turn it is. */
void sg_scheduler_tick(sg_coordinator *core);
/* True if the job has given up its turn, or some of its workers. */
bool sg_scheduler_end_round(sg_run *run);
/* Whether it has stepped aside, and nothing has happened since that could help it. */
bool sg_job_is_held_up(const sg_coordinator *core, const sg_job *job);
/* For a moment after a restart, no job takes a worker from another. */
bool sg_scheduler_awaits_old_workers(const sg_coordinator *core);

/* shares.c: which workers each job has. */
typedef struct {
    size_t n_usable;            /* All but those that are overdue. */
    size_t n_pinned, n_holders; /* Of those: ones that cannot change jobs; ones that hold data. */
} sg_worker_census;
sg_worker_census sg_count_workers(sg_worker_state *const *workers, size_t n_workers);
size_t sg_run_most_workers(const sg_run *run);
bool sg_run_could_have_more_workers(const sg_run *run);
/* Gives each worker that has just joined to the job whose shards it has loaded. */
void sg_shares_return_old_workers(sg_coordinator *core);
/* `n_left` are the workers beyond the jobs' least. */
void sg_shares_divide(sg_coordinator *core, size_t n_left);
/* At a round's end. True if workers have left for another job. */
bool sg_shares_hand_over(sg_run *run);
/* Whether placing the shards should wait for workers of other jobs. */
bool sg_shares_are_awaited(sg_run *run);
/* Both take it off its job's list. The first is for a worker that lives on. */
void sg_shares_free_worker(sg_worker_state *worker);
void sg_shares_remove_worker(sg_worker_state *worker);

/* worker_count.c */
/* After a window of rounds. True if most_workers has changed. */
bool sg_worker_count_review(sg_run *run, double round_ms, double compute_share);
/* Sets most_workers, and tries no other number for a while. */
void sg_worker_count_settle(sg_run *run, size_t most_workers);

/* rebalance.c: when shards move. */
void sg_rebalance_tick(sg_run *run);
void sg_run_wait_for(sg_run *run, const char *format, ...) SG_PRINTF(2);
void sg_run_wait_for_overdue(sg_run *run, const sg_worker_state *worker);
/* Empty while the job makes progress. */
void sg_run_describe_wait(const sg_run *run, char *out, size_t size);
/* Suspends the run if new estimates of memory rule its placement out. */
bool sg_rebalance_still_fits(sg_run *run);
/* After a round. True if it gave the workers other shards. */
bool sg_rebalance_review(sg_run *run);
/* Gives the shards of overdue workers to the others. False if those cannot take them. */
bool sg_rebalance_avoid_overdue(sg_run *run);

/* overdue.c: workers that may be hung. */
void sg_pace_note_answer(sg_pace *pace, uint64_t duration_ms);
void sg_pace_note_step(sg_pace *pace, bool ends_round);
void sg_overdue_report(sg_coordinator *core, sg_worker_state *worker, uint64_t task_ms);
void sg_overdue_end(sg_coordinator *core, sg_worker_state *worker); /* Its task has ended. */
/* Finds out whether the job is stuck. */
void sg_overdue_tick(sg_run *run);

/* holders.c: data that only workers have. */
void sg_holders_inventory(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result,
                          sg_bytes bytes);
/* True if the job's parts are known and each has a holder. Otherwise the job waits, or has failed. */
bool sg_holders_are_present(sg_run *run);
SG_NODISCARD sg_status sg_holders_shards(const sg_job *job, sg_job_shard **shards, size_t *n_shards,
                                         sg_error *err);

/* job_table.c */
sg_job *sg_job_find(const sg_coordinator *core, uint64_t id);
uint64_t sg_job_key(const sg_job *job); /* Names it and its shards to workers. */
SG_NODISCARD sg_status sg_job_require(const sg_coordinator *core, uint64_t id, sg_job **out, sg_error *err);
SG_NODISCARD sg_status sg_job_add(sg_coordinator *core, uint64_t id, sg_job **out, sg_error *err);
/* Owns `owned_spec`, which is NULL or `spec`, whatever it returns. `encoded` is NULL if there is no store. */
SG_NODISCARD sg_status sg_job_submit(sg_coordinator *core, const sg_job_spec *spec, sg_job_spec *owned_spec,
                                     sg_blob *encoded, sg_submission by, uint64_t *id, sg_error *err);
/* Takes it off any workers, to be queued or paused. */
void sg_job_set_aside(sg_coordinator *core, sg_job *job, sg_job_state state);
/* These do nothing to a job that is not in a state for it. `submission` is 0 for all. */
void sg_job_cancel(sg_coordinator *core, sg_job *job, uint64_t submission, const char *who);
void sg_job_pause(sg_coordinator *core, sg_job *job, const char *who);
void sg_job_resume(sg_coordinator *core, sg_job *job, const char *who);
SG_NODISCARD sg_status sg_job_shards(const sg_job *job, sg_job_shard **shards, size_t *n_shards,
                                     sg_error *err);
/* Logs it, if an earlier release began the job. */
void sg_job_mention_release(const sg_job *job);
/* Makes job->trainer from the records, unless it has one. Slow, so not for the loop. */
SG_NODISCARD sg_status sg_job_open(sg_job *job, sg_error *err);
void sg_job_close(sg_job *job);
void sg_jobs_close_idle(sg_coordinator *core);
/* The summary, with what the trainer knows if the job has one. Release *out afterwards. */
SG_NODISCARD sg_status sg_job_describe(const sg_coordinator *core, const sg_job *job, uint64_t from_round,
                                       sg_job_status *out, sg_error *err);
/* Whether submitting this spec would replace one that queued work still needs. */
bool sg_job_submit_must_wait(const sg_coordinator *core, const sg_job_spec *spec);
void sg_job_end(sg_coordinator *core, sg_job *job, sg_job_state state, const sg_error *failure);
void sg_job_summarize(const sg_coordinator *core, const sg_job *job, sg_job_status *out);
void sg_job_free(sg_job *job);

/* submissions.c */
sg_submission *sg_submission_find(const sg_job *job, uint64_t id);
/* Whose name and priority the job has: the oldest live one of the highest priority, or else the latest. */
const sg_submission *sg_submission_leading(const sg_job *job);
static inline uint32_t sg_job_priority(const sg_job *job)
{
    return sg_submission_leading(job)->priority;
}
/* In place of any with the same id. */
SG_NODISCARD sg_status sg_submission_add(sg_job *job, const sg_submission *submission, sg_error *err);
/* One, or with 0 all. Returns whether any is left. */
bool sg_submissions_cancel(const sg_coordinator *core, sg_job *job, uint64_t id, const char *who);
json_t *sg_submissions_to_json(const sg_job *job);
void sg_submissions_write(const sg_job *job, sg_buf *out);
/* To the cursor's end, which remembers damage. If there are none, the job gets `only`. */
SG_NODISCARD sg_status sg_submissions_read(sg_job *job, sg_cursor *in, sg_submission only, sg_error *err);

/* journal.c: the jobs' records, and commits. */
void sg_journal_touch(sg_coordinator *core, sg_job *job, uint64_t within_ms);
void sg_journal_commit_now(sg_coordinator *core);
void sg_journal_put_spec(sg_coordinator *core, sg_job *job, sg_blob *encoded);
void sg_journal_put_parts(sg_coordinator *core, sg_job *job);
void sg_journal_delete(sg_coordinator *core, const sg_job *job);
/* Returns the read that brings an unloaded job's records back, or 0 if it has them. */
uint64_t sg_journal_load(sg_coordinator *core, sg_job *job);
void sg_journal_loaded(sg_coordinator *core, sg_job *job, sg_bytes records, const sg_error *error);
void sg_journal_unload_soon(sg_coordinator *core);
/* Sends the message once all that has happened to the jobs is durable. */
void sg_journal_hold(sg_coordinator *core, sg_peer peer, const sg_message *message);
/* Has effects->commit committed, and returns its ticket. */
uint64_t sg_journal_take_ticket(sg_coordinator *core);
void sg_journal_tick(sg_coordinator *core);
void sg_journal_committed(sg_coordinator *core, uint64_t ticket, const sg_error *error);
void sg_journal_release(sg_journal *journal);

/* client_requests.c: the job API over the wire. */
void sg_requests_receive(sg_coordinator *core, sg_peer peer, const sg_message *message);
void sg_requests_disconnected(sg_coordinator *core, sg_peer peer);
void sg_requests_read_ended(sg_coordinator *core, uint64_t ticket, const sg_error *error);
void sg_requests_tick(sg_coordinator *core);
void sg_requests_release(sg_coordinator *core);

/* measure_files.c: workers read a client's files for it. */
void sg_measuring_start(sg_coordinator *core, sg_peer peer, const sg_message *message, uint64_t wait_ms);
void sg_measuring_answer(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result,
                         sg_blob *answer);
void sg_measuring_read_ended(sg_coordinator *core, const sg_error *error);
void sg_measuring_disconnected(sg_coordinator *core, sg_peer peer);
void sg_measuring_tick(sg_coordinator *core);
void sg_measuring_release(sg_measuring *measuring);

/* curves.c */
void sg_curves_update(sg_job *job); /* Unless it has no trainer to ask just now. */
/* Before a job loses its trainer: keeps its curves, in place of older ones. */
void sg_curves_keep(sg_coordinator *core, sg_job *job);
/* Whether the job has such curves as can be had. If not, the next ticks fetch them. */
bool sg_curves_fetch(sg_coordinator *core, sg_job *job);
void sg_curves_tick(sg_coordinator *core);

/* job_view.c: sg_service_host's view_job, whose context is the core. */
sg_status sg_job_show_to_service(void *context, uint64_t id, sg_job_view_depth depth, sg_job_view *out,
                                 sg_error *err);

/* status.c */
json_t *sg_status_of_job(const sg_coordinator *core, sg_job *job, bool with_curves);
json_t *sg_status_of_jobs(const sg_coordinator *core);

/* worker_memory.c */
/* Brings the shards' memory up to date, and has the placement checked. */
void sg_memory_estimate(sg_run *run);
void sg_memory_estimate_engine(const sg_run *run, sg_worker_state *worker);
/* The worker has dropped its shards, as they took more than was estimated. */
void sg_memory_outgrown(sg_run *run, sg_worker_state *worker);

#endif

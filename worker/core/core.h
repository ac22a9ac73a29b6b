/* The worker's core: it joins the coordinator, keeps its lease, runs each step once and resends what was
 * lost. It has no socket, file, clock or thread; reading and computing are tasks that its shell runs. It does
 * write to the log. One thread at a time, but a task may run on another meanwhile.
 *
 * In one process with the coordinator: step CONNECTED once, then carry messages both ways and, whenever
 * effects.task is set, run it and step TASK_DONE. No tick is needed, since nothing is lost there. */
#ifndef SG_WORKER_CORE_H
#define SG_WORKER_CORE_H

#include "common/cluster/protocol.h"
#include "job/type.h"

typedef struct sg_worker_core sg_worker_core;
typedef struct sg_task sg_task;

/* All is borrowed, and must outlive the core. */
typedef struct {
    const sg_job_type *job_type;
    uint64_t id; /* Not 0, and unlike any other worker's. */
    const char *name;
    uint32_t pid;
    int n_threads;
    uint64_t memory_bytes, memory_pool; /* Workers with the same pool share the bytes. */
    uint64_t program_bytes;     /* Of those, what no job can have, if it has its process to itself; else 0. */
    const char *scratch_folder; /* For the rows that do not fit, or NULL. */
    bool once;                  /* Leave when the first job is over. */
    uint64_t keep_ms;           /* For how long it keeps a job's data for others. 0 keeps none. */
    /* The data that it holds, if any: the training table, then the validation tables, and their name. */
    const sg_table *const *tables;
    size_t n_tables;
    const char *part;
    /* Set only in the coordinator's own process: a job, whose shards all jobs have, and it uses in place. */
    const sg_job_spec *local_job;
    sg_outlet outlet; /* Optional. It steps TASK_OUTPUT. */
} sg_worker_config;

typedef enum {
    SG_WORKER_TICK,      /* At wake_at_ms. */
    SG_WORKER_CONNECTED, /* At first, and after each break. address, if the peer is the coordinator. */
    SG_WORKER_DISCONNECTED,
    SG_WORKER_MESSAGE,     /* message */
    SG_WORKER_PROGRESS,    /* Part of a large message came. */
    SG_WORKER_TASK_OUTPUT, /* output: what the running task has offered to the outlet. */
    SG_WORKER_TASK_DONE,   /* compute_us, which only serves the status. */
    SG_WORKER_DRAIN,       /* Give the shards up and finish. */
} sg_worker_event_kind;

typedef struct {
    sg_worker_event_kind kind;
    const sg_message *message; /* Borrowed. */
    uint64_t compute_us;
    sg_bytes output;     /* Borrowed. */
    sg_peer peer;        /* Another worker's connection, as mesh.h numbers them; else 0. */
    const char *address; /* Where other workers can dial this one, or NULL. */
} sg_worker_event;

/* Starts as {0}. Steps add to it; the caller takes what it has dealt with out, and releases the outboxes. */
typedef struct {
    sg_outbox send, send_to_workers;
    uint64_t redial;  /* A bit for each link that is to be replaced: see sg_worker_core_link_address. */
    sg_task *task;    /* Run it, then step TASK_DONE. There is one at a time, and it stays the core's. */
    bool cancel_task; /* Its result is no longer wanted. Cleared when the next task is set. */
    bool reconnect;   /* The coordinator is silent: dial afresh. */
    bool finished;    /* Drained: send what is left and stop. */
    uint64_t wake_at_ms;
} sg_worker_effects;

SG_NODISCARD sg_status sg_worker_core_new(const sg_worker_config *config, uint64_t now_ms,
                                          sg_worker_core **out, sg_error *err);
void sg_worker_core_free(sg_worker_core *core); /* Accepts NULL. No task may be running. */
/* A bad message or a failing task is no failure of the step. After a failure, only free the core. */
SG_NODISCARD sg_status sg_worker_core_step(sg_worker_core *core, const sg_worker_event *event,
                                           uint64_t now_ms, sg_worker_effects *effects, sg_error *err);

/* Frees the data of earlier jobs, even while a task runs. Returns whether there was any. */
bool sg_worker_core_drop_kept(sg_worker_core *core);

/* Empty if there is to be no link of this index. */
const char *sg_worker_core_link_address(const sg_worker_core *core, size_t index);

/* Ends soon once another thread, or a signal handler, sets *cancel. If the core did not ask for that, the job
 * fails with SG_ECANCELLED, so a caller who means to resume it stops without stepping TASK_DONE. */
void sg_task_run(sg_task *task, const atomic_bool *cancel);

#endif

/* The part of a worker that reads and computes. While a task runs, the core touches only `kept`. */
#ifndef SG_WORKER_TASK_H
#define SG_WORKER_TASK_H

#include "common/cluster/protocol.h"
#include "job/inventory.h"
#include "worker/core/core.h"
#include "worker/core/kept_data.h"

typedef enum {
    SG_TASK_BEGIN,     /* Take the assignment's shards, then run the request. */
    SG_TASK_STEP,      /* Run the request. */
    SG_TASK_INVENTORY, /* Split the held tables with the data options in the request. */
    SG_TASK_MEASURE,   /* Read a range of a file for a client. */
    SG_TASK_RELEASE,   /* Put the engine and its shards aside. */
    SG_TASK_REDUCE,    /* Merge the inputs in the reducer. */
    SG_TASK_ANSWER,    /* Run a reducer's request. */
} sg_task_kind;

struct sg_task {
    /* What to do. */
    sg_task_kind kind;
    sg_Assign assignment;
    sg_blob *shard_list, *request;
    uint64_t inventory_job;
    uint32_t shipped_shard; /* One more than the number of the shard whose bytes these are, or 0. */
    sg_buf shipped;
    size_t n_parts, own_part; /* Of a step with reducers; else 0. The second is SIZE_MAX unless it is one. */
    bool by_key;
    sg_blob *inputs[16];
    size_t n_inputs;
    bool ends_pass; /* No more inputs will come. */

    /* What came of it: an error, a shard that it needs to be sent (plus one), or an answer. */
    sg_error error;
    bool has_outgrown; /* The error is that it came near the worker's limit on memory. */
    uint32_t wanted_shard;
    sg_buf answer;
    sg_buf parts[SG_MAX_REDUCERS]; /* Of the answer, by key. */
    sg_buf output;                 /* Of the last two kinds of task. */
    bool is_result;                /* Or else the reducer's output is a request. */

    /* What lasts from task to task. */
    const sg_worker_config *config;
    uint64_t job_key;
    sg_loaded_data data; /* That job's. */
    sg_kept_data kept;
    sg_reducer *reducer;
    const sg_shard *last_learned; /* Among the known shards, or NULL. */
    bool lacks_objects;           /* It cannot read the job's, and has them shipped. */
    uint64_t held_job;
    sg_shard_list held;
    sg_buf inventory;
};

/* As sg_kept_data_expire. */
bool sg_task_expire_kept(sg_task *task, uint64_t now_ms, uint64_t keep_ms);
void sg_task_release(sg_task *task);
/* After a run that came near the limit on memory: frees all of the job, and makes that the outcome. */
void sg_task_give_up(sg_task *task);

#endif

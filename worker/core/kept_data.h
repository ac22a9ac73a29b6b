/* The data of earlier jobs, which a worker keeps loaded and binned in case another job wants it. */
#ifndef SG_WORKER_KEPT_DATA_H
#define SG_WORKER_KEPT_DATA_H

#include <pthread.h>

#include "job/type.h"

/* A shard that was described to this worker, by its number in the job. */
typedef struct {
    sg_shard *shard;
    bool is_readable, is_shipped;
} sg_known_shard;

/* An engine, and the shards that it may read. Starts as {0}. */
typedef struct {
    uint64_t key;
    bool is_held;    /* Its shards are those of the worker's inventory. */
    bool is_suspect; /* A step has failed on it, as when a file went missing. No other job gets it. */
    sg_engine *engine;
    sg_known_shard *known;
    size_t n_known, known_capacity;
    /* While it is kept. */
    sg_engine_size size;
    uint64_t since_ms; /* 0 until sg_kept_data_expire has seen it. */
} sg_loaded_data;

void sg_loaded_data_release(sg_loaded_data *data, const sg_job_type *type);

/* Starts as {type, PTHREAD_MUTEX_INITIALIZER}. Safe from any thread, so that it can be freed while a task
 * runs short of memory. */
typedef struct {
    const sg_job_type *type;
    pthread_mutex_t lock;
    sg_loaded_data items[8]; /* The latest first. */
    size_t count;
} sg_kept_data;

/* Takes *data over, and leaves it {0}. */
void sg_kept_data_add(sg_kept_data *kept, sg_loaded_data *data);
/* Takes out the data with this key. If there is none, the result has nothing but the key. */
sg_loaded_data sg_kept_data_take(sg_kept_data *kept, uint64_t key);
/* Drops the oldest until the rest is within these limits. Returns the memory that it then takes. */
uint64_t sg_kept_data_trim(sg_kept_data *kept, sg_engine_size limits);
void sg_kept_data_drop_held(sg_kept_data *kept);
/* Drops what has been kept for keep_ms, which with 0 is all. Returns whether there was any. */
bool sg_kept_data_expire(sg_kept_data *kept, uint64_t now_ms, uint64_t keep_ms);

#endif

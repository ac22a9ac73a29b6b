/* A type of job, such as boosting: the table through which the coordinator and its workers run it.
 *
 * A job is a sequence of steps. Its *trainer*, on the coordinator, writes a step's request. Each worker that
 * has shards runs the request through its *engine*, once and in order, and answers with one *partial* for all
 * its shards. Partials are merged in any order, and when every shard has counted once, the trainer writes the
 * next request. In a large cluster some workers first merge the others' partials, each in a *reducer*. None
 * of the three knows of workers or messages, and each is called by one thread at a time. */
#ifndef SG_JOB_TYPE_H
#define SG_JOB_TYPE_H

#include "common/base/scratch.h"
#include "common/reduce/accumulator.h"
#include "job/spec.h"

/* Each type of job defines these for itself. */
typedef struct sg_trainer sg_trainer;
typedef struct sg_engine sg_engine;
typedef struct sg_reducer sg_reducer;

typedef enum { SG_PHASE_READING, SG_PHASE_PREPARING, SG_PHASE_ROUNDS, SG_PHASE_DONE } sg_phase;

typedef enum {
    SG_REDUCE_NOWHERE,   /* Only the trainer can merge this step. */
    SG_REDUCE_BY_WORKER, /* Each reducer gets the whole partials of some workers. */
    SG_REDUCE_BY_KEY,    /* Each reducer gets one part of every worker's partial. */
} sg_reduction_way;

enum { SG_MAX_STEP_KINDS = 32 };

/* What reducers can do for a step. The coordinator decides whether they do. */
typedef struct {
    sg_reduction_way way;
    uint32_t kind;      /* Steps of one kind send about the same bytes for each key. */
    size_t n_keys;      /* The most parts into which a partial can be cut. */
    uint64_t key_bytes; /* A guess at those bytes. */
    sg_sink sink;       /* Merges a reducer's result. */
} sg_step_reduction;

/* Valid until the next begin or advance. The request is empty when the job is done. */
typedef struct {
    sg_bytes request;
    sg_sink sink; /* Merges a partial. */
    sg_step_reduction reduction;
} sg_step;

typedef struct {
    sg_phase phase;
    uint64_t n_rounds_done, n_rounds;
    json_t *data_report;     /* What was found in the data, or NULL. Borrowed. */
    uint64_t best_round;     /* With early stopping, the best so far, counted from 1; else 0. */
    uint64_t n_trial_rounds; /* The first so many served only to validate. n_rounds is then an estimate. */
    json_t *validation;      /* What they found, once the job is done; else NULL. Borrowed. */
} sg_trainer_progress;

typedef struct {
    uint64_t size, n_bytes; /* As stored, and in a worker's memory. */
    uint64_t movable_bytes; /* Of the latter, what an engine may keep in scratch files. */
} sg_shard_memory;

typedef struct {
    uint64_t n_bytes; /* The most that an engine takes beside its shards and its cache. */
    uint64_t
        mapped_bytes; /* And the least of its scratch files that it must have resident, if it uses any. */
    uint64_t trainer_bytes; /* What the trainer takes, for an engine that shares its process. */
} sg_engine_memory;

typedef struct {
    /* shard_sets[i] is 0 if shard i is training data, and k if it is in the k-th validation set. The shards
     * of a set are in row order. The spec outlives the trainer. */
    sg_status (*create)(const sg_job_spec *spec, const uint32_t *shard_sets, size_t n_shards,
                        sg_trainer **out, sg_error *err);
    void (*free)(sg_trainer *trainer); /* Accepts NULL. */
    /* Called at the start and after shards move. It drops the unfinished round, and its step brings any
     * engine, new, behind or ahead, to the trainer's state. `sole_owner`: one engine has every shard. */
    sg_status (*begin)(sg_trainer *trainer, bool sole_owner, sg_step *step, sg_error *err);
    /* Uses the merged partials. A failure ends the job. */
    sg_status (*advance)(sg_trainer *trainer, sg_step *step, sg_error *err);

    /* The checkpoint is a log that only grows. Any prefix of it, restored in order to a new trainer, resumes
     * the job, whatever its shards. */
    size_t (*n_records)(const sg_trainer *trainer);
    sg_bytes (*record)(const sg_trainer *trainer, size_t index);
    sg_status (*restore)(sg_trainer *trainer, sg_bytes record, sg_error *err);

    sg_trainer_progress (*progress)(const sg_trainer *trainer);
    /* A new object such as {"valid": {"auc": 0.8}} for a finished round, counted from 0. */
    json_t *(*metrics)(const sg_trainer *trainer, uint64_t round);
    /* Optional. What is doubtful about the result of the rounds so far, or "". */
    void (*warning)(const sg_trainer *trainer, char *out, size_t size);
    /* Append the result of the rounds so far: as a file, and in a form that is quicker to load. */
    sg_status (*write_result)(const sg_trainer *trainer, sg_buf *out, sg_error *err);
    sg_status (*pack_result)(const sg_trainer *trainer, sg_buf *out, sg_error *err);

    /* Whether the estimates below may have changed with the step under way. */
    bool (*is_preparing)(const sg_trainer *trainer);
    /* Optional. Replaces each shard's n_bytes, which is that of its loaded rows, with the most it takes. */
    void (*shard_bytes)(const sg_trainer *trainer, sg_shard_memory *shards);
    /* Optional. */
    sg_engine_memory (*engine_memory)(const sg_trainer *trainer, uint64_t n_threads,
                                      uint64_t largest_shard_bytes);
} sg_trainer_calls;

typedef struct {
    uint32_t index; /* In the job. */
    uint32_t set;
    const sg_shard *shard; /* Lives while it is assigned; may be read again at any step. */
} sg_engine_shard;

/* Is shown a long partial as it grows, by one thread at a time, so that sending can begin. */
typedef struct {
    void (*offer)(void *context, sg_bytes so_far);
    void *context;
    size_t piece_bytes; /* The least that is new each time. */
} sg_outlet;

typedef struct {
    uint64_t cache_bytes;   /* For what it keeps only to save time. */
    const void *hooks;      /* The spec's, in the process that made the job; else NULL. */
    bool trims_heap;        /* It may give the whole process's free heap back to the system. */
    sg_outlet outlet;       /* Optional. */
    sg_scratch_limits rows; /* For the movable part of its shards. */
    bool is_shared;         /* Other jobs with the same data key may come. */
    uint64_t spare_bytes;   /* Of rows.memory_bytes, for what only such jobs or other shards would need. */
} sg_engine_config;

typedef struct {
    uint64_t memory_bytes, file_bytes;
} sg_engine_size;

/* After `configure`, `assign`, `idle` or any failure, the next request is one from a trainer's `begin`. An
 * index means the same shard for as long as the engine lasts. */
typedef struct {
    sg_status (*create)(int n_threads, uint64_t cache_bytes, sg_engine **out, sg_error *err);
    void (*free)(sg_engine *engine);                                      /* Accepts NULL. */
    void (*configure)(sg_engine *engine, const sg_engine_config *config); /* Optional. */
    /* Replaces the shards, given by ascending index. Those that it has already may stay loaded. */
    sg_status (*assign)(sg_engine *engine, const sg_engine_shard *shards, size_t n_shards, sg_error *err);
    /* Checks the request, and appends the partial. Another thread may set *cancel, for SG_ECANCELLED. */
    sg_status (*run)(sg_engine *engine, sg_bytes request, const atomic_bool *cancel, sg_buf *partial,
                     sg_error *err);
    /* Optional: without it an engine serves one job. Frees what no later job could use, and returns what is
     * left, or zeros if that is of no use. */
    sg_engine_size (*idle)(sg_engine *engine);
} sg_engine_calls;

/* A reducer lasts for one step, and is freed before its engine runs the next. The first two calls come
 * straight after the engine has run the step's request. */
typedef struct {
    /* By key only: appends each part of the engine's partial. */
    sg_status (*cut)(sg_engine *engine, sg_bytes partial, sg_buf *parts, size_t n_parts, sg_error *err);
    sg_status (*create)(sg_engine *engine, sg_bytes request, size_t part, size_t n_parts, sg_reducer **out,
                        sg_error *err);
    void (*free)(sg_reducer *reducer); /* Accepts NULL. */
    /* Takes one worker's part, or its answer to the reducer's own request. Checks what it reads. */
    sg_status (*merge)(sg_reducer *reducer, sg_bytes input, sg_error *err);
    /* Once each of its workers has counted. Writes the result, or else a request of its own for their
     * engines, which must leave them as they are. */
    sg_status (*finish)(sg_reducer *reducer, sg_buf *out, bool *is_result, sg_error *err);
} sg_reducer_calls;

struct sg_job_type {
    const char *result_name; /* For messages, such as "model". */
    const char *phase_names[SG_PHASE_DONE + 1];
    uint64_t version; /* Rises whenever the same spec would give another result. */

    const sg_option *param_table; /* Describes spec->params, in up to 64 rows. */
    size_t params_size;
    size_t rounds_offset;          /* In those, of the int64_t that limits the rounds. */
    const char *format_1_defaults; /* The parameters' defaults, as JSON, when specs had format 1. */

    /* Only with engine.idle: of the settings that bear on the data as an engine holds it. */
    uint64_t (*hash_data_settings)(const void *params);

    /* Only for a type whose jobs may continue from a result: the schema in that, and that as this version
     * would write it. */
    sg_status (*read_schema)(sg_bytes result, sg_schema **out, sg_error *err);
    sg_status (*rewrite_result)(sg_bytes result, sg_buf *out, sg_error *err);

    sg_trainer_calls trainer;
    sg_engine_calls engine;
    const sg_reducer_calls *reducer; /* NULL if no step can be reduced. */
};

#endif

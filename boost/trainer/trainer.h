/* The coordinator's half of one training job: a sequence of steps, with no I/O and no idea of workers.
 *
 * A step's request goes to every worker that has shards. Each runs it through its engine, once and in
 * order, and answers with one partial for all its shards. Partials are merged into the step's sink, in
 * any order. When every shard is covered, sg_trainer_advance gives the next step. */
#ifndef SG_BOOST_TRAINER_TRAINER_H
#define SG_BOOST_TRAINER_TRAINER_H

#include <statgrove/model.h>

#include "common/job/spec.h"
#include "common/reduce/accumulator.h"

#include "boost/phase.h"

typedef struct sg_trainer sg_trainer;

/* Valid until the next begin or advance. */
typedef struct {
    sg_bytes request;
    sg_sink sink;
} sg_step;

typedef struct {
    sg_phase phase;
    uint64_t n_rounds_done, n_rounds;
    json_t *data_report; /* sg_profile_report, once the data is read. Borrowed. */
    uint64_t best_round; /* With early stopping, the best so far, counted from 1; else 0. */
} sg_trainer_progress;

/* shard_sets[i] is 0 if shard i is training data, and k if it is in the k-th validation set. The shards of a
 * set are in row order. The spec must outlive the trainer. */
SG_NODISCARD sg_status sg_trainer_new(const sg_job_spec *spec, const uint32_t *shard_sets, size_t n_shards,
                                      sg_trainer **out, sg_error *err);
void sg_trainer_free(sg_trainer *trainer);

/* Starts, or starts again after any change of placement. It drops the unfinished round, and its step brings
 * any engine, new, behind or ahead, to the trainer's state. `sole_owner` says that one engine has every
 * shard, so that it may grow whole trees in one step. A restored trainer may be done at once: the request is
 * then empty. */
SG_NODISCARD sg_status sg_trainer_begin(sg_trainer *trainer, bool sole_owner, sg_step *step, sg_error *err);
/* Uses the merged partials. The next request is empty when the job is done. A failure ends the job. */
SG_NODISCARD sg_status sg_trainer_advance(sg_trainer *trainer, sg_step *step, sg_error *err);

/* The checkpoint is a log that only grows: the plan, then a record for each round. Any prefix of it, given in
 * order to a new trainer before sg_trainer_begin, resumes the job. It does not depend on the shards. */
size_t sg_trainer_n_records(const sg_trainer *trainer);
sg_bytes sg_trainer_record(const sg_trainer *trainer, size_t index);
SG_NODISCARD sg_status sg_trainer_restore(sg_trainer *trainer, sg_bytes record, sg_error *err);

sg_trainer_progress sg_trainer_get_progress(const sg_trainer *trainer);
/* What is doubtful about the model of a job that is done, or "". */
void sg_trainer_warning(const sg_trainer *trainer, char *out, size_t size);
/* A new object such as {"valid": {"logloss": 0.4, "auc": 0.8}} for a finished round, counted from 0. Without
 * a validation set it is empty, but for "train" in the last round. */
json_t *sg_trainer_metrics(const sg_trainer *trainer, uint64_t round);

typedef struct {
    uint64_t size, n_bytes; /* As stored, and in a worker's memory. */
} sg_shard_memory;
/* For each shard, replaces the n_bytes that sg_shard_memory_bytes gave with the most that it takes. */
void sg_trainer_shard_bytes(const sg_trainer *trainer, sg_shard_memory *shards);
/* The most that an engine takes beside its shards and its budget for histograms. */
uint64_t sg_trainer_engine_bytes(const sg_trainer *trainer, uint64_t n_threads, uint64_t largest_shard_bytes);
/* Whether the step under way comes before a round. Only with such a step do those estimates change. */
bool sg_trainer_is_preparing(const sg_trainer *trainer);

/* Appends the model file of the rounds so far or, with early stopping, up to the best. */
SG_NODISCARD sg_status sg_trainer_write_model(const sg_trainer *trainer, sg_buf *out, sg_error *err);

/* The same model, for sg_model_unpack. */
SG_NODISCARD sg_status sg_trainer_pack_model(const sg_trainer *trainer, sg_buf *out, sg_error *err);
/* The same model, ready to predict. */
SG_NODISCARD sg_status sg_trainer_model(const sg_trainer *trainer, sg_model **out, sg_error *err);

#endif

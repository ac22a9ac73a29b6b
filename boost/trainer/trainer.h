/* The coordinator's half of a boosting job. job/type.h says what each call does. */
#ifndef SG_BOOST_TRAINER_TRAINER_H
#define SG_BOOST_TRAINER_TRAINER_H

#include <statgrove/model.h>

#include "boost/job.h"

SG_NODISCARD sg_status sg_trainer_new(const sg_job_spec *spec, const uint32_t *shard_sets, size_t n_shards,
                                      sg_trainer **out, sg_error *err);
void sg_trainer_free(sg_trainer *trainer);

SG_NODISCARD sg_status sg_trainer_begin(sg_trainer *trainer, bool sole_owner, sg_step *step, sg_error *err);
SG_NODISCARD sg_status sg_trainer_advance(sg_trainer *trainer, sg_step *step, sg_error *err);

/* The first record is the training set-up, and each later one a round. */
size_t sg_trainer_n_records(const sg_trainer *trainer);
sg_bytes sg_trainer_record(const sg_trainer *trainer, size_t index);
SG_NODISCARD sg_status sg_trainer_restore(sg_trainer *trainer, sg_bytes record, sg_error *err);

sg_trainer_progress sg_trainer_get_progress(const sg_trainer *trainer);
void sg_trainer_warning(const sg_trainer *trainer, char *out, size_t size);
/* A new object such as {"valid": {"logloss": 0.4, "auc": 0.8}} for a finished round, counted from 0. Without
 * a validation set it is empty, but for "train" in the last round. */
json_t *sg_trainer_metrics(const sg_trainer *trainer, uint64_t round);

void sg_trainer_shard_bytes(const sg_trainer *trainer, sg_shard_memory *shards);
sg_engine_memory sg_trainer_engine_memory(const sg_trainer *trainer, uint64_t n_threads,
                                          uint64_t largest_shard_bytes);
/* Whether the step under way comes before a round. Only with such a step do those estimates change. */
bool sg_trainer_is_preparing(const sg_trainer *trainer);

/* Appends the model file of the rounds so far or, with early stopping, up to the best. */
SG_NODISCARD sg_status sg_trainer_write_model(const sg_trainer *trainer, sg_buf *out, sg_error *err);

/* The same model, for sg_model_unpack. */
SG_NODISCARD sg_status sg_trainer_pack_model(const sg_trainer *trainer, sg_buf *out, sg_error *err);
/* The same model, ready to predict. */
SG_NODISCARD sg_status sg_trainer_model(const sg_trainer *trainer, sg_model **out, sg_error *err);

#endif

/* Training is a sequence of steps, each in a file of its own. The trainer (boost/trainer, in the
 * coordinator) writes a request; each engine (boost/engine, in a worker) computes a partial from its shards;
 * the trainer merges those in any order, and advances to the next request.
 *
 *   First:                  PROFILE...  [TEXTS]  LOAD  LABELS  [QUANTILES...]  [LABEL_MEANS...]
 *                           FIND_BINS...  [EXACT_VALUES]  [FOLDS]  SYNC
 *   Another fit:            SYNC
 *   A round on one worker:  GROW
 *   A tree on several:      (SUMMARIZE  [FETCH_BINS...])...  [RESIDUALS...]  FINISH
 */
#ifndef SG_BOOST_STEPS_STEPS_H
#define SG_BOOST_STEPS_STEPS_H

#include "boost/engine/booster.h"
#include "boost/trainer/state.h"
#include "common/base/protobuf.h"

typedef enum {
    SG_STEP_PROFILE,
    SG_STEP_TEXTS,
    SG_STEP_LOAD,
    SG_STEP_LABELS,
    SG_STEP_QUANTILES,
    SG_STEP_LABEL_MEANS,
    SG_STEP_FIND_BINS,
    SG_STEP_EXACT_VALUES,
    SG_STEP_FOLDS,
    SG_STEP_SYNC,
    SG_STEP_GROW,
    SG_STEP_SUMMARIZE,
    SG_STEP_FETCH_BINS,
    SG_STEP_RESIDUALS,
    SG_STEP_FINISH,
    SG_N_STEPS,
} sg_step_kind;

/* What earlier steps must have given an engine. */
typedef enum { SG_NEEDS_NOTHING, SG_NEEDS_MODEL, SG_NEEDS_BOOSTER } sg_step_needs;

/* Writes the next request. A step that has nothing to ask goes on to the one after it. */
typedef sg_status sg_step_sequel(sg_trainer *trainer, sg_error *err);

typedef sg_status sg_step_preparation(sg_engine *engine, sg_cursor *request, uint64_t *hash, sg_error *err);

typedef struct {
    sg_step_needs needs;
    /* `request` is past its header, which is in engine->step. */
    sg_status (*compute)(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err);
    sg_status (*merge)(sg_trainer *trainer, sg_cursor *partial, sg_error *err);
    sg_step_sequel *advance; /* Once every shard's partial is merged. */
    /* Only where a reducer's result is not itself a partial. See reducer.c. */
    sg_status (*merge_result)(sg_trainer *trainer, sg_cursor *result, sg_error *err);
    /* Only for a step whose partial is cached for later jobs. It comes before `compute`, or instead of it. It
     * takes from the request what later steps need, and gives a hash of all that the partial depends on, but
     * for the shards and the rest of the request. */
    sg_step_preparation *prepare;
} sg_step_type;

sg_step_preparation sg_prepare_on_rows; /* For a step that only reads the rows. */

extern const sg_step_type sg_step_profile, sg_step_texts, sg_step_load, sg_step_labels, sg_step_quantiles,
    sg_step_label_means, sg_step_find_bins, sg_step_exact_values, sg_step_folds, sg_step_sync, sg_step_grow,
    sg_step_summarize, sg_step_fetch_bins, sg_step_residuals, sg_step_finish;

sg_step_sequel sg_ask_profile, sg_ask_texts, sg_ask_load, sg_ask_labels, sg_ask_quantiles, sg_ask_label_means,
    sg_ask_find_bins, sg_ask_exact_values, sg_ask_folds, sg_finish_setup, sg_ask_sync, sg_ask_summarize,
    sg_ask_fetch_bins, sg_ask_residuals, sg_ask_finish, sg_start_round, sg_start_trees, sg_end_round;

/* Starts the next request, and returns it for the rest to be appended. */
sg_buf *sg_start_request(sg_trainer *trainer, sg_StepHeader header);
/* The same for a step that ends a round, and so gets a report. */
sg_buf *sg_ask_round_end(sg_trainer *trainer, sg_step_kind kind);

/* Where reports are merged. */
typedef struct {
    sg_gradient *largest;
    size_t n_gradients;
    sg_evaluation *const *evaluations;
    size_t n_sets;
    sg_gradient_sizes *sizes; /* NULL unless rows are sampled by gradient. */
} sg_report;

SG_NODISCARD sg_status sg_report_merge(sg_report report, sg_cursor *partial, sg_error *err);
void sg_clear_report(sg_trainer *trainer);
SG_NODISCARD sg_status sg_merge_report(sg_trainer *trainer, sg_cursor *partial, sg_error *err);

/* The number of each shard's first row within its set, on which random draws depend. */
void sg_write_first_rows(const sg_trainer *trainer, sg_buf *request);
void sg_engine_read_first_rows(sg_engine *engine, sg_cursor *request);

#endif

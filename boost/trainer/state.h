/* The inside of a trainer. */
#ifndef SG_BOOST_TRAINER_STATE_H
#define SG_BOOST_TRAINER_STATE_H

#include "boost/labels/quantile_selection.h"
#include "boost/labels/spread.h"
#include "boost/splits/distributed_search.h"
#include "boost/steps/steps.h"
#include "boost/trainer/trainer.h"
#include "boost/trees/quantile_leaves.h"
#include "common/reduce/exact_sum.h"
#include "data/schema/unseen_categories.h"
#include "model/heads/evaluation.h"

struct sg_trainer {
    const sg_job_spec *spec;
    size_t n_sets, n_shards;
    uint32_t *shard_sets;
    uint64_t *shard_rows;
    sg_buf *shard_descriptions; /* For sg_set_check, during the LOAD step. */
    sg_cpu_level cpu;
    bool sole_owner;
    sg_step_kind step;
    sg_buf request;

    /* Before the first tree. */
    sg_profile *profile;
    sg_schema *guide; /* Of the profile, or NULL. */
    json_t *data_report;
    sg_unseen unseen[SG_MAX_SETS];
    sg_model *base;  /* The model that is continued, or NULL. */
    sg_model *model; /* With the new trees only. */
    sg_buf definition;
    sg_exact *label_sums;     /* Twice sg_n_label_sums. */
    sg_spread *spreads;       /* Of the weights, then of each label. */
    sg_selection *selections; /* By label. */
    sg_bin_finder *bin_finder;
    uint8_t *precision_flags; /* For each feature, until it is settled which have cuts. */
    bool omits_zeros;         /* The data is sparse, and what it leaves out is 0. */
    uint64_t n_entries;       /* Of the training set, if it is sparse and was profiled. */
    sg_distinct distinct;
    sg_bytes written_setup; /* In record 0. */
    sg_setup setup;

    /* Within a round. */
    sg_gradient *largest;
    sg_evaluation *evaluations[SG_MAX_SETS];
    sg_grower *grower;
    sg_summary_search *search;
    sg_pair *quanta;
    sg_refit refit;
    sg_tree received;

    /* Finished rounds. */
    sg_buf *records;
    size_t n_records, records_capacity;
    double *metrics; /* By round, set and metric. */
    size_t metrics_capacity;
    size_t watched_metric;  /* By early stopping. */
    uint64_t n_best_rounds; /* Up to its best value so far; 0 without early stopping. */
    double starting_loss;   /* Of the last set, before the first tree. NaN if it is not known. */
    sg_pool pool;
};

/* A step is two functions: one merges a partial, the other uses the sum and puts the next request. */
typedef sg_status sg_step_merger(sg_trainer *trainer, sg_cursor *partial, sg_error *err);
typedef sg_status sg_step_sequel(sg_trainer *trainer, sg_error *err);

sg_step_merger sg_merge_profile, sg_merge_texts, sg_merge_load, sg_merge_labels, sg_merge_quantiles,
    sg_merge_find_bins, sg_merge_values;
sg_step_merger sg_merge_report, sg_merge_grown, sg_merge_summarize, sg_merge_fetch_bins, sg_merge_residuals,
    sg_merge_finish;
sg_step_sequel sg_after_profile, sg_after_texts, sg_after_load, sg_after_labels, sg_after_quantiles,
    sg_after_find_bins, sg_after_values;
sg_step_sequel sg_after_sync, sg_after_round, sg_after_summarize, sg_after_residuals, sg_after_finish;

/* Starts the next request, and returns it for the rest to be appended. */
sg_buf *sg_trainer_ask(sg_trainer *trainer, sg_step_kind step);
sg_step_sequel sg_ask_profile, sg_ask_load, sg_ask_find_bins, sg_ask_sync;
/* Goes on to the bin finder once each label that needs them has its quantile and its delta. */
sg_step_sequel sg_ask_quantiles;
uint64_t sg_trainer_n_training_rows(const sg_trainer *trainer);
/* From the counts of the LOAD step. */
SG_NODISCARD sg_status sg_trainer_warn_of_unseen(sg_trainer *trainer, sg_error *err);
/* Appends to the text in `out`. */
void sg_trainer_add_data_warnings(const sg_trainer *trainer, char *out, size_t size);
void sg_write_first_rows(const sg_trainer *trainer, sg_buf *request);

/* Takes the model, which has its schema and settings, as the job's. */
SG_NODISCARD sg_status sg_trainer_adopt_model(sg_trainer *trainer, sg_model *model, sg_error *err);
/* From the label sums of n_rows rows. It settles the class weights too. */
SG_NODISCARD sg_status sg_trainer_set_base_scores(sg_trainer *trainer, uint64_t n_rows, sg_error *err);
/* From the spreads and the base scores: sets which parts sum in float64 and their zero labels, and returns
 * the number of lower limbs. */
size_t sg_trainer_choose_precision(sg_trainer *trainer, uint64_t n_rows);
/* Finds the metric that early stopping watches. */
SG_NODISCARD sg_status sg_trainer_choose_metric(sg_trainer *trainer, sg_error *err);
/* Compares the round that is ending, whose metrics are in place, with the best so far. */
SG_NODISCARD sg_status sg_trainer_update_best_round(sg_trainer *trainer, sg_error *err);
/* Fails if the job ends with that round and its training loss has diverged. */
SG_NODISCARD sg_status sg_trainer_check_divergence(const sg_trainer *trainer, sg_error *err);
const char *sg_trainer_set_name(const sg_trainer *trainer, size_t set);
/* From the report of a SYNC before the first round. */
SG_NODISCARD sg_status sg_trainer_note_starting_loss(sg_trainer *trainer, sg_error *err);
/* Each appends a record. */
SG_NODISCARD sg_status sg_record_setup(sg_trainer *trainer, sg_bytes setup, sg_error *err);
SG_NODISCARD sg_status sg_record_round(sg_trainer *trainer, sg_error *err);
/* Reads a tree and appends it, compacted, to the model. */
SG_NODISCARD sg_status sg_trainer_read_tree(sg_trainer *trainer, sg_cursor *in, sg_error *err);
SG_NODISCARD sg_status sg_trainer_add_tree(sg_trainer *trainer, const sg_tree *tree, sg_error *err);

static inline double sg_trainer_label_sum(const sg_trainer *trainer, size_t index)
{
    return sg_exact_value(&trainer->label_sums[index]);
}

static inline uint64_t sg_trainer_n_rounds_done(const sg_trainer *trainer)
{
    return trainer->n_records ? trainer->n_records - 1 : 0;
}

static inline size_t sg_trainer_n_metrics(const sg_trainer *trainer)
{
    return sg_evaluation_n_metrics(trainer->evaluations[0]);
}

static inline double *sg_trainer_metric_values(const sg_trainer *trainer, uint64_t round, size_t set)
{
    return trainer->metrics + (round * trainer->n_sets + set) * sg_trainer_n_metrics(trainer);
}

bool sg_trainer_is_done(const sg_trainer *trainer);

#endif

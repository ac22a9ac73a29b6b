/* What the coordinator holds of a boosting job. */
#ifndef SG_BOOST_TRAINER_STATE_H
#define SG_BOOST_TRAINER_STATE_H

#include "boost/gradient_sizes.h"
#include "boost/labels/label_means.h"
#include "boost/labels/magnitudes.h"
#include "boost/labels/quantile_selection.h"
#include "boost/splits/summary_search.h"
#include "boost/trainer/tuner.h"
#include "boost/trees/quantile_leaves.h"
#include "boost/trees/tree_group.h"
#include "common/reduce/exact_sum.h"
#include "data/schema/unseen_categories.h"
#include "model/binary_form.h"
#include "model/heads/evaluation.h"

/* The sums of SG_STEP_LABELS, over the rows that are not held out. After these come each output's weighted
 * labels, then each part's weighted predictions from the offsets alone. All follow a second time with
 * each weight above 0 as 1, if there are weights. Then come the spreads: of the weights, and of each label.
 */
enum { SG_SUM_HELD_OUT_ROWS, SG_SUM_WEIGHTLESS_ROWS, SG_SUM_WEIGHTS, SG_SUM_LABELS };

static inline size_t sg_n_label_sums(const sg_objective *objective)
{
    return SG_SUM_LABELS + objective->n_outputs + objective->n_parts;
}

/* Of one SG_STEP_LABEL_MEANS. */
typedef struct {
    size_t first_feature, end_feature, n_sums;
    uint64_t *sums;
    sg_pool pool;
} sg_mean_pass;

struct sg_trainer {
    const sg_job_spec *spec;
    size_t n_sets, n_shards;
    uint32_t *shard_sets;
    uint64_t *shard_rows;
    sg_buf *shard_descriptions; /* For sg_set_check, during the LOAD step. */
    sg_cpu_level cpu;
    bool sole_owner;
    bool has_folds; /* The last set is the fold that a fit holds out. */
    uint32_t step;  /* The sg_step_kind of the request. */
    sg_buf request;

    /* Before the first tree. */
    sg_profile *profile;
    sg_schema *guide; /* Of the profile, or NULL. */
    json_t *data_report;
    sg_unseen unseen[SG_MAX_SETS];
    sg_model *base;  /* The model that is continued, or NULL. */
    sg_model *model; /* With the current trial's settings, and the current fit's trees only. */
    sg_buf definition;
    sg_exact *label_sums;     /* Twice sg_n_label_sums. */
    sg_spread *spreads;       /* Of the weights, then of each label. */
    sg_selection *selections; /* By label. */
    sg_mean_pass mean_pass;
    sg_buf label_means; /* From sg_label_means_write, for the set-up. */
    sg_bin_finder *bin_finder;
    uint8_t *precision_flags; /* For each feature, until it is settled which have cuts. */
    bool omits_zeros;         /* The data is sparse, and what it leaves out is 0. */
    uint64_t n_entries;       /* Of the training set, if it is sparse and was profiled. */
    uint64_t n_counted_cells; /* The most that a bin finder has needed so far. */
    sg_distinct distinct;
    sg_folds folds; /* Until they are in the set-up. */
    bool folds_ignore_ids;
    uint64_t *key_counts;   /* By stratum and key, in their pool. */
    sg_bytes written_setup; /* In record 0. */
    sg_setup setup;

    sg_trial trial;
    sg_tuner tuner;
    bool needs_sync; /* The engines are at another fit. */

    /* Within a round. */
    sg_gradient *largest;
    sg_gradient_sizes sizes;
    sg_evaluation *evaluations[SG_MAX_SETS];
    sg_group_limits limits; /* That suit every worker. */
    sg_tree_group group;
    sg_summary_search *search;
    sg_pair *quanta; /* By growing tree and plane. */
    sg_refit refit;
    sg_tree received;

    /* Finished rounds. */
    sg_buf *records;
    size_t n_records, records_capacity;
    double *metrics; /* By round, set and metric. */
    size_t metrics_capacity;
    size_t watched_metric; /* By early stopping. */
    double starting_loss;  /* Of the watched set, before a fit's first tree. NaN if it is not known. */
    sg_pool pool;
};

uint64_t sg_trainer_n_training_rows(const sg_trainer *trainer);
/* From the counts of the LOAD step. */
SG_NODISCARD sg_status sg_trainer_warn_of_unseen(sg_trainer *trainer, sg_error *err);
/* Appends to the text in `out`. */
void sg_trainer_add_data_warnings(const sg_trainer *trainer, char *out, size_t size);
/* The place of the first growing tree among those of its round. */
size_t sg_trainer_tree_in_round(const sg_trainer *trainer);
/* Makes the schema and the model from the merged profile, and asks for LOAD. */
SG_NODISCARD sg_status sg_trainer_start_model(sg_trainer *trainer, sg_error *err);

/* Takes the model, which has its schema and settings, as the job's. */
SG_NODISCARD sg_status sg_trainer_adopt_model(sg_trainer *trainer, sg_model *model, sg_error *err);
/* From the label sums of n_rows rows. It settles the class weights too. */
SG_NODISCARD sg_status sg_trainer_set_base_scores(sg_trainer *trainer, uint64_t n_rows, sg_error *err);
/* From the spreads and the base scores: sets which parts sum in float64 and their zero labels, and returns
 * the number of lower limbs. */
size_t sg_trainer_choose_precision(sg_trainer *trainer, uint64_t n_rows);
/* Finds the metric that early stopping watches. */
SG_NODISCARD sg_status sg_trainer_choose_metric(sg_trainer *trainer, sg_error *err);
/* The failure for a watched metric that is NaN. */
SG_NODISCARD sg_status sg_trainer_refuse_undefined(const sg_trainer *trainer, sg_error *err);
/* Once the last trial is over: gives the model its member "validation", if the job has tuned or had folds. */
SG_NODISCARD sg_status sg_trainer_sum_up(sg_trainer *trainer, sg_error *err);
/* Fails if the last trial is over and its training loss has diverged. */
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

/* A job is a series of trials, the last of which gives the model. A trial is some settings, and a *fit* for
 * each fold that it holds out, or else one fit on all rows. Plain boosting is one trial with one fit.
 *
 * Fits take turns on the same binned rows, and a SYNC step passes from one to another. What comes next
 * follows from the rounds' metrics alone, so restoring the records retraces it. */
#ifndef SG_BOOST_TRAINER_TRIAL_H
#define SG_BOOST_TRAINER_TRIAL_H

#include "boost/trainer/trainer.h"
#include "model/folds.h"

typedef struct {
    json_t *settings;               /* They replace the job's. NULL if there are none. */
    uint32_t n_folds;               /* It holds out each of the first so many folds. */
    uint64_t most_rounds, patience; /* Of each fit. A patience of 0 never stops early. */
    double least_progress;          /* A smaller share of the loss does not renew the patience. */
    bool is_last;
} sg_trial_plan;

/* The best of a series of losses. Starts as {0}. */
typedef struct {
    uint64_t n_rounds, n_best_rounds, n_progress_rounds;
    double best_loss, worst_loss, progress_loss;
} sg_curve;

typedef struct {
    sg_forest forest;     /* The current fit's is in the trainer's model. */
    uint64_t *job_rounds; /* Where its rounds are among the job's. */
    size_t capacity;
    sg_curve curve;
} sg_fit;

typedef struct {
    sg_trial_plan plan;
    uint64_t first_round; /* Among the job's. */
    sg_fit fits[SG_MAX_FOLDS];
    size_t current;
    uint64_t horizon; /* The rounds that each fit is to reach in this turn. 0 while the first sets it. */
    sg_curve mean;    /* Over the fits, of the rounds that all have. */
    bool is_over;
} sg_trial;

static inline size_t sg_trial_n_fits(const sg_trial *trial)
{
    return SG_MAX(trial->plan.n_folds, 1);
}

static inline uint64_t sg_trial_fit_rounds(const sg_trial *trial)
{
    return trial->fits[trial->current].curve.n_rounds;
}

/* Of each fit: up to the best round with early stopping, else all. */
static inline uint64_t sg_trial_kept_rounds(const sg_trial *trial)
{
    return trial->plan.patience ? trial->mean.n_best_rounds : trial->mean.n_rounds;
}

/* Starts the job's first trial, once there is a training set-up. */
SG_NODISCARD sg_status sg_trainer_start_trials(sg_trainer *trainer, sg_error *err);
/* Takes in the round that is ending, whose trees and metrics are in place, and moves on to another fit or
 * trial if one is due. */
SG_NODISCARD sg_status sg_trainer_count_round(sg_trainer *trainer, sg_error *err);
void sg_trial_release(sg_trial *trial);

/* The set on which the current trial is judged. */
size_t sg_trainer_watched_set(const sg_trainer *trainer);
/* A metric of one of its fits on that set, after a round that is counted from 0. */
double sg_trainer_fit_metric(const sg_trainer *trainer, size_t fit, uint64_t round, size_t metric);
/* The watched metric as a loss, which is lower if better, and such a loss as the metric. */
double sg_trainer_flip_metric(const sg_trainer *trainer, double value);

#endif

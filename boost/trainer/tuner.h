/* Chooses a job's settings by trials on held-out rows. docs/internals/tuning.md describes the search. */
#ifndef SG_BOOST_TRAINER_TUNER_H
#define SG_BOOST_TRAINER_TUNER_H

#include "boost/trainer/trial.h"

/* Starts as {0}. */
typedef struct {
    json_t *settings;  /* The best so far, with a member for each that is tuned. */
    double first_loss; /* The worst of the first trial, which is about that of no trees. */
    double loss;
    uint64_t n_rounds;    /* After which they had that loss. */
    size_t move;          /* In tuner.c's table. */
    size_t side, n_steps; /* The direction of that move, and the steps that have paid. */
    json_t *trials;       /* For the report: what each changed, and how it did. */
    const char *skipped;  /* Why the data cannot be validated on, or NULL. */
} sg_tuner;

void sg_tuner_release(sg_tuner *tuner);

/* Turns --tune as users give it into the list that a job has: NULL for none, else the names of the settings
 * to choose, without those that are given. Without --tune, all are chosen if the job `may_tune_unasked` and
 * neither the rounds nor the rate is given. The caller frees *out. */
SG_NODISCARD sg_status sg_tuned_settings(const sg_params *params, uint64_t given, bool may_tune_unasked,
                                         char **out, sg_error *err);
/* The rows that a category needs to be kept in the schema, which all trials share. */
uint64_t sg_rows_to_keep_category(const sg_params *params, bool continues);
uint32_t sg_n_tuning_folds(uint64_t n_rows);
/* Whether the job chooses this setting. */
bool sg_tunes(const sg_params *params, const char *name);
/* Why trials on these folds would mislead; or NULL. */
const char *sg_reason_against_folds(const sg_folds *folds, uint64_t n_rows);

/* Learns from the trainer's trial, if it has had one, and plans the next. `plan` comes in as that of plain
 * boosting. */
SG_NODISCARD sg_status sg_tuner_plan(sg_trainer *trainer, sg_trial_plan *plan, sg_error *err);
/* Of the whole job, and more than it has done. */
uint64_t sg_tuner_expected_rounds(const sg_trainer *trainer);

#endif

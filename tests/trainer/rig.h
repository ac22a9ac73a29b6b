/* A trainer and some engines in one process, with no cluster between them. The steps take turns at using no
 * reducer, one, two and so on. */
#ifndef SG_TESTS_TRAINER_RIG_H
#define SG_TESTS_TRAINER_RIG_H

#include "boost/engine/engine.h"
#include "boost/trainer/trainer.h"
#include "model/predict/predict.h"
#include "tests/support/test.h"

enum { RIG_MAX_ENGINES = 8 };

/* Random rows by row, with labels that depend on the first features. */
typedef struct {
    size_t n_rows, n_features;
    float *values;
    double *labels;
    float *weights;
    sg_table *table;
    sg_pool pool;
} test_rows;

typedef struct {
    size_t n_rows, n_features;
    uint64_t seed;
    size_t n_classes;                 /* 0 for a number. */
    size_t n_categories;              /* Of feature 1; 0 leaves it a number. */
    double missing_share, zero_share; /* Zeros spare the first four features. */
    bool weighted;
} rows_recipe;

test_rows make_rows(rows_recipe recipe);
void release_rows(test_rows *rows);

/* `settings` is such as "rounds=5 max-depth=3". `valid` may be NULL. */
sg_job_spec *make_spec(const sg_table *train, const sg_table *valid, const char *settings);

typedef struct {
    size_t n_engines;
    int n_threads;            /* 0 for 1. */
    uint64_t histogram_bytes; /* 0 for plenty. */
    /* After each so many steps, fewer as it goes on, a new trainer resumes from all records but the last, on
     * another placement of the shards. 0 for never. */
    size_t restart_every;
    sg_scratch_limits rows;
    /* Engines that outlast the job, made where they are NULL, and the shards to give them for the spec's. */
    sg_engine **engines;
    sg_shard *const *shards;
    sg_trainer *trainer; /* To go on with, or NULL. */
    uint64_t pause_after_round;
} rig_options;

typedef struct {
    sg_trainer *trainer;
    sg_status status; /* The message is in test_error. */
    size_t n_steps, n_partial_bytes;
} rig_result;

rig_result rig_run(const sg_job_spec *spec, rig_options options);
/* These two fail the test unless training succeeds. The text is malloc'ed. */
char *rig_model_text(const sg_job_spec *spec, rig_options options);
sg_model *rig_model(const sg_table *train, const char *settings);
/* A malloc'ed array. */
double *predict_rows(const sg_model *model, const float *values, size_t n_rows);

#endif

/* Training: in this process, in local worker processes, or on a running cluster. All give the same model. */
#ifndef STATGROVE_TRAIN_H
#define STATGROVE_TRAIN_H

#include <stddef.h>
#include <stdint.h>

#include <statgrove/custom.h>
#include <statgrove/data.h>
#include <statgrove/model.h>

SG_BEGIN_DECLS

/* Settings, validation sets and a callback. It may serve many runs, one at a time. */
typedef struct sg_training sg_training;

/* The caller owns *out, which is NULL on failure. */
SG_API SG_NODISCARD sg_status sg_training_new(sg_training **out, sg_error *err);
SG_API void sg_training_free(sg_training *training); /* Accepts NULL. */

/* Sets an option of `statgrove train` by its name without the dashes; '_' may stand for '-'.
 *   - What shapes the model: "rounds", "max-depth", "head", ...
 *   - Where to run: "threads"; "workers" and "executable"; "coordinator", "timeout" and "holders".
 *   - "state", a folder for checkpoints. Without it there are none. The same call resumes from it.
 *   - Data options, such as "label", but only for data that workers hold: a table has its own.
 * XGBoost's and LightGBM's names serve too, where they mean the same: see docs/reference/parameters.md.
 * SG_EUSAGE for a bad value, or for an unknown name, with the nearest known one. sg_train refuses an option
 * that would have no effect, such as "quantile" with another head. */
SG_API SG_NODISCARD sg_status sg_training_set(sg_training *training, const char *name, const char *value,
                                              sg_error *err);

typedef struct {
    const char *name;
    const char *type;    /* "flag", "int", "real", "text", or "list", to which each setting adds. */
    const char *initial; /* NULL if it starts unset. */
    const char *help;
    bool is_data; /* It is for sg_table_set_option. */
} sg_option_info;

/* Describes the options, one for each index from 0. False past the last. */
SG_API bool sg_training_option(size_t index, sg_option_info *out);
/* Its names in XGBoost and LightGBM, between spaces. One after '~' is only the nearest thing, and is refused.
 */
SG_API const char *sg_training_option_others(size_t index);

/* The own name of the head that is set, or else of the base's; of several, one. NULL if the label is to
 * decide. */
SG_API SG_NODISCARD sg_status sg_training_head(const sg_training *training, const char **out, sg_error *err);

/* Borrows the table. `name` is made of letters, digits, '_' and '-'. With "holders" the table is NULL. */
SG_API SG_NODISCARD sg_status sg_training_add_validation(sg_training *training, const char *name,
                                                         const sg_table *table, sg_error *err);

/* Makes each run continue from a copy of the model, or with NULL start afresh. "rounds" is then the number to
 * add, and progress counts those. The columns, heads and base scores are the model's, and so is each setting
 * that is not set here, but for "rounds", "early-stopping" and "metric". */
SG_API SG_NODISCARD sg_status sg_training_set_base(sg_training *training, const sg_model *model,
                                                   sg_error *err);

/* An array of labels has no names. This gives the model of each run those of sg_model_name_label and
 * sg_model_set_class_type, so that whoever fetches it from a cluster has them too. They are copied, and any
 * may be NULL. A model of several labels is left as it is, and one without classes gets only the name. */
SG_API SG_NODISCARD sg_status sg_training_name_label(sg_training *training, const char *name,
                                                     const char *const *classes, size_t n_classes,
                                                     const char *class_type, sg_error *err);

/* Each copies its argument. Callbacks are code, which can be neither sent nor compared with a checkpoint's,
 * so sg_train refuses them together with "workers", "coordinator" or "state". The head sets "head" to
 * "custom". The metric goes with any head, and comes first among the metrics. */
SG_API SG_NODISCARD sg_status sg_training_set_head(sg_training *training, const sg_custom_head *head,
                                                   sg_error *err);
SG_API SG_NODISCARD sg_status sg_training_set_metric(sg_training *training, const sg_custom_metric *metric,
                                                     sg_error *err);

/* The same, but the callback is called once a round with all rows of a set, in order, and applies the weights
 * itself. The metric then gives one number for each term, not one for each row. */
SG_API SG_NODISCARD sg_status sg_training_set_head_on_all_rows(sg_training *training,
                                                               const sg_custom_head *head, sg_error *err);
SG_API SG_NODISCARD sg_status sg_training_set_metric_on_all_rows(sg_training *training,
                                                                 const sg_custom_metric *metric,
                                                                 sg_error *err);

typedef struct {
    const char *set, *name; /* Such as "valid" and "logloss". */
    double value;
} sg_metric_value;

/* Whether `name`, as a value of the option "metric", means the metric that is reported so. It may be
 * XGBoost's or LightGBM's name, and may lack the @k. */
SG_API bool sg_names_metric(const char *name, const char *metric);

/* Valid during the call. */
typedef struct {
    const char *phase;        /* "queued", "reading", "binning", "validating", "boosting" or "done". */
    const char *waiting_for;  /* Such as "a worker"; NULL while the job makes progress. */
    uint64_t round, n_rounds; /* Finished, and wanted. */
    int round_is_new;         /* 1 if this call reports `round`; 0 if it only says that time has passed. */
    const sg_metric_value *metrics; /* Those of `round`, if it is new. */
    size_t n_metrics;
    /* As round and n_rounds, but with the rounds in which "tune" and "folds" validate. Those are not reported
     * one by one, and their number is an estimate. */
    uint64_t n_job_rounds_done, n_job_rounds;
} sg_progress;

/* Called on the thread of sg_train: once for each round, in order, even for those that a resumed job had done
 * before, and several times a second while that thread waits. A result other than 0 is sg_training_stop. */
typedef int sg_progress_callback(void *context, const sg_progress *progress);
SG_API void sg_training_set_callback(sg_training *training, sg_progress_callback *callback, void *context);

/* Makes the run under way, or else the next one, end soon with SG_ECANCELLED. Checkpoints stay, and a job on
 * a cluster goes on there. Safe in a signal handler and on any thread. */
SG_API void sg_training_stop(sg_training *training);

/* For the callback: ends the run with the model of the rounds that have been reported, if there are any. A
 * job on a cluster is cancelled. */
SG_API void sg_training_finish(sg_training *training);

/* Trains on the table, which is NULL with "holders". With "coordinator", tables in memory are sent to it. The
 * caller owns *out, which is NULL on failure. */
SG_API SG_NODISCARD sg_status sg_train(sg_training *training, const sg_table *table, sg_model **out,
                                       sg_error *err);

/* The two halves of sg_train with "coordinator". The first returns once the job and any data from memory are
 * durable there, and needs the tables no longer. `id` gets the job's id, a slash and that of this submission.
 * Wherever a job is named, that form means the one submission, as its name does. See also jobs.h. */
enum { SG_JOB_ID_SIZE = 34 };
SG_API SG_NODISCARD sg_status sg_training_submit(sg_training *training, const sg_table *table,
                                                 char id[SG_JOB_ID_SIZE], sg_error *err);
/* The second follows any job, given by its id, the start of that, or its name, and needs only the options
 * that reach the cluster. After sg_training_finish the model has all the rounds that the job had done. */
SG_API SG_NODISCARD sg_status sg_training_follow(sg_training *training, const char *job, sg_model **out,
                                                 sg_error *err);

SG_END_DECLS
#endif

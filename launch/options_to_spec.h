/* Every option of a training run, for the command line and the C API alike. */
#ifndef SG_LAUNCH_OPTIONS_TO_SPEC_H
#define SG_LAUNCH_OPTIONS_TO_SPEC_H

#include <statgrove/model.h>

#include "boost/job.h"
#include "common/net/transport.h"
#include "coordinator/core/coordinator.h"
#include "worker/resident_memory.h"

/* Where and how a job runs. None of it changes a round's trees. */
typedef struct {
    int64_t threads, workers, holders, memory_mb, priority;
    char *state, *executable, *scratch, *name;
    double time_limit_s;
} sg_run_options;

static inline uint64_t sg_run_memory_bytes(const sg_run_options *options)
{
    return (uint64_t)options->memory_mb << 20;
}

static inline int sg_run_thread_count(const sg_run_options *options)
{
    return sg_thread_count_within(options->threads, sg_run_memory_bytes(options));
}

typedef struct {
    sg_data_options data;
    sg_params params;
    uint64_t given_params; /* A bit for each row that was set. */
    const sg_model *base;  /* The model to continue, or NULL. Its settings stand in for those not given. */
    sg_run_options run;
    sg_net_settings net;
    sg_coordinator_settings coordinator; /* Of the one that a local run has inside. */
    uint64_t given_net, given_coordinator;
    bool is_on_ranks; /* Those of a launcher, which use `net` among themselves. */
} sg_train_settings;

enum { SG_GROUP_DATA, SG_GROUP_PARAMS, SG_GROUP_RUN, SG_GROUP_NET, SG_GROUP_COORDINATOR, SG_N_TRAIN_GROUPS };
void sg_train_settings_groups(sg_train_settings *settings, sg_options groups[SG_N_TRAIN_GROUPS]);

typedef struct {
    const char *name;
    const sg_table *table; /* NULL if workers hold it. */
} sg_named_table;

/* Makes the job for the training table, which comes first, and the validation tables. Free *out afterwards,
 * whatever it returned, and before the tables. */
SG_NODISCARD sg_status sg_train_settings_job(const sg_train_settings *settings, const char *name,
                                             const sg_named_table *sets, size_t n_sets, sg_job_spec **out,
                                             sg_error *err);

/* The same with the settings alone: no name, no data and no model to continue. */
SG_NODISCARD sg_status sg_train_settings_bare_job(const sg_train_settings *settings, sg_job_spec **out,
                                                  sg_error *err);

/* These two refuse options that exclude each other, or that would have no effect: those that say where to
 * run, and those that belong to a head. Only what the user has just set is judged: stored models and jobs
 * hold every option. */
SG_NODISCARD sg_status sg_train_settings_check(const sg_train_settings *settings, bool has_data,
                                               sg_error *err);
SG_NODISCARD sg_status sg_train_settings_check_head(const sg_train_settings *settings, sg_error *err);
/* As sg_heads_named. If none is named, they are those of the model to continue. */
SG_NODISCARD sg_status sg_train_settings_heads(const sg_train_settings *settings, uint64_t *out,
                                               sg_error *err);

#endif

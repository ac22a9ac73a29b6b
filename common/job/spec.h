/* A training job: the settings, and where the rows are. */
#ifndef SG_JOB_SPEC_H
#define SG_JOB_SPEC_H

#include "data/shards/shard.h"
#include "model/params.h"

enum { SG_MAX_SETS = 64, SG_MAX_HOLDERS = 4096 };

/* A custom head and metric. They are code, so they exist only in the process that made the job. */
typedef struct sg_hooks sg_hooks;

typedef struct {
    char *name; /* For people, such as the model's file name. It is no part of the job's identity. */
    sg_params params;
    uint64_t given_params; /* Bit i: row i of sg_param_table was asked for, not left to its default. */
    json_t *data_options;  /* As sg_options_to_json gives them. Workers read the data they hold with these. */
    sg_text_list set_names; /* "train", then the validation sets. */
    /* By set, and in row order within a set. shard_sets is as for sg_trainer_new. */
    size_t n_shards;
    sg_shard **shards;
    uint32_t *shard_sets;
    /* If not 0 there are no shards here: the job trains on the data that this many workers hold. */
    uint32_t n_holders;
    uint64_t algorithm; /* The SG_ALGORITHM_VERSION of the release that made it. */
    uint64_t salt;      /* Tells jobs on held data apart, since whoever submits them cannot hash it. */
    uint32_t
        n_workers_expected;  /* A hint: so many are starting, and the first placement may wait for them. */
    sg_buf initial_model;    /* A model file to continue from, or empty. */
    uint64_t id;             /* Set by sg_job_identify and by sg_job_spec_read; else 0. */
    const sg_hooks *hooks;   /* Borrowed, and never encoded. */
    const sg_schema *schema; /* Likewise; that of initial_model, to find headers and queries in tables. */
    size_t shards_capacity, shard_sets_capacity;
} sg_job_spec;

/* The spec starts with default settings, no set and no shard. */
SG_NODISCARD sg_status sg_job_spec_new(sg_job_spec **out, sg_error *err);
void sg_job_spec_free(sg_job_spec *spec); /* Accepts NULL. */
/* Whether `name` starts with just `length` of the letters, digits, "_" and "-" that a set may be named with.
 */
bool sg_is_set_name(const char *name, size_t length);
/* Starts the next set. Names are distinct. */
SG_NODISCARD sg_status sg_job_spec_add_set(sg_job_spec *spec, const char *name, sg_error *err);
/* Adds the shard to the last set, and owns it from then on, even on failure. */
SG_NODISCARD sg_status sg_job_spec_add_shard(sg_job_spec *spec, sg_shard *shard, sg_error *err);

/* Adds a set with the table's shards. The first one gives the job its data options. */
SG_NODISCARD sg_status sg_job_spec_add_table(sg_job_spec *spec, const char *name, const sg_table *table,
                                             int n_threads, sg_error *err);
SG_NODISCARD sg_status sg_job_spec_set_data_options(sg_job_spec *spec, const sg_data_options *options,
                                                    sg_error *err);

static inline sg_options sg_job_spec_params(const sg_job_spec *spec)
{
    return (sg_options){sg_param_table, (void *)&spec->params};
}

/* The settings and the data options as one new object, or NULL. */
json_t *sg_job_spec_settings(const sg_job_spec *spec);

/* Appends the versioned form that is sent and stored. */
SG_NODISCARD sg_status sg_job_spec_write(const sg_job_spec *spec, sg_buf *out, sg_error *err);
/* Checks everything that it reads, but not whether the shards' paths may be read. SG_EVERSION for a spec from
 * a build with a later format or SG_ALGORITHM_VERSION. */
SG_NODISCARD sg_status sg_job_spec_read(sg_bytes bytes, sg_job_spec **out, sg_error *err);

#endif

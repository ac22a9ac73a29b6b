/* What a job is asked to do: its settings, and where the rows are. */
#ifndef SG_JOB_SPEC_H
#define SG_JOB_SPEC_H

#include "common/base/options.h"
#include "data/shards/shard.h"

enum { SG_MAX_SETS = 64, SG_MAX_HOLDERS = 4096, SG_MAX_PRIORITY = 100, SG_MAX_NAME_BYTES = 255 };

typedef struct sg_job_type sg_job_type;

typedef struct {
    const sg_job_type *type;
    char *name;   /* For people, such as the result's file name. It is no part of the job's identity. */
    void *params; /* As the type's param_table describes them. */
    uint64_t given_params; /* Bit i: row i of that table was asked for, not left to its default. */
    json_t *data_options;  /* As sg_options_to_json gives them. Workers read the data they hold with these. */
    sg_text_list set_names; /* "train", then the validation sets. */
    /* By set, and in row order within a set. */
    size_t n_shards;
    sg_shard **shards;
    uint32_t *shard_sets;
    /* If not 0 there are no shards here: the job trains on the data that this many workers hold. */
    uint32_t n_holders;
    uint64_t algorithm; /* The type's version in the release that made it. */
    uint64_t salt;      /* Tells jobs on held data apart, since whoever submits them cannot hash it. */
    uint32_t
        n_workers_expected;  /* A hint: so many are starting, and the first placement may wait for them. */
    uint32_t priority;       /* Its weight beside other jobs, or 0 for 1. No part of its identity. */
    uint64_t time_limit_ms;  /* It ends with the first round after it has run for so long. 0 is no limit. */
    sg_buf initial_result;   /* An earlier job's result to continue from, or empty. */
    sg_buf result_names;     /* For the type to put in the result: names that the data lacks. Or empty. */
    uint64_t upload_key;     /* Set with the id. Names the shards that are in no file; 0 if there are none. */
    uint64_t id;             /* Set by sg_job_identify and by sg_job_spec_read; else 0. */
    uint64_t data_hash;      /* Likewise; for sg_job_data_key. */
    const void *hooks;       /* The user's callbacks. Borrowed, and never encoded. */
    const sg_schema *schema; /* Likewise; that of initial_result, to find headers and queries in tables. */
    int n_threads;           /* Likewise; that its trainer may use, in the process that made it. 0 is one. */
    sg_file_readers readers; /* Likewise; who may read the tables that are added, if any. */
    size_t shards_capacity, shard_sets_capacity;
} sg_job_spec;

/* The spec starts with default settings, no set and no shard. */
SG_NODISCARD sg_status sg_job_spec_new(const sg_job_type *type, sg_job_spec **out, sg_error *err);
void sg_job_spec_free(sg_job_spec *spec); /* Accepts NULL. */
/* Whether `name` starts with just `length` of the letters, digits, "_" and "-" that a set may be named with.
 */
bool sg_is_set_name(const char *name, size_t length);
/* Starts the next set. Names are distinct. */
SG_NODISCARD sg_status sg_job_spec_add_set(sg_job_spec *spec, const char *name, sg_error *err);

/* Adds a set with the table's shards. The first one gives the job its data options. */
SG_NODISCARD sg_status sg_job_spec_add_table(sg_job_spec *spec, const char *name, const sg_table *table,
                                             int n_threads, sg_error *err);
SG_NODISCARD sg_status sg_job_spec_set_data_options(sg_job_spec *spec, const sg_data_options *options,
                                                    sg_error *err);

sg_options sg_job_spec_params(const sg_job_spec *spec);
/* The settings and the data options as one new object, or NULL. */
json_t *sg_job_spec_settings(const sg_job_spec *spec);

/* Appends the versioned form that is sent and stored. */
SG_NODISCARD sg_status sg_job_spec_write(const sg_job_spec *spec, sg_buf *out, sg_error *err);
/* Checks everything that it reads, but not whether the shards' paths may be read. SG_EVERSION for a spec from
 * a build with a later format or version of the type. */
SG_NODISCARD sg_status sg_job_spec_read(const sg_job_type *type, sg_bytes bytes, sg_job_spec **out,
                                        sg_error *err);

/* These two compare a stored job, which may be an earlier release's, with one that is submitted now. Whether
 * both have the same data, result to continue and settings. Unlike equal ids, this holds across releases. */
bool sg_job_asks_the_same(const sg_job_spec *before, const sg_job_spec *now);
/* Appends a sentence such as "--rounds was 100 and is now 200; the train data has changed". */
void sg_job_describe_change(const sg_job_spec *before, const sg_job_spec *now, sg_buf *out);

#endif

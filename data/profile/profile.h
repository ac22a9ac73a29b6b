/* What shards hold, as a summary that merges in any order, and the schema that follows from it.
 *
 * A profile counts words by their hashes. To come to a schema:
 *   1. Profile the shards. If sg_profile_make_guide gives a guide, do it again under that.
 *   2. Fetch the texts that sg_profile_request_texts asks for, which are only those that a model can use.
 *   3. Call sg_profile_infer_schema, or sg_profile_extend for a model that is continued. */
#ifndef SG_DATA_PROFILE_PROFILE_H
#define SG_DATA_PROFILE_PROFILE_H

#include "data/shards/shard.h"
#include "data/text/dictionary.h"

typedef struct sg_profile sg_profile;

typedef enum {
    SG_LABEL_AUTO,
    SG_LABEL_NUMBER,
    SG_LABEL_CLASS,
    SG_LABEL_DESCRIBE, /* For a report alone: no label is needed, nor anything to learn. */
} sg_label_use;

SG_NODISCARD sg_status sg_profile_new(sg_profile **out, sg_error *err);
void sg_profile_free(sg_profile *profile);
/* Adds rows that were loaded without a schema. `shard_index` is the shard's place in its table. */
SG_NODISCARD sg_status sg_profile_add(sg_profile *profile, const sg_rows *rows, uint32_t shard_index,
                                      sg_error *err);
/* Then this frees the words of columns that look like ids, which are read again if they are ever needed. */
void sg_rows_drop_ids(sg_rows *rows);
/* Whether rows without a schema are as sg_rows_load_guided would give them. */
bool sg_rows_are_fresh(const sg_rows *rows, const sg_schema *guide);
/* Adds `other`, which it may take apart, and frees it. Gives `status` if that is a failure. */
SG_NODISCARD sg_status sg_profile_absorb(sg_profile *profile, sg_profile *other, sg_status status,
                                         sg_error *err);
/* All three steps but the last for a whole table, holding a shard for each thread at a time. */
SG_NODISCARD sg_status sg_profile_table(const sg_table *table, int n_threads, sg_profile **out,
                                        sg_error *err);
uint64_t sg_profile_n_rows(const sg_profile *profile);
uint64_t sg_profile_n_entries(const sg_profile *profile); /* 0 unless it is sparse. */
bool sg_profile_is_sparse(const sg_profile *profile);
/* Takes its words out as it goes, so it is then fit only to be freed. */
void sg_profile_write(sg_profile *profile, sg_buf *out);
/* Adds what sg_profile_write wrote, and checks it. */
SG_NODISCARD sg_status sg_profile_merge(sg_profile *profile, sg_bytes written, sg_error *err);

/* What only the whole table shows, such as the order of its dates. *out is NULL if that changes nothing. */
SG_NODISCARD sg_status sg_profile_make_guide(sg_profile *profile, sg_schema **out, sg_error *err);

/* Appends nothing if no text is lacking. `base` is the schema of a model that is continued, or NULL. */
SG_NODISCARD sg_status sg_profile_request_texts(sg_profile *profile, const sg_schema *base,
                                                uint64_t min_category_rows, sg_buf *request, sg_error *err);
/* Such a request, read. Starts as {0}. */
typedef struct {
    sg_dictionary seeds, hashes;
} sg_text_request;
SG_NODISCARD sg_status sg_text_request_read(sg_text_request *request, sg_cursor *in, sg_error *err);
void sg_text_request_release(sg_text_request *request);
/* Appends the texts that the rows have and the request wants; with no request, all that are at hand. */
SG_NODISCARD sg_status sg_rows_write_texts(const sg_rows *rows, uint32_t shard_index,
                                           const sg_text_request *request, sg_buf *out, sg_error *err);
/* Appends the texts that were merged, each once, in the same form. */
void sg_profile_write_texts(const sg_profile *profile, sg_buf *out);
SG_NODISCARD sg_status sg_profile_merge_texts(sg_profile *profile, sg_bytes written, sg_error *err);

/* A category with too few rows for a split to pick it under --min-category-rows, or past SG_MAX_CATEGORIES,
 * stays out of the dictionaries. Fails, with the place and the remedy, on an unclear column or label, no
 * rows, no feature or a single class. */
SG_NODISCARD sg_status sg_profile_infer_schema(sg_profile *profile, sg_label_use label_use,
                                               uint64_t min_category_rows, sg_schema **out, sg_error *err);
/* Adds new categories and markers of missing values to the schema that guided the profile. */
SG_NODISCARD sg_status sg_profile_extend(sg_profile *profile, uint64_t min_category_rows, sg_schema *schema,
                                         sg_error *err);
/* Appends a sentence if the data has columns that its guide lacks, and that were not to be ignored. */
void sg_profile_describe_new_columns(const sg_profile *profile, sg_buf *out);
/* The feature's flags from float32_rounding.h. */
unsigned sg_profile_precision_flags(const sg_profile *profile, const sg_schema *schema, size_t feature);

/* Rows, column types, missing shares and classes, for people and for scripts. */
json_t *sg_profile_report_columns(const sg_profile *profile, const sg_schema *schema, size_t max_columns);
/* The same, with as many columns as suit the start of a training log. */
json_t *sg_profile_report(const sg_profile *profile, const sg_schema *schema);
void sg_profile_report_text(json_t *report, sg_buf *out);

#endif

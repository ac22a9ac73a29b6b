/* What shards hold, as a summary that merges in any order, and the schema that follows from it. */
#ifndef SG_DATA_PROFILE_H
#define SG_DATA_PROFILE_H

#include "common/data/shard.h"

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
/* Reads a whole table, holding a shard for each thread at a time. */
SG_NODISCARD sg_status sg_profile_table(const sg_table *table, int n_threads, sg_profile **out,
                                        sg_error *err);
uint64_t sg_profile_n_rows(const sg_profile *profile);
void sg_profile_write(const sg_profile *profile, sg_buf *out);
/* Adds what sg_profile_write wrote, and checks it. */
SG_NODISCARD sg_status sg_profile_merge(sg_profile *profile, sg_bytes written, sg_error *err);
/* Refuses a query whose rows are not all together. sg_profile_decide does so too. */
SG_NODISCARD sg_status sg_profile_check_queries(const sg_profile *profile, sg_error *err);
/* Categories with fewer than min_category_rows rows, or past SG_MAX_CATEGORIES, stay out of the dictionaries.
 * Fails, with the place and the remedy, on an unclear column or label, no rows, no feature or a single class.
 */
SG_NODISCARD sg_status sg_profile_decide(const sg_profile *profile, sg_label_use label_use,
                                         uint64_t min_category_rows, sg_schema **out, sg_error *err);
/* Rows, column types, missing shares and classes, for people and for scripts. */
json_t *sg_profile_report_columns(const sg_profile *profile, const sg_schema *schema, size_t max_columns);
/* The same, with as many columns as suit the start of a training log. */
json_t *sg_profile_report(const sg_profile *profile, const sg_schema *schema);
void sg_profile_report_text(json_t *report, sg_buf *out);

#endif

/* Takes a table down every road that its rows can travel, and writes down what arrives. */
#ifndef SG_TESTS_DATA_PIPELINE_H
#define SG_TESTS_DATA_PIPELINE_H

#include "data/profile/profile.h"

/* Rows are text: "1 2 nan -> 0 w3;" or, if sparse, "0:1 4:2 -> 0;". A '|' comes before each new query. */
typedef struct {
    sg_schema *schema;
    size_t n_shards;
    sg_buf conformed; /* Shipped to another process, loaded without a schema, then conformed. */
    sg_buf loaded;    /* Loaded in place, with the schema. */
} reading;

/* Profiles are merged last shard first, and the schema goes through JSON. Release *out in any case. */
sg_status read_table(const sg_table *table, sg_label_use use, reading *out, sg_error *err);
void reading_release(reading *read);
sg_status scan_table(const sg_table *table, const sg_schema *schema, bool labels, int n_threads, sg_buf *out,
                     sg_error *err);

#endif

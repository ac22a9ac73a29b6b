/* One pass over a table under a known schema, on several threads and in constant memory. */
#ifndef SG_DATA_SHARDS_PARALLEL_SCAN_H
#define SG_DATA_SHARDS_PARALLEL_SCAN_H

#include "data/rows/chunk.h"
#include "data/schema/schema.h"
#include "data/table.h"

enum { SG_SCAN_MIN_RUN_ROWS = 512 }; /* Unless a scan sets run_rows. */

typedef struct {
    const sg_chunk *chunk;
    const sg_string *carried; /* Row i's carried cells, as text, start at carried[i * carry.count]. */
    int thread;               /* Below n_threads; no two visits at once have the same. */
} sg_scan_batch;

typedef struct {
    const sg_schema *schema;
    /* Whether to read labels, weights and queries: the columns that the table's options name, else the
     * schema's. Only the label must be there. */
    bool labels;
    sg_text_list carry; /* Columns to pass along, if labels are not read. */
    int n_threads;      /* From sg_thread_count. */
    void *context;
    /* Called for each chunk, from several threads at once. It may append to *out. */
    sg_status (*visit)(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err);
    /* Gets what the visits appended, in row order, one call at a time. May be NULL. */
    sg_status (*emit)(void *context, sg_bytes out, sg_error *err);
    size_t run_rows;        /* If not 0: the rows of a table in memory that a thread takes at a time. */
    bool queries_may_recur; /* They are only the groups of folds. */
} sg_scan;

/* As sg_thread_count, but 1 for a few rows: asking the system for its processors takes longer than they do.
 */
int sg_scan_thread_count(const sg_table *table, int wanted);
/* Of several failures, the one in the earliest rows is reported. */
SG_NODISCARD sg_status sg_table_scan(const sg_table *table, const sg_scan *scan, sg_error *err);

#endif

/* Finding where queries start, so that no shard, and no run of a scan, cuts one.
 * Rows that cannot be read count as no query; loading them will say what is wrong. */
#ifndef SG_ROWS_QUERY_BOUNDS_H
#define SG_ROWS_QUERY_BOUNDS_H

#include "data/rows/column_roles.h"

/* Binds the query ids alone. *by_query is `binding`, or NULL if there are no queries. Release it in any case.
 */
SG_NODISCARD sg_status sg_bind_queries(sg_binding *binding, const sg_source *source, const sg_schema *schema,
                                       const sg_binding **by_query, sg_error *err);
/* The offset at which the last query in the records starts. */
size_t sg_last_query_start(const sg_binding *by_query, sg_string records, uint64_t first_row);
/* For a table in memory: the first row, from `row` on, that starts a query; else the number of rows. */
size_t sg_next_query_start(const sg_binding *by_query, size_t row);

#endif

/* Shards, the unit of work, and the rows that a worker loads from one. */
#ifndef SG_DATA_SHARD_H
#define SG_DATA_SHARD_H

#include <stdatomic.h>

#include "common/data/chunk.h"
#include "common/data/schema.h"

/* All that is needed to read one run of rows: a range of a file with its dialect and the data options,
 * or a slice of arrays in this process. A table's shards, in order, are its rows in order. */
typedef struct sg_shard sg_shard;

/* A shard in memory. Separate ones may be used from separate threads. */
typedef struct sg_rows sg_rows;

/* The shard must outlive the rows. `schema` is NULL while it is not decided. Stops early once *cancel is set.
 */
SG_NODISCARD sg_status sg_rows_load(const sg_shard *shard, const sg_schema *schema, const atomic_bool *cancel,
                                    sg_rows **out, sg_error *err);
void sg_rows_free(sg_rows *rows);
/* Expresses the rows in the schema's terms, reading the shard again if it must. Call it once, before any
 * chunk. */
SG_NODISCARD sg_status sg_rows_conform(sg_rows *rows, const sg_schema *schema, sg_error *err);
size_t sg_rows_n_chunks(const sg_rows *rows);
const sg_chunk *sg_rows_chunk(const sg_rows *rows, size_t index);
/* Gives a chunk's memory back to the system. */
void sg_rows_drop_chunk(sg_rows *rows, size_t index);
/* Writes "FILE, line N" or "row N", for an error message. May be slow. */
void sg_rows_locate(const sg_rows *rows, size_t chunk, size_t row, char *out, size_t size);

#endif

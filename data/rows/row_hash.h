/* A hash of a row's features, for draws that must not depend on the order of the rows. */
#ifndef SG_DATA_ROWS_ROW_HASH_H
#define SG_DATA_ROWS_ROW_HASH_H

#include "data/rows/chunk.h"
#include "data/schema/schema.h"

/* Gives each row of the chunk its hash. Labels and weights play no part, nor whether the chunk is sparse. */
void sg_hash_rows(const sg_chunk *chunk, const sg_schema *schema, uint64_t *hashes);
/* Takes one feature's part back out of those hashes. */
void sg_unhash_feature(const sg_chunk *chunk, const sg_schema *schema, size_t feature, uint64_t *hashes);

#endif

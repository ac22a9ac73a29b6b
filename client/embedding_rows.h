/* Callers' tensors as an embedding's rows, and the packed contents of its summaries. */
#ifndef SG_CLIENT_EMBEDDING_ROWS_H
#define SG_CLIENT_EMBEDDING_ROWS_H

#include <statgrove/embedding.h>

#include "common/stats/float_rows.h"
#include "common/stats/item.h"

/* Each appends an item's data: of a read, an add, a put, and a deserialize. */
SG_NODISCARD sg_status sg_keys_write(sg_kind kind, const sg_tensor *keys, sg_buf *out, sg_error *err);
SG_NODISCARD sg_status sg_gradients_write(sg_kind kind, const sg_stats *stats, sg_buf *out, sg_error *err);
SG_NODISCARD sg_status sg_values_write(sg_kind kind, const sg_tensor *keys, const sg_tensor *values,
                                       sg_buf *out, sg_error *err);
SG_NODISCARD sg_status sg_embedding_packed_data(const sg_summary *summary, sg_bytes *data, sg_error *err);

/* A summary's `value`: the item's config, sized, and its data. */
SG_NODISCARD sg_status sg_embedding_pack(const sg_item *item, sg_tensor *out, sg_error *err);

#endif

/* Which rows of a scalar or tensor accumulator a read wants. As bytes, for the partitions and then the
 * feature ids: a varint that is 0 for all, or else 1 and then the ids, sized, as strictly rising int64. */
#ifndef SG_STATS_KEY_FILTER_H
#define SG_STATS_KEY_FILTER_H

#include "common/stats/rows.h"

enum { SG_MAX_FILTER_IDS = 1 << 22 };

/* A view of encoded ids. {0} has every id. */
typedef struct {
    bool is_listed;
    const uint8_t *ids;
    size_t count;
} sg_id_set;

/* {0} lets every row through. */
typedef struct {
    sg_id_set partitions, features;
} sg_key_filter;

static inline int64_t sg_id_set_at(const sg_id_set *set, size_t index)
{
    int64_t id;
    memcpy(&id, set->ids + index * sizeof id, sizeof id);
    return id;
}

/* Each is NULL for all, or has integers in any order. */
SG_NODISCARD sg_status sg_key_filter_write(const sg_tensor *partition_ids, const sg_tensor *feature_ids,
                                           sg_buf *out, sg_error *err);
/* No bytes are no filter. */
SG_NODISCARD sg_status sg_key_filter_read(sg_bytes bytes, sg_key_filter *out, sg_error *err);
bool sg_key_filter_is_set(const sg_key_filter *filter);
bool sg_key_filter_passes(const sg_key_filter *filter, int64_t partition, int64_t feature);
/* Appends those of the rows that pass. They must be sorted, so that the cost follows the filter's size. */
void sg_key_filter_apply(const sg_key_filter *filter, sg_bytes bytes, sg_buf *out);

#endif

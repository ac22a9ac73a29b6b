/* Reads the statistics' records of format 1, which had varints in a fixed order where format 2 has protobuf.
 */
#ifndef SG_COORDINATOR_STATS_FORMAT1_H
#define SG_COORDINATOR_STATS_FORMAT1_H

#include "common/stats/item.h"
#include "stats.pb.h"

/* Like sg_item_read, for an item of either format: a log that format 1 began goes on in format 2. */
bool sg_stored_item_read(sg_cursor *in, sg_item *item);
/* The rest of a client's record after its version. Appends the outcomes in format 2. */
void sg_format1_read_client(sg_cursor *in, sg_StatsClientRecord *record, sg_buf *outcomes);

#endif

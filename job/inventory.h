/* An inventory: the data that one worker holds, as it is split into shards for one job. */
#ifndef SG_JOB_INVENTORY_H
#define SG_JOB_INVENTORY_H

#include "common/base/bytes.h"
#include "job.pb.h"

typedef sg_InventoryShard sg_inventory_shard;

typedef struct {
    char part[128];
    uint64_t key; /* Set by reading: a hash of all the rest, never 0. */
    size_t n_shards;
    sg_inventory_shard *shards;
} sg_inventory;

void sg_inventory_write(const sg_inventory *inventory, sg_buf *out);
/* Free out->shards afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_inventory_read(sg_bytes bytes, sg_inventory *out, sg_error *err);

#endif

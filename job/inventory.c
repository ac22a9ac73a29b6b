/* The encoded form of an inventory. Its bytes are hashed into stored jobs, so they must not change. */
#include "job/inventory.h"

#include <stdlib.h>

#include "common/base/hash.h"
#include "common/cluster/protocol.h"
#include "job/type.h"

/* Small enough that the sizes of SG_MAX_SHARDS shards add up without overflow. */
#define MAX_SHARD_BYTES ((uint64_t)1 << 43)

void sg_inventory_write(const sg_inventory *inventory, sg_buf *out)
{
    sg_buf_sized(out, sg_bytes_of_text(inventory->part));
    sg_buf_uint(out, inventory->n_shards);
    for (size_t i = 0; i < inventory->n_shards; i++) {
        const sg_inventory_shard *shard = &inventory->shards[i];
        sg_buf_uint(out, shard->set);
        sg_buf_uint(out, shard->size);
        sg_buf_uint(out, shard->memory_bytes);
        sg_buf_uint(out, shard->fingerprint);
    }
}

sg_status sg_inventory_read(sg_bytes bytes, sg_inventory *out, sg_error *err)
{
    sg_cursor from = sg_cursor_of(bytes);
    *out = (sg_inventory){.key = sg_hash(0, bytes) | 1};
    sg_copy_printable(out->part, sizeof out->part, sg_cursor_sized(&from));
    size_t n_shards = sg_cursor_count(&from);
    if (!n_shards || n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_ECORRUPT, "malformed inventory");
    out->shards = calloc(n_shards, sizeof *out->shards);
    if (!out->shards)
        return sg_fail_memory(err);
    out->n_shards = n_shards;
    for (size_t i = 0; i < n_shards; i++) {
        sg_inventory_shard *shard = &out->shards[i];
        /* The sets start at 0 and leave no gap. */
        shard->set = (uint32_t)sg_cursor_below(&from, i ? SG_MIN(shard[-1].set + 2, SG_MAX_SETS) : 1);
        shard->size = sg_cursor_below(&from, MAX_SHARD_BYTES);
        shard->memory_bytes = sg_cursor_below(&from, MAX_SHARD_BYTES);
        shard->fingerprint = sg_cursor_uint(&from);
    }
    return sg_cursor_finish(&from, "inventory", err);
}

/* The encoded form of an inventory, which proto/job.proto describes. */
#include "job/inventory.h"

#include <stdlib.h>

#include "common/base/hash.h"
#include "common/base/protobuf.h"
#include "common/cluster/protocol.h"
#include "job/type.h"

/* Small enough that the sizes of SG_MAX_SHARDS shards add up without overflow. */
#define MAX_SHARD_BYTES ((uint64_t)1 << 43)

/* Format 1 has no number. It starts with the size of the part's name, which is less. */
enum { FORMAT_2 = 128 };

void sg_inventory_write(const sg_inventory *inventory, sg_buf *out)
{
    sg_buf_uint(out, FORMAT_2);
    sg_buf_sized(out, sg_bytes_of_text(inventory->part));
    sg_buf_uint(out, inventory->n_shards);
    for (size_t i = 0; i < inventory->n_shards; i++)
        sg_buf_proto(out, sg_InventoryShard_fields, &inventory->shards[i]);
}

/* Stored jobs find their holders by the key, so it stays the hash of the inventory in format 1. */
sg_status sg_inventory_read(sg_bytes bytes, sg_inventory *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    bool is_format_1 = sg_cursor_uint(&in) != FORMAT_2;
    if (is_format_1)
        in = sg_cursor_of(bytes);
    sg_bytes part = sg_cursor_sized(&in);
    *out = (sg_inventory){.n_shards = sg_cursor_count(&in)};
    sg_copy_printable(out->part, sizeof out->part, part);
    if (!out->n_shards || out->n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_ECORRUPT, "malformed inventory");
    if (!(out->shards = calloc(out->n_shards, sizeof *out->shards)))
        return sg_fail_memory(err);
    SG_SCOPED(sg_buf) format_1 = {0};
    sg_buf_sized(&format_1, part);
    sg_buf_uint(&format_1, out->n_shards);
    for (sg_inventory_shard *shard = out->shards; shard < out->shards + out->n_shards; shard++) {
        uint64_t *fields[] = {&shard->set, &shard->size, &shard->memory_bytes, &shard->fingerprint};
        if (!is_format_1)
            sg_cursor_proto(&in, sg_InventoryShard_fields, shard);
        for (size_t i = 0; i < SG_COUNT(fields); i++)
            sg_buf_uint(&format_1, is_format_1 ? (*fields[i] = sg_cursor_uint(&in)) : *fields[i]);
        /* The sets start at 0 and leave no gap. */
        uint64_t end_of_sets = shard > out->shards ? SG_MIN(shard[-1].set + 2, SG_MAX_SETS) : 1;
        if (shard->set >= end_of_sets || SG_MAX(shard->size, shard->memory_bytes) >= MAX_SHARD_BYTES)
            sg_cursor_fail(&in);
    }
    out->key = sg_hash(0, sg_buf_bytes(&format_1)) | 1;
    SG_TRY(sg_buf_status(&format_1, err));
    return sg_cursor_finish(&in, "inventory", err);
}

/* The inside of a shard. */
#ifndef SG_DATA_SHARDS_SHARD_INTERNAL_H
#define SG_DATA_SHARDS_SHARD_INTERNAL_H

#include "data/io/input.h"
#include "data/shards/shard.h"

struct sg_shard {
    sg_source *source;
    sg_range range;
    /* Of rows in memory. */
    uint64_t packed_size;
    _Atomic uint64_t known_crc; /* The CRC with bit 32 set, once it has been taken. */
    bool remote;                /* Decoded: the arrays are in another process until they are attached. */
    sg_buf shipped;
};

/* Appends a shard that shares the source. */
SG_NODISCARD sg_status sg_shard_list_add(sg_shard_list *shards, sg_source *source, const sg_range *range,
                                         sg_error *err);

#endif

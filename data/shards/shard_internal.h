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
    _Atomic uint64_t known_crc;    /* The CRC with bit 32 set, once it has been taken. */
    _Atomic uint64_t shipped_size; /* Known with the CRC. packed_size is only an estimate. */
    bool remote;                   /* Decoded: the arrays are in another process until they are attached. */
    sg_buf shipped;
    /* Of a bundle: a shard for each of its files. Its own source is the first file's, and its range counts
     * the bytes and rows of all. */
    sg_shard_list parts;
    const sg_source **part_sources;
};

/* Whether the rules that read the first shard's records read the other's too, and both are small. */
bool sg_shards_bundle(const sg_shard *first, const sg_shard *other);
/* Takes the parts over and sets them to NULL, unless it fails. */
SG_NODISCARD sg_status sg_bundle_new(sg_shard **parts, size_t n_parts, sg_shard **out, sg_error *err);
/* Replaces runs of the shards from `first` on with bundles of about shard_bytes, if many are small files. */
SG_NODISCARD sg_status sg_bundle_small_files(sg_shard_list *shards, size_t first, uint64_t shard_bytes,
                                             sg_error *err);

/* Appends a shard that shares the source. */
SG_NODISCARD sg_status sg_shard_list_add(sg_shard_list *shards, sg_source *source, const sg_range *range,
                                         sg_error *err);

#endif

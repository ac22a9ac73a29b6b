/* A block costs memory and time for each feature and each node, however few rows it has. So an engine with
 * many small shards joins their rows. These limits also bound what that costs, for the memory estimates. */
#ifndef SG_BOOST_ENGINE_JOIN_LIMITS_H
#define SG_BOOST_ENGINE_JOIN_LIMITS_H

enum {
    SG_SMALL_SHARD_BYTES = 256 << 10,
    SG_MAX_LOOSE_SHARDS = 64, /* So many small ones may stay as they are. */
    SG_MAX_JOINED_SHARDS = 256,
    SG_MAX_JOINED_BYTES = 2 << 20,
};

#endif

/* What training would pass over in silence: options for formats that no file has, and partition folders. */
#ifndef SG_SHARDS_UNUSED_OPTIONS_H
#define SG_SHARDS_UNUSED_OPTIONS_H

#include "data/shards/shard.h"

/* SG_EUSAGE for an option that none of the shards' formats takes. Tables in memory are not judged. */
SG_NODISCARD sg_status sg_refuse_unused_options(const sg_data_options *options, sg_shard *const *shards,
                                                size_t n_shards, sg_error *err);
/* Warns of the first folder such as year=2024, below the given paths, whose files get no such column. */
void sg_warn_of_unused_partition(sg_shard *const *shards, size_t n_shards);

#endif

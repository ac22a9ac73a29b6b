#include "common/reduce/accumulator.h"

#include <inttypes.h>
#include <string.h>

bool sg_accumulator_has_shard(const sg_accumulator *accumulator, uint32_t shard)
{
    return shard / 8 < accumulator->covered.size && (accumulator->covered.data[shard / 8] >> shard % 8 & 1);
}

static sg_status make_room(sg_buf *covered, uint32_t last_shard, sg_error *err)
{
    if (last_shard / 8 < covered->size)
        return SG_OK;
    size_t extra = last_shard / 8 + 1 - covered->size;
    void *added = sg_buf_extend(covered, extra);
    covered->failed = false;
    if (!added)
        return sg_fail_memory(err);
    memset(added, 0, extra);
    return SG_OK;
}

sg_status sg_accumulator_judge(sg_accumulator *accumulator, const sg_update *update,
                               sg_update_outcome *outcome, sg_error *err)
{
    *outcome = SG_UPDATE_STALE;
    if (update->stamp != accumulator->stamp)
        return SG_OK;
    *outcome = SG_UPDATE_REPEATED;
    for (size_t i = 0; i < update->n_shards; i++) {
        if (update->shards[i] >= SG_MAX_SHARDS || (i && update->shards[i] <= update->shards[i - 1]))
            return sg_fail(err, SG_ERANGE, "shard numbers must rise and stay below %d", SG_MAX_SHARDS);
        if (sg_accumulator_has_shard(accumulator, update->shards[i]))
            return SG_OK;
    }
    if (update->n_shards)
        SG_TRY(make_room(&accumulator->covered, update->shards[update->n_shards - 1], err));
    *outcome = SG_UPDATE_APPLIED;
    return SG_OK;
}

sg_status sg_accumulator_add(sg_accumulator *accumulator, const sg_update *update, sg_sink sink,
                             sg_update_outcome *outcome, sg_error *err)
{
    SG_TRY(sg_accumulator_judge(accumulator, update, outcome, err));
    if (*outcome != SG_UPDATE_APPLIED)
        return SG_OK;
    SG_TRY(sink.merge(sink.sum, update->partial, err));
    for (size_t i = 0; i < update->n_shards; i++)
        accumulator->covered.data[update->shards[i] / 8] |= 1U << update->shards[i] % 8;
    accumulator->n_covered += update->n_shards;
    accumulator->n_updates++;
    return SG_OK;
}

sg_status sg_accumulator_flush(sg_accumulator *accumulator, int64_t stamp, int64_t next_stamp, sg_error *err)
{
    if (stamp != accumulator->stamp)
        return sg_fail(err, SG_ESTALE, "the stamp is %" PRId64 ", not %" PRId64, accumulator->stamp, stamp);
    if (next_stamp == stamp)
        return sg_fail(err, SG_ESAMESTAMP, "the next stamp must differ from %" PRId64, stamp);
    accumulator->stamp = next_stamp;
    accumulator->n_updates = accumulator->n_covered = accumulator->covered.size = 0;
    return SG_OK;
}

void sg_accumulator_release(sg_accumulator *accumulator)
{
    sg_buf_release(&accumulator->covered);
}

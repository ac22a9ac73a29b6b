/* Stamps and shard coverage: the rules by which each update counts once. */
#include "common/reduce/accumulator.h"

#include <inttypes.h>
#include <string.h>

static bool has_shard(const sg_accumulator *accumulator, size_t shard)
{
    return shard / 8 < accumulator->covered.size && (accumulator->covered.data[shard / 8] >> shard % 8 & 1);
}

/* The first shard from `shard` on that is, or is not, covered; at most `end`. */
static size_t find_shard(const sg_accumulator *accumulator, size_t shard, size_t end, bool is_covered)
{
    while (shard < end && has_shard(accumulator, shard) != is_covered)
        shard += !is_covered && accumulator->covered.data[shard / 8] == UINT8_MAX ? 8 - shard % 8 : 1;
    return shard < end ? shard : end;
}

size_t sg_accumulator_next_missing(const sg_accumulator *accumulator, size_t shard, size_t n_shards)
{
    return find_shard(accumulator, shard, n_shards, false);
}

bool sg_accumulator_covers(const sg_accumulator *accumulator, size_t n_shards)
{
    return accumulator->n_covered >= n_shards && find_shard(accumulator, 0, n_shards, false) == n_shards;
}

size_t sg_accumulator_name_missing(const sg_accumulator *accumulator, size_t n_shards, sg_buf *text)
{
    enum { MAX_TEXT = 300 };
    size_t n_missing = 0;
    for (size_t first = 0, end; (first = find_shard(accumulator, first, n_shards, false)) < n_shards;
         first = end) {
        end = find_shard(accumulator, first, n_shards, true);
        if (text->size <= MAX_TEXT) {
            sg_buf_printf(text, "%s%zu", n_missing ? ", " : "", first);
            if (end - first > 1)
                sg_buf_printf(text, "-%zu", end - 1);
            if (text->size > MAX_TEXT)
                sg_buf_printf(text, ", ...");
        }
        n_missing += end - first;
    }
    return n_missing;
}

void sg_accumulator_write_shards(const sg_accumulator *accumulator, sg_buf *out)
{
    for (uint32_t shard = 0; shard < 8 * accumulator->covered.size; shard++)
        if (has_shard(accumulator, shard))
            sg_buf_put(out, &shard, sizeof shard);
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
        if (has_shard(accumulator, update->shards[i]))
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
    if (sink.merge)
        SG_TRY(sink.merge(sink.sum, update->partial, err));
    for (size_t i = 0; i < update->n_shards; i++)
        accumulator->covered.data[update->shards[i] / 8] |= 1U << update->shards[i] % 8;
    accumulator->n_covered += update->n_shards;
    accumulator->n_updates++;
    return SG_OK;
}

sg_status sg_accumulator_check_flush(const sg_accumulator *accumulator, int64_t stamp, int64_t next_stamp,
                                     sg_error *err)
{
    if (stamp != accumulator->stamp)
        return sg_fail(err, SG_ESTALE, "the stamp is %" PRId64 ", not %" PRId64, accumulator->stamp, stamp);
    if (next_stamp == stamp)
        return sg_fail(err, SG_ESAMESTAMP, "the next stamp must differ from %" PRId64, stamp);
    return SG_OK;
}

sg_status sg_accumulator_flush(sg_accumulator *accumulator, int64_t stamp, int64_t next_stamp, sg_error *err)
{
    SG_TRY(sg_accumulator_check_flush(accumulator, stamp, next_stamp, err));
    accumulator->stamp = next_stamp;
    accumulator->n_updates = accumulator->n_covered = accumulator->covered.size = 0;
    return SG_OK;
}

void sg_accumulator_release(sg_accumulator *accumulator)
{
    sg_buf_release(&accumulator->covered);
}

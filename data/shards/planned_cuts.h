/* Cutting a file from ranges that other processes measure side by side.
 *
 * Each cut depends on where the range before it ended, so the plan guesses those ends from a few bytes. A
 * range whose start was guessed wrong, or that nobody measured, is measured here. The shards are those of one
 * pass through the file. */
#ifndef SG_DATA_SHARDS_PLANNED_CUTS_H
#define SG_DATA_SHARDS_PLANNED_CUTS_H

#include "data/shards/measure_range.h"

/* Starts as {0}; free `items`. */
typedef struct {
    sg_planned_range *items;
    size_t count, capacity;
} sg_cut_plan;

/* A plain file is cut into so many ranges. With n_left of them to go, the one that begins `at` is cut here.
 */
static inline uint64_t sg_n_cuts(const sg_source *source, uint64_t shard_bytes)
{
    return SG_MAX(SG_CEIL_DIV(source->size - SG_MIN(source->layout.data_start, source->size), shard_bytes),
                  1U);
}

static inline uint64_t sg_next_cut(const sg_source *source, uint64_t at, uint64_t n_left)
{
    return n_left > 1 ? at + (source->size - SG_MIN(at, source->size)) / n_left : UINT64_MAX;
}

/* For a probed file without queries. Leaves the plan empty if the file needs one pass from its start. */
SG_NODISCARD sg_status sg_plan_cuts(const sg_source *source, uint64_t shard_bytes, sg_cut_plan *plan,
                                    sg_error *err);
/* Appends the file's shards to an empty list. Leaves that empty if the file needs one pass after all. */
SG_NODISCARD sg_status sg_follow_cut_plan(sg_source *source, const sg_cut_plan *plan, sg_shard_list *shards,
                                          sg_error *err);

#endif

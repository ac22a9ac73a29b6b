/* A snapshot of a keyed sum, which is filled a little at a time while adds go on. An add first hands it those
 * of its slots that it has not taken yet. So it gets each slot once, as it was at the start. The order does
 * not matter, since it is sorted when it is written. */
#include <stdlib.h>
#include <utlist.h>

#include "common/stats/keyed.h"

/* What a look at a slot costs, in bytes of copying. */
enum { PROBE_BYTES = 128, FILTER_BYTES = 64 };

typedef struct sg_filling {
    struct sg_filling *prev, *next;
    sg_keyed *source, *copy;
    sg_key_filter filter;
    size_t n_slots; /* Of the source, at the start. */
    /* It looks up each key that the filter allows, if those are fewer than the slots. Else it scans. */
    bool probes;
    size_t n_steps, n_steps_done;
    uint64_t *is_taken; /* A bit for each slot. */
    sg_pool pool;
} filling;

static size_t span_of(sg_id_range range)
{
    return (size_t)(range.max - range.min) + 1;
}

static size_t count_partitions(const filling *self)
{
    const sg_id_set *listed = &self->filter.partitions;
    return listed->is_listed ? listed->count : span_of(self->copy->traits.ranges[SG_PARTITION]);
}

static void plan(filling *self)
{
    self->n_steps = self->n_slots;
    if (!self->n_slots || !self->filter.features.is_listed)
        return;
    double n_keys = (double)count_partitions(self) * (double)self->filter.features.count *
                    (double)span_of(self->copy->traits.ranges[SG_DIMENSION]);
    if ((self->probes = n_keys < (double)self->n_slots))
        self->n_steps = (size_t)n_keys;
}

void *sg_keyed_snapshot(void *sum, const sg_key_filter *filter)
{
    sg_keyed *source = sum, *copy = malloc(sizeof *copy);
    filling *self = copy ? malloc(sizeof *self) : NULL;
    if (!self) {
        free(copy);
        return NULL;
    }
    *copy =
        (sg_keyed){1, source->scale, source->traits, .table = {source->table.slot_bytes}, .filling = self};
    *self = (filling){.source = source, .copy = copy, .filter = *filter, .n_slots = source->table.count};
    source->n_refs++;
    DL_APPEND(source->fillings, self);
    plan(self);
    copy->table.slots = sg_pool_alloc(&copy->table.slot_memory, self->n_steps, copy->table.slot_bytes);
    if (copy->table.slots && SG_POOL_NEW(&self->pool, self->is_taken, SG_CEIL_DIV(self->n_slots, 64)))
        return copy;
    sg_keyed_unref(copy);
    return NULL;
}

void sg_keyed_stop_filling(sg_keyed *snapshot)
{
    filling *self = snapshot->filling;
    snapshot->filling = NULL;
    DL_DELETE(self->source->fillings, self);
    sg_keyed_unref(self->source);
    sg_pool_release(&self->pool);
    free(self);
}

static inline void take(filling *self, size_t slot, bool must_filter)
{
    uint64_t bit = (uint64_t)1 << slot % 64;
    if (slot >= self->n_slots || self->is_taken[slot / 64] & bit)
        return;
    self->is_taken[slot / 64] |= bit;
    const sg_slot_key *key = sg_slot_at(&self->source->table, slot);
    sg_slots *table = &self->copy->table;
    if (!must_filter || sg_key_filter_passes(&self->filter, key->partition, key->feature))
        memcpy(sg_slot_at(table, table->count++), key, table->slot_bytes);
}

void sg_keyed_save_slots(const sg_keyed *sum, const uint32_t *slots, size_t count)
{
    for (filling *self = sum->fillings; self; self = self->next)
        for (size_t i = 0; i < count; i++)
            take(self, slots[i], sg_key_filter_is_set(&self->filter));
}

static void probe(filling *self, size_t first, size_t end)
{
    const sg_key_filter *filter = &self->filter;
    const sg_id_range *ranges = self->copy->traits.ranges;
    while (first < end) {
        size_t group = first / filter->features.count, at = first % filter->features.count;
        size_t count = SG_MIN(SG_MIN(end - first, filter->features.count - at), SG_SLOT_BLOCK);
        size_t place = group / span_of(ranges[SG_DIMENSION]);
        int64_t partition = filter->partitions.is_listed ? sg_id_set_at(&filter->partitions, place)
                                                         : ranges[SG_PARTITION].min + (int64_t)place;
        int64_t dimension = ranges[SG_DIMENSION].min + (int64_t)(group % span_of(ranges[SG_DIMENSION]));
        first += count;
        if (partition != (int32_t)partition)
            continue;
        sg_slot_key keys[SG_SLOT_BLOCK];
        uint32_t found[SG_SLOT_BLOCK];
        for (size_t i = 0; i < count; i++)
            keys[i] = (sg_slot_key){(int32_t)partition, (int32_t)dimension,
                                    sg_id_set_at(&filter->features, at + i)};
        sg_slots_look_up(&self->source->table, keys, count, found);
        for (size_t i = 0; i < count; i++)
            take(self, found[i], false);
    }
}

bool sg_keyed_fill_snapshot(void *snapshot, size_t *allowance_bytes)
{
    filling *self = ((sg_keyed *)snapshot)->filling;
    bool must_filter = sg_key_filter_is_set(&self->filter);
    size_t step_bytes = self->copy->table.slot_bytes + (self->probes  ? PROBE_BYTES
                                                        : must_filter ? FILTER_BYTES
                                                                      : 0);
    size_t first = self->n_steps_done;
    size_t count = SG_MIN(self->n_steps - first, *allowance_bytes / step_bytes + (*allowance_bytes > 0));
    if (self->probes)
        probe(self, first, first + count);
    else
        for (size_t slot = first; slot < first + count; slot++)
            take(self, slot, must_filter);
    *allowance_bytes -= SG_MIN(*allowance_bytes, count * step_bytes);
    if ((self->n_steps_done += count) < self->n_steps)
        return false;
    sg_keyed_stop_filling(snapshot);
    return true;
}

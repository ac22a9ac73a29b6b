/* An entry's generations: opening one, merging into it, and flushing it into the history. */
#include "coordinator/stats/entry.h"

#include <assert.h>
#include <stdio.h>

const char *sg_item_label(const sg_item *item, char label[SG_LABEL_SIZE])
{
    const char *container = item->container.size ? (const char *)item->container.data : "";
    const char *name = item->name.size ? (const char *)item->name.data : "*";
    snprintf(label, SG_LABEL_SIZE, "%s '%.*s%s%.*s'",
             item->kind != SG_KIND_ANY ? sg_sum_types[item->kind]->noun : "entry", (int)item->container.size,
             container, item->container.size ? "/" : "", (int)SG_MAX(item->name.size, 1), name);
    return label;
}

void sg_item_key(const sg_item *item, sg_buf *key)
{
    sg_buf_put(key, item->container.data, item->container.size);
    sg_buf_put(key, "", 1);
    sg_buf_put(key, item->name.data, item->name.size);
    sg_buf_put(key, (uint8_t[]){0, (uint8_t)item->kind}, 2);
}

sg_status sg_entry_new(const sg_item *item, uint64_t seed, sg_entry **out, sg_error *err)
{
    if (item->kind == SG_KIND_ANY || !item->name.size)
        return sg_fail(err, SG_EINVAL, "a kind and a name are needed");
    size_t max_flushed = item->kind == SG_KIND_PARAM ? 1 : item->history;
    if (max_flushed < 1 || max_flushed > SG_MAX_HISTORY)
        return sg_fail(err, SG_ELIMIT, "the history keeps 1 to %d summaries", SG_MAX_HISTORY);
    sg_entry *entry = *out = malloc(sizeof *entry);
    if (!entry)
        return sg_fail_memory(err);
    *entry = (sg_entry){
        .kind = item->kind, .type = sg_sum_types[item->kind], .seed = seed, .max_flushed = max_flushed};
    sg_item_key(item, &entry->key);
    sg_buf_put(&entry->config, item->config.data, item->config.size);
    entry->history = calloc(max_flushed, sizeof *entry->history);
    bool has_memory = !entry->key.failed && !entry->config.failed && entry->history;
    SG_TRY(SG_KEEP_IF_OK(sg_memory_status(has_memory, err), out, sg_entry_free));
    entry->container = (const char *)entry->key.data;
    entry->name = entry->container + item->container.size + 1;
    return SG_OK;
}

/* All but the history's summaries, which replies may share. */
static void free_rest(void *object)
{
    sg_entry *entry = object;
    sg_generation_release(entry, &entry->generation);
    sg_buf_release(&entry->key);
    sg_buf_release(&entry->config);
    sg_buf_release(&entry->log.pending);
    free(entry->history);
    free(entry);
}

void sg_entry_discard(sg_entry *entry, sg_trash *trash)
{
    for (size_t i = 0; i < entry->n_flushed; i++)
        sg_report_discard(entry->history[i].summary, trash);
    sg_embedding_discard(entry->embedding, trash);
    sg_trash_add(trash, free_rest, entry, entry->counted_bytes);
}

void sg_entry_free(sg_entry *entry)
{
    sg_entry_discard(entry, NULL);
}

size_t sg_entry_memory(const sg_entry *entry)
{
    const sg_generation *generation = &entry->generation;
    return sizeof *entry + entry->key.size + entry->config.size + entry->max_flushed * sizeof(sg_flushed) +
           entry->history_bytes + generation->accumulator.covered.capacity + generation->boundaries.size +
           generation->leases.count * sizeof(sg_shard_lease) +
           (entry->embedding ? sg_embedding_memory(entry->embedding) : 0) +
           (generation->sum ? entry->type->size(generation->sum).memory_bytes : 0);
}

sg_item sg_entry_describe(const sg_entry *entry)
{
    return (sg_item){entry->kind, .history = entry->max_flushed,
                     .container = sg_bytes_of_text(entry->container), .name = sg_bytes_of_text(entry->name),
                     .config = sg_buf_bytes(&entry->config)};
}

sg_status sg_entry_blame(const sg_entry *entry, sg_status status, sg_error *err)
{
    if (status == SG_OK)
        return SG_OK;
    char label[SG_LABEL_SIZE];
    sg_item item = sg_entry_describe(entry);
    return sg_error_wrap(err, status, "%s", sg_item_label(&item, label));
}

size_t sg_entry_begin_item(const sg_entry *entry, sg_item header, sg_buf *out)
{
    const sg_generation *generation = &entry->generation;
    SG_SCOPED(sg_buf) shards = {0};
    sg_accumulator_write_shards(&generation->accumulator, &shards);
    header.stamp = generation->accumulator.stamp;
    header.n_updates = generation->accumulator.n_updates;
    header.shards = sg_buf_bytes(&shards);
    if (entry->type->compact && entry->type->size(generation->sum).is_merged_early)
        header.flags |= SG_ITEM_MERGED_EARLY;
    if (generation->has_boundaries && !(header.flags & SG_ITEM_HAS_BOUNDARIES)) {
        header.flags |= SG_ITEM_HAS_BOUNDARIES;
        header.boundaries = sg_buf_bytes(&generation->boundaries);
    }
    out->failed |= shards.failed;
    return sg_item_begin(&header, out);
}

sg_status sg_update_of(const sg_item *item, sg_pool *pool, sg_update *out, sg_error *err)
{
    *out = (sg_update){item->stamp, NULL, item->shards.size / sizeof(uint32_t), item->data};
    if (out->n_shards &&
        !(out->shards = sg_pool_copy(pool, item->shards.data, out->n_shards, sizeof(uint32_t))))
        return sg_fail_memory(err);
    return SG_OK;
}

static sg_status merge_into(const sg_entry *entry, sg_generation *generation, const sg_update *update,
                            sg_error *err)
{
    sg_update_outcome outcome;
    sg_sink sink = {update->partial.size ? entry->type->merge : NULL, generation->sum};
    return sg_accumulator_add(&generation->accumulator, update, sink, &outcome, err);
}

sg_status sg_entry_merge(sg_entry *entry, const sg_update *update, sg_error *err)
{
    return merge_into(entry, &entry->generation, update, err);
}

sg_status sg_generation_open(const sg_entry *entry, const sg_item *item, sg_budget budget, sg_generation *out,
                             sg_error *err)
{
    *out = (sg_generation){{item->stamp}};
    SG_TRY(entry->type->create(sg_buf_bytes(&entry->config), entry->seed, &out->sum, err));
    if (item->flags & SG_ITEM_HAS_BOUNDARIES && entry->type->write_boundaries) {
        out->has_boundaries = true;
        SG_TRY(sg_budget_check(budget, item->boundaries.size, err));
        sg_buf_put(&out->boundaries, item->boundaries.data, item->boundaries.size);
        SG_TRY(sg_buf_status(&out->boundaries, err));
    }
    budget.owner = item->owner;
    if (item->data.size || entry->kind == SG_KIND_PARAM)
        SG_TRY(entry->type->prepare(out->sum, item->data, budget, err));
    SG_SCOPED(sg_pool) pool = {0};
    sg_update update;
    SG_TRY(sg_update_of(item, &pool, &update, err));
    SG_TRY(merge_into(entry, out, &update, err));
    out->accumulator.n_updates = item->n_updates;
    return SG_OK;
}

void sg_generation_release(const sg_entry *entry, sg_generation *generation)
{
    if (generation->sum)
        entry->type->destroy(generation->sum);
    sg_accumulator_release(&generation->accumulator);
    sg_buf_release(&generation->boundaries);
    free(generation->leases.by_shard);
    *generation = (sg_generation){0};
}

void sg_entry_set_generation(sg_entry *entry, sg_generation *generation, sg_trash *trash)
{
    void *sum = entry->generation.sum;
    if (sum)
        sg_trash_add(trash, entry->type->destroy, sum, entry->type->size(sum).memory_bytes);
    entry->generation.sum = NULL;
    sg_generation_release(entry, &entry->generation);
    entry->generation = *generation;
    *generation = (sg_generation){0};
}

sg_status sg_entry_prepare_flush(const sg_entry *entry, bool keeps_boundaries, bool defers,
                                 sg_flushed *flushed, sg_generation *next, sg_error *err)
{
    const sg_generation *generation = &entry->generation;
    SG_TRY(sg_accumulator_check_flush(&generation->accumulator, flushed->stamp, flushed->next_stamp, err));
    if (entry->embedding)
        SG_TRY(sg_embedding_prepare(entry->embedding, err));
    SG_TRY(
        sg_generation_open(entry, &(sg_item){.stamp = flushed->next_stamp}, SG_UNLIMITED_BUDGET, next, err));
    bool makes_boundaries = entry->type->write_boundaries && !keeps_boundaries;
    next->has_boundaries = makes_boundaries || generation->has_boundaries;
    if (makes_boundaries)
        entry->type->write_boundaries(generation->sum, &next->boundaries);
    else
        sg_buf_put(&next->boundaries, generation->boundaries.data, generation->boundaries.size);
    SG_TRY(sg_buf_status(&next->boundaries, err));

    sg_item header = sg_entry_describe(entry);
    header.flags = SG_ITEM_IS_FLUSHED | (next->has_boundaries ? SG_ITEM_HAS_BOUNDARIES : 0);
    header.next_stamp = flushed->next_stamp;
    header.boundaries = sg_buf_bytes(&next->boundaries);
    header.n_slots = entry->type->size(generation->sum).n_slots;
    sg_buf summary = {0};
    sg_entry_begin_item(entry, header, &summary);
    return sg_report_new(&summary, entry->type, generation->sum, defers, &flushed->summary, err);
}

void sg_entry_flush(sg_entry *entry, sg_flushed *flushed, sg_generation *next, sg_trash *trash)
{
    assert(flushed->stamp == entry->generation.accumulator.stamp &&
           flushed->next_stamp == next->accumulator.stamp);
    if (entry->n_flushed == entry->max_flushed) {
        sg_report_discard(entry->history[0].summary, trash);
        memmove(entry->history, entry->history + 1, --entry->n_flushed * sizeof *entry->history);
    }
    if (entry->embedding) {
        sg_embedding_apply(entry->embedding, entry->generation.sum, flushed->summary);
        entry->generation.sum = NULL;
    } else if (!flushed->summary->bytes) {
        flushed->summary->sum = entry->generation.sum;
        entry->generation.sum = NULL;
    }
    entry->history[entry->n_flushed++] = *flushed;
    flushed->summary = NULL;
    entry->history_bytes = 0;
    for (size_t i = 0; i < entry->n_flushed; i++)
        entry->history_bytes += sg_report_size(entry->history[i].summary);
    sg_entry_set_generation(entry, next, trash);
}

const sg_flushed *sg_entry_find_flushed(const sg_entry *entry, int64_t stamp)
{
    for (size_t i = entry->n_flushed; i--;)
        if (entry->history[i].stamp == stamp)
            return &entry->history[i];
    return NULL;
}

bool sg_entry_is_past(const sg_entry *entry, int64_t stamp)
{
    int64_t current = entry->generation.accumulator.stamp;
    return current > stamp || (current != stamp && sg_entry_find_flushed(entry, stamp));
}

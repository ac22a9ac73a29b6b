/* Create, flush, restore and reset, which give entries a new generation; and delete and limit. A request
 * changes all of its entries or none, so it first prepares each change, doing all that can fail, and then
 * applies them. */
#include <inttypes.h>
#include <statgrove/client.h>

#include "coordinator/stats/embedding_log.h"
#include "coordinator/stats/operations.h"

typedef struct {
    sg_entry *entry;
    bool is_new;
    sg_staged_item *staged; /* If its contents are in the store already. */
    sg_generation generation;
    sg_embedding_put put; /* If it has bytes, they are the new rows. */
    sg_flushed flushed;   /* If it has a summary, the change is a flush. */
} change;

typedef struct {
    sg_stats_request *request;
    change *changes;
    size_t count, capacity;
    size_t prepared_bytes;
} transaction;

static sg_status add_change(transaction *self, sg_entry *entry, change **out, sg_error *err)
{
    if (!SG_GROW(self->changes, self->capacity, self->count + 1))
        return sg_fail_memory(err);
    *out = &self->changes[self->count++];
    **out = (change){entry};
    return SG_OK;
}

static size_t sum_bytes(const sg_entry *entry, const sg_generation *generation)
{
    return generation->sum ? entry->type->size(generation->sum).memory_bytes : 0;
}

/* Prepares to give an entry these contents. With `entry` NULL, makes one as they describe it. */
static sg_status prepare_contents(transaction *self, sg_entry *entry, const sg_item *contents, sg_error *err)
{
    sg_registry *registry = self->request->registry;
    change *next;
    SG_TRY(add_change(self, entry, &next, err));
    if (!entry) {
        if (HASH_COUNT(registry->entries) >= registry->max_entries)
            return sg_fail(err, SG_ELIMIT,
                           "there are %zu names already; delete some, or raise --stats-max-entries",
                           registry->max_entries);
        SG_TRY(sg_registry_insert(registry, contents, &next->entry, err));
        next->is_new = true;
        entry = next->entry;
    }
    entry->mark = registry->last_mark;
    sg_staged_item *staged =
        self->request->staged ? &self->request->staged[contents - self->request->items] : NULL;
    next->staged = staged && staged->parts.id ? staged : NULL;
    sg_budget budget = sg_registry_budget_after(registry, entry, self->prepared_bytes);
    budget.spare_bytes += sum_bytes(entry, &entry->generation);
    sg_item rest = *contents;
    if (entry->embedding && (rest.data.size || !next->is_new))
        SG_TRY(sg_entry_blame(entry, sg_embedding_prepare_put(entry, &rest, &budget, &next->put, err), err));
    SG_TRY(sg_entry_blame(entry, sg_generation_open(entry, &rest, budget, &next->generation, err), err));
    size_t bytes = sum_bytes(entry, &next->generation);
    size_t added_bytes = next->put.added_bytes + bytes - SG_MIN(bytes, sum_bytes(entry, &entry->generation));
    self->prepared_bytes += added_bytes;
    entry->owner->prepared_bytes += added_bytes;
    return sg_entry_blame(entry, sg_budget_check(budget, bytes, err), err);
}

void sg_stats_flush(sg_stats_request *request, sg_entry *entry, sg_flushed *flushed, sg_generation *next)
{
    sg_stats_journal_flushing(request->journal, entry, flushed, request->body.keeps_boundaries);
    sg_entry_flush(entry, flushed, next, &request->registry->trash);
    request->counters->n_flushes++;
}

static void apply(sg_stats_request *request, change *next)
{
    if (next->flushed.summary) {
        sg_stats_flush(request, next->entry, &next->flushed, &next->generation);
    } else {
        sg_entry_set_generation(next->entry, &next->generation, &request->registry->trash);
        if (next->staged)
            sg_stats_journal_adopt(request->journal, next->entry, next->staged);
        else
            (next->is_new ? sg_stats_journal_created : sg_stats_journal_replaced)(request->journal,
                                                                                  next->entry);
    }
    if (next->put.bytes.size) {
        sg_embedding_log_put(request->journal, next->entry, next->put.bytes, next->put.owner);
        sg_embedding_replace(next->entry->embedding, &next->put.saved, next->put.owner);
    }
    sg_registry_recount(request->registry, next->entry);
}

static void roll_back(sg_stats_request *request, change *next)
{
    if (!next->entry)
        return;
    sg_generation_release(next->entry, &next->generation);
    sg_report_unref(next->flushed.summary);
    if (next->is_new)
        sg_registry_remove(request->registry, next->entry);
}

static sg_status run(sg_stats_request *request, sg_status (*prepare)(transaction *, sg_error *),
                     sg_error *err)
{
    transaction self = {request};
    request->registry->last_mark++;
    sg_status rc = prepare(&self, err);
    for (size_t i = 0; i < self.count; i++)
        if (self.changes[i].entry)
            self.changes[i].entry->owner->prepared_bytes = 0;
    for (size_t i = 0; i < self.count; i++)
        (rc == SG_OK ? apply : roll_back)(request, &self.changes[i]);
    free(self.changes);
    return rc;
}

/* The stamp is no setting, as it moves. A history of 0 leaves that open. */
static sg_status check_same_settings(const sg_entry *entry, const sg_item *item, sg_error *err)
{
    if (item->history && item->history != entry->max_flushed)
        return sg_fail(err, SG_EINVAL, "it exists with a history of %zu, not %" PRIu64 "; delete it first",
                       entry->max_flushed, item->history);
    if (!entry->type->describe || sg_bytes_compare(item->config, sg_buf_bytes(&entry->config)) == 0)
        return SG_OK;
    void *wanted;
    SG_TRY(entry->type->create(item->config, entry->seed, &wanted, err));
    SG_SCOPED(sg_buf) text = {0};
    entry->type->describe(entry->generation.sum, &text);
    sg_buf_printf(&text, "; not ");
    entry->type->describe(wanted, &text);
    entry->type->destroy(wanted);
    return text.failed ? sg_fail_memory(err)
                       : sg_fail(err, SG_EINVAL, "it exists with other settings (%s); delete it first",
                                 (const char *)text.data);
}

/* The result is the number of entries that were there already, unless that is 0. */
static sg_status prepare_creates(transaction *self, sg_error *err)
{
    sg_stats_request *request = self->request;
    size_t n_existing = 0;
    for (size_t at = 0; at < request->n_items; at++) {
        sg_item *item = &request->items[at];
        sg_entry *entry;
        SG_TRY(sg_registry_look_up(request->registry, item, &entry, err));
        n_existing += entry != NULL;
        if (!entry && !item->history)
            item->history = SG_DEFAULT_HISTORY;
        SG_TRY(entry ? sg_entry_blame(entry, check_same_settings(entry, item, err), err)
                     : prepare_contents(self, NULL, item, err));
    }
    if (n_existing)
        sg_buf_uint(&request->result, n_existing);
    return sg_buf_status(&request->result, err);
}

sg_status sg_serve_create(sg_stats_request *request, sg_error *err)
{
    return run(request, prepare_creates, err);
}

/* A chief that restarts and puts its first model again would wipe the one that it has trained. */
static sg_status check_not_earlier(const sg_entry *param, int64_t stamp, sg_error *err)
{
    int64_t current = param->generation.accumulator.stamp;
    if (stamp >= current)
        return SG_OK;
    return sg_fail(err, SG_ESTALE, "its stamp is %" PRId64 ", past %" PRId64 "; to go back, ask for a rewind",
                   current, stamp);
}

static sg_status check_condition(const sg_entry *entry, const sg_item *item, sg_error *err)
{
    int64_t current = entry->generation.accumulator.stamp;
    if (item->flags & SG_ITEM_IF_ABSENT)
        return sg_fail(err, SG_ESTALE, "it exists already, with the stamp %" PRId64, current);
    if (item->flags & SG_ITEM_IF_STAMP && current != item->expected_stamp)
        return sg_fail(err, SG_ESTALE, "its stamp is %" PRId64 ", not %" PRId64, current,
                       item->expected_stamp);
    return SG_OK;
}

/* A put that made a second entry would hide the one that it was meant for. */
static sg_status check_not_dense(sg_registry *registry, const sg_item *item, sg_error *err)
{
    sg_entry *dense;
    SG_TRY(sg_registry_look_up(
        registry, &(sg_item){SG_KIND_DENSE, .container = item->container, .name = item->name}, &dense, err));
    return dense
               ? sg_entry_blame(dense, sg_fail(err, SG_ETYPE, "a plain parameter cannot have its name"), err)
               : SG_OK;
}

/* A parameter need not exist beforehand. */
static sg_status prepare_restore(transaction *self, const sg_item *item, sg_error *err)
{
    sg_registry *registry = self->request->registry;
    sg_entry *entry;
    bool may_be_new = item->kind == SG_KIND_PARAM && !(item->flags & SG_ITEM_IF_STAMP);
    SG_TRY((may_be_new ? sg_registry_look_up : sg_registry_get)(registry, item, &entry, err));
    if (entry)
        SG_TRY(sg_entry_blame(entry, check_condition(entry, item, err), err));
    if (entry && entry->mark == registry->last_mark)
        return sg_entry_blame(entry, sg_fail(err, SG_EINVAL, "it is named twice"), err);
    if (!entry)
        SG_TRY(check_not_dense(registry, item, err));
    if (entry && (entry->kind == SG_KIND_PARAM || entry->embedding) && !self->request->body.may_rewind)
        SG_TRY(sg_entry_blame(entry, check_not_earlier(entry, item->stamp, err), err));
    return prepare_contents(self, entry, item, err);
}

static sg_status prepare_restores(transaction *self, sg_error *err)
{
    for (size_t i = 0; i < self->request->n_items; i++)
        SG_TRY(prepare_restore(self, &self->request->items[i], err));
    return SG_OK;
}

sg_status sg_serve_restore(sg_stats_request *request, sg_error *err)
{
    SG_TRY(run(request, prepare_restores, err));
    for (size_t i = 0; i < request->n_items; i++) { /* Its shards may be all that this entry waits for. */
        sg_entry *entry;
        SG_TRY(sg_registry_look_up(request->registry, &request->items[i], &entry, err));
        if (entry && entry->embedding)
            SG_TRY(sg_embedding_flush_if_due(request, entry, err));
    }
    return SG_OK;
}

static sg_status prepare_resets(transaction *self, sg_error *err)
{
    sg_stats_request *request = self->request;
    for (size_t i = 0; i < request->n_items; i++)
        if (request->items[i].kind == SG_KIND_PARAM)
            return sg_fail(err, SG_ETYPE, "a parameter cannot be reset; put another value");
    SG_TRY(sg_stats_select(request, SG_SELECT_NO_PARAMS, err));
    for (size_t i = 0; i < request->selection.count; i++) {
        sg_entry *entry = request->selection.choices[i].entry;
        sg_item empty = {.flags = entry->generation.has_boundaries ? SG_ITEM_HAS_BOUNDARIES : 0,
                         .stamp = entry->generation.accumulator.stamp,
                         .boundaries = sg_buf_bytes(&entry->generation.boundaries)};
        change *next;
        SG_TRY(add_change(self, entry, &next, err));
        SG_TRY(sg_generation_open(entry, &empty, SG_UNLIMITED_BUDGET, &next->generation, err));
    }
    return SG_OK;
}

sg_status sg_serve_reset(sg_stats_request *request, sg_error *err)
{
    return run(request, prepare_resets, err);
}

static sg_status check_flush(const struct sg_choice *choice, sg_error *err)
{
    const sg_item *item = choice->item;
    const sg_accumulator *accumulator = &choice->entry->generation.accumulator;
    int64_t current = accumulator->stamp;
    if (current != item->stamp && sg_entry_find_flushed(choice->entry, item->stamp))
        return sg_fail(err, SG_ESTALE,
                       "the stamp is %" PRId64 "; %" PRId64 " was flushed, and is in the history", current,
                       item->stamp);
    SG_TRY(sg_accumulator_check_flush(accumulator, item->stamp, item->next_stamp, err));
    if (item->flags & SG_ITEM_IF_UPDATES && accumulator->n_updates != item->n_updates)
        return sg_fail(err, SG_ESTALE, "it has %" PRIu64 " updates now, not %" PRIu64 "; read it again",
                       accumulator->n_updates, item->n_updates);
    return SG_OK;
}

static sg_status prepare_flushes(transaction *self, sg_error *err)
{
    sg_stats_request *request = self->request;
    const struct sg_choice *first = request->selection.choices, *end = first + request->selection.count;
    for (const struct sg_choice *choice = first; choice < end; choice++)
        SG_TRY(sg_entry_blame(choice->entry, check_flush(choice, err), err));
    for (size_t i = 0; i < request->n_items; i++)
        if (request->items[i].kind == SG_KIND_PARAM)
            SG_TRY(prepare_restore(self, &request->items[i], err));
    for (const struct sg_choice *choice = first; choice < end; choice++) {
        change *next;
        SG_TRY(add_change(self, choice->entry, &next, err));
        next->flushed = (sg_flushed){choice->item->stamp, choice->item->next_stamp, request->id};
        SG_TRY(sg_entry_prepare_flush(choice->entry, request->body.keeps_boundaries,
                                      sg_stats_defers(request, choice->entry), &next->flushed,
                                      &next->generation, err));
    }
    return SG_OK;
}

static bool has_happened(const sg_stats_request *request)
{
    for (size_t i = 0; i < request->selection.count; i++) {
        const struct sg_choice *choice = &request->selection.choices[i];
        if (choice->entry->generation.accumulator.stamp == choice->item->stamp ||
            !sg_stats_find_flush(request, choice))
            return false;
    }
    return true;
}

/* The result is 1 if it had happened before, and otherwise empty. */
sg_status sg_serve_flush(sg_stats_request *request, sg_error *err)
{
    SG_TRY(sg_stats_select(request, SG_SELECT_NO_PARAMS, err));
    if (!request->selection.count)
        return sg_fail(err, SG_EINVAL, "a flush must name an accumulator");
    if (!request->body.may_repeat || !has_happened(request))
        return run(request, prepare_flushes, err);
    sg_buf_uint(&request->result, 1);
    return sg_buf_status(&request->result, err);
}

/* The result is the number of entries that went. An empty container is no error. */
sg_status sg_serve_delete(sg_stats_request *request, sg_error *err)
{
    bool has_name = false;
    for (size_t i = 0; i < request->n_items; i++) {
        if (request->items[i].flags & SG_ITEM_ANY_CONTAINER)
            return sg_fail(err, SG_EINVAL, "a delete must name its container");
        has_name |= request->items[i].name.size > 0;
    }
    SG_TRY(sg_stats_select(request, has_name ? 0 : SG_SELECT_MAY_BE_NONE, err));
    sg_buf_uint(&request->result, request->selection.count);
    SG_TRY(sg_buf_status(&request->result, err));
    for (size_t i = 0; i < request->selection.count; i++) {
        sg_stats_journal_deleting(request->journal, request->selection.choices[i].entry);
        sg_registry_remove(request->registry, request->selection.choices[i].entry);
    }
    return SG_OK;
}

sg_status sg_serve_limit(sg_stats_request *request, sg_error *err)
{
    sg_registry *registry = request->registry;
    if (request->n_items != 1 || request->items->name.size)
        return sg_fail(err, SG_EINVAL, "a limit is for one container");
    const sg_container *container = sg_containers_find(&registry->containers, request->items->container);
    if (request->body.limit_bytes && !(container && container->limit_bytes) &&
        registry->containers.n_limited >= registry->max_entries)
        return sg_fail(err, SG_ELIMIT,
                       "%zu containers have a limit; remove some, or raise --stats-max-entries",
                       registry->max_entries);
    return sg_containers_limit(&registry->containers, request->items->container, request->body.limit_bytes,
                               request->journal->is_off ? NULL : &request->journal->changes, err);
}

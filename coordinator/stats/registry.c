/* Finds entries by name or pattern, and counts their memory. */
#include "coordinator/stats/registry.h"

#include <assert.h>

#include "common/base/hash.h"
#include "common/base/search.h"

enum { MAX_PATTERNS = 16 }; /* In a request; each looks at every entry. */
enum { MAX_SHOWN = 100 };

void sg_registry_release(sg_registry *registry)
{
    SG_TABLE_FREE(registry->entries, sg_entry_free);
    sg_embeddings_release(&registry->embeddings);
    sg_containers_release(&registry->containers);
    sg_trash_release(&registry->trash);
    sg_buf_release(&registry->key);
}

sg_status sg_item_check_names(const sg_item *item, sg_error *err)
{
    SG_TRY(sg_name_check(item->container, "container's name", err));
    return sg_name_check(item->name, "name", err);
}

static unsigned hash_of(const sg_registry *registry, const sg_buf *key)
{
    return (unsigned)sg_hash(registry->seed, sg_buf_bytes(key));
}

sg_status sg_registry_look_up(sg_registry *registry, const sg_item *item, sg_entry **out, sg_error *err)
{
    sg_buf *key = &registry->key;
    key->size = 0;
    key->failed = false;
    sg_item_key(item, key);
    SG_TRY(sg_buf_status(key, err));
    unsigned hash = hash_of(registry, key);
    HASH_FIND_BYHASHVALUE(hh, registry->entries, key->data, key->size, hash, *out);
    return SG_OK;
}

sg_status sg_registry_fail_not_found(sg_registry *registry, const sg_item *item, sg_error *err)
{
    char label[SG_LABEL_SIZE];
    sg_item other = *item;
    sg_entry *namesake = NULL;
    for (other.kind = 0; other.kind < SG_KIND_END && !namesake; other.kind++)
        SG_TRY(sg_registry_look_up(registry, &other, &namesake, err));
    return sg_fail(err, SG_ENOTFOUND, "there is no %s%s%s", sg_item_label(item, label),
                   namesake ? "; that name has a " : "", namesake ? namesake->type->noun : "");
}

sg_status sg_registry_get(sg_registry *registry, const sg_item *item, sg_entry **out, sg_error *err)
{
    SG_TRY(sg_registry_look_up(registry, item, out, err));
    return *out ? SG_OK : sg_registry_fail_not_found(registry, item, err);
}

sg_status sg_registry_resolve(sg_registry *registry, const sg_item *item, unsigned flags, sg_entry **out,
                              sg_error *err)
{
    sg_item one = *item;
    one.kind = item->kind == SG_KIND_ANY ? SG_KIND_PARAM : item->kind;
    SG_TRY(sg_registry_look_up(registry, &one, out, err));
    if (item->kind != SG_KIND_ANY || (*out && !(flags & SG_SELECT_NO_PARAMS)))
        return SG_OK;
    *out = NULL;
    for (one.kind = 0; one.kind < SG_KIND_END; one.kind++) {
        sg_entry *found;
        SG_TRY(sg_registry_look_up(registry, &one, &found, err));
        if (!found || one.kind == SG_KIND_PARAM)
            continue;
        if (*out)
            return sg_fail(err, SG_EINVAL, "the name has the kinds '%s' and '%s'; give one",
                           sg_kind_name((*out)->kind), sg_kind_name(one.kind));
        *out = found;
    }
    return SG_OK;
}

sg_status sg_registry_insert(sg_registry *registry, const sg_item *item, sg_entry **out, sg_error *err)
{
    SG_TRY(sg_entry_new(item, registry->seed, out, err));
    sg_entry *entry = *out;
    if (sg_kind_has_rows(entry->kind))
        SG_TRY(SG_KEEP_IF_OK(
            sg_entry_blame(entry, sg_embedding_new(&registry->embeddings, entry, &entry->embedding, err),
                           err),
            out, sg_entry_free));
    entry->owner = sg_containers_enter(&registry->containers, item->container);
    SG_TRY(SG_KEEP_IF_OK(sg_memory_status(entry->owner, err), out, sg_entry_free));
    unsigned hash = hash_of(registry, &entry->key);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, registry->entries, entry->key.data, entry->key.size, hash, entry);
    if (!entry->hh.tbl)
        sg_containers_leave(&registry->containers, entry->owner);
    SG_TRY(SG_KEEP_IF_OK(sg_memory_status(entry->hh.tbl, err), out, sg_entry_free));
    registry->counts[entry->kind]++;
    sg_registry_recount(registry, entry);
    return SG_OK;
}

static void unlist_dropping(sg_registry *registry, sg_entry *entry)
{
    if (entry->drop_prev)
        DL_DELETE2(registry->dropping, entry, drop_prev, drop_next);
}

void sg_registry_count_add(sg_registry *registry, sg_entry *entry, sg_update_outcome outcome)
{
    entry->n_adds[outcome]++;
    if (outcome == SG_UPDATE_APPLIED)
        return;
    unlist_dropping(registry, entry);
    DL_PREPEND2(registry->dropping, entry, drop_prev, drop_next);
}

static json_t *describe(const sg_entry *entry)
{
    const sg_accumulator *accumulator = &entry->generation.accumulator;
    return json_pack(
        "{ss ss ss sI sI sI sI sI sI}", "container", entry->container, "name", entry->name, "kind",
        sg_kind_name(entry->kind), "stamp", (json_int_t)accumulator->stamp, "updates",
        (json_int_t)accumulator->n_updates, "adds_applied", (json_int_t)entry->n_adds[SG_UPDATE_APPLIED],
        "adds_stale", (json_int_t)entry->n_adds[SG_UPDATE_STALE], "adds_repeated",
        (json_int_t)entry->n_adds[SG_UPDATE_REPEATED], "memory_bytes", (json_int_t)entry->counted_bytes);
}

json_t *sg_registry_status(const sg_registry *registry)
{
    json_t *shown = json_array();
    const sg_entry *entry;
    for (entry = registry->dropping; entry && json_array_size(shown) < MAX_SHOWN; entry = entry->drop_next)
        json_array_append_new(shown, describe(entry));
    for (entry = registry->entries; entry && json_array_size(shown) < MAX_SHOWN; entry = entry->hh.next)
        if (!entry->drop_prev)
            json_array_append_new(shown, describe(entry));
    return shown;
}

json_t *sg_registry_search(const sg_registry *registry, const char *search)
{
    json_t *shown = json_array();
    json_int_t count = 0;
    for (const sg_entry *entry = registry->entries; entry; entry = entry->hh.next) {
        const char *texts[] = {entry->name, entry->container, sg_kind_name(entry->kind)};
        if (sg_search_matches(search, texts, SG_COUNT(texts)) && ++count <= SG_MAX_SEARCH_RESULTS)
            json_array_append_new(shown, describe(entry));
    }
    return json_pack("{so sI}", "entries", shown, "count", count);
}

void sg_registry_remove(sg_registry *registry, sg_entry *entry)
{
    assert(registry->used_bytes >= entry->counted_bytes && !entry->log.prev);
    unlist_dropping(registry, entry);
    registry->used_bytes -= entry->counted_bytes;
    registry->counts[entry->kind]--;
    entry->owner->used_bytes -= entry->counted_bytes;
    sg_containers_leave(&registry->containers, entry->owner);
    HASH_DELETE(hh, registry->entries, entry);
    sg_entry_discard(entry, &registry->trash);
}

void sg_registry_recount(sg_registry *registry, sg_entry *entry)
{
    size_t bytes = sg_entry_memory(entry);
    registry->used_bytes += bytes - entry->counted_bytes;
    entry->owner->used_bytes += bytes - entry->counted_bytes;
    entry->counted_bytes = bytes;
}

static size_t left_of(size_t limit, size_t used)
{
    return limit > used ? limit - used : 0;
}

sg_budget sg_registry_budget_after(sg_registry *registry, const sg_entry *entry, size_t prepared_bytes)
{
    size_t spare_bytes = SG_MIN(left_of(registry->max_bytes, registry->used_bytes),
                                left_of(registry->max_bytes / 2, entry->counted_bytes));
    /* With over half of an entry's share to spare, a refusal means only that the request is too large. */
    sg_budget budget = {registry->max_slots, left_of(spare_bytes, prepared_bytes),
                        spare_bytes <= registry->max_bytes / 4 ? &registry->is_full : NULL};
    const sg_container *owner = entry->owner;
    size_t allowed_bytes = left_of(owner->limit_bytes, owner->used_bytes + owner->prepared_bytes);
    if (owner->limit_bytes && allowed_bytes < budget.spare_bytes)
        return (sg_budget){registry->max_slots, allowed_bytes, .container = owner->name};
    return budget;
}

sg_budget sg_registry_budget(sg_registry *registry, const sg_entry *entry)
{
    return sg_registry_budget_after(registry, entry, 0);
}

bool sg_registry_is_tight(const sg_registry *registry, const sg_entry *entry)
{
    const sg_container *owner = entry->owner;
    return registry->used_bytes > registry->max_bytes / 4 * 3 ||
           entry->counted_bytes > registry->max_bytes / 4 ||
           (owner->limit_bytes && owner->used_bytes > owner->limit_bytes / 4 * 3);
}

void sg_registry_problems(const sg_registry *registry, json_t *problems)
{
    if (registry->is_full || registry->used_bytes >= registry->max_bytes - registry->max_bytes / 20)
        json_array_append_new(
            problems, json_sprintf("the memory for statistics is full: %.1f of %zu MB are used, and one "
                                   "entry may take half; flush or delete something, or raise "
                                   "--stats-memory-mb",
                                   (double)registry->used_bytes / (1 << 20), registry->max_bytes >> 20));
    if (HASH_COUNT(registry->entries) >= registry->max_entries)
        json_array_append_new(problems, json_sprintf("the statistics server has all its %zu entries; delete "
                                                     "some, or raise --stats-max-entries",
                                                     registry->max_entries));
}

static sg_status choose(sg_registry *registry, sg_entry *entry, const sg_item *item, sg_selection *out,
                        sg_error *err)
{
    if (entry->mark == registry->last_mark)
        return sg_entry_blame(entry, sg_fail(err, SG_EINVAL, "it is named twice"), err);
    if (!SG_GROW(out->choices, out->capacity, out->count + 1))
        return sg_fail_memory(err);
    entry->mark = registry->last_mark;
    out->choices[out->count++] = (struct sg_choice){entry, item};
    return SG_OK;
}

static int compare_choices(const void *a, const void *b)
{
    return sg_bytes_compare(sg_buf_bytes(&((const struct sg_choice *)a)->entry->key),
                            sg_buf_bytes(&((const struct sg_choice *)b)->entry->key));
}

static bool kind_matches(const sg_item *item, sg_kind kind, unsigned flags)
{
    return (item->kind == kind || item->kind == SG_KIND_ANY) &&
           !(kind == SG_KIND_PARAM && flags & SG_SELECT_NO_PARAMS);
}

static sg_status select_by_pattern(sg_registry *registry, const sg_item *item, unsigned flags,
                                   sg_selection *out, sg_error *err)
{
    size_t first = out->count;
    for (sg_entry *entry = registry->entries; entry; entry = entry->hh.next)
        if (kind_matches(item, entry->kind, flags) &&
            (item->flags & SG_ITEM_ANY_CONTAINER ||
             sg_bytes_compare(item->container, sg_bytes_of_text(entry->container)) == 0))
            SG_TRY(choose(registry, entry, item, out, err));
    if (out->count > first)
        qsort(out->choices + first, out->count - first, sizeof *out->choices, compare_choices);
    return SG_OK;
}

static sg_status select_by_name(sg_registry *registry, const sg_item *item, unsigned flags, sg_selection *out,
                                sg_error *err)
{
    for (sg_item one = {.container = item->container, .name = item->name}; one.kind < SG_KIND_END;
         one.kind++) {
        sg_entry *entry = NULL;
        if (kind_matches(item, one.kind, flags))
            SG_TRY(sg_registry_look_up(registry, &one, &entry, err));
        if (entry)
            SG_TRY(choose(registry, entry, item, out, err));
    }
    return SG_OK;
}

sg_status sg_registry_select(sg_registry *registry, const sg_item *items, size_t n_items, unsigned flags,
                             sg_selection *out, sg_error *err)
{
    registry->last_mark++;
    size_t n_patterns = 0;
    for (size_t at = 0; at < n_items; at++) {
        const sg_item *item = &items[at];
        size_t count_before = out->count;
        if (item->kind == SG_KIND_PARAM && flags & SG_SELECT_NO_PARAMS)
            continue;
        if (!item->name.size && ++n_patterns > MAX_PATTERNS)
            return sg_fail(err, SG_ELIMIT, "a request names at most %d whole containers", MAX_PATTERNS);
        SG_TRY((item->name.size ? select_by_name : select_by_pattern)(registry, item, flags, out, err));
        if (out->count == count_before && !(flags & SG_SELECT_MAY_BE_NONE))
            return sg_registry_fail_not_found(registry, item, err);
    }
    return SG_OK;
}

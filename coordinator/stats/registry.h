/* All entries by name, and the limits that they share. */
#ifndef SG_COORDINATOR_STATS_REGISTRY_H
#define SG_COORDINATOR_STATS_REGISTRY_H

#include <jansson.h>

#include "coordinator/stats/entry.h"

/* Starts with its limits and seed, and the rest zero. */
typedef struct sg_registry {
    size_t max_bytes, max_slots, max_entries;
    uint64_t seed;
    sg_entry *entries;
    sg_containers containers;
    sg_trash trash;
    sg_embeddings embeddings;
    sg_entry *dropping; /* Those that have dropped an add, the latest to do so first. */
    size_t used_bytes, counts[SG_KIND_END];
    bool is_full; /* A write was refused for lack of memory, and none has freed any since. */
    uint64_t last_mark;
    sg_buf key; /* Scratch. */
} sg_registry;

void sg_registry_release(sg_registry *registry);
/* The item's names must have been checked, here and below. */
SG_NODISCARD sg_status sg_item_check_names(const sg_item *item, sg_error *err);
/* *out is NULL if there is none. */
SG_NODISCARD sg_status sg_registry_look_up(sg_registry *registry, const sg_item *item, sg_entry **out,
                                           sg_error *err);
/* SG_ENOTFOUND if there is none. */
SG_NODISCARD sg_status sg_registry_get(sg_registry *registry, const sg_item *item, sg_entry **out,
                                       sg_error *err);
sg_status sg_registry_fail_not_found(sg_registry *registry, const sg_item *item, sg_error *err);
/* Like sg_registry_look_up, but the kind may be SG_KIND_ANY. That is the parameter, unless `flags` has
 * SG_SELECT_NO_PARAMS or there is none; else the name's one entry. */
SG_NODISCARD sg_status sg_registry_resolve(sg_registry *registry, const sg_item *item, unsigned flags,
                                           sg_entry **out, sg_error *err);
/* Adds an entry that has no generation yet, whatever the limits. */
SG_NODISCARD sg_status sg_registry_insert(sg_registry *registry, const sg_item *item, sg_entry **out,
                                          sg_error *err);
void sg_registry_remove(sg_registry *registry, sg_entry *entry);

void sg_registry_count_add(sg_registry *registry, sg_entry *entry, sg_update_outcome outcome);
/* For the status: a hundred entries at most, those that have dropped adds first, and then the oldest. */
json_t *sg_registry_status(const sg_registry *registry);
json_t *sg_registry_search(const sg_registry *registry, const char *search); /* For sg_service.search. */

/* Appends a sentence for each limit that keeps writes out. */
void sg_registry_problems(const sg_registry *registry, json_t *problems);

/* Call after anything that may have changed the entry's size. */
void sg_registry_recount(sg_registry *registry, sg_entry *entry);
/* No entry may take more than half of the memory, so that one runaway client leaves some for the others. */
sg_budget sg_registry_budget(sg_registry *registry, const sg_entry *entry);
/* The same while a write has prepared so much more, of which each container knows its share. */
sg_budget sg_registry_budget_after(sg_registry *registry, const sg_entry *entry, size_t prepared_bytes);
/* Whether the entry is near a limit: its own, its container's or that of all. */
bool sg_registry_is_tight(const sg_registry *registry, const sg_entry *entry);

/* The entries that a request names. An item with no name stands for all that match it, in order of name. */
typedef struct {
    struct sg_choice {
        sg_entry *entry;
        const sg_item *item;
    } * choices;
    size_t count, capacity;
} sg_selection;

enum { SG_SELECT_MAY_BE_NONE = 1, SG_SELECT_NO_PARAMS = 2 };

/* SG_EINVAL if an entry is named twice. Free `choices` even after a failure. */
SG_NODISCARD sg_status sg_registry_select(sg_registry *registry, const sg_item *items, size_t n_items,
                                          unsigned flags, sg_selection *out, sg_error *err);

#endif

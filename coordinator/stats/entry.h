/* One named accumulator, metric or parameter. It lives in generations: a flush ends one, and begins the next.
 */
#ifndef SG_COORDINATOR_STATS_ENTRY_H
#define SG_COORDINATOR_STATS_ENTRY_H

#include "common/base/blob.h"
#include "common/base/memory.h"
#include "common/reduce/accumulator.h"
#include "common/stats/item.h"
#include "common/stats/sum.h"
#include "coordinator/stats/containers.h"
#include "coordinator/stats/embedding.h"
#include "coordinator/stats/reply_contents.h"
#include "coordinator/store/table.h"

typedef struct {
    sg_peer holder; /* 0 if the lease outlives its connection. */
    uint64_t until_ms;
} sg_shard_lease;

typedef struct {
    sg_shard_lease *by_shard;
    size_t count;
    uint64_t n_closed; /* Of sg_connections, when the holders were last checked. */
} sg_leases;

typedef struct {
    sg_accumulator accumulator;
    void *sum;
    bool has_boundaries;
    sg_buf boundaries;
    sg_leases leases;
} sg_generation;

typedef struct {
    int64_t stamp, next_stamp;
    uint64_t flush_id; /* Tells the request that made it from any other. */
    sg_report *summary;
    sg_log_parts parts; /* Of the generation that it ended. */
} sg_flushed;

/* What the journal knows of an entry. */
typedef struct {
    sg_log_parts parts;
    size_t log_bytes;   /* Stored and pending. */
    size_t added_bytes; /* Since the last commit. */
    sg_buf pending;
    bool needs_rewrite;
    /* A rewrite in slices, which is under way while next_slot is below end_slot. */
    struct {
        size_t next_slot, end_slot, log_bytes_before;
        uint64_t first_part;
    } slices;
    struct sg_entry *prev, *next; /* Among those with something to write; `prev` is NULL otherwise. */
} sg_entry_log;

typedef struct sg_entry {
    UT_hash_handle hh;
    sg_buf key; /* The container, a NUL, the name, a NUL and the kind. */
    sg_kind kind;
    const char *container, *name;
    const sg_sum_type *type;
    sg_buf config;
    uint64_t seed;
    sg_generation generation;
    sg_embedding *embedding; /* The rows that its flushes update, if its kind has any. */
    sg_flushed *history;     /* Oldest first. */
    size_t n_flushed, max_flushed, history_bytes;
    size_t counted_bytes; /* By the registry, and in `owner`. */
    sg_container *owner;
    uint64_t mark, n_mentions; /* The last request that named it, and how often an add did. */
    sg_entry_log log;
    uint64_t n_adds[SG_UPDATE_OUTCOMES];    /* By outcome, since the coordinator started. */
    struct sg_entry *drop_prev, *drop_next; /* See sg_registry; drop_prev is NULL until it drops an add. */
} sg_entry;

enum { SG_LABEL_SIZE = 2 * SG_MAX_NAME_SIZE + 64 };
/* Such as "scalar accumulator 'job/bias'". The item's names must be valid. */
const char *sg_item_label(const sg_item *item, char label[SG_LABEL_SIZE]);
void sg_item_key(const sg_item *item, sg_buf *key);

/* From the item's kind, names, config and history. It has no generation yet. */
SG_NODISCARD sg_status sg_entry_new(const sg_item *item, uint64_t seed, sg_entry **out, sg_error *err);
void sg_entry_free(sg_entry *entry);
/* The same through the trash, which may be NULL here and below. */
void sg_entry_discard(sg_entry *entry, sg_trash *trash);
size_t sg_entry_memory(const sg_entry *entry);
/* Its kind, names, config and history. */
sg_item sg_entry_describe(const sg_entry *entry);
/* Puts the entry's label before the message. */
sg_status sg_entry_blame(const sg_entry *entry, sg_status status, sg_error *err);
/* Appends an item with the stamp, updates, shards and boundaries of its generation, besides those of
 * `header`. */
size_t sg_entry_begin_item(const sg_entry *entry, sg_item header, sg_buf *out);

/* A generation with the item's stamp, updates, shards, boundaries and data. Release it even after a failure.
 */
SG_NODISCARD sg_status sg_generation_open(const sg_entry *entry, const sg_item *item, sg_budget budget,
                                          sg_generation *out, sg_error *err);
void sg_generation_release(const sg_entry *entry, sg_generation *generation);
/* Takes the generation. */
void sg_entry_set_generation(sg_entry *entry, sg_generation *generation, sg_trash *trash);

/* The update that an item stands for. Its shards are copied to the pool. */
SG_NODISCARD sg_status sg_update_of(const sg_item *item, sg_pool *pool, sg_update *out, sg_error *err);
/* The update must have been judged, and prepared if it is to be applied. */
SG_NODISCARD sg_status sg_entry_merge(sg_entry *entry, const sg_update *update, sg_error *err);

/* A flush in two steps. The first changes nothing; it makes the summary and the next generation. With
 * `defers` the summary is left unwritten, and the second step hands it the sum. */
SG_NODISCARD sg_status sg_entry_prepare_flush(const sg_entry *entry, bool keeps_boundaries, bool defers,
                                              sg_flushed *flushed, sg_generation *next, sg_error *err);
void sg_entry_flush(sg_entry *entry, sg_flushed *flushed, sg_generation *next, sg_trash *trash);
/* The latest flush from that stamp, or NULL. */
const sg_flushed *sg_entry_find_flushed(const sg_entry *entry, int64_t stamp);
bool sg_entry_is_past(const sg_entry *entry, int64_t stamp);

#endif

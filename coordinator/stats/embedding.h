/* The rows of an embedding or a dense parameter, and the queue of work on them.
 *
 * A flush or a put takes effect at once: the stamp moves, and the journal has it. The rows catch up through
 * the queue, on another thread if that takes long, while the commit goes to the disk. A read joins the same
 * queue, so it sees the rows as they were under the stamp that it met. Nothing else waits for them. */
#ifndef SG_COORDINATOR_STATS_EMBEDDING_H
#define SG_COORDINATOR_STATS_EMBEDDING_H

#include "common/stats/gradients.h"
#include "coordinator/stats/reply_contents.h"

/* All the embeddings that have work queued. Starts as {0}; with no host, work is done at once. */
typedef struct {
    const sg_service_host *host;
    struct sg_registry *registry;
    struct sg_embedding *busy;
    bool has_failed; /* A computation lacked memory, since the last tick. */
    uint64_t retry_at_ms;
} sg_embeddings;

typedef struct {
    uint64_t part;
    size_t n_bytes; /* Of the log before it. */
} sg_log_position;

/* What the journal knows of it. See embedding_log.h. */
typedef struct {
    sg_log_position generation; /* Where the present one starts. */
    /* The checkpoint, which is under way while next_row is below end_row. */
    sg_log_position start;
    size_t next_row, end_row, owed_bytes;
} sg_embedding_log;

typedef struct sg_embedding {
    /* The loop may read its config at any time, and the rest only while n_queued_writes is 0. */
    sg_row_table table;
    size_t n_rows, table_bytes; /* As the last write left them. */
    sg_embedding_log log;

    sg_embeddings *all;
    struct sg_entry *entry; /* NULL once that has gone. */
    struct sg_embedding_task *tasks, *spare;
    size_t n_queued_writes, queued_bytes;
    bool is_running;
    struct sg_embedding *prev, *next; /* Among the busy; `prev` is NULL otherwise. */
} sg_embedding;

/* Starts what is queued. Returns when to call again at the latest, or UINT64_MAX. */
uint64_t sg_embeddings_tick(sg_embeddings *all, uint64_t now_ms);
/* After the entries have gone, and once no computation will run. */
void sg_embeddings_release(sg_embeddings *all);

SG_NODISCARD sg_status sg_embedding_new(sg_embeddings *all, struct sg_entry *entry, sg_embedding **out,
                                        sg_error *err);
/* It is freed once its queue is empty. Accepts NULL. */
void sg_embedding_discard(sg_embedding *embedding, sg_trash *trash);
size_t sg_embedding_memory(const sg_embedding *embedding);

/* Call before each of the four below, which then cannot fail. */
SG_NODISCARD sg_status sg_embedding_prepare(sg_embedding *embedding, sg_error *err);
/* Takes the gradients. The flush's summary is pending until they are applied, which paces its caller. */
void sg_embedding_apply(sg_embedding *embedding, sg_gradients *gradients, sg_report *summary);
/* Makes these the only rows. They lie in `owner`. */
void sg_embedding_replace(sg_embedding *embedding, const sg_saved_rows *rows, sg_blob *owner);
/* These two write a report that has only its header. The keys lie in `owner`; with none it is all of a dense
 * parameter. */
void sg_embedding_report_values(sg_embedding *embedding, sg_bytes keys, sg_blob *owner, sg_report *report);
/* All rows with their state, and then the gradients, which it takes. */
void sg_embedding_report_all(sg_embedding *embedding, sg_gradients *gradients, sg_report *report);

/* For a replay, during which nothing is queued. SG_ENOMEM if something is, for lack of memory. */
SG_NODISCARD sg_status sg_embedding_load(sg_embedding *embedding, const sg_saved_rows *rows, bool replaces,
                                         sg_error *err);

#endif

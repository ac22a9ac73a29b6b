/* While a task runs on another thread, it alone touches its own members and its report's draft. */
#include "coordinator/stats/embedding.h"

#include "coordinator/stats/registry.h"

/* What finding a row costs, as so many bytes to go through. */
enum { LOOK_UP_BYTES = 64 };

typedef struct sg_embedding_task {
    struct sg_embedding_task *prev, *next;
    sg_embedding *embedding;
    /* False if a write lacks memory, and must run again. A read's report fails instead. */
    bool (*run)(struct sg_embedding_task *self);
    bool is_write, is_done;
    size_t n_rows, held_bytes;
    sg_gradients *gradients;
    sg_saved_rows saved; /* Or the keys of a read. */
    sg_blob *owner;
    sg_report *report;
} task;

static void drop_inputs(task *self)
{
    if (self->gradients)
        sg_embedding_sum.destroy(self->gradients);
    sg_blob_unref(self->owner);
    self->gradients = NULL;
    self->owner = NULL;
}

static bool run_apply(task *self)
{
    return sg_gradients_apply(self->gradients, &self->embedding->table);
}

static bool run_replace(task *self)
{
    sg_row_table_release(&self->embedding->table);
    return sg_row_table_load(&self->embedding->table, &self->saved);
}

static bool run_values(task *self)
{
    const sg_row_table *table = &self->embedding->table;
    const sg_float_rows *keys = &self->saved.rows;
    void *values =
        sg_buf_extend(&self->report->draft, keys->count * table->config.layout.width * sizeof(float));
    if (values)
        sg_row_table_gather(table, keys, values);
    return true;
}

static bool run_all(task *self)
{
    const sg_row_table *table = &self->embedding->table;
    sg_row_table_save(table, 0, table->count, &self->report->draft);
    sg_embedding_sum.write(self->gradients, SG_FOR_STORAGE, &self->report->draft);
    return true;
}

static void run(void *context)
{
    task *self = context;
    if ((self->is_done = self->run(self)))
        drop_inputs(self);
}

static void measure(sg_embedding *embedding)
{
    embedding->n_rows = embedding->table.count;
    embedding->table_bytes = sg_row_table_memory(&embedding->table);
}

/* The task has left the queue. */
static void finish(task *done)
{
    sg_embedding *embedding = done->embedding;
    sg_report *report = done->report;
    embedding->n_queued_writes -= done->is_write;
    embedding->queued_bytes -= done->held_bytes;
    if (done->is_write)
        measure(embedding);
    if (report && !done->is_write) {
        sg_item_end(report->data_start, &report->draft);
        if (sg_blob_adopt(&report->draft, &report->bytes, NULL) != SG_OK)
            report->estimated_bytes = 0;
    }
    if (report)
        report->is_running = false;
    sg_report_unref(report);
    drop_inputs(done);
    free(done);
}

static void free_embedding(void *object)
{
    sg_embedding *embedding = object;
    sg_row_table_release(&embedding->table);
    free(embedding->spare);
    free(embedding);
}

static size_t cost_of(const task *self)
{
    const sg_embedding *embedding = self->embedding;
    const sg_row_table *table = &embedding->table;
    bool takes_all = self->run == run_all || self->run == run_replace;
    return self->n_rows * (sg_embedding_row_bytes(&table->config) + LOOK_UP_BYTES) +
           (takes_all ? embedding->table_bytes : 0);
}

static bool is_quick(const task *self)
{
    const sg_service_host *host = self->embedding->all->host;
    return !host || !host->compute || cost_of(self) < SG_SORT_ALLOWANCE;
}

/* Takes the tasks that are done off the queue, and does those that are quick. */
static void advance(sg_embedding *embedding)
{
    for (task *first; (first = embedding->tasks);) {
        if (!first->is_done && is_quick(first))
            run(first);
        if (!first->is_done)
            break;
        DL_DELETE(embedding->tasks, first);
        finish(first);
    }
    if (embedding->tasks && !embedding->prev)
        DL_APPEND(embedding->all->busy, embedding);
    if (embedding->tasks || !embedding->prev)
        return;
    DL_DELETE(embedding->all->busy, embedding);
    embedding->prev = NULL;
}

static void advance_and_recount(sg_embedding *embedding)
{
    sg_registry *registry = embedding->all->registry;
    advance(embedding);
    if (embedding->entry)
        sg_registry_recount(registry, embedding->entry);
    else
        sg_embedding_discard(embedding, &registry->trash);
}

static void end(void *context)
{
    sg_embedding *embedding = ((task *)context)->embedding;
    embedding->is_running = false;
    embedding->all->has_failed |= !embedding->tasks->is_done;
    advance_and_recount(embedding);
}

/* Work starts here and not when it is queued, so that the turn's commit is under way first. */
uint64_t sg_embeddings_tick(sg_embeddings *all, uint64_t now_ms)
{
    enum { RETRY_MS = 100 };
    if (all->has_failed)
        all->retry_at_ms = now_ms + RETRY_MS;
    all->has_failed = false;
    if (now_ms < all->retry_at_ms)
        return all->retry_at_ms;
    uint64_t wake_at_ms = UINT64_MAX;
    for (sg_embedding *each = all->busy, *next; each; each = next) {
        next = each->next;
        if (each->is_running)
            continue;
        if (is_quick(each->tasks)) { /* It has failed before. Its replies leave at the next tick. */
            advance_and_recount(each);
            wake_at_ms = now_ms + RETRY_MS;
            continue;
        }
        each->is_running = true;
        sg_compute(all->host, cost_of(each->tasks), (sg_computation){run, end, each->tasks});
    }
    return wake_at_ms;
}

void sg_embeddings_release(sg_embeddings *all)
{
    for (sg_embedding *each = all->busy, *next; each; each = next) {
        next = each->next;
        for (task *first; (first = each->tasks);) {
            DL_DELETE(each->tasks, first);
            finish(first);
        }
        free_embedding(each);
    }
    all->busy = NULL;
}

sg_status sg_embedding_new(sg_embeddings *all, sg_entry *entry, sg_embedding **out, sg_error *err)
{
    sg_embedding empty = {.table.seed = entry->seed, .all = all, .entry = entry};
    SG_TRY(sg_embedding_config_read(entry->kind, sg_buf_bytes(&entry->config), &empty.table.config, err));
    if (!(*out = malloc(sizeof empty)))
        return sg_fail_memory(err);
    **out = empty;
    return SG_OK;
}

void sg_embedding_discard(sg_embedding *embedding, sg_trash *trash)
{
    if (!embedding)
        return;
    embedding->entry = NULL;
    if (!embedding->tasks)
        sg_trash_add(trash, free_embedding, embedding, embedding->table_bytes);
}

size_t sg_embedding_memory(const sg_embedding *embedding)
{
    return sizeof *embedding + embedding->table_bytes + embedding->queued_bytes;
}

sg_status sg_embedding_prepare(sg_embedding *embedding, sg_error *err)
{
    return sg_memory_status(embedding->spare || (embedding->spare = malloc(sizeof(task))), err);
}

static void enqueue(sg_embedding *embedding, task wanted)
{
    task *added = embedding->spare;
    embedding->spare = NULL;
    *added = wanted;
    added->embedding = embedding;
    sg_blob_ref(added->owner);
    if (added->report) {
        added->report->n_refs++;
        added->report->is_running = true;
    }
    embedding->queued_bytes += added->held_bytes;
    embedding->n_queued_writes += added->is_write;
    if (!embedding->n_queued_writes && is_quick(added)) { /* A short read need not wait for a long one. */
        run(added);
        finish(added);
        return;
    }
    DL_APPEND(embedding->tasks, added);
    if (!embedding->is_running)
        advance(embedding);
}

void sg_embedding_apply(sg_embedding *embedding, sg_gradients *gradients, sg_report *summary)
{
    enqueue(embedding, (task){.run = run_apply,
                              .is_write = true,
                              .n_rows = gradients->n_rows,
                              .held_bytes = sg_embedding_sum.size(gradients).memory_bytes,
                              .gradients = gradients,
                              .report = summary});
}

void sg_embedding_replace(sg_embedding *embedding, const sg_saved_rows *rows, sg_blob *owner)
{
    embedding->n_rows = rows->rows.count;
    enqueue(embedding,
            (task){.run = run_replace,
                   .is_write = true,
                   .n_rows = rows->rows.count,
                   .held_bytes = sg_embedding_bytes_for(&embedding->table.config, rows->rows.count),
                   .saved = *rows,
                   .owner = owner});
}

void sg_embedding_report_values(sg_embedding *embedding, sg_bytes keys, sg_blob *owner, sg_report *report)
{
    sg_float_rows listed = {.count = keys.size / sizeof(sg_float_row), .bytes = (uint8_t *)keys.data};
    if (embedding->table.config.layout.n_dense_rows)
        listed = (sg_float_rows){.count = embedding->table.config.layout.n_dense_rows};
    enqueue(embedding, (task){.run = run_values,
                              .n_rows = listed.count,
                              .saved.rows = listed,
                              .owner = owner,
                              .report = report});
}

void sg_embedding_report_all(sg_embedding *embedding, sg_gradients *gradients, sg_report *report)
{
    enqueue(embedding,
            (task){.run = run_all, .n_rows = gradients->n_rows, .gradients = gradients, .report = report});
}

sg_status sg_embedding_load(sg_embedding *embedding, const sg_saved_rows *rows, bool replaces, sg_error *err)
{
    SG_TRY(sg_memory_status(!embedding->tasks, err));
    if (replaces)
        sg_row_table_release(&embedding->table);
    bool has_loaded = sg_row_table_load(&embedding->table, rows);
    measure(embedding);
    return sg_memory_status(has_loaded, err);
}

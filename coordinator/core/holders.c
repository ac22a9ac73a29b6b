/* Jobs on data that only workers have. Each holder is asked for an inventory. Once as many different ones are
 * in as the job asks for, they are its parts for good, and it trains only while each has a holder. */
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

void sg_holders_inventory(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result,
                          sg_bytes bytes)
{
    sg_run *run = worker->run;
    if (!worker->awaited_stamp || result->stamp != worker->awaited_stamp || worker->has_inventory ||
        !run->job->spec->n_holders)
        return;
    worker->awaited_stamp = 0;
    worker->has_inventory = true;
    worker->is_settled = false;
    if (!run->is_placed)
        run->place_at_ms = core->now_ms;
    sg_error err = {.status = (sg_status)result->status};
    if (err.status != SG_OK)
        sg_copy_printable(err.message, sizeof err.message, bytes);
    else if (sg_inventory_read(bytes, &worker->inventory, &err) == SG_OK)
        return;
    worker->inventory.key = 0;
    /* A stranger's bad data must not end a job that has its parts. */
    if (run->job->parts.size)
        sg_core_fault(core, "worker %s cannot read its data: %s", worker->hello.name, err.message);
    else
        sg_run_fail_for(run, worker, err.status, sg_bytes_of_text(err.message));
}

static int by_name(const void *a, const void *b)
{
    const sg_inventory *x = *(const sg_inventory *const *)a, *y = *(const sg_inventory *const *)b;
    int order = strcmp(x->part, y->part);
    return order ? order : SG_COMPARE(x->key, y->key);
}

/* The workers' different inventories, in row order. */
static size_t list_parts(const sg_run *run, const sg_inventory **parts)
{
    size_t n_listed = 0, n_parts = 0;
    for (size_t i = 0; i < run->n_workers; i++)
        if (run->workers[i]->inventory.key)
            parts[n_listed++] = &run->workers[i]->inventory;
    qsort(parts, n_listed, sizeof *parts, by_name);
    for (size_t i = 0; i < n_listed; i++)
        if (!n_parts || parts[i]->key != parts[n_parts - 1]->key)
            parts[n_parts++] = parts[i];
    return n_parts;
}

static const sg_worker_state *holder_without_inventory(const sg_run *run, bool is_overdue)
{
    for (size_t i = 0; i < run->n_workers; i++) {
        const sg_worker_state *worker = run->workers[i];
        if (worker->hello.holds_data && !worker->has_inventory && worker->is_overdue == is_overdue)
            return worker;
    }
    return NULL;
}

static void record_parts(sg_run *run, const sg_inventory **parts, size_t n_parts)
{
    sg_job *job = run->job;
    SG_SCOPED(sg_buf) part = {0};
    for (size_t i = 0; i < n_parts; i++) {
        part.size = 0;
        sg_inventory_write(parts[i], &part);
        sg_buf_put(&job->parts, &parts[i]->key, sizeof parts[i]->key);
        sg_buf_sized(&job->parts, sg_buf_bytes(&part));
    }
    if (part.failed || job->parts.failed)
        sg_core_out_of_memory(run->core);
    sg_journal_put_parts(run->core, job);
    sg_run_lay_out(run);
}

static sg_status next_part(sg_cursor *parts, sg_inventory *part, sg_error *err)
{
    uint64_t key;
    sg_cursor_get(parts, &key, sizeof key);
    sg_status rc = sg_inventory_read(sg_cursor_sized(parts), part, err);
    part->key = key;
    return rc;
}

static bool choose_parts(sg_run *run)
{
    uint32_t n_wanted = run->job->spec->n_holders;
    const sg_inventory **parts = calloc(run->n_workers + 1, sizeof *parts);
    if (!parts) {
        sg_core_out_of_memory(run->core);
        return false;
    }
    size_t n_parts = list_parts(run, parts);
    bool is_complete = n_parts == n_wanted && !holder_without_inventory(run, false);
    if (is_complete)
        record_parts(run, parts, n_parts);
    else if (n_parts > n_wanted)
        sg_run_fail(run, SG_EINVAL, "the job asks for the data of %u workers, but %zu hold different data",
                    n_wanted, n_parts);
    else
        sg_run_wait_for(run, "workers that hold its data: %zu of %u are here", n_parts, n_wanted);
    free(parts);
    return is_complete && run->job;
}

static bool is_held(const sg_run *run, uint64_t key)
{
    for (size_t i = 0; i < run->n_workers; i++)
        if (run->workers[i]->inventory.key == key)
            return true;
    return false;
}

static bool find_holders(sg_run *run)
{
    bool all_held = true;
    for (sg_cursor parts = sg_cursor_of(sg_buf_bytes(&run->job->parts)); parts.left && all_held;) {
        sg_inventory part;
        all_held = next_part(&parts, &part, &run->core->fatal) == SG_OK && is_held(run, part.key);
        if (!all_held)
            sg_run_wait_for(run, "the worker that holds the data '%s', unchanged", part.part);
        free(part.shards);
    }
    return all_held;
}

bool sg_holders_are_present(sg_run *run)
{
    sg_coordinator *core = run->core;
    if (run->job->parts.size ? find_holders(run) : choose_parts(run)) {
        run->job->holder_deadline_ms = 0;
        return true;
    }
    if (!run->job)
        return false;
    if (!run->job->holder_deadline_ms)
        run->job->holder_deadline_ms = core->now_ms + core->holder_wait_ms;
    const sg_worker_state *reader = holder_without_inventory(run, false);
    run->has_own_need = !reader;
    reader = reader ? reader : holder_without_inventory(run, true);
    if (reader) /* Its answer, or its loss, brings the next look. */
        sg_run_wait_for(run, "worker %s to look through its data", reader->hello.name);
    else if (core->now_ms < run->job->holder_deadline_ms)
        run->place_at_ms = run->job->holder_deadline_ms;
    else
        sg_run_fail(run, SG_ETIMEOUT, "gave up after waiting %g s for %s",
                    (double)core->holder_wait_ms / 1000, run->waiting_for);
    return false;
}

static sg_status add_shards(const sg_inventory *part, sg_job_shard **shards, size_t *n_shards,
                            size_t *capacity, sg_error *err)
{
    if (*n_shards + part->n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_ELIMIT, "the holders have more than %d shards", SG_MAX_SHARDS);
    if (!SG_GROW(*shards, *capacity, *n_shards + part->n_shards))
        return sg_fail_memory(err);
    for (uint32_t i = 0; i < part->n_shards; i++) {
        const sg_inventory_shard *shard = &part->shards[i];
        (*shards)[(*n_shards)++] = (sg_job_shard){shard->set, shard->size, shard->memory_bytes, part->key, i};
    }
    return SG_OK;
}

sg_status sg_holders_shards(const sg_job *job, sg_job_shard **shards, size_t *n_shards, sg_error *err)
{
    sg_status rc = SG_OK;
    size_t capacity = 0;
    for (sg_cursor parts = sg_cursor_of(sg_buf_bytes(&job->parts)); parts.left && rc == SG_OK;) {
        sg_inventory part;
        rc = next_part(&parts, &part, err);
        if (rc == SG_OK)
            rc = add_shards(&part, shards, n_shards, &capacity, err);
        free(part.shards);
    }
    return rc;
}

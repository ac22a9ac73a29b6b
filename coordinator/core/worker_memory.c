/* What a running job takes of each worker's memory: the trainer's estimates, and what workers found. */
#include <inttypes.h>
#include <stdlib.h>

#include "coordinator/core/state.h"

void sg_memory_estimate(sg_run *run)
{
    if (!run->job->type->trainer.is_preparing(run->job->trainer))
        return;
    sg_shard_memory *shards = calloc(run->n_shards + 1, sizeof *shards);
    if (!shards) {
        sg_core_out_of_memory(run->core);
        return;
    }
    for (size_t i = 0; i < run->n_shards; i++) {
        shards[i] = (sg_shard_memory){run->shards[i].size, run->shards[i].load_bytes};
        run->largest_load_bytes = SG_MAX(run->largest_load_bytes, run->shards[i].load_bytes);
    }
    if (run->job->type->trainer.shard_bytes)
        run->job->type->trainer.shard_bytes(run->job->trainer, shards);
    for (size_t i = 0; i < run->n_shards; i++) {
        sg_job_shard *shard = &run->shards[i];
        uint64_t fixed_bytes = shards[i].n_bytes - shards[i].movable_bytes + shard->unforeseen_bytes;
        shard->memory_bytes = SG_MAX(shard->memory_bytes, shards[i].n_bytes + shard->unforeseen_bytes);
        shard->movable_bytes = shards[i].movable_bytes ? shard->memory_bytes - fixed_bytes : 0;
    }
    free(shards);
    run->place_at_ms = run->core->now_ms;
}

void sg_memory_estimate_engine(const sg_run *run, sg_worker_state *worker)
{
    const sg_job *job = run->job;
    assert(!job->is_computing);
    sg_engine_memory need = {0};
    if (job->type->trainer.engine_memory)
        need =
            job->type->trainer.engine_memory(job->trainer, worker->hello.n_threads, run->largest_load_bytes);
    worker->engine_bytes =
        worker->hello.program_bytes + need.n_bytes + (worker->hello.in_process ? need.trainer_bytes : 0);
    worker->least_window_bytes = worker->hello.has_scratch ? need.mapped_bytes : 0;
}

/* How much more it needs is not known. So half of its budget is put down to its shards, as memory that no
 * scratch file can take. Other shards are taken to be like its own. */
void sg_memory_outgrown(sg_run *run, sg_worker_state *worker)
{
    uint64_t limit_bytes = worker->hello.memory_bytes, own_size = 1;
    sg_budget budget = worker->budget;
    uint64_t more_bytes =
        SG_MAX((budget.cache_bytes + budget.row_bytes + budget.window_bytes) / 2, limit_bytes / 8);
    for (size_t i = 0; i < worker->shards.count; i++)
        own_size += run->shards[worker->shards.items[i]].size;
    for (sg_job_shard *shard = run->shards; shard < run->shards + run->n_shards; shard++) {
        uint64_t added_bytes = 1 + (uint64_t)((double)more_bytes * (double)shard->size / (double)own_size);
        shard->unforeseen_bytes += added_bytes;
        shard->memory_bytes += added_bytes;
    }
    sg_core_fault(run->core,
                  "worker %s came near its %.0f MB of memory, so job %016" PRIx64 " is placed anew",
                  worker->hello.name, SG_MEGABYTES(limit_bytes), run->job->id);
    sg_run_suspend(run);
    worker->shards.count = 0;
}

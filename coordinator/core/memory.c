/* What the running job takes of each worker's memory: the trainer's estimates, and what workers found. */
#include <inttypes.h>
#include <stdlib.h>

#include "coordinator/core/state.h"

void sg_memory_estimate(sg_coordinator *core)
{
    sg_run *run = &core->run;
    if (!run->job->type->trainer.is_preparing(run->job->trainer))
        return;
    sg_shard_memory *shards = calloc(run->n_shards + 1, sizeof *shards);
    if (!shards) {
        sg_core_out_of_memory(core);
        return;
    }
    for (size_t i = 0; i < run->n_shards; i++) {
        shards[i] = (sg_shard_memory){run->shards[i].size, run->shards[i].load_bytes};
        run->largest_load_bytes = SG_MAX(run->largest_load_bytes, run->shards[i].load_bytes);
    }
    if (run->job->type->trainer.shard_bytes)
        run->job->type->trainer.shard_bytes(run->job->trainer, shards);
    for (size_t i = 0; i < run->n_shards; i++)
        run->shards[i].memory_bytes = SG_MAX(run->shards[i].memory_bytes, shards[i].n_bytes);
    free(shards);
    run->place_at_ms = core->now_ms;
}

void sg_memory_estimate_engine(const sg_coordinator *core, sg_worker_state *worker)
{
    const sg_job *job = core->run.job;
    assert(!job->is_computing);
    worker->engine_bytes = worker->hello.program_bytes;
    if (job->type->trainer.engine_bytes)
        worker->engine_bytes += job->type->trainer.engine_bytes(job->trainer, worker->hello.n_threads,
                                                                core->run.largest_load_bytes);
}

/* How much more it needs is not known. So its cache goes first, three quarters at a time, and
 * after that the job asks for a quarter more than the worker has. Other shards are taken to be like its own.
 */
void sg_memory_outgrown(sg_coordinator *core, sg_worker_state *worker)
{
    sg_run *run = &core->run;
    uint64_t limit_bytes = worker->hello.memory_bytes, budget_bytes = worker->cache_bytes;
    uint64_t wanted_bytes =
        budget_bytes > limit_bytes / 32 ? limit_bytes - budget_bytes / 2 : limit_bytes + limit_bytes / 4;
    double shards_bytes = 1;
    for (size_t i = 0; i < worker->shards.count; i++)
        shards_bytes += (double)run->shards[worker->shards.items[i]].memory_bytes;
    double factor = ((double)wanted_bytes - (double)worker->engine_bytes) / shards_bytes;
    for (size_t i = 0; i < run->n_shards; i++)
        run->shards[i].memory_bytes =
            1 + (uint64_t)((double)run->shards[i].memory_bytes * SG_MAX(factor, 1.01));
    sg_core_fault(core, "worker %s came near its %.0f MB of memory, so job %016" PRIx64 " is placed anew",
                  worker->hello.name, SG_MEGABYTES(limit_bytes), run->job->id);
    sg_run_suspend(core);
    worker->shards.count = 0;
}

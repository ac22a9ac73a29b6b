/* What the running job takes of each worker's memory: the trainer's estimates, and what workers found. */
#include <inttypes.h>
#include <stdlib.h>

#include "coordinator/core/state.h"

void sg_memory_estimate(sg_coordinator *core)
{
    sg_run *run = &core->run;
    if (!run->job->type->trainer.is_preparing(run->job->trainer))
        return;
    sg_shard_memory *shards = calloc(run->n_slots + 1, sizeof *shards);
    if (!shards) {
        sg_core_out_of_memory(core);
        return;
    }
    for (size_t i = 0; i < run->n_slots; i++) {
        shards[i] = (sg_shard_memory){run->slots[i].size, run->slots[i].load_bytes};
        run->largest_load_bytes = SG_MAX(run->largest_load_bytes, run->slots[i].load_bytes);
    }
    if (run->job->type->trainer.shard_bytes)
        run->job->type->trainer.shard_bytes(run->job->trainer, shards);
    for (size_t i = 0; i < run->n_slots; i++)
        run->slots[i].memory_bytes = SG_MAX(run->slots[i].memory_bytes, shards[i].n_bytes);
    free(shards);
    run->plan_at_ms = core->now_ms;
}

void sg_memory_estimate_engine(const sg_coordinator *core, sg_member *member)
{
    const sg_job *job = core->run.job;
    assert(!job->is_computing);
    member->engine_bytes = member->hello.program_bytes;
    if (job->type->trainer.engine_bytes)
        member->engine_bytes += job->type->trainer.engine_bytes(job->trainer, member->hello.n_threads,
                                                                core->run.largest_load_bytes);
}

/* How much more it needs is not known. So its cache goes first, three quarters at a time, and
 * after that the job asks for a quarter more than the worker has. Other shards are taken to be like its own.
 */
void sg_memory_outgrown(sg_coordinator *core, sg_member *member)
{
    sg_run *run = &core->run;
    uint64_t limit_bytes = member->hello.memory_bytes, budget_bytes = member->cache_bytes;
    uint64_t wanted_bytes =
        budget_bytes > limit_bytes / 32 ? limit_bytes - budget_bytes / 2 : limit_bytes + limit_bytes / 4;
    double shards_bytes = 1;
    for (size_t i = 0; i < member->shards.count; i++)
        shards_bytes += (double)run->slots[member->shards.items[i]].memory_bytes;
    double factor = ((double)wanted_bytes - (double)member->engine_bytes) / shards_bytes;
    for (size_t i = 0; i < run->n_slots; i++)
        run->slots[i].memory_bytes =
            1 + (uint64_t)((double)run->slots[i].memory_bytes * SG_MAX(factor, 1.01));
    sg_core_fault(core, "worker %s came near its %.0f MB of memory, so job %016" PRIx64 " is placed anew",
                  member->hello.name, SG_MEGABYTES(limit_bytes), run->job->id);
    sg_run_suspend(core);
    member->shards.count = 0;
}

/* Gives each shard to the worker that would finish first, within each worker's memory. */
#include "coordinator/core/placement.h"

#include <math.h>
#include <stdlib.h>

bool sg_placement_init(sg_placement *placement, size_t n_workers, size_t n_shards)
{
    *placement = (sg_placement){.n_workers = n_workers, .n_shards = n_shards};
    SG_POOL_NEW(&placement->pool, placement->workers, n_workers);
    SG_POOL_NEW(&placement->pool, placement->shards, n_shards);
    SG_POOL_NEW(&placement->pool, placement->by_size, n_shards);
    if (placement->pool.failed)
        return false;
    for (size_t i = 0; i < n_shards; i++) {
        placement->shards[i].owner = SG_NO_OWNER;
        placement->by_size[i] = &placement->shards[i];
    }
    return true;
}

uint64_t sg_placement_least_overhead(const sg_placement *placement)
{
    uint64_t least = 0;
    for (size_t i = 0; i < placement->n_workers; i++)
        least = i ? SG_MIN(least, placement->workers[i].engine_bytes) : placement->workers[i].engine_bytes;
    return least;
}

/* What the shard would add to the worker's pool. */
static uint64_t bytes_needed(const sg_place_worker *worker, const sg_place_shard *shard)
{
    uint64_t copy_bytes = worker->needs_copies ? shard->work : 0;
    return shard->memory_bytes + copy_bytes + (worker->n_shards ? 0 : worker->engine_bytes);
}

static uint64_t bytes_free(const sg_placement *placement, const sg_place_worker *worker)
{
    const sg_place_worker *first = &placement->workers[worker->pool];
    return first->memory_bytes - first->pool_used_bytes;
}

static bool can_take(const sg_placement *placement, const sg_place_worker *worker,
                     const sg_place_shard *shard)
{
    return !worker->is_excluded && (!shard->holder || shard->holder == worker->holds) &&
           bytes_needed(worker, shard) <= bytes_free(placement, worker);
}

static void give(sg_placement *placement, sg_place_shard *shard, size_t owner)
{
    sg_place_worker *worker = &placement->workers[owner];
    placement->workers[worker->pool].pool_used_bytes += bytes_needed(worker, shard);
    worker->work += shard->work;
    worker->n_shards++;
    shard->owner = owner;
}

static void take_back(sg_placement *placement, sg_place_shard *shard)
{
    sg_place_worker *worker = &placement->workers[shard->owner];
    worker->n_shards--;
    worker->work -= shard->work;
    placement->workers[worker->pool].pool_used_bytes -= bytes_needed(worker, shard);
    shard->owner = SG_NO_OWNER;
}

/* Of the workers that can take a shard, the one with the least cost gets it. */
typedef double cost_function(const sg_placement *placement, const sg_place_worker *worker,
                             const sg_place_shard *shard);

static double finish_time(const sg_placement *placement, const sg_place_worker *worker,
                          const sg_place_shard *shard)
{
    (void)placement;
    return (double)(worker->work + shard->work) / worker->speed;
}

/* The tightest fit, and no further engine where a running one will do. */
static double wasted_memory(const sg_placement *placement, const sg_place_worker *worker,
                            const sg_place_shard *shard)
{
    return (double)bytes_free(placement, worker) + (double)bytes_needed(worker, shard);
}

static size_t best_taker(const sg_placement *placement, const sg_place_shard *shard, cost_function *cost_of)
{
    size_t best = SG_NO_OWNER;
    double least = INFINITY;
    for (size_t i = 0; i < placement->n_workers; i++) {
        const sg_place_worker *worker = &placement->workers[i];
        double cost = can_take(placement, worker, shard) ? cost_of(placement, worker, shard) : INFINITY;
        if (cost < least) {
            least = cost;
            best = i;
        }
    }
    return best;
}

static uint64_t place_orphans(sg_placement *placement, cost_function *cost_of)
{
    uint64_t missing_bytes = 0;
    for (size_t i = 0; i < placement->n_shards; i++) {
        sg_place_shard *shard = placement->by_size[i];
        if (shard->owner != SG_NO_OWNER)
            continue;
        size_t taker = best_taker(placement, shard, cost_of);
        if (taker != SG_NO_OWNER)
            give(placement, shard, taker);
        else
            missing_bytes +=
                shard->memory_bytes + (missing_bytes ? 0 : sg_placement_least_overhead(placement) + 1);
    }
    return missing_bytes;
}

static int largest_first(const void *a, const void *b)
{
    const sg_place_shard *x = *(sg_place_shard *const *)a, *y = *(sg_place_shard *const *)b;
    return x->work != y->work ? SG_COMPARE(y->work, x->work) : SG_COMPARE(x, y);
}

uint64_t sg_placement_complete(sg_placement *placement)
{
    qsort(placement->by_size, placement->n_shards, sizeof *placement->by_size, largest_first);
    for (size_t i = 0; i < placement->n_shards; i++) {
        sg_place_shard *shard = placement->by_size[i];
        size_t owner = shard->owner;
        shard->owner = SG_NO_OWNER;
        if (owner != SG_NO_OWNER && can_take(placement, &placement->workers[owner], shard))
            give(placement, shard, owner);
    }
    if (!place_orphans(placement, finish_time))
        return 0;
    /* Packing from scratch may still fit, at the price of loading again and of an uneven pace. */
    for (size_t i = 0; i < placement->n_shards; i++)
        if (placement->shards[i].owner != SG_NO_OWNER)
            take_back(placement, &placement->shards[i]);
    return place_orphans(placement, wasted_memory);
}

uint64_t sg_placement_balance(sg_placement *placement)
{
    double total_work = 0, total_speed = 0;
    for (size_t i = 0; i < placement->n_workers; i++) {
        total_work += (double)placement->workers[i].work;
        total_speed += placement->workers[i].is_excluded ? 0 : placement->workers[i].speed;
    }
    uint64_t moved_work = 0;
    for (size_t i = 0; i < placement->n_shards; i++) {
        sg_place_shard *shard = placement->by_size[i];
        size_t owner = shard->owner;
        double before = (double)placement->workers[owner].work / placement->workers[owner].speed;
        if (before <= total_work / total_speed)
            continue;
        take_back(placement, shard);
        size_t taker = best_taker(placement, shard, finish_time);
        bool is_better = finish_time(placement, &placement->workers[taker], shard) < before;
        give(placement, shard, is_better ? taker : owner);
        moved_work += is_better ? shard->work : 0;
    }
    return moved_work;
}

double sg_placement_duration(const sg_placement *placement)
{
    double duration = 0;
    for (size_t i = 0; i < placement->n_workers; i++)
        duration = fmax(duration, (double)placement->workers[i].work / placement->workers[i].speed);
    return duration;
}

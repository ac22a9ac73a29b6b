/* Gives each shard to the worker that would finish first, within each worker's memory. */
#include "coordinator/core/placement.h"

#include <math.h>
#include <stdlib.h>

/* Where rows lie in scratch files, memory does more for them than for a large cache. */
enum { MAX_CACHE_BYTES = 1 << 30, MAX_SPILLED_CACHE_BYTES = 256 << 20, MAX_WINDOW_BYTES = 128 << 20 };

bool sg_placement_init(sg_placement *placement, size_t n_workers, size_t n_shards)
{
    *placement = (sg_placement){.n_workers = n_workers, .n_shards = n_shards};
    SG_POOL_NEW(&placement->pool, placement->workers, n_workers);
    SG_POOL_NEW(&placement->pool, placement->shards, n_shards);
    SG_POOL_NEW(&placement->pool, placement->by_size, n_shards);
    if (placement->pool.failed)
        return false;
    for (size_t i = 0; i < n_shards; i++) {
        placement->shards[i].owner = placement->shards[i].keeper = SG_NO_OWNER;
        placement->by_size[i] = &placement->shards[i];
    }
    return true;
}

static bool spills(const sg_placement *placement, const sg_place_worker *worker)
{
    return placement->spills && worker->least_window_bytes;
}

static uint64_t overhead_of(const sg_placement *placement, const sg_place_worker *worker)
{
    return worker->engine_bytes + (spills(placement, worker) ? worker->least_window_bytes : 0);
}

uint64_t sg_placement_least_overhead(const sg_placement *placement)
{
    uint64_t least = placement->n_workers ? UINT64_MAX : 0;
    for (size_t i = 0; i < placement->n_workers; i++)
        least = SG_MIN(least, overhead_of(placement, &placement->workers[i]));
    return least;
}

static uint64_t bytes_in_memory(const sg_place_shard *shard, bool is_spilled)
{
    return shard->memory_bytes - (is_spilled ? shard->movable_bytes : 0);
}

uint64_t sg_placement_least_bytes(const sg_placement *placement)
{
    uint64_t n_bytes = sg_placement_least_overhead(placement);
    for (size_t i = 0; i < placement->n_shards; i++)
        n_bytes += bytes_in_memory(&placement->shards[i], placement->spills);
    return n_bytes;
}

/* What the shard would add to the worker's pool. */
static uint64_t bytes_needed(const sg_placement *placement, const sg_place_worker *worker,
                             const sg_place_shard *shard)
{
    uint64_t copy_bytes = worker->needs_copies ? shard->work : 0;
    return bytes_in_memory(shard, spills(placement, worker)) + copy_bytes +
           (worker->n_shards ? 0 : overhead_of(placement, worker));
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
           bytes_needed(placement, worker, shard) <= bytes_free(placement, worker);
}

static void give(sg_placement *placement, sg_place_shard *shard, size_t owner)
{
    sg_place_worker *worker = &placement->workers[owner];
    placement->workers[worker->pool].pool_used_bytes += bytes_needed(placement, worker, shard);
    worker->work += shard->work;
    worker->movable_bytes += shard->movable_bytes;
    worker->n_shards++;
    shard->owner = owner;
}

static void take_back(sg_placement *placement, sg_place_shard *shard)
{
    sg_place_worker *worker = &placement->workers[shard->owner];
    worker->n_shards--;
    worker->work -= shard->work;
    worker->movable_bytes -= shard->movable_bytes;
    placement->workers[worker->pool].pool_used_bytes -= bytes_needed(placement, worker, shard);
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
    return (double)bytes_free(placement, worker) + (double)bytes_needed(placement, worker, shard);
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
            missing_bytes += bytes_in_memory(shard, placement->spills) +
                             (missing_bytes ? 0 : sg_placement_least_overhead(placement) + 1);
    }
    return missing_bytes;
}

static int largest_first(const void *a, const void *b)
{
    const sg_place_shard *x = *(sg_place_shard *const *)a, *y = *(sg_place_shard *const *)b;
    return x->work != y->work ? SG_COMPARE(y->work, x->work) : SG_COMPARE(x, y);
}

static void take_all_back(sg_placement *placement)
{
    for (size_t i = 0; i < placement->n_shards; i++)
        if (placement->shards[i].owner != SG_NO_OWNER)
            take_back(placement, &placement->shards[i]);
}

/* When all would finish, if the work could be divided at will. */
static double even_duration(const sg_placement *placement)
{
    double total_work = 0, total_speed = 0;
    for (size_t i = 0; i < placement->n_shards; i++)
        total_work += (double)placement->shards[i].work;
    for (size_t i = 0; i < placement->n_workers; i++)
        total_speed += placement->workers[i].is_excluded ? 0 : placement->workers[i].speed;
    return total_speed > 0 ? total_work / total_speed : INFINITY;
}

/* It may have dropped the shard since, so it gets it only while it has less than an even share. */
static bool keeper_may_take(const sg_placement *placement, const sg_place_shard *shard, double even)
{
    const sg_place_worker *keeper = shard->keeper == SG_NO_OWNER ? NULL : &placement->workers[shard->keeper];
    return keeper && can_take(placement, keeper, shard) &&
           ((double)keeper->work + (double)shard->work / 4) / keeper->speed <= even;
}

static uint64_t place_all(sg_placement *placement, bool may_spill)
{
    take_all_back(placement);
    placement->spills = may_spill;
    for (size_t i = 0; i < placement->n_shards; i++) {
        sg_place_shard *shard = placement->by_size[i];
        size_t owner = shard->first_owner;
        if (owner != SG_NO_OWNER && can_take(placement, &placement->workers[owner], shard))
            give(placement, shard, owner);
    }
    double even = even_duration(placement);
    for (size_t i = 0; i < placement->n_shards; i++) {
        sg_place_shard *shard = placement->by_size[i];
        if (shard->owner == SG_NO_OWNER && keeper_may_take(placement, shard, even))
            give(placement, shard, shard->keeper);
    }
    if (!place_orphans(placement, finish_time))
        return 0;
    /* Packing afresh may still fit, at the price of loading again and of an uneven pace. */
    take_all_back(placement);
    return place_orphans(placement, wasted_memory);
}

uint64_t sg_placement_complete(sg_placement *placement)
{
    qsort(placement->by_size, placement->n_shards, sizeof *placement->by_size, largest_first);
    for (sg_place_shard *shard = placement->shards; shard < placement->shards + placement->n_shards;
         shard++) {
        shard->first_owner = shard->owner;
        shard->owner = SG_NO_OWNER;
    }
    uint64_t missing_bytes = place_all(placement, false);
    bool has_scratch = false;
    for (size_t i = 0; i < placement->n_workers; i++)
        has_scratch |= placement->workers[i].least_window_bytes > 0;
    if (!missing_bytes || !has_scratch)
        return missing_bytes;
    uint64_t bytes_without_files = sg_placement_least_bytes(placement);
    missing_bytes = place_all(placement, true);
    /* A window may be larger than the rows of a small job. The lesser need is the one to tell. */
    return !missing_bytes || sg_placement_least_bytes(placement) < bytes_without_files
               ? missing_bytes
               : place_all(placement, false);
}

sg_budget sg_placement_budget(const sg_placement *placement, size_t worker, bool is_prepared)
{
    const sg_place_worker *self = &placement->workers[worker];
    size_t n_sharing = 1;
    for (size_t i = self->pool + 1; i < placement->n_workers; i++)
        n_sharing += placement->workers[i].pool == self->pool;
    uint64_t spare = bytes_free(placement, self) / n_sharing;
    if (!spills(placement, self)) {
        uint64_t cache = SG_MIN(spare / 2, MAX_CACHE_BYTES),
                 window = SG_MIN(spare / 4, self->least_window_bytes / 2);
        return (sg_budget){cache, self->movable_bytes + spare - cache - window, window,
                           (spare - cache - window) / 2};
    }
    uint64_t cache = is_prepared ? SG_MIN(spare / 4, MAX_SPILLED_CACHE_BYTES) : spare / 2;
    uint64_t window = SG_MIN(spare / 4, MAX_WINDOW_BYTES);
    /* Most of the least window is for what threads touch before they next look at it. */
    return (sg_budget){cache, spare - cache - window, window + self->least_window_bytes / 3};
}

bool sg_placement_allows(const sg_placement *placement, size_t worker, bool is_prepared, sg_budget given)
{
    sg_budget now = sg_placement_budget(placement, worker, is_prepared);
    uint64_t wanted_bytes = placement->workers[worker].movable_bytes;
    /* The cache fills only once the job is prepared. */
    uint64_t used_bytes =
        SG_MIN(given.row_bytes, wanted_bytes) + given.window_bytes + (is_prepared ? given.cache_bytes : 0);
    return given.row_bytes >= SG_MIN(now.row_bytes, wanted_bytes) &&
           used_bytes <= now.row_bytes + now.window_bytes + now.cache_bytes;
}

static uint64_t move_off_late_workers(sg_placement *placement, bool only_to_keepers)
{
    double even = even_duration(placement);
    uint64_t moved_work = 0;
    for (size_t i = 0; i < placement->n_shards; i++) {
        sg_place_shard *shard = placement->by_size[i];
        size_t owner = shard->owner;
        double before = (double)placement->workers[owner].work / placement->workers[owner].speed;
        if (before <= even || (only_to_keepers && !keeper_may_take(placement, shard, even)))
            continue;
        take_back(placement, shard);
        size_t taker = only_to_keepers ? shard->keeper : best_taker(placement, shard, finish_time);
        bool is_better = finish_time(placement, &placement->workers[taker], shard) < before;
        give(placement, shard, is_better ? taker : owner);
        moved_work += is_better ? shard->work : 0;
    }
    return moved_work;
}

uint64_t sg_placement_balance(sg_placement *placement)
{
    uint64_t moved_work = move_off_late_workers(placement, true);
    return moved_work + move_off_late_workers(placement, false);
}

double sg_placement_duration(const sg_placement *placement)
{
    double duration = 0;
    for (size_t i = 0; i < placement->n_workers; i++)
        duration = fmax(duration, (double)placement->workers[i].work / placement->workers[i].speed);
    return duration;
}

/* What can happen to a process or a link, by name or at random. */
#include "tests/sim/world.h"

void sim_set_faults(sim *cluster, sim_faults faults)
{
    cluster->faults = faults;
}

void sim_kill_worker(sim *cluster, int worker)
{
    sim_end_worker(cluster, &cluster->nodes[worker]);
}

void sim_drain_worker(sim *cluster, int worker)
{
    if (cluster->nodes[worker].core)
        sim_step_worker(cluster, &cluster->nodes[worker], (sg_worker_event){SG_WORKER_DRAIN});
}

void sim_freeze_worker(sim *cluster, int worker, uint64_t ms)
{
    cluster->nodes[worker].frozen_until_ms = cluster->now_ms + ms;
}

void sim_hang_worker(sim *cluster, int worker, uint64_t ms)
{
    node *hung = &cluster->nodes[worker];
    hung->hung_until_ms = SG_MAX(hung->hung_until_ms, ms == SG_NEVER ? ms : cluster->now_ms + ms);
}

void sim_slow_worker(sim *cluster, int worker, uint64_t shard_ms)
{
    cluster->nodes[worker].options.shard_ms = shard_ms;
}

void sim_break_link(sim *cluster, int worker)
{
    node *end = &cluster->nodes[worker];
    if (end->peer)
        sim_schedule(cluster, cluster->now_ms, EVENT_BROKEN, worker, end->life)->peer = end->peer;
}

void sim_stall_link(sim *cluster, int worker, uint64_t ms)
{
    cluster->nodes[worker].stalled_until_ms = cluster->now_ms + ms;
}

void sim_kill_coordinator(sim *cluster, uint64_t restart_ms)
{
    if (!cluster->core)
        return;
    sim_end_coordinator(cluster);
    sim_lose_or_keep_commit(cluster);
    sim_break_all_links(cluster);
    sim_schedule(cluster, cluster->now_ms + restart_ms, EVENT_START_COORDINATOR, 0, 0);
}

void sim_freeze_coordinator(sim *cluster, uint64_t ms)
{
    cluster->frozen_until_ms = cluster->now_ms + ms;
}

void sim_slow_computations(sim *cluster, uint64_t ms)
{
    cluster->computation_ms = ms;
}

void sim_fill_disk(sim *cluster, uint64_t ms)
{
    cluster->disk_full_until_ms = cluster->now_ms + ms;
}

void sim_stall_reads(sim *cluster, sg_read_kind kind, uint64_t ms)
{
    cluster->reads_stalled_until_ms[kind] = cluster->now_ms + ms;
}

/* Mostly short, and sometimes well past the lease and the workers' patience. */
static uint64_t random_duration_ms(sim *cluster)
{
    uint64_t lease_ms = (uint64_t)(1000 * cluster->options.settings.lease_s);
    return 1 + random_below(&cluster->random, sim_chance(cluster, 0.5) ? 30 : 4 * lease_ms);
}

static bool spend(sim *cluster, double probability)
{
    bool is_spent = cluster->faults.process_budget && sim_chance(cluster, probability);
    cluster->faults.process_budget -= is_spent;
    return is_spent;
}

/* Whether the job can end without this worker. */
static bool has_stand_in(const sim *cluster, const node *worker)
{
    for (const node *other = cluster->nodes; other < cluster->nodes + cluster->n_workers; other++)
        if (other != worker && other->options.part == worker->options.part &&
            other->hung_until_ms != SG_NEVER)
            return true;
    return false;
}

static void strike(sim *cluster)
{
    int worker = (int)random_below(&cluster->random, (uint64_t)cluster->n_workers);
    uint64_t ms = random_duration_ms(cluster);
    switch (random_below(&cluster->random, 23)) {
    case 0:
    case 1:
        sim_kill_worker(cluster, worker);
        break;
    case 2:
        sim_drain_worker(cluster, worker);
        break;
    case 3:
        sim_freeze_worker(cluster, worker, ms);
        break;
    case 4:
        sim_break_link(cluster, worker);
        break;
    case 5: /* Several links stall, and come free in any order. */
        for (int i = 0; i < cluster->n_workers; i++)
            if (i == worker || sim_chance(cluster, 0.5))
                sim_stall_link(cluster, i, random_duration_ms(cluster));
        break;
    case 6:
        sim_kill_coordinator(cluster, ms);
        break;
    case 7:
        sim_freeze_coordinator(cluster, ms);
        break;
    case 8:
        sim_fill_disk(cluster, ms);
        break;
    case 9:
        sim_hang_worker(cluster, worker, 2 * ms);
        break;
    case 10:
        sim_hang_worker(cluster, worker, has_stand_in(cluster, &cluster->nodes[worker]) ? SG_NEVER : 8 * ms);
        break;
    case 11:
        sim_stall_reads(cluster, (sg_read_kind)random_below(&cluster->random, SG_READ_RECORDS + 1), ms);
        break;
    case 12:
        sim_back_up(cluster);
        break;
    case 13:
    case 14:
        sim_restore(cluster, ms);
        break;
    case 15:
    case 16:
    case 17:
        sim_start_on(cluster, SIM_OLD + (sim_store)random_below(&cluster->random, SIM_BACKUP - SIM_OLD),
                     1 + ms % 30);
        sim_schedule(cluster, cluster->now_ms + 200 + ms, EVENT_PUT_RIGHT, 0, 0);
        break;
    case 18:
    case 19:
    case 20:
    case 21: {
        int other = (int)random_below(&cluster->random, (uint64_t)cluster->n_workers);
        sim_cut_workers(cluster, worker, other, ms % 4 == 0 ? 0 : ms % 4 == 1 ? SG_NEVER : ms);
        break;
    }
    default:
        sim_slow_worker(cluster, worker, 1 + ms % 20);
    }
}

/* Faults follow the work and not the clock, or most would fall on a cluster that is only waiting. */
void sim_maybe_fault(sim *cluster)
{
    for (bool is_first = true; spend(cluster, is_first ? cluster->faults.process_fault : 0.3);
         is_first = false)
        strike(cluster);
}

bool sim_maybe_crash_at_commit(sim *cluster)
{
    if (!spend(cluster, cluster->faults.crash_at_commit))
        return false;
    if (sim_chance(cluster, 0.7))
        sim_kill_coordinator(cluster, random_duration_ms(cluster));
    else
        sim_kill_worker(cluster, (int)random_below(&cluster->random, (uint64_t)cluster->n_workers));
    return !cluster->core;
}

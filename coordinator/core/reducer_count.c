/* How many reducers a step gets. More of them spread its bytes over more links, but cost more messages.
 *
 * A step's cost is that of the messages and bytes on its longest path. The price of each is measured: it is
 * the time that steps took beyond their computing, in steps that were mostly messages or mostly bytes. */
#include <math.h>

#include "coordinator/core/state.h"

/* What is assumed until steps have been measured: encrypted links of 10 Gbit/s. */
static const sg_measured_cost first_message_cost = {1000, 100}, first_byte_cost = {500, 250000};

enum {
    LARGE_MESSAGE_BYTES = 2 << 10, /* In a step that has more for each message, the bytes take the time. */
    /* A busy machine can make either price look like anything, so their ratio is kept within these. The least
     * rises with the workers, since each reducer costs all of them messages, and they may share processors.
     */
    LEAST_MESSAGE_BYTES_A_WORKER = 512,
    MOST_MESSAGE_BYTES = 32 << 10,
    LEAST_RELAYED_WORKERS =
        16, /* To fewer, the coordinator sends a step sooner than reducers could pass it on. */
};

#define KEPT 0.98 /* Of the earlier steps' weight, at each new one. */

typedef struct {
    double n_messages, n_bytes;
} path;

static path longest_path(sg_reduction_way way, double n_workers, double n_reducers, double partial_bytes)
{
    enum { HOP_MESSAGES = 2 };
    if (n_reducers == 0)
        return (path){2 * n_workers, n_workers * partial_bytes};
    /* A worker sends each reducer its part, and answers up to two requests from each. */
    if (way == SG_REDUCE_BY_KEY)
        return (path){2 * n_workers + 6 * n_reducers + HOP_MESSAGES,
                      (n_workers - 1) / n_reducers * partial_bytes};
    double n_partials = n_workers / n_reducers + n_reducers;
    return (path){n_workers + n_partials + HOP_MESSAGES, n_partials * partial_bytes};
}

static double price(sg_measured_cost measured, sg_measured_cost assumed)
{
    return (measured.microseconds + assumed.microseconds) / (measured.amount + assumed.amount);
}

double sg_reducers_message_bytes(const sg_coordinator *core, size_t n_workers)
{
    const sg_reducers *reducers = &core->reducers;
    double ratio =
        price(reducers->of_messages, first_message_cost) / price(reducers->of_bytes, first_byte_cost);
    return SG_MIN(SG_MAX(ratio, LEAST_MESSAGE_BYTES_A_WORKER * (double)n_workers), MOST_MESSAGE_BYTES);
}

static double expected_partial_bytes(const sg_run *run)
{
    const sg_step_reduction *step = &run->reduction;
    double key_bytes = run->key_bytes[step->kind] > 0 ? run->key_bytes[step->kind] : (double)step->key_bytes;
    return key_bytes * (double)step->n_keys;
}

/* All of a reducer's parts may arrive before it can merge one, and few reducers each get many. */
static bool can_hold_parts(const sg_run *run, size_t n_reducers)
{
    enum { FEW_PARTIALS = 4, MEMORY_SHARES = 8 };
    double n_partials = (double)run->n_owners / (double)SG_MAX(n_reducers, 1);
    for (size_t rank = 0; n_reducers && n_partials > FEW_PARTIALS && rank < run->n_owners; rank++) {
        const sg_worker_state *worker = run->owners[rank];
        if (worker->links.slot && worker->hello.memory_bytes &&
            n_partials * expected_partial_bytes(run) * MEMORY_SHARES > (double)worker->hello.memory_bytes)
            return false;
    }
    return true;
}

/* Powers of two divide a tree's levels evenly. */
static size_t best_count(const sg_run *run, size_t most)
{
    const sg_coordinator *core = run->core;
    const sg_step_reduction *step = &run->reduction;
    most = SG_MIN(most, step->way == SG_REDUCE_BY_KEY ? step->n_keys : run->n_owners);
    if (core->config.settings.n_reducers)
        most = SG_MIN(most, (size_t)core->config.settings.n_reducers);
    if (!can_hold_parts(run, most))
        return 0;
    if (core->config.settings.n_reducers)
        return most;
    double message_bytes = sg_reducers_message_bytes(core, run->n_owners), least_cost = 0;
    /* With many workers even a small step would keep the coordinator from its other clients. */
    size_t least = SG_MIN(most, step->way == SG_REDUCE_BY_KEY && run->n_owners >= SG_MANY_WORKERS),
           best = least;
    for (size_t count = least;; count = SG_MIN(count ? 2 * count : 1, most)) {
        path longest =
            longest_path(step->way, (double)run->n_owners, (double)count, expected_partial_bytes(run));
        double cost = longest.n_messages * message_bytes + longest.n_bytes;
        if (count == least || cost < least_cost) {
            least_cost = cost;
            best = count;
        }
        if (count == most)
            return can_hold_parts(run, best) ? best : most;
    }
}

static uint64_t take_turns(size_t *next_slot, uint64_t ready, size_t count)
{
    uint64_t chosen = 0;
    while (sg_count_slots(chosen) < count) {
        chosen |= ready & 1ULL << *next_slot;
        *next_slot = (*next_slot + 1) % SG_MAX_REDUCERS;
    }
    return chosen;
}

uint64_t sg_reducers_choose(sg_run *run)
{
    sg_coordinator *core = run->core;
    sg_reducers *reducers = &core->reducers;
    if (run->reduction.way == SG_REDUCE_NOWHERE || run->n_owners < 2)
        return 0;
    size_t n_wanted = best_count(run, SG_MIN(run->n_owners, SG_MAX_REDUCERS));
    if (n_wanted > reducers->n_wanted) {
        reducers->n_wanted = n_wanted;
        reducers->review_at_ms = core->now_ms;
    }
    uint64_t ready = sg_reducers_ready(core, run);
    return take_turns(&reducers->next_slot, ready, best_count(run, sg_count_slots(ready)));
}

uint64_t sg_reducers_choose_relays(sg_run *run)
{
    sg_coordinator *core = run->core;
    /* A placement's first step must not overtake the assignments. */
    if (!run->pace.n_steps || (run->n_owners < LEAST_RELAYED_WORKERS && !core->config.settings.n_reducers))
        return 0;
    uint64_t ready = sg_reducers_ready(core, run);
    size_t count = SG_MIN(sg_count_slots(ready), (size_t)ceil(sqrt((double)run->n_owners)));
    bool are_enough = count * SG_COUNT(((sg_Step *)0)->relay_to) >= run->n_owners;
    /* They take no turn from the next step's reducers, which would leave some slots always out. */
    return are_enough ? take_turns(&(size_t){core->reducers.next_slot}, ready, count) : 0;
}

void sg_reducers_measure(sg_run *run)
{
    sg_coordinator *core = run->core;
    const sg_step_reduction *step = &run->reduction;
    double n_workers = (double)run->n_owners, partial_bytes = (double)run->step_bytes / n_workers;
    if (step->way != SG_REDUCE_NOWHERE)
        run->key_bytes[step->kind] = (1 + partial_bytes) / (double)step->n_keys;
    core->reducers.n_steps += run->reducers != 0;
    /* Set-up steps wait for disks, and a worker's own clock leaves some of that out. */
    if (run->job->phase != SG_PHASE_ROUNDS || !run->pace.n_steps || run->n_owners < 2)
        return;
    path longest = longest_path(step->way, n_workers, (double)sg_count_slots(run->reducers), partial_bytes);
    bool is_large = longest.n_bytes > LARGE_MESSAGE_BYTES * longest.n_messages;
    sg_measured_cost *cost = is_large ? &core->reducers.of_bytes : &core->reducers.of_messages;
    /* The clock counts milliseconds, so one step may seem to take less than none. The sums are right. */
    double microseconds = 1000 * (double)(core->now_ms - run->step_started_ms) - (double)run->slowest_us;
    cost->microseconds = SG_MAX(KEPT * cost->microseconds + microseconds, 0);
    cost->amount = KEPT * cost->amount + (is_large ? longest.n_bytes : longest.n_messages);
}

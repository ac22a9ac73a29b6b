/* Which workers are offered as reducers, and which of those the others can reach. See reducers.h. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "common/base/protobuf.h"
#include "coordinator/core/state.h"

enum {
    LEASES_OF_PATIENCE = 2, /* For a link or a step. More than one, so that a frozen worker is lost first. */
    MAX_DOUBLINGS = 6,
    FEW_WORKERS = 4,  /* Fewer get reducers only once a step would have gained by them. */
    LINKING_MS = 250, /* Many workers' first step waits so long for new links. */
};

static uint64_t patience_ms(const sg_coordinator *core)
{
    return LEASES_OF_PATIENCE * core->lease_ms;
}

/* The workers of one job reduce for each other. So do all idle ones, so that the next job finds its links in
 * place. `run` is NULL for those. */
static bool takes_part(const sg_worker_state *worker, const sg_run *run)
{
    return worker->run == run && !worker->hello.in_process &&
           (!run || !run->is_placed || worker->shards.count);
}

static uint64_t slots_of(const sg_coordinator *core, const sg_run *run)
{
    uint64_t own = 0;
    for (uint64_t slots = core->reducers.offered; slots; slots &= slots - 1)
        if (takes_part(core->reducers.slots[__builtin_ctzll(slots)].worker, run))
            own |= slots & -slots;
    return own;
}

static size_t slot_number(uint64_t slots)
{
    return (size_t)__builtin_ctzll(slots);
}

static void set_slot(sg_coordinator *core, size_t slot, sg_worker_state *worker)
{
    sg_reducers *reducers = &core->reducers;
    uint64_t bit = 1ULL << slot;
    if (reducers->slots[slot].worker)
        reducers->slots[slot].worker->links.slot = 0;
    if (worker)
        worker->links.slot = bit;
    reducers->slots[slot].worker = worker;
    reducers->slots[slot].version = ++reducers->version;
    reducers->slots[slot].offered_ms = reducers->changed_ms = reducers->review_at_ms = core->now_ms;
    reducers->offered = worker ? reducers->offered | bit : reducers->offered & ~bit;
    for (size_t i = 0; i < core->n_workers; i++)
        core->workers[i]->links.linked &= ~bit;
}

void sg_reducers_withdraw(sg_coordinator *core, const sg_worker_state *worker)
{
    if (worker->links.slot)
        set_slot(core, slot_number(worker->links.slot), NULL);
}

/* Each failure keeps it out for twice as long, so a link that connects but carries nothing cannot hold a job
 * up again and again. */
SG_PRINTF(3) static void bar(sg_coordinator *core, uint64_t slots, const char *format, ...)
{
    char text[sizeof core->workers[0]->links.failure];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    sg_log(SG_LOG_INFO, "%s; partials go to other reducers, or through the coordinator", text);
    for (; slots; slots &= slots - 1) {
        sg_worker_links *links = &core->reducers.slots[slot_number(slots)].worker->links;
        if (core->now_ms > links->barred_until_ms + (patience_ms(core) << MAX_DOUBLINGS))
            links->n_failures = 0;
        links->barred_until_ms =
            core->now_ms + (patience_ms(core) << SG_MIN(links->n_failures, MAX_DOUBLINGS));
        links->n_failures++;
        memcpy(links->failure, text, sizeof text);
        set_slot(core, slot_number(slots), NULL);
    }
}

static const sg_Hello *first_of(const sg_coordinator *core, uint64_t slots)
{
    return &core->reducers.slots[slot_number(slots)].worker->hello;
}

static void send_list(sg_coordinator *core, sg_worker_state *worker, sg_blob **list)
{
    const sg_reducers *reducers = &core->reducers;
    sg_buf bulk = {0};
    for (uint64_t slots = *list ? 0 : reducers->offered; slots; slots &= slots - 1) {
        const sg_worker_state *listed = reducers->slots[slot_number(slots)].worker;
        sg_Reducer entry = {listed->id, listed->incarnation,
                            .version = reducers->slots[slot_number(slots)].version};
        memcpy(entry.address, listed->hello.address, sizeof entry.address);
        sg_buf_proto(&bulk, sg_Reducer_fields, &entry);
    }
    if (!*list && sg_blob_adopt(&bulk, list, NULL) != SG_OK)
        sg_core_out_of_memory(core);
    sg_send_to_worker(core, worker, sg_ClusterType_MSG_REDUCERS, sg_Reducers_fields,
                      &(sg_Reducers){reducers->version, reducers->offered}, *list);
    worker->links.list_version = reducers->version;
    worker->links.list_sequence = core->last_sequence;
}

/* Whatever was lost, nothing more will happen once every worker has been idle for a while. */
static void check_for_stall(sg_run *run)
{
    sg_coordinator *core = run->core;
    uint64_t unanswered = 0;
    for (size_t rank = 0; rank < run->n_owners; rank++) {
        const sg_worker_links *links = &run->owners[rank]->links;
        if (links->idle_ms < patience_ms(core))
            return;
        unanswered |= links->has_counted ? 0 : links->slot & run->reducers;
    }
    bar(core, unanswered, "worker %s at %s has not heard from every worker", first_of(core, unanswered)->name,
        first_of(core, unanswered)->address);
    /* Links that this step did not use may be dead too. Dialling them all again shows which. */
    for (size_t i = 0; i < run->n_workers; i++)
        sg_reducers_withdraw(core, run->workers[i]);
    sg_run_suspend(run);
}

void sg_reducers_report(sg_coordinator *core, sg_worker_state *worker, const sg_Report *report)
{
    sg_reducers *reducers = &core->reducers;
    sg_worker_links *links = &worker->links;
    uint64_t linked = 0;
    for (uint64_t slots = report->linked & reducers->offered; slots; slots &= slots - 1)
        if (reducers->slots[slot_number(slots)].version <= report->list_version)
            linked |= slots & -slots;
    uint64_t lost = links->linked & ~linked;
    links->linked = linked;
    links->unlinked_ms = lost ? core->now_ms : links->unlinked_ms;
    links->messages_sent = report->messages_sent;
    links->bytes_sent = report->bytes_sent;
    links->bytes_received = report->bytes_received;
    if (report->list_version < links->list_version && report->echo >= links->list_sequence) {
        links->list_version = 0;
        reducers->review_at_ms = core->now_ms;
    }
    sg_run *run = worker->run;
    if (!run || !sg_run_awaits_reducers(run) || !worker->shards.count)
        return;
    links->idle_ms = report->stamp == worker->awaited_stamp ? report->idle_ms : 0;
    if ((lost &= run->reducers)) {
        bar(core, lost, "the link from worker %s to worker %s at %s broke", worker->hello.name,
            first_of(core, lost)->name, first_of(core, lost)->address);
        sg_run_suspend(run);
    } else if (links->idle_ms >= patience_ms(core)) {
        check_for_stall(run);
    }
}

static void bar_the_unreachable(sg_coordinator *core, const sg_run *run)
{
    const sg_reducers *reducers = &core->reducers;
    uint64_t own = slots_of(core, run);
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_state *worker = core->workers[i];
        uint64_t failed = 0, since_ms = SG_MAX(worker->joined_ms, worker->links.unlinked_ms);
        for (uint64_t slots = own & reducers->offered & ~worker->links.linked; slots; slots &= slots - 1)
            if (core->now_ms >
                SG_MAX(since_ms, reducers->slots[slot_number(slots)].offered_ms) + patience_ms(core))
                failed |= slots & -slots;
        if (failed && takes_part(worker, run))
            bar(core, failed, "worker %s cannot reach worker %s at %s", worker->hello.name,
                first_of(core, failed)->name, first_of(core, failed)->address);
    }
}

static bool is_loopback(const char *address)
{
    return strncmp(address, "tcp://127.", 10) == 0 || strncmp(address, "tcp://[::1]:", 12) == 0 ||
           strncmp(address, "tcp://localhost:", 16) == 0;
}

static size_t count_reducers_on_host(const sg_coordinator *core, const char *address)
{
    const char *colon = strrchr(address, ':');
    size_t count = 0, host_size = colon ? (size_t)(colon - address) + 1 : 0;
    for (uint64_t slots = core->reducers.offered; slots; slots &= slots - 1)
        count += strncmp(first_of(core, slots)->address, address, host_size) == 0;
    return count;
}

/* Workers on one host share its link, so hosts take turns. NULL if there is none. */
static sg_worker_state *choose_next(const sg_coordinator *core, const sg_run *run, bool has_several_hosts)
{
    sg_worker_state *best = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < core->n_workers && fewest; i++) {
        sg_worker_state *worker = core->workers[i];
        const char *address = worker->hello.address;
        if (!takes_part(worker, run) || !*address || worker->links.slot ||
            core->now_ms < worker->links.barred_until_ms || (has_several_hosts && is_loopback(address)))
            continue;
        size_t count = count_reducers_on_host(core, address);
        best = count < fewest ? worker : best;
        fewest = SG_MIN(count, fewest);
    }
    return best;
}

static bool is_in_use(const sg_worker_state *worker)
{
    return worker->run && sg_run_awaits_reducers(worker->run) && (worker->links.slot & worker->run->reducers);
}

/* When slots are short, each job has a part of them by its number of workers. */
static void offer_reducers(sg_coordinator *core, const sg_run *run, size_t n_in_all, bool has_several_hosts)
{
    sg_reducers *reducers = &core->reducers;
    size_t n_workers = 0;
    for (size_t i = 0; i < core->n_workers; i++)
        n_workers += takes_part(core->workers[i], run);
    bar_the_unreachable(core, run);
    size_t n_wanted =
        SG_MAX(reducers->n_wanted, n_workers < FEW_WORKERS ? 0 : (size_t)(3 * sqrt((double)n_workers)));
    if (core->config.settings.n_reducers)
        n_wanted = (size_t)core->config.settings.n_reducers;
    size_t most = SG_MAX_REDUCERS * n_workers / SG_MAX(n_in_all, 1);
    n_wanted = n_workers < 2 ? 0 : SG_MIN(n_wanted, most);
    for (size_t i = 0; i < core->n_workers && sg_count_slots(slots_of(core, run)) > most; i++)
        if (takes_part(core->workers[i], run) && !is_in_use(core->workers[i]))
            sg_reducers_withdraw(core, core->workers[i]);
    for (sg_worker_state *next; sg_count_slots(slots_of(core, run)) < n_wanted &&
                                sg_count_slots(reducers->offered) < SG_MAX_REDUCERS &&
                                (next = choose_next(core, run, has_several_hosts));)
        set_slot(core, slot_number(~reducers->offered), next);
}

static void review(sg_coordinator *core)
{
    sg_reducers *reducers = &core->reducers;
    size_t n_workers = 0;
    bool has_several_hosts = false; /* Then a loopback address would lead the others to their own host. */
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_state *worker = core->workers[i];
        n_workers += takes_part(worker, worker->run);
        has_several_hosts |= *worker->hello.address && !is_loopback(worker->hello.address);
    }
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_state *worker = core->workers[i];
        bool is_misleading = has_several_hosts && is_loopback(worker->hello.address);
        if (!takes_part(worker, worker->run) || (is_misleading && !is_in_use(worker)))
            sg_reducers_withdraw(core, worker);
    }
    offer_reducers(core, NULL, n_workers, has_several_hosts);
    for (size_t i = 0; i < core->n_runs; i++)
        offer_reducers(core, core->runs[i], n_workers, has_several_hosts);
    sg_blob *list = NULL;
    uint64_t ready = sg_reducers_ready(core, NULL);
    for (size_t i = 0; i < core->n_workers; i++) {
        sg_worker_state *worker = core->workers[i];
        if (worker->links.slot & ready)
            worker->links.failure[0] = '\0';
        if (worker->links.list_version != reducers->version)
            send_list(core, worker, &list);
    }
    sg_blob_unref(list);
}

void sg_reducers_tick(sg_coordinator *core)
{
    sg_reducers *reducers = &core->reducers;
    if (core->now_ms >= reducers->review_at_ms) {
        review(core);
        reducers->review_at_ms = core->now_ms + core->ping_interval_ms;
    }
    if (core->n_workers > 1)
        sg_wake_by(core, reducers->review_at_ms);
}

uint64_t sg_reducers_ready(const sg_coordinator *core, const sg_run *run)
{
    sg_worker_state *const *workers = run ? run->workers : core->workers;
    uint64_t ready = slots_of(core, run);
    for (size_t i = 0; i < (run ? run->n_workers : core->n_workers); i++)
        if (takes_part(workers[i], run))
            ready &= workers[i]->links.linked;
    for (size_t i = 0; !run && i < core->n_runs; i++)
        ready |= sg_reducers_ready(core, core->runs[i]);
    return ready;
}

uint64_t sg_reducers_due_ms(const sg_run *run)
{
    const sg_coordinator *core = run->core;
    if (run->pace.n_steps || run->n_owners < SG_MANY_WORKERS ||
        sg_reducers_ready(core, run) == slots_of(core, run))
        return 0;
    return SG_MIN(SG_MAX(core->reducers.changed_ms, core->last_join_ms), run->step_started_ms) + LINKING_MS;
}

/* Connections between workers. A cut pair passes nothing and closes nothing, as behind a firewall that drops
 * packets; its connections break only when the cut ends. */
#include <stdlib.h>

#include "tests/sim/world.h"

enum { REDIAL_MS = 100 };

static int index_of(const sim *cluster, const node *worker)
{
    return (int)(worker - cluster->nodes);
}

static worker_link *link_numbered(sim *cluster, uint64_t number)
{
    return (worker_link *)cluster->links.data + number - 1;
}

static bool is_cut(const sim *cluster, int a, int b)
{
    return cluster->cut_until_ms[a][b] > cluster->now_ms;
}

static void dial_soon(sim *cluster, node *from, size_t slot, uint64_t delay_ms)
{
    if (from->is_dialling >> slot & 1)
        return;
    from->is_dialling |= 1ULL << slot;
    sim_schedule(cluster, cluster->now_ms + delay_ms, EVENT_LINK_DIAL, index_of(cluster, from), from->life)
        ->peer = slot;
}

/* What was sent still arrives, and then the break. */
static void break_link(sim *cluster, uint64_t number, uint64_t at_ms)
{
    worker_link *link = link_numbered(cluster, number);
    link->is_open = false;
    if (at_ms != SG_NEVER)
        sim_schedule(cluster, SG_MAX(at_ms, link->last_ms[0]), EVENT_LINK_BROKEN, link->ends[0],
                     link->lives[0])
            ->peer = number;
}

static void hang_up(sim *cluster, node *from, size_t slot)
{
    if (from->links[slot])
        link_numbered(cluster, from->links[slot])->is_open = false;
    from->links[slot] = 0;
}

static void dial(sim *cluster, node *from, size_t slot)
{
    const char *address = sg_worker_core_link_address(from->core, slot), *name = strchr(address, 'w');
    int a = index_of(cluster, from), b = name ? (int)strtoul(name + 1, NULL, 10) : -1;
    from->is_dialling &= ~(1ULL << slot);
    if (b < 0 || b >= cluster->n_workers || from->links[slot])
        return;
    const node *to = &cluster->nodes[b];
    if (!to->core || to->frozen_until_ms > cluster->now_ms || is_cut(cluster, a, b)) {
        dial_soon(cluster, from, slot, REDIAL_MS);
        return;
    }
    sg_buf_put(&cluster->links, &(worker_link){{a, b}, {from->life, to->life}, slot, true},
               sizeof(worker_link));
    from->links[slot] = cluster->links.size / sizeof(worker_link);
    sim_step_worker(cluster, from,
                    (sg_worker_event){SG_WORKER_CONNECTED, .peer = SG_FIRST_DIALED_PEER + slot});
}

static void carry(sim *cluster, node *from, const sg_letter *letter)
{
    bool is_dialed = letter->peer < SG_FIRST_ACCEPTED_PEER;
    uint64_t number =
        is_dialed ? from->links[letter->peer - SG_FIRST_DIALED_PEER] : letter->peer - SG_FIRST_ACCEPTED_PEER;
    worker_link *link = number ? link_numbered(cluster, number) : NULL;
    if (!link || !link->is_open)
        return;
    const sim_faults *faults = &cluster->faults;
    /* A step has many such messages, and any loss stalls it. */
    int n_copies = sim_strikes(cluster, faults->drop / 16)   ? 0
                   : sim_strikes(cluster, faults->duplicate) ? 2
                                                             : 1;
    for (int i = 0; i < n_copies; i++) {
        uint64_t at_ms = sim_arrival_ms(cluster, from, &link->last_ms[is_dialed]);
        if (sim_strikes(cluster, faults->delay))
            at_ms += sim_random_delay_ms(cluster);
        event *parcel =
            sim_schedule(cluster, at_ms, EVENT_LINK_MESSAGE, link->ends[is_dialed], link->lives[is_dialed]);
        parcel->peer = number;
        sg_message_copy(&parcel->message, &letter->message);
        sim_maybe_garble(cluster, &parcel->message);
    }
}

void sim_carry_out_links(sim *cluster, node *worker)
{
    sg_worker_effects *effects = &worker->effects;
    for (size_t slot = 0; effects->redial; slot++, effects->redial >>= 1) {
        if (effects->redial & 1) {
            hang_up(cluster, worker, slot);
            dial_soon(cluster, worker, slot, random_below(&cluster->random, 3));
        }
    }
    for (size_t i = 0; i < effects->send_to_workers.count; i++)
        carry(cluster, worker, &effects->send_to_workers.letters[i]);
    sg_outbox_clear(&effects->send_to_workers);
}

void sim_handle_link_event(sim *cluster, node *to, const event *due)
{
    if (due->kind == EVENT_LINK_DIAL) {
        dial(cluster, to, due->peer);
        return;
    }
    worker_link link = *link_numbered(cluster, due->peer);
    bool is_dialer = to == &cluster->nodes[link.ends[0]];
    if (is_dialer && to->links[link.slot] != due->peer)
        return;
    sg_peer peer = is_dialer ? SG_FIRST_DIALED_PEER + link.slot : SG_FIRST_ACCEPTED_PEER + due->peer;
    if (due->kind == EVENT_LINK_BROKEN) {
        hang_up(cluster, to, link.slot);
        dial_soon(cluster, to, link.slot, random_below(&cluster->random, REDIAL_MS));
        sim_step_worker(cluster, to, (sg_worker_event){SG_WORKER_DISCONNECTED, .peer = peer});
        return;
    }
    sim_step_worker(cluster, to, (sg_worker_event){SG_WORKER_MESSAGE, &due->message, .peer = peer});
    if (due->message.type != sg_ClusterType_MSG_LINK && sim_chance(cluster, 0.3))
        sim_maybe_fault(cluster);
}

/* Those that worker a has dialled to worker b. */
static void break_links(sim *cluster, int a, int b, uint64_t at_ms)
{
    for (size_t slot = 0; slot < SG_MAX_REDUCERS; slot++) {
        uint64_t number = cluster->nodes[a].links[slot];
        if (number && link_numbered(cluster, number)->ends[1] == b)
            break_link(cluster, number, at_ms);
    }
}

void sim_end_links(sim *cluster, node *worker)
{
    int ended = index_of(cluster, worker);
    worker->is_dialling = 0;
    for (size_t slot = 0; slot < SG_MAX_REDUCERS; slot++)
        hang_up(cluster, worker, slot);
    for (int other = 0; other < cluster->n_workers; other++)
        if (!is_cut(cluster, other, ended))
            break_links(cluster, other, ended, cluster->now_ms);
    sg_outbox_release(&worker->effects.send_to_workers);
}

void sim_cut_workers(sim *cluster, int a, int b, uint64_t ms)
{
    uint64_t until_ms = ms == SG_NEVER ? ms : cluster->now_ms + ms;
    cluster->cut_until_ms[a][b] = cluster->cut_until_ms[b][a] = until_ms;
    break_links(cluster, a, b, until_ms);
    break_links(cluster, b, a, until_ms);
}

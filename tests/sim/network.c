/* Connections that keep messages in order, except where a fault drops, doubles or delays one. */
#include "tests/sim/world.h"

enum { REDIAL_MS = 100, MAX_DELAY_MS = 400 };

static void flip_a_bit(sim *cluster, sg_message *message)
{
    sg_bytes bulk = sg_blob_bytes(message->bulk);
    if (!message->body_size && !bulk.size)
        return;
    uint8_t bit = (uint8_t)(1U << random_below(&cluster->random, 8));
    if (!bulk.size || (message->body_size && sim_chance(cluster, 0.5))) {
        message->body[random_below(&cluster->random, message->body_size)] ^= bit;
        return;
    }
    sg_buf copy = {0};
    sg_buf_put(&copy, bulk.data, bulk.size);
    copy.data[random_below(&cluster->random, bulk.size)] ^= bit;
    sg_message_release(message);
    assert_ok(sg_blob_adopt(&copy, &message->bulk, &test_error));
}

void sim_maybe_garble(sim *cluster, sg_message *message)
{
    if (cluster->n_garbled_left && sim_chance(cluster, 0.1)) {
        cluster->n_garbled_left--;
        flip_a_bit(cluster, message);
    }
}

void sim_garble(sim *cluster, uint64_t n_messages)
{
    cluster->n_garbled_left = n_messages;
    cluster->is_unchecked = true;
}

bool sim_strikes(sim *cluster, double probability)
{
    bool is_struck = cluster->faults.message_budget && sim_chance(cluster, probability);
    cluster->faults.message_budget -= is_struck;
    return is_struck;
}

uint64_t sim_arrival_ms(sim *cluster, const node *end, uint64_t *last_ms)
{
    uint64_t at_ms = SG_MAX(cluster->now_ms, end->stalled_until_ms) + random_below(&cluster->random, 2);
    return *last_ms = SG_MAX(at_ms, *last_ms);
}

uint64_t sim_random_delay_ms(sim *cluster)
{
    return random_below(&cluster->random, 1 + random_below(&cluster->random, MAX_DELAY_MS));
}

static void carry(sim *cluster, node *end, bool is_up, const sg_message *message)
{
    const sim_faults *faults = &cluster->faults;
    int n_copies = sim_strikes(cluster, faults->drop) ? 0 : sim_strikes(cluster, faults->duplicate) ? 2 : 1;
    for (int i = 0; i < n_copies; i++) {
        uint64_t at_ms = sim_arrival_ms(cluster, end, is_up ? &end->last_up_ms : &end->last_down_ms);
        bool outlives = sim_strikes(cluster, faults->outlive_connection);
        if (outlives || (i && sim_chance(cluster, 0.5)) || sim_strikes(cluster, faults->delay))
            at_ms += sim_random_delay_ms(cluster);
        uint64_t life = is_up ? (outlives ? 0 : cluster->epoch) : end->life;
        event *parcel = sim_schedule(cluster, at_ms, is_up ? EVENT_ARRIVE : EVENT_RECEIVE,
                                     (int)(end - cluster->nodes), life);
        parcel->peer = outlives && !is_up ? 0 : end->peer;
        parcel->view = is_up ? end->seen[end->cluster] : cluster->store->last;
        sg_message_copy(&parcel->message, message);
        if (end->core)
            sim_maybe_garble(cluster, &parcel->message);
    }
}

void sim_send_up(sim *cluster, node *from, const sg_message *message)
{
    from->incarnation = message->incarnation;
    if (from->peer)
        carry(cluster, from, true, message);
}

void sim_send_down(sim *cluster, sg_peer peer, const sg_message *message)
{
    for (node *to = cluster->nodes; to <= &cluster->nodes[SIM_CLIENT]; to++)
        if (to->peer == peer && cluster->open_peers.data[peer])
            carry(cluster, to, false, message);
}

void sim_dial(sim *cluster, node *from)
{
    if (from->peer)
        return;
    if (!cluster->core || from->stalled_until_ms > cluster->now_ms) {
        sim_schedule(cluster, cluster->now_ms + REDIAL_MS, EVENT_DIAL, (int)(from - cluster->nodes),
                     from->life);
        return;
    }
    from->peer = cluster->open_peers.size;
    sg_buf_put(&cluster->open_peers, &(bool){true}, 1);
    if (from->core)
        sim_step_worker(cluster, from, (sg_worker_event){SG_WORKER_CONNECTED, .address = from->address});
}

void sim_hang_up(sim *cluster, node *from)
{
    if (from->peer)
        sim_schedule(cluster, sim_arrival_ms(cluster, from, &from->last_up_ms), EVENT_HANG_UP, 0,
                     cluster->epoch)
            ->peer = from->peer;
    from->peer = 0;
}

void sim_break_all_links(sim *cluster)
{
    memset(cluster->open_peers.data, false, cluster->open_peers.size);
    /* What it had sent still arrives, and then the break. */
    for (node *end = cluster->nodes; end <= &cluster->nodes[SIM_CLIENT]; end++)
        if (end->peer)
            sim_schedule(cluster, SG_MAX(cluster->now_ms, end->last_down_ms), EVENT_BROKEN,
                         (int)(end - cluster->nodes), end->life)
                ->peer = end->peer;
}

void sim_redial(sim *cluster, node *from)
{
    sim_hang_up(cluster, from);
    sim_schedule(cluster, cluster->now_ms + random_below(&cluster->random, REDIAL_MS), EVENT_DIAL,
                 (int)(from - cluster->nodes), from->life);
}

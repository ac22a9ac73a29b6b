/* The event loop of a simulated group, and its network. */
#include "tests/sim/group.h"

#include <stdlib.h>

static group_sim *current;

/* The linker's --wrap plants the bugs. */
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(sg_group_standbys_have);
WRAP(sg_group_is_up_to_date);
WRAP(sg_leader_confirmed);

bool __wrap_sg_group_standbys_have(const sg_group *group, uint64_t batch)
{
    return current->options.bug == GROUP_BUG_EARLY_ACKNOWLEDGEMENT ||
           __real_sg_group_standbys_have(group, batch);
}

bool __wrap_sg_group_is_up_to_date(const sg_group *group)
{
    return current->options.bug == GROUP_BUG_STALE_LEADER || __real_sg_group_is_up_to_date(group);
}

uint64_t __wrap_sg_leader_confirmed(const sg_group *group)
{
    return current->options.bug == GROUP_BUG_NO_CONFIRMATION ? UINT64_MAX : __real_sg_leader_confirmed(group);
}

group_sim *group_new(group_options options)
{
    group_sim *world = current = calloc(1, sizeof *world);
    world->options = options;
    world->options.part_bytes = options.part_bytes ? options.part_bytes : 200;
    world->random.seed = options.seed;
    world->base = sim_new((sim_options){0});
    world->base->is_unchecked = true;
    world->base->running = world->base->nodes;
    world->n_connections = 1;
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        snprintf(world->hosts[i].endpoint, sizeof world->hosts[i].endpoint, "%c", 'A' + i);
    world->hosts[HOST_ETCD] = (host){.life = 1, .wake_at_ms = SG_NEVER};
    return world;
}

static void free_event(group_event *done)
{
    sg_message_release(&done->net.message);
    sg_blob_unref(done->read.subject);
    sg_buf_release(&done->bytes);
    sg_buf_release(&done->expected);
    sg_changes_release(&done->records);
    free(done);
}

void group_free(group_sim *world)
{
    for (host *member = world->hosts; member < world->hosts + GROUP_MAX_MEMBERS; member++) {
        group_kill(world, member);
        sim_empty_store(&member->disk.data);
        sim_empty_store(&member->image.data);
    }
    group_release_clients(world);
    for (group_event *due; (due = world->events); free_event(due))
        world->events = due->next;
    free(world->connections);
    sg_buf_release(&world->etcd_value);
    sim_free(world->base);
    free(world);
}

static void insert(group_sim *world, group_event *added)
{
    group_event **place = &world->events;
    while (*place && (*place)->at_ms <= added->at_ms)
        place = &(*place)->next;
    added->next = *place;
    *place = added;
}

group_event *group_schedule(group_sim *world, uint64_t delay_ms, host *at,
                            void (*handle)(group_sim *, host *, group_event *))
{
    group_event *added = malloc(sizeof *added);
    memset(added, 0, offsetof(group_event, net.message.body));
    added->at_ms = group_now(world) + delay_ms;
    added->life = at->life;
    added->at = at;
    added->handle = handle;
    insert(world, added);
    return added;
}

/* A host that thaws gets its events in order, and only then those that come later. */
static group_event **first_due(group_sim *world, uint64_t *at_ms)
{
    group_event **first = NULL;
    *at_ms = SG_NEVER;
    for (group_event **place = &world->events; *place && (*place)->at_ms < *at_ms; place = &(*place)->next) {
        uint64_t due_ms = SG_MAX((*place)->at_ms, (*place)->at->frozen_until_ms);
        first = due_ms < *at_ms ? place : first;
        *at_ms = SG_MIN(*at_ms, due_ms);
    }
    return first;
}

static bool run_next(group_sim *world, uint64_t until_ms)
{
    uint64_t at_ms;
    group_event **first = first_due(world, &at_ms);
    host *ticker = NULL;
    for (host *each = world->hosts; each < world->hosts + N_HOSTS; each++) {
        uint64_t tick_ms =
            each->life ? SG_MAX(SG_MAX(each->wake_at_ms, each->frozen_until_ms), group_now(world)) : SG_NEVER;
        ticker = tick_ms < at_ms ? each : ticker;
        at_ms = SG_MIN(at_ms, tick_ms);
    }
    world->base->now_ms = SG_MAX(group_now(world), SG_MIN(at_ms, until_ms));
    if (at_ms > until_ms || sim_violation(world->base))
        return false;
    world->base->trace = sg_draw(world->base->trace, at_ms);
    if (ticker) {
        ticker->tick(world, ticker);
    } else if (first) {
        group_event *due = *first;
        *first = due->next;
        if (due->life == due->at->life)
            due->handle(world, due->at, due);
        free_event(due);
    }
    return true;
}

void group_run_for(group_sim *world, uint64_t ms)
{
    for (uint64_t until_ms = group_now(world) + ms; run_next(world, until_ms);)
        continue;
}

bool group_run_until(group_sim *world, bool (*condition)(group_sim *), uint64_t ms)
{
    for (uint64_t until_ms = group_now(world) + ms; !condition(world); group_run_for(world, 10))
        if (group_now(world) >= until_ms || sim_violation(world->base))
            return false;
    return true;
}

bool group_can_reach(const group_sim *world, const host *a, const host *b)
{
    ptrdiff_t i = a - world->hosts, j = b - world->hosts;
    uint64_t cut_ms = SG_MAX(world->cut_until_ms[i][j], world->cut_until_ms[j][i]);
    return a->life && b->life &&
           SG_MAX(cut_ms, SG_MAX(a->frozen_until_ms, b->frozen_until_ms)) <= group_now(world);
}

void group_cut(group_sim *world, const host *a, const host *b, uint64_t ms)
{
    ptrdiff_t i = a - world->hosts, j = b - world->hosts;
    world->cut_until_ms[i][j] = world->cut_until_ms[j][i] = group_now(world) + ms;
}

static void arrive(group_sim *world, host *at, group_event *due)
{
    connection *link = &world->connections[due->net.peer];
    bool *is_open = &link->is_open[link->ends[1] == at];
    if (!*is_open && !due->number)
        return;
    if (due->net.kind == SG_NET_DISCONNECTED)
        *is_open = false;
    if (due->net.kind == SG_NET_DISCONNECTED && at->link == due->net.peer)
        at->link = 0;
    if (link->ends[0] == at)
        due->net.peer = SG_LEADER_PEER;
    at->receive(world, at, &due->net);
}

/* What a process sent shortly before it died may be lost with it. */
static void arrive_unless_lost(group_sim *world, host *at, group_event *due)
{
    connection *link = &world->connections[due->net.peer];
    int from = link->ends[0] == at;
    if (due->net.kind != SG_NET_MESSAGE || link->ends[from]->life == link->lives[from])
        arrive(world, at, due);
}

static group_event *carry(group_sim *world, sg_peer peer, int to, sg_net_event_kind kind)
{
    connection *link = &world->connections[peer];
    uint64_t cut_ms = world->cut_until_ms[link->ends[!to] - world->hosts][link->ends[to] - world->hosts];
    uint64_t delay_ms = group_random(world, group_random(world, 50) ? 3 : 40);
    link->last_arrival_ms[to] =
        SG_MAX(link->last_arrival_ms[to], SG_MAX(group_now(world), cut_ms) + delay_ms);
    group_event *parcel = group_schedule(world, link->last_arrival_ms[to] - group_now(world), link->ends[to],
                                         peer % 2 ? arrive : arrive_unless_lost);
    parcel->life = link->lives[to];
    parcel->net.kind = kind;
    parcel->net.peer = peer;
    return parcel;
}

void group_connect(group_sim *world, host *from, host *member)
{
    if (!SG_GROW(world->connections, world->connections_capacity, world->n_connections + 1))
        ck_abort();
    from->link = world->n_connections++;
    world->connections[from->link] =
        (connection){{from, member}, {from->life, member->life}, .is_open = {true, true}};
    from->receive(world, from, &(sg_net_event){SG_NET_CONNECTED, SG_LEADER_PEER});
}

void group_send(group_sim *world, host *from, sg_peer peer, const sg_message *message)
{
    peer = peer == SG_LEADER_PEER ? from->link : peer;
    int to = peer && world->connections[peer].ends[0] == from;
    if (peer && world->connections[peer].is_open[!to])
        sg_message_copy(&carry(world, peer, to, SG_NET_MESSAGE)->net.message, message);
}

void group_close(group_sim *world, host *from, sg_peer peer, bool tells_self)
{
    peer = peer == SG_LEADER_PEER ? from->link : peer;
    int to = peer && world->connections[peer].ends[0] == from;
    if (!peer || !world->connections[peer].is_open[!to])
        return;
    world->connections[peer].is_open[!to] = false;
    from->link = to ? 0 : from->link;
    carry(world, peer, to, SG_NET_DISCONNECTED);
    if (tells_self) {
        group_event *notice = group_schedule(world, 0, from, arrive);
        notice->net.kind = SG_NET_DISCONNECTED;
        notice->net.peer = peer;
        notice->number = true;
    }
}

void group_close_accepted(group_sim *world, host *member, bool tells_self)
{
    for (sg_peer peer = 1; peer < world->n_connections; peer++)
        if (world->connections[peer].ends[1] == member)
            group_close(world, member, peer, tells_self);
}

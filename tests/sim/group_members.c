/* The shell around a simulated member's two cores, as coordinator/server.c and coordinator/group/shell.c are.
 */
#include "boost/job.h"
#include "coordinator/reader_threads.h"
#include "tests/sim/group.h"

enum { REDIAL_MS = 20 };

static void drop_core(host *member)
{
    sg_coordinator_free(member->core);
    sg_stats_service_free(&member->stats);
    sg_coordinator_effects_release(&member->effects);
    member->effects = (sg_coordinator_effects){0};
    member->core = NULL;
    member->core_epoch = 0;
}

void group_kill(group_sim *world, host *member)
{
    if (!member->life)
        return;
    group_lose_or_keep_commit(world, member);
    group_close(world, member, SG_LEADER_PEER, false);
    group_close_accepted(world, member, false);
    drop_core(member);
    sg_group_free(member->group);
    member->life = member->frozen_until_ms = member->told_epoch = member->loading_epoch = 0;
}

static void dial(group_sim *world, host *member, group_event *due)
{
    if (due->number != member->n_dials || !member->leader)
        return;
    if (group_can_reach(world, member, member->leader) && member->leader->told_epoch)
        group_connect(world, member, member->leader);
    else
        group_schedule(world, REDIAL_MS, member, dial)->number = due->number;
}

static void redial(group_sim *world, host *member)
{
    group_close(world, member, SG_LEADER_PEER, false);
    group_schedule(world, 1 + group_random(world, 5), member, dial)->number = ++member->n_dials;
}

static bool take(bool *is_due)
{
    bool was_due = *is_due;
    *is_due = false;
    return was_due;
}

static void carry_out(group_sim *world, host *member, sg_status rc)
{
    if (rc != SG_OK) {
        member->refusal = test_error;
        sg_log(SG_LOG_ERROR, "%s exits: %s", member->endpoint, member->refusal.message);
        group_kill(world, member);
        return;
    }
    sg_group_effects *role = member->role;
    for (const sg_letter *letter = role->send.letters; letter < role->send.letters + role->send.count;
         letter++)
        if (letter->message.type)
            group_send(world, member, letter->peer, &letter->message);
        else
            group_close(world, member, letter->peer, false);
    sg_outbox_clear(&role->send);
    if (take(&role->commit.is_due))
        group_start_commit(world, member);
    if (member->told_epoch != role->leading_epoch) {
        sg_log(SG_LOG_INFO, "%s now %s", member->endpoint, role->leading_epoch ? "leads" : "stands by");
        group_close_accepted(world, member, true);
    }
    member->told_epoch = role->leading_epoch;
    if (take(&role->dial.is_due)) {
        member->leader = *role->dial.endpoint ? &world->hosts[*role->dial.endpoint - 'A'] : NULL;
        redial(world, member);
    }
    if (take(&role->etcd.is_due))
        group_call_etcd(world, member);
    if (take(&role->read.is_due))
        group_start_read(world, member);
    member->wake_at_ms = group_now(world);
}

void group_step(group_sim *world, host *member, sg_group_event what)
{
    if (member->life)
        carry_out(world, member, sg_group_step(member->group, &what, group_now(world), &test_error));
}

static bool serves(const host *member)
{
    return member->life && member->core && member->core_epoch == member->role->serving_epoch;
}

static void step_core(group_sim *world, host *member, sg_coordinator_event what);

static void finish_computation(group_sim *world, host *member, group_event *due)
{
    if (due->number != member->core_epoch)
        return;
    member->computation.run(member->computation.context);
    step_core(world, member, (sg_coordinator_event){SG_COORDINATOR_COMPUTED});
}

static void finish_read(group_sim *world, host *member, group_event *due)
{
    sg_coordinator_event outcome = {SG_COORDINATOR_READ, .ticket = due->read.id};
    if (due->number != member->core_epoch)
        return;
    GROUP_MUST(world, due->read.kind == SG_READ_RECORDS
                          ? sim_read_records(&member->disk.data, due->read.subject, &due->bytes, &test_error)
                          : sg_read_files(&due->read, NULL, &due->bytes, &test_error));
    GROUP_MUST(world, sg_blob_adopt(&due->bytes, &outcome.bytes, &test_error));
    step_core(world, member, outcome);
    sg_blob_unref(outcome.bytes);
}

static void step_core(group_sim *world, host *member, sg_coordinator_event what)
{
    if (!serves(member))
        return;
    sg_coordinator_effects *effects = &member->effects;
    GROUP_MUST(world, sg_coordinator_step(member->core, &what, group_now(world), effects, &test_error));
    while (effects->n_reads) {
        group_event *end = group_schedule(world, group_random(world, 3), member, finish_read);
        end->read = effects->reads[--effects->n_reads];
        end->number = member->core_epoch;
    }
    if (effects->computation.run) {
        member->computation = effects->computation;
        effects->computation.run = NULL;
        group_schedule(world, group_random(world, 3), member, finish_computation)->number =
            member->core_epoch;
    }
    for (size_t i = 0; i < effects->send.count; i++)
        group_send(world, member, effects->send.letters[i].peer, &effects->send.letters[i].message);
    sg_outbox_clear(&effects->send);
    uint64_t ticket = effects->commit_ticket;
    effects->commit_ticket = 0;
    member->wake_at_ms = group_now(world);
    if (ticket)
        group_step(world, member,
                   (sg_group_event){SG_GROUP_SUBMIT, .changes = &effects->commit, .ticket = ticket});
}

static void load(group_sim *world, host *member, group_event *due)
{
    if (due->number != member->role->serving_epoch)
        return;
    drop_core(member);
    member->core_epoch = due->number;
    sg_stats_settings stats = {1, 100, 100, 100, .seed = random_bits(&world->random)};
    GROUP_MUST(world, sg_stats_service_new(&stats, &member->stats, &test_error));
    sg_coordinator_config config = {
        .job_type = &sg_boost_job,
        .settings = {.lease_s = 3, .checkpoint_s = 0.02, .max_shard_kills = 1000},
        .epoch = due->number,
        .history = {member->disk.cluster, member->disk.restored_ms, member->role->term},
        .service = &member->stats,
        .unloads_jobs = true};
    GROUP_MUST(world, sg_coordinator_new(&config, group_now(world), &member->core, &test_error));
    const store *from = &member->disk.data;
    for (const record *stored = from->records; stored < from->records + from->n_records; stored++)
        GROUP_MUST(world, sg_coordinator_restore(member->core, sg_blob_bytes(stored->key),
                                                 sg_blob_bytes(stored->value), &test_error));
    GROUP_MUST(world, sg_coordinator_restored(member->core, &test_error));
    group_step(world, member, (sg_group_event){SG_GROUP_LOADED});
}

/* Judged from the disks and from etcd, not from the leader's own books. */
static void check_acknowledgement(group_sim *world, const host *leader)
{
    sg_membership membership = group_membership(world);
    uint64_t batch = group_last_batch(&leader->disk).number;
    for (size_t i = 0; i < membership.up_to_date.count; i++) {
        const host *listed = &world->hosts[*membership.up_to_date.items[i].endpoint - 'A'];
        if (listed->disk.id == membership.up_to_date.items[i].store && !listed->disk.is_damaged &&
            listed->disk.restored_ms == leader->disk.restored_ms &&
            group_last_batch(&listed->disk).number < batch &&
            batch <= leader->group->leading.acknowledged_batch && !listed->was_set_back)
            sim_violate(world->base, "%s may take over without a batch that was acknowledged",
                        listed->endpoint);
    }
}

static void check_memory(group_sim *world, const host *member)
{
    enum { LARGEST_BATCHES_BYTES = 20000 };
    const sg_backlog *backlog = &member->group->backlog;
    uint64_t n_bytes = sg_backlog_bytes_after(backlog, backlog->entries[backlog->start].batch.number);
    if (n_bytes > (SG_MAX_LAG_PARTS + SG_KEPT_PARTS) * world->options.part_bytes + LARGEST_BATCHES_BYTES)
        sim_violate(world->base, "the backlog has grown to %" PRIu64 " bytes", n_bytes);
}

static void turn(group_sim *world, host *member)
{
    group_step(world, member, (sg_group_event){SG_GROUP_TICK});
    if (member->life && member->role->serving_epoch && member->role->serving_epoch != member->loading_epoch)
        group_schedule(world, group_random(world, 30), member, load)->number = member->loading_epoch =
            member->role->serving_epoch;
    while (member->life) {
        sg_coordinator_event next;
        sg_message message;
        carry_out(world, member, sg_group_next(member->group, &next, &message, &test_error));
        if (next.kind == SG_COORDINATOR_COMMITTED && !next.error && !world->options.bug)
            check_acknowledgement(world, member);
        step_core(world, member, next);
        sg_message_release(&message);
        if (next.kind == SG_COORDINATOR_TICK)
            break;
    }
    if (!member->life)
        return;
    check_memory(world, member);
    member->wake_at_ms =
        SG_MIN(member->role->wake_at_ms, serves(member) ? member->effects.wake_at_ms : SG_NEVER);
    if (member->role->has_stopped)
        group_kill(world, member);
}

static void receive(group_sim *world, host *member, const sg_net_event *net)
{
    if (net->kind == SG_NET_DISCONNECTED && net->peer == SG_LEADER_PEER)
        redial(world, member);
    bool passes;
    carry_out(world, member, sg_group_receive(member->group, net, group_now(world), &passes, &test_error));
    sg_coordinator_event_kind kind =
        net->kind == SG_NET_MESSAGE ? SG_COORDINATOR_MESSAGE : SG_COORDINATOR_DISCONNECTED;
    if (passes)
        step_core(world, member, (sg_coordinator_event){kind, net->peer, &net->message});
}

void group_start(group_sim *world, host *member)
{
    if (member->life)
        return;
    if (!member->disk.id)
        member->disk.id = member->disk.cluster = random_bits(&world->random);
    member->disk.epoch++;
    member->life = ++world->base->n_lives;
    member->tick = turn;
    member->receive = receive;
    member->wake_at_ms = group_now(world);
    member->leader = NULL;
    sg_group_config config = {"simulated",
                              member->endpoint,
                              member->life,
                              GROUP_FAILOVER_MS,
                              world->options.part_bytes,
                              group_describe_disk(&member->disk),
                              group_last_batch(&member->disk)};
    GROUP_MUST(world, sg_group_new(&config, group_now(world), &member->group, &test_error));
    member->role = sg_group_effects_of(member->group);
}

host *group_leader(group_sim *world)
{
    host *leader = NULL;
    for (host *member = world->hosts; member < world->hosts + GROUP_MAX_MEMBERS; member++)
        if (serves(member) && (!leader || member->core_epoch > leader->core_epoch))
            leader = member;
    return leader;
}

bool group_is_settled(group_sim *world)
{
    const host *leader = group_leader(world);
    size_t n_running = 0;
    for (const host *member = world->hosts; leader && member < world->hosts + GROUP_MAX_MEMBERS; member++) {
        n_running += member->life != 0;
        if (member->life &&
            (member->role->etcd.seen_revision != world->etcd_revision || member->group->is_membership_lost ||
             (member != leader && !sg_leader_find_up_to_date(leader->group, &member->group->self))))
            return false;
    }
    return leader && leader->group->membership.up_to_date.count == n_running;
}

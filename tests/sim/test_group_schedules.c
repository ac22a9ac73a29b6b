/* Random fault schedules for a group. SG_SIM_SCHEDULES sets how many and SG_SIM_FIRST_SEED where they start,
 * so a failure is replayed with its seed and 1. */
#include <stdlib.h>

#include "tests/sim/group.h"

enum { PATIENCE_MS = 100 * GROUP_FAILOVER_MS };

typedef struct {
    sg_error error;
    uint64_t trace, n_calls, n_epochs, n_copies;
    bool is_lost; /* Every up-to-date disk was, so the group had to stop. */
} outcome;

static uint64_t setting(const char *name, uint64_t fallback)
{
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : fallback;
}

static void restart(group_sim *world, host *etcd, group_event *due)
{
    (void)etcd;
    group_start(world, &world->hosts[due->number]);
}

static bool is_listed(const group_sim *world, const host *member)
{
    sg_membership membership = group_membership(world);
    const sg_group_member *found = sg_group_members_find(&membership.up_to_date, member->endpoint);
    return found && found->store == member->disk.id && !member->disk.is_damaged;
}

static int count_listed(const group_sim *world)
{
    int count = 0;
    for (int i = 0; i < world->options.n_members; i++)
        count += is_listed(world, &world->hosts[i]);
    return count;
}

static void crash(group_sim *world, host *member, uint64_t ms)
{
    group_kill(world, member);
    group_schedule(world, ms, &world->hosts[HOST_ETCD], restart)->number = (uint64_t)(member - world->hosts);
}

/* Now and then it is the last one, and then nobody may lead. */
static bool may_lose_disk(group_sim *world, const host *member)
{
    return count_listed(world) > is_listed(world, member) || !group_random(world, 10);
}

static void lose_disk(group_sim *world, host *member, uint64_t ms)
{
    crash(world, member, ms);
    if (may_lose_disk(world, member))
        group_copy_disk(&member->disk, &(disk){0});
}

static void damage_disk(group_sim *world, host *member, uint64_t ms)
{
    if (group_random(world, 2))
        crash(world, member, ms);
    member->disk.is_damaged |= member->disk.id && may_lose_disk(world, member);
}

static void put_old_disk_back(group_sim *world, host *member, uint64_t ms)
{
    crash(world, member, ms);
    sg_membership membership = group_membership(world);
    if (!member->image.id)
        group_copy_disk(&member->image, &member->disk);
    else if (!sg_group_members_find(&membership.up_to_date, member->endpoint))
        group_copy_disk(&member->disk, &member->image);
    member->was_set_back = true;
}

static void stop(group_sim *world, host *member, uint64_t ms)
{
    (void)ms;
    if (member->frozen_until_ms <= group_now(world))
        group_step(world, member, (sg_group_event){SG_GROUP_STOP});
}

static void freeze(group_sim *world, host *member, uint64_t ms)
{
    member->frozen_until_ms = member->life ? group_now(world) + ms : 0;
}

/* Clients that stay on its side could be acknowledged too early, or served something stale. */
static void isolate(group_sim *world, host *member, uint64_t ms)
{
    for (int i = 0; i < N_HOSTS; i++)
        if (i < HOST_CLIENTS || (i == HOST_ETCD) == (group_random(world, 4) != 0))
            group_cut(world, member, &world->hosts[i], ms);
}

static void cut_one_link(group_sim *world, host *member, uint64_t ms)
{
    static const int others[] = {0, 1, 2, HOST_CLIENTS + 1, HOST_WORKER, HOST_ETCD};
    int other = others[group_random(world, SG_COUNT(others))];
    if (group_random(world, 2))
        group_cut(world, member, &world->hosts[other], ms);
    else
        world->cut_until_ms[member - world->hosts][other] = group_now(world) + ms;
}

static void break_connections(group_sim *world, host *member, uint64_t ms)
{
    (void)ms;
    if (member->life)
        group_close_accepted(world, member, true);
}

static void stop_etcd(group_sim *world, host *member, uint64_t ms)
{
    (void)member;
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        group_cut(world, &world->hosts[i], &world->hosts[HOST_ETCD], ms);
}

static void spoil_commits(group_sim *world, host *member, uint64_t ms)
{
    *(group_random(world, 2) ? &member->disk_full_until_ms : &member->disk_hung_until_ms) =
        group_now(world) + ms;
}

static void hand_over(group_sim *world, host *member, uint64_t ms)
{
    (void)member;
    (void)ms;
    world->wants_hand_over = true;
}

static void (*const faults[])(group_sim *world, host *member, uint64_t ms) = {
    crash,   lose_disk, lose_disk,    damage_disk,  put_old_disk_back, stop,      freeze,        freeze,
    isolate, isolate,   cut_one_link, cut_one_link, break_connections, stop_etcd, spoil_commits, hand_over};

static void run_faults(group_sim *world)
{
    world->slow_etcd = group_random(world, 2) ? 0 : 0.3 * random_unit(&world->random);
    for (int i = 0; i < world->options.n_members; i++)
        crash(world, &world->hosts[i], group_random(world, 50));
    if (group_random(world, 4))
        group_run_for(world, GROUP_FAILOVER_MS);
    for (uint64_t n_left = 2 + group_random(world, 10); n_left; n_left--) {
        group_run_for(world, group_random(world, group_random(world, 3) ? 3 * GROUP_FAILOVER_MS : 30));
        host *member = &world->hosts[group_random(world, (uint64_t)world->options.n_members)];
        if (group_leader(world) && group_random(world, 2))
            member = group_leader(world);
        size_t fault = group_random(world, SG_COUNT(faults));
        uint64_t ms =
            group_random(world, group_random(world, 3) ? 4 * GROUP_FAILOVER_MS : GROUP_FAILOVER_MS / 4);
        sg_log(SG_LOG_INFO, "fault %zu strikes %s for %" PRIu64 " ms", fault, member->endpoint, ms);
        faults[fault](world, member, ms);
    }
    group_run_for(world, 4 * (uint64_t)GROUP_FAILOVER_MS);
    world->slow_etcd = 0;
}

static bool is_lost(group_sim *world)
{
    return !count_listed(world) && world->etcd_revision && !group_membership(world).is_empty;
}

/* A supervisor starts whatever has stopped. */
static bool has_recovered(group_sim *world)
{
    bool are_equal = true;
    for (host *member = world->hosts; member < world->hosts + world->options.n_members; member++) {
        group_start(world, member);
        are_equal =
            are_equal && group_are_clients_done(world) &&
            group_describe_disk(&member->disk).digest == group_describe_disk(&world->hosts[0].disk).digest;
    }
    return (are_equal && group_is_settled(world)) || is_lost(world);
}

static sg_status judge(group_sim *world, const sg_buf *wanted, outcome *result, sg_error *err)
{
    world->is_quiet = true;
    bool has_ended = group_run_until(world, has_recovered, PATIENCE_MS);
    if (!sim_is_linearizable(world->histories))
        return sg_fail(err, SG_ECORRUPT, "the history is not linearizable");
    if (sim_violation(world->base))
        return sg_fail(err, SG_ECORRUPT, "%s", sim_violation(world->base));
    for (int i = 0; i < world->options.n_members; i++)
        if (world->hosts[i].refusal.status != SG_OK)
            return sg_fail(err, SG_ECORRUPT, "a member exited: %s", world->hosts[i].refusal.message);
    if (!has_ended)
        return sg_fail(err, SG_ETIMEOUT, "the group did not recover");
    result->is_lost = is_lost(world);
    if (wanted && world->options.has_job && !result->is_lost &&
        sg_bytes_compare(sg_buf_bytes(&world->model), sg_buf_bytes(wanted)))
        return sg_fail(err, SG_ECORRUPT, "the model is not the fault-free one");
    return SG_OK;
}

static outcome run_schedule(uint64_t seed, group_bug bug, const sg_buf *wanted)
{
    test_random random = {~seed};
    group_options options = {seed, 2 + (int)random_below(&random, 2), .has_job = wanted && seed % 4 == 0,
                             .bug = bug};
    options.part_bytes = 50 + random_below(&random, 1 + random_below(&random, 3000));
    group_sim *world = group_new(options);
    group_start_clients(world);
    run_faults(world);
    outcome result = {.n_epochs = group_membership(world).epoch};
    result.error.status = judge(world, wanted, &result, &result.error);
    if (result.error.status != SG_OK && !bug)
        fputs(sim_log(world->base), stderr);
    result.trace = sim_trace(world->base);
    result.n_calls = world->n_moments / 2;
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        result.n_copies += world->hosts[i].n_copies;
    group_free(world);
    return result;
}

START_TEST(every_schedule_is_linearizable_and_recovers)
{
    sg_buf wanted = sim_fault_free_model((sim_job){0});
    uint64_t first = setting("SG_SIM_FIRST_SEED", 1), count = setting("SG_SIM_SCHEDULES", 200), n_lost = 0;
    outcome all = {0};
    for (uint64_t seed = first; seed < first + count; seed++) {
        outcome result = run_schedule(seed, GROUP_NO_BUG, &wanted);
        ck_assert_msg(result.error.status == SG_OK, "seed %" PRIu64 ": %s", seed, result.error.message);
        all.n_calls += result.n_calls;
        all.n_epochs += result.n_epochs;
        all.n_copies += result.n_copies;
        n_lost += result.is_lost;
    }
    printf("%" PRIu64 " schedules: %" PRIu64 " calls, %" PRIu64 " epochs, %" PRIu64 " copies; %" PRIu64
           " lost every up-to-date disk\n",
           count, all.n_calls, all.n_epochs, all.n_copies, n_lost);
    ck_assert_uint_le(n_lost, 2 + count / 10);
    sg_buf_release(&wanted);
}
END_TEST

START_TEST(a_seed_gives_one_run)
{
    uint64_t trace = run_schedule(1, GROUP_NO_BUG, NULL).trace;
    ck_assert_uint_eq(run_schedule(1, GROUP_NO_BUG, NULL).trace, trace);
    ck_assert_uint_ne(run_schedule(2, GROUP_NO_BUG, NULL).trace, trace);
}
END_TEST

/* By the history alone. */
START_TEST(a_planted_bug_is_caught)
{
    uint64_t seed = 1;
    while (seed <= 1000 && !strstr(run_schedule(seed, (group_bug)_i, NULL).error.message, "not linearizable"))
        seed++;
    printf("planted bug %d: first caught in schedule %" PRIu64 "\n", _i, seed);
    ck_assert_uint_le(seed, 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_schedule_is_linearizable_and_recovers);
    tcase_add_test(tests, a_seed_gives_one_run);
    tcase_add_loop_test(tests, a_planted_bug_is_caught, GROUP_BUG_EARLY_ACKNOWLEDGEMENT,
                        GROUP_BUG_STALE_LEADER + 1);
}

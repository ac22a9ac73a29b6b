/* A simulated group in one situation at a time. */
#include "tests/sim/group.h"

enum { A, B, C };
enum { LONG_MS = 20 * GROUP_FAILOVER_MS };

static group_sim *world;

static host *member(int index)
{
    return &world->hosts[index];
}

static void settle(void)
{
    ck_assert_msg(group_run_until(world, group_is_settled, LONG_MS), "%s\n%s", sim_log(world->base),
                  world->base->violation);
}

/* A leads, and clients have been at work. */
static void start(int n_members)
{
    world = group_new((group_options){.seed = 7, .n_members = n_members, .part_bytes = 1000});
    for (int i = 0; i < n_members; i++) {
        group_start(world, member(i));
        settle();
    }
    group_start_clients(world);
    for (int i = HOST_CLIENTS; i < HOST_OPERATOR; i++)
        world->hosts[i].max_pause_ms = 400;
    group_run_for(world, 2000);
    ck_assert_ptr_eq(group_leader(world), member(A));
}

static bool calls_end_within(uint64_t ms)
{
    group_run_for(world, 50); /* Replies that are on their way do not count. */
    uint64_t since_ms = group_now(world);
    group_run_for(world, ms);
    return world->last_end_ms > since_ms;
}

static void finish(void)
{
    world->is_quiet = true;
    ck_assert_msg(group_run_until(world, group_are_clients_done, LONG_MS), "%s\n%s", sim_log(world->base),
                  world->base->violation);
    ck_assert(sim_is_linearizable(world->histories));
    group_free(world);
}

static bool has_problem(int index, const char *words)
{
    json_t *status = json_pack("{sb s[]}", "healthy", true, "problems");
    sg_group_extend_status(member(index)->group, status);
    char *text = json_dumps(json_object_get(status, "problems"), 0);
    bool is_found = strstr(text, words) && json_is_false(json_object_get(status, "healthy"));
    free(text);
    json_decref(status);
    return is_found;
}

static void destroy(int index)
{
    group_kill(world, member(index));
    group_copy_disk(&member(index)->disk, &(disk){0});
}

static void cut_etcd(uint64_t ms)
{
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        group_cut(world, member(i), &world->hosts[HOST_ETCD], ms);
}

START_TEST(a_standby_takes_over_and_the_old_leader_returns_empty)
{
    start(2);
    ck_assert(!has_problem(A, "") && !has_problem(B, ""));
    if (_i) /* With its machine, so that no connection ends. */
        group_cut(world, member(A), member(B), 2 * (uint64_t)GROUP_FAILOVER_MS);
    destroy(A);
    ck_assert(calls_end_within(_i ? GROUP_FAILOVER_MS * 5 / 4 : GROUP_FAILOVER_MS / 2));
    ck_assert(has_problem(B, "no up-to-date standby"));
    group_start(world, member(A));
    settle();
    ck_assert_ptr_eq(group_leader(world), member(B));
    destroy(B);
    finish();
}
END_TEST

/* The reader stays with the old leader, which wakes up cut off from all else. Then the same with a planted
 * bug. */
START_TEST(a_deposed_leader_serves_no_stale_read)
{
    start(2);
    host *reader = &world->hosts[HOST_CLIENTS];
    reader->sends_position = false;
    world->is_quiet = true; /* A commit under way would hold the reads back. */
    ck_assert(group_run_until(world, group_are_clients_done, LONG_MS));
    world->is_quiet = false;
    world->options.bug = _i ? GROUP_BUG_NO_CONFIRMATION : GROUP_NO_BUG;
    reader->frozen_until_ms = member(A)->frozen_until_ms = group_now(world) + LONG_MS;
    reader->max_pause_ms = 1;
    for (host *other = world->hosts; other < world->hosts + N_HOSTS; other++)
        group_cut(world, member(A), other, other == reader ? 0 : 2 * (uint64_t)LONG_MS);
    group_run_for(world, LONG_MS + 2 * GROUP_FAILOVER_MS);
    ck_assert_uint_eq(member(A)->role->leading_epoch, 0);
    ck_assert_int_eq(sim_is_linearizable(world->histories), !_i);
    group_free(world);
}
END_TEST

START_TEST(a_short_absence_needs_no_copy)
{
    start(2);
    uint64_t n_copies = member(B)->n_copies;
    group_kill(world, member(B));
    ck_assert(calls_end_within(GROUP_FAILOVER_MS / 2));
    ck_assert_uint_eq(group_membership(world).up_to_date.count, 1);
    group_start(world, member(B));
    settle();
    ck_assert_uint_eq(member(B)->n_copies, n_copies);
    finish();
}
END_TEST

START_TEST(a_dropped_standby_waits_for_the_leader)
{
    start(2);
    group_kill(world, member(B));
    group_run_for(world, 1000);
    group_kill(world, member(A));
    group_start(world, member(B));
    ck_assert(!calls_end_within(LONG_MS));
    ck_assert(has_problem(B, "cannot take over") && sim_log_has(world->base, "cannot take over"));
    group_start(world, member(A));
    finish();
}
END_TEST

START_TEST(without_etcd_calls_go_on_until_a_member_fails)
{
    start(2);
    cut_etcd(2 * (uint64_t)LONG_MS);
    group_run_for(world, LONG_MS);
    ck_assert(calls_end_within(GROUP_FAILOVER_MS));
    ck_assert(has_problem(A, "etcd") && has_problem(B, "etcd"));
    world->wants_hand_over = true;
    ck_assert(calls_end_within(GROUP_FAILOVER_MS));
    ck_assert_int_eq(world->hand_over_failure.status, SG_ETIMEOUT);
    group_kill(world, member(_i));
    ck_assert(!calls_end_within(LONG_MS / 2));
    ck_assert_ptr_null(group_leader(world));
    finish();
}
END_TEST

START_TEST(a_lone_leader_needs_no_etcd)
{
    start(1);
    cut_etcd(2 * (uint64_t)LONG_MS);
    group_run_for(world, LONG_MS);
    ck_assert(calls_end_within(GROUP_FAILOVER_MS));
    finish();
}
END_TEST

START_TEST(the_leader_puts_a_lost_key_back)
{
    start(3);
    world->etcd_revision = 0;
    group_run_for(world, GROUP_FAILOVER_MS);
    settle();
    ck_assert_ptr_eq(group_leader(world), member(A));
    destroy(A);
    finish();
}
END_TEST

/* B sleeps while etcd starts again from nothing, and wakes when the key is at the revision that it saw last.
 */
START_TEST(a_revision_that_is_given_out_again_lets_no_stale_standby_lead)
{
    start(2);
    int64_t seen = world->etcd_revision;
    member(B)->frozen_until_ms = group_now(world) + LONG_MS;
    group_run_for(world, LONG_MS / 2);
    world->etcd_revision = 0;
    world->n_etcd_changes = seen - 1;
    group_run_for(world, LONG_MS / 4);
    ck_assert_int_eq(world->etcd_revision, seen);
    group_kill(world, member(A));
    if (_i) /* Then its first call that gets through is the swap. */
        group_cut(world, member(B), &world->hosts[HOST_ETCD], LONG_MS / 2);
    ck_assert(!calls_end_within(LONG_MS));
    ck_assert(has_problem(B, "cannot take over"));
    group_start(world, member(A));
    finish();
}
END_TEST

/* etcd and the leader come back empty, while clients wait. Or the empty member has a head start. */
START_TEST(with_the_key_and_the_leader_lost_no_empty_store_leads)
{
    start(2);
    world->is_quiet = true;
    ck_assert(group_run_until(world, group_are_clients_done, LONG_MS));
    world->is_quiet = _i;
    world->etcd_revision = 0;
    destroy(A);
    group_cut(world, member(B), &world->hosts[HOST_ETCD], _i ? LONG_MS / 2 : 0);
    group_start(world, member(A));
    group_run_for(world, LONG_MS);
    world->is_quiet = false;
    ck_assert(!calls_end_within(LONG_MS));
    ck_assert_ptr_null(group_leader(world));
    ck_assert(has_problem(A, "store promote") && has_problem(B, "store promote"));
    group_free(world);
}
END_TEST

START_TEST(with_the_key_and_the_leader_lost_only_a_promoted_store_leads)
{
    start(2);
    world->is_quiet = true;
    ck_assert(group_run_until(world, group_are_clients_done, LONG_MS));
    world->etcd_revision = 0;
    destroy(A);
    group_run_for(world, LONG_MS);
    group_start(world, member(A));
    group_run_for(world, LONG_MS);
    ck_assert(has_problem(B, "store promote"));
    size_t n_records = member(B)->disk.data.n_records;
    group_kill(world, member(B));
    member(B)->disk.restored_ms++;
    group_start(world, member(B));
    group_run_for(world, GROUP_FAILOVER_MS);
    settle();
    ck_assert_ptr_eq(group_leader(world), member(B));
    ck_assert_uint_eq(member(A)->disk.data.n_records, n_records);
    finish();
}
END_TEST

START_TEST(a_promoted_store_yields_to_a_live_leader)
{
    start(2);
    group_kill(world, member(B));
    member(B)->disk.restored_ms++;
    group_start(world, member(B));
    group_run_for(world, GROUP_FAILOVER_MS);
    ck_assert_ptr_nonnull(strstr(member(B)->refusal.message, "still leads"));
    ck_assert_uint_eq(member(B)->disk.restored_ms, 1);
    finish();
}
END_TEST

/* An empty member comes first. If it has served nothing it yields, and otherwise the store with data stays
 * out. */
START_TEST(a_store_with_data_is_never_replaced_by_another_clusters)
{
    world = group_new((group_options){.n_members = 2});
    group_start(world, member(A));
    settle();
    if (_i)
        group_start_clients(world);
    group_run_for(world, 1000);
    sg_changes data = {0};
    sg_changes_put(&data, (sg_bytes){(const uint8_t *)"data", sizeof "data"}, sg_bytes_of_text("precious"));
    sim_apply(&member(B)->disk.data, data.items);
    sg_changes_release(&data);
    group_start(world, member(B));
    group_run_for(world, GROUP_FAILOVER_MS);
    settle();
    ck_assert_str_eq((const char *)sg_blob_bytes(member(B)->disk.data.records[0].key).data, "data");
    ck_assert_ptr_eq(group_leader(world), member(_i ? A : B));
    if (_i)
        ck_assert_ptr_nonnull(strstr(member(B)->refusal.message, "another cluster"));
    else
        ck_assert_uint_eq(member(A)->disk.data.n_records, 2); /* With the first batch's record. */
    finish();
}
END_TEST

START_TEST(an_empty_group_is_not_taken_from_a_leader_that_refuses)
{
    world = group_new((group_options){.n_members = 2});
    group_start(world, member(A));
    settle();
    group_cut(world, member(A), member(B), LONG_MS);
    group_start(world, member(B));
    for (int i = 0; i < 10; i++) {
        group_run_for(world, GROUP_FAILOVER_MS / 2);
        group_step(world, member(B),
                   (sg_group_event){SG_GROUP_REFUSED, .error = &(sg_error){SG_EAUTH, "wrong key"}});
    }
    ck_assert_uint_eq(group_membership(world).epoch, 1);
    ck_assert(has_problem(B, "wrong key"));
    group_kill(world, member(A));
    settle();
    finish();
}
END_TEST

START_TEST(a_leader_on_an_old_image_of_its_disk_yields)
{
    start(2);
    group_copy_disk(&member(A)->image, &member(A)->disk);
    group_run_for(world, 2000);
    group_kill(world, member(A));
    group_copy_disk(&member(A)->disk, &member(A)->image);
    group_start(world, member(A));
    settle();
    ck_assert_ptr_eq(group_leader(world), member(B));
    finish();
}
END_TEST

START_TEST(a_copied_folder_is_not_taken_for_its_original)
{
    start(1);
    group_copy_disk(&member(B)->disk, &member(A)->disk);
    group_run_for(world, 1000);
    group_kill(world, member(A));
    group_start(world, member(B));
    ck_assert(!calls_end_within(LONG_MS));
    group_start(world, member(A));
    settle();
    finish();
}
END_TEST

/* By request, or because the leader is told to stop. */
START_TEST(a_hand_over_is_quick_and_needs_no_copy)
{
    start(3);
    uint64_t n_copies = member(A)->n_copies + member(B)->n_copies + member(C)->n_copies;
    world->wants_hand_over = !_i;
    if (_i)
        group_step(world, member(A), (sg_group_event){SG_GROUP_STOP});
    group_run_for(world, GROUP_FAILOVER_MS / 2);
    ck_assert_ptr_eq(group_leader(world), member(B));
    ck_assert_int_eq(!member(A)->life, _i);
    settle();
    ck_assert_uint_eq(member(A)->n_copies + member(B)->n_copies + member(C)->n_copies, n_copies);
    ck_assert_int_eq(world->hand_over_failure.status, SG_OK);
    finish();
}
END_TEST

START_TEST(a_member_whose_disk_fails_holds_nobody_up)
{
    start(2);
    host *victim = member(_i % 2);
    *(_i / 2 ? &victim->disk_hung_until_ms : &victim->disk_full_until_ms) = group_now(world) + LONG_MS;
    group_run_for(world, 4 * (uint64_t)GROUP_FAILOVER_MS);
    ck_assert(calls_end_within(GROUP_FAILOVER_MS));
    ck_assert_ptr_eq(group_leader(world), member(!(_i % 2)));
    group_run_for(world, LONG_MS);
    settle();
    finish();
}
END_TEST

START_TEST(the_checker_knows_a_stale_read_and_a_lost_add)
{
    static history histories[SIM_N_HISTORIES];
    histories[0] =
        (history){{{CALL_PUT, 0, 5, .start = 1, .end = 3}, {CALL_ADD, 0, 7, .start = 5, .end = 6}}, 2};
    histories[1] =
        (history){{{CALL_GET, 0, 0, .start = 2, .end = 4}, {CALL_FLUSH, 0, 7, .start = 7, .end = 8}}, 2};
    ck_assert(sim_is_linearizable(histories));
    histories[1].calls[1].value = 0;
    ck_assert(!sim_is_linearizable(histories));
    histories[0].calls[1].end = 0;
    ck_assert(sim_is_linearizable(histories));
    histories[0].calls[0].end = 2;
    histories[1].calls[0].start = 3;
    ck_assert(!sim_is_linearizable(histories));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_standby_takes_over_and_the_old_leader_returns_empty, 0, 2);
    tcase_add_loop_test(tests, a_deposed_leader_serves_no_stale_read, 0, 2);
    tcase_add_test(tests, a_short_absence_needs_no_copy);
    tcase_add_test(tests, a_dropped_standby_waits_for_the_leader);
    tcase_add_loop_test(tests, without_etcd_calls_go_on_until_a_member_fails, A, B + 1);
    tcase_add_test(tests, a_lone_leader_needs_no_etcd);
    tcase_add_test(tests, the_leader_puts_a_lost_key_back);
    tcase_add_loop_test(tests, a_revision_that_is_given_out_again_lets_no_stale_standby_lead, 0, 2);
    tcase_add_loop_test(tests, with_the_key_and_the_leader_lost_no_empty_store_leads, 0, 2);
    tcase_add_test(tests, with_the_key_and_the_leader_lost_only_a_promoted_store_leads);
    tcase_add_test(tests, a_promoted_store_yields_to_a_live_leader);
    tcase_add_loop_test(tests, a_store_with_data_is_never_replaced_by_another_clusters, 0, 2);
    tcase_add_test(tests, an_empty_group_is_not_taken_from_a_leader_that_refuses);
    tcase_add_test(tests, a_leader_on_an_old_image_of_its_disk_yields);
    tcase_add_test(tests, a_copied_folder_is_not_taken_for_its_original);
    tcase_add_loop_test(tests, a_hand_over_is_quick_and_needs_no_copy, 0, 2);
    tcase_add_loop_test(tests, a_member_whose_disk_fails_holds_nobody_up, 0, 4);
    tcase_add_test(tests, the_checker_knows_a_stale_read_and_a_lost_add);
}

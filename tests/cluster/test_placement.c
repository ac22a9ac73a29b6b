#include "coordinator/core/placement.h"
#include "tests/support/test.h"

/* Workers of speed 1 with a pool each, and equal shards. */
static sg_placement cluster_of(size_t n_workers, uint64_t worker_bytes, size_t n_shards, uint64_t shard_bytes)
{
    sg_placement placement;
    ck_assert(sg_placement_init(&placement, n_workers, n_shards));
    for (size_t i = 0; i < n_workers; i++)
        placement.workers[i] = (sg_place_worker){.speed = 1, .pool = i, .memory_bytes = worker_bytes};
    for (size_t i = 0; i < n_shards; i++)
        placement.shards[i] = (sg_place_shard){10, shard_bytes, .owner = SG_NO_OWNER};
    return placement;
}

START_TEST(shares_follow_speed)
{
    sg_placement placement = cluster_of(2, 1000, 12, 1);
    placement.workers[1].speed = 3;
    ck_assert_uint_eq(sg_placement_complete(&placement), 0);
    ck_assert_uint_eq(placement.workers[0].n_shards, 3);
    ck_assert_uint_eq(sg_placement_balance(&placement), 0);
    sg_pool_release(&placement.pool);
}
END_TEST

START_TEST(balancing_moves_only_what_the_newcomer_takes)
{
    sg_placement placement = cluster_of(3, 1000, 12, 1);
    for (size_t i = 0; i < 12; i++)
        placement.shards[i].owner = i / 6;
    ck_assert_uint_eq(sg_placement_complete(&placement), 0);
    ck_assert_uint_eq(placement.workers[2].n_shards, 0);
    ck_assert_uint_eq(sg_placement_balance(&placement), 4 * 10);
    ck_assert_double_eq(sg_placement_duration(&placement), 4 * 10);
    sg_pool_release(&placement.pool);
}
END_TEST

static void set_engine_bytes(sg_placement *placement, uint64_t n_bytes)
{
    for (size_t i = 0; i < placement->n_workers; i++)
        placement->workers[i].engine_bytes = n_bytes;
}

START_TEST(workers_that_share_memory_run_fewer_engines_to_fit)
{
    sg_placement placement = cluster_of(4, 100, 8, 5);
    set_engine_bytes(&placement, 50);
    for (size_t i = 0; i < 4; i++)
        placement.workers[i].pool = 0;
    ck_assert_uint_eq(sg_placement_complete(&placement), 0);
    ck_assert_uint_eq(placement.workers[0].n_shards, 8);
    sg_pool_release(&placement.pool);
}
END_TEST

START_TEST(what_is_missing_is_enough_for_one_more_worker)
{
    sg_placement placement = cluster_of(2, 100, 8, 30);
    set_engine_bytes(&placement, 10);
    uint64_t missing_bytes = sg_placement_complete(&placement);
    sg_pool_release(&placement.pool);
    ck_assert_uint_ge(missing_bytes, 10 + 2 * 30);
    ck_assert_uint_lt(missing_bytes, 10 + 3 * 30);
}
END_TEST

static void assert_within_limits(const sg_placement *placement)
{
    uint64_t used[8] = {0};
    bool has_engine[8] = {0};
    for (const sg_place_shard *shard = placement->shards; shard < placement->shards + placement->n_shards;
         shard++) {
        ck_assert_uint_lt(shard->owner, placement->n_workers);
        const sg_place_worker *worker = &placement->workers[shard->owner];
        ck_assert(!shard->holder || shard->holder == worker->holds);
        used[worker->pool] += shard->memory_bytes + (worker->needs_copies ? shard->work : 0);
        used[worker->pool] += has_engine[shard->owner] ? 0 : worker->engine_bytes;
        has_engine[shard->owner] = true;
        ck_assert_uint_le(used[worker->pool], placement->workers[worker->pool].memory_bytes);
    }
}

START_TEST(random_clusters_keep_their_limits_and_never_get_slower)
{
    test_random random = {11};
    int n_placed = 0;
    for (int trial = 0; trial < 1000; trial++) {
        size_t n_workers = 1 + random_below(&random, 8);
        sg_placement placement = cluster_of(n_workers, 200 + random_below(&random, 800), 20, 0);
        set_engine_bytes(&placement, random_below(&random, 100));
        for (size_t i = 0; i < n_workers; i++) {
            sg_place_worker *worker = &placement.workers[i];
            worker->speed = 0.1 + random_unit(&random);
            worker->holds = random_below(&random, 2);
            worker->needs_copies = random_below(&random, 4) == 0;
            worker->pool = random_below(&random, 3) ? i : 0;
        }
        for (size_t i = 0; i < placement.n_shards; i++) {
            placement.shards[i].work = 1 + random_below(&random, 50);
            placement.shards[i].memory_bytes = random_below(&random, 100);
            placement.shards[i].holder = random_below(&random, 10) == 0;
            placement.shards[i].owner =
                random_below(&random, 2) ? random_below(&random, n_workers) : SG_NO_OWNER;
        }
        if (sg_placement_complete(&placement) == 0) {
            n_placed++;
            assert_within_limits(&placement);
            double duration = sg_placement_duration(&placement);
            sg_placement_balance(&placement);
            assert_within_limits(&placement);
            ck_assert_double_le(sg_placement_duration(&placement), duration);
        }
        sg_pool_release(&placement.pool);
    }
    ck_assert_int_gt(n_placed, 300);
}
END_TEST

static sg_placement cluster_with_scratch(size_t n_workers)
{
    sg_placement placement = cluster_of(n_workers, 1000, 6, 250);
    set_engine_bytes(&placement, 100);
    for (size_t i = 0; i < n_workers; i++)
        placement.workers[i].least_window_bytes = 200;
    for (size_t i = 0; i < placement.n_shards; i++)
        placement.shards[i].movable_bytes = 240;
    return placement;
}

START_TEST(scratch_files_are_the_last_resort)
{
    sg_placement two = cluster_with_scratch(2), one = cluster_with_scratch(1);
    ck_assert(sg_placement_complete(&two) == 0 && !two.spills);
    sg_budget whole = sg_placement_budget(&two, 0, true);
    ck_assert_uint_ge(whole.row_bytes, 720);
    ck_assert(sg_placement_complete(&one) == 0 && one.spills);
    sg_budget early = sg_placement_budget(&one, 0, false), late = sg_placement_budget(&one, 0, true);
    ck_assert_uint_le(late.cache_bytes + late.row_bytes + late.window_bytes, 1000 - 100 - 60);
    ck_assert(sg_placement_allows(&one, 0, true, late) && !sg_placement_allows(&one, 0, true, early));
    sg_pool_release(&two.pool);
    sg_pool_release(&one.pool);
}
END_TEST

START_TEST(a_worker_too_small_even_with_scratch_files_is_told_the_least)
{
    sg_placement placement = cluster_with_scratch(1);
    placement.workers[0].memory_bytes = 359;
    ck_assert_uint_gt(sg_placement_complete(&placement), 0);
    ck_assert_uint_eq(sg_placement_least_bytes(&placement), 360);
    sg_pool_release(&placement.pool);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, scratch_files_are_the_last_resort);
    tcase_add_test(tests, a_worker_too_small_even_with_scratch_files_is_told_the_least);
    tcase_add_test(tests, shares_follow_speed);
    tcase_add_test(tests, balancing_moves_only_what_the_newcomer_takes);
    tcase_add_test(tests, workers_that_share_memory_run_fewer_engines_to_fit);
    tcase_add_test(tests, what_is_missing_is_enough_for_one_more_worker);
    tcase_add_test(tests, random_clusters_keep_their_limits_and_never_get_slower);
}

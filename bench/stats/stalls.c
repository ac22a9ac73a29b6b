/* Times large requests, and the longest call of a second client beside each. run.py drives it. That client
 * makes blocking adds, puts, gets and flushes without a pause. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <statgrove/client.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/system.h"

enum { N_PARTITIONS = 64, BATCH = 10000, N_READ_KEYS = 1000, PARAM_BYTES = 100000000, AFTERMATH_US = 300000 };

typedef struct {
    _Atomic uint64_t longest_us, n_calls;
    atomic_bool is_paused, should_stop;
} shared_memory;

static shared_memory *shared;
static size_t n_slots;
static sg_tensor large_value;
static const sg_handle sums = {SG_KIND_SCALAR, "large", "sums"}, model = {SG_KIND_PARAM, "large", "model"};

static sg_status make_small_call(sg_client *client, int64_t turn, sg_error *err)
{
    const sg_handle own = {SG_KIND_SCALAR, "small", "sums"}, param = {SG_KIND_PARAM, "small", "step"};
    sg_stats rows = {.feature_ids = {SG_INT64, {1, {1}}, &turn},
                     .gradients = {SG_FLOAT64, {1, {1}}, &(double){1}}};
    SG_SCOPED(sg_tensor) value = {0};
    int64_t stamp = turn / 4;
    if (!turn)
        SG_TRY(sg_client_create(client, &own, NULL, NULL, err));
    switch (turn % 4) {
    case 0:
        return sg_client_add(client, &(sg_add){stamp, &(sg_contents){own, &rows}, 1}, NULL, err);
    case 1:
        return sg_client_put(client, &param, stamp, &rows.gradients, err);
    case 2:
        return sg_client_get(client, &param, NULL, &value, err);
    default:
        return sg_client_flush(client, &(sg_flush){stamp, stamp + 1, &own, 1}, NULL, err);
    }
}

static sg_status make_small_calls(sg_client *client, sg_error *err)
{
    for (int64_t turn = 0; !shared->should_stop; turn++) {
        while (shared->is_paused && !shared->should_stop)
            usleep(1000);
        uint64_t started_us = sg_now_us();
        SG_TRY(make_small_call(client, turn, err));
        uint64_t took_us = sg_now_us() - started_us;
        if (took_us > shared->longest_us)
            shared->longest_us = took_us;
        shared->n_calls++;
    }
    return SG_OK;
}

static sg_status idle(sg_client *client, sg_error *err)
{
    return sg_client_sync(client, NULL, err);
}

/* Visits every slot once, in a scattered order. */
static sg_status add_to_all(sg_client *client, int64_t stamp, sg_error *err)
{
    static int32_t partitions[BATCH];
    static int64_t features[BATCH];
    static float ones[BATCH];
    sg_shape shape = {1, {BATCH}};
    sg_tensor values = {SG_FLOAT32, shape, ones};
    sg_stats rows = {{SG_INT32, shape, partitions}, {SG_INT64, shape, features}, .gradients = values, values};
    SG_TRY(sg_client_create(client, &sums, NULL, NULL, err));
    for (size_t first = 0; first < n_slots; first += BATCH) {
        for (size_t i = 0; i < BATCH; i++) {
            size_t slot = (first + i) * 2654435761U % n_slots;
            partitions[i] = (int32_t)(slot % N_PARTITIONS);
            features[i] = (int64_t)(slot / N_PARTITIONS);
            ones[i] = 1;
        }
        SG_TRY(sg_client_add(client, &(sg_add){stamp, &(sg_contents){sums, &rows}, 1}, NULL, err));
    }
    return SG_OK;
}

static sg_status fill(sg_client *client, sg_error *err)
{
    return add_to_all(client, 0, err);
}

/* So often that the log is rewritten. */
static sg_status add_again(sg_client *client, sg_error *err)
{
    for (int pass = 0; pass < 7; pass++)
        SG_TRY(add_to_all(client, 0, err));
    return SG_OK;
}

static sg_status refill(sg_client *client, sg_error *err)
{
    return add_to_all(client, 1, err);
}

static sg_status check_rows(sg_summaries *got, size_t n_rows, sg_error *err)
{
    size_t n_right = 0;
    const sg_tensor *hessians = &got->items->stats.hessians;
    for (size_t i = 0; i < sg_shape_count(&hessians->shape); i++)
        n_right += ((const double *)hessians->data)[i] == 8;
    sg_summaries_release(got);
    return n_right == n_rows ? SG_OK
                             : sg_fail(err, SG_ECORRUPT, "%zu of %zu sums are right", n_right, n_rows);
}

static sg_status serialize(sg_client *client, sg_error *err)
{
    sg_summaries got;
    SG_TRY(sg_client_serialize(client, &sums, 1, &got, err));
    return check_rows(&got, n_slots, err);
}

static sg_status read_partition(sg_client *client, sg_error *err)
{
    sg_summaries got;
    sg_key_selection keys = {&(sg_tensor){SG_INT32, {1, {1}}, &(int32_t){5}}};
    SG_TRY(sg_client_serialize_keys(client, &sums, 1, &keys, &got, err));
    return check_rows(&got, n_slots / N_PARTITIONS, err);
}

static sg_status read_some_keys(sg_client *client, bool is_flushed, sg_error *err)
{
    int64_t features[N_READ_KEYS];
    for (size_t i = 0; i < N_READ_KEYS; i++)
        features[i] = (int64_t)(i * (n_slots / N_PARTITIONS / N_READ_KEYS));
    sg_summaries got;
    sg_key_selection keys = {&(sg_tensor){SG_INT32, {1, {1}}, &(int32_t){5}},
                             &(sg_tensor){SG_INT64, {1, {N_READ_KEYS}}, features}};
    SG_TRY(is_flushed ? sg_client_history_keys(client, &sums, 1, 0, &keys, &got, err)
                      : sg_client_serialize_keys(client, &sums, 1, &keys, &got, err));
    return check_rows(&got, N_READ_KEYS, err);
}

static sg_status read_keys(sg_client *client, sg_error *err)
{
    return read_some_keys(client, false, err);
}

static sg_status read_flushed_keys(sg_client *client, sg_error *err)
{
    return read_some_keys(client, true, err);
}

static sg_status flush(sg_client *client, sg_error *err)
{
    sg_summaries got;
    SG_TRY(sg_client_flush(client, &(sg_flush){0, 1, &sums, 1}, &got, err));
    return check_rows(&got, n_slots, err);
}

static sg_status drop(sg_client *client, sg_error *err)
{
    return sg_client_delete(client, &(sg_handle){SG_KIND_ANY, "large"}, NULL, err);
}

static sg_status put(sg_client *client, sg_error *err)
{
    return sg_client_put(client, &model, 0, &large_value, err);
}

static sg_status get(sg_client *client, sg_error *err)
{
    SG_SCOPED(sg_tensor) value = {0};
    SG_TRY(sg_client_get(client, &model, NULL, &value, err));
    bool is_same =
        sg_shape_count(&value.shape) == PARAM_BYTES && !memcmp(value.data, large_value.data, PARAM_BYTES);
    return is_same ? SG_OK : sg_fail(err, SG_ECORRUPT, "the parameter has changed");
}

static const struct {
    const char *name;
    sg_status (*run)(sg_client *client, sg_error *err);
    bool is_alone;
} phases[] = {{"first put alone", put, true},
              {"put alone", put, true},
              {"put", put},
              {"get", get},
              {"nothing", idle},
              {"adds of new keys", fill},
              {"adds of old keys", add_again},
              {"serialize", serialize},
              {"read a partition", read_partition},
              {"read keys", read_keys},
              {"flush", flush},
              {"read flushed keys", read_flushed_keys},
              {"refill", refill, true},
              {"drop", drop}};

/* The clock of the other client's calls runs on, for what a request leaves to be done after its reply. */
static sg_status run_phases(sg_client *client, sg_error *err)
{
    SG_SCOPED(sg_pool) pool = {0};
    large_value = (sg_tensor){SG_UINT8, {1, {PARAM_BYTES}}, sg_pool_alloc(&pool, PARAM_BYTES, 1)};
    SG_TRY(sg_memory_status(large_value.data, err));
    for (size_t i = 0; i < PARAM_BYTES; i++)
        ((uint8_t *)large_value.data)[i] = (uint8_t)(i * 2654435761U >> 13);
    SG_TRY(drop(client, err)); /* To have an id. */
    for (size_t i = 0; i < SG_COUNT(phases); i++) {
        shared->is_paused = phases[i].is_alone;
        usleep(AFTERMATH_US / 10);
        shared->longest_us = 0;
        uint64_t started_us = sg_now_us();
        SG_TRY(phases[i].run(client, err));
        uint64_t took_us = sg_now_us() - started_us, n_calls = shared->n_calls;
        usleep(AFTERMATH_US);
        if (!phases[i].is_alone && shared->n_calls == n_calls)
            return sg_fail(err, SG_ETIMEOUT, "the other client is stuck after '%s'", phases[i].name);
        printf("{\"name\": \"%s\", \"took_ms\": %.1f, \"longest_ms\": %.1f}\n", phases[i].name,
               (double)took_us / 1e3, (double)shared->longest_us / 1e3);
    }
    return SG_OK;
}

int main(int argc, char **argv)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc != 3 || shared == MAP_FAILED || !(n_slots = strtoul(argv[2], NULL, 10)) || n_slots % 80000) {
        fprintf(stderr, "Usage: %s ENDPOINT SLOTS, a multiple of 80000\n", argv[0]);
        return 2;
    }
    pid_t child = fork();
    sg_client *client = NULL;
    sg_error err;
    sg_status rc = child < 0 ? sg_fail_errno(&err, "cannot fork")
                             : sg_client_open(&(sg_client_options){argv[1]}, &client, &err);
    if (rc == SG_OK)
        rc = child ? run_phases(client, &err) : make_small_calls(client, &err);
    if (rc != SG_OK)
        fprintf(stderr, "%s\n", err.message);
    shared->should_stop = true;
    sg_client_close(client, NULL);
    int status = 0;
    if (child > 0)
        wait(&status);
    return rc != SG_OK || status;
}

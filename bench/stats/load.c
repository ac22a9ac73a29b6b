/* Times adds to one scalar accumulator from several client processes, and then its flush. run.py drives it.
 * The clock stops when every add is durable, and again when the flushed summary is in the client's arrays. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <statgrove/client.h>

#include "common/base/error.h"
#include "common/base/hash.h"
#include "common/base/memory.h"

enum { N_PARTITIONS = 64, MAX_RANDOM_SLOTS = 1 << 20 };

typedef struct {
    sg_client_options options;
    size_t n_clients, n_rows, n_batches, n_slots;
    bool is_pipelined, is_fixed_point;
    pthread_barrier_t *start, *end;
} load;

static const sg_handle handle = {SG_KIND_SCALAR, "bench", "sums"};

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Keys are drawn at random. Many slots are instead visited in a scattered order that reaches every one. */
static sg_stats make_batch(const load *plan, size_t batch, sg_pool *pool)
{
    size_t n = plan->n_rows;
    int32_t *partitions = sg_pool_alloc(pool, n, sizeof *partitions);
    int64_t *features = sg_pool_alloc(pool, n, sizeof *features),
            *dimensions = sg_pool_alloc(pool, n, sizeof *dimensions);
    float *gradients = sg_pool_alloc(pool, n, sizeof *gradients),
          *hessians = sg_pool_alloc(pool, n, sizeof *hessians);
    for (size_t i = 0, row = batch * n; !pool->failed && i < n; i++, row++) {
        size_t slot =
            (plan->n_slots > MAX_RANDOM_SLOTS ? row * 2654435761U : sg_draw(0, row)) % plan->n_slots;
        partitions[i] = (int32_t)(slot % N_PARTITIONS);
        features[i] = (int64_t)(slot / N_PARTITIONS);
        dimensions[i] = 0;
        gradients[i] = (float)(sg_draw(1, row) >> 40) * 0x1p-23F - 1;
        hessians[i] = (float)(row % 4 + 1) / 4;
    }
    sg_shape shape = {1, {(int64_t)n}};
    return (sg_stats){{SG_INT32, shape, partitions},
                      {SG_INT64, shape, features},
                      {SG_INT64, shape, dimensions},
                      {SG_FLOAT32, shape, gradients},
                      {SG_FLOAT32, shape, hessians}};
}

static sg_status send_batches(const load *plan, sg_client *client, const sg_stats *batches, size_t count,
                              sg_error *err)
{
    for (size_t i = 0; i < count; i++) {
        sg_add add = {0, &(sg_contents){handle, &batches[i]}, 1};
        SG_TRY(plan->is_pipelined ? sg_client_push(client, &add, err)
                                  : sg_client_add(client, &add, NULL, err));
    }
    return sg_client_sync(client, NULL, err);
}

static sg_status run_client(const load *plan, size_t index, sg_error *err)
{
    sg_pool pool = {0};
    sg_client *client = NULL;
    size_t first = plan->n_batches * index / plan->n_clients,
           count = plan->n_batches * (index + 1) / plan->n_clients - first;
    sg_stats *batches = sg_pool_alloc(&pool, count, sizeof *batches);
    for (size_t i = 0; batches && i < count; i++)
        batches[i] = make_batch(plan, first + i, &pool);
    sg_status rc = pool.failed ? sg_fail_memory(err) : sg_client_open(&plan->options, &client, err);
    sg_accumulator_settings settings = {.fraction_bits = plan->is_fixed_point ? SG_DEFAULT_FRACTION_BITS : 0};
    if (rc == SG_OK)
        rc = sg_client_create(client, &handle, &settings, NULL, err);
    pthread_barrier_wait(plan->start);
    if (rc == SG_OK)
        rc = send_batches(plan, client, batches, count, err);
    pthread_barrier_wait(plan->end);
    sg_client_close(client, NULL);
    sg_pool_release(&pool);
    return rc;
}

static sg_status check_summary(const load *plan, const sg_summary *summary, sg_error *err)
{
    double got = 0, sent = 0;
    for (size_t i = 0; i < summary->n_slots; i++)
        got += ((const double *)summary->stats.hessians.data)[i];
    for (size_t row = 0; row < plan->n_rows * plan->n_batches; row++)
        sent += (double)(row % 4 + 1) / 4;
    if (got != sent || summary->n_updates != plan->n_batches)
        return sg_fail(err, SG_ECORRUPT, "the hessians add up to %.17g, not %.17g", got, sent);
    return SG_OK;
}

static sg_status measure(const load *plan, sg_client *client, sg_error *err)
{
    sg_summaries flushed;
    sg_status rc =
        sg_client_delete(client, &(sg_handle){SG_KIND_ANY, "unused"}, NULL, err); /* To have an id. */
    pthread_barrier_wait(plan->start);
    double started = seconds();
    pthread_barrier_wait(plan->end);
    double add_s = seconds() - started;
    SG_TRY(rc);
    for (int status; wait(&status) > 0;)
        if (status)
            return sg_fail(err, SG_EIO, "a client failed");
    started = seconds();
    SG_TRY(sg_client_flush(client, &(sg_flush){0, 1, &handle, 1}, &flushed, err));
    double flush_s = seconds() - started;
    rc = check_summary(plan, flushed.items, err);
    if (rc == SG_OK)
        printf("{\"updates_per_s\": %.0f, \"slots\": %zu, \"flush_s\": %.4f}\n",
               (double)(plan->n_rows * plan->n_batches) / add_s, (size_t)flushed.items->n_slots, flush_s);
    sg_summaries_release(&flushed);
    SG_TRY(rc);
    return sg_client_delete(client, &handle, NULL, err);
}

static sg_status run_leader(const load *plan, sg_error *err)
{
    sg_client *client;
    SG_TRY(sg_client_open(&plan->options, &client, err));
    sg_status rc = measure(plan, client, err);
    sg_client_close(client, NULL);
    return rc;
}

static pthread_barrier_t *shared_barrier(size_t count)
{
    pthread_barrier_t *barrier =
        mmap(NULL, sizeof *barrier, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    return barrier == MAP_FAILED || pthread_barrier_init(barrier, &attributes, (unsigned)count) ? NULL
                                                                                                : barrier;
}

int main(int argc, char **argv)
{
    if (argc != 8) {
        fprintf(stderr, "Usage: %s ENDPOINT CLIENTS ROWS BATCHES SLOTS pipelined|blocking float64|fixed\n",
                argv[0]);
        return 2;
    }
    load plan = {{argv[1]},
                 strtoul(argv[2], NULL, 10),
                 strtoul(argv[3], NULL, 10),
                 strtoul(argv[4], NULL, 10),
                 strtoul(argv[5], NULL, 10),
                 strcmp(argv[6], "pipelined") == 0,
                 strcmp(argv[7], "fixed") == 0};
    plan.start = shared_barrier(plan.n_clients + 1);
    plan.end = shared_barrier(plan.n_clients + 1);
    if (!plan.start || !plan.end || !plan.n_clients || !plan.n_slots)
        return 2;
    size_t index = 0;
    while (index < plan.n_clients && fork() != 0)
        index++;
    sg_error err;
    if ((index < plan.n_clients ? run_client(&plan, index, &err) : run_leader(&plan, &err)) == SG_OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}

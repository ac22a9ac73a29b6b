/* Makes random calls to a coordinator until its standard input ends, and prints when each starts and ends.
 * history.py reads that. Each add has a key of its own, so a flush shows exactly which have counted.
 *
 *   history_client ENDPOINTS NUMBER PAUSE_MS all|writes
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <statgrove/client.h>

#include "common/base/error.h"
#include "common/base/hash.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/stats/item.h"

enum { N_PUSHES = 8, KEYS_PER_CLIENT = 10 * 1000 * 1000 };

/* `totals` is never flushed, and has a slot for each client. */
static const sg_handle sums = {SG_KIND_SCALAR, "test", "sums"}, totals = {SG_KIND_SCALAR, "test", "totals"},
                       cell = {SG_KIND_PARAM, "test", "cell"};

typedef struct {
    sg_client *client;
    int64_t number, last_key;
    int64_t stamp; /* That of `sums`, as last seen. */
    sg_error err;
} recorder;

static void start(const char *call, int64_t stamp, int64_t key)
{
    printf("%" PRIu64 " start %s %" PRId64 " %" PRId64 "\n", sg_now_us(), call, stamp, key);
}

static void end(const char *outcome, int64_t value)
{
    printf("%" PRIu64 " end %s %" PRId64 "\n", sg_now_us(), outcome, value);
}

static sg_stats one_row(int64_t *key)
{
    static int32_t partition;
    static double one = 1;
    sg_shape shape = {1, {1}};
    return (sg_stats){.partition_ids = {SG_INT32, shape, &partition},
                      .feature_ids = {SG_INT64, shape, key},
                      .gradients = {SG_FLOAT64, shape, &one},
                      .hessians = {SG_FLOAT64, shape, &one}};
}

static sg_status add(recorder *self)
{
    int64_t key = ++self->last_key;
    sg_stats row = one_row(&key);
    sg_add_result result;
    start("add", self->stamp, key);
    SG_TRY(sg_client_add(self->client, &(sg_add){self->stamp, &(sg_contents){sums, &row}, 1}, &result,
                         &self->err));
    end(result.outcome == SG_ADD_APPLIED ? "ok" : "stale", self->stamp = result.stamp);
    return SG_OK;
}

static sg_status push(recorder *self)
{
    sg_stats row = one_row(&self->number);
    sg_push_report report;
    start("push", 0, self->number);
    for (int i = 0; i < N_PUSHES; i++)
        SG_TRY(sg_client_push(self->client, &(sg_add){0, &(sg_contents){totals, &row}, 1}, &self->err));
    SG_TRY(sg_client_sync(self->client, &report, &self->err));
    end("ok", (int64_t)report.n_applied);
    return SG_OK;
}

/* A key comes as often as it has counted. */
static sg_status flush(recorder *self)
{
    sg_summaries flushed;
    start("flush", self->stamp, 0);
    sg_status rc = sg_client_flush(self->client, &(sg_flush){self->stamp, self->stamp + 1, &sums, 1},
                                   &flushed, &self->err);
    if (rc == SG_ESTALE)
        end("stale", 0);
    if (rc != SG_OK)
        return rc == SG_ESTALE ? SG_OK : rc;
    printf("%" PRIu64 " end ok", sg_now_us());
    const sg_stats *rows = &flushed.items->stats;
    for (size_t i = 0; i < flushed.items->n_slots; i++)
        for (int n = (int)((const double *)rows->gradients.data)[i]; n > 0; n--)
            printf(" %" PRId64, ((const int64_t *)rows->feature_ids.data)[i]);
    printf("\n");
    self->stamp++;
    sg_summaries_release(&flushed);
    return SG_OK;
}

static sg_status put(recorder *self)
{
    int64_t value = ++self->last_key;
    start("put", 0, value);
    SG_TRY(sg_client_put(self->client, &cell, 0, &(sg_tensor){SG_INT64, {0}, &value}, &self->err));
    end("ok", 0);
    return SG_OK;
}

static sg_status get(recorder *self)
{
    sg_tensor value = {0};
    start("get", 0, 0);
    sg_status rc = sg_client_get(self->client, &cell, NULL, &value, &self->err);
    if (rc != SG_OK && rc != SG_ENOTFOUND)
        return rc;
    end("ok", rc == SG_OK ? *(const int64_t *)value.data : 0);
    sg_tensor_release(&value);
    return SG_OK;
}

static sg_status record(recorder *self, int pause_ms, bool reads)
{
    static sg_status (*const calls[])(recorder *) = {add, add, add, add, add, push, flush, put, get, get};
    size_t n_calls = SG_COUNT(calls) - (reads ? 0 : 2);
    /* A flush that is sent again is answered from the history, and the others flush on meanwhile. */
    SG_TRY(sg_client_create(self->client, &sums, &(sg_accumulator_settings){.history = SG_MAX_HISTORY}, NULL,
                            &self->err));
    SG_TRY(sg_client_create(self->client, &totals, &(sg_accumulator_settings){0}, NULL, &self->err));
    for (uint64_t i = 0; !poll(&(struct pollfd){0, POLLIN}, 1, pause_ms); i++)
        SG_TRY(calls[sg_draw((uint64_t)self->number, i) % n_calls](self));
    /* The add learns the stamp. So the last client to end sees all that has counted. */
    SG_TRY(get(self));
    SG_TRY(add(self));
    return flush(self);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 1 << 16);
    recorder self = {.number = strtoll(argv[2], NULL, 10)};
    self.last_key = self.number * KEYS_PER_CLIENT;
    sg_status rc = sg_client_open(&(sg_client_options){argv[1], .timeout_s = -1}, &self.client, &self.err);
    if (rc == SG_OK)
        rc = record(&self, (int)strtol(argv[3], NULL, 10), strcmp(argv[4], "all") == 0);
    if (rc != SG_OK)
        fprintf(stderr, "%s\n", self.err.message);
    sg_client_close(self.client, NULL);
    return rc != SG_OK;
}

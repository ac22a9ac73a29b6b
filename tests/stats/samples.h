/* Rows to add, and short ways to add and read them. */
#ifndef SG_TESTS_STATS_SAMPLES_H
#define SG_TESTS_STATS_SAMPLES_H

#include <statgrove/client.h>

#include "common/base/bytes.h"
#include "tests/support/test.h"

#define SCALAR(name) (&(sg_handle){SG_KIND_SCALAR, NULL, name})
#define VECTOR(dtype, type, ...)                                                                             \
    ((sg_tensor){dtype, {1, {SG_COUNT(((type[]){__VA_ARGS__}))}}, (type[]){__VA_ARGS__}})
#define DOUBLES(...) VECTOR(SG_FLOAT64, double, __VA_ARGS__)

/* The features first, first + 1, ... of partition 0, each with this gradient and a hessian of 1. */
sg_stats consecutive_rows(sg_pool *pool, int64_t first, size_t count, double gradient);
/* With `width` 0 they are scalar, and otherwise they have full hessians. */
sg_stats random_rows(sg_pool *pool, test_random *random, size_t count, uint64_t n_ids, int64_t width);

void create(sg_client *client, const sg_handle *handle, sg_accumulator_settings settings);
sg_status add_rows(sg_client *client, const sg_handle *handle, int64_t stamp, int64_t first, size_t count,
                   double gradient);
void push_rows(sg_client *client, const sg_handle *handle, int64_t stamp, int64_t first, size_t count,
               double gradient);
/* Checks a scalar accumulator as it stands; `total` is the sum of its gradients. */
void assert_state(sg_client *client, const sg_handle *handle, int64_t stamp, uint64_t n_updates,
                  size_t n_slots, double total);
double tensor_total(const sg_tensor *tensor);
/* Appends all that the summaries hold, for comparing them bit by bit, and releases them. */
void digest(sg_summaries *summaries, sg_buf *out);

#endif

/* The distinct values that a feature's float32 stands for. Where there are many, those of least hash are
 * kept, so the sample and its counts depend neither on the order of the rows nor on who holds them. */
#ifndef SG_SCHEMA_DISTINCT_VALUES_H
#define SG_SCHEMA_DISTINCT_VALUES_H

#include "data/text/wide_numbers.h"

typedef struct {
    sg_amount value;
    uint64_t hash, count;
} sg_distinct_value;

typedef struct {
    uint32_t feature;
    uint32_t key;   /* sg_float_key of the float32. */
    uint32_t limit; /* The most values to keep. */
    sg_distinct_value *values;
    size_t count, capacity;
} sg_value_sample;

/* Starts as {0}. */
typedef struct sg_distinct {
    sg_value_sample *samples; /* By feature, then by key. */
    size_t count, capacity;
    uint32_t *firsts; /* Each feature's first sample, up to one past the last feature that has any. */
    size_t n_firsts, firsts_capacity;
    bool failed; /* Memory was short. */
} sg_distinct;

/* Adds an empty sample. Calls must come in the samples' order. */
void sg_distinct_ask(sg_distinct *distinct, uint32_t feature, uint32_t key, uint32_t limit);
void sg_distinct_release(sg_distinct *distinct);
/* The feature's samples. */
sg_value_sample *sg_distinct_of(const sg_distinct *distinct, size_t feature, size_t *count);
/* Counts the value, if its float32 has a sample. */
void sg_distinct_add(sg_distinct *distinct, size_t feature, sg_amount value);

/* The empty samples, for a worker to fill, and the values that it found. */
void sg_distinct_write_request(const sg_distinct *distinct, sg_buf *out);
void sg_distinct_read_request(sg_distinct *distinct, size_t n_features, sg_cursor *in);
void sg_distinct_write_values(const sg_distinct *distinct, sg_buf *out);
void sg_distinct_merge_values(sg_distinct *distinct, sg_cursor *in);

#endif

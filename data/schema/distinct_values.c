/* Samples the distinct values that round to one float32. */
#include "data/schema/distinct_values.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/exp_log.h"
#include "common/base/hash.h"
#include "common/base/memory.h"
#include "common/base/sort.h"

enum { MAX_LIMIT = 1 << 16 };

void sg_distinct_ask(sg_distinct *distinct, uint32_t feature, uint32_t key, uint32_t limit)
{
    if (distinct->failed || !SG_GROW(distinct->samples, distinct->capacity, distinct->count + 1) ||
        !SG_GROW(distinct->firsts, distinct->firsts_capacity, (size_t)feature + 2)) {
        distinct->failed = true;
        return;
    }
    while (distinct->n_firsts < (size_t)feature + 2)
        distinct->firsts[distinct->n_firsts++] = (uint32_t)distinct->count;
    distinct->samples[distinct->count++] = (sg_value_sample){feature, key, limit};
    distinct->firsts[feature + 1] = (uint32_t)distinct->count;
}

void sg_distinct_release(sg_distinct *distinct)
{
    for (size_t i = 0; i < distinct->count; i++)
        free(distinct->samples[i].values);
    free(distinct->samples);
    free(distinct->firsts);
    *distinct = (sg_distinct){0};
}

sg_value_sample *sg_distinct_of(const sg_distinct *distinct, size_t feature, size_t *count)
{
    *count = feature + 1 < distinct->n_firsts ? distinct->firsts[feature + 1] - distinct->firsts[feature] : 0;
    return *count ? distinct->samples + distinct->firsts[feature] : NULL;
}

static uint64_t hash_of(sg_amount value)
{
    uint64_t bits[2];
    memcpy(bits, &value, sizeof bits);
    return sg_draw(sg_draw(bits[0], 0), bits[1]);
}

static bool comes_before(const sg_distinct_value *a, const sg_distinct_value *b)
{
    return a->hash != b->hash ? a->hash < b->hash : sg_amount_below(a->value, b->value);
}

static void count_value(sg_distinct *distinct, sg_value_sample *sample, sg_amount value, uint64_t count)
{
    value = (sg_amount){value.high + 0.0, value.low + 0.0}; /* -0 is 0. */
    sg_distinct_value added = {value, hash_of(value), count};
    size_t low = 0, high = sample->count;
    if (high == sample->limit && comes_before(&sample->values[high - 1], &added))
        return;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (comes_before(&sample->values[middle], &added))
            low = middle + 1;
        else
            high = middle;
    }
    if (low < sample->count && sg_amount_equal(sample->values[low].value, value)) {
        sample->values[low].count += count;
        return;
    }
    if (sample->count < sample->limit) {
        if (!SG_GROW(sample->values, sample->capacity, sample->count + 1)) {
            distinct->failed = true;
            return;
        }
        sample->count++;
    }
    memmove(sample->values + low + 1, sample->values + low, (sample->count - 1 - low) * sizeof added);
    sample->values[low] = added;
}

void sg_distinct_add(sg_distinct *distinct, size_t feature, sg_amount value)
{
    size_t n_left;
    sg_value_sample *sample = sg_distinct_of(distinct, feature, &n_left);
    if (!sample || isnan(value.high))
        return;
    uint32_t key = sg_float_key(sg_clamp_feature((float)value.high));
    for (; n_left > 1; n_left -= n_left / 2)
        sample += sample[n_left / 2].key <= key ? n_left / 2 : 0;
    if (sample->key == key)
        count_value(distinct, sample, value, 1);
}

void sg_distinct_write_request(const sg_distinct *distinct, sg_buf *out)
{
    sg_buf_uint(out, distinct->count);
    for (size_t i = 0; i < distinct->count; i++) {
        sg_buf_uint(out, distinct->samples[i].feature);
        sg_buf_uint(out, distinct->samples[i].key);
        sg_buf_uint(out, distinct->samples[i].limit);
    }
}

void sg_distinct_read_request(sg_distinct *distinct, size_t n_features, sg_cursor *in)
{
    for (size_t left = sg_cursor_count(in); left && !in->failed; left--) {
        uint32_t feature = (uint32_t)sg_cursor_below(in, n_features);
        uint32_t key = (uint32_t)sg_cursor_below(in, (uint64_t)1 << 32);
        uint32_t limit = (uint32_t)sg_cursor_below(in, MAX_LIMIT);
        if (!limit || (size_t)feature + 2 < distinct->n_firsts)
            sg_cursor_fail(in);
        else
            sg_distinct_ask(distinct, feature, key, limit);
    }
}

void sg_distinct_write_values(const sg_distinct *distinct, sg_buf *out)
{
    out->failed |= distinct->failed;
    for (size_t i = 0; i < distinct->count; i++) {
        const sg_value_sample *sample = &distinct->samples[i];
        if (!sample->count)
            continue;
        sg_buf_uint(out, i);
        sg_buf_uint(out, sample->count);
        for (const sg_distinct_value *at = sample->values; at < sample->values + sample->count; at++) {
            sg_amount_write(at->value, out);
            sg_buf_uint(out, at->count);
        }
    }
}

void sg_distinct_merge_values(sg_distinct *distinct, sg_cursor *in)
{
    while (in->left) {
        size_t index = sg_cursor_below(in, distinct->count);
        for (size_t left = sg_cursor_count(in); left && !in->failed; left--) {
            sg_amount value = sg_amount_read(in);
            count_value(distinct, &distinct->samples[index], value, sg_cursor_uint(in));
        }
    }
}

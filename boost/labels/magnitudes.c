/* Counts labels and weights by magnitude, and estimates the finest detail among the labels. */
#include "boost/labels/magnitudes.h"

#include <stdlib.h>

#include "common/base/exp_log.h"
#include "common/base/hash.h"
#include "common/base/memory.h"
#include "common/base/sort.h"

enum { N_REMEMBERED = 1024, GROUP_GAPS = 16, STEPS_PER_GAP = 32, STEPS_PER_MAGNITUDE = 1024 };

static size_t magnitude_of(float value)
{
    return sg_float_bits(value) >> 23 & (SG_N_MAGNITUDES - 1);
}

static double least_of(size_t magnitude)
{
    return ldexp(1, (int)magnitude - 127);
}

/* No two values share one. */
static uint64_t hash_of(double value)
{
    return sg_draw(0, sg_double_bits(value));
}

static void add_to_sample(sg_spread *spread, double value)
{
    uint64_t hash = hash_of(value);
    size_t low = 0;
    for (size_t high = spread->n_sampled; low < high;) {
        size_t middle = (low + high) / 2;
        if (hash_of(spread->sample[middle]) < hash)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == SG_SPREAD_SAMPLE || (low < spread->n_sampled && hash_of(spread->sample[low]) == hash))
        return;
    spread->n_sampled += spread->n_sampled < SG_SPREAD_SAMPLE;
    memmove(spread->sample + low + 1, spread->sample + low, (spread->n_sampled - 1 - low) * sizeof value);
    spread->sample[low] = value;
}

static void widen(sg_spread *spread, double least, double most)
{
    spread->least = spread->n_sampled ? SG_MIN(spread->least, least) : least;
    spread->most = spread->n_sampled ? SG_MAX(spread->most, most) : most;
}

void sg_spread_add_weights(sg_spread *spread, const float *weights, size_t n)
{
    if (!weights)
        spread->counts[magnitude_of(1)] += n;
    for (size_t i = 0; weights && i < n; i++)
        spread->counts[magnitude_of(weights[i])] += weights[i] > 0;
}

void sg_spread_add_labels(sg_spread *spread, const double *labels, const double *offsets,
                          const float *weights, size_t n)
{
    /* Most labels need no search of the sample: they were just seen, or their hash is too high. */
    uint64_t seen[N_REMEMBERED], highest = UINT64_MAX;
    for (size_t i = 0; i < N_REMEMBERED; i++)
        seen[i] = ~i;
    for (size_t i = 0; i < n; i++) {
        if (weights && weights[i] == 0)
            continue;
        double value = labels[i] - (offsets ? offsets[i] : 0) + 0.0;
        spread->counts[magnitude_of((float)value)] += value != 0;
        if (offsets)
            spread->largest_offset = SG_MAX(spread->largest_offset, fabs(offsets[i]));
        widen(spread, value, value);
        uint64_t hash = hash_of(value);
        if (hash > highest || seen[hash % N_REMEMBERED] == hash)
            continue;
        seen[hash % N_REMEMBERED] = hash;
        add_to_sample(spread, value);
        if (spread->n_sampled == SG_SPREAD_SAMPLE)
            highest = hash_of(spread->sample[SG_SPREAD_SAMPLE - 1]);
    }
}

void sg_spread_write(const sg_spread *spread, sg_buf *out)
{
    for (size_t m = 0; m < SG_N_MAGNITUDES; m++)
        sg_buf_uint(out, spread->counts[m]);
    sg_buf_double(out, spread->least);
    sg_buf_double(out, spread->most);
    sg_buf_double(out, spread->largest_offset);
    sg_buf_uint(out, spread->n_sampled);
    sg_buf_put(out, spread->sample, spread->n_sampled * sizeof *spread->sample);
}

void sg_spread_merge_from(sg_spread *spread, sg_cursor *in)
{
    for (size_t m = 0; m < SG_N_MAGNITUDES; m++)
        spread->counts[m] += sg_cursor_uint(in);
    double least = sg_cursor_double(in), most = sg_cursor_double(in);
    spread->largest_offset = fmax(spread->largest_offset, sg_cursor_double(in));
    size_t n_sampled = sg_cursor_below(in, SG_SPREAD_SAMPLE + 1);
    if (n_sampled)
        widen(spread, least, most);
    for (size_t i = 0; i < n_sampled; i++)
        add_to_sample(spread, sg_cursor_double(in));
}

static uint64_t count_from(const sg_spread *spread, size_t first)
{
    uint64_t count = 0;
    for (size_t m = first; m < SG_N_MAGNITUDES; m++)
        count += spread->counts[m];
    return count;
}

uint64_t sg_spread_count(const sg_spread *spread)
{
    return count_from(spread, 0);
}

/* Among the magnitudes from `first` on. */
static double magnitude_from(const sg_spread *spread, size_t first, double quantile)
{
    double to_pass = quantile * (double)count_from(spread, first);
    for (size_t m = first; m < SG_N_MAGNITUDES; m++)
        if (spread->counts[m] && (to_pass -= (double)spread->counts[m]) <= 0)
            return least_of(m);
    return 0;
}

double sg_spread_magnitude(const sg_spread *spread, double quantile)
{
    return magnitude_from(spread, 0, quantile);
}

double sg_spread_magnitude_reaching(const sg_spread *spread, double total)
{
    for (size_t m = 0; m < SG_N_MAGNITUDES; m++)
        if (spread->counts[m] && (total -= (double)spread->counts[m] * least_of(m + 1)) <= 0)
            return least_of(m);
    return sg_spread_magnitude(spread, 1);
}

static int compare_doubles(const void *a, const void *b)
{
    return SG_COMPARE(*(const double *)a, *(const double *)b);
}

static double size_at(const sg_spread *spread, double centre, double value)
{
    return isnan(centre) ? 1 : fabs(value - centre) + spread->largest_offset;
}

/* There are two kinds of group. One is a run of distinct values, longer than the few spellings that rounding
 * gives one computed number. The other is the rows nearest to 0, however few values they have, but for what
 * rounding leaves of a computed 0. */
double sg_spread_step(const sg_spread *spread, double centre)
{
    double sorted[SG_SPREAD_SAMPLE], step = INFINITY;
    size_t n = spread->n_sampled, n_gaps = SG_MIN(GROUP_GAPS, n / 2);
    memcpy(sorted, spread->sample, n * sizeof *sorted);
    qsort(sorted, n, sizeof *sorted, compare_doubles);
    for (size_t i = 0; n_gaps && i + n_gaps < n; i++) {
        double gap = (sorted[i + n_gaps] - sorted[i]) / (double)n_gaps;
        step = fmin(step, gap / STEPS_PER_GAP / size_at(spread, centre, sorted[i + n_gaps / 2]));
    }
    size_t noise = magnitude_of((float)(0x1p-44 * sg_spread_magnitude(spread, 0.5)));
    double small = magnitude_from(spread, noise, 1.0 / 64);
    return small > 0 ? fmin(step, small / STEPS_PER_MAGNITUDE / size_at(spread, centre, 0)) : step;
}

/* The worker's side of the bin finder. */
#include "boost/bins/bin_finder.h"
#include "common/base/exp_log.h"

enum { TOP_SHIFT = 20, N_TOPS = 1 << 12, MAX_CELLS = 1 << 17, RUN = 256 };

/* All zero while empty, so the least key is kept inverted. */
typedef struct {
    uint32_t count, inverted_low, high;
} cell;

struct sg_key_counter {
    const sg_count_request *request;
    struct {
        uint16_t first, n_more;
    } tops[N_TOPS]; /* The ranges that have these top bits. */
    cell *cells;    /* The one past the last takes the values that were not asked for. */
    uint64_t *touched,
        *scratch; /* With a million sparse features, even looking at each empty cell is too slow. */
    size_t n_touched;
};

sg_status sg_count_requests_read(sg_cursor *in, size_t n_features, sg_pool *pool, sg_count_request **out,
                                 size_t *n_requests, sg_error *err)
{
    *n_requests = sg_cursor_count(in);
    sg_count_request *requests = SG_POOL_NEW(pool, *out, *n_requests);
    sg_key_range *range = sg_pool_alloc(pool, in->left / 3 + 1, sizeof *range);
    if (pool->failed)
        return sg_fail_memory(err);
    for (sg_count_request *request = requests; request < requests + *n_requests && !in->failed; request++) {
        request->feature = sg_cursor_below(in, n_features);
        request->n_ranges = sg_cursor_below(in, UINT16_MAX);
        request->ranges = range;
        if (!request->n_ranges)
            sg_cursor_fail(in);
        for (size_t i = 0; i < request->n_ranges && !in->failed; i++, range++) {
            range->low = (uint32_t)sg_cursor_uint(in);
            range->high = range->low + (uint32_t)sg_cursor_below(in, (1ULL << 32) - range->low);
            range->shift = sg_cursor_below(in, 32);
            range->first_cell = request->n_cells;
            uint32_t last_cell = (range->high - range->low) >> range->shift;
            if (last_cell >= MAX_CELLS - request->n_cells || (i && range->low <= range[-1].high))
                sg_cursor_fail(in);
            request->n_cells += last_cell + 1;
        }
    }
    return sg_cursor_finish(in, "request for counts", err);
}

sg_key_counter *sg_key_counter_in(sg_pool *pool, size_t max_cells)
{
    sg_key_counter *counter = sg_pool_alloc(pool, 1, sizeof *counter);
    if (counter) {
        SG_POOL_NEW(pool, counter->cells, max_cells + 1);
        SG_POOL_NEW(pool, counter->touched, max_cells + 1);
        SG_POOL_NEW(pool, counter->scratch, max_cells + 1);
    }
    return pool->failed ? NULL : counter;
}

void sg_key_counter_start(sg_key_counter *counter, const sg_count_request *request)
{
    counter->request = request;
    for (uint32_t i = 0, first = 0; i < request->n_ranges; i++) {
        uint32_t top = request->ranges[i].low >> TOP_SHIFT;
        first = request->ranges[first].low >> TOP_SHIFT == top ? first : i;
        counter->tops[top].first = (uint16_t)first;
        counter->tops[top].n_more = (uint16_t)(i - first);
    }
}

SG_INLINE void find_cells(const sg_key_counter *counter, const uint32_t *restrict keys, size_t n,
                          uint32_t *restrict cells)
{
    const sg_key_range *ranges = counter->request->ranges;
    uint32_t elsewhere = counter->request->n_cells;
    if (counter->request->n_ranges == 1) {
        for (size_t i = 0; i < n; i++)
            cells[i] = keys[i] - ranges->low <= ranges->high - ranges->low
                           ? (keys[i] - ranges->low) >> ranges->shift
                           : elsewhere;
        return;
    }
    for (size_t i = 0; i < n; i++) {
        const sg_key_range *range = ranges + counter->tops[keys[i] >> TOP_SHIFT].first;
        for (uint32_t n_left = counter->tops[keys[i] >> TOP_SHIFT].n_more + 1U; n_left > 1;
             n_left -= n_left / 2)
            range += range[n_left / 2].low <= keys[i] ? n_left / 2 : 0;
        uint32_t offset = keys[i] - range->low, outside = -(uint32_t)(offset > range->high - range->low);
        uint32_t found = (range->first_cell + (offset >> range->shift)) | outside;
        cells[i] = SG_MIN(found, elsewhere);
    }
}

SG_INLINE void count_keys(sg_key_counter *counter, const float *values, size_t n, uint32_t times)
{
    for (size_t first = 0; first < n && times; first += RUN) {
        uint32_t keys[RUN], found[RUN], elsewhere = counter->request->n_cells;
        size_t length = SG_MIN(n - first, RUN);
        for (size_t i = 0; i < length; i++)
            keys[i] = sg_float_key(sg_clamp_feature(values[first + i]));
        find_cells(counter, keys, length, found);
        for (size_t i = 0; i < length; i++)
            found[i] = isnan(values[first + i]) ? elsewhere : found[i];
        cell *cells = counter->cells;
        for (size_t i = 0; i < length; i++) {
            cell seen = cells[found[i]];
            if (__builtin_expect(!seen.count, 0))
                counter->touched[counter->n_touched++] = (uint64_t)found[i] << 32;
            cells[found[i]] =
                (cell){seen.count + times, SG_MAX(seen.inverted_low, ~keys[i]), SG_MAX(seen.high, keys[i])};
        }
    }
}

SG_KERNEL(sg_key_counter_add_kernel, sg_key_counter_add, count_keys,
          (sg_key_counter * counter, const float *values, size_t n, uint32_t times),
          (counter, values, n, times));

void sg_key_counter_finish(sg_key_counter *counter, sg_buf *out)
{
    const sg_count_request *request = counter->request;
    sg_sort_keyed(counter->touched, counter->scratch, counter->n_touched);
    size_t n = counter->n_touched -
               (counter->n_touched && counter->touched[counter->n_touched - 1] >> 32 == request->n_cells);
    if (n) {
        sg_buf_uint(out, request->feature);
        sg_buf_uint(out, n);
    }
    for (uint32_t i = 0, last_index = 0, last_high = 0; i < n; i++) {
        uint32_t index = counter->touched[i] >> 32;
        cell *at = &counter->cells[index];
        sg_buf_uint(out, index - last_index);
        sg_buf_uint(out, ~at->inverted_low - last_high);
        sg_buf_uint(out, at->high - ~at->inverted_low);
        sg_buf_uint(out, at->count);
        last_index = index;
        last_high = at->high;
        *at = (cell){0};
    }
    counter->cells[request->n_cells] = (cell){0};
    counter->n_touched = 0;
    for (size_t i = 0; i < request->n_ranges; i++)
        memset(&counter->tops[request->ranges[i].low >> TOP_SHIFT], 0, sizeof counter->tops[0]);
}

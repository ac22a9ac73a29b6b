/* The worker's side of the bin finder. */
#include "boost/bins/value_counts.h"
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
    /* A bit for each cell. With a million sparse features, even looking at each empty cell is too slow. */
    uint64_t *touched;
};

sg_status sg_count_requests_read(sg_cursor *in, size_t n_features, sg_pool *pool, sg_count_request **out,
                                 size_t *n_requests, sg_error *err)
{
    enum { LEAST_REQUEST_BYTES = 5 };
    sg_count_request *requests =
        SG_POOL_NEW(pool, *out, SG_MIN(n_features, in->left / LEAST_REQUEST_BYTES) + 1);
    sg_key_range *range = sg_pool_alloc(pool, in->left / 3 + 1, sizeof *range);
    if (pool->failed)
        return sg_fail_memory(err);
    for (*n_requests = 0; in->left && *n_requests < n_features;) {
        sg_count_request *request = &requests[(*n_requests)++];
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
        SG_POOL_NEW(pool, counter->touched, max_cells / 64 + 1);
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

SG_INLINE void add_to_cell(sg_key_counter *counter, cell *cells, uint32_t index, cell added)
{
    cell seen = cells[index];
    if (__builtin_expect(!seen.count, 0))
        counter->touched[index / 64] |= 1ULL << index % 64;
    cells[index] = (cell){seen.count + added.count, SG_MAX(seen.inverted_low, added.inverted_low),
                          SG_MAX(seen.high, added.high)};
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
        for (size_t i = 0; i < length; i++)
            add_to_cell(counter, cells, found[i], (cell){times, ~keys[i], keys[i]});
    }
}

SG_KERNEL(sg_key_counter_add_kernel, sg_key_counter_add, count_keys,
          (sg_key_counter * counter, const float *values, size_t n, uint32_t times),
          (counter, values, n, times));

void sg_key_counter_merge(sg_key_counter *counter, sg_bytes written)
{
    if (!written.size)
        return;
    sg_cursor all = sg_cursor_of(written), in = sg_cursor_of(sg_counts_next(&all, &(uint64_t){0}));
    sg_key_cell next = {0};
    for (size_t n_left = sg_cursor_count(&in); n_left; n_left--) {
        next = sg_key_cell_read(next, &in);
        add_to_cell(counter, counter->cells, next.index, (cell){(uint32_t)next.count, ~next.low, next.high});
    }
}

void sg_key_counter_finish(sg_key_counter *counter, sg_buf *out)
{
    const sg_count_request *request = counter->request;
    size_t n_words = request->n_cells / 64 + 1, n_touched = 0;
    counter->cells[request->n_cells] = (cell){0};
    counter->touched[n_words - 1] &= ~(1ULL << request->n_cells % 64);
    for (size_t word = 0; word < n_words; word++)
        if (counter->touched[word])
            n_touched += (size_t)__builtin_popcountll(counter->touched[word]);
    size_t start = n_touched ? sg_counts_begin(out, request->feature, n_touched) : 0;
    sg_key_cell last = {0};
    for (size_t word = 0, n_left = n_touched; n_left; word++) {
        for (uint64_t *bits = &counter->touched[word]; *bits; *bits &= *bits - 1, n_left--) {
            uint32_t index = (uint32_t)(64 * word + (size_t)__builtin_ctzll(*bits));
            cell *at = &counter->cells[index];
            sg_key_cell next = {~at->inverted_low, at->high, index, at->count};
            sg_key_cell_write(next, last, out);
            last = next;
            *at = (cell){0};
        }
    }
    if (n_touched)
        sg_counts_end(out, start);
    for (size_t i = 0; i < request->n_ranges; i++)
        memset(&counter->tops[request->ranges[i].low >> TOP_SHIFT], 0, sizeof counter->tops[0]);
}

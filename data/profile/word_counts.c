/* Counts a column's words by hash, in a sorted array. */
#include "data/profile/word_counts.h"

#include <stdlib.h>

#include "common/base/memory.h"

enum { MIN_BATCH = 1024, BATCH_ONE_IN = 16, WRITTEN_AT_ONCE = 1 << 16 };

static int compare_hashes(const void *a, const void *b)
{
    return SG_COMPARE(((const sg_word_count *)a)->hash, ((const sg_word_count *)b)->hash);
}

/* Merges in place, from the back: a column of ids has a word for each row, and no room for a second copy. */
bool sg_word_counts_sort(sg_word_counts *counts)
{
    size_t n_old = counts->count, n_added = counts->n_added, n_all = n_old + n_added;
    if (!n_added)
        return true;
    if (!SG_GROW(counts->items, counts->capacity, n_all))
        return false;
    sg_word_count *items = counts->items, *added = counts->added;
    qsort(added, n_added, sizeof *added, compare_hashes);
    for (size_t to = n_all; n_added;)
        items[--to] =
            n_old && items[n_old - 1].hash > added[n_added - 1].hash ? items[--n_old] : added[--n_added];
    counts->count = 1;
    for (size_t i = 1; i < n_all; i++) {
        sg_word_count *last = &items[counts->count - 1];
        if (last->hash == items[i].hash) {
            last->count += items[i].count;
            last->kind = SG_MAX(last->kind, items[i].kind);
        } else {
            items[counts->count++] = items[i];
        }
    }
    free(counts->added);
    counts->added = NULL;
    counts->n_added = counts->added_capacity = 0;
    return true;
}

bool sg_word_counts_add(sg_word_counts *counts, sg_word_count word)
{
    if (!SG_GROW(counts->added, counts->added_capacity, counts->n_added + 1))
        return false;
    counts->added[counts->n_added++] = word;
    return counts->n_added < MIN_BATCH + counts->count / BATCH_ONE_IN || sg_word_counts_sort(counts);
}

bool sg_word_counts_join(sg_word_counts *to, sg_word_counts *from)
{
    if (to->count < from->count) { /* Always the smaller into the larger. */
        sg_word_counts larger = *from;
        *from = *to;
        *to = larger;
    }
    for (size_t i = 0; i < from->count + from->n_added; i++)
        if (!sg_word_counts_add(to, i < from->count ? from->items[i] : from->added[i - from->count]))
            return false;
    return true;
}

static bool is_amount(sg_word_count word)
{
    return word.kind == SG_CELL_NUMBER || word.kind == SG_CELL_DATE;
}

size_t sg_word_counts_n_amounts(const sg_word_counts *counts)
{
    size_t n_amounts = 0;
    for (size_t i = 0; i < counts->count + counts->n_added; i++)
        n_amounts += is_amount(i < counts->count ? counts->items[i] : counts->added[i - counts->count]);
    return n_amounts;
}

bool sg_word_counts_drop_amounts(sg_word_counts *counts)
{
    if (!sg_word_counts_sort(counts))
        return false;
    size_t n_kept = 0;
    for (size_t i = 0; i < counts->count; i++)
        if (!is_amount(counts->items[i]))
            counts->items[n_kept++] = counts->items[i];
    counts->count = n_kept;
    if (!n_kept)
        sg_word_counts_release(counts);
    return true;
}

/* From the back, so that the array can shrink as the buffer grows. */
void sg_word_counts_write(sg_word_counts *counts, sg_buf *out)
{
    out->failed |= !sg_word_counts_sort(counts);
    sg_buf_uint(out, counts->count);
    while (counts->count) {
        const sg_word_count *word = &counts->items[--counts->count];
        sg_buf_put(out, &word->hash, sizeof word->hash);
        sg_buf_uint(out, (uint64_t)word->count * SG_N_WORD_KINDS + word->kind);
        if (counts->count && counts->count % WRITTEN_AT_ONCE == 0) {
            sg_word_count *fewer = reallocarray(counts->items, counts->count, sizeof *fewer);
            counts->items = fewer ? fewer : counts->items;
        }
    }
    sg_word_counts_release(counts);
}

bool sg_word_counts_read(sg_word_counts *counts, sg_cursor *in)
{
    for (size_t left = sg_cursor_count(in); left && !in->failed; left--) {
        uint64_t hash;
        sg_cursor_get(in, &hash, sizeof hash);
        uint64_t both = sg_cursor_below(in, SG_MAX_WORD_COUNT);
        if (!sg_word_counts_add(counts,
                                (sg_word_count){hash, both / SG_N_WORD_KINDS, both % SG_N_WORD_KINDS}))
            return false;
    }
    return true;
}

const sg_word_count *sg_word_counts_find(const sg_word_counts *counts, uint64_t hash)
{
    return counts->count ? bsearch(&(sg_word_count){hash}, counts->items, counts->count,
                                   sizeof *counts->items, compare_hashes)
                         : NULL;
}

void sg_word_counts_release(sg_word_counts *counts)
{
    free(counts->items);
    free(counts->added);
    *counts = (sg_word_counts){0};
}

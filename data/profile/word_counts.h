/* How often each of a column's words occurs. A word is known by a hash, so that its text need not leave the
 * worker that read it unless a model can use it. */
#ifndef SG_DATA_PROFILE_WORD_COUNTS_H
#define SG_DATA_PROFILE_WORD_COUNTS_H

#include "data/text/cell.h"

/* A word's kind is an sg_cell_kind, or one of these kinds of text. */
enum { SG_WORD_FALSE = SG_CELL_KIND_COUNT, SG_WORD_TRUE, SG_WORD_TOTAL, SG_N_WORD_KINDS };

#define SG_MAX_WORD_COUNT ((uint64_t)1 << 56)

typedef struct {
    uint64_t hash;
    uint64_t count : 56, kind : 8;
} sg_word_count;

/* Starts as {0}. */
typedef struct {
    sg_word_count *items; /* Once sorted: by rising hash, each once. */
    size_t count, capacity;
    sg_word_count *added; /* Not yet among the items. */
    size_t n_added, added_capacity;
} sg_word_counts;

/* These give false if memory is short. */
bool sg_word_counts_add(sg_word_counts *counts, sg_word_count word);
bool sg_word_counts_sort(sg_word_counts *counts);
bool sg_word_counts_join(sg_word_counts *to, sg_word_counts *from); /* It may take `from` apart. */
bool sg_word_counts_read(sg_word_counts *counts, sg_cursor *in);
/* Those that are numbers or dates. Before it is sorted a word may count twice. */
size_t sg_word_counts_n_amounts(const sg_word_counts *counts);
bool sg_word_counts_drop_amounts(sg_word_counts *counts);
void sg_word_counts_write(sg_word_counts *counts, sg_buf *out); /* Leaves it empty. */
/* Among those that are sorted. NULL if it is not there. */
const sg_word_count *sg_word_counts_find(const sg_word_counts *counts, uint64_t hash);
void sg_word_counts_release(sg_word_counts *counts);

#endif

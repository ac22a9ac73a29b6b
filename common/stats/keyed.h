/* The inside of a scalar or tensor sum, for keyed.c and snapshot.c. */
#ifndef SG_STATS_KEYED_H
#define SG_STATS_KEYED_H

#include <stdatomic.h>

#include "common/stats/slots.h"
#include "common/stats/sum.h"

/* What the rows so far have in common. A refused request leaves it as it was. */
typedef struct {
    sg_row_layout layout; /* A scalar sum has hessians if its first rows had. */
    size_t widths[SG_VALUE_COLUMNS];
    /* The scaled magnitudes of all terms. While it is under 2^126, no order of them overflows. */
    double magnitude;
    /* Feature ids are kept as 64 bits, so a negative int64 cannot lie beside a uint64 of 2^63 or more. */
    bool has_unsigned, has_negative, has_huge;
    sg_id_range ranges[SG_FEATURE]; /* Of partitions and dimensions. */
} sg_keyed_traits;

typedef struct {
    atomic_size_t n_refs; /* A snapshot has one while it is being filled. */
    double scale;         /* Of fixed-point cells; 0 if they are doubles. */
    sg_keyed_traits traits, traits_before;
    sg_slots table;
    /* What `prepare` found: a slot for each row, in order. */
    uint32_t *found;
    size_t n_found, n_merged, found_capacity, count_before;
    struct sg_filling *fillings; /* Of its snapshots. */
    struct sg_filling *filling;  /* If it is itself a snapshot that is not full yet. */
} sg_keyed;

void sg_keyed_unref(void *sum);

void *sg_keyed_snapshot(void *sum, const sg_key_filter *filter);
bool sg_keyed_fill_snapshot(void *snapshot, size_t *allowance_bytes);
/* Call before these slots change. */
void sg_keyed_save_slots(const sg_keyed *sum, const uint32_t *slots, size_t count);
void sg_keyed_stop_filling(sg_keyed *snapshot);

#endif

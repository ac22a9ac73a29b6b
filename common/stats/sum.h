/* What a user's accumulator holds: one table row for each kind. A partial is the bytes of one update.
 *
 * A request may add to several sums, and must change all or none. So `prepare` does all that can fail, and
 * then either `abandon` undoes it or `merge` follows for each prepared partial, in the same order. */
#ifndef SG_STATS_SUM_H
#define SG_STATS_SUM_H

#include <statgrove/stats.h>

#include "common/stats/item.h"
#include "common/stats/key_filter.h"

/* How far a sum may grow. */
typedef struct {
    size_t max_slots, spare_bytes;
    bool *is_full;         /* If not NULL, it is set when spare_bytes are too few. */
    const char *container; /* If not NULL, spare_bytes are what the limit of this container leaves. */
    sg_blob *owner;        /* If not NULL, the partial lies in it, and can be kept without a copy. */
} sg_budget;
#define SG_UNLIMITED_BUDGET ((sg_budget){SIZE_MAX, SIZE_MAX})

typedef struct {
    size_t n_slots, memory_bytes;
    size_t written_bytes; /* Roughly. */
    bool is_merged_early; /* It was compacted, so its result may depend on the order of adds. */
    bool wants_compaction;
} sg_sum_size;

typedef enum {
    SG_FOR_CLIENTS,
    SG_FOR_STORAGE, /* Merged into an empty sum, it gives one that behaves just like this one. */
} sg_sum_form;

typedef struct {
    const char *noun; /* For messages. */
    /* `seed` keys any hashing, and has no effect on results. */
    sg_status (*create)(sg_bytes config, uint64_t seed, void **out, sg_error *err);
    void (*destroy)(void *sum);
    sg_status (*prepare)(void *sum, sg_bytes partial, sg_budget budget, sg_error *err);
    void (*abandon)(void *sum);
    sg_status (*merge)(void *sum, sg_bytes partial, sg_error *err); /* An sg_sink's. It does not fail. */
    void (*write)(const void *sum, sg_sum_form form, sg_buf *partial);
    sg_sum_size (*size)(const void *sum);
    /* Its settings in words. NULL for a parameter, which has none. */
    void (*describe)(const void *sum, sg_buf *out);
    /* Optional: the bucket boundaries that a flush leaves for the next stamp, as doubles. */
    void (*write_boundaries)(const void *sum, sg_buf *out);

    /* Optional, for a sum that can be large: a copy that can only be measured, written and destroyed, on any
     * thread; or NULL if memory is short. */
    void *(*snapshot)(void *sum, const sg_key_filter *filter);
    /* Only for sums by key, which alone take a filter. Their snapshot needs this, in the sum's thread, until
     * it returns true; till then it borrows the filter's ids. Each call lowers the allowance by its work. */
    bool (*fill_snapshot)(void *snapshot, size_t *allowance_bytes);
    /* Likewise. Writes about so many bytes of the slots from `first` on, for storage, and returns their end.
     */
    size_t (*write_slice)(const void *sum, size_t first, size_t n_bytes, sg_buf *partial);
    /* Gives the keys of such a slice its values. After a failure the sum can only be destroyed. */
    sg_status (*overwrite)(void *sum, sg_bytes partial, sg_error *err);

    /* Optional, for a sum that keeps its partials apart, to merge them in an order of their own. The first
     * does that ahead of `write`, and returns the bytes that it went through. The second puts the result in
     * their place, and returns whether it did. */
    size_t (*settle)(void *sum);
    bool (*compact)(void *sum);
} sg_sum_type;

extern const sg_sum_type sg_scalar_sum, sg_tensor_sum, sg_quantile_sum, sg_metric_sum, sg_param_sum;
extern const sg_sum_type sg_embedding_sum, sg_dense_sum;
extern const sg_sum_type *const sg_sum_types[SG_KIND_END];

/* Prepares and merges one partial. */
SG_NODISCARD sg_status sg_sum_add(const sg_sum_type *type, void *sum, sg_bytes partial, sg_budget budget,
                                  sg_error *err);
SG_NODISCARD sg_status sg_budget_check(sg_budget budget, size_t wanted_bytes, sg_error *err);

#endif

/* What a user's accumulator holds: one table row for each kind. A partial is the bytes of one update.
 *
 * A request may add to several sums, and must change all or none. So `prepare` does all that can fail, and
 * then either `abandon` undoes it or `merge` follows for each prepared partial, in the same order. */
#ifndef SG_STATS_SUM_H
#define SG_STATS_SUM_H

#include <statgrove/stats.h>

#include "common/base/bytes.h"

/* How far a sum may grow. */
typedef struct {
    size_t max_slots, spare_bytes;
    bool *is_full; /* If not NULL, it is set when spare_bytes are too few. */
} sg_budget;
#define SG_UNLIMITED_BUDGET ((sg_budget){SIZE_MAX, SIZE_MAX})

typedef struct {
    size_t n_slots, memory_bytes;
    size_t written_bytes; /* Roughly. */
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
    /* Optional, for a sum whose `write` sorts: a quick copy that can only be written and destroyed; or NULL
     * if memory is short. */
    void *(*snapshot)(const void *sum);
} sg_sum_type;

extern const sg_sum_type sg_scalar_sum, sg_tensor_sum, sg_quantile_sum, sg_metric_sum, sg_param_sum;
extern const sg_sum_type *const sg_sum_types[SG_KIND_ANY];

/* Prepares and merges one partial. */
SG_NODISCARD sg_status sg_sum_add(const sg_sum_type *type, void *sum, sg_bytes partial, sg_budget budget,
                                  sg_error *err);
SG_NODISCARD sg_status sg_budget_check(sg_budget budget, size_t wanted_bytes, sg_error *err);

#endif

/* What accumulators sum: rows of gradients and hessians, and quantile sketches. Nothing here needs a server;
 * <statgrove/client.h> has the accumulators themselves. */
#ifndef STATGROVE_STATS_H
#define STATGROVE_STATS_H

#include <statgrove/tensor.h>

SG_BEGIN_DECLS

/* Each kind has names of its own. The numbers travel on the wire and are stored. */
typedef enum {
    SG_KIND_SCALAR,
    SG_KIND_TENSOR,
    SG_KIND_QUANTILE,
    SG_KIND_METRIC,
    SG_KIND_PARAM,
    SG_KIND_ANY,       /* In a pattern. */
    SG_KIND_EMBEDDING, /* See <statgrove/embedding.h> for these two. */
    SG_KIND_DENSE
} sg_kind;

SG_API const char *sg_kind_name(sg_kind kind);

/* n rows, each keyed by (partition, dimension, feature id).
 * Going in, ids are integers of 32 or 64 bits, though partitions and dimensions must fit in int32; either may
 * be left {0} for all zeros. Gradients and hessians are float32 or float64; hessians may be left {0} for
 * none. Coming out, feature ids are int64, or uint64 if some came as that and none is negative. The other ids
 * are int32 and the sums float64; keys are distinct and sorted.
 */
typedef struct {
    sg_tensor partition_ids, feature_ids, dimensions; /* [n] */
    sg_tensor gradients, hessians; /* [n] and [n]; or for a tensor [n,k] and either [n,k] or [n,k,k]. */
} sg_stats;

/* Sums repeated keys and sorts. `kind` is scalar or tensor. The caller releases *out. */
SG_API SG_NODISCARD sg_status sg_make_summary(sg_kind kind, const sg_stats *rows, sg_stats *out,
                                              sg_error *err);
SG_API void sg_stats_release(sg_stats *stats);

/* A weighted quantile sketch. After any adds and merges, it knows the rank of every value to within epsilon
 * times the total weight. One thread at a time. */
typedef struct sg_sketch sg_sketch;

typedef struct {
    double value;
    double weight;   /* At least this much weight has this very value. */
    double min_rank; /* At least this much lies below it. */
    double max_rank; /* At most this much lies at or below it. */
} sg_sketch_entry;

/* 0 <= epsilon < 1. With 0 it keeps every distinct value. */
SG_API SG_NODISCARD sg_status sg_sketch_new(double epsilon, sg_sketch **out, sg_error *err);
SG_API void sg_sketch_free(sg_sketch *sketch); /* Accepts NULL. */
/* Both have any real type and the same shape; NULL weights are ones. Values of weight <= 0 are ignored.
 * SG_ERANGE, and no change, for a NaN or an infinite weight. */
SG_API SG_NODISCARD sg_status sg_sketch_add(sg_sketch *sketch, const sg_tensor *values,
                                            const sg_tensor *weights, sg_error *err);
/* SG_ERANGE if `other` is too coarse for this sketch's epsilon. */
SG_API SG_NODISCARD sg_status sg_sketch_merge(sg_sketch *sketch, const sg_sketch *other, sg_error *err);
SG_API double sg_sketch_total_weight(const sg_sketch *sketch);
/* In order of value. They last until the sketch changes. */
SG_API const sg_sketch_entry *sg_sketch_entries(const sg_sketch *sketch, size_t *count);
/* Input values from the least to the greatest, as float64, with at most 1/num_quantiles + epsilon of the
 * weight strictly between two neighbours. They are distinct and at most num_quantiles + 1, or with
 * generate_quantiles exactly that many, repeats included. An empty sketch has none. */
SG_API SG_NODISCARD sg_status sg_sketch_boundaries(const sg_sketch *sketch, size_t num_quantiles,
                                                   bool generate_quantiles, sg_tensor *out, sg_error *err);
/* The sketch as a uint8 vector, for a file or another process. The caller releases *bytes. */
SG_API SG_NODISCARD sg_status sg_sketch_to_bytes(const sg_sketch *sketch, sg_tensor *bytes, sg_error *err);
/* The caller owns *out, which is NULL on failure. SG_ECORRUPT for damaged bytes. */
SG_API SG_NODISCARD sg_status sg_sketch_from_bytes(const void *bytes, size_t size, sg_sketch **out,
                                                   sg_error *err);
/* For each value, the int32 index of the first boundary that is not below it, or else of the last. */
SG_API SG_NODISCARD sg_status sg_bucketize(const sg_tensor *boundaries, const sg_tensor *values,
                                           sg_tensor *out, sg_error *err);

SG_END_DECLS
#endif

/* Parameters that a flush updates: embeddings, which are rows of float32 by 64-bit key, and dense parameters.
 *
 * The calls of <statgrove/client.h> add to them, flush, wait for, list, copy and delete them. Gradients go in
 * an sg_stats: the keys as `feature_ids`, `gradients`, and for the rule newton `hessians`. A dense
 * parameter's have its shape, and no keys. See docs/reference/embeddings.md. */
#ifndef STATGROVE_EMBEDDING_H
#define STATGROVE_EMBEDDING_H

#include <statgrove/client.h>

SG_BEGIN_DECLS

/* Here and below, keys are integers of any type and shape; a negative one stands for the uint64 with its
 * bits. Their values or gradients have that shape with the width after it, which a width of 1 may leave out.
 * They have any real type, are rounded to float32, and must be finite. For a dense parameter `keys` is NULL.
 */
typedef struct {
    int64_t stamp;
    size_t history;      /* How many flushes can be repeated; 0 is SG_DEFAULT_HISTORY, or what it has. */
    sg_shape shape;      /* An embedding's is {1, {width}}. */
    const char *options; /* Such as "rule=adam learning_rate=0.01 flush_shards=8"; or NULL. */
    const sg_tensor *keys, *values; /* What it starts with; or NULL. */
} sg_embedding_settings;

/* Like sg_client_create, for the kinds embedding and dense. */
SG_API SG_NODISCARD sg_status sg_client_create_embedding(sg_client *client, const sg_handle *handle,
                                                         const sg_embedding_settings *settings, bool *created,
                                                         sg_error *err);
/* Reads float32 values, all as they were under one stamp. `stamp` may be NULL. */
SG_API SG_NODISCARD sg_status sg_client_get_rows(sg_client *client, const sg_handle *handle,
                                                 const sg_tensor *keys, int64_t *stamp, sg_tensor *values,
                                                 sg_error *err);
/* sg_client_wait and sg_client_get_rows, in one round trip. */
SG_API SG_NODISCARD sg_status sg_client_wait_for_rows(sg_client *client, const sg_wait *wait,
                                                      const sg_tensor *keys, int64_t *stamp,
                                                      sg_tensor *values, sg_error *err);
/* Makes these the entry's only rows, under that stamp. Its rule starts afresh, and its adds are dropped.
 * SG_ESTALE if it has a later stamp, unless `may_rewind`. */
SG_API SG_NODISCARD sg_status sg_client_put_rows(sg_client *client, const sg_handle *handle, int64_t stamp,
                                                 const sg_tensor *keys, const sg_tensor *values,
                                                 bool may_rewind, sg_error *err);

/* What a summary of these kinds has, packed, in its `value`. Only sg_client_serialize gives the tensors. */
typedef struct {
    sg_shape shape;
    char *options; /* With the defaults. */
    uint64_t n_flushes;
    sg_tensor keys;   /* uint64 [n], rising: those that a flush or a put has set. {0} for a dense one. */
    sg_tensor values; /* float32 [n, width], or in the dense parameter's shape. */
    sg_tensor state;  /* float32: the rule's 0, 1 or 2 arrays like the values, along a first axis. */
} sg_embedding_contents;

/* *out is {0} after a failure. */
SG_API SG_NODISCARD sg_status sg_embedding_unpack(const sg_summary *summary, sg_embedding_contents *out,
                                                  sg_error *err);
SG_API void sg_embedding_contents_release(sg_embedding_contents *contents);

SG_END_DECLS
#endif

/* The worker's half of one training job: it holds shards and turns each step's request into a partial.
 * It reads its shards and computes, and does no other I/O. One thread at a time. */
#ifndef SG_BOOST_ENGINE_ENGINE_H
#define SG_BOOST_ENGINE_ENGINE_H

#include "data/shards/shard.h"

typedef struct sg_engine sg_engine;
struct sg_hooks;

typedef struct {
    uint32_t index;        /* In the job. */
    uint32_t set;          /* As for sg_trainer_new. */
    const sg_shard *shard; /* Must live while it is assigned; may be read again at any step. */
} sg_engine_shard;

/* Is shown a long partial as it grows, by one thread at a time, so that sending can begin. */
typedef struct {
    void (*offer)(void *context, sg_bytes so_far);
    void *context;
    size_t piece_bytes; /* The least that is new each time. */
} sg_outlet;

/* Histograms stay within histogram_bytes, but for SG_SPARE_HISTOGRAMS. */
SG_NODISCARD sg_status sg_engine_new(int n_threads, uint64_t histogram_bytes, sg_engine **out, sg_error *err);
void sg_engine_free(sg_engine *engine);
/* Borrows a job's callbacks, before its first request. */
void sg_engine_set_hooks(sg_engine *engine, const struct sg_hooks *hooks);
/* From the next request on, which must be one from sg_trainer_begin. */
void sg_engine_set_histogram_bytes(sg_engine *engine, uint64_t histogram_bytes);
/* Lets it give the whole process's free heap back to the system, between the forms that its rows take. */
void sg_engine_allow_trimming(sg_engine *engine);
void sg_engine_set_outlet(sg_engine *engine, sg_outlet outlet);
/* Replaces the shards, given by ascending index. Those that it has already stay loaded and binned; the others
 * are loaded by the next request, which must be one from sg_trainer_begin. */
SG_NODISCARD sg_status sg_engine_assign(sg_engine *engine, const sg_engine_shard *shards, size_t n_shards,
                                        sg_error *err);
/* Appends the partial. The request is checked. Another thread may set *cancel, which gives SG_ECANCELLED
 * soon. After any failure the next request must be one from sg_trainer_begin. */
SG_NODISCARD sg_status sg_engine_run(sg_engine *engine, sg_bytes request, const atomic_bool *cancel,
                                     sg_buf *partial, sg_error *err);

#endif

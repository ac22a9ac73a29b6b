/* The worker's half of a boosting job. job/type.h says what each call does. */
#ifndef SG_BOOST_ENGINE_ENGINE_H
#define SG_BOOST_ENGINE_ENGINE_H

#include "job/type.h"

/* Histograms stay within histogram_bytes, but for sg_histograms_scratch_bytes. */
SG_NODISCARD sg_status sg_engine_new(int n_threads, uint64_t histogram_bytes, sg_engine **out, sg_error *err);
void sg_engine_free(sg_engine *engine);
void sg_engine_configure(sg_engine *engine, const sg_engine_config *config);
SG_NODISCARD sg_status sg_engine_assign(sg_engine *engine, const sg_engine_shard *shards, size_t n_shards,
                                        sg_error *err);
SG_NODISCARD sg_status sg_engine_run(sg_engine *engine, sg_bytes request, const atomic_bool *cancel,
                                     sg_buf *partial, sg_error *err);
sg_engine_size sg_engine_idle(sg_engine *engine);

#endif

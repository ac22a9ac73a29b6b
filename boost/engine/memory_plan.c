/* Which of an engine's arrays stay in memory, and how large its chunks are. None of it changes the model. */
#include "boost/engine/state.h"

enum {
    MIN_CHUNK_ROWS = 1024,
    CHUNKS_PER_THREAD = 2,
    CHUNK_BYTES_PER_COLUMN = 256, /* A chunk costs something for each column, however few entries it has. */
    FEW_FLOAT_BYTES = 64 << 20,
};

/* A table has at least six shards, which are enough for two threads. */
static size_t rows_in_a_chunk(const sg_engine *engine)
{
    uint64_t n_rows = 0, n_bytes = 0, n_columns = 0;
    for (const sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        if (shard->id.set)
            continue;
        n_rows += sg_shard_most_rows(shard->id.shard);
        n_bytes += sg_shard_memory_bytes(shard->id.shard);
        n_columns = SG_MAX(n_columns, sg_shard_n_columns(shard->id.shard));
    }
    if (engine->team.n_threads <= 2 || !n_rows || !n_columns)
        return 0;
    uint64_t n_chunks = SG_MIN((uint64_t)engine->team.n_threads * CHUNKS_PER_THREAD,
                               1 + n_bytes / (n_columns * CHUNK_BYTES_PER_COLUMN));
    return SG_MAX(SG_CEIL_DIV(n_rows, n_chunks), MIN_CHUNK_ROWS);
}

/* Binned rows take about half as much as floats, so the other half would set the peak. It goes to a file even
 * with memory to spare, as long as the page cache takes it without writing it out, which Linux starts to do
 * at a tenth of the memory. */
static uint64_t float_bytes_to_keep(const sg_engine *engine)
{
    uint64_t n_bytes = 0, n_from_files = 0;
    for (const sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        n_bytes += sg_shard_memory_bytes(shard->id.shard);
        n_from_files += sg_shard_path(shard->id.shard) != NULL;
    }
    if (!n_from_files)
        return UINT64_MAX;
    return SG_MAX(n_bytes - SG_MIN(n_bytes / 2, engine->limits.memory_bytes / 4), FEW_FLOAT_BYTES);
}

void sg_engine_plan_loading(sg_engine *engine)
{
    /* A callback is shown runs of rows, which should not depend on the threads. */
    engine->max_chunk_rows = engine->hooks ? 0 : rows_in_a_chunk(engine);
    sg_scratch_prefer(engine->scratch, SG_ARRAY_BRIEF, float_bytes_to_keep(engine));
}

void sg_engine_plan_binning(sg_engine *engine)
{
    const sg_objective *objective = &engine->model->objective;
    uint64_t written_bytes = 0;
    for (const sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        size_t n_pairs = shard->id.set ? 0 : sg_setup_n_row_pairs(&engine->setup);
        written_bytes += sg_margins_bytes(objective, shard->n_rows) +
                         shard->n_rows * (sizeof(uint16_t) + n_pairs * sizeof(sg_gradient));
    }
    uint64_t memory_bytes = engine->limits.memory_bytes;
    sg_scratch_prefer(engine->scratch, SG_ARRAY_READ, memory_bytes - SG_MIN(written_bytes, memory_bytes));
}

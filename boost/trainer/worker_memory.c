/* What a job takes of a worker's memory, as far as is known so far. tests/e2e/memory_sweep.py checks these
 * estimates against real workers. What depends on the rows themselves, such as their distinct words or how
 * deep trees grow on them, a worker notices when it nears its limit. */
#include "boost/engine/join_limits.h"
#include "boost/steps/steps.h"
#include "common/base/s3/download.h"
#include "model/heads/metric_names.h"

#define KB ((uint64_t)1 << 10)
#define MB ((uint64_t)1 << 20)

enum {
    CHUNK_BYTES = 8 << 20,
    BLOCK_PADDING_ROWS = 128,
    SPARSE_ENTRY_BYTES = 14,       /* Its feature and value by row, then its row and value by feature. */
    MOST_EXPECTED_NODES = 1 << 13, /* A deeper tree seldom fills its levels. */
    JSON_FACTOR = 14,              /* Parsed, against its text. */
};

static bool has_setup(const sg_trainer *trainer)
{
    return trainer->n_records > 0;
}

/* Of data that workers hold, a resumed job has only the set-up to go by. */
static bool is_sparse(const sg_trainer *trainer)
{
    return trainer->spec->n_shards ? sg_shard_is_sparse(trainer->spec->shards[0])
                                   : trainer->n_entries || trainer->setup.layout.n_thin_columns;
}

static uint64_t n_rows_in_all(const sg_trainer *trainer)
{
    uint64_t n_rows = 0;
    for (size_t i = 0; i < trainer->n_shards; i++)
        n_rows += trainer->shard_rows[i];
    return n_rows;
}

static uint64_t n_features_of(const sg_trainer *trainer)
{
    const sg_job_spec *spec = trainer->spec;
    return trainer->model   ? trainer->model->schema->n_features
           : spec->n_shards ? sg_shard_n_columns(spec->shards[0])
                            : 0;
}

/* The most trees that grow together. */
static uint64_t n_growing(const sg_trainer *trainer)
{
    return sg_greatest_group_limits(&trainer->setup).n_trees;
}

static uint64_t n_tree_nodes(const sg_trainer *trainer)
{
    const sg_params *params = &trainer->model->params;
    uint64_t n_leaves = SG_MIN(trainer->setup.n_rows, MOST_EXPECTED_NODES / 2);
    if (params->max_depth && params->max_depth < 32)
        n_leaves = SG_MIN(n_leaves, (uint64_t)1 << params->max_depth);
    /* Growing best-first also searches the children of the leaves. */
    return 2 * (params->max_leaves ? SG_MIN(n_leaves, 2 * (uint64_t)params->max_leaves) : n_leaves);
}

static uint64_t n_batched_nodes(const sg_trainer *trainer)
{
    return SG_MIN(trainer->setup.max_summarized_nodes, n_growing(trainer) * (n_tree_nodes(trainer) / 4 + 1));
}

/* The labels as read, and margins in float64. */
static uint64_t float64_row_bytes(const sg_objective *objective)
{
    return sizeof(double) * (sg_objective_has_numbers(objective) * objective->n_parts +
                             sg_objective_has_float64(objective) * objective->n_outputs);
}

/* Columns, labels, weights, margins and order. */
static uint64_t block_row_bytes(const sg_trainer *trainer)
{
    const sg_objective *objective = &trainer->model->objective;
    return trainer->setup.layout.column_bytes + float64_row_bytes(objective) +
           (objective->n_parts + 1 + objective->n_outputs) * sizeof(float) + sizeof(uint16_t);
}

static double binned_row_bytes(const sg_trainer *trainer, bool is_training)
{
    const sg_layout *layout = &trainer->setup.layout;
    const sg_model *model = trainer->model;
    double n_bytes = (double)block_row_bytes(trainer);
    double outputs_bytes =
        (double)((model->objective.n_outputs + 1) * sizeof(float) + float64_row_bytes(&model->objective));
    n_bytes += trainer->base ? outputs_bytes : model->schema->offset_column ? sizeof(double) : 0;
    n_bytes += model->objective.parts->head->by_query ? sizeof(uint64_t) : 0;
    for (const sg_tile *tile = layout->tiles; tile < layout->tiles + layout->n_tiles; tile++)
        n_bytes += tile->is_sparse ? (16 + 2 * tile->entries_per_row) * sizeof(uint32_t)
                   : is_training   ? (double)sg_tile_row_bytes(tile->shape.n_columns)
                                   : 0;
    if (!is_training)
        return n_bytes;
    n_bytes += (double)(sg_setup_n_row_pairs(&trainer->setup) * sizeof(sg_gradient));
    /* A lone tile may be widened to hold the gradient. */
    n_bytes += layout->n_tiles == 1 && layout->tiles->shape.n_columns > sizeof(sg_gradient)
                   ? sizeof(sg_gradient)
                   : 0;
    n_bytes += (model->params.subsample < 1) + (sg_params_need_hashes(&model->params) ? sizeof(uint64_t) : 0);
    n_bytes += sg_refits_leaves(&model->objective) ? 2 * sizeof(float) : 0;
    n_bytes += n_growing(trainer) > 1 ? (double)(n_growing(trainer) * sizeof(uint16_t)) : 0;
    /* The copy of the rows that are held out, their list, and the weights without them. */
    if (trainer->has_folds)
        n_bytes += (outputs_bytes + 2) / trainer->setup.folds.n_folds + 5;
    return n_bytes +
           (model->params.valid_fraction > 0 ? model->params.valid_fraction * outputs_bytes + 6 : 0);
}

/* What a chunk takes however few rows it has: the larger of its raw and its binned form. */
static uint64_t chunk_overhead_bytes(const sg_trainer *trainer)
{
    enum { DENSE_COLUMN_BYTES = 96, SEGMENT_BYTES = 12 };
    uint64_t raw_bytes = n_features_of(trainer) * (is_sparse(trainer) ? sizeof(size_t) : DENSE_COLUMN_BYTES);
    if (!has_setup(trainer))
        return 4 * KB + raw_bytes;
    return 4 * KB + SG_MAX(raw_bytes, BLOCK_PADDING_ROWS * block_row_bytes(trainer) +
                                          trainer->setup.layout.n_thin_columns * sizeof(size_t) +
                                          n_growing(trainer) * n_tree_nodes(trainer) * SEGMENT_BYTES);
}

void sg_trainer_shard_bytes(const sg_trainer *trainer, sg_shard_memory *shards)
{
    uint64_t training_size = 1, overhead_bytes = chunk_overhead_bytes(trainer);
    for (size_t i = 0; i < trainer->n_shards; i++)
        training_size += trainer->shard_sets[i] ? 0 : shards[i].size;
    double row_bytes[2] = {0};
    for (int is_training = 0; has_setup(trainer) && is_training < 2; is_training++)
        row_bytes[is_training] = binned_row_bytes(trainer, is_training);
    for (size_t i = 0; i < trainer->n_shards; i++) {
        uint64_t size = shards[i].size, n_rows = trainer->shard_rows[i];
        double n_entries = (double)trainer->n_entries * (double)size / (double)training_size;
        uint64_t raw_bytes =
            trainer->n_entries ? (uint64_t)n_entries * SPARSE_ENTRY_BYTES + n_rows * 16 : shards[i].n_bytes;
        if (!is_sparse(trainer)) /* A compressed file's rows are known only once it is read. */
            raw_bytes = SG_MAX(raw_bytes, n_rows * (n_features_of(trainer) * sizeof(float) + sizeof(double)));
        uint64_t binned_bytes = (uint64_t)(row_bytes[!trainer->shard_sets[i]] * (double)n_rows);
        double n_chunks = (double)(1 + SG_MAX(n_rows / SG_CHUNK_MAX_ROWS, raw_bytes / CHUNK_BYTES));
        if (size < SG_SMALL_SHARD_BYTES) {
            n_chunks = (double)size / SG_MAX_JOINED_BYTES + 1.0 / SG_MAX_JOINED_SHARDS;
            raw_bytes += n_rows * sizeof(uint64_t);
            binned_bytes += n_rows * sizeof(uint64_t);
        }
        /* Any shard may move, and a new owner has its rows as floats before it bins them. */
        shards[i].movable_bytes = SG_MAX(raw_bytes, binned_bytes);
        shards[i].n_bytes =
            shards[i].movable_bytes + (uint64_t)(n_chunks * (double)overhead_bytes) +
            (trainer->spec->n_shards ? sg_shard_description_bytes(trainer->spec->shards[i]) : 2 * KB);
    }
}

/* No more than a shard's text, which is a few times as large as its rows. */
static uint64_t download_bytes(const sg_trainer *trainer, uint64_t n_threads, uint64_t largest_shard_bytes)
{
    for (size_t i = 0; i < trainer->spec->n_shards; i++)
        if (sg_is_object_url(sg_shard_path(trainer->spec->shards[i])))
            return SG_MIN(n_threads, trainer->n_shards) *
                   SG_MIN(4 * largest_shard_bytes, SG_DOWNLOAD_MAX_BYTES);
    return 0;
}

/* A thread reads one shard at a time, with a dictionary for each column until there is a schema. */
static uint64_t reading_bytes(const sg_trainer *trainer, uint64_t n_threads, uint64_t largest_shard_bytes)
{
    enum {
        PROFILE_COLUMN_BYTES = 3000,
        DICTIONARY_BYTES = 7000,
        DICTIONARY_WORD_FACTOR = 32,
        EXTENT_BYTES = 16
    };
    uint64_t n_features = n_features_of(trainer), n_readers = SG_MIN(n_threads, trainer->n_shards);
    if (is_sparse(trainer))
        return n_readers * (MB + n_features * EXTENT_BYTES + SG_MIN(largest_shard_bytes, 16 * MB));
    if (trainer->model || !n_features || !sg_shard_path(trainer->spec->shards[0]))
        return n_readers * (MB + n_features * KB / 2);
    uint64_t words_bytes =
        SG_MIN(n_features * DICTIONARY_BYTES, DICTIONARY_WORD_FACTOR * largest_shard_bytes);
    return n_features * PROFILE_COLUMN_BYTES + n_readers * (MB + n_features * KB + words_bytes);
}

/* The first pass finds a few hundred for a feature. Each later one is known before it starts. */
static uint64_t n_counted_cells(const sg_trainer *trainer)
{
    uint64_t n_features = n_features_of(trainer);
    uint64_t n_values =
        is_sparse(trainer) ? trainer->n_entries + n_features : n_rows_in_all(trainer) * n_features;
    return SG_MAX(trainer->n_counted_cells, SG_MIN(n_values, n_features * 400));
}

/* The answer, and each thread's counters. */
static uint64_t bin_finder_bytes(const sg_trainer *trainer, uint64_t n_threads)
{
    enum { CELL_BYTES = 16 }; /* In the answer, its parts, and its share of the next request. */
    return n_counted_cells(trainer) * CELL_BYTES +
           n_threads * (MB / 4 + SG_MIN(n_features_of(trainer), 16) * 80 * KB);
}

/* Each thread has one chunk in both forms. */
static uint64_t binning_bytes(const sg_trainer *trainer, uint64_t n_threads, uint64_t largest_shard_bytes)
{
    return SG_MIN(n_threads, trainer->n_shards) * (MB + SG_MIN(largest_shard_bytes, CHUNK_BYTES) / 2);
}

/* Each thread counts the rows that it scored by their margins, up to a limit, and then sorts and merges them.
 */
static uint64_t auc_bytes(const sg_trainer *trainer, uint64_t n_threads)
{
    const sg_objective *objective = &trainer->model->objective;
    uint64_t n_areas = 0, n_rows = n_rows_in_all(trainer);
    for (size_t p = 0; p < objective->n_parts; p++)
        for (size_t m = 0; m < SG_MAX_HEAD_METRICS && objective->parts[p].head->metrics[m]; m++)
            n_areas += sg_metric_is_area(objective->parts[p].head->metrics[m]) &&
                       sg_metric_is_reported(objective->parts[p].head->metrics[m], objective->params);
    uint64_t counting_bytes = SG_MIN(n_rows * sizeof(uint64_t), n_threads * trainer->n_sets * 11 * MB);
    return n_areas ? n_areas * counting_bytes + SG_MIN(n_rows * 110, n_threads * 20 * MB) : 0;
}

static uint64_t boosting_bytes(const sg_trainer *trainer, uint64_t n_threads)
{
    enum { NODE_BYTES = 200, WRITTEN_NODE_BYTES = 32, HUGE_PAGE = 2 << 20 };
    const sg_setup *setup = &trainer->setup;
    const sg_objective *objective = &trainer->model->objective;
    uint64_t n_nodes = n_tree_nodes(trainer), n_batched = n_batched_nodes(trainer);
    uint64_t tree_bytes =
        n_nodes * (n_growing(trainer) * NODE_BYTES + 3 * setup->shape.n_outputs * sizeof(float) +
                   setup->trees_per_round * WRITTEN_NODE_BYTES +
                   (sg_refits_leaves(objective) ? SG_REFIT_DIGITS * sizeof(sg_pair) : 0));
    /* The partial, its parts, and as many again that a reducer keeps. */
    uint64_t batch_bytes = 3 * n_batched * setup->summary_bytes;
    uint64_t thread_bytes =
        MB / 2 + /* Its stack and row lists. */
        sg_search_scratch_bytes(&setup->layout, setup->n_planes) + setup->layout.most_bins * sizeof(sg_pair) +
        sg_setup_most_searched(setup, true) *
            (sizeof(sg_search_result) + 2 * setup->n_planes * sizeof(sg_pair)) +
        2 * objective->n_outputs * sg_objective_max_batch_rows(objective) * sizeof(float) +
        (1 + trainer->n_sets) * sg_objective_scratch_bytes(objective);
    return HUGE_PAGE + sg_histograms_scratch_bytes(setup, n_threads, n_batched) + tree_bytes + batch_bytes +
           n_threads * thread_bytes + auc_bytes(trainer, n_threads);
}

/* Its code, and the buffers of each thread, which its allocator keeps after the rows are read. */
static uint64_t decoder_bytes(const sg_trainer *trainer, uint64_t n_threads, uint64_t largest_shard_bytes)
{
    if (!trainer->spec->n_shards || !sg_shard_needs_decoder(trainer->spec->shards[0]))
        return 0;
    return 16 * MB + SG_MIN(n_threads, trainer->n_shards) * (8 * MB + 2 * largest_shard_bytes);
}

/* What a thread touches between two trims: a chunk in both forms, or a block and its gradients. The system
 * may map 2 MB around each place. */
static uint64_t mapped_bytes(const sg_trainer *trainer, uint64_t largest_shard_bytes)
{
    uint64_t chunk_bytes =
        is_sparse(trainer) ? 2 * largest_shard_bytes : SG_MIN(largest_shard_bytes, CHUNK_BYTES) / 2 * 3;
    uint64_t n_more_pairs = has_setup(trainer) ? sg_setup_n_row_pairs(&trainer->setup) - 1 : 0;
    return 8 * MB + SG_MAX(chunk_bytes, n_more_pairs * 3 * MB);
}

/* Of the present LABEL_MEANS step, if any: the sums, and a partial of them. */
static uint64_t mean_sums_bytes(const sg_trainer *trainer)
{
    return trainer->mean_pass.n_sums * 2 * sizeof *trainer->mean_pass.sums;
}

/* The counts of this pass and those before it; then the trees and their records. */
static uint64_t trainer_bytes(const sg_trainer *trainer)
{
    uint64_t lasting_bytes = 4 * MB + n_features_of(trainer) * KB;
    if (!has_setup(trainer))
        return lasting_bytes + (trainer->model ? n_counted_cells(trainer) * 32 : 0) +
               mean_sums_bytes(trainer);
    uint64_t n_trees = SG_MIN((uint64_t)trainer->model->params.rounds, 1000) * trainer->setup.trees_per_round;
    /* The records of all trials stay. */
    n_trees *= trainer->model->params.tune ? 3 : (uint64_t)SG_MAX(trainer->model->params.folds, 1);
    return lasting_bytes + n_trees * n_tree_nodes(trainer) * (64 + 12 * trainer->setup.shape.n_outputs);
}

sg_engine_memory sg_trainer_engine_memory(const sg_trainer *trainer, uint64_t n_threads,
                                          uint64_t largest_shard_bytes)
{
    enum { FEATURE_BYTES = 400 }; /* In the schema and the layout. */
    uint64_t lasting_bytes = n_features_of(trainer) * FEATURE_BYTES + 2 * trainer->written_setup.size +
                             SG_MIN(trainer->n_shards, SG_MAX_LOOSE_SHARDS) * chunk_overhead_bytes(trainer) +
                             4 * trainer->spec->initial_result.size +
                             decoder_bytes(trainer, n_threads, largest_shard_bytes);
    uint64_t step_bytes =
        SG_MAX(reading_bytes(trainer, n_threads, largest_shard_bytes) +
                   download_bytes(trainer, n_threads, largest_shard_bytes),
               JSON_FACTOR * (trainer->definition.size + trainer->spec->initial_result.size));
    if (has_setup(trainer))
        step_bytes = SG_MAX(step_bytes, SG_MAX(binning_bytes(trainer, n_threads, largest_shard_bytes),
                                               boosting_bytes(trainer, n_threads)));
    else if (trainer->model)
        step_bytes =
            SG_MAX(step_bytes, SG_MAX(bin_finder_bytes(trainer, n_threads), mean_sums_bytes(trainer)));
    /* Rows are then summed a window at a time, so every node of a batch has sums of its own. */
    uint64_t sums_bytes = has_setup(trainer)
                              ? SG_MIN(n_batched_nodes(trainer), trainer->setup.max_batch_nodes) *
                                    trainer->setup.histogram_bytes
                              : 0;
    return (sg_engine_memory){lasting_bytes + step_bytes,
                              n_threads * mapped_bytes(trainer, largest_shard_bytes) + sums_bytes,
                              trainer_bytes(trainer)};
}

bool sg_trainer_is_preparing(const sg_trainer *trainer)
{
    return trainer->step <= SG_STEP_SYNC;
}

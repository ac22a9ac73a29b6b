/* A second type of job, to show that the cores need nothing of boosting: k-means on the column "a" and the
 * label. A round is one step. Its request is the centres, and its partial each centre's exact sums. */
#include <stdlib.h>

#include "common/reduce/exact_sum.h"
#include "tests/sim/sim.h"

enum { SUM_ROWS = SIM_N_DIMENSIONS, N_SUMS };

struct sg_trainer {
    uint64_t n_rounds, n_rounds_done;
    sim_centres *history; /* The start, then the outcome of each round, which is its record. */
    sg_exact sums[SIM_N_CENTRES][N_SUMS];
};

const sim_centres sim_first_centres = {{{0, 0}, {20, 10}, {40, 50}}};

static sg_status trainer_new(const sg_job_spec *spec, const uint32_t *shard_sets, size_t n_shards,
                             sg_trainer **out, sg_error *err)
{
    (void)shard_sets, (void)n_shards, (void)err;
    sg_trainer *trainer = *out = calloc(1, sizeof *trainer);
    trainer->n_rounds = (uint64_t) * (const int64_t *)spec->params;
    trainer->history = calloc(trainer->n_rounds + 1, sizeof *trainer->history);
    trainer->history[0] = sim_first_centres;
    return SG_OK;
}

static void trainer_free(sg_trainer *trainer)
{
    if (trainer)
        free(trainer->history);
    free(trainer);
}

static sg_bytes centres_after(const sg_trainer *trainer, size_t n_rounds)
{
    return (sg_bytes){(const uint8_t *)&trainer->history[n_rounds], sizeof(sim_centres)};
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    sg_exact(*sums)[N_SUMS] = sum;
    sg_cursor in = sg_cursor_of(partial);
    for (size_t k = 0; k < SIM_N_CENTRES; k++)
        for (size_t i = 0; i < N_SUMS; i++)
            sg_exact_merge_from(&sums[k][i], &in);
    return sg_cursor_finish(&in, "partial", err);
}

static sg_status begin(sg_trainer *trainer, bool sole_owner, sg_step *step, sg_error *err)
{
    (void)sole_owner, (void)err;
    memset(trainer->sums, 0, sizeof trainer->sums);
    sg_sink sink = {merge, trainer->sums};
    *step = (sg_step){.sink = sink, .reduction = {SG_REDUCE_BY_WORKER, 0, 1, 100, sink}};
    if (trainer->n_rounds_done < trainer->n_rounds)
        step->request = centres_after(trainer, trainer->n_rounds_done);
    return SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_step *step, sg_error *err)
{
    sim_centres *next = &trainer->history[++trainer->n_rounds_done];
    *next = next[-1];
    for (size_t k = 0; k < SIM_N_CENTRES; k++) {
        double n_rows = sg_exact_value(&trainer->sums[k][SUM_ROWS]);
        for (size_t i = 0; n_rows > 0 && i < SIM_N_DIMENSIONS; i++)
            next->at[k][i] = sg_exact_value(&trainer->sums[k][i]) / n_rows;
    }
    return begin(trainer, false, step, err);
}

static size_t n_records(const sg_trainer *trainer)
{
    return trainer->n_rounds_done;
}

static sg_bytes record(const sg_trainer *trainer, size_t index)
{
    return centres_after(trainer, index + 1);
}

static sg_status read_centres(sg_bytes bytes, sim_centres *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    sg_cursor_get(&in, out, sizeof *out);
    return sg_cursor_finish(&in, "centres", err);
}

static sg_status restore(sg_trainer *trainer, sg_bytes bytes, sg_error *err)
{
    return read_centres(bytes, &trainer->history[++trainer->n_rounds_done], err);
}

static sg_trainer_progress progress(const sg_trainer *trainer)
{
    return (sg_trainer_progress){trainer->n_rounds_done < trainer->n_rounds ? SG_PHASE_ROUNDS : SG_PHASE_DONE,
                                 trainer->n_rounds_done, trainer->n_rounds};
}

static json_t *metrics(const sg_trainer *trainer, uint64_t round)
{
    (void)trainer, (void)round;
    return json_object();
}

/* Every round's centres, so that a fault shows even if later rounds would converge all the same. */
static sg_status write_result(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    sg_buf_put(out, trainer->history + 1, trainer->n_rounds_done * sizeof(sim_centres));
    return sg_buf_status(out, err);
}

static bool is_preparing(const sg_trainer *trainer)
{
    return !trainer->n_rounds_done;
}

struct sg_engine {
    sg_schema *schema;
    sg_engine_shard shards[SIM_N_FILES];
    size_t n_shards;
};

static sg_status engine_new(int n_threads, uint64_t cache_bytes, sg_engine **out, sg_error *err)
{
    (void)n_threads, (void)cache_bytes;
    sg_engine *engine = *out = calloc(1, sizeof *engine);
    SG_TRY(sg_schema_new(1, &engine->schema, err));
    engine->schema->named = true;
    engine->schema->features[0].name = "a";
    engine->schema->label = engine->schema->labels[0] = "y";
    return SG_OK;
}

static void engine_free(sg_engine *engine)
{
    if (engine)
        sg_schema_free(engine->schema);
    free(engine);
}

static sg_status assign(sg_engine *engine, const sg_engine_shard *shards, size_t n_shards, sg_error *err)
{
    (void)err;
    memcpy(engine->shards, shards, n_shards * sizeof *shards);
    engine->n_shards = n_shards;
    return SG_OK;
}

size_t sim_nearest_centre(const sim_centres *centres, double a, double y)
{
    size_t nearest = 0;
    for (size_t k = 1; k < SIM_N_CENTRES; k++)
        if (hypot(a - centres->at[k][0], y - centres->at[k][1]) <
            hypot(a - centres->at[nearest][0], y - centres->at[nearest][1]))
            nearest = k;
    return nearest;
}

static void add_rows(const sg_chunk *chunk, const sim_centres *centres, sg_exact sums[][N_SUMS])
{
    for (size_t row = 0; row < chunk->n_rows; row++) {
        double terms[N_SUMS] = {chunk->columns[0].values[row * chunk->columns[0].stride], chunk->labels[row],
                                1};
        size_t k = sim_nearest_centre(centres, terms[0], terms[1]);
        for (size_t i = 0; i < N_SUMS; i++)
            sg_exact_add(&sums[k][i], terms[i]);
    }
}

static void write_sums(sg_exact sums[][N_SUMS], sg_buf *out)
{
    for (size_t k = 0; k < SIM_N_CENTRES; k++)
        for (size_t i = 0; i < N_SUMS; i++)
            sg_exact_write(&sums[k][i], out);
}

static sg_status run(sg_engine *engine, sg_bytes request, const atomic_bool *cancel, sg_buf *partial,
                     sg_error *err)
{
    sim_centres centres;
    sg_exact sums[SIM_N_CENTRES][N_SUMS] = {0};
    sg_status rc = read_centres(request, &centres, err);
    for (size_t s = 0; rc == SG_OK && s < engine->n_shards; s++) {
        sg_rows *rows;
        SG_TRY(sg_rows_load(engine->shards[s].shard, engine->schema, &(sg_load_options){cancel}, &rows, err));
        rc = sg_rows_conform(rows, engine->schema, err);
        for (size_t c = 0; rc == SG_OK && c < sg_rows_n_chunks(rows); c++)
            add_rows(sg_rows_chunk(rows, c), &centres, sums);
        sg_rows_free(rows);
    }
    write_sums(sums, partial);
    return rc;
}

struct sg_reducer {
    sg_exact sums[SIM_N_CENTRES][N_SUMS];
};

static sg_status reducer_new(sg_engine *engine, sg_bytes request, size_t part, size_t n_parts,
                             sg_reducer **out, sg_error *err)
{
    (void)engine, (void)request, (void)part, (void)n_parts, (void)err;
    *out = calloc(1, sizeof **out);
    return SG_OK;
}

static void reducer_free(sg_reducer *reducer)
{
    free(reducer);
}

static sg_status reducer_merge(sg_reducer *reducer, sg_bytes input, sg_error *err)
{
    return merge(reducer->sums, input, err);
}

static sg_status reducer_finish(sg_reducer *reducer, sg_buf *out, bool *is_result, sg_error *err)
{
    *is_result = true;
    write_sums(reducer->sums, out);
    return sg_buf_status(out, err);
}

static const sg_reducer_calls reducer_calls = {NULL, reducer_new, reducer_free, reducer_merge,
                                               reducer_finish};

static const sg_option params[] = {
    {"rounds", SG_OPTION_INT, 0, "N", "5", "Of assigning and averaging.", 1, 1000}, {0}};

const sg_job_type sim_kmeans_job = {
    .result_name = "clustering",
    .phase_names = {"reading", "preparing", "clustering", "done"},
    .version = 1,
    .param_table = params,
    .params_size = sizeof(int64_t),
    .trainer = {.create = trainer_new,
                .free = trainer_free,
                .begin = begin,
                .advance = advance,
                .n_records = n_records,
                .record = record,
                .restore = restore,
                .progress = progress,
                .metrics = metrics,
                .write_result = write_result,
                .pack_result = write_result,
                .is_preparing = is_preparing},
    .engine = {.create = engine_new, .free = engine_free, .assign = assign, .run = run},
    .reducer = &reducer_calls,
};

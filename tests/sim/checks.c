/* The invariants. They are judged from the messages and from the calls that reach the trainer, not from the
 * core's own books. The linker's --wrap puts this file between the core and those calls; that is also how
 * bugs are planted, and how a worker comes to have no files, with no switch in the library. */
#include <inttypes.h>
#include <malloc.h>
#include <stdarg.h>

#include "boost/trainer/trainer.h"
#include "coordinator/core/state.h"
#include "tests/sim/world.h"

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(sg_accumulator_add);
WRAP(sg_trainer_advance);
WRAP(sg_shard_probe);
WRAP(sg_rows_load);
WRAP(sg_fencing_admit);
WRAP(sg_rows_load_guided);

enum { MAX_EVENTS = 20000, MAX_HEAP_BYTES = 256 << 20 };

sim *sim_current;

void sim_violate(sim *cluster, const char *format, ...)
{
    if (cluster->violation[0])
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(cluster->violation, sizeof cluster->violation, format, args);
    va_end(args);
}

static job_step *step_of(sim *cluster, uint64_t key)
{
    for (size_t i = 0; i < cluster->n_jobs; i++)
        if (cluster->jobs[i].key == key)
            return &cluster->jobs[i];
    ck_assert(SG_GROW(cluster->jobs, cluster->jobs_capacity, cluster->n_jobs + 1));
    cluster->jobs[cluster->n_jobs] = (job_step){key};
    return &cluster->jobs[cluster->n_jobs++];
}

/* Garbled messages may name any worker. Those share the first place. */
static uint64_t *key_of(sim *cluster, uint64_t worker)
{
    while (cluster->keys.size <= cluster->n_lives * sizeof(uint64_t))
        sg_buf_put(&cluster->keys, &(uint64_t){0}, sizeof(uint64_t));
    return (uint64_t *)(void *)cluster->keys.data + (worker <= cluster->n_lives ? worker : 0);
}

static void note_assignment(sim *cluster, const sg_message *message)
{
    sg_Assign assignment = {0};
    assert_ok(sg_message_get_body(message, sg_Assign_fields, &assignment, &test_error));
    job_step *job = step_of(cluster, *key_of(cluster, message->sender) = assignment.job_key);
    sg_cursor list = sg_cursor_of(sg_blob_bytes(message->bulk));
    for (size_t n_left = sg_cursor_count(&list); n_left; n_left--)
        job->owners[sg_cursor_below(&list, SIM_N_FILES)] = message->sender;
    if (list.failed && !cluster->is_unchecked)
        sim_violate(cluster, "an assignment has a shard that is not one of the files");
}

void sim_check_order(sim *cluster, const sg_message *message)
{
    sg_Step step = {0};
    if (message->type == sg_ClusterType_MSG_ASSIGN)
        note_assignment(cluster, message);
    if (message->type != sg_ClusterType_MSG_STEP)
        return;
    job_step *job = step_of(cluster, *key_of(cluster, message->sender));
    if (sg_message_get_body(message, sg_Step_fields, &step, NULL) != SG_OK || step.stamp < job->stamp)
        sim_violate(cluster, "the stamp went back from %" PRId64, job->stamp);
    if (step.stamp > job->stamp) {
        memset(job->times_merged, 0, sizeof job->times_merged);
        job->n_reducers = sg_count_slots(step.reducers);
        job->n_results = 0;
    } else if (job->epoch != cluster->epoch) {
        sim_violate(cluster, "a stamp was used again after a restart");
    }
    job->stamp = step.stamp;
    job->epoch = cluster->epoch;
    for (const job_step *other = cluster->jobs; other < cluster->jobs + cluster->n_jobs; other++)
        if (other != job && other->stamp == job->stamp && !cluster->is_unchecked)
            sim_violate(cluster, "two jobs have one stamp");
}

static sg_status checked_merge(void *context, sg_bytes partial, sg_error *err)
{
    sim *cluster = sim_current;
    const sg_sink *sink = context;
    sg_Result result;
    SG_TRY(sg_message_get_body(cluster->delivered, sg_Result_fields, &result, err));
    job_step *job = step_of(cluster, *key_of(cluster, cluster->delivered->sender));
    if (result.stamp != job->stamp || cluster->delivered->epoch != cluster->epoch)
        sim_violate(cluster, "a stale partial was merged");
    for (size_t i = 0; i < SIM_N_FILES; i++)
        if (job->owners[i] == cluster->delivered->sender && job->times_merged[i]++)
            sim_violate(cluster, "a shard counted twice");
    job->n_results++;
    return sink->merge(sink->sum, partial, err);
}

static sg_status add_at_reducer(sg_accumulator *accumulator, const sg_update *update,
                                sg_update_outcome *outcome, sg_error *err)
{
    sim *cluster = sim_current;
    uint64_t *ranks = &cluster->stepping->counted_ranks, rank = 1ULL << *update->shards % 64;
    *ranks = accumulator->n_updates ? *ranks : 0;
    if (cluster->options.bug == SIM_BUG_REDUCERS_COUNT_TWICE)
        accumulator->covered.size = 0;
    SG_TRY(__real_sg_accumulator_add(accumulator, update, (sg_sink){0}, outcome, err));
    if (*outcome == SG_UPDATE_APPLIED && (*ranks & rank) && !cluster->is_unchecked)
        sim_violate(cluster, "a reducer counted a worker twice");
    *ranks |= *outcome == SG_UPDATE_APPLIED ? rank : 0;
    return SG_OK;
}

sg_status __wrap_sg_accumulator_add(sg_accumulator *accumulator, const sg_update *update, sg_sink sink,
                                    sg_update_outcome *outcome, sg_error *err)
{
    if (!sink.merge && sim_current->stepping)
        return add_at_reducer(accumulator, update, outcome, err);
    sg_update planted = *update;
    if (sim_current->options.bug == SIM_BUG_NO_STAMP_CHECK)
        planted.stamp = accumulator->stamp;
    if (sim_current->options.bug == SIM_BUG_NO_DEDUPLICATION)
        accumulator->covered.size = 0;
    sg_sink checked = sim_current->is_unchecked ? sink : (sg_sink){checked_merge, &sink};
    sg_status rc = __real_sg_accumulator_add(accumulator, &planted, checked, outcome, err);
    if (sim_current->violation[0]) /* Or the core's own assertions would end the test. */
        *outcome = SG_UPDATE_STALE;
    return rc;
}

static void check_flush(sim *cluster, const job_step *job, const sg_job_spec *spec)
{
    size_t n_shards = spec->n_holders ? spec->n_holders * SIM_N_FILES / SIM_N_PARTS : SIM_N_FILES;
    if (job->n_results < job->n_reducers)
        sim_violate(cluster, "a step was flushed without a reducer's result");
    for (size_t i = 0; i < n_shards && !job->n_reducers; i++)
        if (!job->times_merged[i])
            sim_violate(cluster, "a step was flushed without shard %zu", i);
}

/* Only which job the trainer belongs to is taken from the core. */
sg_status __wrap_sg_trainer_advance(sg_trainer *trainer, sg_step *step, sg_error *err)
{
    const sg_coordinator *core = sim_current->is_unchecked ? NULL : sim_current->core;
    for (size_t i = 0; core && i < core->n_jobs; i++)
        if (core->jobs[i]->trainer == trainer)
            check_flush(sim_current, step_of(sim_current, sg_job_key(core->jobs[i])), core->jobs[i]->spec);
    return __real_sg_trainer_advance(trainer, step, err);
}

sg_status __wrap_sg_shard_probe(const sg_shard *shard, sg_error *err)
{
    if (sim_current->running->options.has_no_files)
        return sg_fail(err, SG_EIO, "no such file");
    return __real_sg_shard_probe(shard, err);
}

sg_status __wrap_sg_rows_load(const sg_shard *shard, const sg_schema *schema, const sg_load_options *options,
                              sg_rows **out, sg_error *err)
{
    sim_current->n_loads++;
    return __real_sg_rows_load(shard, schema, options, out, err);
}

sg_status __wrap_sg_rows_load_guided(const sg_shard *shard, const sg_schema *guide,
                                     const sg_load_options *options, sg_rows **out, sg_error *err)
{
    sim_current->n_loads++;
    return __real_sg_rows_load_guided(shard, guide, options, out, err);
}

bool __wrap_sg_fencing_admit(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    return sim_current->options.bug == SIM_BUG_NO_FENCING || __real_sg_fencing_admit(core, peer, message);
}

void sim_check_promises(sim *cluster)
{
    for (const promise *told = cluster->promises; told < cluster->promises + cluster->n_promises; told++) {
        sg_job_status now;
        if (sg_coordinator_job_summary(cluster->core, told->id, &now, NULL) != SG_OK)
            sim_violate(cluster, "a job that was acknowledged is gone");
        else if (now.n_rounds_done < told->n_rounds_durable)
            sim_violate(cluster, "rounds that were called durable are gone");
        else if (told->has_succeeded && now.state != SG_JOB_SUCCEEDED)
            sim_violate(cluster, "a job that was said to have succeeded is %s", sg_job_state_name(now.state));
    }
}

/* A core that answered each resend with more resends would show in the first, and a leak in the second. */
void sim_check_memory(sim *cluster)
{
    if (cluster->n_events > MAX_EVENTS)
        sim_violate(cluster, "%zu messages are under way", cluster->n_events);
    if (++cluster->n_steps % 512 == 0 && mallinfo2().uordblks > MAX_HEAP_BYTES)
        sim_violate(cluster, "the heap has grown past %d MB", MAX_HEAP_BYTES >> 20);
}

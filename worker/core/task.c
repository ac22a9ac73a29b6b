/* What a worker does off its loop: taking its inventory, finding its shards, running a step and reducing. */
#include "worker/core/task.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/log.h"

static void drop_reducer(sg_task *task)
{
    if (task->reducer)
        task->config->job_type->reducer->free(task->reducer);
    task->reducer = NULL;
}

static void drop_inputs(sg_task *task)
{
    while (task->n_inputs)
        sg_blob_unref(task->inputs[--task->n_inputs]);
}

static void drop_outputs(sg_task *task)
{
    for (size_t part = 0; part < SG_COUNT(task->parts); part++)
        sg_buf_release(&task->parts[part]);
    sg_buf_release(&task->output);
}

static void trim_heap(const sg_task *task)
{
    if (task->config->program_bytes)
        malloc_trim(0);
}

static bool shares_data(const sg_task *task)
{
    return task->config->keep_ms && task->config->job_type->engine.idle;
}

static void leave_job(sg_task *task)
{
    drop_reducer(task);
    drop_outputs(task);
    if (shares_data(task))
        sg_kept_data_add(&task->kept, &task->data);
    sg_loaded_data_release(&task->data, task->config->job_type);
    sg_buf_release(&task->answer);
    task->job_key = 0;
    task->last_learned = NULL;
    task->lacks_objects = false;
}

bool sg_task_expire_kept(sg_task *task, uint64_t now_ms, uint64_t keep_ms)
{
    bool has_dropped = sg_kept_data_expire(&task->kept, now_ms, keep_ms);
    if (has_dropped)
        trim_heap(task);
    return has_dropped;
}

void sg_task_release(sg_task *task)
{
    leave_job(task);
    sg_kept_data_expire(&task->kept, 0, 0);
    sg_shard_list_release(&task->held);
    sg_buf_release(&task->inventory);
    drop_inputs(task);
    sg_blob_unref(task->shard_list);
    sg_blob_unref(task->request);
    sg_buf_release(&task->shipped);
}

/* Files are read with the job's options over the table's own. Arrays bring their labels along. */
static sg_status split_held_table(sg_task *task, const sg_table *table, json_t *job_options,
                                  const sg_schema *schema, sg_error *err)
{
    if (!sg_table_paths(table)->count)
        return sg_table_split_by_file(table, NULL, task->config->n_threads, &task->held, err);
    sg_data_options options = {0};
    sg_table *reopened = NULL;
    sg_status rc = sg_data_options_copy(&options, sg_table_options(table), err);
    if (rc == SG_OK)
        rc = sg_options_from_json(sg_data_options_group(&options), job_options, err);
    if (rc == SG_OK)
        rc = sg_table_reopen(table, &options, &reopened, err);
    if (rc == SG_OK)
        rc = sg_table_split_by_file(reopened, schema, task->config->n_threads, &task->held, err);
    sg_table_free(reopened);
    sg_options_release(sg_data_options_group(&options));
    return rc;
}

static sg_status take_inventory(sg_task *task, json_t *job_options, const sg_schema *schema,
                                sg_inventory *inventory, sg_error *err)
{
    const sg_worker_config *config = task->config;
    size_t capacity = 0;
    sg_copy_printable(inventory->part, sizeof inventory->part,
                      sg_bytes_of_text(config->part ? config->part : ""));
    for (uint32_t set = 0; set < config->n_tables; set++) {
        SG_TRY(split_held_table(task, config->tables[set], job_options, schema, err));
        if (!SG_GROW(inventory->shards, capacity, task->held.count))
            return sg_fail_memory(err);
        while (inventory->n_shards < task->held.count) {
            const sg_shard *shard = task->held.items[inventory->n_shards];
            inventory->shards[inventory->n_shards++] = (sg_inventory_shard){
                set, sg_shard_size(shard), sg_shard_memory_bytes(shard), sg_shard_fingerprint(shard)};
        }
    }
    sg_inventory_write(inventory, &task->inventory);
    return sg_buf_status(&task->inventory, err);
}

/* What was loaded from the held shards stays if they are as they were. Else it goes before they do. */
static sg_status renew_inventory(sg_task *task, json_t *job_options, const sg_schema *schema, sg_error *err)
{
    SG_SCOPED(sg_shard_list) old_shards = task->held;
    SG_SCOPED(sg_buf) old_inventory = task->inventory;
    task->held = (sg_shard_list){0};
    task->inventory = (sg_buf){0};
    sg_inventory inventory = {0};
    sg_status rc = take_inventory(task, job_options, schema, &inventory, err);
    free(inventory.shards);
    if (rc == SG_OK && sg_bytes_compare(sg_buf_bytes(&old_inventory), sg_buf_bytes(&task->inventory)) == 0) {
        sg_shard_list_release(&task->held);
        task->held = old_shards;
        memset(&old_shards, 0, sizeof old_shards);
    } else {
        sg_kept_data_drop_held(&task->kept);
    }
    return rc;
}

/* A second request for the same job, after a break, leaves what is loaded alone. */
static sg_status answer_with_inventory(sg_task *task, sg_error *err)
{
    if (!task->held_job || task->held_job != task->inventory_job) {
        leave_job(task);
        task->held_job = 0;
        sg_cursor in = sg_cursor_of(sg_blob_bytes(task->request));
        sg_bytes text = sg_cursor_sized(&in);
        json_t *options = json_loadb((const char *)text.data, text.size, 0, NULL);
        sg_schema *schema = NULL;
        sg_status rc = json_is_object(options) ? SG_OK : sg_fail(err, SG_ECORRUPT, "malformed data options");
        if (rc == SG_OK && in.left)
            rc = task->config->job_type->read_schema((sg_bytes){in.at, in.left}, &schema, err);
        if (rc == SG_OK)
            rc = renew_inventory(task, options, schema, err);
        sg_schema_free(schema);
        json_decref(options);
        SG_TRY(rc);
        task->held_job = task->inventory_job;
    }
    sg_buf_put(&task->answer, task->inventory.data, task->inventory.size);
    return SG_OK;
}

/* It may take a minute to find that a store is out of reach, so that is found once for a job. */
static bool can_read(sg_task *task, const sg_shard *shard)
{
    sg_error why;
    bool is_object = sg_is_object_url(sg_shard_path(shard));
    if (is_object && task->lacks_objects)
        return false;
    sg_status rc = sg_shard_probe(shard, &why);
    if (rc != SG_OK && is_object) {
        sg_log(SG_LOG_WARNING, "asking the coordinator for this job's objects: %s", why.message);
        task->lacks_objects = true;
    }
    return rc == SG_OK;
}

/* Leaves *out NULL if its bytes must be sent first. */
static sg_status learn_shard(sg_task *task, uint32_t index, sg_bytes encoded, const sg_shard **out,
                             sg_error *err)
{
    sg_loaded_data *data = &task->data;
    if (!SG_GROW(data->known, data->known_capacity, (size_t)index + 1))
        return sg_fail_memory(err);
    while (data->n_known <= index)
        data->known[data->n_known++] = (sg_known_shard){0};
    sg_known_shard *known = &data->known[index];
    if (!known->shard) {
        SG_TRY(sg_shard_decode(encoded, &known->shard, err));
        if (task->last_learned)
            sg_shard_share_names(known->shard, task->last_learned);
        task->last_learned = known->shard;
        known->is_readable = can_read(task, known->shard);
    }
    if (!known->is_readable && task->shipped_shard == index + 1) {
        SG_TRY(sg_shard_attach(known->shard, &task->shipped, err));
        known->is_readable = known->is_shipped = true;
    }
    *out = known->is_readable ? known->shard : NULL;
    return SG_OK;
}

static sg_status find_shard(sg_task *task, uint32_t index, sg_bytes encoded, const sg_shard **out,
                            sg_error *err)
{
    const sg_job_spec *local_job = task->config->local_job;
    if (!local_job && !task->assignment.held)
        return learn_shard(task, index, encoded, out, err);
    sg_cursor from = sg_cursor_of(encoded);
    uint64_t position = local_job ? index : sg_cursor_uint(&from);
    if (from.failed || position >= (local_job ? local_job->n_shards : task->held.count))
        return sg_fail(err, SG_ECORRUPT, "it was assigned a shard that it does not hold");
    *out = local_job ? local_job->shards[position] : task->held.items[position];
    return SG_OK;
}

/* Stops at the first shard that is wanted. */
static sg_status find_shards(sg_task *task, sg_cursor *from, const sg_indices *indices,
                             sg_engine_shard *shards, const atomic_bool *cancel, sg_error *err)
{
    for (size_t i = 0; i < indices->count; i++) {
        if (atomic_load(cancel))
            return sg_fail(err, SG_ECANCELLED, "cancelled");
        shards[i].index = indices->items[i];
        shards[i].set = (uint32_t)sg_cursor_below(from, SG_MAX_SETS);
        SG_TRY(find_shard(task, shards[i].index, sg_cursor_sized(from), &shards[i].shard, err));
        if (!shards[i].shard) {
            task->wanted_shard = shards[i].index + 1;
            return SG_OK;
        }
    }
    return sg_cursor_finish(from, "assignment", err);
}

/* `kept_bytes` is what the data of other jobs takes. */
static sg_status hand_to_engine(sg_task *task, const sg_indices *indices, const sg_engine_shard *shards,
                                uint64_t kept_bytes, sg_error *err)
{
    const sg_worker_config *config = task->config;
    const sg_engine_calls *calls = &config->job_type->engine;
    const sg_Assign *assignment = &task->assignment;
    sg_loaded_data *data = &task->data;
    sg_engine_config wanted = {.cache_bytes = assignment->cache_bytes,
                               .hooks = config->local_job ? config->local_job->hooks : NULL,
                               .trims_heap = config->program_bytes > 0,
                               .outlet = config->outlet,
                               .rows = {config->scratch_folder,
                                        assignment->row_bytes - SG_MIN(kept_bytes, assignment->row_bytes),
                                        assignment->window_bytes},
                               .is_shared = shares_data(task),
                               .spare_bytes = shares_data(task) ? assignment->keep_bytes - kept_bytes : 0};
    if (!data->engine)
        SG_TRY(calls->create(config->n_threads, wanted.cache_bytes, &data->engine, err));
    if (calls->configure)
        calls->configure(data->engine, &wanted);
    SG_TRY(calls->assign(data->engine, shards, indices->count, err));
    task->last_learned = NULL;
    /* A shard that may come back stays known, which spares checking its file again. */
    for (uint32_t i = 0; i < data->n_known; i++) {
        sg_known_shard *known = &data->known[i];
        if (known->shard && !sg_indices_contain(indices, i) && (known->is_shipped || !wanted.spare_bytes)) {
            sg_shard_free(known->shard);
            *known = (sg_known_shard){0};
        }
    }
    return SG_OK;
}

static void take_up_job(sg_task *task)
{
    const sg_Assign *assignment = &task->assignment;
    uint64_t key = assignment->data_key ? assignment->data_key : assignment->job_key;
    leave_job(task);
    task->data = sg_kept_data_take(&task->kept, key);
    task->data.is_held |= assignment->held;
    task->job_key = assignment->job_key;
}

static sg_status assign(sg_task *task, const atomic_bool *cancel, sg_error *err)
{
    bool is_new_job = task->job_key != task->assignment.job_key;
    if (is_new_job)
        take_up_job(task);
    /* The job may need the disk that other data's scratch files take. */
    uint64_t kept_bytes = sg_kept_data_trim(&task->kept, (sg_engine_size){task->assignment.keep_bytes, 0});
    if (is_new_job && !task->data.engine)
        trim_heap(task);
    sg_cursor from = sg_cursor_of(sg_blob_bytes(task->shard_list));
    sg_indices indices = {0};
    sg_status rc = sg_indices_read(&from, &indices, err);
    sg_engine_shard *shards = calloc(indices.count + 1, sizeof *shards);
    if (rc == SG_OK)
        rc = shards ? find_shards(task, &from, &indices, shards, cancel, err) : sg_fail_memory(err);
    if (rc == SG_OK && !task->wanted_shard)
        rc = hand_to_engine(task, &indices, shards, kept_bytes, err);
    free(shards);
    free(indices.items);
    return rc;
}

static sg_status run_step(sg_task *task, const atomic_bool *cancel, sg_error *err)
{
    const sg_job_type *type = task->config->job_type;
    sg_bytes request = sg_blob_bytes(task->request);
    if (!task->data.engine || (task->n_parts && !type->reducer))
        return sg_fail(err, SG_ECORRUPT, "it was asked for a step that it cannot run");
    SG_TRY(type->engine.run(task->data.engine, request, cancel, &task->answer, err));
    if (!task->n_parts)
        return SG_OK;
    /* Room for a little more than an even share spares most parts from growing. */
    for (size_t part = 0; task->by_key && part < task->n_parts; part++)
        if (sg_buf_extend(&task->parts[part], 1 + task->answer.size / task->n_parts * 5 / 4))
            task->parts[part].size = 0;
    if (task->by_key)
        SG_TRY(type->reducer->cut(task->data.engine, sg_buf_bytes(&task->answer), task->parts, task->n_parts,
                                  err));
    if (task->own_part == SIZE_MAX)
        return SG_OK;
    return type->reducer->create(task->data.engine, request, task->own_part, task->n_parts, &task->reducer,
                                 err);
}

static sg_status reduce(sg_task *task, sg_error *err)
{
    const sg_reducer_calls *calls = task->config->job_type->reducer;
    for (size_t i = 0; i < task->n_inputs; i++)
        SG_TRY(calls->merge(task->reducer, sg_blob_bytes(task->inputs[i]), err));
    return task->ends_pass ? calls->finish(task->reducer, &task->output, &task->is_result, err) : SG_OK;
}

static sg_status perform(sg_task *task, const atomic_bool *cancel, sg_error *err)
{
    if (task->kind == SG_TASK_REDUCE)
        return reduce(task, err);
    if (task->kind == SG_TASK_ANSWER)
        return task->config->job_type->engine.run(task->data.engine, sg_blob_bytes(task->request), cancel,
                                                  &task->output, err);
    drop_reducer(task);
    drop_outputs(task);
    if (task->kind == SG_TASK_INVENTORY)
        return answer_with_inventory(task, err);
    if (task->kind == SG_TASK_MEASURE)
        return sg_answer_measure_request(sg_blob_bytes(task->request), &task->answer, err);
    if (task->kind == SG_TASK_RELEASE) {
        leave_job(task);
        sg_kept_data_trim(&task->kept, (sg_engine_size){task->assignment.keep_bytes, UINT64_MAX});
        trim_heap(task);
        return SG_OK;
    }
    if (task->kind == SG_TASK_BEGIN)
        SG_TRY(assign(task, cancel, err));
    return task->wanted_shard ? SG_OK : run_step(task, cancel, err);
}

void sg_task_give_up(sg_task *task)
{
    task->data.is_suspect = true;
    leave_job(task);
    trim_heap(task);
    task->wanted_shard = 0;
    task->has_outgrown = true;
    sg_error_set(&task->error, SG_ENOMEM, "it needs more than its %" PRIu64 " MB of memory",
                 task->config->memory_bytes >> 20);
}

void sg_task_run(sg_task *task, const atomic_bool *cancel)
{
    task->wanted_shard = 0;
    task->has_outgrown = false;
    task->answer.size = 0;
    task->answer.failed = false;
    task->error.message[0] = '\0';
    sg_status rc = perform(task, cancel, &task->error);
    task->error.status = rc == SG_OK ? sg_buf_status(&task->answer, &task->error) : rc;
    task->data.is_suspect |= task->error.status != SG_OK && task->error.status != SG_ECANCELLED;
    sg_buf_release(&task->shipped);
    drop_inputs(task);
}

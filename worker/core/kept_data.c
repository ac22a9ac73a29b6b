/* A short list of engines that have no job, by their last use. */
#include "worker/core/kept_data.h"

#include <stdlib.h>
#include <string.h>

void sg_loaded_data_release(sg_loaded_data *data, const sg_job_type *type)
{
    type->engine.free(data->engine);
    for (size_t i = 0; i < data->n_known; i++)
        sg_shard_free(data->known[i].shard);
    free(data->known);
    *data = (sg_loaded_data){0};
}

static sg_loaded_data take_at(sg_kept_data *kept, size_t at)
{
    sg_loaded_data data = kept->items[at];
    memmove(kept->items + at, kept->items + at + 1, (--kept->count - at) * sizeof *kept->items);
    return data;
}

static void drop_at(sg_kept_data *kept, size_t at)
{
    sg_loaded_data data = take_at(kept, at);
    sg_loaded_data_release(&data, kept->type);
}

void sg_kept_data_add(sg_kept_data *kept, sg_loaded_data *data)
{
    data->size =
        data->engine && !data->is_suspect ? kept->type->engine.idle(data->engine) : (sg_engine_size){0};
    if (!data->size.memory_bytes) {
        sg_loaded_data_release(data, kept->type);
        return;
    }
    for (const sg_known_shard *known = data->known; known && known < data->known + data->n_known; known++)
        if (known->shard)
            data->size.memory_bytes += sg_shard_description_bytes(known->shard) +
                                       (known->is_shipped ? sg_shard_size(known->shard) : 0);
    data->since_ms = 0;
    pthread_mutex_lock(&kept->lock);
    if (kept->count == SG_COUNT(kept->items))
        drop_at(kept, kept->count - 1);
    memmove(kept->items + 1, kept->items, kept->count++ * sizeof *kept->items);
    kept->items[0] = *data;
    pthread_mutex_unlock(&kept->lock);
    *data = (sg_loaded_data){0};
}

sg_loaded_data sg_kept_data_take(sg_kept_data *kept, uint64_t key)
{
    sg_loaded_data data = {key};
    pthread_mutex_lock(&kept->lock);
    for (size_t i = 0; i < kept->count && !data.engine; i++)
        if (kept->items[i].key == key)
            data = take_at(kept, i);
    pthread_mutex_unlock(&kept->lock);
    return data;
}

uint64_t sg_kept_data_trim(sg_kept_data *kept, sg_engine_size limits)
{
    sg_engine_size all = {0};
    pthread_mutex_lock(&kept->lock);
    for (size_t i = 0; i < kept->count;) {
        sg_engine_size size = kept->items[i].size;
        sg_engine_size with = {all.memory_bytes + size.memory_bytes, all.file_bytes + size.file_bytes};
        if (with.memory_bytes > limits.memory_bytes || with.file_bytes > limits.file_bytes) {
            drop_at(kept, i);
        } else {
            all = with;
            i++;
        }
    }
    pthread_mutex_unlock(&kept->lock);
    return all.memory_bytes;
}

void sg_kept_data_drop_held(sg_kept_data *kept)
{
    pthread_mutex_lock(&kept->lock);
    for (size_t i = kept->count; i-- > 0;)
        if (kept->items[i].is_held)
            drop_at(kept, i);
    pthread_mutex_unlock(&kept->lock);
}

bool sg_kept_data_expire(sg_kept_data *kept, uint64_t now_ms, uint64_t keep_ms)
{
    pthread_mutex_lock(&kept->lock);
    size_t n_before = kept->count;
    for (size_t i = kept->count; i-- > 0;) {
        sg_loaded_data *data = &kept->items[i];
        data->since_ms = data->since_ms ? data->since_ms : now_ms;
        if (now_ms - data->since_ms >= keep_ms)
            drop_at(kept, i);
    }
    bool has_dropped = kept->count < n_before;
    pthread_mutex_unlock(&kept->lock);
    return has_dropped;
}

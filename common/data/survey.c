/* The profile of a whole table, for a process that does not train on it. */
#include <pthread.h>

#include "common/base/parallel.h"
#include "common/data/tally.h"

typedef struct {
    const sg_shard_list *shards;
    sg_profile *profile;
    pthread_mutex_t merging;
} survey;

static sg_status add_shard(void *context, size_t index, int thread, sg_error *err)
{
    survey *s = context;
    sg_rows *rows;
    sg_profile *own;
    (void)thread;
    SG_TRY(sg_profile_new(&own, err));
    sg_status rc = sg_rows_load(s->shards->items[index], NULL, NULL, &rows, err);
    if (rc == SG_OK)
        rc = sg_profile_add(own, rows, (uint32_t)index, err);
    sg_rows_free(rows);
    pthread_mutex_lock(&s->merging);
    rc = sg_profile_absorb(s->profile, own, rc, err);
    pthread_mutex_unlock(&s->merging);
    return rc;
}

sg_status sg_profile_table(const sg_table *table, int n_threads, sg_profile **out, sg_error *err)
{
    sg_shard_list shards = {0};
    SG_TRY(sg_profile_new(out, err));
    survey s = {&shards, *out, PTHREAD_MUTEX_INITIALIZER};
    sg_status rc = sg_table_split(table, NULL, n_threads, &shards, err);
    if (rc == SG_OK)
        rc = sg_parallel_for((sg_team){n_threads}, shards.count, add_shard, &s, err);
    sg_shard_list_release(&shards);
    if (rc != SG_OK) {
        sg_profile_free(*out);
        *out = NULL;
    }
    return rc;
}

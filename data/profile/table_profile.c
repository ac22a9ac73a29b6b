/* The profile of a whole table, for a process that does not train on it. */
#include <pthread.h>

#include "common/base/parallel.h"
#include "data/profile/builder.h"

typedef struct {
    const sg_shard_list *shards;
    sg_profile *profile;
    sg_schema *guide;
    sg_text_request request;
    pthread_mutex_t merging;
} survey;

/* Nothing leaves the process, so the texts that are at hand are taken at once, which spares most tables a
 * pass. */
static sg_status add_shard(void *context, size_t index, int thread, sg_error *err)
{
    survey *s = context;
    sg_rows *rows;
    sg_profile *own;
    SG_SCOPED(sg_buf) texts = {0};
    (void)thread;
    SG_TRY(sg_profile_new(&own, err));
    bool only_texts = s->request.hashes.count;
    sg_status rc = sg_rows_load_guided(s->shards->items[index], s->guide, NULL, &rows, err);
    if (rc == SG_OK && !only_texts && (rc = sg_profile_add(own, rows, (uint32_t)index, err)) == SG_OK)
        sg_rows_drop_ids(rows);
    if (rc == SG_OK)
        rc = sg_rows_write_texts(rows, (uint32_t)index, only_texts ? &s->request : NULL, &texts, err);
    sg_rows_free(rows);
    pthread_mutex_lock(&s->merging);
    rc = sg_profile_absorb(s->profile, own, rc, err);
    if (rc == SG_OK)
        rc = sg_profile_merge_texts(s->profile, sg_buf_bytes(&texts), err);
    pthread_mutex_unlock(&s->merging);
    return rc;
}

static sg_status run_passes(survey *s, sg_team team, sg_buf *request, sg_error *err)
{
    SG_TRY(sg_profile_new(&s->profile, err));
    SG_TRY(sg_parallel_for(team, s->shards->count, add_shard, s, err));
    SG_TRY(sg_profile_make_guide(s->profile, &s->guide, err));
    if (s->guide) {
        sg_profile_free(s->profile);
        SG_TRY(sg_profile_new(&s->profile, err));
        SG_TRY(sg_parallel_for(team, s->shards->count, add_shard, s, err));
    }
    SG_TRY(sg_profile_request_texts(s->profile, NULL, 0, request, err));
    sg_cursor in = sg_cursor_of(sg_buf_bytes(request));
    SG_TRY(sg_text_request_read(&s->request, &in, err));
    return request->size ? sg_parallel_for(team, s->shards->count, add_shard, s, err) : SG_OK;
}

sg_status sg_profile_table(const sg_table *table, int n_threads, sg_profile **out, sg_error *err)
{
    SG_SCOPED(sg_shard_list) shards = {0};
    SG_SCOPED(sg_buf) request = {0};
    survey s = {&shards, .merging = PTHREAD_MUTEX_INITIALIZER};
    sg_status rc = sg_table_split(table, NULL, n_threads, &shards, err);
    if (rc == SG_OK)
        rc = run_passes(&s, (sg_team){n_threads}, &request, err);
    sg_text_request_release(&s.request);
    sg_schema_free(s.guide);
    *out = s.profile;
    return SG_KEEP_IF_OK(rc, out, sg_profile_free);
}

/* Threads take turns to fetch the next run of rows, then parse and visit theirs at once, then emit in the
 * order in which they fetched. Each holds one run at a time, which bounds the memory. */
#include "data/shards/parallel_scan.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/base/system.h"
#include "data/formats/format.h"
#include "data/io/object_input.h"
#include "data/rows/check_set.h"
#include "data/rows/column_roles.h"
#include "data/rows/rows.h"
#include "data/schema/unseen_categories.h"

enum { MAX_RUN_ROWS = 1 << 14, RUNS_PER_THREAD = 4, BLOCK_RUN_BYTES = 1 << 20, MAX_LENT_VALUES = 1 << 21 };

/* What is gathered over all files. */
typedef struct {
    sg_unseen unseen;
    sg_set_check check;
} findings;

typedef struct {
    const sg_scan *scan;
    const sg_binding *binding;
    const sg_binding *by_query; /* NULL if queries are not read. */
    sg_reader *reader;          /* NULL for arrays. */
    sg_range_list blocks;       /* Of a format that cuts its own runs. */
    size_t run_rows, next_row;
    pthread_mutex_t fetching, emitting;
    pthread_cond_t turn_changed;
    uint64_t n_fetched, n_emitted;
    atomic_bool stopped;
    findings *found;
    sg_status status;
    sg_error *err;
} pass;

typedef struct {
    uint64_t turn;
    sg_range range;
    sg_record_block block;
    sg_buf out, unseen, description;
    uint64_t n_rows;
    float *values; /* For one run after another: fresh memory costs a fault for each page. */
    sg_status status;
    sg_error error;
} run;

static bool fetch(pass *p, run *r)
{
    pthread_mutex_lock(&p->fetching);
    bool found = !atomic_load(&p->stopped);
    r->status = SG_OK;
    if (found && p->binding->source->format->cut) {
        if ((found = p->n_fetched < p->blocks.count))
            r->range = p->blocks.items[p->n_fetched];
    } else if (found && p->reader) {
        r->status = sg_reader_next(p->reader, SG_BLOCK_BYTES, &r->block, &r->error);
        r->range = (sg_range){.first_line = r->block.first_line, .max_rows = r->block.n_lines};
        found = r->status != SG_OK || r->block.bytes.size;
    } else if (found) {
        size_t begin = p->next_row, count = SG_MIN(p->run_rows, p->binding->source->arrays.n_rows - begin);
        if (p->by_query)
            count = sg_next_query_start(p->by_query, begin + count) - begin;
        r->range = (sg_range){begin, begin + count, begin, begin, count};
        p->next_row += count;
        found = count;
    }
    if (!found || r->status != SG_OK)
        atomic_store(&p->stopped, true);
    if (found)
        r->turn = p->n_fetched++;
    pthread_mutex_unlock(&p->fetching);
    return found;
}

static sg_status visit(const pass *p, run *r, int thread)
{
    const sg_format *format = p->binding->source->format;
    sg_rows rows = {0};
    sg_rows_init(&rows, p->binding, &r->range);
    rows.lent_values = r->values;
    sg_status rc = SG_OK;
    if (format->read)
        rc = format->read(&rows, &r->range, &r->error);
    else if (p->reader)
        format->parse(&rows, sg_record_block_text(&r->block), r->block.first_line, r->block.first_row);
    else
        format->load(&rows, r->range.begin, r->range.end);
    if (rc == SG_OK)
        rc = sg_rows_finish(&rows, &r->error);
    for (size_t i = 0; i < rows.n_pieces && rc == SG_OK; i++) {
        sg_scan_batch batch = {&rows.pieces[i].chunk, rows.pieces[i].carried.data, thread};
        rc = p->scan->visit(p->scan->context, &batch, &r->out, &r->error);
    }
    r->n_rows = rows.n_rows;
    sg_rows_list_unseen(&rows, &r->unseen);
    if (rc == SG_OK && p->scan->labels)
        sg_set_check_describe(&rows, &r->description);
    r->out.failed |= r->unseen.failed || r->description.failed;
    sg_rows_release(&rows);
    return rc == SG_OK ? sg_buf_status(&r->out, &r->error) : rc;
}

static void emit(pass *p, run *r)
{
    pthread_mutex_lock(&p->emitting);
    while (p->n_emitted != r->turn)
        pthread_cond_wait(&p->turn_changed, &p->emitting);
    if (p->status == SG_OK && r->status == SG_OK && p->scan->emit && r->out.size)
        r->status = p->scan->emit(p->scan->context, sg_buf_bytes(&r->out), &r->error);
    if (p->status == SG_OK && r->status == SG_OK)
        r->status = sg_unseen_merge(&p->found->unseen, p->scan->schema, sg_buf_bytes(&r->unseen), r->n_rows,
                                    &r->error);
    if (p->status == SG_OK && r->status == SG_OK)
        r->status = sg_set_check_add(&p->found->check, sg_buf_bytes(&r->description), &r->error);
    if (p->status == SG_OK && r->status != SG_OK) {
        p->status = sg_fail(p->err, r->status, "%s", r->error.message);
        atomic_store(&p->stopped, true);
    }
    r->out.size = r->unseen.size = r->description.size = 0;
    p->n_emitted++;
    pthread_cond_broadcast(&p->turn_changed);
    pthread_mutex_unlock(&p->emitting);
}

static sg_status work(void *context, size_t index, int thread, sg_error *err)
{
    (void)index, (void)err;
    pass *p = context;
    run r = {0};
    SG_SCOPED(sg_pool) pool = {0};
    size_t n_values = p->run_rows * p->binding->n_stored;
    if (!p->reader && !p->by_query && !p->binding->source->format->cut &&
        p->binding->source->arrays.n_rows > p->run_rows && n_values <= MAX_LENT_VALUES)
        SG_POOL_NEW(&pool, r.values, n_values);
    while (fetch(p, &r)) {
        if (r.status == SG_OK)
            r.status = visit(p, &r, thread);
        emit(p, &r);
    }
    sg_buf_release(&r.block.bytes);
    sg_buf_release(&r.out);
    sg_buf_release(&r.unseen);
    sg_buf_release(&r.description);
    return SG_OK;
}

/* Of a table in memory. What has to be converted should stay in the cache until it is visited. */
static size_t rows_in_a_run(size_t n_rows, const sg_binding *binding, int n_threads)
{
    size_t even = SG_CEIL_DIV(n_rows, (size_t)SG_MAX(n_threads, 1) * RUNS_PER_THREAD);
    size_t cached = BLOCK_RUN_BYTES / (binding->n_stored * sizeof(float) + 1);
    size_t most = SG_MIN(SG_MIN(even, cached), (size_t)MAX_RUN_ROWS);
    return SG_MAX(most / SG_SCAN_MIN_RUN_ROWS, 1) * SG_SCAN_MIN_RUN_ROWS; /* Prediction takes such blocks. */
}

static sg_status scan_source(const sg_source *source, sg_reader *reader, const sg_scan *scan, findings *found,
                             sg_error *err)
{
    sg_binding binding, by_query = {0};
    pass p = {scan,
              &binding,
              NULL,
              reader,
              .fetching = PTHREAD_MUTEX_INITIALIZER,
              .emitting = PTHREAD_MUTEX_INITIALIZER,
              .turn_changed = PTHREAD_COND_INITIALIZER,
              .found = found,
              .err = err};
    p.status = sg_bind(&binding, source, scan->schema, scan->labels, scan->labels ? NULL : &scan->carry, err);
    size_t n_rows = source->arrays.n_rows;
    p.run_rows = scan->run_rows ? scan->run_rows : rows_in_a_run(n_rows, &binding, scan->n_threads);
    if (p.status == SG_OK && binding.query != SG_NO_COLUMN)
        p.status = sg_bind_queries(&by_query, source, scan->schema, &p.by_query, err);
    if (reader)
        reader->by_query = p.by_query;
    if (p.status == SG_OK && source->format->cut)
        p.status = source->format->cut(source, p.by_query ? UINT64_MAX : BLOCK_RUN_BYTES, &p.blocks, err);
    if (p.status == SG_OK && binding.n_lacking && reader)
        sg_log(SG_LOG_WARNING, "no record of %s has %zu of the model's features; they count as missing",
               source->name, binding.n_lacking);
    bool is_short = reader ? reader->ended && !source->stream : n_rows <= p.run_rows;
    int n_threads = is_short ? 1 : SG_MAX(scan->n_threads, 1);
    if (!reader && !is_short) /* A thread that would find no run need not wake. */
        n_threads = (int)SG_MIN((size_t)n_threads, SG_CEIL_DIV(n_rows, p.run_rows));
    sg_status rc =
        p.status == SG_OK ? sg_parallel_for((sg_team){n_threads}, (size_t)n_threads, work, &p, err) : SG_OK;
    sg_binding_release(&binding);
    sg_binding_release(&by_query);
    free(p.blocks.items);
    return rc == SG_OK ? p.status : rc;
}

int sg_scan_thread_count(const sg_table *table, int wanted)
{
    const sg_source *arrays = sg_table_arrays(table);
    return arrays && arrays->arrays.n_rows <= SG_SCAN_MIN_RUN_ROWS ? 1 : sg_thread_count(wanted);
}

static sg_status scan_sources(const sg_table *table, const sg_scan *scan, findings *found, sg_error *err)
{
    if (sg_table_arrays(table))
        return scan_source(sg_table_arrays(table), NULL, scan, found, err);
    const sg_text_list *paths = sg_table_paths(table);
    bool all_empty = true;
    sg_source *first = NULL, *ahead[SG_PREFETCH_DISTANCE] = {0};
    sg_status rc = SG_OK;
    for (size_t i = 0, next = 1; rc == SG_OK && i < paths->count; i++) {
        sg_source *source = ahead[i % SG_COUNT(ahead)];
        ahead[i % SG_COUNT(ahead)] = NULL;
        for (; next < SG_MIN(i + SG_COUNT(ahead), paths->count); next++) {
            sg_source **slot = &ahead[next % SG_COUNT(ahead)];
            if (sg_is_object_url(paths->items[next]) &&
                sg_table_locate_file(table, next, slot, NULL) == SG_OK)
                sg_prefetch_start(*slot, SG_WHOLE_FILE);
        }
        sg_reader reader;
        if (!source && (rc = sg_table_locate_file(table, i, &source, err)) != SG_OK)
            break;
        rc = sg_reader_probe(&reader, source, scan->schema, first, err);
        all_empty &= !source->layout.n_columns;
        if (rc == SG_OK && all_empty && i + 1 == paths->count)
            rc = sg_fail(err, SG_EINVAL, "%s is empty", source->name);
        if (rc == SG_OK)
            rc = scan_source(source, &reader, scan, found, err);
        sg_reader_close(&reader);
        if (first)
            sg_source_release(source);
        else
            first = source;
    }
    for (size_t i = 0; i < SG_COUNT(ahead); i++)
        sg_source_release(ahead[i]);
    sg_source_release(first);
    return rc;
}

sg_status sg_table_scan(const sg_table *table, const sg_scan *scan, sg_error *err)
{
    findings found = {.check.queries_may_recur = scan->queries_may_recur};
    SG_SCOPED(sg_buf) warning = {0};
    sg_status rc = scan_sources(table, scan, &found, err);
    if (rc == SG_OK)
        sg_unseen_describe(&found.unseen, scan->schema, "the data", &warning);
    if (warning.size)
        sg_log(SG_LOG_WARNING, "%s", (const char *)warning.data);
    sg_unseen_release(&found.unseen);
    sg_set_check_release(&found.check);
    return rc;
}

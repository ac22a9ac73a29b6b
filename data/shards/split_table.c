/* Cuts a table into shards. The cuts depend on the data alone, so a resumed job finds the same ones. */
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "data/formats/format.h"
#include "data/io/object_input.h"
#include "data/rows/column_roles.h"
#include "data/shards/planned_cuts.h"
#include "data/shards/shard_internal.h"

enum {
    FEW_SHARDS = 6, /* Even a small table gives each of a few workers something. */
    MANY_SHARDS = 64,
    MANY_FROM_BYTES = 1 << 20, /* More than a few shards are no smaller than this. */
    MIN_FILE_SHARD_BYTES = 256,
    MAX_FILE_SHARD_BYTES = 16 << 20,
    /* Threads take turns to unpack a file that is cut. So of a few such files each is better left whole. */
    FEW_PACKED_FILES = 4,
    MIN_CUT_PACKED_BYTES = 1 << 20,
    MAX_UNPACKED_SHARD_BYTES = 8 << 20,
    MIN_PLANNED_FILE_BYTES = SG_BLOCK_BYTES, /* Probing reads much of a smaller one. */
    MIN_SHARED_FILE_BYTES = 8 << 20,         /* Threads share the reading of a larger one. */
    MIN_ARRAY_SHARD_ROWS = 16,
    MAX_ARRAY_SHARD_BYTES = 32 << 20,
};

static sg_status split_arrays(sg_source *source, const sg_schema *schema, sg_shard_list *shards,
                              sg_error *err)
{
    SG_SCOPED(sg_binding) binding = {0};
    const sg_binding *by_query;
    SG_TRY(sg_bind_queries(&binding, source, schema, &by_query, err));
    size_t n_rows = source->arrays.n_rows;
    uint64_t n_shards = SG_MAX(SG_CEIL_DIV(n_rows, SG_CHUNK_MAX_ROWS),
                               SG_CEIL_DIV(source->format->size(source, 0, n_rows), MAX_ARRAY_SHARD_BYTES));
    n_shards = SG_MAX(SG_ROUND_UP(n_shards, 2), (uint64_t)FEW_SHARDS);
    n_shards = SG_MAX(SG_MIN(n_shards, n_rows / MIN_ARRAY_SHARD_ROWS), 1U);
    for (uint64_t begin = 0, end; n_shards && (begin < n_rows || !n_rows); n_shards--, begin = end) {
        end = begin + SG_CEIL_DIV(n_rows - begin, n_shards);
        if (by_query)
            end = sg_next_query_start(by_query, end);
        sg_range range = {begin, end, .first_line = begin, .first_row = begin, .max_rows = end - begin};
        SG_TRY(sg_shard_list_add(shards, source, &range, err));
    }
    return SG_OK;
}

typedef struct {
    sg_source *source;
    const sg_binding *by_query;
    bool has_queries;
    sg_shard_list shards;
    sg_range_list unpacked; /* If the one shard is a packed file that is to be cut: its ranges. */
    sg_cut_plan plan;       /* If other processes or threads are to read it. */
} file;

static sg_status cut_records(sg_reader *reader, file *f, uint64_t shard_bytes, sg_error *err)
{
    uint64_t at = f->source->layout.data_start, n_left = sg_n_cuts(f->source, shard_bytes);
    sg_record_block block = {0};
    sg_status rc = SG_OK;
    for (; n_left && rc == SG_OK; n_left--) {
        sg_range range = {at, at, reader->line, reader->row, .checked = true};
        rc = sg_measure_records(reader, f->by_query, &block, sg_next_cut(f->source, at, n_left), &range, err);
        if (rc == SG_OK && (range.end > at || !f->shards.count))
            rc = sg_shard_list_add(&f->shards, f->source, &range, err);
        at = range.end;
    }
    sg_buf_release(&block.bytes);
    return rc;
}

/* A query may lie in two blocks, but not in two files. */
static sg_status cut_blocks(file *f, uint64_t shard_bytes, sg_error *err)
{
    sg_range_list ranges = {0};
    sg_status rc = f->source->format->cut(f->source, f->by_query ? UINT64_MAX : shard_bytes, &ranges, err);
    for (size_t i = 0; i < ranges.count && rc == SG_OK; i++) {
        sg_range range = ranges.items[i];
        rc = sg_input_checksum(f->source, &range, &range.crc, err);
        range.checked = true;
        if (rc == SG_OK)
            rc = sg_shard_list_add(&f->shards, f->source, &range, err);
    }
    free(ranges.items);
    return rc;
}

/* One pass gives the ranges of the unpacked bytes, and the CRC of the stored ones. */
static sg_status cut_packed(sg_reader *reader, file *f, uint64_t shard_bytes, uint32_t *crc, sg_error *err)
{
    sg_record_block block = {0};
    sg_range_list *ranges = &f->unpacked;
    sg_status rc = SG_OK;
    for (uint64_t at = f->source->layout.data_start; rc == SG_OK;) {
        sg_range range = {at, at, reader->line, reader->row, .checked = true};
        rc = sg_measure_records(reader, f->by_query, &block,
                                at + SG_MIN(2 * shard_bytes, MAX_UNPACKED_SHARD_BYTES), &range, err);
        if (rc != SG_OK || range.end == at)
            break;
        if (SG_GROW(ranges->items, ranges->capacity, ranges->count + 1))
            ranges->items[ranges->count++] = range;
        else
            rc = sg_fail_memory(err);
        at = range.end;
    }
    sg_buf_release(&block.bytes);
    *crc = sg_input_crc(reader->input);
    return rc;
}

typedef struct {
    file *files;
    size_t first; /* The files before it are cut already. */
    const sg_schema *schema;
    uint64_t shard_bytes, cut_packed_from;
    const sg_file_readers *others; /* Or NULL. */
    uint64_t planned_from;         /* The size of the least file that gets a plan. */
    sg_source *_Atomic first_cut;
    size_t n_files, n_ahead; /* How far beyond a file lies the one to prefetch. */
} cutting;

/* The reader is at the first record. */
static sg_status cut_probed(sg_reader *reader, file *f, const cutting *all, sg_error *err)
{
    sg_source *source = f->source;
    if (source->format->cut)
        return cut_blocks(f, all->shard_bytes, err);
    if (source->layout.packed) {
        sg_range range = {0, source->size, source->layout.first_line};
        SG_TRY(source->size >= all->cut_packed_from ? cut_packed(reader, f, all->shard_bytes, &range.crc, err)
                                                    : sg_input_checksum(source, &range, &range.crc, err));
        range.checked = true;
        return sg_shard_list_add(&f->shards, source, &range, err);
    }
    if (!reader->ended || source->size > all->shard_bytes) { /* Afresh: the head may be many shards long. */
        sg_reader_close(reader);
        SG_TRY(sg_reader_open(reader, source, SG_WHOLE_FILE, err));
    }
    return cut_records(reader, f, all->shard_bytes, err);
}

static void prefetch_file(const cutting *all, size_t index)
{
    if (index < all->n_files && all->files[index].source->object)
        sg_prefetch_start(all->files[index].source, SG_WHOLE_FILE);
}

static sg_status cut_file(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    cutting *all = context;
    file *f = &all->files[all->first + index];
    prefetch_file(all, all->first + index + all->n_ahead);
    sg_source *like = all->first ? all->files->source : NULL;
    sg_reader reader;
    SG_SCOPED(sg_binding) binding = {0};
    sg_status rc = sg_reader_probe(&reader, f->source, all->schema, like, err);
    if (rc == SG_OK) /* This also refuses a mistyped column before the long read. */
        rc = sg_bind_queries(&binding, f->source, all->schema, &f->by_query, err);
    bool is_unpacked_here = f->source->layout.packed && f->source->size >= all->cut_packed_from;
    if (rc == SG_OK && !f->by_query && !is_unpacked_here && f->source->size >= all->planned_from)
        rc = sg_plan_cuts(f->source, all->shard_bytes, &f->plan, err);
    if (rc == SG_OK && !f->plan.count)
        rc = cut_probed(&reader, f, all, err);
    sg_reader_close(&reader);
    f->has_queries = f->by_query;
    sg_source *first = NULL;
    if (rc == SG_OK && f->source->names.count &&
        !atomic_compare_exchange_strong(&all->first_cut, &first, f->source))
        sg_source_share_names(f->source, first);
    return rc;
}

static sg_status follow_plan(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const cutting *all = context;
    file *f = &all->files[index];
    if (!f->plan.count)
        return SG_OK;
    SG_TRY(sg_follow_cut_plan(f->source, &f->plan, &f->shards, err));
    if (f->shards.count)
        return SG_OK;
    sg_reader unopened = {0};
    sg_status rc = cut_probed(&unopened, f, all, err);
    sg_reader_close(&unopened);
    return rc;
}

static sg_status measure_if_unmeasured(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread, (void)err;
    file *f = context;
    if (!f->plan.items[index].is_measured)
        sg_measure_range(f->source, &f->plan.items[index]);
    return SG_OK;
}

static sg_status ask_others(const cutting *all, size_t n_files, sg_error *err)
{
    size_t n = 0;
    for (const file *f = all->files; f < all->files + n_files; f++)
        n += f->plan.count;
    sg_buf *requests = calloc(2 * n + 1, sizeof *requests), *next = requests;
    if (!requests)
        return sg_fail_memory(err);
    for (const file *f = all->files; f < all->files + n_files; f++)
        for (size_t i = 0; i < f->plan.count; i++)
            sg_write_measure_request(f->source, &f->plan.items[i], next++);
    sg_status rc = n ? all->others->measure(all->others->context, requests, n, next, err) : SG_OK;
    for (const file *f = all->files; f < all->files + n_files; f++)
        for (size_t i = 0; i < f->plan.count; i++)
            sg_read_measure_answer(sg_buf_bytes(next++), &f->plan.items[i]);
    for (size_t i = 0; i < 2 * n; i++)
        sg_buf_release(&requests[i]);
    free(requests);
    return rc;
}

static uint64_t shard_bytes_for(uint64_t total)
{
    uint64_t n_shards = SG_MAX(SG_MIN(total / MANY_FROM_BYTES, (uint64_t)MANY_SHARDS), (uint64_t)FEW_SHARDS);
    return SG_MAX(SG_MIN(SG_CEIL_DIV(total, n_shards), (uint64_t)MAX_FILE_SHARD_BYTES),
                  (uint64_t)MIN_FILE_SHARD_BYTES);
}

/* The others take a hint from the first file, if it is small enough to wait for. */
static sg_status cut_files(cutting *all, size_t n_files, int n_threads, sg_error *err)
{
    all->n_files = n_files;
    all->n_ahead = (size_t)n_threads + SG_PREFETCH_DISTANCE;
    for (size_t i = 1; i < all->n_ahead; i++)
        prefetch_file(all, i);
    if (all->files->source->size <= MANY_FROM_BYTES) {
        SG_TRY(cut_file(all, 0, 0, err));
        all->first = 1;
    }
    SG_TRY(sg_parallel_for((sg_team){n_threads}, n_files - all->first, cut_file, all, err));
    for (size_t i = 0; i < n_files; i++) /* One may have started too late. */
        sg_prefetch_drop(all->files[i].source);
    if (all->others)
        SG_TRY(ask_others(all, n_files, err));
    for (file *f = all->files; f < all->files + n_files; f++)
        if (f->plan.count > 1)
            SG_TRY(sg_parallel_for((sg_team){n_threads}, f->plan.count, measure_if_unmeasured, f, err));
    return sg_parallel_for((sg_team){n_threads}, n_files, follow_plan, all, err);
}

/* A file of one day may not show what the others do. */
static void share_date_order(file *files, size_t n_files)
{
    unsigned orders = 0;
    for (size_t i = 0; i < n_files; i++)
        orders |= 1U << files[i].source->layout.date_order;
    orders &= ~(1U << SG_ORDER_UNKNOWN);
    for (size_t i = 0; __builtin_popcount(orders) == 1 && i < n_files; i++)
        files[i].source->layout.date_order = (uint64_t)__builtin_ctz(orders);
}

/* Empty files, which failed jobs and sparse partitions leave, give no shard unless nothing else does. */
static sg_status gather_shards(file *files, size_t n_files, sg_shard_list *shards, sg_error *err)
{
    const sg_source *first = NULL;
    for (size_t i = 0; i < n_files; i++) {
        const sg_source *source = files[i].source;
        if (!source->layout.n_columns && !source->layout.sides && (first || i + 1 < n_files))
            continue;
        first = first ? first : source;
        if (source->format->sparse != first->format->sparse)
            return sg_fail(err, SG_EINVAL,
                           "%s is %s and %s is %s, but sparse and dense files cannot be mixed", first->name,
                           first->format->name, source->name, source->format->name);
        for (size_t j = 0; j < files[i].unpacked.count; j++) {
            sg_range *range = &files[i].unpacked.items[j];
            range->packed_file = j ? range[-1].packed_file : sg_shard_fingerprint(files[i].shards.items[0]);
            SG_TRY(sg_shard_list_add(shards, files[i].source, range, err));
        }
        for (size_t j = 0; !files[i].unpacked.count && j < files[i].shards.count; j++)
            SG_TRY(sg_shard_list_add(shards, files[i].source, &files[i].shards.items[j]->range, err));
    }
    return SG_OK;
}

static sg_status split(const sg_table *table, const sg_schema *schema, int n_threads, bool by_file,
                       const sg_file_readers *others, sg_shard_list *shards, sg_error *err)
{
    if (sg_table_arrays(table))
        return split_arrays(sg_table_arrays(table), schema, shards, err);
    const sg_text_list *paths = sg_table_paths(table);
    file *files = calloc(paths->count, sizeof *files);
    if (!files)
        return sg_fail_memory(err);
    sg_status rc = SG_OK;
    uint64_t total = 0;
    for (size_t i = 0; i < paths->count; i++) {
        SG_TRY_DONE(sg_table_locate_file(table, i, &files[i].source, err));
        if (files[i].source->stream)
            SG_TRY_DONE(sg_source_spool(files[i].source, err));
        total += files[i].source->size;
    }
    cutting all = {files,
                   0,
                   schema,
                   shard_bytes_for(total),
                   by_file ? UINT64_MAX : SG_MAX(total / FEW_PACKED_FILES + 1, MIN_CUT_PACKED_BYTES),
                   others && total >= others->least_bytes ? others : NULL};
    /* A file that is no more than a thread's share is best read by one thread, from start to end. */
    all.planned_from = all.others ? MIN_PLANNED_FILE_BYTES
                                  : SG_MAX(total / (uint64_t)SG_MAX(n_threads, 1) + 1, MIN_SHARED_FILE_BYTES);
    SG_TRY_DONE(cut_files(&all, paths->count, SG_MAX(n_threads, 1), err));
    share_date_order(files, paths->count);
    size_t n_before = shards->count;
    SG_TRY_DONE(gather_shards(files, paths->count, shards, err));
    if (shards->count == n_before)
        SG_DONE(sg_fail(err, SG_EINVAL, "%s is empty", files[0].source->name));
    for (size_t i = 0; i < paths->count; i++)
        by_file |= files[i].has_queries; /* A query that goes on in the next file is an error. */
    if (!by_file)
        SG_TRY_DONE(sg_bundle_small_files(shards, n_before, all.shard_bytes, err));
done:
    for (size_t i = 0; i < paths->count; i++) {
        sg_shard_list_release(&files[i].shards);
        free(files[i].unpacked.items);
        free(files[i].plan.items);
        sg_source_release(files[i].source);
    }
    free(files);
    return rc;
}

sg_status sg_table_split(const sg_table *table, const sg_schema *schema, int n_threads, sg_shard_list *shards,
                         sg_error *err)
{
    return split(table, schema, n_threads, false, NULL, shards, err);
}

sg_status sg_table_split_with(const sg_table *table, const sg_schema *schema, int n_threads,
                              const sg_file_readers *others, sg_shard_list *shards, sg_error *err)
{
    return split(table, schema, n_threads, false, others, shards, err);
}

sg_status sg_table_split_by_file(const sg_table *table, const sg_schema *schema, int n_threads,
                                 sg_shard_list *shards, sg_error *err)
{
    return split(table, schema, n_threads, true, NULL, shards, err);
}

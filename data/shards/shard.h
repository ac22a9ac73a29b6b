/* Shards, the unit of work, and the rows that a worker loads from one. */
#ifndef SG_DATA_SHARDS_SHARD_H
#define SG_DATA_SHARDS_SHARD_H

#include <stdatomic.h>

#include "data/rows/chunk.h"
#include "data/schema/schema.h"
#include "data/table.h"

/* All that is needed to read one run of rows: a range of a file with its dialect and the data options,
 * a bundle of small files, or a slice of arrays in this process. A table's shards, in order, are its rows in
 * order. */
typedef struct sg_shard sg_shard;

typedef struct {
    sg_shard **items;
    size_t count, capacity;
} sg_shard_list;

/* Appends the table's shards, at least one, to *shards, which starts as {0}. They do not depend on n_threads.
 * Files are read through once, for fingerprints and safe cuts. Shards of files outlive their table; those of
 * arrays do not. `schema` may be NULL; it helps to find the header. */
SG_NODISCARD sg_status sg_table_split(const sg_table *table, const sg_schema *schema, int n_threads,
                                      sg_shard_list *shards, sg_error *err);
/* Other processes, which may see the same files. */
typedef struct {
    /* Has them run sg_answer_measure_request on the requests. An answer may be left empty. */
    sg_status (*measure)(void *context, const sg_buf *requests, size_t n, sg_buf *answers, sg_error *err);
    void *context;
    uint64_t least_bytes; /* A smaller table is not worth asking for. */
} sg_file_readers;

/* The same shards, but `others`, unless it is NULL, read what they can of the files in its place. */
SG_NODISCARD sg_status sg_table_split_with(const sg_table *table, const sg_schema *schema, int n_threads,
                                           const sg_file_readers *others, sg_shard_list *shards,
                                           sg_error *err);
/* Appends the path that the request names, and a NUL. */
SG_NODISCARD sg_status sg_measure_request_path(sg_bytes request, sg_buf *out, sg_error *err);
/* Fails unless this process sees the very file that the asker does. */
SG_NODISCARD sg_status sg_answer_measure_request(sg_bytes request, sg_buf *answer, sg_error *err);
/* As sg_table_split, but it bundles no files and cuts no compressed one. A job knows a worker's own data by
 * these. */
SG_NODISCARD sg_status sg_table_split_by_file(const sg_table *table, const sg_schema *schema, int n_threads,
                                              sg_shard_list *shards, sg_error *err);
void sg_shard_list_release(sg_shard_list *shards); /* Frees the items too. */
void sg_shard_free(sg_shard *shard);               /* Accepts NULL. */

/* A description, without the rows, for another process or the store. Decoding checks it. */
void sg_shard_encode(const sg_shard *shard, sg_buf *out);
SG_NODISCARD sg_status sg_shard_decode(sg_bytes encoded, sg_shard **out, sg_error *err);

/* The shards of a bundle's files, and NULL after the last. Any other shard is its own only part. */
const sg_shard *sg_shard_part(const sg_shard *shard, size_t index);
/* False for the shards of a compressed file after its first. All have the fingerprint of the whole file,
 * which counts once in a job's. So do those of a bundle's parts, and a job is the same however it is split.
 */
bool sg_shard_starts_contents(const sg_shard *shard);

/* Of the first part. Absolute, with links resolved, or an s3:// URL. NULL for arrays and the standard input,
 * which others must have shipped. */
const char *sg_shard_path(const sg_shard *shard);
uint64_t sg_shard_size(const sg_shard *shard); /* In bytes, as stored; a measure of the work in it. */
/* Of the contents and of how they are read, not of the path. Free for a file; reads the slice of an array. */
uint64_t sg_shard_fingerprint(const sg_shard *shard);
/* A view of its data options, less those that only give a name to an array, such as the weights. */
sg_data_options sg_shard_options(const sg_shard *shard);
uint64_t sg_shard_most_rows(const sg_shard *shard);    /* 0 if that is not known before it is read. */
uint64_t sg_shard_memory_bytes(const sg_shard *shard); /* An estimate of what its loaded rows take. */
/* An estimate of what a worker takes to know of it, loaded or not. */
uint64_t sg_shard_description_bytes(const sg_shard *shard);
size_t sg_shard_n_columns(const sg_shard *shard);
/* Frees a decoded shard's column names if the other has the same, and uses those. */
void sg_shard_share_names(sg_shard *shard, const sg_shard *other);
bool sg_shard_is_sparse(const sg_shard *shard);
bool sg_shard_needs_decoder(const sg_shard *shard); /* Another library reads it, as pyarrow does Parquet. */
/* SG_OK if this process can load it; else says why: no such file, or other contents. Reads the range.
 * sg_rows_load checks the contents too, and gives SG_ECORRUPT if they have changed. */
SG_NODISCARD sg_status sg_shard_check(const sg_shard *shard, sg_error *err);
/* The same, but it does not read the very file that was cut, and of objects it only asks whether the first is
 * there. */
SG_NODISCARD sg_status sg_shard_probe(const sg_shard *shard, sg_error *err);

/* Shipping. Appends the shard's bytes from `offset` on, `limit` at most; fewer means that they have ended. */
SG_NODISCARD sg_status sg_shard_read(const sg_shard *shard, uint64_t offset, size_t limit, sg_buf *out,
                                     sg_error *err);
enum { SG_SHARD_PIECE_BYTES = 4 << 20 }; /* Shards are shipped in these, and uploads are stored in them. */
/* These two are for the process that split the table, and not for a bundle. */
uint64_t sg_shard_shipped_size(const sg_shard *shard);
/* All the bytes, into an empty buffer. SG_ECORRUPT if they are no longer those of its description. */
SG_NODISCARD sg_status sg_shard_read_checked(const sg_shard *shard, sg_buf *out, sg_error *err);
/* Gives a decoded shard all of its bytes, which it checks and then loads from. Empties *bytes in any case. */
SG_NODISCARD sg_status sg_shard_attach(sg_shard *shard, sg_buf *bytes, sg_error *err);

struct sg_distinct;

/* The shard must outlive the rows. `schema` is NULL while it is not decided. `options` may be NULL. */
SG_NODISCARD sg_status sg_rows_load(const sg_shard *shard, const sg_schema *schema,
                                    const sg_load_options *options, sg_rows **out, sg_error *err);
/* The same without a schema, for a profile. `guide` is NULL or as for sg_bind_by_guide. */
SG_NODISCARD sg_status sg_rows_load_guided(const sg_shard *shard, const sg_schema *guide,
                                           const sg_load_options *options, sg_rows **out, sg_error *err);
/* Reads the shard again, for the values that its rows hold only rounded. A row whose bit is set in `left_out`
 * does not count. */
SG_NODISCARD sg_status sg_shard_sample(const sg_shard *shard, const sg_schema *schema, sg_bytes left_out,
                                       const atomic_bool *cancel, struct sg_distinct *distinct,
                                       sg_error *err);
/* For sg_unseen_merge: the categories that the schema lacked, if the rows were loaded with one. */
sg_bytes sg_rows_unseen(const sg_rows *rows);
void sg_rows_free(sg_rows *rows);
/* Expresses the rows in the schema's terms, reading the shard again if it must. Call it once, before any
 * chunk. */
SG_NODISCARD sg_status sg_rows_conform(sg_rows *rows, const sg_schema *schema, sg_error *err);

#endif

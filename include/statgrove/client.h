/* The statistics server's client: accumulators, metrics and parameters in a coordinator, or in this process.
 * Each write counts once, through any resend or restart. A blocking call returns when its effect is durable,
 * and one that is refused changes nothing. One thread at a time for each client. See
 * docs/reference/stats-api.md. */
#ifndef STATGROVE_CLIENT_H
#define STATGROVE_CLIENT_H

#include <statgrove/metrics.h>
#include <statgrove/stats.h>

SG_BEGIN_DECLS

typedef struct sg_client sg_client;

/* Zero is the default of each member. */
typedef struct {
    const char *endpoint; /* tcp://127.0.0.1:7447. For a group, all its coordinators, as "A,B". */
    const char *key_file; /* $SG_KEY_FILE, or else the file in the user's config folder. */
    bool insecure;
    double timeout_s;    /* For each call: 60. Negative is no limit. */
    size_t window;       /* Pushes that are not yet durable: 1024, and at most 4096. */
    size_t window_bytes; /* Their size: 32 MiB. */
} sg_client_options;

/* Returns at once; calls wait for the coordinator, and reconnect to it. `options` may be NULL. */
SG_API SG_NODISCARD sg_status sg_client_open(const sg_client_options *options, sg_client **out,
                                             sg_error *err);
/* Accumulators in this process's memory, with no server and no store. */
SG_API SG_NODISCARD sg_status sg_client_open_local(sg_client **out, sg_error *err);
/* Another client of the same accumulators, for another thread. */
SG_API SG_NODISCARD sg_status sg_client_share(const sg_client *client, sg_client **out, sg_error *err);
/* Does what sg_client_sync does, but does not wait again after a timeout, and fails with SG_ESTALE over stale
 * pushes that no sync has reported. Frees the client. Accepts NULL. */
SG_API sg_status sg_client_close(sg_client *client, sg_error *err);

/* Names are UTF-8, of at most 255 bytes. A NULL container is "". Where a call takes several handles, and in
 * sg_client_delete, a NULL name stands for all in the container, and SG_KIND_ANY for every kind. */
typedef struct {
    sg_kind kind;
    const char *container, *name;
} sg_handle;

enum { SG_DEFAULT_HISTORY = 4, SG_DEFAULT_FRACTION_BITS = 48 };

/* Each kind reads its own members. */
typedef struct {
    int64_t stamp;
    size_t history; /* How many flushed summaries stay readable; 0 is SG_DEFAULT_HISTORY, or what it has. */

    sg_shape gradient_shape, hessian_shape; /* Tensor: [k]; and [k], [k,k] or, for none, {0}. */
    /* Scalar and tensor: 0 sums in float64. Otherwise each term is rounded to a multiple of 2^-fraction_bits
     * and summed in 128 bits, so that no order changes the sums. */
    unsigned fraction_bits;

    double epsilon; /* Quantile: the rank error, as a share of the total weight. */
    size_t num_quantiles;
    bool generate_quantiles;

    const sg_metric *metric; /* Metric: one like those that will be added. */
} sg_accumulator_settings;

/* If it exists already, nothing changes; SG_EINVAL if its settings, other than the stamp, differ. `created`
 * may be NULL. */
SG_API SG_NODISCARD sg_status sg_client_create(sg_client *client, const sg_handle *handle,
                                               const sg_accumulator_settings *settings, bool *created,
                                               sg_error *err);
SG_API SG_NODISCARD sg_status sg_client_is_initialized(sg_client *client, const sg_handle *handle, bool *out,
                                                       sg_error *err);

/* Something for one accumulator or parameter: set the member that suits its kind. */
typedef struct {
    sg_handle handle;
    const sg_stats *stats;
    const sg_sketch *sketch; /* With at most half the accumulator's epsilon, for that to stay small. */
    const sg_metric *metric;
    const sg_tensor *value;
} sg_contents;

typedef struct {
    int64_t stamp;
    const sg_contents *contents;
    size_t n_contents;
    /* The shards of the data that this add covers, rising and below 2^20; or none. If one of them has counted
     * under this stamp already, whoever sent it, the add is dropped. */
    const uint32_t *shards;
    size_t n_shards;
} sg_add;

typedef enum { SG_ADD_APPLIED, SG_ADD_STALE, SG_ADD_REPEATED } sg_add_outcome;

typedef struct {
    sg_add_outcome outcome;
    int64_t stamp; /* The accumulator's. */
} sg_add_result;

/* `results` is NULL or has room for each of the contents. After SG_ETIMEOUT, from this or any other write,
 * the client goes on sending it: do not repeat the call, but use sg_client_sync to learn how it ended. */
SG_API SG_NODISCARD sg_status sg_client_add(sg_client *client, const sg_add *add, sg_add_result *results,
                                            sg_error *err);
/* A pipelined add. It copies the contents, and waits only while the window is full. If it fails, the add is
 * not sent. Later calls of this client see its effect. */
SG_API SG_NODISCARD sg_status sg_client_push(sg_client *client, const sg_add *add, sg_error *err);

/* Counts contents, except for n_failed, which counts calls. */
typedef struct {
    uint64_t n_applied, n_stale, n_repeated, n_failed;
    int64_t stamp; /* If any was stale: the stamp that the last of them met. */
} sg_push_report;

/* Waits until all earlier writes are durable. Reports on the pushes since the last sync, and returns the
 * first error among them. `report` may be NULL. */
SG_API SG_NODISCARD sg_status sg_client_sync(sg_client *client, sg_push_report *report, sg_error *err);
/* Waits likewise, but only shows the report so far: it and its errors are left for the next sync. */
SG_API SG_NODISCARD sg_status sg_client_drain(sg_client *client, sg_push_report *report, sg_error *err);

/* An accumulator or a parameter at some moment. It owns all that it points to. */
typedef struct {
    sg_handle handle;
    sg_accumulator_settings settings;
    int64_t stamp, next_stamp; /* The latter only if is_flushed. */
    uint64_t n_updates, n_slots, memory_bytes;
    sg_tensor shards; /* uint32: those that have counted. */

    sg_stats stats;
    sg_sketch *sketch;
    sg_metric
        *metric; /* For the value of a metric of your own, merge this into one that has its functions. */
    sg_tensor value;

    bool is_flushed, has_boundaries;
    /* Quantile: memory was short for keeping the sketches apart, so the order of adds may have had an effect.
     */
    bool merged_early;
    sg_tensor boundaries;  /* float64: those of the last flush that made any. */
    sg_tensor kept_stamps; /* int64, only in a list: the history, oldest first. */
} sg_summary;

/* In the order of the handles; those of a whole container by name. It is {0} after a failure. */
typedef struct {
    sg_summary *items;
    size_t count;
    bool repeated; /* See sg_flush. */
} sg_summaries;

SG_API void sg_summaries_release(sg_summaries *summaries);

typedef struct {
    int64_t stamp, next_stamp;
    const sg_handle *handles;
    size_t n_handles;
    const sg_contents *params; /* Put under next_stamp, in the same step. */
    size_t n_params;
    /* For a caller that may have died before it saw the reply: if this flush has happened and is still in the
     * history, change nothing, return its summaries and set `repeated`. */
    bool may_repeat;
    bool keeps_boundaries; /* Quantile accumulators keep their old ones. */
} sg_flush;

/* Returns the contents, empties the accumulators and moves their stamps: all of them, or none. `out` may be
 * NULL. It waits for this client's pushes first. It fails if one of them failed, or came too early for this
 * stamp, until sg_client_sync has reported that. */
SG_API SG_NODISCARD sg_status sg_client_flush(sg_client *client, const sg_flush *flush, sg_summaries *out,
                                              sg_error *err);
/* A flush whose parameters may go back to an earlier stamp. */
SG_API SG_NODISCARD sg_status sg_client_flush_and_rewind(sg_client *client, const sg_flush *flush,
                                                         sg_summaries *out, sg_error *err);
/* A flush that fails with SG_ESTALE unless each of its handles has so many updates. Its parameters can then
 * be made from what sg_client_serialize read: no add that came since is lost. */
SG_API SG_NODISCARD sg_status sg_client_flush_if(sg_client *client, const sg_flush *flush,
                                                 const uint64_t *n_updates, sg_summaries *out, sg_error *err);
/* Reads the present contents, all at one moment. */
SG_API SG_NODISCARD sg_status sg_client_serialize(sg_client *client, const sg_handle *handles,
                                                  size_t n_handles, sg_summaries *out, sg_error *err);
/* Replaces the stamp, update count, shards, contents and boundaries of each, with no check of the old stamp.
 */
SG_API SG_NODISCARD sg_status sg_client_deserialize(sg_client *client, const sg_summary *summaries,
                                                    size_t n_summaries, sg_error *err);
/* Reads what the flush of that stamp returned. */
SG_API SG_NODISCARD sg_status sg_client_history(sg_client *client, const sg_handle *handles, size_t n_handles,
                                                int64_t stamp, sg_summaries *out, sg_error *err);

/* The rows of a scalar or tensor accumulator that have one of these partitions and one of these feature ids.
 * NULL is any. The ids may come in any order, and more than once. */
typedef struct {
    const sg_tensor *partition_ids, *feature_ids;
} sg_key_selection;

/* Like sg_client_serialize and sg_client_history, with only those rows. n_slots still counts all. */
SG_API SG_NODISCARD sg_status sg_client_serialize_keys(sg_client *client, const sg_handle *handles,
                                                       size_t n_handles, const sg_key_selection *keys,
                                                       sg_summaries *out, sg_error *err);
SG_API SG_NODISCARD sg_status sg_client_history_keys(sg_client *client, const sg_handle *handles,
                                                     size_t n_handles, int64_t stamp,
                                                     const sg_key_selection *keys, sg_summaries *out,
                                                     sg_error *err);

/* Empties them, and keeps their stamps. */
SG_API SG_NODISCARD sg_status sg_client_reset(sg_client *client, const sg_handle *handles, size_t n_handles,
                                              sg_error *err);
/* *ready if a flush has made boundaries and `stamp` is the current one; otherwise there are none. */
SG_API SG_NODISCARD sg_status sg_client_get_buckets(sg_client *client, const sg_handle *handle, int64_t stamp,
                                                    bool *ready, sg_tensor *boundaries, sg_error *err);
/* Summaries without contents. A NULL `pattern` lists everything. */
SG_API SG_NODISCARD sg_status sg_client_list(sg_client *client, const sg_handle *pattern, sg_summaries *out,
                                             sg_error *err);
/* {SG_KIND_ANY, container} drops a container. `n_deleted` may be NULL. */
SG_API SG_NODISCARD sg_status sg_client_delete(sg_client *client, const sg_handle *handle, size_t *n_deleted,
                                               sg_error *err);

/* Writes that would take the container's entries past `limit_bytes` then fail with SG_ELIMIT. 0 removes the
 * limit; dropping the container does not. */
SG_API SG_NODISCARD sg_status sg_client_limit_memory(sg_client *client, const char *container,
                                                     uint64_t limit_bytes, sg_error *err);

typedef struct {
    uint64_t n_entries, memory_bytes, limit_bytes;
} sg_container_usage;

SG_API SG_NODISCARD sg_status sg_client_usage(sg_client *client, const char *container,
                                              sg_container_usage *out, sg_error *err);

typedef enum {
    SG_WAIT_STAMP,       /* The stamp is this or higher. */
    SG_WAIT_OTHER_STAMP, /* It is any but this. */
    SG_WAIT_UPDATES,     /* It is this, with `count` updates or more. SG_ESTALE once it has moved past. */
    SG_WAIT_SHARDS,      /* Likewise, with the shards 0 to count - 1. */
} sg_wait_condition;

typedef struct {
    sg_handle handle; /* It need not exist yet. SG_KIND_ANY is the name's parameter, or its one entry. */
    sg_wait_condition condition;
    int64_t stamp;
    uint64_t count;
    double timeout_s; /* 0 only looks; negative is no limit. */
} sg_wait;

/* SG_ETIMEOUT says what is missing. `out` may be NULL. It gets the entry, if that exists, even after a
 * timeout or SG_ESTALE: a parameter with its value, an accumulator without its contents. A wait with no limit
 * still ends when the coordinator gives no answer for the client's timeout. */
SG_API SG_NODISCARD sg_status sg_client_wait(sg_client *client, const sg_wait *wait, sg_summaries *out,
                                             sg_error *err);

enum { SG_DEFAULT_LEASE_S = 30 };

/* A lease ends when its shard counts, its time is up, or its client's connection closes. The shard then goes
 * to the next who asks. Whoever adds it, it counts once. */
typedef struct {
    sg_handle handle; /* An accumulator. With SG_KIND_ANY, the one of that name. */
    int64_t stamp;
    uint32_t n_shards;    /* There are the shards 0 to n_shards - 1. */
    double duration_s;    /* 0 is SG_DEFAULT_LEASE_S. */
    bool outlives_client; /* It does not end with the connection, and any such client can renew it. */
    double timeout_s;     /* As in an sg_wait. */
} sg_lease;

/* Leases up to `max_count` of the shards that have not counted under the stamp, lowest first. It waits while
 * the stamp has not come, or all that are left are leased. *count is 0 once all have counted or the stamp is
 * past. */
SG_API SG_NODISCARD sg_status sg_client_lease(sg_client *client, const sg_lease *lease, uint32_t *shards,
                                              size_t max_count, size_t *count, sg_error *err);
/* Starts the time of these *count leases again. Leaves in `shards` and *count those that the client still
 * has. */
SG_API SG_NODISCARD sg_status sg_client_renew(sg_client *client, const sg_lease *lease, uint32_t *shards,
                                              size_t *count, sg_error *err);
/* Ends these leases, so that others need not wait for them. */
SG_API SG_NODISCARD sg_status sg_client_end_lease(sg_client *client, const sg_lease *lease,
                                                  const uint32_t *shards, size_t count, sg_error *err);

/* After SG_ETIMEOUT: whether the coordinator gave no answer for the whole of the client's timeout. */
SG_API bool sg_client_has_timed_out(const sg_client *client);

/* Creates or replaces a parameter. SG_ESTALE if it has a later stamp. For plain bytes, use a uint8 tensor. */
SG_API SG_NODISCARD sg_status sg_client_put(sg_client *client, const sg_handle *handle, int64_t stamp,
                                            const sg_tensor *value, sg_error *err);
/* A put that may go back to an earlier stamp. */
SG_API SG_NODISCARD sg_status sg_client_rewind(sg_client *client, const sg_handle *handle, int64_t stamp,
                                               const sg_tensor *value, sg_error *err);
/* A put, if the parameter's stamp is `expected_stamp`, which must be less than `stamp`. So of all who try,
 * one succeeds. The others get *was_put false; or if that is NULL, SG_ESTALE. */
SG_API SG_NODISCARD sg_status sg_client_compare_and_set(sg_client *client, const sg_handle *handle,
                                                        int64_t expected_stamp, int64_t stamp,
                                                        const sg_tensor *value, bool *was_put, sg_error *err);
/* Likewise, if there is no such parameter. */
SG_API SG_NODISCARD sg_status sg_client_put_if_absent(sg_client *client, const sg_handle *handle,
                                                      int64_t stamp, const sg_tensor *value, bool *was_put,
                                                      sg_error *err);
/* `stamp` may be NULL. */
SG_API SG_NODISCARD sg_status sg_client_get(sg_client *client, const sg_handle *handle, int64_t *stamp,
                                            sg_tensor *value, sg_error *err);

SG_END_DECLS
#endif

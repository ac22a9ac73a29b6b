/* A service that lives in the coordinator's core beside the jobs, such as the statistics server. Like the
 * core it does no I/O. Its changes join the core's commits, and its replies leave through the core's gate. */
#ifndef SG_CORE_SERVICE_H
#define SG_CORE_SERVICE_H

#include <jansson.h>

#include "coordinator/store/changes.h"
#include "coordinator/store/reply_gate.h"

typedef enum {
    SG_VIEW_ROUND,
    SG_VIEW_METRICS,
    SG_VIEW_RESULT
} sg_job_view_depth; /* Each has those before. */

/* A job after its last finished round. It stays {0} if there is no such job. */
typedef struct {
    uint64_t round;
    const char *end; /* Such as "cancelled"; NULL until the job is over. */
    bool has_result;
    json_t *metrics; /* The caller's, as is the result. NULL before the first round. */
    sg_buf result;
} sg_job_view;

/* Work that is too slow for the loop, such as a sort. Computations run one at a time, in order, while the
 * loop goes on on another thread. Then `end` is called in the loop, unless the coordinator stops first, and a
 * tick follows. The context stays its owner's. */
typedef struct {
    void (*run)(void *context);
    void (*end)(void *context);
    void *context;
} sg_computation;

/* What a service gets from whoever runs it. */
typedef struct {
    sg_reply_gate *gate;
    void *context;
    /* May be NULL. SG_EBUSY: ask again at a later tick. Past SG_VIEW_ROUND, the view is durable once the
     * gate's open batch is. */
    sg_status (*view_job)(void *context, uint64_t id, sg_job_view_depth depth, sg_job_view *out,
                          sg_error *err);
    void (*compute)(void *context, sg_computation computation); /* May be NULL, where there is no loop. */
    /* May be NULL. The same, but it runs beside any others, and `end` may be NULL. It runs even if the
     * coordinator stops. */
    void (*compute_long)(void *long_context, sg_computation computation);
    void *long_context;
} sg_service_host;

/* A bad request gets an error reply. A failure of one of these calls stops the coordinator. */
typedef struct {
    void *self;
    const char *name;              /* Its member of the status JSON. */
    const char *key_prefix;        /* Of all its records. The core's own start with "job/" or "history/". */
    uint32_t first_type, end_type; /* It receives the messages with first_type <= type < end_type. */

    void (*attach)(void *self, const sg_service_host *host); /* Before all else. It copies *host. */
    sg_record_visitor *restore; /* Each of its records, with the whole key; then `restored`, once. */
    sg_status (*restored)(void *self, sg_error *err);
    void (*receive)(void *self, sg_peer peer, const sg_message *message, uint64_t now_ms);
    void (*disconnected)(void *self, sg_peer peer);
    /* After each turn's messages. Returns when the next tick is due at the latest, or UINT64_MAX. */
    uint64_t (*tick)(void *self, uint64_t now_ms);
    /* Just before the gate's open batch is sealed. Appends its changes, and returns whether it had any. */
    bool (*take_changes)(void *self, sg_changes *changes);
    json_t *(*status)(void *self); /* A new value. */
    /* A new object: the first `entries` that the search matches, and the `count` of all that it does. */
    json_t *(*search)(void *self, const char *search);
    /* Appends a sentence for each thing that makes it unhealthy. */
    void (*add_problems)(void *self, json_t *problems);
    /* How many of the writes that the sender of this message saw acknowledged it does not have. */
    uint64_t (*count_lost_writes)(void *self, const sg_message *message);
} sg_service;

#endif

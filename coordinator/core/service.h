/* A service that lives in the coordinator's core beside the jobs, such as the statistics server. Like the
 * core it does no I/O. Its changes join the core's commits. It keeps one batch of them under way, and holds
 * back the replies that depend on that batch until it is told that the batch is durable. */
#ifndef SG_CORE_SERVICE_H
#define SG_CORE_SERVICE_H

#include <jansson.h>

#include "common/net/message.h"
#include "coordinator/store/changes.h"

typedef struct {
    sg_changes *changes; /* Appended to. */
    sg_outbox *outbox;   /* Appended to; these leave at once. */
    bool wants_commit;   /* Set if changes were appended. */
    uint64_t wake_at_ms; /* Set to when the next tick is due, or UINT64_MAX. */
    /* NULL, unless commits are failing, as on a full disk. They are retried. */
    const sg_error *store_failure;
} sg_service_effects;

/* A bad request gets an error reply. A failure of one of these calls stops the coordinator. */
typedef struct {
    void *self;
    const char *name;              /* Its member of the status JSON. */
    const char *key_prefix;        /* Of all its records. The core's own start with "job/" or "history/". */
    uint32_t first_type, end_type; /* It receives the messages with first_type <= type < end_type. */

    sg_record_visitor *restore; /* Each of its records, with the whole key; then `restored`, once. */
    sg_status (*restored)(void *self, sg_error *err);
    void (*receive)(void *self, sg_peer peer, const sg_message *message, uint64_t now_ms);
    void (*disconnected)(void *self, sg_peer peer);
    void (*committed)(void *self); /* Its last batch is durable. */
    /* Once after each turn's messages, just before a commit may start, and at wake_at_ms. */
    sg_status (*tick)(void *self, uint64_t now_ms, sg_service_effects *effects, sg_error *err);
    json_t *(*status)(void *self); /* A new value. */
    /* Appends a sentence for each thing that makes it unhealthy. */
    void (*add_problems)(void *self, json_t *problems);
    /* How many of the writes that the sender of this message saw acknowledged it does not have. */
    uint64_t (*count_lost_writes)(void *self, const sg_message *message);
} sg_service;

#endif

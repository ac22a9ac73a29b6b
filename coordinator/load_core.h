/* A coordinator's core and its statistics service, loaded from a store. A server in a group has one for each
 * epoch that it leads. */
#ifndef SG_COORDINATOR_LOAD_CORE_H
#define SG_COORDINATOR_LOAD_CORE_H

#include "coordinator/core/coordinator.h"
#include "coordinator/long_work.h"
#include "coordinator/stats/service.h"
#include "coordinator/store/store.h"

typedef struct {
    sg_coordinator_config config;
    sg_store *store;
    sg_service stats;
    sg_long_work long_work; /* The service's. */
    sg_coordinator *core;
    sg_error failure; /* Of sg_instance_load. */
} sg_instance;

/* `stats` is NULL for no service, and `store` for an empty core. The store is borrowed. */
SG_NODISCARD sg_status sg_instance_new(const sg_coordinator_config *config, const sg_stats_settings *stats,
                                       sg_store *store, sg_instance **out, sg_error *err);
/* Makes its core, on any thread. The argument is an sg_instance. */
void sg_instance_load(void *instance);
void sg_instance_free(sg_instance *instance); /* Accepts NULL. */

#endif

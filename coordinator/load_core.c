/* Makes a core and its service, and gives them the stored records. */
#include "coordinator/load_core.h"

#include <stdlib.h>

#include "common/base/system.h"

sg_status sg_instance_new(const sg_coordinator_config *config, const sg_stats_settings *stats,
                          sg_store *store, sg_instance **out, sg_error *err)
{
    sg_instance *self = *out = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (sg_instance){*config, store, .long_work = {.fd = -1}};
    if (!stats)
        return SG_OK;
    sg_stats_settings seeded = *stats;
    seeded.seed = sg_random_id();
    seeded.compute_long = sg_long_work_add;
    seeded.long_context = &self->long_work;
    self->config.service = &self->stats;
    sg_status rc = sg_stats_service_new(&seeded, &self->stats, err);
    if (rc != SG_OK) {
        free(self);
        *out = NULL;
    }
    return rc;
}

static sg_status load(sg_instance *self, sg_error *err)
{
    SG_TRY(sg_coordinator_new(&self->config, sg_now_ms(), &self->core, err));
    if (self->store)
        SG_TRY(sg_store_scan(self->store, (sg_bytes){0}, sg_coordinator_restore, self->core, err));
    return sg_coordinator_restored(self->core, err);
}

void sg_instance_load(void *instance)
{
    sg_instance *self = instance;
    self->failure.status = load(self, &self->failure);
}

void sg_instance_free(sg_instance *instance)
{
    if (!instance)
        return;
    sg_long_work_release(&instance->long_work);
    sg_coordinator_free(instance->core);
    sg_stats_service_free(&instance->stats);
    free(instance);
}

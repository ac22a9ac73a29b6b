/* What the core has its shell read. Each read has a number, which whoever wants its outcome remembers. One
 * that nobody wants any more is left to end, or to stall, by itself. */
#include <string.h>

#include "coordinator/core/state.h"

uint64_t sg_reads_start(sg_coordinator *core, sg_read read, sg_buf *subject)
{
    sg_coordinator_effects *effects = core->effects;
    read.id = ++core->last_ticket;
    if (sg_blob_adopt(subject, &read.subject, NULL) == SG_OK &&
        SG_GROW(effects->reads, effects->reads_capacity, effects->n_reads + 1)) {
        effects->reads[effects->n_reads++] = read;
    } else {
        sg_blob_unref(read.subject);
        sg_core_out_of_memory(core);
    }
    return read.id;
}

uint64_t sg_reads_check_paths(sg_coordinator *core, const sg_job_spec *spec)
{
    if (!core->config.checks_paths || !spec->n_shards)
        return 0;
    sg_buf paths = {0};
    const char *last = NULL;
    for (size_t i = 0; i < spec->n_shards; i++) {
        const sg_shard *part;
        for (size_t k = 0; (part = sg_shard_part(spec->shards[i], k)); k++) {
            const char *path = sg_shard_path(part);
            if (path && (!last || strcmp(path, last) != 0))
                sg_buf_put(&paths, path, strlen(path) + 1);
            last = path;
        }
    }
    return paths.size || paths.failed ? sg_reads_start(core, (sg_read){.kind = SG_READ_PATHS}, &paths) : 0;
}

void sg_reads_ended(sg_coordinator *core, uint64_t id, sg_blob *bytes, const sg_error *error)
{
    for (size_t i = 0; i < core->n_workers; i++) {
        if (core->workers[i]->shipment.read == id) {
            sg_send_shard_piece(core, core->workers[i], bytes, error);
            return;
        }
    }
    for (size_t i = 0; i < core->n_jobs; i++)
        if (core->jobs[i]->read == id)
            sg_journal_loaded(core, core->jobs[i], sg_blob_bytes(bytes), error);
    if (core->measuring.read == id)
        sg_measuring_read_ended(core, error);
    for (size_t i = 0; i < core->n_runs; i++)
        if (core->runs[i]->job && core->runs[i]->read == id)
            sg_run_prepare(core->runs[i], error);
    sg_requests_read_ended(core, id, error);
}

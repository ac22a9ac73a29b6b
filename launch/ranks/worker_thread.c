/* Runs a rank's worker on a thread, and keeps its failure for the main thread. */
#include "launch/ranks/worker_thread.h"

#include <statgrove/worker.h>

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/base/thread.h"
#include "worker/resident_memory.h"

struct sg_worker_thread {
    char name[HOST_NAME_MAX + 32];
    sg_worker *worker;
    pthread_t thread;
    atomic_bool has_failed; /* From then on `failure` may be read. */
    sg_error failure;
};

static void *work(void *context)
{
    sg_worker_thread *self = context;
    self->has_failed = sg_worker_run(self->worker, &self->failure) != SG_OK;
    return NULL;
}

sg_status sg_worker_thread_new(const sg_rank *rank, const sg_net_settings *coordinator,
                               sg_worker_thread **out, sg_error *err)
{
    sg_worker_thread *self = calloc(1, sizeof *self);
    *out = NULL;
    if (!self)
        return sg_fail_memory(err);
    snprintf(self->name, sizeof self->name, "rank%u@%s", rank->place.rank, sg_this_host().text);
    /* Slurm gives each rank a cgroup of its own under one limit, so they could not tell that they share it.
     */
    sg_worker_options options = {.coordinator = coordinator->endpoint,
                                 .key_file = coordinator->key_file,
                                 .insecure = coordinator->insecure,
                                 .name = self->name,
                                 .n_threads = rank->place.n_threads,
                                 .memory_bytes =
                                     sg_usable_bytes(sg_memory_limit_bytes()) / rank->place.n_local_ranks};
    if (rank->memory_bytes) { /* The worker counts only what a job adds to the process. */
        uint64_t program_bytes = sg_program_bytes() + sg_margin_bytes(rank->memory_bytes);
        options.memory_bytes = rank->memory_bytes - SG_MIN(program_bytes, rank->memory_bytes - 1);
    }
    sg_status rc = sg_worker_open_on(&options, &(sg_worker_host){rank->scratch}, &self->worker, err);
    if (rc == SG_OK && (rc = sg_thread_start(&self->thread, work, self, err)) == SG_OK) {
        *out = self;
        return SG_OK;
    }
    sg_worker_close(self->worker);
    free(self);
    return rc;
}

sg_status sg_worker_thread_check(const sg_worker_thread *self, sg_error *err)
{
    if (!self || !self->has_failed)
        return SG_OK;
    return sg_fail(err, self->failure.status, "worker %s: %s", self->name, self->failure.message);
}

void sg_worker_thread_free(sg_worker_thread *self)
{
    if (!self)
        return;
    sg_worker_stop(self->worker);
    pthread_join(self->thread, NULL);
    sg_worker_close(self->worker);
    free(self);
}

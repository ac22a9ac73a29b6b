#include "launch/ranks/hand.h"

#include <statgrove/worker.h>

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/system.h"
#include "common/base/thread.h"

struct sg_hand {
    char name[HOST_NAME_MAX + 32];
    sg_worker *worker;
    pthread_t thread;
    bool has_thread;
    atomic_bool has_failed; /* From then on `failure` may be read. */
    sg_error failure;
};

static void *work(void *context)
{
    sg_hand *hand = context;
    hand->has_failed = sg_worker_run(hand->worker, &hand->failure) != SG_OK;
    return NULL;
}

sg_status sg_hand_start(const sg_rank *rank, const sg_net_settings *coordinator, sg_hand **out, sg_error *err)
{
    sg_hand *hand = *out = calloc(1, sizeof *hand);
    if (!hand)
        return sg_fail_memory(err);
    snprintf(hand->name, sizeof hand->name, "rank%u@%s", rank->place.rank, sg_this_host().text);
    /* Slurm gives each rank a cgroup of its own under one limit, so they could not tell that they share it.
     */
    sg_worker_options options = {.coordinator = coordinator->endpoint,
                                 .key_file = coordinator->key_file,
                                 .insecure = coordinator->insecure,
                                 .name = hand->name,
                                 .n_threads = rank->place.n_threads,
                                 .memory_bytes =
                                     sg_usable_bytes(sg_memory_limit_bytes()) / rank->place.n_local_ranks};
    SG_TRY(sg_worker_open(&options, &hand->worker, err));
    SG_TRY(sg_thread_start(&hand->thread, work, hand, err));
    hand->has_thread = true;
    return SG_OK;
}

sg_status sg_hand_check(const sg_hand *hand, sg_error *err)
{
    if (!hand || !hand->has_failed)
        return SG_OK;
    return sg_fail(err, hand->failure.status, "worker %s: %s", hand->name, hand->failure.message);
}

void sg_hand_free(sg_hand *hand)
{
    if (!hand)
        return;
    if (hand->has_thread) {
        sg_worker_stop(hand->worker);
        pthread_join(hand->thread, NULL);
    }
    sg_worker_close(hand->worker);
    free(hand);
}

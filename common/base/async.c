/* Runs one call on a thread that its owner may abandon. */
#include "common/base/async.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/thread.h"

struct sg_async {
    sg_async_function *run, *release;
    void *argument;
    int wake_fd; /* A duplicate, since the caller's may be closed long before the call ends. */
    pthread_t thread;
    /* The thread sets it when it is done, and the owner when it abandons the call. The second of them frees.
     */
    atomic_bool is_left;
};

static void free_call(sg_async *call)
{
    if (call->release)
        call->release(call->argument);
    free(call);
}

static void *run_call(void *context)
{
    sg_async *call = context;
    int wake_fd = call->wake_fd;
    call->run(call->argument);
    if (atomic_exchange(&call->is_left, true))
        free_call(call);
    if (wake_fd >= 0) {
        eventfd_write(wake_fd, 1);
        close(wake_fd);
    }
    return NULL;
}

sg_status sg_async_start(sg_async_function *run, sg_async_function *release, void *argument, int wake_fd,
                         sg_async **out, sg_error *err)
{
    sg_async *call = *out = malloc(sizeof *call);
    if (!call) {
        if (release)
            release(argument);
        return sg_fail_memory(err);
    }
    *call = (sg_async){run, release, argument, wake_fd < 0 ? -1 : fcntl(wake_fd, F_DUPFD_CLOEXEC, 0)};
    sg_status rc = wake_fd >= 0 && call->wake_fd < 0 ? sg_fail_errno(err, "cannot start a thread")
                                                     : sg_thread_start(&call->thread, run_call, call, err);
    if (rc == SG_OK)
        return SG_OK;
    if (call->wake_fd >= 0)
        close(call->wake_fd);
    free_call(call);
    *out = NULL;
    return rc;
}

void *sg_async_result(const sg_async *call)
{
    return atomic_load(&call->is_left) ? call->argument : NULL;
}

void sg_async_join(sg_async *call)
{
    pthread_join(call->thread, NULL);
    free_call(call);
}

void sg_async_abandon(sg_async *call)
{
    if (!call)
        return;
    pthread_t thread = call->thread;
    if (atomic_exchange(&call->is_left, true))
        sg_async_join(call);
    else
        pthread_detach(thread);
}

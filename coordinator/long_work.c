#include "coordinator/long_work.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "common/base/async.h"

enum { MAX_THREADS = 4 };

typedef struct sg_long_computation {
    struct sg_long_computation *prev, *next;
    sg_computation computation;
    sg_async *thread;
} long_computation;

static void run(void *argument)
{
    const sg_computation *computation = argument;
    computation->run(computation->context);
}

static void end(const sg_computation *computation)
{
    if (computation->end)
        computation->end(computation->context);
}

static void finish(sg_long_work *work, long_computation *done)
{
    sg_computation computation = done->computation;
    DL_DELETE(work->pending, done); /* NOLINT(clang-analyzer-core.NullDereference): it is in the list. */
    free(done);
    end(&computation);
}

/* With no thread to be had, a late answer is better than none. */
static void start_some(sg_long_work *work)
{
    if (work->fd < 0)
        work->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    size_t n_running = 0;
    for (long_computation *each = work->pending, *next; each && n_running < MAX_THREADS; each = next) {
        next = each->next;
        if (each->thread || (work->fd >= 0 && sg_async_start(run, NULL, &each->computation, work->fd,
                                                             &each->thread, NULL) == SG_OK)) {
            n_running++;
        } else {
            run(&each->computation);
            finish(work, each);
        }
    }
}

void sg_long_work_add(void *context, sg_computation computation)
{
    sg_long_work *work = context;
    long_computation *added = calloc(1, sizeof *added);
    if (!added) {
        run(&computation);
        end(&computation);
        return;
    }
    added->computation = computation;
    DL_APPEND(work->pending, added);
    start_some(work);
}

void sg_long_work_poll(sg_long_work *work)
{
    eventfd_read(work->fd, &(eventfd_t){0});
    for (long_computation *each = work->pending, *next; each; each = next) {
        next = each->next;
        if (each->thread && sg_async_result(each->thread)) {
            sg_async_join(each->thread);
            finish(work, each);
        }
    }
    start_some(work);
}

void sg_long_work_release(sg_long_work *work)
{
    for (long_computation *each = work->pending, *next; each; each = next) {
        next = each->next;
        if (each->thread)
            sg_async_join(each->thread);
        else
            run(&each->computation);
        free(each);
    }
    if (work->fd >= 0)
        close(work->fd);
    *work = (sg_long_work){.fd = -1};
}

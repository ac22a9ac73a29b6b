/* Starts a thread with every signal blocked. */
#include "common/base/thread.h"

#include <errno.h>
#include <signal.h>

sg_status sg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, sg_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? sg_fail_errno(err, "cannot start a thread") : SG_OK;
}

void sg_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
}

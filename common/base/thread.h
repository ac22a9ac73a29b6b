/* Background threads that leave signals to the thread that expects them. */
#ifndef SG_BASE_THREAD_H
#define SG_BASE_THREAD_H

#include <pthread.h>

#include "common/base/error.h"

/* The thread starts with every signal blocked. */
SG_NODISCARD sg_status sg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                       sg_error *err);
/* Its waits end by the clock of sg_now_ms. */
void sg_condition_init(pthread_cond_t *condition);

#endif

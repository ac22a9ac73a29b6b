/* Background threads that leave signals to the thread that expects them. */
#ifndef SG_BASE_THREAD_H
#define SG_BASE_THREAD_H

#include <pthread.h>

#include "common/base/error.h"

/* The thread starts with every signal blocked. */
SG_NODISCARD sg_status sg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                       sg_error *err);

#endif

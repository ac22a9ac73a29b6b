/* A call that may never return, such as a read on a dead mount, on a thread of its own. */
#ifndef SG_BASE_ASYNC_H
#define SG_BASE_ASYNC_H

#include <stdbool.h>

#include "common/base/error.h"

typedef struct sg_async sg_async;
typedef void sg_async_function(void *argument);

/* Owns the argument, even on failure, and gives it to `release`, if any, in the end. The caller may look at
 * it once the call is done. Then 1 is added to the eventfd `wake_fd`, unless that is -1. */
SG_NODISCARD sg_status sg_async_start(sg_async_function *run, sg_async_function *release, void *argument,
                                      int wake_fd, sg_async **out, sg_error *err);
/* The argument if the call is done, or else NULL. */
void *sg_async_result(const sg_async *call);
/* Each frees it. The first waits for the call; the second leaves it to end by itself, and accepts NULL. */
void sg_async_join(sg_async *call);
void sg_async_abandon(sg_async *call);

#endif

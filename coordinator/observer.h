/* Whoever shows a coordinator to the outside. It is handed status reports and never touches the core, so no
 * number of viewers holds up a job, and no long step holds up a viewer. */
#ifndef SG_COORDINATOR_OBSERVER_H
#define SG_COORDINATOR_OBSERVER_H

#include <jansson.h>

#include "common/base/error.h"

enum {
    SG_MAX_REPORT_INTERVAL_MS = 10 * 1000
}; /* While the server is given turns. Twice a second is usual. */

typedef struct {
    /* Called first whenever a server opens with it. A failure is that of the opening. */
    sg_status (*start)(void *context, sg_error *err);
    /* Takes over a result of sg_coordinator_status. Any thread may read it, and change its top level. */
    void (*take)(void *context, json_t *report);
    void *context;
} sg_observer;

#endif

/* Whoever shows a coordinator to the outside. It is handed status reports and answers, and never touches the
 * core, so no number of viewers holds up a job, and no long step holds up a viewer. */
#ifndef SG_COORDINATOR_OBSERVER_H
#define SG_COORDINATOR_OBSERVER_H

#include <jansson.h>

#include "common/base/error.h"

enum {
    SG_MAX_REPORT_INTERVAL_MS = 10 * 1000
}; /* While the server is given turns. Twice a second is usual. */

/* A question about what a report leaves out. */
typedef enum {
    SG_LOOKUP_JOB,     /* The job whose id is the text, with its curves. */
    SG_LOOKUP_JOBS,    /* The jobs that the text matches. */
    SG_LOOKUP_ENTRIES, /* The service's entries that it matches. */
} sg_lookup_kind;

/* A new value: null if there is no such thing. NULL means to ask again later. */
typedef json_t *sg_look_up(void *context, sg_lookup_kind kind, const char *text);

typedef struct {
    /* Called first whenever a server opens with it. A failure is that of the opening. */
    sg_status (*start)(void *context, sg_error *err);
    /* Takes over a result of sg_coordinator_status. Any thread may read it, and change its top level. */
    void (*take)(void *context, json_t *report);
    /* May be NULL. Called several times a second, to ask what its viewers want to know. */
    void (*ask)(void *context, sg_look_up *look_up, void *server);
    void *context;
} sg_observer;

#endif

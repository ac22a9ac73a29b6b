/* HTTP requests that wait for the coordinator's loop to look something up. Any thread may call these. */
#ifndef SG_MONITOR_LOOKUPS_H
#define SG_MONITOR_LOOKUPS_H

#include <microhttpd.h>
#include <pthread.h>

#include "common/base/search.h"
#include "coordinator/observer.h"

/* A waiting connection never times out, so only so many may. */
enum { SG_MAX_LOOKUPS = 16 };

/* Starts with its lock, and the rest zero. */
typedef struct {
    pthread_mutex_t lock;
    bool is_closed;
    struct sg_lookup {
        struct MHD_Connection *connection; /* NULL while the place is free. */
        sg_lookup_kind kind;
        char text[SG_MAX_SEARCH_SIZE];
        bool is_waiting;
        json_t *answer;
    } places[SG_MAX_LOOKUPS];
} sg_lookups;

/* Suspends the connection until there is an answer. False if there is no room. */
bool sg_lookups_add(sg_lookups *lookups, struct MHD_Connection *connection, sg_lookup_kind kind,
                    const char *text);
/* Frees the connection's place, if it has one, and gives the caller its answer, or NULL. */
json_t *sg_lookups_take(sg_lookups *lookups, const struct MHD_Connection *connection);
/* For the loop alone. Resumes the connections that get an answer. */
void sg_lookups_answer(sg_lookups *lookups, sg_look_up *look_up, void *server);
/* Resumes them all and admits no more, which must come before the daemon stops. */
void sg_lookups_close(sg_lookups *lookups);

#endif

/* Hands lookups from the HTTP server's thread to the loop, and their answers back. */
#include "coordinator/monitor/lookups.h"

#include <stdio.h>

static struct sg_lookup *place_of(sg_lookups *lookups, const struct MHD_Connection *connection)
{
    for (size_t i = 0; i < SG_MAX_LOOKUPS; i++)
        if (lookups->places[i].connection == connection)
            return &lookups->places[i];
    return NULL;
}

bool sg_lookups_add(sg_lookups *lookups, struct MHD_Connection *connection, sg_lookup_kind kind,
                    const char *text)
{
    pthread_mutex_lock(&lookups->lock);
    struct sg_lookup *place = lookups->is_closed ? NULL : place_of(lookups, NULL);
    if (place) {
        *place = (struct sg_lookup){connection, kind, .is_waiting = true};
        snprintf(place->text, sizeof place->text, "%s", text);
        MHD_suspend_connection(connection);
    }
    pthread_mutex_unlock(&lookups->lock);
    return place != NULL;
}

json_t *sg_lookups_take(sg_lookups *lookups, const struct MHD_Connection *connection)
{
    pthread_mutex_lock(&lookups->lock);
    struct sg_lookup *place = place_of(lookups, connection);
    json_t *answer = place ? place->answer : NULL;
    if (place)
        place->connection = NULL;
    pthread_mutex_unlock(&lookups->lock);
    return answer;
}

static void resume(struct sg_lookup *place)
{
    place->is_waiting = false;
    MHD_resume_connection(place->connection);
}

void sg_lookups_answer(sg_lookups *lookups, sg_look_up *look_up, void *server)
{
    pthread_mutex_lock(&lookups->lock);
    for (struct sg_lookup *place = lookups->places; place < lookups->places + SG_MAX_LOOKUPS; place++)
        if (place->is_waiting && (place->answer = look_up(server, place->kind, place->text)))
            resume(place);
    pthread_mutex_unlock(&lookups->lock);
}

void sg_lookups_close(sg_lookups *lookups)
{
    pthread_mutex_lock(&lookups->lock);
    lookups->is_closed = true;
    for (struct sg_lookup *place = lookups->places; place < lookups->places + SG_MAX_LOOKUPS; place++)
        if (place->is_waiting)
            resume(place);
    pthread_mutex_unlock(&lookups->lock);
}

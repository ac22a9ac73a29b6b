/* How a rank finds rank 0: it reads the card until one of the addresses on it answers. */
#ifndef SG_RANKS_SEARCH_H
#define SG_RANKS_SEARCH_H

#include "launch/ranks/card.h"
#include "ranks.pb.h"

/* A connection to the desk. Starts as {0}, and must not move. */
typedef struct {
    sg_card card;
    sg_card_access access;
    const char *address; /* Among the card's. */
    sg_transport *transport;
} sg_desk_line;

/* Release the line afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_desk_line_open(sg_desk_line *line, const sg_rank *rank, const atomic_bool *stop,
                                         sg_error *err);
void sg_desk_line_release(sg_desk_line *line);

SG_NODISCARD sg_status sg_presence_send(sg_transport *transport, const sg_card *card, sg_Presence presence,
                                        sg_error *err);
/* Whether the event is a notice from the desk on that card. Releases its message. */
bool sg_notice_take(sg_net_event *event, const sg_card *card, sg_Notice *out);

#endif

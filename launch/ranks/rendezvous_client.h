/* How a rank finds rank 0: it reads the rendezvous file until one of the addresses in it answers. */
#ifndef SG_RANKS_RENDEZVOUS_CLIENT_H
#define SG_RANKS_RENDEZVOUS_CLIENT_H

#include "launch/ranks/rendezvous_file.h"
#include "ranks.pb.h"

/* A connection to the rendezvous server. Starts as {0}, and must not move. */
typedef struct {
    sg_rendezvous_file file;
    sg_rank_endpoint access;
    const char *address; /* Among the file's. */
    sg_transport *transport;
} sg_rendezvous_client;

/* Release the client afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_rendezvous_client_init(sg_rendezvous_client *client, const sg_rank *rank,
                                                 const atomic_bool *stop, sg_error *err);
void sg_rendezvous_client_release(sg_rendezvous_client *client);

SG_NODISCARD sg_status sg_presence_send(sg_transport *transport, const sg_rendezvous_file *file,
                                        sg_Presence presence, sg_error *err);
/* Whether the event is a notice from the server that the file names. Releases its message. */
bool sg_notice_take(sg_net_event *event, const sg_rendezvous_file *file, sg_Notice *out);

#endif

/* A ZeroMQ socket with safe options, and the monitor that reports on its connections. Nothing here blocks. */
#ifndef SG_NET_SOCKET_H
#define SG_NET_SOCKET_H

#include <zmq.h>

#include "common/base/blob.h"
#include "common/net/keys.h"

typedef struct {
    void *handle, *monitor;
    /* Of those two. One is readable only for news that no call on its socket has taken in yet. */
    int fds[2];
    uint64_t number; /* Never 0 while it is open, and never used again. */
} sg_socket;

/* Ready to bind or connect to `endpoint`. A ROUTER or a DEALER given a key uses CURVE. */
SG_NODISCARD sg_status sg_socket_open(sg_socket *socket, void *context, int type, const char *endpoint,
                                      const sg_cluster_key *key, sg_error *err);
/* Lets unsent messages outlive the close for this long. */
void sg_socket_linger(sg_socket *socket, int timeout_ms);
void sg_socket_close(sg_socket *socket);

/* One ZeroMQ message. */
enum { SG_MAX_FRAMES = 3 };
typedef struct {
    zmq_msg_t frames[SG_MAX_FRAMES];
    size_t count; /* May pass SG_MAX_FRAMES; the further frames are dropped. */
} sg_frames;

/* False if nothing waits. Otherwise the caller releases the frames. */
bool sg_socket_receive(sg_socket *socket, sg_frames *frames);
sg_bytes sg_frames_get(sg_frames *frames, size_t index); /* Empty past the last. */
void sg_frames_release(sg_frames *frames);

typedef enum { SG_SENT, SG_SEND_LATER, SG_SEND_BROKEN } sg_send_result;
/* Sends those of the three frames that are not empty. `chunk` lies in `owner`, and is not copied. */
sg_send_result sg_socket_send(sg_socket *socket, sg_bytes route, sg_bytes envelope, sg_bytes chunk,
                              sg_blob *owner);

/* The next ZMQ_EVENT_..., or 0. *value is the descriptor or the reason that goes with it. */
int sg_socket_event(sg_socket *socket, int *value);

#endif

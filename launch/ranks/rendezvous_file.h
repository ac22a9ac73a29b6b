/* The file by which the other ranks find rank 0. It is named after the launcher's attempt, so that the file
 * of an earlier attempt or of another job is never read, if the launcher tells attempts apart. */
#ifndef SG_RANKS_RENDEZVOUS_FILE_H
#define SG_RANKS_RENDEZVOUS_FILE_H

#include "common/base/file.h"
#include "launch/ranks/addresses.h"
#include "launch/ranks/rank.h"

typedef struct {
    uint64_t id; /* Random. The server answers only messages that carry it. */
    char host[HOST_NAME_MAX + 1];
    sg_addresses addresses;
    int port;
    char key[256];   /* As in a key file. Empty if the user has chosen the key, or none. */
    bool has_failed; /* Rank 0 ended before all ranks met. There is then no address and no key. */
} sg_rendezvous_file;

/* Writes it unless it is there. Refuses to write a key where other users could read it. */
SG_NODISCARD sg_status sg_rendezvous_file_publish(const sg_rank *rank, const sg_rendezvous_file *file,
                                                  sg_error *err);
/* SG_ENOTFOUND if there is none, SG_EVERSION if rank 0 is another release, and SG_EAUTH if it is not private.
 */
SG_NODISCARD sg_status sg_rendezvous_file_read(const sg_rank *rank, sg_rendezvous_file *out, sg_error *err);
void sg_rendezvous_file_remove(const sg_rank *rank);
/* Also those that killed runs have left. A rank 0 that is still waiting writes its own again. */
void sg_rendezvous_file_remove_all(const char *folder);

/* How to listen at or dial one of rank 0's ports. Starts as {0}, and must not move. */
typedef struct {
    sg_net_settings net;
    char endpoint[SG_ADDRESS_SIZE + 8], key_path[32];
    int key_fd;
} sg_rank_endpoint;

/* The key goes into a file in memory, so that no later read of it waits for the shared folder. */
SG_NODISCARD sg_status sg_rank_endpoint_init(sg_rank_endpoint *access, const sg_rank *rank,
                                             const sg_rendezvous_file *file, sg_error *err);
/* Port 0 is any free one. The result is valid until the next call. */
const sg_net_settings *sg_rank_endpoint_at(sg_rank_endpoint *access, const char *address, int port);
void sg_rank_endpoint_release(sg_rank_endpoint *access);

#endif

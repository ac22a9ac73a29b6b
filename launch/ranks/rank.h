/* One run over the ranks of srun or mpirun. Every rank is a worker, and rank 0 is the coordinator too.
 *
 *   1. Rank 0 starts a rendezvous server on a thread of its own, and writes a rendezvous file in the state
 *      folder, with that server's addresses and a key made for this run.
 *   2. The others read the file and dial every address. When all have connected, the file is removed.
 *   3. The server tells them the coordinator's port, and at last the outcome, which they exit with.
 *
 * The server is separate from the coordinator so that it answers while rank 0 reads the data, waits for a
 * disk or has failed early. Its silence therefore means that rank 0 is gone. */
#ifndef SG_RANKS_RANK_H
#define SG_RANKS_RANK_H

#include <stdatomic.h>

#include "common/net/transport.h"

enum { SG_RANK_HEARTBEAT_MS = 500, SG_RANK_FIRST_WARNING_MS = 3000, SG_RANK_NEXT_WARNING_MS = 30 * 1000 };

typedef struct {
    char *launcher, *interface;
    int64_t port;
    double rank_wait_s, snapshot_s;
} sg_rank_options;
extern const sg_option sg_rank_option_table[];

/* This process's place among the ranks, as the launcher's environment says. No library of theirs is linked.
 */
typedef struct {
    uint32_t rank, n_ranks; /* n_ranks is 0 without a launcher. */
    uint32_t n_local_ranks; /* On this host. */
    int n_threads;          /* Its share of the host's processors. */
    uint64_t attempt;       /* The same in all ranks of one start. */
    bool is_attempt_unique; /* Not every launcher tells its starts apart. */
} sg_rank_place;

/* SG_EUSAGE if `launcher` is not what started this process, or is NULL in one of several ranks. */
SG_NODISCARD sg_status sg_rank_place_find(const char *launcher, sg_rank_place *out, sg_error *err);
bool sg_launcher_is_used(const char *launcher);

/* All is borrowed. */
typedef struct {
    sg_rank_place place;
    const sg_rank_options *options;
    /* A key file or `insecure` takes the place of the run's own key. timeout_s bounds a rank's silence. */
    const sg_net_settings *net;
    const char *folder;
    uint64_t memory_bytes; /* 0 for its share of the host's. */
    const char *scratch;   /* May be NULL. */
} sg_rank;

/* The whole life of a rank other than 0. Returns rank 0's outcome with an empty message, as rank 0 says why,
 * or a failure of its own. Once *stop is set it asks rank 0 to end the run. */
SG_NODISCARD sg_status sg_rank_follow(const sg_rank *rank, const atomic_bool *stop, sg_error *err);

#endif

/* What srun or mpirun tells a process through its environment. No library of theirs is linked. */
#ifndef SG_RANKS_ENVIRONMENT_H
#define SG_RANKS_ENVIRONMENT_H

#include "common/base/options.h"

typedef struct {
    char *launcher, *interface;
    int64_t port;
    double rank_wait_s, snapshot_s;
} sg_rank_options;
extern const sg_option sg_rank_option_table[];

/* This process's place among the ranks. */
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

#endif

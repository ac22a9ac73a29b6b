/* A worker in the caller's process. It joins a coordinator and computes for its jobs. It may hold data of its
 * own, which never leaves it: a job that asks for N holders trains on the tables of N such workers. */
#ifndef STATGROVE_WORKER_H
#define STATGROVE_WORKER_H

#include <stdbool.h>

#include <statgrove/data.h>

SG_BEGIN_DECLS

typedef struct sg_worker sg_worker;

/* Starts as {0}, which gives the defaults. Texts and tables must outlive the worker. */
typedef struct {
    const char *coordinator; /* HOST:PORT, tcp://HOST:PORT or ipc://PATH. By default 127.0.0.1:7447. */
    const char *key_file;    /* By default $SG_KEY_FILE, or else the file in the user's config folder. */
    bool insecure;           /* TCP without the cluster key. */
    const char *name;        /* For logs and status. By default HOST:PID. */
    int n_threads;           /* By default as many as the affinity mask and the CPU quota allow. */
    /* For this worker alone. By default it shares its cgroup's or machine's with the other workers there. */
    uint64_t memory_bytes;
    bool once; /* sg_worker_run returns when the first job is over. */

    /* The training table, then any validation tables. Files are read with the job's data options. */
    const sg_table *const *tables;
    size_t n_tables;
    /* Names the data. A job's rows are those of its holders, in the order of these names; two workers with
     * the same name and contents stand in for each other. By default the first file's name, or "". */
    const char *part;
} sg_worker_options;

/* The caller owns *out, which is NULL on failure. The coordinator need not be up yet. */
SG_API SG_NODISCARD sg_status sg_worker_open(const sg_worker_options *options, sg_worker **out,
                                             sg_error *err);

/* What a worker uses of its host. NULL stands for each default. */
typedef struct {
    /* A folder for the rows that do not fit in memory, which must outlive the worker. By default the first of
     * $TMPDIR, /var/tmp and /tmp that is on a local disk. */
    const char *scratch;
    /* Where it listens for other workers: "PORT", "HOST", "HOST:PORT" or "none". By default a free port at
     * the address by which it reaches the coordinator. */
    const char *listen;
    const char *advertise; /* What they should dial if not that, in the same forms. */
} sg_worker_host;

/* sg_worker_open, with those settings too. */
SG_API SG_NODISCARD sg_status sg_worker_open_on(const sg_worker_options *options, const sg_worker_host *host,
                                                sg_worker **out, sg_error *err);
/* Computes on the calling thread until it is stopped, and waits out the coordinator's restarts. SG_EAUTH or
 * SG_EVERSION if the coordinator refuses it. Call it once. */
SG_API SG_NODISCARD sg_status sg_worker_run(sg_worker *worker, sg_error *err);
/* Makes the worker give its shards up and sg_worker_run return. Safe in a signal handler and on any thread.
 */
SG_API void sg_worker_stop(sg_worker *worker);
SG_API void sg_worker_close(sg_worker *worker); /* Accepts NULL. */

SG_END_DECLS
#endif

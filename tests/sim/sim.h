/* A whole cluster in one thread: the real cores, trainer and engines on a simulated clock, network and disk.
 * The same seed gives the same run. Invariants are checked at every event; the first that breaks stops it. */
#ifndef SG_TESTS_SIM_H
#define SG_TESTS_SIM_H

#include "common/cluster/protocol.h"
#include "coordinator/core/coordinator.h"
#include "tests/support/test.h"

enum { SIM_MAX_WORKERS = 64, SIM_MAX_JOBS = 256, SIM_N_FILES = 6, SIM_N_PARTS = 3, SIM_KEEP_MS = 20000 };

typedef struct sim sim;

typedef enum {
    SIM_NO_BUG,
    SIM_BUG_NO_DEDUPLICATION,
    SIM_BUG_NO_STAMP_CHECK,
    SIM_BUG_NO_FENCING,
    SIM_BUG_REDUCERS_COUNT_TWICE
} sim_bug;

typedef struct {
    uint64_t seed;
    sg_coordinator_settings settings;
    bool closed;
    sim_bug bug;
    const sg_job_type *job_type; /* NULL is boosting. */
} sim_options;

typedef struct {
    uint64_t shard_ms; /* That a step takes for each shard. 0 is 2. */
    uint64_t memory_bytes, memory_pool;
    bool has_no_files;   /* It cannot open the job's. */
    int part;            /* If not 0 it holds this part of the data, from 1 to SIM_N_PARTS. */
    int deadly_shard;    /* If not 0, the worker dies when it computes on the shard before this number. */
    uint64_t restart_ms; /* If not 0, a new process takes its place so long after it ends. */
    bool once;
    int advertises; /* If not 0, the address that it gives is that of the worker before this number. */
} sim_worker_options;

/* Chances for each message and commit, until the budgets are spent. */
typedef struct {
    double drop, duplicate, delay, outlive_connection;
    double process_fault, crash_at_commit, slow_computation;
    uint64_t message_budget, process_budget;
} sim_faults;

/* data.c: SIM_N_FILES small files in the test's folder, a shard each, and jobs on them. */
typedef struct {
    int64_t rounds; /* 0 is 5. */
    int64_t seed;
    uint32_t n_holders; /* 0 for a job on the files. */
    bool bad_data;      /* One label is missing. */
    uint32_t n_workers_expected;
    const sg_job_type *type; /* NULL is boosting. */
    uint32_t priority;
    uint64_t time_limit_ms, submission;
    const char *who;
} sim_job;

const char *sim_file(int index);
sg_job_spec *sim_spec(sim_job job);
/* The model that one undisturbed worker makes. Release it. */
sg_buf sim_fault_free_model(sim_job job);

/* kmeans.c. Its result is the centres after each round. */
enum { SIM_N_CENTRES = 3, SIM_N_DIMENSIONS = 2 };
typedef struct {
    double at[SIM_N_CENTRES][SIM_N_DIMENSIONS];
} sim_centres;
extern const sg_job_type sim_kmeans_job;
extern const sim_centres sim_first_centres;
size_t sim_nearest_centre(const sim_centres *centres, double a, double y);

/* sim.c. It starts with a coordinator and no worker. Only the newest one may be run. */
sim *sim_new(sim_options options);
void sim_free(sim *cluster);
/* Workers are numbered from 0, and named w0, w1 and so on. */
int sim_add_worker(sim *cluster, sim_worker_options options);
void sim_add_workers(sim *cluster, int count, sim_worker_options options);
void sim_run_for(sim *cluster, uint64_t ms);
uint64_t sim_now(const sim *cluster);
/* The invariant that broke, or NULL. */
const char *sim_violation(const sim *cluster);
/* A hash of every event so far, with its time and bytes. */
uint64_t sim_trace(const sim *cluster);
bool sim_log_has(const sim *cluster, const char *words);
const char *sim_log(const sim *cluster);
uint64_t sim_n_loads(const sim *cluster); /* Of a shard's rows. */
sg_coordinator *sim_core(sim *cluster);
/* Flips bits in so many of the coming messages. The invariants no longer hold then, and are not checked. */
void sim_garble(sim *cluster, uint64_t n_messages);

/* faults.c */
void sim_set_faults(sim *cluster, sim_faults faults);
void sim_kill_worker(sim *cluster, int worker);
void sim_drain_worker(sim *cluster, int worker);
void sim_freeze_worker(sim *cluster, int worker, uint64_t ms);
/* Its tasks stall while its pings go on. `ms` may be SG_NEVER. */
void sim_hang_worker(sim *cluster, int worker, uint64_t ms);
void sim_slow_worker(sim *cluster, int worker, uint64_t shard_ms);
/* It dials again, and so returns under a new address. */
void sim_break_link(sim *cluster, int worker);
void sim_stall_link(sim *cluster, int worker, uint64_t ms);
/* Between two workers, both ways. `ms` may be SG_NEVER, or 0 to only break their connections. */
void sim_cut_workers(sim *cluster, int a, int b, uint64_t ms);
void sim_kill_coordinator(sim *cluster, uint64_t restart_ms);
void sim_freeze_coordinator(sim *cluster, uint64_t ms);
void sim_slow_computations(sim *cluster, uint64_t ms); /* The coordinator's. 0 is the usual pace. */
void sim_fill_disk(sim *cluster, uint64_t ms);
/* The coordinator's reads of this kind that start from now on end only after that time, which may be 0. */
void sim_stall_reads(sim *cluster, sg_read_kind kind, uint64_t ms);

/* stores.c. All but the first kill the coordinator, which starts again after restart_ms. */
typedef enum {
    SIM_LATEST,    /* The one that should serve. */
    SIM_OLD,       /* What that was before the last restore. */
    SIM_COPY,      /* A plain copy of the folder, made with the last backup. */
    SIM_UNRELATED, /* Another cluster's, empty at first. */
    SIM_BACKUP,
    SIM_N_STORES
} sim_store;

void sim_back_up(sim *cluster);
void sim_restore(sim *cluster, uint64_t restart_ms);
void sim_start_on(sim *cluster, sim_store which, uint64_t restart_ms);
void sim_promote(sim *cluster, uint64_t restart_ms); /* The store that is in use. */
/* As far as need be, goes back to the latest store, and promotes it. */
void sim_put_right(sim *cluster);

/* client.c: the job API over the simulated network. Each call runs the cluster until it is answered. */
sg_status sim_call(sim *cluster, sg_ClusterType type, sg_JobRequest request, sg_bytes bulk, sg_buf *reply,
                   sg_error *err);
sg_status sim_try_submit(sim *cluster, sim_job job, uint64_t *id, sg_error *err);
uint64_t sim_submit(sim *cluster, sim_job job);
/* Follows the job to its end. A job that fails gives its failure. */
sg_status sim_finish(sim *cluster, uint64_t id, sg_buf *model, sg_error *err);
void sim_assert_fault_free_end(sim *cluster, uint64_t id, sim_job job);
/* These look into the coordinator directly. */
sg_job_status sim_summary(sim *cluster, uint64_t id);
void sim_run_to_round(sim *cluster, uint64_t id, uint64_t round);
int64_t sim_counter(sim *cluster, const char *name);   /* Of the status's "training" section. */
bool sim_has_problem(sim *cluster, const char *words); /* In the status, which is then not healthy. */
size_t sim_n_shards(sim *cluster, int worker);

#endif

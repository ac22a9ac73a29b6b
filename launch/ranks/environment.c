/* Reads a process's rank and its share of the CPUs from Slurm's or MPI's variables. */
#include "launch/ranks/rank.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/memory.h"
#include "common/base/system.h"

#define NO_LAUNCHER "none"
#define FIELD(name) offsetof(sg_rank_options, name)

enum { MAX_RANKS = 4096 };

const sg_option sg_rank_option_table[] = {
    {"launcher", SG_OPTION_TEXT, FIELD(launcher), "NAME", NULL,
     "slurm or mpi: the ranks of srun or mpirun train one model. " NO_LAUNCHER ": each trains its own."},
    {"interface", SG_OPTION_TEXT, FIELD(interface), "NAME", NULL,
     "With --launcher: rank 0's network interface, such as ib0; by default the fastest that answers."},
    {"port", SG_OPTION_INT, FIELD(port), "N", NULL,
     "With --launcher: rank 0 listens at ports N and N + 1; by default at any that are free.", 0, 65534},
    {"rank-wait", SG_OPTION_REAL, FIELD(rank_wait_s), "SECONDS", "300",
     "With --launcher: the run fails if the ranks have not met within this time.", 0.1, 1e8},
    {"snapshot", SG_OPTION_REAL, FIELD(snapshot_s), "SECONDS", "10",
     "With --launcher: how often the checkpoints are copied to the state folder.", 0.001, 86400},
    {0},
};

/* All but the first two members name environment variables. */
typedef struct {
    const char *name, *command;
    const char *rank, *n_ranks;
    /* The ranks on each host, as in "4(x2),3", and this host's place in that list; without one, the first. */
    const char *n_local_ranks, *host_index;
    const char *n_rank_cpus, *n_host_cpus; /* Either may be NULL, or unset. */
    const char *attempt[6];
} launcher_row;

/* The first row that matches counts: in a Slurm job, mpirun starts its daemons with srun, and the ranks
 * inherit the daemons' variables. SLURM_NTASKS would not do, as the batch script itself has it too. */
static const launcher_row launchers[] = {
    {"mpi", "mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     .attempt = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"mpi", "mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"}, /* MPICH's Hydra. */
    {"slurm",
     "srun",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_TASKS_PER_NODE",
     "SLURM_NODEID",
     "SLURM_CPUS_PER_TASK",
     "SLURM_CPUS_ON_NODE",
     {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID",
      "SLURM_STEP_LAUNCHER_PORT"}},
};

static const char *variable(const char *name)
{
    const char *text = name ? getenv(name) : NULL;
    return text ? text : "";
}

static const launcher_row *find_starter(void)
{
    for (const launcher_row *row = launchers; row < launchers + SG_COUNT(launchers); row++)
        if (*variable(row->rank) && *variable(row->n_ranks) && *variable(row->n_local_ranks))
            return row;
    return NULL;
}

/* -1 unless the variable is a whole number. */
static long number(const char *name)
{
    const char *text = variable(name);
    char *end;
    long value = strtol(text, &end, 10);
    return end > text && !*end && value >= 0 && value <= INT32_MAX ? value : -1;
}

static long count_local_ranks(const launcher_row *row)
{
    long n_hosts_before = row->host_index ? number(row->host_index) : 0;
    for (const char *item = variable(row->n_local_ranks); n_hosts_before >= 0;) {
        char *end;
        long count = strtol(item, &end, 10), n_hosts = strncmp(end, "(x", 2) ? 1 : strtol(end + 2, NULL, 10);
        if (n_hosts_before < n_hosts)
            return count;
        if (n_hosts < 1 || !(item = strchr(item, ',')))
            break;
        item++;
        n_hosts_before -= n_hosts;
    }
    return -1;
}

/* What this host's ranks have between them. Asking for every processor undoes the launcher's binding, and
 * leaves the limits of the job's cgroup. */
static int count_host_cpus(void)
{
    cpu_set_t own, all;
    memset(&all, 0xff, sizeof all);
    bool is_widened =
        sched_getaffinity(0, sizeof own, &own) == 0 && sched_setaffinity(0, sizeof all, &all) == 0;
    int count = sg_processor_count();
    if (is_widened)
        sched_setaffinity(0, sizeof own, &own);
    return count;
}

static int count_threads(const launcher_row *row, long n_local_ranks)
{
    long share = number(row->n_rank_cpus), n_host_cpus = number(row->n_host_cpus);
    if (share < 1)
        share = (n_host_cpus > 0 ? n_host_cpus : count_host_cpus()) / n_local_ranks;
    int n_allowed = sg_thread_count(0);
    return (int)SG_MAX(1, SG_MIN(share, n_allowed));
}

static sg_status read_place(const launcher_row *row, sg_rank_place *out, sg_error *err)
{
    long rank = number(row->rank), n_ranks = number(row->n_ranks), n_local_ranks = count_local_ranks(row);
    if (rank < 0 || rank >= n_ranks || n_local_ranks < 1 || n_local_ranks > n_ranks)
        return sg_fail(err, SG_EUSAGE, "the environment's %s, %s and %s do not describe a rank", row->rank,
                       row->n_ranks, row->n_local_ranks);
    if (n_ranks > MAX_RANKS)
        return sg_fail(err, SG_ELIMIT, "a run has %d ranks at most; give fewer ranks more CPUs each",
                       MAX_RANKS);
    *out = (sg_rank_place){(uint32_t)rank, (uint32_t)n_ranks, (uint32_t)n_local_ranks,
                           count_threads(row, n_local_ranks), (uint64_t)n_ranks};
    for (const char *const *name = row->attempt; *name; name++) {
        out->attempt = sg_hash(out->attempt, sg_bytes_of_text(variable(*name)));
        out->is_attempt_unique |= *variable(*name) != '\0';
    }
    return SG_OK;
}

bool sg_launcher_is_used(const char *launcher)
{
    return launcher && strcmp(launcher, NO_LAUNCHER) != 0;
}

static sg_status refuse(const char *launcher, const launcher_row *starter, sg_error *err)
{
    const launcher_row *row = launchers, *end = launchers + SG_COUNT(launchers);
    while (row < end && strcmp(row->name, launcher) != 0)
        row++;
    if (row == end)
        return sg_fail(err, SG_EUSAGE, "--launcher must be slurm, mpi or " NO_LAUNCHER ", not '%s'",
                       launcher);
    if (starter)
        return sg_fail(err, SG_EUSAGE, "%s started this process, so it needs --launcher %s, not %s",
                       starter->command, starter->name, launcher);
    return sg_fail(err, SG_EUSAGE,
                   "--launcher %s needs %s before the command, in a batch script too (%s is not set); "
                   "--workers N needs no launcher",
                   launcher, row->command, row->n_ranks);
}

sg_status sg_rank_place_find(const char *launcher, sg_rank_place *out, sg_error *err)
{
    *out = (sg_rank_place){0};
    const launcher_row *starter = find_starter();
    if (!launcher && starter && number(starter->n_ranks) > 1)
        return sg_fail(err, SG_EUSAGE,
                       "%s started %ld ranks: add --launcher %s to train one model on all of them, or "
                       "--launcher " NO_LAUNCHER " if each trains its own",
                       starter->command, number(starter->n_ranks), starter->name);
    if (!sg_launcher_is_used(launcher))
        return SG_OK;
    return starter && strcmp(starter->name, launcher) == 0 ? read_place(starter, out, err)
                                                           : refuse(launcher, starter, err);
}

/* Runs loops on OpenMP's threads. */
#include "common/base/parallel.h"

#include <errno.h>
#include <omp.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/base/thread.h"

/* In /proc/self/stat: the field of the kernel's flags, counted from the command's name, and PF_FORKNOEXEC. */
enum { FLAGS_FIELD = 7, FORKED_WITHOUT_EXEC = 0x40 };

static bool was_forked;

static void look_for_fork(void)
{
    char line[512] = "";
    FILE *file = fopen("/proc/self/stat", "re");
    const char *at = file && fread(line, 1, sizeof line - 1, file) ? strrchr(line, ')') : NULL;
    for (int i = 0; at && i < FLAGS_FIELD; i++)
        at = strchr(at + 1, ' ');
    was_forked = at && strtoul(at, NULL, 10) & FORKED_WITHOUT_EXEC;
    if (file)
        fclose(file);
}

/* The first thread of a process that was forked before it loaded the library may have had a pool of OpenMP
 * threads in the parent. The fork did not copy those, so that thread hands its parallel work to this one. */
static struct {
    bool is_started;
    sem_t asked, done;
    sg_team_work *work;
    void *context;
    sg_error *err;
    sg_status status;
} deputy;

static void *serve_as_deputy(void *unused)
{
    while (TEMP_FAILURE_RETRY(sem_wait(&deputy.asked)) == 0) {
        deputy.status = deputy.work(deputy.context, deputy.err);
        sem_post(&deputy.done);
    }
    return unused;
}

sg_status sg_team_run(sg_team team, sg_team_work *work, void *context, sg_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (team.n_threads > 1)
        pthread_once(&once, look_for_fork);
    if (team.n_threads < 2 || !was_forked || syscall(SYS_gettid) != getpid())
        return work(context, err);
    if (!deputy.is_started) {
        pthread_t thread;
        sem_init(&deputy.asked, 0, 0);
        sem_init(&deputy.done, 0, 0);
        SG_TRY(sg_thread_start(&thread, serve_as_deputy, NULL, err));
        pthread_detach(thread);
        deputy.is_started = true;
    }
    deputy.work = work, deputy.context = context, deputy.err = err;
    sem_post(&deputy.asked);
    TEMP_FAILURE_RETRY(sem_wait(&deputy.done));
    return deputy.status;
}

/* Tasks that nobody has started. Each range has a cache line to itself. */
typedef struct {
    _Alignas(64) atomic_size_t next;
    size_t end;
} range;

enum { MAX_RANGES = 256 };

typedef struct {
    sg_team team;
    size_t n_tasks, n_ranges;
    sg_parallel_task *task;
    void *context;
    range *ranges;
    atomic_size_t earliest_failure;
    sg_status status;
    uint64_t alone_until_us; /* If not 0, the caller works alone, and starts no task after this. */
} loop;

static bool is_time_for_team(const loop *self)
{
    return self->alone_until_us && sg_now_us() >= self->alone_until_us;
}

static void run_range(loop *self, range *tasks, int thread, sg_error *err)
{
    sg_error own;
    own.message[0] = '\0';
    /* Looking first leaves a finished range's line shared. All is relaxed, since ordering one task after
     * another would hide their races from ThreadSanitizer. */
    while (atomic_load_explicit(&tasks->next, memory_order_relaxed) < tasks->end && !is_time_for_team(self)) {
        size_t index = atomic_fetch_add_explicit(&tasks->next, 1, memory_order_relaxed);
        if (index >= tasks->end ||
            index > atomic_load_explicit(&self->earliest_failure, memory_order_relaxed))
            return;
        sg_status rc = self->team.cancel && atomic_load(self->team.cancel)
                           ? sg_fail(&own, SG_ECANCELLED, "cancelled")
                           : self->task(self->context, index, thread, &own);
        if (rc == SG_OK)
            continue;
#pragma omp critical(sg_parallel_failure)
        if (index < atomic_load(&self->earliest_failure)) {
            atomic_store(&self->earliest_failure, index);
            self->status = sg_fail(err, rc, "%s", own.message);
        }
    }
}

static void run_ranges(loop *self, int thread, sg_error *err)
{
    for (size_t i = 0; i < self->n_ranges; i++)
        run_range(self, &self->ranges[((size_t)thread + i) % self->n_ranges], thread, err);
}

/* A loop ends only when every thread has come, and on a busy machine one may wait a time slice for a
 * processor. After such a delay, loops of that task start on the caller alone for a while. Those that outlast
 * the delay still get the team. */
typedef struct {
    sg_parallel_task *task;
    uint64_t delay_us, until_us;
} delayed_loop;

enum { LEAST_DELAY_US = 1000, MOST_DELAY_US = 8000, DELAYS_ALONE = 32, N_DELAYED_LOOPS = 8 };

/* The task's entry, or else the one that ends first. */
static delayed_loop *delays_of(sg_parallel_task *task)
{
    static _Thread_local delayed_loop loops[N_DELAYED_LOOPS];
    delayed_loop *found = loops;
    for (delayed_loop *entry = loops; entry < loops + N_DELAYED_LOOPS && found->task != task; entry++)
        found = entry->task == task || entry->until_us < found->until_us ? entry : found;
    return found;
}

static sg_status run_team(void *context, sg_error *err)
{
    loop *self = context;
    delayed_loop *delayed = delays_of(self->task);
    uint64_t started_us = sg_now_us(), own_end_us = 0;
    if (delayed->task == self->task && started_us < delayed->until_us) {
        self->alone_until_us = started_us + delayed->delay_us;
        run_ranges(self, 0, err);
        if (!is_time_for_team(self))
            return self->status;
        self->alone_until_us = 0;
    }
    _Atomic uint64_t late_arrival_us = 0;
    /* Where the host program has OpenMP bind its threads, they must not all share one processor. */
#pragma omp parallel num_threads(self->team.n_threads) proc_bind(spread)
    {
        uint64_t arrival_us = sg_now_us();
        if (arrival_us > started_us + LEAST_DELAY_US)
            atomic_store_explicit(&late_arrival_us, arrival_us, memory_order_relaxed);
        run_ranges(self, omp_get_thread_num(), err);
        if (omp_get_thread_num() == 0)
            own_end_us = sg_now_us();
    }
    if (late_arrival_us > own_end_us + LEAST_DELAY_US) {
        uint64_t delay_us = SG_MIN(late_arrival_us - own_end_us, MOST_DELAY_US);
        *delayed = (delayed_loop){self->task, delay_us, late_arrival_us + DELAYS_ALONE * delay_us};
    }
    return self->status;
}

static sg_status run_loop(loop self, sg_error *err)
{
    range ranges[MAX_RANGES];
    for (size_t i = 0; i < self.n_ranges; i++) {
        atomic_init(&ranges[i].next, self.n_tasks * i / self.n_ranges);
        ranges[i].end = self.n_tasks * (i + 1) / self.n_ranges;
    }
    self.ranges = ranges;
    atomic_init(&self.earliest_failure, SIZE_MAX);
    if (self.n_tasks > 1 && self.team.n_threads > 1)
        return sg_team_run(self.team, run_team, &self, err);
    run_ranges(&self, 0, err); /* Even a team of one costs OpenMP an allocation and a system call. */
    return self.status;
}

sg_status sg_parallel_for(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context, sg_error *err)
{
    return run_loop((loop){team, n_tasks, 1, task, context}, err);
}

sg_status sg_parallel_ranges(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context,
                             sg_error *err)
{
    size_t n_ranges = SG_MIN(SG_MIN((size_t)SG_MAX(team.n_threads, 1), n_tasks), MAX_RANGES);
    return run_loop((loop){team, n_tasks, n_ranges, task, context}, err);
}

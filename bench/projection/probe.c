/* Stands between the library and its parallel loops, for bench/projection.py.
 *
 * It runs a loop's tasks on one core, deals them to the team's threads as those would fall free, and adds up
 * the time that so many cores would need. All times are CPU time. What runs between loops or under a lock is
 * serial. Memory bandwidth, NUMA and the waking of threads cost nothing, so the speed-up is an upper bound.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "boost/engine/engine.h"
#include "common/base/memory.h"
#include "common/base/parallel.h"

#define EXPORTED __attribute__((visibility("default")))

/* With `only_steps`, the clock runs only while an engine computes. */
EXPORTED void sg_projection_start(bool only_steps);
/* Writes a line for each kind of loop: its task's address in the library, then the members of loop_times. */
EXPORTED bool sg_projection_stop(const char *path);

__typeof__(sg_parallel_for) __wrap_sg_parallel_for, __wrap_sg_parallel_ranges;
__typeof__(sg_team_run) __wrap_sg_team_run;
__typeof__(sg_engine_run) __wrap_sg_engine_run, __real_sg_engine_run;
int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex), __real_pthread_mutex_lock(pthread_mutex_t *mutex);
int __wrap_pthread_mutex_trylock(pthread_mutex_t *mutex),
    __real_pthread_mutex_trylock(pthread_mutex_t *mutex);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex), __real_pthread_mutex_unlock(pthread_mutex_t *mutex);

enum { MAX_KINDS = 256 };
static const double barrier_s = 3e-6; /* To start and join a team whose threads are spinning. */

typedef struct {
    sg_parallel_task *task;
    size_t n_loops, n_tasks;
    double serial_s; /* Since the loop before. */
    double locked_s, work_s, span_s;
} loop_times;

static loop_times kinds[MAX_KINDS]; /* The first has no task, and takes what follows the last loop. */
static double serial_s, serial_since_s;
static bool counts_only_steps;

static _Thread_local bool is_in_task, is_in_step;
static _Thread_local int n_locks_held;
static _Thread_local double locked_s;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* What reading a clock adds to each time. It is a system call, and as long as the shortest tasks. */
static double reading_s;

static void time_the_clock(void)
{
    reading_s = 1;
    for (int i = 0; i < 1000; i++) {
        double start_s = seconds(CLOCK_THREAD_CPUTIME_ID),
               spent_s = seconds(CLOCK_THREAD_CPUTIME_ID) - start_s;
        reading_s = SG_MIN(reading_s, spent_s);
    }
}

static void resume_serial(void)
{
    serial_since_s = seconds(CLOCK_PROCESS_CPUTIME_ID) + reading_s;
}

static void pause_serial(void)
{
    serial_s += seconds(CLOCK_PROCESS_CPUTIME_ID) - serial_since_s;
}

void sg_projection_start(bool only_steps)
{
    counts_only_steps = only_steps;
    time_the_clock();
    resume_serial();
}

bool sg_projection_stop(const char *path)
{
    if (!counts_only_steps)
        pause_serial();
    kinds->serial_s = serial_s;
    Dl_info library;
    FILE *file = dladdr(kinds, &library) ? fopen(path, "we") : NULL;
    for (const loop_times *at = kinds; file && at < kinds + MAX_KINDS && (at == kinds || at->task); at++)
        fprintf(file, "%zx %zu %zu %g %g %g %g\n",
                at->task ? (size_t)at->task - (size_t)library.dli_fbase : 0, at->n_loops, at->n_tasks,
                at->serial_s, at->locked_s, at->work_s, at->span_s);
    return file && fclose(file) == 0;
}

static loop_times *times_of(sg_parallel_task *task)
{
    loop_times *at = kinds + 1;
    while (at + 1 < kinds + MAX_KINDS && at->task && at->task != task)
        at++;
    at->task = task;
    return at;
}

typedef struct {
    double busy_s;
    size_t next, end; /* Its range of tasks. */
} ideal_thread;

typedef struct {
    sg_team team;
    size_t n_tasks, n_ranges;
    sg_parallel_task *task;
    void *context;
} loop;

/* Neighbouring tasks run as one thread, whose scratch then stays in cache as it would on a core of its own.
 */
static sg_status time_tasks(const loop *in, double *tasks_s, loop_times *times, sg_error *err)
{
    for (size_t index = 0; index < in->n_tasks; index++) {
        int thread = (int)(index * SG_MIN((size_t)in->team.n_threads, in->n_tasks) / in->n_tasks);
        locked_s = 0;
        double start_s = seconds(CLOCK_THREAD_CPUTIME_ID) + reading_s;
        SG_TRY(in->task(in->context, index, thread, err));
        tasks_s[index] = seconds(CLOCK_THREAD_CPUTIME_ID) - start_s - locked_s;
        times->work_s += tasks_s[index];
        times->locked_s += locked_s;
    }
    return SG_OK;
}

/* Returns the time of the thread that ends last. */
static double deal_tasks(const loop *in, const double *tasks_s, ideal_thread *threads)
{
    double span_s = 0;
    for (size_t i = 0; i < in->n_ranges; i++)
        threads[i] = (ideal_thread){0, in->n_tasks * i / in->n_ranges, in->n_tasks * (i + 1) / in->n_ranges};
    for (size_t n_dealt = 0; n_dealt < in->n_tasks; n_dealt++) {
        int idlest = 0;
        for (int thread = 1; thread < in->team.n_threads; thread++)
            idlest = threads[thread].busy_s < threads[idlest].busy_s ? thread : idlest;
        size_t owner = (size_t)idlest % in->n_ranges;
        while (threads[owner].next == threads[owner].end)
            owner = (owner + 1) % in->n_ranges;
        threads[idlest].busy_s += tasks_s[threads[owner].next++];
        span_s = SG_MAX(span_s, threads[idlest].busy_s);
    }
    return span_s + (in->n_tasks > 1 && in->team.n_threads > 1 ? barrier_s : 0);
}

static sg_status project(loop in, sg_error *err)
{
    if (is_in_task || (counts_only_steps && !is_in_step)) {
        for (size_t index = 0; index < in.n_tasks; index++)
            SG_TRY(in.task(in.context, index, 0, err));
        return SG_OK;
    }
    pause_serial();
    loop_times *times = times_of(in.task);
    times->n_loops++;
    times->n_tasks += in.n_tasks;
    times->serial_s += serial_s;
    serial_s = 0;
    ideal_thread *threads = calloc((size_t)in.team.n_threads, sizeof *threads);
    double *tasks_s = calloc(in.n_tasks + 1, sizeof *tasks_s);
    is_in_task = true;
    sg_status rc = threads && tasks_s ? time_tasks(&in, tasks_s, times, err) : sg_fail_memory(err);
    is_in_task = false;
    if (rc == SG_OK)
        times->span_s += deal_tasks(&in, tasks_s, threads);
    free(tasks_s);
    free(threads);
    resume_serial();
    return rc;
}

sg_status __wrap_sg_parallel_for(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context,
                                 sg_error *err)
{
    return project((loop){team, n_tasks, 1, task, context}, err);
}

sg_status __wrap_sg_parallel_ranges(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context,
                                    sg_error *err)
{
    return project((loop){team, n_tasks, SG_MIN((size_t)team.n_threads, n_tasks), task, context}, err);
}

sg_status __wrap_sg_team_run(sg_team team, sg_team_work *work, void *context, sg_error *err)
{
    (void)team;
    return work(context, err);
}

sg_status __wrap_sg_engine_run(sg_engine *engine, sg_bytes request, const atomic_bool *cancel,
                               sg_buf *partial, sg_error *err)
{
    if (counts_only_steps)
        resume_serial();
    is_in_step = true;
    sg_status rc = __real_sg_engine_run(engine, request, cancel, partial, err);
    is_in_step = false;
    if (counts_only_steps)
        pause_serial();
    return rc;
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (is_in_task && !n_locks_held++)
        locked_s -= seconds(CLOCK_THREAD_CPUTIME_ID);
    return __real_pthread_mutex_lock(mutex);
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    int rc = __real_pthread_mutex_trylock(mutex);
    if (!rc && is_in_task && !n_locks_held++)
        locked_s -= seconds(CLOCK_THREAD_CPUTIME_ID);
    return rc;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (is_in_task && !--n_locks_held)
        locked_s += seconds(CLOCK_THREAD_CPUTIME_ID);
    return __real_pthread_mutex_unlock(mutex);
}

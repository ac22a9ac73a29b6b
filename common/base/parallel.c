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
#include <unistd.h>

#include "common/base/thread.h"

/* In /proc/self/stat: the field of the kernel's flags, counted from the command's name, and PF_FORKNOEXEC. */
enum { FLAGS_FIELD = 7, FORKED_WITHOUT_EXEC = 0x40 };

static bool was_loaded_after_fork;

__attribute__((constructor)) static void look_for_fork(void)
{
    char line[512] = "";
    FILE *file = fopen("/proc/self/stat", "re");
    const char *at = file && fread(line, 1, sizeof line - 1, file) ? strrchr(line, ')') : NULL;
    for (int i = 0; at && i < FLAGS_FIELD; i++)
        at = strchr(at + 1, ' ');
    was_loaded_after_fork = at && strtoul(at, NULL, 10) & FORKED_WITHOUT_EXEC;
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
    if (team.n_threads < 2 || !was_loaded_after_fork || gettid() != getpid())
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

typedef struct {
    sg_team team;
    size_t n_tasks;
    sg_parallel_task *task;
    void *context;
    atomic_size_t next;
    size_t earliest_failure;
    sg_status status;
} loop;

static sg_status run_team(void *context, sg_error *err)
{
    loop *self = context;
    /* Where the host program has OpenMP bind its threads, they must not all share one processor. */
#pragma omp parallel num_threads(self->team.n_threads) if (self->n_tasks > 1) proc_bind(spread)
    {
        sg_error own;
        own.message[0] = '\0';
        for (size_t index; (index = atomic_fetch_add(&self->next, 1)) < self->n_tasks;) {
            sg_status rc = self->team.cancel && atomic_load(self->team.cancel)
                               ? sg_fail(&own, SG_ECANCELLED, "cancelled")
                               : self->task(self->context, index, omp_get_thread_num(), &own);
            if (rc == SG_OK)
                continue;
            atomic_store(&self->next, self->n_tasks);
#pragma omp critical(sg_parallel_failure)
            if (index < self->earliest_failure) {
                self->earliest_failure = index;
                self->status = sg_fail(err, rc, "%s", own.message);
            }
        }
    }
    return self->status;
}

sg_status sg_parallel_for(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context, sg_error *err)
{
    loop self = {team, n_tasks, task, context, .earliest_failure = SIZE_MAX};
    return n_tasks > 1 ? sg_team_run(team, run_team, &self, err) : run_team(&self, err);
}

#include "common/base/system.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"

static bool in_forked_child;

static void note_fork(void)
{
    in_forked_child = true;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

static uint64_t read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t sg_now_us(void)
{
    return read_clock_us(CLOCK_MONOTONIC);
}

uint64_t sg_now_ms(void)
{
    return sg_now_us() / 1000;
}

uint64_t sg_thread_cpu_us(void)
{
    return read_clock_us(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t sg_random_id(void)
{
    uint64_t id = 0;
    while (getrandom(&id, sizeof id, 0) != sizeof id || id == 0)
        continue;
    return id;
}

/* The first number in a cgroup file, over the second if there is one. Infinite for "max" or -1. */
static double read_limit(const char *folder, const char *name)
{
    char path[PATH_MAX], line[64], *end = line;
    FILE *file = sg_path_format(path, NULL, "%s/%s", folder, name) == SG_OK ? fopen(path, "re") : NULL;
    if (!file)
        return INFINITY;
    double limit = fgets(line, sizeof line, file) ? strtod(line, &end) : 0;
    fclose(file);
    return limit > 0 ? limit / fmax(strtod(end, NULL), 1) : INFINITY;
}

static double cpu_limit(const char *folder)
{
    double quota = read_limit(folder, "cpu.cfs_quota_us");
    return isinf(quota) ? read_limit(folder, "cpu.max") : quota / read_limit(folder, "cpu.cfs_period_us");
}

static double memory_limit(const char *folder)
{
    return fmin(read_limit(folder, "memory.max"), read_limit(folder, "memory.limit_in_bytes"));
}

/* The tightest limit over this process's cgroups, version 1 or 2, and their ancestors. */
static double cgroup_limit(double (*limit_of)(const char *folder))
{
    double limit = INFINITY;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[PATH_MAX], folder[PATH_MAX];
    while (groups && fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group || sg_path_format(folder, NULL, "/sys/fs/cgroup/%s%s/", controllers, group) != SG_OK)
            continue;
        for (char *slash; (slash = strrchr(folder + strlen("/sys/fs/cgroup"), '/'));) {
            *slash = '\0';
            limit = fmin(limit, limit_of(folder));
        }
    }
    if (groups)
        fclose(groups);
    return limit;
}

int sg_thread_count(int64_t wanted)
{
    if (in_forked_child)
        return 1;
    if (wanted > 0)
        return (int)wanted;
    cpu_set_t allowed;
    long n_cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return (int)fmax(1, fmin((double)n_cpus, ceil(cgroup_limit(cpu_limit))));
}

uint64_t sg_memory_limit_bytes(void)
{
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (uint64_t)fmin(physical, cgroup_limit(memory_limit));
}

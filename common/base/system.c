/* Clocks, random ids, the host's name, and the processors and memory that may be used. */
#include "common/base/system.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "common/base/affinity.h"
#include "common/base/cgroup.h"
#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/memory.h"

enum { QUOTA_KEPT_MS = 1000, MAX_THREADS = 4096 };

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

uint64_t sg_unix_ms(void)
{
    return read_clock_us(CLOCK_REALTIME) / 1000;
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

sg_host_name sg_this_host(void)
{
    sg_host_name name = {""};
    gethostname(name.text, HOST_NAME_MAX);
    return name;
}

sg_host_name sg_this_process(void)
{
    sg_host_name name = sg_this_host();
    size_t length = strlen(name.text);
    snprintf(name.text + length, sizeof name.text - length, ":%d", getpid());
    return name;
}

/* Reading it takes longer than a small prediction does. */
static int cpu_quota(void)
{
    static atomic_int quota;
    static _Atomic uint64_t kept_until_ms;
    uint64_t now_ms = sg_now_ms();
    if (now_ms >= kept_until_ms) {
        quota = (int)fmin(ceil(sg_cgroup_processors().amount), INT_MAX);
        kept_until_ms = now_ms + QUOTA_KEPT_MS;
    }
    return quota;
}

int sg_processor_count(void)
{
    cpu_set_t allowed;
    int n_allowed = sg_affinity_get(&allowed) ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN);
    int quota = cpu_quota();
    return SG_MAX(1, SG_MIN(n_allowed, quota));
}

static long variable_number(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

int sg_thread_count(int64_t wanted)
{
    if (in_forked_child || wanted == 1)
        return 1;
    if (wanted <= 0)
        wanted = variable_number("OMP_NUM_THREADS");
    if (wanted > 0 && variable_number("SG_OVERSUBSCRIBE") == 1)
        return (int)SG_MIN(wanted, MAX_THREADS);
    int n_processors = sg_processor_count();
    return wanted > 0 && wanted < n_processors ? (int)wanted : n_processors;
}

static double physical_bytes(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

uint64_t sg_memory_limit_bytes(void)
{
    return (uint64_t)fmin(physical_bytes(), sg_cgroup_memory_bytes().amount);
}

/* Containers may share their host name and the path of their cgroup, and yet have a limit each. */
uint64_t sg_memory_pool_id(void)
{
    sg_cgroup_limit limit = sg_cgroup_memory_bytes();
    SG_SCOPED(sg_buf) machine = {0};
    if (sg_file_read("/proc/sys/kernel/random/boot_id", 1 << 16, &machine, NULL) != SG_OK)
        sg_buf_printf(&machine, "%s", sg_this_host().text);
    uint64_t id = sg_hash(limit.amount < physical_bytes() ? limit.group : 0, sg_buf_bytes(&machine));
    return id;
}

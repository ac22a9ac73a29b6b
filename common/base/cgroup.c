/* Reads the CPU and memory limits of this process's cgroup. */
#include "common/base/cgroup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"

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

/* Of equal limits the outermost counts, since more processes share it. */
static sg_cgroup_limit tightest(const char *controller, double (*limit_of)(const char *folder))
{
    sg_cgroup_limit limit = {INFINITY};
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[PATH_MAX], folder[PATH_MAX];
    while (groups && fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group || (*controllers && !strstr(controllers, controller)) ||
            sg_path_format(folder, NULL, "/sys/fs/cgroup/%s%s/", controllers, group) != SG_OK)
            continue;
        for (char *slash; (slash = strrchr(folder + strlen("/sys/fs/cgroup"), '/'));) {
            *slash = '\0';
            double amount = limit_of(folder);
            struct stat info;
            if (isfinite(amount) && amount <= limit.amount && stat(folder, &info) == 0)
                limit = (sg_cgroup_limit){amount, info.st_ino};
        }
    }
    if (groups)
        fclose(groups);
    return limit;
}

sg_cgroup_limit sg_cgroup_processors(void)
{
    return tightest("cpu", cpu_limit);
}

sg_cgroup_limit sg_cgroup_memory_bytes(void)
{
    return tightest("memory", memory_limit);
}

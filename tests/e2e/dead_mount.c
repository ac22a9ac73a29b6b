/* For LD_PRELOAD. Opening or resolving a path that starts with $MOUNT stalls for as long as the file
 * $MOUNT.open or $MOUNT.realpath exists. If $MOUNT_IS_ABSENT is set, opening it fails instead. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int open(const char *path, int flags, ...);

/* Returns whether the path is on the mount. */
static bool stall(const char *path, const char *call)
{
    const char *mount = getenv("MOUNT");
    if (!mount || strncmp(path, mount, strlen(mount)) != 0)
        return false;
    char flag[PATH_MAX];
    snprintf(flag, sizeof flag, "%s.%s", mount, call);
    if (access(flag, F_OK) == 0)
        dprintf(STDERR_FILENO, "stalled in %s\n", call);
    while (access(flag, F_OK) == 0)
        usleep(10000);
    return true;
}

int open(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    int mode = va_arg(args, int);
    va_end(args);
    if (stall(path, "open") && getenv("MOUNT_IS_ABSENT")) {
        errno = ENOENT;
        return -1;
    }
    return ((__typeof__(&open))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}

FILE *fopen(const char *filename, const char *modes)
{
    stall(filename, "open");
    return ((__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen"))(filename, modes);
}

char *realpath(const char *name, char *resolved)
{
    stall(name, "realpath");
    return ((__typeof__(&realpath))dlsym(RTLD_NEXT, "realpath"))(name, resolved);
}

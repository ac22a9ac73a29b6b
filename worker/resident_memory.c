/* Reads how much of this process is in memory, and says what a limit on that leaves for a job. */
#include "worker/resident_memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/system.h"

enum { UNTOUCHED_CODE_BYTES = 2 << 20, THREAD_BYTES = 64 << 20 };

uint64_t sg_program_bytes(void)
{
    return sg_resident_bytes() + UNTOUCHED_CODE_BYTES;
}

int sg_thread_count_within(int64_t wanted, uint64_t limit_bytes)
{
    int n_threads = sg_thread_count(wanted);
    return wanted > 0 || !limit_bytes
               ? n_threads
               : (int)SG_MIN(SG_MAX(limit_bytes / THREAD_BYTES, 1), (uint64_t)n_threads);
}

/* It allocates nothing, since it is called when memory is short. */
uint64_t sg_resident_bytes(void)
{
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *second = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

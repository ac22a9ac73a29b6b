/* Places arrays in memory or in scratch files, and bounds the files' resident pages. */
#include "common/base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mounts.h"
#include "common/base/pool_item.h"

/* A new file is a quarter of those before it, within these bounds, unless one array needs more. */
enum { MIN_FILE_BYTES = 8 << 20, MAX_FILE_BYTES = 1 << 30 };

/* It is filled from its start, and goes when the last of its arrays does. */
typedef struct scratch_file {
    struct scratch_file *next;
    char *start;
    size_t size, n_taken, n_arrays;
} scratch_file;

typedef struct {
    struct sg_pool_item item;
    sg_scratch *scratch;
    sg_array_use use;
    scratch_file *file; /* NULL for an array in memory. */
} array_record;

struct sg_scratch {
    sg_scratch_limits limits;
    uint64_t preferred_bytes[SG_N_ARRAY_USES];
    _Atomic uint64_t memory_bytes, used_bytes[SG_N_ARRAY_USES], file_bytes;
    _Atomic uint64_t other_mapped_bytes; /* Resident pages of other files, such as the program's. */
    int statm_fd;

    pthread_mutex_t lock; /* Guards what follows. */
    scratch_file *files, *filling[SG_N_ARRAY_USES];
    bool is_full;
    sg_error failure;
};

static const char *default_folder(void)
{
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < SG_COUNT(folders); i++)
        if (folders[i] && access(folders[i], W_OK | X_OK) == 0 && !sg_is_in_memory(folders[i]) &&
            !sg_network_file_system(folders[i]))
            return folders[i];
    return NULL;
}

/* Some file systems, such as NFS, make no file without a name. */
static sg_status open_unnamed(const char *folder, int *fd, sg_error *err)
{
    *fd = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (*fd < 0 && errno == EOPNOTSUPP) {
        char path[PATH_MAX];
        SG_TRY(sg_path_format(path, err, "%s/statgrove-XXXXXX", folder));
        if ((*fd = mkostemp(path, O_CLOEXEC)) >= 0)
            unlink(path);
    }
    return *fd < 0 ? sg_fail_errno(err, "cannot make a scratch file in %s", folder) : SG_OK;
}

sg_status sg_scratch_choose_folder(const char **folder, sg_error *err)
{
    if (!*folder) {
        *folder = default_folder();
        return SG_OK;
    }
    int fd;
    SG_TRY(open_unnamed(*folder, &fd, err));
    close(fd);
    if (sg_is_in_memory(*folder))
        sg_log(SG_LOG_WARNING, "%s is not on a disk, so scratch files there take memory", *folder);
    return SG_OK;
}

sg_status sg_scratch_new(sg_scratch **out, sg_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    **out = (sg_scratch){.statm_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    memset((*out)->preferred_bytes, 0xff, sizeof(*out)->preferred_bytes);
    return SG_OK;
}

void sg_scratch_free(sg_scratch *scratch)
{
    if (scratch && scratch->statm_fd >= 0)
        close(scratch->statm_fd);
    free(scratch);
}

void sg_scratch_set_limits(sg_scratch *scratch, sg_scratch_limits limits)
{
    scratch->limits = limits;
    scratch->is_full = false;
}

void sg_scratch_prefer(sg_scratch *scratch, sg_array_use use, uint64_t memory_bytes)
{
    scratch->preferred_bytes[use] = memory_bytes;
}

/* Of all mapped files. It is measured, since one touch may map anything from 4 kB to 2 MB. */
static uint64_t resident_file_bytes(const sg_scratch *scratch)
{
    char text[128] = "", *at = text;
    uint64_t n_pages = 0;
    for (int field = pread(scratch->statm_fd, text, sizeof text - 1, 0) > 0 ? 3 : 0; field > 0; field--)
        n_pages = strtoull(at, &at, 10);
    return n_pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* A write to a mapping raises SIGBUS if it finds no space, so all of it is reserved first. Returns an errno.
 */
static int reserve(int fd, size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return EFBIG;                                /* In place of SIGXFSZ. */
    ioctl(fd, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL}); /* Btrfs would need new space for each later write. */
    int failure;
    while ((failure = posix_fallocate(fd, 0, (off_t)size)) == EINTR)
        continue;
    return failure;
}

static sg_status add_file(sg_scratch *scratch, sg_array_use use, size_t least_bytes, sg_error *err)
{
    if (scratch->statm_fd < 0) {
        if ((scratch->statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) < 0)
            return sg_fail_errno(err, "cannot open /proc/self/statm");
        scratch->other_mapped_bytes = resident_file_bytes(scratch);
    }
    size_t size = SG_MAX(least_bytes, SG_MIN(MIN_FILE_BYTES + scratch->file_bytes / 4, MAX_FILE_BYTES));
    int fd;
    SG_TRY(open_unnamed(scratch->limits.folder, &fd, err));
    int failure = reserve(fd, size);
    char *start = failure ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    failure = failure ? failure : errno;
    close(fd);
    if (start == MAP_FAILED)
        return sg_fail(err, SG_EIO,
                       "cannot add %zu MB to the %llu MB of scratch files in %s: %s; make room there, name "
                       "another folder with --scratch, or give more memory",
                       size >> 20, (unsigned long long)(scratch->file_bytes >> 20), scratch->limits.folder,
                       strerror(failure));
    scratch_file *file = malloc(sizeof *file);
    if (!file) {
        munmap(start, size);
        return sg_fail_memory(err);
    }
    *file = (scratch_file){scratch->files, start, size};
    scratch->files = scratch->filling[use] = file;
    return SG_OK;
}

static void remove_from_file(const array_record *record)
{
    sg_scratch *scratch = record->scratch;
    scratch_file *file = record->file, **link = &scratch->files;
    pthread_mutex_lock(&scratch->lock);
    scratch->file_bytes -= record->item.bytes;
    bool is_empty = --file->n_arrays == 0;
    while (is_empty && *link != file)
        link = &(*link)->next;
    if (is_empty)
        *link = file->next;
    if (is_empty && scratch->filling[record->use] == file)
        scratch->filling[record->use] = NULL;
    pthread_mutex_unlock(&scratch->lock);
    if (is_empty) {
        munmap(file->start, file->size);
        free(file);
    }
}

static void uncount(const array_record *record)
{
    record->scratch->memory_bytes -= record->item.bytes;
    record->scratch->used_bytes[record->use] -= record->item.bytes;
}

static void release_array(struct sg_pool_item *item)
{
    array_record *record = (array_record *)item;
    (record->file ? remove_from_file : uncount)(record);
    free(record);
}

/* An array that may stay in memory does not try a disk again that was found full. */
static void *put_in_file(array_record *record, bool may_stay)
{
    sg_scratch *scratch = record->scratch;
    size_t n_bytes = record->item.bytes;
    void *array = NULL;
    sg_error failure;
    pthread_mutex_lock(&scratch->lock);
    scratch_file *file = scratch->filling[record->use];
    if (!file || file->size - file->n_taken < n_bytes) {
        bool is_added =
            !(may_stay && scratch->is_full) && add_file(scratch, record->use, n_bytes, &failure) == SG_OK;
        file = is_added ? scratch->filling[record->use] : NULL;
        scratch->is_full = !is_added;
        if (!is_added && !may_stay)
            scratch->failure = failure;
    }
    if (file) {
        array = file->start + file->n_taken;
        file->n_taken += n_bytes;
        file->n_arrays++;
        record->file = file;
        scratch->file_bytes += n_bytes;
    }
    pthread_mutex_unlock(&scratch->lock);
    return array;
}

void *sg_scratch_alloc(sg_scratch *scratch, sg_array_use use, sg_pool *pool, size_t count, size_t size)
{
    size_t n_bytes;
    if (!scratch || !scratch->limits.folder || __builtin_mul_overflow(count, size, &n_bytes) ||
        n_bytes > SIZE_MAX / 2)
        return sg_pool_alloc(pool, count, size);
    array_record *record = pool->failed ? NULL : malloc(sizeof *record);
    if (!record) {
        pool->failed = true;
        return NULL;
    }
    n_bytes = SG_ROUND_UP(n_bytes, SG_POOL_ALIGNMENT) + SG_POOL_ALIGNMENT;
    *record = (array_record){{pool->items, n_bytes, release_array}, scratch, use};
    /* It is counted first, so that two threads cannot both take the last of the room. */
    bool fits = atomic_fetch_add(&scratch->memory_bytes, n_bytes) + n_bytes <= scratch->limits.memory_bytes;
    bool is_preferred =
        atomic_fetch_add(&scratch->used_bytes[use], n_bytes) + n_bytes <= scratch->preferred_bytes[use];
    void *array = fits && is_preferred ? NULL : put_in_file(record, fits);
    if (array || !fits)
        uncount(record);
    if (!array && !fits) {
        free(record);
        pool->failed = true;
        return NULL;
    }
    pool->items = &record->item;
    return array ? array : sg_pool_alloc(pool, count, size);
}

void *sg_scratch_copy(sg_scratch *scratch, sg_array_use use, sg_pool *pool, const void *from, size_t count,
                      size_t size)
{
    void *copy = sg_scratch_alloc(scratch, use, pool, count, size);
    return copy && count ? memcpy(copy, from, count * size) : copy;
}

sg_status sg_scratch_explain(sg_scratch *scratch, sg_status status, sg_error *err)
{
    sg_status cause = scratch->failure.status;
    scratch->failure.status = SG_OK;
    return status == SG_ENOMEM && cause != SG_OK ? sg_fail(err, cause, "%s", scratch->failure.message)
                                                 : status;
}

static bool needs_trimming(const sg_scratch *scratch)
{
    return resident_file_bytes(scratch) > scratch->other_mapped_bytes + scratch->limits.window_bytes / 2;
}

void sg_scratch_trim(sg_scratch *scratch)
{
    if (!scratch || scratch->file_bytes <= scratch->limits.window_bytes / 2 || !needs_trimming(scratch))
        return;
    pthread_mutex_lock(&scratch->lock);
    if (needs_trimming(scratch)) { /* Unless the thread that had the lock has emptied it. */
        for (const scratch_file *file = scratch->files; file; file = file->next)
            madvise(file->start, file->size, MADV_DONTNEED);
        /* The program around this library may map files of its own at any time. */
        scratch->other_mapped_bytes = resident_file_bytes(scratch);
    }
    pthread_mutex_unlock(&scratch->lock);
}

uint64_t sg_scratch_memory_bytes(const sg_scratch *scratch)
{
    return scratch->memory_bytes;
}

uint64_t sg_scratch_file_bytes(const sg_scratch *scratch)
{
    return scratch->file_bytes;
}

size_t sg_scratch_n_windows(const sg_scratch *scratch, uint64_t n_bytes)
{
    if (!scratch || scratch->file_bytes <= scratch->limits.window_bytes / 2)
        return 1;
    return 1 + SG_MIN(n_bytes, scratch->file_bytes) / (scratch->limits.window_bytes / 2 + 1);
}

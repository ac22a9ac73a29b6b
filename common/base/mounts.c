/* Tells network file systems and those in memory from local disks. */
#include "common/base/mounts.h"

#include <errno.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/memory.h"

enum { FUSE_MAGIC = 0x65735546 };

static const struct {
    uint32_t magic;
    const char *name;
} network_file_systems[] = {
    {0x6969, "NFS"},        {0xff534d42, "SMB"},  {0xfe534d42, "SMB"},  {0x00c36400, "Ceph"},
    {0x5346414f, "AFS"},    {0x6b414653, "AFS"},  {0x47504653, "GPFS"}, {0x0bd00bd0, "Lustre"},
    {0x19830326, "BeeGFS"}, {FUSE_MAGIC, "FUSE"},
};

/* FUSE may be anything. These are a disk, a container's own files, and a folder of a virtual machine's host.
 */
static bool is_local_fuse(const char *path)
{
    static const char *const types[] = {" - fuseblk", " - fuse.fuse-overlayfs ", " - virtiofs "};
    struct stat info;
    FILE *mounts = stat(path, &info) ? NULL : fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return false;
    char device[32], *line = NULL;
    snprintf(device, sizeof device, " %u:%u /", major(info.st_dev), minor(info.st_dev));
    bool is_local = false;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;)
        for (size_t i = 0; i < SG_COUNT(types); i++)
            is_local |= strstr(line, device) && strstr(line, types[i]);
    free(line);
    fclose(mounts);
    return is_local;
}

const char *sg_network_file_system(const char *path)
{
    char copy[PATH_MAX], *nearest = copy;
    struct statfs info;
    if (sg_path_format(copy, NULL, "%s", path) != SG_OK)
        return NULL;
    while (statfs(nearest, &info)) {
        if (errno != ENOENT || strcmp(nearest, ".") == 0)
            return NULL;
        nearest = dirname(nearest);
    }
    for (size_t i = 0; i < SG_COUNT(network_file_systems); i++)
        if ((uint32_t)info.f_type == network_file_systems[i].magic)
            return info.f_type == FUSE_MAGIC && is_local_fuse(nearest) ? NULL : network_file_systems[i].name;
    return NULL;
}

bool sg_is_in_memory(const char *folder)
{
    struct statfs info;
    return statfs(folder, &info) == 0 && (info.f_type == TMPFS_MAGIC || (uint32_t)info.f_type == RAMFS_MAGIC);
}

const char *sg_local_temporary_folder(const char *usual)
{
    const char *const folders[] = {getenv("TMPDIR"), usual, "/dev/shm"};
    for (size_t i = 0; i < SG_COUNT(folders); i++)
        if (folders[i] && access(folders[i], W_OK | X_OK) == 0 && !sg_network_file_system(folders[i]))
            return folders[i];
    return NULL;
}

sg_status sg_large_temporary_folder_make(const char *purpose, char path[PATH_MAX], sg_error *err)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent || sg_network_file_system(parent))
        parent = "/var/tmp"; /* /tmp may be memory. */
    SG_TRY(sg_path_format(path, err, "%s/statgrove-%s-XXXXXX", parent, purpose));
    return mkdtemp(path) ? SG_OK
                         : sg_fail_errno(err, "cannot make a folder for the %s in %s", purpose, parent);
}

/* Reads whole files, writes files atomically, and makes and removes folders. */
#include "common/base/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/s3/download.h"
#include "common/base/s3/upload.h"
#include "common/base/system.h"

sg_status sg_path_format(char out[PATH_MAX], sg_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(out, PATH_MAX, format, args);
    va_end(args);
    return length < PATH_MAX ? SG_OK : sg_fail(err, SG_ELIMIT, "the path %.80s... is too long", out);
}

sg_status sg_path_join(char out[PATH_MAX], const char *folder, const char *name, sg_error *err)
{
    return sg_path_format(out, err, "%s%s%s", folder, *folder && folder[strlen(folder) - 1] == '/' ? "" : "/",
                          name);
}

/* One slash is enough, since Python's pathlib turns s3://a into s3:/a. fsspec chains schemes with colons. */
sg_status sg_path_check(const char *path, sg_error *err)
{
    const char *at = path + strcspn(path, "@/: ");
    if (at > path && *at == '@' && isalpha((unsigned char)at[1]) && at[1 + strcspn(at + 1, "@/: ")] == ':')
        return sg_fail(err, SG_EINVAL,
                       "%s is a URL for scp, which does not work: mount the storage, or use a copy", path);
    size_t size = 0;
    while (isalnum((unsigned char)path[size]) || (path[size] && strchr("+-._:", path[size])))
        size++;
    if (!isalpha((unsigned char)*path) || path[size - 1] != ':' || path[size] != '/')
        return SG_OK;
    const char *remedy = sg_is_object_url(path) ? "this needs a local path"
                         : strncmp(path, "s3:/", 4) == 0
                             ? "lacks a slash; in Python, give it as a str, not a Path"
                             : "only local paths and s3:// work: mount the storage, or use a copy";
    return sg_fail(err, SG_EINVAL, "%s is a URL, and %s", path, remedy);
}

sg_status sg_file_open(const char *path, FILE **out, sg_error *err)
{
    if (sg_is_object_url(path))
        return sg_download_stream(path, out, err);
    SG_TRY(sg_path_check(path, err));
    return (*out = fopen(path, "rbe")) ? SG_OK : sg_fail_errno(err, "cannot open %s", path);
}

sg_status sg_file_exists(const char *path, bool *exists, sg_error *err)
{
    if (sg_is_object_url(path)) {
        sg_status rc = sg_object_stat(path, &(sg_object_version){0}, err);
        *exists = rc == SG_OK;
        return rc == SG_ENOTFOUND ? SG_OK : rc;
    }
    *exists = access(path, F_OK) == 0;
    return *exists || errno == ENOENT || errno == ENOTDIR ? SG_OK
                                                          : sg_fail_errno(err, "cannot read %s", path);
}

sg_status sg_file_remove(const char *path, sg_error *err)
{
    if (sg_is_object_url(path))
        return sg_object_remove(path, err);
    return unlink(path) && errno != ENOENT ? sg_fail_errno(err, "cannot remove %s", path) : SG_OK;
}

sg_status sg_file_read(const char *path, size_t max_bytes, sg_buf *out, sg_error *err)
{
    FILE *stream;
    SG_TRY(sg_file_open(path, &stream, err));
    size_t start = out->size, got;
    char block[1 << 16];
    while (out->size - start <= max_bytes && !out->failed && (got = fread(block, 1, sizeof block, stream)))
        sg_buf_put(out, block, got);
    sg_status rc = ferror(stream) ? sg_fail_errno(err, "cannot read %s", path) : sg_buf_status(out, err);
    fclose(stream);
    if (rc == SG_OK && out->size - start > max_bytes)
        return sg_fail(err, SG_ELIMIT, "%s is larger than the limit of %zu bytes", path, max_bytes);
    return rc;
}

sg_status sg_output_open(sg_output *output, const char *path, mode_t mode, sg_error *err)
{
    *output = (sg_output){.stream = stdout, .path = "the standard output"};
    if (!path || strcmp(path, "-") == 0)
        return SG_OK;
    output->stream = NULL;
    if (sg_is_object_url(path)) {
        SG_TRY(sg_path_format(output->path, err, "%s", path));
        return sg_upload_open(path, &output->upload, &output->stream, err);
    }
    SG_TRY(sg_path_check(path, err));
    /* Renaming onto a link would replace the link, and onto a device the device. */
    if (!realpath(path, output->path))
        SG_TRY(sg_path_format(output->path, err, "%s", path));
    struct stat old;
    bool exists = stat(path, &old) == 0;
    int fd;
    if (exists && !S_ISREG(old.st_mode)) {
        fd = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        SG_TRY(sg_path_format(output->temporary, err, "%s.%08x.tmp", output->path, (unsigned)sg_random_id()));
        fd = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  exists ? mode & old.st_mode : mode);
    }
    if (fd < 0)
        return sg_fail_errno(err, "cannot write %s", path);
    output->stream = fdopen(fd, "wb");
    if (output->stream)
        return SG_OK;
    close(fd);
    unlink(output->temporary);
    return sg_fail_memory(err);
}

sg_status sg_output_close(sg_output *output, sg_status status, sg_error *err)
{
    if (!output->stream)
        return status;
    if (output->upload) {
        output->stream = NULL;
        return sg_upload_close(output->upload, status, err);
    }
    bool staged = output->temporary[0];
    if (status == SG_OK &&
        (fflush(output->stream) || ferror(output->stream) || (staged && fsync(fileno(output->stream)))))
        status = sg_fail_errno(err, "cannot write %s", output->path);
    if (output->stream != stdout)
        fclose(output->stream);
    output->stream = NULL;
    if (!staged)
        return status;
    if (status == SG_OK && rename(output->temporary, output->path))
        status = sg_fail_errno(err, "cannot write %s", output->path);
    if (status == SG_OK)
        return sg_file_sync_parent(output->path, err);
    unlink(output->temporary);
    return status;
}

sg_status sg_file_write(const char *path, sg_bytes bytes, mode_t mode, sg_error *err)
{
    sg_output output;
    SG_TRY(sg_output_open(&output, path, mode, err));
    if (bytes.size)
        fwrite(bytes.data, 1, bytes.size, output.stream);
    return sg_output_close(&output, SG_OK, err);
}

sg_status sg_file_copy(const char *from, const char *to, mode_t mode, sg_error *err)
{
    FILE *stream;
    sg_output output;
    SG_TRY(sg_file_open(from, &stream, err));
    SG_TRY(SG_ON_FAILURE(sg_output_open(&output, to, mode, err), fclose(stream)));
    char block[1 << 16];
    for (size_t got; !ferror(output.stream) && (got = fread(block, 1, sizeof block, stream));)
        fwrite(block, 1, got, output.stream);
    sg_status rc = ferror(stream) ? sg_fail_errno(err, "cannot read %s", from) : SG_OK;
    fclose(stream);
    return sg_output_close(&output, rc, err);
}

sg_status sg_output_check(const char *path, sg_error *err)
{
    if (sg_is_object_url(path))
        return sg_upload_check(path, err);
    sg_output trial;
    SG_TRY(sg_output_open(&trial, path, 0666, err));
    sg_status discarded = sg_output_close(&trial, SG_ECANCELLED, NULL);
    return discarded == SG_ECANCELLED ? SG_OK : discarded;
}

sg_status sg_file_sync_parent(const char *path, sg_error *err)
{
    char copy[PATH_MAX];
    SG_TRY(sg_path_format(copy, err, "%s", path));
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    sg_status rc = fd < 0 || fsync(fd) ? sg_fail_errno(err, "cannot sync the folder of %s", path) : SG_OK;
    if (fd >= 0)
        close(fd);
    return rc;
}

sg_status sg_folder_make_with_parents(const char *path, int n_parents, mode_t mode, sg_error *err)
{
    SG_TRY(sg_path_check(path, err));
    char copy[PATH_MAX];
    SG_TRY(sg_path_format(copy, err, "%s", path));
    const char *parent = dirname(copy);
    if (n_parents > 0)
        SG_TRY(sg_folder_make_with_parents(parent, n_parents - 1, mode, err));
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return SG_OK;
    if (errno == ENOENT)
        return sg_fail(err, SG_EIO, "cannot make the folder %s, as %s does not exist; mount it or make it",
                       path, parent);
    return sg_fail_errno(err, "cannot make the folder %s", path);
}

sg_status sg_folder_make(const char *path, mode_t mode, sg_error *err)
{
    return sg_folder_make_with_parents(path, 0, mode, err);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

sg_status sg_folder_remove(const char *path, sg_error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
        return sg_fail_errno(err, "cannot remove %s", path);
    return SG_OK;
}

void sg_folder_remove_matches(const char *folder, const char *pattern)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

void sg_path_revalidate(const char *path)
{
    if (sg_is_object_url(path))
        return;
    char prefix[PATH_MAX];
    snprintf(prefix, sizeof prefix, "%s%s", *path == '/' ? "" : "./", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int fd = open(prefix, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0)
            close(fd);
        *slash = '/';
    }
}

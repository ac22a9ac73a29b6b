/* Expands folders and globs into a sorted list of data files. */
#include "data/formats/list_files.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "data/io/unsupported_formats.h"
#include "data/rows/sidecar.h"

#define WILDCARDS "*?[{"

void sg_files_release(sg_files *files)
{
    for (size_t i = 0; i < files->paths.count; i++)
        free(files->paths.items[i]);
    free(files->paths.items);
    *files = (sg_files){0};
}

static sg_status add_file(sg_files *files, const char *path, sg_error *err)
{
    sg_text_list *paths = &files->paths;
    if (!SG_GROW(paths->items, files->capacity, paths->count + 1) ||
        !(paths->items[paths->count] = strdup(path)))
        return sg_fail_memory(err);
    paths->count++;
    return SG_OK;
}

sg_status sg_files_copy(sg_files *to, const sg_files *from, sg_error *err)
{
    to->above_size = from->above_size;
    for (size_t i = 0; i < from->paths.count; i++)
        SG_TRY(add_file(to, from->paths.items[i], err));
    return SG_OK;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Takes the first name off a path; empty at its end. */
static sg_string next_name(const char **path)
{
    const char *start = *path + strspn(*path, "/");
    *path = strchrnul(start, '/');
    return sg_string_between(start, *path);
}

/* As in Spark, a partition's name may start with an underscore. */
static bool is_hidden(sg_string name)
{
    return name.size && (name.data[0] == '.' || (name.data[0] == '_' && !memchr(name.data, '=', name.size)));
}

static sg_status add_folder(sg_files *files, const char *path, sg_error *err)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    sg_status rc = walk ? SG_OK : sg_fail_errno(err, "cannot list %s", path);
    for (FTSENT *entry; rc == SG_OK && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level && is_hidden(sg_string_of(entry->fts_name))) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (kind == FTS_F && !sg_is_sidecar(entry->fts_name)) {
            rc = add_file(files, entry->fts_path, err);
        } else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS || kind == FTS_SLNONE) {
            errno = kind == FTS_SLNONE ? ENOENT : entry->fts_errno;
            rc = sg_fail_errno(err, "cannot read %s", entry->fts_path);
        }
    }
    if (walk)
        fts_close(walk);
    return rc;
}

static sg_status add_file_or_folder(sg_files *files, const char *path, sg_error *err)
{
    struct stat info;
    if (stat(path, &info))
        return sg_fail_errno(err, "cannot open %s", path);
    return S_ISDIR(info.st_mode) ? add_folder(files, path, err) : add_file(files, path, err);
}

/* A hidden name counts only where the pattern spells out its first character, as a shell has it for dots. */
static bool passes_hidden_name(const char *match, const char *pattern)
{
    for (sg_string name; (name = next_name(&match)).size;)
        if (next_name(&pattern).data[0] != name.data[0] && is_hidden(name))
            return true;
    return false;
}

static int stop_if_forbidden(const char *path, int code)
{
    (void)path;
    return code == EACCES;
}

/* Adds the matches to `files`, unless that is NULL, and says whether there were any. */
static sg_status match(const char *pattern, sg_files *files, bool *found_any, sg_error *err)
{
    glob_t found = {0};
    int result = glob(pattern, GLOB_BRACE, stop_if_forbidden, &found);
    sg_status rc = result && result != GLOB_NOMATCH
                       ? sg_fail(err, SG_EIO, "cannot list a folder that %s passes through", pattern)
                       : SG_OK;
    *found_any = found.gl_pathc;
    for (size_t i = 0; files && rc == SG_OK && i < found.gl_pathc; i++)
        if (!passes_hidden_name(found.gl_pathv[i], pattern) && !sg_is_sidecar(found.gl_pathv[i]))
            rc = add_file_or_folder(files, found.gl_pathv[i], err);
    globfree(&found);
    return rc;
}

/* glob() takes the name ** for one folder, where users mean any number. */
static sg_status add_matches(sg_files *files, const char *pattern, sg_error *err)
{
    const char *rest = pattern;
    sg_string name;
    bool found;
    while ((name = next_name(&rest)).size && !sg_string_equal(name, sg_string_of("**")))
        continue;
    if (!*rest)
        return match(pattern, files, &found, err);
    char folders[PATH_MAX], deeper[PATH_MAX];
    SG_TRY(sg_path_format(folders, err, "%.*s", (int)(name.data - pattern), pattern));
    do {
        SG_TRY(sg_path_format(deeper, err, "%s%s", folders, rest + 1));
        SG_TRY(add_matches(files, deeper, err));
        SG_TRY(sg_path_format(deeper, err, "%s*/", folders));
        SG_TRY(match(strcpy(folders, deeper), NULL, &found, err));
    } while (found);
    return SG_OK;
}

/* A file counts once, in however many ways the pattern reaches it. */
static sg_status add_glob(sg_files *files, const char *pattern, sg_error *err)
{
    sg_text_list *paths = &files->paths;
    size_t first = paths->count, n_kept = first;
    SG_TRY(add_matches(files, pattern, err));
    if (paths->count > first)
        qsort(paths->items + first, paths->count - first, sizeof *paths->items, compare_paths);
    for (size_t i = first; i < paths->count; i++) {
        if (n_kept > first && strcmp(paths->items[i], paths->items[n_kept - 1]) == 0)
            free(paths->items[i]);
        else
            paths->items[n_kept++] = paths->items[i];
    }
    paths->count = n_kept;
    return SG_OK;
}

static bool is_glob(const char *path)
{
    struct stat info;
    return strpbrk(path, WILDCARDS) && stat(path, &info);
}

/* The folders that lead to every given file and folder, and to the first wildcard of every glob. */
static size_t measure_above(const char *const *given, size_t n_given)
{
    size_t shared = SIZE_MAX;
    for (size_t i = 0; i < n_given; i++) {
        const char *path = given[i];
        size_t size = is_glob(path) ? strcspn(path, WILDCARDS) : strlen(path), same = 0;
        while (size && !path[size + strspn(path + size, "/")] && path[size - 1] == '/')
            size--;
        while (same < SG_MIN(size, shared) && path[same] == given[0][same])
            same++;
        const char *slash = memrchr(path, '/', same);
        shared = slash ? (size_t)(slash + 1 - path) : 0;
    }
    return shared;
}

/* What a shell's wildcard takes along, and nobody means. */
static bool is_bookkeeping(const char *path)
{
    for (const char *rest = path; *rest;)
        if (sg_text_among(next_name(&rest), "_temporary|_success|_metadata|_common_metadata|_delta_log"))
            return true;
    return sg_is_sidecar(path);
}

static sg_status add_given(sg_files *files, const char *path, sg_error *err)
{
    size_t before = files->paths.count;
    if (strcmp(path, "-") == 0)
        return add_file(files, path, err);
    SG_TRY(sg_path_check(path, err));
    SG_TRY(is_glob(path) ? add_glob(files, path, err) : add_file_or_folder(files, path, err));
    return files->paths.count > before ? SG_OK : sg_fail(err, SG_ENOTFOUND, "no data files in %s", path);
}

sg_status sg_files_find(sg_files *files, const char *const *given, size_t n_given, sg_error *err)
{
    if (!n_given)
        return sg_fail(err, SG_EUSAGE, "name the data: files, folders, or - for the standard input");
    files->above_size = measure_above(given, n_given);
    for (size_t i = 0; i < n_given; i++)
        if (n_given == 1 || !is_bookkeeping(given[i] + files->above_size))
            SG_TRY(add_given(files, given[i], err));
    if (!files->paths.count)
        return sg_fail(err, SG_ENOTFOUND, "no data files in %s", given[0]);
    qsort(files->paths.items, files->paths.count, sizeof *files->paths.items, compare_paths);
    return sg_unsupported_check_folders(&files->paths, err);
}

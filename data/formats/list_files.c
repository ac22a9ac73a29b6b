/* Expands folders and globs into a sorted list of data files. */
#include "data/formats/list_files.h"

#include <errno.h>
#include <fnmatch.h>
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
    sg_object_list_release(&files->objects);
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
    to->may_have_sidecars = from->may_have_sidecars;
    for (size_t i = 0; i < from->objects.count; i++)
        SG_TRY(sg_object_list_add(&to->objects, from->objects.items[i].url, &from->objects.items[i].version,
                                  err));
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

/* Whether the pattern, which has no braces, leads to the key or to a folder above it, as add_glob would. */
static bool reaches(const char *pattern, const char *key)
{
    sg_string wanted = next_name(&pattern);
    bool is_any_depth = sg_string_equal(wanted, sg_string_of("**")) && *pattern;
    if (is_any_depth && reaches(pattern, key))
        return true;
    sg_string name = next_name(&key);
    if (!name.size || (is_hidden(name) && wanted.data[0] != name.data[0]))
        return !name.size && !wanted.size;
    if (!wanted.size || is_any_depth)
        return reaches(wanted.data, key);
    char wanted_text[PATH_MAX], text[PATH_MAX];
    snprintf(wanted_text, sizeof wanted_text, "%.*s", (int)wanted.size, wanted.data);
    snprintf(text, sizeof text, "%.*s", (int)name.size, name.data);
    return (*key || !*pattern) && fnmatch(wanted_text, text, 0) == 0 && reaches(pattern, key);
}

/* Appends each pattern that the braces stand for, with a NUL. The innermost pair goes first. */
static sg_status expand_braces(const char *pattern, sg_buf *out, sg_error *err)
{
    enum { MAX_BYTES = 1 << 20 };
    const char *open = strrchr(pattern, '{'), *close = open ? strchr(open, '}') : NULL;
    if (!close) {
        sg_buf_put(out, pattern, strlen(pattern) + 1);
        return out->size > MAX_BYTES
                   ? sg_fail(err, SG_ELIMIT, "the braces of a pattern stand for over 1 MB of names")
                   : sg_buf_status(out, err);
    }
    SG_SCOPED(sg_buf) one = {0};
    for (const char *choice = open + 1, *end; choice <= close; choice = end + 1, one.size = 0) {
        end = choice + strcspn(choice, ",}");
        sg_buf_printf(&one, "%.*s%.*s%s", (int)(open - pattern), pattern, (int)(end - choice), choice,
                      close + 1);
        SG_TRY(sg_buf_status(&one, err));
        SG_TRY(expand_braces((const char *)one.data, out, err));
    }
    return SG_OK;
}

static sg_status add_object(sg_files *files, const char *url, const sg_object_version *version, sg_error *err)
{
    SG_TRY(sg_object_list_add(&files->objects, url, version, err));
    return add_file(files, url, err);
}

/* A store has no folders, only keys with slashes. One that ends in a slash stands for an empty folder. */
static sg_status add_listed(sg_files *files, const char *url, sg_error *err)
{
    char prefix[PATH_MAX];
    size_t size = strcspn(url, WILDCARDS "\\");
    SG_TRY(url[size] ? sg_path_format(prefix, err, "%.*s", (int)size, url)
                     : sg_path_join(prefix, url, "", err));
    size_t folder_size = (size_t)(basename(prefix) - prefix);
    SG_SCOPED(sg_buf) patterns = {0};
    SG_TRY(expand_braces(url[size] ? url + folder_size : "", &patterns, err));
    SG_SCOPED(sg_object_list) found = {0};
    SG_TRY(sg_object_list_prefix(prefix, SIZE_MAX, &found, err));
    files->may_have_sidecars |=
        strchr(prefix + folder_size, '.') != NULL; /* a.weight may be that of a.svm. */
    for (const sg_object *each = found.items; each && each < found.items + found.count; each++) {
        bool is_sidecar = sg_is_sidecar(each->url), is_data = !is_sidecar && *basename(each->url),
             is_reached = false;
        files->may_have_sidecars |= is_sidecar;
        for (size_t at = 0; is_data && !is_reached && at < patterns.size;
             at += strlen((const char *)patterns.data + at) + 1)
            is_reached = reaches((const char *)patterns.data + at, each->url + folder_size);
        if (is_reached)
            SG_TRY(add_object(files, each->url, &each->version, err));
    }
    return SG_OK;
}

/* A store denies that a key is missing to those who may not list it, so a refusal settles nothing. */
static sg_status add_objects(sg_files *files, const char *url, sg_error *err)
{
    SG_TRY(sg_object_url_check(url, err));
    sg_object_version version;
    sg_error why;
    bool is_folder = !*basename(url) || !strchr(url + strlen(SG_OBJECT_SCHEME), '/');
    sg_status rc = is_folder ? SG_ENOTFOUND : sg_object_stat(url, &version, &why);
    if (rc == SG_ENOTFOUND || rc == SG_EAUTH) {
        size_t before = files->paths.count;
        SG_TRY(add_listed(files, url, err));
        if (rc == SG_ENOTFOUND || files->paths.count > before)
            return SG_OK;
    }
    files->may_have_sidecars = true;
    return rc == SG_OK ? add_object(files, url, &version, err) : sg_fail(err, rc, "%s", why.message);
}

static bool is_glob(const char *path)
{
    struct stat info;
    return strpbrk(path, WILDCARDS) && (sg_is_object_url(path) || stat(path, &info));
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
    if (sg_is_object_url(path)) {
        SG_TRY(add_objects(files, path, err));
    } else {
        SG_TRY(sg_path_check(path, err));
        SG_TRY(is_glob(path) ? add_glob(files, path, err) : add_file_or_folder(files, path, err));
    }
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
    sg_object_list_sort(&files->objects);
    return sg_unsupported_check_folders(&files->paths, err);
}

/* Applies batches to LMDB, and checks each record that it reads. */
#include "coordinator/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"

enum { MIN_MAP_SIZE = 64 << 20, READERS_FILE_SIZE = 8192, LOW_DISK_BYTES = 1 << 20 };
enum { RETRY_MS = 50, READER_PATIENCE_MS = 10 * 60 * 1000 };

typedef struct {
    uint8_t bytes[1 + SG_MAX_KEY_SIZE];
    MDB_val value;
} stored_key;

static sg_bytes bytes_of(MDB_val value)
{
    return (sg_bytes){value.mv_data, value.mv_size};
}

static MDB_val value_of(sg_bytes bytes)
{
    return (MDB_val){bytes.size, (void *)bytes.data};
}

static void make_key(stored_key *out, sg_bytes key)
{
    out->bytes[0] = SG_RECORD_TAG;
    if (key.size)
        memcpy(out->bytes + 1, key.data, key.size);
    out->value = (MDB_val){1 + key.size, out->bytes};
}

static bool matches(MDB_val key, const stored_key *wanted, sg_key_match match)
{
    size_t size = match == SG_KEY_OR_LATER ? 1 : wanted->value.mv_size;
    return (match == SG_KEY_EXACT ? key.mv_size == size : key.mv_size >= size) &&
           memcmp(key.mv_data, wanted->bytes, size) == 0;
}

/* LMDB reports a short write as EIO, whatever its cause. */
static sg_status fail_lmdb(const sg_database *database, int code, const char *action, sg_error *err)
{
    struct statvfs disk;
    if (code == ENOSPC || code == EDQUOT ||
        (code == EIO && statvfs(database->path, &disk) == 0 &&
         disk.f_bavail * disk.f_frsize < LOW_DISK_BYTES))
        return sg_fail(err, SG_EIO, "cannot %s %s: the disk is full; free some space", action,
                       database->path);
    bool damaged = code == MDB_CORRUPTED || code == MDB_PAGE_NOTFOUND || code == MDB_INVALID;
    bool is_gone = code == ENOENT && database->mode == SG_DATABASE_LIVE;
    return sg_fail(err, damaged || is_gone ? SG_ECORRUPT : SG_EIO, "cannot %s %s: %s", action, database->path,
                   damaged ? "it has been damaged while in use" : mdb_strerror(code));
}

void sg_database_close(sg_database *database)
{
    mdb_env_close(database->env);
    database->env = NULL;
}

/* LMDB maps this file while it is still a hole, which on a full disk ends in SIGBUS. */
static int allocate_readers_file(const sg_database *database)
{
    char path[PATH_MAX];
    if (sg_path_format(path, NULL, "%s" SG_READERS_SUFFIX, database->path) != SG_OK)
        return ENAMETOOLONG;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EROFS ? 0 : errno;
    struct stat data; /* A backup run by root must not leave a file that the store's owner cannot open. */
    int code = geteuid() == 0 && stat(database->path, &data) == 0 && data.st_uid != 0 &&
                       fchown(fd, data.st_uid, data.st_gid)
                   ? errno
                   : posix_fallocate(fd, 0, READERS_FILE_SIZE);
    close(fd);
    return code;
}

static int open_env(sg_database *database)
{
    static const unsigned flags[] = {
        [SG_DATABASE_DRAFT] = MDB_NOLOCK | MDB_NOSYNC,
        [SG_DATABASE_READER] = MDB_RDONLY,
    };
    struct stat info = {0};
    if (stat(database->path, &info) && database->mode != SG_DATABASE_DRAFT)
        return errno;
    if ((uint64_t)info.st_size < database->file_bytes) /* LMDB would take an empty file for a new one. */
        return MDB_CORRUPTED;
    size_t roomy = SG_ROUND_UP(2 * (size_t)info.st_size + 1, MIN_MAP_SIZE);
    database->map_size = SG_MAX(database->map_size, roomy);
    int fd, code = database->mode == SG_DATABASE_DRAFT ? 0 : allocate_readers_file(database);
    if (code || (code = mdb_env_create(&database->env)) ||
        (code = mdb_env_set_mapsize(database->env, database->map_size)) ||
        (code = mdb_env_open(database->env, database->path, MDB_NOSUBDIR | MDB_NOTLS | flags[database->mode],
                             0600)) ||
        (code = mdb_env_get_fd(database->env, &fd)))
        return code;
    return fcntl(fd, F_SETFD, FD_CLOEXEC) ? errno : 0;
}

/* Notes the file's size. One that has shrunk under the map would raise SIGBUS. */
static int measure_file(sg_database *database)
{
    int fd;
    struct stat info;
    if (mdb_env_get_fd(database->env, &fd) || fstat(fd, &info))
        return EIO;
    if ((uint64_t)info.st_size < database->file_bytes)
        return MDB_CORRUPTED;
    database->file_bytes = (uint64_t)info.st_size;
    return info.st_nlink || database->mode != SG_DATABASE_LIVE ? 0 : ENOENT;
}

static int find_own_pid(const char *line, void *context)
{
    *(bool *)context |= strtol(line, NULL, 10) == getpid();
    return 0;
}

/* LMDB knows a reader by its process id, which a process in another container may have too. So the writer
 * never stays in the table of readers, and a reader there with its id is another's. LMDB will not check
 * whether that one is alive, but lets nobody else read under its id while it is; and closing drops all of
 * one's id. */
static void drop_dead_readers(sg_database *database)
{
    bool has_own_pid = false;
    MDB_txn *txn;
    mdb_reader_check(database->env, NULL);
    mdb_reader_list(database->env, find_own_pid, &has_own_pid);
    if (has_own_pid && mdb_txn_begin(database->env, NULL, MDB_RDONLY, &txn) == 0) {
        mdb_txn_abort(txn);
        sg_database_close(database);
    }
}

static int begin(sg_database *database, unsigned flags, MDB_txn **txn)
{
    if (database->env && database->mode == SG_DATABASE_LIVE)
        drop_dead_readers(database); /* A killed backup would pin old pages for ever. */
    int code = database->env ? 0 : open_env(database);
    if (code)
        sg_database_close(database);
    if (code || (code = measure_file(database)))
        return code;
    if (database->mode == SG_DATABASE_READER)
        mdb_reader_check(database->env, NULL);
    return mdb_txn_begin(database->env, NULL, flags, txn);
}

static int open_cursor(MDB_txn *txn, MDB_cursor **cursor)
{
    MDB_dbi main_tree;
    int code = mdb_dbi_open(txn, NULL, 0, &main_tree);
    return code ? code : mdb_cursor_open(txn, main_tree, cursor);
}

static int remove_records(MDB_cursor *cursor, const stored_key *wanted, sg_key_match match,
                          sg_Manifest *manifest)
{
    for (;;) {
        MDB_val key = wanted->value, old;
        int code = mdb_cursor_get(cursor, &key, &old, MDB_SET_RANGE);
        if (code || !matches(key, wanted, match))
            return code == MDB_NOTFOUND ? 0 : code;
        sg_manifest_count(manifest, -1, bytes_of(key), bytes_of(old));
        if ((code = mdb_cursor_del(cursor, 0)))
            return code;
    }
}

static int put_record(MDB_cursor *cursor, stored_key *key, sg_bytes value, sg_Manifest *manifest)
{
    MDB_val stored;
    int code = mdb_cursor_get(cursor, &key->value, &stored, MDB_SET);
    if (code == 0)
        sg_manifest_count(manifest, -1, bytes_of(key->value), bytes_of(stored));
    else if (code != MDB_NOTFOUND)
        return code;
    stored.mv_size = SG_RECORD_HEADER_SIZE + value.size;
    if ((code = mdb_cursor_put(cursor, &key->value, &stored, MDB_RESERVE)))
        return code;
    sg_record_seal(bytes_of(key->value), value, stored.mv_data);
    sg_manifest_count(manifest, 1, bytes_of(key->value), bytes_of(stored));
    return 0;
}

/* The sums come from the file, not from memory: a commit that reported a failure may yet have landed. */
static int start_manifest(const sg_database *database, MDB_cursor *cursor, sg_Manifest *manifest)
{
    *manifest = (sg_Manifest){0};
    MDB_val key = value_of(sg_manifest_key), stored;
    int code = mdb_cursor_get(cursor, &key, &stored, MDB_SET);
    bool ours = code == 0 && sg_manifest_open(bytes_of(stored), manifest, NULL) == SG_OK &&
                manifest->id == database->manifest.id && manifest->n_commits >= database->manifest.n_commits;
    if (!ours && database->mode != SG_DATABASE_DRAFT)
        return MDB_CORRUPTED;
    manifest->id = database->manifest.id;
    manifest->epoch = database->manifest.epoch;
    manifest->cluster = database->manifest.cluster;
    manifest->restored_ms = database->manifest.restored_ms;
    manifest->n_commits = database->manifest.n_commits + 1;
    manifest->transaction = mdb_txn_id(mdb_cursor_txn(cursor));
    return 0;
}

static int write_changes(const sg_database *database, MDB_txn *txn, const sg_changes *changes,
                         sg_Manifest *manifest)
{
    MDB_cursor *cursor;
    int code = open_cursor(txn, &cursor);
    if (code || (code = start_manifest(database, cursor, manifest)))
        return code;
    for (size_t i = 0; i < changes->count && !code; i++) {
        const sg_change *change = &changes->items[i];
        stored_key key;
        make_key(&key, sg_blob_bytes(change->key));
        code =
            change->kind == SG_CHANGE_PUT
                ? put_record(cursor, &key, sg_blob_bytes(change->value), manifest)
                : remove_records(cursor, &key,
                                 change->kind == SG_CHANGE_DELETE ? SG_KEY_EXACT : SG_KEY_PREFIX, manifest);
    }
    uint8_t sealed[SG_SEALED_MANIFEST_SIZE];
    MDB_val key = value_of(sg_manifest_key), stored = value_of(sg_manifest_seal(manifest, sealed));
    return code ? code : mdb_cursor_put(cursor, &key, &stored, 0);
}

static int try_commit(sg_database *database, const sg_changes *changes)
{
    MDB_txn *txn;
    sg_Manifest manifest;
    int code = begin(database, 0, &txn);
    if (code)
        return code;
    if ((code = write_changes(database, txn, changes, &manifest)))
        mdb_txn_abort(txn);
    else if ((code = mdb_txn_commit(txn)) == 0)
        database->manifest = manifest;
    return code ? code : measure_file(database);
}

sg_status sg_database_commit(sg_database *database, const sg_changes *changes, sg_error *err)
{
    size_t incoming = 0;
    for (size_t i = 0; i < changes->count; i++)
        incoming += sg_blob_bytes(changes->items[i].value).size;
    int code =
        database->file_bytes + incoming > database->map_size ? MDB_MAP_FULL : try_commit(database, changes);
    /* Reopening also gets over a failed remap, and over LMDB's panic after a failed write. */
    while (code == MDB_MAP_FULL) {
        sg_database_close(database);
        database->map_size = SG_ROUND_UP(2 * (database->map_size + incoming), MIN_MAP_SIZE);
        code = try_commit(database, changes);
    }
    if (code == 0)
        return SG_OK;
    sg_database_close(database);
    return fail_lmdb(database, code, "write", err);
}

sg_status sg_database_sync(sg_database *database, sg_error *err)
{
    int code = mdb_env_sync(database->env, 1);
    return code ? fail_lmdb(database, code, "write", err) : SG_OK;
}

sg_status sg_database_pin(sg_database *database, MDB_txn **txn, sg_error *err)
{
    int code = begin(database, MDB_RDONLY, txn);
    if (code == EAGAIN)
        sg_log(SG_LOG_WARNING, "waiting for a reader of %s that has this process's id in another container",
               database->path);
    for (uint64_t until_ms = sg_now_ms() + READER_PATIENCE_MS; code == EAGAIN && sg_now_ms() < until_ms;) {
        poll(NULL, 0, RETRY_MS);
        code = begin(database, MDB_RDONLY, txn);
    }
    return code ? fail_lmdb(database, code, "read", err) : SG_OK;
}

sg_status sg_database_read(sg_database *database, sg_bytes key, sg_key_match match, sg_record_visitor *visit,
                           void *context, sg_error *err)
{
    if (key.size > SG_MAX_KEY_SIZE)
        return SG_OK;
    MDB_txn *txn;
    int code = begin(database, 0, &txn); /* As a writer: see drop_dead_readers. */
    if (code)
        return fail_lmdb(database, code, "read", err);
    stored_key wanted;
    make_key(&wanted, key);
    MDB_cursor *cursor = NULL;
    MDB_val found = wanted.value, stored;
    sg_status rc = SG_OK;
    code = open_cursor(txn, &cursor);
    for (MDB_cursor_op move = MDB_SET_RANGE; !code && rc == SG_OK; move = MDB_NEXT) {
        if ((code = mdb_cursor_get(cursor, &found, &stored, move)) || !matches(found, &wanted, match))
            break;
        rc = sg_record_visit(bytes_of(found), bytes_of(stored), visit, context, err);
    }
    mdb_cursor_close(cursor);
    mdb_txn_abort(txn);
    return code && code != MDB_NOTFOUND ? fail_lmdb(database, code, "read", err) : rc;
}

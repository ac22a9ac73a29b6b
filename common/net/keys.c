/* Reads, writes and rotates the cluster key file. */
#include "common/net/keys.h"

#include <errno.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zmq.h>

#include "common/base/hash.h"
#include "common/base/mounts.h"
#include "common/base/system.h"

#define FIRST_LINE "statgrove cluster key 1"
enum { MAX_FILE_SIZE = 4096, SECRET_SIZE = 32 };

static sg_status default_path(char path[PATH_MAX], sg_error *err)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (config && *config == '/')
        return sg_path_format(path, err, "%s/statgrove/cluster.key", config);
    char scratch[4096];
    struct passwd entry, *user = NULL;
    if ((!home || !*home) && getpwuid_r(geteuid(), &entry, scratch, sizeof scratch, &user) == 0 && user)
        home = user->pw_dir;
    if (!home || !*home)
        return sg_fail(err, SG_EAUTH, "this user has no home folder for the cluster key; set SG_KEY_FILE");
    return sg_path_format(path, err, "%s/.config/statgrove/cluster.key", home);
}

sg_status sg_keyring_path(const char *chosen, char path[PATH_MAX], sg_error *err)
{
    const char *file = chosen ? chosen : getenv("SG_KEY_FILE");
    if (!file || !*file)
        return default_path(path, err);
    SG_TRY(sg_path_check(file, err));
    return sg_path_format(path, err, "%s", file);
}

static bool derive_public_keys(sg_cluster_key *key)
{
    return strlen(key->server_secret) == SG_KEY_TEXT_SIZE - 1 &&
           strlen(key->client_secret) == SG_KEY_TEXT_SIZE - 1 &&
           zmq_curve_public(key->server_public, key->server_secret) == 0 &&
           zmq_curve_public(key->client_public, key->client_secret) == 0;
}

sg_status sg_cluster_key_generate(sg_cluster_key *key, sg_error *err)
{
    uint8_t secrets[2][SECRET_SIZE];
    if (getentropy(secrets, sizeof secrets))
        return sg_fail_errno(err, "cannot draw a key");
    zmq_z85_encode(key->server_secret, secrets[0], SECRET_SIZE);
    zmq_z85_encode(key->client_secret, secrets[1], SECRET_SIZE);
    return derive_public_keys(key) ? SG_OK : sg_fail(err, SG_EAUTH, "this ZeroMQ library lacks CURVE");
}

uint32_t sg_cluster_key_id(const sg_cluster_key *key)
{
    return (uint32_t)sg_hash(sg_hash(0, sg_bytes_of_text(key->server_public)),
                             sg_bytes_of_text(key->client_public));
}

/* Each line ends with its key's id, which shows up a slip in copying. */
static bool parse(char *text, sg_keyring *ring)
{
    char *rest;
    const char *line = strtok_r(text, "\r\n", &rest);
    if (!line || strcmp(line, FIRST_LINE) != 0)
        return false;
    while ((line = strtok_r(NULL, "\r\n", &rest))) {
        if (ring->count == SG_MAX_KEYS)
            return false;
        sg_cluster_key *key = &ring->keys[ring->count++];
        char id[9];
        if (sscanf(line, "%40s %40s %8s", key->server_secret, key->client_secret, id) != 3 ||
            !derive_public_keys(key) || strtoul(id, NULL, 16) != sg_cluster_key_id(key))
            return false;
    }
    return ring->count > 0;
}

/* Kubernetes gives a container its secrets on a tmpfs that is read-only, and by default lets all its users
 * read them. */
static bool is_mounted_secret(const char *path)
{
    struct statvfs mount;
    return statvfs(path, &mount) == 0 && mount.f_flag & ST_RDONLY && sg_is_in_memory(path);
}

sg_status sg_keyring_load(const char *path, sg_keyring *ring, sg_error *err)
{
    *ring = (sg_keyring){0};
    struct stat info;
    if (stat(path, &info))
        return errno == ENOENT ? sg_fail(err, SG_ENOTFOUND, "there is no cluster key at %s", path)
                               : sg_fail_errno(err, "cannot read the cluster key %s", path);
    if (info.st_mode & (S_IROTH | S_IWOTH) && !is_mounted_secret(path))
        return sg_fail(err, SG_EAUTH, "the cluster key is open to every user; run: chmod 600 %s", path);
    SG_SCOPED(sg_buf) text = {0};
    SG_TRY(sg_file_read(path, MAX_FILE_SIZE, &text, err));
    sg_buf_put(&text, "", 1);
    SG_TRY(sg_buf_status(&text, err));
    if (parse((char *)text.data, ring))
        return SG_OK;
    return sg_fail(err, SG_EAUTH, "%s is damaged or is not a cluster key; copy it again from the coordinator",
                   path);
}

void sg_keyring_print(const sg_keyring *ring, FILE *stream)
{
    fputs(FIRST_LINE "\n", stream);
    for (const sg_cluster_key *key = ring->keys; key < ring->keys + ring->count; key++)
        fprintf(stream, "%s %s %08x\n", key->server_secret, key->client_secret, sg_cluster_key_id(key));
}

static sg_status save(const char *path, const sg_keyring *ring, sg_error *err)
{
    sg_output output;
    SG_TRY(sg_output_open(&output, path, 0600, err));
    sg_keyring_print(ring, output.stream);
    return sg_output_close(&output, SG_OK, err);
}

sg_status sg_keyring_ensure(const char *path, sg_keyring *ring, bool *created, sg_error *err)
{
    *created = false;
    sg_status rc = sg_keyring_load(path, ring, err);
    if (rc != SG_ENOTFOUND)
        return rc;
    char folder[PATH_MAX], draft[PATH_MAX], usual[PATH_MAX];
    bool is_default = default_path(usual, NULL) == SG_OK && strcmp(path, usual) == 0;
    SG_TRY(sg_path_format(folder, err, "%s", path));
    SG_TRY(sg_path_format(draft, err, "%s.%08x.new", path, (unsigned)sg_random_id()));
    SG_TRY(sg_folder_make_with_parents(dirname(folder), is_default ? 1 : 0, 0700, err));
    SG_TRY(sg_cluster_key_generate(&ring->keys[0], err));
    ring->count = 1;
    SG_TRY(save(draft, ring, err));
    *created = link(draft, path) == 0; /* Unlike a rename, it never replaces another process's key. */
    rc = *created || errno == EEXIST ? SG_OK : sg_fail_errno(err, "cannot write the cluster key %s", path);
    unlink(draft);
    SG_TRY(rc);
    SG_TRY(sg_file_sync_parent(path, err));
    return sg_keyring_load(path, ring, err);
}

sg_status sg_keyring_rotate(const char *path, sg_keyring *ring, sg_error *err)
{
    SG_TRY(sg_keyring_load(path, ring, err));
    if (ring->count == SG_MAX_KEYS)
        return sg_fail(err, SG_EINVAL, "%s already holds a next key; finish with 'statgrove keygen --retire'",
                       path);
    SG_TRY(sg_cluster_key_generate(&ring->keys[ring->count++], err));
    return save(path, ring, err);
}

sg_status sg_keyring_retire(const char *path, sg_keyring *ring, sg_error *err)
{
    SG_TRY(sg_keyring_load(path, ring, err));
    if (ring->count == 1)
        return sg_fail(err, SG_EINVAL, "%s holds only one key; start with 'statgrove keygen --rotate'", path);
    *ring = (sg_keyring){{ring->keys[1]}, 1};
    return save(path, ring, err);
}

/* Writes and reads the rendezvous file, and keeps its key private. */
#include "launch/ranks/rendezvous_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cluster/protocol.h"

#define NAME_PREFIX "ranks.card-"

enum { FORMAT = 1, OTHERS_BITS = S_IRWXG | S_IRWXO };

static sg_status path_of(const sg_rank *rank, char out[PATH_MAX], sg_error *err)
{
    return sg_path_format(out, err, "%s/" NAME_PREFIX "%016" PRIx64, rank->folder, rank->place.attempt);
}

static json_t *encode(const sg_rendezvous_file *file)
{
    json_t *addresses = json_array();
    for (size_t i = 0; i < file->addresses.count; i++)
        json_array_append_new(addresses, json_string(file->addresses.items[i]));
    return json_pack("{si ss sI ss so si ss sb}", "format", FORMAT, "version", sg_version(), "id",
                     (json_int_t)file->id, "host", file->host, "addresses", addresses, "port", file->port,
                     "key", file->key, "failed", file->has_failed);
}

static sg_status decode(json_t *json, const char *path, sg_rendezvous_file *out, sg_error *err)
{
    int format;
    json_int_t id;
    const char *version, *host, *key;
    json_t *addresses;
    *out = (sg_rendezvous_file){0};
    if (json_unpack(json, "{si ss}", "format", &format, "version", &version) == 0 &&
        (format != FORMAT || strcmp(version, sg_version()) != 0))
        return sg_fail(err, SG_EVERSION, "%s is from another release of statgrove than this rank's, %s", path,
                       sg_version());
    if (json_unpack(json, "{sI ss so si ss}", "id", &id, "host", &host, "addresses", &addresses, "port",
                    &out->port, "key", &key))
        return sg_fail(err, SG_ECORRUPT, "%s is damaged", path);
    out->has_failed = json_is_true(json_object_get(json, "failed"));
    out->id = (uint64_t)id;
    sg_copy_printable(out->host, sizeof out->host, sg_bytes_of_text(host));
    snprintf(out->key, sizeof out->key, "%s", key);
    for (const char *address; out->addresses.count < SG_MAX_ADDRESSES &&
                              (address = json_string_value(json_array_get(addresses, out->addresses.count)));)
        sg_copy_printable(out->addresses.items[out->addresses.count++], SG_ADDRESS_SIZE,
                          sg_bytes_of_text(address));
    return SG_OK;
}

static sg_status check_private(int fd, const char *folder, sg_error *err)
{
    struct stat info;
    if (fstat(fd, &info))
        return sg_fail_errno(err, "cannot look at a file in %s", folder);
    if (info.st_mode & OTHERS_BITS)
        return sg_fail(err, SG_EAUTH,
                       "other users could read or change the run's key in %s; name another --state, or give "
                       "all ranks a key with --key-file",
                       folder);
    return SG_OK;
}

sg_status sg_rendezvous_file_publish(const sg_rank *rank, const sg_rendezvous_file *file, sg_error *err)
{
    sg_rendezvous_file present;
    if (sg_rendezvous_file_read(rank, &present, NULL) == SG_OK && present.id == file->id)
        return SG_OK;
    char path[PATH_MAX];
    SG_TRY(path_of(rank, path, err));
    SG_TRY(sg_folder_make(rank->folder, 0700, err));
    unlink(path); /* An old one would pass its mode on or, if it is a link, lead the key elsewhere. */
    sg_output output;
    SG_TRY(sg_output_open(&output, path, 0600, err));
    json_auto_t *json = encode(file);
    sg_status rc = file->key[0] ? check_private(fileno(output.stream), rank->folder, err) : SG_OK;
    if (rc == SG_OK && json_dumpf(json, output.stream, 0))
        rc = sg_fail_errno(err, "cannot write %s", path);
    return sg_output_close(&output, rc, err);
}

/* A file that only its owner can read, and that this user can, is this user's own. */
sg_status sg_rendezvous_file_read(const sg_rank *rank, sg_rendezvous_file *out, sg_error *err)
{
    char path[PATH_MAX];
    SG_TRY(path_of(rank, path, err));
    sg_path_revalidate(path);
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return errno == ENOENT ? sg_fail(err, SG_ENOTFOUND, "there is no %s", path)
                               : sg_fail_errno(err, "cannot open %s", path);
    json_auto_t *json = json_loadf(stream, 0, NULL);
    sg_status rc = decode(json, path, out, err);
    if (rc == SG_OK && out->key[0])
        rc = check_private(fileno(stream), rank->folder, err);
    fclose(stream);
    return rc;
}

void sg_rendezvous_file_remove(const sg_rank *rank)
{
    char path[PATH_MAX];
    if (path_of(rank, path, NULL) == SG_OK)
        unlink(path);
}

void sg_rendezvous_file_remove_all(const char *folder)
{
    sg_folder_remove_matches(folder, NAME_PREFIX "????????????????");
}

sg_status sg_rank_endpoint_init(sg_rank_endpoint *access, const sg_rank *rank, const sg_rendezvous_file *file,
                                sg_error *err)
{
    access->net = (sg_net_settings){access->endpoint, rank->net->insecure, .key_file = rank->net->key_file};
    if (access->net.insecure || access->net.key_file)
        return SG_OK;
    access->key_fd = memfd_create("statgrove-key", MFD_CLOEXEC);
    if (access->key_fd < 0)
        return sg_fail_errno(err, "cannot keep the run's key");
    snprintf(access->key_path, sizeof access->key_path, "/proc/self/fd/%d", access->key_fd);
    access->net.key_file = access->key_path;
    if (fchmod(access->key_fd, 0600) || write(access->key_fd, file->key, strlen(file->key)) < 0)
        return sg_fail_errno(err, "cannot keep the run's key");
    return SG_OK;
}

const sg_net_settings *sg_rank_endpoint_at(sg_rank_endpoint *access, const char *address, int port)
{
    snprintf(access->endpoint, sizeof access->endpoint, "%s:%u", address, (uint16_t)port);
    return &access->net;
}

void sg_rank_endpoint_release(sg_rank_endpoint *access)
{
    if (access->key_path[0])
        close(access->key_fd);
    *access = (sg_rank_endpoint){0};
}

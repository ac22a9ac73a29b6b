/* The cluster key file. A coordinator uses its first key, and a client tries each. See
 * docs/guides/security.md. */
#ifndef SG_NET_KEYS_H
#define SG_NET_KEYS_H

#include "common/base/file.h"

enum { SG_KEY_TEXT_SIZE = 41, SG_MAX_KEYS = 2 };

/* Two CURVE key pairs, as Z85 text. */
typedef struct {
    char server_secret[SG_KEY_TEXT_SIZE], server_public[SG_KEY_TEXT_SIZE];
    char client_secret[SG_KEY_TEXT_SIZE], client_public[SG_KEY_TEXT_SIZE];
} sg_cluster_key;

/* The current key and, during a rotation, the next. */
typedef struct {
    sg_cluster_key keys[SG_MAX_KEYS];
    size_t count;
} sg_keyring;

/* `chosen` if not NULL, else $SG_KEY_FILE, else statgrove/cluster.key in the user's config folder. */
SG_NODISCARD sg_status sg_keyring_path(const char *chosen, char path[PATH_MAX], sg_error *err);
/* SG_ENOTFOUND if there is no file; SG_EAUTH if it is damaged or open to every user. */
SG_NODISCARD sg_status sg_keyring_load(const char *path, sg_keyring *ring, sg_error *err);
/* Makes the file first if there is none. Processes that race get the same key. */
SG_NODISCARD sg_status sg_keyring_ensure(const char *path, sg_keyring *ring, bool *created, sg_error *err);
/* Adds the next key to the file. */
SG_NODISCARD sg_status sg_keyring_rotate(const char *path, sg_keyring *ring, sg_error *err);
/* Removes the current key from the file, so that the next takes its place. */
SG_NODISCARD sg_status sg_keyring_retire(const char *path, sg_keyring *ring, sg_error *err);
void sg_keyring_print(const sg_keyring *ring, FILE *stream); /* As in the file. */

SG_NODISCARD sg_status sg_cluster_key_generate(sg_cluster_key *key, sg_error *err);
/* Tells keys apart in messages, and gives nothing away. */
uint32_t sg_cluster_key_id(const sg_cluster_key *key);

#endif

/* The value of a group's one key in etcd: who leads, and who may take over. It is JSON, for etcdctl's users.
 */
#ifndef SG_GROUP_MEMBERSHIP_H
#define SG_GROUP_MEMBERSHIP_H

#include "common/net/endpoint.h"
#include "common/net/transport.h"

/* A store at an endpoint. An emptied folder gets another id, and a copied one runs at another endpoint, so
 * neither passes for the member that it came from. */
typedef struct {
    char endpoint[SG_ENDPOINT_SIZE];
    uint64_t store;
} sg_group_member;

/* Starts as {0}. */
typedef struct {
    sg_group_member items[SG_MAX_COORDINATORS];
    size_t count;
} sg_group_members;

typedef struct {
    uint64_t epoch;
    sg_group_members up_to_date; /* Each has every acknowledged batch. The first leads. */
    uint64_t incarnation;        /* The leader's process. */
    uint64_t cluster, restored_ms;
    uint64_t batch; /* This one was acknowledged, so a store that lacks it has been set back. */
    bool is_empty;  /* No request has been served, so a store with data may take the group over. */
} sg_membership;

/* What a member with data puts in place of a lost membership, so that no empty store founds a group there. */
#define SG_RESERVATION "{\"format\":1,\"lost\":true}"

bool sg_group_member_equals(const sg_group_member *a, const sg_group_member *b);
/* NULL if none has that endpoint. */
const sg_group_member *sg_group_members_find(const sg_group_members *members, const char *endpoint);
bool sg_group_members_have(const sg_group_members *members, const sg_group_member *member);
/* Does nothing if one has its endpoint already, or if there is no room. */
void sg_group_members_add(sg_group_members *members, const sg_group_member *member);
void sg_group_members_remove(sg_group_members *members, const char *endpoint);

void sg_membership_write(const sg_membership *membership, sg_buf *out);
SG_NODISCARD sg_status sg_membership_read(sg_bytes bytes, sg_membership *out, sg_error *err);

#endif

/* Lists of members, and the JSON of a group's membership. */
#include "coordinator/group/membership.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"

enum { FORMAT_VERSION = 1 };

bool sg_group_member_equals(const sg_group_member *a, const sg_group_member *b)
{
    return a->store == b->store && strcmp(a->endpoint, b->endpoint) == 0;
}

const sg_group_member *sg_group_members_find(const sg_group_members *members, const char *endpoint)
{
    for (size_t i = 0; i < members->count; i++)
        if (strcmp(members->items[i].endpoint, endpoint) == 0)
            return &members->items[i];
    return NULL;
}

bool sg_group_members_have(const sg_group_members *members, const sg_group_member *member)
{
    const sg_group_member *found = sg_group_members_find(members, member->endpoint);
    return found && found->store == member->store;
}

void sg_group_members_add(sg_group_members *members, const sg_group_member *member)
{
    if (members->count < SG_MAX_COORDINATORS && !sg_group_members_find(members, member->endpoint))
        members->items[members->count++] = *member;
}

void sg_group_members_remove(sg_group_members *members, const char *endpoint)
{
    const sg_group_member *found = sg_group_members_find(members, endpoint);
    if (!found)
        return;
    size_t at = (size_t)(found - members->items);
    memmove(members->items + at, members->items + at + 1, (--members->count - at) * sizeof *found);
}

static json_t *write_id(uint64_t id)
{
    return json_sprintf("%016" PRIx64, id);
}

static uint64_t read_id(const json_t *object, const char *name)
{
    return strtoull(sg_json_text(object, name), NULL, 16);
}

void sg_membership_write(const sg_membership *membership, sg_buf *out)
{
    json_t *members = json_array();
    for (size_t i = 0; i < membership->up_to_date.count; i++) {
        const sg_group_member *member = &membership->up_to_date.items[i];
        out->failed |= json_array_append_new(members, json_pack("{ss so}", "endpoint", member->endpoint,
                                                                "store", write_id(member->store))) != 0;
    }
    json_t *json = json_pack("{si sI so so so sI sI sb}", "format", FORMAT_VERSION, "epoch",
                             (json_int_t)membership->epoch, "up_to_date", members, "incarnation",
                             write_id(membership->incarnation), "cluster", write_id(membership->cluster),
                             "restored_ms", (json_int_t)membership->restored_ms, "batch",
                             (json_int_t)membership->batch, "empty", membership->is_empty);
    sg_json_write(json, 0, out);
    json_decref(json);
}

sg_status sg_membership_read(sg_bytes bytes, sg_membership *out, sg_error *err)
{
    json_t *json = json_loadb((const char *)bytes.data, bytes.size, 0, NULL);
    *out = (sg_membership){.epoch = (uint64_t)sg_json_int(json, "epoch"),
                           .incarnation = read_id(json, "incarnation"),
                           .cluster = read_id(json, "cluster"),
                           .restored_ms = (uint64_t)sg_json_int(json, "restored_ms"),
                           .batch = (uint64_t)sg_json_int(json, "batch"),
                           .is_empty = json_is_true(json_object_get(json, "empty"))};
    const json_t *members = json_object_get(json, "up_to_date");
    for (size_t i = 0; i < json_array_size(members); i++) {
        sg_group_member member = {.store = read_id(json_array_get(members, i), "store")};
        snprintf(member.endpoint, sizeof member.endpoint, "%s",
                 sg_json_text(json_array_get(members, i), "endpoint"));
        sg_group_members_add(&out->up_to_date, &member);
    }
    bool is_sound = sg_json_int(json, "format") == FORMAT_VERSION && out->epoch && out->up_to_date.count &&
                    out->up_to_date.count == json_array_size(members);
    json_decref(json);
    return is_sound ? SG_OK
                    : sg_fail(err, SG_EVERSION,
                              "the group's key in etcd has a value that this version cannot read");
}

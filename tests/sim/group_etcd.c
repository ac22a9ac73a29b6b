/* etcd as one linearizable key. A call that fails may have taken effect, or may take effect long afterwards.
 */
#include "tests/sim/group.h"

enum { TIMEOUT_MS = GROUP_FAILOVER_MS / 2, LATEST_MS = 4 * GROUP_FAILOVER_MS };

sg_membership group_membership(const group_sim *world)
{
    sg_membership membership = {0};
    if (world->etcd_revision &&
        sg_bytes_compare(sg_buf_bytes(&world->etcd_value), sg_bytes_of_text(SG_RESERVATION)) &&
        sg_membership_read(sg_buf_bytes(&world->etcd_value), &membership, &test_error) != SG_OK)
        ck_abort_msg("%s", test_error.message);
    return membership;
}

static void time_out(group_sim *world, host *member, group_event *due)
{
    (void)due;
    group_step(world, member,
               (sg_group_event){SG_GROUP_ETCD, .error = &(sg_error){SG_ETIMEOUT, "etcd does not answer"}});
}

static void answer(group_sim *world, host *member, group_event *due)
{
    group_step(world, member,
               (sg_group_event){SG_GROUP_ETCD, sg_buf_bytes(&due->bytes), (int64_t)due->number});
}

static void serve(group_sim *world, host *etcd, group_event *due)
{
    (void)etcd;
    if (due->bytes.size && (int64_t)due->number == world->etcd_revision &&
        (!due->number ||
         sg_bytes_compare(sg_buf_bytes(&due->expected), sg_buf_bytes(&world->etcd_value)) == 0)) {
        world->etcd_value.size = 0;
        sg_buf_put(&world->etcd_value, due->bytes.data, due->bytes.size);
        world->etcd_revision = ++world->n_etcd_changes;
    }
    if (!due->caller)
        return;
    group_event *reply = group_schedule(world, group_random(world, 5), due->caller, answer);
    reply->life = due->caller_life;
    reply->number = (uint64_t)world->etcd_revision;
    if (world->etcd_revision)
        sg_buf_put(&reply->bytes, world->etcd_value.data, world->etcd_value.size);
}

void group_call_etcd(group_sim *world, host *member)
{
    host *etcd = &world->hosts[HOST_ETCD];
    bool is_reached = group_can_reach(world, member, etcd);
    bool fails = !is_reached || random_unit(&world->random) < world->slow_etcd;
    if (fails)
        group_schedule(world, group_random(world, TIMEOUT_MS), member, time_out);
    if (is_reached) {
        group_event *request = group_schedule(
            world, group_random(world, fails ? 1 + group_random(world, LATEST_MS) : 5), etcd, serve);
        request->number = (uint64_t)member->role->etcd.seen_revision;
        sg_buf_put(&request->expected, member->role->etcd.seen_value.data,
                   member->role->etcd.seen_value.size);
        request->caller = fails ? NULL : member;
        request->caller_life = member->life;
        sg_buf_put(&request->bytes, member->role->etcd.value.data, member->role->etcd.value.size);
    }
    sg_buf_release(&member->role->etcd.value);
}

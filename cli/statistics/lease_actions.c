/* Leases of shards. A command ends at once, so its leases last for their time, whatever its connection does.
 */
#include "cli/statistics/action.h"
#include "cli/statistics/output.h"
#include "common/reduce/accumulator.h"

static sg_status describe_lease(sg_action_call *call, sg_lease *out, sg_error *err)
{
    const sg_action_options *options = &call->options;
    sg_kind kind = call->first_kind == call->last_kind ? call->first_kind : SG_KIND_ANY;
    *out = (sg_lease){{kind, options->container, call->names[0]},
                      .duration_s = options->lease_s,
                      .outlives_client = true,
                      .timeout_s = options->net.timeout_s ? options->net.timeout_s : -1};
    return sg_action_integer("stamp", options->stamp, &out->stamp, err);
}

/* One a line and with no header, for a shell's loop. */
static sg_status print_shards(sg_action_call *call, uint32_t *shards, size_t count, sg_error *err)
{
    sg_tensor tensor = {SG_UINT32, {1, {(int64_t)count}}, shards};
    if (call->options.json)
        return sg_action_print_json(call, json_pack("{so}", "shards", sg_tensor_to_json(&tensor)), err);
    sg_buf text = {0};
    sg_csv_put_rows(NULL, &(sg_named_column){"shard", tensor}, 1, &text);
    return sg_cli_print_text(&text, err);
}

sg_status sg_action_lease(sg_action_call *call, sg_error *err)
{
    sg_lease lease;
    int64_t n_shards = 0;
    SG_TRY(describe_lease(call, &lease, err));
    SG_TRY(sg_action_integer("shards", call->options.shards, &n_shards, err));
    if (n_shards < 1 || n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_EUSAGE, "lease needs --shards, their number, from 1 to %d", SG_MAX_SHARDS);
    lease.n_shards = (uint32_t)n_shards;
    size_t max_count = (size_t)SG_MAX(call->options.lease_count, 1), count;
    uint32_t *shards;
    SG_TRY(sg_memory_status(SG_POOL_NEW(&call->pool, shards, max_count), err));
    SG_TRY(sg_client_lease(call->client, &lease, shards, max_count, &count, err));
    return print_shards(call, shards, count, err);
}

static sg_status describe_leases(sg_action_call *call, sg_lease *lease, sg_tensor *shards, sg_error *err)
{
    SG_TRY(describe_lease(call, lease, err));
    SG_TRY(sg_action_shards(call, shards, err));
    return call->options.shard.count ? SG_OK : sg_fail(err, SG_EUSAGE, "name the leases with --shard");
}

sg_status sg_action_renew(sg_action_call *call, sg_error *err)
{
    sg_lease lease;
    sg_tensor shards;
    size_t count = call->options.shard.count;
    SG_TRY(describe_leases(call, &lease, &shards, err));
    SG_TRY(sg_client_renew(call->client, &lease, shards.data, &count, err));
    return print_shards(call, shards.data, count, err);
}

sg_status sg_action_end_lease(sg_action_call *call, sg_error *err)
{
    sg_lease lease;
    sg_tensor shards;
    SG_TRY(describe_leases(call, &lease, &shards, err));
    SG_TRY(sg_client_end_lease(call->client, &lease, shards.data, call->options.shard.count, err));
    return sg_action_print_count(call, "ended", call->options.shard.count, err);
}

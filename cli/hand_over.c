/* `statgrove hand-over`: has a group's leader give way to a standby, and waits until that one serves. */
#include <string.h>

#include "cli/command.h"
#include "client/job_client.h"
#include "common/base/json.h"
#include "common/cluster/protocol.h"
#include "common/net/endpoint.h"
#include "group.pb.h"

typedef struct {
    char *to;
    bool json;
    sg_net_settings net;
} settings;

static const sg_option options[] = {
    {"to", SG_OPTION_TEXT, offsetof(settings, to), "ENDPOINT", NULL,
     "The standby that is to lead, as the status names it. By default, any that is up to date."},
    {"json", SG_OPTION_FLAG, offsetof(settings, json), NULL, NULL, "Print one JSON object."},
    {0},
};

/* The request names the epoch that it ends, so that sending it again to the next leader does no harm. */
static sg_status read_epoch(sg_job_client *client, uint64_t *epoch, sg_error *err)
{
    json_t *status = NULL;
    SG_TRY(sg_job_client_json(client, sg_ClusterType_MSG_STATUS, (sg_JobRequest){0}, &status, err));
    *epoch = (uint64_t)sg_json_int(json_object_get(status, "group"), "epoch");
    json_decref(status);
    return SG_OK;
}

static sg_status hand_over(sg_job_client *client, sg_HandOver *body, sg_error *err)
{
    SG_TRY(read_epoch(client, &body->epoch, err));
    sg_message request = {sg_GroupType_GROUP_HAND_OVER, .sender = client->sender,
                          .sequence = ++client->sequence};
    SG_TRY(sg_message_set_body(&request, sg_HandOver_fields, body, err));
    sg_message reply;
    sg_status rc = sg_transport_call(client->transport, &request, &reply, err);
    sg_message_release(&reply);
    return rc == SG_OK ? sg_message_get_body(&reply, sg_HandOver_fields, body, err) : rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings *own = call->state;
    const sg_options groups[] = {{sg_dial_options, &own->net}, {options, own}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    if (call->n_operands)
        return sg_fail(err, SG_EUSAGE, "unexpected argument '%s'", call->operands[0]);
    if (!own->net.endpoint || !own->net.endpoint[sg_endpoint_length(own->net.endpoint)])
        return sg_fail(err, SG_EUSAGE, "list all the group's coordinators, as --coordinator A,B");
    char wanted[SG_ENDPOINT_SIZE] = "", leader[SG_ENDPOINT_SIZE];
    if (own->to)
        SG_TRY(sg_endpoint_parse(own->to, false, wanted, err));
    sg_HandOver body = {0};
    sg_copy_printable(body.to, sizeof body.to, sg_bytes_of_text(wanted));

    sg_job_client client;
    sg_status rc = sg_job_client_init(&client, &own->net, NULL, err);
    if (rc == SG_OK)
        rc = hand_over(&client, &body, err);
    sg_job_client_release(&client);
    SG_TRY(rc);
    sg_copy_printable(leader, sizeof leader, sg_bytes_of_text(body.to));
    if (own->to && strcmp(leader, wanted) != 0)
        return sg_fail(err, SG_EBUSY, "%s took over meanwhile; run the command again", leader);
    if (own->json)
        return sg_cli_print_json(json_pack("{ss sI}", "leader", leader, "epoch", (json_int_t)body.epoch),
                                 err);
    printf("%s leads now.\n", leader);
    return SG_OK;
}

const sg_command sg_command_hand_over = {
    .name = "hand-over",
    .summary = "Have a standby take over from its group's leader. No call fails.",
    .usage = "--coordinator ENDPOINT,ENDPOINT... [--to ENDPOINT]",
    .example = "statgrove hand-over --coordinator head:7447,node1:7447 --to node1:7447",
    .run = run,
    .state_size = sizeof(settings),
};

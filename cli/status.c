#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "common/base/log.h"
#include "common/cluster/protocol.h"
#include "common/net/transport.h"

typedef struct {
    bool json;
} settings;

static const sg_option options[] = {
    {"json", SG_OPTION_FLAG, offsetof(settings, json), NULL, NULL, "Print one JSON object."},
    {0},
};

static sg_status fetch(const sg_net_settings *net, json_t **out, sg_error *err)
{
    sg_transport *transport;
    SG_TRY(sg_transport_dial(net, &transport, err));
    sg_message reply = {0};
    sg_status rc =
        sg_transport_call(transport, &(sg_message){sg_ClusterType_MSG_STATUS, .sequence = 1}, &reply, err);
    sg_bytes text = sg_blob_bytes(reply.bulk);
    *out = rc == SG_OK ? json_loadb((const char *)text.data, text.size, 0, NULL) : NULL;
    if (rc == SG_OK && !json_is_object(*out))
        rc = sg_fail(err, SG_ECORRUPT, "malformed status");
    sg_message_release(&reply);
    sg_transport_close(transport);
    return rc;
}

static void put_value(sg_buf *out, json_t *value)
{
    char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    sg_buf_printable(out, sg_bytes_of_text(text                    ? text
                                           : json_is_string(value) ? json_string_value(value)
                                                                   : ""));
    free(text);
}

static bool is_blank(json_t *value)
{
    return json_is_null(value) || (json_is_string(value) && !json_string_length(value));
}

/* An object's members on one line. */
static void put_row(sg_buf *out, json_t *row)
{
    const char *name;
    json_t *value;
    json_object_foreach (row, name, value) {
        if (is_blank(value))
            continue;
        sg_buf_printf(out, "  ");
        sg_buf_printable(out, sg_bytes_of_text(name));
        sg_buf_printf(out, "=");
        put_value(out, value);
    }
    sg_buf_printf(out, "\n");
}

static void put_status(sg_buf *out, json_t *status)
{
    const char *name;
    json_t *section, *row;
    size_t i;
    json_object_foreach (status, name, section) {
        sg_buf_printable(out, sg_bytes_of_text(name));
        sg_buf_printf(out, ":");
        if (json_is_object(section)) {
            put_row(out, section);
        } else if (json_is_array(section)) {
            sg_buf_printf(out, " %zu\n", json_array_size(section));
            json_array_foreach (section, i, row)
                put_row(out, row);
        } else {
            sg_buf_printf(out, " ");
            put_value(out, section);
            sg_buf_printf(out, "\n");
        }
    }
}

static sg_status show(json_t *status, bool as_json, sg_error *err)
{
    sg_buf text = {0};
    if (!as_json)
        put_status(&text, status);
    sg_status rc = as_json ? sg_cli_print_json(json_incref(status), err) : sg_buf_status(&text, err);
    if (rc == SG_OK && text.size)
        fwrite(text.data, 1, text.size, stdout);
    sg_buf_release(&text);
    if (rc == SG_OK && !json_is_true(json_object_get(status, "healthy")))
        rc = sg_fail(err, SG_EBUSY, "not healthy: a job is held up, or commits are failing");
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings given = {0};
    sg_net_settings net = {0};
    json_t *status = NULL;
    const sg_options groups[] = {{sg_dial_options, &net}, {options, &given}};
    sg_status rc = sg_cli_parse(call, groups, SG_COUNT(groups), err);
    if (rc == SG_OK && call->n_operands)
        rc = sg_fail(err, SG_EUSAGE, "unexpected argument '%s'", call->operands[0]);
    if (rc == SG_OK)
        rc = fetch(&net, &status, err);
    if (rc == SG_OK)
        rc = show(status, given.json, err);
    json_decref(status);
    sg_cli_release(groups, SG_COUNT(groups));
    return rc;
}

const sg_command sg_command_status = {
    .name = "status",
    .summary = "Show a cluster's workers, jobs, counters and faults. Exits 1 if it is not healthy.",
    .usage = "[--coordinator ENDPOINT] [--json]",
    .example = "statgrove status --coordinator head:7447 --json",
    .run = run,
};

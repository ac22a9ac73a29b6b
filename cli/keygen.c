/* `statgrove keygen`: makes and rotates the cluster key. */
#include "cli/command.h"
#include "common/net/keys.h"

typedef struct {
    char *file;
    bool rotate, retire, json;
} keygen_settings;

static const sg_option options[] = {
    {"key-file", SG_OPTION_TEXT, offsetof(keygen_settings, file), "FILE", NULL,
     "The key file, if not $SG_KEY_FILE or ~/.config/statgrove/cluster.key."},
    {"rotate", SG_OPTION_FLAG, offsetof(keygen_settings, rotate), NULL, NULL,
     "Add the next key. The current one stays in use until --retire."},
    {"retire", SG_OPTION_FLAG, offsetof(keygen_settings, retire), NULL, NULL,
     "Remove the current key. A running coordinator moves to the next within a second."},
    {"json", SG_OPTION_FLAG, offsetof(keygen_settings, json), NULL, NULL, "Print the result as JSON."},
    {0},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    keygen_settings *settings = call->state;
    SG_TRY(sg_cli_parse(call, &(sg_options){options, settings}, 1, err));
    if (call->n_operands)
        return sg_fail(err, SG_EUSAGE, "unexpected '%s'; name a file with --key-file", call->operands[0]);
    if (settings->rotate && settings->retire)
        return sg_fail(err, SG_EUSAGE,
                       "--rotate and --retire are two steps; copy the file to every host between");
    char path[PATH_MAX];
    SG_TRY(sg_keyring_path(settings->file, path, err));
    sg_keyring ring;
    bool changed = true;
    SG_TRY(settings->rotate   ? sg_keyring_rotate(path, &ring, err)
           : settings->retire ? sg_keyring_retire(path, &ring, err)
                              : sg_keyring_ensure(path, &ring, &changed, err));
    char ids[SG_MAX_KEYS][9] = {""};
    for (size_t i = 0; i < ring.count; i++)
        snprintf(ids[i], sizeof ids[i], "%08x", sg_cluster_key_id(&ring.keys[i]));
    const char *next = ring.count > 1 ? ids[1] : NULL;
    if (settings->json)
        return sg_cli_print_json(
            json_pack("{ss sb ss ss?}", "file", path, "changed", changed, "current", ids[0], "next", next),
            err);
    printf("%s %s: current key %s%s%s\n", changed ? "wrote" : "kept", path, ids[0], next ? ", next key " : "",
           ids[1]);
    if (next)
        fputs("Copy this file to every host, then run 'statgrove keygen --retire' on the coordinator's.\n",
              stderr);
    return SG_OK;
}

const sg_command sg_command_keygen = {
    .name = "keygen",
    .summary = "Make the cluster key if there is none, or rotate it.",
    .usage = "[--rotate | --retire] [--key-file FILE] [--json]",
    .example = "statgrove keygen --rotate\n  scp ~/.config/statgrove/cluster.key worker1:.config/statgrove/\n"
               "  statgrove keygen --retire",
    .run = run,
    .state_size = sizeof(keygen_settings),
};

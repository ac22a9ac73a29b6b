#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "coordinator/store/maintain.h"

typedef struct {
    char *state;
    bool replace, json;
} store_settings;

static const sg_option options[] = {
    {"state", SG_OPTION_TEXT, offsetof(store_settings, state), "DIR", NULL,
     "The store's folder, in place of the DIR operand."},
    {"replace", SG_OPTION_FLAG, offsetof(store_settings, replace), NULL, NULL,
     "Restore over an existing store. Its data file is kept under another name."},
    {"json", SG_OPTION_FLAG, offsetof(store_settings, json), NULL, NULL,
     "Print the result, or the failure, as JSON."},
    {0},
};

typedef enum { VERIFY, BACKUP, RESTORE, COMPACT, N_ACTIONS } action;

static const struct {
    const char *name, *outcome;
    bool takes_file;
} actions[] = {
    [VERIFY] = {"verify", "is sound"},
    [BACKUP] = {"backup", "is backed up", true},
    [RESTORE] = {"restore", "is restored", true},
    [COMPACT] = {"compact", "is compacted"},
};

typedef struct {
    action action;
    const char *folder, *file;
} request;

static sg_status parse_request(const sg_invocation *call, const store_settings *settings, request *out,
                               sg_error *err)
{
    while (out->action < N_ACTIONS &&
           (!call->n_operands || strcmp(call->operands[0], actions[out->action].name) != 0))
        out->action++;
    if (out->action == N_ACTIONS)
        return sg_fail(err, SG_EUSAGE, "name an action: verify, backup, restore or compact");
    bool takes_file = actions[out->action].takes_file;
    if (call->n_operands != 1U + !settings->state + takes_file)
        return sg_fail(err, SG_EUSAGE, "%s takes the store's folder%s", call->operands[0],
                       takes_file ? ", then the backup file" : "");
    out->folder = settings->state ? settings->state : call->operands[1];
    out->file = takes_file ? call->operands[call->n_operands - 1] : "";
    if (settings->replace && out->action != RESTORE)
        return sg_fail(err, SG_EUSAGE, "--replace goes only with restore");
    if (out->action == BACKUP && strcmp(out->file, "-") == 0 && (settings->json || isatty(STDOUT_FILENO)))
        return sg_fail(err, SG_EUSAGE, "a backup to '-' needs a pipe or a file on stdout, and no --json");
    return SG_OK;
}

static sg_status perform(const request *wanted, bool replace, sg_store_info *info, sg_error *err)
{
    switch (wanted->action) {
    case BACKUP:
        return sg_store_backup(wanted->folder, wanted->file, info, err);
    case RESTORE:
        return sg_store_restore(wanted->folder, wanted->file, replace, info, err);
    case COMPACT:
        return sg_store_compact(wanted->folder, info, err);
    default:
        return sg_store_verify(wanted->folder, info, err);
    }
}

static json_t *info_to_json(const sg_store_info *info)
{
    return json_pack("{sb so sI sI sI sI sI}", "ok", true, "id", json_sprintf("%016" PRIx64, info->id),
                     "epoch", (json_int_t)info->epoch, "commits", (json_int_t)info->n_commits, "records",
                     (json_int_t)info->n_records, "record_bytes", (json_int_t)info->record_bytes,
                     "file_bytes", (json_int_t)info->file_bytes);
}

static sg_status maintain(const sg_invocation *call, const store_settings *settings, sg_error *err)
{
    request wanted = {0};
    SG_TRY(parse_request(call, settings, &wanted, err));
    sg_store_info info;
    sg_status rc = perform(&wanted, settings->replace, &info, err);
    if (settings->json)
        SG_TRY(sg_cli_print_json(rc == SG_OK
                                     ? info_to_json(&info)
                                     : json_pack("{sb ss so?}", "ok", false, "error", sg_status_name(rc),
                                                 "message", json_string(err->message)),
                                 err));
    else if (rc == SG_OK)
        fprintf(wanted.action == BACKUP && strcmp(wanted.file, "-") == 0 ? stderr : stdout,
                "%s %s: %" PRIu64 " records of %" PRIu64 " bytes, in a file of %" PRIu64 "; epoch %" PRIu64
                "\n",
                wanted.folder, actions[wanted.action].outcome, info.n_records, info.record_bytes,
                info.file_bytes, info.epoch);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    store_settings settings = {0};
    sg_options group = {options, &settings};
    sg_status rc = sg_cli_parse(call, &group, 1, err);
    if (rc == SG_OK)
        rc = maintain(call, &settings, err);
    sg_cli_release(&group, 1);
    return rc;
}

const sg_command sg_command_store = {
    .name = "store",
    .summary = "Verify, back up, restore or compact a coordinator's store.",
    .usage = "ACTION DIR [FILE] [--json]\n\n"
             "  verify DIR         Check every page and record. Works while a coordinator runs.\n"
             "  backup DIR FILE    Write one commit's state to FILE, or - for stdout. Works while it runs.\n"
             "  restore DIR FILE   Make a store in DIR from a backup, or - for stdin.\n"
             "  compact DIR        Give the store's free space back to the file system.",
    .example =
        "statgrove store backup state monday.backup\n  statgrove store restore new-state monday.backup",
    .run = run,
};

/* `statgrove store`: verifies, backs up and restores a coordinator's store. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "boost/job.h"
#include "cli/command.h"
#include "coordinator/restore_drill.h"
#include "coordinator/store/verify_and_restore.h"
#include "data/formats/output.h"

typedef struct {
    char *state;
    int64_t n_kept;
    bool replace, json;
} store_settings;

static const sg_option options[] = {
    {"state", SG_OPTION_TEXT, offsetof(store_settings, state), "DIR", NULL,
     "The store's folder, in place of the DIR operand."},
    {"keep", SG_OPTION_INT, offsetof(store_settings, n_kept), "N", NULL,
     "backup: FILE is a folder. Add a backup to it, drill that, and keep this store's latest N.", 1, 1e6},
    {"replace", SG_OPTION_FLAG, offsetof(store_settings, replace), NULL, NULL,
     "Restore over an existing store. Its data file is kept under another name."},
    {"json", SG_OPTION_FLAG, offsetof(store_settings, json), NULL, NULL,
     "Print the result, or the failure, as JSON."},
    {0},
};

typedef enum { VERIFY, BACKUP, RESTORE, COMPACT, DRILL, PROMOTE, N_ACTIONS } action;

static const struct {
    const char *name, *outcome, *operands;
    bool takes_folder, takes_file;
} actions[] = {
    [VERIFY] = {"verify", "is sound", "the store's folder", true},
    [BACKUP] = {"backup", "is backed up", "the store's folder, then the backup file or folder", true, true},
    [RESTORE] = {"restore", "is restored", "the store's folder, then the backup file", true, true},
    [COMPACT] = {"compact", "is compacted", "the store's folder", true},
    [DRILL] = {"drill", "can be restored", "the backup file alone", false, true},
    [PROMOTE] = {"promote", "now supersedes its copies", "the store's folder", true},
};

typedef struct {
    action action;
    const char *folder, *file;
} request;

typedef struct {
    sg_store_info store;
    bool is_drilled;
    sg_drill_report drill;
    sg_backup_rotation rotation;
} outcome;

static sg_status parse_request(const sg_invocation *call, const store_settings *settings, request *out,
                               sg_error *err)
{
    while (out->action < N_ACTIONS &&
           (!call->n_operands || strcmp(call->operands[0], actions[out->action].name) != 0))
        out->action++;
    if (out->action == N_ACTIONS)
        return sg_fail(err, SG_EUSAGE, "name an action: verify, backup, restore, drill, promote or compact");
    bool takes_folder = actions[out->action].takes_folder, takes_file = actions[out->action].takes_file;
    if (call->n_operands + !!settings->state != 1U + takes_folder + takes_file ||
        (settings->state && !takes_folder))
        return sg_fail(err, SG_EUSAGE, "%s takes %s", call->operands[0], actions[out->action].operands);
    out->folder = settings->state ? settings->state : call->operands[1];
    out->file = takes_file ? call->operands[call->n_operands - 1] : "";
    bool is_piped = strcmp(out->file, "-") == 0;
    if (settings->replace && out->action != RESTORE)
        return sg_fail(err, SG_EUSAGE, "--replace goes only with restore");
    if (settings->n_kept && (out->action != BACKUP || is_piped || !*out->file))
        return sg_fail(err, SG_EUSAGE, "--keep goes only with a backup to a folder");
    if (out->action == BACKUP && is_piped && (settings->json || isatty(STDOUT_FILENO)))
        return sg_fail(err, SG_EUSAGE, "a backup to '-' needs a pipe or a file on stdout, and no --json");
    return out->action == BACKUP && !settings->n_kept
               ? sg_output_check_name(out->file, SG_CONTENT_BINARY, err)
               : SG_OK;
}

static sg_status drill_new_backup(void *report, const char *file, sg_error *err)
{
    return sg_drill(&sg_boost_job, file, &(sg_store_info){0}, report, err);
}

static sg_status perform(const request *wanted, const store_settings *settings, outcome *out, sg_error *err)
{
    out->is_drilled = wanted->action == DRILL || settings->n_kept;
    if (settings->n_kept) {
        out->rotation =
            (sg_backup_rotation){wanted->file, (size_t)settings->n_kept, drill_new_backup, &out->drill};
        return sg_backup_rotation_add(&out->rotation, wanted->folder, &out->store, err);
    }
    switch (wanted->action) {
    case BACKUP:
        return sg_store_backup(wanted->folder, wanted->file, &out->store, err);
    case RESTORE:
        return sg_store_restore(wanted->folder, wanted->file, settings->replace, &out->store, err);
    case COMPACT:
        return sg_store_compact(wanted->folder, &out->store, err);
    case PROMOTE:
        return sg_store_promote(wanted->folder, &out->store, err);
    case DRILL:
        return sg_drill(&sg_boost_job, wanted->file, &out->store, &out->drill, err);
    default:
        return sg_store_verify(wanted->folder, &out->store, err);
    }
}

static json_t *outcome_to_json(const outcome *done)
{
    const sg_store_info *info = &done->store;
    json_t *drill = done->is_drilled ? json_pack("{sI sI sI sI}", "jobs", (json_int_t)done->drill.n_jobs,
                                                 "unfinished", (json_int_t)done->drill.n_unfinished, "models",
                                                 (json_int_t)done->drill.n_results, "outdated",
                                                 (json_int_t)done->drill.n_outdated)
                                     : NULL;
    bool is_rotated = done->rotation.folder;
    return json_pack("{sb so sI sI sI sI sI so* so* so*}", "ok", true, "id",
                     json_sprintf("%016" PRIx64, info->id), "epoch", (json_int_t)info->epoch, "commits",
                     (json_int_t)info->n_commits, "records", (json_int_t)info->n_records, "record_bytes",
                     (json_int_t)info->record_bytes, "file_bytes", (json_int_t)info->file_bytes, "drill",
                     drill, "backup", is_rotated ? json_string(done->rotation.newest) : NULL, "removed",
                     is_rotated ? json_integer((json_int_t)done->rotation.n_removed) : NULL);
}

static void print_outcome(const request *wanted, const outcome *done)
{
    const sg_store_info *info = &done->store;
    fprintf(wanted->action == BACKUP && strcmp(wanted->file, "-") == 0 ? stderr : stdout,
            "%s %s: %" PRIu64 " records of %" PRIu64 " bytes, in a file of %" PRIu64 "; epoch %" PRIu64 "\n",
            wanted->folder, actions[wanted->action].outcome, info->n_records, info->record_bytes,
            info->file_bytes, info->epoch);
    if (done->is_drilled)
        printf("the drill loaded %zu jobs, %zu of them unfinished, and rebuilt %zu models\n",
               done->drill.n_jobs, done->drill.n_unfinished, done->drill.n_results);
    if (done->drill.n_outdated)
        printf("%zu jobs are of another version, which alone can rebuild their models\n",
               done->drill.n_outdated);
    if (done->rotation.folder)
        printf("wrote %s, and removed %zu older\n", done->rotation.newest, done->rotation.n_removed);
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    store_settings *settings = call->state;
    SG_TRY(sg_cli_parse(call, &(sg_options){options, settings}, 1, err));
    request wanted = {0};
    SG_TRY(parse_request(call, settings, &wanted, err));
    outcome done = {0};
    sg_status rc = perform(&wanted, settings, &done, err);
    if (settings->json)
        SG_TRY(sg_cli_print_json(rc == SG_OK ? outcome_to_json(&done) : sg_cli_failure_json(rc, err), err));
    else if (rc == SG_OK)
        print_outcome(&wanted, &done);
    return rc;
}

const sg_command sg_command_store = {
    .name = "store",
    .summary = "Verify, back up, restore, promote or compact a coordinator's store, or try a backup out.",
    .usage = "ACTION DIR [FILE] [--json]\n\n"
             "  verify DIR         Check every page and record. Works while a coordinator runs.\n"
             "  backup DIR FILE    Write one commit's state to FILE, or - for stdout. Works while it runs.\n"
             "  restore DIR FILE   Make a store in DIR from a backup, or - for stdin.\n"
             "  drill FILE         Restore a backup in a scratch folder, load it and rebuild its models.\n"
             "  promote DIR        Make this copy of a store the one that serves, as a restore would.\n"
             "  compact DIR        Give the store's free space back to the file system.",
    .example =
        "statgrove store backup state monday.backup\n  statgrove store restore new-state monday.backup",
    .run = run,
    .state_size = sizeof(store_settings),
};

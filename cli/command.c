/* Parses a subcommand's options with getopt, from its option tables and a --config file. */
#include "cli/command.h"

#include <assert.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "data/io/input.h"
#include "launch/translate/rules.h"

enum { MAX_OPTIONS = 128, FIRST_OPTION_CODE = 256 };

static _Noreturn void print_help(const sg_command *command, const sg_options *groups, size_t n_groups)
{
    sg_buf help = {0};
    sg_buf_printf(&help, "%s\n\nUsage: statgrove %s %s\n\nOptions:\n", command->summary, command->name,
                  command->usage);
    for (size_t i = 0; i < n_groups; i++)
        sg_options_describe(groups[i].table, &help);
    sg_buf_printf(&help, "\nExample:\n  %s\n", command->example);
    fwrite(help.data, 1, help.size, stdout);
    sg_buf_release(&help);
    exit(0);
}

/* getopt refused `word`. The tables know a better message, or another spelling of the name. */
static sg_status refuse(const char *word, const sg_options *groups, size_t n_groups, sg_error *err)
{
    char name[64];
    word += strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    SG_TRY(sg_options_set(groups, n_groups, name, NULL, err));
    return sg_fail(err, SG_EUSAGE, "--%s takes no value", name);
}

static sg_status set_defaults(const sg_options *groups, size_t n_groups, sg_error *err)
{
    for (size_t i = 0; i < n_groups; i++)
        SG_TRY(sg_options_init(groups[i], err));
    return SG_OK;
}

static sg_status read_arguments(sg_invocation *call, sg_error *err)
{
    const sg_options *groups = call->groups;
    size_t n_groups = call->n_groups;
    struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    int n_known = 1;
    for (size_t i = 0; i < n_groups; i++) {
        for (const sg_option *row = groups[i].table; row->name; row++, n_known++) {
            assert(n_known <= MAX_OPTIONS);
            known[n_known] =
                (struct option){row->name, row->type != SG_OPTION_FLAG, NULL, FIRST_OPTION_CODE + n_known};
        }
    }
    for (int i = 1; i < call->argc && strcmp(call->argv[i], "--") != 0; i++) {
        /* Other trainers spell their settings with underscores. */
        char *word = call->argv[i];
        for (size_t j = 2; strncmp(word, "--", 2) == 0 && word[j] && word[j] != '='; j++)
            if (word[j] == '_')
                word[j] = '-';
    }
    opterr = optind = 0;
    for (int code; (code = getopt_long(call->argc, call->argv, "h", known, NULL)) != -1;) {
        if (code == 'h')
            print_help(call->command, groups, n_groups);
        if (code == '?' && optopt > 0 && optopt < FIRST_OPTION_CODE)
            return sg_fail(err, SG_EUSAGE, "unknown option -%c", optopt);
        if (code == '?')
            return refuse(call->argv[optind - 1], groups, n_groups, err);
        SG_TRY(sg_options_set(groups, n_groups, known[code - FIRST_OPTION_CODE].name, optarg, err));
    }
    call->operands = call->argv + optind;
    call->n_operands = (size_t)(call->argc - optind);
    return SG_OK;
}

sg_status sg_cli_parse(sg_invocation *call, const sg_options *groups, size_t n_groups, sg_error *err)
{
    assert(n_groups <= SG_MAX_OPTION_GROUPS);
    memcpy(call->groups, groups, n_groups * sizeof *groups);
    call->n_groups = n_groups;
    SG_TRY(set_defaults(groups, n_groups, err));
    return read_arguments(call, err);
}

sg_status sg_cli_apply_config(sg_invocation *call, const char *path, sg_error *err)
{
    enum { MAX_CONFIG_BYTES = 64 << 20 };
    sg_buf file = {0};
    json_error_t problem;
    sg_status rc = sg_input_read_file(path, MAX_CONFIG_BYTES, &file, err);
    sg_string text = sg_text_without_mark(sg_string_of_bytes(sg_buf_bytes(&file)));
    json_auto_t *config =
        rc == SG_OK ? json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &problem) : NULL;
    sg_buf_release(&file);
    SG_TRY(rc);
    if (!config)
        return sg_fail(err, SG_EUSAGE, "%s, line %d: %s", path, problem.line, problem.text);
    char name[PATH_MAX]; /* The release frees `path`. */
    snprintf(name, sizeof name, "%s", path);
    sg_cli_release_options(call);
    rc = set_defaults(call->groups, call->n_groups, err);
    if (rc == SG_OK && json_is_string(json_object_get(config, "config")))
        rc = sg_fail(err, SG_EUSAGE, "one --config cannot name another");
    json_auto_t *own = NULL;
    if (rc == SG_OK)
        rc = sg_translate_json(call->groups, call->n_groups, config, &own, err);
    if (rc == SG_OK)
        rc = sg_options_apply_json(call->groups, call->n_groups, own, err);
    SG_TRY(sg_error_wrap(err, rc, "%s", name));
    return read_arguments(call, err);
}

void sg_cli_release_options(const sg_invocation *call)
{
    for (size_t i = 0; i < call->n_groups; i++)
        sg_options_release(call->groups[i]);
}

json_t *sg_cli_failure_json(sg_status status, const sg_error *err)
{
    return json_pack("{sb ss so?}", "ok", false, "error", sg_status_name(status), "message",
                     json_string(err->message));
}

sg_status sg_cli_print_text(sg_buf *text, sg_error *err)
{
    sg_status rc = sg_buf_status(text, err);
    if (rc == SG_OK && text->size)
        fwrite(text->data, 1, text->size, stdout);
    sg_buf_release(text);
    return rc;
}

sg_status sg_cli_print_json(json_t *value, sg_error *err)
{
    sg_buf text = {0};
    sg_json_write(value, SG_JSON_SPACED, &text);
    json_decref(value);
    sg_buf_put(&text, "\n", 1);
    return sg_cli_print_text(&text, err);
}

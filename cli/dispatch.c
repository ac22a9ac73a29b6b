/* Finds the subcommand by its name, runs it, and turns its failure into a message and an exit code. */
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "common/base/log.h"

#define COMMAND(name) extern const sg_command sg_command_##name;
#include "cli/commands.def"
#undef COMMAND

static const sg_command *const commands[] = {
#define COMMAND(name) &sg_command_##name,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

static void print_overview(FILE *to)
{
    fprintf(to, "Usage: statgrove COMMAND [ARGUMENTS]\n\nCommands:\n");
    for (const sg_command *const *command = commands; *command; command++)
        fprintf(to, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fprintf(to, "\n'statgrove COMMAND --help' gives a command's options and an example.\n");
}

void sg_cli_print_error(const sg_command *command, sg_status status, sg_error *err)
{
    if (status == SG_OK || !err->message[0])
        return;
    if (sg_log_is_json()) {
        sg_log_set_level(SG_LOG_ERROR); /* Even a log that is off says why the command failed. */
        sg_log(SG_LOG_ERROR, "%s", err->message);
    } else {
        fprintf(stderr, "statgrove %s: %s\n", command->name, err->message);
        if (status == SG_EUSAGE)
            fprintf(stderr, "See 'statgrove %s --help'.\n", command->name);
    }
    err->message[0] = '\0';
}

sg_status sg_cli_flush(sg_error *err)
{
    return fflush(stdout) || ferror(stdout) ? sg_fail_errno(err, "cannot write the standard output") : SG_OK;
}

static int run(const sg_command *command, int argc, char **argv, const char *executable)
{
    sg_error err = {0};
    sg_invocation call = {command, argc, argv, .executable = executable,
                          .state = calloc(1, command->state_size)};
    sg_status rc = call.state ? command->run(&call, &err) : sg_fail_memory(&err);
    sg_cli_release_options(&call);
    free(call.state);
    if (rc == SG_OK)
        rc = sg_cli_flush(&err);
    sg_cli_print_error(command, rc, &err);
    return rc == SG_OK ? 0 : rc == SG_EUSAGE ? 2 : 1;
}

static const sg_command *find(const char *name)
{
    const sg_command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

bool sg_cli_computes(const char *name)
{
    const sg_command *command = find(name);
    return command && command->computes;
}

int sg_cli_main(int argc, char **argv, const char *executable)
{
    if (argc < 2) {
        print_overview(stderr);
        return 2;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_overview(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("statgrove %s\n", sg_version());
        return 0;
    }
    const sg_command *named = find(argv[1]);
    if (named)
        return run(named, argc - 1, argv + 1, executable);
    sg_suggestion nearest = {.typed = argv[1]};
    for (const sg_command *const *command = commands; *command; command++)
        sg_suggestion_offer(&nearest, (*command)->name);
    fprintf(stderr, "statgrove: unknown command '%s'; try 'statgrove %s'\n", argv[1],
            nearest.best ? nearest.best : "--help");
    return 2;
}

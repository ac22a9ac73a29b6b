/* What every subcommand shares: its row in the command table, and argument parsing. */
#ifndef SG_CLI_COMMAND_H
#define SG_CLI_COMMAND_H

#include "common/base/memory.h"
#include "common/base/options.h"

typedef struct sg_command sg_command;

/* argv[0] is the subcommand's name. After sg_cli_parse, `operands` are the words that are not options. */
typedef struct {
    const sg_command *command;
    int argc;
    char **argv;
    char **operands;
    size_t n_operands;
    const char *executable; /* The program that runs these commands, or NULL if that is not known. */
} sg_invocation;

struct sg_command {
    const char *name, *summary;
    const char *usage;   /* What follows "statgrove NAME" in the help. May run over several lines. */
    const char *example; /* Whole command lines. */
    /* SG_EUSAGE exits with 2, any other failure with 1; main prints the message. */
    sg_status (*run)(sg_invocation *call, sg_error *err);
    bool computes; /* On OpenMP's threads. */
};

/* Whether the command of that name does. */
bool sg_cli_computes(const char *name);

/* All of the program but its start, which the Python package has its own of. Returns the exit code. */
SG_API int sg_cli_main(int argc, char **argv, const char *executable);
/* What follows every command, for one that must have it done sooner. The message is printed once only. */
SG_NODISCARD sg_status sg_cli_flush(sg_error *err);
void sg_cli_complain(const sg_command *command, sg_status status, sg_error *err);

/* Sets the groups' defaults, then their options. For --help it prints the help and exits.
 * Call sg_cli_release afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_cli_parse(sg_invocation *call, const sg_options *groups, size_t n_groups,
                                    sg_error *err);
/* After sg_cli_parse: sets the options in a JSON file, then those of the command line over them again. */
SG_NODISCARD sg_status sg_cli_apply_config(sg_invocation *call, const sg_options *groups, size_t n_groups,
                                           const char *path, sg_error *err);
void sg_cli_release(const sg_options *groups, size_t n_groups);
/* Prints the value and a line end on stdout, and releases it. NULL counts as a lack of memory. */
SG_NODISCARD sg_status sg_cli_print_json(json_t *value, sg_error *err);

#endif

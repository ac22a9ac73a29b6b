/* What every subcommand shares: its row in the command table, and argument parsing. */
#ifndef SG_CLI_COMMAND_H
#define SG_CLI_COMMAND_H

#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/options.h"

typedef struct sg_command sg_command;

enum { SG_MAX_OPTION_GROUPS = 16 };

/* argv[0] is the subcommand's name. After sg_cli_parse, `operands` are the words that are not options. */
typedef struct {
    const sg_command *command;
    int argc;
    char **argv;
    char **operands;
    size_t n_operands;
    const char *executable; /* The program that runs these commands, or NULL if that is not known. */
    void *state; /* The command's own, zeroed. Its options' values are in here, and are freed when it returns.
                  */
    sg_options groups[SG_MAX_OPTION_GROUPS];
    size_t n_groups;
} sg_invocation;

struct sg_command {
    const char *name, *summary;
    const char *usage;   /* What follows "statgrove NAME" in the help. May run over several lines. */
    const char *example; /* Whole command lines. */
    /* SG_EUSAGE exits with 2, any other failure with 1; main prints the message. */
    sg_status (*run)(sg_invocation *call, sg_error *err);
    size_t state_size;
    bool computes; /* It runs OpenMP threads, so main sets OpenMP up first. */
};

bool sg_cli_computes(const char *name);

/* Runs a command line. Both main and the Python package call it. Returns the exit code. */
SG_API int sg_cli_main(int argc, char **argv, const char *executable);
/* These two run after every command, and a command may call them sooner. A message is printed only once. */
SG_NODISCARD sg_status sg_cli_flush(sg_error *err);
void sg_cli_print_error(const sg_command *command, sg_status status, sg_error *err);

/* Sets the groups' defaults, then their options. For --help it prints the help and exits.
 */
SG_NODISCARD sg_status sg_cli_parse(sg_invocation *call, const sg_options *groups, size_t n_groups,
                                    sg_error *err);
/* After sg_cli_parse: sets the options in a JSON file, then those of the command line over them again. */
SG_NODISCARD sg_status sg_cli_apply_config(sg_invocation *call, const char *path, sg_error *err);
void sg_cli_release_options(const sg_invocation *call);
/* What --json prints in place of a result. */
json_t *sg_cli_failure_json(sg_status status, const sg_error *err);
/* Prints the text on stdout, and releases it. */
SG_NODISCARD sg_status sg_cli_print_text(sg_buf *text, sg_error *err);
/* Prints the value and a line end on stdout, and releases it. NULL counts as a lack of memory. */
SG_NODISCARD sg_status sg_cli_print_json(json_t *value, sg_error *err);

#endif

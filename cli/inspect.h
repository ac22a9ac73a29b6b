/* The two halves of `inspect`: tables in inspect.c, models in inspect_model.c. */
#ifndef SG_CLI_INSPECT_H
#define SG_CLI_INSPECT_H

#include "cli/command.h"

/* Prints the report as text and releases it. NULL counts as a lack of memory. */
SG_NODISCARD sg_status sg_cli_print_report(json_t *report, void (*to_text)(json_t *report, sg_buf *out),
                                           sg_error *err);
/* Whether it is a regular file that starts as a JSON object does, which no table does. */
bool sg_cli_looks_like_model(const char *path);
/* `tree` is the text of --tree, or NULL. */
SG_NODISCARD sg_status sg_cli_inspect_model(const sg_invocation *call, const char *tree, bool json,
                                            sg_error *err);

#endif

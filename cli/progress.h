/* Shows a job on stderr as it runs, with a bar on a terminal and plain lines otherwise, and on stdout when it
 * is over. */
#ifndef SG_CLI_PROGRESS_H
#define SG_CLI_PROGRESS_H

#include "client/progress_listener.h"
#include "common/base/options.h"

typedef struct {
    bool json, quiet;
    double every_s;
} sg_display_options;
extern const sg_option sg_display_option_table[];

/* Starts the process's one display. From then on SIGINT, SIGTERM and SIGHUP stop the watcher; a second one
 * kills the process. */
sg_progress_listener sg_display_start(const sg_display_options *options);
void sg_display_end(void);

/* Appends those metrics, a line for each set. */
void sg_display_metrics(const sg_job_status *status, sg_buf *out);
/* Prints the final metrics, or with --json the whole status. */
SG_NODISCARD sg_status sg_display_result(const sg_display_options *options, const sg_job_status *status,
                                         sg_error *err);

#endif

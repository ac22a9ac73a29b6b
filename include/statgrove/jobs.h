/* The jobs of a running cluster, as `statgrove job` has them. train.h submits one and follows one. A job is
 * given by its id, the start of that, or its name. One thread at a time for each handle. */
#ifndef STATGROVE_JOBS_H
#define STATGROVE_JOBS_H

#include <statgrove/client.h>
#include <statgrove/inspect.h>

SG_BEGIN_DECLS

typedef struct sg_jobs sg_jobs;

/* Returns at once; calls wait for the coordinator, and reconnect to it. `options` may be NULL, and its
 * windows are not used. The caller owns *out, which is NULL on failure. */
SG_API SG_NODISCARD sg_status sg_jobs_open(const sg_client_options *options, sg_jobs **out, sg_error *err);
/* Makes the call under way, and all later ones, end soon with SG_ECANCELLED. Safe in a signal handler and on
 * any thread. */
SG_API void sg_jobs_stop(sg_jobs *jobs);
SG_API void sg_jobs_close(sg_jobs *jobs); /* Accepts NULL. */

/* These two give JSON, as docs/reference/status.md describes it. The caller frees *json, which is NULL on
 * failure, with sg_text_free. The first gives an array of every job's status, oldest first, without metrics.
 */
SG_API SG_NODISCARD sg_status sg_jobs_list(sg_jobs *jobs, char **json, sg_error *err);
/* `action` is "show", "pause", "resume" or "cancel", and *json the job's status after it. */
SG_API SG_NODISCARD sg_status sg_jobs_act(sg_jobs *jobs, const char *action, const char *job, char **json,
                                          sg_error *err);

/* SG_EBUSY unless the job has succeeded or the rounds so far will do. The caller owns *out, which is NULL on
 * failure. */
SG_API SG_NODISCARD sg_status sg_jobs_model(sg_jobs *jobs, const char *job, bool unfinished, sg_model **out,
                                            sg_error *err);
/* Deletes a job that is over, with its model and any data that was sent for it alone. */
SG_API SG_NODISCARD sg_status sg_jobs_remove(sg_jobs *jobs, const char *job, sg_error *err);

SG_END_DECLS
#endif

/* The job API of a running coordinator. Every request may be repeated, so a restart there does no harm.
 * After a restore the next request fails with SG_ELOST. */
#ifndef SG_CLIENT_JOB_CLIENT_H
#define SG_CLIENT_JOB_CLIENT_H

#include "client/progress_listener.h"
#include "cluster.pb.h"
#include "common/cluster/position.h"
#include "common/net/transport.h"
#include "job/spec.h"

typedef struct {
    sg_transport *transport;
    sg_progress_listener listener;
    double timeout_s;
    uint64_t sender, sequence, silence_ms;
    char who[SG_WHO_SIZE]; /* $SG_USER or the login name, and the host. */
    sg_seen seen;
    /* While a job is followed, its latest status. The coordinator's silence is then reported, and waited out.
     */
    sg_job_status *followed;
} sg_job_client;

/* The listener may be NULL. Release the client afterwards, whatever this returned. */
SG_NODISCARD sg_status sg_job_client_init(sg_job_client *client, const sg_net_settings *settings,
                                          const sg_progress_listener *listener, sg_error *err);
void sg_job_client_release(sg_job_client *client);

/* Numbers the request, sends it and releases it. Release *reply afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_job_client_call(sg_job_client *client, sg_message *request, sg_message *reply,
                                          sg_error *err);
/* Three ways to make a request and read its reply. Release *out afterwards, whatever they returned; it is
 * replaced, so it starts as {0}. */
SG_NODISCARD sg_status sg_job_client_bytes(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                                           sg_blob **out, sg_error *err);
SG_NODISCARD sg_status sg_job_client_json(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                                          json_t **out, sg_error *err);
SG_NODISCARD sg_status sg_job_client_status(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                                            sg_job_status *out, sg_error *err);

typedef struct {
    uint64_t job, submission; /* The second is 0 unless one submission is meant. */
    bool is_guess;            /* From so few digits that they may have been the name of a job that is gone. */
} sg_job_ref;

/* By a job's id or the start of that; or by a submission's name, or its id as JOB/SUBMISSION. */
SG_NODISCARD sg_status sg_job_client_find(sg_job_client *client, const char *word, sg_job_ref *out,
                                          sg_error *err);
/* Cancels all of the job's submissions, or else one: that which is meant, this user's latest, or the only
 * one. The job goes on while any is left. Release *out afterwards. */
SG_NODISCARD sg_status sg_job_client_cancel(sg_job_client *client, sg_job_ref ref, bool all,
                                            sg_job_status *out, sg_error *err);
SG_NODISCARD sg_status sg_job_client_remove(sg_job_client *client, sg_job_ref ref, sg_error *err);

/* The idle workers of the coordinator that the settings name. They are borrowed. It dials each time that it
 * is asked. */
sg_file_readers sg_cluster_file_readers(const sg_net_settings *settings);

/* The id of this client's submissions under this name. Without a name, each is new. */
uint64_t sg_job_client_submission_id(const sg_job_client *client, const char *name);

/* Identifies the job, uploads what is in no file, and submits it. One that the coordinator knows already goes
 * on where it is. The same name from the same user, host and folder is the same submission. */
SG_NODISCARD sg_status sg_job_client_submit(sg_job_client *client, sg_job_spec *spec, sg_job_status *out,
                                            sg_error *err);
/* Keeps *status, which has the job's id, up to date until the job is over or its submission cancelled, and
 * returns its outcome. */
SG_NODISCARD sg_status sg_job_client_follow(sg_job_client *client, sg_job_status *status, sg_error *err);

#endif

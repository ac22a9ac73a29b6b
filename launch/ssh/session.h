/* One run of `statgrove cluster`: it puts requests to the hosts, and reports what they answer. */
#ifndef SG_SSH_SESSION_H
#define SG_SSH_SESSION_H

#include "common/net/transport.h"
#include "launch/ssh/cluster_config.h"

typedef struct sg_cluster_session {
    char *dir;
    double timeout_s;
    int64_t n_lines;
    bool follow, fresh, json;

    const char *executable;
    char **operands; /* After the action. */
    size_t n_operands;
    sg_cluster_config config;
    /* Is given each log line and error as it comes, and each process when it is reported. */
    void (*show_answer)(const struct sg_cluster_session *session, const char *host, json_t *answer);
    void (*show_note)(const char *format, ...) SG_PRINTF(1);

    json_t *requests; /* For the next sg_cluster_send. */
    json_t *answers;  /* To the last one: {HOST: [answer...]}, in the order of its requests. */
    json_t *report;   /* For --json: {"processes", "errors", ...}. */
    bool is_short_of_memory;
    bool is_absent[SG_MAX_COORDINATORS]; /* A group's hosts that did not answer at first. */
} sg_cluster_session;

/* Adds a request for the next sg_cluster_send. Releases `fields`. */
void sg_cluster_request(sg_cluster_session *session, const char *host, const char *action, json_t *fields);
/* All answers but log lines are kept in session->answers. */
SG_NODISCARD sg_status sg_cluster_send(sg_cluster_session *session, sg_error *err);
/* That member of the first of the host's answers that has it, or NULL. */
json_t *sg_cluster_answer(const sg_cluster_session *session, const char *host, const char *member);
/* Adds the processes and errors among the answers to the report. Returns how many hosts failed. */
size_t sg_cluster_report(sg_cluster_session *session);
/* The same, and a failure if a host had one. */
SG_NODISCARD sg_status sg_cluster_report_all(sg_cluster_session *session, sg_error *err);

SG_NODISCARD sg_status sg_cluster_check_host(const sg_cluster_session *session, const char *host,
                                             sg_error *err);

typedef sg_status sg_cluster_action(sg_cluster_session *session, sg_error *err);
sg_cluster_action sg_cluster_up, sg_cluster_restart, sg_cluster_rotate_key, sg_cluster_down;
sg_cluster_action sg_cluster_status, sg_cluster_logs;

#endif

/* Serves the live page and the status views with libmicrohttpd. */
#include "coordinator/monitor/http_server.h"

#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "coordinator/monitor/http_address.h"
#include "coordinator/monitor/lookups.h"
#include "coordinator/monitor/status_views.h"

enum { MAX_CONNECTIONS = 128, MAX_CONNECTIONS_EACH = 64, IDLE_TIMEOUT_S = 10, MAX_REQUEST_BYTES = 32 << 10 };
enum { PAGE_INTERVAL_MS = 1500 }; /* An open page asks more often than this. */

#define PLAIN_TEXT "text/plain; charset=utf-8"

const sg_option sg_http_options[] = {
    {"http", SG_OPTION_TEXT, offsetof(sg_http_settings, address), "[HOST:]PORT", NULL,
     "Serve a live page, /metrics, /healthz and /status.json; on 127.0.0.1 unless HOST says otherwise."},
    {"http-host", SG_OPTION_LIST, offsetof(sg_http_settings, hosts), "NAME", NULL,
     "A further host name that --http answers to; may be repeated."},
    {0},
};

static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
};

static const struct {
    const char *path, *type;
    sg_view *write;
} views[] = {
    {"/healthz", PLAIN_TEXT, sg_view_health},
    {"/status.json", "application/json", sg_view_json},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", sg_view_metrics},
};

static const struct {
    const char *path, *parameter;
} lookups[] = {
    [SG_LOOKUP_JOB] = {"/job.json", "id"},
    [SG_LOOKUP_JOBS] = {"/jobs.json", "search"},
    [SG_LOOKUP_ENTRIES] = {"/entries.json", "search"},
};

static const struct {
    const char *path, *type, *text;
} files[] = {
#include "files.def" /* Made from the folder `page` by cmake/page.cmake. */
};

typedef struct {
    json_t *report;
    uint64_t made_ms;
} dated_report;

struct sg_http {
    sg_observer observer;
    sg_http_address address;
    const sg_text_list *hosts;
    struct MHD_Daemon *daemon;
    sg_lookups lookups;
    _Atomic uint64_t page_asked_ms; /* 0 until a page has. */

    pthread_mutex_t lock;
    dated_report
        handed; /* The coordinator's latest, under the lock. Empty once the server's thread has taken it. */

    /* The server's thread alone has these. A view is written once for each report and second of its age. */
    dated_report shown;
    uint64_t age_s;
    struct MHD_Response *responses[SG_COUNT(views)];
};

/* Copies the body. NULL if memory is short. */
static struct MHD_Response *new_response(const char *type, sg_bytes body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    bool is_whole = response && MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; is_whole && i < SG_COUNT(headers); i++)
        is_whole = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (response && !is_whole)
        MHD_destroy_response(response);
    return is_whole ? response : NULL;
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned code, const char *type,
                             sg_bytes body)
{
    struct MHD_Response *response = new_response(type, body);
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned code, const char *reason)
{
    return reply(connection, code, PLAIN_TEXT, sg_bytes_of_text(reason));
}

static void forget_responses(sg_http *http)
{
    for (size_t i = 0; i < SG_COUNT(views); i++) {
        if (http->responses[i])
            MHD_destroy_response(http->responses[i]);
        http->responses[i] = NULL;
    }
}

static dated_report exchange(sg_http *http, dated_report given)
{
    pthread_mutex_lock(&http->lock);
    dated_report taken = http->handed;
    http->handed = given;
    pthread_mutex_unlock(&http->lock);
    return taken;
}

static void catch_up(sg_http *http)
{
    dated_report fresh = exchange(http, (dated_report){0});
    if (fresh.report) {
        json_decref(http->shown.report);
        http->shown = fresh;
    }
    uint64_t age_s = (sg_now_ms() - http->shown.made_ms) / 1000;
    if (!http->shown.report || (!fresh.report && age_s == http->age_s))
        return;
    http->age_s = age_s;
    sg_report_set_age(http->shown.report, age_s);
    forget_responses(http);
}

static enum MHD_Result show(sg_http *http, struct MHD_Connection *connection, size_t view)
{
    if (MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Statgrove-Page"))
        http->page_asked_ms = sg_now_ms();
    catch_up(http);
    if (!http->shown.report)
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "starting\n");
    if (!http->responses[view]) {
        SG_SCOPED(sg_buf) body = {0};
        views[view].write(http->shown.report, &body);
        http->responses[view] = body.failed ? NULL : new_response(views[view].type, sg_buf_bytes(&body));
    }
    bool is_bad_news = views[view].write == sg_view_health && !sg_report_is_healthy(http->shown.report);
    unsigned code = is_bad_news ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    return http->responses[view] ? MHD_queue_response(connection, code, http->responses[view]) : MHD_NO;
}

/* Called when the request comes, and again when the loop has answered. */
static enum MHD_Result look_up(sg_http *http, struct MHD_Connection *connection, sg_lookup_kind kind)
{
    json_auto_t *found = sg_lookups_take(&http->lookups, connection);
    if (found) {
        SG_SCOPED(sg_buf) body = {0};
        sg_view_json(found, &body);
        unsigned code = json_is_null(found) ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK;
        return body.failed ? MHD_NO : reply(connection, code, "application/json", sg_buf_bytes(&body));
    }
    const char *text =
        MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, lookups[kind].parameter);
    if (text && strlen(text) >= SG_MAX_SEARCH_SIZE)
        return refuse(connection, MHD_HTTP_URI_TOO_LONG, "the text to look for is too long\n");
    return sg_lookups_add(&http->lookups, connection, kind, text ? text : "")
               ? MHD_YES
               : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "too many lookups are waiting\n");
}

/* A client may leave before it has taken its answer. */
static void forget_lookup(void *context, struct MHD_Connection *connection, void **is_admitted,
                          enum MHD_RequestTerminationCode reason)
{
    (void)is_admitted, (void)reason;
    json_decref(sg_lookups_take(&((sg_http *)context)->lookups, connection));
}

/* Unlike /healthz, these leave out what neither a restart nor a halt to traffic would mend, such as a job
 * that waits for workers. A large store takes long to open, so a coordinator is alive before it is ready. */
static enum MHD_Result probe(sg_http *http, struct MHD_Connection *connection, bool may_be_starting)
{
    catch_up(http);
    const char *problem = !http->shown.report                      ? may_be_starting ? NULL : "starting\n"
                          : sg_report_is_stuck(http->shown.report) ? "stuck\n"
                                                                   : NULL;
    return reply(connection, problem ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, PLAIN_TEXT,
                 sg_bytes_of_text(problem ? problem : "ok\n"));
}

static enum MHD_Result route(sg_http *http, struct MHD_Connection *connection, const char *path)
{
    if (strcmp(path, "/livez") == 0 || strcmp(path, "/readyz") == 0)
        return probe(http, connection, strcmp(path, "/livez") == 0);
    for (size_t i = 0; i < SG_COUNT(lookups); i++)
        if (strcmp(path, lookups[i].path) == 0)
            return look_up(http, connection, (sg_lookup_kind)i);
    for (size_t i = 0; i < SG_COUNT(views); i++)
        if (strcmp(path, views[i].path) == 0)
            return show(http, connection, i);
    for (size_t i = 0; i < SG_COUNT(files); i++)
        if (strcmp(strcmp(path, "/") == 0 ? "/index.html" : path, files[i].path) == 0)
            return reply(connection, MHD_HTTP_OK, files[i].type, sg_bytes_of_text(files[i].text));
    return refuse(connection, MHD_HTTP_NOT_FOUND, "not found; try /, /healthz, /metrics or /status.json\n");
}

/* Called when the headers are in, for each piece of a body, and at the end. An answer to the first call
 * closes the connection, so only refusals are given then. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body, size_t *body_size,
                              void **is_admitted)
{
    (void)version, (void)body;
    sg_http *http = context;
    if (*is_admitted)
        return *body_size ? MHD_NO : route(http, connection, path);
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (!sg_http_address_admits(&http->address, http->hosts, host))
        return refuse(connection, MHD_HTTP_MISDIRECTED_REQUEST,
                      "unknown host name; use the address, or start statgrove with --http-host NAME\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only\n");
    *is_admitted = http;
    return MHD_YES;
}

static void announce(const sg_http_address *address)
{
    char line[sizeof address->url + 32];
    snprintf(line, sizeof line, "the live page is at %s\n", address->url);
    sg_log_say(line);
    if (!address->is_loopback)
        sg_log(SG_LOG_WARNING, "--http has no password: whoever reaches port %u can read the status",
               address->port);
}

static sg_status start(void *context, sg_error *err)
{
    sg_http *http = context;
    if (http->daemon)
        return SG_OK;
    int fd;
    SG_TRY(sg_http_address_listen(&http->address, &fd, err));
    sigset_t all, before; /* The thread inherits the mask, and must leave signals to this one. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_OptionItem options[] = {{MHD_OPTION_LISTEN_SOCKET, fd},
                                       {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS},
                                       {MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_EACH},
                                       {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S},
                                       {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES},
                                       {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)forget_lookup, http},
                                       {MHD_OPTION_END}};
    http->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                                    answer, http, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!http->daemon)
        return sg_fail(err, SG_EIO, "--http: cannot start the server");
    announce(&http->address);
    return SG_OK;
}

static void take(void *context, json_t *report)
{
    json_decref(exchange(context, (dated_report){report, sg_now_ms()}).report);
}

static void ask(void *context, sg_look_up *answer_lookup, void *server)
{
    sg_lookups_answer(&((sg_http *)context)->lookups, answer_lookup, server);
}

sg_status sg_http_new(const sg_http_settings *settings, sg_http **out, sg_error *err)
{
    *out = NULL;
    if (!settings->address)
        return settings->hosts.count ? sg_fail(err, SG_EUSAGE, "--http-host needs --http") : SG_OK;
    sg_http_address address;
    SG_TRY(sg_http_address_parse(settings->address, &address, err));
    sg_http *http = *out = malloc(sizeof *http);
    if (!http)
        return sg_fail_memory(err);
    *http = (sg_http){{start, take, ask, http},
                      address,
                      &settings->hosts,
                      .lookups.lock = PTHREAD_MUTEX_INITIALIZER,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return SG_OK;
}

const sg_observer *sg_http_observer(const sg_http *http)
{
    return http ? &http->observer : NULL;
}

void sg_http_linger(sg_http *http)
{
    if (http && http->page_asked_ms && sg_now_ms() < http->page_asked_ms + 2 * (uint64_t)PAGE_INTERVAL_MS)
        usleep(1000 * PAGE_INTERVAL_MS);
}

void sg_http_free(sg_http *http)
{
    if (!http)
        return;
    sg_lookups_close(&http->lookups);
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    forget_responses(http);
    json_decref(http->handed.report);
    json_decref(http->shown.report);
    free(http);
}

/* libcurl signs and sends each request, over connections that the process keeps. It follows no redirect, so
 * a session token goes only to the endpoint. */
#include "common/base/s3/request.h"

#include <ctype.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/curl.h"
#include "common/base/log.h"
#include "common/base/s3/xml.h"
#include "common/base/system.h"

enum {
    LEAST_CURL = 0x075700, /* 7.87 is the first that signs a body's hash as the header states it. */
    MAX_BUCKET_BYTES = 255,
    MAX_IDLE_HANDLES = 64,
    N_KNOWN_REGIONS = 16,
    CONNECT_TIMEOUT_S = 10,
    STALL_TIMEOUT_S = 30,
    RECEIVE_BUFFER_BYTES = 256 << 10,
    FIRST_PAUSE_MS = 50,
    MAX_PAUSE_MS = 6400,
    QUIET_ATTEMPTS = 3, /* A busy store turns some requests away as a matter of course. */
    WARNING_INTERVAL_MS = 10 * 1000,
};
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

typedef struct {
    char name[64];
} region_name;

static struct {
    pthread_mutex_t lock;
    CURL *idle[MAX_IDLE_HANDLES]; /* Each with its open connection. */
    size_t n_idle;
    struct {
        char bucket[MAX_BUCKET_BYTES + 1];
        region_name region;
    } regions[N_KNOWN_REGIONS]; /* Of buckets that are not where the settings said. */
    size_t n_regions_learned;
    _Atomic uint64_t quiet_until_ms;
} shared = {PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    pthread_mutex_lock(&shared.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&shared.lock);
}

/* The connections are the parent's. To close one properly would end its TLS session there. */
static void forget_handles(void)
{
    shared.n_idle = 0;
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, forget_handles);
}

static CURL *take_handle(void)
{
    lock();
    CURL *handle = shared.n_idle ? shared.idle[--shared.n_idle] : NULL;
    unlock();
    return handle ? handle : sg_curl.easy_init();
}

static void return_handle(CURL *handle)
{
    sg_curl.easy_reset(handle);
    lock();
    bool is_kept = shared.n_idle < MAX_IDLE_HANDLES;
    if (is_kept)
        shared.idle[shared.n_idle++] = handle;
    unlock();
    if (!is_kept)
        sg_curl.easy_cleanup(handle);
}

static const char *bucket_of(const char *url, int *size)
{
    const char *bucket = url + strlen(SG_OBJECT_SCHEME);
    *size = (int)strcspn(bucket, "/");
    return bucket;
}

const char *sg_s3_key(const char *url)
{
    int size;
    const char *bucket = bucket_of(url, &size);
    return bucket + size + (bucket[size] == '/');
}

sg_status sg_object_url_check(const char *url, sg_error *err)
{
    int size;
    const char *bucket = bucket_of(url, &size), *key = sg_s3_key(url);
    if (!isalnum((unsigned char)*bucket) || size > MAX_BUCKET_BYTES ||
        strspn(bucket, LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ.-_") != (size_t)size)
        return sg_fail(err, SG_EINVAL,
                       "an s3:// URL must go on with a bucket's name, of letters, digits, dots and hyphens");
    if (strlen(key) > SG_S3_MAX_KEY_BYTES)
        return sg_fail(err, SG_ELIMIT, "the key of %.80s... is longer than the limit of %d bytes", url,
                       SG_S3_MAX_KEY_BYTES);
    for (const char *slash = strchr(bucket, '/'); slash; slash = strchr(slash + 1, '/')) {
        size_t n_dots = strspn(slash + 1, ".");
        if (n_dots && n_dots <= 2 && strchr("/", slash[1 + n_dots]))
            return sg_fail(err, SG_EINVAL, "%s has . or .. for a folder, which an object store lacks", url);
    }
    return SG_OK;
}

sg_status sg_s3_prepare(const char *url, sg_s3_settings *settings, sg_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *settings = (sg_s3_settings){0};
    SG_TRY(sg_object_url_check(url, err));
    SG_TRY(sg_error_wrap(err, sg_s3_settings_load(settings, err), "%s", url));
    SG_TRY(sg_error_wrap(err, sg_curl_load(err), "%s", url));
    const curl_version_info_data *version = sg_curl.version_info(CURLVERSION_NOW);
    if (settings->key_id && version->version_num < LEAST_CURL)
        return sg_fail(err, SG_EVERSION, "%s needs libcurl 7.87 or later, and this is %s", url,
                       version->version);
    pthread_once(&once, watch_forks);
    return SG_OK;
}

void sg_s3_put_escaped(sg_buf *out, const char *text, bool keeps_slashes)
{
    sg_buf_printf(out, "%s", "");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if ((*c < 128 && isalnum(*c)) || strchr("-._~", *c) || (*c == '/' && keeps_slashes))
            sg_buf_printf(out, "%c", *c);
        else
            sg_buf_printf(out, "%%%02X", *c);
}

void sg_s3_put_address(sg_buf *out, const sg_s3_settings *settings, const char *region,
                       const sg_s3_request *request)
{
    int size;
    const char *bucket = bucket_of(request->url, &size), *endpoint = settings->endpoint,
               *host = endpoint ? strstr(endpoint, "//") + 2 : NULL;
    /* A certificate for *.HOST does not cover a name with dots. */
    bool is_in_host =
        settings->puts_bucket_in_host && strspn(bucket, LOWER_CASE_AND_DIGITS "-") == (size_t)size;
    sg_buf_printf(out, "%.*s", endpoint ? (int)(host - endpoint) : 8, endpoint ? endpoint : "https://");
    if (is_in_host)
        sg_buf_printf(out, "%.*s.", size, bucket);
    if (endpoint)
        sg_buf_printf(out, "%s/", host);
    else
        sg_buf_printf(out, "s3.%s.amazonaws.com%s/", region, strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
    if (!is_in_host)
        sg_buf_printf(out, "%.*s%s", size, bucket, request->is_for_bucket ? "" : "/");
    if (!request->is_for_bucket)
        sg_s3_put_escaped(out, sg_s3_key(request->url), true);
    if (request->query)
        sg_buf_printf(out, "?%s", request->query);
}

/* Gives the region that the URL's bucket was last found in. `learned`, unless it is NULL, replaces that. */
static region_name region_of(const sg_s3_settings *settings, const char *url, const region_name *learned)
{
    int size;
    const char *start = bucket_of(url, &size);
    char bucket[MAX_BUCKET_BYTES + 1];
    region_name region;
    snprintf(bucket, sizeof bucket, "%.*s", size, start);
    snprintf(region.name, sizeof region.name, "%s", settings->region);
    lock();
    size_t i = 0;
    while (i < N_KNOWN_REGIONS && strcmp(shared.regions[i].bucket, bucket) != 0)
        i++;
    if (learned) {
        i = i < N_KNOWN_REGIONS ? i : shared.n_regions_learned++ % N_KNOWN_REGIONS;
        memcpy(shared.regions[i].bucket, bucket, sizeof bucket);
        shared.regions[i].region = *learned;
    }
    if (i < N_KNOWN_REGIONS)
        region = shared.regions[i].region;
    unlock();
    return region;
}

typedef struct {
    const sg_s3_settings *settings;
    const sg_s3_request *request;
    sg_s3_reply *reply;
    region_name region, stated_region;
    bool is_too_long, may_pass;
    char failure[CURL_ERROR_SIZE];
} attempt;

void sg_s3_set_etag(sg_object_version *version, const char *quoted)
{
    quoted += strncmp(quoted, "W/", 2) == 0 ? 2 : 0;
    quoted += *quoted == '"';
    snprintf(version->etag, sizeof version->etag, "%.*s", (int)strcspn(quoted, "\"\r\n"), quoted);
}

static size_t take_header(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    attempt *self = context;
    sg_s3_reply *reply = self->reply;
    char line[200];
    snprintf(line, sizeof line, "%.*s", (int)SG_MIN(size, sizeof line - 1), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    char *value = line + strcspn(line, ": ");
    if (*value)
        *value++ = '\0';
    value += strspn(value, " \t");
    if (strncmp(line, "HTTP/", 5) == 0) {
        reply->code = strtol(value, NULL, 10);
    } else if (strcasecmp(line, "etag") == 0) {
        sg_s3_set_etag(&reply->version, value);
    } else if (strcasecmp(line, "content-length") == 0 && reply->code == 200) {
        reply->version.size = strtoull(value, NULL, 10);
    } else if (strcasecmp(line, "content-range") == 0 && strchr(value, '/')) { /* bytes FIRST-LAST/SIZE */
        reply->first_byte = strtoull(value + strcspn(value, " "), NULL, 10);
        reply->version.size = strtoull(strchr(value, '/') + 1, NULL, 10);
    } else if (strcasecmp(line, "x-amz-bucket-region") == 0) {
        snprintf(self->stated_region.name, sizeof self->stated_region.name, "%s", value);
    } else if (strcasecmp(line, SG_S3_WRITER_HEADER) == 0) {
        snprintf(reply->writer, sizeof reply->writer, "%s", value);
    }
    return size;
}

static size_t take_body(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    attempt *self = context;
    sg_buf *body = &self->reply->body;
    size_t limit = self->request->max_reply_bytes;
    self->is_too_long = body->size + size > (limit && self->reply->code < 300 ? limit : SG_S3_MAX_XML_BYTES);
    if (!self->is_too_long)
        sg_buf_put(body, bytes, size);
    return self->is_too_long || body->failed ? 0 : size;
}

static bool is_cancelled(const sg_s3_request *request)
{
    return request->cancel && atomic_load(request->cancel);
}

static int should_stop(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return is_cancelled(((attempt *)context)->request);
}

static bool add_header(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = line ? sg_curl.slist_append(*list, line) : *list;
    *list = longer ? longer : *list;
    return longer || !line;
}

static bool has_body(const sg_s3_request *request)
{
    return strcmp(request->method, "PUT") == 0 || strcmp(request->method, "POST") == 0;
}

static bool list_headers(const attempt *self, struct curl_slist **list)
{
    SG_SCOPED(sg_buf) token = {0};
    if (self->settings->token)
        sg_buf_printf(&token, "x-amz-security-token: %s", self->settings->token);
    bool ok = !token.failed && add_header(list, (const char *)token.data) &&
              add_header(list, "x-amz-content-sha256: UNSIGNED-PAYLOAD") &&
              add_header(list, has_body(self->request) ? "Content-Type: application/octet-stream" : NULL);
    for (size_t i = 0; i < SG_COUNT(self->request->headers); i++)
        ok = ok && add_header(list, self->request->headers[i]);
    return ok;
}

#define SET(option, value) (sg_curl.easy_setopt(handle, CURLOPT_##option, value) == CURLE_OK)

/* HTTP/1.1 gives each of several requests a connection, and so a share of the bandwidth, of its own. */
static bool configure(CURL *handle, attempt *self, const char *address, struct curl_slist *headers)
{
    const sg_s3_settings *settings = self->settings;
    const sg_s3_request *request = self->request;
    char signing[100];
    snprintf(signing, sizeof signing, "aws:amz:%s:s3", self->region.name);
    return SET(URL, address) && SET(CUSTOMREQUEST, request->method) &&
           SET(NOBODY, (long)(strcmp(request->method, "HEAD") == 0)) && SET(HTTPHEADER, headers) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(USERAGENT, "statgrove/" SG_VERSION) &&
           SET(NOSIGNAL, 1L) && SET(CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S) && SET(LOW_SPEED_LIMIT, 1L) &&
           SET(LOW_SPEED_TIME, (long)STALL_TIMEOUT_S) && SET(BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES) &&
           SET(ERRORBUFFER, self->failure) && SET(HEADERFUNCTION, take_header) && SET(HEADERDATA, self) &&
           SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, self) && SET(NOPROGRESS, 0L) &&
           SET(XFERINFOFUNCTION, should_stop) && SET(XFERINFODATA, self) &&
           (!settings->ca_bundle || SET(CAINFO, settings->ca_bundle)) &&
           (!has_body(request) ||
            (SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) &&
             SET(POSTFIELDS, request->body.size ? (const char *)request->body.data : ""))) &&
           (!settings->key_id ||
            (SET(AWS_SIGV4, signing) && SET(USERNAME, settings->key_id) && SET(PASSWORD, settings->secret)));
}

static sg_status judge_transfer(attempt *self, CURLcode result, sg_error *err)
{
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return sg_fail(err, SG_ECANCELLED, "cancelled");
    if (self->reply->body.failed || result == CURLE_OUT_OF_MEMORY)
        return sg_fail_memory(err);
    if (self->is_too_long)
        return sg_fail(err, SG_ELIMIT, "the store sent more than was asked for");
    bool is_distrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    self->may_pass = !is_distrusted && result != CURLE_BAD_FUNCTION_ARGUMENT &&
                     result != CURLE_URL_MALFORMAT && result != CURLE_UNSUPPORTED_PROTOCOL;
    return sg_fail(err, SG_EIO, "%s%s", *self->failure ? self->failure : sg_curl.easy_strerror(result),
                   is_distrusted ? "; AWS_CA_BUNDLE names the authorities to trust" : "");
}

static bool quotes_credentials(const sg_s3_settings *settings, const char *text)
{
    const char *secrets[] = {settings->key_id, settings->secret, settings->token};
    for (size_t i = 0; i < SG_COUNT(secrets); i++)
        if (secrets[i] && strstr(text, secrets[i]))
            return true;
    return false;
}

static sg_status judge_reply(attempt *self, sg_error *err)
{
    long code = self->reply->code;
    sg_bytes body = sg_buf_bytes(&self->reply->body);
    /* The last request of an upload is answered at once, so its failure comes under a status of success. */
    bool is_late_failure = code == 200 && strcmp(self->request->method, "POST") == 0 &&
                           (!body.size || sg_xml_next(&(sg_bytes){body.data, body.size}, "Error").data);
    if (code >= 200 && code < 300 && !is_late_failure)
        return SG_OK;
    char name[64], message[240];
    sg_xml_text(body, "Code", name, sizeof name);
    if (!sg_xml_text(body, "Message", message, sizeof message) || quotes_credentials(self->settings, message))
        *message = '\0';
    if (!*self->stated_region.name)
        sg_xml_text(body, "Region", self->stated_region.name, sizeof self->stated_region.name);
    self->may_pass = is_late_failure || (code >= 500 && code != 501 && code != 507) || code == 408 ||
                     code == 429 || strcmp(name, "RequestTimeout") == 0 || strcmp(name, "BadDigest") == 0;
    sg_status status = code == 404                  ? SG_ENOTFOUND
                       : code == 401 || code == 403 ? SG_EAUTH
                       : code == 409 || code == 412 ? SG_EBUSY
                       : code == 416                ? SG_ERANGE
                                                    : SG_EIO;
    const char *meaning = status == SG_ENOTFOUND ? "no such object or bucket"
                          : status == SG_EAUTH   ? "access is denied"
                                                 : "the store refused";
    SG_SCOPED(sg_buf) words = {0};
    sg_buf_printable(&words, sg_bytes_of_text(*message ? message : meaning));
    return sg_fail(err, status, "%s (HTTP %ld%s%.*s)", words.failed ? meaning : (const char *)words.data,
                   code, *name ? ", " : "", sg_s3_is_region(name) ? (int)sizeof name : 0, name);
}

static sg_status try_once(attempt *self, sg_error *err)
{
    sg_s3_reply *reply = self->reply;
    *reply = (sg_s3_reply){.body = {reply->body.data, 0, reply->body.capacity}};
    SG_SCOPED(sg_buf) address = {0};
    sg_s3_put_address(&address, self->settings, self->region.name, self->request);
    struct curl_slist *headers = NULL;
    CURL *handle = take_handle();
    bool is_ready = handle && !address.failed && list_headers(self, &headers) &&
                    configure(handle, self, (const char *)address.data, headers);
    CURLcode result = is_ready ? sg_curl.easy_perform(handle) : CURLE_OUT_OF_MEMORY;
    if (handle)
        return_handle(handle);
    sg_curl.slist_free_all(headers);
    return result == CURLE_OK ? judge_reply(self, err) : judge_transfer(self, result, err);
}

/* The pause is drawn at random, so that many workers do not all come back at once. */
static void pause_after(const sg_s3_request *request, int n_attempts, const sg_error *why)
{
    uint64_t now_ms = sg_now_ms(),
             most_ms = SG_MIN(FIRST_PAUSE_MS << SG_MIN(n_attempts - 1, 16), MAX_PAUSE_MS);
    if (n_attempts > QUIET_ATTEMPTS && now_ms >= shared.quiet_until_ms &&
        now_ms >= atomic_exchange(&shared.quiet_until_ms, now_ms + WARNING_INTERVAL_MS))
        sg_log(SG_LOG_WARNING, "waiting for the store of %s: %s", request->url, why->message);
    for (uint64_t until_ms = now_ms + most_ms / 2 + sg_random_id() % (most_ms / 2);
         sg_now_ms() < until_ms && !is_cancelled(request);)
        poll(NULL, 0, FIRST_PAUSE_MS / 2);
}

static const char *verb_of(const sg_s3_request *request)
{
    return request->is_for_bucket                   ? "list"
           : has_body(request)                      ? "write"
           : strcmp(request->method, "DELETE") == 0 ? "remove"
                                                    : "read";
}

sg_status sg_s3_send(const sg_s3_settings *settings, const sg_s3_request *request, sg_s3_reply *reply,
                     sg_error *err)
{
    if (!request->is_for_bucket && !*sg_s3_key(request->url))
        return sg_fail(err, SG_EINVAL, "%s is a bucket; name an object in it", request->url);
    bool has_moved = false;
    for (int n_attempts = 1;; n_attempts++) {
        attempt self = {settings, request, reply, region_of(settings, request->url, NULL)};
        sg_error why;
        sg_status rc = try_once(&self, &why);
        if (rc == SG_OK)
            return SG_OK;
        if (!has_moved && sg_s3_is_region(self.stated_region.name) &&
            strcmp(self.stated_region.name, self.region.name) != 0) {
            region_of(settings, request->url, &self.stated_region);
            has_moved = true;
            n_attempts--;
        } else if (self.may_pass && n_attempts < settings->max_attempts && !is_cancelled(request)) {
            pause_after(request, n_attempts, &why);
        } else if (n_attempts > 1 && self.may_pass) {
            return sg_fail(err, rc, "cannot %s %s in %d attempts: %s", verb_of(request), request->url,
                           n_attempts, why.message);
        } else {
            return sg_fail(err, rc, "cannot %s %s: %s", verb_of(request), request->url, why.message);
        }
    }
}

void sg_s3_reply_release(sg_s3_reply *reply)
{
    sg_buf_release(&reply->body);
}

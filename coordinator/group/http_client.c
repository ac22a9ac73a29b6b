/* libcurl is loaded at its first use. It brings some thirty libraries along, which would otherwise slow the
 * start of every command, and be needed on machines that run no group. */
#include "coordinator/group/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ANSWER_BYTES = 1 << 20 };

struct sg_http_client {
    CURL *handle;
    struct curl_slist *headers;
    sg_buf answer;
    char failure[CURL_ERROR_SIZE];
};

#define CURL_FUNCTIONS(X)                                                                                    \
    X(global_init)                                                                                           \
    X(easy_init)                                                                                             \
    X(easy_setopt)                                                                                           \
    X(easy_perform) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)
#define DECLARE(name) __typeof__(curl_##name) *(name);
#define FIND(name) is_whole &= (*(void **)&curl.name = dlsym(library, "curl_" #name)) != NULL;

static struct {
    CURL_FUNCTIONS(DECLARE)
    sg_error failure;
} curl;

static void load_curl(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    bool is_whole = true;
    if (library) {
        CURL_FUNCTIONS(FIND)
    }
    if (!library || !is_whole)
        sg_error_set(&curl.failure, SG_ENOTFOUND, "cannot load libcurl (Debian's package libcurl4): %s",
                     dlerror());
    else if (curl.global_init(CURL_GLOBAL_DEFAULT))
        sg_error_set(&curl.failure, SG_EIO, "cannot start libcurl");
}

static size_t take_bytes(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    sg_buf *answer = context;
    sg_buf_put(answer, bytes, size);
    return answer->failed || answer->size > MAX_ANSWER_BYTES ? 0 : size;
}

/* libcurl follows no redirect unless it is told to, but it does take a proxy from the environment. */
static bool configure(sg_http_client *client, const sg_tls_files *tls)
{
    CURL *handle = client->handle;
    return !(curl.easy_setopt(handle, CURLOPT_PROXY, "") || curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) ||
             curl.easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
             curl.easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers) ||
             curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure) ||
             curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_bytes) ||
             curl.easy_setopt(handle, CURLOPT_WRITEDATA, &client->answer) ||
             curl.easy_setopt(handle, CURLOPT_SSLCERT, tls->cert) ||
             curl.easy_setopt(handle, CURLOPT_SSLKEY, tls->key) ||
             (tls->ca && (curl.easy_setopt(handle, CURLOPT_CAINFO, tls->ca) ||
                          curl.easy_setopt(handle, CURLOPT_CAPATH, NULL))));
}

sg_status sg_http_client_new(const sg_tls_files *tls, const char *header, sg_http_client **out, sg_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *out = NULL;
    pthread_once(&once, load_curl);
    if (curl.failure.status != SG_OK)
        return sg_fail(err, curl.failure.status, "%s", curl.failure.message);
    sg_http_client *client = calloc(1, sizeof *client);
    if (!client || !(client->handle = curl.easy_init()) ||
        !(client->headers = curl.slist_append(NULL, header)) || !configure(client, tls)) {
        sg_http_client_free(client);
        return sg_fail_memory(err);
    }
    *out = client;
    return SG_OK;
}

void sg_http_client_free(sg_http_client *client)
{
    if (!client)
        return;
    curl.easy_cleanup(client->handle);
    curl.slist_free_all(client->headers);
    sg_buf_release(&client->answer);
    free(client);
}

sg_status sg_http_client_post(sg_http_client *client, const char *url, const char *body, uint64_t timeout_ms,
                              long *code, sg_bytes *answer, sg_error *err)
{
    CURL *handle = client->handle;
    sg_buf_release(&client->answer);
    if (curl.easy_setopt(handle, CURLOPT_URL, url) || curl.easy_setopt(handle, CURLOPT_POSTFIELDS, body) ||
        curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)timeout_ms))
        return sg_fail_memory(err);
    CURLcode result = curl.easy_perform(handle);
    /* In TLS 1.3 a server judges the client after the handshake, and its reason may be lost as it hangs up.
     */
    bool was_cut_off = result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR;
    if (was_cut_off && strncmp(url, "https:", 6) == 0)
        return sg_fail(err, SG_EIO, "it hung up, as it would on a missing or wrong client certificate: %s",
                       client->failure);
    if (result != CURLE_OK)
        return sg_fail(err, SG_EIO, "%s", *client->failure ? client->failure : curl.easy_strerror(result));
    curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, code);
    *answer = sg_buf_bytes(&client->answer);
    return SG_OK;
}

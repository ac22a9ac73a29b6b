/* Posts through one libcurl handle. */
#include "coordinator/group/http_client.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/curl.h"

enum { MAX_ANSWER_BYTES = 1 << 20 };

struct sg_http_client {
    CURL *handle;
    struct curl_slist *headers;
    sg_buf answer;
    char failure[CURL_ERROR_SIZE];
};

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
    return !(sg_curl.easy_setopt(handle, CURLOPT_PROXY, "") ||
             sg_curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) ||
             sg_curl.easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
             sg_curl.easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers) ||
             sg_curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure) ||
             sg_curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_bytes) ||
             sg_curl.easy_setopt(handle, CURLOPT_WRITEDATA, &client->answer) ||
             sg_curl.easy_setopt(handle, CURLOPT_SSLCERT, tls->cert) ||
             sg_curl.easy_setopt(handle, CURLOPT_SSLKEY, tls->key) ||
             (tls->ca && (sg_curl.easy_setopt(handle, CURLOPT_CAINFO, tls->ca) ||
                          sg_curl.easy_setopt(handle, CURLOPT_CAPATH, NULL))));
}

sg_status sg_http_client_new(const sg_tls_files *tls, const char *header, sg_http_client **out, sg_error *err)
{
    *out = NULL;
    SG_TRY(sg_curl_load(err));
    sg_http_client *client = calloc(1, sizeof *client);
    if (!client || !(client->handle = sg_curl.easy_init()) ||
        !(client->headers = sg_curl.slist_append(NULL, header)) || !configure(client, tls)) {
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
    sg_curl.easy_cleanup(client->handle);
    sg_curl.slist_free_all(client->headers);
    sg_buf_release(&client->answer);
    free(client);
}

sg_status sg_http_client_post(sg_http_client *client, const char *url, const char *body, uint64_t timeout_ms,
                              long *code, sg_bytes *answer, sg_error *err)
{
    CURL *handle = client->handle;
    sg_buf_release(&client->answer);
    if (sg_curl.easy_setopt(handle, CURLOPT_URL, url) ||
        sg_curl.easy_setopt(handle, CURLOPT_POSTFIELDS, body) ||
        sg_curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)timeout_ms))
        return sg_fail_memory(err);
    CURLcode result = sg_curl.easy_perform(handle);
    /* In TLS 1.3 a server judges the client after the handshake, and its reason may be lost as it hangs up.
     */
    bool was_cut_off = result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR;
    if (was_cut_off && strncmp(url, "https:", 6) == 0)
        return sg_fail(err, SG_EIO, "it hung up, as it would on a missing or wrong client certificate: %s",
                       client->failure);
    if (result != CURLE_OK)
        return sg_fail(err, SG_EIO, "%s", *client->failure ? client->failure : sg_curl.easy_strerror(result));
    sg_curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, code);
    *answer = sg_buf_bytes(&client->answer);
    return SG_OK;
}

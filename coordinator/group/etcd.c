/* etcd's gateway speaks protobuf's JSON: keys and values are in base64, 64-bit numbers are strings, and a
 * member that is zero or empty is left out. */
#include "coordinator/group/etcd.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/cluster/protocol.h"

enum { MAX_URLS = 9, MAX_URL_SIZE = 300, TIMEOUT_MS = 1000 };

static const char base64[] = SG_BASE64_DIGITS;

const sg_option sg_etcd_options[] = {
    {"etcd", SG_OPTION_TEXT, offsetof(sg_etcd_settings, urls), "URL[,URL...]", NULL,
     "Join a group of coordinators, which elects its leader through this etcd."},
    {"etcd-ca", SG_OPTION_TEXT, offsetof(sg_etcd_settings, tls.ca), "FILE", NULL,
     "The authority that signed etcd's certificate, if not one of the system's."},
    {"etcd-cert", SG_OPTION_TEXT, offsetof(sg_etcd_settings, tls.cert), "FILE", NULL,
     "A client certificate to show to etcd."},
    {"etcd-key", SG_OPTION_TEXT, offsetof(sg_etcd_settings, tls.key), "FILE", NULL,
     "The private key of --etcd-cert, if that file does not have it."},
    {0},
};

struct sg_etcd {
    sg_http_client *http;
    char urls[MAX_URLS][MAX_URL_SIZE];
    size_t n_urls, current_url;
};

static sg_status add_url(sg_etcd *etcd, const char *text, int size, bool needs_tls, sg_error *err)
{
    if (etcd->n_urls == MAX_URLS)
        return sg_fail(err, SG_EUSAGE, "--etcd takes %d URLs at most", MAX_URLS);
    if (memchr(text, '@', (size_t)size)) /* The message must not repeat a password. */
        return sg_fail(err, SG_EUSAGE, "--etcd takes no user or password; use --etcd-cert");
    char *url = etcd->urls[etcd->n_urls++];
    snprintf(url, MAX_URL_SIZE, "%.*s", size - (size && text[size - 1] == '/'), text);
    bool has_tls = strncmp(url, "https://", 8) == 0;
    const char *host = has_tls ? url + 8 : strncmp(url, "http://", 7) == 0 ? url + 7 : "";
    const char *colon = strrchr(host, ':');
    char *end = NULL;
    long port = colon && colon > host ? strtol(colon + 1, &end, 10) : 0;
    if (size >= MAX_URL_SIZE || port < 1 || port > UINT16_MAX || *end || strpbrk(host, "/?# "))
        return sg_fail(err, SG_EUSAGE,
                       "--etcd: '%s' is not a URL such as http://HOST:2379 or https://HOST:2379", url);
    if (needs_tls && !has_tls)
        return sg_fail(err, SG_EUSAGE, "--etcd: %s would use no certificate; write https://", url);
    return SG_OK;
}

static sg_status start_client(sg_etcd *etcd, const sg_etcd_settings *settings, sg_error *err)
{
    const sg_tls_files *tls = &settings->tls;
    if (tls->key && !tls->cert)
        return sg_fail(err, SG_EUSAGE, "--etcd-key needs --etcd-cert");
    for (const char *at = settings->urls;; at++) {
        size_t size = strcspn(at, ",");
        SG_TRY(add_url(etcd, at, (int)size, tls->ca || tls->cert, err));
        if (!*(at += size))
            break;
    }
    const char *files[] = {tls->ca, tls->cert, tls->key};
    for (size_t i = 0; i < SG_COUNT(files); i++)
        if (files[i] && access(files[i], R_OK))
            return sg_fail_errno(err, "cannot read %s", files[i]);
    /* With this header a member that is cut off from the rest says so at once. */
    return sg_http_client_new(tls, "Grpc-Metadata-hasleader: true", &etcd->http, err);
}

sg_status sg_etcd_new(const sg_etcd_settings *settings, sg_etcd **out, sg_error *err)
{
    sg_etcd *etcd = calloc(1, sizeof *etcd);
    *out = NULL;
    if (!etcd)
        return sg_fail_memory(err);
    sg_status rc = start_client(etcd, settings, err);
    if (rc == SG_OK)
        *out = etcd;
    else
        sg_etcd_free(etcd);
    return rc;
}

void sg_etcd_free(sg_etcd *etcd)
{
    if (etcd)
        sg_http_client_free(etcd->http);
    free(etcd);
}

/* NULL if memory is short. */
static json_t *encode(sg_bytes bytes)
{
    sg_buf digits = {0};
    for (size_t at = 0; at < bytes.size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = at; i < at + 3; i++)
            bits = bits << 8 | (i < bytes.size ? bytes.data[i] : 0);
        for (size_t i = 0; i < 4; i++)
            sg_buf_put(&digits, at + i <= bytes.size ? &base64[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
    sg_buf_put(&digits, "", 1);
    json_t *text = digits.failed ? NULL : json_string((const char *)digits.data);
    sg_buf_release(&digits);
    return text;
}

static void decode(const char *digits, sg_buf *out)
{
    size_t n_digits = strspn(digits, base64);
    for (size_t i = 0, bits = 0; i < n_digits; i++) {
        bits = bits << 6 | (size_t)(strchr(base64, digits[i]) - base64);
        if (i % 4)
            sg_buf_put(out, &(uint8_t){(uint8_t)(bits >> (6 - 2 * (i % 4)))}, 1);
    }
}

static const char *text_of(json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

/* A transaction's last operation is the read. Whatever is not plainly its result must fail, or a stranger's
 * answer would pass for an absent key. */
static sg_status read_answer(json_t *answer, long http_status, sg_buf *value, int64_t *revision,
                             sg_error *err)
{
    json_t *responses = json_object_get(answer, "responses");
    json_t *range =
        json_object_get(json_array_get(responses, json_array_size(responses) - 1), "response_range");
    if (http_status != 200 || !json_is_object(range)) {
        char message[200];
        sg_copy_printable(message, sizeof message, sg_bytes_of_text(text_of(answer, "message")));
        return sg_fail(err, SG_EIO, "%s (HTTP status %ld)",
                       *message ? message : "the answer is not that of etcd 3.4 or later", http_status);
    }
    json_t *entry = json_array_get(json_object_get(range, "kvs"), 0);
    *revision = strtoll(text_of(entry, "mod_revision"), NULL, 10);
    sg_buf_release(value);
    decode(text_of(entry, "value"), value);
    return sg_buf_status(value, err);
}

static sg_status ask_member(sg_etcd *etcd, const char *body, sg_buf *value, int64_t *revision, sg_error *err)
{
    char url[MAX_URL_SIZE + sizeof "/v3/kv/txn"];
    snprintf(url, sizeof url, "%s/v3/kv/txn", etcd->urls[etcd->current_url]);
    long http_status;
    sg_bytes text;
    SG_TRY(sg_http_client_post(etcd->http, url, body, TIMEOUT_MS, &http_status, &text, err));
    json_t *answer = json_loadb((const char *)text.data, text.size, 0, NULL);
    sg_status rc = read_answer(answer, http_status, value, revision, err);
    json_decref(answer);
    return rc;
}

/* Takes over the transaction, which may be NULL. */
static sg_status transact(sg_etcd *etcd, json_t *transaction, sg_buf *value, int64_t *revision, sg_error *err)
{
    char *body = json_dumps(transaction, JSON_COMPACT);
    json_decref(transaction);
    if (!body)
        return sg_fail_memory(err);
    sg_status rc = SG_EIO;
    for (size_t i = 0; i < etcd->n_urls && rc != SG_OK; i++) {
        rc = ask_member(etcd, body, value, revision, err);
        sg_error_prefix(err, rc, "etcd at %s", etcd->urls[etcd->current_url]);
        etcd->current_url = (etcd->current_url + (rc != SG_OK)) % etcd->n_urls;
    }
    free(body);
    return rc;
}

static json_t *read_of(const char *key)
{
    return json_pack("{s{so}}", "request_range", "key", encode(sg_bytes_of_text(key)));
}

sg_status sg_etcd_get(sg_etcd *etcd, const char *key, sg_buf *value, int64_t *revision, sg_error *err)
{
    return transact(etcd, json_pack("{s[o]}", "success", read_of(key)), value, revision, err);
}

sg_status sg_etcd_swap(sg_etcd *etcd, const char *key, int64_t expected_revision, sg_bytes expected_value,
                       sg_bytes new_value, sg_buf *value, int64_t *revision, sg_error *err)
{
    sg_bytes name = sg_bytes_of_text(key);
    json_t *condition = json_pack("{so ss ss so}", "key", encode(name), "target", "MOD", "result", "EQUAL",
                                  "mod_revision", json_sprintf("%" PRId64, expected_revision));
    /* An absent key has no value that could be equal. */
    json_t *conditions = expected_revision
                             ? json_pack("[o{so ss ss so}]", condition, "key", encode(name), "target",
                                         "VALUE", "result", "EQUAL", "value", encode(expected_value))
                             : json_pack("[o]", condition);
    json_t *put = json_pack("{s{so so}}", "request_put", "key", encode(name), "value", encode(new_value));
    json_t *transaction = json_pack("{so s[oo] s[o]}", "compare", conditions, "success", put, read_of(key),
                                    "failure", read_of(key));
    return transact(etcd, transaction, value, revision, err);
}

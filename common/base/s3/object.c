/* The calls that take one request each, and listings. */
#include "common/base/s3/object.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/s3/request.h"
#include "common/base/s3/xml.h"

enum { PAGE_KEYS = 1000, MAX_TOKEN_BYTES = 4096 };

static sg_status send_one(const sg_s3_request *request, sg_s3_reply *reply, sg_error *err)
{
    SG_SCOPED(sg_s3_settings) settings = {0};
    SG_TRY(sg_s3_prepare(request->url, &settings, err));
    return sg_s3_send(&settings, request, reply, err);
}

sg_status sg_object_stat(const char *url, sg_object_version *out, sg_error *err)
{
    SG_SCOPED(sg_s3_reply) reply = {0};
    SG_TRY(send_one(&(sg_s3_request){"HEAD", url}, &reply, err));
    *out = reply.version;
    return SG_OK;
}

sg_status sg_object_remove(const char *url, sg_error *err)
{
    SG_SCOPED(sg_s3_reply) reply = {0};
    sg_status rc = send_one(&(sg_s3_request){"DELETE", url}, &reply, err);
    return rc == SG_ENOTFOUND ? SG_OK : rc;
}

sg_status sg_object_get(const char *url, size_t max_bytes, sg_buf *out, sg_object_version *version,
                        sg_error *err)
{
    SG_SCOPED(sg_s3_reply) reply = {0};
    SG_TRY(send_one(&(sg_s3_request){"GET", url, .max_reply_bytes = max_bytes}, &reply, err));
    sg_buf_put(out, reply.body.data, reply.body.size);
    *version = reply.version;
    return sg_buf_status(out, err);
}

sg_status sg_object_swap(const char *url, const sg_object_version *replaced, sg_bytes bytes, sg_error *err)
{
    SG_SCOPED(sg_s3_reply) reply = {0};
    char condition[sizeof *replaced + 16] = "If-None-Match: *";
    if (replaced)
        snprintf(condition, sizeof condition, "If-Match: \"%s\"", replaced->etag);
    sg_status rc = send_one(&(sg_s3_request){"PUT", url, .headers = {condition}, .body = bytes}, &reply, err);
    return rc == SG_ENOTFOUND && replaced ? SG_EBUSY : rc;
}

sg_status sg_object_list_add(sg_object_list *list, const char *url, const sg_object_version *version,
                             sg_error *err)
{
    char *copy;
    if (!SG_GROW(list->items, list->capacity, list->count + 1) || !(copy = strdup(url)))
        return sg_fail_memory(err);
    list->items[list->count++] = (sg_object){copy, *version};
    return SG_OK;
}

static int compare_urls(const void *a, const void *b)
{
    return strcmp(((const sg_object *)a)->url, ((const sg_object *)b)->url);
}

void sg_object_list_sort(sg_object_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_urls);
}

const sg_object *sg_object_list_find(const sg_object_list *sorted, const char *url)
{
    return sorted->count ? bsearch(&(sg_object){(char *)url}, sorted->items, sorted->count,
                                   sizeof *sorted->items, compare_urls)
                         : NULL;
}

void sg_object_list_release(sg_object_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].url);
    free(list->items);
    *list = (sg_object_list){0};
}

/* As in a form, "+" stands for a space. */
static void unescape(char *text)
{
    for (const char *from = text; (*text = *from); text++, from++) {
        if (*from == '+') {
            *text = ' ';
        } else if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *text = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
    }
}

static sg_status fail_listing(const char *prefix, sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "cannot list %s: the reply is no whole listing; check AWS_ENDPOINT_URL",
                   prefix);
}

static sg_status add_page(const char *prefix, sg_bytes page, sg_object_list *list, sg_error *err)
{
    int bucket_size = (int)(sg_s3_key(prefix) - prefix);
    bool is_escaped = sg_xml_next(&(sg_bytes){page.data, page.size}, "EncodingType").size;
    SG_SCOPED(sg_buf) url = {0};
    for (sg_bytes entry; (entry = sg_xml_next(&page, "Contents")).data; url.size = 0) {
        char key[3 * SG_S3_MAX_KEY_BYTES + 1], size[24], etag[128];
        if (!sg_xml_text(entry, "Key", key, sizeof key) || !sg_xml_text(entry, "Size", size, sizeof size) ||
            !*size || !sg_xml_text(entry, "ETag", etag, sizeof etag))
            return fail_listing(prefix, err);
        if (is_escaped)
            unescape(key);
        sg_object_version version = {strtoull(size, NULL, 10)};
        sg_s3_set_etag(&version, etag);
        sg_buf_printf(&url, "%.*s%s%s", bucket_size, prefix, prefix[bucket_size - 1] == '/' ? "" : "/", key);
        SG_TRY(sg_buf_status(&url, err));
        if (strncmp((const char *)url.data, prefix, strlen(prefix)) != 0)
            return fail_listing(prefix, err);
        SG_TRY(sg_object_list_add(list, (const char *)url.data, &version, err));
    }
    return SG_OK;
}

sg_status sg_object_list_prefix(const char *prefix, size_t enough, sg_object_list *list, sg_error *err)
{
    SG_SCOPED(sg_s3_settings) settings = {0};
    SG_SCOPED(sg_s3_reply) reply = {0};
    SG_SCOPED(sg_buf) query = {0};
    SG_TRY(sg_s3_prepare(prefix, &settings, err));
    char token[MAX_TOKEN_BYTES] = "", next[MAX_TOKEN_BYTES], is_truncated[8];
    for (size_t first = list->count;; query.size = 0) {
        if (*token) {
            sg_buf_printf(&query, "continuation-token=");
            sg_s3_put_escaped(&query, token, false);
        }
        sg_buf_printf(&query, "%sencoding-type=url&list-type=2&max-keys=%zu&prefix=", *token ? "&" : "",
                      SG_MIN(enough, PAGE_KEYS));
        sg_s3_put_escaped(&query, sg_s3_key(prefix), false);
        SG_TRY(sg_buf_status(&query, err));
        SG_TRY(sg_s3_send(&settings, &(sg_s3_request){"GET", prefix, true, (const char *)query.data}, &reply,
                          err));
        sg_bytes page = sg_buf_bytes(&reply.body);
        static const char end[] = "</ListBucketResult>";
        if (!page.size || !memmem(page.data, page.size, end, strlen(end)))
            return fail_listing(prefix, err);
        SG_TRY(add_page(prefix, page, list, err));
        sg_xml_text(page, "IsTruncated", is_truncated, sizeof is_truncated);
        if (strcmp(is_truncated, "false") == 0 || list->count - first >= enough)
            return SG_OK;
        if (!sg_xml_text(page, "NextContinuationToken", next, sizeof next) || !*next ||
            strcmp(next, token) == 0)
            return fail_listing(prefix, err);
        memcpy(token, next, sizeof token);
    }
}

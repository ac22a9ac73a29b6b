/* libcurl, which is loaded at its first use. It brings some thirty libraries along, which would otherwise
 * slow the start of every command, and be needed on machines that use neither etcd nor an object store. */
#ifndef SG_BASE_CURL_H
#define SG_BASE_CURL_H

#include <curl/curl.h>

#include "common/base/error.h"

/* clang-format off */
#define SG_CURL_FUNCTIONS(X) \
    X(global_init) X(version_info) X(easy_init) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
    X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)
/* clang-format on */
#define SG_CURL_MEMBER(name) __typeof__(curl_##name) *(name);

/* sg_curl.easy_init is curl_easy_init, and so on, once sg_curl_load has succeeded. */
extern struct sg_curl {
    SG_CURL_FUNCTIONS(SG_CURL_MEMBER)
} sg_curl;

SG_NODISCARD sg_status sg_curl_load(sg_error *err);

#endif

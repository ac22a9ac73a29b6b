/* Loads libcurl once for the process. */
#include "common/base/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#define FIND(name) is_whole &= (*(void **)&sg_curl.name = dlsym(library, "curl_" #name)) != NULL;

struct sg_curl sg_curl;
static sg_error failure;

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    bool is_whole = true;
    if (library) {
        SG_CURL_FUNCTIONS(FIND)
    }
    if (!library || !is_whole)
        sg_error_set(&failure, SG_EIO, "cannot load libcurl (Debian's package libcurl4): %s", dlerror());
    else if (sg_curl.global_init(CURL_GLOBAL_DEFAULT))
        sg_error_set(&failure, SG_EIO, "cannot start libcurl");
}

sg_status sg_curl_load(sg_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure.status == SG_OK ? SG_OK : sg_fail(err, failure.status, "%s", failure.message);
}

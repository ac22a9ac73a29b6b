/* Composes error messages, and names the status codes. */
#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"

const char *sg_status_name(sg_status status)
{
    static const char *const names[] = {
        [SG_OK] = "ok",
        [SG_EINVAL] = "invalid",
        [SG_EUSAGE] = "usage",
        [SG_ENOMEM] = "no_memory",
        [SG_EIO] = "io",
        [SG_ECORRUPT] = "corrupt",
        [SG_ENOTFOUND] = "not_found",
        [SG_ESTALE] = "stale_stamp",
        [SG_ESAMESTAMP] = "same_stamp",
        [SG_ESHAPE] = "shape",
        [SG_ERANGE] = "range",
        [SG_ETYPE] = "type",
        [SG_EMISSING] = "missing",
        [SG_EPARSE] = "parse",
        [SG_ELIMIT] = "limit",
        [SG_ETIMEOUT] = "timeout",
        [SG_EAUTH] = "refused",
        [SG_EVERSION] = "version",
        [SG_EBUSY] = "busy",
        [SG_ECANCELLED] = "cancelled",
        [SG_ELOST] = "data_lost",
        [SG_ESUPERSEDED] = "superseded",
    };
    return (size_t)status < SG_COUNT(names) ? names[status] : "unknown";
}

const char *sg_version(void)
{
    return SG_VERSION;
}

/* Writes "message" or "message: cause". The arguments may point into the old message. */
__attribute__((format(printf, 4, 0))) static void compose(sg_error *err, sg_status status, const char *cause,
                                                          const char *format, va_list args)
{
    if (!err)
        return;
    sg_error composed = {.status = status};
    vsnprintf(composed.message, sizeof composed.message, format, args);
    size_t used = strlen(composed.message);
    if (cause)
        snprintf(composed.message + used, sizeof composed.message - used, ": %s", cause);
    *err = composed;
}

void sg_error_set(sg_error *err, sg_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, status, NULL, format, args);
    va_end(args);
}

void sg_error_set_errno(sg_error *err, const char *format, ...)
{
    char text[128];
    const char *cause = strerror_r(errno, text, sizeof text);
    va_list args;
    va_start(args, format);
    compose(err, SG_EIO, cause, format, args);
    va_end(args);
}

void sg_error_prefix(sg_error *err, sg_status status, const char *format, ...)
{
    if (!err || status == SG_OK)
        return;
    va_list args;
    va_start(args, format);
    compose(err, status, err->message, format, args);
    va_end(args);
}

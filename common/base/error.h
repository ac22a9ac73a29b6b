/* Raising errors, and adding context as they rise. */
#ifndef SG_BASE_ERROR_H
#define SG_BASE_ERROR_H

#include <statgrove/status.h>

#define SG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void sg_error_set(sg_error *err, sg_status status, const char *format, ...) SG_PRINTF(3);
void sg_error_set_errno(sg_error *err, const char *format, ...) SG_PRINTF(2);
/* Puts "context: " before the message unless status is SG_OK. */
void sg_error_prefix(sg_error *err, sg_status status, const char *format, ...) SG_PRINTF(3);

/* Macros, so that static analysis sees the status that they yield. They evaluate `status` twice. */
#define sg_fail(err, status, ...) (sg_error_set(err, status, __VA_ARGS__), (status))
#define sg_fail_errno(err, ...) (sg_error_set_errno(err, __VA_ARGS__), SG_EIO)
#define sg_fail_memory(err) sg_fail(err, SG_ENOMEM, "out of memory")
#define sg_error_wrap(err, status, ...) (sg_error_prefix(err, status, __VA_ARGS__), (status))

/* Returns a failure to the caller. For functions that have nothing to release. */
#define SG_TRY(call)                                                                                         \
    do {                                                                                                     \
        sg_status sg_try_status = (call);                                                                    \
        if (sg_try_status != SG_OK)                                                                          \
            return sg_try_status;                                                                            \
    } while (0)

#endif

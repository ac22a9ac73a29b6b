/* Raising errors, and adding context as they rise. */
#ifndef SG_BASE_ERROR_H
#define SG_BASE_ERROR_H

#include <statgrove/status.h>

#define SG_UNUSED __attribute__((unused))
#define SG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void sg_error_set(sg_error *err, sg_status status, const char *format, ...) SG_PRINTF(3);
void sg_error_set_errno(sg_error *err, const char *format, ...) SG_PRINTF(2);
/* Puts "context: " before the message unless status is SG_OK. */
void sg_error_prefix(sg_error *err, sg_status status, const char *format, ...) SG_PRINTF(3);

/* Macros, so that static analysis sees the status that they yield. sg_fail evaluates `status` twice. */
#define sg_fail(err, status, ...) (sg_error_set(err, status, __VA_ARGS__), (status))
#define sg_fail_errno(err, ...) (sg_error_set_errno(err, __VA_ARGS__), SG_EIO)
#define sg_fail_memory(err) sg_fail(err, SG_ENOMEM, "out of memory")
#define sg_memory_status(has_memory, err) ((has_memory) ? SG_OK : sg_fail_memory(err))
#define sg_error_wrap(err, call, ...) SG_ON_FAILURE(call, sg_error_prefix(err, sg_failure, __VA_ARGS__))

/* Yields the call's status, and first evaluates the second argument if that is a failure. */
#define SG_ON_FAILURE(call, statement)                                                                       \
    __extension__({                                                                                          \
        sg_status sg_failure = (call);                                                                       \
        if (sg_failure != SG_OK)                                                                             \
            (statement);                                                                                     \
        sg_failure;                                                                                          \
    })
/* The end of a constructor that has built *out: a failure frees it, and leaves NULL. */
#define SG_KEEP_IF_OK(call, out, destroy) SG_ON_FAILURE(call, (destroy(*(out)), *(out) = NULL))

/* Declares a local that TYPE_release frees on every way out of its block, as json_auto_t does for JSON. It
 * needs an initial value, and no goto may jump over it. */
#define SG_SCOPED(type) __attribute__((cleanup(type##_release))) type

/* Returns a failure to the caller. For functions that hold nothing, or only scoped locals. */
#define SG_TRY(call)                                                                                         \
    do {                                                                                                     \
        sg_status sg_try_status = (call);                                                                    \
        if (sg_try_status != SG_OK)                                                                          \
            return sg_try_status;                                                                            \
    } while (0)

/* The same for a function that has something else to release. Both leave the status in its `rc` and go to its
 * label `done`, so declare what is released there before the first of them. */
#define SG_DONE(status)                                                                                      \
    do {                                                                                                     \
        rc = (status);                                                                                       \
        goto done;                                                                                           \
    } while (0)
#define SG_TRY_DONE(call)                                                                                    \
    do {                                                                                                     \
        rc = (call);                                                                                         \
        if (rc != SG_OK)                                                                                     \
            goto done;                                                                                       \
    } while (0)

#endif

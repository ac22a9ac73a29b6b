/* The wrappers of the allocating functions. tests/CMakeLists.txt has the same list. */
#include "tests/memory/failing.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static atomic_size_t n_allocations, doomed;

static _Thread_local bool is_parsing;

static bool fails(void)
{
    if (is_parsing || ++n_allocations != doomed)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names. */
#define WRAP(type, name, failure, parameters, arguments)                                                     \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters                                                                            \
    {                                                                                                        \
        return fails() ? failure : __real_##name arguments;                                                  \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset))

__attribute__((format(printf, 2, 3))) int __wrap_asprintf(char **out, const char *format, ...);
int __wrap_asprintf(char **out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = fails() ? -1 : vasprintf(out, format, arguments);
    va_end(arguments);
    return size;
}

/* A parse fails as a whole. Jansson's lexer ignores a failure to grow its buffer, and drops a character. */
json_t *__real_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error)
{
    if (fails()) {
        if (error)
            *error = (json_error_t){0};
        return NULL;
    }
    is_parsing = true;
    json_t *value = __real_json_loadb(text, size, flags, error);
    is_parsing = false;
    return value;
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

void failing_start(size_t nth)
{
    json_set_alloc_funcs(__wrap_malloc, free);
    n_allocations = 0;
    doomed = nth;
}

size_t failing_stop(void)
{
    doomed = 0;
    return n_allocations;
}

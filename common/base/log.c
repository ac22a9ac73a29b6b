/* Formats and writes log entries, and escapes text that is not printable. */
#include "common/base/log.h"

#include <statgrove/warning.h>

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <utf8proc.h>

#include "common/base/memory.h"

static const char *const level_names[] = {"debug", "info", "warning", "error", "off"};

static atomic_int least_level = SG_LOG_WARNING;
static atomic_bool as_json;
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static sg_log_hook *output_hook;
static void *output_context;
static _Thread_local sg_warning_handler *warning_handler;
static _Thread_local void *warning_context;

const sg_option sg_log_options[] = {
    {"log-level", SG_OPTION_TEXT, offsetof(sg_log_settings, level), "LEVEL", NULL,
     "Least severe entries to log: debug, info, warning, error or off. Default: info for a coordinator or "
     "worker, else warning."},
    {"log-json", SG_OPTION_FLAG, offsetof(sg_log_settings, json), NULL, NULL,
     "Log a JSON object on each line."},
    {0},
};

sg_status sg_log_configure(const sg_log_settings *settings, sg_log_level usual, sg_error *err)
{
    const char *name = settings->level ? settings->level : level_names[usual];
    for (size_t level = 0; level < SG_COUNT(level_names); level++) {
        if (strcmp(name, level_names[level]) == 0) {
            sg_log_set_level((sg_log_level)level);
            as_json = settings->json;
            return SG_OK;
        }
    }
    return sg_fail(err, SG_EUSAGE, "--log-level must be debug, info, warning, error or off, not '%s'", name);
}

bool sg_log_is_json(void)
{
    return as_json;
}

void sg_log_set_level(sg_log_level least)
{
    least_level = (int)least;
}

void sg_log_set_hook(sg_log_hook *hook, void *context)
{
    pthread_mutex_lock(&output_lock);
    output_hook = hook;
    output_context = context;
    pthread_mutex_unlock(&output_lock);
}

void sg_set_warning_handler(sg_warning_handler *handler, void *context)
{
    warning_handler = handler;
    warning_context = context;
}

bool sg_thread_has_warning_handler(void)
{
    return warning_handler;
}

void sg_buf_printable(sg_buf *out, sg_bytes text)
{
    for (size_t at = 0; at < text.size;) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), &code);
        if (size > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC) {
            sg_buf_put(out, text.data + at, (size_t)size);
            at += (size_t)size;
        } else {
            sg_buf_printf(out, "\\x%02x", text.data[at++]);
        }
    }
    sg_buf_printf(out, "%s", "");
}

static void format_time(char *out, size_t size)
{
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t used = strftime(out, size, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(out + used, size - used, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

static void format_line(sg_buf *line, const char *level, const char *text)
{
    char time[40];
    format_time(time, sizeof time);
    if (!as_json) {
        sg_buf_printf(line, "%s %s: %s\n", time, level, text);
        return;
    }
    json_auto_t *entry = json_pack("{ssssss}", "time", time, "level", level, "message", text);
    char *encoded = json_dumps(entry, 0);
    if (encoded)
        sg_buf_printf(line, "%s\n", encoded);
    free(encoded);
}

static void write_lines(const char *lines)
{
    pthread_mutex_lock(&output_lock);
    if (output_hook)
        output_hook(output_context, lines);
    else
        fputs(lines, stderr);
    pthread_mutex_unlock(&output_lock);
}

static void write_entry(sg_log_level level, sg_bytes raw)
{
    SG_SCOPED(sg_buf) text = {0}, line = {0};
    sg_buf_printable(&text, raw);
    if (!text.failed && level == SG_LOG_WARNING && warning_handler)
        warning_handler(warning_context, (const char *)text.data);
    else if (!text.failed)
        format_line(&line, level_names[level], (const char *)text.data);
    if (line.size)
        write_lines((const char *)line.data);
}

void sg_log_say(const char *lines)
{
    if (!as_json) {
        write_lines(lines);
        return;
    }
    for (size_t size; *lines; lines += size + (lines[size] != '\0'))
        if ((size = strcspn(lines, "\n")))
            write_entry(SG_LOG_INFO, (sg_bytes){(const uint8_t *)lines, size});
}

void sg_log(sg_log_level level, const char *format, ...)
{
    if ((int)level < least_level)
        return;
    char raw[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    write_entry(level, sg_bytes_of_text(raw));
}

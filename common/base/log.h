/* The process's log: one line for each entry on stderr, with its time and level. Any thread may write.
 * Control characters and broken UTF-8 are escaped, so a peer's or a user's text cannot forge a line. */
#ifndef SG_BASE_LOG_H
#define SG_BASE_LOG_H

#include "common/base/options.h"

typedef enum { SG_LOG_DEBUG, SG_LOG_INFO, SG_LOG_WARNING, SG_LOG_ERROR, SG_LOG_OFF } sg_log_level;

void sg_log(sg_log_level level, const char *format, ...) SG_PRINTF(2);
/* Lines for the user, such as progress, whatever the level: as they are or, in a JSON log, as an entry each.
 * The text must be printable already. */
void sg_log_say(const char *lines);
bool sg_log_is_json(void);
bool sg_thread_has_warning_handler(void);
/* Entries below `least` are dropped. It starts as SG_LOG_WARNING, which suits a library's host. */
void sg_log_set_level(sg_log_level least);

/* Gets each finished line, with its line end, in place of stderr: a progress bar erases itself, prints the
 * line and redraws. Calls never overlap, and must not log. NULL restores stderr. */
typedef void sg_log_hook(void *context, const char *line);
void sg_log_set_hook(sg_log_hook *hook, void *context);

typedef struct {
    char *level;
    bool json;
} sg_log_settings;
extern const sg_option sg_log_options[]; /* --log-level, --log-json */
/* `usual` is the level if the settings name none. */
SG_NODISCARD sg_status sg_log_configure(const sg_log_settings *settings, sg_log_level usual, sg_error *err);

/* Appends the text as it is safe to show on a terminal, with a NUL after it. */
void sg_buf_printable(sg_buf *out, sg_bytes text);

#endif

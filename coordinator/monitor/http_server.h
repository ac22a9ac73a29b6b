/* The read-only HTTP server behind --http. It answers on a thread of its own, from the latest status report
 * or with what the coordinator's loop has looked up. */
#ifndef SG_MONITOR_HTTP_SERVER_H
#define SG_MONITOR_HTTP_SERVER_H

#include "common/base/options.h"
#include "coordinator/observer.h"

typedef struct sg_http sg_http;

typedef struct {
    char *address;
    sg_text_list hosts;
} sg_http_settings;
extern const sg_option sg_http_options[]; /* --http, --http-host */

/* Checks the settings, which it borrows. *out is NULL if they name no address. It listens only once a
 * coordinator opens with its observer. */
SG_NODISCARD sg_status sg_http_new(const sg_http_settings *settings, sg_http **out, sg_error *err);
/* These accept NULL. */
const sg_observer *sg_http_observer(const sg_http *http);
/* If a page is open, waits until it has had time to fetch the last report. */
void sg_http_linger(sg_http *http);
void sg_http_free(sg_http *http); /* Close the coordinator first. */

#endif

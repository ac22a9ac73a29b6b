/* A coordinator's status report, and the forms that it is shown in. docs/reference/status.md has its members.
 */
#ifndef SG_MONITOR_STATUS_VIEWS_H
#define SG_MONITOR_STATUS_VIEWS_H

#include <jansson.h>

#include "common/base/bytes.h"

typedef void sg_view(json_t *report, sg_buf *out);
sg_view sg_view_json, sg_view_metrics;
sg_view sg_view_health; /* "ok", or a line for each problem. */

bool sg_report_is_healthy(const json_t *report);
bool sg_report_is_stuck(const json_t *report); /* By the age that was last set. */
/* Notes how long ago the report was made. A coordinator that has made none for long is not healthy. */
void sg_report_set_age(json_t *report, uint64_t age_s);

#endif

/* The status report as JSON and as a health check. */
#include "coordinator/monitor/status_views.h"

#include "common/base/json.h"
#include "coordinator/observer.h"

enum { STUCK_S = 3 * SG_MAX_REPORT_INTERVAL_MS / 1000 };

bool sg_report_is_healthy(const json_t *report)
{
    return json_is_true(json_object_get(report, "healthy"));
}

/* A single run may compute on the coordinator's thread, for as long as a step takes. */
bool sg_report_is_stuck(const json_t *report)
{
    return json_integer_value(json_object_get(report, "report_age_s")) >= STUCK_S &&
           !json_is_true(json_object_get(report, "single_run"));
}

void sg_report_set_age(json_t *report, uint64_t age_s)
{
    json_object_set_new(report, "report_age_s", json_integer((json_int_t)age_s));
    if (!sg_report_is_stuck(report))
        return;
    json_object_set_new(report, "healthy", json_false());
    json_object_set_new(
        report, "problems",
        json_pack("[o]", json_sprintf("the coordinator has been stuck for %ju s", (uintmax_t)age_s)));
}

void sg_view_json(json_t *report, sg_buf *out)
{
    sg_json_write(report, 0, out);
    sg_buf_printf(out, "\n");
}

void sg_view_health(json_t *report, sg_buf *out)
{
    if (sg_report_is_healthy(report))
        sg_buf_printf(out, "ok\n");
    size_t i;
    json_t *problem;
    json_array_foreach (json_object_get(report, "problems"), i, problem)
        sg_buf_printf(out, "%s\n", json_is_string(problem) ? json_string_value(problem) : "");
}

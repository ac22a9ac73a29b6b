/* Writes a sweep's results for people. */
#include "cli/sweep_table.h"

#include <string.h>

#include "cli/command.h"
#include "cli/text_table.h"
#include "common/base/log.h"

_Static_assert(SG_MAX_TRIED_SETTINGS + 4 <= SG_TABLE_MAX_COLUMNS, "each setting has a column");

static void put_settings(json_t *row, sg_buf *out)
{
    SG_SCOPED(sg_buf) settings = {0};
    sg_sweep_put_settings(json_object_get(row, "settings"), &settings);
    sg_buf_printable(out, sg_buf_bytes(&settings));
    out->failed |= settings.failed;
}

void sg_sweep_say_trial(void *context, const char *text)
{
    const sg_sweep_plan *plan = context;
    json_auto_t *row = json_loads(text, 0, NULL);
    SG_SCOPED(sg_buf) line = {0};
    sg_buf_printf(&line, "trial %d/%zu  ", (int)sg_json_int(row, "trial"), plan->count);
    put_settings(row, &line);
    sg_buf_printf(&line, "  %s", sg_json_text(row, "outcome"));
    if (json_object_get(row, "error")) {
        sg_buf_printf(&line, ": ");
        sg_buf_printable(&line, sg_bytes_of_text(sg_json_text(row, "error")));
    } else {
        sg_buf_printf(&line, " at round %d with %#.5g", (int)sg_json_int(row, "rounds"),
                      sg_json_real(json_object_get(row, "score")));
    }
    sg_buf_printf(&line, "\n");
    if (!line.failed)
        sg_log_say((const char *)line.data);
}

static void add_row(sg_text_table *table, json_t *row)
{
    const char *name, *error = sg_json_text(row, "error");
    json_t *value;
    sg_text_table_cell(table, "%d", (int)sg_json_int(row, "trial"));
    json_object_foreach (json_object_get(row, "settings"), name, value) {
        SG_SCOPED(sg_buf) text = {0};
        sg_sweep_put_value(value, &text);
        sg_text_table_cell(table, "%s", text.failed ? "" : (const char *)text.data);
        table->cells.failed |= text.failed;
    }
    if (*error) {
        sg_text_table_cells(table, "|");
    } else {
        sg_text_table_cell(table, "%d", (int)sg_json_int(row, "rounds"));
        sg_text_table_cell(table, "%#.5g", sg_json_real(json_object_get(row, "score")));
    }
    sg_text_table_cell(table, "%s%s%s", sg_json_text(row, "outcome"), *error ? ": " : "", error);
}

sg_status sg_sweep_print_table(json_t *results, sg_error *err)
{
    json_t *best = json_object_get(results, "best"), *rows = json_object_get(results, "trials"), *value;
    json_t *settings = json_object_get(best, "settings"), *metric = json_object_get(results, "metric");
    char alignment[SG_TABLE_MAX_COLUMNS + 1] = "";
    memset(alignment, 'r', json_object_size(settings) + 3);
    alignment[strlen(alignment)] = 'l';
    sg_text_table table = {alignment};
    const char *name;
    sg_text_table_cell(&table, "trial");
    json_object_foreach (settings, name, value)
        sg_text_table_cell(&table, "%s", name);
    sg_text_table_cell(&table, "round");
    sg_text_table_cell(&table, "%s %s", sg_json_text(metric, "set"), sg_json_text(metric, "name"));
    sg_text_table_cell(&table, "outcome");
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(&table, json_array_get(rows, i));
    sg_buf text = {0};
    sg_text_table_finish(&table, &text);
    sg_buf_printf(&text, "best: ");
    put_settings(best, &text);
    sg_buf_printf(&text, "\n");
    return sg_cli_print_text(&text, err);
}

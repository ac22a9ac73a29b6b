/* What a model remembers of how its training data was read. */

#include "data/schema/schema.h"
#include "data/text/cell.h"

/* The others name columns, or have members of their own in the schema. */
static const char remembered[] =
    "na|format|delimiter|decimal|header|skip-lines|encoding|date-format|dtype|columns";

static json_t *set_options(const sg_data_options *options, bool with_ignore)
{
    sg_options group = sg_data_options_group((sg_data_options *)options);
    json_t *json = sg_options_to_json(group);
    for (const sg_option *row = group.table; json && row->name; row++) {
        bool is_kept = sg_text_among(sg_string_of(row->name), remembered) ||
                       (with_ignore && strcmp(row->name, "ignore") == 0);
        if (!is_kept || !sg_option_is_set(group, row))
            json_object_del(json, row->name);
    }
    return json;
}

/* Named features are found by their names, whatever else a table holds. */
json_t *sg_schema_reading_to_json(const sg_schema *schema)
{
    return set_options(&schema->reading, !schema->named);
}

/* In order, each once, and -999.0 as -999: the model's bytes must not depend on how the markers were given.
 */
static int add_marker(json_t *markers, const char *text)
{
    char spelled[SG_CELL_NUMBER_SIZE];
    sg_cell cell = sg_cell_read(&(sg_notation){.decimal = '.'}, sg_trim(sg_string_of(text)));
    if (cell.kind == SG_CELL_NUMBER && cell.amount.high == trunc(cell.amount.high))
        text = sg_amount_format(cell.amount, spelled).data;
    size_t at = 0;
    int order = 1;
    while (at < json_array_size(markers) &&
           (order = strcmp(json_string_value(json_array_get(markers, at)), text)) < 0)
        at++;
    return order ? json_array_insert_new(markers, at, json_string(text)) : 0;
}

sg_status sg_schema_add_reading(sg_schema *schema, const sg_data_options *options, sg_error *err)
{
    json_auto_t *all = sg_schema_reading_to_json(schema);
    json_t *markers = json_array();
    int failed = json_object_update_new(all, set_options(options, !schema->named));
    for (size_t i = 0; i < schema->reading.na.count; i++)
        failed |= add_marker(markers, schema->reading.na.items[i]);
    for (size_t i = 0; i < options->na.count; i++)
        failed |= add_marker(markers, options->na.items[i]);
    failed |= json_object_set_new(all, "na", markers);
    sg_options group = sg_data_options_group(&schema->reading);
    sg_options_release(group);
    schema->reading = (sg_data_options){0};
    return failed ? sg_fail_memory(err) : sg_options_from_json(group, all, err);
}

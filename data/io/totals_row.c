/* Refuses a CSV file that ends with a row of totals. */
#include "data/io/totals_row.h"

#include <inttypes.h>
#include <stdio.h>

#include "data/text/csv.h"

static bool is_first_column(const sg_source *source, sg_string name)
{
    return sg_names_find(&source->names, name) == 0 || sg_string_equal(sg_trim(name), sg_string_of("0"));
}

bool sg_source_allows_totals(const sg_source *source)
{
    const sg_text_list *declared = &source->options.categorical;
    for (size_t i = 0; i < declared->count; i++) {
        if (is_first_column(source, sg_string_of(declared->items[i])))
            return true;
        for (const char *at = declared->items[i], *end; *at; at = end + (*end == ','))
            if (is_first_column(source, sg_string_between(at, end = strchrnul(at, ','))))
                return true;
    }
    return source->categorical.size && source->categorical.data[0];
}

/* A word that also starts an earlier row is a category. */
static bool starts_a_row(sg_csv csv, sg_string word)
{
    for (bool first = true; csv.at < csv.end;) {
        sg_csv_field field = sg_csv_next_field(&csv);
        if (first && sg_string_equal(sg_trim(field.text), word))
            return true;
        first = field.last;
    }
    return false;
}

void sg_totals_note(sg_totals_row *last, const sg_source *source, sg_string records, uint64_t first_line)
{
    char delimiter = (char)source->layout.delimiter;
    const char *end = records.data + records.size;
    while (end > records.data && (end[-1] == delimiter || sg_is_blank(end[-1]) || sg_is_line_end(end[-1])))
        end--;
    const char *start = end;
    while (start > records.data && !sg_is_line_end(start[-1]))
        start--;
    if (start == end)
        return;
    sg_csv row = sg_csv_of(sg_string_between(start, end), delimiter);
    sg_string word = sg_trim(sg_csv_next_field(&row).text), before = sg_string_between(records.data, start);
    *last = (sg_totals_row){0};
    if (sg_text_means_total(word) && !starts_a_row(sg_csv_of(before, delimiter), word))
        *last = (sg_totals_row){first_line + sg_text_count_lines(before), sg_show(word)};
}

sg_phrase sg_totals_remark(const sg_source *source, const char *word)
{
    sg_phrase remark;
    char column[sizeof(sg_shown) + 2] = "0";
    if (source->names.count && *sg_names_at(&source->names, 0))
        snprintf(column, sizeof column, "'%s'", SG_SHOW_NAME(sg_names_at(&source->names, 0)));
    snprintf(remark.text, sizeof remark.text, SG_TOTALS_ROW, SG_SHOW_NAME(word), column);
    return remark;
}

sg_status sg_totals_check(const sg_totals_row *last, const sg_source *source, sg_error *err)
{
    /* A file's only row sums up nothing. */
    if (last->line <= source->layout.first_line || sg_source_allows_totals(source))
        return SG_OK;
    return sg_fail(err, SG_EINVAL, "%s %" PRIu64 ": %s", sg_source_place(source).text, last->line,
                   sg_totals_remark(source, last->word.text).text);
}

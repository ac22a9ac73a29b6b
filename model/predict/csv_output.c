/* Writes a table's predictions or explanations as CSV. */
#include "model/predict/csv_output.h"

#include "common/base/number.h"
#include "data/text/csv.h"

void sg_lines_start_header(sg_lines *lines, sg_text_list carry)
{
    lines->n_carried = carry.count;
    for (size_t i = 0; i < carry.count; i++)
        sg_lines_add_name(lines, carry.items[i], NULL, -1);
}

void sg_lines_add_name(sg_lines *lines, const char *stem, const char *name, long index)
{
    SG_SCOPED(sg_buf) whole = {0};
    sg_buf_printf(&whole, "%s%s%s", stem, name ? "_" : "", name ? name : "");
    if (index >= 0)
        sg_buf_printf(&whole, "_%ld", index);
    sg_csv_write(sg_string_of_bytes(sg_buf_bytes(&whole)), &lines->header);
    sg_buf_put(&lines->header, ",", 1);
    lines->header.failed |= whole.failed;
    lines->n_columns++;
}

sg_status sg_lines_end_header(sg_lines *lines, sg_error *err)
{
    SG_TRY(sg_buf_status(&lines->header, err));
    lines->header.data[lines->header.size - 1] = '\n';
    return SG_OK;
}

void sg_lines_put_carried(const sg_lines *lines, const sg_scan_batch *batch, size_t row, sg_buf *out)
{
    for (size_t i = 0; i < lines->n_carried; i++) {
        sg_csv_write(batch->carried[row * lines->n_carried + i], out);
        sg_buf_put(out, ",", 1);
    }
}

void sg_lines_put_number(double value, sg_buf *out)
{
    char *to = sg_buf_extend(out, SG_NUMBER_TEXT_SIZE);
    if (to)
        out->size -= SG_NUMBER_TEXT_SIZE - sg_format_double(value, to);
}

sg_status sg_lines_write(sg_lines *lines, sg_bytes text, sg_error *err)
{
    fwrite(lines->header.data, 1, lines->header.size, lines->out);
    lines->header.size = 0;
    if (text.size)
        fwrite(text.data, 1, text.size, lines->out);
    return ferror(lines->out) ? sg_fail_errno(err, "cannot write the output") : SG_OK;
}

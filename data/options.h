/* How to read a table: the settings that train, eval, predict and inspect share. */
#ifndef SG_DATA_OPTIONS_H
#define SG_DATA_OPTIONS_H

#include "common/base/options.h"
#include "data/text/wide_numbers.h"

/* Text is NULL, and a list empty, where the reader is to work it out. */
typedef struct {
    sg_text_list labels;
    char *weight, *query, *offset;
    sg_text_list categorical, ignore, na;
    char *format, *delimiter, *decimal, *header, *encoding, *date_format;
    char *absent, *index_base;
    char *dtype;
    int64_t columns, skip_lines;
    sg_text_list ordered;
} sg_data_options;

extern const sg_option sg_data_option_table[];

static inline sg_options sg_data_options_group(sg_data_options *options)
{
    return (sg_options){sg_data_option_table, options};
}

/* `to` starts as {0}. Release it with sg_options_release, whatever this returned. */
SG_NODISCARD sg_status sg_data_options_copy(sg_data_options *to, const sg_data_options *from, sg_error *err);
/* SG_EUSAGE for a value that its option does not take. */
SG_NODISCARD sg_status sg_data_options_check(const sg_data_options *options, sg_error *err);
void sg_data_options_write(const sg_data_options *options, sg_buf *out);
/* `options` starts as {0}. Fails the cursor unless they are valid. */
/* Bad options fail the cursor, and only a lack of memory the call. */
SG_NODISCARD sg_status sg_data_options_read(sg_data_options *options, sg_cursor *in, sg_error *err);
char sg_data_delimiter(const sg_data_options *options); /* 0 if it is not set, or not valid. */
sg_date_order sg_data_date_order(const sg_data_options *options);
const char *sg_date_order_name(sg_date_order order);           /* As --date-format takes it. */
bool sg_data_option_is(const char *value, const char *choice); /* False for NULL. */
bool sg_data_is_transcoded(const sg_data_options *options);

#endif

/* Reading JSON, into Jansson's values or piece by piece. It accepts what json_loadb does with
 * JSON_REJECT_DUPLICATES and JSON_DECODE_ANY, several times as fast, and never loses a character when memory
 * is short. */
#ifndef SG_BASE_JSON_READER_H
#define SG_BASE_JSON_READER_H

#include <jansson.h>

#include "common/base/bytes.h"

/* A failure is remembered, so a caller checks once, with sg_json_finish. */
typedef struct {
    const char *start, *at, *end;
    int depth;
    sg_status status;
    sg_buf text; /* Holds a string that has escapes. */
} sg_json_reader;

typedef struct {
    double value;
    bool is_integer; /* It has no point and no exponent. */
    int64_t integer;
} sg_json_number;

sg_json_reader sg_json_reader_of(sg_bytes text);
/* Releases the reader. SG_ECORRUPT, with the line and column, unless all that it took was the whole text. */
SG_NODISCARD sg_status sg_json_finish(sg_json_reader *in, sg_error *err);
void sg_json_fail(sg_json_reader *in, sg_status status);

/* These three skip white space, and return false if something else comes next. That is no failure. */
static inline bool sg_json_take(sg_json_reader *in, char mark)
{
    for (; in->at < in->end; in->at++) {
        char next = *in->at;
        if (next == mark)
            return in->at++, true;
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            break;
    }
    return false;
}
bool sg_json_take_boolean(sg_json_reader *in, bool *out);
bool sg_json_take_number(sg_json_reader *in, sg_json_number *out);

/* Any value. NULL on failure. */
json_t *sg_json_take_value(sg_json_reader *in);
/* The same, but if it is an object whose member `name` is an array, `take_item` is called to take each of
 * that array's items, and the array stays empty. */
typedef void sg_json_item_taker(void *context, sg_json_reader *in);
json_t *sg_json_take_value_with(sg_json_reader *in, const char *name, sg_json_item_taker *take_item,
                                void *context);

/* A whole text. */
SG_NODISCARD sg_status sg_json_parse(sg_bytes text, json_t **out, sg_error *err);

#endif

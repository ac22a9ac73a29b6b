/* A number or a date as it was read. A double cannot hold every 64-bit integer, nor a date to the nanosecond,
 * so an amount is the sum of two. Amounts are ordered by `high`, then by `low`. */
#ifndef SG_DATA_TEXT_WIDE_NUMBERS_H
#define SG_DATA_TEXT_WIDE_NUMBERS_H

#include <jansson.h>

#include <statgrove/tensor.h>

#include "common/base/bytes.h"
#include "common/base/number.h"

typedef struct {
    double high;
    double low; /* What an integer past 2^53 lost in rounding, or a date's part of a microsecond. Else 0. */
} sg_amount;

enum { SG_MAX_AMOUNT_LOW = 1 << 14 }; /* The step between doubles, at 20 digits. */

static inline bool sg_amount_below(sg_amount a, sg_amount b)
{
    return a.high < b.high || (a.high == b.high && a.low < b.low);
}

static inline bool sg_amount_equal(sg_amount a, sg_amount b)
{
    return a.high == b.high && a.low == b.low;
}

sg_amount sg_amount_of_int(int64_t value);
sg_amount sg_amount_of_uint(uint64_t value);
/* `nanoseconds` is from 0 to a second. */
sg_amount sg_amount_of_time(double whole_seconds, int64_t nanoseconds);
enum { SG_MAX_DECIMAL_SCALE = 76 };
/* A little-endian integer of 4, 8, 16 or 32 bytes, over 10^scale. It is rounded as its text would be. */
sg_amount sg_amount_of_decimal(const void *units, size_t n_bytes, int scale);
/* Of a number's text, which was parsed as `value`. */
sg_amount sg_amount_of_text(sg_string text, double value);
/* An amount above `below` and at most `above`: midway if there is room, and finite if one is. */
sg_amount sg_amount_between(sg_amount below, sg_amount above);

/* A whole number of up to 64 bits in full; any other in the shortest digits of its `high`. */
sg_string sg_amount_format(sg_amount amount, char out[SG_NUMBER_TEXT_SIZE]);
/* In ISO 8601, without a zone, and without the time at midnight. Empty outside the years 1 to 9999. */
sg_string sg_amount_format_date(sg_amount seconds, char out[SG_NUMBER_TEXT_SIZE]);
/* For a report: an integer where a real would lose digits, and a text where JSON has no such number. */
json_t *sg_amount_report(sg_amount amount);

void sg_amount_write(sg_amount amount, sg_buf *out);
sg_amount sg_amount_read(sg_cursor *in); /* NaN fails the cursor. */

/* Dates and timestamps are seconds since 1970; one without a zone is taken as UTC. How to read 01/02/03: */
typedef enum { SG_ORDER_UNKNOWN, SG_ORDER_DMY, SG_ORDER_MDY, SG_ORDER_YMD, SG_ORDER_COUNT } sg_date_order;

typedef struct {
    bool valid;
    bool ambiguous;      /* A date, but which depends on the order; not valid. */
    sg_date_order shows; /* The order that it was read in, if its text needs one. */
    sg_amount seconds;
} sg_date;

sg_date sg_date_parse(sg_string text, sg_date_order order);
sg_date sg_date_parse_as(sg_string text, const char *strptime_format);

#endif

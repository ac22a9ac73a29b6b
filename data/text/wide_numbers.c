/* Converts, formats and encodes numbers and dates that a double cannot hold exactly. */
#include "data/text/wide_numbers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "data/text/text.h"

__extension__ typedef __int128 wide_int;

enum { MAX_INTEGER_DIGITS = 20 };

static sg_amount of_wide(wide_int value)
{
    double high = (double)value;
    return (sg_amount){high, (double)(value - (wide_int)high)};
}

sg_amount sg_amount_of_int(int64_t value)
{
    return fabs((double)value) < 0x1p53 ? (sg_amount){(double)value} : of_wide(value);
}

sg_amount sg_amount_of_uint(uint64_t value)
{
    return value >> 53 ? of_wide(value) : (sg_amount){(double)value};
}

sg_amount sg_amount_of_time(double whole_seconds, int64_t nanoseconds)
{
    int64_t microseconds = nanoseconds / 1000;
    return (sg_amount){whole_seconds + (double)microseconds / 1e6, (double)(nanoseconds % 1000) / 1e9};
}

sg_amount sg_amount_of_text(sg_string text, double value)
{
    size_t start = text.size && !sg_is_digit(text.data[0]);
    if (!(fabs(value) >= 0x1p53) || text.size - start > MAX_INTEGER_DIGITS)
        return (sg_amount){value};
    wide_int size = 0;
    for (size_t i = start; i < text.size; i++) {
        if (!sg_is_digit(text.data[i]))
            return (sg_amount){value};
        size = size * 10 + (text.data[i] - '0');
    }
    return of_wide(value < 0 ? -size : size);
}

sg_amount sg_amount_of_decimal(const void *units, size_t n_bytes, int scale)
{
    enum { N_WORDS = 8, MAX_DIGITS = 78, MAX_EXACT_SCALE = 22 };
    uint32_t words[N_WORDS], high_words = 0;
    bool negative = ((const uint8_t *)units)[n_bytes - 1] >> 7;
    memset(words, negative ? 0xff : 0, sizeof words);
    memcpy(words, units, n_bytes);
    for (uint32_t i = 0, carry = 1; negative && i < N_WORDS; carry &= !words[i++])
        words[i] = ~words[i] + carry;
    for (size_t i = 2; i < N_WORDS; i++)
        high_words |= words[i];
    uint64_t size = (uint64_t)words[1] << 32 | words[0];
    if (!high_words && !(size >> 53) && scale >= 0 && scale <= MAX_EXACT_SCALE) {
        double power = 1; /* Both are exact, so one division rounds correctly. */
        while (scale--)
            power *= 10;
        return (sg_amount){(negative ? -(double)size : (double)size) / power};
    }
    char text[MAX_DIGITS + 16], *end = text + MAX_DIGITS + 1, *first = end;
    for (uint32_t any = 1; any;) {
        uint64_t rest = any = 0;
        for (size_t i = N_WORDS; i--; rest %= 10) {
            rest = rest << 32 | words[i];
            any |= words[i] = (uint32_t)(rest / 10);
        }
        *--first = (char)('0' + rest);
    }
    for (; scale > 0 && end - first > 1 && end[-1] == '0'; scale--)
        end--;
    if (negative)
        *--first = '-';
    if (scale)
        end += snprintf(end, 8, "e%d", -scale % 100);
    double value = 0;
    sg_parse_double(first, end, &value);
    return sg_amount_of_text(sg_string_between(first, end), value);
}

sg_amount sg_amount_between(sg_amount below, sg_amount above)
{
    sg_amount middle = {fmax(below.high, -DBL_MAX) / 2 + fmin(above.high, DBL_MAX) / 2};
    if (sg_amount_below(below, middle) && !sg_amount_below(above, middle))
        return (sg_amount){middle.high + 0.0};
    return isinf(above.high) ? (sg_amount){DBL_MAX, 1} : above;
}

sg_string sg_amount_format(sg_amount amount, char out[SG_NUMBER_TEXT_SIZE])
{
    wide_int whole = fabs(amount.high) <= 0x1p64 ? (wide_int)amount.high + (wide_int)amount.low : 0;
    wide_int size = whole < 0 ? -whole : whole;
    if (amount.high != trunc(amount.high) || fabs(amount.high) > 0x1p64 || size > UINT64_MAX)
        return (sg_string){out, sg_format_double(amount.high, out)};
    return (sg_string){
        out, (size_t)snprintf(out, SG_NUMBER_TEXT_SIZE, "%s%" PRIu64, whole < 0 ? "-" : "", (uint64_t)size)};
}

sg_string sg_amount_format_date(sg_amount seconds, char out[SG_NUMBER_TEXT_SIZE])
{
    static const double year_1 = -62135596800, year_10000 = 253402300800;
    out[0] = '\0';
    if (!(seconds.high >= year_1 && seconds.high < year_10000 - 1))
        return sg_string_of(out);
    double whole = floor(seconds.high);
    long long nanoseconds = llround((seconds.high - whole) * 1e6) * 1000 + llround(seconds.low * 1e9);
    time_t moment = (time_t)whole + nanoseconds / 1000000000;
    nanoseconds %= 1000000000;
    struct tm at;
    gmtime_r(&moment, &at);
    char text[96];
    size_t size =
        (size_t)snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02d.%09lld", at.tm_year + 1900,
                         at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec, nanoseconds);
    if (!nanoseconds)
        size = moment % 86400 ? strlen("2000-01-01T00:00:00") : strlen("2000-01-01");
    while (nanoseconds && text[size - 1] == '0')
        size--;
    memcpy(out, text, size);
    out[size] = '\0';
    return (sg_string){out, size};
}

json_t *sg_amount_report(sg_amount amount)
{
    char text[SG_NUMBER_TEXT_SIZE];
    double size = fabs(amount.high);
    if (size >= 0x1p53 && size < 0x1p63)
        return json_integer((json_int_t)amount.high + (json_int_t)amount.low);
    return isinf(size) || (size >= 0x1p63 && amount.low != 0)
               ? json_string(sg_amount_format(amount, text).data)
               : json_real(amount.high);
}

void sg_amount_write(sg_amount amount, sg_buf *out)
{
    sg_buf_double(out, amount.high);
    sg_buf_uint(out, amount.low != 0);
    if (amount.low != 0)
        sg_buf_double(out, amount.low);
}

sg_amount sg_amount_read(sg_cursor *in)
{
    sg_amount amount = {sg_cursor_double(in)};
    if (sg_cursor_below(in, 2))
        amount.low = sg_cursor_double(in);
    if (isnan(amount.high) || !(fabs(amount.low) <= SG_MAX_AMOUNT_LOW))
        sg_cursor_fail(in);
    return in->failed ? (sg_amount){0} : amount;
}

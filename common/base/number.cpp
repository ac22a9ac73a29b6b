/* Parses and prints doubles with C++'s charconv, which is exact and ignores the locale. */
#include "common/base/number.h"

#include <charconv>
#include <fast_float/fast_float.h>

bool sg_parse_double(const char *begin, const char *end, double *out)
{
    if (end - begin > 1 && begin[0] == '+' && begin[1] != '-')
        begin++;
    auto result = fast_float::from_chars(begin, end, *out);
    return result.ec != std::errc::invalid_argument && result.ptr == end;
}

template <typename T> static size_t format(T value, char *out)
{
    char *end = std::to_chars(out, out + SG_NUMBER_TEXT_SIZE - 1, value).ptr;
    *end = '\0';
    return static_cast<size_t>(end - out);
}

size_t sg_format_double(double value, char out[SG_NUMBER_TEXT_SIZE])
{
    return format(value, out);
}

size_t sg_format_float(float value, char out[SG_NUMBER_TEXT_SIZE])
{
    return format(value, out);
}

size_t sg_format_integer(int64_t value, char out[SG_NUMBER_TEXT_SIZE])
{
    return format(value, out);
}

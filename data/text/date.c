/* Parses dates and timestamps. */
#include "data/text/wide_numbers.h"

#include <time.h>

#include "data/text/text.h"

typedef struct {
    const char *at, *end;
} scanner;

/* A number, or the name of a month. */
typedef struct {
    int value, n_digits;
} part;

static bool take(scanner *in, char c)
{
    bool found = in->at < in->end && *in->at == c;
    in->at += found;
    return found;
}

static part take_number(scanner *in, int max_digits)
{
    part number = {0};
    for (; in->at < in->end && sg_is_digit(*in->at) && number.n_digits < max_digits; number.n_digits++)
        number.value = number.value * 10 + (*in->at++ - '0');
    return number;
}

static sg_string take_letters(scanner *in)
{
    const char *start = in->at;
    while (in->at < in->end && (*in->at | 32) >= 'a' && (*in->at | 32) <= 'z')
        in->at++;
    return sg_string_between(start, in->at);
}

static bool take_part(scanner *in, part *out)
{
    static const char *const months[] = {
        "jan|january", "feb|february", "mar|march",          "apr|april",   "may",          "jun|june",
        "jul|july",    "aug|august",   "sep|sept|september", "oct|october", "nov|november", "dec|december"};
    *out = take_number(in, 4);
    if (out->n_digits)
        return out->n_digits != 3;
    sg_string name = take_letters(in);
    while (name.size >= 3 && out->value < 12)
        if (sg_text_among(name, months[out->value++]))
            return true;
    return false;
}

static char take_separator(scanner *in)
{
    if (in->at == in->end || !*in->at || !strchr("-/., ", *in->at))
        return 0;
    char separator = *in->at++;
    take(in, ' ');
    return separator;
}

static bool take_zone(scanner *in, double *seconds)
{
    int sign = take(in, '+') ? 1 : take(in, '-') ? -1 : 0;
    if (!sign)
        return true;
    part hours = take_number(in, 2);
    take(in, ':');
    part minutes = take_number(in, 2);
    *seconds -= sign * (hours.value * 3600 + minutes.value * 60);
    return hours.n_digits && hours.value < 24 && minutes.value < 60;
}

typedef struct {
    double seconds;
    int nanoseconds;
} clock_time;

/* What follows the day: nothing, or as much of "T12:30:59.25 PM +01:00" as there is. */
static bool take_time(scanner *in, clock_time *time)
{
    *time = (clock_time){0};
    if (in->at == in->end)
        return true;
    take(in, ',');
    if (!take(in, 'T') && !take(in, ' '))
        return false;
    part hour = take_number(in, 2), second = {0};
    if (!hour.n_digits || !take(in, ':'))
        return false;
    part minute = take_number(in, 2);
    if (take(in, ':'))
        second = take_number(in, 2);
    if (take(in, '.') || take(in, ',')) {
        part fraction = take_number(in, 9);
        for (time->nanoseconds = fraction.value; fraction.n_digits < 9; fraction.n_digits++)
            time->nanoseconds *= 10;
    }
    take(in, ' ');
    sg_string word = take_letters(in);
    if (sg_text_among(word, "am|pm") && hour.value <= 12) {
        hour.value = hour.value % 12 + (sg_text_among(word, "pm") ? 12 : 0);
        take(in, ' ');
        word = take_letters(in);
    }
    time->seconds = hour.value * 3600 + minute.value * 60 + second.value;
    return (!word.size || sg_text_among(word, "z|utc|gmt")) && take_zone(in, &time->seconds) &&
           in->at == in->end && minute.n_digits == 2 && hour.value < 24 && minute.value < 60 &&
           second.value <= 60;
}

static sg_date date_of(part year_part, part month_part, part day_part, clock_time time)
{
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    enum { DAYS_BEFORE_1970 = 719162 };
    int year = year_part.value, month = month_part.value, day = day_part.value;
    if (year_part.n_digits == 2)
        year += year < 69 ? 2000 : 1900; /* As strptime does. */
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year_part.n_digits < 2 || year < 1 || month < 1 || month > 12 || !day_part.n_digits || day < 1 ||
        day > days_before[month] - days_before[month - 1] + (leap && month == 2))
        return (sg_date){0};
    int past = year - 1;
    int days = past * 365 + past / 4 - past / 100 + past / 400 + days_before[month - 1] + (leap && month > 2);
    double whole = (days + day - 1 - DAYS_BEFORE_1970) * 86400.0 + time.seconds;
    return (sg_date){.valid = true, .seconds = sg_amount_of_time(whole, time.nanoseconds)};
}

/* Three numbers, the first of one or two digits. */
static sg_date resolve(const part parts[3], sg_date_order order, clock_time time)
{
    sg_date as[SG_ORDER_COUNT] = {
        [SG_ORDER_DMY] = date_of(parts[2], parts[1], parts[0], time),
        [SG_ORDER_MDY] = date_of(parts[2], parts[0], parts[1], time),
        [SG_ORDER_YMD] = date_of(parts[0], parts[1], parts[2], time),
    };
    sg_date_order known = order;
    sg_date found = {0};
    bool ambiguous = false;
    for (order = SG_ORDER_DMY; order < SG_ORDER_COUNT; order++) {
        if (as[order].valid && found.valid && as[order].seconds.high != found.seconds.high)
            ambiguous = true;
        if (as[order].valid)
            found = (sg_date){true, false, found.valid ? SG_ORDER_UNKNOWN : order, as[order].seconds};
    }
    if (known == SG_ORDER_UNKNOWN)
        return ambiguous ? (sg_date){.ambiguous = true} : found;
    as[known].shows = as[known].valid && (ambiguous || found.shows) ? known : SG_ORDER_UNKNOWN;
    return as[known];
}

sg_date sg_date_parse(sg_string text, sg_date_order order)
{
    scanner in = {text.data, text.data + text.size};
    part parts[3];
    char first, second;
    clock_time time;
    if (text.size < 6 || !take_part(&in, &parts[0]) || !(first = take_separator(&in)) ||
        !take_part(&in, &parts[1]) || !(second = take_separator(&in)) || !take_part(&in, &parts[2]) ||
        !take_time(&in, &time))
        return (sg_date){0};
    if (!parts[0].n_digits)
        return date_of(parts[2], parts[0], parts[1], time);
    if (parts[1].n_digits && (first != second || first == ' ' || first == ','))
        return (sg_date){0};
    if (parts[0].n_digits == 4)
        return date_of(parts[0], parts[1], parts[2], time);
    if (!parts[1].n_digits)
        return date_of(parts[2], parts[1], parts[0], time);
    bool like_a_version = first == '.' && parts[2].n_digits < 4 && parts[0].n_digits + parts[1].n_digits < 4;
    return like_a_version ? (sg_date){0} : resolve(parts, order, time);
}

sg_date sg_date_parse_as(sg_string text, const char *strptime_format)
{
    char copy[128] = {0};
    struct tm fields = {.tm_year = 70, .tm_mday = 1};
    if (text.size >= sizeof copy)
        return (sg_date){0};
    memcpy(copy, text.data, text.size);
    if (strptime(copy, strptime_format, &fields) != copy + text.size)
        return (sg_date){0};
    long zone = fields.tm_gmtoff;
    int day = fields.tm_mday;
    time_t seconds = timegm(&fields); /* Moves 30 February into March. */
    return (sg_date){.valid = fields.tm_mday == day, .seconds = {(double)(seconds - zone)}};
}

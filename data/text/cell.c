/* Classifies the text of a cell, and spells categories in one way. */
#include "data/text/cell.h"

#include <math.h>

#include "common/base/number.h"

static const char missing_words[] = "na|n/a|nan|-nan|null|#n/a|#na|<na>|nat|\\n";
static const char placeholder_words[] = "none|nil|missing|?|-|--|.|n.a.|\u2013|\u2014";
static const char spreadsheet_errors[] = "#div/0!|#value!|#ref!|#name?|#num!|#null!|#spill!|#calc!";

static size_t skip_digits(sg_string text, size_t at)
{
    while (at < text.size && sg_is_digit(text.data[at]))
        at++;
    return at;
}

static size_t skip_sign(sg_string text, size_t at)
{
    return at + (at < text.size && (text.data[at] == '-' || text.data[at] == '+'));
}

char sg_cell_decimal_mark(sg_string text)
{
    size_t start = skip_sign(text, 0), mark = skip_digits(text, start);
    if (mark == start || mark == text.size || (text.data[mark] != '.' && text.data[mark] != ','))
        return 0;
    size_t end = skip_digits(text, mark + 1);
    if (end < text.size && (text.data[end] | 32) == 'e')
        return skip_digits(text, skip_sign(text, end + 1)) == text.size ? text.data[mark] : 0;
    if (end < text.size || end == mark + 1)
        return 0;
    return end - mark == 4 && mark - start <= 3 && text.data[start] != '0' ? '?' : text.data[mark];
}

bool sg_cell_is_padded(sg_string text)
{
    return text.size > 1 && text.data[0] == '0' && skip_digits(text, 1) == text.size;
}

static bool parse_number(const sg_notation *notation, sg_string text, double *value)
{
    static const char minus_sign[] = "\u2212";
    char decimal = notation->decimal, usual = notation->usual_decimal;
    if (usual && (!decimal || decimal == '?') && memchr(text.data, usual, text.size))
        decimal = usual;
    if (decimal == '?' && sg_cell_decimal_mark(text) == '?')
        return false;
    if (decimal != ',' && sg_parse_double(text.data, text.data + text.size, value))
        return true;
    char copy[128];
    size_t size = 0;
    if (text.size > sizeof copy || (!decimal && sg_cell_decimal_mark(text) == '?'))
        return false;
    if (sg_string_starts(text, sg_string_of(minus_sign))) {
        copy[size++] = '-';
        text = sg_string_between(text.data + strlen(minus_sign), text.data + text.size);
    }
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.' && decimal == ',')
            return false;
        copy[size++] = text.data[i] == ',' && decimal != '.' ? '.' : text.data[i];
    }
    return size && sg_parse_double(copy, copy + size, value);
}

void sg_notation_add_na(sg_notation *notation, sg_text_list markers, sg_pool *pool)
{
    sg_text_list all = {.count = notation->na.count + markers.count};
    sg_amount *numbers;
    if (!all.count || !SG_POOL_NEW(pool, all.items, all.count) || !SG_POOL_NEW(pool, numbers, all.count))
        return;
    notation->n_na_numbers = 0;
    for (size_t i = 0; i < all.count; i++) {
        all.items[i] = i < markers.count ? markers.items[i] : notation->na.items[i - markers.count];
        sg_string text = sg_trim(sg_string_of(all.items[i]));
        double value;
        if (parse_number(&(sg_notation){.decimal = '.'}, text, &value) && !isnan(value))
            numbers[notation->n_na_numbers++] = sg_amount_of_text(text, value);
    }
    notation->na = all;
    notation->na_numbers = numbers;
}

/* A float32 array holds the marker rounded. A marker past float32's range is not its 0 or its infinity. */
bool sg_cell_is_na_number(const sg_notation *notation, sg_amount value)
{
    for (const sg_amount *na = notation->na_numbers; na && na < notation->na_numbers + notation->n_na_numbers;
         na++)
        if (sg_amount_equal(*na, value) ||
            (value.low == 0 && (float)na->high == value.high && isnormal(value.high)))
            return true;
    return false;
}

sg_cell sg_cell_read(const sg_notation *notation, sg_string text)
{
    for (size_t i = 0; i < notation->na.count; i++)
        if (sg_string_equal(text, sg_trim(sg_string_of(notation->na.items[i]))))
            return (sg_cell){SG_CELL_MISSING, .marked = true};
    if (!text.size)
        return (sg_cell){SG_CELL_MISSING};
    double value;
    if (parse_number(notation, text, &value)) {
        sg_amount amount = sg_amount_of_text(text, value);
        bool marked = sg_cell_is_na_number(notation, amount);
        return (sg_cell){marked || isnan(value) ? SG_CELL_MISSING : SG_CELL_NUMBER, amount, .marked = marked};
    }
    sg_date date = notation->date_format ? sg_date_parse_as(text, notation->date_format) : (sg_date){0};
    if (!date.valid)
        date = sg_date_parse(text, notation->date_order);
    /* Under a format of the user's, a day and month that do not fit it must not be swapped. */
    if (date.ambiguous || (notation->date_format && date.shows))
        return (sg_cell){SG_CELL_UNCLEAR_DATE};
    return (sg_cell){date.valid ? SG_CELL_DATE : SG_CELL_TEXT, date.seconds, date.shows};
}

/* The size of whichever of the marks stands at `at`, or 0. */
static size_t mark_size(sg_string text, size_t at, const char *const *marks)
{
    for (; *marks; marks++)
        if (sg_string_starts((sg_string){text.data + at, text.size - at}, sg_string_of(*marks)))
            return strlen(*marks);
    return 0;
}

/* "12 kg", "12kg" and "12%" are amounts; "1st", "4WD", "18-24" and "12 Main Street" are not. */
static bool is_unit(sg_string unit)
{
    bool spaced = unit.data[0] == ' ';
    for (size_t i = spaced; i < unit.size; i++) {
        char c = unit.data[i];
        bool capital = c >= 'A' && c <= 'Z';
        if (!(c >= 'a' && c <= 'z') && !(c & 0x80) && !(capital && spaced) && (!c || !strchr("%/$)", c)))
            return false;
    }
    return unit.size <= 12 && !sg_text_among(unit, "st|nd|rd|th");
}

static bool is_dressed_number(sg_string text)
{
    static const char *const prefixes[] = {"-", "+", "(", "$", "\u20ac", "\u00a3", "\u00a5", " ", NULL};
    static const char *const separators[] = {",", "'", " ", "\u00a0", "\u202f", ".", NULL};
    size_t at = 0, size;
    while ((size = mark_size(text, at, prefixes)))
        at += size;
    size_t end = skip_digits(text, at);
    if (end == at)
        return false;
    /* Groups of three, and at most one other run of digits after them: not a version or an address. */
    for (size_t group = 3; group == 3 && (size = mark_size(text, end, separators));) {
        group = skip_digits(text, end + size) - end - size;
        if (group)
            end += size + group;
    }
    return end == text.size || is_unit((sg_string){text.data + end, text.size - end});
}

sg_cell_kind sg_cell_kind_of_words(sg_string text)
{
    if (text.size <= 7 && sg_text_among(text, missing_words))
        return SG_CELL_MISSING;
    if (text.size <= 7 && sg_text_among(text, placeholder_words))
        return SG_CELL_PLACEHOLDER;
    bool error = text.data[0] == '#' && sg_text_among(text, spreadsheet_errors);
    return error || is_dressed_number(text) ? SG_CELL_MALFORMED_NUMBER : SG_CELL_TEXT;
}

sg_cell_kind sg_cell_classify(const sg_notation *notation, sg_string text, double *value)
{
    sg_cell cell = sg_cell_read(notation, text);
    *value = cell.amount.high;
    return cell.kind == SG_CELL_TEXT ? sg_cell_kind_of_words(text) : cell.kind;
}

const char *sg_cell_decimal_hint(sg_string text)
{
    if (sg_cell_decimal_mark(text) == 0)
        return "";
    return memchr(text.data, ',', text.size) ? " (if its comma is the decimal mark, give --decimal comma)"
                                             : " (if its point is the decimal mark, give --decimal point)";
}

sg_string sg_cell_spell(double value, char out[SG_CELL_NUMBER_SIZE])
{
    if (fabs(value) < 0x1p64 && value == trunc(value))
        return sg_amount_format((sg_amount){value}, out);
    /* So that 0.1 is the same category in a float32 array as in text. */
    return (sg_string){out, (float)value == value ? sg_format_float((float)value, out)
                                                  : sg_format_double(value, out)};
}

sg_string sg_cell_category(const sg_notation *notation, sg_string text, sg_buf *out)
{
    text = sg_text_normalize(text, false, out);
    double value;
    if (!sg_cell_decimal_mark(text) || !parse_number(notation, text, &value))
        return text;
    char *spelled = (char *)out->data;
    size_t mark = skip_digits(text, skip_sign(text, 0));
    spelled[mark] = spelled[mark + 1 + strspn(spelled + mark + 1, "0")] ? '.' : '\0';
    return sg_string_of(spelled);
}

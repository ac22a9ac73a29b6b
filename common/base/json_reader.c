/* Reads JSON text by recursive descent. */
#include "common/base/json_reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "common/base/cpu.h"
#include "common/base/memory.h"
#include "common/base/number.h"

enum { MAX_EXACT_DIGITS = 15, MAX_INTEGER_DIGITS = 19 };

sg_json_reader sg_json_reader_of(sg_bytes text)
{
    const char *start = text.size ? (const char *)text.data : "";
    return (sg_json_reader){start, start, start + text.size};
}

void sg_json_fail(sg_json_reader *in, sg_status status)
{
    in->status = in->status == SG_OK ? status : in->status;
}

SG_INLINE void skip_space(sg_json_reader *in)
{
    while (in->at < in->end && *in->at <= ' ' && sg_json_take(in, ' ')) {
    }
}

SG_INLINE bool take_word(sg_json_reader *in, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(in->end - in->at) >= size && memcmp(in->at, word, size) == 0;
    in->at += found ? size : 0;
    return found;
}

bool sg_json_take_boolean(sg_json_reader *in, bool *out)
{
    skip_space(in);
    return (*out = take_word(in, "true")) || take_word(in, "false");
}

static const int64_t powers_of_ten[MAX_EXACT_DIGITS] = {
    1,         10,         100,         1000,         10000,         100000,         1000000,        10000000,
    100000000, 1000000000, 10000000000, 100000000000, 1000000000000, 10000000000000, 100000000000000};

/* Appends them to *digits, which may wrap round, and returns their number. */
SG_INLINE size_t take_digits(const char **at, const char *end, uint64_t *digits)
{
    const char *first = *at;
    for (unsigned digit; *at < end && (digit = (unsigned)(**at - '0')) < 10; ++*at)
        *digits = *digits * 10 + digit;
    return (size_t)(*at - first);
}

bool sg_json_take_number(sg_json_reader *in, sg_json_number *out)
{
    skip_space(in);
    const char *at = in->at, *end = in->end;
    bool is_negative = at < end && *at == '-';
    const char *first = at += is_negative;
    uint64_t digits = 0, exponent = 0;
    size_t n_whole = take_digits(&at, end, &digits), n_decimals = 0;
    if (!n_whole || (n_whole > 1 && *first == '0'))
        return false;
    if (at < end && *at == '.' && !(at++, n_decimals = take_digits(&at, end, &digits)))
        return false;
    bool has_exponent = at < end && (*at == 'e' || *at == 'E');
    if (has_exponent) {
        at += 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-'));
        if (!take_digits(&at, end, &exponent))
            return false;
    }
    out->is_integer = !n_decimals && !has_exponent;
    if (out->is_integer) {
        if (n_whole > MAX_INTEGER_DIGITS || digits > (uint64_t)INT64_MAX + is_negative)
            return false;
        out->integer = (int64_t)(is_negative ? -digits : digits);
        out->value = (double)out->integer;
    } else if (!has_exponent && n_whole + n_decimals <= MAX_EXACT_DIGITS) {
        /* Both operands are exact, so the quotient is rounded once. */
        out->value = (double)(int64_t)digits / (double)(powers_of_ten[n_decimals] * (1 - 2 * is_negative));
    } else if (!sg_parse_double(in->at, at, &out->value) || !isfinite(out->value)) {
        return false;
    }
    in->at = at;
    return true;
}

/* The four digits after \u, or -1. */
static int32_t take_code_unit(sg_json_reader *in)
{
    char digits[5] = "";
    memcpy(digits, in->at, SG_MIN((size_t)(in->end - in->at), sizeof digits - 1));
    if (strspn(digits, "0123456789abcdefABCDEF") < sizeof digits - 1)
        return -1;
    in->at += sizeof digits - 1;
    return (int32_t)strtol(digits, NULL, 16);
}

/* The character that the escape after a backslash stands for; 0 or less if there is none. */
static int32_t take_escape(sg_json_reader *in)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take_word(in, "u")) {
        const char *letter = in->at < in->end ? strchr(letters, *in->at++) : NULL;
        return letter ? meanings[letter - letters] : -1;
    }
    int32_t high = take_code_unit(in);
    if (high < 0xD800 || high > 0xDFFF)
        return high;
    int32_t low = high < 0xDC00 && take_word(in, "\\u") ? take_code_unit(in) : -1;
    return low >= 0xDC00 && low <= 0xDFFF ? 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00) : -1;
}

/* Takes characters up to a quote, a backslash, or one that may not be in a string. */
static sg_bytes take_plain_text(sg_json_reader *in)
{
    const uint8_t *first = (const uint8_t *)in->at, *at = first, *end = (const uint8_t *)in->end;
    while (at < end && *at >= ' ' && *at != '"' && *at != '\\') {
        int32_t code;
        ssize_t length = *at < 0x80 ? 1 : utf8proc_iterate(at, end - at, &code);
        if (length < 1)
            break;
        at += length;
    }
    in->at = (const char *)at;
    return (sg_bytes){first, (size_t)(at - first)};
}

/* After the opening quote. */
static json_t *take_string(sg_json_reader *in)
{
    in->text.size = 0;
    for (;;) {
        sg_bytes plain = take_plain_text(in);
        sg_buf_put(&in->text, plain.data, plain.size);
        if (take_word(in, "\""))
            return in->text.failed ? NULL : json_stringn_nocheck((const char *)in->text.data, in->text.size);
        int32_t code = take_word(in, "\\") ? take_escape(in) : -1;
        if (code <= 0)
            return sg_json_fail(in, SG_ECORRUPT), NULL;
        uint8_t encoded[4];
        sg_buf_put(&in->text, encoded, (size_t)utf8proc_encode_char(code, encoded));
    }
}

static bool expect(sg_json_reader *in, char mark)
{
    if (!sg_json_take(in, mark))
        sg_json_fail(in, SG_ECORRUPT);
    return in->status == SG_OK;
}

/* Whether an item or member follows, or else the closing mark. */
static bool has_more(sg_json_reader *in, bool is_first, char closing)
{
    return in->status == SG_OK && !sg_json_take(in, closing) && (is_first || expect(in, ','));
}

typedef struct {
    const char *name;
    sg_json_item_taker *take_item;
    void *context;
} special_member;

static void append_item(void *array, sg_json_reader *in)
{
    if (json_array_append_new(array, sg_json_take_value(in)))
        sg_json_fail(in, SG_ENOMEM);
}

/* After the opening bracket. */
static json_t *take_array(sg_json_reader *in, const special_member *special)
{
    json_t *array = json_array();
    for (bool is_first = true; array && has_more(in, is_first, ']'); is_first = false)
        special ? special->take_item(special->context, in) : append_item(array, in);
    return array;
}

static json_t *take_value(sg_json_reader *in, const special_member *if_object,
                          const special_member *if_array);

/* After the opening brace. */
static json_t *take_object(sg_json_reader *in, const special_member *special)
{
    json_t *object = json_object();
    for (bool is_first = true; object && has_more(in, is_first, '}') && expect(in, '"'); is_first = false) {
        json_t *key = take_string(in);
        const char *name = json_string_value(key);
        if (!name || json_object_get(object, name))
            sg_json_fail(in, name ? SG_ECORRUPT : SG_ENOMEM);
        else if (expect(in, ':') &&
                 json_object_set_new_nocheck(
                     object, name,
                     take_value(in, NULL, special && !strcmp(name, special->name) ? special : NULL)))
            sg_json_fail(in, SG_ENOMEM);
        json_decref(key);
    }
    return object;
}

static json_t *take_value(sg_json_reader *in, const special_member *if_object, const special_member *if_array)
{
    json_t *value = NULL;
    sg_json_number number;
    bool truth;
    if (in->depth == JSON_PARSER_MAX_DEPTH)
        return sg_json_fail(in, SG_ECORRUPT), NULL;
    in->depth++;
    if (sg_json_take(in, '"'))
        value = take_string(in);
    else if (sg_json_take(in, '['))
        value = take_array(in, if_array);
    else if (sg_json_take(in, '{'))
        value = take_object(in, if_object);
    else if (sg_json_take_number(in, &number))
        value = number.is_integer ? json_integer(number.integer) : json_real(number.value);
    else if (sg_json_take_boolean(in, &truth))
        value = json_boolean(truth);
    else if (take_word(in, "null"))
        value = json_null();
    else
        sg_json_fail(in, SG_ECORRUPT);
    in->depth--;
    if (!value)
        sg_json_fail(in, SG_ENOMEM);
    if (in->status == SG_OK)
        return value;
    json_decref(value);
    return NULL;
}

json_t *sg_json_take_value(sg_json_reader *in)
{
    return take_value(in, NULL, NULL);
}

json_t *sg_json_take_value_with(sg_json_reader *in, const char *name, sg_json_item_taker *take_item,
                                void *context)
{
    return take_value(in, &(special_member){name, take_item, context}, NULL);
}

sg_status sg_json_finish(sg_json_reader *in, sg_error *err)
{
    sg_buf_release(&in->text);
    skip_space(in);
    if (in->status == SG_ENOMEM)
        return sg_fail_memory(err);
    if (in->status == SG_OK && in->at == in->end)
        return SG_OK;
    json_error_t fault; /* Jansson finds the same fault, and has words for it. */
    json_decref(json_loadb(in->start, (size_t)(in->end - in->start), JSON_REJECT_DUPLICATES, &fault));
    return sg_fail(err, SG_ECORRUPT, "line %d, column %d: %s", fault.line, fault.column, fault.text);
}

sg_status sg_json_parse(sg_bytes text, json_t **out, sg_error *err)
{
    sg_json_reader in = sg_json_reader_of(text);
    json_t *value = sg_json_take_value(&in);
    sg_status rc = sg_json_finish(&in, err);
    *out = rc == SG_OK ? value : NULL;
    if (rc != SG_OK)
        json_decref(value);
    return rc;
}

/* Builds JSON values, and writes them as text. */
#include "common/base/json.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

#include "common/base/log.h"
#include "common/base/number.h"

json_t *sg_json_unless(bool has_failed, json_t *value)
{
    if (has_failed)
        json_decref(value);
    return has_failed ? NULL : value;
}

void sg_json_append(json_t **array, json_t *value)
{
    *array = sg_json_unless(json_array_append_new(*array, value), *array);
}

void sg_json_set(json_t **object, const char *key, json_t *value)
{
    *object = sg_json_unless(json_object_set_new(*object, key, value), *object);
}

json_t *sg_json_printable(sg_bytes text)
{
    SG_SCOPED(sg_buf) safe = {0};
    sg_buf_printable(&safe, text);
    return safe.failed ? NULL : json_string((const char *)safe.data);
}

json_t *sg_json_of_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

double sg_json_real(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void put_text(const char *text, sg_buf *out)
{
    sg_buf_put(out, text, strlen(text));
}

static void put_escape(int32_t code, sg_buf *out)
{
    static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = code > 0 && code < 0x80 ? strchr(escaped, code) : NULL;
    if (known)
        sg_buf_printf(out, "\\%c", letters[known - escaped]);
    else if (code < 0x10000)
        sg_buf_printf(out, "\\u%04X", (unsigned)code);
    else
        sg_buf_printf(out, "\\u%04X\\u%04X", 0xD800 + ((unsigned)(code - 0x10000) >> 10),
                      0xDC00 + ((unsigned)code & 0x3FF));
}

static void put_string(const char *text, size_t size, unsigned flags, sg_buf *out)
{
    const uint8_t *plain = (const uint8_t *)text, *end = plain + size;
    put_text("\"", out);
    for (const uint8_t *at = plain; at < end;) {
        int32_t code = *at;
        ssize_t length = code < 0x80 ? 1 : utf8proc_iterate(at, end - at, &code);
        if (length < 1) {
            out->failed = true;
            return;
        }
        if (code < ' ' || code == '"' || code == '\\' || (code >= 0x80 && (flags & SG_JSON_ASCII))) {
            sg_buf_put(out, plain, (size_t)(at - plain));
            put_escape(code, out);
            plain = at + length;
        }
        at += length;
    }
    sg_buf_put(out, plain, (size_t)(end - plain));
    put_text("\"", out);
}

static void put_real(double value, sg_buf *out)
{
    char text[SG_NUMBER_TEXT_SIZE];
    sg_format_double(value, text);
    put_text(text, out);
    if (!strpbrk(text, ".e"))
        put_text(".0", out); /* Or it would read back as an integer. */
}

static void put_value(json_t *value, unsigned flags, sg_buf *out)
{
    const char *comma = flags & SG_JSON_SPACED ? ", " : ",", *separator = "", *name;
    json_t *item;
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        put_text("{", out);
        json_object_foreach (value, name, item) {
            put_text(separator, out);
            put_string(name, strlen(name), flags, out);
            put_text(flags & SG_JSON_SPACED ? ": " : ":", out);
            put_value(item, flags, out);
            separator = comma;
        }
        put_text("}", out);
        break;
    case JSON_ARRAY:
        put_text("[", out);
        for (size_t i = 0; i < json_array_size(value); i++) {
            put_text(i ? comma : "", out);
            put_value(json_array_get(value, i), flags, out);
        }
        put_text("]", out);
        break;
    case JSON_STRING:
        put_string(json_string_value(value), json_string_length(value), flags, out);
        break;
    case JSON_INTEGER:
        sg_buf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        break;
    case JSON_REAL:
        put_real(json_real_value(value), out);
        break;
    default:
        put_text(json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false", out);
    }
}

void sg_json_write(const json_t *value, unsigned flags, sg_buf *out)
{
    if (value)
        put_value((json_t *)value, flags, out);
    out->failed |= !value;
    sg_buf_printf(out, "%s", "");
}

void sg_json_write_sized(const json_t *value, sg_buf *out)
{
    SG_SCOPED(sg_buf) text = {0};
    sg_json_write(value, 0, &text);
    sg_buf_sized(out, sg_buf_bytes(&text));
    out->failed |= text.failed;
}

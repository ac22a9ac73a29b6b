/* Writing JSON. Jansson's own output differs between its versions, and ours goes into models and job ids. */
#ifndef SG_BASE_JSON_H
#define SG_BASE_JSON_H

#include <jansson.h>

#include "common/base/bytes.h"

enum {
    SG_JSON_SPACED = 1, /* A space after each comma and colon. */
    SG_JSON_ASCII = 2,  /* Escapes for all other characters. */
};

/* Appends the value, with members in the order that they were set and reals in their shortest digits, and
 * leaves a NUL after it. A NULL value, as a failed allocation gives, makes the buffer fail. */
void sg_json_write(const json_t *value, unsigned flags, sg_buf *out);
/* The size of the compact text, then the text. */
void sg_json_write_sized(const json_t *value, sg_buf *out);

/* Both take the value. If that is NULL or cannot be added, the container is released and becomes NULL, so
 * that its builder checks once, at the end. */
void sg_json_append(json_t **array, json_t *value);
void sg_json_set(json_t **object, const char *key, json_t *value);
/* The value; or, if building it has failed, NULL, and the value is released. */
json_t *sg_json_unless(bool has_failed, json_t *value);
/* A string of text that may hold any bytes, as sg_buf_printable shows it. */
json_t *sg_json_printable(sg_bytes text);
/* JSON has no NaN or infinity, so those are null; and what is not a number reads as NaN. */
json_t *sg_json_of_real(double value);
double sg_json_real(const json_t *value);

/* An object's member, or "" or 0 if it has none: JSON from another process may lack anything. */
static inline const char *sg_json_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline int64_t sg_json_int(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

#endif

/* Walks a serialized tf.Example without copying:
 *     Example{1: Features{1: entry{1: key, 2: Feature{1: bytes list, 2: float list, 3: int64 list}} ...}} */
#ifndef SG_DATA_DECODE_EXAMPLE_H
#define SG_DATA_DECODE_EXAMPLE_H

#include "data/decode/elements.h"

typedef struct {
    sg_cursor outer, features;
} sg_example;

/* The values of one Feature. */
typedef struct {
    sg_dtype dtype; /* string, float32, int64, or SG_DTYPE_COUNT if it has no list. */
    sg_cursor feature, list, packed;
} sg_list;

typedef union {
    sg_string text;
    float real;
    int64_t integer;
} sg_list_value;

static inline sg_example sg_example_of(sg_bytes serialized)
{
    return (sg_example){sg_cursor_of(serialized)};
}

/* False at the end, or if it is malformed, which fails example->outer. */
bool sg_example_next(sg_example *example, sg_string *key, sg_bytes *feature);
sg_list sg_list_of(sg_bytes feature);
/* False at the end, or if it is malformed, which fails list->feature. */
bool sg_list_next(sg_list *list, sg_list_value *value);
size_t sg_list_count(sg_list list); /* SIZE_MAX if it is malformed. */

#endif

/* Iterates over the features of a serialized tf.Example. */
#include "data/decode/example.h"

/* The next field 1 of the inner message, going on into the outer one's next field `number`: the parts of a
 * message that is there several times merge. */
static bool next_inner(sg_cursor *outer, uint64_t number, sg_cursor *inner, sg_proto_field *field)
{
    for (;;) {
        while (sg_proto_next(inner, field))
            if (field->number == 1)
                return true;
        if (inner->failed)
            sg_cursor_fail(outer);
        do {
            if (!sg_proto_next(outer, field))
                return false;
        } while (field->number != number);
        *inner = sg_cursor_of(field->bytes);
        inner->failed = field->type != SG_WIRE_BYTES;
        inner->left *= !inner->failed;
    }
}

bool sg_example_next(sg_example *example, sg_string *key, sg_bytes *feature)
{
    sg_proto_field field;
    if (!next_inner(&example->outer, 1, &example->features, &field))
        return false;
    sg_cursor entry = sg_cursor_of(field.bytes);
    bool valid = field.type == SG_WIRE_BYTES;
    *key = sg_string_of("");
    *feature = (sg_bytes){0};
    while (sg_proto_next(&entry, &field)) {
        valid &= field.number > 2 || field.type == SG_WIRE_BYTES;
        if (field.number == 1 && field.bytes.size)
            *key = sg_string_of_bytes(field.bytes);
        else if (field.number == 2)
            *feature = field.bytes;
    }
    if (!valid || entry.failed)
        sg_cursor_fail(&example->outer);
    return !example->outer.failed;
}

static const sg_dtype list_types[] = {SG_DTYPE_COUNT, SG_STRING, SG_FLOAT32, SG_INT64};

sg_list sg_list_of(sg_bytes feature)
{
    sg_list list = {SG_DTYPE_COUNT};
    sg_cursor in = sg_cursor_of(feature), before = in;
    for (sg_proto_field field; sg_proto_next(&in, &field); before = in)
        if (field.number < SG_COUNT(list_types) && list_types[field.number] != list.dtype)
            list = (sg_list){list_types[field.number], before}; /* Of a oneof, the last kind counts. */
    if (in.failed)
        sg_cursor_fail(&list.feature);
    return list;
}

bool sg_list_next(sg_list *list, sg_list_value *value)
{
    uint64_t number = list->dtype == SG_STRING ? 1 : list->dtype == SG_FLOAT32 ? 2 : 3;
    for (sg_proto_field field; !list->packed.left;) {
        if (!next_inner(&list->feature, number, &list->list, &field))
            return false;
        if (list->dtype == SG_STRING && field.type == SG_WIRE_BYTES) {
            value->text = field.bytes.size ? sg_string_of_bytes(field.bytes) : sg_string_of("");
            return true;
        }
        if (list->dtype == SG_INT64 && field.type == SG_WIRE_VARINT) {
            value->integer = (int64_t)field.integer;
            return true;
        }
        if (field.type != SG_WIRE_BYTES && (list->dtype != SG_FLOAT32 || field.type != SG_WIRE_FIXED32)) {
            sg_cursor_fail(&list->feature);
            return false;
        }
        list->packed = sg_cursor_of(field.bytes);
    }
    if (list->dtype == SG_FLOAT32)
        sg_cursor_get(&list->packed, &value->real, sizeof value->real);
    else
        value->integer = (int64_t)sg_cursor_uint(&list->packed);
    if (list->packed.failed)
        sg_cursor_fail(&list->feature);
    return !list->feature.failed;
}

size_t sg_list_count(sg_list list)
{
    size_t count = 0;
    for (sg_list_value value; sg_list_next(&list, &value);)
        count++;
    return list.feature.failed ? SIZE_MAX : count;
}

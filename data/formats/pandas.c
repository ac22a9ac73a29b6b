/* Finds index and categorical columns in pandas' metadata. */
#include "data/formats/arrow.h"

static int32_t take_int32(const char **at)
{
    int32_t value;
    memcpy(&value, *at, sizeof value);
    *at += sizeof value;
    return value;
}

static sg_string take_text(const char **at)
{
    size_t size = (size_t)take_int32(at);
    *at += size;
    return (sg_string){*at - size, size};
}

/* The metadata is a count, then keys and values in turn, each after its size. */
static json_t *load_notes(const char *at)
{
    for (int32_t n_left = at ? take_int32(&at) : 0; n_left > 0; n_left--) {
        sg_string key = take_text(&at), value = take_text(&at);
        if (sg_string_equal(key, sg_string_of("pandas")))
            return json_loadb(value.data, value.size, JSON_DECODE_INT_AS_REAL, NULL);
    }
    return NULL;
}

/* Negative unless the value is the exact name of one column. The notes outlive columns that were dropped. */
static ptrdiff_t column_named(const sg_source *source, const json_t *value)
{
    const char *name = json_string_value(value);
    const sg_word *word = name ? sg_dictionary_find(&source->names.exact, sg_string_of(name)) : NULL;
    return word && word->count == 1 ? (ptrdiff_t)word->place : SG_NAME_ABSENT;
}

sg_status sg_pandas_apply_metadata(const char *metadata, sg_source *source, sg_error *err)
{
    json_auto_t *notes = load_notes(metadata);
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(notes, "index_columns"), i, item) {
        ptrdiff_t column = column_named(source, item);
        if (column >= 0)
            SG_TRY(sg_source_set_optional(source, (size_t)column, err));
    }
    /* Parquet gives back only categories of text as a dictionary. */
    json_array_foreach (json_object_get(notes, "columns"), i, item) {
        ptrdiff_t column = column_named(source, json_object_get(item, "field_name"));
        if (column >= 0 &&
            sg_data_option_is(json_string_value(json_object_get(item, "pandas_type")), "categorical"))
            SG_TRY(sg_source_set_categorical(source, (size_t)column, err));
    }
    return SG_OK;
}

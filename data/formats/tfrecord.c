/* tf.Examples, in TFRecord files or in memory. A key is a column; a list of n values is the columns key,
 * key[1], ... key[n-1]. */
#include <inttypes.h>
#include <stdlib.h>

#include "data/decode/example.h"
#include "data/decode/records.h"
#include "data/formats/format.h"
#include "data/rows/rows.h"

static const char not_an_example[] = "it is not a tf.Example";

static bool recognize(sg_string head)
{
    return sg_starts_with_record(sg_bytes_of_string(head));
}

static size_t frame(const sg_source *source, sg_string bytes)
{
    size_t n_records;
    (void)source;
    return sg_records_frame(sg_bytes_of_string(bytes), &n_records);
}

static size_t count(const sg_source *source, sg_string records)
{
    size_t n_records;
    (void)source;
    sg_records_frame(sg_bytes_of_string(records), &n_records);
    return n_records;
}

/* Keeps each key's longest list as its count. */
static sg_status survey_example(sg_bytes data, sg_dictionary *keys, sg_error *err)
{
    sg_bytes feature;
    sg_string key;
    sg_example example = sg_example_of(data);
    while (sg_example_next(&example, &key, &feature)) {
        size_t n_values = sg_list_count(sg_list_of(feature));
        sg_word *word = sg_dictionary_add(keys, key);
        if (!word)
            return sg_fail_memory(err);
        if (n_values == SIZE_MAX)
            return sg_fail(err, SG_EPARSE, not_an_example);
        if (keys->count > SG_MAX_COLUMNS)
            return sg_fail(err, SG_ELIMIT, "more than the limit of %d keys", SG_MAX_COLUMNS);
        word->count = SG_MAX(word->count, n_values);
    }
    return example.outer.failed ? sg_fail(err, SG_EPARSE, not_an_example) : SG_OK;
}

static sg_status survey(sg_probe *probe, sg_dictionary *keys, sg_error *err)
{
    uint64_t number = 1;
    sg_string records;
    do {
        SG_TRY(sg_probe_next(probe, &records, err));
        for (sg_cursor in = sg_cursor_of(sg_bytes_of_string(records)); in.left; number++) {
            sg_bytes data;
            sg_status rc = sg_record_take(&in, &data, err);
            if (rc == SG_OK)
                rc = survey_example(data, keys, err);
            if (rc != SG_OK)
                return sg_error_wrap(err, rc, "%s %" PRIu64, sg_source_place(probe->source).text, number);
        }
    } while (records.size);
    return number > 1 && !keys->count
               ? sg_fail(err, SG_EINVAL, "the examples in %s have no features", probe->source->name)
               : SG_OK;
}

static sg_status name_columns(sg_source *source, const sg_dictionary *keys, sg_error *err)
{
    enum { MAX_KEY_BYTES = 1024 };
    SG_SCOPED(sg_buf) name = {0};
    sg_status rc = SG_OK;
    for (size_t i = 0; i < keys->count && rc == SG_OK; i++) {
        sg_string key = sg_word_text(keys, &keys->words[i]);
        rc = key.size > MAX_KEY_BYTES
                 ? sg_fail(err, SG_ELIMIT, "a key is longer than the limit of %d bytes", MAX_KEY_BYTES)
                 : sg_names_add(&source->names, key, err);
        for (size_t k = 1; k < keys->words[i].count && rc == SG_OK; k++) {
            name.size = 0;
            sg_buf_printf(&name, "%s[%zu]", key.data, k);
            rc = name.failed ? sg_fail_memory(err)
                             : sg_names_add(&source->names, sg_string_of_bytes(sg_buf_bytes(&name)), err);
        }
    }
    source->layout.n_columns = source->names.count;
    return sg_error_wrap(err, rc, "%s", source->name ? source->name : "the examples");
}

static sg_status open_file(sg_probe *probe, sg_error *err)
{
    SG_SCOPED(sg_dictionary) keys = {0};
    probe->source->layout.first_line = 1;
    SG_TRY(survey(probe, &keys, err));
    return name_columns(probe->source, &keys, err);
}

typedef struct {
    sg_value value;
    size_t width; /* Of a key's first column: how many it has. */
} slot;

static void measure_keys(const sg_names *names, slot *slots)
{
    for (size_t first = 0, end; first < names->count; first = end) {
        sg_string key = sg_string_of(sg_names_at(names, first));
        for (end = first + 1; end < names->count &&
                              sg_string_starts(sg_string_of(sg_names_at(names, end)), key) &&
                              sg_names_at(names, end)[key.size] == '[';)
            slots[end++].width = 1;
        slots[first].width = end - first;
    }
}

/* A repeated key replaces all that came before under it. */
static bool read_list(sg_bytes feature, slot *slots)
{
    sg_list list = sg_list_of(feature);
    for (size_t k = 0; k < slots[0].width; k++) {
        sg_list_value next;
        sg_value *value = &slots[k].value;
        if (!sg_list_next(&list, &next))
            value->kind = SG_VALUE_MISSING;
        else if (list.dtype == SG_STRING)
            *value = (sg_value){SG_VALUE_TEXT, .text = next.text};
        else if (list.dtype == SG_FLOAT32)
            *value = (sg_value){SG_VALUE_NUMBER, .number = next.real};
        else
            *value = (sg_value){SG_VALUE_INTEGER, .integer = next.integer};
        if (list.feature.failed)
            return false;
    }
    return true;
}

static void put_example(sg_rows *rows, sg_bytes data, slot *slots)
{
    const sg_names *names = &rows->source->names;
    sg_bytes feature;
    sg_string key;
    sg_example example = sg_example_of(data);
    while (sg_example_next(&example, &key, &feature)) {
        ptrdiff_t column = sg_names_find(names, key);
        if (column >= 0 && !read_list(feature, &slots[column]))
            sg_cursor_fail(&example.outer);
    }
    if (example.outer.failed)
        sg_rows_fail(rows, 0, SG_NO_COLUMN, SG_EPARSE, not_an_example);
    for (ptrdiff_t column = 0; column < (ptrdiff_t)names->count; column++) {
        sg_rows_put_value(rows, 0, column, &slots[column].value);
        slots[column].value.kind = SG_VALUE_MISSING;
    }
}

static slot *new_slots(sg_rows *rows)
{
    slot *slots = calloc(rows->source->names.count + 1, sizeof *slots);
    if (slots)
        measure_keys(&rows->source->names, slots);
    else
        sg_rows_fail_memory(rows);
    return slots;
}

static void parse(sg_rows *rows, sg_string records, uint64_t first_line, uint64_t first_row)
{
    slot *slots = new_slots(rows);
    (void)first_row;
    rows->line = first_line;
    for (sg_cursor in = sg_cursor_of(sg_bytes_of_string(records));
         slots && in.left && sg_rows_reserve(rows, 1); sg_rows_commit(rows, 1)) {
        sg_bytes data;
        sg_error why;
        if (sg_record_take(&in, &data, &why) == SG_OK)
            put_example(rows, data, slots);
        else
            sg_rows_fail(rows, 0, SG_NO_COLUMN, why.status, "%s", why.message);
    }
    free(slots);
}

const sg_format sg_format_tfrecord = {
    "tfrecord",
    "record",
    "a TFRecord file",
    .keyed = true,
    .extensions = "tfrecords|tfrec",
    .recognize = recognize,
    .open = open_file,
    .frame = frame,
    .count = count,
    .parse = parse,
};

sg_status sg_examples_open(sg_source *source, const sg_string *examples, sg_error *err)
{
    SG_SCOPED(sg_dictionary) keys = {0};
    source->arrays.examples = examples;
    for (size_t row = 0; row < source->arrays.n_rows; row++)
        SG_TRY(sg_error_wrap(err, survey_example(sg_bytes_of_string(examples[row]), &keys, err),
                             "example %zu", row));
    return name_columns(source, &keys, err);
}

static void load(sg_rows *rows, size_t begin, size_t end)
{
    slot *slots = new_slots(rows);
    for (; slots && begin < end && sg_rows_reserve(rows, 1); sg_rows_commit(rows, 1))
        put_example(rows, sg_bytes_of_string(rows->source->arrays.examples[begin++]), slots);
    free(slots);
}

const sg_format sg_format_examples = {"examples", "example", .keyed = true, .load = load,
                                      .size = sg_format_size_of_cells};

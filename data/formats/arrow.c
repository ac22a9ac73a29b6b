/* Reads Arrow record batches as rows. */
#include "data/formats/arrow.h"

#include <stdlib.h>

#include "data/formats/format.h"

enum { TILE_ROWS = 1024, HAS_LOW = 8 };

typedef enum { UNREADABLE, NULLS, BITS, NUMBERS, TIMES, DATES, DECIMALS, STRINGS, VIEWS } encoding;

typedef struct {
    const char *format; /* A final ':' has parameters after it. */
    encoding encoding;
    sg_dtype dtype;    /* Of the elements, or of the offsets of strings. */
    double times, per; /* What turns its units into seconds. */
    int scale;         /* A decimal's digits after the point. */
    size_t n_bytes;    /* A decimal's. */
} type;

static const type types[] = {
    {"n", NULLS},
    {"b", BITS},
    {"c", NUMBERS, SG_INT8},
    {"C", NUMBERS, SG_UINT8},
    {"s", NUMBERS, SG_INT16},
    {"S", NUMBERS, SG_UINT16},
    {"i", NUMBERS, SG_INT32},
    {"I", NUMBERS, SG_UINT32},
    {"l", NUMBERS, SG_INT64},
    {"L", NUMBERS, SG_UINT64},
    {"e", NUMBERS, SG_FLOAT16},
    {"f", NUMBERS, SG_FLOAT32},
    {"g", NUMBERS, SG_FLOAT64},
    {"u", STRINGS, SG_INT32},
    {"z", STRINGS, SG_INT32},
    {"U", STRINGS, SG_INT64},
    {"Z", STRINGS, SG_INT64},
    {"vu", VIEWS},
    {"vz", VIEWS},
    {"d:", DECIMALS},
    {"tdD", DATES, SG_INT32, 86400, 1},
    {"tdm", DATES, SG_INT64, 1, 1e3},
    {"tss:", DATES, SG_INT64, 1, 1},
    {"tsm:", DATES, SG_INT64, 1, 1e3},
    {"tsu:", DATES, SG_INT64, 1, 1e6},
    {"tsn:", DATES, SG_INT64, 1, 1e9},
    {"tts", TIMES, SG_INT32, 1, 1},
    {"ttm", TIMES, SG_INT32, 1, 1e3},
    {"ttu", TIMES, SG_INT64, 1, 1e6},
    {"ttn", TIMES, SG_INT64, 1, 1e9},
    {"tDs", TIMES, SG_INT64, 1, 1},
    {"tDm", TIMES, SG_INT64, 1, 1e3},
    {"tDu", TIMES, SG_INT64, 1, 1e6},
    {"tDn", TIMES, SG_INT64, 1, 1e9},
};

typedef struct {
    type own, dictionary;
    bool coded;
    atomic_int date_order; /* Of its text, plus one; 0 until that is looked for. */
} column_type;

typedef struct {
    struct ArrowArray array;
    size_t first_row;
} batch;

struct sg_arrow {
    column_type *columns;
    batch *batches;
    size_t n_batches, capacity;
};

/* "d:precision,scale", and ",bits" unless they are 128. */
static type decimal_type(const char *format)
{
    const char *comma = strchr(format, ',');
    char *end = NULL;
    long scale = comma ? strtol(comma + 1, &end, 10) : 0,
         bits = end && *end ? strtol(end + 1, NULL, 10) : 128;
    if (!end || labs(scale) > SG_MAX_DECIMAL_SCALE ||
        (bits != 32 && bits != 64 && bits != 128 && bits != 256))
        return (type){0};
    return (type){"d:", DECIMALS, .scale = (int)scale, .n_bytes = (size_t)bits / 8};
}

static type type_of(const char *format)
{
    for (const type *t = types; t < types + SG_COUNT(types); t++) {
        size_t size = strlen(t->format);
        if (strncmp(format, t->format, size) == 0 && (!format[size] || t->format[size - 1] == ':'))
            return t->encoding == DECIMALS ? decimal_type(format) : *t;
    }
    return (type){0};
}

static bool bit_at(const void *bits, int64_t i)
{
    return ((const uint8_t *)bits)[i >> 3] >> (i & 7) & 1;
}

static bool has_nulls(const struct ArrowArray *array)
{
    return array->null_count && array->n_buffers && array->buffers[0];
}

static sg_value value_of(int kind, sg_amount amount)
{
    return (sg_value){kind, .number = amount.high, .low = amount.low};
}

static sg_value number_at(sg_dtype dtype, const void *buffer, int64_t i)
{
    sg_value value = {SG_VALUE_INTEGER};
    size_t size = sg_dtype_size(dtype);
    memcpy(&value.integer, (const char *)buffer + (size_t)i * size, size);
    if (dtype == SG_INT64 || (dtype == SG_UINT64 && value.integer >= 0))
        return value;
    if (dtype == SG_UINT64)
        return value_of(SG_VALUE_NUMBER, sg_amount_of_uint((uint64_t)value.integer));
    double number;
    _Alignas(double) char element[sizeof(double)];
    memcpy(element, &value.integer, sizeof element);
    sg_tensor_read_doubles(&(sg_tensor){dtype, .data = element}, 0, 1, &number);
    return (sg_value){SG_VALUE_NUMBER, .number = number};
}

static int64_t integer_at(sg_dtype dtype, const void *buffer, int64_t i)
{
    int32_t narrow;
    if (dtype == SG_INT32) {
        memcpy(&narrow, (const char *)buffer + i * 4, sizeof narrow);
        return narrow;
    }
    sg_value value = number_at(dtype, buffer, i);
    return value.kind == SG_VALUE_INTEGER ? value.integer
           : value.number < 0x1p62        ? (int64_t)value.number
                                          : -1;
}

/* Sixteen bytes: the size, then up to 12 bytes of text, or else a prefix, a buffer's index and an offset. */
static sg_string view_at(const struct ArrowArray *array, int64_t i)
{
    const char *view = (const char *)array->buffers[1] + i * 16;
    int32_t words[4];
    memcpy(words, view, sizeof words);
    return (sg_string){words[0] <= 12 ? view + 4 : (const char *)array->buffers[2 + words[2]] + words[3],
                       (size_t)words[0]};
}

static sg_value value_at(const type *t, const struct ArrowArray *array, int64_t i)
{
    i += array->offset;
    if (t->encoding == UNREADABLE)
        return (sg_value){SG_VALUE_UNREADABLE};
    if (t->encoding == NULLS || (has_nulls(array) && !bit_at(array->buffers[0], i)))
        return (sg_value){SG_VALUE_MISSING};
    const void *data = array->buffers[1];
    switch (t->encoding) {
    case BITS:
        return (sg_value){SG_VALUE_TEXT, .text = sg_string_of(bit_at(data, i) ? "true" : "false")};
    case NUMBERS:
        return number_at(t->dtype, data, i);
    case DECIMALS:
        return value_of(SG_VALUE_NUMBER, sg_amount_of_decimal((const char *)data + (size_t)i * t->n_bytes,
                                                              t->n_bytes, t->scale));
    case STRINGS: {
        int64_t start = integer_at(t->dtype, data, i), end = integer_at(t->dtype, data, i + 1);
        return (sg_value){SG_VALUE_TEXT, .text = {end > start ? (const char *)array->buffers[2] + start : "",
                                                  (size_t)SG_MAX(end - start, 0)}};
    }
    case VIEWS:
        return (sg_value){SG_VALUE_TEXT, .text = view_at(array, i)};
    default: {
        /* Whole seconds apart, since nanoseconds since 1970 are too many for a double. */
        int64_t units = integer_at(t->dtype, data, i), per = (int64_t)t->per, whole = units / per,
                rest = units % per;
        if (t->encoding == TIMES)
            return (sg_value){SG_VALUE_NUMBER, .number = (double)whole + (double)rest / t->per};
        if (rest < 0)
            whole--, rest += per;
        return value_of(SG_VALUE_DATE,
                        sg_amount_of_time((double)whole * t->times, rest * (1000000000 / per)));
    }
    }
}

static sg_value cell_at(const sg_arrow *arrow, const batch *from, size_t column, size_t row)
{
    const column_type *t = &arrow->columns[column];
    const struct ArrowArray *array = from->array.children[column];
    int64_t i = from->array.offset + (int64_t)(row - from->first_row);
    if (has_nulls(&from->array) && !bit_at(from->array.buffers[0], i))
        return (sg_value){SG_VALUE_MISSING};
    if (!t->coded)
        return value_at(&t->own, array, i);
    if (has_nulls(array) && !bit_at(array->buffers[0], array->offset + i))
        return (sg_value){SG_VALUE_MISSING};
    int64_t code = integer_at(t->own.dtype, array->buffers[1], array->offset + i);
    return code >= 0 && code < array->dictionary->length ? value_at(&t->dictionary, array->dictionary, code)
                                                         : (sg_value){SG_VALUE_UNREADABLE};
}

static const batch *batch_of(const sg_arrow *arrow, size_t row)
{
    const batch *found = arrow->batches;
    for (size_t count = arrow->n_batches; count > 1; count -= count / 2)
        found += found[count / 2].first_row <= row ? count / 2 : 0;
    return found;
}

/* As a CSV file takes it from its values: the first that fits only one order says which. */
static sg_date_order find_date_order(const sg_arrow *arrow, size_t column)
{
    for (const batch *from = arrow->batches; from < arrow->batches + arrow->n_batches; from++) {
        for (size_t i = 0; i < (size_t)from->array.length; i++) {
            sg_value value = cell_at(arrow, from, column, from->first_row + i);
            sg_date date = value.kind == SG_VALUE_TEXT ? sg_date_parse(sg_trim(value.text), SG_ORDER_UNKNOWN)
                                                       : (sg_date){0};
            bool year_first = date.valid && !date.shows &&
                              sg_text_to_index((sg_string){sg_trim(value.text).data, 4}, &(size_t){0});
            if (date.shows || year_first || (value.kind != SG_VALUE_TEXT && value.kind != SG_VALUE_MISSING))
                return date.shows;
        }
    }
    return SG_ORDER_UNKNOWN;
}

static sg_date_order date_order_of(const sg_arrow *arrow, size_t column)
{
    atomic_int *known = &arrow->columns[column].date_order;
    if (!atomic_load(known))
        atomic_store(known, (int)find_date_order(arrow, column) + 1);
    return atomic_load(known) - 1;
}

static void put_bits(sg_rows *rows, ptrdiff_t column, const void *bits, int64_t start, size_t count)
{
    double values[TILE_ROWS];
    for (size_t i = 0; i < count; i++)
        values[i] = bit_at(bits, start + (int64_t)i);
    sg_rows_put_numbers(rows, 0, column, values, count);
}

static void put_column(sg_rows *rows, const sg_arrow *arrow, const batch *from, size_t column, size_t first,
                       size_t count)
{
    const column_type *t = &arrow->columns[column];
    const struct ArrowArray *array = from->array.children[column];
    const sg_column_rule *rule = &rows->binding->rules[column];
    bool is_full = !t->coded && !has_nulls(array) && !has_nulls(&from->array);
    int64_t start = array->offset + from->array.offset + (int64_t)(first - from->first_row);
    if (is_full && t->own.encoding == NUMBERS) {
        int64_t size = (int64_t)sg_dtype_size(t->own.dtype);
        sg_strided_matrix values = {(const char *)array->buffers[1] + start * size, t->own.dtype, size};
        sg_rows_put_strided(rows, 0, (ptrdiff_t)column, values, count);
        return;
    }
    if (is_full && t->own.encoding == BITS && sg_rule_is_plain(rule) && !rule->carried &&
        !rows->notation.na.count) {
        put_bits(rows, (ptrdiff_t)column, array->buffers[1], start, count);
        return;
    }
    sg_date_order usual = rows->notation.date_order;
    if (rule->date && !rows->source->options.date_format && !rows->notation.date_format &&
        date_order_of(arrow, column))
        rows->notation.date_order = date_order_of(arrow, column);
    /* Parquet's classes are spelled as Python's are. Rows in memory may be shipped, and then have no type. */
    bool has_classes = rule->role == SG_ROLE_LABEL && t->own.encoding == BITS && rows->source->format->read;
    for (size_t i = 0; i < count; i++) {
        sg_value value = cell_at(arrow, from, column, first + i);
        if (has_classes && value.kind == SG_VALUE_TEXT)
            value.text = sg_string_of(value.text.data[0] == 't' ? "True" : "False");
        sg_rows_put_value(rows, i, (ptrdiff_t)column, &value);
    }
    rows->notation.date_order = usual;
}

/* Shipped rows are cell after cell: a kind, then a number's eight bytes or a sized text, then the low
 * part of an amount that has one. */
static void write_value(const sg_value *value, sg_buf *out)
{
    sg_buf_uint(out, value->kind | (value->low != 0 ? HAS_LOW : 0));
    if (value->kind == SG_VALUE_TEXT)
        sg_buf_sized(out, sg_bytes_of_string(value->text));
    else if (value->kind != SG_VALUE_MISSING && value->kind != SG_VALUE_UNREADABLE)
        sg_buf_put(out, &value->integer, sizeof value->integer);
    if (value->low != 0)
        sg_buf_double(out, value->low);
}

static sg_value read_value(sg_cursor *in)
{
    uint64_t tag = sg_cursor_below(in, (uint64_t)2 * HAS_LOW);
    sg_value value = {tag % HAS_LOW};
    if (value.kind == SG_VALUE_TEXT)
        value.text = sg_string_of_bytes(sg_cursor_sized(in));
    else if (value.kind != SG_VALUE_MISSING && value.kind != SG_VALUE_UNREADABLE)
        sg_cursor_get(in, &value.integer, sizeof value.integer);
    value.low = tag & HAS_LOW ? sg_cursor_double(in) : 0;
    if (value.kind > SG_VALUE_UNREADABLE || !(fabs(value.low) <= SG_MAX_AMOUNT_LOW))
        sg_cursor_fail(in);
    return value;
}

static void load_shipped(sg_rows *rows, size_t n_rows)
{
    sg_cursor in = sg_cursor_of(rows->source->arrays.cells);
    for (size_t row = 0; row < n_rows && sg_rows_reserve(rows, 1); row++) {
        for (ptrdiff_t column = 0; column < (ptrdiff_t)rows->binding->n_rules; column++) {
            sg_value value = read_value(&in);
            if (sg_rows_wants(rows, column))
                sg_rows_put_value(rows, 0, column, &value);
        }
        sg_rows_put_sides(rows, row, 1);
        sg_rows_commit(rows, 1);
    }
}

void sg_arrow_put(sg_rows *rows, const sg_arrow *arrow, size_t begin, size_t end)
{
    for (size_t count; begin < end; begin += count) {
        const batch *from = batch_of(arrow, begin);
        size_t stop = SG_MIN(SG_MIN(end, begin + TILE_ROWS), from->first_row + (size_t)from->array.length);
        if (!(count = sg_rows_reserve(rows, stop - begin)))
            return;
        for (size_t column = 0; column < rows->binding->n_rules; column++)
            if (sg_rows_wants(rows, (ptrdiff_t)column))
                put_column(rows, arrow, from, column, begin, count);
        sg_rows_put_sides(rows, begin, count);
        sg_rows_commit(rows, count);
    }
}

static void load(sg_rows *rows, size_t begin, size_t end)
{
    if (rows->source->arrays.arrow)
        sg_arrow_put(rows, rows->source->arrays.arrow, begin, end);
    else
        load_shipped(rows, end);
}

static void pack(const sg_source *source, size_t begin, size_t end, sg_packer *packer)
{
    SG_SCOPED(sg_buf) cells = {0};
    for (size_t row = begin; row < end; row++, cells.size = 0) {
        const batch *from = batch_of(source->arrays.arrow, row);
        for (size_t column = 0; column < source->layout.n_columns; column++) {
            sg_value value = cell_at(source->arrays.arrow, from, column, row);
            write_value(&value, &cells);
        }
        sg_packer_put(packer, cells.data, cells.size); /* If memory was short, unpacking will refuse them. */
    }
}

static void unpack(sg_source *source, sg_cursor *in)
{
    source->arrays.cells = (sg_bytes){in->at, in->left};
    for (uint64_t i = 0; i < source->arrays.n_rows * source->layout.n_columns && !in->failed; i++)
        read_value(in);
}

const sg_format sg_format_arrow = {
    "arrow", "row", .load = load, .size = sg_format_size_of_cells, .pack = pack, .unpack = unpack};

static sg_status fail_stream(struct ArrowArrayStream *stream, int code, sg_error *err)
{
    const char *why = stream->get_last_error(stream);
    return sg_fail(err, SG_EIO, "the Arrow stream failed with code %d: %s", code,
                   why ? why : "no reason given");
}

static sg_status import_columns(const struct ArrowSchema *schema, sg_source *source, sg_error *err)
{
    sg_arrow *arrow = source->arrays.arrow;
    if (strcmp(schema->format, "+s") != 0)
        return sg_fail(err, SG_ETYPE, "the Arrow stream must be one of record batches");
    for (int64_t i = 0; i < schema->n_children; i++)
        SG_TRY(sg_names_add(&source->names,
                            sg_string_of(schema->children[i]->name ? schema->children[i]->name : ""), err));
    source->layout.n_columns = source->names.count;
    if (!(arrow->columns = calloc(source->names.count + 1, sizeof *arrow->columns)))
        return sg_fail_memory(err);
    for (size_t i = 0; i < source->names.count; i++) {
        const struct ArrowSchema *field = schema->children[i];
        column_type *t = &arrow->columns[i];
        t->own = type_of(field->format);
        t->coded = field->dictionary && t->own.encoding == NUMBERS;
        if (t->coded) {
            t->dictionary = field->dictionary->dictionary ? (type){0} : type_of(field->dictionary->format);
            SG_TRY(sg_source_set_categorical(source, i, err));
        }
    }
    return sg_pandas_apply_metadata(schema->metadata, source, err);
}

static sg_status import_batches(struct ArrowArrayStream *stream, sg_source *source, sg_error *err)
{
    sg_arrow *arrow = source->arrays.arrow;
    for (;;) {
        if (!SG_GROW(arrow->batches, arrow->capacity, arrow->n_batches + 1))
            return sg_fail_memory(err);
        batch *next = &arrow->batches[arrow->n_batches];
        *next = (batch){.first_row = source->arrays.n_rows};
        int code = stream->get_next(stream, &next->array);
        if (code || !next->array.release)
            return code ? fail_stream(stream, code, err) : SG_OK;
        arrow->n_batches++;
        bool fits = next->array.length >= 0 && next->array.n_children == (int64_t)source->layout.n_columns;
        for (int64_t i = 0; fits && i < next->array.n_children; i++)
            fits = next->array.children[i]->length >= next->array.offset + next->array.length &&
                   (!arrow->columns[i].coded || next->array.children[i]->dictionary);
        if (!fits)
            return sg_fail(err, SG_ESHAPE, "batch %zu of the Arrow stream does not fit its schema",
                           arrow->n_batches);
        source->arrays.n_rows += (size_t)next->array.length;
    }
}

sg_status sg_arrow_import(struct ArrowArrayStream *stream, sg_source *source, sg_error *err)
{
    struct ArrowSchema schema = {0};
    if (!stream->release)
        return sg_fail(err, SG_EINVAL, "the Arrow stream has been released");
    if (!(source->arrays.arrow = calloc(1, sizeof *source->arrays.arrow)))
        return sg_fail_memory(err);
    int code = stream->get_schema(stream, &schema);
    if (code)
        return fail_stream(stream, code, err);
    sg_status rc = import_columns(&schema, source, err);
    schema.release(&schema);
    return rc == SG_OK ? import_batches(stream, source, err) : rc;
}

void sg_arrow_free(sg_arrow *arrow)
{
    if (!arrow)
        return;
    for (size_t i = 0; i < arrow->n_batches; i++)
        arrow->batches[i].array.release(&arrow->batches[i].array);
    free(arrow->batches);
    free(arrow->columns);
    free(arrow);
}

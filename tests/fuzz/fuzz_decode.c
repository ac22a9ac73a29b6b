/* The decoding operations, the CSV tokenizer beside libcsv, and shards and profiles from the wire.
 * The first byte picks one. */
#include <csv.h>
#include <stdlib.h>

#include <statgrove/decode.h>

#include "common/base/hash.h"
#include "data/profile/profile.h"
#include "data/shards/shard_internal.h"
#include "data/text/csv.h"
#include "tests/fuzz/fuzz.h"

static sg_error err;

static void decode_csv(sg_string text)
{
    sg_tensor defaults[] = {{SG_INT32, {1, {1}}, (int32_t[]){7}},
                            {SG_INT64, {1}},
                            {SG_FLOAT32, {1}},
                            {SG_FLOAT64, {1}},
                            {SG_STRING, {1}}};
    sg_tensor columns[SG_COUNT(defaults)];
    sg_csv_settings settings = {.na_value = "NA", .ignore_quotes = text.size % 4 == 0};
    if (sg_decode_csv(&(sg_tensor){SG_STRING, .data = &text}, defaults, SG_COUNT(defaults), &settings,
                      columns, &err) == SG_OK)
        for (size_t i = 0; i < SG_COUNT(columns); i++)
            sg_tensor_release(&columns[i]);
}

static void note_field(void *data, size_t size, void *fields)
{
    sg_string text = sg_trim((sg_string){data, size});
    if (text.size)
        sg_buf_sized(fields, sg_bytes_of_string(text));
}

static int is_space(unsigned char c)
{
    return c == ' ';
}

/* Where libcsv finds nothing wrong, both must find the same fields, wherever the text is framed. */
static void compare_with_libcsv(sg_string text)
{
    sg_buf theirs = {0}, ours = {0}, scratch = {0};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_space_func(&parser, is_space);
    bool valid = csv_parse(&parser, text.data, text.size, note_field, NULL, &theirs) == text.size &&
                 csv_fini(&parser, note_field, NULL, &theirs) == 0;
    csv_free(&parser);
    size_t cut = sg_csv_frame((sg_string){text.data, text.size / 2}, ',');
    sg_string halves[] = {{text.data, cut}, {text.data + cut, text.size - cut}};
    for (size_t i = 0; i < SG_COUNT(halves); i++) {
        for (sg_csv csv = sg_csv_of(halves[i], ','); csv.at < csv.end;) {
            sg_csv_field field = sg_csv_next_field(&csv);
            sg_string value = sg_csv_unescape(&field, &scratch);
            note_field((void *)value.data, value.size, &ours);
            assert(!valid || !csv.problem);
        }
    }
    assert(!valid || sg_bytes_compare(sg_buf_bytes(&ours), sg_buf_bytes(&theirs)) == 0);
    sg_buf_release(&theirs);
    sg_buf_release(&ours);
    sg_buf_release(&scratch);
}

static void parse_example(sg_string text)
{
    const sg_tensor zero = {SG_INT64, .data = (int64_t[]){0}};
    const sg_feature_spec specs[] = {
        {"y", SG_FIXED_LEN, SG_INT64, .default_value = &zero},
        {"a", SG_VAR_LEN, SG_STRING},
        {"b", SG_FIXED_LEN_SEQUENCE, SG_FLOAT32, {1, {2}}, .allow_missing = true},
        {"c",
         SG_SPARSE_FEATURE,
         SG_FLOAT32,
         {1, {100}},
         .index_keys = (const char *[]){"i"},
         .value_key = "b"},
    };
    sg_tensor batch = {SG_STRING, {1, {2}}, (sg_string[]){text, text}};
    for (size_t i = 0; i < SG_COUNT(specs); i++) {
        sg_parsed_feature one, many;
        sg_status rc = sg_parse_single_example(text, "one", &specs[i], 1, &one, &err);
        assert(sg_parse_example(&batch, NULL, &specs[i], 1, &many, &err) == rc);
        sg_parsed_feature_release(&one);
        sg_parsed_feature_release(&many);
    }
}

static void deserialize_sparse(sg_string text)
{
    sg_string parts[6];
    sg_cursor in = sg_cursor_of(sg_bytes_of_string(text));
    for (size_t i = 0; i < SG_COUNT(parts); i++)
        parts[i] = sg_string_of_bytes(sg_cursor_sized(&in));
    sg_serialized_sparse serialized = {{SG_STRING, {2, {2, 3}}, parts}}, again;
    sg_sparse_tensor sparse;
    if (sg_deserialize_many_sparse(&serialized, in.left ? SG_FLOAT32 : SG_STRING, &sparse, &err) == SG_OK &&
        sg_serialize_many_sparse(&sparse, SG_AS_BYTES, &again, &err) == SG_OK)
        sg_serialized_sparse_release(&again);
    sg_sparse_tensor_release(&sparse);
}

static void describe(sg_profile *profile)
{
    sg_schema *schema;
    sg_buf request = {0};
    if (sg_profile_make_guide(profile, &schema, &err) == SG_OK)
        sg_schema_free(schema);
    sg_status requested = sg_profile_request_texts(profile, NULL, 1, &request, &err);
    sg_buf_release(&request);
    if (requested != SG_OK)
        return;
    if (sg_profile_infer_schema(profile, SG_LABEL_AUTO, 1, &schema, &err) == SG_OK)
        json_decref(sg_profile_report(profile, schema));
    sg_schema_free(schema);
}

static void merge_profiles(sg_string text)
{
    sg_profile *profile;
    sg_status rc = sg_profile_new(&profile, &err);
    for (sg_cursor in = sg_cursor_of(sg_bytes_of_string(text)); rc == SG_OK && in.left;)
        rc = sg_profile_merge(profile, sg_cursor_sized(&in), &fuzz_refusal);
    if (rc == SG_OK)
        describe(profile);
    sg_profile_free(profile);
}

/* A description, then the shard's bytes, whose size and CRC it is made to agree with. No file is opened. */
static void load_shipped_shard(sg_string text)
{
    enum { MAX_COLUMNS = 1000 };
    sg_cursor in = sg_cursor_of(sg_bytes_of_string(text));
    sg_shard *shard;
    sg_rows *rows = NULL;
    sg_profile *profile = NULL;
    sg_buf bytes = {0};
    if (sg_shard_decode(sg_cursor_sized(&in), &shard, &fuzz_refusal) != SG_OK)
        return;
    sg_buf_put(&bytes, in.at, in.left);
    shard->range.crc = sg_crc32c(0, sg_buf_bytes(&bytes));
    if (!shard->remote)
        shard->range.end = shard->range.begin + bytes.size;
    if (sg_shard_attach(shard, &bytes, &fuzz_refusal) == SG_OK &&
        shard->source->layout.n_columns < MAX_COLUMNS &&
        sg_rows_load(shard, NULL, NULL, &rows, &fuzz_refusal) == SG_OK &&
        sg_profile_new(&profile, &err) == SG_OK && sg_profile_add(profile, rows, 0, &fuzz_refusal) == SG_OK)
        describe(profile);
    sg_profile_free(profile);
    sg_rows_free(rows);
    sg_shard_free(shard);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const targets[])(sg_string) = {decode_csv,         compare_with_libcsv, parse_example,
                                                 deserialize_sparse, merge_profiles,      load_shipped_shard};
    if (size)
        targets[data[0] % SG_COUNT(targets)]((sg_string){(const char *)data + 1, size - 1});
    return 0;
}

/* Building a job's spec, and its encoded form, which proto/job.proto describes. */
#include "job/spec.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "job/fingerprint.h"
#include "job/nanopb_streams.h"
#include "job/type.h"

enum { SPEC_FORMAT = 3, MAX_SET_NAME = 64 };

sg_options sg_job_spec_params(const sg_job_spec *spec)
{
    return (sg_options){spec->type->param_table, spec->params};
}

sg_status sg_job_spec_new(const sg_job_type *type, sg_job_spec **out, sg_error *err)
{
    sg_job_spec *spec = *out = malloc(sizeof *spec);
    SG_TRY(sg_memory_status(spec, err));
    *spec = (sg_job_spec){type, .params = calloc(1, type->params_size), .data_options = json_object(),
                          .set_names.items = calloc(SG_MAX_SETS, sizeof(char *)), .algorithm = type->version};
    bool has_memory = spec->params && spec->data_options && spec->set_names.items;
    sg_status rc = has_memory ? sg_options_init(sg_job_spec_params(spec), err) : sg_fail_memory(err);
    return SG_KEEP_IF_OK(rc, out, sg_job_spec_free);
}

void sg_job_spec_free(sg_job_spec *spec)
{
    if (!spec)
        return;
    for (size_t i = 0; i < spec->n_shards; i++)
        sg_shard_free(spec->shards[i]);
    for (size_t i = 0; i < spec->set_names.count; i++)
        free(spec->set_names.items[i]);
    if (spec->params)
        sg_options_release(sg_job_spec_params(spec));
    free(spec->params);
    json_decref(spec->data_options);
    sg_buf_release(&spec->initial_result);
    sg_buf_release(&spec->result_names);
    free(spec->set_names.items);
    free(spec->shards);
    free(spec->shard_sets);
    free(spec->name);
    free(spec);
}

bool sg_is_set_name(const char *name, size_t length)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    return length > 0 && length <= MAX_SET_NAME && strspn(name, allowed) == length;
}

sg_status sg_job_spec_add_set(sg_job_spec *spec, const char *name, sg_error *err)
{
    sg_text_list *names = &spec->set_names;
    if (names->count == SG_MAX_SETS)
        return sg_fail(err, SG_ELIMIT, "a job has at most %d validation sets", SG_MAX_SETS - 1);
    if (!sg_is_set_name(name, strlen(name)))
        return sg_fail(err, SG_EUSAGE, "a set's name is 1 to %d letters, digits, '_' or '-'", MAX_SET_NAME);
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return sg_fail(err, SG_EUSAGE, "two sets are named '%s'", name);
    if (!(names->items[names->count] = strdup(name)))
        return sg_fail_memory(err);
    names->count++;
    return SG_OK;
}

/* Adds the shard to the last set, and owns it from then on, even on failure. */
static sg_status add_shard(sg_job_spec *spec, sg_shard *shard, sg_error *err)
{
    size_t count = spec->n_shards + 1;
    if (count > SG_MAX_SHARDS || !SG_GROW(spec->shards, spec->shards_capacity, count) ||
        !SG_GROW(spec->shard_sets, spec->shard_sets_capacity, count)) {
        sg_shard_free(shard);
        return count > SG_MAX_SHARDS ? sg_fail(err, SG_ELIMIT, "a job has at most %d shards", SG_MAX_SHARDS)
                                     : sg_fail_memory(err);
    }
    spec->shards[spec->n_shards] = shard;
    spec->shard_sets[spec->n_shards++] = (uint32_t)spec->set_names.count - 1;
    return SG_OK;
}

sg_status sg_job_spec_set_data_options(sg_job_spec *spec, const sg_data_options *options, sg_error *err)
{
    json_t *json;
    SG_TRY(
        sg_options_get_json(sg_data_options_group((sg_data_options *)options), "data options", &json, err));
    json_decref(spec->data_options);
    spec->data_options = json;
    return SG_OK;
}

sg_status sg_job_spec_add_table(sg_job_spec *spec, const char *name, const sg_table *table, int n_threads,
                                sg_error *err)
{
    SG_TRY(sg_job_spec_add_set(spec, name, err));
    SG_SCOPED(sg_shard_list) shards = {0};
    SG_TRY(sg_table_split_with(table, spec->schema, n_threads, spec->readers.measure ? &spec->readers : NULL,
                               &shards, err));
    sg_data_options options = sg_shard_options(shards.items[0]);
    if (!spec->n_shards)
        SG_TRY(sg_job_spec_set_data_options(spec, &options, err));
    for (size_t i = 0; i < shards.count; i++) {
        sg_shard *shard = shards.items[i];
        shards.items[i] = NULL;
        SG_TRY(add_shard(spec, shard, err));
    }
    return SG_OK;
}

json_t *sg_job_spec_settings(const sg_job_spec *spec)
{
    json_t *settings = sg_options_to_json(sg_job_spec_params(spec));
    return sg_json_unless(spec->data_options && json_object_update(settings, spec->data_options), settings);
}

/* The fields of a JobSpec that are not numbers. */
typedef struct {
    sg_bytes name, params, given_params, data_options, result_names;
} spec_texts;

static void write_header(const sg_job_spec *spec, sg_buf *out)
{
    json_auto_t *params = sg_options_to_json(sg_job_spec_params(spec)), *given = json_object();
    for (size_t i = 0; spec->type->param_table[i].name; i++)
        if (spec->given_params >> i & 1)
            out->failed |= json_object_set_new(given, spec->type->param_table[i].name, json_true()) != 0;
    SG_SCOPED(sg_buf) written = {0};
    sg_json_write_sized(params, &written);
    sg_json_write_sized(given, &written);
    sg_json_write_sized(spec->data_options, &written);
    sg_cursor from = sg_cursor_of(sg_buf_bytes(&written));
    spec_texts texts = {.name = sg_bytes_of_text(spec->name ? spec->name : "")};
    texts.result_names = sg_buf_bytes(&spec->result_names);
    texts.params = sg_cursor_sized(&from);
    texts.given_params = sg_cursor_sized(&from);
    texts.data_options = sg_cursor_sized(&from);
    sg_JobSpec header = {.algorithm = spec->algorithm,
                         .name = sg_field_from(&texts.name),
                         .params = sg_field_from(&texts.params),
                         .given_params = sg_field_from(&texts.given_params),
                         .data_options = sg_field_from(&texts.data_options),
                         .result_names = sg_field_from(&texts.result_names),
                         .n_holders = spec->n_holders,
                         .salt = spec->salt,
                         .n_workers_expected = spec->n_workers_expected,
                         .priority = spec->priority,
                         .time_limit_ms = spec->time_limit_ms};
    sg_buf_message(out, sg_JobSpec_fields, &header);
    out->failed |= written.failed;
}

static void write_shards(sg_shard *const *shards, size_t n_shards, sg_buf *out)
{
    SG_SCOPED(sg_buf) encoded = {0};
    sg_buf_uint(out, n_shards);
    for (size_t i = 0; i < n_shards; i++) {
        encoded.size = 0;
        sg_shard_encode(shards[i], &encoded);
        sg_buf_sized(out, sg_buf_bytes(&encoded));
    }
    out->failed |= encoded.failed;
}

sg_status sg_job_spec_write(const sg_job_spec *spec, sg_buf *out, sg_error *err)
{
    sg_buf_uint(out, SPEC_FORMAT);
    write_header(spec, out);
    sg_buf_sized(out, sg_buf_bytes(&spec->initial_result));
    sg_buf_uint(out, spec->set_names.count);
    for (size_t set = 0, begin = 0, end = 0; set < spec->set_names.count; set++, begin = end) {
        while (end < spec->n_shards && spec->shard_sets[end] == set)
            end++;
        sg_buf_sized(out, sg_bytes_of_text(spec->set_names.items[set]));
        write_shards(end > begin ? spec->shards + begin : NULL, end - begin, out);
    }
    return sg_buf_status(out, err);
}

/* NULL if memory is short. */
static char *read_text(sg_bytes text)
{
    return strndup(text.size ? (const char *)text.data : "", text.size);
}

static json_t *read_json(sg_bytes text)
{
    return json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
}

static sg_status set_options(sg_options options, json_t *json, sg_error *err)
{
    return json ? sg_options_from_json(options, json, err) : sg_fail(err, SG_ECORRUPT, "malformed settings");
}

/* Format 1 does not say which settings were given. They are taken to be those that differ from its defaults.
 */
static sg_status read_params(const spec_texts *texts, uint64_t format, sg_job_spec *spec, sg_error *err)
{
    json_auto_t *params = read_json(texts->params),
                *given = format > 1 ? read_json(texts->given_params) : NULL;
    json_auto_t *defaults = format > 1 ? NULL : json_loads(spec->type->format_1_defaults, 0, NULL);
    sg_status rc = set_options(sg_job_spec_params(spec), given || defaults ? params : NULL, err);
    for (size_t i = 0; spec->type->param_table[i].name; i++) {
        const char *name = spec->type->param_table[i].name;
        json_t *value = json_object_get(params, name);
        if (given ? json_object_get(given, name) != NULL
                  : value && !json_equal(value, json_object_get(defaults, name)))
            spec->given_params |= 1ULL << i;
    }
    return rc;
}

static sg_status read_data_options(sg_bytes text, sg_job_spec *spec, sg_error *err)
{
    sg_data_options options = {0};
    json_auto_t *json = read_json(text);
    sg_status rc = set_options(sg_data_options_group(&options), json, err);
    if (rc == SG_OK)
        rc = sg_job_spec_set_data_options(spec, &options, err);
    sg_options_release(sg_data_options_group(&options));
    return rc;
}

static sg_status read_set(sg_cursor *in, sg_job_spec *spec, sg_error *err)
{
    char *name = read_text(sg_cursor_sized(in));
    sg_status rc = name ? sg_job_spec_add_set(spec, name, err) : sg_fail_memory(err);
    free(name);
    SG_TRY(rc);
    size_t n_shards = sg_cursor_count(in);
    if ((n_shards > 0) == (spec->n_holders > 0))
        return sg_fail(err, SG_ECORRUPT, "a set must have shards, or else workers that hold it");
    for (size_t i = 0; i < n_shards; i++) {
        sg_shard *shard;
        SG_TRY(sg_shard_decode(sg_cursor_sized(in), &shard, err));
        if (spec->n_shards)
            sg_shard_share_names(shard, spec->shards[spec->n_shards - 1]);
        SG_TRY(add_shard(spec, shard, err));
    }
    return SG_OK;
}

static void read_format_1_header(sg_cursor *in, sg_JobSpec *header, spec_texts *texts)
{
    header->algorithm = sg_cursor_uint(in);
    texts->name = sg_cursor_sized(in);
    texts->params = sg_cursor_sized(in);
    texts->data_options = sg_cursor_sized(in);
    header->n_holders = sg_cursor_uint(in);
    header->salt = sg_cursor_uint(in);
    header->n_workers_expected = sg_cursor_uint(in);
}

static sg_status read_spec(sg_cursor *in, sg_job_spec *spec, sg_error *err)
{
    spec_texts texts;
    sg_JobSpec header = {.name = sg_field_into(&texts.name),
                         .result_names = sg_field_into(&texts.result_names),
                         .params = sg_field_into(&texts.params),
                         .given_params = sg_field_into(&texts.given_params),
                         .data_options = sg_field_into(&texts.data_options)};
    uint64_t format = sg_cursor_uint(in);
    if (format == 1)
        read_format_1_header(in, &header, &texts);
    else if (format == SPEC_FORMAT)
        sg_cursor_message(in, sg_JobSpec_fields, &header);
    if (!in->failed && ((format != 1 && format != SPEC_FORMAT) || header.algorithm > spec->type->version))
        return sg_fail(err, SG_EVERSION, "it was made by another version of statgrove");
    if (in->failed || header.n_holders > SG_MAX_HOLDERS || header.n_workers_expected > SG_MAX_HOLDERS ||
        header.priority > SG_MAX_PRIORITY)
        return sg_fail(err, SG_ECORRUPT, "malformed description");
    spec->algorithm = header.algorithm;
    spec->n_holders = (uint32_t)header.n_holders;
    spec->salt = header.salt;
    spec->n_workers_expected = (uint32_t)header.n_workers_expected;
    spec->priority = (uint32_t)header.priority;
    spec->time_limit_ms = header.time_limit_ms;
    if (!(spec->name = read_text(texts.name)))
        return sg_fail_memory(err);
    SG_TRY(read_params(&texts, format, spec, err));
    SG_TRY(read_data_options(texts.data_options, spec, err));
    sg_buf_put(&spec->result_names, texts.result_names.data, texts.result_names.size);
    SG_TRY(sg_buf_status(&spec->result_names, err));
    sg_bytes initial = sg_cursor_sized(in);
    sg_buf_put(&spec->initial_result, initial.data, initial.size);
    SG_TRY(sg_buf_status(&spec->initial_result, err));
    size_t n_sets = sg_cursor_count(in);
    if (!n_sets)
        sg_cursor_fail(in);
    for (size_t set = 0; set < n_sets; set++)
        SG_TRY(read_set(in, spec, err));
    SG_TRY(sg_cursor_finish(in, "description", err));
    return sg_job_identify(spec, err);
}

sg_status sg_job_spec_read(const sg_job_type *type, sg_bytes bytes, sg_job_spec **out, sg_error *err)
{
    SG_TRY(sg_job_spec_new(type, out, err));
    sg_cursor in = sg_cursor_of(bytes);
    sg_status rc = SG_KEEP_IF_OK(read_spec(&in, *out, err), out, sg_job_spec_free);
    return sg_error_wrap(err, rc, "cannot read the job");
}

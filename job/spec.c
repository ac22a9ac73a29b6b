/* The encoded form, in varints and sized strings:
 *
 *     format | algorithm | name | settings (JSON) | names of those that were given (JSON; not in format 1) |
 *     data options (JSON) | holders | salt | expected workers | initial model |
 *     sets, each: name | shards, each: its description
 */
#include "job/spec.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "job/fingerprint.h"
#include "job/type.h"

enum { SPEC_FORMAT = 2, MAX_SET_NAME = 64 };

sg_options sg_job_spec_params(const sg_job_spec *spec)
{
    return (sg_options){spec->type->param_table, spec->params};
}

sg_status sg_job_spec_new(const sg_job_type *type, sg_job_spec **out, sg_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return sg_fail_memory(err);
    (*out)->type = type;
    (*out)->algorithm = type->version;
    (*out)->params = calloc(1, type->params_size);
    (*out)->data_options = json_object();
    (*out)->set_names.items = calloc(SG_MAX_SETS, sizeof(char *));
    sg_status rc = (*out)->params && (*out)->data_options && (*out)->set_names.items
                       ? sg_options_init(sg_job_spec_params(*out), err)
                       : sg_fail_memory(err);
    if (rc != SG_OK) {
        sg_job_spec_free(*out);
        *out = NULL;
    }
    return rc;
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

sg_status sg_job_spec_add_shard(sg_job_spec *spec, sg_shard *shard, sg_error *err)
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
    json_t *json = sg_options_to_json(sg_data_options_group((sg_data_options *)options));
    if (!json)
        return sg_fail(err, SG_EUSAGE, "the data options must be UTF-8 text");
    json_decref(spec->data_options);
    spec->data_options = json;
    return SG_OK;
}

sg_status sg_job_spec_add_table(sg_job_spec *spec, const char *name, const sg_table *table, int n_threads,
                                sg_error *err)
{
    SG_TRY(sg_job_spec_add_set(spec, name, err));
    sg_shard_list shards = {0};
    sg_status rc = sg_table_split(table, spec->schema, n_threads, &shards, err);
    if (rc == SG_OK && !spec->n_shards) {
        sg_data_options options = sg_shard_options(shards.items[0]);
        rc = sg_job_spec_set_data_options(spec, &options, err);
    }
    for (size_t i = 0; i < shards.count && rc == SG_OK; i++) {
        rc = sg_job_spec_add_shard(spec, shards.items[i], err);
        shards.items[i] = NULL;
    }
    sg_shard_list_release(&shards);
    return rc;
}

json_t *sg_job_spec_settings(const sg_job_spec *spec)
{
    json_t *settings = sg_options_to_json(sg_job_spec_params(spec));
    if (!spec->data_options || json_object_update(settings, spec->data_options) == 0)
        return settings;
    json_decref(settings);
    return NULL;
}

static void write_params(const sg_job_spec *spec, sg_buf *out)
{
    json_t *params = sg_options_to_json(sg_job_spec_params(spec)), *given = json_object();
    for (size_t i = 0; spec->type->param_table[i].name; i++)
        if (spec->given_params >> i & 1)
            out->failed |= json_object_set_new(given, spec->type->param_table[i].name, json_true()) != 0;
    sg_json_write_sized(params, out);
    sg_json_write_sized(given, out);
    json_decref(params);
    json_decref(given);
}

static void write_shards(sg_shard *const *shards, size_t n_shards, sg_buf *out)
{
    sg_buf encoded = {0};
    sg_buf_uint(out, n_shards);
    for (size_t i = 0; i < n_shards; i++) {
        encoded.size = 0;
        sg_shard_encode(shards[i], &encoded);
        sg_buf_sized(out, sg_buf_bytes(&encoded));
    }
    out->failed |= encoded.failed;
    sg_buf_release(&encoded);
}

sg_status sg_job_spec_write(const sg_job_spec *spec, sg_buf *out, sg_error *err)
{
    sg_buf_uint(out, SPEC_FORMAT);
    sg_buf_uint(out, spec->algorithm);
    sg_buf_sized(out, sg_bytes_of_text(spec->name ? spec->name : ""));
    write_params(spec, out);
    sg_json_write_sized(spec->data_options, out);
    sg_buf_uint(out, spec->n_holders);
    sg_buf_uint(out, spec->salt);
    sg_buf_uint(out, spec->n_workers_expected);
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
static char *read_text(sg_cursor *in)
{
    sg_bytes text = sg_cursor_sized(in);
    return strndup(text.size ? (const char *)text.data : "", text.size);
}

static json_t *read_json(sg_cursor *in)
{
    sg_bytes text = sg_cursor_sized(in);
    return json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
}

static sg_status set_options(sg_options options, json_t *json, sg_error *err)
{
    return json ? sg_options_from_json(options, json, err) : sg_fail(err, SG_ECORRUPT, "malformed settings");
}

static sg_status read_params(sg_cursor *in, uint64_t format, sg_job_spec *spec, sg_error *err)
{
    json_t *params = read_json(in), *given = format > 1 ? read_json(in) : NULL;
    json_t *defaults = format > 1 ? NULL : json_loads(spec->type->format_1_defaults, 0, NULL);
    sg_status rc = set_options(sg_job_spec_params(spec), given || defaults ? params : NULL, err);
    for (size_t i = 0; spec->type->param_table[i].name; i++) {
        const char *name = spec->type->param_table[i].name;
        json_t *value = json_object_get(params, name);
        if (given ? json_object_get(given, name) != NULL
                  : value && !json_equal(value, json_object_get(defaults, name)))
            spec->given_params |= 1ULL << i;
    }
    json_decref(params);
    json_decref(given);
    json_decref(defaults);
    return rc;
}

static sg_status read_data_options(sg_cursor *in, sg_job_spec *spec, sg_error *err)
{
    sg_data_options options = {0};
    json_t *json = read_json(in);
    sg_status rc = set_options(sg_data_options_group(&options), json, err);
    json_decref(json);
    if (rc == SG_OK)
        rc = sg_job_spec_set_data_options(spec, &options, err);
    sg_options_release(sg_data_options_group(&options));
    return rc;
}

static sg_status read_set(sg_cursor *in, sg_job_spec *spec, sg_error *err)
{
    char *name = read_text(in);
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
        SG_TRY(sg_job_spec_add_shard(spec, shard, err));
    }
    return SG_OK;
}

static sg_status read_spec(sg_cursor *in, sg_job_spec *spec, sg_error *err)
{
    uint64_t format = sg_cursor_uint(in);
    spec->algorithm = sg_cursor_uint(in);
    if (!in->failed && (!format || format > SPEC_FORMAT || spec->algorithm > spec->type->version))
        return sg_fail(err, SG_EVERSION, "it was made by another version of statgrove");
    if (!(spec->name = read_text(in)))
        return sg_fail_memory(err);
    SG_TRY(read_params(in, format, spec, err));
    SG_TRY(read_data_options(in, spec, err));
    spec->n_holders = (uint32_t)sg_cursor_below(in, SG_MAX_HOLDERS + 1);
    spec->salt = sg_cursor_uint(in);
    spec->n_workers_expected = (uint32_t)sg_cursor_below(in, SG_MAX_HOLDERS + 1);
    sg_bytes model = sg_cursor_sized(in);
    sg_buf_put(&spec->initial_result, model.data, model.size);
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
    sg_status rc = read_spec(&in, *out, err);
    if (rc != SG_OK) {
        sg_job_spec_free(*out);
        *out = NULL;
    }
    return sg_error_wrap(err, rc, "cannot read the job");
}

#include "common/job/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"

/* The settings and the data options as one object. */
static json_t *settings_of(const sg_job_spec *spec)
{
    json_t *settings = sg_options_to_json(sg_job_spec_params(spec));
    if (!spec->data_options || json_object_update(settings, spec->data_options) == 0)
        return settings;
    json_decref(settings);
    return NULL;
}

sg_status sg_job_identify(sg_job_spec *spec, sg_error *err)
{
    json_t *settings = settings_of(spec);
    char *text = json_dumps(settings, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(settings);
    if (!text)
        return sg_fail(err, SG_EUSAGE, "the settings must be UTF-8 text");
    sg_buf all = {0};
    sg_buf_uint(&all, spec->algorithm);
    sg_buf_sized(&all, sg_bytes_of_text(text));
    sg_buf_uint(&all, spec->n_holders);
    sg_buf_uint(&all, spec->salt);
    sg_buf_uint(&all, sg_hash(0, sg_buf_bytes(&spec->initial_model)));
    sg_buf_uint(&all, spec->set_names.count);
    for (size_t set = 0; set < spec->set_names.count; set++)
        sg_buf_sized(&all, sg_bytes_of_text(spec->set_names.items[set]));
    for (size_t i = 0; i < spec->n_shards; i++) {
        sg_buf_uint(&all, spec->shard_sets[i]);
        sg_buf_uint(&all, sg_shard_fingerprint(spec->shards[i]));
    }
    spec->id = SG_MAX(sg_hash(0, sg_buf_bytes(&all)), 2);
    sg_status rc = sg_buf_status(&all, err);
    sg_buf_release(&all);
    free(text);
    return rc;
}

const char *sg_job_id_format(uint64_t id, char out[SG_JOB_ID_TEXT_SIZE])
{
    snprintf(out, SG_JOB_ID_TEXT_SIZE, "%016" PRIx64, id);
    return out;
}

/* The clauses of one sentence. */
typedef struct {
    sg_buf *text;
    size_t count;
} clauses;

static sg_buf *next_clause(clauses *out)
{
    sg_buf_printf(out->text, "%s", out->count++ ? "; " : "");
    return out->text;
}

static void describe_value(json_t *value, sg_buf *out)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    sg_buf_printf(out, "%s", text ? text : "unset");
    free(text);
}

static void describe_setting(const char *name, json_t *before, json_t *now, clauses *out)
{
    sg_buf_printf(next_clause(out), "--%s was ", name);
    describe_value(before, out->text);
    sg_buf_printf(out->text, " and is now ");
    describe_value(now, out->text);
}

static void describe_settings(const sg_job_spec *before, const sg_job_spec *now, clauses *out)
{
    json_t *old = settings_of(before), *new = settings_of(now), *value;
    const char *name;
    json_object_foreach (old, name, value)
        if (!json_equal(value, json_object_get(new, name)))
            describe_setting(name, value, json_object_get(new, name), out);
    json_object_foreach (new, name, value)
        if (!json_object_get(old, name))
            describe_setting(name, NULL, value, out);
    json_decref(old);
    json_decref(new);
}

/* The first shard of `set` or of a later one. */
static size_t first_shard(const sg_job_spec *spec, size_t set)
{
    size_t i = 0;
    while (i < spec->n_shards && spec->shard_sets[i] < set)
        i++;
    return i;
}

static void describe_set(const sg_job_spec *before, const sg_job_spec *now, size_t set, clauses *out)
{
    size_t old = first_shard(before, set), old_end = first_shard(before, set + 1);
    size_t new = first_shard(now, set), new_end = first_shard(now, set + 1);
    while (old < old_end && new < new_end &&
           sg_shard_fingerprint(before->shards[old]) == sg_shard_fingerprint(now->shards[new]))
        old++, new ++;
    if (old == old_end && new == new_end)
        return;
    const char *path = sg_shard_path(new < new_end ? now->shards[new] : before->shards[old]);
    sg_buf_printf(next_clause(out), "the %s data has changed", now->set_names.items[set]);
    if (path)
        sg_buf_printf(out->text, ", first in %s", path);
}

static bool same_sets(const sg_text_list *a, const sg_text_list *b)
{
    size_t i = 0;
    while (i < a->count && i < b->count && strcmp(a->items[i], b->items[i]) == 0)
        i++;
    return i == a->count && i == b->count;
}

void sg_job_describe_change(const sg_job_spec *before, const sg_job_spec *now, sg_buf *out)
{
    clauses sentence = {out};
    if (before->algorithm != now->algorithm)
        sg_buf_printf(next_clause(&sentence), "it was begun by an earlier version of statgrove");
    describe_settings(before, now, &sentence);
    if (sg_bytes_compare(sg_buf_bytes(&before->initial_model), sg_buf_bytes(&now->initial_model)))
        sg_buf_printf(next_clause(&sentence), "the initial model has changed");
    bool comparable = same_sets(&before->set_names, &now->set_names);
    if (!comparable)
        sg_buf_printf(next_clause(&sentence), "the validation sets have changed");
    /* Other data options give every shard another fingerprint, whatever it holds. */
    if (json_equal(before->data_options, now->data_options))
        for (size_t set = 0; set < (comparable ? now->set_names.count : 1); set++)
            describe_set(before, now, set, &sentence);
    if (!sentence.count)
        sg_buf_printf(out, "it is another job");
}

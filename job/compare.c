/* Finds what differs between two jobs' specs, and says it in a sentence. */
#include "job/spec.h"

#include <string.h>

#include "common/base/json.h"
#include "job/type.h"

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

static void describe_value(const json_t *value, sg_buf *out)
{
    if (value)
        sg_json_write(value, SG_JSON_SPACED, out);
    else
        sg_buf_printf(out, "unset");
}

static void describe_setting(const char *name, json_t *before, json_t *now, clauses *out)
{
    sg_buf_printf(next_clause(out), "--%s was ", name);
    describe_value(before, out->text);
    sg_buf_printf(out->text, " and is now ");
    describe_value(now, out->text);
}

/* Defaults change between releases, so a setting that neither job names is no difference between them. */
static void drop_unnamed(json_t *settings, const sg_job_spec *before, const sg_job_spec *now)
{
    for (size_t i = 0; before->algorithm != now->algorithm && now->type->param_table[i].name; i++)
        if (!((before->given_params | now->given_params) >> i & 1))
            json_object_del(settings, now->type->param_table[i].name);
}

static void describe_settings(const sg_job_spec *before, const sg_job_spec *now, clauses *out)
{
    json_auto_t *old = sg_job_spec_settings(before), *new = sg_job_spec_settings(now);
    json_t *value;
    const char *name;
    out->text->failed |= !old || !new;
    drop_unnamed(old, before, now);
    drop_unnamed(new, before, now);
    json_object_foreach (old, name, value)
        if (!json_equal(value, json_object_get(new, name)))
            describe_setting(name, value, json_object_get(new, name), out);
    json_object_foreach (new, name, value)
        if (!json_object_get(old, name))
            describe_setting(name, NULL, value, out);
}

/* Goes through the parts of one set's shards whose fingerprints count. */
typedef struct {
    const sg_job_spec *spec;
    size_t set, shard, part;
} part_walk;

static const sg_shard *next_part(part_walk *at)
{
    for (; at->shard < at->spec->n_shards; at->shard++, at->part = 0) {
        const sg_shard *part = sg_shard_part(at->spec->shards[at->shard], at->part++);
        if (part && at->spec->shard_sets[at->shard] == at->set && sg_shard_starts_contents(part))
            return part;
    }
    return NULL;
}

static void describe_set(const sg_job_spec *before, const sg_job_spec *now, size_t set, clauses *out)
{
    part_walk old_walk = {before, set}, new_walk = {now, set};
    const sg_shard *old, *new;
    do
        old = next_part(&old_walk), new = next_part(&new_walk);
    while (old && new &&sg_shard_fingerprint(old) == sg_shard_fingerprint(new));
    if (!old && !new)
        return;
    const char *path = sg_shard_path(new ? new : old);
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

/* Each release writes the result into the spec in its own way. */
static bool same_initial_result(const sg_job_spec *before, const sg_job_spec *now)
{
    sg_bytes old = sg_buf_bytes(&before->initial_result), new = sg_buf_bytes(&now->initial_result);
    bool is_same = sg_bytes_compare(old, new) == 0;
    if (is_same || before->algorithm == now->algorithm || !old.size || !new.size)
        return is_same;
    SG_SCOPED(sg_buf) rewritten = {0};
    is_same = now->type->rewrite_result(old, &rewritten, NULL) == SG_OK &&
              sg_bytes_compare(sg_buf_bytes(&rewritten), new) == 0;
    return is_same;
}

static void describe_settings_and_data(const sg_job_spec *before, const sg_job_spec *now, clauses *out)
{
    describe_settings(before, now, out);
    if (before->n_holders != now->n_holders)
        sg_buf_printf(next_clause(out), "--holders was %u and is now %u", before->n_holders, now->n_holders);
    if (before->time_limit_ms != now->time_limit_ms)
        sg_buf_printf(next_clause(out), "--time-limit was %g and is now %g",
                      (double)before->time_limit_ms / 1000, (double)now->time_limit_ms / 1000);
    bool comparable = same_sets(&before->set_names, &now->set_names);
    if (!comparable)
        sg_buf_printf(next_clause(out), "the validation sets have changed");
    /* Other data options give every shard another fingerprint, whatever it holds. */
    if (json_equal(before->data_options, now->data_options))
        for (size_t set = 0; set < (comparable ? now->set_names.count : 1); set++)
            describe_set(before, now, set, out);
}

bool sg_job_asks_the_same(const sg_job_spec *before, const sg_job_spec *now)
{
    SG_SCOPED(sg_buf) text = {0};
    clauses differences = {&text};
    describe_settings_and_data(before, now, &differences);
    return !differences.count && !text.failed && same_initial_result(before, now);
}

void sg_job_describe_change(const sg_job_spec *before, const sg_job_spec *now, sg_buf *out)
{
    clauses sentence = {out};
    if (before->algorithm != now->algorithm)
        sg_buf_printf(next_clause(&sentence), "it was begun by an earlier release of statgrove");
    describe_settings_and_data(before, now, &sentence);
    if (!same_initial_result(before, now))
        sg_buf_printf(next_clause(&sentence), "the initial %s has changed", now->type->result_name);
    if (!sentence.count)
        sg_buf_printf(out, "it is another job");
}

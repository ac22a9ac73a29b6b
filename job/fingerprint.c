/* Hashes a job's spec into its id. */
#include "job/fingerprint.h"

#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "job/type.h"

/* Of the settings that are not at their defaults, in any order, so that a new option changes no job's id. */
static sg_status hash_settings(const sg_job_spec *spec, uint64_t *hash, sg_error *err)
{
    sg_job_spec *plain;
    SG_TRY(sg_job_spec_new(spec->type, &plain, err));
    sg_status rc = sg_job_spec_set_data_options(plain, &(sg_data_options){0}, err);
    json_auto_t *settings = sg_job_spec_settings(spec), *defaults = sg_job_spec_settings(plain);
    json_t *value;
    const char *name;
    SG_SCOPED(sg_buf) text = {.failed = !settings || !defaults};
    *hash = 0;
    json_object_foreach (settings, name, value) {
        if (json_equal(value, json_object_get(defaults, name)))
            continue;
        text.size = 0;
        sg_buf_sized(&text, sg_bytes_of_text(name));
        sg_json_write(value, 0, &text);
        *hash += sg_hash(0, sg_buf_bytes(&text));
    }
    if (rc == SG_OK)
        rc = sg_buf_status(&text, err);
    sg_job_spec_free(plain);
    return rc;
}

static uint64_t upload_key_of(const sg_job_spec *spec)
{
    uint64_t key = 0;
    for (size_t i = 0; i < spec->n_shards; i++) {
        const sg_shard *shard = spec->shards[i];
        if (sg_shard_path(shard))
            continue;
        uint64_t parts[] = {i, sg_shard_fingerprint(shard), sg_shard_size(shard)};
        key = sg_hash(key, (sg_bytes){(const uint8_t *)parts, sizeof parts}) | 1;
    }
    return key;
}

/* A shard's fingerprint covers its contents and the data options. */
static uint64_t hash_data(const sg_job_spec *spec)
{
    uint64_t hash = sg_draw(spec->type->hash_data_settings(spec->params), spec->algorithm);
    hash = sg_hash(hash, sg_buf_bytes(&spec->initial_result));
    for (size_t i = 0; i < spec->n_shards; i++) {
        hash = sg_draw(sg_draw(hash, spec->shard_sets[i]), sg_shard_size(spec->shards[i]));
        /* A worker may have to read a shard again, from the file that it first had it from. */
        const sg_shard *part;
        for (size_t k = 0; (part = sg_shard_part(spec->shards[i], k)); k++)
            hash = sg_hash(sg_draw(hash, sg_shard_fingerprint(part)),
                           sg_bytes_of_text(sg_shard_path(part) ? sg_shard_path(part) : ""));
    }
    return hash;
}

sg_status sg_job_identify(sg_job_spec *spec, sg_error *err)
{
    uint64_t settings;
    SG_TRY(hash_settings(spec, &settings, err));
    SG_SCOPED(sg_buf) all = {0};
    sg_buf_uint(&all, spec->algorithm);
    sg_buf_uint(&all, settings);
    sg_buf_uint(&all, spec->n_holders);
    sg_buf_uint(&all, spec->salt);
    sg_buf_uint(&all, sg_hash(0, sg_buf_bytes(&spec->initial_result)));
    sg_buf_uint(&all, spec->set_names.count);
    for (size_t set = 0; set < spec->set_names.count; set++)
        sg_buf_sized(&all, sg_bytes_of_text(spec->set_names.items[set]));
    for (size_t i = 0; i < spec->n_shards; i++) {
        const sg_shard *part;
        for (size_t k = 0; (part = sg_shard_part(spec->shards[i], k)) && sg_shard_starts_contents(part);
             k++) {
            sg_buf_uint(&all, spec->shard_sets[i]);
            sg_buf_uint(&all, sg_shard_fingerprint(part));
        }
    }
    sg_buf_put(&all, spec->result_names.data, spec->result_names.size);
    spec->upload_key = upload_key_of(spec);
    if (spec->time_limit_ms)
        sg_buf_uint(&all, spec->time_limit_ms);
    spec->id = SG_MAX(sg_hash(0, sg_buf_bytes(&all)), 2);
    spec->data_hash = spec->type->hash_data_settings ? hash_data(spec) : 0;
    return sg_buf_status(&all, err);
}

uint64_t sg_job_data_key(const sg_job_spec *spec, sg_bytes parts)
{
    return spec->id && spec->type->hash_data_settings ? sg_hash(spec->data_hash, parts) | 1 : 0;
}

const char *sg_job_id_format(uint64_t id, char out[SG_JOB_ID_TEXT_SIZE])
{
    snprintf(out, SG_JOB_ID_TEXT_SIZE, "%016" PRIx64, id);
    return out;
}

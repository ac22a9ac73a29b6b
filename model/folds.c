/* Cuts the rows' keys into folds of about equal size. */
#include "model/folds.h"

#include "common/base/hash.h"
#include "common/base/json.h"
#include "data/rows/row_hash.h"

sg_status sg_folds_init(sg_folds *folds, const sg_model *model, uint32_t n_folds, sg_error *err)
{
    size_t n_classes = model->objective.n_parts == 1 ? sg_part_n_classes(model->objective.parts) : 0;
    sg_folds_release(folds);
    folds->n_folds = n_folds;
    folds->by_time = sg_folds_by_time(&model->params);
    folds->n_strata = n_classes && n_classes <= SG_MAX_STRATA && !folds->by_time ? n_classes : 1;
    SG_POOL_NEW(&folds->pool, folds->cuts, folds->n_strata * n_folds);
    SG_POOL_NEW(&folds->pool, folds->is_ignored, model->schema->n_features);
    return folds->pool.failed ? sg_fail_memory(err) : SG_OK;
}

void sg_folds_release(sg_folds *folds)
{
    sg_pool_release(&folds->pool);
    *folds = (sg_folds){0};
}

void sg_fold_keys(const sg_folds *folds, const sg_model *model, const sg_chunk *chunk, uint64_t *keys)
{
    if (!chunk->queries)
        sg_hash_rows(chunk, model->schema, keys);
    for (size_t f = 0; !chunk->queries && f < model->schema->n_features; f++)
        if (folds->is_ignored[f])
            sg_unhash_feature(chunk, model->schema, f, keys);
    const uint64_t *hashes = chunk->queries ? chunk->queries : keys;
    uint64_t seed = sg_draw(~(uint64_t)model->params.seed, 0);
    for (size_t i = 0; i < chunk->n_rows; i++)
        keys[i] = sg_draw(seed, hashes[i]) % SG_N_FOLD_KEYS;
}

uint8_t sg_fold_of_key(const sg_folds *folds, size_t stratum, uint64_t key)
{
    const uint64_t *cuts = folds->cuts + stratum * folds->n_folds;
    uint32_t n_passed = 0;
    for (uint32_t fold = 0; fold < folds->n_folds; fold++)
        n_passed += cuts[fold] <= key;
    return n_passed ? (uint8_t)(n_passed - 1) : SG_NO_FOLD;
}

/* A key goes to the fold in which the middle of its rows falls, but no fold is skipped or left over while
 * there are keys for all. */
void sg_folds_cut(sg_folds *folds, size_t stratum, const uint64_t *counts)
{
    uint64_t *cuts = folds->cuts + stratum * folds->n_folds, n_rows = 0, n_before = 0, n_keys_left = 0;
    for (size_t key = 0; key < SG_N_FOLD_KEYS; key++) {
        n_rows += counts[key];
        n_keys_left += counts[key] > 0;
    }
    uint64_t n_folds = folds->n_folds, n_started = 0;
    bool fills_all = n_keys_left >= n_folds;
    for (size_t key = 0; key < SG_N_FOLD_KEYS; key++) {
        if (!counts[key])
            continue;
        uint64_t fold = (2 * n_before + counts[key]) * n_folds / (2 * n_rows);
        if (fills_all)
            fold = n_keys_left == n_folds - n_started ? n_started : SG_MIN(fold, n_started);
        while (n_started <= fold)
            cuts[n_started++] = key;
        n_before += counts[key];
        n_keys_left--;
    }
    while (n_started < n_folds)
        cuts[n_started++] = SG_N_FOLD_KEYS;
    cuts[0] = 0;
}

void sg_folds_cut_by_time(sg_folds *folds, uint64_t n_rows)
{
    folds->n_keys = n_rows;
    for (uint64_t fold = 0, size = n_rows / (folds->n_folds + 1); fold < folds->n_folds; fold++)
        folds->cuts[fold] = n_rows - (folds->n_folds - fold) * size;
}

json_t *sg_folds_to_json(const sg_folds *folds, const sg_model *model)
{
    json_t *strata = json_array(), *ignored = json_array();
    for (size_t f = 0; folds->is_ignored && f < model->schema->n_features; f++)
        if (folds->is_ignored[f])
            sg_json_append(&ignored, json_integer((json_int_t)f));
    for (size_t stratum = 0; stratum < folds->n_strata; stratum++) {
        json_t *cuts = json_array();
        for (size_t fold = 0; fold < folds->n_folds; fold++)
            sg_json_append(&cuts, json_integer((json_int_t)folds->cuts[stratum * folds->n_folds + fold]));
        sg_json_append(&strata, cuts);
    }
    return json_pack("{sb sI so so}", "groups", folds->by_query, "keys", (json_int_t)folds->n_keys, "cuts",
                     strata, "ignored", ignored);
}

sg_status sg_folds_from_json(sg_folds *folds, const sg_model *model, const json_t *json, sg_error *err)
{
    const json_t *strata = json_object_get(json, "cuts");
    size_t n_strata = json_array_size(strata), n_folds = json_array_size(json_array_get(strata, 0));
    SG_TRY(sg_folds_init(folds, model, (uint32_t)SG_MIN(n_folds, SG_MAX_FOLDS), err));
    bool valid = n_folds == folds->n_folds && (n_strata <= 1 || n_strata == folds->n_strata);
    folds->n_strata = n_strata;
    folds->by_query = json_is_true(json_object_get(json, "groups"));
    folds->n_keys = (uint64_t)sg_json_int(json, "keys");
    for (size_t i = 0; valid && i < n_strata * n_folds; i++) {
        const json_t *cut = json_array_get(json_array_get(strata, i / n_folds), i % n_folds);
        folds->cuts[i] = (uint64_t)json_integer_value(cut);
        valid = json_is_integer(cut);
    }
    const json_t *ignored = json_object_get(json, "ignored");
    for (size_t i = 0; valid && i < json_array_size(ignored); i++) {
        uint64_t feature = (uint64_t)json_integer_value(json_array_get(ignored, i));
        if ((valid = feature < model->schema->n_features))
            folds->is_ignored[feature] = true;
    }
    return valid ? SG_OK : sg_fail(err, SG_ECORRUPT, "malformed folds");
}

/* Hashes all settings but those that only the trees depend on. */
#include "boost/data_settings.h"

#include "common/base/hash.h"

/* A setting that is missing here costs its jobs a reading of the data, and one too many a wrong model.
 * tests/trainer/test_shared_engine.c tries each. What these do to the training set-up, an engine sees
 * from the set-up itself. */
const char sg_tree_settings[] =
    "rounds learning-rate max-depth max-leaves leaves l2 l1 min-child-weight min-gain max-step subsample "
    "colsample-tree colsample-node monotone interaction max-category-set category-smoothing category-l2 "
    "loss-weight tweedie-power rank-at rank-depth early-stopping metric random-thresholds min-leaf-rows "
    "leave-out";

static bool draws_before_training(const sg_params *params)
{
    return params->valid_fraction > 0 || params->label_means || params->folds || params->tune;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? sg_hash(hash, sg_bytes_of_text(text)) : sg_draw(hash, 0);
}

static uint64_t hash_value(uint64_t hash, const sg_option *row, const void *value)
{
    if (row->type == SG_OPTION_TEXT)
        return hash_text(hash, *(char *const *)value);
    if (row->type != SG_OPTION_LIST)
        return sg_hash(hash, (sg_bytes){value, row->type == SG_OPTION_FLAG ? sizeof(bool) : sizeof(int64_t)});
    const sg_text_list *list = value;
    for (size_t i = 0; i < list->count; i++)
        hash = hash_text(hash, list->items[i]);
    return sg_draw(hash, list->count);
}

uint64_t sg_hash_data_settings(const void *params)
{
    uint64_t hash = 0;
    for (const sg_option *row = sg_param_table; row->name; row++) {
        bool is_idle_seed = row->offset == offsetof(sg_params, seed) && !draws_before_training(params);
        if (!is_idle_seed && !sg_words_contain(sg_tree_settings, row->name))
            hash = hash_value(hash, row, (const char *)params + row->offset);
    }
    return hash;
}

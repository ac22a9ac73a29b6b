#include "boost/trainer/doubtful_features.h"

bool sg_has_many_levels(const sg_feature *feature)
{
    return feature->kind == SG_FEATURE_CATEGORY && sg_strictness_of_levels(feature->n_categories) >= 0.5;
}

/* Ids, whether counted or drawn, are spread evenly over a range about as wide as they are many. Bins have
 * equal numbers of rows, so the quarters of theirs are about equally wide. */
static bool looks_like_id(const sg_trainer *trainer, const sg_feature_bins *bins)
{
    size_t n_cuts = SG_MAX(bins->n_bins, 2) - 2;
    uint64_t most_cuts = SG_MIN((uint64_t)trainer->model->params.max_bins, trainer->setup.n_rows / 2);
    if (n_cuts < 16 || 4 * n_cuts < 3 * most_cuts)
        return false;
    double range = (double)bins->cuts[n_cuts - 1] - bins->cuts[0];
    bool is_even = range >= (double)trainer->setup.n_rows / 4;
    for (size_t quarter = 1; quarter < 4; quarter++) {
        double share = ((double)bins->cuts[(n_cuts - 1) * quarter / 4] - bins->cuts[0]) / range;
        is_even &= fabs(share - (double)quarter / 4) < 0.08;
    }
    return is_even;
}

/* 0 if it is not in doubt, or if --leave-out could not name it. */
static size_t doubt_of(const sg_trainer *trainer, size_t index)
{
    const sg_feature *feature = &trainer->model->schema->features[index];
    if (!*feature->name || strchr(feature->name, ','))
        return 0;
    if (feature->kind == SG_FEATURE_CATEGORY)
        return sg_has_many_levels(feature) ? feature->n_categories : 0;
    return feature->kind == SG_FEATURE_NUMBER && looks_like_id(trainer, &trainer->setup.layout.bins[index])
               ? SIZE_MAX
               : 0;
}

const sg_feature *sg_doubtful_feature(const sg_trainer *trainer, size_t place)
{
    const sg_schema *schema = trainer->model->schema;
    size_t last = 0, last_doubt = 0;
    if (place + 1 >= schema->n_features) /* One must be left. */
        return NULL;
    for (size_t turn = 0; turn <= place; turn++) {
        size_t next = 0, next_doubt = 0;
        for (size_t index = 0; index < schema->n_features; index++) {
            size_t doubt = doubt_of(trainer, index);
            if (doubt > next_doubt &&
                (!turn || doubt < last_doubt || (doubt == last_doubt && index > last))) {
                next = index;
                next_doubt = doubt;
            }
        }
        if (!next_doubt)
            return NULL;
        last = next;
        last_doubt = next_doubt;
    }
    return &schema->features[last];
}

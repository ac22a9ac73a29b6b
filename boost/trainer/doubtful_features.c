#include "boost/trainer/doubtful_features.h"

#include "model/cut_table.h"

bool sg_has_many_levels(const sg_feature *feature)
{
    return feature->kind == SG_FEATURE_CATEGORY && sg_strictness_of_levels(feature->n_categories) >= 0.5;
}

/* The cuts between a numeric feature's bins, as the input has them. */
static size_t list_cuts(const sg_trainer *trainer, size_t index, double out[SG_MAX_CUTS])
{
    const sg_feature *feature = &trainer->model->schema->features[index];
    for (size_t i = 0; i < feature->n_cuts; i++)
        out[i] = feature->cuts[i].high;
    if (feature->n_cuts)
        return feature->n_cuts;
    float room[SG_MAX_CUTS];
    sg_feature_bins bins = trainer->bin_finder ? sg_bin_finder_bins(trainer->bin_finder, index,
                                                                    sg_trainer_n_training_rows(trainer), room)
                                               : trainer->setup.bins[index];
    size_t n_cuts = SG_MAX(bins.n_bins, 2) - 2;
    for (size_t i = 0; i < n_cuts; i++)
        out[i] = bins.cuts[i];
    return n_cuts;
}

/* Ids, whether counted or drawn, are whole numbers, spread evenly over a range at least about as wide as they
 * are many. Returns that range for each row, or 0 for any other feature. */
static double id_spacing(const sg_trainer *trainer, size_t index)
{
    if (trainer->model->schema->features[index].kind != SG_FEATURE_NUMBER)
        return 0;
    double cuts[SG_MAX_CUTS];
    size_t n_cuts = list_cuts(trainer, index, cuts);
    uint64_t n_rows = trainer->bin_finder ? sg_trainer_n_training_rows(trainer) : trainer->setup.n_rows;
    if (n_cuts < 16 || 4 * n_cuts < 3 * SG_MIN((uint64_t)trainer->model->params.max_bins, n_rows / 2))
        return 0;
    double range = cuts[n_cuts - 1] - cuts[0];
    bool is_id = range >= (double)n_rows / 4;
    for (size_t i = 0; i < n_cuts; i++) /* A cut is midway between two values, and bins have equal counts. */
        is_id &= 2 * cuts[i] == floor(2 * cuts[i]) &&
                 fabs((cuts[i] - cuts[0]) / range - (double)i / (double)(n_cuts - 1)) < 0.1;
    return is_id ? range / (double)n_rows : 0;
}

bool sg_numbers_rows(const sg_trainer *trainer, const sg_feature *feature)
{
    double spacing = id_spacing(trainer, (size_t)(feature - trainer->model->schema->features));
    return spacing > 0 && spacing <= 4;
}

/* A user who constrains a feature wants it used. */
static bool is_constrained(const sg_params *params, const char *name)
{
    for (size_t i = 0; i < params->monotone.count; i++)
        if (strncmp(params->monotone.items[i], name, strlen(name)) == 0 &&
            params->monotone.items[i][strlen(name)] == '=')
            return true;
    return false;
}

/* 0 if it is not in doubt, or if --leave-out could not name it. */
static size_t doubt_of(const sg_trainer *trainer, size_t index)
{
    const sg_feature *feature = &trainer->model->schema->features[index];
    if (!*feature->name || strchr(feature->name, ','))
        return 0;
    if (sg_has_many_levels(feature))
        return feature->n_categories;
    return id_spacing(trainer, index) > 0 && !is_constrained(&trainer->model->params, feature->name)
               ? SIZE_MAX
               : 0;
}

bool sg_mark_ids(const sg_trainer *trainer, bool *marks)
{
    size_t n_marked = 0;
    for (size_t index = 0; index < trainer->model->schema->n_features && n_marked < SG_MOST_DOUBTFUL; index++)
        if (doubt_of(trainer, index) == SIZE_MAX) {
            marks[index] = true;
            n_marked++;
        }
    return n_marked;
}

const sg_feature *sg_doubtful_feature(const sg_trainer *trainer, size_t place)
{
    const sg_schema *schema = trainer->model->schema;
    size_t last = 0, last_doubt = 0, n_usable = 0;
    for (size_t index = 0; index < schema->n_features; index++)
        n_usable += trainer->setup.bins[index].n_uncommon > 0;
    if (place + 1 >= n_usable) /* One must be left. */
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

/* From a feature's sums by category and fold to its order, cuts and bins. */
#include "boost/labels/label_means.h"

#include <stdlib.h>

#include "model/cut_table.h"

typedef struct {
    double mean, weight;
    uint16_t code;
} category;

typedef struct {
    const sg_mean_sums *of;
    size_t n_categories, n_targets;
    double smoothing;
    double overall[SG_MAX_MEAN_TARGETS];   /* Each target's mean. */
    double direction[SG_MAX_MEAN_TARGETS]; /* Turns the targets into one number. */
} ordering;

typedef struct {
    double weight, excess[SG_MAX_MEAN_TARGETS]; /* The latter over the overall mean. */
} category_sums;

static const uint64_t *cell_of(const ordering *in, size_t code, size_t fold)
{
    return in->of->sums + (code * SG_MEAN_FOLDS + fold) * (1 + in->n_targets);
}

/* Over all folds but one, which may be SG_MEAN_FOLDS for none. */
static category_sums sum_folds(const ordering *in, size_t code, size_t left_out)
{
    uint64_t sums[1 + SG_MAX_MEAN_TARGETS] = {0};
    for (size_t fold = 0; fold < SG_MEAN_FOLDS; fold++)
        for (size_t i = 0; fold != left_out && i <= in->n_targets; i++)
            sums[i] += cell_of(in, code, fold)[i];
    category_sums out = {(double)sums[0] * in->of->unit};
    for (size_t t = 0; t < in->n_targets; t++)
        out.excess[t] = (double)sums[1 + t] * in->of->unit - in->overall[t] * out.weight;
    return out;
}

static double mean_of(const ordering *in, const category_sums *sums)
{
    double excess = 0;
    for (size_t t = 0; t < in->n_targets; t++)
        excess += in->direction[t] * sums->excess[t];
    return sums->weight > 0 ? excess / (sums->weight + in->smoothing) : 0;
}

/* Returns the weight of all categories. */
static double find_overall_means(ordering *in)
{
    category_sums all = {0};
    for (size_t code = 0; code < in->n_categories; code++) {
        category_sums own = sum_folds(in, code, SG_MEAN_FOLDS);
        all.weight += own.weight;
        for (size_t t = 0; t < in->n_targets; t++)
            all.excess[t] += own.excess[t];
    }
    for (size_t t = 0; t < in->n_targets && all.weight > 0; t++)
        in->overall[t] = all.excess[t] / all.weight;
    return all.weight;
}

/* The first principal component of the categories' means, by power iteration. */
static void find_direction(ordering *in)
{
    enum { N_ITERATIONS = 64 };
    double scatter[SG_MAX_MEAN_TARGETS][SG_MAX_MEAN_TARGETS] = {{0}};
    size_t n = in->n_targets, widest = 0;
    for (size_t code = 0; code < in->n_categories; code++) {
        category_sums own = sum_folds(in, code, SG_MEAN_FOLDS);
        for (size_t i = 0; own.weight > 0 && i < n * n; i++)
            scatter[i / n][i % n] += own.excess[i / n] * own.excess[i % n] / (own.weight + in->smoothing);
    }
    for (size_t t = 1; t < n; t++)
        widest = scatter[t][t] > scatter[widest][widest] ? t : widest;
    in->direction[widest] = 1;
    for (int iteration = 0; iteration < N_ITERATIONS; iteration++) {
        double next[SG_MAX_MEAN_TARGETS] = {0}, largest = 0;
        for (size_t i = 0; i < n * n; i++)
            next[i / n] += scatter[i / n][i % n] * in->direction[i % n];
        for (size_t t = 0; t < n; t++)
            largest = fmax(largest, fabs(next[t]));
        for (size_t t = 0; t < n && largest > 0; t++)
            in->direction[t] = next[t] / largest;
    }
}

/* Equal rows share a fold. So in a table of few distinct rows, the other folds know little of a row's
 * category, where a split by set would learn from all its rows. */
static bool has_lumpy_folds(const ordering *in, double least_weight, double total_weight)
{
    const double most_share = 0.4; /* Of a category's weight, in a row's own fold. Two folds give a half. */
    double in_own_fold = 0;
    for (size_t code = 0; code < in->n_categories; code++) {
        double weight = sum_folds(in, code, SG_MEAN_FOLDS).weight;
        for (size_t fold = 0; weight > 0 && weight >= least_weight && fold < SG_MEAN_FOLDS; fold++) {
            double own = (double)*cell_of(in, code, fold) * in->of->unit;
            in_own_fold += own * own / weight;
        }
    }
    return in_own_fold > most_share * total_weight;
}

static int compare_categories(const void *first, const void *second)
{
    const category *a = first, *b = second;
    return a->mean != b->mean ? SG_COMPARE(a->mean, b->mean) : SG_COMPARE(a->code, b->code);
}

typedef struct {
    size_t count;
    uint16_t places[SG_MAX_CUTS]; /* Of the first category above each. */
    double means[SG_MAX_CUTS];
} mean_cuts;

/* Into bins of about equal weight. */
static void cut_order(const category *order, size_t n, double total_weight, size_t n_bins, mean_cuts *cuts)
{
    double passed = 0, n_filled = 0;
    for (size_t i = 1; i < n && cuts->count + 1 < n_bins; i++) {
        passed += order[i - 1].weight;
        double n_due = floor(passed / total_weight * (double)n_bins);
        double middle = (order[i - 1].mean + order[i].mean) / 2;
        if (n_due > n_filled && middle > order[i - 1].mean) {
            cuts->places[cuts->count] = (uint16_t)i;
            cuts->means[cuts->count++] = middle;
            n_filled = n_due;
        }
    }
}

static uint8_t bin_of(const mean_cuts *cuts, double mean)
{
    size_t low = 0;
    for (size_t high = cuts->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (cuts->means[middle] <= mean)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint8_t)(low + 1);
}

/* The feature, its cuts, the codes in order, and each code's bin in each fold and in none. */
sg_status sg_label_means_write(const sg_model *model, const sg_mean_sums *sums, sg_buf *out, sg_error *err)
{
    const sg_params *params = &model->params;
    ordering in = {sums, model->schema->features[sums->feature].n_categories,
                   sg_mean_cell_sums(&model->objective) - 1, params->category_smoothing};
    double total_weight = find_overall_means(&in);
    if (!(total_weight > 0) ||
        has_lumpy_folds(&in, (double)params->min_category_rows * sums->row_weight, total_weight))
        return SG_OK;
    find_direction(&in);
    category *order = calloc(in.n_categories, sizeof *order);
    SG_TRY(sg_memory_status(order, err));
    for (size_t code = 0; code < in.n_categories; code++) {
        category_sums own = sum_folds(&in, code, SG_MEAN_FOLDS);
        order[code] = (category){mean_of(&in, &own), own.weight, (uint16_t)code};
    }
    qsort(order, in.n_categories, sizeof *order, compare_categories);
    mean_cuts cuts = {0};
    cut_order(order, in.n_categories, total_weight, SG_MIN((size_t)params->max_bins, SG_MAX_CUTS + 1), &cuts);
    sg_buf_uint(out, sums->feature);
    sg_buf_uint(out, cuts.count);
    for (size_t i = 0; i < cuts.count; i++)
        sg_buf_uint(out, cuts.places[i]);
    for (size_t i = 0; i < in.n_categories; i++)
        sg_buf_uint(out, order[i].code);
    free(order);
    for (size_t code = 0; code < in.n_categories; code++) {
        uint8_t bins[SG_MEAN_FOLDS + 1];
        for (size_t fold = 0; fold <= SG_MEAN_FOLDS; fold++) {
            category_sums others = sum_folds(&in, code, fold);
            /* A category that the other folds lack is missing, as one is that training never saw. */
            bins[fold] =
                others.weight > 0 || fold == SG_MEAN_FOLDS ? bin_of(&cuts, mean_of(&in, &others)) : 0;
        }
        sg_buf_put(out, bins, sizeof bins);
    }
    return sg_buf_status(out, err);
}

void sg_label_means_read(sg_cursor *in, sg_schema *schema, uint64_t n_rows, sg_feature_bins *bins,
                         sg_pool *pool)
{
    while (in->left) {
        size_t index = sg_cursor_below(in, schema->n_features), n_cuts = sg_cursor_below(in, SG_MAX_CUTS + 1);
        sg_feature *feature = &schema->features[index];
        size_t n = feature->n_categories, n_bytes = n * (SG_MEAN_FOLDS + 1);
        sg_feature_bins own = {false, true, (uint32_t)n_cuts + 2, 0, n_rows};
        SG_POOL_NEW(pool, own.cuts, n_cuts);
        SG_POOL_NEW(pool, own.mean_order, n);
        SG_POOL_NEW(pool, own.mean_bins, n_bytes);
        if (pool->failed)
            return;
        bool is_valid = feature->kind == SG_FEATURE_CATEGORY;
        for (size_t i = 0; i < n_cuts; i++) {
            own.cuts[i] = (float)sg_cursor_below(in, n) - 0.5F;
            is_valid &= !i || own.cuts[i] > own.cuts[i - 1];
        }
        for (size_t i = 0; i < n; i++)
            own.mean_order[i] = (uint16_t)sg_cursor_below(in, n);
        sg_cursor_get(in, own.mean_bins, n_bytes);
        for (size_t i = 0; i < n_bytes; i++)
            is_valid &= own.mean_bins[i] < own.n_bins;
        if (!is_valid || in->failed) {
            sg_cursor_fail(in);
            return;
        }
        bins[index] = own;
        feature->by_label = true;
    }
}

sg_status sg_label_means_reorder(const sg_feature_bins *bins, sg_schema *schema, sg_error *err)
{
    bool has_changed = false;
    for (size_t f = 0; f < schema->n_features; f++) {
        if (!bins[f].mean_order)
            continue;
        sg_feature *feature = &schema->features[f];
        const char **texts = sg_pool_alloc(&schema->pool, feature->n_categories, sizeof *texts);
        SG_TRY(sg_memory_status((void *)texts, err));
        for (size_t i = 0; i < feature->n_categories; i++)
            texts[i] = feature->categories[bins[f].mean_order[i]];
        feature->categories = texts;
        has_changed = true;
    }
    return has_changed ? sg_schema_index(schema, err) : SG_OK;
}

/* Writes and reads the training set-up, and derives the layout and the quanta from it. */
#include "boost/training_setup.h"

#include "boost/gradient_sizes.h"
#include "boost/labels/label_means.h"
#include "boost/splits/summaries.h"
#include "model/binary_form.h"
#include "model/cut_table.h"

enum { BATCH_BYTES = 64 << 20, MAX_BATCH_NODES = 1024 };
/* Beside sending so much, a round trip takes no time. */
enum { PARTIAL_BYTES = 12 << 20, MAX_SUMMARIZED_NODES = 4096 };

sg_status sg_leaf_shape_of(const sg_model *model, sg_leaf_shape *shape, sg_error *err)
{
    const sg_params *params = &model->params;
    const sg_objective *objective = &model->objective;
    bool scalar = strcmp(params->leaves, "scalar") == 0, full = strcmp(params->leaves, "full") == 0;
    if (!scalar && !full && strcmp(params->leaves, "diagonal") != 0)
        return sg_fail(err, SG_EUSAGE, "--leaves is scalar, diagonal or full, not '%s'", params->leaves);
    *shape = (sg_leaf_shape){scalar ? 1 : objective->n_outputs};
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        shape->full |= full && part->head->cross_hessians; /* The others' hessians are diagonal anyway. */
        if (params->monotone.count && part->head->leaf_quantile)
            return sg_fail(
                err, SG_EUSAGE,
                "--monotone does not go with the head %s, whose leaves are refitted; try --head huber",
                part->head->name);
    }
    if (shape->n_outputs > 1 && params->monotone.count)
        return sg_fail(err, SG_EUSAGE, "--monotone needs --leaves scalar");
    if (shape->full && (params->l1 > 0 || params->max_step > 0 || shape->n_outputs > SG_MAX_FULL_OUTPUTS))
        return sg_fail(
            err, SG_EUSAGE,
            "--leaves full takes up to %d outputs, and neither --l1 nor --max-step; try --leaves diagonal",
            SG_MAX_FULL_OUTPUTS);
    return SG_OK;
}

typedef struct {
    const sg_bin_finder *finder;
    uint64_t n_counted;
} found_bins;

static sg_status write_bins(void *context, size_t feature, sg_buf *out, sg_error *err)
{
    (void)err;
    const found_bins *found = context;
    float cuts[SG_MAX_CUTS];
    sg_feature_bins bins = sg_bin_finder_bins(found->finder, feature, found->n_counted, cuts);
    sg_buf_uint(out, bins.n_uncommon);
    if (bins.is_category)
        return SG_OK;
    sg_buf_uint(out, bins.has_missing);
    sg_buf_uint(out, bins.n_bins - 2);
    sg_buf_uint(out, bins.common_bin);
    sg_buf_put(out, cuts, (bins.n_bins - 2) * sizeof *cuts);
    return SG_OK;
}

void sg_setup_write(const sg_setup *setup, const sg_bin_finder *finder, uint64_t n_counted, sg_buf *out)
{
    const sg_model *model = setup->model;
    const sg_objective *objective = &model->objective;
    sg_buf_uint(out, setup->n_rows);
    sg_objective_write_bases(objective, out);
    sg_buf_uint(out, setup->first_round);
    for (size_t c = 0; objective->class_weights && c < model->schema->n_classes; c++)
        sg_buf_double(out, objective->class_weights[c]);
    out->failed |=
        sg_bin_finder_visit(finder, write_bins, &(found_bins){finder, n_counted}, out, NULL) != SG_OK;
    if (model->params.label_means)
        sg_buf_sized(out, setup->label_means);
    sg_buf_uint(out, setup->shape.n_lower_limbs);
    sg_objective_write_scales(objective, out);
    if (model->params.tune || model->params.folds)
        sg_write_json(sg_folds_to_json(&setup->folds, model), out);
}

/* Stores the cuts at *cuts, and moves that past them. */
static sg_feature_bins read_bins(sg_cursor *in, const sg_feature *feature, uint64_t n_rows, float **cuts)
{
    uint64_t n_uncommon = sg_cursor_below(in, n_rows + 1);
    if (feature->by_label) /* From a model that is continued, where its order may hold these rows' labels. */
        n_uncommon = 0;
    if (feature->kind == SG_FEATURE_CATEGORY)
        return (sg_feature_bins){true, true, (uint32_t)feature->n_categories + 1, 0, n_uncommon ? n_rows : 0};
    sg_feature_bins bins = {.has_missing = sg_cursor_below(in, 2), .n_uncommon = n_uncommon, .cuts = *cuts};
    size_t n_cuts = sg_cursor_below(in, SG_MIN(SG_MAX_CUTS, in->left / sizeof **cuts) + 1);
    bins.n_bins = (uint32_t)n_cuts + 2;
    bins.common_bin = sg_cursor_below(in, bins.n_bins);
    sg_cursor_get(in, bins.cuts, n_cuts * sizeof **cuts);
    *cuts += n_cuts;
    for (size_t i = 0; i < n_cuts; i++)
        if (!isfinite(bins.cuts[i]) || (i && bins.cuts[i] <= bins.cuts[i - 1]))
            sg_cursor_fail(in);
    return bins;
}

sg_status sg_setup_read(sg_setup *setup, sg_model *model, sg_bytes written, sg_error *err)
{
    sg_objective *objective = &model->objective;
    const sg_schema *schema = model->schema;
    sg_cursor in = sg_cursor_of(written);
    *setup = (sg_setup){model, sg_cursor_below(&in, SG_MAX_ROWS)};
    SG_TRY(sg_leaf_shape_of(model, &setup->shape, err));
    setup->trees_per_round = objective->n_outputs / setup->shape.n_outputs;
    setup->n_gradients = setup->trees_per_round * sg_shape_n_planes(setup->shape);
    sg_objective_read_bases(objective, &in);
    setup->first_round = sg_cursor_uint(&in);
    for (size_t c = 0; objective->class_weights && c < schema->n_classes; c++)
        objective->class_weights[c] = sg_cursor_double(&in);
    float *cuts = sg_pool_alloc(&setup->pool, written.size, 1);
    if (!SG_POOL_NEW(&setup->pool, setup->bins, schema->n_features) || !cuts)
        return sg_fail_memory(err);
    for (size_t f = 0; f < schema->n_features; f++)
        setup->bins[f] = read_bins(&in, &schema->features[f], setup->n_rows, &cuts);
    sg_cursor means = sg_cursor_of(model->params.label_means ? sg_cursor_sized(&in) : (sg_bytes){0});
    sg_label_means_read(&means, model->schema, setup->n_rows, setup->bins, &setup->pool);
    SG_TRY(setup->pool.failed ? sg_fail_memory(err) : sg_cursor_finish(&means, "training set-up", err));
    if (in.left) { /* The stored set-ups of algorithm 2 end here. */
        setup->shape.n_lower_limbs = sg_cursor_below(&in, SG_MAX_LIMBS);
        sg_objective_read_scales(objective, &in);
    }
    if (model->params.tune || model->params.folds) {
        json_auto_t *folds = NULL;
        SG_TRY(sg_read_json(&in, &folds, err));
        SG_TRY(sg_folds_from_json(&setup->folds, model, folds, err));
    }
    SG_TRY(sg_cursor_finish(&in, "training set-up", err));
    setup->n_planes = sg_shape_n_sums(setup->shape);
    if (!sg_layout_init(&setup->layout, setup->bins, schema->n_features, setup->n_rows,
                        !sg_can_summarize(setup->shape, model->params.l2), &setup->pool))
        return sg_fail_memory(err);
    if (!setup->layout.n_slots)
        return sg_fail(err, SG_EINVAL,
                       "nothing can be learned: every feature is the same in all rows, empty, or text that "
                       "hardly ever repeats");
    setup->histogram_bytes = setup->n_planes * setup->layout.n_slots * sizeof(sg_pair);
    setup->max_batch_nodes = SG_MAX(2, SG_MIN(BATCH_BYTES / setup->histogram_bytes, MAX_BATCH_NODES));
    setup->summary_bytes = sg_summaries_bytes(&setup->layout, setup->shape);
    setup->max_summarized_nodes =
        SG_MAX(setup->max_batch_nodes, SG_MIN(PARTIAL_BYTES / setup->summary_bytes, MAX_SUMMARIZED_NODES));
    return SG_OK;
}

void sg_setup_release(sg_setup *setup)
{
    sg_folds_release(&setup->folds);
    sg_pool_release(&setup->pool);
    *setup = (sg_setup){0};
}

sg_status sg_setup_quanta(const sg_setup *setup, const sg_gradient *largest, sg_pair *quanta, sg_error *err)
{
    size_t n_top = sg_shape_n_planes(setup->shape);
    const sg_params *params = &setup->model->params;
    float weight = sg_samples_by_gradient(params) ? sg_most_sample_weight(params) : 1;
    for (size_t plane = 0; plane < n_top; plane++) {
        sg_gradient most = {largest[plane].g * weight, largest[plane].h * weight};
        if (!isfinite(most.g) || !isfinite(most.h))
            return sg_fail(
                err, SG_ERANGE,
                "the gradients have overflowed; lower --learning-rate, raise --l2, or scale the label "
                "and the weights down");
        quanta[plane] = (sg_pair){sg_quantum(most.g, setup->n_rows), sg_quantum(most.h, setup->n_rows)};
    }
    /* A limb's terms are at most half of the quantum above. */
    double finer = sg_quantum(0.5F, setup->n_rows);
    for (size_t plane = n_top; plane < setup->n_planes; plane++)
        quanta[plane] = (sg_pair){quanta[plane - n_top].g * finer, quanta[plane - n_top].h * finer};
    return SG_OK;
}

#include "boost/training_setup.h"

#include "boost/kernels/binning.h"

enum { BATCH_BYTES = 64 << 20, MAX_BATCH_NODES = 1024 };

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

void sg_plan_write(const sg_plan *plan, const sg_census *census, uint64_t n_counted, sg_buf *out)
{
    const sg_model *model = plan->model;
    const sg_objective *objective = &model->objective;
    sg_buf_uint(out, plan->n_rows);
    sg_objective_write_bases(objective, out);
    sg_buf_uint(out, plan->first_round);
    for (size_t c = 0; objective->class_weights && c < model->schema->n_classes; c++)
        sg_buf_double(out, objective->class_weights[c]);
    for (size_t f = 0; f < model->schema->n_features; f++) {
        float cuts[SG_MAX_CUTS];
        sg_feature_bins bins = sg_census_bins(census, f, n_counted, cuts);
        sg_buf_uint(out, bins.n_uncommon);
        if (bins.is_category)
            continue;
        sg_buf_uint(out, bins.has_missing);
        sg_buf_uint(out, bins.n_bins - 2);
        sg_buf_uint(out, bins.common_bin);
        sg_buf_put(out, cuts, (bins.n_bins - 2) * sizeof *cuts);
    }
    sg_buf_uint(out, plan->shape.n_lower_limbs);
    sg_objective_write_scales(objective, out);
}

/* Takes the cuts' room from *cuts. */
static sg_feature_bins read_bins(sg_cursor *in, const sg_feature *feature, uint64_t n_rows, float **cuts)
{
    uint64_t n_uncommon = sg_cursor_below(in, n_rows + 1);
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

sg_status sg_plan_read(sg_plan *plan, sg_model *model, sg_bytes written, sg_error *err)
{
    sg_objective *objective = &model->objective;
    const sg_schema *schema = model->schema;
    sg_cursor in = sg_cursor_of(written);
    *plan = (sg_plan){model, sg_cursor_below(&in, SG_MAX_ROWS)};
    SG_TRY(sg_leaf_shape_of(model, &plan->shape, err));
    plan->trees_per_round = objective->n_outputs / plan->shape.n_outputs;
    plan->n_gradients = plan->trees_per_round * sg_shape_n_planes(plan->shape);
    sg_objective_read_bases(objective, &in);
    plan->first_round = sg_cursor_uint(&in);
    for (size_t c = 0; objective->class_weights && c < schema->n_classes; c++)
        objective->class_weights[c] = sg_cursor_double(&in);
    float *cuts = sg_pool_alloc(&plan->pool, written.size, 1);
    if (!SG_POOL_NEW(&plan->pool, plan->bins, schema->n_features) || !cuts)
        return sg_fail_memory(err);
    for (size_t f = 0; f < schema->n_features; f++)
        plan->bins[f] = read_bins(&in, &schema->features[f], plan->n_rows, &cuts);
    if (in.left) { /* The stored plans of algorithm 2 end here. */
        plan->shape.n_lower_limbs = sg_cursor_below(&in, SG_MAX_LIMBS);
        sg_objective_read_scales(objective, &in);
    }
    SG_TRY(sg_cursor_finish(&in, "training plan", err));
    plan->n_planes = sg_shape_n_sums(plan->shape);
    if (!sg_layout_init(&plan->layout, plan->bins, schema->n_features, plan->n_rows, plan->n_planes > 1,
                        &plan->pool))
        return sg_fail_memory(err);
    if (!plan->layout.n_slots)
        return sg_fail(err, SG_EINVAL,
                       "nothing can be learned: every feature is the same in all rows, empty, or text that "
                       "hardly ever repeats");
    plan->histogram_bytes = plan->n_planes * plan->layout.n_slots * sizeof(sg_pair);
    plan->max_batch_nodes = SG_MAX(2, SG_MIN(BATCH_BYTES / plan->histogram_bytes, MAX_BATCH_NODES));
    return SG_OK;
}

void sg_plan_release(sg_plan *plan)
{
    sg_pool_release(&plan->pool);
    *plan = (sg_plan){0};
}

sg_status sg_plan_quanta(const sg_plan *plan, const sg_gradient *largest, sg_pair *quanta, sg_error *err)
{
    size_t n_top = sg_shape_n_planes(plan->shape);
    for (size_t plane = 0; plane < n_top; plane++) {
        if (!isfinite(largest[plane].g) || !isfinite(largest[plane].h))
            return sg_fail(
                err, SG_ERANGE,
                "the gradients have overflowed; lower --learning-rate, raise --l2, or scale the label "
                "and the weights down");
        quanta[plane] =
            (sg_pair){sg_quantum(largest[plane].g, plan->n_rows), sg_quantum(largest[plane].h, plan->n_rows)};
    }
    /* A limb's terms are at most half of the quantum above. */
    double finer = sg_quantum(0.5F, plan->n_rows);
    for (size_t plane = n_top; plane < plan->n_planes; plane++)
        quanta[plane] = (sg_pair){quanta[plane - n_top].g * finer, quanta[plane - n_top].h * finer};
    return SG_OK;
}

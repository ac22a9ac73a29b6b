/* The steps that find the bins. */
#include <statgrove/inspect.h>

#include <stdlib.h>

#include "boost/trainer/state.h"
#include "model/recode.h"

sg_status sg_merge_find_bins(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_bin_finder_merge(trainer->bin_finder, partial, err);
}

static sg_status rewrite_definition(sg_trainer *trainer, sg_error *err)
{
    trainer->definition.size = 0;
    sg_model_write_definition(trainer->model, &trainer->definition);
    return sg_buf_status(&trainer->definition, err);
}

static sg_status note_sparse_nan(sg_trainer *trainer, uint64_t n_counted, sg_error *err)
{
    sg_schema *schema = trainer->model->schema;
    for (size_t i = 0; schema->sparse == SG_SPARSE && i < schema->n_features; i++) {
        if (schema->features[i].kind != SG_FEATURE_CATEGORY &&
            sg_bin_finder_n_present(trainer->bin_finder, i) < n_counted) {
            schema->sparse = SG_SPARSE_WITH_NAN;
            return rewrite_definition(trainer, err);
        }
    }
    return SG_OK;
}

static sg_status finish_setup(sg_trainer *trainer, sg_error *err)
{
    uint64_t n_rows = sg_trainer_n_training_rows(trainer);
    double n_weightless = sg_clamp(sg_trainer_label_sum(trainer, SG_SUM_WEIGHTLESS_ROWS), 0, (double)n_rows);
    sg_setup draft = {trainer->model, n_rows, trainer->base ? sg_model_n_rounds(trainer->base) : 0,
                      .shape.n_lower_limbs = sg_trainer_choose_precision(trainer, n_rows)};
    uint64_t n_counted = n_rows - (uint64_t)n_weightless;
    SG_TRY(note_sparse_nan(trainer, n_counted, err));
    sg_buf setup = {0};
    sg_setup_write(&draft, trainer->bin_finder, n_counted, &setup);
    sg_bin_finder_free(trainer->bin_finder);
    trainer->bin_finder = NULL;
    sg_status rc = setup.failed ? sg_fail_memory(err) : sg_record_setup(trainer, sg_buf_bytes(&setup), err);
    sg_buf_release(&setup);
    return rc == SG_OK ? sg_ask_sync(trainer, err) : rc;
}

sg_status sg_after_find_bins(sg_trainer *trainer, sg_error *err)
{
    bool done;
    SG_TRY(sg_bin_finder_request_counts(trainer->bin_finder, sg_trainer_ask(trainer, SG_STEP_FIND_BINS),
                                        &done, err));
    if (!done)
        return SG_OK;
    if (!trainer->precision_flags)
        return finish_setup(trainer, err);
    sg_distinct_release(&trainer->distinct);
    for (size_t i = 0; i < trainer->model->schema->n_features; i++)
        sg_bin_finder_request_values(trainer->bin_finder, i, trainer->precision_flags[i], &trainer->distinct);
    sg_distinct_write_request(&trainer->distinct, sg_trainer_ask(trainer, SG_STEP_VALUES));
    return trainer->distinct.count && !trainer->distinct.failed ? SG_OK : sg_after_values(trainer, err);
}

sg_status sg_merge_values(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_distinct_merge_values(&trainer->distinct, partial);
    return SG_OK;
}

static int compare_cuts(const void *a, const void *b)
{
    const sg_amount *x = a, *y = b;
    return sg_amount_below(*y, *x) - sg_amount_below(*x, *y);
}

/* Gives the feature cuts if its values need them, or the old trees of a model that is continued do. */
static sg_status set_cuts(sg_trainer *trainer, size_t feature, sg_error *err)
{
    const sg_feature *old = trainer->base ? &trainer->base->schema->features[feature] : NULL;
    bool old_needs_cuts = old && (old->n_cuts || (old->offset != 0 && !old->unused));
    size_t n_samples;
    if (!sg_distinct_of(&trainer->distinct, feature, &n_samples) && !old_needs_cuts)
        return SG_OK;
    sg_exact_cuts found;
    SG_TRY(sg_bin_finder_exact_cuts(trainer->bin_finder, feature, &trainer->distinct, trainer->omits_zeros,
                                    &found, err));
    if (!found.are_needed && !old_needs_cuts)
        return SG_OK;
    sg_buf all = {0};
    sg_buf_put(&all, found.items, found.count * sizeof *found.items);
    if (old)
        sg_model_list_cuts(trainer->base, feature, &all);
    sg_amount *cuts = (sg_amount *)all.data;
    size_t n_listed = all.size / sizeof *cuts, n_cuts = 0;
    if (n_listed)
        qsort(cuts, n_listed, sizeof *cuts, compare_cuts);
    for (size_t i = 0; i < n_listed; i++)
        if (!n_cuts || sg_amount_below(cuts[n_cuts - 1], cuts[i]))
            cuts[n_cuts++] = cuts[i];
    sg_status rc = all.failed ? sg_fail_memory(err)
                              : sg_schema_set_cuts(trainer->model->schema, feature, cuts, n_cuts, err);
    sg_buf_release(&all);
    return rc;
}

/* If a feature has got cuts, the workers read their rows again as ranks, and the bin finder counts those. */
sg_status sg_after_values(sg_trainer *trainer, sg_error *err)
{
    const sg_schema *schema = trainer->model->schema;
    bool has_cuts = false;
    if (trainer->distinct.failed)
        return sg_fail_memory(err);
    for (size_t i = 0; i < schema->n_features; i++) {
        SG_TRY(set_cuts(trainer, i, err));
        has_cuts |= schema->features[i].n_cuts > 0;
    }
    sg_distinct_release(&trainer->distinct);
    trainer->precision_flags = NULL;
    if (!has_cuts)
        return finish_setup(trainer, err);
    SG_TRY(rewrite_definition(trainer, err));
    return sg_ask_load(trainer, err);
}

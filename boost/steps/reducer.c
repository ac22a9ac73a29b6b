/* What a reducer does in each step that has one. For SUMMARIZE it searches its nodes, and the result is their
 * best splits. For the other steps it only merges, and the result is a partial again. */
#include "boost/steps/reducer.h"

#include <stdlib.h>

#include "boost/steps/steps.h"

struct sg_reducer {
    sg_engine *engine;
    const struct step_reducer *step;
    /* Each step uses its own of these. */
    sg_profile *profile;
    sg_bin_finder *bin_finder;
    sg_distinct distinct;
    sg_group_limits limits;
    sg_gradient *largest;
    sg_gradient_sizes *sizes;
    sg_evaluation *evaluations[SG_MAX_SETS];
    sg_summary_search *search;
    bool has_asked_for_bins;
};

typedef struct step_reducer {
    sg_status (*cut)(sg_engine *engine, sg_cursor *partial, sg_buf *parts, size_t n_parts, sg_error *err);
    /* `request` is past its header. */
    sg_status (*open)(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts, sg_error *err);
    sg_status (*merge)(sg_reducer *self, sg_cursor *in, sg_error *err);
    sg_status (*write)(sg_reducer *self, sg_buf *out, sg_error *err);
} step_reducer;

/* PROFILE and TEXTS. */

static sg_status open_profile(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts,
                              sg_error *err)
{
    (void)request, (void)part, (void)n_parts;
    return sg_profile_new(&self->profile, err);
}

static sg_status merge_profile(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    return sg_profile_merge(self->profile, sg_cursor_take(in, in->left), err);
}

static sg_status write_profile(sg_reducer *self, sg_buf *out, sg_error *err)
{
    sg_profile_write(self->profile, out);
    return sg_buf_status(out, err);
}

static sg_status merge_texts(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    return sg_profile_merge_texts(self->profile, sg_cursor_take(in, in->left), err);
}

static sg_status write_texts(sg_reducer *self, sg_buf *out, sg_error *err)
{
    sg_profile_write_texts(self->profile, out);
    return sg_buf_status(out, err);
}

/* FIND_BINS, by feature. */

static sg_status cut_counts(sg_engine *engine, sg_cursor *partial, sg_buf *parts, size_t n_parts,
                            sg_error *err)
{
    (void)engine;
    sg_counts_cut(partial, parts, n_parts);
    return sg_cursor_finish(partial, "counts", err);
}

static sg_status open_counts(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts, sg_error *err)
{
    (void)request, (void)part, (void)n_parts;
    const sg_model *model = self->engine->model;
    return sg_bin_finder_new(model->schema, (size_t)model->params.max_bins, &self->bin_finder, err);
}

static sg_status merge_counts(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    return sg_bin_finder_merge(self->bin_finder, in, err);
}

static sg_status write_counts(sg_reducer *self, sg_buf *out, sg_error *err)
{
    sg_bin_finder_write_counts(self->bin_finder, out);
    return sg_buf_status(out, err);
}

/* EXACT_VALUES. */

static sg_status open_values(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts, sg_error *err)
{
    (void)part, (void)n_parts;
    sg_distinct_read_request(&self->distinct, self->engine->model->schema->n_features, request);
    return self->distinct.failed ? sg_fail_memory(err) : SG_OK;
}

static sg_status merge_values(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    sg_distinct_merge_values(&self->distinct, in);
    return self->distinct.failed ? sg_fail_memory(err) : SG_OK;
}

static sg_status write_values(sg_reducer *self, sg_buf *out, sg_error *err)
{
    sg_distinct_write_values(&self->distinct, out);
    return sg_buf_status(out, err);
}

/* SYNC and FINISH: a round's report. */

static sg_status open_report(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts, sg_error *err)
{
    (void)request, (void)part, (void)n_parts;
    const sg_engine *engine = self->engine;
    self->limits = sg_greatest_group_limits(&engine->setup);
    if (!(self->largest = calloc(engine->setup.n_gradients, sizeof *self->largest)))
        return sg_fail_memory(err);
    if (sg_samples_by_gradient(&engine->model->params) && !(self->sizes = calloc(1, sizeof *self->sizes)))
        return sg_fail_memory(err);
    for (size_t set = 0; set < engine->n_sets; set++)
        SG_TRY(sg_evaluation_new(&engine->model->objective, engine->cpu, &self->evaluations[set], err));
    return SG_OK;
}

static sg_status merge_report(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    const sg_engine *engine = self->engine;
    return sg_report_merge(
        (sg_report){self->largest, engine->setup.n_gradients, self->evaluations, engine->n_sets, self->sizes},
        in, err);
}

static sg_status write_report(sg_reducer *self, sg_buf *out, sg_error *err)
{
    sg_buf_put(out, self->largest, self->engine->setup.n_gradients * sizeof *self->largest);
    if (self->sizes)
        sg_gradient_sizes_write(self->sizes, out);
    for (size_t set = 0; set < self->engine->n_sets; set++) {
        if (!sg_evaluation_n_rows(self->evaluations[set]))
            continue;
        sg_buf_uint(out, set);
        SG_TRY(sg_evaluation_write(self->evaluations[set], out, err));
    }
    return sg_buf_status(out, err);
}

static sg_status merge_sync(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    sg_group_limits_merge(&self->limits, in);
    return merge_report(self, in, err);
}

static sg_status write_sync(sg_reducer *self, sg_buf *out, sg_error *err)
{
    sg_group_limits_write(self->limits, out);
    return write_report(self, out, err);
}

/* RESIDUALS, in the engine's own refit, whose weights have gone into its partial. */

static sg_status open_weights(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts,
                              sg_error *err)
{
    (void)request, (void)part, (void)n_parts, (void)err;
    sg_refit *refit = &self->engine->booster->refit;
    memset(refit->weights, 0, refit->n_leaves * sizeof *refit->weights);
    for (size_t i = 0; refit->pass == 0 && i < refit->n_leaves; i++)
        refit->leaves[i].n_rows = 0;
    return SG_OK;
}

static sg_status merge_weights(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    (void)err;
    sg_booster *booster = self->engine->booster;
    sg_refit_merge_weights(&booster->refit, booster->quanta, self->engine->cpu, in);
    return SG_OK;
}

static sg_status write_weights(sg_reducer *self, sg_buf *out, sg_error *err)
{
    const sg_booster *booster = self->engine->booster;
    sg_refit_write_weights(&booster->refit, booster->quanta, self->engine->cpu, out);
    return sg_buf_status(out, err);
}

/* SUMMARIZE, by node and section. */

static sg_status cut_summaries(sg_engine *engine, sg_cursor *partial, sg_buf *parts, size_t n_parts,
                               sg_error *err)
{
    sg_summary_scope scope = sg_booster_summary_scope(engine->booster);
    sg_cut_summaries(&scope, partial, parts, n_parts);
    return sg_cursor_finish(partial, "summaries", err);
}

static sg_status open_search(sg_reducer *self, sg_cursor *request, size_t part, size_t n_parts, sg_error *err)
{
    (void)request;
    sg_summary_scope scope = sg_booster_summary_scope(self->engine->booster);
    SG_TRY(sg_summary_search_new(scope.layout, scope.shape, scope.n_nodes, self->engine->team.n_threads,
                                 &self->search, err));
    sg_summary_search_start(self->search, scope, part, n_parts);
    return SG_OK;
}

static sg_status merge_search(sg_reducer *self, sg_cursor *in, sg_error *err)
{
    if (!self->has_asked_for_bins)
        return sg_summary_search_merge(self->search, in, err);
    sg_summary_search_merge_bins(self->search, in);
    return SG_OK;
}

static sg_status write_search(sg_reducer *self, sg_buf *out, sg_error *err)
{
    bool is_done;
    sg_buf_proto(out, sg_StepHeader_fields, &(sg_StepHeader){SG_STEP_FETCH_BINS});
    SG_TRY(sg_summary_search_request_bins(self->search, out, &is_done, err));
    self->has_asked_for_bins = !is_done;
    if (is_done) {
        out->size = 0;
        sg_summary_search_write_results(self->search, out);
    }
    return sg_buf_status(out, err);
}

/* The partials of the other steps are a few numbers for each shard or label. */
static const step_reducer reducers[SG_N_STEPS] = {
    [SG_STEP_PROFILE] = {NULL, open_profile, merge_profile, write_profile},
    [SG_STEP_TEXTS] = {NULL, open_profile, merge_texts, write_texts},
    [SG_STEP_FIND_BINS] = {cut_counts, open_counts, merge_counts, write_counts},
    [SG_STEP_EXACT_VALUES] = {NULL, open_values, merge_values, write_values},
    [SG_STEP_SYNC] = {NULL, open_report, merge_sync, write_sync},
    [SG_STEP_SUMMARIZE] = {cut_summaries, open_search, merge_search, write_search},
    [SG_STEP_RESIDUALS] = {NULL, open_weights, merge_weights, write_weights},
    [SG_STEP_FINISH] = {NULL, open_report, merge_report, write_report},
};

sg_step_reduction sg_reduction_of_step(const sg_trainer *trainer)
{
    /* Guesses, which hold until the first step of the kind has been measured. */
    enum { FEATURE_BYTES = 4 << 10, PARTIAL_BYTES = 64 << 10 };
    uint32_t kind = trainer->step;
    if (!reducers[kind].open || (kind == SG_STEP_FINISH && sg_trainer_tree_in_round(trainer)))
        return (sg_step_reduction){SG_REDUCE_NOWHERE};
    if (kind == SG_STEP_SUMMARIZE) {
        size_t n_sections = trainer->setup.layout.n_sections;
        return (sg_step_reduction){SG_REDUCE_BY_KEY, kind, trainer->group.n_nodes * n_sections,
                                   trainer->setup.summary_bytes / n_sections};
    }
    if (kind == SG_STEP_FIND_BINS)
        return (sg_step_reduction){SG_REDUCE_BY_KEY, kind, trainer->model->schema->n_features, FEATURE_BYTES};
    return (sg_step_reduction){SG_REDUCE_BY_WORKER, kind, 1, PARTIAL_BYTES};
}

static sg_status fail_step(sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "it was asked to reduce a step that cannot be reduced so");
}

static sg_status cut(sg_engine *engine, sg_bytes partial, sg_buf *parts, size_t n_parts, sg_error *err)
{
    sg_cursor in = sg_cursor_of(partial);
    const step_reducer *step = &reducers[engine->step.kind];
    return step->cut ? step->cut(engine, &in, parts, n_parts, err) : fail_step(err);
}

static void free_reducer(sg_reducer *self)
{
    if (!self)
        return;
    sg_profile_free(self->profile);
    sg_bin_finder_free(self->bin_finder);
    sg_distinct_release(&self->distinct);
    free(self->largest);
    free(self->sizes);
    for (size_t set = 0; set < SG_MAX_SETS; set++)
        sg_evaluation_free(self->evaluations[set]);
    sg_summary_search_free(self->search);
    free(self);
}

static sg_status create(sg_engine *engine, sg_bytes request, size_t part, size_t n_parts, sg_reducer **out,
                        sg_error *err)
{
    const step_reducer *step = &reducers[engine->step.kind];
    *out = NULL;
    if (!step->open)
        return fail_step(err);
    sg_reducer *self = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (sg_reducer){engine, step};
    sg_cursor in = sg_cursor_of(request);
    sg_cursor_proto(&in, sg_StepHeader_fields, &(sg_StepHeader){0});
    sg_status rc = step->open(self, &in, part, n_parts, err);
    if (rc == SG_OK)
        *out = self;
    else
        free_reducer(self);
    return rc;
}

static sg_status merge(sg_reducer *self, sg_bytes input, sg_error *err)
{
    sg_cursor in = sg_cursor_of(input);
    SG_TRY(self->step->merge(self, &in, err));
    return sg_cursor_finish(&in, "partial", err);
}

static sg_status finish(sg_reducer *self, sg_buf *out, bool *is_result, sg_error *err)
{
    SG_TRY(self->step->write(self, out, err));
    *is_result = !self->has_asked_for_bins;
    return SG_OK;
}

const sg_reducer_calls sg_boost_reducer = {cut, create, free_reducer, merge, finish};

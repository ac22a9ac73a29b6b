/* The coordinator's side of a survey: keeping the answers, and putting the questions. */
#include <stdlib.h>

#include "boost/histograms/packing.h"
#include "boost/splits/distributed_state.h"

/* Waking a thread costs about as much as summing this many sections. */
enum { SECTIONS_A_THREAD = 256 };

sg_status sg_survey_new(const sg_survey_scope *scope, int n_threads, sg_survey **out, sg_error *err)
{
    const sg_layout *layout = scope->layout;
    sg_survey *survey = *out = calloc(1, sizeof *survey);
    if (!survey)
        return sg_fail_memory(err);
    *survey = (sg_survey){*scope, n_threads};
    sg_pool *pool = &survey->pool;
    survey->scope.drifts = SG_POOL_NEW(pool, survey->drifts, scope->n_nodes);
    survey->max_nodes = SG_POOL_NEW(pool, survey->nodes, scope->n_nodes) ? scope->n_nodes : 0;
    SG_POOL_NEW(pool, survey->findings, scope->n_nodes);
    SG_POOL_NEW(pool, survey->finding_sums, scope->n_nodes * 2 * scope->n_planes);
    SG_POOL_NEW(pool, survey->threads, (size_t)n_threads);
    for (int thread = 0; thread < n_threads && !pool->failed; thread++) {
        sg_survey_thread *own = &survey->threads[thread];
        SG_POOL_NEW(pool, own->slots, scope->n_planes * sg_layout_most_section_slots(layout));
        SG_POOL_NEW(pool, own->bounds, layout->n_cells * SG_LANES);
        SG_POOL_NEW(pool, own->highest, layout->n_sections * SG_LANES);
        own->search_scratch = sg_pool_alloc(pool, sg_search_scratch_bytes(layout, scope->n_planes), 1);
    }
    return pool->failed ? sg_fail_memory(err) : SG_OK;
}

void sg_survey_free(sg_survey *survey)
{
    if (!survey)
        return;
    for (size_t node = 0; node < survey->max_nodes; node++)
        free(survey->nodes[node].spans);
    sg_pool_release(&survey->pool);
    sg_buf_release(&survey->surveys);
    free(survey->places);
    free(survey->fetched);
    free(survey);
}

void sg_survey_start(sg_survey *survey, const sg_node_rules *rules, size_t n_nodes, sg_buf *request)
{
    size_t n_planes = survey->scope.n_planes;
    survey->rules = rules;
    survey->scope.n_nodes = n_nodes;
    survey->n_surveys = survey->surveys.size = survey->n_heads = 0;
    for (size_t node = 0; node < n_nodes; node++) {
        survey->findings[node] =
            (sg_finding){.best.score = -INFINITY, .sums = survey->finding_sums + node * 2 * n_planes};
        survey->nodes[node].fetched_from = NAN;
        survey->nodes[node].n_spans = 0;
        survey->drifts[node] = rules[node].mean_gradient;
    }
    memset(survey->finding_sums, 0, n_nodes * 2 * n_planes * sizeof *survey->finding_sums);
    sg_buf_put(request, survey->drifts, n_nodes * sizeof *survey->drifts);
}

static void merge_total(sg_survey *survey, size_t node, sg_cursor *in)
{
    const sg_survey_scope *scope = &survey->scope;
    sg_finding *finding = &survey->findings[node];
    finding->n_rows += sg_cursor_uint(in);
    for (size_t plane = 0; plane < scope->n_planes; plane++)
        sg_unpack_add[scope->cpu](&finding->sums[plane], 1, scope->quanta[plane], in);
    sg_finding_set_total(finding, survey->rules[node].shape);
}

sg_status sg_survey_merge(sg_survey *survey, sg_cursor *in, sg_error *err)
{
    size_t n_sections = survey->scope.layout->n_sections, n = survey->scope.n_nodes * n_sections;
    sg_buf_put(&survey->surveys, in->at, in->left);
    if (survey->surveys.failed ||
        !SG_GROW(survey->places, survey->places_capacity, (survey->n_surveys + 1) * n))
        return sg_fail_memory(err);
    size_t *places = memset(survey->places + survey->n_surveys++ * n, 0, n * sizeof *places);
    for (size_t i = 0; i < n && !in->failed; i++) {
        size_t number = sg_cursor_below(in, n);
        if (number % n_sections == 0)
            merge_total(survey, number / n_sections, in);
        sg_section_size size;
        sg_cursor_get(in, &size, sizeof size);
        if (places[number])
            sg_cursor_fail(in);
        places[number] = survey->surveys.size - in->left;
        sg_cursor_take(in, size);
    }
    sg_unpack_finish(in);
    return SG_OK;
}

static void write_question(sg_survey *survey, sg_buf *question)
{
    size_t n_lanes = survey->scope.layout->n_sections * SG_LANES;
    survey->n_heads = survey->n_bins = 0;
    for (size_t index = 0, last_lane = 0; index < survey->scope.n_nodes; index++) {
        sg_surveyed_node *node = &survey->nodes[index];
        node->first_head = survey->n_heads;
        node->first_bin = survey->n_bins;
        for (size_t i = 0; i < node->n_spans; i++) {
            sg_bin_span span = node->spans[i];
            size_t lane = index * n_lanes + span.lane, n_following = span.end_bin - span.first_bin - 1U;
            sg_buf_uint(question, lane - last_lane);
            sg_buf_uint(question, span.first_bin);
            sg_buf_uint(question, n_following);
            last_lane = lane;
            survey->n_heads += 2;
            survey->n_bins += n_following;
        }
    }
}

sg_status sg_survey_ask(sg_survey *survey, sg_buf *question, bool *is_done, sg_error *err)
{
    size_t n_nodes = survey->scope.n_nodes,
           n_sections = survey->n_heads ? 0 : survey->n_surveys * n_nodes * survey->scope.layout->n_sections;
    sg_team team = {(int)SG_MIN(SG_MAX(n_sections / SECTIONS_A_THREAD, 1), (size_t)survey->n_threads)};
    SG_TRY(sg_parallel_for(team, n_nodes, sg_survey_search_node, survey, err));
    write_question(survey, question);
    *is_done = !survey->n_heads;
    size_t n_sums = survey->n_heads + survey->n_bins;
    if (!SG_GROW(survey->fetched, survey->fetched_capacity, n_sums + 1))
        return sg_fail_memory(err);
    memset(survey->fetched, 0, n_sums * sizeof *survey->fetched);
    return sg_buf_status(question, err);
}

void sg_survey_merge_bins(sg_survey *survey, sg_cursor *in)
{
    const sg_survey_scope *scope = &survey->scope;
    sg_unpack_add[scope->cpu](survey->fetched, survey->n_heads, *scope->quanta, in);
    sg_unpack_add[scope->cpu](survey->fetched + survey->n_heads, survey->n_bins, *scope->quanta, in);
    sg_unpack_finish(in);
}

const sg_finding *sg_survey_findings(const sg_survey *survey)
{
    return survey->findings;
}

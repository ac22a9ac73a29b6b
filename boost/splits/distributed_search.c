/* The coordinator's side of a summary: keeping the answers, and putting the requests. */
#include <stdlib.h>

#include "boost/histograms/packing.h"
#include "boost/splits/distributed_state.h"

/* Waking a thread costs about as much as summing this many sections. */
enum { SECTIONS_A_THREAD = 256 };

sg_status sg_summary_search_new(const sg_summary_scope *scope, int n_threads, sg_summary_search **out,
                                sg_error *err)
{
    const sg_layout *layout = scope->layout;
    sg_summary_search *self = *out = calloc(1, sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (sg_summary_search){*scope, n_threads};
    sg_pool *pool = &self->pool;
    self->scope.mean_gradients = SG_POOL_NEW(pool, self->mean_gradients, scope->n_nodes);
    self->max_nodes = SG_POOL_NEW(pool, self->nodes, scope->n_nodes) ? scope->n_nodes : 0;
    SG_POOL_NEW(pool, self->results, scope->n_nodes);
    SG_POOL_NEW(pool, self->result_sums, scope->n_nodes * 2 * scope->n_planes);
    SG_POOL_NEW(pool, self->threads, (size_t)n_threads);
    for (int thread = 0; thread < n_threads && !pool->failed; thread++) {
        sg_summary_search_thread *own = &self->threads[thread];
        SG_POOL_NEW(pool, own->slots, scope->n_planes * sg_layout_most_section_slots(layout));
        SG_POOL_NEW(pool, own->bounds, layout->n_cells * SG_LANES);
        SG_POOL_NEW(pool, own->highest, layout->n_sections * SG_LANES);
        own->search_scratch = sg_pool_alloc(pool, sg_search_scratch_bytes(layout, scope->n_planes), 1);
    }
    return pool->failed ? sg_fail_memory(err) : SG_OK;
}

void sg_summary_search_free(sg_summary_search *self)
{
    if (!self)
        return;
    for (size_t node = 0; node < self->max_nodes; node++)
        free(self->nodes[node].spans);
    sg_pool_release(&self->pool);
    sg_buf_release(&self->partials);
    free(self->places);
    free(self->fetched);
    free(self);
}

void sg_summary_search_start(sg_summary_search *self, const sg_node_rules *rules, size_t n_nodes,
                             sg_buf *request)
{
    size_t n_planes = self->scope.n_planes;
    self->rules = rules;
    self->scope.n_nodes = n_nodes;
    self->n_partials = self->partials.size = self->n_heads = 0;
    for (size_t node = 0; node < n_nodes; node++) {
        self->results[node] =
            (sg_search_result){.best.score = -INFINITY, .sums = self->result_sums + node * 2 * n_planes};
        self->nodes[node].fetched_from = NAN;
        self->nodes[node].n_spans = 0;
        self->mean_gradients[node] = rules[node].mean_gradient;
    }
    memset(self->result_sums, 0, n_nodes * 2 * n_planes * sizeof *self->result_sums);
    sg_buf_put(request, self->mean_gradients, n_nodes * sizeof *self->mean_gradients);
}

static void merge_total(sg_summary_search *self, size_t node, sg_cursor *in)
{
    const sg_summary_scope *scope = &self->scope;
    sg_search_result *result = &self->results[node];
    result->n_rows += sg_cursor_uint(in);
    for (size_t plane = 0; plane < scope->n_planes; plane++)
        sg_unpack_add[scope->cpu](&result->sums[plane], 1, scope->quanta[plane], in);
    sg_search_result_set_total(result, self->rules[node].shape);
}

sg_status sg_summary_search_merge(sg_summary_search *self, sg_cursor *in, sg_error *err)
{
    size_t n_sections = self->scope.layout->n_sections, n = self->scope.n_nodes * n_sections;
    sg_buf_put(&self->partials, in->at, in->left);
    if (self->partials.failed || !SG_GROW(self->places, self->places_capacity, (self->n_partials + 1) * n))
        return sg_fail_memory(err);
    size_t *places = memset(self->places + self->n_partials++ * n, 0, n * sizeof *places);
    for (size_t i = 0; i < n && !in->failed; i++) {
        size_t number = sg_cursor_below(in, n);
        if (number % n_sections == 0)
            merge_total(self, number / n_sections, in);
        sg_section_size size;
        sg_cursor_get(in, &size, sizeof size);
        if (places[number])
            sg_cursor_fail(in);
        places[number] = self->partials.size - in->left;
        sg_cursor_take(in, size);
    }
    sg_unpack_finish(in);
    return SG_OK;
}

static void write_request(sg_summary_search *self, sg_buf *request)
{
    size_t n_lanes = self->scope.layout->n_sections * SG_LANES;
    self->n_heads = self->n_bins = 0;
    for (size_t index = 0, last_lane = 0; index < self->scope.n_nodes; index++) {
        sg_summarized_node *node = &self->nodes[index];
        node->first_head = self->n_heads;
        node->first_bin = self->n_bins;
        for (size_t i = 0; i < node->n_spans; i++) {
            sg_bin_span span = node->spans[i];
            size_t lane = index * n_lanes + span.lane, n_following = span.end_bin - span.first_bin - 1U;
            sg_buf_uint(request, lane - last_lane);
            sg_buf_uint(request, span.first_bin);
            sg_buf_uint(request, n_following);
            last_lane = lane;
            self->n_heads += 2;
            self->n_bins += n_following;
        }
    }
}

sg_status sg_summary_search_request_bins(sg_summary_search *self, sg_buf *request, bool *is_done,
                                         sg_error *err)
{
    size_t n_nodes = self->scope.n_nodes,
           n_sections = self->n_heads ? 0 : self->n_partials * n_nodes * self->scope.layout->n_sections;
    sg_team team = {(int)SG_MIN(SG_MAX(n_sections / SECTIONS_A_THREAD, 1), (size_t)self->n_threads)};
    SG_TRY(sg_parallel_for(team, n_nodes, sg_summary_search_node, self, err));
    write_request(self, request);
    *is_done = !self->n_heads;
    size_t n_sums = self->n_heads + self->n_bins;
    if (!SG_GROW(self->fetched, self->fetched_capacity, n_sums + 1))
        return sg_fail_memory(err);
    memset(self->fetched, 0, n_sums * sizeof *self->fetched);
    return sg_buf_status(request, err);
}

void sg_summary_search_merge_bins(sg_summary_search *self, sg_cursor *in)
{
    const sg_summary_scope *scope = &self->scope;
    sg_unpack_add[scope->cpu](self->fetched, self->n_heads, *scope->quanta, in);
    sg_unpack_add[scope->cpu](self->fetched + self->n_heads, self->n_bins, *scope->quanta, in);
    sg_unpack_finish(in);
}

const sg_search_result *sg_summary_search_results(const sg_summary_search *self)
{
    return self->results;
}

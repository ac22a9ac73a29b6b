/* Both sides of the split search over several workers: what a worker writes, then how the coordinator
 * or a reducer searches it. The best split of each node goes on to sg_grower_accept, in boost/trees/grower.c.
 */
#include "boost/splits/summary_search.h"

#include <assert.h>
#include <stdlib.h>

#include "boost/histograms/packing.h"
#include "boost/splits/slices.h"
#include "boost/trees/grower.h"
#include "common/base/parallel.h"

/* The worker's side. */

static void write_contents(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out)
{
    const sg_section *section = view->section;
    if (!section->cells.count) {
        for (size_t plane = 0; plane < scope->n_planes; plane++)
            sg_pack[scope->cpu](view->slots + plane * view->plane_stride, section->n_slots,
                                scope->quanta[plane], out);
        return;
    }
    sg_histogram_summary summary;
    sg_summary_frame frame = sg_summary_frame_of(scope, view->place, section);
    sg_summarize[scope->cpu](view->slots, &frame, &summary);
    sg_pack_summary[scope->cpu](&summary, section->cells.count, out);
}

/* A node's records are its totals, then its sections. */
static size_t records_per_node(const sg_summary_scope *scope)
{
    return 1 + scope->layout->n_sections;
}

/* Returns where its contents start. */
static size_t start_record(size_t number, sg_buf *out)
{
    sg_buf_uint(out, number);
    sg_buf_extend(out, sizeof(sg_section_size));
    return out->size;
}

static void end_record(size_t start, sg_buf *out)
{
    sg_section_size size = (sg_section_size)(out->size - start);
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
}

/* Returns its number. */
static size_t read_record(const sg_summary_scope *scope, sg_cursor *in, sg_bytes *contents)
{
    size_t number = sg_cursor_below(in, scope->n_nodes * records_per_node(scope));
    sg_section_size size;
    sg_cursor_get(in, &size, sizeof size);
    *contents = sg_cursor_take(in, size);
    return number;
}

void sg_write_section_summary(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out)
{
    size_t section = (size_t)(view->section - scope->layout->sections),
           first = view->place * records_per_node(scope);
    if (section == 0) {
        size_t start = start_record(first, out);
        sg_buf_uint(out, view->n_rows);
        for (size_t plane = 0; plane < scope->n_planes; plane++)
            sg_pack[scope->cpu](&view->totals[plane], 1, scope->quanta[plane], out);
        end_record(start, out);
    }
    size_t start = start_record(first + 1 + section, out);
    write_contents(scope, view, out);
    end_record(start, out);
}

void sg_cut_summaries(const sg_summary_scope *scope, sg_cursor *partial, sg_buf *parts, size_t n_parts)
{
    sg_slicing slicing = {scope->n_nodes, scope->layout->n_sections, n_parts};
    for (size_t n_left = scope->n_nodes * records_per_node(scope); n_left; n_left--) {
        sg_cursor start = *partial;
        size_t number = read_record(scope, partial, &(sg_bytes){0});
        size_t node = number / records_per_node(scope), record = number % records_per_node(scope);
        /* Every slice of a node needs its totals. */
        size_t first = sg_slice_with(slicing, node, record ? record - 1 : 0),
               end = first + (record ? 1 : sg_slices_per_node(slicing));
        for (size_t slice = first; slice < end; slice++)
            sg_buf_put(&parts[slice % n_parts], start.at, start.left - partial->left);
    }
    sg_unpack_finish(partial);
    for (size_t part = 0; part < n_parts; part++)
        sg_pack_finish(&parts[part]);
}

/* Sums of many bins are packed apart from single ones, which are narrower. */
typedef struct {
    sg_buf heads, bins;
    const sg_pair *slots; /* Of the last span's feature. */
    size_t stride;
    size_t n_summed; /* Its bins in `running`, with the missing one, which is not. */
    sg_pair running;
} reply;

static void add_span(reply *self, size_t first, size_t end)
{
    const sg_pair *slots = self->slots;
    size_t stride = self->stride;
    self->running = sg_pair_add(
        self->running, sg_pair_sum(slots + self->n_summed * stride, stride, first + 1 - self->n_summed));
    self->n_summed = first + 1;
    sg_buf_put(&self->heads, (sg_pair[]){slots[0], self->running}, 2 * sizeof *slots);
    sg_pair *to = sg_buf_extend(&self->bins, (end - first - 1) * sizeof *to);
    for (size_t bin = first + 1; to && bin < end; bin++)
        *to++ = slots[bin * stride];
}

/* A request lists spans of bins: the rising number of the lane among those of all nodes' sections, as a
 * difference; the first bin; and how many follow. The answer has for each the missing values and the sum of
 * the bins up to the first; then the following bins of all. */
sg_status sg_write_requested_bins(const sg_summary_scope *scope, sg_bin_source source, sg_cursor *request,
                                  sg_buf *out, sg_error *err)
{
    const sg_layout *layout = scope->layout;
    reply answer = {0};
    for (size_t lane = 0, n_lanes = scope->n_nodes * layout->n_sections * SG_LANES; request->left;) {
        size_t step = sg_cursor_below(request, n_lanes - lane);
        lane += step;
        const sg_section *section = &layout->sections[lane / SG_LANES % layout->n_sections];
        size_t first = sg_cursor_below(request, section->cells.count ? section->n_bins : 0);
        size_t end = first + 1 + sg_cursor_below(request, section->n_bins - first);
        if (request->failed || lane % SG_LANES >= section->n_features) {
            sg_cursor_fail(request);
            break;
        }
        if (step || !answer.slots || first + 1 < answer.n_summed) {
            answer = (reply){answer.heads, answer.bins, .n_summed = 1};
            answer.slots = source.find(source.context, lane / SG_LANES / layout->n_sections, section,
                                       lane % SG_LANES, &answer.stride);
        }
        add_span(&answer, first, end);
    }
    sg_buf *parts[] = {&answer.heads, &answer.bins};
    for (size_t i = 0; i < SG_COUNT(parts); i++) {
        sg_pack[scope->cpu]((const sg_pair *)parts[i]->data, parts[i]->size / sizeof(sg_pair), *scope->quanta,
                            out);
        out->failed |= parts[i]->failed;
        sg_buf_release(parts[i]);
    }
    sg_pack_finish(out);
    return sg_cursor_finish(request, "request for bins", err);
}

/* The side of the coordinator, or of a reducer. */

/* Neighbouring cells whose bins are fetched. */
typedef struct {
    uint32_t lane; /* Among those of the node's sections. */
    uint16_t first_bin, end_bin;
} bin_span;

typedef struct {
    sg_slice slice;      /* Empty if the node is another part's. */
    size_t first_record; /* Among those of a partial. */
    size_t first_sum;    /* Where its sections are in `sums`. */
    double fetched_from; /* The cells whose bounds reach this have been asked for. NaN at first. */
    bin_span *spans;     /* Of the last request. */
    size_t n_spans, spans_capacity;
    size_t first_head, first_bin; /* Where the answers to those are. */
} summarized_node;

typedef struct {
    sg_pair *slots;           /* One section, in all planes. */
    double *bounds, *highest; /* By cell and lane, and the greatest by section and lane. */
    void *search_scratch;
} summary_search_thread;

/* Workers' summaries are kept as they came, and a section is summed only as it is searched: in cache, and by
 * any thread. Past so many partials they are summed ahead, so that memory does not grow with the workers and
 * little is left to do when the last one has answered. */
enum { MOST_KEPT_PARTIALS = 16, SUM_ALIGNMENT = _Alignof(sg_summary_sum) };

struct sg_summary_search {
    sg_summary_scope scope;
    int n_threads;
    size_t max_nodes;
    const sg_node_rules *rules;

    sg_buf partials;
    size_t n_partials, n_records; /* The latter in each. */
    size_t *places;               /* Of each record's contents in `partials`, by worker and record. */
    size_t places_capacity;

    bool has_sums; /* Of earlier partials. */
    char *sums;
    size_t sums_size, sums_capacity;
    size_t *sum_offsets; /* By section, and one more: its place in the sums of a whole node. */

    uint32_t *own_nodes; /* Those with a slice. */
    size_t n_own_nodes;

    /* By node. */
    float *mean_gradients;
    summarized_node *nodes;
    sg_search_result *results;
    sg_pair *result_sums;

    sg_pair *fetched; /* Two for each span, then the bins. */
    size_t n_heads, n_bins, fetched_capacity;
    summary_search_thread *threads;
    sg_pool pool;
};

/* Bounds are computed in floating point, so they must miss a score by more than rounding can explain. See
 * "Floating point" in docs/internals/split-search.md. */
#define SCORE_TOLERANCE 1e-9

typedef struct {
    const sg_summary_search *owner;
    const sg_layout *layout;
    size_t index;
    summarized_node *node;
    const summary_search_thread *own;
    sg_search search;
    bool is_malformed;
} node_search;

static sg_cursor open_section(const node_search *in, size_t worker, const sg_section *section)
{
    const sg_summary_search *self = in->owner;
    size_t record =
        in->node->first_record + 1 + (size_t)(section - in->layout->sections) - in->node->slice.first_section;
    size_t at = self->places[worker * self->n_records + record];
    return (sg_cursor){self->partials.data + at, self->partials.size - at};
}

/* An sg_summary_sum, or the planes of a section that is sent whole. */
static size_t sum_bytes(const sg_summary_scope *scope, const sg_section *section)
{
    return section->cells.count ? sizeof(sg_summary_sum)
                                : scope->n_planes * section->n_slots * sizeof(sg_pair);
}

static void *earlier_sum(const node_search *in, const sg_section *section)
{
    const sg_summary_search *self = in->owner;
    return self->sums + in->node->first_sum + self->sum_offsets[section - in->layout->sections] -
           self->sum_offsets[in->node->slice.first_section];
}

/* Sums the section over all partials so far. `sum` may be where the earlier ones' sum is. */
static void sum_section(node_search *in, const sg_section *section, void *sum)
{
    const sg_summary_search *self = in->owner;
    const sg_summary_scope *scope = &self->scope;
    sg_summary_frame frame = sg_summary_frame_of(scope, in->index, section);
    if (self->has_sums && sum != earlier_sum(in, section))
        memcpy(sum, earlier_sum(in, section), sum_bytes(scope, section));
    else if (!self->has_sums && !section->cells.count)
        memset(sum, 0, sum_bytes(scope, section));
    for (size_t worker = 0; worker < self->n_partials; worker++) {
        sg_cursor from = open_section(in, worker, section);
        if (section->cells.count) {
            sg_histogram_summary summary;
            sg_unpack_summary[scope->cpu](&summary, section->cells.count, &from);
            sg_add_summary[scope->cpu](sum, worker == 0 && !self->has_sums, &summary, &frame);
        }
        for (size_t plane = 0; !section->cells.count && plane < scope->n_planes; plane++)
            sg_unpack_add[scope->cpu]((sg_pair *)sum + plane * section->n_slots, section->n_slots,
                                      scope->quanta[plane], &from);
        in->is_malformed |= from.failed;
    }
}

static void search_whole(node_search *in, const sg_section *section)
{
    sum_section(in, section, in->own->slots);
    sg_search_section(&in->search, section, in->own->slots, section->n_slots);
}

/* Fills in the section's bounds, and returns a score that its best split is likely to reach. */
static double bound_section(node_search *in, const sg_section *section)
{
    sg_cpu_level cpu = in->search.cpu;
    sg_summary_frame frame = sg_summary_frame_of(&in->owner->scope, in->index, section);
    sg_summary_sum sum;
    sum_section(in, section, &sum);
    sg_lanes lanes = sg_search_lanes(&in->search, section, NULL);
    sg_lane_bounds by_lane;
    sg_bound_summary[cpu](&sum, &frame, &lanes, in->own->bounds + section->first_cell * SG_LANES, &by_lane);
    double likely = -INFINITY, *highest = in->own->highest + (section - in->layout->sections) * SG_LANES;
    for (size_t lane = 0; lane < section->n_features; lane++) {
        bool is_allowed = sg_rules_allow(in->search.rules, section->features[lane]);
        highest[lane] = is_allowed ? by_lane.highest[lane] : -INFINITY;
        likely = is_allowed ? SG_MAX(likely, by_lane.likely[lane]) : likely;
    }
    return likely;
}

/* Lists the lane's cells that reach `from` and are not fetched yet. False if memory is short. */
static bool open_lane(const node_search *in, uint32_t lane, double from)
{
    const sg_section *section = &in->layout->sections[lane / SG_LANES];
    const double *bounds = in->own->bounds + section->first_cell * SG_LANES + lane % SG_LANES;
    summarized_node *node = in->node;
    for (size_t first = 0, end; first < section->cells.count; first = end + 1) {
        end = first;
        while (end < section->cells.count && bounds[end * SG_LANES] >= from &&
               !(bounds[end * SG_LANES] >= node->fetched_from))
            end++;
        if (end == first)
            continue;
        if (!SG_GROW(node->spans, node->spans_capacity, node->n_spans + 1))
            return false;
        node->spans[node->n_spans++] =
            (bin_span){lane, section->cells.edges[first], section->cells.edges[end]};
    }
    return true;
}

/* False if memory is short. */
static bool open_cells(const node_search *in, double from)
{
    for (uint32_t s = in->node->slice.first_section; s < in->node->slice.end_section; s++) {
        const sg_section *section = &in->layout->sections[s];
        for (uint32_t lane = s * SG_LANES; section->cells.count && lane < s * SG_LANES + section->n_features;
             lane++)
            if (in->own->highest[lane] > from && !open_lane(in, lane, from))
                return false;
    }
    in->node->fetched_from = from;
    return true;
}

/* `head` has the missing values and the sum up to the span's first bin, and `bins` those that follow. */
static void search_span(const node_search *in, bin_span span, const sg_pair *head, const sg_pair *bins)
{
    const sg_node_rules *rules = in->search.rules;
    uint32_t feature = in->layout->sections[span.lane / SG_LANES].features[span.lane % SG_LANES];
    sg_bin_run run = {head[1], bins, 1, span.end_bin - span.first_bin - 1U,
                      rules->slopes ? rules->slopes[feature] : 0};
    sg_search_bins(&in->search, &(sg_lanes){.total = in->search.result->total, rules->leaf}, feature,
                   span.first_bin, head[0], run);
}

static void search_fetched(const node_search *in)
{
    summarized_node *node = in->node;
    for (size_t i = 0, first = in->owner->n_heads + node->first_bin; i < node->n_spans; i++) {
        search_span(in, node->spans[i], in->owner->fetched + node->first_head + 2 * i,
                    in->owner->fetched + first);
        first += node->spans[i].end_bin - node->spans[i].first_bin - 1U;
    }
    node->n_spans = 0;
}

static double less_rounding(double score)
{
    return score - SCORE_TOLERANCE * fabs(score);
}

static node_search open_node(const sg_summary_search *self, size_t own_index, int thread)
{
    const summary_search_thread *own = &self->threads[thread];
    size_t index = self->own_nodes[own_index];
    return (node_search){
        self,  self->scope.layout,
        index, &self->nodes[index],
        own,   {&self->rules[index], &self->results[index], self->scope.cpu, own->search_scratch}};
}

static sg_status sum_node(void *context, size_t own_index, int thread, sg_error *err)
{
    node_search in = open_node(context, own_index, thread);
    for (size_t s = in.node->slice.first_section; s < in.node->slice.end_section; s++)
        sum_section(&in, &in.layout->sections[s], earlier_sum(&in, &in.layout->sections[s]));
    return in.is_malformed ? sg_fail(err, SG_ECORRUPT, "malformed summary") : SG_OK;
}

/* Searches what is new of a node, and lists the spans that are still needed. */
static sg_status search_node(void *context, size_t own_index, int thread, sg_error *err)
{
    node_search in = open_node(context, own_index, thread);
    const sg_section *sections = in.layout->sections + in.node->slice.first_section,
                     *end = in.layout->sections + in.node->slice.end_section;
    bool is_first = isnan(in.node->fetched_from);
    for (const sg_section *section = sections; is_first && section < end; section++)
        if (!section->cells.count)
            search_whole(&in, section);
    search_fetched(&in);
    double certain = less_rounding(
        fmax(in.search.result->best.score, sg_score_to_beat(in.search.rules, in.search.result)));
    if (certain >= in.node->fetched_from)
        return SG_OK;
    double likely = -INFINITY;
    for (const sg_section *section = sections; section < end; section++)
        if (section->cells.count)
            likely = fmax(likely, bound_section(&in, section));
    if (in.is_malformed)
        return sg_fail(err, SG_ECORRUPT, "malformed summary");
    bool has_room = !is_first || !(less_rounding(likely) > certain) || open_cells(&in, less_rounding(likely));
    if (has_room && !in.node->n_spans)
        has_room = open_cells(&in, certain);
    return has_room ? SG_OK : sg_fail_memory(err);
}

/* The threads that pay for summing the kept partials. */
static sg_team summing_team(const sg_summary_search *self)
{
    enum { RECORDS_A_THREAD = 256 }; /* Waking one costs about as much as summing these. */
    size_t n_threads = self->n_partials * self->n_records / RECORDS_A_THREAD;
    return (sg_team){(int)SG_MIN(SG_MAX(n_threads, 1), (size_t)self->n_threads)};
}

sg_status sg_summary_search_new(const sg_summary_scope *scope, int n_threads, sg_summary_search **out,
                                sg_error *err)
{
    const sg_layout *layout = scope->layout;
    *out = NULL;
    sg_summary_search *self = calloc(1, sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (sg_summary_search){*scope, n_threads};
    sg_pool *pool = &self->pool;
    self->scope.mean_gradients = SG_POOL_NEW(pool, self->mean_gradients, scope->n_nodes);
    self->max_nodes = SG_POOL_NEW(pool, self->nodes, scope->n_nodes) ? scope->n_nodes : 0;
    SG_POOL_NEW(pool, self->results, scope->n_nodes);
    SG_POOL_NEW(pool, self->result_sums, scope->n_nodes * 2 * scope->n_planes);
    SG_POOL_NEW(pool, self->own_nodes, scope->n_nodes);
    SG_POOL_NEW(pool, self->sum_offsets, layout->n_sections + 1);
    for (size_t s = 0; s < layout->n_sections && !pool->failed; s++)
        self->sum_offsets[s + 1] =
            self->sum_offsets[s] +
            SG_CEIL_DIV(sum_bytes(scope, &layout->sections[s]), SUM_ALIGNMENT) * SUM_ALIGNMENT;
    SG_POOL_NEW(pool, self->threads, (size_t)n_threads);
    for (int thread = 0; thread < n_threads && !pool->failed; thread++) {
        summary_search_thread *own = &self->threads[thread];
        SG_POOL_NEW(pool, own->slots, scope->n_planes * sg_layout_most_section_slots(layout));
        SG_POOL_NEW(pool, own->bounds, layout->n_cells * SG_LANES);
        SG_POOL_NEW(pool, own->highest, layout->n_sections * SG_LANES);
        own->search_scratch = sg_pool_alloc(pool, sg_search_scratch_bytes(layout, scope->n_planes), 1);
    }
    if (pool->failed) {
        sg_summary_search_free(self);
        return sg_fail_memory(err);
    }
    *out = self;
    return SG_OK;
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
    free(self->sums);
    free(self->fetched);
    free(self);
}

void sg_summary_search_start(sg_summary_search *self, const sg_node_rules *rules, size_t n_nodes, size_t part,
                             size_t n_parts)
{
    assert(n_nodes <= self->max_nodes);
    size_t n_planes = self->scope.n_planes;
    self->rules = rules;
    self->scope.n_nodes = n_nodes;
    self->n_partials = self->partials.size = self->n_heads = 0;
    self->n_records = self->n_own_nodes = self->sums_size = 0;
    self->has_sums = false;
    for (size_t node = 0; node < n_nodes; node++) {
        self->results[node] =
            (sg_search_result){.best.score = -INFINITY, .sums = self->result_sums + node * 2 * n_planes};
        self->nodes[node].slice = (sg_slice){0};
        self->nodes[node].fetched_from = NAN;
        self->nodes[node].n_spans = 0;
        self->mean_gradients[node] = rules[node].mean_gradient;
    }
    memset(self->result_sums, 0, n_nodes * 2 * n_planes * sizeof *self->result_sums);
    sg_slicing slicing = {n_nodes, self->scope.layout->n_sections, n_parts};
    for (size_t index = part; index < n_nodes * sg_slices_per_node(slicing); index += n_parts) {
        sg_slice slice = sg_slice_at(slicing, index);
        summarized_node *node = &self->nodes[slice.node];
        node->slice = slice;
        node->first_record = self->n_records;
        node->first_sum = self->sums_size;
        self->n_records += 1 + slice.end_section - slice.first_section;
        self->sums_size += self->sum_offsets[slice.end_section] - self->sum_offsets[slice.first_section];
        self->own_nodes[self->n_own_nodes++] = slice.node;
    }
}

size_t sg_summary_search_n_nodes(const sg_summary_search *self)
{
    return self->scope.n_nodes;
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

static sg_status sum_kept_partials(sg_summary_search *self, sg_error *err)
{
    if (self->sums_size > self->sums_capacity) {
        free(self->sums);
        self->sums = aligned_alloc(SUM_ALIGNMENT, self->sums_size);
        self->sums_capacity = self->sums ? self->sums_size : 0;
        if (!self->sums)
            return sg_fail_memory(err);
    }
    SG_TRY(sg_parallel_for(summing_team(self), self->n_own_nodes, sum_node, self, err));
    self->has_sums = true;
    self->n_partials = self->partials.size = 0;
    return SG_OK;
}

sg_status sg_summary_search_merge(sg_summary_search *self, sg_cursor *in, sg_error *err)
{
    if (self->n_partials == MOST_KEPT_PARTIALS)
        SG_TRY(sum_kept_partials(self, err));
    size_t n = self->n_records, per_node = records_per_node(&self->scope);
    sg_buf_put(&self->partials, in->at, in->left);
    if (self->partials.failed ||
        !SG_GROW(self->places, self->places_capacity, (self->n_partials + 1) * n + 1))
        return sg_fail_memory(err);
    size_t *places = memset(self->places + self->n_partials++ * n, 0, n * sizeof *places);
    for (size_t i = 0; i < n; i++) {
        sg_bytes contents;
        size_t number = read_record(&self->scope, in, &contents), record = number % per_node;
        const summarized_node *node = &self->nodes[number / per_node];
        size_t *place = places + node->first_record + (record ? record - node->slice.first_section : 0);
        bool is_own = record ? record > node->slice.first_section && record <= node->slice.end_section
                             : node->slice.end_section > 0;
        if (in->failed || !is_own || *place) {
            sg_cursor_fail(in);
            break;
        }
        *place = self->partials.size - in->left - contents.size;
        /* Unpacking reads a little past the contents. */
        sg_cursor totals = {contents.data, contents.size + in->left};
        if (!record)
            merge_total(self, number / per_node, &totals);
        if (totals.failed)
            sg_cursor_fail(in);
    }
    sg_unpack_finish(in);
    return SG_OK;
}

static void write_request(sg_summary_search *self, sg_buf *request)
{
    size_t n_lanes = self->scope.layout->n_sections * SG_LANES;
    self->n_heads = self->n_bins = 0;
    for (size_t index = 0, last_lane = 0; index < self->scope.n_nodes; index++) {
        summarized_node *node = &self->nodes[index];
        node->first_head = self->n_heads;
        node->first_bin = self->n_bins;
        for (size_t i = 0; i < node->n_spans; i++) {
            bin_span span = node->spans[i];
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
    if (self->n_partials)
        SG_TRY(sg_parallel_for(self->n_heads ? (sg_team){1} : summing_team(self), self->n_own_nodes,
                               search_node, self, err));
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

/* For each node: its number, rows and totals, then its best split if it has one. */
void sg_summary_search_write_results(const sg_summary_search *self, sg_buf *out)
{
    size_t n_planes = self->scope.n_planes;
    for (const uint32_t *node = self->own_nodes; node < self->own_nodes + self->n_own_nodes; node++) {
        const sg_search_result *result = &self->results[*node];
        const sg_split *best = &result->best;
        sg_buf_uint(out, *node);
        sg_buf_uint(out, result->n_rows);
        sg_buf_put(out, result->sums, n_planes * sizeof *result->sums);
        sg_buf_double(out, best->score);
        if (best->score == -INFINITY)
            continue;
        sg_buf_uint(out, best->feature);
        sg_buf_uint(out, best->rank);
        sg_buf_put(out, &best->left, sizeof best->left);
        sg_buf_put(out, result->sums + n_planes, n_planes > 1 ? n_planes * sizeof *result->sums : 0);
        size_t n_codes = self->scope.layout->bins[best->feature].is_category ? best->n_codes : 0;
        sg_buf_uint(out, n_codes);
        for (size_t i = 0; i < n_codes; i++)
            sg_buf_uint(out, best->codes[i]);
    }
}

void sg_summary_search_merge_results(sg_summary_search *self, sg_cursor *in)
{
    const sg_layout *layout = self->scope.layout;
    size_t n_planes = self->scope.n_planes;
    while (in->left) {
        size_t node = sg_cursor_below(in, self->scope.n_nodes);
        sg_search_result *result = &self->results[node];
        result->n_rows = sg_cursor_uint(in);
        sg_cursor_get(in, result->sums, n_planes * sizeof *result->sums);
        sg_search_result_set_total(result, self->rules[node].shape);
        sg_split found = {sg_cursor_double(in)};
        if (found.score == -INFINITY)
            continue;
        found.feature = sg_cursor_below(in, layout->n_features);
        uint32_t n_bins = layout->bins[found.feature].n_bins;
        found.rank = sg_cursor_below(in, 2 * (uint64_t)n_bins);
        sg_cursor_get(in, &found.left, sizeof found.left);
        sg_bytes left_sums = sg_cursor_take(in, n_planes > 1 ? n_planes * sizeof *result->sums : 0);
        found.n_codes = sg_cursor_below(in, SG_MAX_CATEGORY_SET + 1);
        for (size_t i = 0; i < found.n_codes; i++)
            found.codes[i] = (uint16_t)sg_cursor_below(in, n_bins - 1);
        /* Slices of a node have no feature in common, so the order of splits decides. */
        if (in->failed || !sg_split_beats(found.score, found.feature, found.rank, &result->best))
            continue;
        result->best = found;
        if (left_sums.size)
            memcpy(result->sums + n_planes, left_sums.data, left_sums.size);
    }
}

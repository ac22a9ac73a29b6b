/* Writes requests for bins, and answers them. */
#include "boost/splits/bin_requests.h"

void sg_write_spans(size_t node, const sg_shifts *shifts, size_t n_planes, const sg_bin_span *spans,
                    size_t n_spans, sg_buf *request)
{
    sg_buf_uint(request, node);
    sg_buf_uint(request, n_spans);
    if (shifts)
        sg_buf_put(request, shifts, n_planes * sizeof *shifts);
    for (const sg_bin_span *span = spans; span < spans + n_spans; span++) {
        sg_buf_uint(request, span->lane);
        sg_buf_uint(request, span->first_bin);
        sg_buf_uint(request, span->end_bin - span->first_bin - 1);
    }
}

static sg_bin_span read_span(const sg_summary_scope *scope, sg_cursor *request)
{
    sg_bin_span span = {sg_cursor_below(request, scope->layout->n_sections * SG_LANES)};
    const sg_section *section = sg_span_section(scope->layout, span);
    span.first_bin = sg_cursor_below(request, section->n_bins);
    span.end_bin = span.first_bin + 1 + sg_cursor_below(request, section->n_bins - span.first_bin);
    if (span.lane % SG_LANES >= section->n_features || sg_form_of(scope->shape, section) == SG_SENT_WHOLE)
        sg_cursor_fail(request);
    return span;
}

/* One plane of an answer, at one feature of one node. */
typedef struct {
    _Alignas(64) sg_cursor nodes; /* The part of the request that it answers. */
    int thread;
    sg_buf heads, bins;
    bool is_rounded;
    sg_pair per_quantum, total;
    sg_shifts shifts;
    const sg_pair *slots;
    size_t stride;
    size_t n_summed; /* The bins in `running`, with the missing one, which is not. */
    sg_pair running;
} answer;

static double nearest_units(double quanta, unsigned shift)
{
    return (double)(((int64_t)quanta + ((int64_t)1 << shift >> 1)) >> shift);
}

static sg_pair in_quanta(const answer *self, sg_pair sum)
{
    return (sg_pair){sum.g * self->per_quantum.g, sum.h * self->per_quantum.h};
}

static sg_pair in_units(const answer *self, sg_pair sum)
{
    sum = in_quanta(self, sum);
    return (sg_pair){nearest_units(sum.g, self->shifts.g), nearest_units(sum.h, self->shifts.h)};
}

static void add_exact_bins(answer *self, size_t first, size_t end)
{
    sg_pair *to = sg_buf_extend(&self->bins, (end - first) * sizeof *to);
    for (size_t bin = first; to && bin < end; bin++)
        *to++ = in_quanta(self, self->slots[bin * self->stride]);
}

/* The running sum is rounded before its steps are taken, so that errors do not pile up. */
static void add_rounded_bins(answer *self, size_t first, size_t end)
{
    sg_pair *to = sg_buf_extend(&self->bins, (end - first) * sizeof *to), sum = self->running,
            last = in_units(self, sum);
    for (size_t bin = first; to && bin < end; bin++) {
        sum = sg_pair_add(sum, self->slots[bin * self->stride]);
        sg_pair rounded = in_units(self, sum);
        *to++ = sg_pair_subtract(rounded, last);
        last = rounded;
    }
}

/* Each bin of a held histogram is a cache miss, so the sum before a span is taken from the nearer side. */
static void add_numeric_span(answer *self, sg_bin_span span, size_t n_bins)
{
    size_t next = span.first_bin + 1;
    if (next < self->n_summed) {
        self->running = (sg_pair){0};
        self->n_summed = 1;
    }
    if (next - self->n_summed <= n_bins - span.end_bin)
        self->running = sg_pair_add(self->running, sg_pair_sum(self->slots + self->n_summed * self->stride,
                                                               self->stride, next - self->n_summed));
    else
        self->running =
            sg_pair_subtract(sg_pair_subtract(self->total, self->slots[0]),
                             sg_pair_sum(self->slots + next * self->stride, self->stride, n_bins - next));
    self->n_summed = next;
    sg_pair head[2] = {in_units(self, self->slots[0]), in_units(self, self->running)};
    if (self->is_rounded && (self->slots->g != 0 || self->slots->h != 0))
        head->h = fmax(head->h, 1);
    sg_buf_put(&self->heads, head, sizeof head);
    (self->is_rounded ? add_rounded_bins : add_exact_bins)(self, next, span.end_bin);
}

static void add_node(const sg_summary_scope *scope, sg_bin_source source, size_t plane, sg_cursor *request,
                     answer *self)
{
    size_t node = sg_cursor_below(request, scope->n_nodes), n_spans = sg_cursor_count(request);
    if (request->failed)
        return;
    for (size_t i = 0; self->is_rounded && i < sg_scope_n_planes(scope); i++) {
        sg_shifts shifts = sg_read_shifts(request);
        self->shifts = i == plane ? shifts : self->shifts;
    }
    sg_pair quantum = sg_scope_quanta(scope, node)[plane];
    self->per_quantum = (sg_pair){1 / quantum.g, 1 / quantum.h};
    self->total = source.totals[node * sg_scope_n_planes(scope) + plane];
    for (size_t lane = SIZE_MAX; n_spans; n_spans--) {
        sg_bin_span span = read_span(scope, request);
        if (request->failed)
            return;
        const sg_section *section = sg_span_section(scope->layout, span);
        if (span.lane != lane) {
            lane = span.lane;
            self->slots = source.find(source.context, node, section, lane % SG_LANES, plane, self->thread,
                                      &self->stride);
            self->n_summed = SIZE_MAX;
        }
        if (section->is_category)
            add_exact_bins(self, span.first_bin, span.end_bin);
        else
            add_numeric_span(self, span, section->n_bins);
    }
}

static void skip_node(const sg_summary_scope *scope, bool is_rounded, sg_cursor *request)
{
    sg_cursor_uint(request);
    size_t n_spans = sg_cursor_count(request);
    sg_cursor_take(request, is_rounded ? sg_scope_n_planes(scope) * sizeof(sg_shifts) : 0);
    for (size_t i = 0; i < 3 * n_spans; i++)
        sg_cursor_uint(request);
}

enum { MAX_SLICES = 128, LEAST_SLICE_BYTES = 16 };

/* Threads answer slices of the request, each of whole nodes. */
typedef struct {
    answer slices[MAX_SLICES];
    size_t n_slices, plane;
    const sg_summary_scope *scope;
    sg_bin_source source;
} answering;

static void cut_slices(answering *all, size_t n_threads, sg_cursor *request)
{
    bool is_rounded = sg_cursor_below(request, 2);
    size_t most = n_threads > 1 ? SG_MIN(4 * n_threads, MAX_SLICES) : 1,
           n_bytes = SG_MAX(SG_CEIL_DIV(request->left, most), LEAST_SLICE_BYTES);
    all->n_slices = 0;
    do {
        sg_cursor nodes = *request;
        if (nodes.left <= n_bytes)
            sg_cursor_take(request, request->left);
        while (request->left && nodes.left - request->left < n_bytes)
            skip_node(all->scope, is_rounded, request);
        nodes.left -= request->left;
        all->slices[all->n_slices++] = (answer){nodes, .is_rounded = is_rounded};
    } while (request->left);
}

static sg_status answer_slice(void *context, size_t index, int thread, sg_error *err)
{
    answering *all = context;
    answer *self = &all->slices[index];
    sg_cursor nodes = self->nodes;
    self->thread = thread;
    self->heads.size = self->bins.size = 0;
    while (nodes.left)
        add_node(all->scope, all->source, all->plane, &nodes, self);
    return sg_cursor_finish(&nodes, "request for bins", err);
}

static void append(sg_buf *sums, const sg_buf *more)
{
    sg_buf_put(sums, more->data, more->size);
    sums->failed |= more->failed;
}

static void pack(const sg_buf *sums, sg_cpu_level cpu, sg_buf *out)
{
    sg_pack[cpu]((const sg_pair *)sums->data, sums->size / sizeof(sg_pair), (sg_pair){1, 1}, out);
    out->failed |= sums->failed;
}

sg_status sg_write_requested_bins(const sg_summary_scope *scope, sg_bin_source source, sg_team team,
                                  sg_cursor *request, sg_buf *out, sg_error *err)
{
    answering all;
    all.scope = scope;
    all.source = source;
    cut_slices(&all, (size_t)team.n_threads, request);
    answer *first = all.slices, *end = first + all.n_slices;
    sg_status rc = sg_cursor_finish(request, "request for bins", err);
    for (all.plane = 0; all.plane < sg_scope_n_planes(scope) && rc == SG_OK; all.plane++) {
        rc = sg_parallel_for(team, all.n_slices, answer_slice, &all, err);
        for (const answer *slice = first + 1; slice < end; slice++) {
            append(&first->heads, &slice->heads);
            append(&first->bins, &slice->bins);
        }
        pack(&first->heads, scope->cpu, out);
        pack(&first->bins, scope->cpu, out);
    }
    for (answer *slice = first; slice < end; slice++) {
        sg_buf_release(&slice->heads);
        sg_buf_release(&slice->bins);
    }
    sg_pack_finish(out);
    return rc;
}

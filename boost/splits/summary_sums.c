/* Keeps workers' partials, finds their records, and sums them by section. */
#include "boost/splits/summary_sums.h"

#include <stdlib.h>

#include "boost/histograms/packing.h"

enum { MOST_KEPT_PARTIALS = 16 };

void sg_summary_sums_init(sg_summary_sums *self, const sg_layout *layout, sg_leaf_shape shape,
                          size_t most_nodes, int n_threads, sg_pool *pool)
{
    self->n_threads = n_threads;
    SG_POOL_NEW(pool, self->nodes, most_nodes);
    SG_POOL_NEW(pool, self->own_nodes, most_nodes);
    SG_POOL_NEW(pool, self->offsets, layout->n_sections + 1);
    for (size_t s = 0; s < layout->n_sections && !pool->failed; s++) {
        size_t n_bytes = sg_section_sum_bytes(shape, &layout->sections[s]);
        self->offsets[s + 1] = self->offsets[s] + n_bytes;
        self->most_section_bytes = SG_MAX(self->most_section_bytes, n_bytes);
    }
}

void sg_summary_sums_release(sg_summary_sums *self)
{
    sg_buf_release(&self->kept);
    free(self->places);
    free(self->earlier);
}

void sg_summary_sums_start(sg_summary_sums *self, sg_summary_scope scope, size_t part, size_t n_parts)
{
    self->scope = scope;
    self->n_workers = self->n_kept = self->kept.size = self->n_records = self->n_own_nodes =
        self->earlier_size = 0;
    memset(self->nodes, 0, scope.n_nodes * sizeof *self->nodes);
    sg_slicing slicing = {scope.n_nodes, scope.layout->n_sections, n_parts};
    for (size_t index = part; index < scope.n_nodes * sg_slices_per_node(slicing); index += n_parts) {
        sg_slice slice = sg_slice_at(slicing, index);
        self->nodes[slice.node] = (sg_summed_node){slice, self->n_records, self->earlier_size};
        self->n_records += 1 + slice.end_section - slice.first_section;
        self->earlier_size += self->offsets[slice.end_section] - self->offsets[slice.first_section];
        self->own_nodes[self->n_own_nodes++] = slice.node;
    }
}

static void *earlier_sum(const sg_summary_sums *self, const sg_summed_node *node, size_t section)
{
    return self->earlier + node->first_sum + self->offsets[section] -
           self->offsets[node->slice.first_section];
}

sg_status sg_summary_sums_get(const sg_summary_sums *self, size_t index, const sg_section *section, void *sum,
                              sg_error *err)
{
    const sg_summed_node *node = &self->nodes[index];
    size_t s = (size_t)(section - self->scope.layout->sections),
           record = node->first_record + 1 + s - node->slice.first_section;
    bool has_earlier = self->n_workers > self->n_kept;
    if (has_earlier && sum != earlier_sum(self, node, s))
        memcpy(sum, earlier_sum(self, node, s), self->offsets[s + 1] - self->offsets[s]);
    for (size_t worker = 0; worker < self->n_kept; worker++) {
        size_t at = self->places[worker * self->n_records + record];
        sg_cursor contents = {self->kept.data + at, self->kept.size - at};
        sg_add_section_summary(&self->scope, index, section, worker == 0 && !has_earlier, &contents, sum);
        if (contents.failed)
            return sg_fail(err, SG_ECORRUPT, "malformed summary");
    }
    return SG_OK;
}

sg_team sg_summary_sums_team(const sg_summary_sums *self)
{
    enum { RECORDS_A_THREAD = 256 }; /* Waking one costs about as much as summing these. */
    size_t n_threads = self->n_kept * self->n_records * self->scope.shape.n_outputs / RECORDS_A_THREAD;
    return (sg_team){(int)SG_MIN(SG_MAX(n_threads, 1), (size_t)self->n_threads)};
}

static sg_status sum_node(void *context, size_t own_index, int thread, sg_error *err)
{
    (void)thread;
    const sg_summary_sums *self = context;
    const sg_summed_node *node = &self->nodes[self->own_nodes[own_index]];
    for (size_t s = node->slice.first_section; s < node->slice.end_section; s++)
        SG_TRY(sg_summary_sums_get(self, node->slice.node, &self->scope.layout->sections[s],
                                   earlier_sum(self, node, s), err));
    return SG_OK;
}

static sg_status sum_kept_partials(sg_summary_sums *self, sg_error *err)
{
    if (self->earlier_size > self->earlier_capacity) {
        free(self->earlier);
        self->earlier = aligned_alloc(SG_SECTION_SUM_ALIGNMENT, self->earlier_size);
        self->earlier_capacity = self->earlier ? self->earlier_size : 0;
        if (!self->earlier)
            return sg_fail_memory(err);
    }
    SG_TRY(sg_parallel_for(sg_summary_sums_team(self), self->n_own_nodes, sum_node, self, err));
    self->n_kept = self->kept.size = 0;
    return SG_OK;
}

sg_status sg_summary_sums_merge(sg_summary_sums *self, sg_cursor *in, sg_search_result *results,
                                sg_error *err)
{
    if (self->n_kept == MOST_KEPT_PARTIALS)
        SG_TRY(sum_kept_partials(self, err));
    size_t n = self->n_records, per_node = sg_records_per_node(&self->scope);
    sg_buf_put(&self->kept, in->at, in->left);
    if (self->kept.failed || !SG_GROW(self->places, self->places_capacity, (self->n_kept + 1) * n + 1))
        return sg_fail_memory(err);
    size_t *places = memset(self->places + self->n_kept++ * n, 0, n * sizeof *places);
    self->n_workers++;
    for (size_t i = 0; i < n; i++) {
        sg_bytes contents;
        size_t number = sg_read_summary_record(&self->scope, in, &contents), record = number % per_node;
        const sg_summed_node *node = &self->nodes[number / per_node];
        size_t place = node->first_record + (record ? record - node->slice.first_section : 0);
        bool is_own = record ? record > node->slice.first_section && record <= node->slice.end_section
                             : node->slice.end_section > 0;
        if (in->failed || !is_own || places[place]) {
            sg_cursor_fail(in);
            break;
        }
        places[place] = self->kept.size - in->left - contents.size;
        /* Unpacking reads a little past the contents. */
        sg_cursor totals = {in->at - contents.size, contents.size + in->left};
        if (!record)
            sg_add_totals(&self->scope, number / per_node, &totals, &results[number / per_node]);
        if (totals.failed)
            sg_cursor_fail(in);
    }
    sg_unpack_finish(in);
    return SG_OK;
}

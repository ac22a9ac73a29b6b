/* Writes a worker's records for a batch of nodes, cuts them into parts, and adds them up. */
#include "boost/splits/summaries.h"

#include "boost/histograms/packing.h"
#include "boost/splits/category_summary.h"
#include "boost/splits/slices.h"

typedef uint32_t record_size;

sg_section_form sg_form_of(sg_leaf_shape shape, const sg_section *section)
{
    if (section->is_category && section->n_bins >= SG_MIN_SUMMARIZED_BINS && sg_shape_n_sums(shape) == 1)
        return SG_SENT_ROUNDED;
    return section->cells.count ? SG_SENT_BY_CELLS : SG_SENT_WHOLE;
}

size_t sg_summaries_bytes(const sg_layout *layout, sg_leaf_shape shape)
{
    enum { EXACT_PAIR_BYTES = 9, ROUNDED_PAIR_BYTES = 3 };
    size_t n_bytes = 0;
    for (const sg_section *section = layout->sections; section < layout->sections + layout->n_sections;
         section++) {
        sg_section_form form = sg_form_of(shape, section);
        n_bytes += 2 * sizeof(record_size);
        if (form == SG_SENT_BY_CELLS)
            n_bytes += shape.n_outputs * sg_packed_summary_bytes(section->cells.count);
        else
            n_bytes += sg_shape_n_sums(shape) * section->n_slots *
                       (form == SG_SENT_WHOLE ? EXACT_PAIR_BYTES : ROUNDED_PAIR_BYTES);
    }
    return n_bytes;
}

bool sg_has_summaries(const sg_layout *layout, sg_leaf_shape shape)
{
    for (size_t s = 0; s < layout->n_sections; s++)
        if (sg_form_of(shape, &layout->sections[s]) != SG_SENT_WHOLE)
            return true;
    return false;
}

/* Limbs are summarized as one, in the quanta of the lowest. */
static sg_summary_frame frame_of(const sg_summary_scope *scope, size_t node, const sg_section *section,
                                 size_t output)
{
    size_t n_outputs = scope->shape.n_outputs;
    return (sg_summary_frame){&section->cells,
                              sg_scope_quanta(scope, node)[scope->shape.n_lower_limbs * n_outputs + output],
                              scope->mean_gradients[node * n_outputs + output]};
}

static void write_cells(const sg_summary_scope *scope, const sg_section_view *view, size_t output,
                        sg_buf *out)
{
    const sg_pair *slots = view->slots + output * view->plane_stride;
    sg_pair joined[256 * SG_LANES];
    if (scope->shape.n_lower_limbs) {
        sg_combine[scope->cpu](joined, slots, slots + scope->shape.n_outputs * view->plane_stride, 1,
                               view->section->n_slots);
        slots = joined;
    }
    sg_histogram_summary summary;
    sg_summary_frame frame = frame_of(scope, view->place, view->section, output);
    sg_summarize[scope->cpu](slots, &frame, &summary);
    sg_pack_summary[scope->cpu](&summary, view->section->cells.count, out);
}

static void write_contents(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out)
{
    const sg_pair *quanta = sg_scope_quanta(scope, view->place);
    switch (sg_form_of(scope->shape, view->section)) {
    case SG_SENT_WHOLE:
        for (size_t plane = 0; plane < sg_scope_n_planes(scope); plane++)
            sg_pack[scope->cpu](view->slots + plane * view->plane_stride, view->section->n_slots,
                                quanta[plane], out);
        break;
    case SG_SENT_BY_CELLS:
        for (size_t output = 0; output < scope->shape.n_outputs; output++)
            write_cells(scope, view, output, out);
        break;
    case SG_SENT_ROUNDED:
        sg_write_category_summary(view->slots, view->section->n_bins, *quanta,
                                  scope->mean_gradients[view->place], scope->cpu, out);
        break;
    }
}

/* Returns where its contents start. */
static size_t start_record(size_t number, sg_buf *out)
{
    sg_buf_uint(out, number);
    sg_buf_extend(out, sizeof(record_size));
    return out->size;
}

static void end_record(size_t start, sg_buf *out)
{
    record_size size = (record_size)(out->size - start);
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
}

void sg_write_section_summary(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out)
{
    size_t section = (size_t)(view->section - scope->layout->sections),
           first = view->place * sg_records_per_node(scope);
    if (section == 0) {
        size_t start = start_record(first, out);
        sg_buf_uint(out, view->n_rows);
        for (size_t plane = 0; plane < sg_scope_n_planes(scope); plane++)
            sg_pack[scope->cpu](&view->totals[plane], 1, sg_scope_quanta(scope, view->place)[plane], out);
        end_record(start, out);
    }
    size_t start = start_record(first + 1 + section, out);
    write_contents(scope, view, out);
    end_record(start, out);
}

size_t sg_read_summary_record(const sg_summary_scope *scope, sg_cursor *in, sg_bytes *contents)
{
    size_t number = sg_cursor_below(in, scope->n_nodes * sg_records_per_node(scope));
    record_size size;
    sg_cursor_get(in, &size, sizeof size);
    *contents = sg_cursor_take(in, size);
    return number;
}

void sg_cut_summaries(const sg_summary_scope *scope, sg_cursor *partial, sg_buf *parts, size_t n_parts)
{
    sg_slicing slicing = {scope->n_nodes, scope->layout->n_sections, n_parts};
    size_t per_node = sg_records_per_node(scope);
    for (size_t n_left = scope->n_nodes * per_node; n_left; n_left--) {
        sg_cursor start = *partial;
        size_t number = sg_read_summary_record(scope, partial, &(sg_bytes){0}), record = number % per_node;
        /* Every slice of a node needs its totals. */
        size_t first = sg_slice_with(slicing, number / per_node, record ? record - 1 : 0),
               end = first + (record ? 1 : sg_slices_per_node(slicing));
        for (size_t slice = first; slice < end; slice++)
            sg_buf_put(&parts[slice % n_parts], start.at, start.left - partial->left);
    }
    sg_unpack_finish(partial);
    for (size_t part = 0; part < n_parts; part++)
        sg_pack_finish(&parts[part]);
}

void sg_add_totals(const sg_summary_scope *scope, size_t node, sg_cursor *contents, sg_search_result *result)
{
    result->n_rows += sg_cursor_uint(contents);
    for (size_t plane = 0; plane < sg_scope_n_planes(scope); plane++)
        sg_unpack_add[scope->cpu](&result->sums[plane], 1, sg_scope_quanta(scope, node)[plane], contents);
    sg_search_result_set_total(result, scope->shape);
}

size_t sg_section_sum_bytes(sg_leaf_shape shape, const sg_section *section)
{
    sg_section_form form = sg_form_of(shape, section);
    if (form == SG_SENT_BY_CELLS)
        return shape.n_outputs * section->cells.count * sizeof(sg_summary_cell);
    size_t slot_bytes =
        form == SG_SENT_WHOLE ? sg_shape_n_sums(shape) * sizeof(sg_pair) : sizeof(sg_category_range);
    return SG_ROUND_UP(section->n_slots * slot_bytes, (size_t)SG_SECTION_SUM_ALIGNMENT);
}

void sg_add_section_summary(const sg_summary_scope *scope, size_t node, const sg_section *section,
                            bool is_first, sg_cursor *contents, void *sum)
{
    const sg_pair *quanta = sg_scope_quanta(scope, node);
    sg_section_form form = sg_form_of(scope->shape, section);
    if (is_first && form != SG_SENT_BY_CELLS)
        memset(sum, 0, sg_section_sum_bytes(scope->shape, section));
    switch (form) {
    case SG_SENT_WHOLE:
        for (size_t plane = 0; plane < sg_scope_n_planes(scope); plane++)
            sg_unpack_add[scope->cpu]((sg_pair *)sum + plane * section->n_slots, section->n_slots,
                                      quanta[plane], contents);
        break;
    case SG_SENT_BY_CELLS:
        for (size_t output = 0; output < scope->shape.n_outputs; output++) {
            sg_histogram_summary summary;
            sg_summary_frame frame = frame_of(scope, node, section, output);
            sg_unpack_summary[scope->cpu](&summary, section->cells.count, contents);
            sg_add_summary[scope->cpu]((sg_summary_cell *)sum + output * section->cells.count, is_first,
                                       &summary, &frame);
        }
        break;
    case SG_SENT_ROUNDED:
        sg_add_category_summary(sum, section->n_bins, *quanta, scope->cpu, contents);
        break;
    }
}

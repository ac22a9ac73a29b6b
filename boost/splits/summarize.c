/* The worker's side of a summary. */
#include "boost/histograms/packing.h"
#include "boost/splits/distributed_search.h"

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

void sg_write_section_summary(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out)
{
    const sg_layout *layout = scope->layout;
    sg_buf_uint(out, view->place * layout->n_sections + (size_t)(view->section - layout->sections));
    if (view->section == layout->sections) {
        sg_buf_uint(out, view->n_rows);
        for (size_t plane = 0; plane < scope->n_planes; plane++)
            sg_pack[scope->cpu](&view->totals[plane], 1, scope->quanta[plane], out);
    }
    sg_buf_extend(out, sizeof(sg_section_size));
    size_t start = out->size;
    write_contents(scope, view, out);
    sg_section_size size = (sg_section_size)(out->size - start);
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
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

/* The worker's side of a survey. */
#include <stdlib.h>

#include "common/tree/packing.h"
#include "common/tree/survey.h"

enum { RANGE_BITS = 7, RANGE_VALUES = sizeof(sg_lane_ranges) / sizeof(double) };

static void pack_pairs(const sg_pair *pairs, size_t n, sg_pair quantum, sg_buf *out)
{
    sg_pack(&pairs->g, n, 2, quantum.g, out);
    sg_pack(&pairs->h, n, 2, quantum.h, out);
}

void sg_survey_write_total(sg_pair total, sg_pair quantum, sg_buf *out)
{
    pack_pairs(&total, 1, quantum, out);
}

/* Widens the ranges to multiples of a coarse unit, so that they pack into a few bits. */
static void round_outward(double *values, size_t n, double quantum)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < n; i++)
        largest = SG_MAX(largest, sg_double_bits(fabs(values[i])));
    double unit = fmax(sg_double_of_bits(largest >> 52 << 52) / (1 << (RANGE_BITS - 1)), quantum),
           rounder = unit * 0x1.8p52;
    for (size_t i = 0; i < n; i++) {
        double size = fabs(values[i]), nearest = (size + rounder) - rounder;
        values[i] = copysign(nearest < size ? nearest + unit : nearest, values[i]);
    }
}

void sg_survey_write_section(const sg_section *section, const sg_pair *slots, sg_pair quantum,
                             sg_cpu_level cpu, sg_buf *out)
{
    if (!section->n_cells) {
        pack_pairs(slots, section->n_slots, quantum, out);
        return;
    }
    sg_pair cells[SG_MAX_CELLS * SG_LANES];
    sg_lane_ranges ranges[SG_MAX_CELLS];
    sg_coarsen[cpu](slots, section->edges, section->n_cells, cells, ranges);
    round_outward((double *)ranges, (size_t)section->n_cells * RANGE_VALUES, quantum.g);
    pack_pairs(cells, section->n_sent, quantum, out);
    sg_pack((double *)ranges, (size_t)section->n_cells * RANGE_VALUES, 1, quantum.g, out);
}

/* A question lists cells by their rising place among all nodes' sent sums, as differences. */
sg_status sg_survey_write_bins(const sg_layout *layout, sg_pair *const *histograms, size_t n_nodes,
                               sg_pair quantum, sg_cursor *question, sg_buf *out, sg_error *err)
{
    sg_buf gathered = {0};
    const sg_section *section = layout->sections;
    for (size_t place = 0, end = n_nodes * layout->n_sent; question->left;) {
        place += sg_cursor_below(question, end - place);
        size_t within = place % layout->n_sent;
        if (within < section->first_sent)
            section = layout->sections;
        while (within >= section->first_sent + section->n_sent)
            section++;
        if (question->failed || !section->n_cells) {
            sg_cursor_fail(question);
            break;
        }
        size_t cell = (within - section->first_sent) / SG_LANES,
               lane = (within - section->first_sent) % SG_LANES;
        size_t first = section->edges[cell],
               n_bins = section->edges[cell + 1] - first - 1; /* The last is known. */
        const sg_pair *slots = histograms[place / layout->n_sent] + layout->tiles[section->tile].first_slot +
                               section->first_slot;
        sg_pair *to = sg_buf_extend(&gathered, n_bins * sizeof *to);
        for (size_t i = 0; to && i < n_bins; i++)
            to[i] = slots[(first + i) * SG_LANES + lane];
    }
    if (gathered.size)
        pack_pairs((const sg_pair *)gathered.data, gathered.size / sizeof(sg_pair), quantum, out);
    sg_pack_finish(out);
    out->failed |= gathered.failed;
    sg_buf_release(&gathered);
    return sg_cursor_finish(question, "request for bins", err);
}

/* The coordinator's side of a survey. */
#include "common/tree/survey.h"

#include <stdlib.h>

#include "common/tree/grower.h"
#include "common/tree/packing.h"

/* Bounds are computed in floating point, so they must miss the lower bound by more than rounding can explain.
 */
static const double rounding_margin = 1e-9;

/* A cell whose bins are fetched. */
typedef struct {
    uint32_t node, feature;
    uint16_t first_bin, n_bins;
    sg_pair before, missing;
} open_cell;

struct sg_survey {
    const sg_layout *layout;
    size_t n_planes;
    sg_cpu_level cpu;
    const sg_node_rules *rules;
    size_t n_nodes;
    const sg_pair *quanta;
    sg_finding *findings;
    sg_pair *sums, *finding_sums;
    sg_lane_ranges *ranges;
    void *scratch;
    open_cell *open;
    sg_pair *bins;
    size_t n_open, open_capacity, n_bins, bins_capacity, last_asked;
    sg_pool pool;
};

sg_status sg_survey_new(const sg_layout *layout, size_t n_planes, size_t max_nodes, sg_cpu_level cpu,
                        sg_survey **out, sg_error *err)
{
    sg_survey *survey = *out = calloc(1, sizeof *survey);
    if (!survey)
        return sg_fail_memory(err);
    *survey = (sg_survey){layout, n_planes, cpu};
    SG_POOL_NEW(&survey->pool, survey->findings, max_nodes);
    SG_POOL_NEW(&survey->pool, survey->sums, max_nodes * n_planes * layout->n_sent);
    SG_POOL_NEW(&survey->pool, survey->finding_sums, max_nodes * 2 * n_planes);
    SG_POOL_NEW(&survey->pool, survey->ranges, max_nodes * layout->n_ranges);
    survey->scratch = sg_pool_alloc(&survey->pool, sg_search_scratch_bytes(layout, n_planes), 1);
    return survey->pool.failed ? sg_fail_memory(err) : SG_OK;
}

void sg_survey_free(sg_survey *survey)
{
    if (!survey)
        return;
    sg_pool_release(&survey->pool);
    free(survey->open);
    free(survey->bins);
    free(survey);
}

void sg_survey_start(sg_survey *survey, const sg_node_rules *rules, size_t n_nodes, const sg_pair *quanta)
{
    survey->rules = rules;
    survey->n_nodes = n_nodes;
    survey->quanta = quanta;
    survey->n_open = survey->n_bins = survey->last_asked = 0;
    for (size_t node = 0; node < n_nodes; node++)
        survey->findings[node] =
            (sg_finding){.best.score = -INFINITY, .sums = survey->finding_sums + node * 2 * survey->n_planes};
    memset(survey->finding_sums, 0, n_nodes * 2 * survey->n_planes * sizeof *survey->finding_sums);
    memset(survey->sums, 0, n_nodes * survey->n_planes * survey->layout->n_sent * sizeof *survey->sums);
    memset(survey->ranges, 0, n_nodes * survey->layout->n_ranges * sizeof *survey->ranges);
}

/* Adds n pairs to each plane. */
static void add_pairs(const sg_survey *survey, sg_pair *pairs, size_t n, size_t plane_stride, sg_cursor *in)
{
    for (size_t plane = 0; plane < survey->n_planes; plane++) {
        sg_unpack_add(&pairs[plane * plane_stride].g, n, 2, survey->quanta[plane].g, in);
        sg_unpack_add(&pairs[plane * plane_stride].h, n, 2, survey->quanta[plane].h, in);
    }
}

static sg_pair *sums_of(const sg_survey *survey, size_t node, const sg_section *section)
{
    return survey->sums + node * survey->n_planes * survey->layout->n_sent + section->first_sent;
}

static sg_lane_ranges *ranges_of(const sg_survey *survey, size_t node, const sg_section *section)
{
    return survey->ranges + node * survey->layout->n_ranges + section->first_range;
}

void sg_survey_merge(sg_survey *survey, sg_cursor *in)
{
    const sg_layout *layout = survey->layout;
    for (size_t node = 0; node < survey->n_nodes; node++) {
        survey->findings[node].n_rows += sg_cursor_uint(in);
        add_pairs(survey, survey->findings[node].sums, 1, 1, in);
        sg_finding_set_total(&survey->findings[node], survey->rules[node].shape);
        for (const sg_section *section = layout->sections; section < layout->sections + layout->n_sections;
             section++) {
            add_pairs(survey, sums_of(survey, node, section), section->n_sent, layout->n_sent, in);
            sg_unpack_add((double *)ranges_of(survey, node, section),
                          section->n_cells * sizeof(sg_lane_ranges) / sizeof(double), 1, survey->quanta->g,
                          in);
        }
    }
    sg_unpack_finish(in);
}

/* Opens the section's cells that may hold a split as good as `to_reach`. False if memory is short. */
static bool open_cells(sg_survey *survey, const sg_search *search, const sg_section *section, double to_reach,
                       sg_buf *question)
{
    size_t node = (size_t)(search->finding - survey->findings);
    const sg_pair *cells = sums_of(survey, node, section);
    sg_lanes lanes = sg_search_lanes(search, section, cells, section->n_cells);
    double bounds[SG_MAX_CELLS * SG_LANES];
    sg_bound_cells[survey->cpu](&lanes, ranges_of(survey, node, section), bounds);
    for (size_t at = SG_LANES; at < section->n_sent; at++) {
        size_t cell = at / SG_LANES, lane = at % SG_LANES;
        if (bounds[at] < to_reach)
            continue;
        uint16_t first_bin = section->edges[cell], n_bins = section->edges[cell + 1] - first_bin - 1;
        if (!n_bins || lane >= section->n_features || !sg_rules_allow(search->rules, section->features[lane]))
            continue;
        if (!SG_GROW(survey->open, survey->open_capacity, survey->n_open + 1))
            return false;
        open_cell *open = &survey->open[survey->n_open++];
        *open =
            (open_cell){(uint32_t)node, section->features[lane], first_bin, n_bins, .missing = cells[lane]};
        for (size_t earlier = 1; earlier < cell; earlier++)
            open->before = sg_pair_add(open->before, cells[earlier * SG_LANES + lane]);
        survey->n_bins += n_bins;
        size_t place = (size_t)(cells - survey->sums) + at;
        sg_buf_uint(question, place - survey->last_asked);
        survey->last_asked = place;
    }
    return true;
}

sg_status sg_survey_ask(sg_survey *survey, sg_buf *question, size_t *n_cells, sg_error *err)
{
    const sg_section *sections = survey->layout->sections, *end = sections + survey->layout->n_sections;
    for (size_t node = 0; node < survey->n_nodes; node++) {
        sg_finding *finding = &survey->findings[node];
        sg_search search = {&survey->rules[node], finding, survey->cpu, survey->scratch};
        for (const sg_section *section = sections; section < end; section++) {
            if (section->n_cells)
                sg_search_cell_edges(&search, section, sums_of(survey, node, section));
            else
                sg_search_section(&search, section, sums_of(survey, node, section), survey->layout->n_sent);
        }
        double to_reach = fmax(finding->best.score, sg_score_to_beat(search.rules, finding));
        for (const sg_section *section = sections; section < end; section++)
            if (section->n_cells &&
                !open_cells(survey, &search, section, to_reach - rounding_margin * fabs(to_reach), question))
                return sg_fail_memory(err);
    }
    *n_cells = survey->n_open;
    if (!SG_GROW(survey->bins, survey->bins_capacity, survey->n_bins + 1))
        return sg_fail_memory(err);
    memset(survey->bins, 0, survey->n_bins * sizeof *survey->bins);
    return sg_buf_status(question, err);
}

void sg_survey_merge_bins(sg_survey *survey, sg_cursor *in)
{
    add_pairs(survey, survey->bins, survey->n_bins, 0, in);
    sg_unpack_finish(in);
}

static void search_cell(const sg_node_rules *rules, sg_finding *finding, const open_cell *cell,
                        const sg_pair *bins)
{
    double slope = rules->slopes ? rules->slopes[cell->feature] : 0;
    uint32_t n_directions = cell->missing.g != 0 || cell->missing.h != 0 ? 2 : 1;
    sg_pair running = cell->before;
    for (uint32_t i = 0; i < cell->n_bins; i++) {
        running = sg_pair_add(running, bins[i]);
        for (uint32_t missing_left = 0; missing_left < n_directions; missing_left++) {
            sg_pair left = missing_left ? sg_pair_add(running, cell->missing) : running;
            double score =
                sg_split_score(&rules->leaf, rules->leaf.plain, left.g, left.h, finding->total, slope);
            uint32_t rank = 2 * (cell->first_bin + i) + missing_left;
            if (sg_split_beats(score, cell->feature, rank, &finding->best))
                finding->best = (sg_split){score, cell->feature, rank, left};
        }
    }
}

const sg_finding *sg_survey_findings(sg_survey *survey)
{
    const sg_pair *bins = survey->bins;
    for (const open_cell *cell = survey->open; cell < survey->open + survey->n_open; bins += cell++->n_bins)
        search_cell(&survey->rules[cell->node], &survey->findings[cell->node], cell, bins);
    return survey->findings;
}

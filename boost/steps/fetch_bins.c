/* FETCH_BINS: fetches the exact sums of the few bins where, by the summaries, the best split may lie.
 * Request: spans of bins. Partial: their sums. Next: FETCH_BINS again if needed, else SUMMARIZE for the
 * next batch. */
#include "boost/steps/steps.h"

sg_status sg_ask_fetch_bins(sg_trainer *trainer, sg_error *err)
{
    bool is_done;
    SG_TRY(sg_summary_search_request_bins(
        trainer->search, sg_start_request(trainer, (sg_StepHeader){SG_STEP_FETCH_BINS}), &is_done, err));
    if (!is_done)
        return SG_OK;
    SG_TRY(sg_grower_accept(trainer->grower, sg_summary_search_results(trainer->search), err));
    return sg_ask_summarize(trainer, err);
}

/* From the node's histogram if that is still held; else its rows are summed again for this one feature. */
static const sg_pair *find_bins(void *context, size_t place, const sg_section *section, size_t lane,
                                size_t *stride)
{
    sg_booster *booster = context;
    const sg_bin_matrix *matrix = &booster->matrix;
    sg_searched_node searched = sg_histograms_searched(booster->histograms, place);
    *stride = searched.histogram ? SG_LANES : 1;
    if (searched.histogram)
        return searched.histogram + matrix->setup->layout.tiles[section->tile].first_slot +
               section->first_slot + lane;
    sg_pair *slots = memset(booster->reread_bins, 0, section->n_bins * sizeof *slots);
    for (size_t b = 0; b < matrix->n_blocks; b++) {
        const sg_row_block *block = matrix->blocks[b];
        sg_segment segment = block->segments[searched.node];
        const uint8_t *bins =
            sg_route_read_bins(booster->threads->router, block, section->features[lane], segment);
        sg_add_column(slots, bins, block->order + segment.begin, segment.end - segment.begin,
                      sg_bin_matrix_gradients(matrix, booster->received.first_output, block->position),
                      matrix->gradient_stride, *booster->quanta);
    }
    return slots;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_summary_scope scope = sg_booster_summary_scope(engine->booster);
    return sg_write_requested_bins(&scope, (sg_bin_source){find_bins, engine->booster}, request, partial,
                                   err);
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_summary_search_merge_bins(trainer->search, partial);
    return SG_OK;
}

const sg_step_type sg_step_fetch_bins = {SG_NEEDS_BOOSTER, compute, merge, sg_ask_fetch_bins};

/* FETCH_BINS: fetches the sums of the few bins where, by the summaries, the best split may lie.
 * Request and partial: see boost/splits/bin_requests.h. Next: FETCH_BINS again if needed, else SUMMARIZE for
 * the next batch. */
#include "boost/splits/bin_requests.h"
#include "boost/steps/steps.h"

sg_status sg_ask_fetch_bins(sg_trainer *trainer, sg_error *err)
{
    bool is_done;
    SG_TRY(sg_summary_search_request_bins(
        trainer->search, sg_start_request(trainer, (sg_StepHeader){SG_STEP_FETCH_BINS}), &is_done, err));
    if (!is_done)
        return SG_OK;
    SG_TRY(sg_tree_group_accept(&trainer->group, sg_summary_search_results(trainer->search), err));
    return sg_ask_summarize(trainer, err);
}

/* The feature's place in a row of its tile, or NULL if it has no byte of its own there. */
static const uint8_t *find_in_rows(const sg_bin_matrix *matrix, size_t tile_index, uint32_t feature)
{
    const sg_tile *tile = &matrix->setup->layout.tiles[tile_index];
    for (const sg_tile_feature *member = tile->members; member < tile->members + tile->n_members; member++)
        if (member->feature == feature && !member->is_sharing)
            return matrix->tiles[tile_index].bins + member->column;
    return NULL;
}

/* Sums a node's rows again, for one plane of one feature. Where they are scattered, each is a cache miss in
 * every column, but only once in a tile. */
static void reread(const sg_booster *booster, const sg_booster_thread *own, uint32_t node, size_t tree,
                   const sg_section *section, size_t lane, size_t plane)
{
    enum { SCATTERED_BELOW_ONE_IN = 16 };
    uint32_t feature = section->features[lane];
    const sg_bin_matrix *matrix = &booster->matrix;
    const sg_setup *setup = matrix->setup;
    sg_column_place column = setup->layout.columns[feature];
    size_t k = sg_setup_gradient_index(setup, booster->group.received[tree].first_output, plane);
    sg_pair quantum = booster->quanta[tree * setup->n_planes + plane];
    const uint8_t *in_rows = find_in_rows(matrix, section->tile, feature);
    size_t row_bytes = matrix->tiles[section->tile].row_bytes;
    for (size_t b = 0; b < matrix->n_blocks; b++) {
        const sg_row_block *block = matrix->blocks[b];
        sg_segment segment = block->segments[node];
        const uint16_t *rows = block->order + segment.begin;
        const sg_gradient *gradients = sg_bin_matrix_gradients(matrix, k, block->position);
        size_t n = segment.end - segment.begin;
        if (column.storage != SG_STORE_WORDS) {
            uint8_t *bins = own->router->bins;
            if (in_rows && n * SCATTERED_BELOW_ONE_IN < block->n_rows)
                for (size_t i = 0, position = block->position; i < n; i++)
                    bins[i] = in_rows[(position + rows[i]) * row_bytes];
            else
                sg_route_read_bins(own->router, block, feature, segment);
            sg_add_column(own->reread_bins, bins, rows, n, gradients, matrix->gradient_stride, quantum);
            continue;
        }
        const uint16_t *words = (const uint16_t *)sg_row_block_column(block, column);
        for (size_t i = 0; i < n; i++) /* Each row as a column of its own, which starts at its bin. */
            sg_add_column(own->reread_bins + words[rows[i]], &(uint8_t){0}, rows + i, 1, gradients,
                          matrix->gradient_stride, quantum);
    }
}

/* From the node's histogram if that is still held. */
static const sg_pair *find_bins(void *context, size_t place, const sg_section *section, size_t lane,
                                size_t plane, int thread, size_t *stride)
{
    const sg_booster *booster = context;
    const sg_booster_thread *own = &booster->threads[thread];
    const sg_setup *setup = booster->matrix.setup;
    const sg_tile *tile = &setup->layout.tiles[section->tile];
    sg_searched_node searched = sg_histograms_searched(booster->histograms, place);
    *stride = searched.histogram ? sg_section_stride(section) : 1;
    if (searched.histogram)
        return searched.histogram + setup->n_planes * tile->first_slot + plane * tile->n_slots +
               section->first_slot + lane;
    memset(own->reread_bins, 0, section->n_bins * sizeof *own->reread_bins);
    reread(booster, own, searched.node, booster->group.node_trees[place], section, lane, plane);
    return own->reread_bins;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_summary_scope scope = sg_booster_summary_scope(engine->booster);
    return sg_write_requested_bins(
        &scope, (sg_bin_source){find_bins, engine->booster, engine->booster->group.own_totals}, engine->team,
        request, partial, err);
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_summary_search_merge_bins(trainer->search, partial);
    return SG_OK;
}

const sg_step_type sg_step_fetch_bins = {SG_NEEDS_BOOSTER, compute, merge, sg_ask_fetch_bins};

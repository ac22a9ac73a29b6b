/* A chunk once it is binned: up to 65,536 rows, by column, with their labels and current margins.
 * Blocks are what threads take when they route rows or compute gradients. */
#ifndef SG_BOOST_ENGINE_ROW_BLOCK_H
#define SG_BOOST_ENGINE_ROW_BLOCK_H

#include "boost/engine/raw_chunk.h"
#include "boost/training_setup.h"

/* A node's rows are order[begin] up to order[end]. */
typedef struct {
    uint32_t begin, end;
    uint32_t left; /* Its left child's index, once the children have their segments. */
} sg_segment;

/* One of the trees that grow together. */
typedef struct {
    uint32_t index, n_trees;
} sg_tree_place;

/* Numbers the nodes of all those trees, for segments and kept histograms. */
static inline uint32_t sg_node_index(sg_tree_place tree, uint32_t node)
{
    return node * tree.n_trees + tree.index;
}

/* A block's margins as another job or fit left them. */
typedef struct {
    uint64_t key;
    size_t n_trees;
    uint8_t *bytes;
} sg_saved_margins;

enum { SG_N_SAVED_MARGINS = 4 };

typedef struct sg_block_folds sg_block_folds;

/* Starts as {0}. */
typedef struct {
    size_t n_rows, stride;
    uint32_t set;
    uint64_t first_row;    /* Within its set. */
    uint64_t *row_numbers; /* As a raw chunk's. */
    uint64_t *hashes;      /* Of the training rows' features, if sg_params_need_hashes. */
    uint8_t *is_drawn;     /* By this round's sampling, if there is any. */
    size_t position;       /* Of its first row in this worker's matrix. */

    uint8_t *columns;
    /* Thin column t lists its rows outside the common bin from thin_starts[t] up to thin_starts[t + 1]. */
    size_t *thin_starts;
    uint16_t *thin_rows;
    uint8_t *thin_bins;

    /* For a float64 part the floats among the margins hold the errors, and its labels are 0: that is all that
     * the gradients of a head without a link depend on. */
    sg_margins margins;
    float *labels;
    double *exact_labels; /* As in sg_scored_rows. */
    bool has_weightless;  /* Some of the weights below are 0. */
    float *weights; /* For fitting: with class weights, and 0 where a row is held out. NULL if all are 1. */
    uint64_t *queries;                          /* NULL unless the head or a callback may want them. */
    size_t n_trees;                             /* That the margins include. */
    uint64_t margins_key;                       /* Says whose trees those are. */
    sg_saved_margins saved[SG_N_SAVED_MARGINS]; /* The latest first. */

    /* The margins start from the predictions of the model that is continued, or else from the base scores and
     * the offsets. Either may be NULL. */
    void *base_margins;
    double *offsets;

    sg_scored_rows evaluated; /* What metrics see: a copy of the held-out rows if a fit has any, else all. */
    uint16_t *held_out;
    size_t n_held_out;
    sg_block_folds *folds; /* NULL unless the job has any. */
    uint64_t fit_hash;     /* Of the fit that the weights and held-out rows are for. */

    /* For each growing tree, `stride` apart: the rows, grouped by node. Those from n_sampled on take no part
     * in growing it. */
    uint16_t *order;
    size_t n_sampled, n_more_orders; /* `order` has room for so many trees after the first. */
    sg_segment *segments;            /* By sg_node_index. */
    size_t segments_capacity;
    sg_scratch *scratch; /* Its arrays may lie in files, so a loop over blocks trims this at each one. */
    sg_pool pool;
} sg_row_block;

SG_NODISCARD sg_status sg_row_block_init(sg_row_block *block, const sg_raw_chunk *raw, const sg_setup *setup,
                                         sg_cpu_level cpu, sg_scratch *scratch, sg_error *err);
void sg_row_block_release(sg_row_block *block);
/* Sets the margins to those before the first tree. */
void sg_row_block_rewind(sg_row_block *block, const sg_objective *objective);
/* To follow any change to the margins of these outputs. */
void sg_row_block_update_errors(sg_row_block *block, const sg_objective *objective, size_t first_output,
                                size_t n_outputs);
/* The rows for metrics, with their current margins. */
const sg_scored_rows *sg_row_block_evaluated(sg_row_block *block, const sg_objective *objective);

static inline uint8_t *sg_row_block_column(const sg_row_block *block, sg_column_place place)
{
    return block->columns + place.index * block->stride;
}

static inline sg_scored_rows sg_row_block_scored(const sg_row_block *block)
{
    return (sg_scored_rows){block->n_rows,  block->margins, block->labels, block->exact_labels,
                            block->weights, block->queries, block->set,    block->first_row};
}

#endif

/* What a worker sends of its histograms, and how those of several workers add up. summary_search.h searches
 * the sum.
 *
 * A partial has a record for each node's rows and totals, and one for each of its sections, in any order;
 * then sg_pack_finish. A record is its number, its size and its contents. */
#ifndef SG_BOOST_SPLITS_SUMMARIES_H
#define SG_BOOST_SPLITS_SUMMARIES_H

#include "boost/splits/search.h"
#include "common/base/bytes.h"

/* What both sides know of the nodes that are summarized. */
typedef struct {
    const sg_layout *layout;
    sg_leaf_shape shape;
    size_t n_nodes;
    /* By node. */
    const sg_node_rules *rules;
    const uint32_t *trees;
    const float *mean_gradients; /* And by output: G / H, or 0 in a root. They change no split. */
    const sg_pair *quanta;       /* By tree and plane. */
    sg_cpu_level cpu;
} sg_summary_scope;

static inline size_t sg_scope_n_planes(const sg_summary_scope *scope)
{
    return sg_shape_n_sums(scope->shape);
}

static inline const sg_pair *sg_scope_quanta(const sg_summary_scope *scope, size_t node)
{
    return scope->quanta + scope->trees[node] * sg_scope_n_planes(scope);
}

/* Whether the score of splits is such that cells can bound it. */
static inline bool sg_can_summarize(sg_leaf_shape shape, double l2)
{
    return sg_shape_n_sums(shape) == 1 || (!shape.full && shape.n_lower_limbs <= 1 && l2 > 0);
}

typedef enum {
    SG_SENT_WHOLE,
    SG_SENT_BY_CELLS, /* A summary for each output: see boost/kernels/histogram_summary.h. */
    SG_SENT_ROUNDED,  /* See category_summary.h. */
} sg_section_form;

sg_section_form sg_form_of(sg_leaf_shape shape, const sg_section *section);
/* About the most that a worker sends of one node. */
size_t sg_summaries_bytes(const sg_layout *layout, sg_leaf_shape shape);
/* Whether any section is not sent whole, so that bins may be fetched. */
bool sg_has_summaries(const sg_layout *layout, sg_leaf_shape shape);

/* A node's records are its totals, then its sections. */
static inline size_t sg_records_per_node(const sg_summary_scope *scope)
{
    return 1 + scope->layout->n_sections;
}

void sg_write_section_summary(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out);
/* Deals a partial's records out to the parts, as slices.h says. */
void sg_cut_summaries(const sg_summary_scope *scope, sg_cursor *partial, sg_buf *parts, size_t n_parts);

/* Returns its number. */
size_t sg_read_summary_record(const sg_summary_scope *scope, sg_cursor *in, sg_bytes *contents);
void sg_add_totals(const sg_summary_scope *scope, size_t node, sg_cursor *contents, sg_search_result *result);
/* A section's sum is its planes, each output's cells, or what category_summary.h says. The size is a multiple
 * of the alignment. */
enum { SG_SECTION_SUM_ALIGNMENT = _Alignof(sg_summary_cell) };
size_t sg_section_sum_bytes(sg_leaf_shape shape, const sg_section *section);
/* With `is_first` it sets the sum instead. */
void sg_add_section_summary(const sg_summary_scope *scope, size_t node, const sg_section *section,
                            bool is_first, sg_cursor *contents, void *sum);

#endif

/* Which features a node may split on, and which way: column sampling, interaction and monotone constraints.
 */
#ifndef SG_BOOST_SPLITS_CONSTRAINTS_H
#define SG_BOOST_SPLITS_CONSTRAINTS_H

#include "boost/bins/bins.h"
#include "data/schema/schema.h"
#include "model/params.h"

typedef struct {
    const sg_params *params;
    size_t n_features;
    int8_t *slopes; /* NULL if no feature is monotone. */
    size_t n_groups;
    bool *groups; /* Whether group g has feature f, at [g * n_features + f]. */
    size_t n_usable, n_in_tree;
    uint32_t *usable, *in_tree, *candidates;
    bool *is_in_tree; /* By feature. */
} sg_constraints;

/* SG_EUSAGE if the settings name unknown or unsuitable features. Without `bins` it only checks that. */
SG_NODISCARD sg_status sg_constraints_init(sg_constraints *constraints, const sg_params *params,
                                           const sg_schema *schema, const sg_feature_bins *bins,
                                           sg_pool *pool, sg_error *err);
/* Sets the marks, by feature, of those that --leave-out names. */
SG_NODISCARD sg_status sg_mark_left_out(const sg_params *params, const sg_schema *schema, bool *marks,
                                        sg_error *err);
/* Whether some node may be denied some feature. */
bool sg_constraints_restrict(const sg_constraints *constraints);
void sg_constraints_start_tree(sg_constraints *constraints, uint64_t tree_key);
/* Sets allowed[f] for a node below splits on the features of `path`. */
void sg_constraints_allow(sg_constraints *constraints, uint64_t node_key, const uint32_t *path, size_t depth,
                          bool *allowed);

#endif

/* What an engine holds while it boosts. It is made anew whenever the shards or the set-up change. */
#ifndef SG_BOOST_ENGINE_BOOSTER_H
#define SG_BOOST_ENGINE_BOOSTER_H

#include <pthread.h>

#include "boost/engine/route_rows.h"
#include "boost/engine/sample_rows.h"
#include "boost/engine/state.h"
#include "boost/histograms/build.h"
#include "boost/splits/summary_search.h"
#include "boost/trees/quantile_leaves.h"
#include "boost/trees/tree_group.h"
#include "model/heads/evaluation.h"

/* What follows a tree. */
enum {
    SG_ROUND_ENDS = 1, /* Evaluate the validation sets, and report. */
    SG_ROUND_GRADIENTS = 2,
    SG_ROUND_TRAINING_METRICS = 4,
    SG_ROUND_LOSS_ONLY = 8,      /* A trial needs no other metric. */
    SG_ROUND_STARTING_LOSS = 16, /* Never sent: SYNC implies it while there is no tree. */
};

typedef struct {
    _Alignas(64) sg_router *router; /* No two threads write to one cache line. */
    float *g, *h;                   /* For a head's batch. */
    void *head_scratch;
    sg_gradient *largest;     /* For each of the set-up's gradients. */
    sg_gradient_sizes *sizes; /* NULL unless rows are sampled by gradient. */
    sg_evaluation *evaluations[SG_MAX_SETS];
    sg_buf report; /* Its share of the summaries. */
    /* By place in the batch. Only those that it lists are in use, and the others have no sums. */
    sg_search_result *results;
    uint32_t *searched_places;
    size_t n_searched;
    sg_pair *result_sums;
    void *search_scratch;
    sg_pair *reread_bins; /* Of one feature. */
    sg_pool pool;
} sg_booster_thread;

/* How rows go down one tree. */
typedef struct {
    sg_routes routes;
    uint32_t *reachable;
    size_t n_reachable, reachable_capacity;
} sg_routed_tree;

typedef struct sg_booster {
    sg_engine *engine;
    sg_row_block **blocks; /* Those for training come first. */
    size_t n_blocks;
    sg_bin_matrix matrix;
    sg_histograms *histograms;
    sg_booster_thread *threads;
    sg_evaluation **used_evaluations; /* Room for one of each thread. */
    int n_engine_threads;   /* While there is a booster, the engine's team has only those that pay. */
    int most_threads;       /* Those that may. Each has a member of `threads`. */
    uint64_t settings_hash; /* Of the trial that it was made for. */
    uint64_t n_trees;       /* Finished so far. */
    sg_gradient *largest;   /* Of this round's gradients. */
    float sampling_scale;   /* For this round: see sg_gradient_sizes_scale. */
    double *softness;       /* By output, in the label's units. 0 unless its leaves are refitted. */

    /* The trees that are growing: some or all of a round's. */
    uint32_t n_growing;
    sg_pair *quanta;        /* By tree and plane. */
    sg_routed_tree *routed; /* By tree. */
    bool is_started;        /* The training blocks have their roots. */
    sg_grower *grower;
    size_t max_batch_nodes; /* The grower's. */
    const sg_node_rules *rules;
    sg_search_result *results; /* The best of all threads'. */
    sg_refit refit;
    struct sg_residual *residuals;
    /* The same, when the coordinator grows them. */
    sg_tree_group group;
    bool has_summaries;
    sg_buf *partial; /* The partial, to which threads add under the lock. */
    pthread_mutex_t partial_lock;

    sg_tree replayed;
    sg_routes routes; /* Of the refit's tree. */
    sg_pool pool;
} sg_booster;

/* Once the engine's rows are binned. After a failure, sg_engine_drop_booster frees what was made. */
SG_NODISCARD sg_status sg_engine_make_booster(sg_engine *engine, sg_error *err);
/* Gives each block the margins of the trees that `key` stands for: as it last had them, or else without
 * trees.
 */
SG_NODISCARD sg_status sg_booster_switch_margins(sg_booster *booster, uint64_t key, sg_error *err);
/* Sets the quanta of the next n_growing trees from the largest gradients, and picks their features. */
SG_NODISCARD sg_status sg_booster_start_tree(sg_booster *booster, sg_error *err);
/* Routes the rows to the batches' nodes, and builds their histograms. The visitor's context is the booster.
 */
SG_NODISCARD sg_status sg_booster_build_histograms(sg_booster *booster, sg_histogram_request request,
                                                   sg_error *err);
sg_summary_scope sg_booster_summary_scope(const sg_booster *booster);

/* Adds the trees that grew, or else one, to the margins of the blocks that lack just these. With
 * SG_ROUND_ENDS among the flags it goes on to sg_booster_report, block by block while each is in cache. */
SG_NODISCARD sg_status sg_booster_add_tree(sg_booster *booster, const sg_tree *trees, unsigned flags,
                                           sg_buf *partial, sg_error *err);
/* Evaluates and computes gradients, as the flags say, and appends the round's report. */
SG_NODISCARD sg_status sg_booster_report(sg_booster *booster, unsigned flags, sg_buf *partial, sg_error *err);

/* Sets the softness of a finished tree's outputs from its leaves. That depends on the tree alone, so engines
 * agree on it, even after a restart. */
SG_NODISCARD sg_status sg_booster_note_tree(sg_booster *booster, const sg_tree *tree, sg_error *err);
/* Fills in the weights for the refit's current pass. */
SG_NODISCARD sg_status sg_booster_weigh_residuals(sg_booster *booster, sg_error *err);

/* Calls the custom head and metric that take all rows, if any, as the flags say. The blocks are scored. */
SG_NODISCARD sg_status sg_booster_call_on_all_rows(sg_booster *booster, unsigned flags, sg_error *err);

#endif

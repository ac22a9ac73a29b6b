/* Lays a model's trees out for the walking kernel. */
#include "model/predict/predictor.h"

#include <stdlib.h>

#include "model/predict/bitset_predictor.h"

enum { STEP_CYCLES = 4, COPY_CYCLES = 2 }; /* For each level of a tree, and for each column. */

typedef struct {
    sg_predictor *predictor;
    sg_walk_node *nodes;
    sg_walk_set *sets;
    uint32_t *set_bits;
    uint32_t n_set_bits;
} builder;

/* The listed categories go to the second child, so the right child comes first. */
static sg_walk_set add_set(builder *build, const sg_tree *tree, const sg_tree_node *node)
{
    sg_walk_set set = {build->n_set_bits, sg_set_end_of(tree, node)};
    for (size_t i = !node->missing_left; i <= node->n_codes; i++) {
        uint32_t bit = set.set_start + (i ? tree->codes[node->first_code + i - 1] + 1U : 0);
        build->set_bits[bit / 32] |= 1U << bit % 32;
    }
    build->n_set_bits += set.set_end + 1;
    return set;
}

/* Where a node stands. Siblings may swap places. */
typedef struct {
    uint32_t index, depth;
} place;

static void add_tree(builder *build, const sg_tree *tree, sg_walk_tree *walked, place *places, float *values)
{
    for (size_t i = 0; i < tree->n_nodes; i++) {
        const sg_tree_node *node = &tree->nodes[i];
        uint32_t at = walked->root + places[i].index;
        sg_walk_node *out = &build->nodes[at];
        *out = (sg_walk_node){.first = node->left ? walked->root + node->left : at};
        if (!node->left) {
            out->least = (uint32_t)i;
            for (size_t k = 0; k < tree->n_values; k++)
                values[(size_t)places[i].index * tree->n_values + k] = tree->values[i * tree->n_values + k];
            continue;
        }
        uint32_t depth = places[i].depth + 1;
        walked->depth = SG_MAX(walked->depth, depth);
        bool right_first = node->by_category || !node->missing_left;
        places[node->left] = (place){node->left + right_first, depth};
        places[node->left + 1] = (place){node->left + !right_first, depth};
        out->column = build->predictor->feature_columns[node->feature];
        if (node->by_category) {
            build->sets[at] = add_set(build, tree, node);
            walked->has_categories = true;
        } else {
            uint32_t key = sg_float_key(node->threshold);
            /* Either the keys from 1 to below this one, or all from it on. A branch would be mispredicted. */
            out->least = key - (key - 1) * right_first;
            out->count = key * right_first - out->least;
        }
    }
    walked->values = values;
}

static void choose_columns(sg_predictor *predictor, const sg_model *model, bool *used)
{
    const sg_schema *schema = model->schema;
    for (size_t t = 0; t < model->forest.count; t++) {
        const sg_tree *tree = &model->forest.trees[t];
        for (size_t i = 0; i < tree->n_nodes; i++)
            used[tree->nodes[i].left ? tree->nodes[i].feature : schema->n_features] = true;
    }
    for (int categories = 0; categories < 2; categories++) {
        predictor->n_numbers = predictor->n_columns;
        for (uint32_t f = 0; f < schema->n_features; f++) {
            if (used[f] && sg_feature_splits_by_set(&schema->features[f]) == categories) {
                predictor->feature_columns[f] = (uint32_t)predictor->n_columns;
                predictor->column_features[predictor->n_columns++] = f;
            }
        }
    }
    predictor->takes_plain_rows = !schema->reading.na.count;
    for (size_t f = 0; f < schema->n_features; f++) {
        sg_feature *feature = &schema->features[f];
        feature->unused = !used[f];
        if (feature->unused)
            predictor->feature_columns[f] = (uint32_t)predictor->n_columns;
        else if (feature->kind != SG_FEATURE_NUMBER || sg_feature_is_recoded(feature))
            predictor->takes_plain_rows = false;
    }
}

static sg_status lay_out(sg_predictor *predictor, const sg_model *model, sg_pool *scratch, sg_error *err)
{
    const sg_forest *forest = &model->forest;
    size_t n_nodes = 0, n_values = 0, most_nodes = 0, n_set_bits = 1;
    for (size_t t = 0; t < forest->count; t++) {
        const sg_tree *tree = &forest->trees[t];
        n_nodes += tree->n_nodes;
        n_values += tree->n_nodes * tree->n_values;
        most_nodes = SG_MAX(most_nodes, tree->n_nodes);
        for (size_t i = 0; i < tree->n_nodes; i++)
            n_set_bits += tree->nodes[i].by_category ? sg_set_end_of(tree, &tree->nodes[i]) + 1 : 0;
    }
    if (n_nodes > UINT32_MAX || n_set_bits > UINT32_MAX)
        return sg_fail(err, SG_ELIMIT, "the model has over 2^32 nodes or category bits");
    builder build = {predictor, .n_set_bits = 1}; /* Bit 0 stays clear, for nodes without a set. */
    sg_pool *pool = &predictor->pool;
    SG_POOL_NEW(pool, build.nodes, n_nodes);
    SG_POOL_NEW(pool, build.sets, n_set_bits > 1 ? n_nodes : 0);
    SG_POOL_NEW(pool, build.set_bits, n_set_bits / 32 + 1);
    SG_POOL_NEW(pool, predictor->trees, forest->count);
    SG_POOL_NEW(pool, predictor->column_features, model->schema->n_features);
    SG_POOL_NEW(pool, predictor->feature_columns, model->schema->n_features);
    float *values = sg_pool_alloc(pool, n_values, sizeof *values);
    place *places = sg_pool_alloc(scratch, most_nodes, sizeof *places);
    uint32_t root = 0;
    bool *used = sg_pool_alloc(scratch, model->schema->n_features + 1, sizeof *used);
    if (pool->failed || scratch->failed)
        return sg_fail_memory(err);
    choose_columns(predictor, model, used);
    predictor->walk_cycles = COPY_CYCLES * predictor->n_columns + 1;
    for (size_t t = 0; t < forest->count; t++) {
        const sg_tree *tree = &forest->trees[t];
        predictor->trees[t].root = root;
        for (uint32_t i = 0; i < tree->n_nodes; i++)
            places[i] = (place){i};
        add_tree(&build, tree, &predictor->trees[t], places, values);
        predictor->walk_cycles += (size_t)STEP_CYCLES * (predictor->trees[t].depth + 1);
        root += (uint32_t)tree->n_nodes;
        values += tree->n_nodes * tree->n_values;
    }
    predictor->forest = (sg_walk_forest){build.nodes, build.sets, build.set_bits};
    return sg_bitset_lay_out(predictor, model, err);
}

sg_status sg_predictor_new(const sg_model *model, sg_predictor **out, sg_error *err)
{
    sg_pool scratch = {0};
    sg_predictor *predictor = calloc(1, sizeof *predictor);
    sg_status rc = predictor ? sg_cpu_choose(&predictor->cpu, err) : sg_fail_memory(err);
    if (rc == SG_OK)
        rc = lay_out(predictor, model, &scratch, err);
    sg_pool_release(&scratch);
    if (rc != SG_OK)
        sg_predictor_free(predictor);
    *out = rc == SG_OK ? predictor : NULL;
    return rc;
}

void sg_predictor_free(sg_predictor *predictor)
{
    if (predictor)
        sg_pool_release(&predictor->pool);
    free(predictor);
}

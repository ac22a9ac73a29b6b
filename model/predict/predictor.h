/* The inside of a predictor. */
#ifndef SG_MODEL_PREDICT_PREDICTOR_H
#define SG_MODEL_PREDICT_PREDICTOR_H

#include "model/predict/predict.h"
#include "model/predict/walk_kernel.h"

typedef struct {
    uint32_t root, depth;
    bool has_categories;
    const float *values; /* Of its nodes in walking order, from the root's on. */
} sg_walk_tree;

/* Rows are copied into columns for just the features that the trees use: numbers first, then categories. */
struct sg_predictor {
    sg_cpu_level cpu;
    sg_walk_forest forest;
    sg_walk_tree *trees;
    struct sg_bitset_predictor *bitsets; /* For many rows at once. May be NULL. */
    size_t walk_cycles;                  /* A rough cost of walking one row. */
    size_t n_columns, n_numbers;
    uint32_t *column_features;
    uint32_t *feature_columns; /* n_columns for a feature that is not used. */
    bool takes_plain_rows;     /* Each feature that it reads is a number that needs only be rounded. */
    sg_pool pool;
};

static inline bool sg_predictor_uses(const sg_predictor *predictor, size_t feature)
{
    return predictor->feature_columns[feature] < predictor->n_columns;
}

/* Bit 0 of a set is for missing values, bit c + 1 for code c, and the last for all greater codes. */
static inline uint32_t sg_set_end_of(const sg_tree *tree, const sg_tree_node *node)
{
    return node->n_codes ? tree->codes[node->first_code + node->n_codes - 1] + 2U : 1;
}

/* A number, clamped as in training, or the bits of a category's key; see sg_walk_node. */
static inline float sg_column_value(const sg_predictor *predictor, size_t column, float value)
{
    if (column < predictor->n_numbers)
        return sg_clamp_feature(value);
    return sg_float_of_bits(value >= 0 && value < SG_MAX_CATEGORIES ? (uint32_t)value + 1 : 0);
}

#endif

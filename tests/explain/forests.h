/* Random models that no trainer would make, and rows for them. */
#ifndef SG_TESTS_EXPLAIN_FORESTS_H
#define SG_TESTS_EXPLAIN_FORESTS_H

#include <statgrove/explain.h>

#include "model/predict/predictor.h"
#include "tests/support/test.h"

enum { N_CATEGORIES = 6 };

/* With no trees yet. Feature 1 holds categories if asked, each called by its code. */
sg_model *empty_model(size_t n_features, size_t n_outputs, bool with_categories);
/* Gives the leaf two children, with `left_share` of its cover on the left, and returns the left one. */
uint32_t split_leaf(sg_tree *tree, uint32_t leaf, uint32_t feature, float threshold, double left_share);
/* Makes the model ready for use. */
void finish_model(sg_model *model);

typedef struct {
    uint64_t seed;
    size_t n_features, n_outputs, n_trees, n_splits;
    size_t feature_step; /* Trees use the multiples of this; 0 is 1. */
    bool chains;         /* Each split is below the one before. */
} forest_recipe;

/* With categories, repeated features, empty leaves, extreme thresholds and several values a leaf. */
sg_model *random_model(forest_recipe recipe);
/* A malloc'ed array, by row, with NaN, infinities and values on thresholds. */
float *random_rows(uint64_t seed, size_t n_rows, size_t n_features);
sg_table *dense_table(const float *values, size_t n_rows, size_t n_features);
/* A malloc'ed array. */
double *explain_table(const sg_model *model, const sg_table *table, size_t n_rows,
                      sg_explain_features features, int n_threads);

#endif

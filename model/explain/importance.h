/* How much the trees lean on each feature. Each measure is a row of a table. */
#ifndef SG_MODEL_EXPLAIN_IMPORTANCE_H
#define SG_MODEL_EXPLAIN_IMPORTANCE_H

#include <statgrove/explain.h>

#include "model/tree.h"

typedef struct {
    const char *name;
    double (*of_split)(const sg_tree_node *split);
    bool is_mean; /* Over the feature's splits; otherwise their sum. */
    bool is_count;
} sg_importance;

enum { SG_N_IMPORTANCES = 5 };
extern const sg_importance sg_importances[SG_N_IMPORTANCES]; /* Reports rank by the first. */

#endif

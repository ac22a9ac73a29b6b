/* What `inspect` says of a model. Each report is JSON, NULL if memory is short, and its text is made from
 * that. */
#ifndef SG_MODEL_EXPLAIN_REPORT_H
#define SG_MODEL_EXPLAIN_REPORT_H

#include "common/base/json.h"
#include "model/model.h"
#include <statgrove/explain.h>

/* Its signature, size, settings, and its features with their importances. */
json_t *sg_model_report(const sg_model *model);
void sg_model_report_text(json_t *report, sg_buf *out);

/* What tuning chose or how the folds did, from a model's member "validation". Nothing for NULL. */
void sg_validation_text(json_t *validation, sg_buf *out);

/* One tree's nodes, with names, raw thresholds and categories in place of indexes and codes. */
json_t *sg_tree_report(const sg_model *model, size_t index);
void sg_tree_report_text(json_t *report, sg_buf *out);

/* Replaces *out with the output's class, its label, or LABEL_N for one of a label's several; returns that, or
 * NULL if memory is short. */
const char *sg_output_name(const sg_model *model, size_t output, sg_buf *out);
json_t *sg_output_names(const sg_model *model, size_t first, size_t count);
/* Appends a text, a number or an array of them, as is safe for a terminal. */
void sg_put_report_value(json_t *value, size_t most_items, sg_buf *out);

/* How much the trees lean on each feature. Each measure is a row of a table. */
typedef struct {
    const char *name;
    double (*of_split)(const sg_tree_node *split);
    bool is_mean; /* Over the feature's splits; otherwise their sum. */
    bool is_count;
} sg_importance;

enum { SG_N_IMPORTANCES = 5 };
extern const sg_importance sg_importances[SG_N_IMPORTANCES]; /* Reports rank by the first. */

#endif

/* The inside of a streaming metric, and the table of built-in ones. */
#ifndef SG_METRICS_STREAMING_H
#define SG_METRICS_STREAMING_H

#include <statgrove/metrics.h>

#include "common/base/memory.h"
#include "common/reduce/compact_sum.h"
#include "common/stats/option_words.h"

enum { SG_MAX_METRIC_CELLS = 1 << 22, SG_MAX_METRIC_VARIABLES = 1024, SG_METRIC_BLOCK = 512 };

/* As the user gave them: 0 or NULL where they did not. */
typedef struct {
    int64_t num_classes, num_thresholds, k;
    char *thresholds, *curve, *summation_method, *class_id;
} sg_metric_params;
extern const sg_option sg_metric_options[];

/* Some elements of a batch, with the weights broadcast. */
typedef struct {
    size_t count;
    double predictions[SG_METRIC_BLOCK], labels[SG_METRIC_BLOCK], weights[SG_METRIC_BLOCK];
} sg_metric_block;

typedef struct {
    const char *name, *help;
    const char *settings; /* The options that it takes, with spaces between them. */
    /* Optional. Notes its settings and declares the variables whose shapes depend on them. */
    sg_status (*configure)(sg_metric *metric, const sg_metric_params *params, sg_error *err);
    /* A metric of elements has `add` and perhaps `check`. One of whole rows has `add_rows`, which gets each
     * batch twice, first only to check it. */
    sg_status (*check)(const sg_metric *metric, const sg_metric_block *block, sg_error *err);
    void (*add)(sg_metric *metric, const sg_metric_block *block);
    sg_status (*add_rows)(sg_metric *metric, const sg_metric_batch *batch, bool only_checks, sg_error *err);
    /* If its cells are not simply its variables' elements. */
    sg_status (*derive)(const sg_metric *metric, size_t variable, double *out, sg_error *err);
    void (*value)(const sg_metric *metric, const sg_tensor *variables, double *out);
    const char *scalars[2]; /* Its variables, if they are two numbers. */
    bool ignores_labels, tests_equality;
} sg_metric_row;

extern const sg_metric_row *const sg_metric_rows[]; /* Ends with NULL. */

typedef struct {
    const char *name, *collections;
    sg_shape shape;
    size_t first_cell;
    double *initial; /* One for each element, or NULL. */
} sg_variable;

typedef struct {
    size_t cell;
    double term;
} sg_staged_term;

struct sg_metric {
    const sg_metric_row *row;  /* NULL in a user's own. */
    sg_metric_definition user; /* Only its functions and context. */
    const char *type;
    sg_buf settings, definition;
    sg_variable *variables;
    size_t n_variables, variable_capacity;
    sg_shape value_shape;
    sg_compact_sum *cells;
    size_t n_cells;
    bool failed; /* A term was lost for lack of memory. */

    size_t n_classes, k;
    int64_t class_id;
    bool has_class_id;
    struct sg_thresholds *thresholds;

    /* An update that may yet be refused. */
    bool is_staging;
    sg_staged_term *staged;
    size_t n_staged, staged_capacity;
    sg_pool pool;
};

/* For `configure`. */
SG_NODISCARD sg_status sg_metric_declare(sg_metric *metric, const char *name, sg_shape shape, sg_error *err);
void sg_metric_note_setting(sg_metric *metric, const char *name, const char *value);
void sg_metric_note_number(sg_metric *metric, const char *name, int64_t value);

static inline void sg_metric_add_term(sg_metric *metric, size_t cell, double term)
{
    metric->failed |= !sg_compact_sum_add(&metric->cells[cell], term);
}

/* What a row with no `add_rows` does, for one that takes only some batches by rows. */
SG_NODISCARD sg_status sg_metric_add_elements(sg_metric *metric, const sg_metric_batch *batch,
                                              bool only_checks, sg_error *err);

/* Matches the weights' axes to `shape` and checks that they broadcast over it. */
SG_NODISCARD sg_status sg_weights_fit(sg_tensor *weights, sg_shape shape, sg_error *err);
/* The weights of some elements of that shape. NULL gives ones. */
void sg_weights_read(const sg_tensor *weights, const sg_shape *shape, size_t first, size_t count,
                     double *out);

SG_NODISCARD sg_status sg_metric_from_params(const char *type, const sg_metric_params *params,
                                             sg_metric **out, sg_error *err);
/* An empty metric from another's `definition`. A user's own comes without its functions. */
SG_NODISCARD sg_status sg_metric_from_definition(sg_bytes definition, sg_metric **out, sg_error *err);
/* A partial: the definition, then the cells that are not zero. */
void sg_metric_write(const sg_metric *metric, sg_buf *out);
SG_NODISCARD sg_status sg_metric_read(sg_bytes partial, sg_metric **out, sg_error *err);

/* An update in two steps, so that several metrics can take a batch or refuse it together. */
SG_NODISCARD sg_status sg_metric_stage(sg_metric *metric, const sg_metric_batch *batch, sg_error *err);
SG_NODISCARD sg_status sg_metric_apply(sg_metric *metric, const sg_metric_batch *batch, sg_error *err);
SG_NODISCARD sg_status sg_metric_read_variable(const sg_metric *metric, size_t index, sg_tensor *out,
                                               sg_error *err);

/* Takes the tensor, even on failure. The name is "prefix/name", or with a NULL prefix just the name. */
SG_NODISCARD sg_status sg_named_tensors_append(sg_named_tensors *list, const char *prefix, const char *name,
                                               sg_tensor *tensor, sg_error *err);

extern const sg_metric_row sg_streaming_mean, sg_streaming_accuracy, sg_streaming_mean_squared_error,
    sg_streaming_root_mean_squared_error, sg_streaming_mean_absolute_error, sg_streaming_log_loss,
    sg_streaming_precision, sg_streaming_recall, sg_streaming_confusion_matrix,
    sg_streaming_mean_per_class_accuracy, sg_streaming_precision_at_k, sg_streaming_recall_at_k,
    sg_streaming_precision_at_thresholds, sg_streaming_recall_at_thresholds, sg_streaming_auc;

#endif

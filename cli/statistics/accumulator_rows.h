/* The contents of scalar, tensor and quantile accumulators, in and out. */
#ifndef SG_STATISTICS_ACCUMULATOR_ROWS_H
#define SG_STATISTICS_ACCUMULATOR_ROWS_H

#include "cli/statistics/action.h"

enum { SG_MAX_ROW_COLUMNS = 5 };

/* One column's names: in a CSV header, and in JSON. A table ends with {0}. */
typedef struct {
    const char *stem, *key;
    sg_dtype dtype;
    bool is_optional;
} sg_row_column;

/* Partition, feature, dimension, gradient and hessian; and the four members of a sketch's entries. */
extern const sg_row_column sg_stats_columns[], sg_sketch_columns[];

/* The rows for one accumulator. Stats have the tensors of sg_stats_columns; a quantile one has values and
 * weights, or those of sg_sketch_columns. One that was left out is {0}. */
typedef struct {
    const char *name;
    sg_tensor tensors[SG_MAX_ROW_COLUMNS];
    sg_buf cells[SG_MAX_ROW_COLUMNS];
    unsigned id_classes; /* Of its feature ids. */
} sg_row_group;

typedef struct {
    sg_kind kind;
    sg_row_group *groups;
    size_t count, capacity;
} sg_row_groups;

/* Reads the CSV input: one group, named `name`; or if that is NULL, one for each value of the column `name`.
 * Release them even after a failure. */
SG_NODISCARD sg_status sg_row_groups_read(sg_action_call *call, const char *name, bool are_sketch_entries,
                                          sg_row_groups *out, sg_error *err);
void sg_row_groups_release(sg_row_groups *groups);
sg_stats sg_row_group_stats(const sg_row_group *group);
/* From the tensors of sg_sketch_columns. */
SG_NODISCARD sg_status sg_row_group_sketch(const sg_row_group *group, sg_sketch **out, sg_error *err);

/* SG_EUSAGE if one table of CSV cannot hold them all. */
SG_NODISCARD sg_status sg_rows_check_alike(const sg_summaries *summaries, sg_error *err);
/* Of a quantile accumulator, CSV shows either the sketch or the boundaries. */
SG_NODISCARD sg_status sg_rows_print_csv(const sg_summaries *summaries, bool with_names, bool shows_sketch,
                                         sg_error *err);
void sg_rows_add_to_json(const sg_summary *summary, json_t **object);

/* Deserializes what `serialize --json` printed. */
sg_action_function sg_action_deserialize_json;

#endif

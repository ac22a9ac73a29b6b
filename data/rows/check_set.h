/* What no single run of labelled rows can show: that each query's rows are together, and that all files of a
 * set have weights if one has. Whoever holds rows describes them, and one place checks the descriptions. */
#ifndef SG_DATA_ROWS_CHECK_SET_H
#define SG_DATA_ROWS_CHECK_SET_H

#include "data/io/source.h"
#include "data/rows/rows.h"

/* Starts as {0}, but for the first member. */
typedef struct {
    bool queries_may_recur; /* They are only the groups of folds. */
    sg_dictionary queries;
    sg_phrase first_file; /* Empty until there are rows. */
    uint64_t sides;
    uint64_t n_weightless; /* Rows of runs in which every weight is zero. */
} sg_set_check;

/* Appends nothing if there are no rows. None of their chunks may have been dropped. */
void sg_set_check_describe(const sg_rows *rows, sg_buf *out);
/* Takes the descriptions in the order of their rows. */
SG_NODISCARD sg_status sg_set_check_add(sg_set_check *check, sg_bytes description, sg_error *err);
void sg_set_check_release(sg_set_check *check);

#endif

/* The files that XGBoost and LightGBM keep beside a text file: a.libsvm.weight and the like. They hold group
 * sizes, or a weight or an offset for each row. */
#ifndef SG_ROWS_SIDECAR_H
#define SG_ROWS_SIDECAR_H

#include "data/io/source.h"
#include "data/rows/rows.h"

bool sg_is_sidecar(const char *path);
/* Reads those beside the source's file, except where the file or an option gives that side already. */
SG_NODISCARD sg_status sg_sidecars_read(sg_source *source, sg_error *err);
bool sg_source_has_sidecars(const sg_source *source);
/* SG_ESHAPE if they do not cover the first n_rows rows or, if those are `all`, cover more. */
SG_NODISCARD sg_status sg_sidecars_check(const sg_source *source, uint64_t n_rows, bool all, sg_error *err);
/* Puts what they say of a row of the file, as the first reserved row. */
void sg_sidecars_put(sg_rows *rows, uint64_t row_in_file);

#endif

/* Downloads the ranges of a source that is an object. */
#ifndef SG_DATA_IO_OBJECT_INPUT_H
#define SG_DATA_IO_OBJECT_INPUT_H

#include "common/base/s3/download.h"
#include "data/io/input.h"

/* The range's stored bytes, with the layout's footer in place of the last ones. */
SG_NODISCARD sg_status sg_object_input_open(const sg_source *source, const sg_range *range, sg_download **out,
                                            sg_error *err);
/* Reads ranges of the object, end to end. SG_ECORRUPT unless it has them all. */
SG_NODISCARD sg_status sg_object_input_fetch(const sg_source *source, const sg_object_range *ranges,
                                             size_t n_ranges, void *to, sg_error *err);

/* A small object takes far longer to ask for than to read. So whoever reads many in a row starts the download
 * of one that is this many ahead, and the next input for that range takes it over. */
enum { SG_PREFETCH_DISTANCE = 16 };
/* Does nothing for a file or a large range, and leaves any failure to that input. For the whole file,
 * it may be called while another thread finds the layout. */
void sg_prefetch_start(const sg_source *source, const sg_range *range);
void sg_prefetch_drop(const sg_source *source);

#endif

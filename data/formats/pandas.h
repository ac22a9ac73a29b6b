/* What pandas, Dask and pyarrow note about a frame in the metadata of an Arrow or Parquet schema. */
#ifndef SG_DATA_FORMATS_PANDAS_H
#define SG_DATA_FORMATS_PANDAS_H

#include "data/io/source.h"

/* Makes the index's columns optional, and the declared categoricals categorical. `metadata` is an
 * ArrowSchema's, and may be NULL. The source has its names. */
SG_NODISCARD sg_status sg_pandas_apply_metadata(const char *metadata, sg_source *source, sg_error *err);

#endif

/* Measuring a range of a file: finding its last whole record, counting its lines and taking its CRC. That
 * reads every byte, so a process that cuts a large table asks others to do it. */
#ifndef SG_DATA_SHARDS_MEASURE_RANGE_H
#define SG_DATA_SHARDS_MEASURE_RANGE_H

#include "data/formats/block_reader.h"
#include "data/io/format_interface.h"
#include "data/shards/shard.h"

/* Adds whole records to the range until the offset `cut` is all but reached. `by_query` may be NULL. */
SG_NODISCARD sg_status sg_measure_records(sg_reader *reader, const sg_binding *by_query,
                                          sg_record_block *block, uint64_t cut, sg_range *range,
                                          sg_error *err);

/* A format in blocks, or a packed file, has its ranges already. Any other range ends near its cut. */
typedef struct {
    sg_range range;
    uint64_t cut;
    /* Of the outcome. */
    bool is_measured;
    uint64_t n_read_ahead; /* Bytes past its end. */
} sg_planned_range;

static inline bool sg_source_has_fixed_ranges(const sg_source *source)
{
    return source->format->cut || source->layout.packed;
}

/* Leaves it unmeasured if its records are doubtful in any way. Reading the whole file then says why. */
void sg_measure_range(const sg_source *source, sg_planned_range *planned);

/* Appends a request that sg_answer_measure_request takes. */
void sg_write_measure_request(sg_source *source, const sg_planned_range *planned, sg_buf *out);
/* An empty or malformed answer leaves it as it is. */
void sg_read_measure_answer(sg_bytes answer, sg_planned_range *planned);

#endif

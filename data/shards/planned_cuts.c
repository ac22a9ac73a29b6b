/* Guesses where a file's ranges begin, and joins the measured ones into its shards. */
#include "data/shards/planned_cuts.h"

#include <stdlib.h>

#include "data/formats/format.h"
#include "data/rows/sidecar.h"
#include "data/shards/shard_internal.h"
#include "data/text/csv.h"

static sg_status add_range(sg_cut_plan *plan, sg_range range, uint64_t cut, sg_error *err)
{
    if (!SG_GROW(plan->items, plan->capacity, plan->count + 1))
        return sg_fail_memory(err);
    plan->items[plan->count++] = (sg_planned_range){range, cut};
    return SG_OK;
}

/* The last line end before the cut, which may be inside quotes; or the last whole row of an array. */
static sg_status guess_end(const sg_source *source, uint64_t begin, uint64_t cut, uint64_t *end,
                           sg_error *err)
{
    enum { LOOK_BACK_BYTES = 32 << 10 };
    if (!source->format->text) {
        *end =
            cut - (cut - begin) % (source->layout.n_columns * sg_dtype_size((sg_dtype)source->layout.dtype));
        return SG_OK;
    }
    sg_range window = {cut - SG_MIN(cut - begin, LOOK_BACK_BYTES), cut};
    SG_SCOPED(sg_buf) bytes = {0};
    sg_input *input;
    SG_TRY(sg_input_open(source, &window, false, &input, err));
    sg_status rc = sg_input_read(input, window.end - window.begin, &bytes, err);
    sg_input_close(input);
    *end = window.begin + sg_frame_lines(sg_string_of_bytes(sg_buf_bytes(&bytes)));
    return rc;
}

sg_status sg_plan_cuts(const sg_source *source, uint64_t shard_bytes, sg_cut_plan *plan, sg_error *err)
{
    if (!source->identity || sg_source_has_sidecars(source))
        return SG_OK;
    if (source->format->cut) {
        sg_range_list ranges = {0};
        sg_status rc = source->format->cut(source, shard_bytes, &ranges, err);
        for (size_t i = 0; i < ranges.count && rc == SG_OK; i++)
            rc = add_range(plan, ranges.items[i], 0, err);
        free(ranges.items);
        return rc;
    }
    if (source->layout.packed)
        return add_range(plan, (sg_range){0, source->size, source->layout.first_line}, 0, err);
    uint64_t n_left = sg_n_cuts(source, shard_bytes);
    if (n_left > 1 && !source->format->text && source->format != &sg_format_npy)
        return SG_OK;
    for (uint64_t at = source->layout.data_start; n_left; n_left--) {
        uint64_t cut = sg_next_cut(source, at, n_left);
        SG_TRY(add_range(plan, (sg_range){at, at}, cut, err));
        if (n_left > 1)
            SG_TRY(guess_end(source, at, cut, &at, err));
    }
    return SG_OK;
}

sg_status sg_follow_cut_plan(sg_source *source, const sg_cut_plan *plan, sg_shard_list *shards, sg_error *err)
{
    bool is_fixed = sg_source_has_fixed_ranges(source), is_sound = sg_source_is_unchanged(source);
    uint64_t at = source->layout.data_start, line = source->layout.first_line, n_read_ahead = 0;
    for (size_t i = 0; i < plan->count && is_sound; i++) {
        sg_planned_range next = plan->items[i];
        uint64_t cut = sg_next_cut(source, at, plan->count - i);
        if (!is_fixed && (next.range.begin != at || next.cut != cut))
            next = (sg_planned_range){{at, at}, cut};
        if (!next.is_measured)
            sg_measure_range(source, &next);
        /* One pass would start this range with what the last had read ahead. If that is more than a block, it
         * may end elsewhere. */
        is_sound = next.is_measured && (is_fixed || n_read_ahead <= SG_MIN(cut - at, SG_BLOCK_BYTES));
        next.range.checked = true;
        if (!is_fixed)
            next.range.first_line = line;
        if (is_fixed || next.range.end > at || !shards->count)
            SG_TRY(sg_shard_list_add(shards, source, &next.range, err));
        at = next.range.end;
        line += next.range.max_rows;
        n_read_ahead = next.n_read_ahead;
    }
    if (!is_sound)
        sg_shard_list_release(shards);
    return SG_OK;
}

/* A profile on the wire. */
#include <stdlib.h>

#include "data/profile/builder.h"
#include "data/rows/rows.h"

static void write_words(const sg_dictionary *words, sg_buf *out)
{
    sg_buf_uint(out, words->count);
    for (const sg_word *word = words->words; word && word < words->words + words->count; word++) {
        sg_buf_sized(out, sg_bytes_of_string(sg_word_text(words, word)));
        sg_buf_uint(out, (uint64_t)word->kind);
        sg_buf_uint(out, word->count);
        sg_buf_uint(out, word->place);
    }
}

static void write_extent(sg_extent extent, sg_buf *out)
{
    sg_buf_uint(out, extent.count);
    if (extent.count)
        sg_buf_put(out, (float[]){extent.min, extent.max}, 2 * sizeof(float));
}

static void write_stats(sg_column_profile *stats, sg_buf *out)
{
    write_extent(stats->extent, out);
    sg_precision_write(&stats->precision, out);
    for (size_t i = 0; i < SG_COUNT(stats->small.bits); i++)
        sg_buf_uint(out, stats->small.bits[i]);
    sg_buf_uint(out, stats->small.place);
    sg_buf_uint(out, stats->n_dates);
    sg_buf_uint(out, stats->position);
    sg_buf_uint(out, stats->seed);
    sg_buf_uint(out, (uint64_t)(stats->categorical | stats->overflowed << 1 | (stats->firsts != NULL) << 2 |
                                stats->has_amounts << 3 | stats->shows << 4));
    for (int kind = 0; stats->firsts && kind < SG_N_WORD_KINDS; kind++) {
        sg_buf_uint(out, stats->firsts[kind].found);
        if (stats->firsts[kind].found) {
            sg_buf_uint(out, stats->firsts[kind].hash);
            sg_buf_uint(out, stats->firsts[kind].place);
        }
    }
    sg_word_counts_write(&stats->words, out);
}

void sg_profile_write(sg_profile *profile, sg_buf *out)
{
    sg_buf_uint(out, profile->n_rows);
    if (!profile->n_rows)
        return;
    sg_buf_uint(out, profile->first_shard);
    sg_buf_uint(out, (uint64_t)(profile->sparse | profile->keyed << 1 | profile->absent_missing << 2 |
                                (profile->far_entries != NULL) << 3));
    sg_buf_uint(out, profile->entry_flags);
    sg_data_options_write(&profile->options, out);
    sg_buf_uint(out, profile->index_base);
    for (size_t i = 0; i < SG_N_NAMED_SIDES; i++) {
        sg_buf_uint(out, profile->side_names[i] != NULL);
        if (profile->side_names[i])
            sg_buf_sized(out, sg_bytes_of_text(profile->side_names[i]));
    }
    sg_names_write(&profile->labels, out);
    write_words(&profile->files, out);
    write_words(&profile->ignored, out);
    write_stats(&profile->label, out);
    sg_names_write(&profile->names, out);
    sg_buf_uint(out, profile->n_columns);
    for (size_t i = 0; i < profile->n_columns; i++) {
        if (profile->sparse)
            write_extent(profile->extents[i], out);
        else
            write_stats(&profile->columns[i], out);
        if (profile->far_entries)
            sg_precision_write(&profile->far_entries[i], out);
    }
}

static sg_string read_text(sg_cursor *in, bool must_be_utf8)
{
    sg_string text = sg_string_of_bytes(sg_cursor_sized(in));
    if (must_be_utf8 && !sg_text_is_utf8(text))
        sg_cursor_fail(in);
    return text.size ? text : sg_string_of("");
}

static bool read_words(sg_dictionary *words, sg_cursor *in, bool must_be_utf8)
{
    for (size_t left = sg_cursor_count(in); left && !in->failed; left--) {
        sg_string text = read_text(in, must_be_utf8);
        int kind = (int)sg_cursor_below(in, SG_CELL_KIND_COUNT);
        uint64_t count = sg_cursor_below(in, SG_MAX_WORD_COUNT);
        if (!sg_count_word(words, text, kind, count, sg_cursor_uint(in)))
            return false;
    }
    return true;
}

static sg_extent read_extent(sg_cursor *in)
{
    float ends[2] = {0};
    uint64_t count = sg_cursor_below(in, SG_MAX_WORD_COUNT);
    if (count)
        sg_cursor_get(in, ends, sizeof ends);
    if (!(ends[0] <= ends[1]))
        sg_cursor_fail(in);
    return (sg_extent){count, ends[0], ends[1]};
}

static bool read_stats(sg_column_profile *stats, sg_cursor *in)
{
    stats->extent = read_extent(in);
    stats->precision = sg_precision_read(in);
    for (size_t i = 0; i < SG_COUNT(stats->small.bits); i++)
        stats->small.bits[i] = sg_cursor_uint(in);
    stats->small.place = sg_cursor_uint(in);
    stats->n_dates = sg_cursor_below(in, stats->extent.count + 1);
    stats->position = sg_cursor_below(in, SG_MAX_COLUMNS);
    stats->seed = sg_cursor_uint(in);
    uint64_t flags = sg_cursor_below(in, SG_SHOWS_VALUES << 4);
    stats->categorical = flags & 1, stats->overflowed = flags & 2, stats->has_amounts = flags & 8;
    stats->shows = (uint8_t)(flags >> 4);
    for (int kind = 0; flags & 4 && kind < SG_N_WORD_KINDS; kind++) {
        if (!sg_cursor_below(in, 2))
            continue;
        uint64_t hash = sg_cursor_uint(in);
        if (!sg_column_profile_note_first(stats, kind, (sg_word_example){hash, sg_cursor_uint(in), true}))
            return false;
    }
    return sg_word_counts_read(&stats->words, in);
}

static sg_status read_columns(sg_profile *profile, bool has_far_entries, sg_cursor *in, sg_error *err)
{
    SG_TRY(sg_names_read(&profile->names, in, err));
    size_t count = sg_cursor_count(in);
    if (count > SG_MAX_FEATURES + 1 ||
        (profile->names.count && (profile->sparse || profile->names.count != count)))
        return sg_fail(err, SG_ECORRUPT, "malformed profile");
    if (profile->sparse ? !(profile->extents = calloc(count + 1, sizeof *profile->extents))
                        : !(profile->columns = calloc(count + 1, sizeof *profile->columns)))
        return sg_fail_memory(err);
    if (has_far_entries && !(profile->far_entries = calloc(count + 1, sizeof *profile->far_entries)))
        return sg_fail_memory(err);
    profile->n_columns = count;
    for (size_t i = 0; i < count; i++) {
        if (profile->sparse)
            profile->extents[i] = read_extent(in);
        else if (!read_stats(&profile->columns[i], in))
            return sg_fail_memory(err);
        if (has_far_entries)
            profile->far_entries[i] = sg_precision_read(in);
    }
    return SG_OK;
}

static sg_status read_profile(sg_profile *profile, sg_cursor *in, sg_error *err)
{
    if (!(profile->n_rows = sg_cursor_below(in, SG_MAX_WORD_COUNT)))
        return sg_cursor_finish(in, "profile", err);
    profile->first_shard = sg_cursor_below(in, (uint64_t)1 << 32);
    uint64_t flags = sg_cursor_below(in, 16);
    profile->entry_flags = (unsigned)sg_cursor_below(in, SG_PRECISION_FLAG_VALUES);
    SG_TRY(sg_data_options_read(&profile->options, in, err));
    profile->sparse = flags & 1, profile->keyed = flags & 2, profile->absent_missing = flags & 4;
    profile->index_base = sg_cursor_below(in, SG_BASE_NONE + 1);
    for (size_t i = 0; i < SG_N_NAMED_SIDES; i++) {
        if (!sg_cursor_below(in, 2))
            continue;
        sg_string name = read_text(in, true);
        if (!(profile->side_names[i] = strndup(name.data, name.size)))
            return sg_fail_memory(err);
    }
    SG_TRY(sg_names_read(&profile->labels, in, err));
    if (profile->labels.count > SG_MAX_LABELS)
        sg_cursor_fail(in);
    if (!read_words(&profile->files, in, false) || !read_words(&profile->ignored, in, true) ||
        !read_stats(&profile->label, in))
        return sg_fail_memory(err);
    SG_TRY(read_columns(profile, flags & 8, in, err));
    return sg_cursor_finish(in, "profile", err);
}

sg_status sg_profile_merge(sg_profile *profile, sg_bytes written, sg_error *err)
{
    sg_cursor in = sg_cursor_of(written);
    sg_profile *other;
    SG_TRY(sg_profile_new(&other, err));
    return sg_profile_absorb(profile, other, read_profile(other, &in, err), err);
}

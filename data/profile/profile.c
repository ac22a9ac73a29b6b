/* Merging profiles. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/profile/builder.h"
#include "data/rows/rows.h"

sg_status sg_profile_new(sg_profile **out, sg_error *err)
{
    return (*out = calloc(1, sizeof **out)) ? SG_OK : sg_fail_memory(err);
}

static void release_stats(sg_column_profile *stats)
{
    sg_word_counts_release(&stats->words);
    free(stats->firsts);
}

void sg_profile_free(sg_profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; profile->columns && i < profile->n_columns; i++)
        release_stats(&profile->columns[i]);
    for (size_t i = 0; i < SG_N_NAMED_SIDES; i++)
        free(profile->side_names[i]);
    release_stats(&profile->label);
    sg_options_release(sg_data_options_group(&profile->options));
    sg_dictionary_release(&profile->texts);
    sg_dictionary_release(&profile->text_of_hash);
    free(profile->far_entries);
    sg_dictionary_release(&profile->files);
    sg_dictionary_release(&profile->ignored);
    sg_names_release(&profile->names);
    sg_names_release(&profile->labels);
    free(profile->columns);
    free(profile->extents);
    free(profile);
}

bool sg_count_word(sg_dictionary *words, sg_string text, int kind, uint64_t count, uint64_t place)
{
    sg_word *word = sg_dictionary_add(words, text);
    if (!word)
        return false;
    word->place = word->count ? SG_MIN(word->place, place) : place;
    word->kind = SG_MAX(word->kind, kind);
    word->count += count;
    return true;
}

static const sg_word *file_at(const sg_profile *profile, uint64_t place)
{
    const sg_word *best = NULL;
    for (const sg_word *file = profile->files.words;
         file && file < profile->files.words + profile->files.count; file++)
        if (file->place <= place && (!best || file->place > best->place))
            best = file;
    return best;
}

static const char *file_of(const sg_profile *profile, uint64_t place)
{
    const sg_word *file = file_at(profile, place);
    return file ? sg_word_text(&profile->files, file).data : "row";
}

sg_phrase sg_profile_place(const sg_profile *profile, uint64_t place)
{
    sg_phrase phrase;
    const sg_word *file = file_at(profile, place);
    snprintf(phrase.text, sizeof phrase.text, "%.370s %" PRIu64, file_of(profile, place),
             (place - (file ? file->place : 0)) & (((uint64_t)1 << SG_PLACE_LINE_BITS) - 1));
    return phrase;
}

/* The name of the profile's first file. */
static sg_phrase first_file(const sg_profile *profile)
{
    sg_phrase phrase;
    const char *place = file_of(profile, profile->first_shard << SG_PLACE_LINE_BITS),
               *comma = strrchr(place, ',');
    snprintf(phrase.text, sizeof phrase.text, "%.*s", comma ? (int)(comma - place) : 99,
             comma ? place : "a table");
    return phrase;
}

/* Always the smaller into the larger. */
static bool join_words(sg_dictionary *to, sg_dictionary *from)
{
    if (to->count < from->count) {
        sg_dictionary larger = *from;
        *from = *to;
        *to = larger;
    }
    for (const sg_word *word = from->words; word && word < from->words + from->count; word++)
        if (!sg_count_word(to, sg_word_text(from, word), word->kind, word->count, word->place))
            return false;
    return true;
}

bool sg_column_profile_note_first(sg_column_profile *stats, int kind, sg_word_example example)
{
    if (!stats->firsts && !(stats->firsts = calloc(SG_N_WORD_KINDS, sizeof *stats->firsts)))
        return false;
    if (!stats->firsts[kind].found || example.place < stats->firsts[kind].place)
        stats->firsts[kind] = example;
    return true;
}

static bool join_stats(sg_column_profile *to, sg_column_profile *from)
{
    to->extent = sg_extent_join(to->extent, from->extent);
    if (sg_small_set_count(&from->small) &&
        (!sg_small_set_count(&to->small) || from->small.place < to->small.place))
        to->small.place = from->small.place;
    for (size_t i = 0; i < SG_COUNT(to->small.bits); i++)
        to->small.bits[i] |= from->small.bits[i];
    to->n_dates += from->n_dates;
    to->categorical |= from->categorical;
    to->overflowed |= from->overflowed;
    to->has_amounts |= from->has_amounts;
    to->shows |= from->shows;
    sg_precision_join(&to->precision, &from->precision);
    for (int kind = 0; from->firsts && kind < SG_N_WORD_KINDS; kind++)
        if (from->firsts[kind].found && !sg_column_profile_note_first(to, kind, from->firsts[kind]))
            return false;
    return sg_word_counts_join(&to->words, &from->words);
}

/* As within a shard, a feature's amounts count as words only while they are few. Otherwise a wide table would
 * have dozens for each column and shard. */
static bool join_feature(sg_column_profile *to, sg_column_profile *from)
{
    if (to->categorical || from->categorical)
        return join_stats(to, from);
    if (to->overflowed)
        return sg_word_counts_drop_amounts(&from->words) && join_stats(to, from);
    to->n_unchecked += sg_word_counts_n_amounts(&from->words);
    if (!join_stats(to, from))
        return false;
    if (!to->overflowed && to->n_unchecked > SG_MAX_SPELLED_NUMBERS) {
        if (!sg_word_counts_sort(&to->words))
            return false;
        to->overflowed = sg_word_counts_n_amounts(&to->words) > SG_MAX_SPELLED_NUMBERS;
        to->n_unchecked = 0;
    }
    return !to->overflowed || sg_word_counts_drop_amounts(&to->words);
}

static bool join_extents(sg_profile *to, sg_profile *from)
{
    if (to->n_columns < from->n_columns) {
        sg_profile old = *to;
        to->extents = from->extents, to->far_entries = from->far_entries, to->n_columns = from->n_columns;
        from->extents = old.extents, from->far_entries = old.far_entries, from->n_columns = old.n_columns;
    }
    for (size_t i = 0; i < from->n_columns; i++)
        to->extents[i] = sg_extent_join(to->extents[i], from->extents[i]);
    to->entry_flags |= from->entry_flags;
    if (from->far_entries && !to->far_entries &&
        !(to->far_entries = calloc(to->n_columns + 1, sizeof *to->far_entries)))
        return false;
    for (size_t i = 0; from->far_entries && i < from->n_columns; i++)
        sg_precision_join(&to->far_entries[i], &from->far_entries[i]);
    return true;
}

static sg_status add_column(sg_profile *profile, sg_string name, size_t most, sg_error *err)
{
    sg_column_profile *columns = reallocarray(profile->columns, most, sizeof *columns);
    if (!columns)
        return sg_fail_memory(err);
    profile->columns = columns;
    SG_TRY(sg_names_add(&profile->names, name, err));
    columns[profile->n_columns++] = (sg_column_profile){0};
    return SG_OK;
}

static sg_status fail_unlike(const sg_profile *has, const sg_profile *lacks, const char *name, sg_error *err)
{
    return sg_fail(err, SG_ESHAPE, "%s has the column '%s', but %s does not; add it there, or remove it",
                   first_file(has).text, SG_SHOW_NAME(name), first_file(lacks).text);
}

static sg_status join_columns(sg_profile *to, sg_profile *from, sg_error *err)
{
    bool named = to->names.count && from->names.count, keyed = to->keyed || from->keyed;
    if (!named && !keyed && (to->n_columns != from->n_columns || to->names.count || from->names.count))
        return sg_fail(err, SG_ESHAPE, "%s has %zu features %s a header, but %s has %zu %s one",
                       first_file(to).text, to->n_columns, to->names.count ? "with" : "without",
                       first_file(from).text, from->n_columns, from->names.count ? "with" : "without");
    if (keyed && (to->names.count != to->n_columns || from->names.count != from->n_columns))
        return sg_fail(err, SG_ESHAPE, "files with and without column names cannot be mixed");
    bool in_order = sg_names_equal(&to->names, &from->names);
    for (size_t i = 0; !in_order && !from->keyed && i < to->n_columns; i++)
        if (sg_names_find(&from->names, sg_string_of(sg_names_at(&to->names, i))) < 0)
            return fail_unlike(to, from, sg_names_at(&to->names, i), err);
    size_t most = to->n_columns + from->n_columns;
    for (size_t i = 0; i < from->n_columns; i++) {
        sg_string name = sg_string_of(from->names.count ? sg_names_at(&from->names, i) : "");
        ptrdiff_t column = in_order ? (ptrdiff_t)i : sg_names_find(&to->names, name);
        if (column < 0 && !to->keyed)
            return fail_unlike(from, to, name.data, err);
        if (column < 0) {
            column = (ptrdiff_t)to->n_columns;
            SG_TRY(add_column(to, name, most, err));
            to->columns[column].seed = from->columns[i].seed;
        }
        if (!join_feature(&to->columns[column], &from->columns[i]))
            return sg_fail_memory(err);
    }
    return SG_OK;
}

static sg_status join(sg_profile *to, sg_profile *from, sg_error *err)
{
    static const char *const sides[] = {"weights", "query ids", "offsets"};
    if (to->sparse != from->sparse)
        return sg_fail(err, SG_EINVAL, "sparse and dense data cannot be mixed");
    for (size_t i = 0; i < SG_N_NAMED_SIDES; i++)
        if (!to->side_names[i] != !from->side_names[i])
            return sg_fail(err, SG_ESHAPE, "only one of %s and %s has %s", first_file(to).text,
                           first_file(from).text, sides[i]);
    if (to->labels.count != from->labels.count)
        return sg_fail(err, SG_ESHAPE, "%s has %zu labels in a row, but %s has %zu", first_file(to).text,
                       to->labels.count, first_file(from).text, from->labels.count);
    if (to->n_rows + from->n_rows >= SG_MAX_WORD_COUNT)
        return sg_fail(err, SG_ELIMIT, "too many rows");
    if (!to->sparse)
        SG_TRY(join_columns(to, from, err));
    else if (!join_extents(to, from))
        return sg_fail_memory(err);
    to->n_rows += from->n_rows;
    return join_stats(&to->label, &from->label) && join_words(&to->files, &from->files) &&
                   sg_profile_join_texts(to, from)
               ? SG_OK
               : sg_fail_memory(err);
}

sg_status sg_profile_absorb(sg_profile *profile, sg_profile *other, sg_status status, sg_error *err)
{
    if (status == SG_OK && other->n_rows && (!profile->n_rows || other->first_shard < profile->first_shard)) {
        sg_profile later = *profile;
        *profile = *other;
        *other = later;
    }
    if (status == SG_OK && other->n_rows)
        status = join(profile, other, err);
    sg_profile_free(other);
    return status;
}

uint64_t sg_profile_n_entries(const sg_profile *profile)
{
    uint64_t n_entries = 0;
    for (size_t i = 0; profile->extents && i < profile->n_columns; i++)
        n_entries += profile->extents[i].count;
    return n_entries;
}

uint64_t sg_profile_n_rows(const sg_profile *profile)
{
    return profile->n_rows;
}

bool sg_profile_is_sparse(const sg_profile *profile)
{
    return profile->sparse;
}

sg_status sg_profile_sort_words(sg_profile *profile, sg_error *err)
{
    bool ok = sg_word_counts_sort(&profile->label.words);
    for (size_t i = 0; ok && profile->columns && i < profile->n_columns; i++)
        ok = sg_word_counts_sort(&profile->columns[i].words);
    return ok ? SG_OK : sg_fail_memory(err);
}

static ptrdiff_t find_column(const sg_profile *profile, const sg_schema *schema, size_t feature)
{
    if (profile->sparse)
        return (ptrdiff_t)(feature + (profile->index_base == SG_BASE_NONE ? 0 : schema->index_base));
    return profile->names.count && schema->named
               ? sg_names_find(&profile->names, sg_string_of(schema->features[feature].name))
               : (ptrdiff_t)feature;
}

bool sg_profile_has_feature(const sg_profile *profile, const sg_schema *schema, size_t feature)
{
    return (size_t)find_column(profile, schema, feature) < profile->n_columns;
}

size_t sg_profile_column_of(const sg_profile *profile, const sg_schema *schema, size_t feature)
{
    return sg_profile_has_feature(profile, schema, feature) ? (size_t)find_column(profile, schema, feature)
                                                            : 0;
}

unsigned sg_profile_precision_flags(const sg_profile *profile, const sg_schema *schema, size_t feature)
{
    size_t column = sg_profile_column_of(profile, schema, feature);
    if (!sg_profile_has_feature(profile, schema, feature) ||
        sg_feature_has_categories(&schema->features[feature]))
        return 0;
    if (!profile->sparse)
        return profile->columns[column].precision.flags;
    return profile->entry_flags | (profile->far_entries ? profile->far_entries[column].flags : 0);
}

/* What the files of this folder share: a profile's members, and the functions that build it. A "word" is the
 * text of a cell that may be a category; an "amount" is a number or a date (text/amount.h). */
#ifndef SG_DATA_PROFILE_BUILDER_H
#define SG_DATA_PROFILE_BUILDER_H

#include "data/io/source.h"
#include "data/profile/profile.h"
#include "data/profile/word_counts.h"
#include "data/schema/float32_rounding.h"
#include "data/text/column_names.h"

/* The range of the values that are numbers or dates, as float32. */
typedef struct {
    uint64_t count;
    float min, max;
} sg_extent;

/* A word and where it stands, for an error message. */
typedef struct {
    uint64_t hash, place;
    bool found;
} sg_word_example;

/* What the rows so far show of one column. */
typedef struct {
    sg_extent extent;
    sg_precision precision;
    sg_small_set small;
    uint64_t n_dates;
    uint64_t position; /* In the first file. */
    uint64_t seed;     /* Of its words' hashes. */
    bool categorical, overflowed;
    bool has_amounts;   /* Some shard, in which the column is not categorical, has numbers or dates. */
    size_t n_unchecked; /* Amounts that joined its words since they were last counted. */
    uint8_t shows;      /* As a column's. */
    sg_word_counts words;
    sg_word_example *firsts; /* The first word of each kind; NULL while there are no words. */
} sg_column_profile;

/* A place is a shard's index above a line's number, so that the least is the first. */
enum { SG_PLACE_LINE_BITS = 40 };

enum { SG_N_NAMED_SIDES = SG_N_SIDES - 1 };

struct sg_profile {
    uint64_t n_rows;
    uint64_t first_shard; /* The least index of a shard with rows. Names and their order are that shard's. */
    bool sparse, keyed, absent_missing;
    uint64_t index_base;        /* 0, 1, SG_BASE_UNKNOWN for the data to decide, or SG_BASE_NONE. */
    size_t n_columns;           /* Features; if sparse, indices. */
    sg_names names;             /* None, or one for each. */
    sg_column_profile *columns; /* If dense. */
    sg_extent *extents;         /* If sparse. */
    unsigned entry_flags;       /* If sparse: as the rows'. */
    sg_precision *far_entries;  /* If sparse: as the rows', for each index; or NULL. */
    sg_column_profile label;
    sg_names labels;                    /* `label` sums up the first, if it is the only one. */
    char *side_names[SG_N_NAMED_SIDES]; /* The weight's, the query's and the offset's, or NULL. */
    sg_dictionary files;                /* "a.csv, line", with the place before its first line. */
    sg_dictionary ignored;      /* Names. One of kind 1 was left out only because the guide lacks it. */
    sg_data_options options;    /* The first shard's. */
    sg_dictionary texts;        /* Of some words. */
    sg_dictionary text_of_hash; /* A hash's bytes, with the word's first place, and as its value the number of
                                   its text. */
};

enum { SG_BASE_NONE = SG_BASE_UNKNOWN + 1 };

static inline sg_extent sg_extent_join(sg_extent a, sg_extent b)
{
    if (!a.count || !b.count)
        return a.count ? a : b;
    return (sg_extent){a.count + b.count, SG_MIN(a.min, b.min), SG_MAX(a.max, b.max)};
}

/* Counts a word in. False if memory is short. */
bool sg_count_word(sg_dictionary *words, sg_string text, int kind, uint64_t count, uint64_t place);
sg_phrase sg_profile_place(const sg_profile *profile, uint64_t place); /* "a.csv, line 7" */
/* The column, or for sparse data the index, behind a feature. */
size_t sg_profile_column_of(const sg_profile *profile, const sg_schema *schema, size_t feature);
/* Whether the profile has that column. It may lack one of a model that is continued. */
bool sg_profile_has_feature(const sg_profile *profile, const sg_schema *schema, size_t feature);
/* Puts every column's words in order. Call it before they are looked at. */
SG_NODISCARD sg_status sg_profile_sort_words(sg_profile *profile, sg_error *err);
/* Keeps the earlier of the two. False if memory is short. */
bool sg_column_profile_note_first(sg_column_profile *stats, int kind, sg_word_example example);

/* The words of rows, and their texts. */
uint64_t sg_column_seed(const sg_rows *rows, ptrdiff_t column, sg_buf *scratch);
/* The one spelling of a word, which may lie in *scratch. */
sg_string sg_column_spelling(const sg_rows *rows, ptrdiff_t column, const sg_word *word, sg_buf *scratch);
bool sg_profile_note_text(sg_profile *profile, uint64_t hash, sg_string text,
                          uint64_t place); /* False if memory is short. */
uint64_t sg_profile_place_of_text(const sg_profile *profile, uint64_t hash);
const char *sg_profile_text(const sg_profile *profile, uint64_t hash); /* NULL if it is not known. */
bool sg_profile_join_texts(sg_profile *to, sg_profile *from);
void sg_request_text(const sg_profile *profile, const sg_column_profile *stats, uint64_t hash,
                     sg_buf *request);

/* A column's cells by kind. Truth values among numbers count as numbers, and the other kinds of text as text.
 */
typedef struct {
    uint64_t n_cells[SG_CELL_KIND_COUNT], n_words[SG_CELL_KIND_COUNT];
    sg_word_example first[SG_CELL_KIND_COUNT];
    uint64_t n_amounts, n_spelled;
    sg_extent extent;
    sg_precision precision;
} sg_cell_counts;

sg_cell_counts sg_count_cells(const sg_column_profile *stats, bool is_label);
bool sg_holds_categories(const sg_column_profile *stats, const sg_cell_counts *counts);
/* The words that have enough rows to be categories, the commonest first. Free *out. */
SG_NODISCARD sg_status sg_choose_categories(sg_profile *profile, const sg_column_profile *stats,
                                            uint64_t min_category_rows, sg_word_count **out, size_t *count,
                                            sg_error *err);
/* Appends to a list in the schema the texts of the words that it lacks: the commonest first, or by value. */
SG_NODISCARD sg_status sg_list_words(const sg_profile *profile, const sg_word_count *words, size_t n_words,
                                     bool by_value, sg_schema *schema, const char ***texts, size_t *count,
                                     sg_error *err);
/* Gives the feature the column's categories, after any that it has. */
SG_NODISCARD sg_status sg_add_categories(sg_profile *profile, const sg_column_profile *stats,
                                         uint64_t min_category_rows, sg_schema *schema, sg_feature *feature,
                                         sg_error *err);
/* The item of --ordered for the column, from its levels on; NULL data if there is none. */
sg_string sg_ordered_levels(const sg_profile *profile, const sg_column_profile *stats);
/* A schema with the profile's names and sides, all of whose features are numbers. Free *out in any case. */
SG_NODISCARD sg_status sg_profile_start_schema(const sg_profile *profile, sg_schema **out, sg_error *err);
/* Adds to schema->reading what the options say and what the values show. */
SG_NODISCARD sg_status sg_profile_note_reading(const sg_profile *profile, sg_schema *schema, sg_error *err);

#endif

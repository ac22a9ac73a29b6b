/* The inside of a profile. */
#ifndef SG_DATA_TALLY_H
#define SG_DATA_TALLY_H

#include "common/data/names.h"
#include "common/data/profile.h"
#include "common/data/source.h"

/* Of the values that are numbers or dates, as float32. */
typedef struct {
    uint64_t count;
    float min, max;
} sg_extent;

typedef struct {
    sg_extent extent;
    sg_small_set small;
    uint64_t n_dates;
    uint64_t position; /* In the first file. */
    bool categorical, overflowed, fine_dates;
    /* Categories, with their counts. A word's kind is an sg_cell_kind, and its place the least of its places.
     */
    sg_dictionary words;
} sg_tally;

#define SG_MAX_TALLY ((uint64_t)1 << 56)

/* A place is a shard's index above a line's number, so that the least is the first. */
enum { SG_PLACE_LINE_BITS = 40 };

enum { SG_N_NAMED_SIDES = SG_N_SIDES - 1 };

struct sg_profile {
    uint64_t n_rows;
    uint64_t first_shard; /* The least index of a shard with rows. Names and their order are that shard's. */
    bool sparse, keyed, absent_missing;
    uint64_t index_base; /* 0, 1, SG_BASE_UNKNOWN for the data to decide, or SG_BASE_NONE. */
    size_t n_columns;    /* Features; if sparse, indices. */
    sg_names names;      /* None, or one for each. */
    sg_tally *columns;   /* If dense. */
    sg_extent *extents;  /* If sparse. */
    sg_tally label;
    sg_names labels;                    /* `label` sums up the first, if it is the only one. */
    char *side_names[SG_N_NAMED_SIDES]; /* The weight's, the query's and the offset's, or NULL. */
    sg_dictionary queries;              /* Hashes of ids, each counted once for each run of rows. */
    sg_dictionary files;                /* "a.csv, line", with the index of its first shard as its place. */
    sg_dictionary ignored;              /* Names. */
};

enum { SG_BASE_NONE = SG_BASE_UNKNOWN + 1 };

static inline sg_extent sg_extent_join(sg_extent a, sg_extent b)
{
    if (!a.count || !b.count)
        return a.count ? a : b;
    return (sg_extent){a.count + b.count, SG_MIN(a.min, b.min), SG_MAX(a.max, b.max)};
}

/* Counts a word in. False if memory is short. */
bool sg_tally_word(sg_dictionary *words, sg_string text, int kind, uint64_t count, uint64_t place);
/* Adds `other`, which it may take apart, and frees it. Gives `status` if that is a failure. */
SG_NODISCARD sg_status sg_profile_absorb(sg_profile *profile, sg_profile *other, sg_status status,
                                         sg_error *err);
sg_phrase sg_profile_place(const sg_profile *profile, uint64_t place); /* "a.csv, line 7" */
/* The column, or for sparse data the index, behind a feature. */
size_t sg_profile_column_of(const sg_profile *profile, const sg_schema *schema, size_t feature);

#endif

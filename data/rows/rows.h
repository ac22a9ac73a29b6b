/* How formats fill rows. A parser reserves rows, puts their cells, in any order, and commits them. The first
 * failure is kept in rows->status, after which sg_rows_reserve gives 0.
 *
 * Until there is a schema, a cell of words is held as a NaN whose payload numbers the word in its column's
 * dictionary. So a column needs no type yet, and most shards conform without being read again. */
#ifndef SG_DATA_ROWS_ROWS_H
#define SG_DATA_ROWS_ROWS_H

#include "common/base/scratch.h"
#include "data/io/input.h"
#include "data/rows/chunk.h"
#include "data/rows/column_roles.h"
#include "data/schema/float32_rounding.h"
enum {
    SG_MAX_BOXED_WORDS = (1 << 22) - 2,
    /* A column's larger numbers are also counted as words, in case it proves to hold categories such as 737
     * and A320, until there are more than this many. */
    SG_MAX_SPELLED_NUMBERS = 64,
    SG_MAX_SPELLED_LABELS = 2 * SG_MAX_LABEL_CLASSES,
};

/* What a column's text shows of how it is written. Below these, bit n stands for dates in sg_date_order n. */
enum {
    SG_SHOWS_COMMA = 1 << SG_ORDER_COUNT,
    SG_SHOWS_PADDING = SG_SHOWS_COMMA << 1,
    SG_SHOWS_VALUES = SG_SHOWS_PADDING << 1
};

typedef struct {
    bool plain;       /* A number needs only a store. */
    bool small_plain; /* So does one that the small set takes. */
    bool overflowed;  /* Its numbers and dates are no longer counted as words. */
    bool dropped;     /* Its words, which were nearly one for each row, are forgotten. */
    bool in_row;      /* Sparse: the present row has an entry for it. */
    uint8_t shows;
    double known_min, known_max; /* A plain number between these adds nothing to the profile. */
    sg_precision precision;      /* Kept only while there is no schema. */
    uint32_t n_spelled;
    sg_small_set small;
    uint64_t n_dates;
    sg_dictionary words; /* A word's kind is an sg_cell_kind, its place a line, its value what is stored. */
    uint32_t *word_of_code; /* For small whole numbers: the word plus one, or 0. */
    size_t n_codes;
} sg_column;

/* A cell of a binary format. */
typedef struct {
    enum {
        SG_VALUE_MISSING,
        SG_VALUE_NUMBER,
        SG_VALUE_INTEGER,
        SG_VALUE_DATE,
        SG_VALUE_TEXT,
        SG_VALUE_UNREADABLE
    } kind;
    union {
        double number; /* Seconds, for a date. */
        int64_t integer;
        sg_string text;
    };
    double low; /* Of a number's or a date's amount. */
} sg_value;

/* A chunk, with what it owns. */
typedef struct {
    sg_chunk chunk;
    size_t first_row, capacity;
    float *values;  /* Row after row of binding->n_stored. */
    double *labels; /* A run of `capacity` for each label until the piece is closed. */
    float *weights;
    double *offsets;
    uint64_t *queries, *row_starts;
    uint32_t *entry_features; /* NULL if they are the caller's. */
    sg_tensor carried;
    sg_pool pool;
} sg_piece;

typedef struct {
    uint64_t row, line;
} sg_line_jump;

struct sg_rows {
    const struct sg_shard *shard; /* NULL in a scan. */
    sg_load_options options;
    const sg_source *source;
    const sg_source *const *bundled; /* The files of a bundle, of which `source` is the first. */
    size_t n_bundled;
    const sg_binding *binding;
    sg_binding own_binding;
    sg_notation notation;
    sg_column *columns; /* Numbered as the rules are. */
    uint64_t first_row, max_rows, n_rows;
    uint64_t line;           /* Of the first reserved row; a parser sets it where lines and rows part ways. */
    size_t side_label;       /* Which label of the side is being put. */
    sg_piece *pieces, *open; /* `open` is the last, until the rows are finished. */
    size_t n_pieces, pieces_capacity;
    sg_line_jump *jumps;
    size_t n_jumps, jumps_capacity;
    sg_buf entry_features, entry_values; /* Of the open piece. */
    /* Sparse, while there is no schema: the flags of all entries, and by index the precision of those that
     * float32 would show as quite another number. */
    unsigned entry_flags;
    sg_precision *far_entries;
    size_t n_far_entries, far_capacity;
    sg_distinct *distinct; /* If not NULL, it takes the features' values, and the rows keep none. */
    sg_bytes left_out;     /* A bit for each row that `distinct` is not to count. */
    sg_buf unseen;         /* See sg_rows_list_unseen. */
    const sg_schema *guide;
    sg_buf scratch;
    float *lent_values; /* If not NULL, room for max_rows rows, which spares the first piece its own. */
    sg_status status;
    sg_error error;
};

/* The binding must outlive the rows. Release them whatever happens. */
void sg_rows_init(sg_rows *rows, const sg_binding *binding, const sg_range *range);
void sg_rows_release(sg_rows *rows);
void sg_rows_forget_words(sg_rows *rows); /* Once they have served. */
/* Makes the chunks ready, and returns the status. */
SG_NODISCARD sg_status sg_rows_finish(sg_rows *rows, sg_error *err);
uint64_t sg_rows_line_of(const sg_rows *rows, uint64_t row); /* For the rows of a shard. */

/* Returns how many of the wanted rows may be filled now. `row` below counts from the first of them. */
size_t sg_rows_reserve(sg_rows *rows, size_t n_wanted);
void sg_rows_commit(sg_rows *rows, size_t n_rows);
/* `column` may be SG_NO_COLUMN. */
void sg_rows_fail(sg_rows *rows, size_t row, ptrdiff_t column, sg_status status, const char *format, ...)
    SG_PRINTF(5);
void sg_rows_fail_memory(sg_rows *rows);

/* Every column of a row must be put once. */
void sg_rows_put_text(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text);
void sg_rows_put_numbers(sg_rows *rows, size_t row, ptrdiff_t column, const double *values, size_t count);
void sg_rows_put_amount(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value);
void sg_rows_put_value(sg_rows *rows, size_t row, ptrdiff_t column, const sg_value *value);
/* Elements that lie from.row_stride apart. */
void sg_rows_put_strided(sg_rows *rows, size_t row, ptrdiff_t column, sg_strided_matrix from, size_t count);
/* The first `n_rows` rows of every column. */
void sg_rows_put_matrix(sg_rows *rows, const sg_strided_matrix *matrix, size_t n_rows);
/* Rows [first, first + n_rows) of the side arrays of a table in memory. */
void sg_rows_put_sides(sg_rows *rows, size_t first, size_t n_rows);
/* Sparse: a row's entries, by the source's own indices, then their end. */
void sg_rows_put_exact_entry(sg_rows *rows, size_t row, uint64_t index, sg_amount value);
void sg_rows_end_entries(sg_rows *rows, size_t row);
void sg_rows_check_entries(sg_rows *rows, size_t row, const uint32_t *features,
                           size_t count); /* For repeats. */

/* What is stored for a number, and for a word, under the column's present rule. */
double sg_column_number(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value);
double sg_column_meaning(sg_rows *rows, size_t row, ptrdiff_t column, const sg_word *word);

/* Counts a feature's value into rows->distinct. */
void sg_rows_sample(sg_rows *rows, size_t row, size_t feature, sg_amount value);
/* Appends, for each feature with categories that the schema lacks, its index and their number of rows. */
void sg_rows_list_unseen(const sg_rows *rows, sg_buf *out);

static inline void sg_rows_put_integer(sg_rows *rows, size_t row, ptrdiff_t column, int64_t value)
{
    sg_rows_put_amount(rows, row, column, sg_amount_of_int(value));
}

static inline void sg_rows_put_entry(sg_rows *rows, size_t row, uint64_t index, double value)
{
    sg_rows_put_exact_entry(rows, row, index, (sg_amount){value});
}

static inline bool sg_rows_wants(const sg_rows *rows, ptrdiff_t column)
{
    return rows->binding->rules[column].role != SG_ROLE_NONE || rows->binding->rules[column].carried;
}

/* The first reserved row's stored features. */
static inline float *sg_rows_values(const sg_rows *rows)
{
    return rows->open->values + rows->open->chunk.n_rows * rows->binding->n_stored;
}

/* The word plus one that a NaN stands for; 0 if it is just missing. */
static inline uint32_t sg_unbox(float nan)
{
    uint32_t bits;
    memcpy(&bits, &nan, sizeof bits);
    return bits & ((1U << 22) - 1);
}

#endif

/* Which columns of a profile hold categories, and which of those a model keeps. */
#include <stdlib.h>

#include "common/base/hash.h"
#include "data/profile/builder.h"
#include "data/rows/rows.h"
#include "data/schema/category_codes.h"

enum { FEW_ROWS = 5, ROWS_PER_MORE_ROW = 1000 };

sg_cell_counts sg_count_cells(const sg_column_profile *stats, bool is_label)
{
    uint64_t n_cells[SG_N_WORD_KINDS] = {0};
    for (size_t i = 0; i < stats->words.count; i++)
        n_cells[stats->words.items[i].kind] += stats->words.items[i].count;
    bool truths_are_numbers =
        !is_label && !stats->categorical && !n_cells[SG_CELL_TEXT] && !n_cells[SG_WORD_TOTAL];
    sg_cell_kind truth = truths_are_numbers ? SG_CELL_NUMBER : SG_CELL_TEXT;
    const sg_cell_kind counts_as[SG_N_WORD_KINDS - SG_CELL_KIND_COUNT] = {truth, truth, SG_CELL_TEXT};
    sg_cell_counts c = {.extent = stats->extent, .precision = stats->precision};
    for (size_t i = 0; i < stats->words.count; i++) {
        int kind = stats->words.items[i].kind;
        c.n_words[kind < SG_CELL_KIND_COUNT ? kind : (int)counts_as[kind - SG_CELL_KIND_COUNT]]++;
    }
    for (int kind = 0; kind < SG_N_WORD_KINDS; kind++) {
        int as = kind < SG_CELL_KIND_COUNT ? kind : (int)counts_as[kind - SG_CELL_KIND_COUNT];
        c.n_cells[as] += n_cells[kind];
        if (stats->firsts && stats->firsts[kind].found &&
            (!c.first[as].found || stats->firsts[kind].place < c.first[as].place))
            c.first[as] = stats->firsts[kind];
    }
    for (int value = 0; truths_are_numbers && value < 2; value++) {
        if (n_cells[SG_WORD_FALSE + value]) {
            c.extent = sg_extent_join(
                c.extent, (sg_extent){n_cells[SG_WORD_FALSE + value], (float)value, (float)value});
            sg_precision_add(&c.precision, (sg_amount){value});
        }
    }
    c.n_cells[SG_CELL_NUMBER] = c.extent.count - stats->n_dates;
    c.n_cells[SG_CELL_DATE] = stats->n_dates;
    c.n_amounts = c.extent.count + c.n_cells[SG_CELL_UNCLEAR_DATE] + c.n_cells[SG_CELL_MALFORMED_NUMBER];
    c.n_spelled = c.n_words[SG_CELL_NUMBER] + c.n_words[SG_CELL_DATE];
    return c;
}

/* Words must outnumber amounts both in cells and in kinds, as among the aircraft A320, MD-80 and 737. */
bool sg_holds_categories(const sg_column_profile *stats, const sg_cell_counts *c)
{
    bool all_spelled = !stats->extent.count || (!stats->overflowed && c->n_spelled <= SG_MAX_SPELLED_NUMBERS);
    uint64_t n_amount_words = c->n_spelled + sg_small_set_count(&stats->small) +
                              c->n_words[SG_CELL_MALFORMED_NUMBER] + c->n_words[SG_CELL_UNCLEAR_DATE];
    return stats->categorical || (all_spelled && c->n_cells[SG_CELL_TEXT] > c->n_amounts &&
                                  c->n_words[SG_CELL_TEXT] >= n_amount_words);
}

sg_string sg_ordered_levels(const sg_profile *profile, const sg_column_profile *stats)
{
    for (size_t i = 0; i < profile->options.ordered.count; i++) {
        sg_string levels, name = sg_ordered_column(profile->options.ordered.items[i], &levels);
        ptrdiff_t column = sg_names_find(&profile->names, name);
        size_t position;
        if (column >= 0 ? stats == &profile->columns[column]
                        : sg_text_to_index(sg_trim(name), &position) && position == stats->position)
            return levels;
    }
    return (sg_string){0};
}

/* The column's words with its small numbers. The small set has no counts, so those share their rows evenly.
 */
static bool gather_words(sg_profile *profile, const sg_column_profile *stats, sg_word_counts *all)
{
    uint64_t n_rows = stats->extent.count, n_small = sg_small_set_count(&stats->small);
    bool ok = true;
    for (const sg_word_count *word = stats->words.items;
         ok && word && word < stats->words.items + stats->words.count; word++) {
        n_rows -= word->kind == SG_CELL_NUMBER || word->kind == SG_CELL_DATE
                      ? SG_MIN((uint64_t)word->count, n_rows)
                      : 0;
        ok = sg_word_counts_add(all, *word);
    }
    for (int i = 0; ok && i < SG_SMALL_LIMIT; i++) {
        if (!sg_small_set_has(&stats->small, i))
            continue;
        char spelled[SG_CELL_NUMBER_SIZE];
        sg_string text = sg_cell_spell(i, spelled);
        uint64_t hash = sg_hash(stats->seed, sg_bytes_of_string(text));
        ok = sg_profile_note_text(profile, hash, text, stats->small.place) &&
             sg_word_counts_add(all, (sg_word_count){hash, n_rows / n_small, SG_CELL_NUMBER});
    }
    return ok && sg_word_counts_sort(all);
}

static size_t count_common(const sg_word_counts *words, uint64_t min_rows)
{
    size_t count = 0;
    for (size_t i = 0; i < words->count; i++)
        count += words->items[i].count >= min_rows;
    return count;
}

static int compare_counts(const void *a, const void *b)
{
    const sg_word_count *x = a, *y = b;
    return x->count != y->count ? SG_COMPARE((uint64_t)y->count, (uint64_t)x->count)
                                : SG_COMPARE(x->hash, y->hash);
}

sg_status sg_choose_categories(sg_profile *profile, const sg_column_profile *stats,
                               uint64_t min_category_rows, sg_word_count **out, size_t *count, sg_error *err)
{
    sg_word_counts all = {0};
    const sg_word_counts *words = sg_small_set_count(&stats->small) ? &all : &stats->words;
    bool ok = words != &all || gather_words(profile, stats, &all);
    /* Words that hardly repeat are no levels of their column, though in a small table all may be. Of the
     * others, a split cannot pick one with fewer rows than their number calls for. */
    uint64_t min_rows = SG_MIN(SG_MIN(min_category_rows, FEW_ROWS), 1 + profile->n_rows / ROWS_PER_MORE_ROW);
    double strictness = sg_strictness_of_levels(count_common(words, min_rows));
    min_rows = SG_MAX(min_rows, (uint64_t)fmax(ceil(strictness * (double)min_category_rows - 0.5), 0));
    *count = 0;
    *out = ok ? calloc(count_common(words, min_rows) + 1, sizeof **out) : NULL;
    for (size_t i = 0; *out && i < words->count; i++)
        if (words->items[i].count >= min_rows)
            (*out)[(*count)++] = words->items[i];
    sg_word_counts_release(&all);
    if (!*out)
        return sg_fail_memory(err);
    qsort(*out, *count, sizeof **out, compare_counts);
    *count = SG_MIN(*count, (size_t)SG_MAX_CATEGORIES);
    return SG_OK;
}

typedef struct {
    const char *text;
    double rank; /* Sorts first; then the bytes do. */
} entry;

static int compare_entries(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    return x->rank != y->rank ? SG_COMPARE(x->rank, y->rank) : strcmp(x->text, y->text);
}

static void append_entries(entry *entries, size_t n_entries, sg_schema *schema, const char ***texts,
                           size_t *count)
{
    qsort(entries, n_entries, sizeof *entries, compare_entries);
    n_entries = SG_MIN(n_entries, SG_MAX_CATEGORIES - *count);
    size_t size = 0;
    for (size_t i = 0; i < n_entries; i++)
        size += strlen(entries[i].text) + 1;
    char *copies = sg_pool_alloc(&schema->pool, size, 1);
    const char **all = sg_pool_alloc(&schema->pool, *count + n_entries, sizeof *all);
    if (!copies || !all)
        return;
    for (size_t i = 0; i < *count; i++)
        all[i] = (*texts)[i];
    for (size_t i = 0; i < n_entries; copies = stpcpy(copies, entries[i++].text) + 1)
        all[(*count)++] = copies;
    *texts = all;
}

sg_status sg_list_words(const sg_profile *profile, const sg_word_count *words, size_t n_words, bool by_value,
                        sg_schema *schema, const char ***texts, size_t *count, sg_error *err)
{
    entry *entries = calloc(n_words + 1, sizeof *entries);
    if (!entries)
        return sg_fail_memory(err);
    bool complete = true;
    for (size_t i = 0; complete && i < n_words; i++) {
        const char *text = sg_profile_text(profile, words[i].hash);
        double rank = -(double)words[i].count;
        complete = text;
        if (text && by_value && (!sg_parse_double(text, text + strlen(text), &rank) || isnan(rank)))
            rank = INFINITY;
        entries[i] = (entry){text, rank};
    }
    if (complete)
        append_entries(entries, n_words, schema, texts, count);
    free(entries);
    if (!complete)
        return sg_fail(err, SG_ECORRUPT, "a word was counted, but its text did not follow");
    return schema->pool.failed ? sg_fail_memory(err) : SG_OK;
}

sg_status sg_add_categories(sg_profile *profile, const sg_column_profile *stats, uint64_t min_category_rows,
                            sg_schema *schema, sg_feature *feature, sg_error *err)
{
    sg_word_count *chosen;
    size_t n_chosen, n_new = 0;
    SG_TRY(sg_choose_categories(profile, stats, min_category_rows, &chosen, &n_chosen, err));
    double n_rare = 0;
    for (size_t i = 0; i < stats->words.count; i++)
        n_rare += (double)stats->words.items[i].count;
    SG_SCOPED(sg_buf) scratch = {0};
    for (size_t i = 0; i < n_chosen; i++) {
        const char *text = sg_profile_text(profile, chosen[i].hash);
        n_rare -= (double)chosen[i].count;
        if (!feature->codes || !text ||
            sg_codes_find(feature->codes, &(sg_notation){.decimal = '.'}, sg_string_of(text), &scratch) ==
                SG_NO_CODE)
            chosen[n_new++] = chosen[i];
    }
    feature->rare_share = fmax(feature->rare_share, round(100 * n_rare / (double)profile->n_rows) / 100);
    sg_status rc = scratch.failed ? sg_fail_memory(err)
                                  : sg_list_words(profile, chosen, n_new, false, schema, &feature->categories,
                                                  &feature->n_categories, err);
    free(chosen);
    return rc;
}

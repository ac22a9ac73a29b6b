/* Loading a shard, and bringing rows that were loaded without a schema into line with one. */
#include <math.h>
#include <stdlib.h>

#include "data/formats/format.h"
#include "data/io/object_input.h"
#include "data/rows/rows.h"
#include "data/schema/category_codes.h"
#include "data/shards/shard_internal.h"

static sg_status parse_part(sg_rows *rows, const sg_shard *part, uint64_t line_base, sg_record_block *block,
                            const atomic_bool *cancel, sg_error *err)
{
    sg_reader reader;
    sg_status rc = sg_reader_open(&reader, part->source, &part->range, err);
    while (rc == SG_OK && rows->status == SG_OK &&
           (rc = sg_reader_next(&reader, SG_BLOCK_BYTES, block, err)) == SG_OK && block->bytes.size) {
        rows->source->format->parse(rows, sg_record_block_text(block), line_base + block->first_line,
                                    block->first_row);
        if (cancel && atomic_load(cancel))
            rc = sg_fail(err, SG_ECANCELLED, "cancelled");
    }
    sg_reader_close(&reader);
    /* Other contents explain a parse error better than the parser can. */
    return rc == SG_OK && rows->status != SG_OK ? sg_shard_check(part, err) : rc;
}

static sg_status parse_range(sg_rows *rows, const atomic_bool *cancel, sg_error *err)
{
    sg_record_block block = {0};
    sg_status rc = SG_OK;
    const sg_shard *part;
    rows->bundled = rows->shard->part_sources;
    rows->n_bundled = rows->shard->parts.count;
    for (size_t i = 0, ahead = 1;
         rc == SG_OK && rows->status == SG_OK && (part = sg_shard_part(rows->shard, i)); i++) {
        for (const sg_shard *next;
             ahead < i + SG_PREFETCH_DISTANCE && (next = sg_shard_part(rows->shard, ahead)); ahead++)
            sg_prefetch_start(next->source, &next->range);
        rc = parse_part(rows, part, (uint64_t)i << SG_BUNDLE_LINE_BITS, &block, cancel, err);
    }
    sg_buf_release(&block.bytes);
    return rc;
}

static sg_status read_range(sg_rows *rows, sg_error *err)
{
    sg_status rc = rows->source->format->read(rows, &rows->shard->range, err);
    /* Afterwards, so that no change in between goes unseen. An object was checked as it came. */
    if (!sg_is_object_url(rows->source->path))
        SG_TRY(sg_shard_check(rows->shard, err));
    return rc;
}

/* The rows have their shard and their binding. */
static sg_status fill(sg_rows *rows, const atomic_bool *cancel, sg_error *err)
{
    const sg_shard *shard = rows->shard;
    const sg_format *format = shard->source->format;
    sg_range range = shard->range;
    if (shard->remote)
        range.first_row = 0; /* The arrays hold this shard alone. */
    sg_rows_init(rows, &rows->own_binding, &range);
    if (format->load)
        format->load(rows, range.first_row, range.first_row + (range.end - range.begin));
    else
        SG_TRY(format->read ? read_range(rows, err) : parse_range(rows, cancel, err));
    return sg_rows_finish(rows, err);
}

static sg_status check_start(const sg_shard *shard, const atomic_bool *cancel, sg_error *err)
{
    if (shard->source->format->load)
        SG_TRY(sg_shard_check(shard, err));
    return cancel && atomic_load(cancel) ? sg_fail(err, SG_ECANCELLED, "cancelled") : SG_OK;
}

static sg_status load(sg_rows *rows, const sg_shard *shard, const sg_schema *schema, bool is_guide,
                      sg_load_options options, sg_error *err)
{
    const atomic_bool *cancel = options.cancel;
    options.cancel = NULL; /* The rows outlive it. */
    *rows = (sg_rows){.shard = shard, .options = options, .guide = is_guide ? schema : NULL};
    SG_TRY(check_start(shard, cancel, err));
    SG_TRY(rows->guide ? sg_bind_by_guide(&rows->own_binding, shard->source, schema, err)
                       : sg_bind(&rows->own_binding, shard->source, schema, true, NULL, err));
    SG_TRY(fill(rows, cancel, err));
    if (rows->binding->schema) {
        sg_rows_list_unseen(rows, &rows->unseen);
        sg_rows_forget_words(rows);
    }
    return sg_buf_status(&rows->unseen, err);
}

static sg_status load_new(const sg_shard *shard, const sg_schema *schema, bool is_guide,
                          const sg_load_options *options, sg_rows **out, sg_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    sg_status rc = load(*out, shard, schema, is_guide, options ? *options : (sg_load_options){0}, err);
    if (rc != SG_OK) {
        sg_rows_free(*out);
        *out = NULL;
    }
    return rc;
}

sg_status sg_rows_load(const sg_shard *shard, const sg_schema *schema, const sg_load_options *options,
                       sg_rows **out, sg_error *err)
{
    return load_new(shard, schema, false, options, out, err);
}

sg_status sg_rows_load_guided(const sg_shard *shard, const sg_schema *guide, const sg_load_options *options,
                              sg_rows **out, sg_error *err)
{
    return load_new(shard, guide, true, options, out, err);
}

sg_status sg_shard_sample(const sg_shard *shard, const sg_schema *schema, sg_bytes left_out,
                          const atomic_bool *cancel, sg_distinct *distinct, sg_error *err)
{
    sg_rows rows = {.shard = shard, .distinct = distinct, .left_out = left_out};
    sg_status rc = check_start(shard, cancel, err);
    if (rc == SG_OK)
        rc = sg_bind_for_samples(&rows.own_binding, shard->source, schema, distinct, err);
    if (rc == SG_OK)
        rc = fill(&rows, cancel, err);
    sg_rows_release(&rows);
    return rc;
}

sg_bytes sg_rows_unseen(const sg_rows *rows)
{
    return sg_buf_bytes(&rows->unseen);
}

void sg_rows_free(sg_rows *rows)
{
    if (rows)
        sg_rows_release(rows);
    free(rows);
}

static bool can_convert_to_codes(const sg_column_rule *old, const sg_column_rule *new,
                                 const sg_column *column)
{
    const sg_dictionary *codes = &new->codes->spelled;
    if (column->dropped) /* Every cell is a NaN, which is right only if no category is kept. */
        return !codes->count && !column->n_spelled && !column->overflowed &&
               !sg_small_set_count(&column->small);
    for (const sg_word *word = column->words.words; word && word < column->words.words + column->words.count;
         word++) {
        bool is_long_id = word->kind == SG_CELL_NUMBER && fabs(word->value) >= 0x1p53;
        if (is_long_id ||
            (word->kind == SG_CELL_MISSING && sg_dictionary_find(codes, sg_word_text(&column->words, word))))
            return false;
    }
    return old->stored != SG_VIEWED && !old->strict && !column->overflowed && !column->n_dates &&
           !sg_small_set_count(&column->small) && column->words.count <= SG_MAX_BOXED_WORDS &&
           (!column->n_spelled || new->role == SG_ROLE_LABEL) &&
           (old->categorical || !sg_dictionary_find(codes, sg_string_of("")));
}

/* Whether what was stored under the old rule can be turned into what the new one wants. */
static bool can_convert(const sg_column_rule *old, const sg_column_rule *new, const sg_column *column)
{
    if (old->role != new->role)
        return false;
    if (new->role == SG_ROLE_LABEL && old->feature != new->feature)
        return false;
    if (new->role != SG_ROLE_FEATURE &&new->role != SG_ROLE_LABEL)
        return true;
    if (new->categorical)
        return can_convert_to_codes(old, new, column);
    for (const sg_word *word = column->words.words; word && word < column->words.words + column->words.count;
         word++) {
        bool is_truth = new->role == SG_ROLE_FEATURE &&
                        !column->overflowed &&sg_cell_is_truth(sg_word_text(&column->words, word));
        if ((word->kind > SG_CELL_DATE && !is_truth) ||
            (word->kind == SG_CELL_PLACEHOLDER && new->role == SG_ROLE_LABEL))
            return false;
    }
    bool has_numbers =
        (column->overflowed || column->n_spelled || sg_small_set_count(&column->small)) && !column->n_dates;
    return !old->categorical && !column->dropped && !(new->known &&sg_feature_is_recoded(new->known)) &&
           (new->date ? !has_numbers && old->stored != SG_VIEWED : !column->n_dates);
}

static bool can_convert_entries(const sg_rows *rows, const sg_binding *binding)
{
    bool fits = !binding->n_rules && !binding->has_cuts;
    for (const sg_piece *piece = rows->pieces; piece && piece < rows->pieces + rows->n_pieces; piece++) {
        sg_scratch_trim(rows->options.scratch);
        const uint32_t *features = piece->entry_features;
        for (size_t i = 0; features && i < piece->row_starts[piece->chunk.n_rows]; i++)
            fits &= features[i] - binding->index_base < binding->n_features;
    }
    return fits;
}

static bool can_convert_all(const sg_rows *rows, const sg_binding *binding)
{
    if (rows->source->format->sparse && !can_convert_entries(rows, binding))
        return false;
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)binding->n_rules; i++)
        if (!can_convert(&rows->binding->rules[i], &binding->rules[i], &rows->columns[i]))
            return false;
    return true;
}

/* Among numbers, only true and false need one. Returns whether any stored value has to change. */
static bool give_words_codes(sg_rows *rows, ptrdiff_t column)
{
    sg_dictionary *words = &rows->columns[column].words;
    const sg_column_rule *rule = &rows->binding->rules[column];
    bool changed = false;
    for (sg_word *word = words->words; word && word < words->words + words->count; word++) {
        if (!rule->codes && word->kind != SG_CELL_TEXT)
            continue;
        rows->line = word->place;
        double code = sg_column_meaning(rows, 0, column, word);
        changed |= word->kind != SG_CELL_MISSING && code != word->value;
        word->value = code;
    }
    return changed;
}

static void convert_labels(sg_rows *rows, ptrdiff_t column, sg_piece *piece)
{
    for (double *label = piece->labels; label < piece->labels + piece->chunk.n_rows; label++)
        *label = isnan(*label) ? rows->columns[column].words.words[sg_unbox((float)*label) - 1].value
                               : sg_column_number(rows, 0, column, (sg_amount){*label});
}

static void convert_categories(sg_rows *rows, ptrdiff_t column, sg_piece *piece)
{
    const sg_word *words = rows->columns[column].words.words;
    size_t stride = rows->binding->n_stored;
    float *values = piece->values + rows->binding->rules[column].stored;
    for (size_t i = 0; i < piece->chunk.n_rows * stride; i += stride) {
        uint32_t word = isnan(values[i]) ? sg_unbox(values[i]) : 0;
        if (word)
            values[i] = (float)words[word - 1].value;
    }
}

static void convert(sg_rows *rows)
{
    const sg_binding *binding = rows->binding;
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)binding->n_rules; i++) {
        if ((!binding->rules[i].codes && !binding->rules[i].known) || !give_words_codes(rows, i))
            continue;
        for (sg_piece *piece = rows->pieces; piece && piece < rows->pieces + rows->n_pieces; piece++) {
            sg_scratch_trim(rows->options.scratch);
            (i == binding->label ? convert_labels : convert_categories)(rows, i, piece);
        }
    }
    for (sg_piece *piece = rows->pieces;
         binding->index_base && piece && piece < rows->pieces + rows->n_pieces; piece++) {
        sg_scratch_trim(rows->options.scratch);
        for (size_t i = 0; i < piece->row_starts[piece->chunk.n_rows]; i++)
            piece->entry_features[i]--;
    }
}

sg_status sg_rows_conform(sg_rows *rows, const sg_schema *schema, sg_error *err)
{
    if (rows->binding->schema)
        return SG_OK;
    sg_binding binding;
    sg_status rc = sg_bind(&binding, rows->source, schema, true, NULL, err);
    if (rc != SG_OK || !can_convert_all(rows, &binding)) {
        sg_binding_release(&binding);
        if (rc != SG_OK)
            return rc;
        const sg_shard *shard = rows->shard;
        sg_load_options options = rows->options;
        sg_rows_release(rows);
        return load(rows, shard, schema, false, options, err);
    }
    for (size_t i = 0; i < binding.n_rules; i++)
        binding.rules[i].stored = rows->binding->rules[i].stored;
    binding.n_stored = rows->binding->n_stored;
    sg_binding_release(&rows->own_binding);
    rows->own_binding = binding;
    rows->notation = binding.notation;
    convert(rows);
    sg_rows_forget_words(rows);
    return sg_rows_finish(rows, err);
}

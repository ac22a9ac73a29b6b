/* Reads accumulators' contents from a table, and prints them as CSV or JSON. */
#include "cli/statistics/accumulator_rows.h"

#include <stdlib.h>

#include "cli/statistics/output.h"
#include "cli/statistics/table_input.h"
#include "common/stats/item.h"
#include "common/stats/sketch.h"

const sg_row_column sg_stats_columns[] = {
    {"partition", "partition_ids", SG_INT32, true}, {"feature", "feature_ids", SG_INT64},
    {"dimension", "dimensions", SG_INT32, true},    {"gradient", "gradients", SG_FLOAT64},
    {"hessian", "hessians", SG_FLOAT64, true},      {0},
};
const sg_row_column sg_sketch_columns[] = {
    {"value", "values"}, {"weight", "weights"}, {"min_rank", "min_ranks"}, {"max_rank", "max_ranks"}, {0}};
static const sg_row_column value_columns[] = {{"value"}, {"weight", .is_optional = true}, {0}};

enum { FEATURE = 1, GRADIENT = 3, HESSIAN = 4, SKETCH_WIDTH = 4 };

typedef struct {
    sg_table_input input;
    const sg_row_column *table;
    sg_columns columns[SG_MAX_ROW_COLUMNS], names;
    sg_dictionary known_names;
} reader;

static sg_status find_columns(reader *self, bool has_names, bool are_sketch_entries, sg_kind *kind,
                              sg_error *err)
{
    SG_TRY(sg_table_input_find(&self->input, "value", self->columns, err));
    bool is_quantile = self->columns->count;
    self->table = !is_quantile ? sg_stats_columns : are_sketch_entries ? sg_sketch_columns : value_columns;
    for (size_t i = 0; self->table[i].stem; i++) {
        SG_TRY((self->table[i].is_optional ? sg_table_input_find : sg_table_input_require)(
            &self->input, self->table[i].stem, &self->columns[i], err));
        if (self->columns[i].shape.rank && (is_quantile || i < GRADIENT))
            return sg_fail(err, SG_ESHAPE, "%s: '%s' is one column", self->input.path, self->table[i].stem);
    }
    if (has_names && sg_table_input_require(&self->input, "name", &self->names, err) != SG_OK)
        return sg_fail(err, SG_EUSAGE, "name the accumulator, or give the rows a column 'name'");
    *kind = is_quantile                          ? SG_KIND_QUANTILE
            : self->columns[GRADIENT].shape.rank ? SG_KIND_TENSOR
                                                 : SG_KIND_SCALAR;
    return sg_table_input_check_all_used(&self->input, err);
}

static sg_status add_group(sg_row_groups *groups, const char *name, sg_error *err)
{
    if (groups->count == SG_MAX_ITEMS)
        return sg_fail(err, SG_ELIMIT, "the rows name over %d accumulators", SG_MAX_ITEMS);
    if (!name || !SG_GROW(groups->groups, groups->capacity, groups->count + 1))
        return sg_fail_memory(err);
    groups->groups[groups->count++] = (sg_row_group){name};
    return SG_OK;
}

static sg_status find_group(reader *self, sg_pool *pool, sg_row_groups *groups, size_t *index, sg_error *err)
{
    sg_string name = sg_table_input_text(&self->input, self->names.positions[0]);
    sg_word *word = sg_dictionary_add(&self->known_names, name);
    if (!word)
        return sg_fail_memory(err);
    *index = (size_t)(word - self->known_names.words);
    if (*index < groups->count)
        return SG_OK;
    if (!name.size || sg_name_check(sg_bytes_of_string(name), "name", NULL) != SG_OK)
        return sg_table_input_refuse(&self->input, self->names.positions[0], "a name", err);
    return add_group(groups, sg_pool_text(pool, sg_word_text(&self->known_names, word).data), err);
}

static sg_status read_rows(reader *self, sg_pool *pool, sg_row_groups *groups, sg_error *err)
{
    for (size_t index = 0;;) {
        SG_TRY(sg_table_input_next(&self->input, err));
        if (!self->input.has_row)
            break;
        if (self->names.count)
            SG_TRY(find_group(self, pool, groups, &index, err));
        sg_row_group *group = &groups->groups[index];
        for (size_t i = 0; self->table[i].stem; i++) {
            const sg_columns *columns = &self->columns[i];
            if (self->table == sg_stats_columns && i == FEATURE)
                SG_TRY(sg_table_input_append_id(&self->input, *columns->positions, &group->id_classes,
                                                &group->cells[i], err));
            else
                SG_TRY(sg_table_input_append(&self->input, columns, self->table[i].dtype, &group->cells[i],
                                             err));
        }
    }
    for (size_t at = 0; at < groups->count; at++) {
        sg_row_group *group = &groups->groups[at];
        for (size_t i = 0; self->table[i].stem; i++)
            group->tensors[i] = sg_columns_tensor(&self->columns[i], self->table[i].dtype, &group->cells[i]);
    }
    return SG_OK;
}

sg_status sg_row_groups_read(sg_action_call *call, const char *name, bool are_sketch_entries,
                             sg_row_groups *out, sg_error *err)
{
    reader self = {0};
    *out = (sg_row_groups){0};
    sg_status rc;
    SG_TRY_DONE(sg_table_input_open(&self.input, &call->options, "value", err));
    SG_TRY_DONE(find_columns(&self, !name, are_sketch_entries, &out->kind, err));
    if (out->kind < call->first_kind || out->kind > call->last_kind)
        SG_DONE(sg_fail(err, SG_ESHAPE, "%s: these are the columns of the %s kind", self.input.path,
                        sg_kind_name(out->kind)));
    if (name)
        SG_TRY_DONE(add_group(out, name, err));
    rc = read_rows(&self, &call->pool, out, err);
done:
    sg_dictionary_release(&self.known_names);
    sg_table_input_close(&self.input);
    return rc;
}

void sg_row_groups_release(sg_row_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        for (size_t j = 0; j < SG_MAX_ROW_COLUMNS; j++)
            sg_buf_release(&groups->groups[i].cells[j]);
    free(groups->groups);
}

sg_stats sg_row_group_stats(const sg_row_group *group)
{
    const sg_tensor *tensors = group->tensors;
    sg_stats stats = {tensors[0], tensors[1], tensors[2], tensors[3], tensors[4]};
    if (group->id_classes & SG_ID_HUGE)
        stats.feature_ids.dtype = SG_UINT64;
    return stats;
}

sg_status sg_row_group_sketch(const sg_row_group *group, sg_sketch **out, sg_error *err)
{
    for (size_t column = 1; column < SKETCH_WIDTH; column++)
        if (!sg_shape_equal(&group->tensors[column].shape, &group->tensors->shape))
            return sg_fail(err, SG_ESHAPE, "a sketch has as many weights and ranks as values");
    SG_TRY(sg_sketch_new(1 - 1e-9, out, err)); /* It is for the accumulator to judge the error. */
    SG_SCOPED(sg_buf) entries = {0};
    for (int64_t i = 0; i < group->tensors->shape.dims[0]; i++)
        for (size_t column = 0; column < SKETCH_WIDTH; column++)
            sg_buf_double(&entries, ((const double *)group->tensors[column].data)[i]);
    return entries.failed ? sg_fail_memory(err) : sg_sketch_read(sg_buf_bytes(&entries), *out, err);
}

sg_status sg_rows_check_alike(const sg_summaries *summaries, sg_error *err)
{
    const sg_summary *first = summaries->items;
    for (const sg_summary *other = first + 1; other < first + summaries->count; other++)
        if (other->handle.kind != first->handle.kind ||
            !sg_shape_equal(&other->settings.gradient_shape, &first->settings.gradient_shape) ||
            !sg_shape_equal(&other->settings.hessian_shape, &first->settings.hessian_shape))
            return sg_fail(err, SG_EUSAGE, "'%s' and '%s' do not have the same columns; use --json",
                           first->handle.name, other->handle.name);
    return SG_OK;
}

/* Returns the table that describes the columns, and NULL if memory is short. */
static const sg_row_column *view_columns(const sg_summary *summary, sg_pool *pool, sg_named_column *columns,
                                         size_t *count)
{
    const sg_stats *stats = &summary->stats;
    if (summary->handle.kind != SG_KIND_QUANTILE) {
        sg_tensor tensors[] = {stats->partition_ids, stats->feature_ids, stats->dimensions, stats->gradients,
                               stats->hessians};
        for (*count = 0; *count < (stats->hessians.shape.rank ? SG_COUNT(tensors) : HESSIAN); ++*count)
            columns[*count] = (sg_named_column){sg_stats_columns[*count].stem, tensors[*count]};
        return sg_stats_columns;
    }
    size_t n_entries;
    const sg_sketch_entry *entries = sg_sketch_entries(summary->sketch, &n_entries);
    for (*count = 0; *count < SKETCH_WIDTH; ++*count) {
        double *cells = sg_pool_alloc(pool, n_entries, sizeof *cells);
        for (size_t i = 0; cells && i < n_entries; i++)
            cells[i] = (double[]){entries[i].value, entries[i].weight, entries[i].min_rank,
                                  entries[i].max_rank}[*count];
        columns[*count] =
            (sg_named_column){sg_sketch_columns[*count].stem, {SG_FLOAT64, {1, {(int64_t)n_entries}}, cells}};
    }
    return pool->failed ? NULL : sg_sketch_columns;
}

/* Scalar accumulators may differ in this, which shows only in their rows. */
static bool has_hessians(const sg_summaries *summaries, bool *has_none)
{
    bool has_some = false;
    for (size_t i = 0; i < summaries->count; i++) {
        const sg_stats *stats = &summaries->items[i].stats;
        has_some |= stats->hessians.shape.rank && stats->gradients.shape.dims[0];
        *has_none |= !stats->hessians.shape.rank && stats->gradients.shape.rank;
    }
    return has_some;
}

sg_status sg_rows_print_csv(const sg_summaries *summaries, bool with_names, bool shows_sketch, sg_error *err)
{
    sg_buf text = {0};
    bool lacks_hessians = false;
    if (has_hessians(summaries, &lacks_hessians) && lacks_hessians)
        return sg_fail(err, SG_EUSAGE,
                       "only some of them have hessians, so one table cannot hold them; use %s--json",
                       summaries->items->is_flushed ? "history, which has this flush, with " : "");
    for (size_t i = 0; i < summaries->count && !text.failed; i++) {
        const sg_summary *summary = &summaries->items[i];
        SG_SCOPED(sg_pool) pool = {0};
        sg_named_column columns[SG_MAX_ROW_COLUMNS] = {{"boundary", summary->boundaries}};
        size_t count = 1;
        if (summary->handle.kind != SG_KIND_QUANTILE || shows_sketch)
            text.failed = !view_columns(summary, &pool, columns, &count);
        if (!i)
            sg_csv_put_header(with_names ? "name" : NULL, columns, lacks_hessians ? HESSIAN : count, &text);
        if (!text.failed)
            sg_csv_put_rows(with_names ? summary->handle.name : NULL, columns, count, &text);
    }
    return sg_cli_print_text(&text, err);
}

void sg_rows_add_to_json(const sg_summary *summary, json_t **object)
{
    SG_SCOPED(sg_pool) pool = {0};
    sg_named_column columns[SG_MAX_ROW_COLUMNS];
    size_t count;
    const sg_row_column *table = view_columns(summary, &pool, columns, &count);
    json_t *contents = table ? json_object() : NULL;
    for (size_t i = 0; table && i < count; i++)
        sg_json_set(&contents, table[i].key, sg_tensor_to_json(&columns[i].tensor));
    sg_json_set(object, summary->handle.kind == SG_KIND_QUANTILE ? "sketch" : "stats", contents);
    if (summary->merged_early)
        sg_json_set(object, "merged_early", json_true());
    if (summary->has_boundaries)
        sg_json_set(object, "boundaries", sg_tensor_to_json(&summary->boundaries));
}

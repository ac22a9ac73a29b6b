/* Turns a call's tensors into a table, without copying their elements. */
#include "data/formats/format.h"
#include "data/table.h"
#include "launch/estimator/state.h"

static size_t width_of(const sg_tensor *tensor)
{
    return tensor->shape.rank == 2 ? (size_t)tensor->shape.dims[1] : 1;
}

static size_t count_columns(sg_named_inputs inputs)
{
    size_t count = 0;
    for (size_t i = 0; i < inputs.count; i++)
        count += width_of(inputs.items[i].tensor);
    return count;
}

static sg_strided_matrix matrix_of(const sg_tensor *tensor, size_t first_column)
{
    size_t size = sg_dtype_size(tensor->dtype);
    return (sg_strided_matrix){tensor->data ? (const char *)tensor->data + first_column * size : "",
                               tensor->dtype, (ptrdiff_t)(width_of(tensor) * size), (ptrdiff_t)size};
}

typedef struct {
    sg_table *table;
    sg_strided_matrix *columns;
    size_t count;
    bool by_position, labels_are_named;
} column_list;

static sg_status add_columns(column_list *list, sg_named_inputs inputs, bool are_labels, sg_error *err)
{
    SG_SCOPED(sg_buf) made = {0};
    for (const sg_named_input *input = inputs.items; input != inputs.items + inputs.count; input++) {
        for (size_t k = 0; k < width_of(input->tensor); k++, list->count++) {
            list->columns[list->count] = matrix_of(input->tensor, k);
            made.size = 0;
            if (list->by_position)
                sg_buf_printf(&made, "%zu", list->count);
            else if (k)
                sg_buf_printf(&made, "%s[%zu]", input->name, k);
            SG_TRY(sg_buf_status(&made, err));
            const char *name = made.size ? (const char *)made.data : input->name;
            if (!list->by_position)
                SG_TRY(sg_names_add(&sg_table_arrays(list->table)->names, sg_string_of(name), err));
            if (are_labels && !list->labels_are_named)
                SG_TRY(sg_table_set_option(list->table, "label", name, err));
        }
    }
    return SG_OK;
}

/* Where labels are not read they need not be there, nor the weights and queries that go with them. */
static sg_status set_options(sg_table *table, sg_estimator *estimator, bool with_labels, sg_error *err)
{
    sg_data_options options = estimator->params.count ? estimator->data : (sg_data_options){0};
    /* The signature names the inputs that stand for the arrays of training. */
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(estimator);
    const sg_schema *schema = shared->model ? shared->model->schema : NULL;
    if (schema && schema->offset_column && !*schema->offset_column && !options.offset)
        options.offset = "offset";
    if (schema && schema->query && !*schema->query && !options.query)
        options.query = "query";
    if (!with_labels) {
        options.labels = (sg_text_list){0};
        options.weight = options.query = NULL;
    }
    return sg_data_options_copy(&sg_table_arrays(table)->options, &options, err);
}

/* Labels are columns after the features. A model that has names for its labels finds them by those, so that
 * their order does not matter. */
static sg_status open_columns(sg_call_rows *rows, const sg_estimator_function *function,
                              const sg_function_input *input, sg_error *err)
{
    sg_estimator *estimator = function->estimator;
    bool with_labels = sg_function_expects_labels(function);
    sg_named_inputs features = input->features, labels = with_labels ? input->labels : (sg_named_inputs){0};
    const sg_tensor *first = features.items->tensor;
    size_t n_rows = (size_t)first->shape.dims[0], n_columns = count_columns(features) + count_columns(labels);
    column_list list = {.by_position = features.count == 1 && first->shape.rank == 2};
    if (list.by_position && !labels.count && first->dtype < SG_BOOL) {
        sg_strided_matrix matrix = matrix_of(first, 0);
        SG_TRY(sg_table_from_dense(matrix.data, matrix.dtype, n_rows, n_columns, matrix.row_stride,
                                   matrix.column_stride, &rows->made, err));
        return set_options(rows->made, estimator, with_labels, err);
    }
    SG_TRY(sg_table_new(&sg_format_columns, n_rows, n_columns, &rows->made, err));
    SG_TRY(set_options(rows->made, estimator, with_labels, err));
    if (!SG_POOL_NEW(&rows->pool, list.columns, n_columns))
        return sg_fail_memory(err);
    list.table = rows->made;
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(estimator);
    bool has_names = shared->model && shared->model->schema->named;
    list.labels_are_named =
        estimator->data.labels.count || (labels.count > 1 && !list.by_position && has_names);
    sg_table_arrays(rows->made)->arrays.own_columns = list.columns;
    SG_TRY(add_columns(&list, features, false, err));
    return add_columns(&list, labels, true, err);
}

static sg_status open_examples(sg_call_rows *rows, const sg_estimator_function *function,
                               const sg_tensor *examples, sg_error *err)
{
    SG_TRY(sg_table_new(&sg_format_examples, (size_t)examples->shape.dims[0], 0, &rows->made, err));
    SG_TRY(set_options(rows->made, function->estimator, sg_function_expects_labels(function), err));
    return sg_examples_open(sg_table_arrays(rows->made), examples->data, err);
}

sg_status sg_call_rows_open(sg_call_rows *rows, const sg_estimator_function *function,
                            const sg_function_input *input, sg_error *err)
{
    if (!input->table)
        SG_TRY(input->examples ? open_examples(rows, function, input->examples, err)
                               : open_columns(rows, function, input, err));
    rows->table = input->table ? input->table : rows->made;
    return SG_OK;
}

void sg_call_rows_release(sg_call_rows *rows)
{
    sg_table_free(rows->made);
    sg_pool_release(&rows->pool);
}

/* Checking a call's tensors, and reading one member's share of them. */
#include "common/tensor/codec.h"
#include "model/heads/tensors/tensor_head.h"

sg_status sg_matrix_check(const sg_tensor *tensor, const char *what, size_t n_rows, size_t n_columns,
                          sg_error *err)
{
    SG_TRY(sg_tensor_check_real(tensor, what, err));
    const sg_shape *shape = &tensor->shape;
    size_t width = shape->rank == 2 ? (size_t)shape->dims[1] : 1;
    if ((shape->rank == 1 || shape->rank == 2) && (n_rows == SIZE_MAX || n_rows == (size_t)shape->dims[0]) &&
        (n_columns == SIZE_MAX || n_columns == width))
        return SG_OK;
    char text[SG_SHAPE_TEXT_SIZE], rows[24] = "n", columns[24] = "m";
    if (n_rows != SIZE_MAX)
        snprintf(rows, sizeof rows, "%zu", n_rows);
    if (n_columns != SIZE_MAX)
        snprintf(columns, sizeof columns, "%zu", n_columns);
    return sg_fail(err, SG_ESHAPE, "the %s have the shape %s, but must be [%s,%s]", what,
                   sg_shape_text(shape, text), rows, columns);
}

static sg_status read_logits(sg_tensor_head_batch *batch, const sg_tensor *logits, size_t first_column,
                             sg_error *err)
{
    const sg_part *part = &batch->member->part;
    size_t size = part->n_outputs, width = logits->shape.rank == 2 ? (size_t)logits->shape.dims[1] : 1;
    SG_POOL_NEW(batch->pool, batch->logits, batch->n_rows * size);
    SG_POOL_NEW(batch->pool, batch->predictions, batch->n_rows * size);
    if (batch->pool->failed)
        return sg_fail_memory(err);
    for (size_t row = 0; row < batch->n_rows; row++) {
        double *own = batch->predictions + row * size;
        sg_tensor_read_doubles(logits, row * width + first_column, size, own);
        for (size_t k = 0; k < size; k++) {
            if (!(fabs(own[k]) <= FLT_MAX))
                return sg_fail(err, SG_ERANGE, "row %zu has the logit %g", row, own[k]);
            own[k] = batch->logits[row * size + k] = (float)own[k];
        }
        if (part->head->predict)
            part->head->predict(own, size);
    }
    return SG_OK;
}

static sg_status read_labels(sg_tensor_head_batch *batch, const sg_head_call *call, sg_error *err)
{
    const sg_tensor_head *member = batch->member;
    const sg_tensor *labels =
        call->labels ? call->labels : sg_named_inputs_find(call->labels_by_name, member->label_name);
    if (!labels)
        return sg_fail(err, SG_EINVAL, "the mode %s needs '%s'", sg_mode_name(call->mode),
                       member->part.label);
    SG_TRY(sg_matrix_check(labels, "labels", batch->n_rows, member->n_row_terms, err));
    if (member->part.head->target == SG_TARGET_CLASSES && labels->dtype < SG_INT64)
        return sg_fail(err, SG_EINVAL, "class ids must be integers, not %s", sg_dtype_name(labels->dtype));
    sg_tensor_read_doubles(labels, 0, batch->n_terms, batch->labels);
    /* Each label of several is one of two classes, however many outputs there are. */
    sg_part one = member->part;
    one.n_outputs /= member->n_row_terms;
    for (size_t i = 0; i < batch->n_terms; i++)
        SG_TRY(sg_error_wrap(err, sg_part_check_label(&one, batch->labels[i], err), "row %zu",
                             i / member->n_row_terms));
    return SG_OK;
}

static sg_status find_feature(const sg_head_call *call, const char *name, const sg_tensor **out,
                              sg_error *err)
{
    *out = sg_named_inputs_find(call->features, name);
    return *out ? SG_OK : sg_fail(err, SG_EMISSING, "the features lack '%s'", name);
}

static sg_status read_weights(sg_tensor_head_batch *batch, const sg_head_call *call, sg_error *err)
{
    sg_shape shape = sg_matrix_shape(batch->n_rows, batch->member->n_row_terms);
    const sg_tensor *given = NULL;
    sg_tensor weights;
    if (batch->member->weight_column) {
        SG_TRY(find_feature(call, batch->member->weight_column, &given, err));
        weights = *given;
        SG_TRY(sg_weights_fit(&weights, shape, err));
    }
    sg_weights_read(given ? &weights : NULL, &shape, 0, batch->n_terms, batch->weights);
    for (size_t i = 0; i < batch->n_terms; i++)
        if (!(batch->weights[i] >= 0 && batch->weights[i] <= SG_MAX_WEIGHT))
            return sg_fail(err, SG_ERANGE, "row %zu has the weight %g; it must be from 0 to %g",
                           i / batch->member->n_row_terms, batch->weights[i], SG_MAX_WEIGHT);
    return SG_OK;
}

size_t sg_tensor_head_run_length(const sg_tensor_head_batch *batch, size_t first)
{
    size_t end = batch->queries ? first + 1 : batch->n_terms;
    while (end < batch->n_terms && batch->queries[end] == batch->queries[first])
        end++;
    return end - first;
}

static sg_status read_queries(sg_tensor_head_batch *batch, const sg_head_call *call, sg_error *err)
{
    const sg_tensor *ids;
    SG_TRY(find_feature(call, batch->member->query_column, &ids, err));
    SG_TRY(sg_matrix_check(ids, "query ids", batch->n_rows, 1, err));
    batch->view.scratch = sg_pool_alloc(batch->pool, SG_QUERY_SCRATCH_BYTES, 1);
    if (!SG_POOL_NEW(batch->pool, batch->queries, batch->n_rows) || !batch->view.scratch)
        return sg_fail_memory(err);
    sg_tensor_read_doubles(ids, 0, batch->n_rows, batch->queries);
    for (size_t first = 0, length; first < batch->n_rows; first += length) {
        if (!(fabs(batch->queries[first]) < 0x1p53))
            return sg_fail(err, SG_ERANGE, "row %zu has the query id %g; it must be below 2^53", first,
                           batch->queries[first]);
        if ((length = sg_tensor_head_run_length(batch, first)) > SG_CHUNK_MAX_ROWS)
            return sg_fail(err, SG_ELIMIT, "the query at row %zu has over %d rows", first, SG_CHUNK_MAX_ROWS);
    }
    return SG_OK;
}

/* To a kernel, a head of several labels is one with a row for each. A softmax wants class after class. */
static sg_status make_view(sg_tensor_head_batch *batch, sg_error *err)
{
    size_t n = batch->n_terms, n_outputs = batch->member->part.n_outputs / batch->member->n_row_terms;
    float *labels = sg_pool_alloc(batch->pool, n * (1 + n_outputs), sizeof *labels);
    if (!labels)
        return sg_fail_memory(err);
    float *margins = labels + n;
    for (size_t i = 0; i < n; i++) {
        labels[i] = (float)batch->labels[i];
        for (size_t k = 0; k < n_outputs; k++)
            margins[k * n + i] = batch->logits[i * n_outputs + k];
    }
    batch->view = (sg_head_batch){n, n_outputs, n, margins, labels, &batch->member->params};
    return SG_OK;
}

sg_status sg_tensor_head_read(sg_tensor_head_batch *batch, const sg_head_call *call, const sg_tensor *logits,
                              sg_error *err)
{
    const sg_tensor_head *member = batch->member;
    batch->n_terms = batch->n_rows * member->n_row_terms;
    SG_TRY(read_logits(batch, logits, call->logits_by_name.count ? 0 : member->part.first_output, err));
    if (call->mode == SG_MODE_INFER)
        return SG_OK;
    SG_POOL_NEW(batch->pool, batch->labels, batch->n_terms);
    SG_POOL_NEW(batch->pool, batch->weights, batch->n_terms);
    SG_POOL_NEW(batch->pool, batch->losses, batch->n_terms);
    if (batch->pool->failed)
        return sg_fail_memory(err);
    SG_TRY(read_labels(batch, call, err));
    SG_TRY(read_weights(batch, call, err));
    SG_TRY(make_view(batch, err));
    return member->query_column ? read_queries(batch, call, err) : SG_OK;
}

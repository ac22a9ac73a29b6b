/* TensorFlow's operations that serialize and deserialize sparse tensors. */
#include <stdlib.h>

#include "data/decode/elements.h"

enum { N_PARTS = 3, MAX_ROWS = 1 << 26 };

static size_t n_values_of(const sg_sparse_tensor *sparse)
{
    return (size_t)sparse->values.shape.dims[0];
}

static size_t rank_of(const sg_sparse_tensor *sparse)
{
    return (size_t)sparse->dense_shape.shape.dims[0];
}

/* The types and ranks of the parts; if `agreeing`, their sizes too. */
static sg_status check_parts(const sg_sparse_tensor *sparse, bool agreeing, sg_error *err)
{
    SG_TRY(sg_tensor_check(&sparse->indices, err));
    SG_TRY(sg_tensor_check(&sparse->values, err));
    SG_TRY(sg_tensor_check(&sparse->dense_shape, err));
    if (sparse->indices.dtype != SG_INT64 || sparse->dense_shape.dtype != SG_INT64)
        return sg_fail(err, SG_ETYPE, "the indices and the dense shape must be int64");
    if (sparse->indices.shape.rank != 2 || sparse->values.shape.rank != 1 ||
        sparse->dense_shape.shape.rank != 1)
        return sg_fail(err, SG_ESHAPE,
                       "the indices must be a matrix, and the values and the dense shape vectors");
    if (agreeing && ((size_t)sparse->indices.shape.dims[0] != n_values_of(sparse) ||
                     (size_t)sparse->indices.shape.dims[1] != rank_of(sparse)))
        return sg_fail(err, SG_ESHAPE,
                       "the indices must have a row for each value and a column for each axis");
    return SG_OK;
}

static sg_status copy_sparse(const sg_sparse_tensor *from, sg_sparse_tensor *to, sg_error *err)
{
    SG_TRY(sg_tensor_copy(&from->indices, &to->indices, err));
    SG_TRY(sg_tensor_copy(&from->values, &to->values, err));
    return sg_tensor_copy(&from->dense_shape, &to->dense_shape, err);
}

void sg_serialized_sparse_release(sg_serialized_sparse *serialized)
{
    for (size_t i = 0; i < serialized->n_values; i++)
        sg_sparse_tensor_release(&serialized->values[i]);
    free(serialized->values);
    sg_tensor_release(&serialized->bytes);
    *serialized = (sg_serialized_sparse){0};
}

static sg_status new_triples(sg_serial_form form, const sg_shape *shape, sg_serialized_sparse *out,
                             sg_error *err)
{
    if (form == SG_AS_BYTES)
        return sg_tensor_new(SG_STRING, shape, &out->bytes, err);
    if (form != SG_AS_VALUES)
        return sg_fail(err, SG_EINVAL, "unknown form");
    if (!(out->values = calloc(sg_shape_count(shape) / N_PARTS + 1, sizeof *out->values)))
        return sg_fail_memory(err);
    out->n_values = sg_shape_count(shape) / N_PARTS;
    return SG_OK;
}

static sg_status put_triple(const sg_sparse_tensor *sparse, size_t index, sg_buf *scratch,
                            sg_serialized_sparse *out, sg_error *err)
{
    if (out->values)
        return copy_sparse(sparse, &out->values[index], err);
    const sg_tensor *parts[N_PARTS] = {&sparse->indices, &sparse->values, &sparse->dense_shape};
    for (size_t i = 0; i < N_PARTS; i++) {
        scratch->size = 0;
        sg_tensor_proto_write(parts[i], scratch);
        SG_TRY(sg_buf_status(scratch, err));
        SG_TRY(sg_tensor_set_string(&out->bytes, index * N_PARTS + i,
                                    sg_string_of_bytes(sg_buf_bytes(scratch)), err));
    }
    return SG_OK;
}

sg_status sg_serialize_sparse(const sg_sparse_tensor *sparse, sg_serial_form form, sg_serialized_sparse *out,
                              sg_error *err)
{
    SG_SCOPED(sg_buf) scratch = {0};
    *out = (sg_serialized_sparse){0};
    SG_TRY(check_parts(sparse, false, err));
    SG_TRY(new_triples(form, &(sg_shape){1, {N_PARTS}}, out, err));
    return SG_ON_FAILURE(put_triple(sparse, 0, &scratch, out, err), sg_serialized_sparse_release(out));
}

static sg_status check_batch(const sg_sparse_tensor *sparse, sg_error *err)
{
    SG_TRY(check_parts(sparse, true, err));
    const int64_t *sizes = sparse->dense_shape.data, *index = sparse->indices.data;
    size_t rank = rank_of(sparse);
    if (rank < 2 || sizes[0] < 0)
        return sg_fail(err, SG_ESHAPE, "a batch needs two axes or more, and no negative size");
    if (sizes[0] > MAX_ROWS)
        return sg_fail(err, SG_ELIMIT, "the batch has more than the limit of %d rows", MAX_ROWS);
    for (size_t i = 0; i < n_values_of(sparse); i++, index += rank) {
        for (size_t axis = 0; axis < rank; axis++)
            if (index[axis] < 0 || index[axis] >= sizes[axis])
                return sg_fail(err, SG_EINVAL, "index %zu is out of range", i);
        if (i && sg_compare_indices(index - rank, index, rank) >= 0)
            return sg_fail(err, SG_EINVAL, "index %zu is repeated or out of order", i);
    }
    return SG_OK;
}

sg_status sg_serialize_many_sparse(const sg_sparse_tensor *sparse, sg_serial_form form,
                                   sg_serialized_sparse *out, sg_error *err)
{
    *out = (sg_serialized_sparse){0};
    SG_TRY(check_batch(sparse, err));
    int64_t *sizes = sparse->dense_shape.data, rank = (int64_t)rank_of(sparse), end = 0;
    const int64_t *indices = sparse->indices.data;
    SG_TRY(new_triples(form, &(sg_shape){2, {sizes[0], N_PARTS}}, out, err));
    SG_SCOPED(sg_buf) scratch = {0}, inner = {0};
    sg_status rc = SG_OK;
    for (int64_t row = 0; row < sizes[0] && rc == SG_OK; row++) {
        int64_t first = end;
        for (inner.size = 0; (size_t)end < n_values_of(sparse) && indices[end * rank] == row; end++)
            sg_buf_put(&inner, indices + end * rank + 1, (size_t)(rank - 1) * sizeof *indices);
        char *values = end > first
                           ? (char *)sparse->values.data + (size_t)first * sg_dtype_size(sparse->values.dtype)
                           : NULL;
        sg_sparse_tensor view = {{SG_INT64, {2, {end - first, rank - 1}}, inner.data},
                                 {sparse->values.dtype, {1, {end - first}}, values},
                                 {SG_INT64, {1, {rank - 1}}, sizes + 1}};
        rc = inner.failed ? sg_fail_memory(err) : put_triple(&view, (size_t)row, &scratch, out, err);
    }
    return SG_ON_FAILURE(rc, sg_serialized_sparse_release(out));
}

/* Gives the triples as tensors: those of `serialized`, or else those that it parses into *parsed. */
static sg_status open_triples(const sg_serialized_sparse **serialized, size_t rank, sg_dtype dtype,
                              sg_serialized_sparse *parsed, sg_error *err)
{
    const sg_tensor *bytes = &(*serialized)->bytes;
    if (!(*serialized)->values) {
        SG_TRY(sg_require_strings(bytes, "serialized sparse tensors", err));
        if (bytes->shape.rank != rank || bytes->shape.dims[rank - 1] != N_PARTS)
            return sg_fail(err, SG_ESHAPE, "the serialized tensor must have the shape %s",
                           rank == 1 ? "[3]" : "[N,3]");
        SG_TRY(new_triples(SG_AS_VALUES, &bytes->shape, parsed, err));
        for (size_t i = 0; i < parsed->n_values * N_PARTS; i++) {
            sg_sparse_tensor *sparse = &parsed->values[i / N_PARTS];
            sg_tensor *parts[N_PARTS] = {&sparse->indices, &sparse->values, &sparse->dense_shape};
            SG_TRY(sg_tensor_proto_read(sg_bytes_of_string(((const sg_string *)bytes->data)[i]),
                                        parts[i % N_PARTS], err));
        }
        *serialized = parsed;
    }
    if (rank == 1 ? (*serialized)->n_values != 1 : !(*serialized)->n_values)
        return sg_fail(err, SG_ESHAPE, "there must be %s serialized tensor",
                       rank == 1 ? "exactly one" : "at least one");
    for (size_t i = 0; i < (*serialized)->n_values; i++) {
        const sg_sparse_tensor *sparse = &(*serialized)->values[i];
        SG_TRY(check_parts(sparse, true, err));
        if (sparse->values.dtype != dtype)
            return sg_fail(err, SG_ETYPE, "tensor %zu is %s, not %s", i, sg_dtype_name(sparse->values.dtype),
                           sg_dtype_name(dtype));
        if (rank_of(sparse) != rank_of((*serialized)->values))
            return sg_fail(err, SG_ESHAPE, "tensor %zu has another rank than the first", i);
    }
    return SG_OK;
}

static sg_status stack_rows(const sg_sparse_tensor *rows, size_t n_rows, sg_sparse_tensor *out, sg_error *err)
{
    size_t rank = rank_of(rows), total = 0;
    for (size_t i = 0; i < n_rows; i++)
        total += n_values_of(&rows[i]);
    SG_TRY(sg_sparse_new(rows->values.dtype, total, rank + 1, out, err));
    int64_t *sizes = out->dense_shape.data, *index = out->indices.data;
    sizes[0] = (int64_t)n_rows;
    for (size_t row = 0, at = 0; row < n_rows; at += n_values_of(&rows[row++])) {
        SG_TRY(sg_copy_elements(&out->values, at, &rows[row].values, 0, n_values_of(&rows[row]), err));
        for (size_t axis = 0; axis < rank; axis++)
            sizes[axis + 1] = SG_MAX(sizes[axis + 1], ((const int64_t *)rows[row].dense_shape.data)[axis]);
        for (size_t i = 0; i < n_values_of(&rows[row]); i++) {
            *index++ = (int64_t)row;
            for (size_t axis = 0; axis < rank; axis++)
                *index++ = ((const int64_t *)rows[row].indices.data)[i * rank + axis];
        }
    }
    return SG_OK;
}

static sg_status deserialize(const sg_serialized_sparse *serialized, bool many, sg_dtype dtype,
                             sg_sparse_tensor *out, sg_error *err)
{
    SG_SCOPED(sg_serialized_sparse) parsed = {0};
    *out = (sg_sparse_tensor){0};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see what a scope releases. */
    SG_TRY(open_triples(&serialized, many ? 2 : 1, dtype, &parsed, err));
    sg_status rc = many ? stack_rows(serialized->values, serialized->n_values, out, err)
                        : copy_sparse(serialized->values, out, err);
    return SG_ON_FAILURE(rc, sg_sparse_tensor_release(out));
}

sg_status sg_deserialize_sparse(const sg_serialized_sparse *serialized, sg_dtype dtype, sg_sparse_tensor *out,
                                sg_error *err)
{
    return deserialize(serialized, false, dtype, out, err);
}

sg_status sg_deserialize_many_sparse(const sg_serialized_sparse *serialized, sg_dtype dtype,
                                     sg_sparse_tensor *out, sg_error *err)
{
    return deserialize(serialized, true, dtype, out, err);
}

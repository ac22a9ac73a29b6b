#include "common/stats/gradients.h"

#include <stdlib.h>

#include "common/stats/sum.h"

/* Rows are numbered in 32 bits while they are applied. */
enum { MAX_PENDING_ROWS = 1 << 30, ADD_OVERHEAD_BYTES = 128 };

static sg_status create(sg_kind kind, sg_bytes config, void **out, sg_error *err)
{
    sg_gradients empty = {kind};
    SG_TRY(sg_embedding_config_read(kind, config, &empty.config, err));
    if (!(*out = malloc(sizeof empty)))
        return sg_fail_memory(err);
    *(sg_gradients *)*out = empty;
    return SG_OK;
}

static sg_status create_for_embedding(sg_bytes config, uint64_t seed, void **out, sg_error *err)
{
    (void)seed;
    return create(SG_KIND_EMBEDDING, config, out, err);
}

static sg_status create_for_dense(sg_bytes config, uint64_t seed, void **out, sg_error *err)
{
    (void)seed;
    return create(SG_KIND_DENSE, config, out, err);
}

static void abandon(void *sum)
{
    sg_gradients *self = sum;
    while (self->n_kept > self->n_adds)
        sg_blob_unref(self->adds[--self->n_kept]);
    self->n_kept_rows = self->n_rows;
}

static void destroy(void *sum)
{
    sg_gradients *self = sum;
    self->n_adds = 0;
    abandon(self);
    free(self->adds);
    free(self);
}

static size_t gradient_bytes(const sg_gradients *self, size_t n_rows)
{
    return n_rows * sg_row_bytes((1 + self->config.rule->takes_hessians) * self->config.layout.width);
}

/* A flush cannot be refused once its adds have counted, so they count for all that it may need, as if each of
 * their keys were new. */
static size_t reserved_bytes(const sg_gradients *self, size_t n_rows, size_t n_adds)
{
    size_t n_dense = self->config.layout.n_dense_rows, n_new = n_dense ? SG_MIN(n_dense, n_rows) : n_rows;
    return gradient_bytes(self, n_rows) + n_rows * SG_APPLY_ROW_BYTES + n_adds * ADD_OVERHEAD_BYTES +
           sg_embedding_bytes_for(&self->config, n_new);
}

static sg_status read_add(const sg_gradients *self, sg_bytes partial, sg_float_rows *rows, sg_error *err)
{
    const sg_rule *rule = self->config.rule;
    sg_cursor in = sg_cursor_of(partial);
    SG_TRY(sg_float_rows_read(self->kind, &in, rows, err));
    SG_TRY(sg_cursor_finish(&in, "gradients", err));
    SG_TRY(sg_embedding_check_shape(&self->config, rows, "gradients", err));
    if (rows->n_parts != 1U + rule->takes_hessians)
        return sg_fail(err, SG_ESHAPE, "the rule %s %s hessians", rule->name,
                       rule->takes_hessians ? "needs" : "takes no");
    return SG_OK;
}

static sg_status prepare(void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    sg_gradients *self = sum;
    sg_float_rows rows;
    SG_TRY(read_add(self, partial, &rows, err));
    size_t n_rows = self->n_kept_rows + rows.count;
    if (n_rows > MAX_PENDING_ROWS)
        return sg_fail(err, SG_ELIMIT, "a flush applies at most %d rows of gradients; flush more often",
                       MAX_PENDING_ROWS);
    SG_TRY(sg_budget_check(budget,
                           reserved_bytes(self, n_rows, self->n_kept + 1) -
                               reserved_bytes(self, self->n_kept_rows, self->n_kept),
                           err));
    if (!SG_GROW(self->adds, self->capacity, self->n_kept + 1))
        return sg_fail_memory(err);
    SG_TRY(sg_blob_keep(budget.owner, sg_float_rows_bytes(&rows), &self->adds[self->n_kept], err));
    self->n_kept++;
    self->n_kept_rows = n_rows;
    return SG_OK;
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    (void)partial;
    (void)err;
    sg_gradients *self = sum;
    self->n_rows += sg_gradients_of_add(self, self->n_adds++).count;
    return SG_OK;
}

/* As one add. A flush's summary leaves them out: what its caller wants is the rows. */
static void write_gradients(const void *sum, sg_sum_form form, sg_buf *partial)
{
    const sg_gradients *self = sum;
    sg_float_rows all = {self->config.layout, 1 + self->config.rule->takes_hessians, self->n_rows};
    if (form != SG_FOR_STORAGE || !self->n_rows || !sg_float_rows_begin(&all, partial))
        return;
    for (size_t i = 0; i < self->n_adds; i++) {
        sg_bytes add = sg_blob_bytes(self->adds[i]);
        if (add.size)
            all.bytes = mempcpy(all.bytes, add.data, add.size);
    }
}

static sg_sum_size measure(const void *sum)
{
    const sg_gradients *self = sum;
    return (sg_sum_size){self->n_rows, reserved_bytes(self, self->n_kept_rows, self->n_kept),
                         gradient_bytes(self, self->n_rows)};
}

static void describe(const void *sum, sg_buf *out)
{
    const sg_embedding_config *config = &((const sg_gradients *)sum)->config;
    char text[SG_SHAPE_TEXT_SIZE];
    if (config->layout.n_dense_rows)
        sg_buf_printf(out, "shape=%s ", sg_shape_text(&config->layout.shape, text));
    else
        sg_buf_printf(out, "width=%zu ", config->layout.width);
    sg_embedding_config_words(config, out);
}

sg_gradients *sg_gradients_copy(const sg_gradients *gradients)
{
    sg_gradients *copy = calloc(1, sizeof *copy);
    if (!copy || !SG_GROW(copy->adds, copy->capacity, gradients->n_adds)) {
        free(copy);
        return NULL;
    }
    copy->kind = gradients->kind;
    copy->config = gradients->config;
    copy->n_rows = copy->n_kept_rows = gradients->n_rows;
    for (; copy->n_adds < gradients->n_adds; copy->n_adds++)
        copy->adds[copy->n_kept++] = sg_blob_ref(gradients->adds[copy->n_adds]);
    return copy;
}

const sg_sum_type sg_embedding_sum = {"embedding", create_for_embedding, destroy, prepare, abandon,
                                      merge,       write_gradients,      measure, describe};
const sg_sum_type sg_dense_sum = {"dense parameter", create_for_dense, destroy, prepare, abandon, merge,
                                  write_gradients,   measure,          describe};

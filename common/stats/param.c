/* A parameter is the simplest sum: the tensor that was merged last. */
#include <stdlib.h>

#include "common/stats/sum.h"
#include "common/tensor/codec.h"

typedef struct {
    sg_blob *value, *prepared;
} param;

static sg_status create(sg_bytes config, uint64_t seed, void **out, sg_error *err)
{
    (void)config;
    (void)seed;
    *out = calloc(1, sizeof(param));
    return *out ? SG_OK : sg_fail_memory(err);
}

static void abandon(void *sum)
{
    param *self = sum;
    sg_blob_unref(self->prepared);
    self->prepared = NULL;
}

static void destroy(void *sum)
{
    abandon(sum);
    sg_blob_unref(((param *)sum)->value);
    free(sum);
}

static sg_status prepare(void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    param *self = sum;
    SG_TRY(sg_tensor_read(partial, NULL, err));
    SG_TRY(sg_budget_check(budget, partial.size, err));
    abandon(sum);
    return sg_blob_keep(budget.owner, partial, &self->prepared, err);
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    (void)partial;
    (void)err;
    param *self = sum;
    if (self->prepared) {
        sg_blob_unref(self->value);
        *self = (param){.value = self->prepared};
    }
    return SG_OK;
}

static void write_value(const void *sum, sg_sum_form form, sg_buf *partial)
{
    (void)form;
    sg_bytes value = sg_blob_bytes(((const param *)sum)->value);
    sg_buf_put(partial, value.data, value.size);
}

static sg_sum_size measure(const void *sum)
{
    const param *self = sum;
    size_t size = sg_blob_bytes(self->value).size;
    return (sg_sum_size){1, size + sg_blob_bytes(self->prepared).size, size};
}

static void *snapshot(void *sum, const sg_key_filter *filter)
{
    (void)filter;
    param *copy = calloc(1, sizeof *copy);
    if (copy)
        copy->value = sg_blob_ref(((param *)sum)->value);
    return copy;
}

const sg_sum_type sg_param_sum = {
    "parameter", create, destroy, prepare, abandon, merge, write_value, measure, .snapshot = snapshot};

/* A parameter is the simplest sum: the tensor that was merged last. */
#include <stdlib.h>

#include "common/stats/sum.h"
#include "common/tensor/codec.h"

typedef struct {
    sg_buf value, prepared;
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
    sg_buf_release(&((param *)sum)->prepared);
}

static void destroy(void *sum)
{
    abandon(sum);
    sg_buf_release(&((param *)sum)->value);
    free(sum);
}

static sg_status prepare(void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    param *self = sum;
    SG_TRY(sg_tensor_read(partial, NULL, err));
    SG_TRY(sg_budget_check(budget, partial.size, err));
    self->prepared.size = 0;
    sg_buf_put(&self->prepared, partial.data, partial.size);
    return sg_buf_status(&self->prepared, err);
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    (void)partial;
    (void)err;
    param *self = sum;
    if (self->prepared.size) {
        sg_buf_release(&self->value);
        *self = (param){.value = self->prepared};
    }
    return SG_OK;
}

static void write_value(const void *sum, sg_sum_form form, sg_buf *partial)
{
    (void)form;
    const param *self = sum;
    sg_buf_put(partial, self->value.data, self->value.size);
}

static sg_sum_size measure(const void *sum)
{
    const param *self = sum;
    return (sg_sum_size){1, self->value.size + self->prepared.size, self->value.size};
}

const sg_sum_type sg_param_sum = {"parameter", create, destroy,     prepare,
                                  abandon,     merge,  write_value, measure};

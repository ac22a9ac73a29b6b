/* The table of the kinds of sum, and what they share. */
#include "common/stats/sum.h"

const sg_sum_type *const sg_sum_types[SG_KIND_END] = {
    [SG_KIND_SCALAR] = &sg_scalar_sum,     [SG_KIND_TENSOR] = &sg_tensor_sum,
    [SG_KIND_QUANTILE] = &sg_quantile_sum, [SG_KIND_METRIC] = &sg_metric_sum,
    [SG_KIND_PARAM] = &sg_param_sum,       [SG_KIND_EMBEDDING] = &sg_embedding_sum,
    [SG_KIND_DENSE] = &sg_dense_sum,
};

const char *sg_kind_name(sg_kind kind)
{
    static const char *const names[] = {"scalar", "tensor", "quantile",  "metric",
                                        "param",  "any",    "embedding", "dense"};
    return (unsigned)kind < SG_KIND_END ? names[kind] : "any";
}

sg_status sg_sum_add(const sg_sum_type *type, void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    SG_TRY(SG_ON_FAILURE(type->prepare(sum, partial, budget, err), type->abandon(sum)));
    return type->merge(sum, partial, err);
}

sg_status sg_budget_check(sg_budget budget, size_t wanted_bytes, sg_error *err)
{
    if (wanted_bytes <= budget.spare_bytes)
        return SG_OK;
    if (budget.container)
        return sg_fail(err, SG_ELIMIT,
                       "the container '%s' is at its memory limit; flush or delete something in it, or raise "
                       "the limit",
                       budget.container);
    if (budget.is_full)
        *budget.is_full = true;
    return sg_fail(
        err, SG_ELIMIT,
        "the memory for statistics is used up; flush or delete something, or raise --stats-memory-mb");
}

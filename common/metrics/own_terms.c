/* Adding terms to a metric of the user's own. During its update function they are only staged. */
#include <math.h>
#include <string.h>

#include "common/metrics/streaming.h"
#include "common/tensor/codec.h"

static sg_status check_variable(const sg_metric *metric, size_t variable, sg_error *err)
{
    if (metric->row)
        return sg_fail(err, SG_ETYPE, "%s is built in, and takes only batches", metric->type);
    return variable < metric->n_variables
               ? SG_OK
               : sg_fail(err, SG_ERANGE, "%s has no variable %zu", metric->type, variable);
}

static sg_status check_element(const sg_metric *metric, size_t variable, double element, sg_error *err)
{
    if (element >= 0 && element < (double)sg_shape_count(&metric->variables[variable].shape) &&
        element == floor(element))
        return SG_OK;
    return sg_fail(err, SG_ERANGE, "variable %zu of %s has no element %.17g", variable, metric->type,
                   element);
}

static sg_status add_term(sg_metric *metric, size_t cell, double term, sg_error *err)
{
    if (!metric->is_staging)
        return sg_memory_status(sg_compact_sum_add(&metric->cells[cell], term), err);
    if (metric->n_staged == metric->staged_capacity &&
        !SG_GROW(metric->staged, metric->staged_capacity, metric->n_staged + 1))
        return sg_fail_memory(err);
    metric->staged[metric->n_staged++] = (sg_staged_term){cell, term};
    return SG_OK;
}

sg_status sg_metric_accumulate(sg_metric *metric, size_t variable, size_t element, double term, sg_error *err)
{
    SG_TRY(check_variable(metric, variable, err));
    SG_TRY(check_element(metric, variable, (double)element, err));
    return add_term(metric, metric->variables[variable].first_cell + element, term, err);
}

static sg_status check_last_axes(const sg_variable *variable, const sg_shape *terms, sg_error *err)
{
    const sg_shape *own = &variable->shape;
    if (terms->rank >= own->rank &&
        memcmp(terms->dims + terms->rank - own->rank, own->dims, own->rank * sizeof *own->dims) == 0)
        return SG_OK;
    char text[SG_SHAPE_TEXT_SIZE], own_text[SG_SHAPE_TEXT_SIZE];
    return sg_fail(err, SG_ESHAPE, "the terms have the shape %s, which must end as that of '%s' does, %s",
                   sg_shape_text(terms, text), variable->name, sg_shape_text(own, own_text));
}

static sg_status check_elements(const sg_metric *metric, size_t variable, const sg_tensor *elements,
                                const sg_shape *terms, sg_error *err)
{
    SG_TRY(sg_tensor_check_real(elements, "elements", err));
    if (!sg_shape_equal(&elements->shape, terms))
        return sg_fail(err, SG_ESHAPE, "elements and terms must have the same shape");
    for (size_t i = 0, count = sg_shape_count(terms); i < count; i++) {
        double element;
        sg_tensor_read_doubles(elements, i, 1, &element);
        SG_TRY(check_element(metric, variable, element, err));
    }
    return SG_OK;
}

sg_status sg_metric_accumulate_tensor(sg_metric *metric, size_t variable, const sg_tensor *elements,
                                      const sg_tensor *terms, sg_error *err)
{
    SG_TRY(check_variable(metric, variable, err));
    SG_TRY(sg_tensor_check_real(terms, "terms", err));
    const sg_variable *to = &metric->variables[variable];
    SG_TRY(elements ? check_elements(metric, variable, elements, &terms->shape, err)
                    : check_last_axes(to, &terms->shape, err));
    size_t n_terms = sg_shape_count(&terms->shape), n_elements = sg_shape_count(&to->shape), next = 0;
    for (size_t first = 0; first < n_terms; first += SG_METRIC_BLOCK) {
        double values[SG_METRIC_BLOCK], places[SG_METRIC_BLOCK];
        size_t count = SG_MIN(SG_METRIC_BLOCK, n_terms - first);
        sg_tensor_read_doubles(terms, first, count, values);
        if (elements)
            sg_tensor_read_doubles(elements, first, count, places);
        for (size_t i = 0; i < count; i++, next = next + 1 < n_elements ? next + 1 : 0) {
            sg_status rc =
                add_term(metric, to->first_cell + (elements ? (size_t)places[i] : next), values[i], err);
            SG_TRY(SG_ON_FAILURE(rc, metric->failed |= !metric->is_staging));
        }
    }
    return SG_OK;
}

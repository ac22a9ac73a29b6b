/* A model as a sequence of rounds, each of which adds to every output once. */
#include <statgrove/inspect.h>

#include "model/model.h"

size_t sg_model_n_rounds(const sg_model *model)
{
    size_t n_values = 0;
    for (size_t t = 0; t < model->forest.count; t++)
        n_values += model->forest.trees[t].n_values;
    return n_values / model->objective.n_outputs;
}

sg_status sg_model_first_rounds(const sg_model *model, size_t n_rounds, sg_model **out, sg_error *err)
{
    *out = NULL;
    if (n_rounds > sg_model_n_rounds(model))
        return sg_fail(err, SG_ERANGE, "the model has only %zu rounds", sg_model_n_rounds(model));
    sg_model view = *model;
    view.forest.count = 0;
    for (size_t n_values = 0; n_values < n_rounds * model->objective.n_outputs;)
        n_values += model->forest.trees[view.forest.count++].n_values;
    SG_SCOPED(sg_buf) text = {0};
    SG_TRY(sg_model_write(&view, &text, err));
    return sg_model_parse((const char *)text.data, text.size, out, err);
}

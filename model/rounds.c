/* A model as a sequence of rounds, each of which adds to every output once. */
#include <statgrove/inspect.h>

#include "model/predict/predict.h"

size_t sg_model_n_rounds(const sg_model *model)
{
    size_t n_values = 0;
    for (size_t t = 0; t < model->forest.count; t++)
        n_values += model->forest.trees[t].n_values;
    return n_values / model->objective.n_outputs;
}

static sg_status copy_rounds(const sg_model *from, size_t n_rounds, sg_model *to, sg_error *err)
{
    const sg_tree *tree = from->forest.trees;
    for (size_t n_values = 0; n_values < n_rounds * from->objective.n_outputs; n_values += tree++->n_values) {
        sg_tree *copy = sg_forest_add(&to->forest);
        SG_TRY(copy ? sg_tree_compact(tree, copy, err) : sg_fail_memory(err));
    }
    sg_predictor_free(to->predictor);
    return sg_predictor_new(to, &to->predictor, err);
}

sg_status sg_model_first_rounds(const sg_model *model, size_t n_rounds, sg_model **out, sg_error *err)
{
    *out = NULL;
    if (n_rounds > sg_model_n_rounds(model))
        return sg_fail(err, SG_ERANGE, "the model has only %zu rounds", sg_model_n_rounds(model));
    sg_model bare = *model; /* All but the trees is copied by way of the file's text. */
    bare.forest.count = 0;
    if (n_rounds < sg_model_n_rounds(model))
        bare.validation = NULL;
    SG_SCOPED(sg_buf) text = {0};
    SG_TRY(sg_model_write(&bare, &text, err));
    SG_TRY(sg_model_parse((const char *)text.data, text.size, out, err));
    return SG_KEEP_IF_OK(copy_rounds(model, n_rounds, *out, err), out, sg_model_free);
}

/* Turns the table profile into a schema and a model without trees, and keeps the warnings about the data. */
#include "boost/splits/constraints.h"
#include "boost/steps/steps.h"
#include "data/text/text.h"

/* Replaces any earlier warning on the topic. They are kept in the report, which is in the checkpoint. */
static sg_status set_warning(sg_trainer *trainer, const char *topic, sg_buf *text, sg_error *err)
{
    bool failed = text->failed;
    if (text->size && !failed) {
        json_t *report = json_copy(trainer->data_report); /* A status may share the old one. */
        failed = json_object_set_new(report, topic, json_string((const char *)text->data));
        json_decref(trainer->data_report);
        trainer->data_report = report;
    }
    sg_buf_release(text);
    return failed ? sg_fail_memory(err) : SG_OK;
}

sg_status sg_trainer_warn_of_unseen(sg_trainer *trainer, sg_error *err)
{
    sg_buf text = {0};
    for (size_t set = 1; set < trainer->n_sets && !text.size; set++) {
        char name[160];
        snprintf(name, sizeof name, "the set '%s'", SG_SHOW_NAME(sg_trainer_set_name(trainer, set)));
        sg_unseen_describe(&trainer->unseen[set], trainer->model->schema, name, &text);
    }
    return set_warning(trainer, "unseen_categories", &text, err);
}

void sg_trainer_add_data_warnings(const sg_trainer *trainer, char *out, size_t size)
{
    static const char *const topics[] = {"new_columns", "label_means", "unseen_categories"};
    for (size_t i = 0; i < SG_COUNT(topics); i++) {
        const char *text = json_string_value(json_object_get(trainer->data_report, topics[i]));
        size_t used = strlen(out);
        if (text && used + strlen(text) + sizeof ". Also, " <= size)
            snprintf(out + used, size - used, "%s%s", used ? ". Also, " : "", text);
    }
}

static sg_status warn_of_label_means(sg_trainer *trainer, const sg_schema *schema, sg_error *err)
{
    sg_buf text = {0};
    for (size_t f = 0; f < schema->n_features && !text.size; f++)
        if (schema->features[f].by_label)
            sg_buf_printf(&text,
                          "the new trees do not use features that --label-means has ordered, such as '%s', "
                          "since that order may hold these rows' labels; to use them, train a new model",
                          SG_SHOW_NAME(schema->features[f].name));
    return set_warning(trainer, "label_means", &text, err);
}

/* How the numbers are stored is found anew, from the data at hand. */
static sg_status extend_base_schema(sg_trainer *trainer, sg_schema **out, sg_error *err)
{
    sg_schema *schema = *out = trainer->guide;
    trainer->guide = NULL;
    for (size_t i = 0; i < schema->n_features; i++)
        if (sg_feature_is_recoded(&schema->features[i]))
            SG_TRY(sg_schema_set_cuts(schema, i, NULL, 0, err));
    return sg_profile_extend(trainer->profile, (uint64_t)sg_boost_params(trainer->spec)->min_category_rows,
                             schema, err);
}

static sg_status decide_schema(sg_trainer *trainer, sg_schema **out, sg_error *err)
{
    const sg_params *params = sg_boost_params(trainer->spec);
    sg_label_use label_use;
    SG_TRY(sg_objective_label_use(params, &label_use, err));
    return sg_profile_infer_schema(trainer->profile, label_use, sg_rows_to_keep_category(params, false), out,
                                   err);
}

/* Takes from the profile what later steps need. */
static sg_status note_profile(sg_trainer *trainer, const sg_schema *schema, sg_error *err)
{
    const sg_profile *profile = trainer->profile;
    if (!SG_POOL_NEW(&trainer->pool, trainer->precision_flags, schema->n_features))
        return sg_fail_memory(err);
    for (size_t i = 0; i < schema->n_features; i++)
        trainer->precision_flags[i] = (uint8_t)sg_profile_precision_flags(profile, schema, i);
    trainer->n_entries = sg_profile_n_entries(profile);
    trainer->omits_zeros = sg_profile_is_sparse(profile) && schema->absent_value == 0;
    trainer->data_report = sg_profile_n_rows(profile) ? sg_profile_report(profile, schema) : json_object();
    SG_TRY(warn_of_label_means(trainer, schema, err));
    sg_buf text = {0};
    if (trainer->base)
        sg_profile_describe_new_columns(profile, &text);
    return set_warning(trainer, "new_columns", &text, err);
}

/* Takes the schema even on failure. A model that is continued passes on its heads. */
static sg_status start_model(sg_trainer *trainer, sg_schema *schema, sg_error *err)
{
    const sg_model *base = trainer->base;
    sg_params params = *sg_boost_params(trainer->spec);
    if (base && !params.head)
        params.head = (char *)base->objective.name;
    json_t *settings = sg_options_to_json(sg_params_group(&params));
    if (!settings) {
        sg_schema_free(schema);
        return sg_fail_memory(err);
    }
    sg_model *model;
    sg_status rc = sg_model_new(schema, settings, &model, err);
    json_decref(settings);
    if (base && (rc == SG_EINVAL || (model && strcmp(model->objective.name, base->objective.name) != 0))) {
        sg_model_free(model);
        return sg_fail(err, SG_EUSAGE, "the model to continue has the head %s, not %s; leave --head out",
                       base->objective.name, params.head);
    }
    if (base && model && model->objective.n_outputs != base->objective.n_outputs) {
        sg_model_free(model);
        return sg_fail(err, SG_EUSAGE,
                       "the model to continue has another number of outputs; leave --quantiles out");
    }
    return rc == SG_OK ? sg_trainer_adopt_model(trainer, model, err) : rc;
}

sg_status sg_trainer_start_model(sg_trainer *trainer, sg_error *err)
{
    sg_schema *schema = NULL;
    sg_status rc =
        trainer->base ? extend_base_schema(trainer, &schema, err) : decide_schema(trainer, &schema, err);
    if (rc == SG_OK)
        rc = note_profile(trainer, schema, err);
    sg_profile_free(trainer->profile);
    trainer->profile = NULL;
    if (rc != SG_OK) {
        sg_schema_free(schema);
        return rc;
    }
    SG_TRY(start_model(trainer, schema, err));
    return sg_ask_load(trainer, err);
}

sg_status sg_trainer_adopt_model(sg_trainer *trainer, sg_model *model, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    trainer->model = model;
    model->objective.hooks = trainer->spec->hooks;
    if (trainer->omits_zeros && !model->schema->sparse)
        model->schema->sparse = SG_SPARSE;
    sg_model_write_definition(model, &trainer->definition);
    SG_POOL_NEW(&trainer->pool, trainer->label_sums, 2 * sg_n_label_sums(objective));
    SG_POOL_NEW(&trainer->pool, trainer->spreads, 1 + objective->n_parts);
    sg_leaf_shape shape;
    SG_TRY(sg_leaf_shape_of(model, &shape, err));
    SG_POOL_NEW(&trainer->pool, trainer->largest, SG_MAX(objective->n_outputs, sg_shape_n_planes(shape)));
    SG_POOL_NEW(&trainer->pool, trainer->quanta,
                SG_MAX(objective->n_outputs, SG_MAX_LIMBS * sg_shape_n_planes(shape)));
    if (trainer->pool.failed || trainer->definition.failed)
        return sg_fail_memory(err);
    for (size_t set = 0; set < trainer->n_sets; set++)
        SG_TRY(sg_evaluation_new(objective, trainer->cpu, &trainer->evaluations[set], err));
    SG_TRY(sg_trainer_choose_metric(trainer, err));
    sg_pool scratch = {0};
    sg_status rc =
        sg_constraints_init(&(sg_constraints){0}, &model->params, model->schema, NULL, &scratch, err);
    sg_pool_release(&scratch);
    return rc;
}

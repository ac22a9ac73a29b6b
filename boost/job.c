/* The table through which the coordinator and the workers run a boosting job. */
#include "boost/job.h"

#include "boost/data_settings.h"
#include "boost/engine/engine.h"
#include "boost/steps/reducer.h"
#include "boost/trainer/trainer.h"
#include "model/model.h"

static const char format_1_defaults[] =
    "{\"rounds\":100,\"learning-rate\":0.1,\"max-depth\":6,\"max-leaves\":0,\"leaves\":\"scalar\",\"l2\":1.0,"
    "\"l1\":0.0,\"min-child-weight\":1.0,\"min-gain\":0.0,\"max-step\":0.0,\"max-bins\":255,\"subsample\":1."
    "0,"
    "\"colsample-tree\":1.0,\"colsample-node\":1.0,\"seed\":0,\"monotone\":[],\"interaction\":[],"
    "\"min-category-rows\":30,\"max-category-set\":128,\"category-smoothing\":10.0,\"category-l2\":10.0,"
    "\"quantile\":0.5,\"huber-delta\":1.0,\"tweedie-power\":1.5,\"rank-at\":10,\"rank-depth\":32,"
    "\"class-weight\":[],\"valid-fraction\":0.0,\"early-stopping\":0}";

static sg_status read_schema(sg_bytes file, sg_schema **out, sg_error *err)
{
    sg_model *model;
    SG_TRY(sg_model_parse((const char *)file.data, file.size, &model, err));
    *out = model->schema;
    model->schema = NULL;
    sg_model_free(model);
    return SG_OK;
}

static sg_status rewrite_model(sg_bytes file, sg_buf *out, sg_error *err)
{
    sg_model *model;
    SG_TRY(sg_model_parse((const char *)file.data, file.size, &model, err));
    sg_status rc = sg_model_write(model, out, err);
    sg_model_free(model);
    return rc;
}

const sg_job_type sg_boost_job = {
    .result_name = "model",
    .phase_names = {"reading", "binning", "boosting", "done"},
    .version = SG_ALGORITHM_VERSION,
    .param_table = sg_param_table,
    .params_size = sizeof(sg_params),
    .rounds_offset = offsetof(sg_params, rounds),
    .format_1_defaults = format_1_defaults,
    .hash_data_settings = sg_hash_data_settings,
    .read_schema = read_schema,
    .rewrite_result = rewrite_model,
    .trainer = {.create = sg_trainer_new,
                .free = sg_trainer_free,
                .begin = sg_trainer_begin,
                .advance = sg_trainer_advance,
                .n_records = sg_trainer_n_records,
                .record = sg_trainer_record,
                .restore = sg_trainer_restore,
                .progress = sg_trainer_get_progress,
                .metrics = sg_trainer_metrics,
                .warning = sg_trainer_warning,
                .write_result = sg_trainer_write_model,
                .pack_result = sg_trainer_pack_model,
                .is_preparing = sg_trainer_is_preparing,
                .shard_bytes = sg_trainer_shard_bytes,
                .engine_memory = sg_trainer_engine_memory},
    .engine = {.create = sg_engine_new,
               .free = sg_engine_free,
               .configure = sg_engine_configure,
               .assign = sg_engine_assign,
               .run = sg_engine_run,
               .idle = sg_engine_idle},
    .reducer = &sg_boost_reducer,
};

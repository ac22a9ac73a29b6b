#include <statgrove/head.h>

#include <stdio.h>

#include "tests/conformance/vectors.h"

typedef struct {
    json_t *vector_case;
    sg_model_head *head;
} run;

/* A member's labels, and its weights, go under this name. */
static const char *key_of(size_t index)
{
    enum { SIZE = 32 };
    char *key = vector_alloc(SIZE, 1);
    snprintf(key, SIZE, "member %zu", index);
    return key;
}

static sg_head_settings settings_of(json_t *head, size_t index)
{
    sg_head_settings settings = {vector_text(head, "type"), (size_t)vector_int_at(head, "size"),
                                 vector_text(head, "name"), key_of(index), key_of(index)};
    json_t *thresholds = json_object_get(head, "thresholds"),
           *ids = json_object_get(head, "metric_class_ids");
    if ((settings.n_thresholds = json_array_size(thresholds)))
        settings.thresholds = vector_array(thresholds, SG_FLOAT64)->data;
    if ((settings.n_metric_class_ids = json_array_size(ids)))
        settings.metric_class_ids = vector_array(ids, SG_INT64)->data;
    return settings;
}

static void build(run *self, json_t *expect)
{
    json_t *heads = vector_member(self->vector_case, "heads"),
           *weights = vector_member(self->vector_case, "loss_weights");
    size_t n_members = json_array_size(heads), n_weights = json_array_size(weights);
    sg_head_settings *members = vector_alloc(n_members, sizeof *members);
    sg_head_free(self->head);
    for (size_t i = 0; i < n_members; i++)
        members[i] = settings_of(json_array_get(heads, i), i);
    sg_status rc = json_is_true(vector_member(self->vector_case, "multi"))
                       ? sg_multi_head_new(members, n_members,
                                           n_weights ? vector_array(weights, SG_FLOAT64)->data : NULL,
                                           n_weights, &self->head, &test_error)
                       : sg_head_new(members, &self->head, &test_error);
    if (vector_succeeded(expect, rc))
        ck_assert_int_eq(sg_head_logits_dimension(self->head), vector_int_at(expect, "logits_dimension"));
}

static void assert_metrics(const sg_named_tensors *got, json_t *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (wanted, key, value) {
        size_t size = strlen(key) + sizeof "loss_batch_mean";
        char *name = vector_alloc(size, 1);
        bool is_loss = strncmp(key, "loss", strlen("loss")) == 0;
        snprintf(name, size, "%s%s", is_loss ? "loss_batch_mean" : "", key + (is_loss ? strlen("loss") : 0));
        const sg_tensor *metric = sg_named_tensors_find(got, name);
        vector_assert(metric, "no metric %s", name);
        vector_assert_close(name, *(const double *)metric->data, vector_double(value));
    }
}

static void assert_result(const sg_head_result *result, sg_mode mode, json_t *expect)
{
    json_t *predictions = json_object_get(expect, "predictions");
    vector_assert(result->predictions.count == json_object_size(predictions), "%zu predictions",
                  result->predictions.count);
    for (size_t i = 0; i < result->predictions.count; i++)
        vector_assert_tensor(result->predictions.names[i], &result->predictions.tensors[i],
                             vector_tensor(vector_member(predictions, result->predictions.names[i])));
    if (mode != SG_MODE_INFER)
        vector_assert_close("loss", result->loss, vector_double(vector_member(expect, "loss")));
    if (mode == SG_MODE_EVAL)
        assert_metrics(&result->metrics, vector_member(expect, "metrics"));
    if (mode == SG_MODE_TRAIN) {
        vector_assert_tensor("gradients", &result->gradients,
                             vector_tensor(vector_member(expect, "gradients")));
        vector_assert_tensor("hessians", &result->hessians, vector_tensor(vector_member(expect, "hessians")));
    }
}

static void run_step(json_t *step, void *state)
{
    run *self = state;
    json_t *expect = vector_member(step, "expect");
    if (vector_is(step, "op", "logits_dimension")) {
        build(self, expect);
        return;
    }
    const sg_tensor one = {SG_FLOAT64, {0}, &(double){1}};
    size_t n_members = json_array_size(vector_member(step, "labels"));
    sg_named_input *labels = vector_alloc(n_members, sizeof *labels),
                   *weights = vector_alloc(n_members, sizeof *weights);
    for (size_t i = 0; i < n_members; i++) {
        const sg_tensor *given = vector_tensor(json_array_get(vector_member(step, "weights"), i));
        labels[i] =
            (sg_named_input){key_of(i), vector_tensor(json_array_get(vector_member(step, "labels"), i))};
        weights[i] = (sg_named_input){key_of(i), given ? given : &one};
    }
    sg_head_call call = {.features = {weights, n_members},
                         .labels_by_name = {labels, n_members},
                         .logits = vector_tensor(vector_member(step, "logits"))};
    sg_head_result result = {0};
    sg_status rc = sg_mode_parse(vector_text(step, "mode"), &call.mode, &test_error);
    if (rc == SG_OK)
        rc = sg_head_run(self->head, &call, &result, &test_error);
    if (vector_succeeded(expect, rc))
        assert_result(&result, call.mode, expect);
    sg_head_result_release(&result);
}

static void run_case(json_t *vector_case)
{
    run self = {vector_case};
    vector_run_steps(vector_case, run_step, &self);
    sg_head_free(self.head);
}

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "heads.json", run_case);
}

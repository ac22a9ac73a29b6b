/* Each use of the public API below runs once for each of its allocations, with that one failing. It must give
 * SG_ENOMEM, or else the bytes that it gives with memory to spare. AddressSanitizer looks for the leaks.
 * Check's assertions allocate, so the uses have plain ones. */
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#include <statgrove/client.h>
#include <statgrove/inspect.h>
#include <statgrove/predict.h>
#include <statgrove/train.h>

#include "tests/memory/failing.h"
#include "tests/support/test.h"

enum { N_ROWS = 60, N_COLUMNS = 3, N_CLASSES = 3 };

/* Of a fixed size, so that the test itself allocates nothing. */
typedef struct {
    size_t size;
    char bytes[1 << 16];
} result;

static const char *data_path, *model_path, *saved_path;
static float features[N_ROWS][N_COLUMNS], labels[N_ROWS];
static sg_model *trained;

static void keep(result *out, const void *bytes, size_t size)
{
    assert(out->size + size <= sizeof out->bytes);
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void keep_tensor(result *out, const sg_tensor *tensor)
{
    keep(out, tensor->data, sg_shape_count(&tensor->shape) * sg_dtype_size(tensor->dtype));
}

static sg_status keep_model(result *out, const sg_model *model, sg_error *err)
{
    char *text;
    size_t size;
    SG_TRY(sg_model_to_json(model, &text, &size, err));
    keep(out, text, size);
    sg_text_free(text);
    return SG_OK;
}

static sg_status open_file(sg_table **table, sg_error *err)
{
    SG_TRY(sg_table_from_files(&data_path, 1, table, err));
    return sg_table_set_option(*table, "label", "kind", err);
}

static sg_status open_array(sg_table **table, sg_error *err)
{
    SG_TRY(sg_table_from_dense(features, SG_FLOAT32, N_ROWS, N_COLUMNS, sizeof *features, sizeof **features,
                               table, err));
    return sg_table_set_labels(*table, labels, SG_FLOAT32, err);
}

/* What one use owns. */
typedef struct {
    sg_table *table;
    sg_training *training;
    sg_model *model;
    sg_client *client;
    sg_sketch *sketch;
    sg_summaries flushed;
} objects;

static void release(objects *own)
{
    sg_summaries_release(&own->flushed);
    sg_sketch_free(own->sketch);
    sg_client_close(own->client, NULL);
    sg_model_free(own->model);
    sg_training_free(own->training);
    sg_table_free(own->table);
}

static sg_status train(objects *own, result *out, sg_error *err)
{
    SG_TRY(sg_training_new(&own->training, err));
    SG_TRY(sg_training_set(own->training, "rounds", "2", err));
    SG_TRY(sg_training_set(own->training, "max-depth", "2", err));
    SG_TRY(sg_training_set(own->training, "threads", "1", err));
    SG_TRY(sg_training_add_validation(own->training, "valid", own->table, err));
    SG_TRY(sg_train(own->training, own->table, &own->model, err));
    return keep_model(out, own->model, err);
}

static sg_status train_on_file(objects *own, result *out, sg_error *err)
{
    SG_TRY(open_file(&own->table, err));
    return train(own, out, err);
}

static sg_status train_on_array(objects *own, result *out, sg_error *err)
{
    SG_TRY(open_array(&own->table, err));
    return train(own, out, err);
}

static sg_status save_model(objects *own, result *out, sg_error *err)
{
    (void)own;
    unlink(saved_path);
    sg_status rc = sg_model_save(trained, saved_path, err);
    FILE *file = fopen(saved_path, "r");
    assert((file != NULL) == (rc == SG_OK));
    if (file) {
        out->size = fread(out->bytes, 1, sizeof out->bytes, file);
        fclose(file);
    }
    return rc;
}

static sg_status load_model(objects *own, result *out, sg_error *err)
{
    SG_TRY(sg_model_load(model_path, &own->model, err));
    return keep_model(out, own->model, err);
}

static sg_status predict(objects *own, result *out, sg_error *err)
{
    double predictions[N_ROWS * N_CLASSES] = {0};
    SG_TRY(open_file(&own->table, err));
    SG_TRY(sg_model_predict(trained, own->table, 1, predictions, N_ROWS, NULL, err));
    keep(out, predictions, sizeof predictions);
    return SG_OK;
}

static sg_status sum_statistics(objects *own, result *out, sg_error *err)
{
    const sg_handle handles[] = {{SG_KIND_SCALAR, "job", "sums"}, {SG_KIND_QUANTILE, "job", "cuts"}};
    const sg_tensor ids = {SG_INT32, {1, {3}}, (int32_t[]){2, 1, 2}},
                    values = {SG_FLOAT32, {1, {3}}, features};
    const sg_stats rows = {ids, ids, .gradients = values, .hessians = values};
    const sg_accumulator_settings quantiles = {.epsilon = 0.1, .num_quantiles = 4};
    SG_TRY(sg_client_open_local(&own->client, err));
    SG_TRY(sg_client_create(own->client, &handles[0], &(sg_accumulator_settings){0}, NULL, err));
    SG_TRY(sg_client_create(own->client, &handles[1], &quantiles, NULL, err));
    SG_TRY(sg_sketch_new(0.05, &own->sketch, err));
    SG_TRY(sg_sketch_add(own->sketch, &(sg_tensor){SG_FLOAT32, {1, {N_ROWS}}, labels}, NULL, err));
    const sg_contents contents[] = {{handles[0], &rows}, {handles[1], .sketch = own->sketch}};
    SG_TRY(sg_client_add(own->client, &(sg_add){0, contents, 2}, NULL, err));
    SG_TRY(sg_client_add(own->client, &(sg_add){0, contents, 2}, NULL, err));
    SG_TRY(sg_client_flush(own->client, &(sg_flush){0, 1, handles, 2}, &own->flushed, err));
    const sg_summary *sums = &own->flushed.items[0], *cuts = &own->flushed.items[1];
    keep(out, &sums->n_updates, sizeof sums->n_updates);
    keep_tensor(out, &sums->stats.feature_ids);
    keep_tensor(out, &sums->stats.gradients);
    keep_tensor(out, &sums->stats.hessians);
    keep_tensor(out, &cuts->boundaries);
    keep(out, &(double){sg_sketch_total_weight(cuts->sketch)}, sizeof(double));
    return SG_OK;
}

static void make_inputs(void)
{
    static const char *const towns[] = {"Oslo", "Lima", "Pune", ""}, *const kinds[N_CLASSES] = {"a", "b",
                                                                                                "c"};
    test_random random = {15};
    FILE *file = fopen(data_path = test_path("data.csv"), "w");
    ck_assert_ptr_nonnull(file);
    fputs("x,y,town,kind\n", file);
    for (size_t row = 0; row < N_ROWS; row++) {
        float *x = features[row];
        for (size_t column = 0; column < N_COLUMNS; column++)
            x[column] = (float)random_unit(&random);
        labels[row] = x[0] + x[1] * x[2];
        fprintf(file, "%.3f,%.3f,%s,%s\n", x[0], x[1], towns[(size_t)(4 * x[2])],
                kinds[(size_t)(x[0] + 2 * x[2])]);
    }
    ck_assert_int_eq(fclose(file), 0);
    objects own = {0};
    assert_ok(train_on_file(&own, &(result){0}, &test_error));
    trained = own.model;
    own.model = NULL;
    release(&own);
    assert_ok(sg_model_save(trained, model_path = test_path("model.json"), &test_error));
    saved_path = test_path("saved.json");
}

static const struct {
    const char *name;
    sg_status (*run)(objects *own, result *out, sg_error *err);
} uses[] = {{"training on a file", train_on_file},
            {"training on an array", train_on_array},
            {"saving", save_model},
            {"loading", load_model},
            {"predicting", predict},
            {"statistics", sum_statistics}};

static sg_status attempt(size_t use, size_t nth, result *out, size_t *n_allocations)
{
    objects own = {0};
    out->size = 0;
    failing_start(nth);
    sg_status rc = uses[use].run(&own, out, &test_error);
    release(&own);
    *n_allocations = failing_stop();
    return rc;
}

START_TEST(a_failed_allocation_gives_an_error_or_the_right_result)
{
    static result wanted, got;
    size_t use = (size_t)_i, n_allocations, n_made, n_refused = 0;
    make_inputs();
    assert_ok(attempt(use, 0, &wanted, &n_allocations));
    for (size_t nth = 1; nth <= n_allocations; nth++) {
        sg_status rc = attempt(use, nth, &got, &n_made);
        bool is_right =
            rc == SG_OK && got.size == wanted.size && memcmp(got.bytes, wanted.bytes, got.size) == 0;
        ck_assert_msg(rc == SG_ENOMEM || is_right, "%s, allocation %zu: %s: %s", uses[use].name, nth,
                      sg_status_name(rc), rc == SG_OK ? "a wrong result" : test_error.message);
        n_refused += rc == SG_ENOMEM;
    }
    ck_assert_uint_gt(n_refused, 0);
    sg_model_free(trained);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_failed_allocation_gives_an_error_or_the_right_result, 0, SG_COUNT(uses));
}

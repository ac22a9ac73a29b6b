/* The model loader. What it accepts must predict, and be written and read again.
 * The seeds have "checksum": null, or no change would get past it. */
#include <math.h>
#include <stdlib.h>

#include <statgrove/predict.h>

#include "data/schema/category_codes.h"
#include "model/model.h"
#include "tests/fuzz/fuzz.h"

enum { N_ROWS = 4, MAX_VALUES = 1000 };

static void predict(const sg_model *model)
{
    static float values[N_ROWS * MAX_VALUES];
    static double out[N_ROWS * MAX_VALUES];
    static const float samples[] = {0, 1, 2, -1e30F, 70000, NAN, INFINITY};
    size_t n_features = sg_model_n_features(model);
    sg_table *table;
    sg_error err;
    if (n_features > MAX_VALUES || sg_model_n_outputs(model) > MAX_VALUES || model->schema->offset_column)
        return;
    sg_buf scratch = {0};
    for (size_t i = 0; i < N_ROWS * n_features; i++) {
        const sg_codes *codes = model->schema->features[i % n_features].codes;
        bool refuses_numbers = codes && sg_codes_are_words(codes, &scratch);
        values[i] = refuses_numbers ? NAN : samples[i % SG_COUNT(samples)];
    }
    sg_buf_release(&scratch);
    sg_status rc = sg_table_from_dense(values, SG_FLOAT32, N_ROWS, n_features,
                                       (ptrdiff_t)(n_features * sizeof(float)), sizeof(float), &table, &err);
    if (rc == SG_OK)
        rc = sg_model_predict(model, table, 1, out, N_ROWS, NULL, &err);
    assert(rc == SG_OK);
    sg_table_free(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_model *model, *again = NULL;
    sg_buf text = {0};
    sg_error err;
    if (sg_model_parse((const char *)data, size, &model, &err) != SG_OK)
        return 0;
    predict(model);
    sg_status rc = sg_model_write(model, &text, &err);
    if (rc == SG_OK)
        rc = sg_model_parse((const char *)text.data, text.size, &again, &err);
    assert(rc == SG_OK);
    sg_buf_release(&text);
    sg_model_free(again);
    sg_model_free(model);
    return 0;
}

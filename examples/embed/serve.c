/* Predicts for a small file with a model of several classes. Links with libstatgrove_predict alone. */
#include <stdio.h>

#include <statgrove/inspect.h>
#include <statgrove/predict.h>

enum { MAX_VALUES = 1 << 16 };

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "Usage: serve MODEL DATA\n");
        return 2;
    }
    static double values[MAX_VALUES];
    sg_error err;
    sg_model *model = NULL;
    sg_table *table = NULL;
    size_t n_rows, likeliest = 0;
    int failed =
        sg_model_load(argv[1], &model, &err) ||
        sg_table_from_files((const char *const *)&argv[2], 1, &table, &err) ||
        sg_model_predict(model, table, 0, values, MAX_VALUES / sg_model_n_outputs(model), &n_rows, &err);
    if (failed) {
        fprintf(stderr, "serve: %s\n", err.message);
    } else if (n_rows && sg_model_n_classes(model) > 2) {
        for (size_t k = 1; k < sg_model_n_classes(model); k++)
            likeliest = values[k] > values[likeliest] ? k : likeliest;
        printf("%zu rows, the first is %s\n", n_rows, sg_model_class(model, likeliest));
    }
    sg_table_free(table);
    sg_model_free(model);
    return failed;
}

/* Trains on a file and saves the model. Links with libstatgrove. */
#include <stdio.h>

#include <statgrove/train.h>

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "Usage: train DATA LABEL MODEL\n");
        return 2;
    }
    sg_error err;
    sg_table *table = NULL;
    sg_training *training = NULL;
    sg_model *model = NULL;
    int failed = sg_table_from_files((const char *const *)&argv[1], 1, &table, &err) ||
                 sg_table_set_option(table, "label", argv[2], &err) || sg_training_new(&training, &err) ||
                 sg_training_set(training, "rounds", "20", &err) || sg_train(training, table, &model, &err) ||
                 sg_model_save(model, argv[3], &err);
    if (failed)
        fprintf(stderr, "train: %s\n", err.message);
    sg_model_free(model);
    sg_training_free(training);
    sg_table_free(table);
    return failed;
}

/* What the commands share that take a model and data. */
#ifndef SG_CLI_SCORING_H
#define SG_CLI_SCORING_H

#include <stdio.h>

#include <statgrove/estimator.h>

#include "cli/command.h"
#include "data/options.h"

typedef struct {
    const sg_model *model;
    const sg_table *table;
    sg_text_list carry;
    int n_threads;
    FILE *out;
    const void *own; /* The values of the command's own options. */
} sg_scoring;

typedef sg_status sg_scoring_writer(const sg_scoring *scoring, sg_error *err);

/* Runs a command that writes a line of CSV for each row. `own` is {0} if it has no options of its own. */
SG_NODISCARD sg_status sg_cli_score(sg_invocation *call, sg_options own, sg_scoring_writer *writer,
                                    sg_error *err);
/* The model's function for one mode. Free the estimator whatever this returns. */
SG_NODISCARD sg_status sg_cli_bind_model(const sg_model *model, sg_mode mode, int n_threads,
                                         sg_estimator **estimator, sg_estimator_function **function,
                                         sg_error *err);
/* For MODEL DATA... The caller frees both, whatever this returns. */
SG_NODISCARD sg_status sg_cli_open_operands(const sg_invocation *call, const sg_data_options *data,
                                            sg_model **model, sg_table **table, sg_error *err);
/* SG_EUSAGE if the output, which may be NULL, is one of the inputs. */
SG_NODISCARD sg_status sg_cli_refuse_overwriting(const char *output, char *const *inputs, size_t n_inputs,
                                                 sg_error *err);

#endif

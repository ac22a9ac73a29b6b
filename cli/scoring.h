/* What the commands share that take a model and data. */
#ifndef SG_CLI_SCORING_H
#define SG_CLI_SCORING_H

#include <stdio.h>

#include <statgrove/estimator.h>

#include "cli/command.h"
#include "data/options.h"

typedef struct {
    char *output, *features; /* Only explain has --features. */
    bool leaves;             /* Only predict has this. */
    sg_text_list carry;
    int64_t threads;
    sg_data_options data;
} sg_scoring_settings;

typedef struct {
    const sg_scoring_settings *settings;
    const sg_model *model;
    const sg_table *table;
    int n_threads;
    FILE *out;
} sg_scoring;

typedef sg_status sg_scoring_writer(const sg_scoring *scoring, sg_error *err);

/* Runs a command that writes a line of CSV for each row. Its state is an sg_scoring_settings. `own` has its
 * further options, or is NULL. */
SG_NODISCARD sg_status sg_cli_score(sg_invocation *call, const sg_option *own, sg_scoring_writer *writer,
                                    sg_error *err);
/* The model's function for one mode. Free the estimator whatever this returns. */
SG_NODISCARD sg_status sg_cli_bind_model(const sg_model *model, sg_mode mode, int n_threads,
                                         sg_estimator **estimator, sg_estimator_function **function,
                                         sg_error *err);
/* For MODEL DATA... The caller frees both, whatever this returns. */
SG_NODISCARD sg_status sg_cli_open_operands(const sg_invocation *call, const sg_data_options *data,
                                            sg_model **model, sg_table **table, sg_error *err);
/* The input that is the same file as the output, which may be NULL; or NULL. The second makes it SG_EUSAGE.
 */
const char *sg_cli_same_file(const char *output, char *const *inputs, size_t n_inputs);
SG_NODISCARD sg_status sg_cli_refuse_overwriting(const char *output, char *const *inputs, size_t n_inputs,
                                                 sg_error *err);

#endif

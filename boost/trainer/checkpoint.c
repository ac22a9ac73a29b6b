/* Writes and restores the checkpoint. Each record starts with a RecordHeader. In record 0 the model's
 * definition, the report on the data and the training set-up follow. Each later one has a round's trees, then
 * its metrics for every set. Which fit it belongs to follows from the records before it: see trial.h.
 *
 * Format 1 had no headers: record 0 began with the byte 1 and the number of sets, a round with its first
 * tree, whose first byte is 0, and the first round could end with the starting loss. A header's size is at
 * least 2, so each record shows its own format, and a job may go on in format 2 from records of format 1. */
#include <assert.h>

#include "boost/steps/steps.h"
#include "model/model.h"

enum { RECORD_FORMAT = 2 };

static sg_status read_header(const sg_trainer *trainer, sg_cursor *in, sg_RecordHeader *header, sg_error *err)
{
    if (in->left && *in->at < 2) {
        *header = (sg_RecordHeader){.format = 1, .starting_loss = NAN};
        if (!trainer->n_records && sg_cursor_uint(in) == 1)
            header->n_sets = (uint32_t)sg_cursor_below(in, SG_MAX_SETS + 1);
        return SG_OK;
    }
    sg_cursor_proto(in, sg_RecordHeader_fields, header);
    if (in->failed)
        return sg_fail(err, SG_ECORRUPT, "malformed checkpoint");
    if (header->format != RECORD_FORMAT)
        return sg_fail(err, SG_EVERSION, "the checkpoint has a format that this statgrove does not know");
    return SG_OK;
}

size_t sg_trainer_n_records(const sg_trainer *trainer)
{
    return trainer->n_records;
}

sg_bytes sg_trainer_record(const sg_trainer *trainer, size_t index)
{
    return sg_buf_bytes(&trainer->records[index]);
}

/* Owns the record from here on. */
static sg_status append(sg_trainer *trainer, sg_buf *record, sg_status status, sg_error *err)
{
    if (status == SG_OK &&
        (record->failed || !SG_GROW(trainer->records, trainer->records_capacity, trainer->n_records + 1)))
        status = sg_fail_memory(err);
    if (status == SG_OK)
        trainer->records[trainer->n_records++] = *record;
    else
        sg_buf_release(record);
    return status;
}

/* The set-up is the last `size` bytes of the record. */
static sg_status append_setup(sg_trainer *trainer, sg_buf *record, size_t size, sg_error *err)
{
    sg_status rc = sg_buf_status(record, err);
    if (rc == SG_OK) {
        trainer->written_setup = (sg_bytes){record->data + record->size - size, size};
        rc = sg_setup_read(&trainer->setup, trainer->model, trainer->written_setup, err);
    }
    if (rc == SG_OK)
        rc = sg_label_means_reorder(trainer->setup.bins, trainer->model->schema, err);
    if (rc == SG_OK && trainer->base)
        rc = sg_model_recode(trainer->base, trainer->model->schema, err);
    if (rc == SG_OK)
        rc = sg_trainer_start_trials(trainer, err);
    return append(trainer, record, rc, err);
}

sg_status sg_record_setup(sg_trainer *trainer, sg_bytes setup, sg_error *err)
{
    sg_buf record = {0};
    sg_buf_proto(&record, sg_RecordHeader_fields,
                 &(sg_RecordHeader){RECORD_FORMAT, (uint32_t)trainer->n_sets});
    sg_buf_sized(&record, sg_buf_bytes(&trainer->definition));
    sg_write_json(trainer->data_report ? json_incref(trainer->data_report) : json_object(), &record);
    sg_buf_put(&record, setup.data, setup.size);
    return append_setup(trainer, &record, setup.size, err);
}

static sg_status restore_setup(sg_trainer *trainer, sg_bytes bytes, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    sg_RecordHeader header = {0};
    SG_TRY(read_header(trainer, &in, &header, err));
    if (trainer->model || header.n_sets < trainer->n_sets || header.n_sets > SG_MAX_SETS)
        return sg_fail(err, SG_ECORRUPT, "the checkpoint does not have the sets of data of its job");
    trainer->n_sets = header.n_sets;
    sg_model *model;
    SG_TRY(sg_model_read_definition(sg_cursor_sized(&in), &model, err));
    SG_TRY(sg_trainer_adopt_model(trainer, model, err));
    SG_TRY(sg_read_json(&in, &trainer->data_report, err));
    sg_buf record = {0};
    sg_buf_put(&record, bytes.data, bytes.size);
    return append_setup(trainer, &record, in.left, err);
}

sg_status sg_trainer_add_tree(sg_trainer *trainer, const sg_tree *tree, sg_error *err)
{
    sg_tree *added = sg_forest_add(&trainer->model->forest);
    return added ? sg_tree_compact(tree, added, err) : sg_fail_memory(err);
}

sg_status sg_trainer_read_tree(sg_trainer *trainer, sg_cursor *in, sg_error *err)
{
    SG_TRY(sg_tree_read(&trainer->received, in, trainer->model->schema, trainer->model->objective.n_outputs,
                        err));
    return sg_trainer_add_tree(trainer, &trainer->received, err);
}

/* Makes room for the metrics of the round that is ending. */
static sg_status next_metrics(sg_trainer *trainer, double **values, size_t *count, sg_error *err)
{
    uint64_t round = sg_trainer_n_rounds_done(trainer);
    *count = trainer->n_sets * sg_trainer_n_metrics(trainer);
    if (!SG_GROW(trainer->metrics, trainer->metrics_capacity, (round + 1) * *count))
        return sg_fail_memory(err);
    *values = sg_trainer_metric_values(trainer, round, 0);
    return SG_OK;
}

sg_status sg_trainer_note_starting_loss(sg_trainer *trainer, sg_error *err)
{
    double *values;
    size_t count;
    SG_TRY(next_metrics(trainer, &values, &count, err));
    sg_evaluation *evaluation = trainer->evaluations[sg_trainer_watched_set(trainer)];
    trainer->starting_loss = NAN;
    if (!sg_evaluation_n_rows(evaluation))
        return SG_OK;
    SG_TRY(sg_evaluation_values(evaluation, values, err));
    trainer->starting_loss = values[0];
    return SG_OK;
}

sg_status sg_record_round(sg_trainer *trainer, sg_error *err)
{
    const sg_forest *forest = &trainer->model->forest;
    double *values;
    size_t count;
    SG_TRY(next_metrics(trainer, &values, &count, err));
    for (size_t set = 0; set < trainer->n_sets; set++)
        SG_TRY(sg_evaluation_values(trainer->evaluations[set], values + set * sg_trainer_n_metrics(trainer),
                                    err));
    sg_buf record = {0};
    uint64_t round = sg_trial_fit_rounds(&trainer->trial);
    sg_RecordHeader header = {RECORD_FORMAT, .starting_loss = round ? 0 : trainer->starting_loss};
    sg_buf_proto(&record, sg_RecordHeader_fields, &header);
    assert(forest->count == (round + 1) * trainer->setup.trees_per_round);
    for (size_t t = forest->count - trainer->setup.trees_per_round; t < forest->count; t++)
        sg_tree_write(&forest->trees[t], &record);
    sg_buf_put(&record, values, count * sizeof *values);
    sg_status rc = sg_trainer_count_round(trainer, err);
    if (rc == SG_OK)
        rc = sg_trainer_check_divergence(trainer, err);
    return append(trainer, &record, rc, err);
}

sg_status sg_trainer_restore(sg_trainer *trainer, sg_bytes bytes, sg_error *err)
{
    if (!trainer->n_records)
        return restore_setup(trainer, bytes, err);
    if (sg_trainer_is_done(trainer))
        return sg_fail(err, SG_ECORRUPT, "the checkpoint has more rounds than its job");
    sg_cursor in = sg_cursor_of(bytes);
    sg_RecordHeader header = {0};
    SG_TRY(read_header(trainer, &in, &header, err));
    for (size_t t = 0; t < trainer->setup.trees_per_round; t++)
        SG_TRY(sg_trainer_read_tree(trainer, &in, err));
    double *values;
    size_t count;
    SG_TRY(next_metrics(trainer, &values, &count, err));
    sg_cursor_get(&in, values, count * sizeof *values);
    if (!sg_trial_fit_rounds(&trainer->trial))
        trainer->starting_loss = header.format == 1 && in.left ? sg_cursor_double(&in) : header.starting_loss;
    SG_TRY(sg_cursor_finish(&in, "checkpoint of a round", err));
    SG_TRY(sg_trainer_count_round(trainer, err));
    sg_buf record = {0};
    sg_buf_put(&record, bytes.data, bytes.size);
    return append(trainer, &record, SG_OK, err);
}

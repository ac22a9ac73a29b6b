/* Feeds the rows of the input to streaming metrics, in batches. */
#include "cli/statistics/action.h"

#include <inttypes.h>

#include "cli/statistics/table_input.h"
#include "common/base/log.h"

enum { PREDICTIONS, LABELS, WEIGHTS, N_ROLES };
enum { BATCH_BYTES = 1 << 18 };

typedef struct {
    sg_table_input input;
    const sg_summaries *metrics;
    sg_dictionary classes;
    sg_columns columns[N_ROLES];
    sg_buf cells[N_ROLES], lines;
    const char *path; /* Of the batch's rows, which are all in one file. */
} reader;

static sg_status find_role(reader *self, int role, const sg_text_list *named, const char *stem,
                           bool is_needed, sg_error *err)
{
    if (named->count)
        return sg_table_input_require_listed(&self->input, named, &self->columns[role], err);
    return (is_needed ? sg_table_input_require : sg_table_input_find)(&self->input, stem,
                                                                      &self->columns[role], err);
}

static sg_status find_roles(reader *self, sg_action_options *options, sg_error *err)
{
    bool needs_labels = false;
    for (size_t i = 0; i < self->metrics->count; i++)
        needs_labels |= !self->metrics->items[i].metric->row->ignores_labels;
    for (char *name = options->classes, *rest; name; name = rest) {
        rest = sg_action_split(name, ',');
        if (!sg_dictionary_add(&self->classes, sg_trim(sg_string_of(name))))
            return sg_fail_memory(err);
    }
    SG_TRY(find_role(self, PREDICTIONS, &options->prediction, "prediction", true, err));
    if (needs_labels)
        SG_TRY(find_role(self, LABELS, &options->label, "label", true, err));
    return find_role(self, WEIGHTS, &(sg_text_list){&options->weight, options->weight != NULL}, "weight",
                     false, err);
}

/* With --classes, every label is one of them, and a prediction is either that or a score. */
static sg_status append_cell(reader *self, int role, size_t position, sg_error *err)
{
    bool may_be_class = role != WEIGHTS && self->classes.count;
    const sg_word *word =
        may_be_class ? sg_dictionary_find(&self->classes, sg_table_input_text(&self->input, position)) : NULL;
    if (word) {
        sg_buf_double(&self->cells[role], (double)(word - self->classes.words));
        return sg_buf_status(&self->cells[role], err);
    }
    if (may_be_class && role == LABELS)
        return sg_table_input_refuse(&self->input, position, "among the --classes", err);
    sg_status rc =
        sg_table_input_append(&self->input, &(sg_columns){&position, 1}, SG_FLOAT64, &self->cells[role], err);
    if (rc == SG_EPARSE && role != WEIGHTS)
        return sg_table_input_refuse(&self->input, position, "a number, or among the --classes", err);
    return rc;
}

static sg_status update(const reader *self, const sg_summary *target, size_t first_row, size_t n_rows,
                        sg_error *err)
{
    sg_tensor tensors[N_ROLES];
    for (int role = 0; role < N_ROLES; role++) {
        tensors[role] = sg_columns_tensor(&self->columns[role], SG_FLOAT64, &self->cells[role]);
        tensors[role].shape.dims[0] = (int64_t)n_rows;
        if (tensors[role].data)
            tensors[role].data = (double *)tensors[role].data + first_row * self->columns[role].count;
    }
    sg_metric_batch batch = {&tensors[PREDICTIONS], &tensors[LABELS],
                             self->columns[WEIGHTS].count ? &tensors[WEIGHTS] : NULL};
    return sg_metric_update(target->metric, &batch, NULL, err);
}

static sg_status take_batch(reader *self, sg_error *err)
{
    size_t n_rows = self->lines.size / sizeof(uint64_t);
    for (size_t at = 0; at < self->metrics->count; at++) {
        const sg_summary *target = &self->metrics->items[at];
        sg_status rc = update(self, target, 0, n_rows, err);
        for (size_t row = 0; rc == SG_ERANGE && row < n_rows; row++) /* Which row was it? */
            if (update(self, target, row, 1, err) != SG_OK)
                return sg_error_wrap(err, rc, "%s, line %" PRIu64 ": %s", self->path,
                                     ((const uint64_t *)self->lines.data)[row], target->handle.name);
        SG_TRY(sg_error_wrap(err, rc, "%s", target->handle.name));
    }
    for (int role = 0; role < N_ROLES; role++)
        self->cells[role].size = 0;
    self->lines.size = 0;
    return SG_OK;
}

static bool looks_like_a_total(sg_table_input *input)
{
    for (size_t i = 0; i < input->names.count; i++)
        if (!input->is_used[i] && (sg_text_means_total(sg_table_input_text(input, i)) ||
                                   sg_text_among(sg_table_input_text(input, i), "sum")))
            return true;
    return false;
}

static sg_status read_batches(reader *self, sg_action_options *options, sg_error *err)
{
    SG_TRY(find_roles(self, options, err));
    for (size_t i = 0; !self->columns[WEIGHTS].count && i < self->input.names.count; i++) {
        const char *name = sg_names_at(&self->input.names, i);
        if (!self->input.is_used[i] && sg_text_among(sg_string_of(name), "weights|sample_weight"))
            sg_log(SG_LOG_WARNING, "the rows are not weighted; to weight them, give --weight %s", name);
    }
    for (bool is_total = false;; is_total = looks_like_a_total(&self->input)) {
        SG_TRY(sg_table_input_next(&self->input, err));
        bool has_file_ended = self->path && (!self->input.has_row || self->input.path != self->path);
        if (has_file_ended && is_total)
            return sg_fail(err, SG_EPARSE,
                           "%s: the last row looks like a total; remove it, or the word that says so",
                           self->path);
        if (has_file_ended || !self->input.has_row)
            SG_TRY(take_batch(self, err));
        if (!self->input.has_row)
            return SG_OK;
        self->path = self->input.path;
        for (int role = 0; role < N_ROLES; role++)
            for (size_t i = 0; i < self->columns[role].count; i++)
                SG_TRY(append_cell(self, role, self->columns[role].positions[i], err));
        sg_buf_put(&self->lines, &self->input.line, sizeof(uint64_t));
        SG_TRY(sg_buf_status(&self->lines, err));
        if (self->cells[PREDICTIONS].size >= BATCH_BYTES)
            SG_TRY(take_batch(self, err));
    }
}

/* "1_0" in a shape [2,3] is element 3. */
static bool find_element(sg_string text, const sg_shape *shape, size_t *element)
{
    const char *at = text.data, *end = at + text.size;
    *element = 0;
    for (size_t axis = 0, index; axis < shape->rank; axis++) {
        const char *stop = axis + 1 < shape->rank ? memchr(at, '_', (size_t)(end - at)) : end;
        if (!stop || !sg_text_to_index(sg_string_between(at, stop), &index) ||
            index >= (size_t)shape->dims[axis])
            return false;
        *element = *element * (size_t)shape->dims[axis] + index;
        at = stop + (stop < end);
    }
    return at == end;
}

static sg_status take_term(reader *self, sg_metric *metric, const sg_columns *names,
                           const sg_columns *elements, sg_error *err)
{
    sg_table_input *input = &self->input;
    size_t variable = 0, element;
    sg_string name = sg_table_input_text(input, names->positions[0]);
    while (variable < metric->n_variables &&
           !sg_string_equal(name, sg_string_of(metric->variables[variable].name)))
        variable++;
    if (variable == metric->n_variables)
        return sg_table_input_refuse(input, names->positions[0], "a variable of the metric", err);
    sg_string text = elements->count ? sg_table_input_text(input, elements->positions[0]) : sg_string_of("");
    if (!find_element(text, &metric->variables[variable].shape, &element))
        return elements->count
                   ? sg_table_input_refuse(input, elements->positions[0], "an element of that variable", err)
                   : sg_table_input_refuse(input, names->positions[0], "a scalar; add a column 'element'",
                                           err);
    self->cells->size = 0;
    SG_TRY(sg_table_input_append(input, &(sg_columns){self->columns->positions, 1}, SG_FLOAT64, self->cells,
                                 err));
    return sg_metric_accumulate(metric, variable, element, *(double *)self->cells->data, err);
}

static sg_status read_terms(reader *self, sg_metric *metric, sg_error *err)
{
    sg_columns names, elements;
    SG_TRY(sg_table_input_require(&self->input, "variable", &names, err));
    SG_TRY(sg_table_input_find(&self->input, "element", &elements, err));
    SG_TRY(sg_table_input_require(&self->input, "value", self->columns, err));
    SG_TRY(sg_table_input_check_all_used(&self->input, err));
    if (names.count + elements.count + self->columns->count > 3)
        return sg_fail(err, SG_ESHAPE, "%s: the columns are variable, element and value", self->input.path);
    for (;;) {
        SG_TRY(sg_table_input_next(&self->input, err));
        if (!self->input.has_row)
            return SG_OK;
        SG_TRY(take_term(self, metric, &names, &elements, err));
    }
}

sg_status sg_metrics_read_input(sg_action_call *call, const sg_summaries *metrics, sg_error *err)
{
    for (size_t i = 0; metrics->count > 1 && i < metrics->count; i++)
        if (!metrics->items[i].metric->row)
            return sg_fail(err, SG_EUSAGE, "'%s' has variables of your own, and is updated alone",
                           metrics->items[i].handle.name);
    reader self = {.metrics = metrics};
    sg_metric *first = metrics->items->metric;
    const sg_text_list *named = &call->options.prediction;
    const char *likely_name = named->count ? named->items[0] : first->row ? "prediction" : "value";
    sg_status rc = sg_table_input_open(&self.input, &call->options, likely_name, err);
    if (rc == SG_OK)
        rc = first->row ? read_batches(&self, &call->options, err) : read_terms(&self, first, err);
    for (int role = 0; role < N_ROLES; role++)
        sg_buf_release(&self.cells[role]);
    sg_buf_release(&self.lines);
    sg_dictionary_release(&self.classes);
    sg_table_input_close(&self.input);
    return rc;
}

/* The one call of a head. All that may refuse it comes before all that changes the head. */

#include "model/heads/tensors/tensor_head.h"

typedef struct {
    sg_model_head *head;
    const sg_head_call *call;
    sg_head_scope *scope;
    sg_tensor made_logits;
    size_t n_rows;
    sg_tensor_head_batch *batches;
    sg_head_result *result;
    bool is_summed;
    sg_pool pool;
} run;

static sg_status find_logits(run *self, const sg_tensor_head *member, const sg_tensor **logits, sg_error *err)
{
    const sg_head_call *call = self->call;
    bool by_name = call->logits_by_name.count;
    *logits = by_name        ? sg_named_inputs_find(call->logits_by_name, member->name)
              : call->logits ? call->logits
                             : &self->made_logits;
    if (!*logits)
        return sg_fail(err, SG_EINVAL, "logits_by_name has nothing under this head's name");
    SG_TRY(sg_matrix_check(*logits, "logits", self->n_rows,
                           by_name ? member->part.n_outputs : self->head->n_logits, err));
    self->n_rows = (size_t)(*logits)->shape.dims[0];
    return SG_OK;
}

static sg_status read_inputs(run *self, sg_error *err)
{
    const sg_model_head *head = self->head;
    const sg_tensor *input = self->call->logits_input;
    if (input) {
        SG_TRY(sg_matrix_check(input, "inputs of the layer", SIZE_MAX, SIZE_MAX, err));
        SG_TRY(sg_layer_forward(self->scope, input, head->n_logits, &self->made_logits, err));
    }
    if (!SG_POOL_NEW(&self->pool, self->batches, head->n_members))
        return sg_fail_memory(err);
    for (size_t i = 0; i < head->n_members; i++) {
        const sg_tensor_head *member = &head->members[i];
        const sg_tensor *logits;
        sg_status rc = find_logits(self, member, &logits, err);
        self->batches[i] = (sg_tensor_head_batch){member, head->cpu, self->n_rows, .pool = &self->pool};
        if (rc == SG_OK)
            rc = sg_tensor_head_read(&self->batches[i], self->call, logits, err);
        SG_TRY(member->name ? sg_error_wrap(err, rc, "head '%s'", member->name) : rc);
    }
    return SG_OK;
}

static sg_status predict(const run *self, const sg_tensor_head_batch *batch, sg_error *err)
{
    const char *scope = self->scope->name, *member = self->head->is_multi ? batch->member->name : NULL;
    SG_SCOPED(sg_buf) both = {0};
    if (scope && member)
        sg_buf_printf(&both, "%s/%s", scope, member);
    SG_TRY(sg_buf_status(&both, err));
    const char *prefix = both.size ? (const char *)both.data : scope ? scope : member;
    return sg_tensor_head_predict(batch, prefix, &self->result->predictions, err);
}

/* What the sum of a member's terms is divided by. */
static double divisor_of(const run *self, const sg_tensor_head_batch *batch)
{
    return self->is_summed ? 1 : (double)batch->n_terms;
}

static sg_status train(const run *self, sg_error *err)
{
    const sg_head_call *call = self->call;
    sg_head_result *result = self->result;
    int64_t n_logits = (int64_t)self->head->n_logits;
    sg_shape shape = {2, {(int64_t)self->n_rows, n_logits, n_logits}};
    SG_TRY(sg_tensor_new(SG_FLOAT32, &shape, &result->gradients, err));
    shape.rank += !call->diagonal_hessians;
    SG_TRY(sg_tensor_new(SG_FLOAT32, &shape, &result->hessians, err));
    for (size_t i = 0; i < self->head->n_members; i++)
        SG_TRY(sg_tensor_head_derive(&self->batches[i], divisor_of(self, &self->batches[i]), result, err));
    if (self->is_summed && n_logits == 1)
        result->gradients.shape = result->hessians.shape = (sg_shape){1, {(int64_t)self->n_rows}};
    if (call->logits_input)
        SG_TRY(sg_layer_backward(self->scope, call->logits_input, result, err));
    sg_error reason = {.message = "the train callback failed"};
    sg_status rc = call->train ? call->train(call->context, result, &self->scope->variables, &reason) : SG_OK;
    return rc == SG_OK ? SG_OK : sg_fail(err, rc, "%s", reason.message);
}

/* A member's first metric is its loss. */
static sg_status append_total_loss(const run *self, sg_named_tensors *metrics, sg_error *err)
{
    sg_tensor total;
    SG_TRY(sg_tensor_new(SG_FLOAT64, &(sg_shape){0}, &total, err));
    for (size_t i = 0, first = 0; i < self->head->n_members; first += self->head->members[i++].n_probes)
        *(double *)total.data +=
            self->head->members[i].part.loss_weight * *(double *)metrics->tensors[first].data;
    return sg_named_tensors_append(metrics, self->scope->name, "loss", &total, err);
}

static sg_status evaluate(const run *self, sg_error *err)
{
    sg_named_tensors *metrics = &self->result->metrics;
    for (size_t i = 0, index = 0; i < self->head->n_members; i++) {
        const sg_tensor_head *member = &self->head->members[i];
        for (const sg_probe_row *probe = member->probes; probe < member->probes + member->n_probes; probe++)
            SG_TRY(sg_tensor_head_probe(&self->batches[i], probe,
                                        sg_metric_set_at(self->scope->metrics, index++, NULL), err));
    }
    SG_TRY(sg_metric_set_values(self->scope->metrics, NULL, metrics, err));
    for (size_t i = 0; i < metrics->count; i++)
        metrics->tensors[i].shape = (sg_shape){0}; /* Those at one threshold are vectors of one. */
    return self->head->is_multi ? append_total_loss(self, metrics, err) : SG_OK;
}

static sg_status run_mode(run *self, sg_error *err)
{
    sg_mode mode = self->call->mode;
    SG_TRY(read_inputs(self, err));
    for (sg_tensor_head_batch *batch = self->batches; batch < self->batches + self->head->n_members;
         batch++) {
        if (mode != SG_MODE_TRAIN || !self->head->is_multi)
            SG_TRY(predict(self, batch, err));
        if (mode != SG_MODE_INFER)
            self->result->loss += batch->member->part.loss_weight *
                                  sg_safe_div(sg_tensor_head_sum_losses(batch), divisor_of(self, batch));
    }
    return mode == SG_MODE_TRAIN ? train(self, err) : mode == SG_MODE_EVAL ? evaluate(self, err) : SG_OK;
}

static sg_status run_call(sg_model_head *head, const sg_head_call *call, bool is_summed, sg_head_result *out,
                          sg_error *err)
{
    *out = (sg_head_result){0};
    if (!sg_mode_name(call->mode))
        return sg_fail(err, SG_EINVAL, "%d is not a mode", (int)call->mode);
    if ((call->logits != NULL) + (call->logits_by_name.count > 0) + (call->logits_input != NULL) != 1)
        return sg_fail(err, SG_EINVAL, "give just one of logits, logits_by_name and logits_input");
    if (call->labels && (call->labels_by_name.count || head->n_members > 1))
        return sg_fail(err, SG_EINVAL, "give the labels in labels_by_name alone");
    run self = {head,
                call,
                sg_head_find_scope(head, call->scope),
                .n_rows = SIZE_MAX,
                .result = out,
                .is_summed = is_summed};
    bool had_scope = self.scope, had_layer = had_scope && self.scope->variables.count;
    sg_status rc = had_scope ? SG_OK : sg_head_scope_new(head, call->scope, &self.scope, err);
    if (rc == SG_OK)
        rc = run_mode(&self, err);
    sg_tensor_release(&self.made_logits);
    sg_pool_release(&self.pool);
    if (rc == SG_OK && !had_scope) {
        self.scope->next = head->scopes;
        head->scopes = self.scope;
    }
    if (rc == SG_OK)
        return SG_OK;
    sg_head_result_release(out);
    if (!had_scope)
        sg_head_scope_free(self.scope);
    else if (!had_layer)
        sg_named_tensors_release(&self.scope->variables);
    return rc;
}

sg_status sg_head_run(sg_model_head *head, const sg_head_call *call, sg_head_result *out, sg_error *err)
{
    return run_call(head, call, false, out, err);
}

sg_status sg_head_run_summed(sg_model_head *head, const sg_head_call *call, sg_head_result *out,
                             sg_error *err)
{
    return run_call(head, call, true, out, err);
}

void sg_head_result_release(sg_head_result *result)
{
    sg_named_tensors_release(&result->predictions);
    sg_tensor_release(&result->gradients);
    sg_tensor_release(&result->hessians);
    sg_tensor_release(&result->input_gradients);
    sg_named_tensors_release(&result->variable_gradients);
    sg_named_tensors_release(&result->metrics);
    *result = (sg_head_result){0};
}

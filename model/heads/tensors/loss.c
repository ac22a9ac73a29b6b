/* A member's loss and its derivatives, from the trainer's kernels. Those are for a sum of terms, some of them
 * halved, and have 1 for a hessian of 0; here they become the exact derivatives of the loss. */
#include "model/heads/tensors/tensor_head.h"

static sg_head_batch run_at(const sg_tensor_head_batch *batch, size_t first)
{
    sg_head_batch run = batch->view;
    run.n_rows = sg_tensor_head_run_length(batch, first);
    run.margins += first;
    run.labels += first;
    return run;
}

void sg_tensor_head_terms(const sg_tensor_head_batch *batch, size_t metric, double *out)
{
    for (size_t first = 0; first < batch->n_terms;) {
        sg_head_batch run = run_at(batch, first);
        batch->member->part.head->metrics[metric]->terms[batch->cpu](&run, out + first);
        for (size_t i = 1; batch->queries && i < run.n_rows; i++)
            out[first + i] = out[first];
        first += run.n_rows;
    }
}

/* TensorFlow's negative log likelihood, which has Stirling's formula for ln(y!) above 1 and nothing below. */
static double poisson_likelihood(double deviance, double label)
{
    return deviance / 2 +
           (label > 1 ? sg_ln(2 * M_PI * label) / 2 : label * (1 - sg_ln(fmax(label, DBL_MIN))));
}

double sg_tensor_head_sum_losses(sg_tensor_head_batch *batch)
{
    const sg_head *head = batch->member->part.head;
    sg_exact sum = {0};
    sg_tensor_head_terms(batch, 0, batch->losses);
    for (size_t i = 0; i < batch->n_terms; i++) {
        if (head == &sg_head_poisson)
            batch->losses[i] = poisson_likelihood(batch->losses[i], batch->view.labels[i]);
        if (head->by_query)
            batch->losses[i] = 1 - batch->losses[i];
        sg_exact_add(&sum, batch->losses[i] * batch->weights[i]);
    }
    return sg_exact_value(&sum);
}

sg_status sg_tensor_head_derive(const sg_tensor_head_batch *batch, double divisor, sg_head_result *result,
                                sg_error *err)
{
    const sg_tensor_head *member = batch->member;
    const sg_head *head = member->part.head;
    size_t size = member->part.n_outputs, n_logits = (size_t)result->gradients.shape.dims[1];
    float *g = sg_pool_alloc(batch->pool, 2 * batch->n_rows * size, sizeof *g);
    if (!g)
        return sg_fail_memory(err);
    float *h = g + batch->n_rows * size, *gradients = result->gradients.data,
          *hessians = result->hessians.data;
    for (size_t first = 0; first < batch->n_terms;) {
        sg_head_batch run = run_at(batch, first);
        head->gradients[batch->cpu](&run, g + first, h + first);
        first += run.n_rows;
    }
    bool is_softmax = head->target == SG_TARGET_CLASSES, is_full = result->hessians.shape.rank == 3;
    double scale = member->part.loss_weight * (head->is_halved && head != &sg_head_poisson ? 2 : 1) / divisor;
    for (size_t row = 0; row < batch->n_rows; row++) {
        for (size_t k = 0, column = member->part.first_output; k < size; k++, column++) {
            size_t term = is_softmax ? row : row * size + k,
                   from = is_softmax ? k * batch->n_rows + row : term;
            size_t to = row * n_logits + column;
            double factor = scale * batch->weights[term];
            bool is_flat = head->is_flat && head->is_flat(g[from], &member->params);
            gradients[to] = (float)(factor * g[from]);
            hessians[is_full ? to * n_logits + column : to] = is_flat ? 0 : (float)(factor * h[from]);
            /* The softmax's hessian also has entries off the diagonal. */
            const double *p = batch->predictions + row * size;
            for (size_t other = 0; is_softmax && is_full && other < size; other++)
                if (other != k)
                    hessians[to * n_logits + column - k + other] = (float)(-factor * p[k] * p[other]);
        }
    }
    return SG_OK;
}

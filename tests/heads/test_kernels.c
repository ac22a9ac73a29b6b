/* Every row of the head table: derivatives against finite differences, and the same bits on every CPU level.
 */
#include <stdlib.h>

#include "model/heads/head.h"
#include "tests/support/test.h"

enum { MAX_ROWS = 300, MAX_OUTPUTS = 3, SIZE = MAX_ROWS * MAX_OUTPUTS };

typedef struct {
    sg_params params;
    float margins[SIZE], labels[MAX_ROWS];
    sg_head_batch batch;
} sample;

static float random_label(const sg_head *head, test_random *random)
{
    if (head->target != SG_TARGET_NUMBER)
        return (float)random_below(random, head->target == SG_TARGET_CLASSES ? MAX_OUTPUTS : 2);
    for (;;) {
        float label =
            random_below(random, 3) ? (float)random_below(random, 5) : (float)(6 * random_unit(random) - 2);
        if (!head->accepts || head->accepts(label))
            return label;
    }
}

/* Margins are multiples of 1/64, so that small steps from them are exact, and some are equal. */
static sample *sample_new(const sg_head *head, size_t n_rows, uint64_t seed)
{
    sample *made = calloc(1, sizeof *made);
    test_random random = {seed};
    assert_ok(sg_options_init(sg_params_group(&made->params), &test_error));
    made->params.quantile = 0.8;
    made->params.huber_delta = 1.5;
    made->params.tweedie_power = 1.3;
    made->params.rank_depth = 1 + (int64_t)random_below(&random, 40);
    for (size_t i = 0; i < SIZE; i++)
        made->margins[i] = (float)random_below(&random, 384) / 64 - 3;
    for (size_t i = 0; i < n_rows; i++)
        made->labels[i] = random_label(head, &random);
    made->batch = (sg_head_batch){n_rows,
                                  head->target == SG_TARGET_CLASSES ? MAX_OUTPUTS : 1,
                                  n_rows,
                                  made->margins,
                                  made->labels,
                                  &made->params,
                                  malloc(SG_QUERY_SCRATCH_BYTES)};
    return made;
}

static void sample_free(sample *made)
{
    sg_options_release(sg_params_group(&made->params));
    free(made->batch.scratch);
    free(made);
}

static double loss_at(const sg_head *head, sample *at, size_t index, float step)
{
    double terms[MAX_ROWS];
    at->margins[index] += step;
    head->metrics[0]->terms[SG_CPU_PORTABLE](&at->batch, terms);
    at->margins[index] -= step;
    return terms[index % at->batch.n_rows] * (head->is_halved ? 0.5 : 1);
}

START_TEST(derivatives_agree_with_finite_differences)
{
    const float step = 0x1p-9F;
    const sg_head *head = sg_heads[_i];
    sample *at = sample_new(head, 100, 1);
    float g[SIZE], h[SIZE];
    size_t n_compared = 0, count = at->batch.n_rows * at->batch.n_outputs;
    head->gradients[SG_CPU_PORTABLE](&at->batch, g, h);
    for (size_t i = 0; i < count; i++) {
        double below = loss_at(head, at, i, -step), here = loss_at(head, at, i, 0),
               above = loss_at(head, at, i, step);
        double slope = (above - below) / (2 * step), curvature = (above - 2 * here + below) / (step * step);
        double wanted = head->is_flat && head->is_flat(g[i], &at->params) ? 0 : h[i];
        bool is_at_a_kink = head->is_flat && fabs(curvature) > 1e-6 && fabs(curvature - 1) > 1e-6;
        if (is_at_a_kink)
            continue;
        ck_assert_msg(fabs(slope - g[i]) < 1e-4 * (1 + fabs(slope)), "%s: gradient %g, not %g", head->name,
                      g[i], slope);
        ck_assert_msg(fabs(curvature - wanted) < 1e-4 * (1 + fabs(curvature)), "%s: hessian %g, not %g",
                      head->name, wanted, curvature);
        ck_assert(wanted != 0 || h[i] == 1 || !head->is_flat);
        n_compared++;
    }
    ck_assert_uint_gt(n_compared, count * 9 / 10);
    sample_free(at);
}
END_TEST

static void assert_same_terms(const sg_head_metric *metric, const sg_head_batch *batch, sg_cpu_level level)
{
    double want[MAX_ROWS] = {0}, got[MAX_ROWS] = {0};
    metric->terms[SG_CPU_PORTABLE](batch, want);
    metric->terms[level](batch, got);
    ck_assert_mem_eq(got, want, sizeof want);
}

START_TEST(every_cpu_level_gives_the_same_bits)
{
    const sg_head *head = sg_heads[_i];
    for (size_t n_rows = 1; n_rows <= MAX_ROWS; n_rows += n_rows < 70 ? 1 : 46) {
        sample *at = sample_new(head, n_rows, n_rows);
        for (size_t i = 0; i < SIZE; i++)
            at->margins[i] *= n_rows % 3 ? 1.1F : 41;
        float want[2 * SIZE] = {0}, got[2 * SIZE] = {0};
        head->gradients[SG_CPU_PORTABLE](&at->batch, want, want + SIZE);
        for (sg_cpu_level level = SG_CPU_PORTABLE; level <= sg_cpu_supported(); level++) {
            head->gradients[level](&at->batch, got, got + SIZE);
            ck_assert_mem_eq(got, want, sizeof want);
            for (size_t m = 0; m < SG_MAX_HEAD_METRICS && head->metrics[m]; m++)
                if (head->metrics[m]->terms)
                    assert_same_terms(head->metrics[m], &at->batch, level);
        }
        sample_free(at);
    }
}
END_TEST

static size_t rank_of(const sg_head_batch *batch, const float *keys, size_t row)
{
    size_t rank = 0;
    for (size_t i = 0; i < batch->n_rows; i++)
        rank += keys[i] > keys[row] || (keys[i] == keys[row] && i < row);
    return rank;
}

static double plain_dcg(const sg_head_batch *batch, const float *keys, size_t k)
{
    double dcg = 0;
    for (size_t i = 0; i < batch->n_rows; i++) {
        size_t rank = rank_of(batch, keys, i);
        dcg += rank < k ? (exp2((double)batch->labels[i]) - 1) / log2((double)rank + 2) : 0;
    }
    return dcg;
}

/* LambdaMART a pair at a time, in double. Returns the query's damping. */
static double plain_lambdas(const sg_head_batch *batch, double *g, double *h)
{
    size_t depth = (size_t)batch->params->rank_depth, ranks[MAX_ROWS];
    double ideal = plain_dcg(batch, batch->labels, depth), total = 0;
    bool all_tied = true;
    for (size_t i = 0; i < batch->n_rows; i++) {
        ranks[i] = rank_of(batch, batch->margins, i);
        all_tied &= batch->margins[i] == batch->margins[0];
    }
    for (size_t better = 0; better < batch->n_rows; better++) {
        for (size_t worse = 0; worse < batch->n_rows; worse++) {
            if (batch->labels[better] <= batch->labels[worse] || SG_MIN(ranks[better], ranks[worse]) >= depth)
                continue;
            double lead = batch->margins[better] - batch->margins[worse], upset = 1 / (1 + exp(lead));
            double swap = (exp2((double)batch->labels[better]) - exp2((double)batch->labels[worse])) / ideal *
                          fabs(1 / log2((double)ranks[better] + 2) - 1 / log2((double)ranks[worse] + 2));
            double force = upset * swap / (all_tied ? 1 : 0.01 + fabs(lead));
            g[better] -= force;
            g[worse] += force;
            h[better] += force * (1 - upset);
            h[worse] += force * (1 - upset);
            total += 2 * force;
        }
    }
    return total > 0 ? log2(1 + total) / total : 1;
}

START_TEST(ranking_agrees_with_the_plain_formulas)
{
    for (size_t n_rows = 1; n_rows <= MAX_ROWS; n_rows += n_rows < 40 ? 1 : 65) {
        sample *at = sample_new(&sg_head_ranking, n_rows, n_rows);
        if (n_rows % 7 == 0)
            memset(at->margins, 0, sizeof at->margins);
        float g[MAX_ROWS], h[MAX_ROWS];
        double want_g[MAX_ROWS] = {0}, want_h[MAX_ROWS] = {0},
               damping = plain_lambdas(&at->batch, want_g, want_h), ndcg;
        sg_head_ranking.gradients[sg_cpu_supported()](&at->batch, g, h);
        for (size_t i = 0; i < n_rows; i++) {
            ck_assert_double_eq_tol(g[i], want_g[i] * damping, 1e-5);
            ck_assert_double_eq_tol(h[i], want_h[i] * damping, 1e-5);
        }
        double ideal = plain_dcg(&at->batch, at->labels, 10);
        sg_head_ranking.metrics[0]->terms[sg_cpu_supported()](&at->batch, &ndcg);
        ck_assert_double_eq_tol(ndcg, ideal > 0 ? plain_dcg(&at->batch, at->margins, 10) / ideal : 1, 1e-12);
        sample_free(at);
    }
}
END_TEST

START_TEST(average_precision_counts_hits_in_the_top)
{
    sample *at = sample_new(&sg_head_ranking, 5, 1);
    memcpy(at->margins, (float[]){1, 5, 3, 4, 2}, 5 * sizeof(float));
    memcpy(at->labels, (float[]){1, 2, 1, 0, 1}, 5 * sizeof(float));
    at->params.rank_at = 3;
    double precision;
    sg_head_ranking.metrics[1]->terms[SG_CPU_PORTABLE](&at->batch, &precision);
    ck_assert_double_eq_tol(precision, (1 + 2.0 / 3) / 3, 1e-15);
    sample_free(at);
}
END_TEST

START_TEST(the_longest_query_fits_the_scratch)
{
    enum { N = 1 << 16 };
    sample *at = sample_new(&sg_head_ranking, 1, 1);
    float *values = calloc(4 * (size_t)N, sizeof *values), *labels = values + N, *g = labels + N;
    labels[N - 1] = 31;
    sg_head_batch batch = {N, 1, N, values, labels, &at->params, at->batch.scratch};
    sg_head_ranking.gradients[sg_cpu_supported()](&batch, g, g + N);
    ck_assert(g[N - 1] < 0 && g[0] > 0 && g[N - 2] == 0);
    free(values);
    sample_free(at);
}
END_TEST

void add_tests(TCase *tests)
{
    for (int i = 0; sg_heads[i]; i++) {
        if (sg_heads[i]->gradients)
            tcase_add_loop_test(tests, every_cpu_level_gives_the_same_bits, i, i + 1);
        if (sg_heads[i]->gradients && !sg_heads[i]->by_query)
            tcase_add_loop_test(tests, derivatives_agree_with_finite_differences, i, i + 1);
    }
    tcase_add_test(tests, ranking_agrees_with_the_plain_formulas);
    tcase_add_test(tests, average_precision_counts_hits_in_the_top);
    tcase_add_test(tests, the_longest_query_fits_the_scratch);
}

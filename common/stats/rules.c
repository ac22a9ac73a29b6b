/* In each rule w is a row's values, and g its gradients. */
#include "common/stats/rules.h"

#include <math.h>

typedef sg_unaligned_float real;

static void update_add(const sg_rule_step *step, size_t width, real *w, const real *g)
{
    (void)step;
#pragma omp simd
    for (size_t i = 0; i < width; i++)
        w[i] += g[i];
}

static void update_sgd(const sg_rule_step *step, size_t width, real *w, const real *g)
{
    const float rate = step->rate;
#pragma omp simd
    for (size_t i = 0; i < width; i++)
        w[i] -= rate * g[i];
}

static void update_adagrad(const sg_rule_step *step, size_t width, real *w, const real *g)
{
    const sg_rule_step s = *step;
    real *squares = w + width;
#pragma omp simd
    for (size_t i = 0; i < width; i++) {
        float gradient = g[i], sum = squares[i] + gradient * gradient;
        squares[i] = sum;
        w[i] -= s.rate * gradient / (sqrtf(sum) + s.epsilon);
    }
}

/* Kingma and Ba's. A row without a gradient in this flush is left alone, moments and all. */
static void update_adam(const sg_rule_step *step, size_t width, real *w, const real *g)
{
    const sg_rule_step s = *step;
    real *m = w + width, *v = m + width;
#pragma omp simd
    for (size_t i = 0; i < width; i++) {
        float mean = s.moments[0].kept * m[i] + s.moments[0].added * g[i];
        float square = s.moments[1].kept * v[i] + s.moments[1].added * (g[i] * g[i]);
        m[i] = mean;
        v[i] = square;
        w[i] -=
            s.rate * (mean / s.moments[0].correction) / (sqrtf(square / s.moments[1].correction) + s.epsilon);
    }
}

/* Moves x towards 0 by `amount`, and no further. */
static inline float shrink(float x, float amount)
{
    return fabsf(x) <= amount ? 0 : x - copysignf(amount, x);
}

/* FTRL-Proximal, by McMahan and others. */
static void update_ftrl(const sg_rule_step *step, size_t width, real *w, const real *g)
{
    const sg_rule_step s = *step;
    real *n = w + width, *z = n + width;
    for (size_t i = 0; i < width; i++) {
        float sum = n[i] + g[i] * g[i], root = sqrtf(sum), curvature = (s.beta + root) / s.rate + s.l2;
        z[i] += g[i] - (root - sqrtf(n[i])) / s.rate * w[i];
        n[i] = sum;
        w[i] = curvature == 0 ? 0 : shrink(-z[i], s.l1) / curvature;
    }
}

/* Towards the minimum of g d + h d^2 / 2 + l2 (w + d)^2 / 2 + l1 |w + d|. Without curvature there is none. */
static void update_newton(const sg_rule_step *step, size_t width, real *w, const real *g)
{
    const sg_rule_step s = *step;
    const real *h = g + width;
    for (size_t i = 0; i < width; i++) {
        float curvature = h[i] + s.l2;
        if (curvature > 0)
            w[i] += s.rate * (shrink(w[i] - (g[i] + s.l2 * w[i]) / curvature, s.l1 / curvature) - w[i]);
    }
}

const sg_rule sg_rules[] = {
    {"add", "", 0, false, update_add, "`w += g`"},
    {"sgd", "learning_rate=0.01", 0, false, update_sgd, "`w -= learning_rate * g`"},
    {"adagrad", "learning_rate=0.01 initial_accumulator=0.1 epsilon=1e-7", 1, false, update_adagrad,
     "`n += g * g`, then `w -= learning_rate * g / (sqrt(n) + epsilon)`"},
    {"adam", "learning_rate=0.001 beta1=0.9 beta2=0.999 epsilon=1e-8", 2, false, update_adam,
     "`m = beta1 * m + (1 - beta1) * g` and `v = beta2 * v + (1 - beta2) * g * g`, then "
     "`w -= learning_rate * (m / (1 - beta1 ** t)) / (sqrt(v / (1 - beta2 ** t)) + epsilon)`"},
    {"ftrl", "learning_rate=0.1 initial_accumulator=0.1 beta=0 l1=0 l2=0", 2, false, update_ftrl,
     "`z += g - (sqrt(n + g * g) - sqrt(n)) / learning_rate * w` and `n += g * g`, then "
     "`w = shrink(-z, l1) / ((beta + sqrt(n)) / learning_rate + l2)`"},
    {"newton", "learning_rate=1 l1=0 l2=0", 0, true, update_newton,
     "With `c = h + l2`, and only if `c > 0`: `w += learning_rate * (shrink(w - (g + l2 * w) / c, l1 / c) - "
     "w)`"},
    {0},
};

/* By squaring, since pow's last bit depends on the C library. */
static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1)
            result *= base;
        base *= base;
    }
    return result;
}

sg_rule_step sg_rule_step_of(const sg_rule_params *params, uint64_t n)
{
    sg_rule_step step = {(float)params->learning_rate, (float)params->epsilon, (float)params->beta,
                         (float)params->l1, (float)params->l2};
    const double betas[] = {params->beta1, params->beta2};
    for (size_t i = 0; i < 2; i++) {
        step.moments[i].kept = (float)betas[i];
        step.moments[i].added = (float)(1 - betas[i]);
        step.moments[i].correction = (float)(1 - power(betas[i], n));
    }
    return step;
}

/* Computes the points and weights of Gauss-Legendre rules, which TreeSHAP integrates with. */
#include "model/explain/quadrature.h"

#include <math.h>

/* For angles up to pi. */
static double cosine(double angle)
{
    double sum = 1;
    for (int k = 24; k > 0; k -= 2)
        sum = 1 - sum * angle * angle / (k * (k - 1));
    return sum;
}

/* The Legendre polynomial of degree n, and its slope, at x inside (-1, 1). */
static double legendre(size_t n, double x, double *slope)
{
    double value = x, before = 1;
    for (size_t k = 1; k < n; k++) {
        double next = ((double)(2 * k + 1) * x * value - (double)k * before) / (double)(k + 1);
        before = value;
        value = next;
    }
    *slope = (double)n * (before - x * value) / ((1 - x) * (1 + x));
    return value;
}

void sg_quadrature_rule(size_t n_points, sg_quadrature_point *points)
{
    enum { NEWTON_STEPS = 6 }; /* The first guess has two digits right, and each step doubles them. */
    for (size_t i = 0; i < n_points; i++) {
        double root = cosine(M_PI * ((double)i + 0.75) / ((double)n_points + 0.5)), slope = 1;
        for (int step = 0; step < NEWTON_STEPS; step++) {
            double value = legendre(n_points, root, &slope);
            root -= value / slope;
        }
        points[i] = (sg_quadrature_point){(1 - root) / 2, 1 / ((1 - root) * (1 + root) * slope * slope)};
    }
}

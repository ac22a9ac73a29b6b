/* Gauss-Legendre rules on [0, 1]. One of n points integrates polynomials of degree below 2n exactly. */
#ifndef SG_MODEL_EXPLAIN_QUADRATURE_H
#define SG_MODEL_EXPLAIN_QUADRATURE_H

#include <stddef.h>

typedef struct {
    double at, weight;
} sg_quadrature_point;

/* Uses the four basic operations alone, so that every machine gets the same bits. */
void sg_quadrature_rule(size_t n_points, sg_quadrature_point *points);

#endif

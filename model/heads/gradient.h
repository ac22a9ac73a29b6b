/* The first and second derivative of one row's loss: what a head gives, and what a histogram sums. */
#ifndef SG_MODEL_HEADS_GRADIENT_H
#define SG_MODEL_HEADS_GRADIENT_H

typedef struct {
    float g, h;
} sg_gradient;

#endif

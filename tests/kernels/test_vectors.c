/* The scores of vector leaves, against the equations that define them. */
#include "boost/kernels/vector_gain.h"
#include "tests/kernels/levels.h"

enum { MAX_OUTPUTS = SG_MAX_FULL_OUTPUTS, MAX_PLANES = MAX_OUTPUTS * MAX_OUTPUTS, N_ROWS = 24 };

/* The place of a hessian's entry among a node's sums. */
static double *hessian(sg_pair *sums, size_t n_outputs, size_t i, size_t j)
{
    size_t row = SG_MAX(i, j), below = row * (row - 1) / 2 + SG_MIN(i, j);
    sg_pair *pair = &sums[i == j ? i : n_outputs + below / 2];
    return i == j || below % 2 ? &pair->h : &pair->g;
}

/* Each term is a small multiple of a power of two, so all sums are exact. */
static void add_row(sg_leaf_shape shape, sg_pair *sums, test_random random)
{
    double root[MAX_OUTPUTS];
    for (size_t i = 0; i < shape.n_outputs; i++) {
        root[i] = ((double)random_below(&random, 17) - 8) / 8;
        sums[i].g += ((double)random_below(&random, 17) - 8) / 8;
        for (size_t j = shape.full ? 0 : i; j <= i; j++)
            *hessian(sums, shape.n_outputs, i, j) += root[i] * root[j];
    }
}

/* The values solve (H + l2 I) v = -g, and the score is -g'v. */
static double checked_score(const sg_vector_node *node, sg_pair *sums)
{
    size_t n = node->shape.n_outputs;
    double values[MAX_OUTPUTS], score = sg_vector_leaf(node->shape, &node->rule, sums, values);
    double error = 0, saved = 0;
    for (size_t i = 0; i < n; i++) {
        double slope = sums[i].g + node->rule.l2 * values[i];
        for (size_t j = 0; j < n; j++)
            slope += node->shape.full || i == j ? *hessian(sums, n, i, j) * values[j] : 0;
        error += fabs(slope);
        saved -= sums[i].g * values[i];
    }
    ck_assert(error + fabs(score - saved) < 1e-9);
    return sg_vector_weight(node->shape, sums) >= node->rule.min_weight ? score : -INFINITY;
}

/* Lane k sends 3k rows left, so the first is too light. */
static void check_shape(sg_cpu_level cpu, sg_leaf_shape shape)
{
    sg_pair totals[MAX_PLANES] = {0}, lanes[MAX_PLANES * SG_LANES] = {0};
    sg_vector_node node = {shape, {.l2 = 0.5, .min_weight = 0.01, -INFINITY, INFINITY}, totals};
    double scores[SG_LANES], wanted[SG_LANES];
    for (uint64_t row = 0; row < N_ROWS; row++)
        add_row(shape, totals, (test_random){row});
    for (size_t lane = 0; lane < SG_LANES; lane++) {
        sg_pair sides[2][MAX_PLANES] = {0};
        for (uint64_t row = 0; row < N_ROWS; row++)
            add_row(shape, sides[row >= 3 * lane], (test_random){row});
        for (size_t plane = 0; plane < sg_shape_n_planes(shape); plane++)
            lanes[plane * SG_LANES + lane] = sides[0][plane];
        wanted[lane] = checked_score(&node, sides[0]) + checked_score(&node, sides[1]);
    }
    sg_score_vectors[cpu](&node, lanes, scores);
    ck_assert(wanted[0] == -INFINITY && wanted[SG_LANES / 2] > 0);
    ck_assert_mem_eq(scores, wanted, sizeof scores);
}

START_TEST(eight_splits_score_as_their_leaves_do)
{
    for (size_t n_outputs = 1; n_outputs <= MAX_OUTPUTS; n_outputs++) {
        check_shape(_i, (sg_leaf_shape){n_outputs, false});
        check_shape(_i, (sg_leaf_shape){n_outputs, true});
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, eight_splits_score_as_their_leaves_do);
}

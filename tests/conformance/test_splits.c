/* The trainer's formulas for gains and leaf values, on every candidate of every partition in splits.json.
 *
 * Where TensorFlow lets a child be empty or under weight, XGBoost's rule holds instead: such a split is not
 * allowed, and a child of just the least weight is. Its L1 penalty, which TensorFlow leaves out of vector
 * leaves, is 0 for those here. Cases without splits are about the inputs of TensorFlow's operations, which
 * have no counterpart here. */
#include "boost/kernels/vector_gain.h"
#include "tests/conformance/vectors.h"

/* The gradients, then the hessians. */
typedef const double *sums;

typedef struct {
    json_t *vector_case;
    sg_leaf_shape shape;
    size_t n_hessians;
    const int64_t *partitions, *features, *dimensions;
    const sg_tensor *gradients, *hessians;
    sg_leaf_rule rule;
} problem;

typedef struct {
    double gain, *values[2];
} outcome;

static double *zeros(const problem *in)
{
    return vector_alloc(in->shape.n_outputs + in->n_hessians, sizeof(double));
}

static sums plus(const problem *in, sums a, double factor, sums b)
{
    double *sum = zeros(in);
    for (size_t i = 0; i < in->shape.n_outputs + in->n_hessians; i++)
        sum[i] = a[i] + factor * b[i];
    return sum;
}

static sums row_at(const problem *in, size_t row)
{
    double *read = zeros(in);
    sg_tensor_read_doubles(in->gradients, row * in->shape.n_outputs, in->shape.n_outputs, read);
    sg_tensor_read_doubles(in->hessians, row * in->n_hessians, in->n_hessians, read + in->shape.n_outputs);
    return plus(in, zeros(in), 1 / (double)vector_int_at(in->vector_case, "num_minibatches"), read);
}

static double judge_scalar(const problem *in, sums left, sums total, double *const values[2])
{
    const sg_leaf_rule *rule = &in->rule;
    sg_pair whole = {total[0], total[1]};
    double g = left[0], h = left[1], score = sg_split_score(rule, false, g, h, whole, 0);
    if (rule->l1 == 0)
        vector_assert_close("the plain score", sg_split_score(rule, true, g, h, whole, 0), score);
    *values[0] = sg_leaf_value(rule, g, h);
    *values[1] = sg_leaf_value(rule, whole.g - g, whole.h - h);
    return score - sg_leaf_score(rule, whole.g, whole.h, sg_leaf_value(rule, whole.g, whole.h));
}

/* The layout of vector_gain.h, with the same sums in each lane. */
static const sg_pair *planes_of(const problem *in, sums from, size_t n_lanes)
{
    size_t n_planes = sg_shape_n_planes(in->shape), n_cells = 0;
    double *cells = vector_alloc(2 * n_planes, sizeof *cells);
    sg_pair *planes = vector_alloc(n_planes * n_lanes, sizeof *planes);
    sums hessians = from + in->shape.n_outputs;
    for (size_t k = 0; k < in->shape.n_outputs; k++) {
        cells[n_cells++] = from[k];
        cells[n_cells++] = hessians[in->shape.full ? k * in->shape.n_outputs + k : k];
    }
    for (size_t row = 0; in->shape.full && row < in->shape.n_outputs; row++)
        for (size_t column = 0; column < row; column++)
            cells[n_cells++] = hessians[row * in->shape.n_outputs + column];
    for (size_t i = 0; i < n_planes * n_lanes; i++)
        planes[i] = (sg_pair){cells[i / n_lanes * 2], cells[i / n_lanes * 2 + 1]};
    return planes;
}

static double judge_vector(const problem *in, sums left, sums total, double *const values[2])
{
    sg_vector_node node = {in->shape, in->rule, planes_of(in, total, 1)};
    double scores[SG_LANES];
    node.rule.l1 = 0;
    sg_score_vectors[sg_cpu_supported()](&node, planes_of(in, left, SG_LANES), scores);
    sg_vector_leaf(node.shape, &node.rule, planes_of(in, left, 1), values[0]);
    sg_vector_leaf(node.shape, &node.rule, planes_of(in, plus(in, total, -1, left), 1), values[1]);
    return scores[0] - sg_vector_leaf(node.shape, &node.rule, node.totals, NULL);
}

static bool is_scalar(const problem *in)
{
    return vector_is(in->vector_case, "hessian", "scalar");
}

static outcome judge(const problem *in, sums left, sums total)
{
    outcome judged = {.values = {zeros(in), zeros(in)}};
    judged.gain = (is_scalar(in) ? judge_scalar : judge_vector)(in, left, total, judged.values) -
                  vector_double(vector_member(in->vector_case, "tree_complexity"));
    return judged;
}

static bool is_expected(const problem *in, json_t *split, size_t row, bool missing_left)
{
    if (vector_is(in->vector_case, "op", "categorical"))
        return vector_int_at(split, "feature_id") == in->features[row];
    json_t *boundary =
        json_array_get(vector_member(in->vector_case, "boundaries"), (size_t)in->features[row]);
    if (vector_double(boundary) != vector_double(vector_member(split, "threshold")))
        return false;
    return vector_is(in->vector_case, "op", "dense") ||
           (vector_int_at(split, "dimension") == in->dimensions[row] &&
            vector_is(split, "default_direction", "left") == missing_left);
}

static double norm(const double *values, size_t count)
{
    double length = 0;
    for (size_t i = 0; i < count; i++)
        length = hypot(length, values[i]);
    return length;
}

/* Whether TensorFlow gives this child no value. */
static bool is_light(const problem *in, sums child)
{
    double hessian_norm = norm(child + in->shape.n_outputs, in->n_hessians);
    return fmax(norm(child, in->shape.n_outputs), hessian_norm) <= 1e-6 ||
           (is_scalar(in) ? child[1] : hessian_norm) <=
               vector_double(vector_member(in->vector_case, "min_node_weight"));
}

static void compare(const problem *in, json_t *split, bool expected, sums left, sums total)
{
    outcome got = judge(in, left, total);
    const sums children[] = {left, plus(in, total, -1, left)};
    double wanted_gain = vector_double(vector_member(split, "gain"));
    if (is_light(in, children[0]) || is_light(in, children[1])) {
        bool is_allowed = true;
        for (size_t side = 0; side < 2; side++)
            is_allowed &=
                sg_vector_weight(in->shape, planes_of(in, children[side], 1)) >= in->rule.min_weight;
        vector_assert(isfinite(got.gain) == is_allowed, "a light child gives the gain %g", got.gain);
    } else if (expected) {
        vector_assert_close("gain", got.gain, wanted_gain);
    } else {
        vector_assert(got.gain <= wanted_gain + 1e-4 * (1 + fabs(wanted_gain)), "another split gains %g",
                      got.gain);
    }
    for (size_t side = 0; expected && side < 2; side++) {
        json_t *values = vector_member(split, side ? "right" : "left");
        for (size_t k = 0; k < in->shape.n_outputs && !is_light(in, children[side]); k++)
            vector_assert_close("a leaf's value", got.values[side][k],
                                vector_double(json_array_get(values, k)));
    }
}

static sums sum_rows(const problem *in, size_t first, size_t end, int64_t dimension)
{
    sums sum = zeros(in);
    for (size_t row = first; row < end; row++)
        if (in->dimensions[row] == dimension)
            sum = plus(in, sum, 1, row_at(in, row));
    return sum;
}

static void check_partition(const problem *in, json_t *split)
{
    size_t first = 0, end, n_rows = (size_t)in->gradients->shape.dims[0], n_expected = 0;
    while (in->partitions[first] != vector_int_at(split, "partition_id"))
        first++;
    for (end = first; end < n_rows && in->partitions[end] == in->partitions[first];)
        end++;
    bool is_dense = vector_is(in->vector_case, "op", "dense"),
         is_sparse = vector_is(in->vector_case, "op", "sparse");
    sums total = is_dense ? sum_rows(in, first, end, 0) : row_at(in, first++);
    for (size_t row = first; row < end; row++) {
        sums left =
            is_dense || is_sparse ? sum_rows(in, first, row + 1, in->dimensions[row]) : row_at(in, row);
        sums missing = plus(in, total, -1, sum_rows(in, first, end, in->dimensions[row]));
        for (int missing_left = 0; missing_left <= is_sparse; missing_left++) {
            bool expected = is_expected(in, split, row, missing_left);
            compare(in, split, expected, plus(in, left, missing_left, missing), total);
            n_expected += expected;
        }
    }
    vector_assert(n_expected == 1, "%zu candidates are the expected one", n_expected);
}

static void run_case(json_t *vector_case)
{
    json_t *stats = vector_member(vector_case, "stats"),
           *splits = json_object_get(vector_member(vector_case, "expect"), "splits");
    if (!json_array_size(splits))
        return;
    problem in = {
        vector_case,
        .partitions = vector_array(vector_member(stats, "partition_ids"), SG_INT64)->data,
        .features = vector_array(vector_member(stats, "feature_ids"), SG_INT64)->data,
        .dimensions = vector_array(vector_member(stats, "dimensions"), SG_INT64)->data,
        .gradients = vector_tensor(vector_member(stats, "gradients")),
        .hessians = vector_tensor(vector_member(stats, "hessians")),
        .rule = {vector_double(vector_member(vector_case, "l1")),
                 vector_double(vector_member(vector_case, "l2")),
                 fmax(vector_double(vector_member(vector_case, "min_node_weight")), 1e-9), -INFINITY,
                 INFINITY},
    };
    in.shape = (sg_leaf_shape){sg_shape_count(&in.gradients->shape) / (size_t)in.gradients->shape.dims[0],
                               vector_is(vector_case, "hessian", "full")};
    in.n_hessians = sg_shape_count(&in.hessians->shape) / (size_t)in.hessians->shape.dims[0];
    vector_assert(!in.shape.full || in.shape.n_outputs <= SG_MAX_FULL_OUTPUTS,
                  "the trainer takes full hessians of at most %d outputs", SG_MAX_FULL_OUTPUTS);
    for (size_t i = 0; i < json_array_size(splits); i++)
        check_partition(&in, json_array_get(splits, i));
}

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "splits.json", run_case);
}

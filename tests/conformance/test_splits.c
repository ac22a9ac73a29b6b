/* The trainer's formulas for gains and leaf values, on every candidate of every partition in splits.json.
 *
 * Where TensorFlow lets a child be empty or under weight, XGBoost's rule holds instead: such a split is not
 * allowed, and a child of just the least weight is. Its L1 penalty, which TensorFlow leaves out of vector
 * leaves, is 0 for those here. Cases without splits are about the inputs of TensorFlow's operations, which
 * have no counterpart here. */
#include "boost/kernels/vector_gain.h"
#include "tests/conformance/vectors.h"

enum { MAX_WIDTH = 2, MAX_CELLS = MAX_WIDTH + MAX_WIDTH * MAX_WIDTH };

/* The gradients, then the hessians. */
typedef struct {
    double cells[MAX_CELLS];
} sums;

typedef struct {
    json_t *vector_case;
    size_t width, n_hessians;
    const int64_t *partitions, *features, *dimensions;
    const sg_tensor *gradients, *hessians;
    sg_leaf_rule rule;
} problem;

typedef struct {
    double gain, values[2][MAX_WIDTH];
} outcome;

static sums plus(sums a, double factor, sums b)
{
    for (size_t i = 0; i < MAX_CELLS; i++)
        a.cells[i] += factor * b.cells[i];
    return a;
}

static sums row_at(const problem *in, size_t row)
{
    sums read = {{0}};
    sg_tensor_read_doubles(in->gradients, row * in->width, in->width, read.cells);
    sg_tensor_read_doubles(in->hessians, row * in->n_hessians, in->n_hessians, read.cells + in->width);
    return plus((sums){{0}}, 1 / (double)vector_int_at(in->vector_case, "num_minibatches"), read);
}

static outcome judge_scalar(const problem *in, sums left, sums total)
{
    const sg_leaf_rule *rule = &in->rule;
    sg_pair whole = {total.cells[0], total.cells[1]};
    double g = left.cells[0], h = left.cells[1], score = sg_split_score(rule, false, g, h, whole, 0);
    if (rule->l1 == 0)
        vector_assert_close("the plain score", sg_split_score(rule, true, g, h, whole, 0), score);
    return (outcome){score - sg_leaf_score(rule, whole.g, whole.h, sg_leaf_value(rule, whole.g, whole.h)),
                     {{sg_leaf_value(rule, g, h)}, {sg_leaf_value(rule, whole.g - g, whole.h - h)}}};
}

/* For two outputs, a full hessian has one entry below its diagonal. */
static void to_planes(const problem *in, sums from, sg_pair *planes, size_t stride)
{
    const double *hessians = from.cells + in->width;
    bool is_full = in->n_hessians > in->width;
    for (size_t k = 0; k < in->width; k++)
        planes[k * stride] = (sg_pair){from.cells[k], hessians[is_full ? k * in->width + k : k]};
    planes[in->width * stride] = (sg_pair){is_full ? hessians[in->width] : 0};
}

static outcome judge_vector(const problem *in, sums left, sums total)
{
    sg_pair whole[MAX_WIDTH + 1], child[MAX_WIDTH + 1], lanes[(MAX_WIDTH + 1) * SG_LANES];
    sg_vector_node node = {{in->width, in->n_hessians > in->width}, in->rule, whole};
    double scores[SG_LANES];
    outcome judged;
    node.rule.l1 = 0;
    to_planes(in, total, whole, 1);
    for (size_t lane = 0; lane < SG_LANES; lane++)
        to_planes(in, left, lanes + lane, SG_LANES);
    sg_score_vectors[sg_cpu_supported()](&node, lanes, scores);
    judged.gain = scores[0] - sg_vector_leaf(node.shape, &node.rule, whole, NULL);
    for (size_t side = 0; side < 2; side++) {
        to_planes(in, side ? plus(total, -1, left) : left, child, 1);
        sg_vector_leaf(node.shape, &node.rule, child, judged.values[side]);
    }
    return judged;
}

static double trace_of(const problem *in, sums node)
{
    sg_pair planes[MAX_WIDTH + 1];
    to_planes(in, node, planes, 1);
    return sg_vector_weight((sg_leaf_shape){in->width}, planes);
}

static outcome judge(const problem *in, sums left, sums total)
{
    outcome judged = (in->width > 1 ? judge_vector : judge_scalar)(in, left, total);
    judged.gain -= vector_double(vector_member(in->vector_case, "tree_complexity"));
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

/* Whether TensorFlow gives this child no value. */
static bool is_light(const problem *in, sums child)
{
    double squares = 0;
    for (size_t i = 0; i < in->n_hessians; i++)
        squares += child.cells[in->width + i] * child.cells[in->width + i];
    return sqrt(squares) <= vector_double(vector_member(in->vector_case, "min_node_weight"));
}

static void compare(const problem *in, json_t *split, bool expected, sums left, sums total)
{
    outcome got = judge(in, left, total);
    const sums children[] = {left, plus(total, -1, left)};
    double wanted_gain = vector_double(vector_member(split, "gain"));
    if (is_light(in, children[0]) || is_light(in, children[1])) {
        bool is_allowed = true;
        for (size_t side = 0; side < 2; side++)
            is_allowed &= trace_of(in, children[side]) >= in->rule.min_weight;
        vector_assert(isfinite(got.gain) == is_allowed, "a light child gives the gain %g", got.gain);
    } else if (expected) {
        vector_assert_close("gain", got.gain, wanted_gain);
    } else {
        vector_assert(got.gain <= wanted_gain + 1e-4 * (1 + fabs(wanted_gain)), "another split gains %g",
                      got.gain);
    }
    for (size_t side = 0; expected && side < 2; side++) {
        json_t *values = vector_member(split, side ? "right" : "left");
        for (size_t k = 0; k < in->width && !is_light(in, children[side]); k++)
            vector_assert_close("a leaf's value", got.values[side][k],
                                vector_double(json_array_get(values, k)));
    }
}

static sums sum_rows(const problem *in, size_t first, size_t end, int64_t dimension)
{
    sums sum = {{0}};
    for (size_t row = first; row < end; row++)
        sum = plus(sum, in->dimensions[row] == dimension, row_at(in, row));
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
        sums missing = plus(total, -1, sum_rows(in, first, end, in->dimensions[row]));
        for (int missing_left = 0; missing_left <= is_sparse; missing_left++) {
            bool expected = is_expected(in, split, row, missing_left);
            compare(in, split, expected, plus(left, missing_left, missing), total);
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
    in.width = sg_shape_count(&in.gradients->shape) / (size_t)in.gradients->shape.dims[0];
    in.n_hessians = sg_shape_count(&in.hessians->shape) / (size_t)in.hessians->shape.dims[0];
    ck_assert_uint_le(in.width, MAX_WIDTH);
    for (size_t i = 0; i < json_array_size(splits); i++)
        check_partition(&in, json_array_get(splits, i));
}

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "splits.json", run_case);
}

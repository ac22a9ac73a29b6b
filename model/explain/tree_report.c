/* The report of `inspect` on one tree. */
#include <float.h>
#include <time.h>

#include "common/base/number.h"
#include "model/explain/report.h"

/* The double that prints as the float does: 0.1, not 0.10000000149. */
static double as_printed(float value)
{
    char text[SG_NUMBER_TEXT_SIZE];
    double printed = value;
    sg_parse_double(text, text + sg_format_float(value, text), &printed);
    return printed;
}

static json_t *leaf_report(const sg_tree *tree, size_t index)
{
    json_t *values = json_array();
    for (size_t k = 0; k < tree->n_values; k++)
        sg_json_append(&values, json_real(as_printed(tree->values[index * tree->n_values + k])));
    return json_pack("{so sf}", "values", values, "cover", as_printed(tree->nodes[index].cover));
}

/* In the terms of the input. The greatest threshold, which every number is below, stays as it is. */
static json_t *threshold_report(const sg_feature *feature, float threshold)
{
    if (fabsf(threshold) == FLT_MAX)
        return json_real(as_printed(threshold));
    if (feature->n_cuts) {
        sg_amount cut = sg_feature_boundary(feature, threshold);
        return feature->kind == SG_FEATURE_DATE ? json_real(cut.high + cut.low) : sg_amount_report(cut);
    }
    bool as_stored = feature->kind == SG_FEATURE_DATE || feature->offset != 0;
    return json_real(as_stored ? threshold + feature->offset : as_printed(threshold));
}

static json_t *categories_report(const sg_feature *feature, const sg_tree *tree, const sg_tree_node *node)
{
    json_t *list = json_array();
    for (size_t i = node->first_code; i < node->first_code + node->n_codes; i++)
        sg_json_append(&list, json_string(feature->categories[tree->codes[i]]));
    for (size_t code = 0; !node->by_category && code < feature->n_categories && (float)code < node->threshold;
         code++)
        sg_json_append(&list, json_string(feature->categories[code]));
    return list;
}

static json_t *split_report(const sg_schema *schema, const sg_tree *tree, const sg_tree_node *node)
{
    const sg_feature *feature = &schema->features[node->feature];
    json_int_t yes = node->left;
    bool is_set = sg_feature_has_categories(feature);
    return json_pack("{ss ss so sI sI sI sf sf}", "feature", feature->name, "kind",
                     sg_feature_kind_name(feature->kind), is_set ? "in" : "below",
                     is_set ? categories_report(feature, tree, node)
                            : threshold_report(feature, node->threshold),
                     "yes", yes, "no", yes + 1, "missing", yes + !node->missing_left, "gain",
                     as_printed(node->gain), "cover", as_printed(node->cover));
}

json_t *sg_tree_report(const sg_model *model, size_t index)
{
    const sg_tree *tree = &model->forest.trees[index];
    json_t *nodes = json_array();
    for (size_t i = 0; i < tree->n_nodes; i++)
        sg_json_append(&nodes, tree->nodes[i].left ? split_report(model->schema, tree, &tree->nodes[i])
                                                   : leaf_report(tree, i));
    return json_pack("{sI so so}", "tree", (json_int_t)index, "outputs",
                     sg_output_names(model, tree->first_output, tree->n_values), "nodes", nodes);
}

static double number_of(json_t *node, const char *key)
{
    return json_number_value(json_object_get(node, key));
}

/* False if the time is past the years that dates have. */
static bool put_time(double seconds, sg_buf *out)
{
    if (!(seconds > -6e10 && seconds < 2.5e11))
        return false;
    long long microseconds = llround(seconds * 1e6), fraction = (microseconds % 1000000 + 1000000) % 1000000;
    time_t whole = (time_t)((microseconds - fraction) / 1000000);
    struct tm parts;
    char text[32];
    sg_buf_put(out, text, strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&whole, &parts)));
    if (fraction)
        sg_buf_printf(out, ".%06lld", fraction);
    sg_buf_printf(out, "Z");
    return true;
}

static void put_test(json_t *node, sg_buf *out)
{
    json_t *below = json_object_get(node, "below");
    sg_put_report_value(json_object_get(node, "feature"), SIZE_MAX, out);
    if (!below) {
        sg_buf_printf(out, " in {");
        sg_put_report_value(json_object_get(node, "in"), SIZE_MAX, out);
        sg_buf_printf(out, "}");
    } else if (json_number_value(below) == as_printed(FLT_MAX)) {
        sg_buf_printf(out, " has a value");
    } else {
        bool is_date = strcmp(sg_json_text(node, "kind"), "date") == 0;
        sg_buf_printf(out, " < ");
        if (!is_date || !put_time(json_number_value(below), out))
            sg_put_report_value(below, SIZE_MAX, out);
    }
}

static void put_node(json_t *nodes, size_t index, int depth, sg_buf *out)
{
    json_t *node = json_array_get(nodes, index), *values = json_object_get(node, "values");
    if (values) {
        sg_put_report_value(values, SIZE_MAX, out);
        sg_buf_printf(out, "  (cover %g)\n", number_of(node, "cover"));
        return;
    }
    put_test(node, out);
    sg_buf_printf(out, "  (gain %g, cover %g)\n", number_of(node, "gain"), number_of(node, "cover"));
    static const char *const branches[] = {"yes", "no"};
    for (size_t i = 0; i < SG_COUNT(branches); i++) {
        double child = number_of(node, branches[i]);
        sg_buf_printf(out, "%*s%s%s: ", 2 * depth + 2, "", branches[i],
                      child == number_of(node, "missing") ? " or missing" : "");
        put_node(nodes, (size_t)child, depth + 1, out);
    }
}

void sg_tree_report_text(json_t *report, sg_buf *out)
{
    sg_buf_printf(out, "tree %.0f adds to ", number_of(report, "tree"));
    sg_put_report_value(json_object_get(report, "outputs"), SIZE_MAX, out);
    sg_buf_printf(out, "\n");
    put_node(json_object_get(report, "nodes"), 0, 0, out);
}

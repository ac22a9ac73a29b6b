/* The fields' numbers are those of onnx.proto. */
#include "model/export/onnx/graph.h"

#include <string.h>

enum { IR_VERSION = 8, OPSET = 15, ML_OPSET = 3 };
#define ML_DOMAIN "ai.onnx.ml"

enum { VARINT = 0, SIZED = 2, FIXED32 = 5 };
enum {
    MODEL_IR = 1,
    MODEL_PRODUCER,
    MODEL_PRODUCER_VERSION,
    MODEL_GRAPH = 7,
    MODEL_OPSET,
    MODEL_PROPERTY = 14
};
enum { GRAPH_NODE = 1, GRAPH_NAME, GRAPH_CONSTANT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_OP = 4, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum { TENSOR_SIZE = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_BYTES };
enum { ATTRIBUTE_NAME = 1, A_FLOAT, AN_INT, A_TENSOR = 5, FLOATS = 7, INTS, STRINGS, ATTRIBUTE_TYPE = 20 };
enum { FIRST = 1, SECOND }; /* Of the messages that have only two. */

static void put_uint(sg_buf *out, unsigned field, uint64_t value)
{
    sg_buf_uint(out, field << 3 | VARINT);
    sg_buf_uint(out, value);
}

static void put_bytes(sg_buf *out, unsigned field, sg_bytes bytes)
{
    sg_buf_uint(out, field << 3 | SIZED);
    sg_buf_sized(out, bytes);
}

static void put_text(sg_buf *out, unsigned field, const char *text)
{
    put_bytes(out, field, sg_bytes_of_text(text));
}

/* Releases the message. */
static void put_message(sg_buf *out, unsigned field, sg_buf *message)
{
    put_bytes(out, field, sg_buf_bytes(message));
    out->failed |= message->failed;
    sg_buf_release(message);
}

static void put_fields(sg_buf *out, sg_buf *fields)
{
    sg_buf_put(out, fields->data, fields->size);
    out->failed |= fields->failed;
    sg_buf_release(fields);
}

void sg_onnx_graph_release(sg_onnx_graph *graph)
{
    sg_buf_release(&graph->fields);
    sg_pool_release(&graph->pool);
}

static bool is_column(const sg_schema *schema, const char *name)
{
    for (size_t f = 0; f < schema->n_features; f++)
        if (strcmp(schema->features[f].name, name) == 0)
            return true;
    return schema->offset_column && strcmp(schema->offset_column, name) == 0;
}

static const char *keep_name(sg_onnx_graph *graph, sg_buf *name)
{
    const char *kept = name->failed ? NULL : sg_pool_text(&graph->pool, (const char *)name->data);
    graph->fields.failed |= !kept;
    sg_buf_release(name);
    return kept ? kept : "";
}

const char *sg_onnx_free_name(sg_onnx_graph *graph, const char *name)
{
    sg_buf text = {0};
    sg_buf_printf(&text, "%s", name);
    while (!text.failed && is_column(graph->schema, (const char *)text.data))
        sg_buf_printf(&text, "_");
    return keep_name(graph, &text);
}

/* A search for each would take the square of the columns, so these have a prefix that no column starts with.
 */
static const char *next_name(sg_onnx_graph *graph)
{
    const sg_schema *schema = graph->schema;
    for (size_t f = 0; !graph->n_names && f <= schema->n_features; f++) {
        const char *name = f < schema->n_features ? schema->features[f].name : schema->offset_column;
        graph->n_marks = SG_MAX(graph->n_marks, 1 + (name ? strspn(name, "/") : 0));
    }
    sg_buf name = {0};
    for (size_t i = 0; i < graph->n_marks; i++)
        sg_buf_put(&name, "/", 1);
    sg_buf_printf(&name, "%zu", graph->n_names++);
    return keep_name(graph, &name);
}

static void put_value(sg_onnx_graph *graph, unsigned field, const char *name, sg_onnx_type type, size_t width)
{
    sg_buf rows = {0}, columns = {0}, shape = {0}, tensor = {0}, kind = {0}, value = {0};
    put_text(&rows, SECOND, "n");
    put_uint(&columns, FIRST, width);
    put_message(&shape, FIRST, &rows);
    put_message(&shape, FIRST, &columns);
    put_uint(&tensor, FIRST, type);
    put_message(&tensor, SECOND, &shape);
    put_message(&kind, FIRST, &tensor);
    put_text(&value, FIRST, name);
    put_message(&value, SECOND, &kind);
    put_message(&graph->fields, field, &value);
}

void sg_onnx_input(sg_onnx_graph *graph, const char *name, sg_onnx_type type)
{
    put_value(graph, GRAPH_INPUT, name, type, 1);
}

static void put_node(sg_onnx_graph *graph, const char *op, const char *const *inputs, const char *output,
                     sg_buf *attributes)
{
    sg_buf node = {0};
    while (*inputs)
        put_text(&node, NODE_INPUT, *inputs++);
    put_text(&node, NODE_OUTPUT, output);
    if (strcmp(op, "TopK") == 0) /* It also gives the values' places. */
        put_text(&node, NODE_OUTPUT, next_name(graph));
    put_text(&node, NODE_OP, op);
    if (attributes)
        put_fields(&node, attributes);
    if (strcmp(op, "LabelEncoder") == 0 || strcmp(op, "TreeEnsembleRegressor") == 0)
        put_text(&node, NODE_DOMAIN, ML_DOMAIN);
    put_message(&graph->fields, GRAPH_NODE, &node);
}

const char *sg_onnx_node(sg_onnx_graph *graph, const char *op, const char *const *inputs, sg_buf *attributes)
{
    const char *output = next_name(graph);
    put_node(graph, op, inputs, output, attributes);
    return output;
}

void sg_onnx_output(sg_onnx_graph *graph, const char *name, const char *value, size_t width)
{
    name = sg_onnx_free_name(graph, name);
    put_node(graph, "Identity", (const char *const[]){value, NULL}, name, NULL);
    put_value(graph, GRAPH_OUTPUT, name, SG_ONNX_DOUBLE, width);
}

static sg_buf tensor_of(sg_onnx_type type, const void *values, size_t count)
{
    sg_buf tensor = {0};
    put_uint(&tensor, TENSOR_SIZE, count);
    put_uint(&tensor, TENSOR_TYPE, type);
    put_bytes(&tensor, TENSOR_BYTES, (sg_bytes){values, count * (type == SG_ONNX_FLOAT ? 4 : 8)});
    return tensor;
}

const char *sg_onnx_constant(sg_onnx_graph *graph, sg_onnx_type type, const void *values, size_t count)
{
    const char *name = next_name(graph);
    sg_buf tensor = tensor_of(type, values, count);
    put_text(&tensor, TENSOR_NAME, name);
    put_message(&graph->fields, GRAPH_CONSTANT, &tensor);
    return name;
}

/* Each kind's number in AttributeType is one below its field's. */
static sg_buf *put_attribute(sg_buf *attributes, const char *name, unsigned field, sg_buf *fields)
{
    put_text(fields, ATTRIBUTE_NAME, name);
    put_uint(fields, ATTRIBUTE_TYPE, field - 1);
    put_message(attributes, NODE_ATTRIBUTE, fields);
    return attributes;
}

static sg_buf *put_sized_attribute(sg_buf *attributes, const char *name, unsigned field, sg_buf *value)
{
    sg_buf fields = {0};
    put_message(&fields, field, value);
    return put_attribute(attributes, name, field, &fields);
}

sg_buf *sg_onnx_int(sg_buf *attributes, const char *name, uint64_t value)
{
    sg_buf fields = {0};
    put_uint(&fields, AN_INT, value);
    return put_attribute(attributes, name, AN_INT, &fields);
}

sg_buf *sg_onnx_float(sg_buf *attributes, const char *name, float value)
{
    sg_buf fields = {0};
    sg_buf_uint(&fields, A_FLOAT << 3 | FIXED32);
    sg_buf_put(&fields, &value, sizeof value);
    return put_attribute(attributes, name, A_FLOAT, &fields);
}

sg_buf *sg_onnx_ints(sg_buf *attributes, const char *name, sg_buf *varints)
{
    return put_sized_attribute(attributes, name, INTS, varints);
}

sg_buf *sg_onnx_floats(sg_buf *attributes, const char *name, sg_buf *floats)
{
    return put_sized_attribute(attributes, name, FLOATS, floats);
}

sg_buf *sg_onnx_doubles(sg_buf *attributes, const char *name, sg_buf *doubles)
{
    sg_buf tensor = tensor_of(SG_ONNX_DOUBLE, doubles->data, doubles->size / sizeof(double));
    tensor.failed |= doubles->failed;
    sg_buf_release(doubles);
    return put_sized_attribute(attributes, name, A_TENSOR, &tensor);
}

sg_buf *sg_onnx_strings(sg_buf *attributes, const char *name, sg_buf *strings)
{
    return put_attribute(attributes, name, STRINGS, strings);
}

void sg_onnx_add_string(sg_buf *strings, const char *text)
{
    put_text(strings, STRINGS, text);
}

static void put_opset(sg_buf *out, const char *domain, uint64_t version)
{
    sg_buf opset = {0};
    put_text(&opset, FIRST, domain);
    put_uint(&opset, SECOND, version);
    put_message(out, MODEL_OPSET, &opset);
}

sg_status sg_onnx_write(sg_onnx_graph *graph, json_t *properties, sg_buf *out, sg_error *err)
{
    put_uint(out, MODEL_IR, IR_VERSION);
    put_text(out, MODEL_PRODUCER, "statgrove");
    put_text(out, MODEL_PRODUCER_VERSION, SG_VERSION);
    put_text(&graph->fields, GRAPH_NAME, "statgrove");
    put_message(out, MODEL_GRAPH, &graph->fields);
    put_opset(out, "", OPSET);
    put_opset(out, ML_DOMAIN, ML_OPSET);
    const char *key;
    json_t *value;
    json_object_foreach (properties, key, value) {
        sg_buf property = {0};
        put_text(&property, FIRST, key);
        put_text(&property, SECOND, json_string_value(value));
        put_message(out, MODEL_PROPERTY, &property);
    }
    if (out->size > INT32_MAX)
        return sg_fail(err, SG_ELIMIT,
                       "the file would pass ONNX's limit of 2 GB; train fewer or smaller trees");
    return sg_buf_status(out, err);
}

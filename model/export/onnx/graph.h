/* Writes the messages of onnx.proto that a model needs. Its arrays have any length, and a message is its
 * fields end to end, so each is appended to a buffer. A buffer remembers a lack of memory, and passes it on
 * to the message that it is put in. */
#ifndef SG_MODEL_EXPORT_ONNX_GRAPH_H
#define SG_MODEL_EXPORT_ONNX_GRAPH_H

#include "model/model.h"

typedef enum { SG_ONNX_FLOAT = 1, SG_ONNX_INT64 = 7, SG_ONNX_STRING = 8, SG_ONNX_DOUBLE = 11 } sg_onnx_type;

/* Starts with its schema, and the rest zero. */
typedef struct {
    const sg_schema *schema;
    sg_buf fields;           /* Of the GraphProto. */
    size_t n_names, n_marks; /* Values are named by so many slashes and a number. */
    sg_pool pool;
} sg_onnx_graph;

void sg_onnx_graph_release(sg_onnx_graph *graph);
/* The name, with underscores added while a column has it. */
const char *sg_onnx_free_name(sg_onnx_graph *graph, const char *name);
/* Of shape [n, width]. */
void sg_onnx_input(sg_onnx_graph *graph, const char *name, sg_onnx_type type);
void sg_onnx_output(sg_onnx_graph *graph, const char *name, const char *value, size_t width);
/* These return the name of the value that they make. */
const char *sg_onnx_constant(sg_onnx_graph *graph, sg_onnx_type type, const void *values, size_t count);
/* `inputs` ends with NULL. `attributes` may be NULL, and is released. */
const char *sg_onnx_node(sg_onnx_graph *graph, const char *op, const char *const *inputs, sg_buf *attributes);
#define SG_ONNX_NODE(graph, op, attributes, ...)                                                             \
    sg_onnx_node(graph, op, (const char *const[]){__VA_ARGS__, NULL}, attributes)

/* Each appends an attribute, and returns `attributes`. Lists are released. */
sg_buf *sg_onnx_int(sg_buf *attributes, const char *name, uint64_t value);
sg_buf *sg_onnx_float(sg_buf *attributes, const char *name, float value);
sg_buf *sg_onnx_ints(sg_buf *attributes, const char *name, sg_buf *varints);
sg_buf *sg_onnx_floats(sg_buf *attributes, const char *name, sg_buf *floats);
sg_buf *sg_onnx_doubles(sg_buf *attributes, const char *name, sg_buf *doubles);
sg_buf *sg_onnx_strings(sg_buf *attributes, const char *name, sg_buf *strings);
void sg_onnx_add_string(sg_buf *strings, const char *text);

/* Appends a ModelProto. `properties` is an object of texts. */
SG_NODISCARD sg_status sg_onnx_write(sg_onnx_graph *graph, json_t *properties, sg_buf *out, sg_error *err);

/* The sums of the leaves, as float32. `places` has each used feature's column in `matrix`. */
SG_NODISCARD sg_status sg_onnx_trees(sg_onnx_graph *graph, const sg_model *model, const char *matrix,
                                     const uint32_t *places, const char **out, sg_error *err);

/* What the trees get for a category. ONNX Runtime folds tests for small positive numbers into bit masks, and
 * to do so walks every path through a tree, of which sets make billions. */
static inline float sg_onnx_category_value(const sg_feature *feature, size_t code)
{
    return sg_feature_splits_by_set(feature) ? -1 - (float)code : (float)code;
}

#endif

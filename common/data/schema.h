/* What the columns mean. Decided once over all shards, and stored in the model. */
#ifndef SG_DATA_SCHEMA_H
#define SG_DATA_SCHEMA_H

#include <jansson.h>

#include "common/base/bytes.h"
#include "common/base/memory.h"
#include "common/data/limits.h"

typedef enum { SG_FEATURE_NUMBER, SG_FEATURE_DATE, SG_FEATURE_CATEGORY } sg_feature_kind;

typedef struct {
    const char *name;
    sg_feature_kind kind;
    double offset; /* Subtracted before a number or date is rounded to float32. */
    size_t n_categories;
    const char **categories;     /* By falling count, then by bytes. */
    struct sg_dictionary *codes; /* The categories again, for look-ups. */
} sg_feature;

typedef struct {
    size_t n_features;
    sg_feature *features;
    const char *label, *weight; /* Column names; weight may be NULL. */
    size_t n_classes;           /* 0 for a numeric label. */
    const char **classes;       /* Ordered by value. */
    float absent_value;         /* What a sparse row leaves out: 0 or NaN. */
    sg_pool pool;
    const char *query; /* A column name, or NULL. */
    bool named;        /* If not, the features are called f0, f1, ... and are matched by position. */
    bool has_index_base;
    unsigned index_base; /* The LibSVM index of feature 0. */
    struct sg_dictionary *class_codes;
    size_t n_labels;           /* Several are all numeric. */
    const char **labels;       /* `label` is the first. */
    const char *offset_column; /* Or NULL. */
} sg_schema;

/* Features f0, f1, ..., all numbers, and a numeric label. */
SG_NODISCARD sg_status sg_schema_new(size_t n_features, sg_schema **out, sg_error *err);
/* Builds the look-ups, once the categories and classes are filled in. Refuses repeats. */
SG_NODISCARD sg_status sg_schema_index(sg_schema *schema, sg_error *err);
const char *sg_feature_kind_name(sg_feature_kind kind);

/* Depends on nothing but the schema: no path, and no trace of how the rows were split or ordered. */
json_t *sg_schema_to_json(const sg_schema *schema);
/* Checks everything that it reads. */
SG_NODISCARD sg_status sg_schema_from_json(json_t *json, sg_schema **out, sg_error *err);
void sg_schema_free(sg_schema *schema);

#endif

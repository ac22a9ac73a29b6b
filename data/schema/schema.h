/* What the columns mean. Decided once over all shards, and stored in the model. */
#ifndef SG_DATA_SCHEMA_SCHEMA_H
#define SG_DATA_SCHEMA_SCHEMA_H

#include <jansson.h>
#include <math.h>

#include "common/base/bytes.h"
#include "common/base/memory.h"
#include "data/limits.h"
#include "data/options.h"
#include "data/text/wide_numbers.h"

typedef enum {
    SG_FEATURE_NUMBER,
    SG_FEATURE_DATE,
    SG_FEATURE_CATEGORY,
    SG_FEATURE_ORDERED, /* It has categories, whose codes the trees treat as numbers. */
    SG_N_FEATURE_KINDS
} sg_feature_kind;

typedef struct {
    const char *name;
    sg_feature_kind kind;
    bool unused;   /* By the trees of a finished model, which therefore need not read it. */
    bool by_label; /* A category feature that --label-means has ordered. The trees treat its codes as numbers.
                    */
    /* A number or a date is stored as a float32. Where that would merge values that the trees must tell
     * apart, it is stored as its rank among the cuts. Format 1 subtracted an offset instead. */
    uint32_t n_cuts, zero_rank;
    const sg_amount *cuts; /* Rising. */
    double offset;
    size_t n_categories;
    const char **categories; /* By falling count, then by bytes; or in their own order. */
    struct sg_codes *codes;  /* The categories again, for look-ups. */
    double rare_share;       /* Of the training rows, those whose category was too rare to keep. */
} sg_feature;

static inline bool sg_feature_has_categories(const sg_feature *feature)
{
    return feature->kind >= SG_FEATURE_CATEGORY;
}

static inline bool sg_feature_splits_by_set(const sg_feature *feature)
{
    return feature->kind == SG_FEATURE_CATEGORY && !feature->by_label;
}

/* How fully the regularization of splits by category applies to a feature of so many levels: from 0 to 1. */
static inline double sg_strictness_of_levels(size_t n_levels)
{
    return fmin(1, (double)n_levels / 100);
}

/* Whether a number or a date is stored as anything but itself. */
static inline bool sg_feature_is_recoded(const sg_feature *feature)
{
    return feature->n_cuts || feature->offset != 0;
}

/* The number of cuts at or below the value. */
uint32_t sg_feature_rank(const sg_feature *feature, sg_amount value);

/* Ranks are counted from that of 0, so that sparse data stays sparse. */
static inline float sg_feature_store(const sg_feature *feature, sg_amount value)
{
    if (!feature->n_cuts || isnan(value.high))
        return (float)(value.high - feature->offset);
    return (float)sg_feature_rank(feature, value) - (float)feature->zero_rank;
}

/* The least value that is stored as the threshold or more. It may be infinite. */
sg_amount sg_feature_boundary(const sg_feature *feature, float threshold);

/* Whether the training rows left out their zeros. An export needs to know. */
typedef enum { SG_NOT_SPARSE, SG_SPARSE, SG_SPARSE_WITH_NAN } sg_sparseness;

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
    struct sg_codes *class_codes;
    size_t n_labels;           /* Several are all numeric. */
    const char **labels;       /* `label` is the first. */
    const char *offset_column; /* Or NULL. Like weight and query, it is empty if an array gave them. */
    const char *class_type; /* What the classes were before they became text; NULL if their text shows it. */
    /* What training was told, or worked out, about how values and files are written. See
     * remembered_options.c. */
    sg_data_options reading;
    sg_sparseness sparse;
} sg_schema;

/* Features f0, f1, ..., all numbers, and a numeric label. */
SG_NODISCARD sg_status sg_schema_new(size_t n_features, sg_schema **out, sg_error *err);
/* Builds the look-ups, once the categories and classes are filled in. Refuses repeats. */
SG_NODISCARD sg_status sg_schema_index(sg_schema *schema, sg_error *err);
const char *sg_feature_kind_name(sg_feature_kind kind);
SG_NODISCARD sg_status sg_schema_copy(const sg_schema *schema, sg_schema **out, sg_error *err);
/* Gives each feature the cuts, the offset and the categories that it has in a schema of as many. */
SG_NODISCARD sg_status sg_schema_copy_features(sg_schema *to, const sg_schema *from, sg_error *err);
/* Copies the cuts, which must rise, and drops the feature's offset. */
SG_NODISCARD sg_status sg_schema_set_cuts(sg_schema *schema, size_t feature, const sg_amount *cuts,
                                          size_t n_cuts, sg_error *err);
/* Adds to schema->reading those of the options that hold for later data too. */
SG_NODISCARD sg_status sg_schema_add_reading(sg_schema *schema, const sg_data_options *options,
                                             sg_error *err);
json_t *sg_schema_reading_to_json(const sg_schema *schema); /* The options that are set. */

/* Depends on nothing but the schema: no path, and no trace of how the rows were split or ordered. */
json_t *sg_schema_to_json(const sg_schema *schema);
/* Checks everything that it reads. */
SG_NODISCARD sg_status sg_schema_from_json(json_t *json, sg_schema **out, sg_error *err);
void sg_schema_free(sg_schema *schema);

#endif

/* What each column of one source is for: by the options while there is no schema, then by the schema. */
#ifndef SG_DATA_ROWS_COLUMN_ROLES_H
#define SG_DATA_ROWS_COLUMN_ROLES_H

#include "data/io/source.h"
#include "data/schema/distinct_values.h"
#include "data/schema/schema.h"

typedef enum {
    SG_ROLE_NONE,
    SG_ROLE_LABEL,
    SG_ROLE_WEIGHT,
    SG_ROLE_QUERY,
    SG_ROLE_OFFSET,
    SG_ROLE_FEATURE
} sg_column_role;

enum { SG_NO_COLUMN = -SG_N_SIDES - 1, SG_VIEWED = -1 };

/* How to read and store one column. */
typedef struct {
    sg_column_role role;
    bool categorical; /* Every cell is a word. */
    bool strict;      /* Every cell is a number, or with `date` a date; anything else is refused. */
    bool date;
    bool taken;              /* It is not a feature, though it may have no role. */
    uint32_t feature;        /* Or which label it is. */
    int32_t stored;          /* Its place in a stored row, or SG_VIEWED. */
    uint32_t carried;        /* Its place among the carried columns plus one, or 0. */
    bool typed;              /* Its text comes from a format that has other ways to write numbers and gaps. */
    bool sampled;            /* Its values go to the rows' `distinct`. */
    const sg_feature *known; /* The schema's feature, or NULL. */
    const struct sg_codes *codes; /* Under a schema, for words. */
} sg_column_rule;

/* Whether a number needs only be rounded to float32 and stored. */
static inline bool sg_rule_is_plain(const sg_column_rule *rule)
{
    return rule->role == SG_ROLE_FEATURE && !rule->categorical && !rule->date && !rule->sampled &&
           !(rule->known && sg_feature_is_recoded(rule->known));
}

/* The rules for all of one source's columns. */
typedef struct {
    const sg_source *source;
    const sg_schema *schema;
    /* By column, from -SG_N_SIDES. A sparse source has no columns, so there the rules are for its special
     * features: those with categories or an offset. */
    sg_column_rule *rules;
    size_t n_rules;
    uint32_t *rule_of_feature;              /* Sparse: the rule plus one, or 0; NULL if none is special. */
    ptrdiff_t label, weight, query, offset; /* Columns, or SG_NO_COLUMN. `label` is the first of n_labels. */
    size_t n_labels;
    size_t n_features, n_stored, n_carried;
    size_t n_lacking;    /* Features that a keyed source never names. */
    size_t n_unread;     /* Features that no tree uses, and that have no column therefore. */
    uint32_t index_base; /* 0 until there is a schema. */
    bool has_cuts;       /* Sparse: some feature has. */
    bool verbatim; /* Carried cells are to be parsed, so they keep every digit and need not be valid text. */
    sg_notation notation;
    sg_pool pool;
} sg_binding;

/* `schema` and `carry` may be NULL. Release the binding whatever this returns. */
SG_NODISCARD sg_status sg_bind(sg_binding *binding, const sg_source *source, const sg_schema *schema,
                               bool labels, const sg_text_list *carry, sg_error *err);

/* For a profile: the guide says which columns are features and which hold categories, and how values are
 * written. It must outlive the binding, whose own schema is NULL. */
SG_NODISCARD sg_status sg_bind_by_guide(sg_binding *binding, const sg_source *source, const sg_schema *guide,
                                        sg_error *err);
/* Wants only the features that `distinct` asks about, as the numbers that they are. */
SG_NODISCARD sg_status sg_bind_for_samples(sg_binding *binding, const sg_source *source,
                                           const sg_schema *schema, const sg_distinct *distinct,
                                           sg_error *err);
/* The column that an item of --ordered names, and in *levels the rest of the item. */
sg_string sg_ordered_column(const char *item, sg_string *levels);

void sg_binding_release(sg_binding *binding);

/* The rest finds where queries start, so that no shard and no run of a scan cuts one. Rows that cannot be
 * read count as no query; loading them will say what is wrong. This binds the query ids alone: *by_query is
 * `binding`, or NULL if there are no queries. Release it in any case. */
SG_NODISCARD sg_status sg_bind_queries(sg_binding *binding, const sg_source *source, const sg_schema *schema,
                                       const sg_binding **by_query, sg_error *err);
/* The offset at which the last query in the records starts. */
size_t sg_last_query_start(const sg_binding *by_query, sg_string records, uint64_t first_row);
/* For a table in memory: the first row, from `row` on, that starts a query; else the number of rows. */
size_t sg_next_query_start(const sg_binding *by_query, size_t row);

#endif

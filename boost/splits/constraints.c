/* Parses --monotone, --interaction and --leave-out, and draws the features that a tree or node may use. */
#include "boost/splits/constraints.h"

#include <string.h>

#include "common/base/hash.h"

static sg_status find_feature(const sg_schema *schema, const char *option, const char *name, size_t length,
                              size_t *feature, sg_error *err)
{
    for (*feature = 0; *feature < schema->n_features; ++*feature) {
        const char *known = schema->features[*feature].name;
        if (strncmp(known, name, length) == 0 && !known[length])
            return SG_OK;
    }
    return sg_fail(err, SG_EUSAGE, "--%s: there is no feature '%.*s'%s", option, (int)length, name,
                   schema->named ? "" : "; those without names are f0, f1, ...");
}

static sg_status read_slope(sg_constraints *constraints, const sg_schema *schema, const char *text,
                            sg_error *err)
{
    const char *equals = strrchr(text, '='), *value = equals ? equals + 1 + (equals[1] == '+') : "";
    int slope = strcmp(value, "1") == 0 ? 1 : strcmp(value, "-1") == 0 ? -1 : 0;
    if (!slope && strcmp(value, "0") != 0)
        return sg_fail(err, SG_EUSAGE, "--monotone takes COLUMN=+1 or COLUMN=-1, not '%s'", text);
    size_t feature;
    SG_TRY(find_feature(schema, "monotone", text, (size_t)(equals - text), &feature, err));
    if (slope && schema->features[feature].kind == SG_FEATURE_CATEGORY)
        return sg_fail(err, SG_EUSAGE,
                       "--monotone: '%s' holds categories, which have no order; give them one with --ordered",
                       schema->features[feature].name);
    constraints->slopes[feature] = (int8_t)slope;
    return SG_OK;
}

static sg_status read_group(bool *members, const sg_schema *schema, const char *option, const char *text,
                            sg_error *err)
{
    for (size_t length, feature; *text; text += length + (text[length] == ',')) {
        length = strcspn(text, ",");
        SG_TRY(find_feature(schema, option, text, length, &feature, err));
        members[feature] = true;
    }
    return SG_OK;
}

sg_status sg_mark_left_out(const sg_params *params, const sg_schema *schema, bool *marks, sg_error *err)
{
    for (size_t i = 0; i < params->leave_out.count; i++)
        SG_TRY(read_group(marks, schema, "leave-out", params->leave_out.items[i], err));
    return SG_OK;
}

sg_status sg_constraints_init(sg_constraints *constraints, const sg_params *params, const sg_schema *schema,
                              const sg_feature_bins *bins, sg_pool *pool, sg_error *err)
{
    size_t n = schema->n_features;
    *constraints = (sg_constraints){params, n, .n_groups = params->interaction.count};
    if (params->monotone.count)
        SG_POOL_NEW(pool, constraints->slopes, n);
    SG_POOL_NEW(pool, constraints->groups, constraints->n_groups * n);
    SG_POOL_NEW(pool, constraints->usable, n);
    SG_POOL_NEW(pool, constraints->in_tree, n);
    SG_POOL_NEW(pool, constraints->candidates, n);
    SG_POOL_NEW(pool, constraints->is_in_tree, n);
    bool *is_left_out = sg_pool_alloc(pool, n, sizeof *is_left_out);
    if (pool->failed)
        return sg_fail_memory(err);
    for (size_t i = 0; i < params->monotone.count; i++)
        SG_TRY(read_slope(constraints, schema, params->monotone.items[i], err));
    for (size_t g = 0; g < constraints->n_groups; g++)
        SG_TRY(read_group(constraints->groups + g * n, schema, "interaction", params->interaction.items[g],
                          err));
    SG_TRY(sg_mark_left_out(params, schema, is_left_out, err));
    for (uint32_t f = 0; bins && f < n; f++)
        if (bins[f].n_uncommon && !is_left_out[f])
            constraints->usable[constraints->n_usable++] = f;
    return SG_OK;
}

bool sg_constraints_restrict(const sg_constraints *constraints)
{
    const sg_params *params = constraints->params;
    return constraints->n_groups || params->colsample_tree < 1 || params->colsample_node < 1 ||
           params->leave_out.count;
}

/* Moves a random share of the features, one at least, to the front and returns their number. */
static size_t sample(uint32_t *features, size_t n, double share, uint64_t key)
{
    size_t n_kept = SG_MIN(n, SG_MAX((size_t)(share * (double)n), 1));
    for (size_t i = 0; i < n_kept && n_kept < n; i++) {
        size_t other = i + sg_draw(key, i) % (n - i);
        uint32_t kept = features[other];
        features[other] = features[i];
        features[i] = kept;
    }
    return n_kept;
}

void sg_constraints_start_tree(sg_constraints *constraints, uint64_t tree_key)
{
    memcpy(constraints->in_tree, constraints->usable, constraints->n_usable * sizeof *constraints->usable);
    constraints->n_in_tree =
        sample(constraints->in_tree, constraints->n_usable, constraints->params->colsample_tree, tree_key);
    memset(constraints->is_in_tree, false, constraints->n_features);
    for (size_t i = 0; i < constraints->n_in_tree; i++)
        constraints->is_in_tree[constraints->in_tree[i]] = true;
}

/* The path's own features, and those of each group that has them all. */
static void mark_companions(const sg_constraints *constraints, const uint32_t *path, size_t depth,
                            bool *marks)
{
    size_t n = constraints->n_features;
    memset(marks, !constraints->n_groups || !depth, n);
    for (size_t i = 0; i < depth; i++)
        marks[path[i]] = true;
    for (const bool *group = constraints->groups; group < constraints->groups + constraints->n_groups * n;
         group += n) {
        bool has_path = true;
        for (size_t i = 0; i < depth; i++)
            has_path &= group[path[i]];
        for (size_t f = 0; has_path && f < n; f++)
            marks[f] |= group[f];
    }
}

void sg_constraints_allow(sg_constraints *constraints, uint64_t node_key, const uint32_t *path, size_t depth,
                          bool *allowed)
{
    mark_companions(constraints, path, depth, allowed);
    size_t n = 0;
    for (size_t i = 0; i < constraints->n_in_tree; i++)
        if (allowed[constraints->in_tree[i]])
            constraints->candidates[n++] = constraints->in_tree[i];
    n = sample(constraints->candidates, n, constraints->params->colsample_node, node_key);
    memset(allowed, false, constraints->n_features);
    for (size_t i = 0; i < n; i++)
        allowed[constraints->candidates[i]] = true;
}

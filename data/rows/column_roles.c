/* Gives each column its role, from the options or from a schema. */
#include "data/rows/column_roles.h"

#include "data/io/format_interface.h"

enum { MAX_LISTED = 8 };

static const char *name_of(const sg_source *source)
{
    return source->name ? source->name : "the table";
}

/* A column, SG_NAME_ABSENT or SG_NAME_REPEATED. */
static ptrdiff_t find_column(const sg_binding *binding, sg_string name, bool by_position)
{
    ptrdiff_t column = sg_names_find(&binding->source->names, name);
    size_t position;
    if (column == SG_NAME_ABSENT && by_position && !binding->source->format->sparse &&
        sg_text_to_index(sg_trim(name), &position) && position < binding->n_rules)
        return (ptrdiff_t)position;
    return column;
}

static sg_status fail_unknown(const sg_binding *binding, const char *option, sg_string name, sg_error *err)
{
    const sg_source *source = binding->source;
    const sg_names *names = &source->names;
    sg_shown shown = sg_show(name);
    if (sg_names_find(names, name) == SG_NAME_REPEATED)
        return sg_fail(err, SG_EINVAL, "%s has several columns called '%s'; rename one", name_of(source),
                       shown.text);
    if (source->format->sparse)
        return sg_fail(err, SG_EINVAL, "--%s does not apply to sparse data such as %s", option,
                       name_of(source));
    if (!names->count)
        return sg_fail(err, SG_ENOTFOUND,
                       "--%s %s: %s has no header, so give a position from 0 to %zu; if its first row does "
                       "name the columns, give --header yes",
                       option, shown.text, name_of(source), binding->n_rules - 1);
    sg_suggestion nearest = {.typed = shown.text};
    SG_SCOPED(sg_buf) list = {0};
    for (size_t i = 0; i < names->count; i++) {
        sg_suggestion_offer(&nearest, sg_names_at(names, i));
        if (i <= MAX_LISTED)
            sg_buf_printf(&list, i < MAX_LISTED ? "%s'%s'" : "%s...%.0s", i ? ", " : "",
                          SG_SHOW_NAME(sg_names_at(names, i)));
    }
    if (nearest.best)
        sg_error_set(err, SG_ENOTFOUND, "--%s: %s has no column '%s'; did you mean '%s'?", option,
                     name_of(source), shown.text, SG_SHOW_NAME(nearest.best));
    else
        sg_error_set(err, SG_ENOTFOUND, "--%s: %s has no column '%s', only %s", option, name_of(source),
                     shown.text, list.failed ? "others" : (const char *)list.data);
    return SG_ENOTFOUND;
}

typedef void marker(sg_column_rule *rule);

/* An item is one column or, failing that, several with commas between them. */
static sg_status mark_list(sg_binding *binding, const sg_text_list *list, const char *option, bool required,
                           marker *mark, sg_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items[i];
        bool several = find_column(binding, sg_string_of(item), true) == SG_NAME_ABSENT;
        for (const char *at = item; at;) {
            sg_string name = {at, several ? strcspn(at, ",") : strlen(at)};
            ptrdiff_t column = find_column(binding, name, true);
            if (column >= 0)
                mark(&binding->rules[column]);
            else if (required)
                return fail_unknown(binding, option, name, err);
            at = at[name.size] ? at + name.size + 1 : NULL;
        }
    }
    return SG_OK;
}

static void mark_ignored(sg_column_rule *rule)
{
    rule->taken = true;
}

static void mark_categorical(sg_column_rule *rule)
{
    rule->categorical = true;
}

sg_string sg_ordered_column(const char *item, sg_string *levels)
{
    const char *equals = strchr(item, '=');
    *levels = sg_string_of(equals + 1);
    return sg_string_between(item, equals);
}

static sg_status mark_declared(sg_binding *binding, bool required, sg_error *err)
{
    const sg_data_options *options = &binding->source->options;
    for (size_t i = 0; i < options->ordered.count; i++) {
        sg_string levels, name = sg_ordered_column(options->ordered.items[i], &levels);
        ptrdiff_t column = find_column(binding, name, true);
        if (column >= 0)
            mark_categorical(&binding->rules[column]);
        else if (required)
            return fail_unknown(binding, "ordered", name, err);
    }
    return mark_list(binding, &options->categorical, "categorical", required, mark_categorical, err);
}

/* An array has no name, or for a label one that is made up, which a feature of the user's may have too. */
static bool names_a_column(const sg_schema *schema, const char *name)
{
    for (size_t i = 0; schema->named && i < schema->n_features; i++)
        if (strcmp(schema->features[i].name, name) == 0)
            return false;
    return *name;
}

/* Finds a column that is not a feature and, if it is wanted, gives it its role. `given` is the option, and
 * `known` the schema's name for it. */
static sg_status bind_side(sg_binding *binding, sg_column_role role, const char *given, const char *known,
                           bool wanted, ptrdiff_t *out, sg_error *err)
{
    static const char *const options[] = {[SG_ROLE_LABEL] = "label", "weight", "query", "offset"};
    const sg_source *source = binding->source;
    ptrdiff_t column = -(ptrdiff_t)role;
    *out = SG_NO_COLUMN;
    given = given && (*given || !binding->schema) ? given
                                                  : NULL; /* A model passes on the empty name of an array. */
    if (!(source->layout.sides & SG_SIDE_BIT(column))) {
        if (!given && known && !names_a_column(binding->schema, known)) {
            if (wanted && (role == SG_ROLE_LABEL || role == SG_ROLE_OFFSET))
                return sg_fail(err, SG_EMISSING,
                               "the model was trained with an array of %ss, and %s has none; give --%s",
                               options[role], name_of(source), options[role]);
            return SG_OK;
        }
        /* Features without names may lie in columns of any name, so a table that has no more has no label. */
        bool in_order = known && !binding->schema->named;
        bool may_be_there = known && (!in_order || binding->n_rules != binding->n_features);
        bool by_position = given || (in_order && binding->n_rules > binding->n_features);
        column = given || may_be_there
                     ? find_column(binding, sg_string_of(given ? given : known), by_position)
                     : SG_NAME_ABSENT;
        if (column < 0 && given)
            return fail_unknown(binding, options[role], sg_string_of(given), err);
        if (column < 0 && known && wanted && (role == SG_ROLE_LABEL || role == SG_ROLE_OFFSET))
            return sg_fail(err, SG_EMISSING, "%s has no %s column '%s'; name it with --%s", name_of(source),
                           options[role], SG_SHOW_NAME(known), options[role]);
        if (column < 0)
            return SG_OK;
        if (binding->rules[column].taken)
            return sg_fail(err, SG_EUSAGE, "%s cannot serve twice, the second time as --%s",
                           sg_source_column(source, column).text, options[role]);
    }
    sg_column_rule *rule = &binding->rules[column];
    rule->taken = true;
    if (wanted) {
        rule->role = role;
        rule->strict = role == SG_ROLE_WEIGHT || role == SG_ROLE_OFFSET;
        rule->categorical &= !rule->strict;
        *out = column;
    }
    return SG_OK;
}

static sg_status bind_labels(sg_binding *binding, bool wanted, sg_error *err)
{
    const sg_source *source = binding->source;
    const sg_schema *schema = binding->schema;
    const sg_text_list *given = &source->options.labels;
    bool beside = source->layout.sides & SG_SIDE_BIT(SG_SIDE_LABEL);
    size_t count = beside                    ? sg_side_width(source, 0)
                   : given->count || !schema ? given->count
                                             : schema->n_labels;
    if (count > SG_MAX_LABELS)
        return sg_fail(err, SG_ELIMIT, "more than the limit of %d labels", SG_MAX_LABELS);
    if (wanted && schema && count != schema->n_labels)
        return sg_fail(err, SG_ESHAPE, "%s has %zu labels, but the model has %zu", name_of(source), count,
                       schema->n_labels);
    for (size_t i = beside ? 1 : count; i--;) {
        SG_TRY(bind_side(binding, SG_ROLE_LABEL, i < given->count ? given->items[i] : NULL,
                         schema && i < schema->n_labels ? schema->labels[i] : NULL, wanted, &binding->label,
                         err));
        if (!wanted)
            continue;
        sg_column_rule *rule = &binding->rules[binding->label];
        rule->feature = (uint32_t)i;
        rule->codes = schema ? schema->class_codes : NULL;
        rule->strict = count > 1 || (schema && !rule->codes);
        rule->categorical = !rule->strict && (schema || rule->categorical);
    }
    binding->n_labels = wanted ? count : 0;
    return SG_OK;
}

static sg_status bind_sides(sg_binding *binding, bool labels, sg_error *err)
{
    const sg_data_options *options = &binding->source->options;
    const sg_schema none = {0}, *known = binding->schema ? binding->schema : &none;
    SG_TRY(bind_labels(binding, labels, err));
    SG_TRY(bind_side(binding, SG_ROLE_WEIGHT, options->weight, known->weight, labels, &binding->weight, err));
    SG_TRY(bind_side(binding, SG_ROLE_QUERY, options->query, known->query, labels, &binding->query, err));
    return bind_side(binding, SG_ROLE_OFFSET, options->offset, known->offset_column, true, &binding->offset,
                     err);
}

static void make_feature(sg_binding *binding, sg_column_rule *rule, size_t index)
{
    rule->role = SG_ROLE_FEATURE;
    rule->feature = (uint32_t)index;
    if (!binding->schema)
        return;
    const sg_feature *feature = &binding->schema->features[index];
    if (feature->unused) {
        /* An array's numbers cannot be wrong, and are quickest to take all together. */
        rule->categorical = false;
        rule->role = binding->source->format->is_matrix ? SG_ROLE_FEATURE : SG_ROLE_NONE;
        binding->n_unread += rule->role == SG_ROLE_NONE;
        return;
    }
    rule->categorical = sg_feature_has_categories(feature);
    rule->strict = !rule->categorical;
    rule->date = feature->kind == SG_FEATURE_DATE;
    rule->known = feature;
    rule->codes = feature->codes;
}

static size_t count_free(const sg_binding *binding)
{
    size_t n_free = 0;
    for (size_t i = 0; i < binding->n_rules; i++)
        n_free += !binding->rules[i].taken;
    return n_free;
}

static sg_status bind_in_order(sg_binding *binding, sg_error *err)
{
    const sg_source *source = binding->source;
    if (binding->schema && !source->options.ignore.count && count_free(binding) > binding->n_features)
        SG_TRY(mark_list(binding, &binding->schema->reading.ignore, "ignore", false, mark_ignored, err));
    size_t n_free = count_free(binding);
    if (binding->schema && n_free != binding->n_features)
        return sg_fail(err, SG_ESHAPE, "%s has %zu feature columns, but the model has %zu; %s",
                       name_of(source), n_free, binding->n_features,
                       binding->schema->named ? "add a header, so that they can be matched by name"
                                              : "leave the others out with --label or --ignore");
    if (n_free > SG_MAX_FEATURES)
        return sg_fail(err, SG_ELIMIT, "%s has more than the limit of %d features", name_of(source),
                       SG_MAX_FEATURES);
    binding->n_features = 0;
    for (size_t i = 0; i < binding->n_rules; i++) {
        if (binding->rules[i].taken)
            continue;
        if (source->names.count && sg_names_is_repeated(&source->names, i))
            return fail_unknown(binding, "", sg_string_of(sg_names_at(&source->names, i)), err);
        make_feature(binding, &binding->rules[i], binding->n_features++);
    }
    return SG_OK;
}

/* By name only: a position in one table says nothing of another, whose columns may be in any order. */
static bool lists_name(const sg_text_list *list, const sg_names *names, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *at = list->items[i];
        bool several = sg_names_find(names, sg_string_of(at)) == SG_NAME_ABSENT;
        for (size_t size; *at; at += size + (at[size] != '\0'))
            if (sg_string_equal((sg_string){at, size = several ? strcspn(at, ",") : strlen(at)},
                                sg_string_of(name)))
                return true;
    }
    return false;
}

/* The model has settled what its features are, so an option that says otherwise could have no effect. */
static sg_status check_options_agree(const sg_source *source, const sg_feature *feature, sg_error *err)
{
    if (feature->unused)
        return SG_OK;
    if (lists_name(&source->options.ignore, &source->names, feature->name))
        return sg_fail(err, SG_EUSAGE,
                       "--ignore: '%s' is a feature of the model; to do without it, train anew",
                       SG_SHOW_NAME(feature->name));
    if (!sg_feature_has_categories(feature) &&
        lists_name(&source->options.categorical, &source->names, feature->name))
        return sg_fail(err, SG_EUSAGE,
                       "--categorical: the model reads '%s' as numbers; to change that, train anew",
                       SG_SHOW_NAME(feature->name));
    return SG_OK;
}

static sg_status bind_by_name(sg_binding *binding, sg_error *err)
{
    const sg_source *source = binding->source;
    SG_SCOPED(sg_buf) lacking = {0};
    sg_status rc = SG_OK;
    for (size_t i = 0; i < binding->n_features && rc == SG_OK; i++) {
        sg_string name = sg_string_of(binding->schema->features[i].name);
        ptrdiff_t column = sg_names_find(&source->names, name);
        if (column >= 0 && binding->rules[column].role == SG_ROLE_NONE) {
            make_feature(binding, &binding->rules[column], i);
            rc = check_options_agree(source, &binding->schema->features[i], err);
        } else if (binding->schema->features[i].unused) {
            binding->n_unread++;
        } else if (column == SG_NAME_REPEATED) {
            rc = fail_unknown(binding, "", name, err);
        } else if (binding->n_lacking++ < MAX_LISTED) {
            sg_buf_printf(&lacking, "%s'%s'", lacking.size ? ", " : "", SG_SHOW(name));
        }
    }
    if (binding->n_lacking > MAX_LISTED)
        sg_buf_printf(&lacking, " and %zu more", binding->n_lacking - MAX_LISTED);
    bool allowed = source->format->keyed && binding->n_lacking + binding->n_unread < binding->n_features;
    if (rc == SG_OK && binding->n_lacking && !allowed)
        rc = sg_fail(err, SG_EMISSING, "%s lacks columns that the model needs: %s", name_of(source),
                     lacking.failed ? "several" : (const char *)lacking.data);
    return rc;
}

static bool can_view(const sg_binding *binding)
{
    const sg_source *source = binding->source;
    const sg_strided_matrix *matrix = &source->arrays.dense;
    uintptr_t bits =
        (uintptr_t)matrix->data | (uintptr_t)matrix->row_stride | (uintptr_t)matrix->column_stride;
    return source->format->is_matrix && matrix->dtype == SG_FLOAT32 && matrix->row_stride > 0 &&
           bits % sizeof(float) == 0 && !binding->notation.n_na_numbers;
}

static sg_status bind_dense(sg_binding *binding, sg_error *err)
{
    const sg_source *source = binding->source;
    const sg_schema *schema = binding->schema;
    const sg_names *names = &source->names;
    bool by_name = schema && names->count && (schema->named || sg_names_find(names, sg_string_of("f0")) >= 0);
    if (!by_name)
        SG_TRY(mark_list(binding, &source->options.ignore, "ignore", !schema && !source->format->keyed,
                         mark_ignored, err));
    /* pandas writes its index without a name, or marks it. */
    for (size_t i = 0; i < names->count; i++)
        binding->rules[i].taken |=
            !*sg_names_at(names, i) || (source->optional.size && source->optional.data[i]);
    SG_TRY(by_name ? bind_by_name(binding, err) : bind_in_order(binding, err));
    bool viewable = can_view(binding);
    for (sg_column_rule *rule = binding->rules; rule < binding->rules + binding->n_rules; rule++)
        if (rule->role == SG_ROLE_FEATURE)
            rule->stored = viewable && sg_rule_is_plain(rule) ? SG_VIEWED : (int32_t)binding->n_stored++;
    return SG_OK;
}

static bool is_special(const sg_feature *feature)
{
    return !feature->unused && (sg_feature_has_categories(feature) || feature->offset != 0);
}

static sg_status bind_index_base(sg_binding *binding, sg_error *err)
{
    const sg_source *source = binding->source;
    const sg_schema *schema = binding->schema;
    if (source->format->load)
        /* LibSVM files do not say how wide they are, so a model of them may know too few features. */
        return source->layout.n_columns == schema->n_features ||
                       (schema->has_index_base && source->layout.n_columns > schema->n_features)
                   ? SG_OK
                   : sg_fail(err, SG_ESHAPE, "the matrix has %zu columns, but the model has %zu features",
                             (size_t)source->layout.n_columns, schema->n_features);
    binding->index_base = source->options.index_base ? source->options.index_base[0] == '1'
                          : schema->has_index_base   ? schema->index_base
                                                     : (uint32_t)source->layout.index_base;
    if (binding->index_base == SG_BASE_UNKNOWN)
        return sg_fail(err, SG_EINVAL,
                       "%s does not show whether its first feature is 0 or 1; give --index-base",
                       source->name);
    return SG_OK;
}

static sg_status bind_sparse(sg_binding *binding, sg_error *err)
{
    const sg_source *source = binding->source;
    const sg_schema *schema = binding->schema;
    if (!schema && source->categorical.size)
        return fail_unknown(binding, "categorical", sg_string_of(""), err);
    if (!schema)
        return mark_list(binding, &source->options.ignore, "ignore", true, mark_ignored, err);
    if (binding->n_rules && !SG_POOL_NEW(&binding->pool, binding->rule_of_feature, schema->n_features))
        return sg_fail_memory(err);
    for (size_t i = 0, n_special = 0; n_special < binding->n_rules; i++) {
        if (is_special(&schema->features[i])) {
            make_feature(binding, &binding->rules[n_special], i);
            binding->rule_of_feature[i] = (uint32_t)++n_special;
        }
    }
    return bind_index_base(binding, err);
}

static sg_status bind_carried(sg_binding *binding, const sg_text_list *carry, sg_error *err)
{
    for (size_t i = 0; i < carry->count; i++) {
        sg_string name = sg_string_of(carry->items[i]);
        ptrdiff_t column = find_column(binding, name, true);
        if (column < 0)
            return fail_unknown(binding, "carry", name, err);
        if (binding->rules[column].carried)
            return sg_fail(err, SG_EUSAGE, "--carry names '%s' twice", SG_SHOW(name));
        binding->rules[column].carried = (uint32_t)++binding->n_carried;
    }
    return SG_OK;
}

/* An option comes first, then what the file itself shows, then what the model remembers of its training. */
static void bind_notation(sg_binding *binding)
{
    const sg_data_options *options = &binding->source->options;
    const sg_data_options none = {0}, *known = binding->schema ? &binding->schema->reading : &none;
    sg_notation *notation = &binding->notation;
    *notation = sg_source_notation(binding->source);
    sg_notation_add_na(notation, known->na, &binding->pool);
    const char *decimal = options->decimal ? options->decimal : known->decimal;
    if (decimal)
        notation->usual_decimal = sg_data_option_is(decimal, "comma") ? ',' : '.';
    if (notation->usual_decimal == ',' && !binding->source->format->text)
        notation->decimal = 0;
    if (options->date_format || !known->date_format)
        return;
    if (strchr(known->date_format, '%')) {
        notation->date_format = known->date_format;
        notation->date_order = SG_ORDER_UNKNOWN;
    } else if (!notation->date_order) {
        notation->date_order = sg_data_date_order(known);
    }
}

/* The value of a partition is a part of a path, where month=01 is a number as it would be in a CSV file. */
static void mark_typed(sg_binding *binding)
{
    for (size_t i = 0; i < binding->n_rules; i++)
        binding->rules[i].typed = true;
    sg_string folders = sg_source_partitions(binding->source);
    for (const char *at = folders.data, *end = at + folders.size, *equals;
         at < end && (equals = memchr(at, '=', (size_t)(end - at)));) {
        ptrdiff_t column =
            sg_names_find(&binding->source->names, sg_string_between(at + (*at == '/'), equals));
        if (column >= 0)
            binding->rules[column].typed = false;
        const char *slash = memchr(equals, '/', (size_t)(end - equals));
        at = slash ? slash : end;
    }
}

sg_status sg_bind(sg_binding *binding, const sg_source *source, const sg_schema *schema, bool labels,
                  const sg_text_list *carry, sg_error *err)
{
    bool sparse = source->format->sparse;
    *binding = (sg_binding){source,
                            schema,
                            .n_rules = sparse ? 0 : source->layout.n_columns,
                            .label = SG_NO_COLUMN,
                            .weight = SG_NO_COLUMN,
                            .query = SG_NO_COLUMN,
                            .offset = SG_NO_COLUMN,
                            .n_features = schema ? schema->n_features : 0};
    bool empty = !source->format->load && !source->layout.n_columns && !source->layout.sides;
    for (size_t i = 0; sparse && !empty && i < binding->n_features; i++) {
        binding->n_rules += is_special(&schema->features[i]);
        binding->has_cuts |= schema->features[i].n_cuts > 0;
    }
    bind_notation(binding);
    if (!SG_POOL_NEW(&binding->pool, binding->rules, binding->n_rules + SG_N_SIDES) || binding->pool.failed)
        return sg_fail_memory(err);
    binding->rules += SG_N_SIDES;
    if (empty)
        return SG_OK;
    for (size_t i = 0; !sparse && i < source->categorical.size; i++)
        binding->rules[i].categorical = source->categorical.data[i];
    if (!source->format->text && !sparse)
        mark_typed(binding);
    if (!schema)
        SG_TRY(mark_declared(binding, !source->format->keyed, err));
    SG_TRY(bind_sides(binding, labels, err));
    SG_TRY(sparse ? bind_sparse(binding, err) : bind_dense(binding, err));
    return carry ? bind_carried(binding, carry, err) : SG_OK;
}

sg_status sg_bind_by_guide(sg_binding *binding, const sg_source *source, const sg_schema *guide,
                           sg_error *err)
{
    bool sparse = source->format->sparse;
    SG_TRY(sg_bind(binding, source, sparse ? NULL : guide, true, NULL, err));
    if (sparse) {
        sg_notation_add_na(&binding->notation, guide->reading.na, &binding->pool);
        return binding->pool.failed ? sg_fail_memory(err) : SG_OK;
    }
    binding->schema = NULL;
    binding->n_features = binding->n_lacking = binding->n_stored = 0;
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)binding->n_rules; i++) {
        sg_column_rule *rule = &binding->rules[i];
        if (rule->role == SG_ROLE_FEATURE) {
            *rule = (sg_column_rule){SG_ROLE_FEATURE, rule->categorical, .typed = rule->typed,
                                     .feature = (uint32_t)binding->n_features++,
                                     .stored = rule->stored == SG_VIEWED ? SG_VIEWED
                                                                         : (int32_t)binding->n_stored++};
        } else if (rule->role == SG_ROLE_LABEL && binding->n_labels == 1) {
            rule->codes = NULL;
            rule->strict = false;
            rule->categorical =
                guide->class_type || (i >= 0 && source->categorical.size && source->categorical.data[i]);
        }
    }
    SG_TRY(mark_list(binding, &source->options.ignore, "ignore", false, mark_ignored, err));
    return mark_declared(binding, false, err);
}

sg_status sg_bind_for_samples(sg_binding *binding, const sg_source *source, const sg_schema *schema,
                              const sg_distinct *distinct, sg_error *err)
{
    SG_TRY(sg_bind(binding, source, schema, false, NULL, err));
    binding->n_stored = 1; /* Where every value goes, unused. */
    for (sg_column_rule *rule = binding->rules; rule < binding->rules + binding->n_rules; rule++) {
        size_t n_samples;
        if (rule->role != SG_ROLE_FEATURE || source->format->sparse)
            continue;
        rule->stored = 0;
        rule->sampled = sg_distinct_of(distinct, rule->feature, &n_samples);
        rule->role = rule->sampled ? SG_ROLE_FEATURE : SG_ROLE_NONE;
    }
    return SG_OK;
}

void sg_binding_release(sg_binding *binding)
{
    sg_pool_release(&binding->pool);
}

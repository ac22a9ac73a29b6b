/* The settings of an embedding or a dense parameter. As bytes they are its shape and then text such as
 * "rule=sgd learning_rate=0.5". That text has every default too, so equal settings have equal bytes, and a
 * stored entry keeps its meaning if a default changes. */
#ifndef SG_STATS_EMBEDDING_CONFIG_H
#define SG_STATS_EMBEDDING_CONFIG_H

#include "common/base/options.h"
#include "common/stats/rules.h"

typedef struct {
    char *rule;
    double initial, initial_range;
    int64_t seed, flush_shards;
    sg_rule_params params;
} sg_embedding_options;
extern const sg_option sg_embedding_option_table[];
/* Appends NAME=VALUE for those that are not zero, or whose row's bit is set in `given`. */
void sg_embedding_options_words(const sg_embedding_options *options, uint64_t given, sg_buf *out);

typedef struct {
    sg_row_shape layout;
    const sg_rule *rule;
    sg_embedding_options options; /* Without the rule's name. */
    uint64_t rule_options;        /* A bit for each row of the table that the rule takes. */
} sg_embedding_config;

/* `words` are NAME=VALUE with spaces between, or NULL. */
SG_NODISCARD sg_status sg_embedding_config_parse(sg_kind kind, const sg_shape *shape, const char *words,
                                                 sg_embedding_config *out, sg_error *err);
void sg_embedding_config_words(const sg_embedding_config *config, sg_buf *out);
void sg_embedding_config_write(const sg_embedding_config *config, sg_buf *out);
SG_NODISCARD sg_status sg_embedding_config_read(sg_kind kind, sg_bytes bytes, sg_embedding_config *out,
                                                sg_error *err);

/* SG_ESHAPE unless the rows have the entry's shape. `what` is such as "gradients". */
SG_NODISCARD sg_status sg_embedding_check_shape(const sg_embedding_config *config, const sg_float_rows *rows,
                                                const char *what, sg_error *err);
/* Also checks that any state is that of the entry's rule. */
SG_NODISCARD sg_status sg_embedding_check_saved(const sg_embedding_config *config, const sg_saved_rows *saved,
                                                sg_error *err);

/* What a row has until a flush or a put changes it. */
void sg_initial_values(const sg_embedding_config *config, uint64_t key, sg_unaligned_float *values);
void sg_initial_state(const sg_embedding_config *config, sg_unaligned_float *state);

static inline size_t sg_embedding_row_bytes(const sg_embedding_config *config)
{
    return sg_row_bytes((1 + config->rule->n_states) * config->layout.width);
}

#endif

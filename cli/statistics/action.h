/* What `stats`, `metric`, `param` and `embedding` share: a table of actions, their options, and the actions
 * on any kind.
 */
#ifndef SG_CLI_STATISTICS_ACTION_H
#define SG_CLI_STATISTICS_ACTION_H

#include <statgrove/client.h>

#include "cli/command.h"
#include "common/metrics/streaming.h"
#include "common/net/transport.h"
#include "common/stats/embedding_config.h"

/* Each is 0 or NULL unless given, so numbers that may be 0 are text. */
typedef struct {
    char *container, *kind, *input, *output, *delimiter, *decimal, *encoding;
    char *stamp, *next_stamp, *after, *updates, *shards, *if_stamp, *if_updates, *memory_mb;
    sg_text_list keys, partitions;
    sg_text_list shard, publish, variable, prediction, label;
    char *weight, *classes, *gradient_shape, *hessian_shape, *boundaries, *dtype, *shape;
    int64_t skip_lines, history, fraction_bits, num_quantiles, lease_count, width;
    double epsilon, lease_s;
    bool json, all, repeat, rewind, stale_ok, fixed_point, generate_quantiles, sketch, variables, if_absent;
    sg_metric_params metric;
    sg_embedding_options embedding;
    uint64_t embedding_given;
    sg_net_settings net;
} sg_action_options;
#define SG_ACTION_FIELD(name) offsetof(sg_action_options, name)

typedef struct {
    sg_action_options options;
    char **names; /* The operands after the action. */
    size_t n_names;
    sg_kind first_kind, last_kind; /* Those that the command deals in. */
    sg_client *client;
    sg_pool pool;
    sg_summaries found, summaries;
    sg_handle *handles; /* Of `found`. */
    bool has_printed_json;
} sg_action_call;

typedef sg_status sg_action_function(sg_action_call *call, sg_error *err);

/* A table ends with {0}. */
typedef struct {
    const char *name;
    sg_action_function *run;
    size_t min_names, max_names;
    const char *options; /* Besides --container, --json and those of the connection; with spaces between. */
    bool is_local;
} sg_action;

typedef struct {
    const sg_action *actions;
    const sg_option *options;
    sg_kind first_kind, last_kind;
} sg_action_table;

SG_NODISCARD sg_status sg_action_main(sg_invocation *invocation, const sg_action_table *table, sg_error *err);

#define SG_INPUT_OPTIONS " input delimiter decimal encoding skip-lines "
#define SG_WAIT_OPTIONS " stamp after updates shards "
#define SG_LEASE_ACTIONS(options)                                                                            \
    {"lease", sg_action_lease, 1, 1, options " stamp shards count seconds"},                                 \
        {"renew", sg_action_renew, 1, 1, options " stamp shard seconds"},                                    \
    {                                                                                                        \
        "end-lease", sg_action_end_lease, 1, 1, options " stamp shard"                                       \
    }
#define SG_LEASE_USAGE                                                                                       \
    "  lease NAME            Print shards, of --shards, that nobody has; none once all have counted.\n"      \
    "  renew NAME            Start the time of each --shard's lease again.\n"                                \
    "  end-lease NAME        Give each --shard up.\n"

/* Leaves *out as it is if `text` is NULL. */
SG_NODISCARD sg_status sg_action_integer(const char *option, const char *text, int64_t *out, sg_error *err);
/* "", "3" or "3,3". */
SG_NODISCARD sg_status sg_action_shape(const char *text, sg_shape *out, sg_error *err);
/* Cuts the text at the first `mark`, and returns what followed it, or NULL. */
char *sg_action_split(char *text, char mark);
/* The --shard options, sorted. */
SG_NODISCARD sg_status sg_action_shards(sg_action_call *call, sg_tensor *out, sg_error *err);
SG_NODISCARD sg_status sg_action_print_json(sg_action_call *call, json_t *value, sg_error *err);
/* Prints `summaries` as JSON, under that key. */
SG_NODISCARD sg_status sg_action_print_summaries(sg_action_call *call, const char *key,
                                                 void (*add_contents)(const sg_summary *, json_t **),
                                                 sg_error *err);
SG_NODISCARD sg_status sg_action_print_stamp(sg_action_call *call, int64_t stamp, sg_error *err);
SG_NODISCARD sg_status sg_action_print_created(sg_action_call *call, bool is_new, sg_error *err);
SG_NODISCARD sg_status sg_action_print_count(sg_action_call *call, const char *what, size_t count,
                                             sg_error *err);

/* Fills `found` and `handles` with the named entries, or with no names the container's. */
SG_NODISCARD sg_status sg_action_find(sg_action_call *call, sg_error *err);
/* Likewise, for a change: all of a container takes --all, so that an unset shell variable does not mean that.
 */
SG_NODISCARD sg_status sg_action_find_explicitly(sg_action_call *call, sg_error *err);
/* Each of these acts on `handles`, and fills `summaries`. */
sg_action_function sg_action_flush_found, sg_action_read_found;
SG_NODISCARD sg_status sg_action_create(sg_action_call *call, sg_kind kind, sg_accumulator_settings settings,
                                        sg_error *err);
SG_NODISCARD sg_status sg_action_add(sg_action_call *call, const sg_contents *contents, size_t count,
                                     sg_error *err);
/* Fills `summaries`. */
sg_action_function sg_action_await;

sg_action_function sg_action_exists, sg_action_list, sg_action_delete, sg_action_drop, sg_action_reset,
    sg_action_wait;
sg_action_function sg_action_lease, sg_action_renew, sg_action_end_lease;

/* Updates each summary's metric with the input. Built-in metrics read predictions, labels and weights; a
 * user's own reads terms for its variables. */
SG_NODISCARD sg_status sg_metrics_read_input(sg_action_call *call, const sg_summaries *metrics,
                                             sg_error *err);

#endif

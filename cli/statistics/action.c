/* Parses the options of `stats`, `metric`, `param` and `embedding`, connects, and runs the action. */
#include "cli/statistics/action.h"

#include <stdlib.h>

#include "cli/statistics/table_input.h"
#include "common/base/file.h"
#include "common/reduce/accumulator.h"
#include "common/stats/item.h"

#define AT SG_ACTION_FIELD
static const sg_option shared_options[] = {
    {"container", SG_OPTION_TEXT, AT(container), "NAME", NULL,
     "The group that the names are in; by default the one with no name."},
    {"json", SG_OPTION_FLAG, AT(json), NULL, NULL, "Print the result, or the failure, as JSON."},
    {"input", SG_OPTION_TEXT, AT(input), "FILE", NULL, "Read this in place of the standard input."},
    {"delimiter", SG_OPTION_TEXT, AT(delimiter), "CHAR", NULL, "CSV: one character, tab or space."},
    {"decimal", SG_OPTION_TEXT, AT(decimal), "MARK", NULL, "CSV: point or comma."},
    {"skip-lines", SG_OPTION_INT, AT(skip_lines), "N", NULL, "CSV: lines to pass over at the top.", 0, 1e4},
    {"encoding", SG_OPTION_TEXT, AT(encoding), "NAME", NULL,
     "The text's encoding if not UTF-8, such as windows-1252."},
    {"rewind", SG_OPTION_FLAG, AT(rewind), NULL, NULL,
     "Put or publish a parameter even if it has a later stamp now."},
    {"after", SG_OPTION_TEXT, AT(after), "N", NULL, "Wait until the stamp is any other than this."},
    {0},
};

static const sg_option accumulator_options[] = {
    {"stamp", SG_OPTION_TEXT, AT(stamp), "N", NULL,
     "The stamp to create, add, flush, read or wait under; 0 if not given."},
    {"next-stamp", SG_OPTION_TEXT, AT(next_stamp), "N", NULL,
     "The stamp after a flush; one more if not given."},
    {"history", SG_OPTION_INT, AT(history), "N", NULL,
     "How many flushed summaries stay readable; 4 if not given.", 1, 1024},
    {"shard", SG_OPTION_LIST, AT(shard), "N", NULL,
     "The shard of the data that the rows are. It counts once a stamp, however often it is sent. May be "
     "repeated."},
    {"stale-ok", SG_OPTION_FLAG, AT(stale_ok), NULL, NULL,
     "Exit with 0 even if an add is dropped for its stamp."},
    {"all", SG_OPTION_FLAG, AT(all), NULL, NULL, "Flush, reset or delete all in the container."},
    {"repeat", SG_OPTION_FLAG, AT(repeat), NULL, NULL,
     "If this flush has happened already, print its result again."},
    {"publish", SG_OPTION_LIST, AT(publish), "NAME=FILE", NULL,
     "Put a file as a parameter, under the next stamp, in one step with the flush."},
    {"updates", SG_OPTION_TEXT, AT(updates), "N", NULL, "Wait for N adds; or the count to deserialize."},
    {"shards", SG_OPTION_TEXT, AT(shards), "N", NULL, "Wait for the shards 0 to N - 1, or lease among them."},
    {"if-updates", SG_OPTION_TEXT, AT(if_updates), "N", NULL,
     "Flush only if each has N updates, so that what is published lacks none."},
    {"count", SG_OPTION_INT, AT(lease_count), "N", NULL, "Lease up to N shards; 1 if not given.", 1,
     SG_MAX_SHARDS},
    {"seconds", SG_OPTION_REAL, AT(lease_s), "X", NULL, "How long a lease lasts; 30 if not given.", 0.001,
     2592000},
    {0},
};

sg_status sg_action_integer(const char *option, const char *text, int64_t *out, sg_error *err)
{
    if (!text || sg_text_to_integer(sg_string_of(text), out))
        return SG_OK;
    return sg_fail(err, SG_EUSAGE, "--%s needs a whole number, not '%s'", option, SG_SHOW_NAME(text));
}

sg_status sg_action_shape(const char *text, sg_shape *out, sg_error *err)
{
    *out = (sg_shape){0};
    for (const char *at = text, *end; at && *text; at = *end ? end + 1 : NULL) {
        size_t size;
        end = strchrnul(at, ',');
        if (out->rank == SG_MAX_RANK || !sg_text_to_index(sg_trim(sg_string_between(at, end)), &size))
            return sg_fail(err, SG_EUSAGE, "'%s' is not a shape, such as 3 or 3,3", SG_SHOW_NAME(text));
        out->dims[out->rank++] = (int64_t)size;
    }
    return sg_shape_check(out, err);
}

char *sg_action_split(char *text, char mark)
{
    char *rest = strchr(text, mark);
    if (rest)
        *rest++ = 0;
    return rest;
}

static int compare_shards(const void *a, const void *b)
{
    return SG_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

sg_status sg_action_shards(sg_action_call *call, sg_tensor *out, sg_error *err)
{
    const sg_text_list *given = &call->options.shard;
    uint32_t *shards = sg_pool_alloc(&call->pool, given->count, sizeof *shards);
    if (!shards)
        return sg_fail_memory(err);
    for (size_t i = 0; i < given->count; i++) {
        size_t shard;
        if (!sg_text_to_index(sg_string_of(given->items[i]), &shard) || shard >= SG_MAX_SHARDS)
            return sg_fail(err, SG_EUSAGE, "--shard needs a number from 0 to %d", SG_MAX_SHARDS - 1);
        shards[i] = (uint32_t)shard;
    }
    qsort(shards, given->count, sizeof *shards, compare_shards);
    *out = (sg_tensor){SG_UINT32, {1, {(int64_t)given->count}}, shards};
    return SG_OK;
}

sg_status sg_action_print_json(sg_action_call *call, json_t *value, sg_error *err)
{
    call->has_printed_json = value != NULL;
    return sg_cli_print_json(value, err);
}

static sg_status find_action(const sg_invocation *invocation, const sg_action *actions, const sg_action **out,
                             sg_error *err)
{
    if (!invocation->n_operands)
        return sg_fail(err, SG_EUSAGE, "name an action, such as list");
    sg_suggestion nearest = {.typed = invocation->operands[0]};
    for (*out = actions; (*out)->name; ++*out) {
        sg_suggestion_offer(&nearest, (*out)->name);
        if (nearest.best && !nearest.distance)
            return SG_OK;
    }
    return sg_fail(err, SG_EUSAGE, "unknown action '%s'%s%s", SG_SHOW_NAME(nearest.typed),
                   nearest.best ? "; try " : "", nearest.best ? nearest.best : "");
}

/* An option that the action would ignore is a mistake worth stopping for. */
static sg_status check_options(const sg_action *action, sg_options group, sg_error *err)
{
    for (const sg_option *row = group.table; row->name; row++)
        if (sg_option_is_set(group, row) && !sg_words_contain("container json", row->name) &&
            !sg_words_contain(action->options, row->name))
            return sg_fail(err, SG_EUSAGE, "--%s does not go with %s", row->name, action->name);
    return SG_OK;
}

/* Also narrows the command's kinds to --kind. */
static sg_status check_usage(const sg_action *action, sg_action_call *call, sg_error *err)
{
    if (call->n_names < action->min_names)
        return sg_fail(err, SG_EUSAGE, "%s needs more operands", action->name);
    if (call->n_names > action->max_names)
        return sg_fail(err, SG_EUSAGE, "unexpected operand '%s'",
                       SG_SHOW_NAME(call->names[action->max_names]));
    if (strcmp(action->name, "history") == 0 && !call->options.stamp)
        return sg_fail(err, SG_EUSAGE, "history needs --stamp; 'list --json' shows those that are kept");
    if (!sg_is_object_url(sg_action_input_path(&call->options)))
        SG_TRY(sg_path_check(sg_action_input_path(&call->options), err));
    if (!call->options.kind)
        return SG_OK;
    for (sg_kind kind = call->first_kind; kind <= call->last_kind; kind++) {
        if (strcmp(call->options.kind, sg_kind_name(kind)) == 0) {
            call->first_kind = call->last_kind = kind;
            return SG_OK;
        }
    }
    return sg_fail(err, SG_EUSAGE, "--kind is %s",
                   sg_kind_has_rows(call->first_kind) ? "embedding or dense" : "scalar, tensor or quantile");
}

sg_status sg_action_main(sg_invocation *invocation, const sg_action_table *table, sg_error *err)
{
    sg_action_call *call = invocation->state;
    call->first_kind = table->first_kind;
    call->last_kind = table->last_kind;
    sg_options groups[5] = {{table->options, &call->options}};
    size_t n_groups = 1;
    if (table->first_kind == SG_KIND_METRIC)
        groups[n_groups++] = (sg_options){sg_metric_options, &call->options.metric};
    if (table->first_kind == SG_KIND_EMBEDDING)
        groups[n_groups++] =
            (sg_options){sg_embedding_option_table, &call->options.embedding, &call->options.embedding_given};
    if (table->first_kind != SG_KIND_PARAM)
        groups[n_groups++] = (sg_options){accumulator_options, &call->options};
    groups[n_groups++] = (sg_options){shared_options, &call->options};
    groups[n_groups++] = (sg_options){sg_dial_options, &call->options.net};

    const sg_action *action;
    sg_status rc;
    SG_TRY_DONE(sg_cli_parse(invocation, groups, n_groups, err));
    SG_TRY_DONE(find_action(invocation, table->actions, &action, err));
    for (size_t i = 0; i + 1 < n_groups; i++)
        SG_TRY_DONE(check_options(action, groups[i], err));
    call->names = invocation->operands + 1;
    call->n_names = invocation->n_operands - 1;
    SG_TRY_DONE(check_usage(action, call, err));
    const sg_net_settings *net = &call->options.net;
    sg_client_options dial = {net->endpoint, net->key_file, net->insecure,
                              net->timeout_s ? net->timeout_s : -1};
    if (!action->is_local)
        SG_TRY_DONE(sg_client_open(&dial, &call->client, err));
    rc = action->run(call, err);
done:
    if (rc != SG_OK && call->options.json && !call->has_printed_json &&
        sg_cli_print_json(sg_cli_failure_json(rc, err), err) != SG_OK)
        rc = SG_ENOMEM;
    sg_client_close(call->client, NULL);
    sg_summaries_release(&call->found);
    sg_summaries_release(&call->summaries);
    sg_pool_release(&call->pool);
    return rc;
}

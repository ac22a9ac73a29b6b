/* The actions that work alike on every kind. */
#include <inttypes.h>

#include "cli/statistics/action.h"
#include "cli/statistics/output.h"
#include "cli/statistics/table_input.h"
#include "common/base/file.h"
#include "common/stats/sum.h"

/* Moves the entries of the command's kinds that match into `found`. A NULL pattern is every container. */
static sg_status look_up(sg_action_call *call, const sg_handle *pattern, sg_error *err)
{
    SG_SCOPED(sg_summaries) listed = {0};
    sg_summaries *found = &call->found;
    SG_TRY(sg_client_list(call->client, pattern, &listed, err));
    size_t capacity = found->count;
    SG_TRY(sg_memory_status(SG_GROW(found->items, capacity, found->count + listed.count), err));
    for (size_t i = 0; i < listed.count; i++) {
        sg_summary *each = &listed.items[i];
        if (each->handle.kind >= call->first_kind && each->handle.kind <= call->last_kind) {
            found->items[found->count++] = *each;
            *each = (sg_summary){0};
        }
    }
    return SG_OK;
}

static sg_status look_up_name(sg_action_call *call, const char *name, sg_error *err)
{
    sg_kind kind = call->first_kind == call->last_kind ? call->first_kind : SG_KIND_ANY;
    return look_up(call, &(sg_handle){kind, call->options.container, name}, err);
}

/* A NULL name is all in the container. */
static sg_status find_some(sg_action_call *call, const char *name, sg_error *err)
{
    size_t count_before = call->found.count;
    const char *container = call->options.container ? call->options.container : "";
    SG_TRY(look_up_name(call, name, err));
    if (call->found.count == count_before)
        return sg_fail(err, SG_ENOTFOUND, "there is no %s '%s%s%s'",
                       call->first_kind < SG_KIND_METRIC ? "accumulator"
                                                         : sg_sum_types[call->first_kind]->noun,
                       container, *container ? "/" : "", name ? name : "*");
    if (name && call->found.count > count_before + 1)
        return sg_fail(err, SG_EUSAGE, "entries of several kinds are named '%s'; choose with --kind", name);
    return SG_OK;
}

sg_status sg_action_find(sg_action_call *call, sg_error *err)
{
    for (size_t i = 0; i < SG_MAX(call->n_names, 1); i++)
        SG_TRY(find_some(call, call->n_names ? call->names[i] : NULL, err));
    if (!SG_POOL_NEW(&call->pool, call->handles, call->found.count))
        return sg_fail_memory(err);
    for (size_t i = 0; i < call->found.count; i++)
        call->handles[i] = call->found.items[i].handle;
    return SG_OK;
}

sg_status sg_action_find_explicitly(sg_action_call *call, sg_error *err)
{
    if (call->options.all == (call->n_names > 0))
        return sg_fail(err, SG_EUSAGE, "give either names or --all");
    return sg_action_find(call, err);
}

static sg_status print_flag(sg_action_call *call, const char *name, bool value, const char *text,
                            sg_error *err)
{
    if (call->options.json)
        return sg_action_print_json(call, json_pack("{sb}", name, value), err);
    puts(text);
    return SG_OK;
}

sg_status sg_action_print_stamp(sg_action_call *call, int64_t stamp, sg_error *err)
{
    if (call->options.json)
        return sg_action_print_json(call, json_pack("{sI}", "stamp", (json_int_t)stamp), err);
    printf("%lld\n", (long long)stamp);
    return SG_OK;
}

sg_status sg_action_print_created(sg_action_call *call, bool is_new, sg_error *err)
{
    return print_flag(call, "created", is_new, is_new ? "created" : "exists", err);
}

sg_status sg_action_exists(sg_action_call *call, sg_error *err)
{
    SG_TRY(look_up_name(call, call->names[0], err));
    return print_flag(call, "initialized", call->found.count, call->found.count ? "true" : "false", err);
}

sg_status sg_action_create(sg_action_call *call, sg_kind kind, sg_accumulator_settings settings,
                           sg_error *err)
{
    bool is_new;
    settings.history = (size_t)call->options.history;
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &settings.stamp, err));
    SG_TRY(sg_client_create(call->client, &(sg_handle){kind, call->options.container, call->names[0]},
                            &settings, &is_new, err));
    return sg_action_print_created(call, is_new, err);
}

static sg_status print_entries(sg_action_call *call, const sg_summaries *entries, sg_error *err)
{
    if (call->options.json)
        return sg_action_print_json(call, json_pack("{so}", "entries", sg_summaries_to_json(entries, NULL)),
                                    err);
    sg_buf text = {0};
    sg_buf_printf(&text, "kind,container,name,stamp,updates,shards,slots,bytes\n");
    for (size_t at = 0; at < entries->count; at++) {
        const sg_summary *entry = &entries->items[at];
        sg_buf_printf(&text, "%s,", sg_kind_name(entry->handle.kind));
        sg_csv_put_name(entry->handle.container, &text);
        sg_csv_put_name(entry->handle.name, &text);
        sg_buf_printf(&text, "%" PRId64 ",%" PRIu64 ",%" PRId64 ",%" PRIu64 ",%" PRIu64 "\n", entry->stamp,
                      entry->n_updates, entry->shards.shape.dims[0], entry->n_slots, entry->memory_bytes);
    }
    return sg_cli_print_text(&text, err);
}

sg_status sg_action_list(sg_action_call *call, sg_error *err)
{
    if (call->n_names)
        SG_TRY(sg_action_find(call, err));
    else
        SG_TRY(call->options.container ? look_up_name(call, NULL, err) : look_up(call, NULL, err));
    return print_entries(call, &call->found, err);
}

sg_status sg_action_print_count(sg_action_call *call, const char *what, size_t count, sg_error *err)
{
    if (call->options.json)
        return sg_action_print_json(call, json_pack("{sI}", what, (json_int_t)count), err);
    printf("%s %zu\n", what, count);
    return SG_OK;
}

sg_status sg_action_print_summaries(sg_action_call *call, const char *key,
                                    void (*add_contents)(const sg_summary *, json_t **), sg_error *err)
{
    json_t *list = sg_summaries_to_json(&call->summaries, add_contents);
    return sg_action_print_json(call, json_pack("{so sb}", key, list, "repeated", call->summaries.repeated),
                                err);
}

sg_status sg_action_delete(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find_explicitly(call, err));
    for (sg_kind kind = call->first_kind; call->options.all && kind <= call->last_kind; kind++)
        SG_TRY(sg_client_delete(call->client, &(sg_handle){kind, call->options.container}, NULL, err));
    for (size_t i = 0; i < call->n_names; i++)
        SG_TRY(sg_client_delete(call->client, &call->handles[i], NULL, err));
    return sg_action_print_count(call, "deleted", call->found.count, err);
}

sg_status sg_action_drop(sg_action_call *call, sg_error *err)
{
    size_t count;
    if (call->options.container || !*call->names[0])
        return sg_fail(err, SG_EUSAGE, "drop takes the container's name as its operand");
    SG_TRY(sg_client_delete(call->client, &(sg_handle){SG_KIND_ANY, call->names[0]}, &count, err));
    return sg_action_print_count(call, "deleted", count, err);
}

sg_status sg_action_reset(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find_explicitly(call, err));
    SG_TRY(sg_client_reset(call->client, call->handles, call->found.count, err));
    return sg_action_print_count(call, "reset", call->found.count, err);
}

static sg_status print_results(sg_action_call *call, const sg_add *add, const sg_add_result *results,
                               sg_error *err)
{
    static const char *const outcomes[] = {"applied", "stale", "repeated"};
    if (call->options.json) {
        json_t *list = json_array();
        for (size_t i = 0; i < add->n_contents; i++)
            sg_json_append(&list,
                           json_pack("{ss ss sI}", "name", add->contents[i].handle.name, "outcome",
                                     outcomes[results[i].outcome], "stamp", (json_int_t)results[i].stamp));
        return sg_action_print_json(call, json_pack("{so}", "results", list), err);
    }
    sg_buf text = {0};
    sg_buf_printf(&text, "name,outcome,stamp\n");
    for (size_t i = 0; i < add->n_contents; i++) {
        sg_csv_put_name(add->contents[i].handle.name, &text);
        sg_buf_printf(&text, "%s,%" PRId64 "\n", outcomes[results[i].outcome], results[i].stamp);
    }
    return sg_cli_print_text(&text, err);
}

sg_status sg_action_add(sg_action_call *call, const sg_contents *contents, size_t count, sg_error *err)
{
    sg_tensor shards;
    SG_TRY(sg_action_shards(call, &shards, err));
    sg_add add = {0, contents, count, shards.data, sg_shape_count(&shards.shape)};
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &add.stamp, err));
    sg_add_result *results = sg_pool_alloc(&call->pool, count, sizeof *results);
    if (!results)
        return sg_fail_memory(err);
    sg_status rc = sg_client_add(call->client, &add, results, err);
    if (rc == SG_ETIMEOUT)
        return sg_error_wrap(err, rc, "the add may or may not count%s",
                             add.n_shards ? ", and is safe to repeat"
                                          : " (with --shard it would be safe to repeat)");
    SG_TRY(rc);
    SG_TRY(print_results(call, &add, results, err));
    for (size_t i = 0; i < count && !call->options.stale_ok; i++)
        if (results[i].outcome == SG_ADD_STALE)
            return sg_fail(err, SG_ESTALE,
                           "the rows for '%s' were dropped: its stamp is %" PRId64 ", not %" PRId64,
                           contents[i].handle.name, results[i].stamp, add.stamp);
    return SG_OK;
}

static sg_status read_publication(sg_action_call *call, char *option, sg_contents *out, sg_error *err)
{
    const char *path = sg_action_split(option, '=');
    if (!path)
        return sg_fail(err, SG_EUSAGE, "--publish takes NAME=FILE");
    SG_SCOPED(sg_buf) bytes = {0};
    sg_status rc = sg_file_read(path, SG_MAX_BULK_SIZE, &bytes, err);
    sg_tensor value = {
        SG_UINT8, {1, {(int64_t)bytes.size}}, sg_pool_copy(&call->pool, bytes.data, bytes.size, 1)};
    *out = (sg_contents){{SG_KIND_PARAM, call->options.container, option},
                         .value = sg_pool_copy(&call->pool, &value, 1, sizeof value)};
    return call->pool.failed ? sg_fail_memory(err) : rc;
}

static sg_status send_flush(sg_action_call *call, const sg_flush *flush, sg_error *err)
{
    const sg_action_options *options = &call->options;
    if (!options->if_updates)
        return (options->rewind ? sg_client_flush_and_rewind : sg_client_flush)(call->client, flush,
                                                                                &call->summaries, err);
    int64_t count = 0;
    uint64_t *counts;
    SG_TRY(sg_action_integer("if-updates", options->if_updates, &count, err));
    if (count < 0 || options->rewind)
        return sg_fail(err, SG_EUSAGE, "--if-updates takes a count, and does not go with --rewind");
    SG_TRY(sg_memory_status(SG_POOL_NEW(&call->pool, counts, flush->n_handles), err));
    for (size_t i = 0; i < flush->n_handles; i++)
        counts[i] = (uint64_t)count;
    return sg_client_flush_if(call->client, flush, counts, &call->summaries, err);
}

sg_status sg_action_flush_found(sg_action_call *call, sg_error *err)
{
    const sg_action_options *options = &call->options;
    sg_contents *params = sg_pool_alloc(&call->pool, options->publish.count, sizeof *params);
    if (!params)
        return sg_fail_memory(err);
    for (size_t i = 0; i < options->publish.count; i++)
        SG_TRY(read_publication(call, options->publish.items[i], &params[i], err));
    sg_flush flush = {.handles = call->handles,
                      .n_handles = call->found.count,
                      .params = params,
                      .n_params = options->publish.count,
                      .may_repeat = options->repeat,
                      .keeps_boundaries = options->sketch};
    SG_TRY(sg_action_integer("stamp", options->stamp, &flush.stamp, err));
    flush.next_stamp = flush.stamp + (flush.stamp < INT64_MAX);
    SG_TRY(sg_action_integer("next-stamp", options->next_stamp, &flush.next_stamp, err));
    sg_status rc = send_flush(call, &flush, err);
    return rc == SG_ETIMEOUT
               ? sg_error_wrap(err, rc, "the flush may or may not happen; run it again with --repeat")
               : rc;
}

/* Each use of the option has ids with commas between them. *out is NULL if there was none. */
static sg_status read_ids(sg_action_call *call, const char *option, const sg_text_list *given,
                          const sg_tensor **out, sg_error *err)
{
    SG_SCOPED(sg_buf) ids = {0};
    for (size_t i = 0; i < given->count; i++) {
        for (char *text = given->items[i], *rest; text; text = rest) {
            rest = sg_action_split(text, ',');
            int64_t id;
            if (sg_text_to_id(sg_trim(sg_string_of(text)), &id) == SG_NOT_AN_ID)
                return sg_fail(err, SG_EUSAGE, "--%s needs whole numbers of 64 bits, not '%s'", option,
                               SG_SHOW_NAME(text));
            sg_buf_put(&ids, &id, sizeof id);
        }
    }
    sg_tensor tensor = {SG_INT64,
                        {1, {(int64_t)(ids.size / sizeof(int64_t))}},
                        sg_pool_copy(&call->pool, ids.data, ids.size, 1)};
    *out = given->count ? sg_pool_copy(&call->pool, &tensor, 1, sizeof tensor) : NULL;
    return sg_memory_status(!ids.failed && !call->pool.failed, err);
}

/* With --stamp, from the history. */
sg_status sg_action_read_found(sg_action_call *call, sg_error *err)
{
    int64_t stamp = 0;
    sg_key_selection keys;
    SG_TRY(read_ids(call, "partitions", &call->options.partitions, &keys.partition_ids, err));
    SG_TRY(read_ids(call, "keys", &call->options.keys, &keys.feature_ids, err));
    if (!call->options.stamp)
        return sg_client_serialize_keys(call->client, call->handles, call->found.count, &keys,
                                        &call->summaries, err);
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &stamp, err));
    return sg_client_history_keys(call->client, call->handles, call->found.count, stamp, &keys,
                                  &call->summaries, err);
}

static sg_status choose_condition(const sg_action_options *options, sg_wait *wait, sg_error *err)
{
    int64_t count = 0;
    if (!!options->updates + !!options->shards + !!options->after > 1 || (options->after && options->stamp))
        return sg_fail(err, SG_EUSAGE, "wait for one thing at a time");
    SG_TRY(sg_action_integer("stamp", options->stamp, &wait->stamp, err));
    SG_TRY(sg_action_integer("after", options->after, &wait->stamp, err));
    SG_TRY(sg_action_integer("updates", options->updates, &count, err));
    SG_TRY(sg_action_integer("shards", options->shards, &count, err));
    if (count < 0)
        return sg_fail(err, SG_EUSAGE, "cannot wait for a negative count");
    wait->count = (uint64_t)count;
    wait->condition = options->updates  ? SG_WAIT_UPDATES
                      : options->shards ? SG_WAIT_SHARDS
                      : options->after  ? SG_WAIT_OTHER_STAMP
                                        : SG_WAIT_STAMP;
    if (wait->condition == SG_WAIT_STAMP && !options->stamp)
        wait->stamp = INT64_MIN;
    return SG_OK;
}

sg_status sg_action_await(sg_action_call *call, sg_error *err)
{
    const sg_action_options *options = &call->options;
    sg_wait wait = {{call->first_kind, options->container, call->names[0]},
                    .timeout_s = options->net.timeout_s ? options->net.timeout_s : -1};
    SG_TRY(choose_condition(options, &wait, err));
    if (call->first_kind != call->last_kind) {
        sg_status rc = sg_action_find(call, err);
        if (rc == SG_ENOTFOUND)
            return sg_error_wrap(err, rc, "give --kind to wait until it is created");
        SG_TRY(rc);
        wait.handle = call->handles[0];
    }
    return sg_client_wait(call->client, &wait, &call->summaries, err);
}

sg_status sg_action_wait(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_await(call, err));
    return print_entries(call, &call->summaries, err);
}

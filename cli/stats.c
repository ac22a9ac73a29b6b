/* `statgrove stats`: the actions on a coordinator's accumulators. */
#include <inttypes.h>

#include "cli/statistics/accumulator_rows.h"
#include "cli/statistics/output.h"
#include "cli/statistics/table_input.h"
#include "common/base/number.h"

#define AT SG_ACTION_FIELD
static const sg_option options[] = {
    {"kind", SG_OPTION_TEXT, AT(kind), "KIND", NULL,
     "scalar, tensor or quantile, where the options and the name leave it open."},
    {"gradient-shape", SG_OPTION_TEXT, AT(gradient_shape), "K", NULL,
     "Create a tensor accumulator, for gradients of K elements."},
    {"hessian-shape", SG_OPTION_TEXT, AT(hessian_shape), "K|K,K|none", NULL,
     "Its hessians: diagonal, the default; full; or none."},
    {"fixed-point", SG_OPTION_FLAG, AT(fixed_point), NULL, NULL,
     "Sum in fixed point, so that no order of adds changes the sums."},
    {"fraction-bits", SG_OPTION_INT, AT(fraction_bits), "N", NULL,
     "Likewise, with terms rounded to multiples of 2^-N, not 2^-48.", 1, 96},
    {"num-quantiles", SG_OPTION_INT, AT(num_quantiles), "N", NULL,
     "Create a quantile accumulator, for N buckets.", 1, 1 << 20},
    {"epsilon", SG_OPTION_REAL, AT(epsilon), "X", NULL, "Its rank error; a tenth of a bucket if not given.",
     1e-5, 0.999},
    {"generate-quantiles", SG_OPTION_FLAG, AT(generate_quantiles), NULL, NULL,
     "It gives exactly N + 1 boundaries, repeats included."},
    {"sketch", SG_OPTION_FLAG, AT(sketch), NULL, NULL,
     "Print a quantile accumulator's sketch. A flush then keeps the old boundaries."},
    {"boundaries", SG_OPTION_TEXT, AT(boundaries), "X,X...", NULL, "The boundaries to bucketize by."},
    {"keys", SG_OPTION_LIST, AT(keys), "N,N...", NULL,
     "Print only the rows of these feature ids. May be repeated."},
    {"partitions", SG_OPTION_LIST, AT(partitions), "N,N...", NULL, "Likewise, of these partitions."},
    {"memory-mb", SG_OPTION_TEXT, AT(memory_mb), "N|none", NULL, "The container's new limit."},
    {0},
};

static sg_status create(sg_action_call *call, sg_error *err)
{
    const sg_action_options *given = &call->options;
    bool has_shape = given->gradient_shape || given->hessian_shape;
    bool has_quantiles = given->num_quantiles || given->epsilon || given->generate_quantiles;
    sg_kind kind = given->kind     ? call->first_kind
                   : has_quantiles ? SG_KIND_QUANTILE
                   : has_shape     ? SG_KIND_TENSOR
                                   : SG_KIND_SCALAR;
    sg_accumulator_settings settings = {.num_quantiles = (size_t)given->num_quantiles,
                                        .generate_quantiles = given->generate_quantiles};
    settings.fraction_bits = given->fraction_bits ? (unsigned)given->fraction_bits
                             : given->fixed_point ? SG_DEFAULT_FRACTION_BITS
                                                  : 0;
    if (kind == SG_KIND_QUANTILE ? has_shape || settings.fraction_bits : has_quantiles)
        return sg_fail(err, SG_EUSAGE, "some of the options are not for a %s accumulator",
                       sg_kind_name(kind));
    if (kind == SG_KIND_QUANTILE && !given->num_quantiles)
        return sg_fail(err, SG_EUSAGE, "a quantile accumulator needs --num-quantiles");
    if (kind == SG_KIND_QUANTILE)
        settings.epsilon = given->epsilon ? given->epsilon : SG_MAX(0.1 / (double)given->num_quantiles, 1e-5);
    SG_TRY(sg_action_shape(given->gradient_shape, &settings.gradient_shape, err));
    const char *hessian_shape = given->hessian_shape ? given->hessian_shape : given->gradient_shape;
    if (hessian_shape && strcmp(hessian_shape, "none") != 0)
        SG_TRY(sg_action_shape(hessian_shape, &settings.hessian_shape, err));
    return sg_action_create(call, kind, settings, err);
}

static sg_status add_groups(sg_action_call *call, const sg_row_groups *rows, sg_summary *summaries,
                            sg_error *err)
{
    sg_contents *contents = sg_pool_alloc(&call->pool, rows->count, sizeof *contents);
    if (!contents)
        return sg_fail_memory(err);
    for (size_t i = 0; i < rows->count; i++) {
        sg_summary *each = &summaries[i];
        if (rows->kind == SG_KIND_QUANTILE) {
            sg_summaries found;
            SG_TRY(sg_client_list(call->client, &each->handle, &found, err));
            double epsilon =
                found.count ? found.items->settings.epsilon : 0; /* If there is none, the add will say so. */
            sg_summaries_release(&found);
            SG_TRY(sg_sketch_new(epsilon / 2, &each->sketch, err));
            SG_TRY(sg_sketch_add(each->sketch, &rows->groups[i].tensors[0],
                                 rows->groups[i].tensors[1].shape.rank ? &rows->groups[i].tensors[1] : NULL,
                                 err));
        }
        contents[i] = (sg_contents){each->handle, &each->stats, each->sketch};
    }
    return sg_action_add(call, contents, rows->count, err);
}

static sg_status deserialize_groups(sg_action_call *call, const sg_row_groups *rows, sg_summary *summaries,
                                    sg_error *err)
{
    int64_t stamp = 0, n_updates = -1;
    sg_tensor shards;
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &stamp, err));
    SG_TRY(sg_action_integer("updates", call->options.updates, &n_updates, err));
    if (!call->options.stamp || n_updates < 0)
        return sg_fail(err, SG_EUSAGE,
                       "CSV has no stamp or count: give --stamp and --updates, or use --json");
    SG_TRY(sg_action_shards(call, &shards, err));
    for (size_t i = 0; i < rows->count; i++) {
        summaries[i].stamp = stamp;
        summaries[i].n_updates = (uint64_t)n_updates;
        summaries[i].shards = shards;
        if (rows->kind == SG_KIND_QUANTILE)
            SG_TRY(sg_row_group_sketch(&rows->groups[i], &summaries[i].sketch, err));
    }
    SG_TRY(sg_client_deserialize(call->client, summaries, rows->count, err));
    return sg_action_print_count(call, "deserialized", rows->count, err);
}

static sg_status summarize_group(sg_action_call *call, const sg_row_groups *rows, sg_summary *summaries,
                                 sg_error *err)
{
    sg_summary summary = {{rows->kind}};
    SG_TRY(sg_make_summary(rows->kind, &summaries->stats, &summary.stats, err));
    json_t *object = call->options.json ? json_object() : NULL;
    if (object)
        sg_rows_add_to_json(&summary, &object);
    sg_status rc = call->options.json ? sg_action_print_json(call, object, err)
                                      : sg_rows_print_csv(&(sg_summaries){&summary, 1}, false, false, err);
    sg_stats_release(&summary.stats);
    return rc;
}

typedef sg_status rows_user(sg_action_call *call, const sg_row_groups *rows, sg_summary *summaries,
                            sg_error *err);

/* Reads the input, and passes it on with a summary for each group, which has its handle and stats. */
static sg_status with_rows(sg_action_call *call, const char *name, rows_user *use, sg_error *err)
{
    sg_row_groups rows;
    sg_status rc = sg_row_groups_read(call, name, use == deserialize_groups, &rows, err);
    sg_summary *summaries = sg_pool_alloc(&call->pool, rows.count, sizeof *summaries);
    for (size_t i = 0; summaries && i < rows.count; i++)
        summaries[i] = (sg_summary){{rows.kind, call->options.container, rows.groups[i].name},
                                    .stats = sg_row_group_stats(&rows.groups[i])};
    if (rc == SG_OK)
        rc = summaries ? use(call, &rows, summaries, err) : sg_fail_memory(err);
    for (size_t i = 0; summaries && i < rows.count; i++)
        sg_sketch_free(summaries[i].sketch);
    sg_row_groups_release(&rows);
    return rc;
}

static sg_status add(sg_action_call *call, sg_error *err)
{
    return with_rows(call, call->n_names ? call->names[0] : NULL, add_groups, err);
}

static sg_status deserialize(sg_action_call *call, sg_error *err)
{
    if (call->options.json)
        return sg_action_deserialize_json(call, err);
    return with_rows(call, call->n_names ? call->names[0] : NULL, deserialize_groups, err);
}

static sg_status make_summary(sg_action_call *call, sg_error *err)
{
    return with_rows(call, "", summarize_group, err);
}

/* Whether the result can be printed is checked first, since a flush cannot be taken back. */
static sg_status fetch_and_print(sg_action_call *call, sg_action_function *fetch, sg_error *err)
{
    const sg_summaries *summaries = &call->summaries;
    if (!call->options.json)
        SG_TRY(sg_rows_check_alike(&call->found, err));
    SG_TRY(fetch(call, err));
    if (call->options.json)
        return sg_action_print_summaries(call, "summaries", sg_rows_add_to_json, err);
    for (const sg_summary *each = summaries->items; each < summaries->items + summaries->count; each++)
        fprintf(stderr, "%s: stamp %" PRId64 ", %" PRIu64 " updates%s\n", each->handle.name, each->stamp,
                each->n_updates, each->merged_early ? ", merged early, so their order may matter" : "");
    return sg_rows_print_csv(summaries, call->n_names != 1,
                             call->options.sketch || !summaries->items->is_flushed, err);
}

static sg_status flush(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find_explicitly(call, err));
    return fetch_and_print(call, sg_action_flush_found, err);
}

static sg_status serialize(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find(call, err));
    return fetch_and_print(call, sg_action_read_found, err);
}

static sg_status print_column(const char *stem, const sg_tensor *tensor, sg_error *err)
{
    sg_buf text = {0};
    sg_csv_put_header(NULL, &(sg_named_column){stem, *tensor}, 1, &text);
    sg_csv_put_rows(NULL, &(sg_named_column){stem, *tensor}, 1, &text);
    return sg_cli_print_text(&text, err);
}

static sg_status get_buckets(sg_action_call *call, sg_error *err)
{
    call->first_kind = call->last_kind = SG_KIND_QUANTILE;
    SG_TRY(sg_action_find(call, err));
    const sg_summary *entry = call->found.items;
    int64_t stamp = entry->stamp;
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &stamp, err));
    bool is_ready = entry->has_boundaries && stamp == entry->stamp;
    if (call->options.json)
        return sg_action_print_json(
            call,
            json_pack("{sb so}", "ready", is_ready, "boundaries",
                      is_ready ? sg_tensor_to_json(&entry->boundaries) : json_array()),
            err);
    if (!entry->has_boundaries)
        return sg_fail(err, SG_ENOTFOUND, "there are no boundaries before the first flush");
    if (!is_ready)
        return sg_fail(err, SG_ESTALE, "the stamp is %" PRId64 ", not %" PRId64, entry->stamp, stamp);
    return print_column("boundary", &entry->boundaries, err);
}

static sg_status bucketize_group(sg_action_call *call, const sg_row_groups *rows, sg_summary *summaries,
                                 sg_error *err)
{
    (void)summaries;
    char *text = call->options.boundaries;
    sg_tensor boundaries = {SG_FLOAT64, {1, {0}}, sg_pool_alloc(&call->pool, strlen(text), sizeof(double))},
              buckets;
    if (!boundaries.data)
        return sg_fail_memory(err);
    for (char *rest; text; text = rest) {
        rest = sg_action_split(text, ',');
        if (!sg_parse_double(text, strchr(text, 0), (double *)boundaries.data + boundaries.shape.dims[0]++))
            return sg_fail(err, SG_EUSAGE, "--boundaries takes numbers with commas between them");
    }
    SG_TRY(sg_bucketize(&boundaries, rows->groups->tensors, &buckets, err));
    sg_status rc =
        call->options.json
            ? sg_action_print_json(call, json_pack("{so}", "buckets", sg_tensor_to_json(&buckets)), err)
            : print_column("bucket", &buckets, err);
    sg_tensor_release(&buckets);
    return rc;
}

static sg_status bucketize(sg_action_call *call, sg_error *err)
{
    if (!call->options.boundaries)
        return sg_fail(err, SG_EUSAGE, "bucketize needs --boundaries");
    call->first_kind = SG_KIND_QUANTILE;
    return with_rows(call, "", bucketize_group, err);
}

static sg_status limit(sg_action_call *call, sg_error *err)
{
    const char *container = call->names[0], *given = call->options.memory_mb;
    int64_t limit_mb = 0;
    if (call->options.container)
        return sg_fail(err, SG_EUSAGE, "limit takes the container's name as its operand");
    if (given && strcmp(given, "none") != 0 &&
        (!sg_text_to_integer(sg_string_of(given), &limit_mb) || limit_mb < 1 || limit_mb > INT32_MAX))
        return sg_fail(err, SG_EUSAGE, "--memory-mb is a whole number from 1 to %d, or none", INT32_MAX);
    if (given)
        SG_TRY(sg_client_limit_memory(call->client, container, (uint64_t)limit_mb << 20, err));
    sg_container_usage usage;
    SG_TRY(sg_client_usage(call->client, container, &usage, err));
    if (call->options.json)
        return sg_action_print_json(
            call,
            json_pack("{ss sI sI so}", "container", container, "entries", (json_int_t)usage.n_entries,
                      "bytes", (json_int_t)usage.memory_bytes, "limit_bytes",
                      usage.limit_bytes ? json_integer((json_int_t)usage.limit_bytes) : json_null()),
            err);
    sg_buf text = {0};
    sg_buf_printf(&text, "container,entries,bytes,limit_bytes\n");
    sg_csv_put_name(container, &text);
    sg_buf_printf(&text, "%" PRIu64 ",%" PRIu64 ",", usage.n_entries, usage.memory_bytes);
    if (usage.limit_bytes)
        sg_buf_printf(&text, "%" PRIu64, usage.limit_bytes);
    sg_buf_printf(&text, "\n");
    return sg_cli_print_text(&text, err);
}

static const sg_action actions[] = {
    {"create", create, 1, 1,
     "kind stamp history gradient-shape hessian-shape fixed-point fraction-bits num-quantiles epsilon "
     "generate-quantiles"},
    {"is-initialized", sg_action_exists, 1, 1, "kind"},
    {"add", add, 0, 1, "kind stamp shard stale-ok" SG_INPUT_OPTIONS},
    {"flush", flush, 0, SIZE_MAX, "kind all stamp next-stamp repeat publish rewind sketch if-updates"},
    {"serialize", serialize, 0, SIZE_MAX, "kind keys partitions"},
    {"deserialize", deserialize, 0, 1, "kind stamp updates shard" SG_INPUT_OPTIONS},
    {"history", serialize, 0, SIZE_MAX, "kind stamp sketch keys partitions"},
    {"wait", sg_action_wait, 1, 1, "kind" SG_WAIT_OPTIONS},
    SG_LEASE_ACTIONS("kind"),
    {"get-buckets", get_buckets, 1, 1, "stamp"},
    {"reset", sg_action_reset, 0, SIZE_MAX, "kind all"},
    {"list", sg_action_list, 0, SIZE_MAX, "kind"},
    {"delete", sg_action_delete, 0, SIZE_MAX, "kind all"},
    {"drop", sg_action_drop, 1, 1},
    {"limit", limit, 1, 1, "memory-mb"},
    {"make-summary", make_summary, 0, 0, "kind" SG_INPUT_OPTIONS, true},
    {"bucketize", bucketize, 0, 0, "boundaries" SG_INPUT_OPTIONS, true},
    {0},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_action_main(call, &(sg_action_table){actions, options, SG_KIND_SCALAR, SG_KIND_QUANTILE}, err);
}

const sg_command sg_command_stats = {
    .name = "stats",
    .summary = "Sum gradients and hessians, or sketch quantiles, in a coordinator.",
    .usage =
        "ACTION [NAME...] [OPTIONS]\n\n"
        "  create NAME           Make an accumulator, unless it exists.\n"
        "  is-initialized NAME   Print true or false.\n"
        "  add [NAME]            Add the rows of the input. With no NAME, a column 'name' says where.\n"
        "  flush NAME...         Print the sums, empty them and move the stamp, all in one step.\n"
        "  serialize [NAME...]   Print the sums so far; or those of some --keys or --partitions.\n"
        "  deserialize [NAME]    Replace them with the input: CSV, or with --json what serialize printed.\n"
        "  history [NAME...]     Print what the flush of --stamp printed.\n"
        "  wait NAME             Wait for a --stamp, --updates or --shards, until --timeout.\n" SG_LEASE_USAGE
        "  get-buckets NAME      Print the boundaries that the last flush made.\n"
        "  reset NAME...         Empty them, and keep their stamps.\n"
        "  list [NAME...]        Describe them; by default those of every container.\n"
        "  delete NAME...        Remove them.\n"
        "  drop CONTAINER        Remove all that is in it, metrics and parameters too.\n"
        "  limit CONTAINER       Print its memory and its limit, which --memory-mb sets.\n"
        "  make-summary          Sum the input's repeated keys and sort them. Needs no coordinator.\n"
        "  bucketize             Print the bucket of each value. Needs no coordinator.\n\n"
        "Rows are CSV with a header:\n"
        "  scalar     [partition,]feature,[dimension,]gradient[,hessian]\n"
        "  tensor     the same, with gradient_0,gradient_1,... and hessian_0,... or "
        "hessian_0_0,hessian_0_1,...\n"
        "  quantile   value[,weight]",
    .example = "statgrove stats create histogram --fixed-point\n"
               "  statgrove stats add histogram --stamp 0 --shard 3 < rows.csv\n"
               "  statgrove stats wait histogram --stamp 0 --shards 8\n"
               "  statgrove stats flush histogram --stamp 0 > sums.csv",
    .run = run,
    .state_size = sizeof(sg_action_call),
};

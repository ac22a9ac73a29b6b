/* `statgrove embedding`: the actions on a coordinator's embeddings and dense parameters. */
#include <inttypes.h>
#include <math.h>
#include <statgrove/embedding.h>

#include "cli/statistics/output.h"
#include "cli/statistics/table_input.h"

#define AT SG_ACTION_FIELD
static const sg_option options[] = {
    {"width", SG_OPTION_INT, AT(width), "N", NULL, "Create an embedding, whose rows have N values.", 1,
     SG_MAX_WIDTH},
    {"shape", SG_OPTION_TEXT, AT(shape), "N,N...", NULL, "Create a dense parameter of this shape."},
    {"kind", SG_OPTION_TEXT, AT(kind), "KIND", NULL, "embedding or dense, where the name leaves it open."},
    {0},
};

enum { KEYS, VALUES, HESSIANS, N_COLUMNS };

typedef struct {
    sg_buf cells[N_COLUMNS];
    sg_tensor tensors[N_COLUMNS]; /* {0} for one that was not read. */
    unsigned key_classes;
} input_rows;

static void input_rows_release(input_rows *rows)
{
    for (size_t i = 0; i < N_COLUMNS; i++)
        sg_buf_release(&rows->cells[i]);
}

static const sg_tensor *keys_of(const input_rows *rows)
{
    return rows->tensors[KEYS].shape.rank ? &rows->tensors[KEYS] : NULL;
}

static sg_status append_finite(sg_table_input *input, const sg_columns *columns, sg_buf *out, sg_error *err)
{
    size_t start = out->size / sizeof(float);
    SG_TRY(sg_table_input_append(input, columns, SG_FLOAT32, out, err));
    for (size_t i = 0; i < columns->count; i++)
        if (!isfinite(((const float *)out->data)[start + i]))
            return sg_table_input_refuse(input, columns->positions[i], "a finite float32", err);
    return SG_OK;
}

/* `stem` names the values' columns. With NULL, only keys are read, and other columns may stand beside them.
 */
static sg_status read_table(sg_table_input *input, bool has_keys, const char *stem, input_rows *out,
                            sg_error *err)
{
    sg_columns columns[N_COLUMNS] = {0};
    if (has_keys)
        SG_TRY(sg_table_input_require(input, "key", &columns[KEYS], err));
    if (columns[KEYS].shape.rank)
        return sg_fail(err, SG_ESHAPE, "%s: 'key' is one column", input->path);
    if (stem) {
        SG_TRY(sg_table_input_require(input, stem, &columns[VALUES], err));
        if (strcmp(stem, "gradient") == 0)
            SG_TRY(sg_table_input_find(input, "hessian", &columns[HESSIANS], err));
        SG_TRY(sg_table_input_check_all_used(input, err));
    }
    for (;;) {
        SG_TRY(sg_table_input_next(input, err));
        if (!input->has_row)
            break;
        if (has_keys)
            SG_TRY(sg_table_input_append_id(input, *columns[KEYS].positions, &out->key_classes,
                                            &out->cells[KEYS], err));
        for (size_t i = VALUES; i < N_COLUMNS; i++)
            SG_TRY(append_finite(input, &columns[i], &out->cells[i], err));
    }
    sg_dtype key_type = out->key_classes & SG_ID_NEGATIVE ? SG_INT64 : SG_UINT64;
    for (size_t i = 0; i < N_COLUMNS; i++)
        out->tensors[i] = sg_columns_tensor(&columns[i], i == KEYS ? key_type : SG_FLOAT32, &out->cells[i]);
    return SG_OK;
}

/* A table has two axes, so a dense parameter's elements are taken in order, whatever its shape. */
static sg_status read_input(sg_action_call *call, sg_kind kind, const sg_shape *shape, const char *stem,
                            input_rows *out, sg_error *err)
{
    sg_table_input input;
    sg_status rc = sg_table_input_open(&input, &call->options, stem ? stem : "key", err);
    if (rc == SG_OK)
        rc = read_table(&input, kind == SG_KIND_EMBEDDING, stem, out, err);
    sg_table_input_close(&input);
    for (size_t i = VALUES; kind == SG_KIND_DENSE && i < N_COLUMNS; i++) {
        sg_shape *own = &out->tensors[i].shape;
        if (own->rank && sg_shape_count(own) == sg_shape_count(shape))
            *own = *shape;
    }
    return rc;
}

static sg_status find_and_read(sg_action_call *call, const char *stem, input_rows *out, sg_error *err)
{
    SG_SCOPED(sg_embedding_contents) entry = {0};
    SG_TRY(sg_action_find(call, err));
    SG_TRY(sg_embedding_unpack(call->found.items, &entry, err));
    return read_input(call, call->handles->kind, &entry.shape, stem, out, err);
}

static sg_status create(sg_action_call *call, sg_error *err)
{
    sg_action_options *given = &call->options;
    if (!given->width == !given->shape)
        return sg_fail(err, SG_EUSAGE, "give --width for an embedding, or --shape for a dense parameter");
    sg_handle handle = {given->width ? SG_KIND_EMBEDDING : SG_KIND_DENSE, given->container, call->names[0]};
    sg_embedding_settings settings = {.history = (size_t)given->history, .shape = {1, {given->width}}};
    if (given->shape)
        SG_TRY(sg_action_shape(given->shape, &settings.shape, err));
    SG_TRY(sg_action_integer("stamp", given->stamp, &settings.stamp, err));
    SG_SCOPED(sg_buf) words = {0};
    sg_embedding_options_words(&given->embedding, given->embedding_given, &words);
    SG_TRY(sg_buf_status(&words, err));
    settings.options = (const char *)words.data;
    SG_SCOPED(input_rows) rows = {0};
    if (given->input) {
        SG_TRY(read_input(call, handle.kind, &settings.shape, "value", &rows, err));
        settings.keys = keys_of(&rows);
        settings.values = &rows.tensors[VALUES];
    }
    bool is_new;
    SG_TRY(sg_client_create_embedding(call->client, &handle, &settings, &is_new, err));
    return sg_action_print_created(call, is_new, err);
}

static sg_status add(sg_action_call *call, sg_error *err)
{
    SG_SCOPED(input_rows) rows = {0};
    SG_TRY(find_and_read(call, "gradient", &rows, err));
    sg_stats gradients = {.feature_ids = rows.tensors[KEYS],
                          .gradients = rows.tensors[VALUES],
                          .hessians = rows.tensors[HESSIANS]};
    return sg_action_add(call, &(sg_contents){*call->handles, &gradients}, 1, err);
}

static sg_status put(sg_action_call *call, sg_error *err)
{
    SG_SCOPED(input_rows) rows = {0};
    SG_TRY(find_and_read(call, "value", &rows, err));
    int64_t stamp = call->found.items->stamp + (call->found.items->stamp < INT64_MAX);
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &stamp, err));
    SG_TRY(sg_client_put_rows(call->client, call->handles, stamp, keys_of(&rows), &rows.tensors[VALUES],
                              call->options.rewind, err));
    return sg_action_print_stamp(call, stamp, err);
}

static sg_status flush(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find_explicitly(call, err));
    SG_TRY(sg_action_flush_found(call, err));
    if (call->options.json)
        return sg_action_print_summaries(call, "summaries", NULL, err);
    return sg_action_print_stamp(call, call->summaries.items->next_stamp, err);
}

static sg_status print_rows(sg_action_call *call, int64_t stamp, const sg_tensor *keys, sg_tensor values,
                            sg_error *err)
{
    if (call->options.json) {
        json_t *object = json_pack("{sI}", "stamp", (json_int_t)stamp);
        if (keys)
            sg_json_set(&object, "keys", sg_tensor_to_json(keys));
        sg_json_set(&object, "values", sg_tensor_to_json(&values));
        return sg_action_print_json(call, object, err);
    }
    /* In a form that `put` reads back. */
    if (!values.shape.rank || values.shape.rank > 3)
        values.shape = (sg_shape){1, {(int64_t)sg_shape_count(&values.shape)}};
    sg_named_column columns[] = {{"key", keys ? *keys : values}, {"value", values}};
    sg_buf text = {0};
    fprintf(stderr, "%s: stamp %" PRId64 "\n", call->handles->name, stamp);
    sg_csv_put_header(NULL, columns + !keys, 2 - !keys, &text);
    sg_csv_put_rows(NULL, columns + !keys, 2 - !keys, &text);
    return sg_cli_print_text(&text, err);
}

static sg_status get_all(sg_action_call *call, sg_error *err)
{
    SG_SCOPED(sg_embedding_contents) entry = {0};
    if (call->handles->kind == SG_KIND_EMBEDDING && !call->options.all)
        return sg_fail(err, SG_EUSAGE, "give the keys with --input, or ask for --all");
    SG_TRY(sg_client_serialize(call->client, call->handles, 1, &call->summaries, err));
    SG_TRY(sg_embedding_unpack(call->summaries.items, &entry, err));
    return print_rows(call, call->summaries.items->stamp, entry.keys.shape.rank ? &entry.keys : NULL,
                      entry.values, err);
}

static sg_status get(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find(call, err));
    if (!call->options.input)
        return get_all(call, err);
    if (call->options.all || call->handles->kind == SG_KIND_DENSE)
        return sg_fail(err, SG_EUSAGE, "--input goes with neither --all nor a dense parameter");
    SG_SCOPED(input_rows) rows = {0};
    SG_SCOPED(sg_tensor) values = {0};
    int64_t stamp;
    SG_TRY(read_input(call, SG_KIND_EMBEDDING, NULL, NULL, &rows, err));
    SG_TRY(sg_client_get_rows(call->client, call->handles, keys_of(&rows), &stamp, &values, err));
    return print_rows(call, stamp, keys_of(&rows), values, err);
}

static const sg_action actions[] = {
    {"create", create, 1, 1,
     "width shape stamp history rule learning-rate initial-accumulator beta1 beta2 epsilon beta l1 l2 "
     "initial "
     "initial-range seed flush-shards" SG_INPUT_OPTIONS},
    {"is-initialized", sg_action_exists, 1, 1, "kind"},
    {"get", get, 1, 1, "kind all" SG_INPUT_OPTIONS},
    {"add", add, 1, 1, "kind stamp shard stale-ok" SG_INPUT_OPTIONS},
    {"flush", flush, 0, SIZE_MAX, "kind all stamp next-stamp repeat publish rewind if-updates"},
    {"put", put, 1, 1, "kind stamp rewind" SG_INPUT_OPTIONS},
    {"wait", sg_action_wait, 1, 1, "kind" SG_WAIT_OPTIONS},
    SG_LEASE_ACTIONS("kind"),
    {"reset", sg_action_reset, 0, SIZE_MAX, "kind all"},
    {"list", sg_action_list, 0, SIZE_MAX, "kind"},
    {"delete", sg_action_delete, 0, SIZE_MAX, "kind all"},
    {0},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_action_main(call, &(sg_action_table){actions, options, SG_KIND_EMBEDDING, SG_KIND_DENSE}, err);
}

const sg_command sg_command_embedding = {
    .name = "embedding",
    .summary = "Keep rows by key, or a dense parameter, in a coordinator, and update them from gradients.",
    .usage =
        "ACTION [NAME...] [OPTIONS]\n\n"
        "  create NAME           Make one, unless it exists. It starts with the values of --input, if "
        "given.\n"
        "  is-initialized NAME   Print true or false.\n"
        "  get NAME              Print the values for the column 'key' of --input, or --all of them.\n"
        "  add NAME              Add the gradients of the input.\n"
        "  flush NAME...         Apply them by the rule, move the stamp and print it, all in one step.\n"
        "  put NAME              Replace all values with the input's, under --stamp or else the next.\n"
        "  wait NAME             Wait for a --stamp, --updates or --shards, until --timeout.\n" SG_LEASE_USAGE
        "  reset NAME...         Drop the gradients that are not flushed. The values stay.\n"
        "  list [NAME...]        Describe them; by default those of every container.\n"
        "  delete NAME...        Remove them.\n\n"
        "Rows are CSV with a header. A dense parameter's have no key:\n"
        "  values      key,value_0,value_1,...\n"
        "  gradients   key,gradient_0,gradient_1,... and for the rule newton hessian_0,hessian_1,...",
    .example = "statgrove embedding create table --width 8 --rule sgd --learning-rate 0.5\n"
               "  statgrove embedding add table --stamp 0 --shard 0 < gradients.csv\n"
               "  statgrove embedding flush table --stamp 0\n"
               "  statgrove embedding get table --input keys.csv",
    .run = run,
    .state_size = sizeof(sg_action_call),
};

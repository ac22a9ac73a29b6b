/* `statgrove train`, `cv` and `sweep`: check the options, open the data and hand the job to launch/. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/scoring.h"
#include "cli/sweep_table.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/thread.h"
#include "coordinator/monitor/http_server.h"
#include "data/formats/output.h"
#include "job/fingerprint.h"
#include "launch/launch.h"
#include "launch/options_to_spec.h"
#include "launch/sweep/sweep.h"
#include "model/out_of_fold.h"

typedef struct {
    char *model, *config, *base_path, *predictions;
    sg_text_list valid;
    bool detach, no_checkpoint, verbose;
    sg_display_options display;
    sg_log_settings log;
    sg_http_settings http;
    sg_rank_options ranks;
    uint64_t given_ranks;
    sg_train_settings settings;

    bool is_cv;
    char default_state[PATH_MAX];
    sg_rank rank;
    sg_leader *leader;
    sg_pool pool;
    sg_model *base, *trained;
    sg_named_table sets[SG_MAX_SETS];
    size_t n_sets;
    sg_job_spec *spec;
    sg_job_status status;

    bool is_sweep, no_drop;
    sg_text_list tries;
    int64_t n_samples, sweep_seed;
    sg_sweep_options sweep;
    sg_sweep_plan plan;
} train_command;

#define FIELD(name) offsetof(train_command, name)

static const sg_option table[] = {
    {"model", SG_OPTION_TEXT, FIELD(model), "FILE", NULL,
     "Where the model goes. Checkpoints go to FILE.state.", .others = "output_model model_out"},
    {"valid", SG_OPTION_LIST, FIELD(valid), "[NAME=]DATA", NULL,
     "A validation set; may be repeated. Those with one name make one set.",
     .others = "~eval_set ~evals ~valid_sets"},
    {"continue", SG_OPTION_TEXT, FIELD(base_path), "FILE", NULL,
     "A model to add --rounds to, which may be the same file as --model. Its settings are the defaults.",
     .others = "init_model input_model xgb_model model_in"},
    {"config", SG_OPTION_TEXT, FIELD(config), "FILE", NULL,
     "A JSON object of options; the command line wins."},
    {"detach", SG_OPTION_FLAG, FIELD(detach), NULL, NULL,
     "With --coordinator: submit, print the job's id and exit."},
    {"no-checkpoint", SG_OPTION_FLAG, FIELD(no_checkpoint), NULL, NULL,
     "Keep no state, so a killed run starts over."},
    {"verbose", SG_OPTION_FLAG, FIELD(verbose), NULL, NULL, "Also log what the coordinator and workers do."},
    {0},
};

static const sg_option sweep_table[] = {
    {"try", SG_OPTION_LIST, FIELD(tries), "NAME=VALUES", NULL,
     "A setting and its values: A,B,C, a JSON array, or with --samples LOW..HIGH or log:LOW..HIGH. "
     "Repeatable."},
    {"samples", SG_OPTION_INT, FIELD(n_samples), "N", NULL, "Draw so many combinations, in place of all.", 1,
     SG_MAX_TRIALS},
    {"sweep-seed", SG_OPTION_INT, FIELD(sweep_seed), "N", "0",
     "Seed of those draws, and of the trials' order."},
    {"no-drop", SG_OPTION_FLAG, FIELD(no_drop), NULL, NULL, "Train poor settings to the end too."},
    {"model", SG_OPTION_TEXT, FIELD(model), "FILE", NULL,
     "Where the best model goes. Checkpoints go to FILE.sweep."},
    {"valid", SG_OPTION_LIST, FIELD(valid), "[NAME=]DATA", NULL,
     "A validation set; may be repeated. Trials are judged on the last, by --metric."},
    {"continue", SG_OPTION_TEXT, FIELD(base_path), "FILE", NULL, "A model that each trial adds --rounds to."},
    {"config", SG_OPTION_TEXT, FIELD(config), "FILE", NULL,
     "A JSON object of options; the command line wins."},
    {"no-checkpoint", SG_OPTION_FLAG, FIELD(no_checkpoint), NULL, NULL,
     "Keep no state, so a killed sweep starts over."},
    {0},
};

static const sg_option cv_table[] = {
    {"predictions", SG_OPTION_TEXT, FIELD(predictions), "FILE", NULL,
     "Where each row's fold and its prediction by the fit that held it out go, as CSV."},
    {"model", SG_OPTION_TEXT, FIELD(model), "FILE", NULL,
     "Where the mean of the fits goes, if anywhere. Checkpoints go to FILE.state."},
    {"config", SG_OPTION_TEXT, FIELD(config), "FILE", NULL,
     "A JSON object of options; the command line wins."},
    {"verbose", SG_OPTION_FLAG, FIELD(verbose), NULL, NULL, "Also log what the coordinator and workers do."},
    {0},
};

/* A shell turns `--valid v*.csv` into one validation file and more training files. Looks before getopt
 * reorders the words, and returns such a stray one. */
static const char *word_after_valid(const sg_invocation *call)
{
    for (int i = 1; i + 2 < call->argc; i++)
        if (strcmp(call->argv[i], "--valid") == 0 && call->argv[i + 2][0] != '-')
            return call->argv[i + 2];
    return NULL;
}

static bool is_stream(const char *path)
{
    struct stat file;
    return strcmp(path, "-") == 0 ||
           (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

static sg_status check_launcher_usage(train_command *command, sg_error *err)
{
    const sg_train_settings *settings = &command->settings;
    if (!settings->is_on_ranks)
        return sg_options_refuse((sg_options){sg_rank_option_table, &command->ranks, &command->given_ranks},
                                 "interface port rank-wait snapshot", "needs --launcher", err);
    if (command->is_sweep)
        return sg_fail(err, SG_EUSAGE, "a sweep does not go with --launcher; use --workers or --coordinator");
    if (settings->run.workers || settings->net.endpoint)
        return sg_fail(err, SG_EUSAGE,
                       "--launcher makes the ranks the workers, so it does not go with --workers or "
                       "--coordinator");
    if (!settings->run.state && !command->model)
        return sg_fail(err, SG_EUSAGE, "the ranks need a folder to meet in: give --state");
    if (!settings->run.state && is_stream(command->model))
        return sg_fail(err, SG_EUSAGE, "the ranks need a folder to meet in: with --model %s, give --state",
                       command->model);
    if (sg_is_object_url(settings->run.state ? settings->run.state : command->model))
        return sg_fail(err, SG_EUSAGE,
                       "the ranks need a folder to meet in, and an object store is none: give a --state that "
                       "they share");
    return SG_OK;
}

static sg_status check_usage(train_command *command, const sg_invocation *call, const char *stray,
                             sg_error *err)
{
    command->settings.is_on_ranks = sg_launcher_is_used(command->ranks.launcher);
    SG_TRY(sg_train_settings_check(&command->settings, call->n_operands > 0, err));
    if (stray && call->n_operands > 1)
        return sg_fail(
            err, SG_EUSAGE,
            "is %s for training or validation? Put training data first, and quote a pattern after --valid",
            stray);
    if (command->detach && !command->settings.net.endpoint)
        return sg_fail(err, SG_EUSAGE, "--detach needs --coordinator");
    if (command->http.address && command->settings.net.endpoint)
        return sg_fail(err, SG_EUSAGE, "--http does not go with --coordinator: give it to the coordinator");
    if (command->no_checkpoint && (command->settings.run.state || command->settings.net.endpoint))
        return sg_fail(err, SG_EUSAGE, "--no-checkpoint does not go with --state or --coordinator");
    if (command->settings.run.executable && !command->settings.run.workers)
        return sg_fail(err, SG_EUSAGE, "--executable needs --workers");
    if (command->verbose && command->log.level)
        return sg_fail(err, SG_EUSAGE, "--verbose stands for --log-level info: give only one");
    if (command->predictions && command->settings.run.holders)
        return sg_fail(err, SG_EUSAGE, "--predictions reads the data here, so it does not go with --holders");
    if (!command->detach && (command->model ? !command->model[0] : !command->is_cv))
        return sg_fail(err, SG_EUSAGE, "--model must say where the model goes");
    return check_launcher_usage(command, err);
}

/* Splits NAME=DATA, unless that is how a path starts, as in year=2024/a.csv. Else the name is valid, valid2,
 * ... by its place. With --holders there is nothing but the name. */
static sg_status name_validation(train_command *command, size_t index, char **name, char **path,
                                 sg_error *err)
{
    char *text = command->valid.items[index], first_part[PATH_MAX], numbered[32];
    size_t length = strcspn(text, "=");
    snprintf(first_part, sizeof first_part, "%.*s", (int)strcspn(text, "/"), text);
    snprintf(numbered, sizeof numbered, "valid%.0zu", index ? index + 1 : 0);
    bool named = text[length] && sg_is_set_name(text, length) && access(first_part, F_OK) != 0;
    *name = sg_pool_text(&command->pool, named || command->settings.run.holders ? text : numbered);
    if (!*name)
        return sg_fail_memory(err);
    if (named)
        (*name)[length] = '\0';
    *path = named ? text + length + 1 : text;
    return SG_OK;
}

static sg_status open_set(train_command *command, const char *name, char *const *paths, size_t n_paths,
                          sg_error *err)
{
    if (command->n_sets == SG_MAX_SETS)
        return sg_fail(err, SG_ELIMIT, "a job has at most %d validation sets", SG_MAX_SETS - 1);
    sg_table *opened = NULL;
    if (!command->settings.run.holders)
        SG_TRY(sg_table_open(paths, n_paths, &command->settings.data, &opened, err));
    command->sets[command->n_sets++] = (sg_named_table){name, opened};
    return SG_OK;
}

static sg_status open_validation_sets(train_command *command, sg_error *err)
{
    size_t count = command->valid.count;
    char **names, **paths, **members;
    SG_POOL_NEW(&command->pool, names, count);
    SG_POOL_NEW(&command->pool, paths, count);
    SG_POOL_NEW(&command->pool, members, count);
    if (command->pool.failed)
        return sg_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        SG_TRY(name_validation(command, i, &names[i], &paths[i], err));
    for (size_t i = 0; i < count; i++) {
        size_t n_members = 0;
        for (size_t j = i; j < count; j++) {
            if (paths[j] && strcmp(names[i], names[j]) == 0) {
                members[n_members++] = paths[j];
                paths[j] = NULL;
            }
        }
        if (n_members)
            SG_TRY(open_set(command, names[i], members, n_members, err));
    }
    return SG_OK;
}

/* Finds out now, not after the training, that a result cannot be written. A stream has no place beside it
 * for checkpoints, and would take a trial opening for the whole output. */
static sg_status check_output(const train_command *command, const char *option, const char *path,
                              sg_content content, sg_error *err)
{
    if (is_stream(path))
        return !access(path, F_OK) && access(path, W_OK) ? sg_fail_errno(err, "cannot write %s", path)
                                                         : SG_OK;
    for (size_t set = 0; set < command->n_sets && command->sets[set].table; set++) {
        const sg_text_list *inputs = sg_table_paths(command->sets[set].table);
        if (sg_cli_same_file(path, inputs->items, inputs->count))
            return sg_fail(err, SG_EUSAGE, "--%s %s is among the data, which it would overwrite", option,
                           path);
    }
    SG_TRY(sg_output_check_name(path, content, err));
    return sg_output_check(path, err);
}

/* The query column is named, so that the new data's shards are cut between queries, also by its holders. */
static sg_status load_base(train_command *command, sg_error *err)
{
    SG_TRY(sg_model_load(command->base_path, &command->base, err));
    command->settings.base = command->base;
    const char *query = command->base->schema->query;
    if (!query || command->settings.data.query)
        return SG_OK;
    sg_options data = sg_data_options_group(&command->settings.data);
    return sg_options_set(&data, 1, "query", query, err);
}

static sg_status submit(train_command *command, sg_error *err)
{
    static const atomic_bool never;
    sg_launch launch = {.settings = &command->settings, .spec = command->spec, .listener.stop = &never};
    SG_TRY(sg_launch_detached(&launch, &command->status, err));
    if (command->display.json)
        return sg_display_result(&command->display, &command->status, err);
    char id[SG_JOB_ID_TEXT_SIZE];
    puts(sg_job_id_format(command->status.id, id));
    return SG_OK;
}

static sg_status plan_sweep(train_command *command, sg_error *err)
{
    command->sweep = (sg_sweep_options){(const char *const *)command->tries.items,
                                        command->tries.count,
                                        (uint64_t)command->n_samples,
                                        (uint64_t)command->sweep_seed,
                                        command->no_drop,
                                        command->display.quiet ? NULL : sg_sweep_say_trial,
                                        &command->plan};
    return sg_sweep_plan_init(&command->plan, &command->settings, command->valid.count, &command->sweep, err);
}

static bool is_stdout(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

static sg_status write_predictions(const train_command *command, sg_error *err)
{
    if (command->model)
        SG_TRY(sg_model_save(command->trained, command->model, err));
    sg_named_output output;
    SG_TRY(sg_named_output_open(&output, command->predictions, SG_CONTENT_CSV, err));
    sg_status rc = sg_model_out_of_fold_csv(command->trained, command->sets[0].table,
                                            sg_run_thread_count(&command->settings.run), output.stream, err);
    return sg_named_output_close(&output, rc, err);
}

static sg_status launch(train_command *command, sg_error *err)
{
    bool checkpoints = !command->no_checkpoint && command->model && !is_stream(command->model);
    sg_http *http;
    SG_TRY(sg_http_new(&command->http, &http, err));
    sg_launch launch = {.settings = &command->settings,
                        .spec = command->spec,
                        .listener = sg_display_start(&command->display),
                        .observer = sg_http_observer(http),
                        .leader = command->leader,
                        .owns_process = true,
                        .default_state = checkpoints ? command->default_state : NULL,
                        .model_path = command->predictions ? NULL : command->model,
                        .model = &command->trained};
    json_auto_t *results = NULL;
    sg_status rc = command->is_sweep
                       ? sg_launch_sweep(&launch, &command->plan, &command->sweep, &results, err)
                       : sg_launch_run(&launch, &command->status, err);
    sg_display_end();
    if (sg_job_is_over(command->status.state))
        sg_http_linger(http);
    sg_http_free(http);
    if (rc == SG_OK && command->predictions)
        rc = write_predictions(command, err);
    bool stdout_is_taken = is_stdout(command->model) || is_stdout(command->predictions);
    if (results && !stdout_is_taken)
        return command->display.json ? sg_cli_print_json(json_incref(results), err)
                                     : sg_sweep_print_table(results, err);
    return rc != SG_OK || stdout_is_taken ? rc : sg_display_result(&command->display, &command->status, err);
}

static sg_status train(train_command *command, const sg_invocation *call, sg_error *err)
{
    sg_run_options *where = &command->settings.run;
    if (!where->executable && call->executable && !(where->executable = strdup(call->executable)))
        return sg_fail_memory(err);
    if (command->base_path)
        SG_TRY(load_base(command, err));
    if (command->is_sweep)
        SG_TRY(plan_sweep(command, err));
    SG_TRY(open_set(command, "train", call->operands, call->n_operands, err));
    SG_TRY(open_validation_sets(command, err));
    if (!command->detach && command->model)
        SG_TRY(check_output(command, "model", command->model, SG_CONTENT_JSON, err));
    if (command->predictions)
        SG_TRY(check_output(command, "predictions", command->predictions, SG_CONTENT_CSV, err));
    SG_TRY(sg_train_settings_job(&command->settings, command->model ? basename(command->model) : "",
                                 command->sets, command->n_sets, &command->spec, err));
    return command->detach ? submit(command, err) : launch(command, err);
}

static void *discard_input(void *unused)
{
    static char block[1 << 16];
    while (read(STDIN_FILENO, block, sizeof block) > 0)
        continue;
    return unused;
}

static sg_status follow_rank_0(const sg_rank *rank, sg_error *err)
{
    /* srun pipes its input to every rank, and gives rank 0 no more once another has stopped reading. */
    struct stat input;
    if (fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode)) {
        pthread_t reader;
        SG_TRY(sg_thread_start(&reader, discard_input, NULL, err));
        pthread_detach(reader);
    }
    sg_status rc = sg_rank_follow(rank, sg_display_start(&(sg_display_options){.quiet = true}).stop, err);
    sg_display_end();
    return rc;
}

/* Only rank 0 opens the data. The ranks meet before that, so that all hear of whatever goes wrong. */
static sg_status train_on_ranks(train_command *command, const sg_invocation *call, sg_error *err)
{
    sg_rank *rank = &command->rank;
    sg_run_options *where = &command->settings.run;
    rank->options = &command->ranks;
    rank->net = &command->settings.net;
    rank->memory_bytes = sg_run_memory_bytes(where);
    rank->scratch = where->scratch;
    rank->folder = where->state ? where->state : command->default_state;
    if (where->threads)
        rank->place.n_threads = (int)where->threads;
    else if (where->memory_mb)
        rank->place.n_threads = SG_MIN(rank->place.n_threads, sg_run_thread_count(where));
    where->threads = rank->place.n_threads;
    sg_status rc;
    if (rank->place.rank) {
        rc = follow_rank_0(rank, err);
    } else {
        SG_TRY(sg_leader_new(rank, &command->leader, err));
        rc = sg_leader_gather(command->leader, err);
        if (rc == SG_OK && (rc = train(command, call, err)) == SG_OK)
            rc = sg_cli_flush(err);
        sg_cli_print_error(call->command, rc, err);
        sg_leader_finish(command->leader, rc);
    }
    if (!where->state)
        rmdir(rank->folder); /* Fails, rightly, if it has checkpoints. */
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    train_command *command = call->state;
    sg_options groups[SG_N_TRAIN_GROUPS + 5] = {
        {command->is_sweep ? sweep_table
         : command->is_cv  ? cv_table
                           : table,
         command},
        {sg_display_option_table, &command->display},
        {sg_rank_option_table, &command->ranks, &command->given_ranks},
        {sg_http_options, &command->http},
        {sg_log_options, &command->log}};
    sg_train_settings_groups(&command->settings, groups + 5);
    const char *stray = word_after_valid(call);
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    if (command->config)
        SG_TRY(sg_cli_apply_config(call, command->config, err));
    if (command->is_cv && !command->settings.params.folds)
        SG_TRY(sg_options_set(groups, SG_COUNT(groups), "folds", "5", err));
    SG_TRY(sg_log_configure(&command->log, command->verbose ? SG_LOG_INFO : SG_LOG_WARNING, err));
    SG_TRY(check_usage(command, call, stray, err));
    if (command->model)
        SG_TRY(sg_path_format(command->default_state, err, "%s.%s", command->model,
                              command->is_sweep ? "sweep" : "state"));
    SG_TRY(sg_rank_place_find(command->ranks.launcher, &command->rank.place, err));
    sg_status rc =
        command->rank.place.n_ranks ? train_on_ranks(command, call, err) : train(command, call, err);
    sg_job_status_release(&command->status);
    sg_job_spec_free(command->spec);
    sg_sweep_plan_release(&command->plan);
    sg_model_free(command->base);
    sg_model_free(command->trained);
    for (size_t i = 0; i < command->n_sets; i++)
        sg_table_free((sg_table *)command->sets[i].table);
    sg_pool_release(&command->pool);
    return rc;
}

const sg_command sg_command_train = {
    .name = "train",
    .summary = "Train a model: in this process, in local workers, under srun or mpirun, or on a cluster.",
    .usage =
        "DATA... --label COL --model FILE [--workers N | --launcher NAME | --coordinator ENDPOINT] "
        "[OPTIONS]\n\n"
        "DATA is a file, a folder, a quoted pattern, or - for the standard input. After a kill or a crash,\n"
        "the same command resumes from the last checkpoint and ends with the same model.",
    .example = "statgrove train train.csv --label price --valid test.csv --model model.json --workers 2",
    .run = run,
    .state_size = sizeof(train_command),
    .computes = true,
};

static sg_status run_sweep(sg_invocation *call, sg_error *err)
{
    ((train_command *)call->state)->is_sweep = true;
    return run(call, err);
}

const sg_command sg_command_sweep = {
    .name = "sweep",
    .summary =
        "Train a grid or a random sample of settings on data that is loaded once, and keep the best model.",
    .usage =
        "DATA... --label COL --valid DATA --model FILE --try NAME=VALUES... [--samples N] [OPTIONS]\n\n"
        "The other options are those of train, and hold for every trial. Poor settings are dropped early.\n"
        "After a kill or a crash, the same command resumes and ends with the same table and model.",
    .example = "statgrove sweep train.csv --label price --valid test.csv --model model.json \\\n"
               "    --try max-depth=4,6,8 --try learning-rate=0.05,0.1,0.2",
    .run = run_sweep,
    .state_size = sizeof(train_command),
    .computes = true,
};

static sg_status run_cv(sg_invocation *call, sg_error *err)
{
    ((train_command *)call->state)->is_cv = true;
    return run(call, err);
}

const sg_command sg_command_cv = {
    .name = "cv",
    .summary = "Cross-validate some settings: each metric's mean and spread, and the best round.",
    .usage =
        "DATA... --label COL [--folds N] [--query COL | --fold-by time] [--predictions FILE] [OPTIONS]\n\n"
        "There are 5 folds unless set. Each has its share of every class, and the rows of a --query stay\n"
        "together. It runs wherever train does.",
    .example = "statgrove cv examples/penguins.csv --label species --rounds 300 --early-stopping 20",
    .run = run_cv,
    .state_size = sizeof(train_command),
    .computes = true,
};

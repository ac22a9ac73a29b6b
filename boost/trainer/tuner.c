/* The search changes one thing at a time, at a high learning rate, and keeps a change if it lowers the loss.
 * The last trial takes the best settings to a lower rate. */
#include <stdlib.h>

#include "boost/trainer/doubtful_features.h"
#include "common/base/exp_log.h"
#include "common/base/json.h"
#include "data/text/text.h"

/* The more rows, the more a round costs and the less chance plays a part. So trials get shorter and fewer. */
typedef struct {
    uint64_t most_rows;
    double trial_rate;
    uint64_t trial_rounds, patience, last_rounds;
    double least_gain; /* The share of the loss that a change must save. */
    double growth;     /* Of the rate times the rounds, from the best trial to the last. */
    const char *start;
} size_class;

enum { SMALL, MEDIUM, LARGE };

/* Small sets of categories, held back by a large penalty, can use rare categories without fitting noise. */
#define CATEGORY_START "\"min-category-rows\":2,\"max-category-set\":16,\"category-l2\":300"
#define SAMPLED_START "\"max-depth\":0,\"colsample-node\":0.5,\"subsample\":0.6," CATEGORY_START

static const size_class sizes[] = {
    [SMALL] = {100000, 0.15, 300, 15, 2000, 0.003, 1.5, "{\"max-leaves\":24," SAMPLED_START "}"},
    [MEDIUM] = {500000, 0.3, 100, 10, 1000, 0.003, 1.5, "{\"max-leaves\":24," SAMPLED_START "}"},
    [LARGE] = {UINT64_MAX, 0.5, 200, 10, 2000, 0.003, 3, "{\"max-depth\":8,\"l2\":30}"},
};

enum { MOST_STEPS = 3 };

static bool has_many_levels(const sg_trainer *trainer)
{
    const sg_schema *schema = trainer->model->schema;
    for (const sg_feature *at = schema->features; at < schema->features + schema->n_features; at++)
        if (sg_has_many_levels(at))
            return true;
    return false;
}

/* Most rows then have hessians near 0, so the usual penalties halt the fitting. Lifting those pays only if
 * randomness takes their place, which no move of one setting finds. */
static bool has_clear_classes(const sg_trainer *trainer)
{
    return trainer->model->schema->n_classes && trainer->tuner.loss > 0 &&
           trainer->tuner.loss < trainer->tuner.first_loss / 4;
}

/* A move goes step by step for as long as that pays. If its first step does not, it tries the other side. */
static const struct {
    int least_size, greatest_size;
    bool (*applies)(const sg_trainer *trainer); /* NULL if it always does. */
    const char *steps[2][MOST_STEPS];
    size_t doubtful; /* If not 0, its one step leaves out the doubtful feature with this place from 1. */
} moves[] = {
    {SMALL, MEDIUM, .doubtful = 1},
    {SMALL, MEDIUM, .doubtful = 2},
    {SMALL, MEDIUM, .doubtful = SG_MOST_DOUBTFUL},
    {SMALL, SMALL, has_clear_classes, {{"{\"l2\":0.1,\"min-child-weight\":0.01,\"random-thresholds\":1}"}}},
    {SMALL, MEDIUM, has_many_levels, {{"{\"min-category-rows\":100}", "{\"min-category-rows\":1000}"}}},
    {SMALL,
     MEDIUM,
     NULL,
     {{"{\"max-leaves\":72}", "{\"max-leaves\":200}"}, {"{\"max-leaves\":8}", "{\"max-leaves\":4}"}}},
    {SMALL, SMALL, NULL, {{"{\"random-thresholds\":8}", "{\"random-thresholds\":1}"}}},
    {SMALL,
     MEDIUM,
     NULL,
     {{"{\"min-leaf-rows\":20,\"l2\":5}", "{\"l2\":100}"}, {"{\"l2\":0.1,\"min-child-weight\":0.01}"}}},
    {LARGE, LARGE, NULL, {{"{\"max-depth\":10}"}, {"{\"max-depth\":0,\"max-leaves\":8,\"subsample\":0.5}"}}},
};

/* Every setting that the tables above name. Those for a tree's size are chosen together or not at all. */
#define SIZE_SETTINGS "max-depth max-leaves"
static const char tunable[] =
    SIZE_SETTINGS " l2 min-child-weight min-leaf-rows subsample colsample-node "
                  "random-thresholds min-category-rows max-category-set category-l2 leave-out";
static const char always_tuned[] = "rounds learning-rate";

static const double last_rates[] = {0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2};

enum {
    N_FOLDS = 5,
    MOST_MODEL_LEAVES = 700000,
    MOST_HELD_OUT_ROWS = 50000,
    ENOUGH_HELD_OUT_ROWS = 1400, /* A trial takes more folds until it has so many. */
    FEWEST_KEYS = 64,
    FEWEST_CATEGORY_ROWS = 2, /* As in CATEGORY_START. */
};

void sg_tuner_release(sg_tuner *tuner)
{
    json_decref(tuner->settings);
    json_decref(tuner->trials);
    *tuner = (sg_tuner){0};
}

static bool is_listed(const char *list, const char *name)
{
    for (size_t size; *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        if (size == strlen(name) && memcmp(list, name, size) == 0)
            return true;
    }
    return false;
}

static bool is_tuned(const char *list, const char *name)
{
    return strcmp(list, "all") == 0 || is_listed(list, name);
}

bool sg_tunes(const sg_params *params, const char *name)
{
    return params->tune && is_tuned(params->tune, name);
}

static sg_status check_names(const char *list, sg_error *err)
{
    for (size_t size; *list; list += size + (list[size] == ',')) {
        char name[64];
        size = strcspn(list, ",");
        snprintf(name, sizeof name, "%.*s", (int)size, list);
        if (!sg_words_contain(tunable, name) && !sg_words_contain(always_tuned, name))
            return sg_fail(err, SG_EUSAGE, "--tune takes all, none, or some of: %s %s; not '%s'",
                           always_tuned, tunable, SG_SHOW_NAME(name));
    }
    return SG_OK;
}

static bool is_chosen(const char *list, sg_options named, const char *name)
{
    if (sg_words_contain(SIZE_SETTINGS, name))
        return (is_tuned(list, "max-depth") || is_tuned(list, "max-leaves")) &&
               !sg_options_first_given(named, SIZE_SETTINGS);
    return sg_words_contain(always_tuned, name) ||
           (sg_words_contain(tunable, name) && is_tuned(list, name) && !sg_options_first_given(named, name));
}

sg_status sg_tuned_settings(const sg_params *params, uint64_t given, bool may_tune_unasked, char **out,
                            sg_error *err)
{
    sg_options named = {sg_param_table, .given = &given};
    const char *asked = params->tune                                                       ? params->tune
                        : may_tune_unasked && !sg_options_first_given(named, always_tuned) ? "all"
                                                                                           : "none";
    *out = NULL;
    if (strcmp(asked, "none") == 0)
        return SG_OK;
    if (strcmp(asked, "all") != 0)
        SG_TRY(check_names(asked, err));
    SG_TRY(sg_options_refuse(named, always_tuned, "does not go with --tune, which chooses it", err));
    SG_SCOPED(sg_buf) list = {0};
    for (const sg_option *row = sg_param_table; row->name; row++)
        if (is_chosen(asked, named, row->name))
            sg_buf_printf(&list, "%s%s", list.size ? "," : "", row->name);
    SG_TRY(sg_buf_status(&list, err));
    return sg_memory_status(*out = list.data ? strdup((const char *)list.data) : NULL, err);
}

uint64_t sg_rows_to_keep_category(const sg_params *params, bool continues)
{
    if (params->label_means && !continues) /* A mean is of use from two rows on. */
        return (uint64_t)SG_MIN(params->min_category_rows, 2);
    return sg_tunes(params, "min-category-rows") ? FEWEST_CATEGORY_ROWS : (uint64_t)params->min_category_rows;
}

uint32_t sg_n_tuning_folds(uint64_t n_rows)
{
    return (uint32_t)SG_MIN(SG_MAX(n_rows / MOST_HELD_OUT_ROWS, N_FOLDS), SG_MAX_FOLDS);
}

static int size_of(const sg_trainer *trainer)
{
    int size = SMALL;
    while (trainer->setup.n_rows > sizes[size].most_rows)
        size++;
    return size;
}

/* Equal rows share a fold. If a table is a few rows many times over, then new rows will be copies too, and
 * folds would judge the model on what it never needs to do. */
const char *sg_reason_against_folds(const sg_folds *folds, uint64_t n_rows)
{
    if (!folds->n_folds)
        return NULL;
    if (folds->n_keys < FEWEST_KEYS)
        return folds->by_query ? "there are too few queries" : "there are too few distinct rows";
    if (folds->by_query || folds->by_time || folds->n_keys > SG_N_FOLD_KEYS / 2)
        return NULL;
    uint64_t n_copies = n_rows / folds->n_keys;
    return n_copies >= (folds->n_keys < 256 ? 4 : 12) ? "the rows are copies of a few" : NULL;
}

static const char *reason_to_skip(const sg_trainer *trainer)
{
    if (trainer->setup.n_planes > sg_shape_n_planes(trainer->setup.shape)) /* Their sums need more digits. */
        return "some labels or weights dwarf the others";
    return sg_reason_against_folds(&trainer->setup.folds, trainer->setup.n_rows);
}

/* The hessians of all rows together are then so small that the usual penalties allow no split. */
static bool has_tiny_class(const sg_trainer *trainer)
{
    const sg_objective *objective = &trainer->model->objective;
    double n_in_class = (double)trainer->setup.n_rows / (1 + sg_exp(fabsf(objective->base_scores[0])));
    return objective->parts->head == &sg_head_binary && n_in_class < 20;
}

static uint32_t n_trial_folds(const sg_trainer *trainer)
{
    const sg_folds *folds = &trainer->setup.folds;
    uint64_t n_wanted =
        SG_CEIL_DIV((uint64_t)ENOUGH_HELD_OUT_ROWS * folds->n_folds, SG_MAX(folds->n_keys, 1));
    return (uint32_t)(folds->by_time ? folds->n_folds : SG_MIN(n_wanted, folds->n_folds));
}

/* A copy of the best settings with those of the changes that are tuned. NULL if memory is short. */
static json_t *with_changes(const sg_trainer *trainer, const char *text)
{
    json_auto_t *changes = json_loads(text, 0, NULL);
    json_t *settings = changes ? json_copy(trainer->tuner.settings) : NULL, *value;
    const char *name;
    json_object_foreach (changes, name, value)
        if (json_object_get(settings, name))
            sg_json_set(&settings, name, json_incref(value));
    return settings;
}

static json_t *first_settings(sg_trainer *trainer)
{
    sg_params *params = &trainer->model->params;
    const size_class *size = &sizes[size_of(trainer)];
    json_auto_t *all = sg_options_to_json(sg_params_group(params));
    json_t *settings = all ? json_pack("{sf}", "learning-rate", size->trial_rate) : NULL, *value;
    const char *name;
    json_object_foreach (all, name, value)
        if (sg_words_contain(tunable, name) && is_tuned(params->tune, name))
            sg_json_set(&settings, name, json_incref(value));
    json_object_del(settings, "leave-out");
    if (is_tuned(params->tune, "leave-out") && sg_doubtful_feature(trainer, 0))
        sg_json_set(&settings, "leave-out", json_array());
    /* By position, the order of the rows would play a part. */
    if (!params->sampling && (json_object_get(settings, "subsample") || params->subsample < 1))
        sg_json_set(&settings, "sampling",
                    json_string(json_object_get(settings, "subsample") ? "gradient" : "contents"));
    trainer->tuner.settings = settings;
    if (has_tiny_class(trainer)) {
        trainer->tuner.settings = with_changes(trainer, "{\"l2\":0.1,\"min-child-weight\":0.001}");
        json_decref(settings);
    }
    return with_changes(trainer, size->start);
}

static bool move_applies(const sg_trainer *trainer, size_t move)
{
    int size = size_of(trainer);
    return size >= moves[move].least_size && size <= moves[move].greatest_size &&
           (!moves[move].applies || moves[move].applies(trainer)) &&
           (!moves[move].doubtful || (json_object_get(trainer->tuner.settings, "leave-out") &&
                                      sg_doubtful_feature(trainer, moves[move].doubtful - 1)));
}

/* A copy of the best settings. NULL if memory is short. */
static json_t *leaving_out(const sg_trainer *trainer, const char *feature)
{
    json_t *settings = json_copy(trainer->tuner.settings),
           *names = json_copy(json_object_get(settings, "leave-out"));
    sg_json_append(&names, json_string(feature));
    sg_json_set(&settings, "leave-out", names);
    return settings;
}

static void end_side(sg_tuner *tuner)
{
    bool tries_other = !tuner->side && !tuner->n_steps;
    tuner->move += !tries_other;
    tuner->side = tries_other;
    tuner->n_steps = 0;
}

/* *out is NULL if no move is left. */
static sg_status next_settings(sg_trainer *trainer, json_t **out, sg_error *err)
{
    *out = NULL;
    for (sg_tuner *tuner = &trainer->tuner; tuner->move < SG_COUNT(moves); end_side(tuner)) {
        const char *changes =
            tuner->n_steps < MOST_STEPS ? moves[tuner->move].steps[tuner->side][tuner->n_steps] : NULL;
        size_t doubtful = tuner->side || tuner->n_steps ? 0 : moves[tuner->move].doubtful;
        if (!(changes || doubtful) || !move_applies(trainer, tuner->move))
            continue;
        json_t *settings = changes ? with_changes(trainer, changes)
                                   : leaving_out(trainer, sg_doubtful_feature(trainer, doubtful - 1)->name);
        if (!json_equal(settings, tuner->settings))
            return sg_memory_status(*out = settings, err);
        json_decref(settings);
    }
    return SG_OK;
}

/* What a trial must take off the loss to be kept. A doubtful feature has to prove its use. Row numbers can do
 * much harm, so they must gain more than chance gives: a small part of what all features do. */
static double least_gain(const sg_trainer *trainer)
{
    const sg_tuner *tuner = &trainer->tuner;
    size_t doubtful = moves[tuner->move].doubtful;
    if (!doubtful)
        return sizes[size_of(trainer)].least_gain * fabs(tuner->loss);
    bool numbers_rows = sg_numbers_rows(trainer, sg_doubtful_feature(trainer, doubtful - 1));
    return numbers_rows ? -0.02 * fmin(fabs(tuner->loss), tuner->first_loss - tuner->loss) : 0;
}

static sg_status learn_from_trial(sg_trainer *trainer, sg_error *err)
{
    sg_tuner *tuner = &trainer->tuner;
    const sg_trial *trial = &trainer->trial;
    bool is_first = !tuner->n_rounds;
    json_t *changed = json_object(), *value;
    const char *name;
    json_object_foreach (trial->plan.settings, name, value)
        if (is_first || !json_equal(value, json_object_get(tuner->settings, name)))
            sg_json_set(&changed, name, json_incref(value));
    double loss = trial->mean.best_loss;
    bool is_kept = is_first || loss < tuner->loss - least_gain(trainer);
    sg_json_append(&tuner->trials,
                   json_pack("{so sI so sb}", "settings", changed, "rounds",
                             (json_int_t)trial->mean.n_best_rounds, "value",
                             sg_json_of_real(sg_trainer_flip_metric(trainer, loss)), "kept", is_kept));
    if (is_first)
        tuner->first_loss = trial->mean.worst_loss;
    if (is_kept) {
        json_decref(tuner->settings);
        tuner->settings = json_incref(trial->plan.settings);
        tuner->loss = loss;
        tuner->n_rounds = trial->mean.n_best_rounds;
        tuner->n_steps += !is_first;
    } else {
        end_side(tuner);
    }
    if (isnan(tuner->loss))
        tuner->skipped = "the metric is not defined on the held-out rows";
    else if (is_first && trial->mean.worst_loss - loss <= 1e-12 * fabs(loss))
        tuner->skipped = "the metric does not move on the held-out rows";
    return sg_memory_status(tuner->trials, err);
}

/* Large trees make a large model. */
static uint64_t most_last_rounds(const sg_trainer *trainer)
{
    uint64_t n_leaves = (uint64_t)json_integer_value(json_object_get(trainer->tuner.settings, "max-leaves"));
    json_int_t depth = json_integer_value(json_object_get(trainer->tuner.settings, "max-depth"));
    return SG_MIN(sizes[size_of(trainer)].last_rounds,
                  MOST_MODEL_LEAVES / SG_MAX(n_leaves, (uint64_t)1 << depth));
}

/* The rate times the rounds grows, as smaller steps and more rows both bear more fitting, and grows more if
 * the trial was cut short. */
static uint64_t scale_rounds(const sg_trainer *trainer, double *rate)
{
    const size_class *size = &sizes[size_of(trainer)];
    uint64_t n_best = SG_MAX(trainer->tuner.n_rounds, 1);
    double growth = size->growth + (n_best + size->patience > size->trial_rounds ? 0.5 : 0),
           path = growth * size->trial_rate * (double)n_best;
    /* A round with a tree for each of many classes makes a large model. */
    uint64_t most_rounds =
        SG_MIN(400 + 10 * n_best, most_last_rounds(trainer) / SG_MIN(trainer->setup.trees_per_round, 3));
    size_t i = 0;
    while (i + 1 < SG_COUNT(last_rates) && path / last_rates[i] > (double)most_rounds)
        i++;
    *rate = last_rates[i];
    return (uint64_t)ceil(path / *rate);
}

/* With few rows the model is worth training on all of them. With many, or with the user's sets, it is worth
 * more to see where to stop. */
static sg_status plan_last(sg_trainer *trainer, sg_trial_plan *plan, sg_error *err)
{
    double rate;
    plan->most_rounds = scale_rounds(trainer, &rate);
    plan->n_folds = trainer->has_folds && !trainer->setup.folds.by_time && size_of(trainer) == LARGE;
    if (plan->n_folds || !trainer->has_folds) {
        plan->patience = plan->patience ? plan->patience : 20 + plan->most_rounds / 10;
        plan->most_rounds = SG_MAX(plan->most_rounds,
                                   SG_MIN(2 * plan->most_rounds + plan->patience, most_last_rounds(trainer)));
    }
    plan->settings = json_copy(trainer->tuner.settings);
    sg_json_set(&plan->settings, "learning-rate", json_real(rate));
    return sg_memory_status(plan->settings, err);
}

/* The job's own settings again, in place of those that a trial has changed. */
static sg_status plan_plain(sg_trainer *trainer, sg_trial_plan *plan, sg_error *err)
{
    json_auto_t *own = sg_options_to_json(sg_job_spec_params(trainer->spec));
    json_t *value;
    const char *name;
    plan->settings = own ? json_object() : NULL;
    json_object_foreach (trainer->tuner.settings, name, value)
        if (json_object_get(own, name))
            sg_json_set(&plan->settings, name, json_incref(json_object_get(own, name)));
    return sg_memory_status(plan->settings, err);
}

sg_status sg_tuner_plan(sg_trainer *trainer, sg_trial_plan *plan, sg_error *err)
{
    sg_tuner *tuner = &trainer->tuner;
    json_t *settings = NULL;
    if (tuner->trials) {
        SG_TRY(learn_from_trial(trainer, err));
        if (!tuner->skipped)
            SG_TRY(next_settings(trainer, &settings, err));
    } else if (!(tuner->skipped = reason_to_skip(trainer))) {
        SG_TRY(sg_memory_status(tuner->trials = json_array(), err));
        SG_TRY(sg_memory_status(settings = first_settings(trainer), err));
    }
    if (!settings)
        return tuner->skipped ? plan_plain(trainer, plan, err) : plan_last(trainer, plan, err);
    const size_class *size = &sizes[size_of(trainer)];
    *plan = (sg_trial_plan){settings, n_trial_folds(trainer), size->trial_rounds, size->patience,
                            .least_progress = 0.0005};
    return SG_OK;
}

uint64_t sg_tuner_expected_rounds(const sg_trainer *trainer)
{
    const sg_tuner *tuner = &trainer->tuner;
    const sg_trial *trial = &trainer->trial;
    const size_class *size = &sizes[size_of(trainer)];
    if (trial->plan.is_last)
        return trial->first_round + trial->plan.most_rounds;
    uint64_t n_done = sg_trainer_n_rounds_done(trainer), n_trials = json_array_size(tuner->trials);
    uint64_t each =
        n_trials ? trial->first_round / n_trials : sg_trial_n_fits(trial) * size->trial_rounds / 2;
    uint64_t n_rounds = SG_MAX(trial->first_round + each, n_done + size->patience);
    for (size_t move = tuner->move + (n_trials > 0); move < SG_COUNT(moves); move++)
        n_rounds += move_applies(trainer, move) ? each * (moves[move].steps[0][1] ? 2 : 1) : 0;
    return n_rounds + (n_trials ? scale_rounds(trainer, &(double){0}) : size->last_rounds / 2);
}

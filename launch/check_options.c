/* Refuses training options that conflict or would have no effect. */
#include "launch/options_to_spec.h"

#include "model/model.h"

static sg_status check_unused(const sg_train_settings *settings, sg_error *err)
{
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_train_settings_groups((sg_train_settings *)settings, groups);
    if (settings->net.endpoint)
        return sg_options_refuse(groups[SG_GROUP_COORDINATOR], NULL,
                                 "does not go with --coordinator: give it to the coordinator", err);
    SG_TRY(sg_options_refuse(groups[SG_GROUP_COORDINATOR], "holder-wait",
                             "is for the coordinator of a cluster whose workers hold the data", err));
    return settings->is_on_ranks
               ? SG_OK
               : sg_options_refuse(groups[SG_GROUP_NET], NULL,
                                   "is for reaching a cluster, and no --coordinator is set", err);
}

sg_status sg_train_settings_check(const sg_train_settings *settings, bool has_data, sg_error *err)
{
    const sg_run_options *run = &settings->run;
    if (settings->net.endpoint && run->workers)
        return sg_fail(err, SG_EUSAGE,
                       "--workers starts a cluster and --coordinator uses one: give only one");
    if (settings->net.endpoint && run->state)
        return sg_fail(err, SG_EUSAGE, "--state does not go with --coordinator, which keeps the checkpoints");
    if (settings->net.endpoint && (run->memory_mb || run->scratch))
        return sg_fail(err, SG_EUSAGE, "--%s does not go with --coordinator: give it to the workers",
                       run->memory_mb ? "memory-mb" : "scratch");
    if (run->holders && !settings->net.endpoint)
        return sg_fail(err, SG_EUSAGE, "--holders needs --coordinator");
    if (run->priority && !settings->net.endpoint)
        return sg_fail(err, SG_EUSAGE, "--priority needs --coordinator");
    if (run->holders && has_data)
        return sg_fail(err, SG_EUSAGE, "--holders trains on the workers' own data, so it takes none here");
    if (!run->holders && !has_data)
        return sg_fail(err, SG_EUSAGE, "no data to train on");
    return check_unused(settings, err);
}

sg_status sg_train_settings_heads(const sg_train_settings *settings, uint64_t *out, sg_error *err)
{
    sg_params params = {.head = settings->params.head};
    if (!params.head && settings->base)
        params.head = (char *)settings->base->objective.name;
    return sg_heads_named(&params, out, err);
}

/* The heads that list the option as theirs, with a bit for each. */
static uint64_t owners_of(const sg_option *row)
{
    uint64_t owners = 0;
    for (size_t i = 0; sg_heads[i]; i++)
        owners |= (uint64_t)sg_words_contain(sg_heads[i]->options, row->name) << i;
    return owners;
}

static sg_status refuse_head_option(const sg_option *row, uint64_t heads, sg_error *err)
{
    char wanted[256] = "";
    for (uint64_t owners = owners_of(row); owners; owners &= owners - 1)
        snprintf(wanted + strlen(wanted), sizeof wanted - strlen(wanted), "%s--head %s",
                 *wanted ? " or " : "", sg_heads[__builtin_ctzll(owners)]->name);
    if (!heads)
        return sg_fail(err, SG_EUSAGE, "--%s needs %s", row->name, wanted);
    return sg_fail(err, SG_EUSAGE, "--%s has no effect on the head %s; it needs %s", row->name,
                   sg_heads[__builtin_ctzll(heads)]->name, wanted);
}

sg_status sg_train_settings_check_head(const sg_train_settings *settings, sg_error *err)
{
    uint64_t heads;
    SG_TRY(sg_train_settings_heads(settings, &heads, err));
    const sg_option *foreign = NULL;
    /* The settings in a model's file may serve as a --config. They alone have the options of every head. */
    bool has_all = true;
    for (const sg_option *row = sg_param_table; row->name; row++) {
        uint64_t owners = owners_of(row);
        if (owners && !(settings->given_params >> (row - sg_param_table) & 1))
            has_all &= row->type == SG_OPTION_TEXT; /* The file leaves out a text that is unset. */
        else if (owners && !(owners & heads) && !foreign)
            foreign = row;
    }
    return foreign && !has_all ? refuse_head_option(foreign, heads, err) : SG_OK;
}
